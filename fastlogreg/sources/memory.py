"""Rows in a NumPy array, read by a pool of threads."""

import operator
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fastlogreg.kernels import passes, two_classes
from fastlogreg.kernels import sampling as sampling_kernels
from fastlogreg.sources.base import Block, LeverageSampling, Source, Sums, Targets
from fastlogreg.sources.block_sizes import ROW_TIME, blocks_for, power_of_two, team_blocks
from fastlogreg.sources.memory_block import (
    NO_GRADIENT,
    NO_OFFSET,
    NO_VALUES,
    NO_WEIGHTS,
    MemoryBlock,
    frozen,
    is_drawn,
)
from fastlogreg.sources.threads import (
    MOST_THREADS,
    fold,
    serial_blas,
    spans,
    thread_count,
    together,
)

Drawn = list[tuple[np.ndarray, np.ndarray]]  # of each block: rows, and how many each stands for
MOST_RESULT_CELLS = 2**28
FEWEST_ROWS = 512  # in a block of many classes, whose gradient is slow to add up
LONG_SUM = 2**15  # rows: rounding grows with the length of a block


def add_parts(total: tuple[Any, ...], part: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(operator.iadd, total, part, strict=True))


class MemoryRows(Source):
    """Rows of a contiguous float32 or float64 array, which is never copied whole."""

    def __init__(
        self, X: Any, targets: Targets, n_jobs: int | None = None, first_row: int = 0
    ) -> None:
        self.X, self.shape, self.targets, self.n_jobs = X, X.shape, targets, n_jobs
        self.first_row = first_row  # its number, if these rows are part of more
        # The same, in the forms that kernels take.
        self.stored, self.y = self._stored(), frozen(targets.y)
        self.weights = NO_WEIGHTS if targets.weights is None else frozen(targets.weights)
        self.offset = (
            NO_OFFSET if targets.offset is None else frozen(np.ascontiguousarray(targets.offset))
        )
        self.many = True if targets.classes > 2 else None
        self._copied: tuple[np.ndarray, Any] | None = None  # some columns, and their numbers

    @cached_property
    def blocks(self) -> list[tuple[int, int]]:
        return self._blocks()

    @property
    def by_rows(self) -> bool:
        return bool(self.X.flags.c_contiguous)

    @property
    def coef_order(self) -> Literal["C", "F"]:
        """The memory order of coefficients that suits a whole pass."""
        return "C"

    @property
    def single_offset(self) -> np.ndarray:
        """For two classes. It is empty if there is none."""
        return self.offset[0] if len(self.offset) else NO_WEIGHTS

    @property
    def work(self) -> float:
        """What a pass costs for each output, in cells of a dense array."""
        return self.shape[0] * (self.entries + ROW_TIME)

    @cached_property
    def team_blocks(self) -> int:
        return team_blocks(*self.shape)

    def sweep(
        self,
        centre: np.ndarray,
        coef: np.ndarray,
        sampling: LeverageSampling | None = None,
        with_gradient: bool = True,
    ) -> Sums:
        loss, gradient, total_curvature, drawn = self.sweep_and_draw(
            centre, coef, sampling, with_gradient
        )
        return Sums(
            loss, gradient, total_curvature, (lambda: self._take(drawn)) if sampling else None
        )

    def sweep_and_draw(
        self,
        centre: np.ndarray,
        coef: np.ndarray,
        sampling: LeverageSampling | None,
        with_gradient: bool,
        residuals: np.ndarray | None = None,
    ) -> tuple[float, np.ndarray, float, Drawn]:
        scale, floor = (sampling.scale, sampling.floor) if sampling else (NO_VALUES, 0.0)
        coef = self._arranged(coef)

        def task(start: int, stop: int) -> tuple[Any, ...]:
            chance = np.empty(stop - start) if sampling else NO_VALUES
            given = start, stop, centre, coef, with_gradient, (scale, floor, chance)
            sums = self._softmax_sums(*given, residuals) if self.many else self._sums(*given)
            return *sums, self._draw(start, chance, sampling.seed) if sampling else []

        # For two classes the kernel shares out the rows itself, unless each block has to draw.
        blocks = self.blocks if self.many or sampling else [(0, self.shape[0])]
        loss, gradient, total_curvature, drawn = fold(task, blocks, self.n_jobs, add_parts)
        return loss, np.ascontiguousarray(gradient), total_curvature, drawn

    def _sums(
        self,
        start: int,
        stop: int,
        centre: np.ndarray,
        coef: np.ndarray,
        with_gradient: bool,
        sampling: tuple[np.ndarray, float, np.ndarray],
    ) -> tuple[float, np.ndarray, float]:
        gradient = np.empty(coef.shape if with_gradient else (1, 1))
        blocks = self.team_blocks if stop - start == self.shape[0] else 1
        loss, gradient[0, 0], total_curvature = together(
            two_classes.sweep,
            blocks,
            self.work,
            self.n_jobs,
            np.empty((blocks, gradient.size + two_classes.SPARE)),
            *(self.stored, self.y, coef[0, 1:], coef.item(0), gradient[0, 1:], 1, start, stop),
            *(centre, self.weights, self.single_offset, sampling),
        )
        return loss, gradient if with_gradient else NO_GRADIENT, total_curvature

    def _softmax_sums(
        self,
        start: int,
        stop: int,
        centre: np.ndarray,
        coef: np.ndarray,
        with_gradient: bool,
        *wanted: Any,
    ) -> tuple[float, np.ndarray, float]:
        gradient = np.zeros(coef.shape, order=self.coef_order) if with_gradient else NO_GRADIENT
        loss, total_curvature = passes.softmax_sweep(
            *(self.stored, start, stop, self.y, self.weights, self.offset),
            *(centre, coef, gradient, *wanted),
        )
        return loss, gradient, total_curvature

    def predict(
        self, coef: np.ndarray, as_probabilities: bool, centre: np.ndarray | None = None
    ) -> tuple[np.ndarray, bool]:
        """Scores or probabilities with the offset, and whether all scores were finite."""
        out = np.empty((self.shape[0], self.targets.classes if as_probabilities else len(coef)))
        shared = (
            self.offset,
            self.many,
            np.zeros(self.shape[1]) if centre is None else centre,
            self._arranged(coef),
            as_probabilities,
        )

        def task(start: int, stop: int) -> Any:
            return passes.predict(self.stored, start, stop, *shared, out[start:stop])

        takes_blas = self.many and self.is_dense and out.size * self.shape[1] > 2**16
        with serial_blas() if takes_blas else nullcontext():
            return out, fold(task, self.blocks, self.n_jobs, operator.and_)

    def probabilities(self, centre: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self.predict(coef, True, centre)[0]

    def total(
        self,
        step: Callable[[Block], Any],
        width: int,
        combine: Callable[..., Any] = np.add,
        result_cells: int = 0,
    ) -> Any:
        # Scratch that fits in cache, but enough rows to be worth a width x width result.
        rows = max(2**19 // (width + ROW_TIME), min(2 * width, 2**22 // width), 1)
        count = -(-self.shape[0] // rows)
        blocks = spans(self.shape[0], count + count % 2) if count > 1 else [(0, self.shape[0])]
        return self._fold_blocks(MemoryBlock, blocks, step, combine, result_cells)

    def total_beside(
        self,
        narrow: Sequence[MemoryRows],
        step: Callable[..., Any],
        width: int,
        result_cells: int,
    ) -> Any:
        def paired(block: Any) -> Any:
            return step(block, *(MemoryBlock(rows, *block.span) for rows in narrow))

        return self.total(paired, width, add_parts, result_cells)

    def thin(self, rates: np.ndarray) -> MemoryRows:
        return self._take(self.draw_by_class(rates))

    def draw_by_class(self, rates: np.ndarray) -> Drawn:
        def task(start: int, stop: int) -> Drawn:
            chance = np.empty(stop - start)
            sampling_kernels.class_chances(self.y[start:stop], rates, chance)
            if len(self.weights):
                chance *= self.weights[start:stop]
            return self._draw(start, chance, seed=0)

        return list(fold(task, blocks_for(self.shape[0], 16), self.n_jobs, operator.add))

    def copy_of(self, drawn: Drawn) -> MemoryRows | None:
        if not any(len(rows) for rows, _ in drawn):
            return None
        rows, odds = map(np.concatenate, zip(*drawn, strict=True))
        targets = self.targets.take(rows).scaled(odds)
        earlier = 1 if targets.stands_for is None else targets.stands_for
        targets = targets._replace(stands_for=odds * earlier)
        return self._like(self._gather(rows, axis=0), targets)

    def spread(self, count: int) -> MemoryRows:
        """The rows of `probe`, as a source."""
        rows = self._spread_rows(count)
        return self._like(self._gather(rows, axis=0), self.targets.take(rows))

    def part(self, start: int, stop: int) -> MemoryRows:
        """A copy of these rows, for one thread."""
        rows = np.arange(start, stop)
        return type(self)(self._gather(rows, axis=0), self.targets.take(rows), 1, start)

    def probe(self, count: int) -> np.ndarray:
        return np.asarray(self.X[self._spread_rows(count)], float)

    def columns(
        self, numbers: np.ndarray, rest: tuple[np.ndarray, np.ndarray] | None = None
    ) -> MemoryRows:
        if rest is None:
            X, targets = self._gather(numbers, axis=1), self.targets
        else:  # a solver asks for the same few columns again and again, and only `rest` changes
            if self._copied is None or not np.array_equal(self._copied[0], numbers):
                self._copied = numbers, self._gather(numbers, axis=1)
            scores = self.predict(rest[1], False, rest[0])[0]
            X, targets = self._copied[1], self.targets._replace(offset=scores.T)
        return self._like(X, targets, self.first_row)

    def retargeted(self, change: Callable[[Block], Targets]) -> MemoryRows:
        targets = change(MemoryBlock(self, 0, self.shape[0]))
        return self._like(self.X, targets, self.first_row)

    def blocks_for_result(self, cells: int) -> list[tuple[int, int]]:
        """Fewer than for a pass, if each block's result would otherwise outweigh its rows."""
        pairs = 1 + int(self.shape[0] * max(self.entries / max(1, cells) / 16, 1 / LONG_SUM))
        return spans(self.shape[0], min(len(self.blocks), 2 * pairs))

    def _fold_blocks(
        self,
        kind: type[MemoryBlock],
        blocks: list[tuple[int, int]],
        step: Callable[[Block], Any],
        combine: Callable[..., Any],
        result_cells: int,
    ) -> Any:
        most = max(1, MOST_RESULT_CELLS // max(1, result_cells))  # each thread holds a result
        n_jobs = self.n_jobs if most >= MOST_THREADS else min(most, thread_count(self.n_jobs))
        return fold(lambda *span: step(kind(self, *span)), blocks, n_jobs, combine)

    def _like(self, X: Any, targets: Targets, first_row: int = 0) -> MemoryRows:
        rows = type(self)(X, targets, self.n_jobs, first_row)
        rows.spare_bytes = self.spare_bytes
        return rows

    def _arranged(self, coef: np.ndarray) -> np.ndarray:
        if len(coef) == 1 or self.coef_order == "C":
            return np.ascontiguousarray(coef)
        out = np.empty(coef.shape, order="F")

        def copy(start: int, stop: int) -> None:
            out[:, start:stop] = coef[:, start:stop]

        fold(copy, blocks_for(coef.shape[1], 16 * len(coef)), self.n_jobs)
        return out

    def _stored(self) -> Any:
        return frozen(self.X)

    def _blocks(self) -> list[tuple[int, int]]:
        m = self.shape[0]
        blocks = blocks_for(m, self.targets.outputs * self.work / max(1, m))
        most = power_of_two(max(2, m / FEWEST_ROWS))
        return spans(m, most) if self.many and most < len(blocks) else blocks

    def _draw(self, start: int, chance: np.ndarray, seed: int) -> Drawn:
        rows = is_drawn(self.first_row + start, chance, seed).nonzero()[0]
        return [(start + rows, np.maximum(1, 1 / chance[rows]))]

    def _take(self, drawn: Drawn) -> MemoryRows:
        """If a sample is not worth copying, all rows stand in for it."""
        is_small = sum(len(rows) for rows, _ in drawn) < self.shape[0] // 2
        return (is_small and self.copy_of(drawn)) or self

    def _spread_rows(self, count: int) -> np.ndarray:
        weights, m = self.targets.weights, self.shape[0]
        weighted = None if weights is None or weights.all() else weights.nonzero()[0]
        m = m if weighted is None else len(weighted)
        count = min(count, m)
        rows = np.arange(m, 2 * count * m, 2 * m or 1) // (2 * count or 1)
        return rows if weighted is None else weighted[rows]

    def _gather(self, numbers: np.ndarray, axis: int) -> Any:
        """Some rows or columns in the same memory order, so that the same compiled code serves."""
        lines, axis = (self.X, axis) if self.by_rows else (self.X.T, 1 - axis)
        shape = (len(lines), len(numbers)) if axis else (len(numbers), lines.shape[1])
        if not lines.flags.aligned:  # as blocks that Dask has moved are; `take` would copy it all
            lines = lines.view(f"V{lines.itemsize}")
        out = np.empty(shape, lines.dtype)

        def copy(start: int, stop: int) -> None:
            if axis:
                lines[start:stop].take(numbers, axis=1, out=out[start:stop], mode="clip")
            else:
                lines.take(numbers[start:stop], axis=0, out=out[start:stop], mode="clip")

        fold(copy, blocks_for(len(out), 2 * shape[1] + 32), self.n_jobs)
        return (out if self.by_rows else out.T).view(self.X.dtype)
