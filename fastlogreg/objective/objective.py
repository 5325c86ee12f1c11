"""The function that is minimised: Σ weight · loss, plus the penalty.

Its parameters, `theta`, have a row per output: the intercept of the centred columns, then w.
The intercept, the centring and the penalty are handled here and nowhere else.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastlogreg.objective.penalty import Penalty
from fastlogreg.objective.vectors import dot, summed_over_parts
from fastlogreg.sources.base import LeverageSampling, Source


class NotFiniteError(ValueError):
    """The sums over the rows are NaN or infinite at coefficients that cannot be the cause."""


class Point(NamedTuple):
    theta: np.ndarray
    value: float
    gradient: np.ndarray  # of the smooth part
    total_curvature: float  # the summed curvature
    sample: Callable[[], Source] | None
    in_float32: bool = False  # then it is good enough to step from, but not to prove anything
    trials: int = 1  # the passes that a line search took to get here

    def checked(self) -> Point:
        if not math.isfinite(self.value + self.gradient.sum()):
            raise NotFiniteError
        return self


@dataclass(frozen=True)
class Objective:
    source: Source
    class_weights: np.ndarray  # the summed weight of each class
    penalty: Penalty
    centre: np.ndarray
    fit_intercept: bool

    @classmethod
    def of(
        cls, source: Source, class_weights: np.ndarray, penalty: Penalty, fit_intercept: bool
    ) -> Objective:
        centre = source.centre() if fit_intercept else np.zeros(source.shape[1])
        return cls(source, class_weights, penalty, centre, fit_intercept)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.source.targets.outputs, self.source.shape[1] + 1

    @cached_property
    def weight(self) -> float:
        return float(self.class_weights.sum())

    @cached_property
    def has_minimum(self) -> bool:
        """Whether it is sure to, whatever the rows."""
        return not np.count_nonzero(self.penalty.is_free[1:])

    @cached_property
    def commonest(self) -> int:
        return int(self.class_weights.argmax())

    @property
    def is_balanced(self) -> bool:
        """Whether each column of theta is kept summing to zero, as at a smooth optimum."""
        return self.shape[0] > 1 and not self.penalty.nonsmooth

    def on(self, sample: Source) -> Objective:
        """The estimate of this objective from a sample of its rows."""
        return self if sample is self.source else replace(self, source=sample)

    def thinned(self, rows: float) -> Objective:
        """On a sample of about that many rows, which favours rare classes."""
        return self.on(self.source.thin(rows / len(self.class_weights) / self.class_weights))

    def over(self, C: float) -> Objective:
        """With the penalty divided by C."""
        return replace(self, penalty=self.penalty.over(C))

    def columns(self, numbers: np.ndarray, theta: np.ndarray | None = None) -> Objective:
        """With the weights of all other columns held as in theta, or else at zero.

        `numbers` index theta and begin with 0. The penalty of the other weights is left out.
        """
        rest = None if theta is None else theta.copy()
        if rest is not None:
            rest[:, numbers] = 0
        held = (self.centre, rest) if rest is not None and rest.any() else None
        source, centre = self.source.columns(numbers[1:] - 1, held), self.centre[numbers[1:] - 1]
        return replace(self, source=source, penalty=self.penalty.columns(numbers), centre=centre)

    def evaluate(
        self, theta: np.ndarray, sampling: LeverageSampling | None = None, in_float32: bool = False
    ) -> Point:
        """`in_float32` is for many classes of dense columns."""
        coef = theta.astype(np.float32) if in_float32 else theta
        value, gradient, total_curvature, sample = self.source.sweep(self.centre, coef, sampling)
        if in_float32 and not math.isfinite(value + gradient.sum()):
            return self.evaluate(theta, sampling)

        def penalise(part: slice) -> float:
            cost, pull = self.penalty.columns(part).at(theta[:, part])
            slopes = self.tidied(gradient[:, part], are_first=not part.start)
            slopes += pull
            return cost

        cost = summed_over_parts(penalise, theta.shape[1], len(theta), self.source.n_jobs)
        return Point(theta, value + cost, gradient, total_curvature, sample, in_float32)

    def change(self, point: Point, direction: np.ndarray) -> float:
        """What the step would do to the objective if its smooth part were linear."""
        nonsmooth = self.penalty.nonsmooth
        change = dot(point.gradient, direction, self.source.n_jobs)
        return change + nonsmooth.change(point.theta, direction) if nonsmooth else change

    def tidied(self, slopes: np.ndarray, are_first: bool = True) -> np.ndarray:
        """Sums of residuals times columns, changed in place to have the zeros that they must.

        If these columns `are_first`, they begin with the intercept's.
        """
        if are_first and not self.fit_intercept:
            slopes[:, 0] = 0
        if len(slopes) > 1:  # the classes' slopes add up to zero; rounding must not say otherwise
            slopes[self.commonest] -= slopes.sum(axis=0)
        return slopes

    def repenalised(self, point: Point, penalty: Penalty) -> Point:
        """A point of the objective with that penalty, as one of this."""
        (cost, pull), (old_cost, old_pull) = self.penalty.at(point.theta), penalty.at(point.theta)
        gradient = point.gradient - old_pull + pull
        return point._replace(value=point.value - old_cost + cost, gradient=gradient)

    def null_model(self) -> tuple[np.ndarray, float | None]:
        """A good theta with w as near 0 as may be, and its value if that needs no pass."""
        theta, targets = np.zeros(self.shape), self.source.targets
        shares = self.class_weights / self.weight
        logs = (
            np.log(shares) if self.fit_intercept else np.full(len(shares), -math.log(len(shares)))
        )
        if self.fit_intercept:
            theta[:, 0] = logs[1] - logs[0] if len(theta) == 1 else logs - logs.mean()
        if targets.offset is not None and self.fit_intercept:
            shift = np.array(targets.offset.mean(axis=1).tolist())
            theta[:, 0] -= shift if len(theta) == 1 else shift - shift.mean()
        theta = self.penalty.nonsmooth.clip(theta) if self.penalty.nonsmooth else theta
        is_plain = targets.offset is None and not (self.penalty.nonsmooth and theta[:, 1:].any())
        return theta, float(-self.class_weights @ logs) if is_plain else None

    def theta_of(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        theta = np.column_stack([(intercept + coef @ self.centre) * self.fit_intercept, coef])
        if self.penalty.nonsmooth:
            return self.penalty.nonsmooth.clip(theta)
        return theta - theta.mean(axis=0) if self.is_balanced else theta

    def coefficients(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and intercepts for the columns as the user gave them."""
        nonsmooth = self.penalty.nonsmooth
        theta = nonsmooth.clip(theta) if nonsmooth else theta.copy()
        if self.centre.any():  # the terms of two timestamps nearly cancel, so they get more digits
            theta[:, 0] -= theta[:, 1:] @ self.centre.astype(np.longdouble)
        if nonsmooth and len(theta) > 1:  # only these columns can shift for all classes at no cost
            loose = (
                self.penalty.is_free & (nonsmooth.lower == -np.inf) & (nonsmooth.upper == np.inf)
            )
            theta -= theta.mean(axis=0) * loose
        return theta[:, 1:].copy(), theta[:, 0].copy()
