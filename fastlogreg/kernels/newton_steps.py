"""Two ways to find Newton's step for a small problem. The penalty's type picks one.

H holds the upper triangle of the Hessian if it `is_new`, and else what the last step left there.
Each way returns False if the problem needs more care.
"""

from typing import Any

import numpy as np

from fastlogreg.kernels.compiler import Array, dispatched
from fastlogreg.kernels.coordinates import coordinate_descent, is_active, newton_descent
from fastlogreg.kernels.triangles import add_product, factorise, solve

MOST_ROUNDS = 20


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
    n = len(step)
    x, slope, R = np.empty(n), np.empty(n), np.empty((n, n))
    variables, is_free = np.empty(n, np.int64), np.empty(n, np.bool_)
    for j in range(n):
        x[j], slope[j], variables[j], is_free[j] = theta[j], gradient[j], j, False
        H[j, j] = H[j, j] or 1.0  # any curvature will do for a column of zeros
        for k in range(j):
            H[j, k] = H[k, j]
    coordinate_descent(H, slope, x, nonsmooth, is_free, 3)
    for _ in range(MOST_ROUNDS):
        for j in range(n):
            is_free[j], step[j] = is_active(x, nonsmooth, j), x[j]
            for k in range(j + 1):
                R[j, k], R[k, j] = 0.0, H[j, k] if is_free[j] and is_free[k] else 1.0 * (j == k)
        if not factorise(R):
            return False
        newton_descent(H, R, variables, is_free, slope, x, nonsmooth)
        for j in range(n):
            step[j] = x[j] - step[j]
        add_product(H, step, slope)
        if not coordinate_descent(H, slope, x, nonsmooth, is_free, 1):
            break
    for j in range(n):
        step[j] = theta[j] - x[j]
    return True


@dispatched
def find_step(H: Any, is_new: Any, nonsmooth: Any, *_: Any) -> Any:
    return by_cholesky if str(nonsmooth) == "none" else by_active_set
