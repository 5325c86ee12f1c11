"""Rows of a table whose categories are stored as codes, and never expanded."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from scipy import sparse

from fastlogreg.kernels import by_codes
from fastlogreg.sources.base import Targets
from fastlogreg.sources.memory import MemoryRows
from fastlogreg.sources.memory_block import MemoryBlock, frozen
from fastlogreg.sources.sparse import SparseBlock, SparseRows

NO_TERM = 2**32 - 1  # the code of a row that has none of a category's indicators


@dataclass(frozen=True)
class Coded:
    """The matrix that `kernels.by_codes` describes, with as much of SciPy's interface as we use."""

    numbers: np.ndarray  # (numeric columns, rows)
    codes: np.ndarray  # (categories, rows) of uint32
    ends: tuple[int, ...]  # the number of numeric columns, then where each category's levels end

    @property
    def width(self) -> int:
        return self.ends[-1]

    @property
    def shape(self) -> tuple[int, int]:
        return self.codes.shape[1], self.width

    @property
    def nnz(self) -> int:
        return self.numbers.size + self.codes.size

    @property
    def nbytes(self) -> int:
        return self.numbers.nbytes + self.codes.nbytes

    @property
    def matrix(self) -> Any:
        """Itself or, if it has no categories, a plain array."""
        return self if len(self.codes) else self.numbers.T

    def span(self, start: int, stop: int) -> Coded:
        """A view of these rows."""
        return Coded(self.numbers[:, start:stop], self.codes[:, start:stop], self.ends)

    def __getitem__(self, rows: np.ndarray) -> Coded:
        return Coded(self.numbers.take(rows, axis=1), self.codes.take(rows, axis=1), self.ends)

    def columns(self, kept: np.ndarray) -> Coded:
        renumbered = np.full(self.width + 1, NO_TERM, np.uint32)
        renumbered[kept] = np.arange(len(kept))
        numbers = self.numbers[kept[kept < len(self.numbers)]]
        ends = np.searchsorted(kept, self.ends)
        codes = renumbered.take(self.codes[np.diff(ends) > 0], mode="clip")
        return Coded(numbers, codes, tuple(np.unique(ends).tolist()))

    def tocsr(self, rows: slice = slice(None), centre: np.ndarray | None = None) -> Any:
        numbers, codes, d = self.numbers[:, rows].T, self.codes[:, rows].T, len(self.numbers)
        shape = len(codes), d + codes.shape[1]
        data, indices = np.empty(shape), np.empty(shape, np.int32)
        data[:, :d], indices[:, :d] = numbers if centre is None else numbers - centre[:d], range(d)
        data[:, d:], indices[:, d:] = codes < self.width, np.minimum(codes, max(self.width - 1, 0))
        ends = shape[1] * np.arange(shape[0] + 1, dtype="i4" if data.size < 2**31 else "i8")
        return sparse.csr_array((data.ravel(), indices.ravel(), ends), (shape[0], self.width))

    def toarray(self) -> np.ndarray:
        return np.asarray(self.tocsr().toarray())


class CodedBlock(MemoryBlock):
    def gram(
        self, centre: np.ndarray, scale: np.ndarray, factor: np.ndarray, dtype: type
    ) -> np.ndarray:
        rows = SparseRows(self.source.X.tocsr(self.rows, centre), Targets(self.y))
        return SparseBlock(rows, 0, len(self.y)).gram(centre, scale, factor, dtype)


class CodedRows(SparseRows):
    summing_block = CodedBlock

    @property
    def by_rows(self) -> bool:
        return False

    @property
    def categories(self) -> list[range]:
        return [range(*span) for span in pairwise(self.X.ends)]

    @property
    def coef_order(self) -> Literal["C", "F"]:
        return "C"

    def centre(self) -> np.ndarray:
        centre = np.zeros(self.shape[1])
        centre[: len(self.X.numbers)] = MemoryRows(self.X.numbers.T, self.targets).centre()
        return centre

    def _stored(self) -> Any:
        return by_codes.Columns(frozen(self.X.numbers), frozen(self.X.codes))

    def _gather(self, numbers: np.ndarray, axis: int) -> Coded:
        return self.X.columns(numbers) if axis else self.X[numbers]
