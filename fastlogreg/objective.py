"""The function that is minimised: Σ weight · loss + Σ_j penalty_j · w_j² / 2.

Its parameters, `theta`, have a row per output: the intercept of the centred columns, then w.
The intercept, the centring and the penalty are handled here and nowhere else.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastlogreg.sources.base import Lottery, Source

PROBE_ROWS = 31


class NotFiniteError(ValueError):
    """The sums over the rows are NaN or infinite at coefficients that cannot be the cause."""


class Point(NamedTuple):
    theta: np.ndarray
    value: float
    gradient: np.ndarray
    mass: float  # the summed curvature
    sample: Callable[[], Source] | None


@dataclass(frozen=True)
class Objective:
    source: Source
    class_weights: np.ndarray  # the summed weight of each class
    penalty: np.ndarray  # per column of theta; 0 for the intercept
    centre: np.ndarray
    fit_intercept: bool

    @classmethod
    def of(
        cls, source: Source, class_weights: np.ndarray, C: float, fit_intercept: bool
    ) -> "Objective":
        n = source.shape[1]
        penalty, centre = np.full(n + 1, 1 / C), np.zeros(n)
        penalty[0] = 0
        if fit_intercept:
            # A median, because one outlier would drag a mean away from all the other rows.
            probe = source.probe(PROBE_ROWS)
            probe.sort(axis=0)
            centre = probe[len(probe) // 2].copy()
        return cls(source, class_weights, penalty, centre, fit_intercept)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.source.classes if self.source.classes > 2 else 1, len(self.penalty)

    @cached_property
    def weight(self) -> float:
        return float(self.class_weights.sum())

    @cached_property
    def is_penalised(self) -> bool:
        return bool(self.penalty[1:].all())

    @cached_property
    def commonest(self) -> int:
        return int(self.class_weights.argmax())

    def on(self, sample: Source) -> "Objective":
        """The estimate of this objective from a sample of its rows."""
        return self if sample is self.source else replace(self, source=sample)

    def evaluate(self, theta: np.ndarray, lottery: Lottery | None = None) -> Point:
        loss, gradient, mass, sample = self.source.sweep(self.centre, theta, lottery)
        pull = self.penalty * theta
        gradient += pull
        if not self.fit_intercept:
            gradient[:, 0] = 0
        if len(theta) > 1:  # the classes' slopes add up to zero; rounding must not say otherwise
            gradient[self.commonest] -= gradient.sum(axis=0)
        return Point(theta, loss + float(np.vdot(pull, theta)) / 2, gradient, mass, sample)

    def null_model(self) -> tuple[np.ndarray, float]:
        """The best theta that has w = 0, and its value."""
        theta = np.zeros(self.shape)
        if not self.fit_intercept:
            return theta, self.weight * math.log(self.source.classes)
        logs = np.log(self.class_weights / self.weight)
        theta[:, 0] = logs[1] - logs[0] if len(theta) == 1 else logs - logs.mean()
        return theta, float(-self.class_weights @ logs)

    def theta_of(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        theta = np.column_stack([(intercept + coef @ self.centre) * self.fit_intercept, coef])
        return theta if len(theta) == 1 else theta - theta.mean(axis=0)

    def coefficients(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and intercepts for the columns as the user gave them."""
        return theta[:, 1:].copy(), theta[:, 0] - theta[:, 1:] @ self.centre
