"""The models of `models` for an objective with kinks. Their steps land on the kinks exactly."""

from collections import deque

import numpy as np
from scipy.linalg import blas

from fastlogreg.objective import Objective, Point
from fastlogreg.penalty import Kinks
from fastlogreg.solvers.models import Diagonal, Hessian
from fastlogreg.solvers.quadratic import minimise_quadratic

DAMPING = 1e-13
MEMORY = 8


class Gram(Hessian):
    """Proximal Newton steps on the Hessian of a sample or of all rows, corrected by BFGS."""

    def __init__(
        self, rows: Objective, theta: np.ndarray, scale: np.ndarray, is_exact: bool, kinks: Kinks
    ) -> None:
        super().__init__(rows, theta, scale, is_exact)
        self.kinks, self.H = kinks, self.curvature.hessian(np.float64)
        self.squares = self.H.diagonal().copy()
        # The variables are theta / unit, in which the Hessian has a unit diagonal.
        inverse = np.where(self.squares > 1e-280, self.squares, np.inf) ** -0.5
        self.H *= inverse
        self.H *= inverse[:, None]
        self.H.flat[:: len(self.H) + 1] = 1 + DAMPING
        unit = np.tile(scale, len(theta)) * inverse
        # A power of two, so that a weight at its bound is exactly there in both scales.
        self.unit = np.where(unit > 0, np.exp2(np.round(np.log2(unit))), 1)
        ratio = np.divide(self.unit, unit, out=np.full(len(unit), 1e-6), where=unit > 0)
        self.H *= ratio
        self.H *= ratio[:, None]
        l1, lower, upper = (np.tile(part, len(theta)) for part in vars(kinks).values())
        self.scaled_kinks = Kinks(l1 * self.unit, lower / self.unit, upper / self.unit)
        self.last: tuple[np.ndarray, np.ndarray] | None = None

    def direction(self, point: Point) -> np.ndarray:
        x, slope = point.theta.ravel() / self.unit, point.gradient.ravel() * self.unit
        if self.last:
            step, change = x - self.last[0], slope - self.last[1]
            expected = self.H @ step
            if step @ change > 1e-3 * (step @ expected) > 1e-20:
                for vector, sign in (change, 1), (expected, -1):
                    blas.dger(sign / (step @ vector), vector, vector, a=self.H.T, overwrite_a=True)
        self.last = x, slope
        target = minimise_quadratic(self.H, slope, x, self.scaled_kinks) * self.unit
        return np.asarray(target.reshape(point.theta.shape) - point.theta)

    def gap(self, point: Point, direction: np.ndarray) -> float:
        return -float(np.vdot(point.gradient, direction)) - self.kinks.change(
            point.theta, direction
        )


class Orthant(Diagonal):
    """L-BFGS on the weights that no kink holds, stopping each at the first that it meets."""

    ridge_boost = 1

    def __init__(
        self, rows: Objective, theta: np.ndarray, scale: np.ndarray, kinks: Kinks, flattest: float
    ) -> None:
        super().__init__(rows, theta, scale)
        self.kinks, self.flattest = kinks, flattest  # the least curvature met, over the diagonal's
        self.pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MEMORY)
        self.last: Point | None = None
        self.steepest = np.zeros(theta.shape)

    def direction(self, point: Point) -> np.ndarray:
        theta, kinks = point.theta, self.kinks
        if self.last:
            step, change = theta - self.last.theta, point.gradient - self.last.gradient
            self.pairs.append((step, change))
            length = np.square(step[:, 1:] / np.maximum(self.unit[1:], 1e-300)).sum()
            if np.vdot(step, change) > 0 < length:
                self.flattest = min(self.flattest, np.vdot(step, change) / length)
        self.last, self.steepest = point, kinks.steepest(theta, point.gradient)
        moves = kinks.is_between(theta) | (self.steepest != 0)
        lower, upper = kinks.smooth_range(np.where(theta, theta, -self.steepest))
        while True:
            wanted = self._two_loop(moves)
            direction = np.clip(theta + wanted, lower, upper) - theta
            direction[:, 0] += (wanted - direction) @ self.mean  # as if the columns were centred
            if np.vdot(self.steepest, direction) < 0 or not self.pairs:
                return np.asarray(direction)
            self.pairs.clear()

    def gap(self, point: Point, direction: np.ndarray) -> float:
        """As if all the slope lay along a direction 30 times flatter than any yet met."""
        solved, bound = self.solve(self.steepest)
        estimate = 30 * np.vdot(self.steepest, solved) / (2 * self.flattest)
        return float(min(estimate, bound) if self.ridge.all() else estimate)

    def _solve_for(self, moves: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """With the other weights held still."""
        solution = self.solve(slope)[0]
        solution[:, 0] += np.where(moves, 0, solution) @ self.mean
        return np.asarray(solution * moves)

    def _two_loop(self, moves: np.ndarray) -> np.ndarray:
        masked = [(step * moves, change * moves) for step, change in self.pairs]
        pairs = [(s, y, bend) for s, y in masked if (bend := np.vdot(s, y)) > 1e-300]
        slope, shares = self.steepest.copy(), []
        for step, change, bend in reversed(pairs):
            shares.append(np.vdot(step, slope) / bend)
            slope -= shares[-1] * change
        direction = self._solve_for(moves, slope)
        if pairs:
            direction *= pairs[-1][2] / np.vdot(pairs[-1][1], self._solve_for(moves, pairs[-1][1]))
        for step, change, bend in pairs:
            direction += (shares.pop() - np.vdot(change, direction) / bend) * step
        return -direction
