"""The three kinds of matrix that can be a source: NumPy arrays, CSR and `Coded`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastlogreg.sources.base import Targets
from fastlogreg.sources.coded import Coded, CodedRows
from fastlogreg.sources.memory import MemoryRows
from fastlogreg.sources.sparse import SparseRows


def rows_of(X: Any, targets: Targets, n_jobs: int | None, first_row: int = 0) -> MemoryRows:
    kind = MemoryRows if type(X) is np.ndarray else CodedRows if type(X) is Coded else SparseRows
    return kind(X, targets, n_jobs, first_row)


def stacked(matrices: Sequence[Any]) -> Any:
    """One on top of the other, in the form of the first."""
    first = matrices[0]
    if len(matrices) == 1:
        return first
    if type(first) is Coded:
        numbers, codes = zip(*((X.numbers, X.codes) for X in matrices), strict=True)
        return Coded(np.hstack(numbers), np.hstack(codes), first.ends)
    return np.concatenate(matrices) if type(first) is np.ndarray else sparse.vstack(matrices, "csr")
