"""From an objective to its minimum, by the route that suits its shape."""

import numpy as np

from fastlogreg.objective.objective import Objective
from fastlogreg.solvers.convergence import PROMISE, Answer, Outcome, Tolerance
from fastlogreg.solvers.l1.working_set import solve_on_working_sets, suits_working_sets
from fastlogreg.solvers.newton import Progress
from fastlogreg.solvers.schedule import FIRST_BUDGET
from fastlogreg.solvers.small import kernel_first
from fastlogreg.solvers.span import has_span, solve_in_span
from fastlogreg.solvers.start import descend
from fastlogreg.sources.base import PROBE_ROWS, Block, Targets
from fastlogreg.sources.threads import serial_blas

OUTLIER = 1e12  # times a column's usual distance from its centre


def solve(objective: Objective, tol: float, start: np.ndarray | None, progress: Progress) -> Answer:
    return kernel_first(in_general, objective, start, Tolerance.of(objective, tol), progress)


@serial_blas()
def in_general(
    objective: Objective, start: np.ndarray | None, tolerance: Tolerance, progress: Progress
) -> Answer:
    answer = by_shape(objective, start, tolerance, progress)
    if answer.outcome is Outcome.STUCK:
        # A huge value can block the way to a minimum at which its row is fitted perfectly.
        progress.iterations = 0
        trimmed = by_shape(
            without_outliers(objective), None, tolerance, Progress(progress.max_iter)
        )
        again = by_shape(objective, trimmed.theta, tolerance, progress)
        answer = again if again.point.value <= answer.point.value * (1 + PROMISE) else answer
    return without_aliased(objective, answer, tolerance, progress)


def by_shape(
    objective: Objective, start: np.ndarray | None, tolerance: Tolerance, progress: Progress
) -> Answer:
    if suits_working_sets(objective):
        return solve_on_working_sets(objective, start, None, tolerance, progress)
    if has_span(objective):
        return solve_in_span(objective, start, tolerance, progress)
    budget = FIRST_BUDGET + len(progress.values) / 2  # a kernel's steps count towards a Hessian
    return descend(objective, start, tolerance, progress, budget)


def without_outliers(objective: Objective) -> Objective:
    usual = np.sort(np.abs(objective.source.probe(PROBE_ROWS) - objective.centre), axis=0)
    usual = usual[len(usual) * 3 // 4]
    coef = np.append(0, 1 / np.where(usual > 0, usual, 1e3))[None]

    def trimmed(block: Block) -> Targets:
        return block.targets.scaled(
            1.0 * (abs(block.scores(objective.centre, coef)[:, 0]) < OUTLIER)
        )

    return objective.on(objective.source.retargeted(trimmed))


def without_aliased(
    objective: Objective, answer: Answer, tolerance: Tolerance, progress: Progress
) -> Answer:
    """No step moves a redundant column's coefficient, but the start may have given it one."""
    theta, factor = answer.theta, answer.factor
    if objective.has_minimum or objective.penalty.nonsmooth or not factor:
        return answer._replace(factor=None)
    relative = theta - theta[objective.commonest] if len(theta) > 1 else theta
    if not relative.take(factor.aliased).any():
        return answer
    tidy = factor.without_aliased(relative)
    tidy = tidy - tidy.mean(axis=0) if len(theta) > 1 else tidy
    # A column can also look redundant because its rows are separated and have no curvature left.
    if not objective.evaluate(tidy).value <= objective.evaluate(theta).value * (1 + 1e-9):
        return answer
    return descend(objective, tidy, tolerance, progress)
