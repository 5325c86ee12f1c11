"""Fits in one compiled call, for problems where Python's own time would be much of the fit's."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastlogreg.kernels.newton import newton
from fastlogreg.kernels.quasi_newton import SPARE, SQUARES, quasi_newton
from fastlogreg.objective.curvature import Curvature
from fastlogreg.objective.objective import Objective, Point
from fastlogreg.solvers import costs
from fastlogreg.solvers.certificate import DualPoint
from fastlogreg.solvers.convergence import PROMISE, Answer, Outcome, Tolerance
from fastlogreg.solvers.ladder import CORES
from fastlogreg.solvers.lbfgs import memory_for
from fastlogreg.solvers.newton import Progress
from fastlogreg.sources.base import Array, Block
from fastlogreg.sources.memory import MemoryRows
from fastlogreg.sources.threads import together

# For Newton's method. Its work is rows · columns², and for many classes that for each pair.
MOST_WORK = {True: 5e7, False: 2e7}  # dense rows, sparse ones
MOST_ROWS, MOST_STEPS = 30_000, 40
FEW_COLUMNS = 101  # more than this need as many rows
# For L-BFGS. Times are in the units of `costs.py`.
MOST_PASS_TIME = {True: 1e7, False: 1e8}
MOST_CALL_TIME = 1.6e9  # since Ctrl-C waits for the kernel
LEAST_SAMPLED_TIME, ROWS_PER_COLUMN = 1e6, 300  # beyond both, a sample of the rows is quicker
PARAMETER_TIME = 20  # in a step
GENERAL_STEPS, GENERAL_TIME = 30, 1.5e7  # the general solver takes at least both of these
NEWTON_HESSIANS, DENSE_HESSIANS = 5, 2  # about as many as each builds for dense rows
STEPS_PER_ROOT = 12  # L-BFGS takes this many steps times the root of the condition number
FEWEST_STEPS = 8  # that are worth trying, or worth keeping


class Run(NamedTuple):
    steps: int
    hessians: int
    gap: float
    dual: DualPoint | None = None


class KeptDual(DualPoint):
    """A kernel has already moved the rows, so `p` gives their weighted q - y."""

    def in_block(self, block: Block) -> tuple[Array, float, float]:
        return (None, self.p(block), None), self.divergence, self.least_probability


def kernel_first(
    otherwise: Callable[..., Answer],
    objective: Objective,
    start: np.ndarray | None,
    tolerance: Tolerance,
    progress: Progress,
) -> Answer:
    """Try each kernel that suits. If none proves an answer, go on `otherwise`."""
    for method, room in kernels_for(objective, tolerance, progress.max_iter):
        theta = objective.null_model()[0] if start is None else start.copy()
        steps, hessians, gap, dual = method(objective, tolerance, theta, values := np.empty(room))
        is_proved = gap < math.inf and gap <= tolerance.allowed(values.item(steps - 1))
        if is_proved or (method is by_lbfgs and steps >= FEWEST_STEPS):
            start, progress.iterations = theta, progress.iterations + hessians
            for value in values[: steps - (not is_proved)].tolist():
                progress.record(value)
        if is_proved:
            point = Point(theta, value, theta, 0.0, None)
            return Answer(theta, Outcome.CONVERGED, point, max(gap, 0.0) / value, dual)
    return otherwise(objective, start, tolerance, progress)


def kernels_for(
    objective: Objective, tolerance: Tolerance, max_iter: int
) -> Iterator[tuple[Callable[..., Run], int]]:
    """Those to try in turn, and the steps that each may take."""
    if not isinstance(objective.source, MemoryRows):
        return
    can_factorise = suits_factorising(objective)
    # L-BFGS gives no digits beyond the promise, and does not count its diagonals as it goes.
    is_usual = tolerance.step == math.inf and tolerance.relative >= PROMISE
    if is_usual and max_iter > FEWEST_STEPS and suits_lbfgs(objective):
        time = min(stronger_time(objective, can_factorise), MOST_CALL_TIME)
        steps = int(time / step_time(objective))
        if steps >= FEWEST_STEPS:
            yield by_lbfgs, steps
    if can_factorise and max_iter:
        yield by_newton, min(MOST_STEPS, max_iter)


def is_small(objective: Objective) -> bool:
    """Whether a kernel suits it so well that a path gains nothing from the general solver."""
    return isinstance(objective.source, MemoryRows) and (
        suits_factorising(objective)
        or (step_time(objective) < LEAST_SAMPLED_TIME and suits_lbfgs(objective))
    )


def suits_factorising(objective: Objective) -> bool:
    (outputs, columns), m = objective.shape, objective.source.shape[0]
    work: float = m * columns**2
    if outputs > 1:
        if objective.penalty.nonsmooth or not objective.has_minimum:
            return False
        work = outputs**2 * columns * (m * (columns + 8) + outputs * columns**2) * 3 / 4
    is_little = m <= MOST_ROWS and work <= MOST_WORK[objective.source.is_dense]
    return is_little and columns <= max(m + 1, FEW_COLUMNS)


def suits_lbfgs(objective: Objective) -> bool:
    source, (m, n), time = objective.source, objective.source.shape, step_time(objective)
    if objective.shape[0] > 1 or objective.penalty.nonsmooth or not objective.has_minimum:
        return False
    # With more columns than entries, the empty ones are better dropped first.
    if time > MOST_PASS_TIME[source.is_dense] or n > m * source.entries:
        return False
    return time <= LEAST_SAMPLED_TIME or not (m > ROWS_PER_COLUMN * n or source.categories)


def step_time(objective: Objective) -> float:
    m, n = objective.source.shape
    return m * costs.row_time(objective) + PARAMETER_TIME * n


def stronger_time(objective: Objective, can_factorise: bool) -> float:
    """Of the method that would take over from L-BFGS, which may therefore take as long."""
    m, n = objective.source.shape
    if can_factorise:
        return NEWTON_HESSIANS * (m + n) * n * n * costs.MULTIPLY_TIME
    if not objective.source.is_dense:
        passes = min(costs.cholesky_cost(objective, m), costs.deflation_cost(objective, CORES[0]))
        return general_time(objective) + passes * costs.pass_time(objective)
    passes = min(costs.cholesky_cost(objective, m), costs.span_cost(objective))
    steps_time = GENERAL_TIME if n > 1.5 * m else general_time(objective)  # the span is then small
    return steps_time + DENSE_HESSIANS * passes * costs.pass_time(objective)


def general_time(objective: Objective) -> float:
    return GENERAL_STEPS * step_time(objective) + GENERAL_TIME


def by_newton(
    objective: Objective, tolerance: Tolerance, theta: np.ndarray, values: np.ndarray
) -> Run:
    source, centre, penalty = objective.source, objective.centre, objective.penalty
    assert isinstance(source, MemoryRows)
    (m, n), first = source.shape, int(not objective.fit_intercept)
    A = np.empty((n + 1, m))
    A[0] = 1
    np.subtract((source.X if source.is_dense else source.X.toarray()).T, centre[:, None], A[1:])
    if not objective.has_minimum and (np.abs(A[1:]).max(axis=1) < 1e-11 * np.abs(centre)).any():
        return Run(0, 0, math.inf)  # a column that is constant but for rounding
    flat, ridge = theta[:, first:].flatten(), penalty.ridge[first:]
    residuals, u = np.empty((len(theta), m)), np.zeros(theta.shape)
    steps, hessians, gap, divergence = newton(
        *(A[first:], source.y, source.weights, source.offset, source.many),
        np.tile(ridge, len(theta)) if source.many else ridge,
        penalty.nonsmooth and tuple(part[first:] for part in penalty.nonsmooth.parts),
        min(tolerance.step, 1e-7, tolerance.polish**0.5),
        *(flat, values, residuals, u.ravel()[-len(flat) :]),
    )
    theta[:, first:] = flat.reshape(len(theta), -1)
    if not penalty.nonsmooth:
        return Run(steps, hessians, gap)

    def kept(block: Block) -> Array:  # for a working set, whose other columns need their u too
        return residuals[:, block.rows]

    dual = KeptDual(Curvature(objective, A[:, 0], kept), kept, theta[None], u, divergence)
    return Run(steps, hessians, gap, dual)


def by_lbfgs(
    objective: Objective, tolerance: Tolerance, theta: np.ndarray, values: np.ndarray
) -> Run:
    source, n = objective.source, objective.shape[1]
    assert isinstance(source, MemoryRows)
    # Factors that dense columns share slow L-BFGS, and the general solver removes them cheaply.
    steps = general_time(objective) / step_time(objective) if source.is_dense else math.inf
    rows = source.stored, source.y, source.weights, source.single_offset
    run = together(
        quasi_newton,
        *(source.team_blocks, source.work * GENERAL_STEPS, source.n_jobs),
        np.empty((source.team_blocks, SQUARES * n + SPARE)),
        (*rows, objective.centre, np.ones(n - 1)),
        objective.penalty.ridge,
        bool(objective.fit_intercept),
        (tolerance.allowed(1.0), tolerance.polish),
        (steps / STEPS_PER_ROOT) ** 2,
        *(memory_for(n), theta[0], values),
    )
    return Run(*run)
