"""The sums of `by_rows` over a tile of a Fortran-ordered X. Vectors run down the columns.

A pass takes four columns at once, because memory delivers four streams faster than one.
"""

from fastlogreg.kernels.compiler import Array
from fastlogreg.kernels.simd import LANES, largest, maximum, total
from fastlogreg.kernels.slices import MOST_TILE_ROWS, borrowed, lanes, ones, prefetch, runs


def tile_rows(X: Array) -> int:
    return MOST_TILE_ROWS // 2 if X.shape[1] <= 4 or X.shape[1] > 200 else MOST_TILE_ROWS


def tile(X: Array, first: int, last: int) -> Array:
    return borrowed(X[first:last])


def add_scores(X: Array, centre: Array, w: Array, z: Array) -> None:
    m, n = X.shape
    quarter, stride = n // 4, X.strides[1] // X.itemsize
    apart = quarter * stride
    for a in range(quarter):
        b, c, d = a + quarter, a + 2 * quarter, a + 3 * quarter
        wa, wb, wc, wd = w[a], w[b], w[c], w[d]
        ca, cb, cc, cd = centre[a], centre[b], centre[c], centre[d]
        ahead = (
            (a + 1) * stride if a + 1 < quarter else m
        )  # the next four, or the next tile's first
        for i in lanes(m):
            prefetch(X, ahead + apart, LANES)
            prefetch(X, ahead + 2 * apart, LANES)
            prefetch(X, ahead + 3 * apart, LANES)
            ahead = prefetch(X, ahead, LANES)
            xa, xb, xc, xd = X[i, a] - ca, X[i, b] - cb, X[i, c] - cc, X[i, d] - cd
            z[i] = z[i] + wa * xa + wb * xb + wc * xc + wd * xd
    for j in range(4 * quarter, n):
        weight, middle = w[j], centre[j]
        for i in runs(m):
            z[i] += weight * (X[i, j] - middle)


def add_gradient(X: Array, centre: Array, residual: Array, dw: Array) -> None:
    m, n = X.shape
    quarter = n // 4
    for j in range(4 * quarter, n):
        slope, middle = 0.0, centre[j]
        for i in runs(m):
            slope += residual[i] * (X[i, j] - middle)
        dw[j] += total(slope)
    for a in range(quarter - 1, -1, -1):  # the columns read last are the likeliest to be in cache
        b, c, d = a + quarter, a + 2 * quarter, a + 3 * quarter
        ca, cb, cc, cd = centre[a], centre[b], centre[c], centre[d]
        ga = gb = gc = gd = 0.0
        for i in lanes(m):
            r = residual[i]
            ga, gb = ga + r * (X[i, a] - ca), gb + r * (X[i, b] - cb)
            gc, gd = gc + r * (X[i, c] - cc), gd + r * (X[i, d] - cd)
        dw[a], dw[b] = dw[a] + total(ga), dw[b] + total(gb)
        dw[c], dw[d] = dw[c] + total(gc), dw[d] + total(gd)


def add_lengths(X: Array, centre: Array, scale: Array, length: Array) -> None:
    m, n = X.shape
    for i in runs(m):
        squares = length[i]
        for j in range(n):
            x = scale[j] * (X[i, j] - centre[j])
            squares += x * x
        length[i] = squares


def add_squares(X: Array, centre: Array, scale: Array, factor: Array, out: Array) -> None:
    m, n = X.shape
    for j in range(n):
        squares, middle, unit = 0.0, centre[j], scale[j]
        for i in runs(m):
            x = unit * (X[i, j] - middle)
            squares += (factor[i] * x) * x
        out[j] += total(squares)


def write_design(X: Array, centre: Array, scale: Array, factor: Array, out: Array) -> None:
    m, n = X.shape
    for j in range(n):
        middle, unit = centre[j], scale[j]
        for i in runs(m):
            out[i, j] = factor[i] * (unit * (X[i, j] - middle))


def raise_magnitudes(X: Array, centre: Array, out: Array) -> None:
    m, n = X.shape
    for j in range(n):
        size, middle = out[j], centre[j]
        for i in runs(m):
            size = maximum(ones(i) * abs(X[i, j] - middle), size)
        out[j] = largest(size)
