"""Rows in a SciPy CSR matrix. Its columns are never centred in storage, so the centre is zero."""

import operator
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

import numpy as np
from scipy import sparse

from fastlogreg.kernels import by_entries
from fastlogreg.kernels.categories import exclusive_runs
from fastlogreg.sources.base import Block
from fastlogreg.sources.block_sizes import ROW_TIME, blocks_for, team_blocks
from fastlogreg.sources.memory import MemoryRows
from fastlogreg.sources.memory_block import MemoryBlock, frozen
from fastlogreg.sources.threads import fold, spans

ENTRY_TIME = 3  # an entry costs as much as this many cells of a dense array


class SparseBlock(MemoryBlock):
    def gram(
        self, centre: np.ndarray, scale: np.ndarray, factor: np.ndarray, dtype: type
    ) -> np.ndarray:
        half = np.zeros((len(factor) * len(scale),) * 2)
        by_entries.half_gram(
            self.source.stored, self.span[0], scale, np.ascontiguousarray(factor), half
        )
        return half + half.T


class SparseRows(MemoryRows):
    summing_block: type[MemoryBlock] = SparseBlock

    @property
    def entries(self) -> float:
        return float(self.X.nnz / self.shape[0])

    @property
    def is_dense(self) -> bool:
        return False

    @property
    def categories(self) -> list[range]:
        return self._categories

    @cached_property
    def _categories(self) -> list[range]:
        """A few rows show whether it is worth looking at all of them."""
        runs = exclusive_runs(self.stored, self.shape[1], 1 + self.shape[0] // 500)
        if sum(stop - start for start, stop in runs) > self.shape[1] / 2:
            return [range(*run) for run in exclusive_runs(self.stored, self.shape[1], 1)]
        return []

    @property
    def by_rows(self) -> bool:
        return True

    @property
    def coef_order(self) -> Literal["C", "F"]:
        # Rearranging pays only if each weight is then used a few times.
        return "F" if self.X.nnz > 4 * self.shape[1] else "C"

    @property
    def work(self) -> float:
        return self.shape[0] * (ENTRY_TIME * self.entries + ROW_TIME)

    @cached_property
    def team_blocks(self) -> int:
        return self._few_enough(team_blocks(self.shape[0], int(ENTRY_TIME * self.entries)))

    def centre(self) -> np.ndarray:
        return np.zeros(self.shape[1])

    def total(
        self,
        step: Callable[[Block], Any],
        width: int,
        combine: Callable[..., Any] = np.add,
        result_cells: int = 0,
    ) -> Any:
        # On nearly dense rows BLAS is faster, and more so if the result outgrows the cache.
        if not result_cells or self.entries * (5 if result_cells < 2**20 else 12) >= self.shape[1]:
            return super().total(step, width, combine, result_cells)
        blocks = self.blocks_for_result(result_cells)
        return self._fold_blocks(self.summing_block, blocks, step, combine, result_cells)

    def probe(self, count: int) -> np.ndarray:
        return np.asarray(self.X[self._spread_rows(count)].toarray(), float)

    def without_repeats(self) -> SparseRows:
        """SciPy lets a cell have several entries, which add up. Their squares do not."""
        if self.X.has_canonical_format:
            return self
        (X := self.X.copy()).sum_duplicates()
        return SparseRows(X, self.targets, self.n_jobs, self.first_row)

    def row_basis(self, can_merge: bool) -> tuple[np.ndarray, Any, Any]:
        """Orthonormal columns whose span holds every row. There are often far fewer than X has.

        Empty columns go, and those that only one row has become one column for that row. Returns
        the numbers of the columns that are not empty, the basis in those, and X in the basis.
        """
        X, is_used = self.X, np.zeros(self.shape[1], bool)
        data, indices = X.data[: X.nnz], X.indices[: X.nnz]
        is_used[indices] = is_used[0] = True  # so that there is a column even if X is empty
        used, renumbered = is_used.nonzero()[0], np.empty(self.shape[1], indices.dtype)
        renumbered[used] = np.arange(len(used))
        indices = renumbered.take(indices)
        counts = np.bincount(indices, minlength=len(used))
        entries = np.flatnonzero(((counts == 1) & can_merge).take(indices))
        # Others would be lost in their own squares, or are for the first pass to complain of.
        entries = entries[abs(np.log10(abs(data[entries].astype(float)))) < 100]
        lone, values = indices[entries], data[entries].astype(float)
        owners = np.unique(np.searchsorted(X.indptr, entries, "right"), return_inverse=True)[1]
        is_shared, lengths = np.ones(len(used), bool), np.sqrt(np.bincount(owners, values**2))
        is_shared[lone] = False
        places, shares, first = np.cumsum(is_shared) - 1, np.ones(len(used)), len(used) - len(lone)
        places[lone], shares[lone] = first + owners, values / lengths[owners]
        shape, kind = (len(used), first + len(lengths)), indices.dtype
        basis = sparse.csr_array(
            (shares, places.astype(kind), np.arange(len(used) + 1, dtype=kind)), shape
        )
        return (
            used,
            basis,
            sparse.csr_array((data, indices, X.indptr), (X.shape[0], len(used))) @ basis,
        )

    def _stored(self) -> by_entries.Csr:
        X, unsigned = self.X, f"u{self.X.indices.itemsize}"
        arrays = (
            X.data,
            X.indices.view(unsigned),
            X.indptr.astype(X.indices.dtype, copy=False).view(unsigned),
        )
        return by_entries.Csr(*map(frozen, arrays))

    def _blocks(self) -> list[tuple[int, int]]:
        return spans(self.shape[0], self._few_enough(len(super()._blocks())))

    def _few_enough(self, blocks: int) -> int:
        """Fewer blocks than for dense rows, if each one's gradient would outweigh its entries."""
        per_column = self.X.nnz // max(1, self.shape[1])
        pairs = max(1, per_column // 40, min(4, per_column // 14))  # a few more, for more cores
        return min(blocks, 2 * pairs)

    def _gather(self, numbers: np.ndarray, axis: int) -> Any:
        if not axis:
            return self.X[numbers]
        is_wanted, kind = np.zeros(self.shape[1], bool), self.X.indices.dtype
        renumbered, indptr = np.empty(self.shape[1], kind), np.zeros(self.shape[0] + 1, kind)
        is_wanted[numbers], renumbered[numbers] = True, np.arange(len(numbers))

        def find(start: int, stop: int) -> list[tuple[Any, ...]]:
            found = np.empty(self.X.indptr[stop] - self.X.indptr[start], self.stored.indices.dtype)
            ends = indptr[start + 1 : stop + 1]
            by_entries.find_entries(self.stored, start, is_wanted, found, ends)
            return [(found[: ends[-1]].copy(), ends)]

        def copy(first: int, found: np.ndarray, ends: np.ndarray) -> None:
            part = slice(first, first + len(found))
            by_entries.copy_entries(self.stored, found, renumbered, data[part], indices[part])
            ends += first

        blocks = blocks_for(self.shape[0], ENTRY_TIME * self.entries) if len(numbers) else []
        parts = fold(find, blocks, self.n_jobs, operator.add) or []
        firsts = [0, *accumulate(len(found) for found, _ in parts)]
        data, indices = np.empty(firsts[-1], self.X.dtype), np.empty(firsts[-1], kind)
        fold(
            copy, [(first, *part) for first, part in zip(firsts, parts, strict=False)], self.n_jobs
        )
        return sparse.csr_array((data, indices, indptr), (self.shape[0], len(numbers)))
