"""Gradient descent without leaving compiled code, where a step can cost under a microsecond."""

from fastlogreg.kernels.compiler import Array, kernel
from fastlogreg.kernels.two_classes import sweep


@kernel
def take_steps(
    team: Array,
    parts: Array,
    X: Array,
    y: Array,
    w: Array,
    b: float,
    dw: Array,
    rate: float,
    losses: Array,
) -> float:
    """Changes w, and returns the new b."""
    m = len(y)
    for step in range(len(losses)):
        losses[step], db, _ = sweep(team, parts, X, y, w, b, dw, m, 0, m, None, None, None, None)
        for j in range(len(w)):
            w[j] -= rate * dw[j]
        b -= rate * db
    return b
