"""The minimum of a quadratic with L1 terms and bounds.

Coordinate descent finds which variables sit at a kink; Newton steps on the others are not slowed
by correlation, as it is.
"""

import numpy as np
from scipy.linalg import lapack

from fastlogreg.kernels.coordinates import coordinate_descent
from fastlogreg.penalty import Kinks

MOST_ROUNDS = 40


def minimise_quadratic(H: np.ndarray, slope: np.ndarray, x: np.ndarray, kinks: Kinks) -> np.ndarray:
    """From x, where the quadratic has the gradient `slope`. H must be positive definite."""
    x, slope, total, is_polished = x.copy(), slope.copy(), 0.0, False
    for _ in range(MOST_ROUNDS):
        sweeps = 10 + len(x) // 20  # about what a factorisation costs
        gain = coordinate_descent(H, slope, x, kinks.l1, kinks.lower, kinks.upper, sweeps)
        total += gain
        if is_polished and gain <= 1e-6 * total + 1e-28:
            break
        for _ in range(MOST_ROUNDS // 4):
            if is_polished := newton_step(H, slope, x, kinks):
                break
    return x


def newton_step(H: np.ndarray, slope: np.ndarray, x: np.ndarray, kinks: Kinks) -> bool:
    """Move the variables that are at no kink, in place. Returns whether none got in the way."""
    moving = kinks.is_between(x).nonzero()[0]
    if not len(moving):
        return True
    rows, here = H[moving], x[moving]
    inner, pull = rows[:, moving], (slope + kinks.l1 * np.sign(x))[moving]
    _, step, failed = lapack.dposv(inner, -pull)
    if failed:
        return True
    lower, upper = (limit[moving] for limit in kinks.smooth_range(np.sign(x)))
    room = np.where(step == 0, np.inf, (np.where(step > 0, upper, lower) - here) / step)
    first = max(float(room.min()), 1e-30)
    # Just past the first kink always gains; bending the path at the kinks often gains more.
    shares = [1.0] if first >= 1 else np.geomspace(first * (1 + 1e-12), 1, 6)
    trials = np.clip(here + np.outer(shares, step), lower, upper)
    moves = trials - here
    best = (moves @ pull + np.einsum("ij,ij->i", moves @ inner, moves) / 2).argmin()
    x[moving] = trials[best]
    slope += moves[best] @ rows
    return first >= 1
