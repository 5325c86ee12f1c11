"""OWL-QN: L-BFGS on the weights that are free to move, each stopping at zero or at its bound.

The gradient is replaced by the minimum-norm subgradient (Andrew and Gao, 2007).
"""

from functools import partial

import numpy as np

from fastlogreg.objective.curvature import Curvature, fitted
from fastlogreg.objective.objective import Point
from fastlogreg.solvers.l1.proximal_newton import Gram, ProximalNewton
from fastlogreg.solvers.lbfgs import LBFGS
from fastlogreg.solvers.preconditioners.deflation import on_columns

LEAST_STEPS_BACK, SCORE_PER_STEP = 10, 2
PERIOD = 16  # steps


class OWLQN:
    def __init__(self, curvature: Curvature, point: Point, block: int, memory: LBFGS) -> None:
        """If `block` is over 1, some steps are exact in about that many columns instead."""
        objective, theta, scale = curvature.objective, point.theta, curvature.scale
        assert objective.penalty.nonsmooth
        self.nonsmooth, self.memory = objective.penalty.nonsmooth, memory
        self.block, self.steps = block, 0
        # A weight that has overshot has no curvature left, so its L1 term would drag it to 0. It
        # gets so much that a step takes a part of it, or moves scores a little if that is more.
        slope = self.nonsmooth.least_subgradient(theta, point.gradient)
        is_shrinking = (theta * slope > 0).any(axis=0) & (scale > 0)
        per_score = scale * objective.weight**0.5
        step = np.maximum(np.abs(theta).max(axis=0) / LEAST_STEPS_BACK, SCORE_PER_STEP * per_score)
        least = np.where(is_shrinking, self.nonsmooth.l1 * scale * (scale / step), 0)
        self.hessian = on_columns(curvature, theta, np.arange(1), least)

    def direction(self, point: Point) -> np.ndarray:
        theta, nonsmooth, hessian = point.theta, self.nonsmooth, self.hessian
        self.memory.observe(point)
        slope, self.steps = nonsmooth.least_subgradient(theta, point.gradient), self.steps + 1
        if self.block > 1 and self.steps % PERIOD == 1:
            step = self._block_step(point, slope)
            if hessian.curvature.objective.change(point, step) < 0:  # rounding can spoil it
                return step
        moves = nonsmooth.is_active(theta) | (slope != 0)
        lower, upper = nonsmooth.smooth_range(np.where(theta, theta, -slope))
        while True:
            wanted = theta + self.memory.direction(slope, partial(hessian.solve, mask=moves), moves)
            target = np.clip(wanted, lower, upper)
            target += hessian.response(target - wanted)
            if np.vdot(slope, target - theta) < 0 or self.memory.is_empty:
                break
            self.memory.forget()
        if len(theta) > 1:  # steps would crawl along this shift, which has no curvature
            target = hessian.curvature.objective.penalty.shifted(target)
        return np.asarray(target - theta)

    def _block_step(self, point: Point, slope: np.ndarray) -> np.ndarray:
        """Proximal Newton in the stiff columns and those with the most slope left.

        What L-BFGS is slow to find lies along a few nearly equal columns, and so does that slope.
        """
        objective, scale = self.hessian.curvature.objective, self.hessian.curvature.scale
        stiff = self.hessian.exact_columns(objective, np.ones(slope.shape, bool))
        left, count = np.abs(slope).max(axis=0), max(1, self.block // len(slope))
        columns = np.union1d(stiff[:count], np.argsort(-left)[:count])
        rows = objective.columns(columns, point.theta)
        theta, gradient = (part.take(columns, axis=1) for part in (point.theta, point.gradient))
        hessian = Gram(Curvature(rows, scale[columns], fitted(rows, theta, 1e-4)))
        method, direction = ProximalNewton(hessian, by_root=len(stiff) > 1), np.zeros(slope.shape)
        direction[:, columns] = method.direction(point._replace(theta=theta, gradient=gradient))
        return direction
