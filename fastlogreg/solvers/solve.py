"""From an objective to its minimum: the goal, the start, and the descent."""

import math
from dataclasses import replace

import numpy as np

from fastlogreg.objective import NotFiniteError, Objective, Point
from fastlogreg.solvers.newton import BEST_CONTRACTION, Goal, Outcome, Progress, descend
from fastlogreg.solvers.plan import MOST_FACTORED, Plan, pass_time

ACCURACY = 1e-6
DEFAULT_TOL = 1e-4
PILOT_SHARE = 1 / 32
PILOT_ROWS_PER_PARAMETER = 60
PILOT_WORTH = 1e6  # the time of a pass below which a pilot fit saves nothing


def solve(
    objective: Objective, tol: float, start: np.ndarray | None, progress: Progress
) -> tuple[np.ndarray, Outcome]:
    m, n = objective.source.shape
    gap = ACCURACY * BEST_CONTRACTION
    promise = Goal(gap, math.inf if objective.is_penalised else gap)
    tighter = min(tol / DEFAULT_TOL, 1) ** 2
    goal = Goal(promise.relative * tighter, promise.absolute * tighter)
    if m <= 10_000 and n <= 100:  # small enough for every coefficient to be exact
        goal = Goal(min(goal.relative, 1e-18), goal.absolute, score=1e-9)
    if n > max(m, 100):
        return solve_wide(objective, start, goal, promise, progress)
    return minimise(objective, start, goal, promise, progress)


def minimise(
    objective: Objective,
    start: np.ndarray | None,
    goal: Goal,
    promise: Goal,
    progress: Progress,
    diagonal_first: bool = True,
) -> tuple[np.ndarray, Outcome]:
    if not objective.is_penalised and math.prod(objective.shape) > MOST_FACTORED:
        raise ValueError(
            f"A fit with no penalty is limited to {MOST_FACTORED:,} coefficients, and this one "
            f"has {math.prod(objective.shape):,}. Give C a finite value."
        )
    null, null_value = objective.null_model()
    plan = Plan(objective, start is not None, diagonal_first)
    if plan.samples:
        pilot, start = pilot_fit(objective, start)
        plan = Plan(objective, start is not None, diagonal_first)
        plan.survey(pilot, null if start is None else start)
    point = first_point(objective, null if start is None else start, plan)
    if start is not None and not point.value <= null_value * (1 + 1e-9):
        point = first_point(objective, null, plan)
    if not math.isfinite(point.value + point.gradient.sum()):
        raise NotFiniteError
    progress.record(point)
    return descend(objective, point, plan, goal, promise, progress)


def first_point(objective: Objective, theta: np.ndarray, plan: Plan) -> Point:
    return objective.evaluate(theta, plan.lottery())


def pilot_fit(
    objective: Objective, start: np.ndarray | None
) -> tuple[Objective, np.ndarray | None]:
    """A sample that favours rare classes and, if it is large enough, a start from its fit."""
    m, (outputs, columns) = objective.source.shape[0], objective.shape
    needed = PILOT_ROWS_PER_PARAMETER * columns * max(1, outputs / 2)
    is_fitted = start is None and needed < m / 6 and pass_time(objective) > PILOT_WORTH
    rows = max(m * PILOT_SHARE, needed if is_fitted else 500)
    rates = rows / objective.source.classes / objective.class_weights
    pilot = objective.on(objective.source.thin(rates))
    if not is_fitted or pilot is objective:
        return pilot, start

    # One imaginary row at the edge of each column keeps a rare column from fitting its few rows.
    from fastlogreg.curvature import reach

    row_weight = objective.weight / rows
    brake = row_weight / 4 * np.square(np.clip(reach(pilot), 1e-150, 1e150))
    brake[0] = 0
    braked = replace(pilot, penalty=pilot.penalty + brake)
    goal = Goal(absolute=0.02 * row_weight * columns * outputs, is_rough=True)
    return pilot, minimise(braked, None, goal, goal, Progress(max_iter=10))[0]


def solve_wide(
    objective: Objective, start: np.ndarray | None, goal: Goal, promise: Goal, progress: Progress
) -> tuple[np.ndarray, Outcome]:
    """With more columns than rows, the optimum lies in the span of the rows."""
    m, n = objective.source.shape
    qr_cost = m / 2
    if objective.is_penalised and qr_cost * m * n > 20 * pass_time(objective):
        plan = Plan(objective, is_near=False, diagonal_first=False)
        plan.diagonal_passes = math.inf
        limit = progress.max_iter
        progress.max_iter = min(limit, max(3, int(math.log2(qr_cost / 6))))
        theta = objective.null_model()[0] if start is None else start
        point = objective.evaluate(theta)
        if not math.isfinite(point.value + point.gradient.sum()):
            raise NotFiniteError
        progress.record(point)
        start, outcome = descend(objective, point, plan, goal, promise, progress)
        progress.max_iter = limit
        if outcome is Outcome.CONVERGED or progress.iterations == limit:
            return start, outcome
    rows = objective.source.probe(m) - objective.centre
    if not np.isfinite(rows).all():
        raise NotFiniteError
    basis = np.linalg.qr(rows.T)[0]
    size = basis.shape[1]
    source = objective.source.projected(objective.centre, basis)
    narrow = replace(
        objective, source=source, penalty=objective.penalty[: size + 1], centre=np.zeros(size)
    )
    if start is not None:
        start = np.column_stack([start[:, 0], start[:, 1:] @ basis])
    is_huge = math.prod(narrow.shape) > MOST_FACTORED
    theta, outcome = minimise(narrow, start, goal, promise, progress, diagonal_first=is_huge)
    return np.column_stack([theta[:, 0], theta[:, 1:] @ basis.T]), outcome
