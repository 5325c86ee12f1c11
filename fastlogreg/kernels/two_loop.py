"""The two-loop recursion of L-BFGS, on flat vectors of parameters."""

from fastlogreg.kernels.compiler import Array, index, kernel, loop

STEP, CHANGE, SOLVED_CHANGE = 0, 1, 2


@loop
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(index(len(a))):
        total += a[j] * b[j]
    return total


@loop
def subtract(share: float, a: Array, b: Array) -> None:
    for j in range(index(len(a))):
        b[j] -= share * a[j]


@kernel
def quasi_newton(history: Array, count: int, now: Array, numbers: Array) -> None:
    """Turn now[SOLVED_CHANGE], the model's solve of the gradient, into the L-BFGS direction.

    `now` holds theta, the gradient and that solve; `history` is a ring of their differences from
    step to step, of which this call completes number `count - 1` and begins number `count`.
    """
    ring, bends, shares = len(history), numbers[0], numbers[1]
    newest = history[(count - 1) % ring]
    for part in range(3):
        for j in range(index(now.shape[1])):
            if count:
                newest[part, j] = now[part, j] - newest[part, j]
            history[count % ring, part, j] = now[part, j]
    gradient, direction, stretch = now[CHANGE], now[SOLVED_CHANGE], 1.0
    if count:
        bend, expected = (
            dot(newest[STEP], newest[CHANGE]),
            dot(newest[SOLVED_CHANGE], newest[CHANGE]),
        )
        is_convex = bend > 1e-300 and expected > 1e-300
        bends[(count - 1) % ring] = 1 / bend if is_convex else 0.0
        stretch = bend / expected if is_convex else 1.0
    oldest = max(0, count - ring + 1)
    for age in range(count - 1, oldest - 1, -1):
        pair = history[age % ring]
        share = shares[age % ring] = bends[age % ring] * dot(pair[STEP], gradient)
        subtract(share, pair[CHANGE], gradient)
        subtract(share, pair[SOLVED_CHANGE], direction)
    for j in range(index(len(direction))):
        direction[j] *= -stretch
    for age in range(oldest, count):
        pair = history[age % ring]
        share = shares[age % ring] + bends[age % ring] * dot(pair[CHANGE], direction)
        subtract(share, pair[STEP], direction)
