"""The loss and gradient for two classes in one read of X: the loops of `textbook`, on tiles."""

from fastlogreg.kernels import storage
from fastlogreg.kernels.compiler import Array, kernel
from fastlogreg.kernels.links import two_class_link
from fastlogreg.kernels.passes import write_chances
from fastlogreg.kernels.slices import each, lanes, optional, runs, tile_scratch
from fastlogreg.kernels.team import (
    IS_HELPER,
    block_size,
    invite,
    next_block,
    this_call,
    wait_for_helpers,
)

SPARE = 3 + 8  # in a row of `parts`: three totals, then a cache line that keeps threads apart


@kernel
def sweep(
    team: Array,
    parts: Array,
    X: Array,
    y: Array,
    w: Array,
    b: float,
    dw: Array,
    divisor: int,
    start: int,
    stop: int,
    centre: Array | None,
    weights: Array | None,
    offset: Array | None,
    sampling: tuple[Array, float, Array] | None,
) -> tuple[float, float, float]:
    """Σ loss, Σ (p - y) and Σ p (1 - p) over some rows, each over the divisor. Sets dw likewise.

    The rows are cut into a block for each row of `parts`, where its sums are left.
    """
    z, residual, curvature = tile_scratch(), tile_scratch(), tile_scratch()
    middle, n, blocks = optional(centre), len(dw), len(parts)
    height, size = storage.plain_tile_rows(X), block_size(stop - start, blocks)
    # A fit starts from zero and checks its gradient for NaN, so it can skip those scores.
    must_score = centre is None or not n
    for k in each(0, len(w)):
        if w[k] != 0:
            must_score = True
            break
    invited = invite(team, this_call())
    for turn in range(blocks):
        block = next_block(team, turn)
        if block >= blocks:
            break
        own, end = parts[block], min(start + (block + 1) * size, stop)
        for j in lanes(n):
            own[j] = 0.0
        loss = db = bend = 0.0
        for first in range(start + block * size, end, height):
            last = min(first + height, end)
            rows, tile = last - first, storage.tile(X, first, last)
            weight, shift = optional(weights)[first:last], optional(offset)[first:last]
            for i in runs(rows):
                z[i] = b + (shift[i] if len(shift) else 0.0)
            if must_score:
                storage.add_scores(tile, middle, w, z)
            sums = two_class_link(y[first:last], weight, z, residual, curvature)
            loss, db, bend = loss + sums[0], db + sums[1], bend + sums[2]
            if n:
                storage.add_gradient(tile, middle, residual, own[:n])
            if sampling is not None:
                write_chances(tile, first - start, rows, middle, weight, curvature, sampling, z)
        own[n], own[n + 1], own[n + 2] = loss, db, bend
    if invited == IS_HELPER:
        return 0.0, 0.0, 0.0
    wait_for_helpers(team, invited)
    total = parts[0]
    for other in range(1, blocks):  # in order, whichever thread summed each
        for j in lanes(n + 3):
            total[j] += parts[other, j]
    for j in lanes(n):
        dw[j] = total[j] / divisor
    return total[n] / divisor, total[n + 1] / divisor, total[n + 2] / divisor
