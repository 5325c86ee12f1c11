"""The minimum of a quadratic with L1 terms and bounds.

Coordinate descent finds which variables sit at a kink; Newton steps on the others are not slowed
by correlation, as it is.
"""

import numpy as np
from scipy.linalg import lapack

from fastlogreg.kernels.coordinates import coordinate_descent, hold_still
from fastlogreg.penalty import Kinks

MOST_ROUNDS = 40
BENDS = np.array([1, 0.8, 0.5, 0.2, 0])  # trial steps, as powers of the share that meets a kink


def minimise_quadratic(H: np.ndarray, slope: np.ndarray, x: np.ndarray, kinks: Kinks) -> np.ndarray:
    """From x, where the quadratic has the gradient `slope`. H must be positive definite."""
    x, slope, total = x.copy(), slope.copy(), 0.0
    for polishes in range(MOST_ROUNDS):
        sweeps = 10 + len(x) // 20  # about what a factorisation costs
        gain = coordinate_descent(H, slope, x, kinks.l1, kinks.lower, kinks.upper, sweeps)
        total += gain
        if polishes and gain <= 1e-6 * total + 1e-28:
            break
        polish(H, slope, x, kinks)
    return x


def polish(H: np.ndarray, slope: np.ndarray, x: np.ndarray, kinks: Kinks) -> None:
    """Take the variables that are at no kink to their minimum, or to one on the way."""
    moving = kinks.is_between(x).nonzero()[0]
    if not len(moving):
        return
    rows, here = H[moving], x[moving]
    inner, pull = rows[:, moving], (slope + kinks.l1 * np.sign(x))[moving]
    L, failed = lapack.dpotrf(inner, lower=True)
    lower, upper = (limit[moving] for limit in kinks.smooth_range(np.sign(x)))
    is_free = np.ones(len(moving), bool)
    for _ in range(0 if failed else len(moving)):
        step = lapack.dpotrs(L, -pull * is_free, lower=True)[0]
        room = np.where(step == 0, np.inf, (np.where(step > 0, upper, lower) - here) / step)
        if (first := max(float(room.min()), 1e-30)) >= 1:
            here = np.clip(here + step, lower, upper)
            break
        # Just past the first kink always gains; bending the path at the kinks often gains more.
        shares = (first * (1 + 1e-12)) ** BENDS
        trials = np.clip(here + shares[:, None] * step, lower, upper)
        moves = trials - here
        pushes = moves @ inner
        best = (moves * (pull + pushes / 2)).sum(axis=1).argmin()
        here, pull = trials[best], pull + pushes[best]
        stopped = is_free & ((room <= shares[best]) | (here == lower) | (here == upper))
        for j in stopped.nonzero()[0]:
            hold_still(L.T, j)
        is_free &= ~stopped
    slope += (here - x[moving]) @ rows
    x[moving] = here
