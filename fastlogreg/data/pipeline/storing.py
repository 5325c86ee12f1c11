"""Where a dataset's encoded rows go: into one matrix, into a scratch file, or nowhere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from fastlogreg.data.encoder import blank, encode
from fastlogreg.data.forms import Data, Reading
from fastlogreg.data.pipeline.dataset import Dataset, Part
from fastlogreg.data.pipeline.first_pass import DataStatistics
from fastlogreg.data.readers.batch import bytes_of
from fastlogreg.output.messages import Message, Option
from fastlogreg.sources.base import Source, Targets
from fastlogreg.sources.coded import Coded
from fastlogreg.sources.matrices import rows_of, stacked
from fastlogreg.sources.memory import MemoryRows
from fastlogreg.sources.parts import LocalParts, Parts, threads_within, unless_empty
from fastlogreg.sources.spool import Spool, has_scratch_room
from fastlogreg.sources.streamed import StreamedRows

ROW_BYTES = 32  # beside its terms: a row's label and weight, and what the solver keeps of it
BLOCK_GRADIENTS = 2  # a block is this many times as large as the gradient that each pass gives it


@dataclass(frozen=True)
class Block:
    """The encoded rows of one or more parts."""

    X: Any
    targets: Targets
    first_row: int
    groups: Any = None

    @property
    def nbytes(self) -> int:
        return sum(map(bytes_of, (self.X, *self.targets)))

    def rows(self) -> MemoryRows:
        rows = rows_of(self.X, self.targets, 1, self.first_row)
        if not rows.is_dense and len(rows.blocks) == 2:  # one thread needs only one gradient
            rows.blocks, rows.team_blocks = [(0, rows.shape[0])], 1
        return rows

    def __sizeof__(self) -> int:  # Dask decides by this when to spill
        return self.nbytes


class Storage:
    def __init__(
        self, reading: Reading, statistics: DataStatistics, targets: Callable[[int, Data], Targets]
    ) -> None:
        """`targets` takes a part's number and its data."""
        self.reading, self.targets, self.sizes = reading, targets, statistics.sizes
        rows = (size.rows for size in self.sizes.values())
        self.starts = dict(zip(self.sizes, accumulate(rows, initial=0), strict=False))
        schema, found = reading.schema, statistics.columns
        self.is_fitted = not found
        self.table = schema if schema and not schema.is_libsvm else None
        is_single = bool(found and self.table and self.table.numbers and not self.table.formula)
        for column in self.table.numbers if self.table and is_single else ():
            is_single &= found[column.name].numbers.is_single and not column.has_gaps  # type: ignore[union-attr]
        self.dtype = np.float32 if is_single else np.float64

    def source(self, dataset: Dataset, outputs: int) -> tuple[Source, Any]:
        """And the groups. A matrix may take half of the memory, and what it is made of the rest."""
        parts, n_jobs = dataset.parts, self.reading.n_jobs
        nbytes = sum(map(self._bytes, self.sizes))
        if parts.is_held or (dataset.reads and nbytes <= dataset.memory / 2):
            if isinstance(parts, LocalParts) and parts.spool:
                parts.spool.is_last_read = not self.is_fitted  # a summary reads them again
            block = self._joined(parts, list(self.sizes))
            return rows_of(block.X, block.targets, n_jobs), block.groups
        if job := self.reading.needs_memory:
            cause = f"{job} cannot stream, and needs all rows in one process's memory."
            advice = " For files, raise ", Option("memory"), f" to {2.2e-9 * nbytes:.2g} gigabytes."
            raise ValueError(Message(cause, *advice))
        weighty = next((n for n, size in self.sizes.items() if size.weight), min(self.sizes))
        if dataset.reads and has_scratch_room(nbytes):
            assert isinstance(parts, LocalParts)
            assert self.reading.schema
            least = BLOCK_GRADIENTS * 8 * outputs * self.reading.schema.width
            runs = list(self._runs(least))
            blocks: Parts = self._spooled(parts, runs, dataset.memory)
            weighty = next(place for place, run in enumerate(runs) if weighty in run)
        else:
            blocks = parts.map(self._alone)
            blocks = blocks.kept() if dataset.is_on_workers else blocks
        rows = sum(size.rows for size in self.sizes.values())
        return StreamedRows.of(
            blocks.map(unless_empty(lambda _, block: block.rows())), rows, weighty, n_jobs
        ), None

    def _bytes(self, number: int) -> int:
        rows, _, parsed = self.sizes[number]
        own = rows * blank(self.table, 1, self.dtype).nbytes if self.table else 2 * parsed
        return own + rows * ROW_BYTES

    def _runs(self, least_bytes: int) -> Iterator[list[int]]:
        """The numbers of the parts that make each block."""
        run, nbytes = [], 0
        for number in self.sizes:
            run.append(number)
            nbytes += self._bytes(number)
            if nbytes >= least_bytes:
                yield run
                run, nbytes = [], 0
        if run:
            yield run

    def _spooled(self, parts: LocalParts, runs: list[list[int]], memory: float) -> LocalParts:
        largest = max(sum(map(self._bytes, run)) for run in runs)
        spool, threads = Spool(0), threads_within(memory, 3 * largest, self.reading.n_jobs)
        grouped = replace(parts.in_runs([run[-1] + 1 for run in runs]), n_jobs=threads)
        grouped.fold(lambda n, run: spool.put(n, self._joined(run, runs[n])), lambda *_: None)
        return LocalParts(lambda: iter(runs), threads, prepare=lambda n, _: spool.get(n))

    def _alone(self, number: int, part: Part, out: Coded | None = None, n_jobs: Any = 1) -> Any:
        if not (data := part.data):
            return None
        if out is None and self.table:
            out = blank(self.table, self.sizes[number].rows, self.dtype)
        X = encode(self.reading.schema, data.X, self.reading.fills, n_jobs, out).X
        return Block(X, self.targets(number, data), self.starts[number], data.groups)

    def _joined(self, parts: Parts, numbers: list[int]) -> Block:
        """Of parts among which these have rows."""
        first, rows = self.starts[numbers[0]], sum(self.sizes[n].rows for n in numbers)
        whole = self.table and blank(self.table, rows, self.dtype)
        n_jobs = self.reading.n_jobs if parts.is_held else 1  # else the parts share the cores

        def write(number: int, part: Part) -> list[Block]:
            if not part.data:
                return []
            if (
                number and not number % 4
            ):  # Arrow keeps what it has freed, where NumPy cannot use it
                pa.default_memory_pool().release_unused()
            start = self.starts[number] - first
            out = whole.span(start, start + self.sizes[number].rows) if whole else None
            return [self._alone(number, part, out, n_jobs)]

        blocks = parts.fold(write, list.__iadd__)
        X = whole.matrix if whole else stacked([b.X for b in blocks])
        groups: Any = [block.groups for block in blocks]
        groups = groups[0] if len(groups) == 1 or groups[0] is None else np.concatenate(groups)
        return Block(X, Targets.joined([block.targets for block in blocks]), first, groups)
