"""L-BFGS: exact gradients correct a model of the Hessian along the steps already taken."""

import numpy as np

from fastlogreg.kernels.two_loop import quasi_newton
from fastlogreg.objective import Point


class Secants:
    def __init__(self, size: int) -> None:
        # With very many parameters, remembering a step costs as much as a pass.
        ring = 13 if size < 2**15 else 6 if size < 2**20 else 4
        self.count, self.history, self.numbers = 0, np.empty((ring, 3, size)), np.empty((2, ring))

    def direction(self, point: Point, solved: np.ndarray) -> np.ndarray:
        """The step from the next point of a descent, given the model's H⁻¹ · gradient."""
        now = np.array([point.theta, point.gradient, solved])
        quasi_newton(self.history, self.count, now.reshape(3, -1), self.numbers)
        self.count += 1
        return np.asarray(now[2])
