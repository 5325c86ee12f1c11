"""The loops that minimise a quadratic with L1 terms and bounds."""

import math

from fastlogreg.kernels.compiler import Array, index, kernel


@kernel
def coordinate_descent(
    H: Array,
    slope: Array,
    x: Array,
    l1: Array,
    lower: Array,
    upper: Array,
    chosen: Array,
    sweeps: int,
) -> float:
    """Move the chosen x downhill, keeping `slope` the gradient there. Returns about the gain."""
    total = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in chosen:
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
def add_square(R: Array, v: Array, sign: float) -> bool:
    """Update the triangle R so that RᵀR gains sign · v vᵀ. False if no such R exists. Spoils v."""
    for i in range(index(len(R))):
        if v[i] == 0:
            continue
        square = R[i, i] ** 2 + sign * v[i] ** 2
        if not square > 0:
            return False
        stretch, share = math.sqrt(square) / R[i, i], v[i] / R[i, i]
        shrink, row = 1 / stretch, R[i]
        for k in range(i, index(len(R))):
            old = row[k]
            row[k], v[k] = (old + sign * share * v[k]) * shrink, (v[k] - share * old) * shrink
    return True


@kernel
def exchange_squares(H: Array, added: Array, removed: Array) -> None:
    for j in range(index(len(H))):
        for k in range(index(len(H))):
            H[j, k] += added[j] * added[k] - removed[j] * removed[k]


@kernel
def follow(
    H: Array, variables: Array, pull: Array, step: Array, room: Array, by_room: Array
) -> float:
    """Go along a Newton step, leaving each variable behind once the share `room` of it is taken.

    Returns the share at which the quadratic stops falling, and keeps `pull` its gradient.
    """
    push, step, share = -pull, step.copy(), 0.0  # push = H · step
    for j in by_room:
        slope = bend = 0.0
        for k in range(index(len(step))):
            slope += pull[k] * step[k]
            bend += push[k] * step[k]
        lowest = share - slope / bend if slope < 0 < bend else share
        end = min(lowest, room[j]) if j != by_room[0] else room[j]
        for k in range(index(len(step))):
            pull[k] += (end - share) * push[k]
            push[k] -= step[j] * H[variables[j], variables[k]]
        share, step[j] = end, 0.0
        if end < room[j]:
            break
    return share


@kernel
def add_rows(H: Array, variables: Array, amounts: Array, total: Array) -> None:
    for j in range(index(len(variables))):
        if amounts[j] != 0:
            for k in range(index(len(total))):
                total[k] += amounts[j] * H[variables[j], k]
