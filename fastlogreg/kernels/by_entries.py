"""The sums of `by_rows` over the stored entries of a CSR matrix, for a centre of zero.

A row's entries may come in any order, and a repeated column counts as the sum of its entries.
Reads all over the weights keep the processor from foreseeing any read, so these loops prefetch.
"""

from typing import NamedTuple

import numpy as np

from fastlogreg.kernels.compiler import Array, formula, index, kernel
from fastlogreg.kernels.elementary import scaled
from fastlogreg.kernels.simd import LANES, maximum, total
from fastlogreg.kernels.slices import RUN, borrowed, each, prefetch, ragged, take

ENTRIES_AHEAD, WEIGHTS_AHEAD = 512, 96  # both in entries
MOST_CACHED = 2**18  # weights: more than this are worth prefetching


class Csr(NamedTuple):
    data: Array
    indices: Array
    indptr: Array


@formula
def later_column(X: Csr, e: int, ahead: int) -> np.int64:
    return np.int64(X.indices[min(e + index(ahead), index(len(X.indices) - 1))])


@formula
def prefetch_entries(X: Csr, e: int) -> None:
    prefetch(X.data, np.int64(e) + ENTRIES_AHEAD, 1)
    prefetch(X.indices, np.int64(e) + ENTRIES_AHEAD, 1)


@formula
def row(X: Csr, i: int, w: Array) -> tuple[int, int]:
    """Where a row's entries begin and end. Prefetches from w for as many later entries."""
    begin, end = X.indptr[i], X.indptr[i + 1]
    if len(w) > MOST_CACHED:
        for e in each(begin, end):
            prefetch(w, later_column(X, e, WEIGHTS_AHEAD), 1)
    return begin, end


def tile_rows(X: Csr) -> int:
    return RUN * max(1, min(512, 2**13 * len(X.indptr) // (len(X.data) + 1)) // RUN)


def tile(X: Csr, first: int, last: int) -> Csr:
    return borrowed(Csr(X.data, X.indices, X.indptr[first : last + 1]))


def add_scores(X: Csr, centre: Array, w: Array, z: Array) -> None:
    for i in range(len(X.indptr) - 1):
        score, place = 0.0, np.int64(X.indptr[i])
        for e in ragged(*row(X, i, w)):
            prefetch_entries(X, place)
            score += take(X.indices, e, w) * X.data[e]
            place += LANES
        z[i] += total(score)


def add_gradient(X: Csr, centre: Array, residual: Array, dw: Array) -> None:
    for i in range(len(X.indptr) - 1):
        r = residual[i]
        for e in each(*row(X, i, dw)):
            dw[X.indices[e]] += r * X.data[e]


def add_lengths(X: Csr, centre: Array, scale: Array, length: Array) -> None:
    for i in range(len(X.indptr) - 1):
        squares = 0.0
        for e in ragged(*row(X, i, scale)):
            x = take(X.indices, e, scale) * X.data[e]
            squares += x * x
        length[i] += total(squares)


def add_squares(X: Csr, centre: Array, scale: Array, factor: Array, out: Array) -> None:
    for i in range(len(X.indptr) - 1):
        f, _ = factor[i], row(X, i, scale)
        for e in each(*row(X, i, out)):
            prefetch_entries(X, e)
            j = X.indices[e]
            out[j] += f * scaled(X.data[e], 0.0, scale[j]) ** 2


def write_design(X: Csr, centre: Array, scale: Array, factor: Array, out: Array) -> None:
    """`out` must come as zeros."""
    for i in range(len(X.indptr) - 1):
        for e in each(X.indptr[i], X.indptr[i + 1]):
            j = X.indices[e]
            out[i, j] += factor[i] * scaled(X.data[e], 0.0, scale[j])


def raise_magnitudes(X: Csr, centre: Array, out: Array) -> None:
    for e in each(X.indptr[0], X.indptr[-1]):
        prefetch_entries(X, e)
        if len(out) > MOST_CACHED:
            prefetch(out, later_column(X, e, WEIGHTS_AHEAD), 1)
        j = X.indices[e]
        out[j] = maximum(abs(X.data[e]), out[j])


@kernel
def half_gram(X: Csr, start: int, scale: Array, factor: Array, half: Array) -> None:
    """Add to `half` so that half + halfᵀ gains DᵀD of the design D: each pair is visited once."""
    width, longest = index(len(scale)), 0
    for i in range(start, start + factor.shape[1]):
        longest = max(longest, int(np.int64(X.indptr[i + 1] - X.indptr[i])))
    x, places = np.empty(longest + 1), np.empty(longest + 1, np.uint64)
    x[0], places[0] = scale[0], 0
    for i in range(factor.shape[1]):
        count = 1
        for e in each(X.indptr[start + i], X.indptr[start + i + 1]):
            places[count] = X.indices[e] + index(1)
            x[count] = scaled(X.data[e], 0.0, scale[places[count]])
            count += 1
        for k in each(0, len(factor)):
            for other in each(0, len(factor)):
                weight, top, left = factor[k, i] * factor[other, i], k * width, other * width
                for a in each(0, count):
                    j, share = top + places[a], weight * x[a]
                    half[j, left + places[a]] += share * x[a] / 2
                    for b in each(0, a):
                        half[j, left + places[b]] += share * x[b]


@kernel
def find_entries(X: Csr, start: int, is_wanted: Array, found: Array, ends: Array) -> None:
    """List the entries of the wanted columns, and how many there are by the end of each row."""
    count = index(0)
    for i in range(len(ends)):
        for e in each(X.indptr[start + i], X.indptr[start + i + 1]):
            found[count] = e  # written either way: a branch is slower
            count += index(is_wanted[X.indices[e]])
        ends[i] = count


@kernel
def copy_entries(X: Csr, found: Array, renumbered: Array, data: Array, indices: Array) -> None:
    for k in each(0, len(data)):
        data[k], indices[k] = X.data[found[k]], renumbered[X.indices[found[k]]]
