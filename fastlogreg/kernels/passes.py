"""One read of the rows from `start` to `stop`, a tile at a time.

A tile is the few rows that stay in cache while several loops use them. `coef` has a row per
output: the intercept, then a weight for each column of X - centre. `many` is True for softmax or
many outputs, and else None, so that only what is used is compiled.
"""

from fastlogreg.kernels import links, storage
from fastlogreg.kernels.compiler import Array, kernel, loop
from fastlogreg.kernels.simd import total
from fastlogreg.kernels.slices import runs, scratch
from fastlogreg.kernels.team import block_size, invite, next_block, this_call, wait_for_helpers


@loop
def start_scores(rows: int, offset: Array, coef: Array, z: Array) -> None:
    for k in range(len(coef)):
        for i in runs(rows):
            z[k, i] = coef[k, 0] + (offset[k, i] if len(offset) else 0.0)


@loop
def summed(rows: int, per_row: Array) -> float:
    result = 0.0
    for i in runs(rows):
        result += per_row[i]
    return total(result)


@loop
def has_weights(coef: Array) -> bool:
    for j in range(1, coef.shape[1]):
        for k in range(len(coef)):
            if coef[k, j] != 0:
                return True
    return False


@loop
def write_chances(
    tile: Array,
    place: int,
    rows: int,
    centre: Array,
    weights: Array,
    curvature: Array,
    sampling: tuple[Array, float, Array],
    length: Array,
) -> None:
    """The chance of each row being drawn, from this place on, unless `chance` is empty.

    It is (curvature + floor · weight) · |scale · (1, x - centre)|². `length` is scratch.
    """
    scale, floor, chance = sampling
    if len(chance):
        for i in runs(rows):
            length[i] = scale[0] * scale[0]
        storage.add_lengths(tile, centre, scale[1:], length)
        drawn = chance[place:]
        for i in runs(rows):
            drawn[i] = length[i] * (curvature[i] + floor * (weights[i] if len(weights) else 1.0))


@kernel
def softmax_sweep(
    X: Array,
    start: int,
    stop: int,
    y: Array,
    weights: Array,
    offset: Array,
    centre: Array,
    coef: Array,
    gradient: Array,
    sampling: tuple[Array, float, Array],
    residuals: Array | None,
) -> tuple[float, float]:
    """The summed loss and curvature. Adds to `gradient` unless empty, and fills `residuals`."""
    height = storage.tile_rows(X, coef, True)
    z, spare = scratch(len(coef), height), scratch(2, height)
    residual, curvature, length = z, spare[0], spare[1]
    loss = total_curvature = 0.0
    must_score = has_weights(coef) or not len(gradient)  # one or the other must notice a NaN
    for first in range(start, stop, height):
        last = min(first + height, stop)
        rows, tile, weight = last - first, storage.tile(X, first, last), weights[first:last]
        prepared = storage.prepared(tile, centre, coef, True)
        start_scores(rows, offset[:, first:last], coef, z)
        if must_score:
            storage.add_all_scores(prepared, centre, coef, z)
        loss += links.softmax_link(y[first:last], weight, z, residual, curvature)
        total_curvature += summed(rows, curvature)
        for k in range(len(gradient)):
            gradient[k, 0] += summed(rows, residual[k])
        if len(gradient):
            storage.add_all_gradients(prepared, centre, residual, gradient)
        if residuals is not None:
            for row in range(rows):
                for k in range(len(coef)):
                    residuals[k, first + row] = residual[k, row]
        write_chances(tile, first - start, rows, centre, weight, curvature, sampling, length)
    return loss, total_curvature


@kernel
def predict(
    X: Array,
    start: int,
    stop: int,
    offset: Array,
    many: bool | None,
    centre: Array,
    coef: Array,
    as_probabilities: bool,
    out: Array,
) -> bool:
    """Fill a row of `out` per row of X. Returns whether every score was finite."""
    height = storage.tile_rows(X, coef, many)
    z, zero_if_finite = scratch(out.shape[1], height), 0.0
    for first in range(start, stop, height):
        last = min(first + height, stop)
        rows, tile = last - first, storage.tile(X, first, last)
        start_scores(rows, offset[:, first:last], coef, z)
        storage.add_all_scores(storage.prepared(tile, centre, coef, many), centre, coef, z)
        for i in runs(rows):
            zero_if_finite += 0.0 * z[0, i]
        if as_probabilities:
            if many is None:
                links.two_class_probabilities(rows, z)
            else:
                links.softmax_probabilities(rows, z)
        for k in range(len(z)):
            for row in range(rows):
                out[first - start + row, k] = z[k, row]
    return total(zero_if_finite) == 0


@kernel
def column_sums(
    X: Array, start: int, many: bool | None, centre: Array, per_row: Array, out: Array
) -> None:
    """out[k] += Σ_i per_row[k, i] · (1, x - centre) for the row x = X[start + i]."""
    height, count = storage.tile_rows(X, out, many), per_row.shape[1]
    factor = scratch(len(out), height)
    for first in range(0, count, height):
        rows = min(height, count - first)
        tile = storage.tile(X, start + first, start + first + rows)
        for k in range(len(out)):
            given = per_row[k, first:]
            for i in runs(rows):
                factor[k, i] = given[i]
            out[k, 0] += summed(rows, factor[k])
        storage.add_all_gradients(storage.prepared(tile, centre, out, many), centre, factor, out)


@kernel
def square_sums(
    X: Array, start: int, centre: Array, scale: Array, per_row: Array, out: Array
) -> None:
    """out[k] += Σ_i per_row[k, i] · (scale · (1, x - centre))² for the row x = X[start + i]."""
    height, count = storage.plain_tile_rows(X), per_row.shape[1]
    factor = scratch(len(out), height)
    for first in range(0, count, height):
        rows = min(height, count - first)
        tile = storage.tile(X, start + first, start + first + rows)
        for k in range(len(out)):
            given = per_row[k, first:]
            for i in runs(rows):
                factor[k, i] = given[i]
            out[k, 0] += summed(rows, factor[k]) * scale[0] * scale[0]
        storage.add_all_squares(tile, centre, scale, factor, out)


@kernel
def design(X: Array, start: int, centre: Array, scale: Array, factor: Array, out: Array) -> None:
    """out[i] = factor[:, i] ⊗ (scale · (1, x - centre)) for the row x = X[start + i]."""
    tile = storage.tile(X, start, start + len(out))
    for k in range(len(factor)):
        column = k * len(scale)
        for i in range(len(out)):
            out[i, column] = factor[k, i] * scale[0]
        storage.write_design(tile, centre, scale[1:], factor[k], out[:, column + 1 :])


@kernel
def magnitudes(X: Array, start: int, stop: int, centre: Array, out: Array) -> None:
    """Raise out_j to the largest |x_ij - centre_j|."""
    height = storage.plain_tile_rows(X)
    for first in range(start, stop, height):
        storage.raise_magnitudes(storage.tile(X, first, min(first + height, stop)), centre, out)


@kernel
def sigmoid(team: Array, blocks: int, z: Array, p: Array) -> None:
    invited, size = invite(team, this_call()), block_size(len(z), blocks)
    for turn in range(blocks):
        first = size * next_block(team, turn)
        if first >= len(z):
            break
        scores, out = z[first : first + size], p[first : first + size]
        for i in runs(len(scores)):
            out[i] = links.logistic(scores[i])
    wait_for_helpers(team, invited)
