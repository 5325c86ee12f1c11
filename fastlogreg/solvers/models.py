"""Models of the Hessian. Each solves for a step, and says how far its verdict can be trusted."""

import math
from typing import NamedTuple

import numpy as np

from fastlogreg.curvature import Curvature, column_scale, fitted
from fastlogreg.objective import Objective
from fastlogreg.solvers.factor import factorise
from fastlogreg.sources.base import Array, Block

UNDERFLOW = 745  # a row with this lead over the other classes has no curvature at all
MOST_DRIFT = 50
UNSEEN_CURVATURE = 1e-16


class Movement(NamedTuple):
    """What a step does to the scores of the rows that a model was built on."""

    largest: float
    # The same, with each row's change multiplied by the most that its curvature can have fallen
    # since the model was built. A row far out on the loss's tail can hide a large gain behind a
    # small decrement; then this stays near 1.
    at_present_curvature: float
    steepest: float  # the largest lead of one class over another


def inverse_lengths(curvature: Curvature, squares: np.ndarray) -> np.ndarray:
    """1 / √H_jj from the scaled diagonal. Any value in a column that had none is remarkable."""
    inverse = np.full(len(squares), 1e290)
    np.divide(curvature.scale, np.sqrt(squares), out=inverse, where=squares > 0)
    inverse[0] = min(inverse[0], 1e100) * curvature.objective.fit_intercept
    return np.minimum(inverse, 1e290)


class Factored:
    """The Hessian of a sample of the rows, or of all."""

    def __init__(
        self, rows: Objective, theta: np.ndarray, scale: np.ndarray, is_exact: bool, method: int = 0
    ) -> None:
        self.rows, self.theta, self.is_exact = rows, theta, is_exact
        self.curvature = Curvature(rows, scale, fitted(rows, theta))
        self.factor = factorise(self.curvature, method)
        self.solve = self.factor.solve

    def inverse_lengths(self) -> np.ndarray:
        return inverse_lengths(
            self.curvature, self.factor.diagonal.reshape(self.theta.shape).sum(0)
        )

    def gap(self, gradient: np.ndarray, direction: np.ndarray) -> float:
        """The Newton decrement: how far above its minimum the objective would be, if quadratic."""
        gap = -float(np.vdot(gradient, direction)) / 2
        if not self.is_exact and len(self.factor.aliased):  # perhaps only in the sample
            unit = self.inverse_lengths().take(self.factor.aliased, mode="wrap")
            slope = unit * self.factor.unexplained(gradient)
            gap += min(float(slope @ slope) / UNSEEN_CURVATURE, 1e300)
        return gap

    def movement_bound(self, theta: np.ndarray, direction: np.ndarray) -> Movement:
        """A bound on `movement` that reads no rows."""
        scale, coef = self.curvature.scale, np.abs([theta, theta - self.theta, direction])
        reach = np.divide(self.rows.weight**-0.5, scale, out=np.zeros(len(scale)), where=scale > 0)
        steepest, drift, change = (coef @ reach).sum(axis=1).tolist()
        return Movement(change, change * math.exp(min(drift, MOST_DRIFT)), steepest)

    def movement(self, theta: np.ndarray, direction: np.ndarray) -> Movement:
        outputs = len(theta)
        coef = np.concatenate([theta, theta - self.theta, direction])

        def step(block: Block) -> Array:
            xp, scores = block.xp, block.predict(self.rows.centre, coef, as_probabilities=False)
            if outputs == 1:
                steepest, drift, change = abs(scores).T
                lead = steepest
            else:
                scores = scores.reshape(-1, 3, outputs)
                steepest, drift, change = xp.ptp(scores, axis=2).T
                lead = xp.diff(xp.sort(scores[:, 0], axis=1)[:, -2:], axis=1)[:, 0]
            matters = lead - drift - change < UNDERFLOW
            if block.weights is not None:
                matters &= block.weights > 0
            change = change * matters
            inflated = change * np.exp(np.minimum(drift, MOST_DRIFT))
            return xp.stack([change.max(), inflated.max(), steepest.max()])

        return Movement(*self.rows.source.total(step, 8 * outputs, np.maximum))


class Diagonal:
    """The diagonal of the Hessian of the centred columns: for too many parameters to factorise."""

    def __init__(self, rows: Objective, theta: np.ndarray) -> None:
        self.curvature = Curvature(rows, column_scale(rows), fitted(rows, theta))
        self.penalty, scale, ridge = rows.penalty[1:], self.curvature.scale, self.curvature.ridge
        sums, squares = self.curvature.moments()
        self.squares = squares + ridge
        mean = sums / squares[0] if squares[0] else np.zeros(len(sums))
        spread = np.maximum(squares - mean * sums, 1e-12 * squares)
        spread[0] = squares[0]
        spread = spread / len(theta) + ridge
        self.unit = np.divide(scale, np.sqrt(spread), out=np.zeros(len(scale)), where=spread > 0)
        self.mean = np.divide(mean * scale[0], scale, out=np.zeros(len(scale)), where=scale > 0)
        self.mean[0] = 0

    def inverse_lengths(self) -> np.ndarray:
        return inverse_lengths(self.curvature, self.squares)

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        solution = (gradient - gradient[:, :1] * self.mean) * self.unit * self.unit
        solution[:, 0] -= solution @ self.mean
        return solution

    def gap(self, gradient: np.ndarray, direction: np.ndarray) -> float:
        """A bound from the penalty's curvature alone, since a diagonal misses correlations."""
        centred = gradient - gradient[:, :1] * self.mean
        intercept = np.square(centred[:, 0] * self.unit[0]).sum()
        return float(intercept + (np.square(centred[:, 1:]) / self.penalty).sum()) / 2
