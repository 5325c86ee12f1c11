"""Rows in a NumPy array, read by a pool of threads."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fastlogreg.kernels import lottery as lottery_kernels
from fastlogreg.kernels import passes
from fastlogreg.sources.base import Lottery, Sums
from fastlogreg.sources.threads import fold, spans

NO_VALUES = np.empty(0)
NO_GRADIENT = np.empty((0, 0))
LINK_COST = 12  # the link costs as much as this many columns


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view. Numba would compile writable and read-only arguments separately."""
    view = array.view()
    view.setflags(False)
    return view


NO_WEIGHTS = frozen(NO_VALUES)


def blocks_for(rows: int, work_per_row: int) -> list[tuple[int, int]]:
    """Blocks that depend on the shape alone. Their size and number both grow with the work."""
    work = rows * work_per_row
    if work < 2**19:
        return [(0, rows)]
    return spans(rows, max(2 * int(math.sqrt(work) / 600), work >> 24))


def add_parts(total: tuple[Any, ...], part: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(operator.add, total, part))


def predict(
    X: np.ndarray,
    rows: tuple[int, int],
    centre: np.ndarray,
    coef: np.ndarray,
    as_probabilities: bool,
    n_jobs: int | None,
) -> tuple[np.ndarray, bool]:
    """Scores or probabilities for a span of rows, and whether all scores were finite."""
    first, count = rows[0], rows[1] - rows[0]
    out = np.empty((count, max(2, len(coef)) if as_probabilities else len(coef)))
    many = True if as_probabilities and len(coef) > 1 else None

    def task(start: int, stop: int) -> Any:
        span = first + start, first + stop
        return passes.predict(X, *span, many, centre, coef, as_probabilities, out[start:stop])

    blocks = blocks_for(count, len(coef) * (X.shape[1] + LINK_COST))
    return out, fold(task, blocks, n_jobs, operator.and_)


def draw(start: int, chance: np.ndarray, salt: int) -> list[Any]:
    """The rows of a block that are kept, and how many rows each stands for."""
    is_kept = np.empty(len(chance), bool)
    lottery_kernels.draw(start, chance, salt, is_kept)
    rows = is_kept.nonzero()[0]
    return [(start + rows, np.maximum(1, 1 / chance[rows]))]


class MemoryBlock:
    xp = np

    def __init__(self, source: "MemoryRows", start: int, stop: int) -> None:
        self.X, self.span = source.X, (start, stop)
        self.y = source.y[start:stop]
        self.weights = source.weights[start:stop] if len(source.weights) else None

    def predict(self, centre: np.ndarray, coef: np.ndarray, as_probabilities: bool) -> np.ndarray:
        return predict(self.X, self.span, centre, coef, as_probabilities, n_jobs=1)[0]

    def design(
        self, centre: np.ndarray, scale: np.ndarray, factor: np.ndarray, dtype: type
    ) -> np.ndarray:
        shape = len(self.y), len(factor) * len(scale)
        out: np.ndarray = np.empty(shape, dtype, order="C" if self.X.flags.c_contiguous else "F")
        passes.design(self.X, self.span[0], centre, scale, np.ascontiguousarray(factor), out)
        return out

    def reach(self, centre: np.ndarray) -> np.ndarray:
        out = np.zeros(len(centre))
        passes.reach(self.X, *self.span, centre, out)
        return out


class MemoryRows:
    """A `Source` over a contiguous float32 or float64 array, which it never copies whole."""

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None = None,
        classes: int = 2,
        n_jobs: int | None = None,
    ) -> None:
        self.X, self.y = frozen(X), frozen(y)
        self.weights = NO_WEIGHTS if weights is None else frozen(weights)
        self.shape: tuple[int, int] = X.shape
        self.classes, self.n_jobs = classes, n_jobs
        self.many = True if classes > 2 else None
        self.blocks = blocks_for(len(X), (classes if self.many else 1) * (X.shape[1] + LINK_COST))

    def sweep(
        self,
        centre: np.ndarray,
        coef: np.ndarray,
        lottery: Lottery | None = None,
        with_gradient: bool = True,
    ) -> Sums:
        scale, floor = (lottery.scale, lottery.floor) if lottery else (NO_VALUES, 0.0)
        shared = self.y, self.weights, self.many, centre, coef

        def task(start: int, stop: int) -> tuple[Any, ...]:
            gradient = np.zeros(coef.shape) if with_gradient else NO_GRADIENT
            chance = np.empty(stop - start) if lottery else NO_VALUES
            loss, mass = passes.sweep(self.X, start, stop, *shared, gradient, scale, floor, chance)
            return loss, gradient, mass, draw(start, chance, lottery.salt) if lottery else []

        loss, gradient, mass, drawn = fold(task, self.blocks, self.n_jobs, add_parts)
        return Sums(loss, gradient, mass, (lambda: self._take(drawn)) if lottery else None)

    def total(
        self, step: Callable[[Any], Any], width: int, combine: Callable[..., Any] = np.add
    ) -> np.ndarray:
        # Scratch that fits in cache, but enough rows to be worth a width x width result.
        rows = max(2**19 // (width + LINK_COST), min(2 * width, 2**22 // width), 1)
        count = -(-self.shape[0] // rows)
        blocks = spans(self.shape[0], count + count % 2 if count > 1 else 1)
        result = fold(lambda *span: step(MemoryBlock(self, *span)), blocks, self.n_jobs, combine)
        return np.asarray(result)

    def thin(self, rates: np.ndarray) -> "MemoryRows":
        def task(start: int, stop: int) -> list[Any]:
            chance = np.empty(stop - start)
            lottery_kernels.class_chances(self.y[start:stop], rates, chance)
            if len(self.weights):
                chance *= self.weights[start:stop]
            return draw(start, chance, salt=0)

        return self._take(fold(task, blocks_for(self.shape[0], 16), self.n_jobs, operator.add))

    def probe(self, count: int) -> np.ndarray:
        return self.X[spread_rows(self.shape[0], self.weights, count)].astype(float, copy=False)

    def projected(self, centre: np.ndarray, basis: np.ndarray) -> "MemoryRows":
        X = (self.X - centre) @ basis
        return MemoryRows(X, self.y, self.weights, self.classes, self.n_jobs)

    def _take(self, drawn: list[Any]) -> "MemoryRows":
        rows, odds = map(np.concatenate, zip(*drawn, strict=True))
        m, n = self.shape
        if not 0 < len(rows) < m // 2:
            return self
        by_rows = self.X.flags.c_contiguous
        X = np.empty((len(rows), n), self.X.dtype, order="C" if by_rows else "F")

        def copy_rows(start: int, stop: int) -> None:
            self.X.take(rows[start:stop], axis=0, out=X[start:stop], mode="clip")

        def copy_columns(start: int, stop: int) -> None:
            self.X.T[start:stop].take(rows, axis=1, out=X.T[start:stop], mode="clip")

        blocks = spans(len(rows) if by_rows else n, len(blocks_for(len(rows), 2 * n + 32)))
        fold(copy_rows if by_rows else copy_columns, blocks, self.n_jobs)
        weights = odds * self.weights[rows] if len(self.weights) else odds
        return MemoryRows(X, self.y[rows], weights, self.classes, self.n_jobs)


def spread_rows(m: int, weights: Any, count: int) -> Any:
    """The numbers of up to `count` rows that have weight, evenly spread."""
    if len(weights) and not weights.all():
        weighted = weights.nonzero()[0]
        return weighted[spread_rows(len(weighted), (), count)]
    count = min(count, m)
    return np.arange(1, 2 * count, 2) * m // (2 * count)
