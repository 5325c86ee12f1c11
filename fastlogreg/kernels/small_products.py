"""Products with A, a copy of the transpose of (1, X - centre) that stays in cache.

Every inner loop runs down the rows of X, so that it is fast however few the columns are.
"""

from fastlogreg.kernels.compiler import Array, loop
from fastlogreg.kernels.simd import row_sums
from fastlogreg.kernels.slices import lanes, runs

CHUNK = 512  # rows of X that stay in a near cache while every pair of columns uses them


@loop
def scores(A: Array, theta: Array, offset: Array, z: Array) -> None:
    """z = θ · A + offset, where θ has the rows of its outputs end to end."""
    n, m = A.shape
    for k in range(len(z)):
        for i in runs(m):
            score = 0.0
            for j in range(n):
                score += theta[k * n + j] * A[j, i]
            z[k, i] = score + (offset[k, i] if len(offset) else 0.0)


@loop
def sums(A: Array, per_row: Array, out: Array) -> None:
    """out = per_row · Aᵀ, with its rows end to end."""
    n, m = A.shape
    for k in range(len(per_row)):
        for j in lanes(n):
            terms = 0.0
            for i in lanes(m):
                terms += A[j, i] * per_row[k, i]
            out[k * n :][j] = row_sums(terms)


@loop
def upper_products(A: Array, curvature: Array, H: Array) -> None:
    """The upper triangle of A · diag(curvature) · Aᵀ. Two of its rows share each load."""
    n, m = A.shape
    for a in range(n):
        for k in lanes(n):
            H[a, k] = 0.0
    for first in range(0, m, CHUNK):
        for a in range(0, n, 2):
            b, part, corner = min(a + 1, n - 1), A[a:, first:], H[:, a:]
            bend = curvature[first : first + CHUNK]
            for k in lanes(n - a):
                upper = lower = 0.0
                for i in lanes(len(bend)):
                    x = part[k, i]
                    upper += x * (bend[i] * part[0, i])
                    lower += x * (bend[i] * part[b - a, i])
                corner[a, k] += row_sums(upper)
                if b > a:
                    corner[b, k] += row_sums(lower)
