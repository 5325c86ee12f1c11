"""Loops over the parameters. With millions of those, each read costs as much as a pass over X."""

from fastlogreg.kernels.compiler import Array, index, kernel
from fastlogreg.kernels.elementary import scaled

STEP, SOLVED_CHANGE = 0, 1  # of the gradient
CHUNK = 512


@kernel
def remember(
    history: Array, newest: int, before: Array, now: Array, start: int, stop: int, products: Array
) -> None:
    """Write the newest pair, and multiply all pairs by the gradient and by its newest change.

    `before` and `now` each hold theta, the gradient, and the model's solve of the gradient.
    """
    old_gradient, gradient = before[1], now[1]
    for first in range(start, stop, CHUNK):
        chunk = index(first), index(min(first + CHUNK, stop))
        for part in STEP, SOLVED_CHANGE:
            old, new, vector = before[2 * part], now[2 * part], history[newest, part]
            for j in range(*chunk):
                vector[j] = new[j] - old[j]
            for pair in range(products.shape[2]):
                vector, with_gradient, with_change = history[pair, part], 0.0, 0.0
                for j in range(*chunk):
                    with_gradient += vector[j] * gradient[j]
                    with_change += vector[j] * (gradient[j] - old_gradient[j])
                products[part, 0, pair] += with_gradient
                products[part, 1, pair] += with_change


@kernel
def two_loop(
    products: Array, count: int, least_stretch: float, table: Array, shares: Array
) -> float:
    """L-BFGS's recursion, on the products alone. Fills each vector's share of the direction.

    table[part, i, j] is vector i times change j, for i no later than j. Returns the model's share.
    """
    pairs, ring = products.shape[2], table.shape[1]
    newest, oldest = count % ring, count - pairs + 1
    for i in range(pairs):
        table[STEP, i, newest] = products[STEP, 1, i]
        table[SOLVED_CHANGE, i, newest] = products[SOLVED_CHANGE, 1, i]
        table[SOLVED_CHANGE, newest, i] = products[SOLVED_CHANGE, 1, i]
    bend, expected = table[STEP, newest, newest], table[SOLVED_CHANGE, newest, newest]
    is_convex = bend > 1e-300 and expected > 1e-300
    table[STEP, newest, newest] = 1 / bend if is_convex else 0.0
    stretch = max(bend / expected, least_stretch) if is_convex else 1.0

    for age in range(count, oldest - 1, -1):
        i = age % ring
        rest = products[STEP, 0, i]
        for later in range(age + 1, count + 1):
            rest -= table[STEP, i, later % ring] * shares[SOLVED_CHANGE, later % ring]
        shares[SOLVED_CHANGE, i] = table[STEP, i, i] * rest
    for age in range(oldest, count + 1):
        i = age % ring
        reached = stretch * products[SOLVED_CHANGE, 0, i]
        for j in range(pairs):
            reached -= stretch * table[SOLVED_CHANGE, i, j] * shares[SOLVED_CHANGE, j]
        for earlier in range(oldest, age):
            reached -= table[STEP, earlier % ring, i] * shares[STEP, earlier % ring]
        shares[STEP, i] = table[STEP, i, i] * reached - shares[SOLVED_CHANGE, i]
    for i in range(pairs):
        shares[SOLVED_CHANGE, i] *= stretch
    return float(-stretch)


@kernel
def combine(
    history: Array, shares: Array, share: float, solved: Array, start: int, stop: int, out: Array
) -> None:
    for first in range(start, stop, CHUNK):
        chunk = index(first), index(min(first + CHUNK, stop))
        for j in range(*chunk):
            out[j] = share * solved[j]
        for pair in range(shares.shape[1]):
            step, change = history[pair, STEP], history[pair, SOLVED_CHANGE]
            for j in range(*chunk):
                out[j] += shares[STEP, pair] * step[j] + shares[SOLVED_CHANGE, pair] * change[j]


@kernel
def solve_diagonal(gradient: Array, mean: Array, unit: Array, loosest: Array, out: Array) -> float:
    """out = unit² · gradient, in centred columns. Returns half of |loosest · gradient|² there."""
    squares = 0.0
    for k in range(index(len(gradient))):
        shift, intercept = 0.0, gradient[k, 0]
        for j in range(index(len(mean))):
            centred = gradient[k, j] - intercept * mean[j]
            out[k, j] = scaled(centred, 0.0, unit[j]) * unit[j]
            shift += out[k, j] * mean[j]
            squares += scaled(centred, 0.0, loosest[j]) ** 2
        out[k, 0] -= shift
    return squares / 2
