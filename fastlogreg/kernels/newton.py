"""Newton's method for a small problem, from start to proof in one call.

`A` is the transpose of (1, X - centre), as `small_products.py` describes. `small_links.py` has
what depends on the number of classes, and `newton_steps.py` finds each step. The coefficients of
all outputs lie end to end. Empty weights are ones, and an empty offset is zeros.
"""

import math

from fastlogreg.kernels.compiler import Array, index, kernel
from fastlogreg.kernels.coordinates import is_active
from fastlogreg.kernels.duality import ROUNDING, penalty_gap
from fastlogreg.kernels.newton_steps import find_step
from fastlogreg.kernels.simd import total
from fastlogreg.kernels.slices import lanes, scratch
from fastlogreg.kernels.small_links import link, move, upper_hessian
from fastlogreg.kernels.small_products import scores, sums

MOST_HALVINGS, MOST_TRIALS = 20, 4
SAME_HESSIAN = 2e-3  # a step that gains less than this per row hardly changes the Hessian
SLOW = 0.03  # but the Hessian is renewed all the same if a step gains this share of the last


@kernel
def newton(
    A: Array,
    y: Array,
    weights: Array,
    offset: Array,
    many: bool | None,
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
    Returns the steps, the Hessians, the duality gap and its Σ KL(q ‖ p), and leaves its `u`. With
    L1 or bounds, which need two classes, `residual` is left as the weighted q - y. The gap is
    infinite if the problem needs more care: a Hessian was ill conditioned, or steps failed.
    """
    n, (outputs, m) = len(theta), residual.shape
    z, start = scratch(outputs, m), scratch(outputs, m)  # the scores now, and before the last step
    curvature, held = scratch(outputs, m), scratch(outputs, m)  # now, and in the Hessian
    H, spare = scratch(n, n), scratch(3, n)
    gradient, step, target = spare[0], spare[1], spare[2]
    steps = hessians = halvings = trials = 0
    gain, last_gain, length = math.inf, math.inf, 1.0
    while True:
        # 1. The objective. Theta has gone `length` times the last step.
        scores(A, theta, offset, z)
        value, bends = link(many, y, weights, z, residual, curvature)
        for j in range(index(n)):
            value += ridge[j] * theta[j] * theta[j] / 2
            if nonsmooth is not None:
                value += nonsmooth[0][j] * abs(theta[j])
        if steps == len(values) or halvings > MOST_HALVINGS:
            return steps, hessians, math.inf, 0.0
        # 2. Halve a step that fails. Search further along a long one, which saves Hessians.
        is_long, further = gain >= SAME_HESSIAN * bends, 0.0
        if steps and not value <= values[steps - 1] * (1 + 1e-13):
            further, halvings, trials = -length / 2, halvings + 1, MOST_TRIALS
        elif many is None and nonsmooth is None and steps and is_long and trials < MOST_TRIALS:
            slope = bend = row_slopes = row_bends = 0.0
            for i in lanes(m):
                change = (start[0, i] - z[0, i]) * (1 / length)
                row_slopes += residual[0, i] * change
                row_bends += curvature[0, i] * change * change
            for j in range(index(n)):
                slope += ridge[j] * theta[j] * step[j]
                bend += ridge[j] * step[j] * step[j]
            further = min((slope + total(row_slopes)) / (bend + total(row_bends)), length)
            further, trials = further if further > length / 10 else 0.0, trials + 1
        if further:
            for j in range(index(n)):
                theta[j] -= further * step[j]
            length += further
            continue
        values[steps], steps = value, steps + 1
        # 3. Newton's step.
        sums(A, residual, gradient)
        is_new = is_long or gain > SLOW * last_gain
        if is_new:
            held, curvature, hessians = curvature, held, hessians + 1
            upper_hessian(many, A, weights, held, H)
        for j in range(index(n)):
            gradient[j] += ridge[j] * theta[j]
            H[j, j] += ridge[j] if is_new else 0.0
        if not find_step(H, is_new, nonsmooth, theta, gradient, step):
            return steps, hessians, math.inf, 0.0
        gain, last_gain, is_done = 0.0, math.inf if is_new else gain, True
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
    # 4. The certificate, with q moved by that last step.
    scores(A, step, offset[:0], z)
    divergence = move(many, weights, held if is_new else curvature, held, z)
    sums(A, z, step)
    parts = step[:0], step[:0], step[:0]
    if nonsmooth is not None:
        parts = nonsmooth
    for j in range(n):
        pull = math.copysign(parts[0][j], theta[j]) if len(parts[0]) and theta[j] else 0.0
        miss, squares = gradient[j] + step[j] + pull, 0.0
        for i in lanes(0 if ridge[j] else m):
            term = residual[j // len(A), i] * A[j % len(A), i]
            squares += term * term
        rounding = ROUNDING * math.sqrt(total(squares)) if total(squares) < 1e300 else 0.0
        u[j] = ridge[j] * theta[j] + pull - (miss - min(max(miss, -rounding), rounding))
        gradient[j], target[j] = theta[j], u[j]  # as the matrices that `penalty_gap` takes
    gap, _ = penalty_gap(spare[:1], spare[2:], 1.0, ridge, *parts)
    for i in lanes(0 if nonsmooth is None else m):
        residual[0, i] += z[0, i]
    return steps, hessians, divergence + gap, divergence
