"""Which model of the Hessian to build next: a cheap one first, dearer ones if it falls short.

Costs are counted in passes over X. They come from shapes and never from a clock, so that a fit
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
LOTTERY_COST = 0.4

# Rough times, in units of one cell of X in a pass.
CALL_TIME, ROW_TIME, MULTIPLY_TIME = 150_000, 12, 1 / 20


def pass_time(objective: Objective) -> float:
    outputs, columns = objective.shape
    return CALL_TIME + objective.source.shape[0] * (columns + ROW_TIME) * (1 + outputs) / 2


def factor_cost(objective: Objective, rows: float) -> float:
    size = math.prod(objective.shape)
    products = rows * size**2 / 2 + size**3 * 2 / 3
    time = 2 * CALL_TIME + 3 * rows * (size + ROW_TIME) + products * MULTIPLY_TIME
    return time / pass_time(objective)


def sample_unit(objective: Objective) -> float:
    """The rows that hold as much information as one row per parameter."""
    outputs, columns = objective.shape
    return columns * max(1, outputs / 2)


class Plan:
    """Diagonal models for `diagonal_passes`, then Hessians of ever larger samples, then of all."""

    def __init__(
        self, objective: Objective, diagonal_passes: float | None = None, may_factor: bool = True
    ) -> None:
        self.objective, self.m, self.may_factor = objective, objective.source.shape[0], may_factor
        self.exact_cost = factor_cost(objective, self.m)
        # Each step divides the gap by about the sample's rows per parameter.
        unit = sample_unit(objective)
        self.good_rows = min(max(self.m / self.exact_cost / 1.5, 15 * unit), 400 * unit)
        self.rows = self.good_rows
        self.diagonal_passes = self._patience() if diagonal_passes is None else diagonal_passes
        self.cost = 0.0  # of the present model
        self.guide: tuple[Factored | Diagonal, float] | None = None  # and the curvature it saw
        self._exact: Factored | None = None

    def _patience(self) -> float:
        """Spend on cheap steps what the factorisation would cost, and so at most double it."""
        size = math.prod(self.objective.shape)
        if not self.objective.is_penalised:
            if size > MOST_FACTORED:
                raise ValueError(
                    f"A fit with no penalty is limited to {MOST_FACTORED:,} coefficients, and "
                    f"this one has {size:,}. Give C a finite value."
                )
            return 0
        cost = factor_cost(self.objective, min(self.m, self.good_rows))
        return math.inf if size > MOST_FACTORED else cost if cost > WORTH_TRYING_DIAGONAL else 0

    @property
    def samples(self) -> bool:
        """Whether the next model is built on a sample."""
        return (
            self.diagonal_passes <= 0
            and self.rows < self.m / 3
            and factor_cost(self.objective, self.rows) < self.exact_cost - 2
        )

    def next_cost(self) -> float:
        if self.diagonal_passes > 0:
            return DIAGONAL_COST
        if self.samples:
            return factor_cost(self.objective, self.rows) + LOTTERY_COST
        return self.exact_cost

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
        return Lottery(floor, math.sqrt(rate) * model.inverse_lengths(), salt=int(self.rows))

    def build(self, point: Point) -> Factored | Diagonal | None:
        """The next model, or None when the plan has no more."""
        model: Factored | Diagonal
        if self.diagonal_passes > 0:
            # Each lasts twice as long as the one before: a new one forgets what L-BFGS learned.
            self.cost = min(max(2 * self.cost, DIAGONAL_COST), self.diagonal_passes)
            self.diagonal_passes -= self.cost
            model = Diagonal(self.objective, point.theta)
        elif self.may_factor:
            rows = self.objective.on(point.sample()) if point.sample else self.objective
            if rows is not self.objective:
                model = Factored(rows, point.theta, column_scale(rows), is_exact=False)
            else:
                last = self._exact
                scale = last.curvature.scale if last else column_scale(rows)
                method = last.factor.method if last else 0
                model = self._exact = Factored(rows, point.theta, scale, True, method)
            self.cost = factor_cost(self.objective, rows.source.shape[0])
            self.rows = min(max(2 * self.rows, self.good_rows), self.m)
        else:
            return None
        self.guide = model, point.mass
        return model
