"""Newton's method for a small problem, from start to proof in one call.

It has two classes. `A` is the transpose of (1, X - centre), as `small_products.py` describes, and
`newton_steps.py` finds each step. Empty weights are ones, and an empty offset is zeros.
"""

import math

from fastlogreg.kernels.compiler import Array, index, kernel, loop
from fastlogreg.kernels.coordinates import is_active
from fastlogreg.kernels.duality import MOST_LOST, ROUNDING, penalty_gap
from fastlogreg.kernels.links import two_class_link
from fastlogreg.kernels.newton_steps import find_step
from fastlogreg.kernels.simd import maximum, total, where
from fastlogreg.kernels.slices import MOST_TILE_ROWS, lanes, scratch
from fastlogreg.kernels.small_products import scores, sums, upper_hessian

MOST_HALVINGS, MOST_TRIALS = 20, 4
SAME_HESSIAN = 2e-3  # a step that gains less than this per row hardly changes the Hessian


@loop
def link(y: Array, weights: Array, z: Array, residual: Array, curvature: Array) -> Array:
    """`two_class_link` for any number of rows. Returns the sums of the loss and the curvature."""
    loss = bends = 0.0
    for first in range(0, len(y), MOST_TILE_ROWS):
        tile = slice(first, first + MOST_TILE_ROWS)
        part = two_class_link(y[tile], weights[tile], z[tile], residual[tile], curvature[tile])
        loss, bends = loss + part[0], bends + part[2]
    return loss, bends


@kernel
def newton(
    A: Array,
    y: Array,
    weights: Array,
    offset: Array,
    ridge: Array,
    nonsmooth: Array | None,
    accuracy: float,
    theta: Array,
    values: Array,
    residual: Array,
    u: Array,
) -> tuple[int, int, float, float]:
    """Move theta to the minimum, and record each objective in `values`.

    It stops once no coefficient moves by over `accuracy` (relative).
    Returns the steps, the Hessians, the duality gap and its Σ KL(q ‖ p), and leaves the weighted
    q - y in `residual`, with its `u`. The gap is infinite if the problem needs more care: a
    Hessian was ill conditioned, steps failed, or there were too many.
    """
    n, m = len(theta), len(y)
    per_row, per_column, H = scratch(4, m), scratch(3, n), scratch(n, n)
    z, start = per_row[0], per_row[1]  # the scores now, and before the last step
    curvature, held = per_row[2], per_row[3]
    gradient, step, target = per_column[0], per_column[1], per_column[2]
    steps = hessians = halvings = trials = 0
    gain, length = math.inf, 1.0
    while True:
        # 1. The objective. Theta has gone `length` times the last step.
        scores(A, theta, offset, z)
        value, bends = link(y, weights, z, residual, curvature)
        for j in range(index(n)):
            value += ridge[j] * theta[j] * theta[j] / 2
            if nonsmooth is not None:
                value += nonsmooth[0][j] * abs(theta[j])
        if steps == len(values) or halvings > MOST_HALVINGS:
            return steps, hessians, math.inf, 0.0
        # 2. Halve a step that fails. Search along a long one, which saves Hessians.
        is_long, further = gain >= SAME_HESSIAN * bends, 0.0
        if steps and not value <= values[steps - 1] * (1 + 1e-13):
            further, halvings, trials = -length / 2, halvings + 1, MOST_TRIALS
        elif nonsmooth is None and steps and is_long and trials < MOST_TRIALS:
            slope = bend = slopes = bends_along = 0.0
            for i in lanes(m):
                change = (start[i] - z[i]) * (1 / length)
                slopes += residual[i] * change
                bends_along += curvature[i] * change * change
            for j in range(index(n)):
                slope += ridge[j] * theta[j] * step[j]
                bend += ridge[j] * step[j] * step[j]
            further = min((slope + total(slopes)) / (bend + total(bends_along)), length)
            further, trials = further if further > length / 10 else 0.0, trials + 1
        if further:
            for j in range(index(n)):
                theta[j] -= further * step[j]
            length += further
            continue
        values[steps], steps = value, steps + 1
        # 3. Newton's step.
        sums(A, residual, gradient)
        for j in range(index(n)):
            gradient[j] += ridge[j] * theta[j]
        if is_long:
            hessians += 1
            for i in lanes(m):
                held[i] = curvature[i]
            upper_hessian(A, held, ridge, H)
        if not find_step(H, is_long, nonsmooth, theta, gradient, step):
            return steps, hessians, math.inf, 0.0
        gain, is_done = 0.0, True
        for j in range(index(n)):
            root, gain = H[j, j], gain + gradient[j] * step[j]
            if nonsmooth is not None:  # then H is not factorised, and zeros must be exact
                root, target[j] = math.sqrt(root), theta[j] - step[j]
                gain += nonsmooth[0][j] * (abs(theta[j]) - abs(target[j]))
                is_done &= is_active(theta, nonsmooth, j) == is_active(target, nonsmooth, j)
            is_done &= abs(step[j]) <= accuracy * (abs(theta[j]) + 0.01 / root)
        if is_done:
            break
        for j in range(index(n)):
            theta[j] -= step[j]
        z, start, length, trials = start, z, 1.0, 0
    # 4. The certificate, with q moved by that last step. Each q - p is kept below p (1 - p), so
    # q is a probability, and KL(q ‖ p) is at most (q - p)² / p (1 - p).
    scores(A, step, offset[:0], z)
    divergence = 0.0
    for i in lanes(m):
        most = MOST_LOST * curvature[i]
        z[i] = change = maximum(-maximum(z[i] * held[i], -most), -most)
        divergence += where(most > 0.0, change * (change / curvature[i]), 0.0)
    sums(A, z, step)
    parts = z[:0], z[:0], z[:0]
    if nonsmooth is not None:
        parts = nonsmooth
    for j in range(index(n)):
        pull = math.copysign(parts[0][j], theta[j]) if len(parts[0]) and theta[j] else 0.0
        miss, squares = gradient[j] + step[j] + pull, 0.0
        for i in lanes(0 if ridge[j] else m):
            term = residual[i] * A[j, i]
            squares += term * term
        rounding = ROUNDING * math.sqrt(total(squares)) if total(squares) < 1e300 else 0.0
        u[j] = ridge[j] * theta[j] + pull - (miss - min(max(miss, -rounding), rounding))
        gradient[j], target[j] = theta[j], u[j]  # as the matrices that `penalty_gap` takes
    gap, _ = penalty_gap(per_column[:1], per_column[2:], 1.0, ridge, *parts)
    for i in lanes(m):
        residual[i] += z[i]
    return steps, hessians, total(divergence) + gap, total(divergence)
