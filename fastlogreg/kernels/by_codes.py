"""The sums over a table: numeric columns, then indicators that are stored as one code per category.

A row's code is the number of the one indicator that is 1. A code past the last column means none.
Indicators have a centre of zero.
"""

from typing import NamedTuple

from fastlogreg.kernels import by_columns
from fastlogreg.kernels.compiler import Array, index, loop
from fastlogreg.kernels.slices import borrowed

add_number_scores = loop(by_columns.add_scores)
add_number_gradient = loop(by_columns.add_gradient)
add_number_lengths = loop(by_columns.add_lengths)
add_number_squares = loop(by_columns.add_squares)
write_number_design = loop(by_columns.write_design)
raise_number_magnitudes = loop(by_columns.raise_magnitudes)


class Columns(NamedTuple):
    numbers: Array  # (numeric columns, rows)
    codes: Array  # (categories, rows)


def tile_rows(X: Columns) -> int:
    return 1024


def tile(X: Columns, first: int, last: int) -> Columns:
    return borrowed(Columns(X.numbers[:, first:last], X.codes[:, first:last]))


def add_scores(X: Columns, centre: Array, w: Array, z: Array) -> None:
    add_number_scores(X.numbers.T, centre, w, z)
    (categories, m), last = X.codes.shape, index(len(w) - 1)
    for c in range(categories):
        for i in range(m):
            j = index(X.codes[c, i])
            z[i] += w[min(j, last)] * (j <= last)  # a branch would be slower


def add_gradient(X: Columns, centre: Array, residual: Array, dw: Array) -> None:
    add_number_gradient(X.numbers.T, centre, residual, dw)
    (categories, m), last = X.codes.shape, index(len(dw) - 1)
    for i in range(m):  # a category's next row may have to wait for the same sum
        for c in range(categories):
            j = index(X.codes[c, i])
            dw[min(j, last)] += residual[i] * (j <= last)


def add_lengths(X: Columns, centre: Array, scale: Array, length: Array) -> None:
    add_number_lengths(X.numbers.T, centre, scale, length)
    (categories, m), last = X.codes.shape, index(len(scale) - 1)
    for c in range(categories):
        for i in range(m):
            j = index(X.codes[c, i])
            length[i] += (scale[min(j, last)] if j <= last else 0.0) ** 2


def add_squares(X: Columns, centre: Array, scale: Array, factor: Array, out: Array) -> None:
    add_number_squares(X.numbers.T, centre, scale, factor, out)
    categories, m = X.codes.shape
    for i in range(m):
        for c in range(categories):
            j = index(X.codes[c, i])
            if j < index(len(out)):
                out[j] += factor[i] * scale[j] ** 2


def write_design(X: Columns, centre: Array, scale: Array, factor: Array, out: Array) -> None:
    """`out` must come as zeros."""
    write_number_design(X.numbers.T, centre, scale, factor, out)
    categories, m = X.codes.shape
    for c in range(categories):
        for i in range(m):
            j = index(X.codes[c, i])
            if j < index(len(scale)):
                out[i, j] = factor[i] * scale[j]


def raise_magnitudes(X: Columns, centre: Array, out: Array) -> None:
    raise_number_magnitudes(X.numbers.T, centre, out)
    categories, m = X.codes.shape
    for c in range(categories):
        for i in range(m):
            j = index(X.codes[c, i])
            if j < index(len(out)):
                out[j] = 1.0
