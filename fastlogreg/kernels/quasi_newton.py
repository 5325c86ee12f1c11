"""L-BFGS for two classes and an L2 penalty, from start to proof in one call.

It is the first rung of the general solver, the diagonal of the centred columns, without the
Python between passes. X is read where it lies, in any storage, by a `team` of threads.
"""

import math

from fastlogreg.kernels import storage
from fastlogreg.kernels.compiler import Array, index, kernel, loop
from fastlogreg.kernels.duality import ridge_gap
from fastlogreg.kernels.links import two_class_link
from fastlogreg.kernels.simd import total
from fastlogreg.kernels.slices import lanes, runs, scratch, tile_scratch
from fastlogreg.kernels.team import (
    IS_HELPER,
    block_size,
    invite,
    next_block,
    this_call,
    wait_for_helpers,
)
from fastlogreg.kernels.vectors import ridge_boost, through_pairs

# How many sums a pass takes of each column: Σ (p - y) x, then Σ p (1 - p) x, then Σ p (1 - p) x².
GRADIENT, MEANS, SQUARES = 1, 2, 3
SPARE = 1 + 8  # in a row of `parts`: the loss, then a cache line that keeps threads apart
MOST_TRIALS = 10


@loop
def sweep(team: Array, parts: Array, rows: Array, theta: Array, wanted: int) -> None:
    """Leaves the loss in parts[0, 0], and then the sums that are `wanted`, each as long as θ."""
    (X, y, weights, offset, centre, ones), n, blocks = rows, len(theta), len(parts)
    z, residual, curvature = tile_scratch(), tile_scratch(), tile_scratch()
    height, size = storage.plain_tile_rows(X), block_size(len(y), blocks)
    invited = invite(team, this_call())
    for turn in range(blocks):
        block = next_block(team, turn)
        if block >= blocks:
            break
        own, end = parts[block], min((block + 1) * size, len(y))
        for j in lanes(1 + wanted * n):
            own[j] = 0.0
        for first in range(block * size, end, height):
            last = min(first + height, end)
            tile, shift = storage.tile(X, first, last), offset[first:last]
            for i in runs(last - first):
                z[i] = theta[0] + (shift[i] if len(shift) else 0.0)
            storage.add_scores(tile, centre, theta[1:], z)
            sums = two_class_link(y[first:last], weights[first:last], z, residual, curvature)
            own[0] += sums[0]
            for k in range(min(wanted, MEANS)):
                out = own[1 + k * n : 1 + (k + 1) * n]
                out[0] += sums[1 + k]
                storage.add_gradient(tile, centre, curvature if k else residual, out[1:])
            if wanted == SQUARES:
                storage.add_squares(tile, centre, ones, curvature, own[2 + 2 * n : 1 + 3 * n])
    if invited != IS_HELPER:
        wait_for_helpers(team, invited)
        for other in range(1, blocks):  # in order, whichever thread summed each
            for j in lanes(1 + wanted * n):
                parts[0, j] += parts[other, j]


@loop
def dot(a: Array, b: Array) -> float:
    result = 0.0
    for j in lanes(len(a)):
        result += a[j] * b[j]
    return total(result)


@loop
def precondition(v: Array, diagonal: Array, factor: float, has_intercept: bool, out: Array) -> None:
    """out = factor · M⁻¹v. The intercept moves to make up for each column's mean.

    `diagonal` has the means and the inverses of what they leave of the diagonal. In the
    intercept's place it has 0 and the inverse of the summed curvature.
    """
    mean, inverse, slope = diagonal[0], diagonal[1], v[0]
    if not has_intercept:  # a Lagrange multiplier holds it at zero
        push, stiffness = 0.0, inverse[0]
        for j in range(index(len(v))):
            push += mean[j] * inverse[j] * v[j]
            stiffness += mean[j] * inverse[j] * mean[j]
        slope = push / stiffness
    for j in lanes(len(v)):
        out[j] = factor * inverse[j] * (v[j] - mean[j] * slope)
    out[0] = out[0] - dot(mean, out) if has_intercept else 0.0


@loop
def duality_gap(gradient: Array, bends: Array, ridge: Array, has_intercept: bool) -> float:
    """The gap of `solvers/certificate.py` at q = p + p (1 - p) δ, given Σ p (1 - p) (1, x).

    δ is Newton's step for the intercept alone, so its u is zero. It is the same for all rows, so
    u and the bound on Σ KL(q ‖ p) of `duality.move_rows` follow from the sums.
    """
    delta = -gradient[0] / bends[0] if has_intercept else 0.0
    gap = delta * delta * bends[0] / (2 - abs(delta))
    for j in range(index(1), index(len(ridge))):
        miss = gradient[j] + delta * bends[j]
        gap += ridge_gap(miss, ridge[j])
    return gap if abs(delta) < 0.5 else math.inf


