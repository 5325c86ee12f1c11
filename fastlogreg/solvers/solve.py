"""From an objective to its minimum: the goal, the start, and the descent."""

import math
from dataclasses import replace

import numpy as np

from fastlogreg.curvature import reach
from fastlogreg.objective import PROBE_ROWS, NotFiniteError, Objective
from fastlogreg.solvers.factor import Factor
from fastlogreg.solvers.models import Factored
from fastlogreg.solvers.newton import Progress, descend
from fastlogreg.solvers.plan import MOST_FACTORED, Plan, pass_time, sample_unit
from fastlogreg.solvers.stopping import PROMISE, Answer, Goal, Outcome

DEFAULT_TOL = 1e-4
PILOT_SHARE = 1 / 32
PILOT_ROWS_PER_PARAMETER = 60
PILOT_WORTH = 1.5e6  # the time of a pass below which a pilot fit saves nothing


def solve(objective: Objective, tol: float, start: np.ndarray | None, progress: Progress) -> Answer:
    m, n = objective.source.shape
    gap = PROMISE.relative * min(tol / DEFAULT_TOL, 1) ** 2
    goal = Goal(relative=gap, absolute=math.inf if objective.is_penalised else gap)
    if m <= 10_000 and n <= 100:  # small enough for every coefficient to be exact
        goal = Goal(min(gap, 1e-18), goal.absolute, score=1e-9)
    if n > max(m, 100):
        return solve_wide(objective, start, goal, progress)
    plan = Plan(objective)
    theta, outcome = minimise(plan, start, goal, progress)
    if not objective.is_penalised and plan.guide and isinstance(plan.guide[0], Factored):
        theta = zero_aliased(objective, plan.guide[0].factor, theta)
    return Answer(theta, outcome)


def zero_aliased(objective: Objective, factor: Factor, theta: np.ndarray) -> np.ndarray:
    """No step moves a redundant column's coefficient, but the start may have given it one."""
    if not theta.take(factor.aliased).any():
        return theta
    tidy = factor.without_aliased(theta - theta[objective.commonest] if len(theta) > 1 else theta)
    tidy = tidy - tidy.mean(axis=0) if len(theta) > 1 else tidy
    # A column can also look redundant because its rows are separated and have no curvature left.
    is_harmless = objective.evaluate(tidy).value <= objective.evaluate(theta).value * (1 + 1e-13)
    return tidy if is_harmless else theta


def minimise(plan: Plan, start: np.ndarray | None, goal: Goal, progress: Progress) -> Answer:
    objective = plan.objective
    null, null_value = objective.null_model()
    if plan.samples:
        start = scout(plan, start)
    point = objective.evaluate(null if start is None else start, plan.lottery())
    if start is not None and not point.value <= null_value * (1 + 1e-9):
        point = objective.evaluate(null, plan.lottery())
    if not math.isfinite(point.value + point.gradient.sum()):
        raise NotFiniteError
    progress.record(point)
    return descend(point, plan, goal, progress)


def scout(plan: Plan, start: np.ndarray | None) -> np.ndarray | None:
    """Guide the plan by a sample that favours rare classes, and start from its fit if that pays."""
    objective, m = plan.objective, plan.objective.source.shape[0]
    needed = PILOT_ROWS_PER_PARAMETER * sample_unit(objective)
    fits_pilot = start is None and needed < m / 6 and pass_time(objective) > PILOT_WORTH
    rows = max(m * PILOT_SHARE, needed if fits_pilot else 500)
    rates = rows / objective.source.classes / objective.class_weights
    pilot = objective.on(objective.source.thin(rates))
    if fits_pilot and pilot is not objective:
        row_weight = objective.weight / rows
        pilot_plan = Plan(replace(pilot, penalty=pilot.penalty + row_weight * brake(pilot)))
        sampling_error = row_weight * math.prod(objective.shape) / 2
        goal = Goal(absolute=sampling_error / 25, is_rough=True)
        start = minimise(pilot_plan, None, goal, Progress(max_iter=10)).theta
        plan.guide = pilot_plan.guide
    else:
        plan.survey(pilot, objective.null_model()[0] if start is None else start)
    if start is None:  # far from the optimum, a rough Hessian does as well as a good one
        plan.rows /= 4
    return start


def brake(pilot: Objective) -> np.ndarray:
    """The curvature of one more row, to keep a rare column from fitting its few rows too well."""
    size = np.abs(pilot.source.probe(PROBE_ROWS) - pilot.centre).max(axis=0)
    if not size.all():
        size = np.where(size > 0, size, reach(pilot)[1:])
    return np.concatenate(([0], np.square(np.clip(size, 1e-150, 1e140)) / 4))


def solve_wide(
    objective: Objective, start: np.ndarray | None, goal: Goal, progress: Progress
) -> Answer:
    """With more columns than rows, the optimum lies in the span of the rows."""
    m, n = objective.source.shape
    projection_cost = m * m * n / 2 / pass_time(objective)
    if objective.is_penalised and projection_cost > 20:
        plan = Plan(objective, diagonal_passes=projection_cost, may_factor=False)
        start, outcome = minimise(plan, start, goal, progress)
        if outcome is not Outcome.STUCK:
            return Answer(start, outcome)

    rows = objective.source.probe(m) - objective.centre
    if not np.isfinite(rows).all():
        raise NotFiniteError
    basis = np.linalg.qr(rows.T)[0]
    size = basis.shape[1]
    narrow = replace(
        objective,
        source=objective.source.projected(objective.centre, basis),
        penalty=objective.penalty[: size + 1],
        centre=np.zeros(size),
    )
    if start is not None:
        start = np.column_stack([start[:, 0], start[:, 1:] @ basis])
    can_factor = math.prod(narrow.shape) <= MOST_FACTORED
    plan = Plan(narrow, diagonal_passes=0 if can_factor else None)
    theta, outcome = minimise(plan, start, goal, progress)
    return Answer(np.column_stack([theta[:, 0], theta[:, 1:] @ basis.T]), outcome)
