"""The Cholesky factor of a Hessian, as accurate as that from a QR decomposition of the rows.

A Hessian holds squares, so two columns that agree to eight digits are equal in it. Columns that
it cannot tell from the others are therefore set aside. What the others leave of each is
measured on the rows themselves, and extends the factor. That is Gram-Schmidt with
reorthogonalisation, which only ill-conditioned data pays for, and only in those columns.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from fastlogreg.objective.curvature import Curvature, Probabilities, column_scale, unscaled
from fastlogreg.objective.objective import Objective
from fastlogreg.sources.base import PROBE_ROWS, Array, Block

# The least eigenvalue that each precision resolves in a matrix with a unit diagonal, and the
# least diagonal entry that is safe from underflow.
RESOLUTION = {np.float32: 1e-5, np.float64: 1e-8}
LEAST_SQUARE = {np.float32: 1e-20, np.float64: 1e-280}
ALIASED = 1e-10  # with no penalty, a column is aliased if others explain all but this much of it
DIGITS_OF_DATA = 1e-14  # and with or without one, if they explain all but its rounding
MOVES = ALIASED / 30  # but not if it moves an ordinary row by this share of its terms
MOST_ROUNDS = 8


class Factor(NamedTuple):
    """RᵀR is the Hessian of the parameters `kept`, each multiplied by its `unit`."""

    R: np.ndarray
    kept: np.ndarray
    unit: np.ndarray
    aliased: np.ndarray  # the parameters that the others make redundant
    coupling: np.ndarray  # their columns of R, in their own units
    diagonal: np.ndarray  # of the scaled Hessian
    is_balanced: bool  # whether solutions are to sum to zero over the classes
    is_well_conditioned: bool = True

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        """H⁻¹ · gradient, with zeros for the parameters that are not kept."""
        solution = np.zeros(gradient.shape)
        if len(self.kept):
            scaled = lapack.dpotrs(self.R, self.unit * gradient.take(self.kept))[0]
            solution.put(self.kept, self.unit * scaled)
        return solution - solution.mean(axis=0) if self.is_balanced else solution

    def among(self, may_move: np.ndarray) -> Factor:
        """The factor of a part of this Hessian, with the other parameters held still."""
        if (is_in := may_move.take(self.kept)).all():
            return self
        is_above = np.arange(len(self.R))[:, None] <= np.flatnonzero(is_in)
        R = np.asfortranarray(np.linalg.qr(self.R[:, is_in] * is_above, mode="r"))
        return self._replace(R=R, kept=self.kept[is_in], unit=self.unit[is_in])

    def root(self) -> np.ndarray:
        """A matrix B, with a column per parameter, such that BᵀB = H."""
        root = np.zeros((len(self.kept), len(self.diagonal)))
        root[:, self.kept], root[:, self.aliased] = np.triu(self.R) / self.unit, self.coupling
        return root

    def inverse_root(self) -> np.ndarray:
        """A matrix B, with a row per parameter, such that B Bᵀ = H⁻¹."""
        root = np.zeros((len(self.diagonal), len(self.kept)))
        if len(self.kept):
            root[self.kept] = self.unit[:, None] * np.triu(lapack.dtrtri(self.R)[0])
        return root

    def log_determinant(self) -> float:
        return float(2 * (np.log(self.R.diagonal()) - np.log(self.unit)).sum())

    def null_space(self) -> np.ndarray:
        """For each aliased parameter, a direction that moves it and has no curvature."""
        directions = np.zeros((len(self.aliased), len(self.diagonal)))
        if self.coupling.any():
            directions[:, self.kept] = -solved(self.R, self.coupling).T * self.unit
        directions[np.arange(len(self.aliased)), self.aliased] = 1
        return directions

    def without_aliased(self, theta: np.ndarray) -> np.ndarray:
        """The same scores, with the aliased parameters' work handed to those that alias them."""
        return theta - (theta.take(self.aliased) @ self.null_space()).reshape(theta.shape)


