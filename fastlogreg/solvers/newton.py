"""Quasi-Newton descent: exact gradients, and a model of the Hessian that is renewed if it pays."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from fastlogreg.objective import Objective, Point
from fastlogreg.solvers.line_search import line_search
from fastlogreg.solvers.models import Diagonal, Factored
from fastlogreg.solvers.plan import Plan
from fastlogreg.solvers.secants import Secants
from fastlogreg.solvers.separation import STEEP, is_separated

BEST_CONTRACTION = 0.02  # the last step is never counted on to leave less of the gap than this
SETTLED = 0.25  # a change in a score that leaves the row's curvature about the same
NEAR_INFIMUM = 1e-8  # a gap, per unit of a row's weight
MOST_STALLS = 3


class Outcome(Enum):
    CONVERGED = auto()
    SEPARATED = auto()
    OUT_OF_STEPS = auto()
    STUCK = auto()


@dataclass(frozen=True)
class Goal:
    """Limits on what is left to gain, and on the error of a score. None depends on X's scale."""

    relative: float = math.inf
    absolute: float = math.inf
    score: float = math.inf
    is_rough: bool = False  # only a start for another fit

    def allowed(self, value: float) -> float:
        return max(min(self.relative * value, self.absolute), 1e-24 * value)


# The last step is taken unchecked, and must have started within 1e-6 of the optimum.
PROMISE = Goal(relative=1e-6 * BEST_CONTRACTION)


@dataclass
class Progress:
    max_iter: int
    report: Callable[[str], None] | None = None
    iterations: int = 0
    values: list[float] = field(default_factory=list)

    def record(self, point: Point) -> None:
        self.values.append(point.value)
        if self.report:
            self.report(f"iteration {self.iterations}: objective {point.value:.15g}")


def descend(point: Point, plan: Plan, goal: Goal, progress: Progress) -> tuple[np.ndarray, Outcome]:
    """Aim for `goal`; if rounding prevents that, settle for the promise."""
    objective = plan.objective
    gap = least_gap = math.inf
    stalls, is_cold = 0, not point.theta[:, 1:].any()
    while progress.iterations < progress.max_iter:
        if (model := plan.build(point)) is None:
            return point.theta, Outcome.STUCK
        progress.iterations += 1
        secants, steps, is_last = Secants(model.solve, point.theta.size), 0, False
        while not is_last:
            direction = secants.direction(point)
            previous_gap, gap = gap, model.gap(point.gradient, direction)
            contraction = gap / previous_gap if 0 < gap < previous_gap < math.inf else 1.0
            verdict = judge(objective, model, point, direction, gap, contraction, goal)
            if isinstance(verdict, tuple):
                return verdict

            steps += 1
            to_go = max(gap, 1e-300) / max(goal.allowed(point.value), 1e-300)
            steps_to_go = math.log(max(to_go, 1)) / max(-math.log(contraction), 1e-9)
            is_slow = steps_to_go > plan.next_cost() + 2
            is_last = steps > 1 and (verdict or (steps >= plan.cost and (is_slow or to_go < 1)))
            lottery = plan.lottery(point.mass) if is_last else None
            if is_cold:
                direction, is_cold = direction * discriminant_stretch(objective, gap), False
            before, point = point, line_search(objective, point, direction, lottery)
            if point is before:
                point = objective.evaluate(point.theta, plan.lottery(point.mass))
                break
            progress.record(point)

        stalls = 0 if gap < least_gap / 2 else stalls + 1
        least_gap = min(gap, least_gap)
        if stalls >= MOST_STALLS and isinstance(model, Factored) and model.is_exact:
            if gap <= 1e-6 * PROMISE.allowed(point.value):
                return point.theta, Outcome.CONVERGED
            if stalls >= 10 * MOST_STALLS:
                is_near = gap <= PROMISE.allowed(point.value)
                return point.theta, Outcome.CONVERGED if is_near else Outcome.STUCK
    return point.theta, Outcome.OUT_OF_STEPS


def discriminant_stretch(objective: Objective, gap: float) -> float:
    """Newton's step from w = 0 is a least-squares fit, and too short.

    Dividing it by 1 - R² gives the linear discriminant, which is usually much nearer.
    """
    explained = 2 * gap / objective.weight / (objective.source.classes - 1)
    return 1 / (1 - explained) if 0 < explained < 0.75 else 1.0


def judge(
    objective: Objective,
    model: Factored | Diagonal,
    point: Point,
    direction: np.ndarray,
    gap: float,
    contraction: float,
    goal: Goal,
) -> tuple[np.ndarray, Outcome] | bool:
    """The answer if the descent is over; otherwise whether the model is out of date."""
    allowed = goal.allowed(point.value)
    if isinstance(model, Diagonal):
        return (point.theta, Outcome.CONVERGED) if gap * BEST_CONTRACTION <= allowed else False

    left_by_step = max(contraction, BEST_CONTRACTION)
    is_small = gap * left_by_step <= allowed
    if goal.is_rough:
        return (point.theta + direction, Outcome.CONVERGED) if is_small else False
    row_weight = objective.weight / objective.source.shape[0]
    may_be_separated = not objective.is_penalised and gap < NEAR_INFIMUM * row_weight
    if not (is_small or may_be_separated):
        return False

    movement = model.movement_bound(point.theta, direction)
    if (
        not movement.at_present_curvature <= SETTLED
        or movement.largest * left_by_step > goal.score
        or (not objective.is_penalised and movement.steepest > STEEP)
    ):
        movement = model.movement(point.theta, direction)
    if (
        not objective.is_penalised
        and movement.steepest > STEEP
        and is_separated(model.rows, point.theta)
        and (model.is_exact or is_separated(objective, point.theta))
    ):
        return point.theta, Outcome.SEPARATED
    if not movement.at_present_curvature <= SETTLED:
        return True
    if is_small and movement.largest * left_by_step <= goal.score:
        return point.theta + direction, Outcome.CONVERGED
    return False
