"""What every source of rows provides.

Coefficients have a row per output (one for two classes, else one per class): the intercept,
then a weight for each column of X - centre. They, and all totals, are NumPy arrays.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

Array = Any  # an array with an entry per row, as the source keeps it
PROBE_ROWS = 31


class Targets(NamedTuple):
    """All that a source knows of each row besides X."""

    y: Array  # class numbers or, with two classes, the share of events
    classes: int = 2
    weights: Array | None = None
    offset: Array | None = None  # (outputs, rows)
    trials: Array | None = None  # already multiplied into the weights
    stands_for: Array | None = None  # in a sample: 1 / the chance of a row. Also in the weights.

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    def take(self, rows: Array) -> Targets:
        y, _, *others = self
        return Targets(y[rows], self.classes, *(a if a is None else a[..., rows] for a in others))

    def scaled(self, factors: Array) -> Targets:
        return self._replace(weights=factors if self.weights is None else factors * self.weights)

    @classmethod
    def joined(cls, parts: Sequence[Targets]) -> Targets:
        if len(parts) == 1:
            return parts[0]
        y, classes, *others = zip(*parts, strict=True)
        joined = (None if a[0] is None else np.concatenate(a, axis=-1) for a in others)
        return cls(np.concatenate(y), classes[0], *joined)


class LeverageSampling(NamedTuple):
    """Keeps each row with the chance `(curvature + floor · weight) · |scale · (1, x)|²`.

    That approximates its leverage, so outliers and the rows of rare columns are always kept.
    """

    floor: float
    scale: np.ndarray
    seed: int


class Sums(NamedTuple):
    loss: float
    gradient: np.ndarray
    total_curvature: float  # the summed curvature
    sample: Callable[[], Source] | None  # fetches the rows that were sampled


class Block(ABC):
    """Rows that fit in memory beside a few arrays of their size."""

    def __init__(self, targets: Targets, start: int, stop: int) -> None:
        self.rows = slice(start, stop)
        self.targets = targets.take(self.rows)
        self.y, self.classes = self.targets[:2]
        self.weights: Array = self.targets.weights  # these three may be None
        self.offset: Array = self.targets.offset
        self.trials: Array = self.targets.trials

    @abstractmethod
    def scores(self, centre: np.ndarray, coef: np.ndarray) -> Array:
        """(rows, len(coef)), without the offset."""

    @abstractmethod
    def probabilities(self, centre: np.ndarray, coef: np.ndarray) -> Array:
        """(rows, classes), with the offset."""

    @abstractmethod
    def column_sums(self, centre: np.ndarray, per_row: Array) -> np.ndarray:
        """Row k is Σ_i per_row[k, i] · (1, x_i - centre)."""

    @abstractmethod
    def square_sums(self, centre: np.ndarray, scale: np.ndarray, per_row: Array) -> np.ndarray:
        """Row k is Σ_i per_row[k, i] · (scale · (1, x_i - centre))²."""

    @abstractmethod
    def design(self, centre: np.ndarray, scale: np.ndarray, factor: Array, dtype: type) -> Array:
        """The matrix whose row i is factor[:, i] ⊗ (scale · (1, x_i - centre))."""

    @abstractmethod
    def magnitudes(self, centre: np.ndarray) -> Array:
        """The largest |x_ij - centre_j| of each column."""

    @abstractmethod
    def draw(self, chance: Array, seed: int) -> Array:
        """Whether each row is drawn. That rests on its number in the whole source."""

    def gram(self, centre: np.ndarray, scale: np.ndarray, factor: Array, dtype: type) -> Array:
        """DᵀD of the design D, in float64."""
        design = self.design(centre, scale, factor, dtype)
        return (design.T @ design).astype(float, copy=False)

    def shares(self) -> Array:
        """(rows, classes): how much of each row belongs to each class."""
        if self.classes == 2:
            return np.stack([1.0 - self.y, 1.0 * self.y], axis=1)
        return 1.0 * (self.y[:, None] == np.arange(self.classes))

    def weighted(self, per_row: Array) -> Array:
        """The values along the last axis, each times its row's weight."""
        return per_row if self.weights is None else per_row * self.weights

    def copies(self) -> Array:
        """How many observations each row stands for."""
        if self.trials is None:
            return np.ones(len(self.y)) if self.weights is None else self.weights
        return self.weights / np.where(self.trials > 0, self.trials, 1)


class Source(ABC):
    targets: Targets  # of every row or, away from memory, of a few typical ones
    shape: tuple[int, int]
    n_jobs: int | None
    is_in_memory = True
    spare_bytes = math.inf  # the memory that is left for a Hessian

    @property
    def most_sampled(self) -> float:
        """The rows that a sample may have."""
        return math.inf

    @property
    def entries(self) -> float:
        """The numbers stored per row."""
        return self.shape[1]

    @property
    def is_dense(self) -> bool:
        return True

    @property
    def categories(self) -> list[range]:
        """Runs of columns in each of which a row has at most one value, such as indicators."""
        return []

    def centre(self) -> np.ndarray:
        """A typical row: a median, because one outlier would drag a mean away from all others."""
        probe = self.probe(PROBE_ROWS)
        probe.sort(axis=0)
        return np.array(probe[len(probe) // 2])

    @abstractmethod
    def sweep(
        self,
        centre: np.ndarray,
        coef: np.ndarray,
        sampling: LeverageSampling | None = None,
        with_gradient: bool = True,
    ) -> Sums:
        """The summed loss and gradient, in one read."""

    @abstractmethod
    def total(
        self,
        step: Callable[[Block], Any],
        width: int,
        combine: Callable[..., Any] = np.add,
        result_cells: int = 0,
    ) -> Any:
        """Combine `step` over all blocks, in order.

        It needs about `width` numbers of scratch per row. A step that sums columns states its
        `result_cells`, and then may use the sums that a block offers, but not its design.
        """

    @abstractmethod
    def total_beside(
        self, narrow: Sequence[Any], step: Callable[..., Any], width: int, result_cells: int
    ) -> Any:
        """As `total`, but each block comes with the same rows of each source from `columns`.

        The step returns a tuple of arrays.
        """

    def probabilities(self, centre: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Of all rows at once, so only for a source whose rows are few enough."""
        each = self.total(lambda b: [b.probabilities(centre, coef)], len(coef), list.__add__)
        return np.concatenate(each)

    @abstractmethod
    def thin(self, rates: np.ndarray) -> Source:
        """Keep each row with the chance rates[label] · weight, reweighted to stand for all."""

    @abstractmethod
    def probe(self, count: int) -> np.ndarray:
        """Up to `count` rows of X that have weight, spread evenly over it."""

    @abstractmethod
    def columns(
        self, numbers: np.ndarray, rest: tuple[np.ndarray, np.ndarray] | None = None
    ) -> Source:
        """The same rows with a copy of only these columns.

        `rest` is a centre and coefficients for all columns, whose scores join the offset.
        """

    @abstractmethod
    def retargeted(self, change: Callable[[Block], Targets]) -> Source:
        """The same X, not copied, with the targets that `change` gives for each block."""
