"""Loops over a symmetric matrix H and an upper triangle R with RᵀR = H."""

import math

from fastlogreg.kernels.compiler import Array, index, kernel, loop
from fastlogreg.kernels.slices import runs, scratch


@kernel
def add_square(R: Array, v: Array, sign: float) -> bool:
    """Update R so that RᵀR gains sign · v vᵀ. False if no such R exists. Spoils v."""
    for i in range(index(len(R))):
        if v[i] == 0:
            continue
        square = R[i, i] ** 2 + sign * v[i] ** 2
        if not square > 0:
            return False
        share, shrink = v[i] / R[i, i], R[i, i] / math.sqrt(square)
        for k in range(i, index(len(R))):
            old = R[i, k]
            R[i, k], v[k] = (old + sign * share * v[k]) * shrink, (v[k] - share * old) * shrink
    return True


@kernel
def hold(R: Array, j: int) -> None:
    """Update R to what it would be if row and column j of H were the identity's."""
    row = scratch(1, len(R))[0]
    for k in range(len(R)):
        row[k] = R[j, k]
        R[j, k] = R[k, j] = 0.0
    R[j, j], row[j] = 1.0, 0.0
    add_square(R, row, 1.0)


@loop
def factorise(H: Array) -> bool:
    """Cholesky's method, in place on the upper triangle. False unless H is well conditioned."""
    for i in range(len(H)):
        square, corner = H[i, i], H[:, i:]
        for k in runs(len(H) - i):
            left = corner[i, k]
            for j in range(i):
                left -= corner[j, 0] * corner[j, k]
            corner[i, k] = left
        if not (H[i, i] > 1e-6 * square and 1e-200 < H[i, i] < 1e200):
            return False
        inverse = 1 / math.sqrt(H[i, i])
        for k in runs(len(H) - i):
            corner[i, k] *= inverse
    return True


@loop
def solve(R: Array, v: Array) -> None:
    """v = H⁻¹ · v"""
    for i in range(index(len(R))):
        solved = v[i] = v[i] / R[i, i]
        for k in range(i + index(1), index(len(R))):
            v[k] -= solved * R[i, k]
    for i in range(len(R) - 1, -1, -1):
        known = 0.0
        for k in range(index(i + 1), index(len(R))):
            known += R[i, k] * v[k]
        v[i] = (v[i] - known) / R[i, i]


@kernel
def exchange_squares(H: Array, added: Array, removed: Array) -> None:
    for j in range(index(len(H))):
        for k in range(index(len(H))):
            H[j, k] += added[j] * added[k] - removed[j] * removed[k]


@kernel
def add_product(H: Array, v: Array, total: Array) -> None:
    """total += H · v, reading only the rows where v is not zero."""
    for j in range(index(len(H))):
        if v[j] != 0:
            for k in range(index(len(H))):
                total[k] += v[j] * H[j, k]
