"""Gradient descent on one block without leaving compiled code, where a step costs a microsecond."""

from fastlogreg.kernels.compiler import Array, kernel
from fastlogreg.kernels.passes import sweep


@kernel
def take_step(coef: Array, gradient: Array, rate: float) -> None:
    """coef -= rate · gradient. Leaves the gradient at zero for the next sweep to add to."""
    for j in range(coef.shape[1]):
        coef[0, j] -= rate * gradient[0, j]
        gradient[0, j] = 0.0


@kernel
def take_steps(
    X: Array,
    y: Array,
    weights: Array,
    offset: Array,
    centre: Array,
    coef: Array,
    gradient: Array,
    rate: float,
    losses: Array,
) -> None:
    nothing = losses[:0]
    for step in range(len(losses)):
        losses[step], _ = sweep(
            X, 0, len(y), y, weights, offset, None, centre, coef, gradient, nothing, 0.0, nothing
        )
        take_step(coef, gradient, rate)
