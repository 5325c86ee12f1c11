"""The profile likelihood: how much worse the best fit is with one term held at another value."""

import math
from collections.abc import Callable

import numpy as np

from fastlogreg.objective.objective import Objective, Point
from fastlogreg.solvers.lbfgs import LBFGS
from fastlogreg.solvers.line_search import line_search
from fastlogreg.sources.threads import serial_blas

TOLERANCE = 1e-9  # of the log-likelihood
MOST_STEPS = 300
VANISHING = 750  # past this loss of log-likelihood, a p-value is zero in float64


class Profile:
    """root · rootᵀ is the covariance of theta, and `loadings` has each term's row of that root as
    a column. In the coordinates u of theta + root · u, the likelihood is about a unit sphere.
    """

    def __init__(
        self,
        objective: Objective,
        theta: np.ndarray,
        root: np.ndarray,
        loadings: np.ndarray,
        coef: np.ndarray,
    ) -> None:
        """Terms whose `coef` is NaN are skipped."""
        self.objective, self.theta, self.root = objective, theta, root
        self.loadings, self.coef = loadings, coef

    def shifts(self, z: float) -> np.ndarray:
        """The change in each term that costs z² / 2 of log-likelihood, on the side of z's sign."""
        return self._each(lambda line, _: line.shift_for(abs(z)), np.full(self.coef.shape, z))

    def likelihood_ratios(self) -> np.ndarray:
        """Twice the log-likelihood that is lost by holding each term at zero."""
        return self._each(lambda line, shift: 2 * line.cost_of(shift), -self.coef)

    def _each(self, measure: Callable[[Line, float], float], sides: np.ndarray) -> np.ndarray:
        out = np.full(self.coef.shape, np.nan)
        with serial_blas(), np.errstate(all="ignore"):
            best = self.objective.evaluate(self.theta)
            for j in np.flatnonzero(np.isfinite(self.coef)):
                sign = math.copysign(1, sides.flat[j])
                line = Line(self.objective, best, self.root, self.loadings[:, j], sign)
                out.flat[j] = measure(line, abs(sides.flat[j]))
        return out


class Line:
    """Moves one term to one side, and refits the others."""

    def __init__(
        self, objective: Objective, best: Point, root: np.ndarray, term: np.ndarray, sign: float
    ) -> None:
        self.objective, self.best, self.root, self.sign = objective, best, root, sign
        self.error = float(np.linalg.norm(term))
        self.along = sign * term / self.error
        # One standard error, with the rest adjusted
        self.trace = (root @ self.along).reshape(best.theta.shape)

    def cost_of(self, shift: float) -> float:
        """By growing steps, since a penalised likelihood may not be finite far from its valley."""
        point, distance, goal = self.best, 0.0, shift / self.error
        while distance < goal and point.value - self.best.value < VANISHING:
            step = min(goal - distance, max(4.0, distance))
            point, distance = self._refitted(point.theta + step * self.trace), distance + step
        return max(point.value - self.best.value, 0.0)

    def shift_for(self, z: float) -> float:
        near, far, distance, theta = 0.0, math.inf, z, self.best.theta + z * self.trace
        for _ in range(MOST_STEPS):
            point = self._refitted(theta)
            # Newton's method on the root of twice the cost, which is nearly linear in the distance.
            reached = math.sqrt(2 * max(point.value - self.best.value, 1e-300))
            near, far = (distance, far) if reached < z else (near, distance)
            step = (z - reached) * reached / max(float(np.vdot(point.gradient, self.trace)), 1e-300)
            if abs(step) < 1e-4:
                return self.sign * (distance + step) * self.error
            if not near < distance + step < min(far, 3 * distance):
                step = (min(far, 3 * distance) + near) / 2 - distance
            theta, distance = point.theta + step * self.trace, distance + step
            if distance > 1e12:
                return self.sign * math.inf
        return math.nan

    def _refitted(self, theta: np.ndarray) -> Point:
        objective = self.objective
        point, memory = objective.evaluate(theta), LBFGS(theta.size, objective.source.n_jobs)
        for _ in range(MOST_STEPS if math.isfinite(point.value) else 0):
            memory.observe(point)
            direction = memory.direction(point.gradient, self._across)
            if -np.vdot(point.gradient, direction) < TOLERANCE:
                break
            before, point = point, line_search(objective, point, direction, None)
            if point is before:
                break
        return point

    def _across(self, gradient: np.ndarray) -> np.ndarray:
        slopes = gradient.ravel() @ self.root
        slopes -= (slopes @ self.along) * self.along
        return np.asarray(self.root @ slopes).reshape(gradient.shape)
