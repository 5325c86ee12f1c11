"""With an L2 penalty the weights lie in the span of the rows, which for wide X is much smaller."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastlogreg.objective.objective import NotFiniteError, Objective
from fastlogreg.objective.penalty import Penalty
from fastlogreg.solvers.convergence import Answer, Outcome, Tolerance
from fastlogreg.solvers.costs import span_cost
from fastlogreg.solvers.newton import Progress
from fastlogreg.solvers.schedule import FIRST_BUDGET
from fastlogreg.solvers.small import kernel_first
from fastlogreg.solvers.start import descend
from fastlogreg.sources.memory import MemoryRows
from fastlogreg.sources.sparse import SparseRows
from fastlogreg.sources.threads import fold, spans
from fastlogreg.sources.transposed import transposed_if_quicker

RESOLUTION = 1e-10  # the least eigenvalue of X Xᵀ, over the largest, that Cholesky's method serves
WORTH_STEPPING = 12  # passes that the span must cost for cheap steps to be tried first
Map = Callable[[np.ndarray], np.ndarray]


class Span(NamedTuple):
    """The objective in an orthonormal basis, and the maps of its weights from and to X's."""

    objective: Objective
    inward: Map
    outward: Map

    def solve(
        self,
        start: np.ndarray | None,
        tolerance: Tolerance,
        progress: Progress,
        budget: float = FIRST_BUDGET,
    ) -> Answer:
        if start is not None:
            start = np.column_stack([start[:, 0], self.inward(start[:, 1:])])
        general = partial(descend, budget=budget)
        answer = kernel_first(general, self.objective, start, tolerance, progress)
        theta = np.column_stack([answer.theta[:, 0], self.outward(answer.theta[:, 1:])])
        return Answer(theta, answer.outcome, answer.point, answer.gap)


def has_span(objective: Objective) -> bool:
    """Whether one is worth finding."""
    source, (m, n) = objective.source, objective.source.shape
    if objective.penalty.nonsmooth or not source.is_in_memory or n <= 100:
        return False
    if source.is_dense:
        penalised = np.count_nonzero(objective.penalty.ridge)
        return bool(penalised > 1.5 * m + 2 * (n - penalised) if penalised else n > m)
    if not objective.has_minimum or math.prod(objective.shape) <= m * source.entries / 4:
        return False
    is_hollow = type(source) is SparseRows and n > 4 * m * source.entries  # most columns are empty
    return is_hollow or not source.categories


def solve_in_span(
    objective: Objective, start: np.ndarray | None, tolerance: Tolerance, progress: Progress
) -> Answer:
    source = objective.source
    if isinstance(source, SparseRows):  # only a relabelling, so its certificate is the same
        return sparse_span(objective, source).solve(start, tolerance, progress)
    assert isinstance(source, MemoryRows)
    if objective.has_minimum and (cost := span_cost(objective)) > WORTH_STEPPING:
        progress.most_steps = len(progress.values) + cost
        answer, progress.most_steps = descend(objective, start, tolerance, progress), math.inf
        if answer.outcome is Outcome.CONVERGED:
            return answer
        start = answer.theta
    # This basis has rounding errors, so the fit in it is only a start that is very near.
    span, is_single = dense_span(objective, source), objective.shape[0] == 1
    near = replace(tolerance, polish=min(tolerance.polish, 1e-14)) if is_single else tolerance
    answer = span.solve(start, near, progress, math.inf if is_single else 5 * FIRST_BUDGET)
    if answer.outcome is Outcome.SEPARATED:
        return answer
    return kernel_first(descend, objective, answer.theta, tolerance, progress)


def on_basis(objective: Objective, source: MemoryRows, ridge: np.ndarray) -> Objective:
    penalty, centre = Penalty(np.append(0, ridge)), np.zeros(len(ridge))
    return replace(objective, source=source, penalty=penalty, centre=centre)


def sparse_span(objective: Objective, source: SparseRows) -> Span:
    """Without the empty columns, and with those that only one row has merged into one."""
    ridge = objective.penalty.ridge[1:]
    used, basis, X = source.row_basis(can_merge=bool(ridge.min() == ridge.max()))
    rows = transposed_if_quicker(SparseRows(X, source.targets, source.n_jobs))

    def weights_of(v: np.ndarray) -> np.ndarray:
        w = np.zeros((len(v), len(ridge)))
        w[:, used] = v[:, basis.indices] * basis.data  # each column has one place in the basis
        return w

    narrow = on_basis(objective, rows, np.bincount(basis.indices, ridge[used] * basis.data**2))
    return Span(narrow, lambda w: w[:, used] @ basis, weights_of)


def dense_span(objective: Objective, source: MemoryRows) -> Span:
    """Of the penalised columns, scaled to equal penalties. The free ones stay as they are."""
    weighted = source
    if not source.weights.all():
        weighted = source.spread(source.shape[0])
        objective.evaluate(np.zeros(objective.shape)).checked()  # NaN is refused in any row
    X, ridge = weighted.X - objective.centre, objective.penalty.ridge[1:]
    is_free = (ridge == 0) & ridge.any()
    unit = np.sqrt(np.divide(ridge.max(), ridge, out=1.0 - is_free, where=ridge > 0))
    free = X[:, is_free]
    if np.ptp(unit):
        X *= unit
    L, inward, outward = lq(X, source.n_jobs, keeps_rounding=bool(ridge.any()))
    rank, inverse = L.shape[1], np.where(is_free, 0, 1 / unit)
    rows = MemoryRows(np.ascontiguousarray(np.hstack([L, free])), weighted.targets, source.n_jobs)

    def weights_of(v: np.ndarray) -> np.ndarray:
        w = outward(v[:, :rank]) * unit
        w[:, is_free] = v[:, rank:]
        return w

    narrow = on_basis(objective, rows, np.append(np.full(rank, ridge.max()), ridge[is_free]))
    return Span(narrow, lambda w: np.hstack([inward(w * inverse), w[:, is_free]]), weights_of)


def lq(X: np.ndarray, n_jobs: int | None, keeps_rounding: bool) -> tuple[np.ndarray, Map, Map]:
    """X = L Qᵀ. Returns L, and the products with Q and Qᵀ.

    Q is formed only if the rows are too near dependence to get L from X Xᵀ.
    """
    m, n = X.shape

    def products(start: int, stop: int) -> np.ndarray:
        return np.asarray(X[:, start:stop] @ X[:, start:stop].T)

    gram = fold(products, spans(n, min(2 * (n // m), 2 * (m * m * n >> 24), 32)), n_jobs, np.add)
    L, failed = linalg.lapack.dpotrf(gram, lower=True)
    size = gram.diagonal().max()
    if not failed and size > 1e-200 and linalg.lapack.dpocon(L, size, uplo="L")[0] > RESOLUTION:
        solved = partial(linalg.solve_triangular, L, lower=True, check_finite=False)
        return L, lambda w: solved(X @ w.T).T, lambda v: solved(v.T, "T").T @ X
    if not np.isfinite(X).all():
        raise NotFiniteError
    Q, R = np.linalg.qr(X.T)
    if not keeps_rounding:  # with no penalty, a direction made of rounding passes for a real one
        turn, sizes, _ = np.linalg.svd(R)
        turn = turn[:, : max(1, np.count_nonzero(sizes > 1e-13 * sizes[0]))]
        Q, R = Q @ turn, turn.T @ R
    return R.T, lambda w: w @ Q, lambda v: v @ Q.T
