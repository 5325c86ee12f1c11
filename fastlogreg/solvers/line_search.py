"""How far to go along a direction. The full step is nearly always taken, at one pass."""

import math
from typing import NamedTuple

import numpy as np

from fastlogreg.objective.objective import Objective, Point
from fastlogreg.objective.vectors import dot, scaled
from fastlogreg.solvers.preconditioners.base import Hessian
from fastlogreg.sources.base import LeverageSampling

MOST_TRIALS = 50
FLAT_ENOUGH = 0.9  # the share of the slope that a full step may leave
FLAT_AFTER_MISS = 0.3  # less: the row that blocked the step must gain curvature to be seen
ROUNDING, WORST_ROUNDING, FLOAT32_ROUNDING = 1e-12, 1e-8, 1e-6  # of the objective
UNDERFLOW = 745  # a row with this lead over the other classes has no curvature at all


class Trial(NamedTuple):
    step: float
    value: float
    slope: float


def line_search(
    objective: Objective,
    start: Point,
    direction: np.ndarray,
    sampling: LeverageSampling | None = None,
    in_float32: bool = False,
) -> Point:
    """A lower point where the slope has eased, or `start` if rounding hides every gain."""
    nonsmooth, n_jobs = objective.penalty.nonsmooth, objective.source.n_jobs

    def slope_at(point: Point) -> float:
        slope = dot(point.gradient, direction, n_jobs)
        return (
            slope + nonsmooth.slope(point.theta, direction, point is start) if nonsmooth else slope
        )

    initial, noise = slope_at(start), FLOAT32_ROUNDING * (in_float32 or start.in_float32)
    best, near, far = start, Trial(0.0, start.value, initial), None
    step, widths = 1.0, [math.inf, math.inf]
    for number in range(MOST_TRIALS if initial < 0 else 0):
        theta = scaled(step, direction, n_jobs, plus=start.theta)
        point = objective.evaluate(
            nonsmooth.clip(theta) if nonsmooth else theta, sampling, in_float32
        )
        point = point._replace(trials=number + 1) if number else point
        trial = Trial(step, point.value, slope_at(point))
        # By convexity a negative slope proves a gain, even one too small to show in the value.
        gained = math.isfinite(trial.value + trial.slope) and (
            (trial.slope <= 0 and trial.value < start.value * (1 + WORST_ROUNDING + noise))
            or trial.value < start.value + 1e-4 * step * initial - ROUNDING * start.value
            or (trial.value < start.value * (1 + ROUNDING + noise) and trial.slope < -initial)
        )
        is_flat = trial.slope >= initial * (FLAT_AFTER_MISS if far else FLAT_ENOUGH)
        longer = 4 * (number + 1) * step
        is_blocked = (
            nonsmooth and far is None and not nonsmooth.allows(start.theta + longer * direction)
        )
        if gained and (is_flat or is_blocked):
            return point
        if gained:
            best, near = point, trial
        else:
            far = trial
        if far is None:
            step = longer
            continue
        widths.append(far.step - near.step)
        share = interpolate(near, far) if widths[-1] < 0.7 * widths[-3] else 0.5
        step = near.step + widths[-1] * min(max(share, 1e-9), 0.99)
        if widths[-1] < 1e-9 * step:
            break
    return best


def interpolate(near: Trial, far: Trial) -> float:
    """Where between the two trials the slope is likely to be zero, as a share of the way."""
    width, bend = far.step - near.step, far.slope - near.slope
    if not (math.isfinite(far.value + bend) and bend * width > 0):
        return 1e-3
    # Where the tangents cross: 1/2 for a parabola, and the place itself for an outlier's kink.
    crossing = (near.value - far.value + far.slope * width) / (bend * width)
    if not 0 < crossing < 1:  # the values differ only by rounding
        return -near.slope / bend
    if crossing < 0.45:
        return crossing
    # A slope that grows as a power of the step fits both a parabola and an exponential wall.
    return float((-near.slope / bend) ** (1 / crossing - 1))


def follow_tail(
    objective: Objective, point: Point, direction: np.ndarray, hessian: Hessian
) -> Point:
    """Move the weights that change a score much yet meet no curvature, until their slope is zero.

    Far out on the loss's tail, Newton's step raises a row's score by just 1, and the gain is too
    small for the objective's value to show. An outlier may need hundreds of such steps.
    """
    nonsmooth = objective.penalty.nonsmooth
    row_weight, size = objective.weight / objective.source.shape[0], np.abs(direction)
    moves_a_score = size > 0.05 * hessian.curvature.scale * objective.weight**0.5
    direction = direction * (
        moves_a_score & (size < 0.01 * row_weight**0.5 * hessian.inverse_lengths())
    )
    direction -= direction.mean(axis=0) if objective.is_balanced else 0
    near, far, best = 0.0, math.inf, point
    while direction.any() and far - near > 1 and near < UNDERFLOW:
        step = (near + far) / 2 if far < math.inf else 4 * near + 1
        theta = point.theta + step * direction
        if not nonsmooth or nonsmooth.allows(theta):
            trial = objective.evaluate(theta)
            slope = np.vdot(trial.gradient, direction)
            slope += nonsmooth.slope(theta, direction, is_leaving=False) if nonsmooth else 0
            if slope < 0 and trial.value <= point.value * (1 + ROUNDING):
                near, best = step, trial
                continue
        far = step
    return best
