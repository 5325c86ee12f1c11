"""What every source of rows provides.

Coefficients have a row per output (one for two classes, else one per class): the intercept,
then a weight for each column of X - centre. They, and all totals, are NumPy arrays.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

Array = Any  # a NumPy or CuPy array, as the source keeps it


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


class Block(Protocol):
    """Rows that fit in memory beside a few arrays of their size."""

    xp: Any  # numpy or cupy
    y: Array
    weights: Array | None

    def predict(self, centre: np.ndarray, coef: np.ndarray, as_probabilities: bool) -> Array:
        """Scores (rows, outputs) or probabilities (rows, classes)."""

    def design(self, centre: np.ndarray, scale: np.ndarray, factor: Array, dtype: type) -> Array:
        """The matrix whose row i is factor[:, i] ⊗ (scale · (1, x_i - centre))."""

    def reach(self, centre: np.ndarray) -> Array:
        """The largest |x_ij - centre_j| of each column."""


class Source(Protocol):
    """Rows, with labels numbered from 0 and optional weights."""

    shape: tuple[int, int]
    classes: int

    def sweep(self, centre: np.ndarray, coef: np.ndarray, lottery: Lottery | None = None) -> Sums:
        """The summed loss and gradient, in one read."""

    def total(
        self, step: Callable[[Block], Array], width: int, combine: Callable[..., Any] = np.add
    ) -> np.ndarray:
        """Combine `step` over all blocks. It needs about `width` numbers of scratch per row."""

    def thin(self, rates: np.ndarray) -> "Source":
        """Keep each row with the chance rates[label] · weight, reweighted to stand for all."""

    def probe(self, count: int) -> np.ndarray:
        """Up to `count` rows of X that have weight, spread evenly over it."""

    def projected(self, centre: np.ndarray, basis: np.ndarray) -> "Source":
        """The same labels and weights, with (X - centre) · basis for X."""
