"""Where a call's work is done: in memory, or on a GPU."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import numpy as np

from fastlogreg import checks
from fastlogreg.sources.base import Array, Targets
from fastlogreg.sources.memory import MemoryRows
from fastlogreg.sources.sparse import SparseRows


class Place(Protocol):
    def matrix(self, X: Any) -> Any:
        """X here, in a form that `rows` takes."""

    def numbers(self, values: Any, name: str, dtypes: tuple[Any, ...] = checks.FLOATS) -> Array:
        """A contiguous array here, of one of `dtypes`."""

    def labels(self, y: Any) -> Any:
        """y in a form that `labels.encode` takes."""

    def rows(self, X: Any, targets: Targets) -> Any:
        """A `Source` that can also `predict`."""

    def like(self, given: Any, result: Array) -> Any:
        """`result` as the kind of array that the user gave."""


class Memory:
    def __init__(self, n_jobs: int | None) -> None:
        self.n_jobs = n_jobs

    def matrix(self, X: Any) -> Any:
        return checks.as_csr(X) if checks.is_sparse(X) else checks.as_numbers(X, "X")

    def numbers(self, values: Any, name: str, dtypes: tuple[Any, ...] = checks.FLOATS) -> Array:
        return checks.as_numbers(values, name, dtypes)

    def labels(self, y: Any) -> Any:
        return checks.to_host(y)

    def rows(self, X: Any, targets: Targets) -> MemoryRows:
        return (MemoryRows if type(X) is np.ndarray else SparseRows)(X, targets, self.n_jobs)

    def like(self, given: Any, result: Array) -> Any:
        return result


def place_for(X: Any, device: str | None, n_jobs: int | None) -> AbstractContextManager[Place]:
    """By default, the work goes to the data."""
    checks.check_n_jobs(n_jobs)
    if device == "cpu" or (device is None and not checks.is_on_gpu(X)):
        return nullcontext(Memory(n_jobs))
    if device not in (None, "cuda"):
        raise ValueError(f'device must be None, "cpu" or "cuda", not {device!r}.')
    try:
        from fastlogreg.cuda.place import gpu_for
    except ImportError as error:
        raise RuntimeError(
            "Working on a GPU needs an NVIDIA card and fastlogreg's extra `cuda`: "
            f'pip install ".[cuda]" in its folder. ({error})'
        ) from None
    return gpu_for(X)


def as_matrix(place: Place, X: Any) -> Array:
    """Values are not scanned: NaN shows in the first pass, and `check_finite` then finds it."""
    matrix = place.matrix(X)
    checks.check_matrix_shape(matrix.shape)
    return matrix
