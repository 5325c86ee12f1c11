"""Two ways to find Newton's step for a small problem. The penalty's type picks one.

H holds the upper triangle of the Hessian if it `is_new`, and else what the last step left there.
Each way returns False if the problem needs more care.
"""

from typing import Any

import numpy as np

from fastlogreg.kernels.compiler import Array, dispatched
from fastlogreg.kernels.coordinates import coordinate_descent, is_active, newton_descent
from fastlogreg.kernels.slices import scratch
from fastlogreg.kernels.triangles import add_product, factorise, solve

MOST_ROUNDS, FIRST_SWEEPS = 20, 3


def by_cholesky(
    H: Array, is_new: bool, nonsmooth: None, theta: Array, gradient: Array, step: Array
) -> bool:
    """H becomes its own factor."""
    if is_new and not factorise(H):
        return False
    for j in range(len(step)):
        step[j] = gradient[j]
    solve(H, step)
    return True


def by_active_set(
    H: Array, is_new: bool, nonsmooth: Array, theta: Array, gradient: Array, step: Array
) -> bool:
    """The proximal step, as in `solvers/l1/quadratic.py` but with a new factor in each round."""
    n, work = len(step), scratch(2, len(step))
    x, slope, variables, masks = work[0], work[1], np.empty(n, np.int64), np.empty(2 * n, np.bool_)
    for j in range(n):
        x[j], slope[j], masks[j] = theta[j], gradient[j], False
        H[j, j] = H[j, j] or 1.0  # any curvature will do for a column of zeros
        for k in range(j if is_new else 0):
            H[j, k] = H[k, j]
    for number in range(MOST_ROUNDS):
        # After the first round, coordinate descent only lets weights enter.
        entering = coordinate_descent(H, slope, x, nonsmooth, masks, 1 if number else FIRST_SWEEPS)
        if number and not entering:
            break
        count = 0
        for j in range(n):
            variables[count], step[j], masks[n + j] = j, x[j], True
            count += is_active(x, nonsmooth, j)
        R = scratch(count, count)
        for a in range(count):
            for b in range(count):
                R[a, b] = H[variables[a], variables[b]] if b >= a else 0.0
        if not factorise(R):
            return False
        newton_descent(H, R, variables[:count], masks[n:], slope, x, nonsmooth)
        for j in range(n):
            step[j], masks[j] = x[j] - step[j], is_active(x, nonsmooth, j)
        add_product(H, step, slope)
    for j in range(n):
        step[j] = theta[j] - x[j]
    return True


@dispatched
def find_step(H: Any, is_new: Any, nonsmooth: Any, *_: Any) -> Any:
    return by_cholesky if str(nonsmooth) == "none" else by_active_set
