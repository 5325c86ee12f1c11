"""The minimum of a quadratic with L1 terms and bounds.

Coordinate descent finds which variables sit at a kink; Newton steps on the others are not slowed
by correlation, as it is.
"""

import numpy as np

from fastlogreg.kernels import coordinates
from fastlogreg.penalty import Kinks
from fastlogreg.solvers.cholesky import PartialFactor

MOST_ROUNDS = 40
LEFT_OVER = 1e-4  # of the gain: what coordinate descent may still find in the last round


class Quadratic:
    """Its Hessian H must be positive definite. What one minimum has factorised serves the next."""

    def __init__(self, factor: PartialFactor) -> None:
        self.H, self.factor = factor.H, factor
        self.move = self.push = np.zeros(len(self.H))  # to the last minimum, and H times that

    def learn(self, step: np.ndarray, change: np.ndarray) -> None:
        """BFGS: make H explain the gradient's change over a step towards the last minimum."""
        expected = self.push * ((step @ self.move) / (self.move @ self.move))
        if step @ change > 1e-3 * (step @ expected) > 1e-20:
            added, removed = (vector / np.sqrt(step @ vector) for vector in (change, expected))
            self.factor.exchange_squares(added, removed)

    def minimum(self, start_slope: np.ndarray, start: np.ndarray, kinks: Kinks) -> np.ndarray:
        """From a point where the quadratic has the given gradient."""
        x, slope = start.copy(), start_slope.copy()

        def sweep(chosen: np.ndarray, times: int = 1) -> float:
            limits = kinks.l1, kinks.lower, kinks.upper
            return float(coordinates.coordinate_descent(self.H, slope, x, *limits, chosen, times))

        if len(self.factor.R):
            total = sweep((~kinks.is_between(x)).nonzero()[0])
        else:  # for about as long as a factorisation takes
            total = sweep(np.arange(len(x)), 10 + len(x) // 20)
        for _ in range(MOST_ROUNDS):
            total += self._polish(slope, x, kinks)
            if sweep((~kinks.is_between(x)).nonzero()[0]) <= LEFT_OVER * total + 1e-28:
                break
        self.move, self.push = x - start, slope - start_slope
        return x

    def _polish(self, slope: np.ndarray, x: np.ndarray, kinks: Kinks) -> float:
        """Take the variables that are at no kink to their minimum, or to one on the way."""
        factor, sign = self.factor, np.sign(x)
        factor.cover(kinks.is_between(x))
        moving, is_live = factor.variables, factor.is_free.copy()
        lower, upper = (limit[moving] for limit in kinks.smooth_range(sign))
        here, pull = x[moving], (slope + kinks.l1 * sign)[moving]
        first_pull = pull.copy()
        while factor.is_free.any():
            step = -factor.solve(pull)
            kink = np.where(step > 0, upper, lower)
            room = np.where(step == 0, np.inf, (kink - here) / step)
            if not room.min() < 1:
                here = np.clip(here + step, lower, upper)
                break
            share = coordinates.follow(self.H, moving, pull, step, room, room.argsort())
            here = np.where(room <= share, kink, np.clip(here + share * step, lower, upper))
            factor.hold((room <= share).nonzero()[0])
        moved, before = (here - x[moving])[is_live], slope[moving[is_live]]
        x[moving[is_live]] = here[is_live]
        slope += factor.product(moving[is_live], moved)
        return float(-moved @ (first_pull[is_live] + (slope[moving[is_live]] - before) / 2))
