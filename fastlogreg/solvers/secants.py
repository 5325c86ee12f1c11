"""L-BFGS: exact gradients correct a model of the Hessian along the steps already taken."""

import numpy as np

from fastlogreg.kernels.two_loop import quasi_newton
from fastlogreg.objective import Point


class Secants:
    def __init__(self, size: int, least_stretch: float = 0.3) -> None:
        """The model is rescaled to the last step's curvature, but not below `least_stretch`.

        Otherwise one direction that it got badly wrong would shrink the steps in all others, and
        with them the estimate of the gap.
        """
        self.least_stretch = least_stretch
        # With very many parameters, remembering a step costs as much as a pass.
        ring = 12 if size < 2**15 else 5 if size < 2**20 else 3
        self.count, self.history, self.numbers = 0, np.empty((ring, 3, size)), np.empty((2, ring))
        self.last: tuple[np.ndarray, ...] | None = None

    def direction(self, point: Point, solved: np.ndarray) -> np.ndarray:
        """The step from the next point of a descent, given the model's H⁻¹ · gradient."""
        before, self.last = self.last, (point.theta.ravel(), point.gradient.ravel(), solved.ravel())
        if before is None:
            return -solved
        direction = np.empty(solved.shape)
        quasi_newton(
            self.history,
            self.count,
            before,
            self.last,
            self.least_stretch,
            self.numbers,
            direction.ravel(),
        )
        self.count += 1
        return direction