def factorise(
    curvature: Curvature,
    may_move: np.ndarray | None = None,
    tries_float32: bool = False,
    hessian: np.ndarray | None = None,
) -> Factor:
    """Among the parameters that `may_move`. Pass the `hessian` in float64 if it is at hand."""
    movable = movable_parameters(curvature, may_move)
    for dtype in (np.float32, np.float64)[not tries_float32 :]:
        H = curvature.hessian(dtype) if hessian is None else hessian
        squares = H.diagonal().copy()
        is_seen = squares[movable] > LEAST_SQUARE[dtype]
        seen, empty = movable[is_seen], movable[~is_seen]
        if dtype is np.float32 and curvature.scale.take(empty, mode="wrap").any():
            continue
        if len(seen) < len(H) or hessian is not None:
            H = H.take(seen, axis=0).take(seen, axis=1)
        inverse = squares[seen] ** -0.5
        H *= inverse
        H *= inverse[:, None]
        unit = curvature.scale.take(seen, mode="wrap") * inverse
        noise = noise_of(curvature, squares).take(seen) * inverse
        R, failed = lapack.dpotrf(H.T, clean=False)
        coupling = np.zeros((len(seen), len(empty)))
        factor = Factor(R, seen, unit, empty, coupling, squares, curvature.is_balanced)
        is_resolved = not len(seen) or (not failed and lapack.dpocon(R, 1)[0] > RESOLUTION[dtype])
        if is_resolved and (R.diagonal() > noise).all():
            return factor
    return reorthogonalised(curvature, H, factor, noise)


def reorthogonalised(
    curvature: Curvature, H: np.ndarray, failed: Factor, noise: np.ndarray
) -> Factor:
    """H has a unit diagonal. A column whose remainder is no longer than its `noise` is aliased."""
    parameters, unit = failed.kept, failed.unit
    rows = np.zeros((len(H), len(H)))  # of the factor, with a column for every parameter
    kept, pending, lengths = np.arange(0), np.arange(len(H)), np.ones(len(H))
    pending, H = pending[noise < 1], H[np.ix_(noise < 1, noise < 1)]
    for _ in range(MOST_ROUNDS):
        # 1. Keep the columns that this Gram matrix of remainders resolves.
        H = H / lengths[pending] / lengths[pending, None]
        is_clear, R = resolved(H, noise[pending] / lengths[pending])
        new_rows = rows[len(kept) : len(kept) + len(R)]
        new_rows[:, pending[is_clear]] = R
        new_rows[:, pending[~is_clear]] = solved(R, H[np.ix_(is_clear, ~is_clear)], "T")
        new_rows[:, pending] *= lengths[pending]
        kept, pending = np.append(kept, pending[is_clear]), pending[~is_clear]
        R, filled = np.asfortranarray(rows[: len(kept), kept]), rows[: len(kept)]
        if not len(pending):
            break
        # 2. Take from each other column its projection on those, and measure what remains.
        recipes = solved(R, filled[:, pending]).T
        directions = np.zeros((len(pending), len(failed.diagonal)))
        directions[:, parameters[kept]] = -recipes * unit[kept]
        directions[np.arange(len(pending)), parameters[pending]] = unit[pending]
        sums, H = curvature.products(directions)
        lengths[pending] = np.sqrt(np.abs(H.diagonal()))
        # 3. Correct the projection, which had the Gram matrix's errors.
        correction = solved(R, (sums[:, parameters[kept]] * unit[kept]).T, "T")
        filled[:, pending] += correction
        H -= correction.T @ correction
        # 4. A short column that is the difference of long ones inherits their rounding.
        noise[pending] = np.maximum(noise[pending], DIGITS_OF_DATA * np.abs(recipes).sum(axis=1))
        is_real = lengths[pending] > noise[pending]
        if curvature.objective.penalty.is_free.all():
            # The second test is the more lenient, so that the verdict is the same at every theta.
            is_real &= (lengths[pending] > ALIASED) | moves_rows(curvature, directions, MOVES)
        if not len(pending := pending[is_real]):
            break
        H = H[np.ix_(is_real, is_real)]
    aliased = np.setdiff1d(np.arange(len(rows)), kept)
    coupling = np.hstack([filled[:, aliased] / unit[aliased], failed.coupling[: len(kept)]])
    aliased = np.append(parameters[aliased], failed.aliased)
    return Factor(R, parameters[kept], unit[kept], aliased, coupling, *failed[5:7], False)


