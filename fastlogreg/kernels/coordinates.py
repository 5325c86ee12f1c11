"""Coordinate descent on a quadratic with L1 terms and bounds."""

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
