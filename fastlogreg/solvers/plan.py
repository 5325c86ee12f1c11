"""Which model of the Hessian to build next: a cheap one first, dearer ones if it falls short.

Costs are counted in passes over X, and come from shapes and never from a clock, so that a fit
takes the same steps on every run.
"""

import math

import numpy as np

from fastlogreg.curvature import column_scale
from fastlogreg.objective import Objective, Point
from fastlogreg.solvers.models import Diagonal, Factored
from fastlogreg.sources.base import Lottery

MOST_FACTORED = 20_000  # parameters: the matrix takes 3.2 GB
WORTH_TRYING_DIAGONAL = 40  # passes that a factorisation must cost
CURVATURE_FLOOR = 0.02  # of the mean: rows that have none yet may gain some
DIAGONAL_COST = 6

# Rough times, in units of one cell of X in a pass.
CALL_TIME, ROW_TIME, MULTIPLY_TIME = 100_000, 12, 1 / 20


def pass_time(objective: Objective) -> float:
    outputs, columns = objective.shape
    return CALL_TIME + objective.source.shape[0] * (columns + ROW_TIME) * (1 + outputs) / 2


def factor_cost(objective: Objective, rows: float) -> float:
    size = math.prod(objective.shape)
    products = rows * size**2 / 2 + size**3 * 2 / 3
    time = 3 * CALL_TIME + 3 * rows * (size + ROW_TIME) + products * MULTIPLY_TIME
    return time / pass_time(objective)


def good_sample(objective: Objective) -> float:
    """Rows for a Hessian. Each step divides the gap by about the rows per parameter."""
    m, (outputs, columns) = objective.source.shape[0], objective.shape
    size = columns * max(1, outputs / 2)
    return min(max(m / factor_cost(objective, m) / 1.5, 15 * size), 400 * size)


class Plan:
    def __init__(self, objective: Objective, is_near: bool, diagonal_first: bool) -> None:
        self.objective, self.m = objective, objective.source.shape[0]
        self.good_rows = good_sample(objective)
        self.rows = self.good_rows if is_near else self.good_rows / 4
        self.method, self.cost = 0, 0.0
        self.exact_scale: np.ndarray | None = None
        self.guide: tuple[Factored | Diagonal, float] | None = None
        self.diagonal_passes = 0.0
        if diagonal_first and objective.is_penalised:
            cost = factor_cost(objective, min(self.m, self.good_rows))
            if math.prod(objective.shape) > MOST_FACTORED:
                self.diagonal_passes = math.inf
            elif cost > WORTH_TRYING_DIAGONAL:
                self.diagonal_passes = cost

    @property
    def samples(self) -> bool:
        """Whether the next model is built on a sample."""
        saving = factor_cost(self.objective, self.m) - factor_cost(self.objective, self.rows)
        return self.diagonal_passes <= 0 and self.rows < self.m / 3 and saving > 2

    def next_cost(self) -> float:
        if self.diagonal_passes > 0:
            return DIAGONAL_COST
        return factor_cost(self.objective, self.rows if self.samples else self.m)

    def survey(self, rows: Objective, theta: np.ndarray) -> None:
        """Learn from some rows what an ordinary row looks like, to guide the first lottery."""
        self.guide = Diagonal(rows, theta), rows.evaluate(theta).mass

    def lottery(self, mass: float | None = None) -> Lottery | None:
        """The draw that the next model needs, given the latest summed curvature."""
        if not (self.guide and self.samples):
            return None
        model, mass_then = self.guide
        mass = max(mass_then if mass is None else mass, 1e-300)
        rate = self.rows / self.objective.shape[1] * mass_then / mass
        floor = CURVATURE_FLOOR * mass / self.objective.weight
        return Lottery(rate, floor, model.inverse_lengths(), salt=int(self.rows))

    def build(self, point: Point) -> Factored | Diagonal:
        model: Factored | Diagonal
        if self.diagonal_passes > 0:
            # Each lasts twice as long as the one before: a new one forgets what L-BFGS learned.
            self.cost = min(max(2 * self.cost, DIAGONAL_COST), self.diagonal_passes)
            self.diagonal_passes -= self.cost
            model = Diagonal(self.objective, point.theta)
        else:
            rows = self.objective.on(point.sample()) if point.sample else self.objective
            is_exact = rows is self.objective
            if is_exact and self.exact_scale is None:
                self.exact_scale = column_scale(rows)
            scale = self.exact_scale if is_exact else None
            scale = column_scale(rows) if scale is None else scale
            model = Factored(rows, point.theta, scale, is_exact, self.method)
            self.method = model.factor.method if is_exact else 0
            self.cost = factor_cost(self.objective, rows.source.shape[0])
            self.rows = max(2 * self.rows, self.good_rows)
        self.guide = model, point.mass
        return model
