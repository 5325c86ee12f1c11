"""The duality gap, which proves how far a fit can be above its minimum.

The objective is P(θ) = Σ_i loss_i + R(θ), with fitted probabilities p_i. Take any other
probabilities q_i, and let u = -Xᵀ(q - y). Each loss lies above its tangent of slope q_i - y_i.
Adding up the tangents, and minimising them with R over θ, bounds P from below. So

    P(θ) - min P  ≤  Σ_i KL(q_i ‖ p_i)  +  Σ_j max_w [u_j (w - θ_j) - R_j(w) + R_j(θ_j)]

where each row counts with its weight, and w stays within its bounds. This holds for every q, so
a poor choice of q costs time but never the answer.

The maximum is infinite unless u_j = 0 in each column that has no penalty, and |u_j| ≤ l1_j in
each that has only an L1 term. A good q is therefore what Newton's step d predicts: in the rows
of a factorised Hessian, q_i = p_i + p_i (1 - p_i) x_iᵀd. Then u is the penalty's own slope in
all of that Hessian's columns. The solve is not trusted: u is summed from q in float64, and what
it misses is corrected by further solves, until only the rounding of the sums is left.
"""

import math
from typing import NamedTuple

import numpy as np

from fastlogreg.kernels.duality import ROUNDING, move_rows, penalty_gap
from fastlogreg.objective.curvature import Curvature, Probabilities, fitted, unscaled
from fastlogreg.objective.factor import ALIASED, DIGITS_OF_DATA, Factor, moves_rows
from fastlogreg.objective.objective import Objective, Point
from fastlogreg.objective.penalty import Penalty
from fastlogreg.sources.base import Array, Block

MOST_SOLVES = 12
NONE = np.empty(0)


class DualPoint(NamedTuple):
    """q is p, moved along each of `steps` in the rows and columns of `curvature`."""

    curvature: Curvature
    p: Probabilities
    steps: np.ndarray
    u: np.ndarray
    divergence: float = 0.0  # Σ KL(q ‖ p)
    least_probability: float = 1.0

    @classmethod
    def fitted(cls, objective: Objective, theta: np.ndarray) -> DualPoint:
        """q = p. Its u is not yet known."""
        curvature = Curvature(objective, np.ones(theta.shape[1]), p := fitted(objective, theta))
        return cls(curvature, p, np.empty((0, *theta.shape)), np.zeros(theta.shape))

    def in_block(self, block: Block) -> tuple[Array, float, float]:
        """The three arrays of `move_rows`, the divergence and the least probability."""
        p = self.p(block)
        out = np.zeros((3, len(self.u), len(p)))
        if len(self.steps):
            self.curvature.changes(block, self.steps)[1].sum(axis=0, out=out[0])
        given = block.y, block.weights, block.targets.stands_for
        divergence, least = move_rows(
            p, *(NONE if a is None else np.array(a, float) for a in given), out
        )
        return out, divergence, least


