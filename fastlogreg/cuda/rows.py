"""Rows in a CuPy array."""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import cupy
import numpy as np

from fastlogreg.cuda.passes import Passes
from fastlogreg.sources.base import Array, Block, Lottery, Source, Sums, Targets


@cache
def passes_on(device: int) -> Passes:
    return Passes(cupy, cupy.cuda.Device(device).attributes["MultiProcessorCount"])


class GpuBlock(Block):
    xp = cupy

    def __init__(self, source: "GpuRows", start: int, stop: int) -> None:
        super().__init__(source.targets, start, stop)
        self.X, self.passes = source.X[start:stop], source.passes

    def scores(self, centre: np.ndarray, coef: np.ndarray) -> Array:
        return self.passes.scores(self.X, None, centre, coef)

    def probabilities(self, centre: np.ndarray, coef: np.ndarray) -> Array:
        return self.passes.probabilities(self.passes.scores(self.X, self.offset, centre, coef))

    def design(self, centre: np.ndarray, scale: np.ndarray, factor: Array, dtype: type) -> Array:
        rows = self.passes.with_ones(self.X, centre)
        rows *= cupy.asarray(scale)
        out = cupy.empty((len(rows), len(factor), len(scale)), dtype)
        cupy.multiply(factor.T[:, :, None], rows[:, None], out=out)
        return out.reshape(len(rows), -1)

    def gram(self, centre: np.ndarray, scale: np.ndarray, factor: Array, dtype: type) -> Array:
        return super().gram(centre, scale, factor, float)  # blocks are too long for float32 sums

    def reach(self, centre: np.ndarray) -> Array:
        return abs(self.X - cupy.asarray(centre)).max(axis=0)


class GpuRows(Source):
    """Rows of a contiguous float32 or float64 array, which stays where it is."""

    def __init__(self, X: Array, targets: Targets) -> None:
        self.X, self.shape, self.passes = X, X.shape, passes_on(X.device.id)
        self.targets = targets._replace(y=cupy.asarray(targets.y))

    def sweep(
        self,
        centre: np.ndarray,
        coef: np.ndarray,
        lottery: Lottery | None = None,
        with_gradient: bool = True,  # it costs nothing here
    ) -> Sums:
        sums, chance = self.passes.sweep(self.X, self.targets, centre, coef, lottery)
        sums = sums.get()
        sample = (lambda: self._take(chance, lottery.salt)) if lottery else None
        return Sums(float(sums[0]), sums[2:].reshape(coef.shape), float(sums[1]), sample)

    def predict(self, coef: np.ndarray, as_probabilities: bool) -> tuple[Array, bool]:
        scores = self.passes.scores(self.X, self.targets.offset, np.zeros(self.shape[1]), coef)
        out = self.passes.probabilities(scores) if as_probabilities else scores
        return out, bool(cupy.isfinite(scores).all())

    def total(
        self,
        step: Callable[[Block], Any],
        width: int,
        combine: Callable[..., Any] = np.add,
        result_cells: int = 0,
    ) -> Any:
        parts = (step(GpuBlock(self, *span)) for span in self.passes.spans(self.X, width))
        total = reduce(combine, parts)
        return total.get() if isinstance(total, cupy.ndarray) else total

    def thin(self, rates: np.ndarray) -> "GpuRows":
        y, weights = self.targets.y, self.targets.weights
        chance = rates[0] + (rates[1] - rates[0]) * y if len(rates) == 2 else cupy.asarray(rates)[y]
        return self._take(chance if weights is None else chance * weights, salt=0)

    def probe(self, count: int) -> np.ndarray:
        return np.asarray(self.X[self._spread_rows(count)].get(), float)

    def columns(self, numbers: np.ndarray) -> "GpuRows":
        return GpuRows(self.X.take(cupy.asarray(numbers), axis=1), self.targets)

    def projected(self, centre: np.ndarray, basis: np.ndarray) -> "GpuRows":
        return GpuRows((self.X - cupy.asarray(centre)) @ cupy.asarray(basis), self.targets)

    def with_targets(self, targets: Targets) -> "GpuRows":
        return GpuRows(self.X, targets)

    def _take(self, chance: Array, salt: int) -> "GpuRows":
        rows = self.passes.draw(chance, salt)
        if not self._is_worth_copying(rows):
            return self
        # In the same memory order, so that the same compiled kernel serves.
        X = self.X[rows] if self.X.flags.c_contiguous else self.X.T.take(rows, axis=1).T
        return GpuRows(X, self.targets.take(rows, cupy.maximum(1, 1 / chance[rows])))
