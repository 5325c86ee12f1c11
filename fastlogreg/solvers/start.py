"""Where a fit begins: at the null model or, for many rows, at a pilot fit to a few of them."""

import math
from dataclasses import replace

import numpy as np

from fastlogreg.objective.curvature import Curvature, column_scale, fitted, magnitudes
from fastlogreg.objective.objective import Objective, Point
from fastlogreg.solvers.convergence import Answer, ConvergenceTest, Tolerance
from fastlogreg.solvers.costs import pass_time, sample_unit
from fastlogreg.solvers.ladder import Ladder
from fastlogreg.solvers.newton import Progress, minimise
from fastlogreg.solvers.preconditioners.base import Hessian
from fastlogreg.solvers.schedule import FIRST_BUDGET, Guide, Schedule
from fastlogreg.sources.base import PROBE_ROWS

PILOT_SHARE = 1 / 32
PILOT_ROWS_PER_PARAMETER = 60
PILOT_WORTH = 1.5e6  # the time of a pass below which a pilot fit saves nothing


def descend(
    objective: Objective,
    start: np.ndarray | None,
    tolerance: Tolerance,
    progress: Progress,
    budget: float = FIRST_BUDGET,
    may_sample: bool = True,
) -> Answer:
    start, schedule = plan(objective, start, tolerance, budget, may_sample)
    test = ConvergenceTest(objective, tolerance)
    # The first point has no name here, so that its memory is freed at the first step.
    return minimise(first_point(schedule, start), schedule, test, progress)


def begin(
    objective: Objective,
    start: np.ndarray | None,
    tolerance: Tolerance,
    budget: float = FIRST_BUDGET,
    may_sample: bool = True,
) -> tuple[Point, Schedule]:
    """The first point of a descent, and its schedule."""
    start, schedule = plan(objective, start, tolerance, budget, may_sample)
    return first_point(schedule, start), schedule


def plan(
    objective: Objective,
    start: np.ndarray | None,
    tolerance: Tolerance,
    budget: float,
    may_sample: bool,
) -> tuple[np.ndarray | None, Schedule]:
    """The start, which may now be a pilot fit's, and the schedule."""
    m, ladder, guide = objective.source.shape[0], Ladder.of(objective, may_sample), None
    rows = max(m * PILOT_SHARE, PILOT_ROWS_PER_PARAMETER * sample_unit(objective))
    if start is None and may_sample and rows < m / 6 and pass_time(objective) > PILOT_WORTH:
        pilot, guide, gap = pilot_fit(objective, min(rows, objective.source.most_sampled))
        start = pilot.theta
        if ladder.whole:
            ladder.whole.plan(gap / tolerance.allowed(pilot.point.value))
    schedule = Schedule(objective, ladder, budget, guide)
    if schedule.samples and not guide:
        few = min(max(m * PILOT_SHARE / 4, 500), objective.source.most_sampled)
        schedule = Schedule(objective, ladder, budget, survey(objective.thinned(few), start))
    return start, schedule


def first_point(schedule: Schedule, start: np.ndarray | None) -> Point:
    """At `start`, unless the null model is better."""
    objective, sampling = schedule.objective, schedule.sampling()
    null, null_value = objective.null_model()
    point = objective.evaluate(null if start is None else start, sampling, schedule.in_float32)
    if start is not None:
        null_value = objective.evaluate(null).value if null_value is None else null_value
        if not point.value <= null_value * (1 + 1e-9):
            point = objective.evaluate(null, sampling)
    return point.checked()


def pilot_fit(objective: Objective, rows: float) -> tuple[Answer, Guide, float]:
    """On a sample that favours rare classes. Also the gap that its sampling error leaves."""
    pilot, row_weight = objective.thinned(rows), objective.weight / rows
    ridge = pilot.penalty.ridge + row_weight * pilot_ridge(pilot)
    pilot = replace(pilot, penalty=replace(pilot.penalty, ridge=ridge))
    gap = row_weight * math.prod(objective.shape) / 2
    test = ConvergenceTest(pilot, Tolerance(2e-3, gap / 3, is_rough=True))
    schedule = Schedule(pilot, Ladder.of(pilot, may_sample=False), budget=3 * FIRST_BUDGET)
    answer = minimise(first_point(schedule, None), schedule, test, Progress(max_iter=10))
    return answer, survey(pilot, answer.theta), min(gap, 0.02 * answer.point.value)


def pilot_ridge(pilot: Objective) -> np.ndarray:
    """The curvature of one more row, to keep a rare column from fitting its few rows too well."""
    size = np.abs(pilot.source.probe(PROBE_ROWS) - pilot.centre).max(axis=0)
    if not size.all():
        size = np.where(size > 0, size, magnitudes(pilot)[1:])
    return np.concatenate(([0], np.square(np.clip(size, 1e-150, 1e140)) / 4))


def survey(rows: Objective, start: np.ndarray | None) -> Guide:
    """The diagonal of a few rows' Hessian."""
    theta = rows.null_model()[0] if start is None else start
    curvature = Curvature(rows, column_scale(rows), fitted(rows, theta))
    return Guide(Hessian(curvature, curvature.diagonal()), rows.evaluate(theta).total_curvature)
