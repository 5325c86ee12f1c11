"""The penalty Σ_j ridge_j w_j² / 2 + l1_j |w_j|, and the bounds on w.

Each array has an entry per column of theta. The first is the intercept's.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Nonsmooth:
    """The L1 terms and the bounds."""

    l1: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @property
    def parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.l1, self.lower, self.upper

    @cached_property
    def is_bounded(self) -> bool:
        return bool(self.lower.max() > -np.inf or self.upper.min() < np.inf)

    def value(self, theta: np.ndarray) -> float:
        return float((np.abs(theta) @ self.l1).sum())

    def change(self, theta: np.ndarray, direction: np.ndarray) -> float:
        return float(((np.abs(theta + direction) - np.abs(theta)) @ self.l1).sum())

    def slope(self, theta: np.ndarray, direction: np.ndarray, is_leaving: bool) -> float:
        """Along `direction`, on leaving theta or on arriving there."""
        at_zero = np.abs(direction) if is_leaving else -np.abs(direction)
        return float((np.where(theta, np.sign(theta) * direction, at_zero) @ self.l1).sum())

    def least_subgradient(self, theta: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The minimum-norm subgradient. It is 0 where the L1 term or a bound holds a weight."""
        upward = gradient + np.where(theta < 0, -self.l1, self.l1)
        downward = gradient + np.where(theta > 0, self.l1, -self.l1)
        return np.asarray(
            np.minimum(upward, 0) * (theta < self.upper)
            + np.maximum(downward, 0) * (theta > self.lower)
        )

    def pushes(self, gradient: np.ndarray) -> np.ndarray:
        """How hard each column is pushed away from zero, in a direction that its bounds allow."""
        pushes = np.abs(gradient)
        if self.is_bounded:
            pushes *= np.where(gradient < 0, self.upper > 0, self.lower < 0)
        return np.asarray(pushes[0] if len(pushes) == 1 else pushes.max(axis=0))

    def most_over_l1(self, sizes: np.ndarray) -> float:
        """The largest ratio to the L1 penalty, among the columns that have one."""
        return float(np.max(sizes / self.l1, where=self.l1 > 0, initial=0))

    def is_active(self, theta: np.ndarray) -> np.ndarray:
        """Which weights are neither at a bound nor held at zero by an L1 term."""
        return np.asarray(
            ((theta != 0) | (self.l1 == 0)) & (self.lower < theta) & (theta < self.upper)
        )

    def smooth_range(self, sign: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far weights of these signs can go before they meet zero or a bound."""
        lower = np.where((sign >= 0) & (self.l1 > 0), np.maximum(self.lower, 0), self.lower)
        upper = np.where((sign <= 0) & (self.l1 > 0), np.minimum(self.upper, 0), self.upper)
        return lower, upper

    def allows(self, theta: np.ndarray) -> bool:
        return bool(((self.lower <= theta) & (theta <= self.upper)).all())

    def clip(self, theta: np.ndarray) -> np.ndarray:
        return np.asarray(np.clip(theta, self.lower, self.upper))


@dataclass(frozen=True)
class Penalty:
    ridge: np.ndarray
    nonsmooth: Nonsmooth | None = None

    @classmethod
    def of(
        cls, n: int, C: float, l1_ratio: float = 0.0, factors: Any = None, bounds: Any = None
    ) -> Penalty:
        strength = np.zeros(n + 1)
        strength[1:] = (1 if factors is None else per_column(factors, n, "penalty_factor")) / C
        if factors is not None and not (np.isfinite(strength).all() and np.min(factors) >= 0):
            raise ValueError("penalty_factor must be finite and not negative.")
        if bounds is None and not (l1_ratio and strength.any()):
            return cls(strength)
        lower, upper = np.full(n + 1, -np.inf), np.full(n + 1, np.inf)
        if bounds is not None:
            if not (isinstance(bounds, tuple | list) and len(bounds) == 2):
                raise ValueError(f"bounds must be a pair (lower, upper), not {bounds!r}.")
            for limits, given in zip((lower, upper), bounds, strict=True):
                limits[1:] = limits[0] if given is None else per_column(given, n, "bounds")
            if not (is_valid := (lower <= upper) & (lower < np.inf) & (upper > -np.inf)).all():
                raise ValueError(f"The bounds of column {is_valid.argmin() - 1} allow no value.")
        return cls((1 - l1_ratio) * strength, Nonsmooth(l1_ratio * strength, lower, upper))

    @cached_property
    def is_free(self) -> np.ndarray:
        """Which columns have no penalty."""
        return np.asarray(
            self.ridge + self.nonsmooth.l1 == 0 if self.nonsmooth else self.ridge == 0
        )

    def is_active(self, theta: np.ndarray) -> np.ndarray:
        return self.nonsmooth.is_active(theta) if self.nonsmooth else np.ones(theta.shape, bool)

    def slope(self, theta: np.ndarray) -> np.ndarray:
        """A subgradient."""
        l1_slope = self.nonsmooth.l1 * np.sign(theta) if self.nonsmooth else 0
        return np.asarray(self.ridge * theta + l1_slope)

    def at(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The value, and the gradient of the smooth part."""
        pull = self.ridge * theta
        return float(np.vdot(pull, theta)) / 2 + (
            self.nonsmooth.value(theta) if self.nonsmooth else 0
        ), pull

    def shifted(self, theta: np.ndarray) -> np.ndarray:
        """Each column moved for all classes, which softmax ignores, to where it costs least."""
        assert self.nonsmooth
        classes, (l1, lower, upper) = len(theta), self.nonsmooth.parts
        # The minimum is at one of the weights, or at that of a parabola between two of them.
        tilts = np.linspace(-1, 1, classes + 1)[:, None] * (l1 / np.maximum(self.ridge, 1e-200))
        shift = np.sort(np.vstack([theta, theta.mean(axis=0) + tilts]), axis=0)[classes]
        if self.nonsmooth.is_bounded:
            shift = np.clip(shift, theta.max(axis=0) - upper, theta.min(axis=0) - lower)
        return np.asarray(theta - shift)

    def over(self, C: float) -> Penalty:
        """This penalty divided by C."""
        nonsmooth = self.nonsmooth and replace(self.nonsmooth, l1=self.nonsmooth.l1 / C)
        if nonsmooth and np.inf == C and not nonsmooth.is_bounded:
            nonsmooth = None
        return Penalty(self.ridge / C, nonsmooth)

    def columns(self, numbers: np.ndarray | slice) -> Penalty:
        nonsmooth = self.nonsmooth and Nonsmooth(*(part[numbers] for part in self.nonsmooth.parts))
        return Penalty(self.ridge[numbers], nonsmooth)


def per_column(values: Any, n: int, name: str) -> np.ndarray:
    numbers = np.asarray(values, float)
    if numbers.shape not in ((), (n,)):
        raise ValueError(
            f"{name} needs one number, or one for each of the {n} columns, not {numbers.shape}."
        )
    return numbers
