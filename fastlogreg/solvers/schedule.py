"""When to renew the Hessian, and how far up the ladder to go for the next one.

Costs are counted in passes over X. A Hessian may cost no more than the passes made so far, nor
than those still to go, so that a wrong guess wastes at most a small multiple of the fit's time.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from fastlogreg.objective.curvature import Curvature, column_scale, fitted
from fastlogreg.objective.objective import Objective, Point
from fastlogreg.solvers.convergence import Distance
from fastlogreg.solvers.ladder import Context, Ladder, Method, Rung
from fastlogreg.solvers.lbfgs import LBFGS
from fastlogreg.solvers.preconditioners.base import Hessian
from fastlogreg.sources.base import LeverageSampling, Source

FIRST_BUDGET = 4  # passes that the first Hessian may cost
MOST_STEPS = 400  # with one Hessian
MOST_BLOCKED = 20
CURVATURE_FLOOR = 0.02  # of the mean: rows that have none yet may gain some
LEAST_LIKELY = 1e-2  # see `fitted`
FLOAT32_GAP = 1e-11  # float32 passes cannot see a relative gain that is smaller


class Guide(NamedTuple):
    """An earlier Hessian, which shows what an ordinary row looks like."""

    hessian: Hessian
    total_curvature: float


class Schedule:
    def __init__(
        self,
        objective: Objective,
        ladder: Ladder,
        budget: float = FIRST_BUDGET,
        guide: Guide | None = None,
        first: Method | None = None,
    ) -> None:
        """`first` is a method to begin with, such as that of a neighbouring fit."""
        self.objective, self.ladder, self.budget = objective, ladder, budget
        self.guide, self.first = guide, first
        self.rung = self._affordable(budget, ladder.rungs[0])
        self.method: Method | None = None
        self._memory = LBFGS(math.prod(objective.shape), objective.source.n_jobs)
        self._scale: tuple[Source, np.ndarray] | None = None
        self._has_failed, self._passes = False, 0.0  # passes with the present Hessian
        self._distances: list[Distance] = []  # at each of its steps
        self._built: np.ndarray | None = None  # the theta that it is from
        self._blocked: list[np.ndarray] = []  # the same for those whose steps were blocked in a row

    @property
    def is_best(self) -> bool:
        """Whether no stronger Hessian is left, and this one is not simply gaining slowly."""
        if whole := self.ladder.whole:
            return whole.exact_count > 2
        return self.rung is self.ladder.cheap[-1] and len(self._distances) < MOST_STEPS / 4

    @property
    def samples(self) -> bool:
        """Whether the next Hessian is built on a leverage sample."""
        whole = self.ladder.whole
        return bool(whole and self.rung is whole and whole.rows < self.objective.source.shape[0])

    @property
    def in_float32(self) -> bool:
        """Whether the next pass may be. That pays only for many classes, and not for the last."""
        if not self.rung.allows_float32 or self._has_failed or self.objective.shape[0] == 1:
            return False
        return all(at.gap_ratio > 1.5 and at.estimate > FLOAT32_GAP for at in self._distances[-1:])

    def next_method(self, point: Point) -> Method:
        last = self.guide.hessian if self.guide else None
        context = Context(
            self.objective, point, lambda rows: self._curvature(rows, point), self._memory, last
        )
        self.method, self.first = self.first or self.rung.build(context), None
        self.guide = Guide(self.method.hessian, point.total_curvature)
        self._built, self._passes, self._distances = point.theta, 0, []
        return self.method

    def is_due(self, distance: Distance) -> bool:
        """Whether to renew the Hessian after the coming step."""
        self._distances.append(distance)
        steps, whole = len(self._distances), self.ladder.whole
        if distance.failures > 1:
            return self.charge(0, has_failed=True)
        # A cheap Hessian forgets nothing when it is renewed, but gains less each time.
        life = self.rung.cost if self.rung is whole else max(self.rung.cost, self.budget / 2)
        if steps < 2 or self._passes + 1 < min(life, MOST_STEPS):
            return False
        span = (steps + 1) // 2
        if whole:
            whole.plan(distance.estimate_ratio)
        rate = np.log(self._distances[-1 - span].estimate / distance.estimate) / span
        is_gaining = rate > 0 and distance.gap_ratio > 1
        to_go = (
            (np.log(distance.gap_ratio) / rate - 2) * self.rung.step_cost
            if is_gaining
            else math.inf
        )
        rung = self._affordable(min(self.budget, to_go / 2), self.rung)
        if rung.cost > to_go and steps < MOST_STEPS:
            return False
        self.rung = rung
        return True

    def charge(self, passes: int, has_failed: bool) -> bool:
        """Count a step's passes. Returns whether the Hessian must be renewed at once.

        After a failure, the next may cost several times as much. A step of many trials was
        blocked by a row that had no curvature, which only a new Hessian can see.
        """
        cost = passes + self.rung.step_cost - 1
        self._passes, self.budget = self._passes + cost, self.budget + cost
        if passes <= 2:
            self._blocked = []
        elif self._built is not None:
            self._blocked, self._built = [*self._blocked[-MOST_BLOCKED:], self._built], None
        whole = self.ladder.whole
        if has_failed and whole:
            whole.plan(math.nan)  # which takes a larger sample than the last
        if has_failed or passes > 10:
            self._memory.forget()
            self._has_failed, self.budget = True, min(4 * self.budget, 1e15)
            self.rung = self._affordable(self.budget, self.rung)
            return True
        return bool(passes > 2 and whole and whole.exact_count and whole.cost <= self._passes)

    def sampling(self, point: Point | None = None) -> LeverageSampling | None:
        """The draw that the next Hessian needs."""
        if not (self.guide and self.ladder.whole and self.samples):
            return None
        (hessian, then), rows = self.guide, self.ladder.whole.rows
        now = max(point.total_curvature if point else then, 1e-300)
        rate = rows / self.objective.shape[1] * then / now
        floor = CURVATURE_FLOOR * now / self.objective.weight
        return LeverageSampling(floor, math.sqrt(rate) * hessian.inverse_lengths(), int(rows))

    def _affordable(self, budget: float, lowest: Rung) -> Rung:
        """A rung that needs more memory than the source can spare is a last resort."""
        rungs = self.ladder.rungs
        room = self.objective.source.spare_bytes if budget < MOST_STEPS else math.inf
        higher = rungs[: rungs.index(lowest) : -1]
        return next((r for r in higher if r.cost <= budget and r.nbytes <= room), lowest)

    def _curvature(self, rows: Objective, point: Point) -> Curvature:
        if self._scale is None or self._scale[0] is not rows.source:
            self._scale = rows.source, column_scale(rows)
        is_near = self._distances and self._distances[-1].gap_ratio < 100
        # While steps keep being blocked, each row keeps the most curvature that it has had.
        # Otherwise they would go back and forth between two such rows.
        places, least = (point.theta, *self._blocked), 0 if is_near else LEAST_LIKELY
        each = [fitted(rows, theta, least) for theta in places]
        return Curvature(rows, self._scale[1], lambda b: reduce(np.maximum, (p(b) for p in each)))
