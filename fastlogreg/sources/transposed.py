"""Sparse rows with a transposed copy, for many classes and more columns than rows.

A gradient is then as large as X, and each block of rows would need one of its own. With the copy,
each thread sums a few columns over all rows, and there is only one gradient.
"""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from fastlogreg.kernels import by_entries, by_outputs
from fastlogreg.sources.base import Block, LeverageSampling, Targets
from fastlogreg.sources.block_sizes import blocks_for
from fastlogreg.sources.memory import Drawn, MemoryRows
from fastlogreg.sources.memory_block import NO_VALUES
from fastlogreg.sources.sparse import ENTRY_TIME, SparseBlock, SparseRows
from fastlogreg.sources.threads import fold

LEAST_CELLS = 2**16  # of a gradient: smaller ones stay in cache, and are cheap to add up


def transposed_if_quicker(rows: SparseRows) -> SparseRows:
    """For rows that will be read many times."""
    (m, n), cells = rows.shape, rows.targets.outputs * rows.shape[1]
    if rows.many and rows.coef_order == "F" and m <= n and cells > max(LEAST_CELLS, rows.X.nnz / 4):
        return TransposedRows(rows.X, rows.targets, rows.n_jobs)
    return rows


class WholeBlock(SparseBlock):
    """All the rows at once. Its sums use the threads themselves."""

    source: TransposedRows

    def scores(self, centre: np.ndarray, coef: np.ndarray) -> np.ndarray:
        without_offset = Targets(self.y, self.classes)
        rows = TransposedRows(self.source.X, without_offset, self.source.n_jobs)
        return rows.predict(coef, False)[0]

    def probabilities(self, centre: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self.source.probabilities(centre, coef)

    def column_sums(self, centre: np.ndarray, per_row: np.ndarray) -> np.ndarray:
        return self.source.sums_by_columns(per_row)

    def square_sums(self, centre: np.ndarray, scale: np.ndarray, per_row: np.ndarray) -> np.ndarray:
        return self.source.sums_by_columns(per_row, scale)


class TransposedRows(SparseRows):
    def sweep_and_draw(
        self,
        centre: np.ndarray,
        coef: np.ndarray,
        sampling: LeverageSampling | None,
        with_gradient: bool,
        residuals: np.ndarray | None = None,
    ) -> tuple[float, np.ndarray, float, Drawn]:
        residuals = np.empty((len(coef), self.shape[0]), order="F")
        loss, empty, curvature, drawn = super().sweep_and_draw(
            centre, coef, sampling, False, residuals
        )
        return loss, self.sums_by_columns(residuals) if with_gradient else empty, curvature, drawn

    def total(
        self,
        step: Callable[[Block], Any],
        width: int,
        combine: Callable[..., Any] = np.add,
        result_cells: int = 0,
    ) -> Any:
        sums_per_column = result_cells / self.shape[1]
        if self.targets.outputs <= sums_per_column < self.shape[1]:  # a Hessian would have more
            return step(WholeBlock(self, 0, self.shape[0]))
        return super().total(step, width, combine, result_cells)

    def sums_by_columns(self, per_row: np.ndarray, scale: np.ndarray = NO_VALUES) -> np.ndarray:
        """A block's `column_sums` for all rows or, given a scale, its `square_sums`."""
        T, blocks = self._transposed
        out = np.empty((len(per_row), self.shape[1] + 1))
        out[:, 0] = per_row @ np.ones(self.shape[0]) * (scale[0] ** 2 if len(scale) else 1)
        task = partial(by_outputs.transposed_sums, T, scale, np.asfortranarray(per_row), out)
        fold(task, blocks, self.n_jobs)
        return out

    @cached_property
    def _transposed(self) -> tuple[by_entries.Csr, list[tuple[int, int]]]:
        """Xᵀ, and blocks of its rows that take about equally long."""
        T = SparseRows(self.X.tocsc().T, self.targets)
        work = T.X.indptr + 4 * np.arange(self.shape[1] + 1)
        count = len(blocks_for(work[-1], ENTRY_TIME * self.targets.outputs))
        return T.stored, list(pairwise(work.searchsorted(np.linspace(0, work[-1], count + 1))))

    def _few_enough(self, blocks: int) -> int:
        return blocks

    def _like(self, X: Any, targets: Targets, first_row: int = 0) -> MemoryRows:
        return SparseRows(X, targets, self.n_jobs, first_row)
