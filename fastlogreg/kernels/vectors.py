"""Loops over the parameters. With millions of those, each read costs as much as a pass over X."""

import numpy as np

from fastlogreg.kernels.compiler import Array, index, kernel, loop
from fastlogreg.kernels.team import (
    IS_HELPER,
    block_size,
    invite,
    next_block,
    this_call,
    wait_for_helpers,
)

CHUNK = 512  # parameters that stay in cache while each direction uses them
LEAST_BOOST, WIDE_BOOST, OUTLYING = 2, 5, 30  # see `ridge_boost`


@loop
def add_then_dot(
    team: Array, dots: Array, v: Array, share: float, added: Array, other: Array, mask: Array | None
) -> float:
    """v += share · added, and returns v · other, both only where the mask allows.

    `dots` has a place for each block.
    """
    invited, size = invite(team, this_call()), block_size(len(v), len(dots))
    for turn in range(len(dots)):
        block, dot = next_block(team, turn), 0.0
        if block >= len(dots):
            break
        for j in range(index(block * size), index(min((block + 1) * size, len(v)))):
            counts = 1.0 if mask is None else 1.0 * mask[j]
            v[j] += counts * share * added[j]
            dot += counts * v[j] * other[j]
        dots[block] = dot
    wait_for_helpers(team, invited)
    dot = 0.0
    for block in range(0 if invited == IS_HELPER else len(dots)):
        dot += dots[block]
    return dot


@kernel
def through_pairs(
    team: Array, v: Array, memory: Array, start: int, stop: int, mask: Array | None, is_first: bool
) -> None:
    """Apply the first or the second loop of L-BFGS's two-loop recursion to v.

    `memory` has a ring of pairs (s, y), of which those numbered `start` to `stop` are in use,
    then each one's sᵀy, and then scratch: a number for each pair and for each block of v.
    Each update of v also finds the product that the next one needs.
    """
    pairs, products, spare = memory
    alphas, dots = spare[: len(pairs)], spare[len(pairs) :]
    team, share, added = team if len(dots) > 1 else team[:0], 0.0, pairs[start % len(pairs), 0]
    for turn in range(stop - start + 1 if stop > start else 0):
        k = (stop - 1 - turn if is_first else start + turn) % len(pairs)
        is_over = turn == stop - start
        if mask is not None and is_first and not is_over:
            products[k] = add_then_dot(team, dots, pairs[k, 0], 0.0, added, pairs[k, 1], mask)
        if is_over or products[k] > 1e-300:
            other = added if is_over else pairs[k, 0 if is_first else 1]
            dot = add_then_dot(team, dots, v, share, added, other, mask) / products[k]
            if is_first and not is_over:
                alphas[k] = dot
            share, added = -dot if is_first else alphas[k] - dot, pairs[k, 1 if is_first else 0]


@kernel
def ridge_boost(stiffness: Array, rows: float) -> float:
    """How many times the ridge counts in a diagonal, given each column's curvature over its ridge.

    With more columns than rows, most directions change no score and have only the ridge's
    curvature. An uneven diagonal sends steps far along them, and the way back is slow. So the
    ridge is raised towards H's mean eigenvalue, without its longest columns, which evens it out.
    """
    usual, count = 1.0, 0
    for _ in range(5):  # rising to the mean, each counted as at most OUTLYING times the mean
        whole, count = 0.0, 0
        for j in range(index(len(stiffness))):
            counts = 0 < stiffness[j] < np.inf
            whole += min(stiffness[j], OUTLYING * usual) if counts else 0.0
            count += counts
        usual = whole / count
    return LEAST_BOOST + (WIDE_BOOST * (count / rows - 1) * usual if count > rows else 0.0)


@kernel
def differences(old: Array, new: Array, out: Array, start: int, stop: int) -> float:
    """Each holds two vectors. out = new - old. Returns the product of out's two."""
    dot = 0.0
    for j in range(index(start), index(stop)):
        out[0, j], out[1, j] = new[0][j] - old[0][j], new[1][j] - old[1][j]
        dot += out[0, j] * out[1, j]
    return dot


@kernel
def eliminate(
    g: Array, unit: Array, W: Array, a: Array, is_centred: bool, out: Array, start: int, stop: int
) -> Array:
    """For each output: t = unit · g - Wᵀa, and out = unit · t. Returns W t.

    If `is_centred`, each column of `out` then loses its mean.
    """
    outputs, count, _ = W.shape
    sums, t = np.zeros((outputs, count)), np.empty(CHUNK)
    for first in range(index(start), index(stop), index(CHUNK)):
        length, mean = min(index(CHUNK), index(stop) - first), np.zeros(CHUNK if is_centred else 0)
        for k in range(outputs):
            for j in range(length):
                t[j] = unit[k, first + j] * g[k, first + j]
            for d in range(count):
                share = a[k, d]
                for j in range(length):
                    t[j] -= share * W[k, d, first + j]
            for d in range(count):
                dot = 0.0
                for j in range(length):
                    dot += W[k, d, first + j] * t[j]
                sums[k, d] += dot
            for j in range(length):
                out[k, first + j] = unit[k, first + j] * t[j]
            for j in range(length if is_centred else index(0)):
                mean[j] += out[k, first + j] * (1 / outputs)
        for k in range(outputs if is_centred else 0):
            for j in range(length):
                out[k, first + j] -= mean[j]
    return sums
