"""A Hessian, factorised as cheaply as its condition allows."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fastlogreg.curvature import Curvature

# Ways to get the factor, each with the smallest eigenvalue (of the Hessian scaled to a unit
# diagonal) that it resolves. After them comes a QR decomposition of the rows.
CHOLESKY_METHODS = [(np.float32, 1e-5), (np.float64, 1e-12)]
SMALLEST_SQUARE = {np.float32: 1e-20, np.float64: 0.0}  # less, and terms may have underflowed
ALIASED = 1e-10  # a column is aliased if the earlier ones explain all but this much of it
DIGITS_OF_DATA = 1e-14  # or all but the rounding of its own values


@dataclass(frozen=True)
class Factor:
    """RᵀR is the Hessian of the parameters `kept`, each multiplied by its `unit`."""

    R: np.ndarray
    kept: np.ndarray
    unit: np.ndarray
    aliased: np.ndarray  # the parameters that those before them make redundant
    coupling: np.ndarray  # their columns of R
    diagonal: np.ndarray  # of the scaled Hessian, in the shape of theta
    method: int  # the first of CHOLESKY_METHODS that is worth trying next time

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        """H⁻¹ · gradient, with zeros for aliased parameters."""
        unit, solution = self.unit[self.kept], np.zeros(gradient.shape)
        if len(unit):
            solution.flat[self.kept] = (
                unit * lapack.dpotrs(self.R, unit * gradient.take(self.kept))[0]
            )
        return solution if len(solution) == 1 else solution - solution.mean(axis=0)

    def unexplained(self, gradient: np.ndarray) -> np.ndarray:
        """The slope along aliased parameters that a Newton step on the others would leave."""
        scaled = self.unit * gradient.ravel()
        if not len(self.kept):
            return scaled[self.aliased]
        whitened = lapack.dtrtrs(self.R, scaled[self.kept], trans=1)[0]
        return np.asarray(scaled[self.aliased] - whitened @ self.coupling)


def free_parameters(curvature: Curvature) -> np.ndarray:
    """Softmax ignores a shift of all classes, so the commonest is held still during a solve.

    Recentring the step afterwards is exact, because the Hessian's penalty is for centred steps.
    """
    objective = curvature.objective
    free = np.ones(objective.shape, bool)
    free[:, 0] = objective.fit_intercept
    if len(free) > 1:
        free[objective.class_weights.argmax()] = False
    return free.ravel()


def factorise(curvature: Curvature, first_method: int = 0) -> Factor:
    objective, free = curvature.objective, free_parameters(curvature)
    scale = np.tile(curvature.scale, objective.shape[0])
    present = free & (scale > 0)
    offset = np.zeros(objective.shape)
    offset[:, 1:] = np.abs(objective.centre) * curvature.scale[1:]

    def normalise(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One over the length of each column, and the share of it that may be rounding."""
        inverse = 1 / np.sqrt(np.where(squares > 0, squares, 1))
        intercept = np.sqrt(squares.reshape(offset.shape)[:, :1])
        return inverse, ALIASED + DIGITS_OF_DATA * (offset * intercept).ravel() * inverse

    for method in range(first_method, len(CHOLESKY_METHODS)):
        dtype, resolution = CHOLESKY_METHODS[method]
        hessian = curvature.hessian(dtype)
        squares = hessian.diagonal().copy()
        inverse, noise = normalise(squares)
        kept, aliased = present.nonzero()[0], (free ^ present).nonzero()[0]
        if not len(kept) or not squares[kept].min() > SMALLEST_SQUARE[dtype]:
            continue
        hessian *= inverse
        hessian *= inverse[:, None]
        if len(kept) < len(hessian):
            hessian = hessian.take(kept, axis=0).take(kept, axis=1)
        R, failed = lapack.dpotrf(hessian.T, overwrite_a=True, clean=False)
        if (
            not failed
            and lapack.dpocon(R, 1)[0] > resolution
            and (R.diagonal() > noise[kept]).all()
        ):
            coupling = np.zeros((len(kept), len(aliased)))
            break
    else:
        method, root = len(CHOLESKY_METHODS), curvature.root()
        squares = np.einsum("ij,ij->j", root, root)
        inverse, noise = normalise(squares)
        coordinates, kept = orthogonalise(root * inverse, present.nonzero()[0], noise)
        aliased = np.setdiff1d(free.nonzero()[0], kept)
        R, coupling = np.asfortranarray(coordinates[:, kept]), coordinates[:, aliased]
    unit = np.where(scale > 0, scale * inverse, 1e100)  # any slope along an empty column is news
    return Factor(R, kept, unit, aliased, coupling, squares.reshape(objective.shape), method)


def orthogonalise(
    columns: np.ndarray, candidates: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Gram-Schmidt in order, skipping columns that add only noise.

    Returns all columns in the new basis, and the numbers of those that made it.
    """
    basis, kept = np.empty((len(candidates), len(columns))), list[int]()
    for j in candidates:
        known, rest = basis[: len(kept)], columns[:, j]
        for _ in range(2):  # the second round removes the rounding of the first
            rest = rest - (known @ rest) @ known
        if (length := np.linalg.norm(rest)) > noise[j]:
            basis[len(kept)] = rest / length
            kept.append(j)
    return basis[: len(kept)] @ columns, np.array(kept, int)
