"""Coordinate descent on a quadratic with L1 terms and bounds."""

import math

from fastlogreg.kernels.compiler import Array, index, kernel


@kernel
def coordinate_descent(
    H: Array, slope: Array, x: Array, l1: Array, lower: Array, upper: Array, sweeps: int
) -> float:
    """Move x downhill, keeping `slope` the quadratic's gradient there. Returns about the gain."""
    total = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in range(index(len(x))):
            target, shrink = x[j] - slope[j] / H[j, j], l1[j] / H[j, j]
            target = max(target - shrink, 0.0) + min(target + shrink, 0.0)
            target = min(max(target, lower[j]), upper[j])
            change = target - x[j]
            if change != 0:
                x[j] = target
                gain += H[j, j] * change * change / 2
                for other in range(index(len(x))):
                    slope[other] += change * H[j, other]
        total += gain
        if gain <= 1e-4 * total:
            break
    return total


@kernel
def hold_still(R: Array, j: int) -> None:
    """Given RᵀR = H, update R to what it would be if row and column j of H were the identity's."""
    for i in range(j + 1, len(R)):  # rotate row j into those below it
        length = math.hypot(R[i, i], R[j, i])
        cosine, sine = R[i, i] / length, R[j, i] / length
        for k in range(index(i), index(len(R))):
            R[i, k], R[j, k] = cosine * R[i, k] + sine * R[j, k], cosine * R[j, k] - sine * R[i, k]
    for i in range(len(R)):
        R[i, j] = R[j, i] = 1.0 if i == j else 0.0
