"""Parts that Dask holds. Tasks go to the parts, and only their results travel."""

import io
import pickle
from collections.abc import Callable
from functools import reduce
from typing import Any

import cloudpickle
import dask
import numpy as np

from fastlogreg.sources.parts import Parts, Task
from fastlogreg.sources.threads import serial_blas

FAN_IN = 32  # results that one worker, or at last this process, combines
LONG = 2**12  # entries: a shorter array is not worth packing
LARGE_GRAPHS = {"distributed.admin.large-graph-warning-threshold": "1TB"}  # as a model's may be


def has_cluster() -> bool:
    """Its workers spill to disk. Without one, to persist data is to load all of it."""
    return "Client" in getattr(dask.base.get_scheduler(), "__qualname__", "")


class DaskParts(Parts):
    def __init__(self, parts: list[Any], tasks: tuple[Task, ...] = (), held: Any = None) -> None:
        """Workers keep persisted data only while someone has the collection: `held` is those."""
        self.parts, self.tasks, self.held = parts, tasks, held

    def __reduce__(self) -> Any:
        """A task may mention the source that it runs on, but must not carry its graph along."""
        return DaskParts, ([],)

    def map(self, task: Task) -> DaskParts:
        return DaskParts(self.parts, (*self.tasks, task), self.held)

    def fold(self, task: Task, combine: Callable[[Any, Any], Any]) -> Any:
        results = self.map(task).map(lambda _, result: packed(result)).delayed()
        merge = dask.delayed(lambda *group: packed(in_order(combine, *group)), pure=False)
        while len(results) > FAN_IN:  # the tree depends on the count alone, and so do the bits
            groups = [results[at : at + FAN_IN] for at in range(0, len(results), FAN_IN)]
            results = [merge(*group) for group in groups]
        with dask.config.set(LARGE_GRAPHS):
            return in_order(combine, *dask.compute(*results, optimize_graph=False))

    def apply(self, task: Task, number: int) -> Any:
        with dask.config.set(LARGE_GRAPHS):
            return self.map(task).delayed()[number].compute()

    def kept(self) -> DaskParts:
        with dask.config.set(LARGE_GRAPHS):
            persisted = dask.persist(*self.delayed())
        return DaskParts(list(persisted), held=persisted)

    def delayed(self) -> list[Any]:
        if not self.tasks:
            return self.parts
        # They hold a model's levels or coefficients. As one item, they go once to each worker.
        tasks = dask.delayed(Parcel(self.tasks), pure=False, traverse=False)
        lazy = dask.delayed(run, pure=False)
        return [lazy(tasks, number, part) for number, part in enumerate(self.parts)]


class Parcel:
    """A value that travels packed, and is unpacked as it arrives."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> Any:
        return opened, (packed(self.value),)


def opened(pickled: bytes) -> Parcel:
    return Parcel(pickle.loads(pickled))


def packed(value: Any) -> bytes:
    """A pickle whose long arrays lack their commonest number.

    So a block sends only the sums of the levels that it has, since the others are zero.
    """
    Packer(file := io.BytesIO(), protocol=5).dump(value)
    return file.getvalue()


class Packer(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        is_long = type(value) is np.ndarray and value.size >= LONG and value.dtype.kind == "f"
        if is_long and value.flags.c_contiguous:
            numbers, counts = np.unique(value.ravel()[:: value.size // 100], return_counts=True)
            if counts.max() > 20:
                is_other = value.ravel() != (usual := numbers[counts.argmax()])
                others = value.ravel().take(np.flatnonzero(is_other))
                return unpacked, (value.shape, usual, np.packbits(is_other), others)
        return super().reducer_override(value)


def unpacked(shape: Any, usual: Any, is_other: np.ndarray, others: np.ndarray) -> np.ndarray:
    out = np.full(shape, usual)
    out.put(np.flatnonzero(np.unpackbits(is_other).view(bool)), others)
    return out


def run(tasks: Parcel, number: int, part: Any) -> Any:
    with serial_blas(), np.errstate(all="ignore"):
        for task in tasks.value:
            part = task(number, part)
    return part


def in_order(combine: Callable[[Any, Any], Any], *results: bytes) -> Any:
    """Each is unpacked only at its turn, since it may then be as large as the model."""
    return reduce(combine, map(pickle.loads, results))
