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
def add(share: float, a: Array, total: Array) -> None:
    for j in range(index(len(a))):
        total[j] += share * a[j]


@kernel
def quasi_newton(
    history: Array,
    count: int,
    before: Array,
    now: Array,
    least_stretch: float,
    numbers: Array,
    direction: Array,
) -> None:
    """Record step number `count` in the ring `history`, and write the next direction.

    `before` and `now` each hold theta, the gradient, and the model's solve of the gradient.
    """
    ring, bends, shares = len(history), numbers[0], numbers[1]
    newest = history[count % ring]
    for part in range(3):
        old, new = before[part], now[part]
        for j in range(index(len(direction))):
            newest[part, j] = new[j] - old[j]
    bend, expected = dot(newest[STEP], newest[CHANGE]), dot(newest[SOLVED_CHANGE], newest[CHANGE])
    is_convex = bend > 1e-300 and expected > 1e-300
    bends[count % ring] = 1 / bend if is_convex else 0.0
    stretch = max(bend / expected, least_stretch) if is_convex else 1.0

    oldest, gradient, solved = max(0, count - ring + 1), now[1], now[2]
    for j in range(index(len(direction))):
        direction[j] = gradient[j]
    for age in range(count, oldest - 1, -1):  # `direction` serves as the remaining gradient
        pair = history[age % ring]
        shares[age % ring] = bends[age % ring] * dot(pair[STEP], direction)
        if age > oldest:
            add(-shares[age % ring], pair[CHANGE], direction)
    for j in range(index(len(direction))):
        direction[j] = -stretch * solved[j]
    for age in range(oldest, count + 1):
        add(stretch * shares[age % ring], history[age % ring, SOLVED_CHANGE], direction)
    for age in range(oldest, count + 1):
        pair = history[age % ring]
        share = shares[age % ring] + bends[age % ring] * dot(pair[CHANGE], direction)
        add(-share, pair[STEP], direction)