def dual_point(
    curvature: Curvature, factor: Factor, point: Point, is_active: np.ndarray, allowed_gap: float
) -> DualPoint:
    """From a factorised Hessian. `point` has its columns, and the gradient of all the rows."""
    rows, theta, penalty = curvature.objective, point.theta, curvature.objective.penalty
    dual = DualPoint.fitted(rows, theta)._replace(curvature=curvature)
    slope, rounding = point.gradient - penalty.ridge * theta, None  # of the loss

    def step(block: Block) -> list[Array]:
        (shift, _, terms), divergence, least = dual.in_block(block)
        sums = block.column_sums(rows.centre, shift)
        squares = (
            block.square_sums(rows.centre, curvature.scale, terms**2) if rounding is None else 0
        )
        return [sums, squares, divergence, least]

    def combine(total: list[Array], part: list[Array]) -> list[Array]:
        return [*map(np.add, total[:3], part[:3], strict=True), min(total[3], part[3])]

    # 1. Correct u in all columns while that helps. 2. Make it zero in those with no penalty.
    is_free, is_freeing, before, whole = is_active & penalty.is_free, False, math.inf, factor
    miss = (slope + penalty.slope(theta)) * is_active
    for _ in range(MOST_SOLVES):
        dual = dual._replace(steps=np.concatenate([dual.steps, -factor.solve(miss)[None]]))
        moved, squares, divergence, least = rows.source.total(step, theta.size, combine, theta.size)
        rounding = rounding_of(curvature, factor, squares) if rounding is None else rounding
        wanted = (penalty.slope(theta) + penalty.ridge * dual.steps.sum(axis=0)) * is_active
        miss = wanted + slope + rows.tidied(moved)
        u = wanted - (miss - np.clip(miss, -rounding, rounding))
        dual, miss = (
            dual._replace(u=u, divergence=divergence, least_probability=least),
            miss * is_active,
        )
        size = np.vdot(miss, factor.solve(miss))
        if not is_freeing:
            is_tight = bound(penalty, point, u * ~is_free, divergence) <= max(
                allowed_gap / 4, 1.1 * divergence
            )
            if is_freeing := is_tight or not size < before / 100:
                factor, before = factor.among(is_free) if u[is_free].any() else factor, math.inf
                size = np.vdot(miss, factor.solve(miss))
        if is_freeing and not (u[is_free].any() and size < before / 10):
            break
        before = size
    if whole.is_well_conditioned or rounding is None:
        return dual
    # Where columns nearly agree, the gradient's own rounding could hide this much gain.
    hidden = np.square(rounding.reshape(-1, 1) / 100 * whole.inverse_root()).sum()
    return dual._replace(divergence=dual.divergence + hidden)


def widened(wide: Objective, columns: np.ndarray, duals: list[DualPoint]) -> list[DualPoint]:
    """With u for all columns, from one read. Each dual point has all rows, and these columns."""

    def step(block: Block, *narrow: Block) -> Array:
        residuals = [dual.in_block(rows)[0][1] for dual, rows in zip(duals, narrow, strict=True)]
        return (block.column_sums(wide.centre, np.concatenate(residuals)),)

    sources = [dual.curvature.objective.source for dual in duals]
    (sums,) = wide.source.total_beside(
        sources, step, wide.shape[1], len(duals) * math.prod(wide.shape)
    )
    slopes = np.split(np.negative(sums, order="C"), len(duals))
    for dual, u in zip(duals, slopes, strict=True):
        if len(dual.steps):  # which corrected these
            u[:, columns] = dual.u
    return [dual._replace(u=u) for dual, u in zip(duals, slopes, strict=True)]


def duality_gap(penalty: Penalty, point: Point, dual: DualPoint) -> float:
    return bound(penalty, point, dual.u, dual.divergence)


def bound(penalty: Penalty, point: Point, u: np.ndarray, divergence: float) -> float:
    """The formula above. It is never more than P(θ), since P is never negative."""
    parts = penalty.nonsmooth.parts if penalty.nonsmooth else (NONE,) * 3
    gap, share = penalty_gap(point.theta, u, 1.0, penalty.ridge, *parts)
    gap += divergence
    if share < 1:
        # Moving q towards y shrinks u until the L1 terms allow it. KL is convex in q, and at
        # q = y it is at most the loss.
        loss = point.value - penalty.at(point.theta)[0]
        shrunk = penalty_gap(point.theta, u, share, penalty.ridge, *parts)[0]
        gap = min(shrunk + share * divergence + (1 - share) * loss, gap)
    return float(max(gap, 0.0) if gap < point.value else point.value)


def rounding_of(curvature: Curvature, factor: Factor, squares: np.ndarray) -> np.ndarray:
    """How far each u_j is uncertain, because it is a sum of terms with these squares."""
    objective, lengths = curvature.objective, unscaled(np.sqrt(squares), curvature.scale)
    rounding = ROUNDING * lengths
    rounding[objective.commonest % len(rounding)] = rounding.sum(axis=0)  # its u is minus their sum
    if len(factor.aliased):
        # No step corrects the u of a redundant column, which inherits the others' errors.
        null = factor.null_space()
        is_redundant = ~moves_rows(curvature, null, 1e-4)
        digits = ALIASED if objective.penalty.is_free.all() else DIGITS_OF_DATA
        inherited = np.abs(null) @ lengths.ravel()
        rounding.flat[factor.aliased] += (
            digits * objective.source.shape[0] ** 0.5 * inherited * is_redundant
        )
    return rounding
