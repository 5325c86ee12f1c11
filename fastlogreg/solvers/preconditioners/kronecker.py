"""For many classes of dense columns: axes that all classes share, with a curvature for each.

Each class's block of the Hessian is a differently weighted XᵀX. All are nearly diagonal along the
principal axes of their average, which are found once. That is a Kronecker approximation whose
eigenvalues are corrected class by class (George and others, 2018).
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from fastlogreg.objective.curvature import Curvature, column_scale, fitted, unscaled
from fastlogreg.objective.factor import factorise
from fastlogreg.objective.objective import Objective
from fastlogreg.objective.penalty import Penalty
from fastlogreg.solvers.preconditioners.base import Preconditioner
from fastlogreg.solvers.preconditioners.deflation import Deflation
from fastlogreg.sources.base import Array, Block
from fastlogreg.sources.threads import fold, spans

MOST_KEPT = 2**24  # cells of turned rows; more are turned anew for each preconditioner
FEWEST_CLASSES = 60  # in a thread's share of a product


class PrincipalAxes:
    """A basis in which the average block and the ridge are both diagonal."""

    def __init__(self, rows: Objective) -> None:
        null, scale = rows.null_model()[0], column_scale(rows)
        self.curvature = Curvature(rows, scale, fitted(rows, null), is_pooled=True)
        self.factor = factor = factorise(self.curvature, tries_float32=True)
        whiten = unscaled(factor.inverse_root(), scale[:, None])[:, int(rows.fit_intercept) :]
        is_tame = factor.is_well_conditioned and np.abs(whiten).max(initial=0) < 1e10
        whiten = whiten.astype(np.float32 if is_tame else float)
        whiten[0] = 0
        root = whiten * np.sqrt(self.curvature.ridge, dtype=whiten.dtype)[:, None]
        self.ridge, turn = linalg.eigh(root.T @ root, driver="evd", check_finite=False)
        self.axes = np.pad(whiten @ turn, [(0, 0), (1, 0)])  # of the scaled columns
        self.axes[0, 0] = 1
        self.is_kept = False
        if rows.source.is_in_memory and rows.source.shape[0] * len(scale) <= MOST_KEPT:
            parts = rows.source.total(lambda block: [self.turned(block)], len(scale), list.__add__)
            self._kept, self.is_kept = np.concatenate(parts, dtype=np.float32), True

    def turned(self, block: Block) -> Array:
        """Its rows in this basis, after a column of ones."""
        if self.is_kept:
            return self._kept[block.rows]
        centre, scale = self.curvature.objective.centre, self.curvature.scale
        design = block.design(centre, scale, np.ones((1, len(block.y))), self.axes.dtype.type)
        rows = design @ self.axes
        rows[:, 0] = 1
        return rows


class AlongAxes(Deflation):
    """Exact in the intercept, and diagonal along the axes."""

    def __init__(self, axes: PrincipalAxes, theta: np.ndarray, ridge: np.ndarray) -> None:
        self.axes, rows, scale = axes, axes.curvature.objective, np.ones(len(ridge))
        scale[0] = axes.curvature.scale[0]
        curvature = Curvature(replace(rows, penalty=Penalty(ridge)), scale, fitted(rows, theta))
        super().__init__(curvature, scale[None, :1], np.arange(1))

    def _sums(self, V: np.ndarray, scale: np.ndarray, narrow: Curvature | None) -> list[np.ndarray]:
        curvature, turned = self.curvature, self.axes.turned
        outputs, columns = curvature.shape

        def step(block: Block) -> tuple[Array, Array]:
            c, rows = curvature.of_rows(block), turned(block).astype(float)
            return c @ rows, c @ np.square(rows, out=rows)

        source = curvature.objective.source
        sums, squares = source.total_beside([], step, outputs + columns, 2 * outputs * columns)
        return [sums[:, None] * V, sums[:, None, :1] * V**2, squares * scale**2]


class Kronecker(Preconditioner):
    def __init__(self, axes: PrincipalAxes, objective: Objective, theta: np.ndarray) -> None:
        self.curvature, self.axes, rows = axes.curvature, axes.axes, axes.curvature.objective
        self.squares = len(theta) * axes.factor.diagonal
        # Along a path, the same axes serve every C.
        strength = objective.penalty.ridge.sum() / (rows.penalty.ridge.sum() or 1)
        self.turned = AlongAxes(axes, theta, np.append(0.0, strength * np.maximum(axes.ridge, 0)))

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        scale = self.curvature.scale
        slopes = self._product(gradient * scale, self.axes)
        slopes[:, 0] = gradient[:, 0]
        turned = self.turned.solve(slopes)
        solution = self._product(turned, self.axes.T)
        solution *= scale
        solution[:, 0] = turned[:, 0]
        solution -= solution.mean(axis=0)
        return solution

    def _product(self, vectors: np.ndarray, basis: np.ndarray) -> np.ndarray:
        out = np.empty((len(vectors), basis.shape[1]))

        def task(start: int, stop: int) -> None:
            out[start:stop] = vectors[start:stop].astype(basis.dtype) @ basis

        blocks = spans(len(out), len(out) // FEWEST_CLASSES)
        fold(task, blocks, self.curvature.objective.source.n_jobs)
        return out
