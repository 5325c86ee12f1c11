"""The sums over a tile of a C-ordered X. Each i or j from `lanes` or `runs` is a few at once.

Memory would stand idle while a tile is worked on. So the loop for the scores asks it for the
first half of the next tile, and the loop for the gradient asks for the second half.
"""

from fastlogreg.kernels.compiler import Array, formula
from fastlogreg.kernels.simd import LANES, dot, maximum, row_sums, total
from fastlogreg.kernels.slices import (
    MOST_TILE_ROWS,
    RUN,
    borrowed,
    four_columns,
    lanes,
    prefetch,
    runs,
)

HALF_SQUARE = LANES * LANES // 2
TILE_BYTES = 2**14  # so that two tiles fit in the fastest cache
LONG_ROW = 512  # columns: the processor foresees the reads along such a row by itself


def tile_rows(X: Array) -> int:
    return RUN * max(1, min(MOST_TILE_ROWS, TILE_BYTES // (X.shape[1] * X.itemsize)) // RUN)


def tile(X: Array, first: int, last: int) -> Array:
    return borrowed(X[first:last])


@formula
def first_four(v: Array, n: int) -> tuple[float, float, float, float]:
    return v[0], v[1] if n > 1 else 0.0, v[2] if n > 2 else 0.0, v[3] if n > 3 else 0.0


def add_scores(X: Array, centre: Array, w: Array, z: Array) -> None:
    """z_i += Σ_j w_j (x_ij - centre_j)"""
    m, n = X.shape
    if n <= 4:  # a row would leave most lanes empty, so the vectors run down the columns
        (wa, wb, wc, wd), (ca, cb, cc, cd) = first_four(w, n), first_four(centre, n)
        for i in lanes(m):
            xa, xb, xc, xd = four_columns(X, i)
            z[i] = z[i] + wa * (xa - ca) + wb * (xb - cb) + wc * (xc - cc) + wd * (xd - cd)
        return
    ahead = m * n
    for i in lanes(m):
        terms = 0.0
        for j in lanes(n):
            terms += w[j] * (X[i, j] - centre[j])
            if n < LONG_ROW:
                ahead = prefetch(X, ahead, HALF_SQUARE)
        z[i] += row_sums(terms)


def add_gradient(X: Array, centre: Array, residual: Array, dw: Array) -> None:
    """dw_j += Σ_i residual_i (x_ij - centre_j)"""
    m, n = X.shape
    if n <= 4:
        ca, cb, cc, cd = first_four(centre, n)
        ga = gb = gc = gd = 0.0
        for i in lanes(m):
            (xa, xb, xc, xd), r = four_columns(X, i), residual[i]
            ga, gb = ga + r * (xa - ca), gb + r * (xb - cb)
            gc, gd = gc + r * (xc - cc), gd + r * (xd - cd)
        sums = total(ga), total(gb), total(gc), total(gd)
        for k in range(n):
            dw[k] += sums[k]
        return
    ahead = m * n * 3 // 2 if n < LONG_ROW else m * n
    for i in lanes(m):
        r = residual[i]
        for j in lanes(n):
            dw[j] += dot(r, X[i, j] - centre[j])
            ahead = prefetch(X, ahead, HALF_SQUARE)


def add_lengths(X: Array, centre: Array, scale: Array, length: Array) -> None:
    """length_i += Σ_j (scale_j (x_ij - centre_j))²"""
    m, n = X.shape
    for i in lanes(m):
        squares = 0.0
        for j in lanes(n):
            x = scale[j] * (X[i, j] - centre[j])
            squares += x * x
        length[i] += row_sums(squares)


def add_squares(X: Array, centre: Array, scale: Array, factor: Array, out: Array) -> None:
    """out_j += Σ_i factor_i (scale_j (x_ij - centre_j))²"""
    m, n = X.shape
    for j in runs(n):
        squares, middle, unit = 0.0, centre[j], scale[j]
        for i in range(m):
            x = unit * (X[i, j] - middle)
            squares += factor[i] * x * x
        out[j] += squares


def write_design(X: Array, centre: Array, scale: Array, factor: Array, out: Array) -> None:
    """out_ij = factor_i scale_j (x_ij - centre_j)"""
    m, n = X.shape
    for i in range(m):
        for j in lanes(n):
            out[i, j] = factor[i] * (scale[j] * (X[i, j] - centre[j]))


def raise_magnitudes(X: Array, centre: Array, out: Array) -> None:
    """out_j = max(out_j, max_i |x_ij - centre_j|)"""
    m, n = X.shape
    for j in runs(n):
        size, middle = out[j], centre[j]
        for i in range(m):
            size = maximum(abs(X[i, j] - middle), size)
        out[j] = size
