"""L-BFGS: exact gradients correct a preconditioner along the steps already taken.

Each step s, with its change y of the gradient, updates the inverse Hessian to
H ← (I - s yᵀ / sᵀy) H (I - y sᵀ / sᵀy) + s sᵀ / sᵀy. The two-loop recursion applies the last few
such updates to a vector, without forming a matrix (Liu and Nocedal, 1989).
"""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from fastlogreg.kernels.vectors import differences, through_pairs
from fastlogreg.objective.objective import Point
from fastlogreg.objective.vectors import dot, scaled
from fastlogreg.solvers.preconditioners.base import Preconditioner
from fastlogreg.sources.block_sizes import blocks_for
from fastlogreg.sources.threads import fold, together

LEAST_BLOCK, MOST_BLOCKS = 2**14, 256  # parameters in a thread's share of a vector, and shares


def memory_for(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `through_pairs` takes it. With very many parameters, each pair costs as much as a pass."""
    count = 10 if size < 2**13 else 5 if size < 2**20 else 3
    blocks = min(size // LEAST_BLOCK, MOST_BLOCKS) or 1
    return np.empty((count, 2, size)), np.empty(count), np.empty(count + blocks)


class LBFGS:
    def __init__(self, size: int, n_jobs: int | None) -> None:
        self.size, self.n_jobs = size, n_jobs
        self.memory: tuple[np.ndarray, ...] = ()  # allocated at the first pair
        self.start = self.stop = 0  # the numbers of the pairs in use
        self.solve: Callable[[np.ndarray], np.ndarray] | None = None
        self.uses, self.gamma = 0, 1.0
        self.last: Point | None = None

    @property
    def is_empty(self) -> bool:
        return self.start == self.stop

    def forget(self) -> None:
        self.start = self.stop

    def observe(self, point: Point) -> None:
        if self.last and self.last is not point:
            pairs, products, _ = self.memory = self.memory or memory_for(self.size)
            old, new = ((at.theta.ravel(), at.gradient.ravel()) for at in (self.last, point))
            task = partial(differences, old, new, pairs[slot := self.stop % len(pairs)])
            products[slot] = fold(task, blocks_for(self.size, 3), self.n_jobs, operator.add)
            self.start, self.stop = max(self.start, self.stop + 1 - len(pairs)), self.stop + 1
        self.last = point

    def direction(
        self,
        gradient: np.ndarray,
        solve: Callable[[np.ndarray], np.ndarray],
        mask: np.ndarray | None = None,
    ) -> np.ndarray:
        """-H · gradient, where H began as `solve`. With a mask, among those parameters alone."""
        v = scaled(-1.0, gradient, self.n_jobs)
        if self.is_empty:
            return solve(v)
        pairs, products, spare = self.memory
        threads = len(spare) - len(pairs), 3 * self.size * len(pairs), self.n_jobs
        given = self.memory, self.start, self.stop, mask if mask is None else mask.ravel()
        together(through_pairs, *threads, v.ravel(), *given, True)
        slots = (number % len(pairs) for number in reversed(range(self.start, self.stop)))
        if (slot := next((slot for slot in slots if products[slot] > 1e-300), None)) is None:
            return solve(v)
        # The preconditioner is rescaled to the curvature that the last step met. That costs a
        # solve and changes slowly, so after its first few steps it is not done every time.
        self.uses, self.solve = self.uses + 1 if solve == self.solve else 0, solve
        if self.uses < 3 or self.uses % 3 == 0:
            y = pairs[slot, 1].reshape(v.shape)
            y = y if mask is None else y * mask
            expected = dot(y, solve(y), self.n_jobs)
            self.gamma = products[slot] / expected if expected > 1e-300 else 1.0
        v = solve(v)  # which frees the old v before the next array is made
        v = scaled(self.gamma, v, self.n_jobs)
        together(through_pairs, *threads, v.ravel(), *given, False)
        return v


def discriminant_stretch(explained: float) -> float:
    """Newton's step from w = 0 is a least-squares fit, and too short.

    Dividing it by 1 - R² gives the linear discriminant, which is usually much nearer.
    """
    return 1 / (1 - explained) if 0 < explained < 0.75 else 1.0


class QuasiNewton:
    """Steps for a smooth objective."""

    def __init__(self, hessian: Preconditioner, memory: LBFGS, stretches: bool = False) -> None:
        self.hessian, self.memory, self.stretches = hessian, memory, stretches

    def direction(self, point: Point) -> np.ndarray:
        self.memory.observe(point)
        direction = self.memory.direction(point.gradient, self.hessian.solve)
        if self.stretches and not point.theta[:, 1:].any():
            rows = self.hessian.curvature.objective
            gain = -np.vdot(point.gradient, direction) / (len(rows.class_weights) - 1)
            direction *= discriminant_stretch(gain / rows.weight)
        return direction
