"""The sums for many outputs over dense X, as matrix products of a centred copy of each tile.

They are bound by arithmetic rather than by memory, which is what BLAS is best at. The copy has
the type of the coefficients, so float32 coefficients make a pass that is rougher and twice as fast.
"""

from typing import NamedTuple

import numpy as np

from fastlogreg.kernels.compiler import Array
from fastlogreg.kernels.simd import LANES, where
from fastlogreg.kernels.slices import RUN, lanes, prefetch, runs, scratch_like

SMALL_PRODUCT = 10**6  # multiplications: up to here OpenBLAS does not repack its arguments
MOST_SCORES = 1200  # in a tile of long rows: it is slower with more
CACHED_CELLS = 14_000 * LANES  # processors with wider vectors have larger caches too
AHEAD = 1024  # cells of X to prefetch by


class Centred(NamedTuple):
    values: Array  # each row has a zero in the intercept's place, then x - centre


def tile_rows(X: Array, coef: Array, many: bool) -> int:
    rows = SMALL_PRODUCT // coef.size
    if rows < 32:
        rows = 2**18 // coef.shape[1]
    elif X.flags.c_contiguous and X.shape[1] >= 32:
        rows = min(rows, MOST_SCORES // len(coef))
    rows = min(rows, max(CACHED_CELLS // coef.shape[1], len(coef)))  # each tile reads all of coef
    return RUN * max(1, min(rows, 256) // RUN)


def centred_rows(X: Array, centre: Array, coef: Array, many: bool) -> Centred:
    m, n = X.shape
    out = scratch_like(coef, m, n + 1)
    for i in range(m):
        out[i, 0], row, ahead = 0, out[i, 1:], i * n + AHEAD
        for j in lanes(n):
            row[j] = X[i, j] - centre[j]
            ahead = prefetch(X, ahead, LANES)
    return Centred(out)


def centred_columns(X: Array, centre: Array, coef: Array, many: bool) -> Centred:
    m, n = X.shape
    out = scratch_like(coef, n + 1, m)
    for i in runs(m):
        out[0, i] = 0.0
    for j in range(n):
        for i in runs(m):
            out[j + 1, i] = X[i, j] - centre[j]
    return Centred(out.T)


def add_scores(X: Centred, centre: Array, coef: Array, z: Array) -> None:
    scores = np.dot(coef, X.values.T, scratch_like(coef, len(coef), len(X.values)))
    for k in range(len(coef)):
        for i in runs(len(X.values)):
            z[k, i] += scores[k, i]


def add_gradients(X: Centred, centre: Array, residual: Array, out: Array) -> None:
    factors = scratch_like(X.values, len(out), len(X.values))
    # Numbers that float32 can only hold as subnormals would slow the product many times.
    least = 1e-25 if factors.itemsize == 4 else 0.0
    for k in range(len(out)):
        for i in runs(len(X.values)):
            factors[k, i] = where(abs(residual[k, i]) < least, 0.0, residual[k, i])
    sums = np.dot(factors, X.values, scratch_like(factors, len(out), out.shape[1]))
    for k in range(len(out)):
        for j in runs(out.shape[1]):
            out[k, j] += sums[k, j]
