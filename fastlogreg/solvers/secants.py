"""L-BFGS: exact gradients correct a model of the Hessian along the steps already taken."""

from collections import deque
from collections.abc import Callable

import numpy as np

from fastlogreg.objective import Point

MEMORY = 12


class Secants:
    def __init__(self, solve: Callable[[np.ndarray], np.ndarray]) -> None:
        self.solve = solve
        # The step, the change in the gradient, the model's solve of that, and 1 / their curvature.
        self.pairs: deque[tuple[np.ndarray, np.ndarray, np.ndarray, float]] = deque(maxlen=MEMORY)
        self.last: tuple[Point, np.ndarray] | None = None
        self.stretch = 1.0

    def direction(self, point: Point) -> np.ndarray:
        """The quasi-Newton step from the next point of a descent."""
        solved = self.solve(point.gradient)
        if self.last:
            before, solved_before = self.last
            step, change = point.theta - before.theta, point.gradient - before.gradient
            solved_change = solved - solved_before
            bend, expected = np.vdot(step, change), np.vdot(change, solved_change)
            if bend > 1e-300 and expected > 1e-300:
                self.pairs.append((step, change, solved_change, 1 / bend))
                self.stretch = bend / expected
        self.last = point, solved

        gradient, shares = point.gradient, []
        for step, change, solved_change, inverse in reversed(self.pairs):
            shares.append(inverse * np.vdot(step, gradient))
            gradient = gradient - shares[-1] * change
            solved = solved - shares[-1] * solved_change
        direction = -self.stretch * solved
        for step, change, _, inverse in self.pairs:
            direction -= (shares.pop() + inverse * np.vdot(change, direction)) * step
        return direction
