"""When a fit is over. Only the certificate can say that it has converged."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from fastlogreg.objective.factor import Factor
from fastlogreg.objective.objective import Objective, Point
from fastlogreg.objective.separation import RULED_OUT, free_part, is_separated
from fastlogreg.solvers.certificate import DualPoint, duality_gap
from fastlogreg.solvers.preconditioners.base import Hessian

PROMISE = 1e-6  # the duality gap of a converged fit, relative to the minimum
DEFAULT_TOL = 1e-4
NEAR_INFIMUM = 1e-8  # a gap, per unit of a row's weight
PATIENCE = 4  # the most times in a row that the best Hessian may gain nothing


class Outcome(Enum):
    CONVERGED = auto()
    ROUGH = auto()  # near enough to start another fit from
    SEPARATED = auto()
    OUT_OF_STEPS = auto()
    STUCK = auto()


class Answer(NamedTuple):
    theta: np.ndarray
    outcome: Outcome
    point: Point  # the last that was evaluated
    gap: float = math.nan  # the duality gap, relative to the objective
    dual: DualPoint | None = None
    factor: Factor | None = None  # if the certificate's had all the columns


@dataclass(frozen=True)
class Tolerance:
    """What to aim for. If rounding stops a fit short of this, the promise is enough."""

    relative: float = math.inf
    absolute: float = math.inf
    polish: float = math.inf  # a relative limit on Newton's estimate of the gap
    step: float = math.inf  # a relative limit on each coefficient's step
    is_rough: bool = False  # then Newton's estimate stands in for the duality gap

    @classmethod
    def of(cls, objective: Objective, tol: float) -> Tolerance:
        (m, n), gap = objective.source.shape, PROMISE * min(tol / DEFAULT_TOL, 1) ** 2
        is_free = np.count_nonzero(objective.penalty.is_free) == n + 1
        polish = math.inf
        if m * n <= 10**6 or tol < DEFAULT_TOL:  # people read these digits, and steps cost little
            polish = gap * (1e-10 if is_free else 1e-2 if tol >= DEFAULT_TOL else 1e-5)
        absolute, is_small = max(gap, 1e-12) if is_free else math.inf, m <= 10_000 and n <= 100
        return cls(max(gap, 1e-11), absolute, max(polish, 1e-24), 1e-9 if is_small else math.inf)

    def allowed(self, value: float) -> float:
        return max(min(self.relative * value * (1 - PROMISE), self.absolute), 1e-24 * value, 1e-300)


class Distance(NamedTuple):
    """How far a fit still has to go."""

    estimate: float = math.inf  # of the gap by Newton's method, relative to the objective
    estimate_ratio: float = math.inf  # that estimate over the gap that is allowed
    gap_ratio: float = math.inf  # the same for the duality gap that is expected
    failures: int = 0  # of this Hessian's certificates that came nowhere near that


def is_within_promise(gap: float) -> bool:
    """The gap is relative to the objective, and the promise to the minimum."""
    return gap <= PROMISE * (1 - gap)


class Stalls:
    """Counts how many times in a row the best Hessian has been used up without any gain."""

    def __init__(self) -> None:
        self.count = 0
        self._theta: np.ndarray | None = None
        self._best = self._least = np.full(3, math.inf)  # objective, estimate and gap ratio

    def observe(self, point: Point, distance: Distance) -> None:
        estimate = max(distance.estimate, 1e-16)  # along an outlier's tail it falls for ever
        self._least = np.fmin(self._least, (point.value, estimate, distance.gap_ratio))

    def tally(self, point: Point, distance: Distance, is_best_hessian: bool) -> None:
        """To be called as each Hessian is given up."""
        self.observe(point, distance)
        has_gained = (self._least < self._best * (1 - 1e-8, 1 / 4, 1 / 4)).any()
        if self._theta is not None and distance.estimate > PROMISE:
            # Closing in on an outlier's row gains nothing until the weight has its right size.
            has_gained |= (np.abs(point.theta) < np.abs(self._theta) / 2).any()
        self.count = 0 if has_gained or not is_best_hessian else self.count + 1
        self._theta, self._best = point.theta, self._least


class ConvergenceTest:
    """Asks for a certificate once one is likely to succeed, and notices when steps stop helping."""

    def __init__(self, objective: Objective, tolerance: Tolerance) -> None:
        self.objective, self.tolerance = objective, tolerance
        self.distance, self._stalls = Distance(), Stalls()
        self.newton_step: np.ndarray | None = None  # of the last certificate
        self._gap_per_estimate = 1.0  # the forecast of the duality gap, over Newton's estimate
        self._forecast_error = (
            1.0  # how far this Hessian's certificates have exceeded that forecast
        )

    def check(self, point: Point, hessian: Hessian, direction: np.ndarray) -> Answer | None:
        """The answer, if the fit can end at this point."""
        objective, allowed = self.objective, self.tolerance.allowed(point.value)
        # 1. Newton's estimate of the gap. Only a fit that starts another may stop on it.
        estimate = abs(objective.change(point, direction)) / 2 + 1e-300
        relative, failures = estimate / (point.value + 1e-300), self.distance.failures
        if self.tolerance.is_rough:
            self.distance = Distance(relative, estimate / allowed, estimate / allowed)
            is_near = estimate <= allowed
            return Answer(point.theta + direction, Outcome.ROUGH, point) if is_near else None

        # 2. Forecast the duality gap, to spare certificates that would fail.
        unpolished = self._unpolished(relative, point, hessian, direction)
        if estimate <= allowed and unpolished <= 1:
            self._gap_per_estimate = hessian.forecast(objective, point, estimate) / estimate
        forecast = estimate * self._gap_per_estimate
        gap_ratio = max(forecast * self._forecast_error / allowed, unpolished)
        is_slow = relative > self.distance.estimate / 100
        self.distance = Distance(relative, estimate / allowed, gap_ratio, failures)
        self._stalls.observe(point, self.distance)

        # 3. Separated data gains a steady share at each step. Other fits soon gain far more.
        near_infimum = NEAR_INFIMUM * objective.weight / objective.source.shape[0]
        may_be_separated = not objective.has_minimum and min(estimate, point.value) < near_infimum
        if may_be_separated and point.value < near_infimum and self._is_separated(point.theta):
            return Answer(point.theta, Outcome.SEPARATED, point)
        if not (gap_ratio <= 1 or (may_be_separated and is_slow)):
            return None

        # 4. Try the proof, and learn from it if it fails.
        answer, is_suspect = self.certify(point, hessian, allowed, direction)
        if is_suspect and may_be_separated and self._is_separated(point.theta):
            return Answer(point.theta, Outcome.SEPARATED, point)
        if (gap := answer.gap * point.value) <= allowed:
            return answer if unpolished <= 1 and (may_be_separated or not is_suspect) else None
        self._forecast_error *= min(gap / allowed, 10)
        is_far_off = gap > 100 * max(forecast, allowed)
        self.distance = self.distance._replace(failures=failures + is_far_off)
        return None

    def certify(
        self, point: Point, hessian: Hessian, allowed: float, direction: np.ndarray
    ) -> tuple[Answer, bool]:
        """The answer if the fit ends here, and whether its rows may yet be separated."""
        objective = self.objective
        point = objective.evaluate(point.theta) if point.in_float32 else point
        is_active = objective.penalty.is_active(point.theta)
        if objective.penalty.nonsmooth:  # a weight that is about to stop is left where it is
            is_active &= objective.penalty.is_active(point.theta + direction)
        dual, factor, columns = hessian.certify(objective, point, is_active, allowed)
        gap = duality_gap(objective.penalty, point, dual)
        self.newton_step = np.zeros(objective.shape)
        self.newton_step[:, columns] = dual.steps[0]
        relative = gap / point.value if gap else 0.0
        outcome = Outcome.CONVERGED if is_within_promise(relative) else Outcome.STUCK
        whole = factor if len(columns) == objective.shape[1] else None
        # A q inside (0, 1) with u = 0 proves a minimum, unless rounding hides some rows.
        is_proved = gap < point.value and factor.is_well_conditioned and not len(factor.aliased)
        is_suspect = (
            not (objective.has_minimum or is_proved) and dual.least_probability <= RULED_OUT
        )
        return Answer(point.theta, outcome, point, relative, dual, whole), is_suspect

    def has_stalled(self, point: Point, is_best_hessian: bool) -> bool:
        """To be asked as each Hessian is given up."""
        self._stalls.tally(point, self.distance, is_best_hessian)
        self._forecast_error, self.distance = 1.0, self.distance._replace(failures=0)
        return self._stalls.count >= PATIENCE

    def give_up(self, point: Point, hessian: Hessian, outcome: Outcome) -> Answer:
        """The fit has converged all the same if its gap keeps the promise."""
        if self.tolerance.is_rough:
            return Answer(point.theta, outcome, point)
        allowed = 0.0 if outcome is Outcome.STUCK else self.tolerance.allowed(point.value)
        answer, is_suspect = self.certify(point, hessian, allowed, np.zeros(point.theta.shape))
        if is_suspect and self._is_separated(point.theta):
            return Answer(point.theta, Outcome.SEPARATED, point)
        is_kept = outcome is Outcome.STUCK or answer.gap * point.value <= max(
            self.tolerance.absolute, PROMISE
        )
        return (
            answer
            if answer.outcome is Outcome.CONVERGED and is_kept
            else answer._replace(outcome=outcome)
        )

    def _unpolished(
        self, estimate: float, point: Point, hessian: Hessian, direction: np.ndarray
    ) -> float:
        """By what factor the estimate must fall for the digits that are asked for."""
        if self._stalls.count > 1:  # rounding allows no more digits
            return 0.0
        tolerance, gap_ratio = self.tolerance, estimate / self.tolerance.polish
        if tolerance.step == math.inf:
            return gap_ratio
        size = np.abs(point.theta) + 0.01 * self.objective.weight**0.5 * hessian.curvature.scale
        return max(
            gap_ratio, float((np.abs(direction) / (tolerance.step * size + 1e-300)).max() ** 2)
        )

    def _is_separated(self, theta: np.ndarray) -> bool:
        part = free_part(self.objective, theta)
        return bool(part and is_separated(part.objective, part.theta))
