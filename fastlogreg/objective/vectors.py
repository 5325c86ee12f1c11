"""Arithmetic on arrays of theta's shape. With millions of parameters, it is worth the threads."""

import operator
from collections.abc import Callable

import numpy as np

from fastlogreg.sources.threads import fold, spans

LEAST_SHARED, PART = 2**19, 2**16  # parameters


def summed_over_parts(
    task: Callable[[slice], float], length: int, depth: int, n_jobs: int | None
) -> float:
    """The sum of `task` over slices of range(length). Each place has `depth` parameters."""
    if length * depth < LEAST_SHARED:
        return task(slice(0, length))
    parts = spans(length, length * depth // PART)
    return float(fold(lambda *ends: task(slice(*ends)), parts, n_jobs, operator.add))


def dot(a: np.ndarray, b: np.ndarray, n_jobs: int | None) -> float:
    a, b = a.ravel(), b.ravel()
    return summed_over_parts(lambda part: float(a[part] @ b[part]), a.size, 1, n_jobs)


def scaled(
    factor: float, v: np.ndarray, n_jobs: int | None, plus: np.ndarray | None = None
) -> np.ndarray:
    """factor · v + plus, in C order."""
    flat, added, out = v.ravel(), plus if plus is None else plus.ravel(), np.empty(v.size)

    def task(part: slice) -> float:
        np.multiply(flat[part], factor, out=out[part])
        if added is not None:
            out[part] += added[part]
        return 0.0

    summed_over_parts(task, v.size, 1, n_jobs)
    return out.reshape(v.shape)
