"""What every source of rows provides.

Coefficients have a row per output (one for two classes, else one per class): the intercept,
then a weight for each column of X - centre. They, and all totals, are NumPy arrays.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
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

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    def take(self, rows: Array, odds: Array) -> "Targets":
        """Some rows, each standing for `odds` rows."""
        weights = odds if self.weights is None else odds * self.weights[rows]
        offset = None if self.offset is None else self.offset.take(rows, axis=1)
        return Targets(self.y[rows], self.classes, weights, offset)


class Lottery(NamedTuple):
    """Keeps each row with the chance `(curvature + floor · weight) · |scale · (1, x)|²`.

    That approximates its leverage, so outliers and the rows of rare columns are always kept.
    """

    floor: float
    scale: np.ndarray
    salt: int


class Sums(NamedTuple):
    loss: float
    gradient: np.ndarray
    mass: float  # the summed curvature
    sample: Callable[[], "Source"] | None  # fetches the rows that a lottery kept


class Block(ABC):
    """Rows that fit in memory beside a few arrays of their size."""

    def __init__(self, targets: Targets, start: int, stop: int) -> None:
        self.rows = rows = slice(start, stop)
        self.y, self.classes = targets.y[rows], targets.classes
        self.weights = None if targets.weights is None else targets.weights[rows]
        self.offset = None if targets.offset is None else targets.offset[:, rows]

    @abstractmethod
    def scores(self, centre: np.ndarray, coef: np.ndarray) -> Array:
        """(rows, len(coef)), without the offset."""

    @abstractmethod
    def probabilities(self, centre: np.ndarray, coef: np.ndarray) -> Array:
        """(rows, classes), with the offset."""

    @abstractmethod
    def design(self, centre: np.ndarray, scale: np.ndarray, factor: Array, dtype: type) -> Array:
        """The matrix whose row i is factor[:, i] ⊗ (scale · (1, x_i - centre))."""

    @abstractmethod
    def reach(self, centre: np.ndarray) -> Array:
        """The largest |x_ij - centre_j| of each column."""

    def gram(self, centre: np.ndarray, scale: np.ndarray, factor: Array, dtype: type) -> Array:
        """DᵀD of the design D, in float64."""
        design = self.design(centre, scale, factor, dtype)
        return (design.T @ design).astype(float, copy=False)

    def moments(self, centre: np.ndarray, scale: np.ndarray, factor: Array) -> Array:
        """The first row and the diagonal of `gram`, for a factor of one row."""
        design = self.design(centre, scale, factor, float)
        return np.stack([design[:, 0] @ design, np.einsum("ij,ij->j", design, design)])

    def shares(self) -> Array:
        """(rows, classes): how much of each row belongs to each class."""
        if self.classes == 2:
            return np.stack([1.0 - self.y, 1.0 * self.y], axis=1)
        return 1.0 * (self.y[:, None] == np.arange(self.classes))


class Source(ABC):
    X: Any
    targets: Targets
    shape: tuple[int, int]

    @property
    def entries(self) -> float:
        """The numbers stored per row."""
        return self.shape[1]

    @property
    def is_dense(self) -> bool:
        return True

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
        lottery: Lottery | None = None,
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
        `result_cells`, and then may use a block's `gram`, `moments` and `reach` but not its design.
        """

    @abstractmethod
    def thin(self, rates: np.ndarray) -> "Source":
        """Keep each row with the chance rates[label] · weight, reweighted to stand for all."""

    @abstractmethod
    def probe(self, count: int) -> np.ndarray:
        """Up to `count` rows of X that have weight, spread evenly over it."""

    @abstractmethod
    def columns(self, numbers: np.ndarray) -> "Source":
        """The same rows with a copy of only these columns."""

    @abstractmethod
    def projected(self, centre: np.ndarray, basis: np.ndarray) -> "Source":
        """The same rows with (X - centre) · basis for X."""

    @abstractmethod
    def with_targets(self, targets: Targets) -> "Source":
        """The same X, not copied."""

    def _spread_rows(self, count: int) -> Array:
        weights, m = self.targets.weights, self.shape[0]
        weighted = None if weights is None or weights.all() else weights.nonzero()[0]
        m = m if weighted is None else len(weighted)
        count = min(count, m)
        rows = np.arange(1, 2 * count, 2) * m // (2 * count)
        return rows if weighted is None else weighted[rows]

    def _is_worth_copying(self, rows: Array) -> bool:
        """If a sample is not, the source stands in for it."""
        return 0 < len(rows) < self.shape[0] // 2