def resolved(H: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns that stand clear of those before them, and the Cholesky factor of these."""
    for shift in 1e-12 * 10.0 ** np.arange(13):  # so that a singular H can be factorised
        R, failed = lapack.dpotrf(H + shift * np.eye(len(H)))
        if not failed:
            break
    # Column j of R⁻¹ is long if column j of H is nearly a combination of earlier ones.
    squares = np.square(lapack.dtrtri(R)[0]).sum(axis=0)
    is_clear = (squares < min(1 / RESOLUTION[np.float64], 0.01 / shift)) & (R.diagonal() > noise)
    return is_clear, lapack.dpotrf(H[np.ix_(is_clear, is_clear)])[0]


def solved(R: np.ndarray, B: np.ndarray, transposed: str = "N") -> np.ndarray:
    return np.asarray(solve_triangular(R, B, transposed, check_finite=False) if B.size else B)


def movable_parameters(curvature: Curvature, may_move: np.ndarray | None) -> np.ndarray:
    objective = curvature.objective
    is_movable = np.ones(curvature.shape, bool) if may_move is None else may_move.copy()
    is_movable[:, 0] &= objective.fit_intercept
    if len(is_movable) > 1:
        # Softmax ignores a shift of all classes, so the commonest is held still during a solve.
        # A balanced Hessian's penalty is for steps that are then centred, so that this is exact.
        is_loose = curvature.is_balanced | (objective.penalty.ridge == 0)
        is_movable[objective.commonest, is_loose & is_movable.all(axis=0)] = False
    return np.flatnonzero(is_movable)


def noise_of(curvature: Curvature, squares: np.ndarray) -> np.ndarray:
    """The length below which what is left of each scaled column counts as nothing."""
    objective, scale, lengths = curvature.objective, curvature.scale, np.sqrt(np.abs(squares))
    lengths = lengths.reshape(curvature.shape)
    noise = DIGITS_OF_DATA * lengths
    # Its values were rounded before they were centred. A penalty makes that harmless.
    if objective.fit_intercept and objective.penalty.is_free.all():
        noise[:, 1:] += (
            DIGITS_OF_DATA * np.abs(objective.centre) * scale[1:] * lengths[:, :1] / scale[0]
        )
    return np.asarray(noise)


def moves_rows(curvature: Curvature, directions: np.ndarray, share: float) -> np.ndarray:
    """Whether each direction changes ordinary rows' scores by over this share of their terms.

    An outlier or a heavy row can make such a direction seem to have no curvature.
    """
    objective, directions = curvature.objective, directions.reshape(-1, *curvature.shape)
    probe = objective.source.probe(PROBE_ROWS) - objective.centre
    probe = np.column_stack([np.ones(len(probe)), probe]).T
    usual = np.sort(np.abs(probe), axis=1)[:, probe.shape[1] * 3 // 4]
    usual = np.where(usual > 0, usual, unscaled(objective.weight**-0.5, curvature.scale))
    moves, terms = (
        directions @ probe,
        np.abs(directions).sum(axis=1) @ (np.abs(probe) + usual[:, None]),
    )
    moves = np.ptp(moves, axis=1) if curvature.shape[0] > 1 else np.abs(moves[:, 0])
    return np.asarray((moves > share * terms).any(axis=1))


def every_class(block: Block) -> Array:
    return np.ones((len(block.y), block.classes))


def factor_over(objective: Objective, possible: Probabilities) -> Factor:
    """The Hessian if each row's `possible` classes were equally likely. Only its rank matters."""

    def evenly(block: Block) -> Array:
        mask = possible(block)
        return mask / mask.sum(axis=1, keepdims=True)

    return factorise(Curvature(objective, column_scale(objective), evenly), tries_float32=True)
