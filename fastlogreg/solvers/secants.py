"""L-BFGS: exact gradients correct a model of the Hessian along the steps already taken."""

from collections.abc import Callable

import numpy as np

from fastlogreg.kernels.two_loop import quasi_newton
from fastlogreg.objective import Point

MEMORY = 12


class Secants:
    def __init__(self, solve: Callable[[np.ndarray], np.ndarray], size: int) -> None:
        self.solve, self.count = solve, 0
        self.history, self.numbers = np.empty((MEMORY + 1, 3, size)), np.empty((2, MEMORY + 1))

    def direction(self, point: Point) -> np.ndarray:
        """The quasi-Newton step from the next point of a descent."""
        now = np.array([point.theta, point.gradient, self.solve(point.gradient)])
        quasi_newton(self.history, self.count, now.reshape(3, -1), self.numbers)
        self.count += 1
        return np.asarray(now[2])
