"""Rows that are never all in memory: each part is a source of its own, and their totals add up."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fastlogreg.sources.base import PROBE_ROWS, Block, LeverageSampling, Source, Sums, Targets
from fastlogreg.sources.matrices import rows_of, stacked
from fastlogreg.sources.memory import MemoryRows, add_parts
from fastlogreg.sources.parts import LocalParts, Parts, Task, unless_empty, with_empty
from fastlogreg.sources.threads import spans

MOST_SAMPLED_ENTRIES = 2**23  # what solvers may ask for; chance may draw twice as many
Change = Callable[[MemoryRows], MemoryRows]


class Sample(NamedTuple):
    """Rows drawn from some parts. Once there are too many, only their count is kept."""

    entries: float
    pieces: list[tuple[Any, Targets]]

    @classmethod
    def of(cls, rows: MemoryRows | None) -> Sample:
        pieces = [(rows.X, rows.targets)] if rows else []
        return cls(0, []).merged(cls(rows.shape[0] * (rows.entries + 2) if rows else 0, pieces))

    def merged(self, other: Sample) -> Sample:
        entries = self.entries + other.entries
        is_small = entries <= 2 * MOST_SAMPLED_ENTRIES
        return Sample(entries, self.pieces + other.pieces if is_small else [])


class StreamedRows(Source):
    """`parts` are `MemoryRows`. A few `typical` rows show what all are like."""

    is_in_memory = False

    def __init__(
        self, parts: Parts, rows: int, typical: MemoryRows, changes: tuple[Change, ...] = ()
    ) -> None:
        """`changes` have already been made, in turn, to each of the parts that were read."""
        self.changes = changes
        self.parts, self.typical, self.targets = parts, typical, typical.targets
        self.shape, self.n_jobs = (rows, typical.shape[1]), typical.n_jobs

    @classmethod
    def of(cls, parts: Parts, rows: int, weighty_part: int, n_jobs: int | None) -> StreamedRows:
        def task(_: int, part: MemoryRows) -> tuple[Any, Targets]:
            typical = part.spread(PROBE_ROWS)
            return typical.X, typical.targets

        X, targets = parts.apply(task, weighty_part)
        return cls(parts, rows, rows_of(X, targets, n_jobs))

    @classmethod
    def over(cls, rows: MemoryRows, count: int) -> StreamedRows:
        """Rows in memory as so many parts, so that what is made of each is never kept for all."""

        def part(_: int, span: tuple[int, int]) -> MemoryRows:
            return rows.part(*span)

        parts = LocalParts(lambda: iter(spans(rows.shape[0], count)), rows.n_jobs, prepare=part)
        return cls(parts, rows.shape[0], rows.spread(PROBE_ROWS))

    @property
    def entries(self) -> float:
        return self.typical.entries

    @property
    def is_dense(self) -> bool:
        return self.typical.is_dense

    @property
    def categories(self) -> list[range]:
        return self.typical.categories

    @property
    def most_sampled(self) -> float:
        return MOST_SAMPLED_ENTRIES / (self.entries + 2)

    def centre(self) -> np.ndarray:
        return self.typical.centre()

    def probe(self, count: int) -> np.ndarray:
        return self.typical.probe(count)

    def sweep(
        self,
        centre: np.ndarray,
        coef: np.ndarray,
        sampling: LeverageSampling | None = None,
        with_gradient: bool = True,
    ) -> Sums:
        def task(_: int, part: MemoryRows) -> tuple[Any, ...]:
            *sums, drawn = part.sweep_and_draw(centre, coef, sampling, with_gradient)
            return *sums, Sample.of(part.copy_of(drawn))

        def add(total: tuple[Any, ...], part: tuple[Any, ...]) -> tuple[Any, ...]:
            return *map(operator.iadd, total[:3], part[:3], strict=True), total[3].merged(part[3])

        loss, gradient, total_curvature, sample = self.fold(task, add)
        rows = self._gathered(sample)
        return Sums(loss, gradient, total_curvature, (lambda: rows) if sampling else None)

    def total(
        self,
        step: Callable[[Block], Any],
        width: int,
        combine: Callable[..., Any] = np.add,
        result_cells: int = 0,
    ) -> Any:
        return self.fold(lambda _, part: part.total(step, width, combine, result_cells), combine)

    def total_beside(
        self,
        narrow: Sequence[StreamedRows],
        step: Callable[..., Any],
        width: int,
        result_cells: int,
    ) -> Any:
        changes = [rows.changes[len(self.changes) :] for rows in narrow]

        def task(_: int, part: MemoryRows) -> Any:
            changed = [reduce(lambda rows, change: change(rows), each, part) for each in changes]
            return part.total_beside(changed, step, width, result_cells)

        return self.fold(task, add_parts)

    def thin(self, rates: np.ndarray) -> Source:
        def task(_: int, part: MemoryRows) -> Sample:
            return Sample.of(part.copy_of(part.draw_by_class(rates)))

        return self._gathered(self.fold(task, Sample.merged))

    def columns(
        self, numbers: np.ndarray, rest: tuple[np.ndarray, np.ndarray] | None = None
    ) -> StreamedRows:
        return self._changed(lambda part: part.columns(numbers, rest))

    def retargeted(self, change: Callable[[Block], Targets]) -> StreamedRows:
        return self._changed(lambda part: part.retargeted(change))

    def fold(self, task: Task, combine: Callable[[Any, Any], Any]) -> Any:
        return self.parts.fold(unless_empty(task), with_empty(combine))

    def _changed(self, change: Change) -> StreamedRows:
        parts = self.parts.map(unless_empty(lambda _, part: change(part)))
        rows = StreamedRows(parts, self.shape[0], change(self.typical), (*self.changes, change))
        rows.spare_bytes = self.spare_bytes
        return rows

    def _gathered(self, sample: Sample) -> Source:
        """If the sample is empty or too large, all rows stand in for it."""
        if not sample.pieces:
            return self
        matrices, targets = zip(*sample.pieces, strict=True)
        return rows_of(stacked(matrices), Targets.joined(targets), self.n_jobs)