@kernel
def quasi_newton(
    team: Array,
    parts: Array,
    rows: Array,
    ridge: Array,
    has_intercept: bool,
    aims: tuple[float, float],
    most_stiffness: float,
    memory: Array,
    theta: Array,
    values: Array,
) -> tuple[int, int, float]:
    """Move theta to the minimum, and record each objective in `values`.

    `aims` are the relative limits on the gap and on Newton's estimate of it, and `memory` is as
    for `through_pairs`. Returns the steps, the diagonals and the gap. That is infinite if a step
    failed, if there would be more steps than `values` holds, or if a step meets over
    `most_stiffness` times the diagonal's curvature, as it does along columns' shared factors.
    """
    n, (pairs, products, _) = len(theta), memory
    work, gaps = scratch(7, n), scratch(1, len(values))[0]
    gradient, step, trial, bends, spare = work[0], work[1], work[2], work[3], work[4]
    sums, diagonal = parts[0, 1:], work[5:]
    for j in lanes(n):
        gradient[j] = step[j] = 0.0
    steps = trials = diagonals = stored = 0
    wanted, value, slope, length, gamma = SQUARES, 0.0, 0.0, 0.0, 1.0
    while True:
        # 1. The objective and its gradient, further along the step.
        for j in lanes(n):
            trial[j] = theta[j] + length * step[j]
        sweep(team, parts, rows, trial, wanted)
        sums[0] *= has_intercept
        for j in lanes(n):
            spare[j] = ridge[j] * trial[j]
            sums[j] += spare[j]
        found = parts[0, 0] + dot(spare, trial) / 2
        if steps and length and not found <= value + 1e-4 * length * slope + 1e-14 * value:
            share, trials = slope / (slope - dot(step, sums)), trials + 1  # where the slope is 0
            length *= min(share, 0.5) if share > 0.01 else 0.01
            if trials > MOST_TRIALS:
                return steps, diagonals, math.inf
            continue
        if length:
            pair = pairs[stored % len(pairs)]
            for j in lanes(n):
                pair[0, j], pair[1, j] = trial[j] - theta[j], sums[j] - gradient[j]
            products[stored % len(pairs)], stored = dot(pair[0], pair[1]), stored + 1
        for j in lanes(n):
            theta[j], gradient[j] = trial[j], sums[j]
        steps, trials, value = steps + (length > 0 or not steps), 0, found
        values[steps - 1] = value
        if wanted >= MEANS:
            for j in lanes(n):
                bends[j] = parts[0, 1 + n :][j]
        # 2. The diagonal, at ever longer intervals.
        if wanted == SQUARES:
            diagonals += 1
            for j in range(index(n)):
                diagonal[0, j] = bends[j] / bends[0]
                diagonal[1, j] = abs(sums[index(2 * n) + j] - bends[j] * diagonal[0, j])
                spare[j] = diagonal[1, j] / ridge[j]
            boost = ridge_boost(spare[1:], float(len(rows[1])))
            for j in lanes(n):
                diagonal[1, j] = 1.0 / (diagonal[1, j] + boost * ridge[j])
            diagonal[0, 0], diagonal[1, 0] = 0.0, 1 / bends[0]
        # 3. The next step, with the diagonal scaled to the curvature that the last one met.
        if stored:
            change = pairs[(stored - 1) % len(pairs), 1]
            precondition(change, diagonal, 1.0, has_intercept, spare)
            gamma = products[(stored - 1) % len(pairs)] / dot(change, spare)
        for j in lanes(n):
            spare[j] = -gradient[j]
        through_pairs(team, spare, memory, max(0, stored - len(pairs)), stored, None, True)
        precondition(spare, diagonal, gamma, has_intercept, step)
        through_pairs(team, step, memory, max(0, stored - len(pairs)), stored, None, False)
        slope = dot(gradient, step)
        # 4. The gap. It is a proof only if this pass gave the means, and else a forecast.
        gap = duality_gap(gradient, bends, ridge, has_intercept)
        excess = max(gap / aims[0], -slope / (2 * aims[1])) / value
        least = gaps[steps - 1] = min(excess, gaps[steps - 2]) if steps > 1 else excess
        if excess <= 1 and (wanted >= MEANS or not has_intercept):
            return steps, diagonals, gap
        if excess <= 1:
            wanted, length = MEANS, 0.0
            continue
        # 5. Leave a problem that needs a better preconditioner to the general solver.
        half, to_go = steps // 2, 0.0
        if 3 * steps > len(values):
            to_go = half * math.log(least) / math.log(gaps[steps - 1 - half] / least)
        is_hopeful = steps + to_go / 2 < len(values) and gamma * most_stiffness > 1
        if not (is_hopeful and steps < len(values) and slope < 0 and value < math.inf):
            return steps, diagonals, math.inf
        is_near = has_intercept and steps > 1 and excess * excess < gaps[steps - 2]
        wanted, length = SQUARES if steps == 3**diagonals else MEANS if is_near else GRADIENT, 1.0
