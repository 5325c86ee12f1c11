"""Users' arrays to and from a GPU."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy
from numba import cuda

from fastlogreg import checks
from fastlogreg.cuda.rows import GpuRows
from fastlogreg.sources.base import Array, Targets


class Gpu:
    """The GPU's side of `places.Place`."""

    def matrix(self, X: Any) -> Array:
        if checks.is_sparse(X):
            raise ValueError(
                "Sparse X is fitted on the CPU only. Leave out device, or make it dense."
            )
        return self.numbers(X, "X")

    def numbers(self, values: Any, name: str, dtypes: tuple[Any, ...] = checks.FLOATS) -> Array:
        if not checks.is_on_gpu(values):
            values = checks.as_numbers(values, name, dtypes)
            order = "C" if values.flags.c_contiguous else "F"
            moved = cupy.empty(values.shape, values.dtype, order)
            moved.set(values)  # cupy.asarray would first copy all of it to pinned memory
            return moved
        values = self.labels(values)
        checks.check_real(values.dtype, name)
        if values.dtype not in dtypes:
            values = values.astype(dtypes[0])
        return values if values.flags.f_contiguous else cupy.ascontiguousarray(values)

    def labels(self, y: Any) -> Any:
        return as_cupy(y) if checks.is_on_gpu(y) else y

    def rows(self, X: Array, targets: Targets) -> GpuRows:
        return GpuRows(X, targets)

    def like(self, given: Any, result: Any) -> Any:
        """`result` as the kind of array that the user gave, unless it is text."""
        if not checks.is_on_gpu(given) or result.dtype.kind not in "biuf":
            return checks.to_host(result)
        result = cupy.asarray(result)
        return result if isinstance(given, cupy.ndarray) else as_tensor(result)


def as_cupy(values: Any) -> Array:
    if isinstance(values, cupy.ndarray):
        return values
    if values.dtype == sys.modules["torch"].bfloat16:  # CuPy has no such type
        values = values.float()
    return cupy.from_dlpack(values.detach())


def as_tensor(values: Array) -> Any:
    return sys.modules["torch"].from_dlpack(values)


@contextmanager
def gpu_for(X: Any) -> Iterator[Gpu]:
    """The GPU that holds X, or else the current one."""
    if checks.is_on_gpu(X):
        number = X.device.id if isinstance(X, cupy.ndarray) else X.device.index
    else:
        try:
            number = cupy.cuda.runtime.getDevice()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            raise RuntimeError(
                f'device="cuda" needs an NVIDIA GPU and its driver. ({error})'
            ) from None
    # We work on the default stream, between two waits for whatever streams the user has.
    with cupy.cuda.Device(number) as device, cuda.gpus[number], cupy.cuda.Stream.null:
        device.synchronize()
        try:
            yield Gpu()
        except cupy.cuda.memory.OutOfMemoryError as error:
            free, total = device.mem_info
            raise MemoryError(
                f"The GPU has too little memory: {free / 1e9:.1f} of {total / 1e9:.1f} GB are "
                f"free. Use float32, free some, or fit on the CPU. ({error})"
            ) from None
        device.synchronize()
