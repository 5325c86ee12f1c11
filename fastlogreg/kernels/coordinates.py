"""Steps towards the minimum of a quadratic with L1 terms and bounds.

`nonsmooth` is (l1, lower, upper), and `slope` is the gradient of the smooth part at x.
"""

import math

from fastlogreg.kernels.compiler import Array, index, kernel, loop
from fastlogreg.kernels.slices import scratch
from fastlogreg.kernels.triangles import hold, solve


@loop
def is_active(x: Array, nonsmooth: Array, j: int) -> bool:
    """Whether x_j is neither at a bound nor held at zero by its L1 term."""
    l1, lower, upper = nonsmooth
    return bool((x[j] != 0 or l1[j] == 0) and lower[j] < x[j] < upper[j])


@kernel
def coordinate_descent(
    H: Array, slope: Array, x: Array, nonsmooth: Array, is_skipped: Array, sweeps: int
) -> float:
    """Move x downhill, and `slope` with it. Returns about the gain."""
    l1, lower, upper = nonsmooth
    total = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in range(index(len(x))):
            target, shrink = x[j] - slope[j] / H[j, j], l1[j] / H[j, j]
            target = max(target - shrink, 0.0) + min(target + shrink, 0.0)
            target = min(max(target, lower[j]), upper[j])
            change = target - x[j]
            if change != 0 and not is_skipped[j]:
                x[j] = target
                gain += H[j, j] * change * change / 2
                for other in range(index(len(x))):
                    slope[other] += change * H[j, other]
        total += gain
        if gain <= 1e-4 * total:
            break
    return total


@kernel
def newton_descent(
    H: Array, R: Array, variables: Array, is_free: Array, slope: Array, x: Array, nonsmooth: Array
) -> float:
    """Take the free variables to their minimum, holding each that meets a kink on the way.

    R is the factor of H among `variables`. Leaves `slope` as it was, and returns about the gain.
    """
    l1, lower, upper = nonsmooth
    count, gain = len(variables), 0.0
    work = scratch(7, count)
    pull, step, room, kink, spare = work[0], work[1], work[2], work[3], work[4:]
    for k in range(count):
        pull[k] = slope[variables[k]] + math.copysign(l1[variables[k]], x[variables[k]])
    while True:
        for k in range(count):
            step[k] = -pull[k] if is_free[k] else 0.0
        solve(R, step)
        fall = 0.0
        for k in range(len(variables)):
            j = variables[k]
            kink[k] = upper[j] if step[k] > 0 else lower[j]
            if l1[j] > 0 and x[j] * step[k] < 0 and x[j] * kink[k] < 0:
                kink[k] = 0.0
            room[k] = (kink[k] - x[j]) / step[k] if abs(step[k]) > 0 else math.inf
            fall -= pull[k] * step[k]
            spare[0, k], spare[1, k], spare[2, k] = step[k], room[k], -pull[k]
        share = follow(H, variables, pull, spare[0], spare[1], spare[2])
        gain += fall * share / 2
        has_stopped = False
        for k in range(len(variables)):
            j = variables[k]
            if room[k] <= share:
                x[j], is_free[k], has_stopped = kink[k], False, True
                hold(R, k)
            elif is_free[k]:
                x[j] = min(max(x[j] + share * step[k], lower[j]), upper[j])
        if not has_stopped:
            return gain


@loop
def follow(H: Array, variables: Array, pull: Array, step: Array, room: Array, push: Array) -> float:
    """Go along a Newton step, leaving each variable behind once the share `room` of it is taken.

    `push` is H · step. Returns the share at which the quadratic stops falling, and keeps `pull`
    its gradient. Spoils the last three.
    """
    share, lowest = 0.0, 1.0
    while len(room):
        first = 0
        for k in range(len(room)):
            first = k if room[k] < room[first] else first
        end, slope, bend = min(lowest, room[first]), 0.0, 0.0
        left, step[first] = step[first], 0.0
        for k in range(len(variables)):
            j = variables[k]
            pull[k] += (end - share) * push[k]
            push[k] -= left * H[variables[first], j]
            slope += pull[k] * step[k]
            bend += push[k] * step[k]
        if end < room[first] or not (slope < 0 and bend > 0):
            return float(end)
        share, lowest, room[first] = end, end - slope / bend, math.inf
    return share
