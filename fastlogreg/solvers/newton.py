"""Quasi-Newton descent: exact gradients, and a model of the Hessian that is renewed if it pays."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fastlogreg.objective import Objective, Point
from fastlogreg.solvers.line_search import line_search
from fastlogreg.solvers.plan import Plan
from fastlogreg.solvers.secants import Secants
from fastlogreg.solvers.stopping import Answer, Goal, Judge, Outcome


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


def descend(point: Point, plan: Plan, goal: Goal, progress: Progress) -> Answer:
    objective, judge = plan.objective, Judge(plan.objective, goal)
    is_cold = not point.theta[:, 1:].any()
    while progress.iterations < progress.max_iter:
        if (model := plan.build(point)) is None:
            return Answer(point.theta, Outcome.STUCK)
        progress.iterations += 1
        secants, is_last = Secants(model.solve, point.theta.size), False
        while not is_last:
            direction = secants.direction(point)
            if answer := judge.after_step(model, point, direction):
                return answer
            if is_cold:
                direction, is_cold = direction * discriminant_stretch(objective, judge.gap), False
            # The pass for a model's last step also draws the sample for the next.
            is_slow = secants.count >= plan.cost and judge.steps_to_go(point) > plan.next_cost() + 2
            is_last = secants.count > 1 and (is_slow or judge.is_unsettled)
            lottery = plan.lottery(point.mass) if is_last else None
            before, point = point, line_search(objective, point, direction, lottery)
            if point is before:
                point = objective.evaluate(point.theta, plan.lottery(point.mass))
                break
            progress.record(point)
        if answer := judge.after_model(model, point):
            return answer
    return Answer(point.theta, Outcome.OUT_OF_STEPS)


def discriminant_stretch(objective: Objective, gap: float) -> float:
    """Newton's step from w = 0 is a least-squares fit, and too short.

    Dividing it by 1 - R² gives the linear discriminant, which is usually much nearer.
    """
    explained = 2 * gap / objective.weight / (objective.source.classes - 1)
    return 1 / (1 - explained) if 0 < explained < 0.75 else 1.0
