"""How far to go along a direction. The full step is nearly always taken, at one pass."""

import math

import numpy as np

from fastlogreg.objective import Objective, Point
from fastlogreg.sources.base import Lottery

MOST_TRIALS = 60
FLATTER = 0.9  # a step must reduce the slope to this share
ROUNDING = 1e-12


def line_search(
    objective: Objective, start: Point, direction: np.ndarray, lottery: Lottery | None
) -> Point:
    """A lower point where the slope has eased, or `start` if rounding hides every gain."""
    initial = float(np.vdot(start.gradient, direction))
    best, near, near_slope = start, 0.0, initial
    far, far_value, far_slope = math.inf, math.nan, math.nan
    step = 1.0
    for trial in range(MOST_TRIALS):
        point = objective.evaluate(start.theta + step * direction, lottery)
        slope = float(np.vdot(point.gradient, direction))
        # By convexity a negative slope proves a gain, even one too small to show in the value.
        gained = math.isfinite(point.value + slope) and (
            slope <= 0
            or point.value < start.value + 1e-4 * step * initial
            or (point.value < start.value * (1 + ROUNDING) and slope < -FLATTER * initial)
        )
        if gained and slope >= FLATTER * initial:
            return point
        if gained:
            best, near, near_slope = point, step, slope
        else:
            far, far_value, far_slope = step, point.value, slope

        width, bend = far - near, far_slope - near_slope
        if far == math.inf:
            step *= 4 * (trial + 1)
        elif not (math.isfinite(far_value + bend) and bend > 0):
            step = near + width / 1000
        else:
            # The zero of the slope suits a parabola; the crossing of the tangents suits the kink
            # that an outlier makes.
            crossing = (best.value - far_value + far_slope * width) / (bend * width)
            share = crossing if trial % 2 else min(crossing, -near_slope / bend)
            step = near + width * min(max(share, 1e-4), 0.999)
        if not near < step < far:
            break
    return best
