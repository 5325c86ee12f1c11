"""The parts of `newton.py` that differ between two classes and many. The type of `many` picks.

Per-row arrays have a row for each output. `curvature` is weight · p (1 - p) for two classes, and
p itself for many, from which their Hessian follows.
"""

import math
from typing import Any

from fastlogreg.kernels import links
from fastlogreg.kernels.compiler import Array, dispatched
from fastlogreg.kernels.duality import MOST_LOST
from fastlogreg.kernels.simd import maximum, total, where
from fastlogreg.kernels.slices import MOST_TILE_ROWS, lanes, ones, scratch
from fastlogreg.kernels.small_products import upper_products


def two_class_link(
    many: None, y: Array, weights: Array, z: Array, residual: Array, curvature: Array
) -> tuple[float, float]:
    """Returns the sums of the loss and the curvature."""
    loss = bends = 0.0
    for first in range(0, len(y), MOST_TILE_ROWS):
        at = slice(first, first + MOST_TILE_ROWS)
        part = links.two_class_link(y[at], weights[at], z[0, at], residual[0, at], curvature[0, at])
        loss, bends = loss + part[0], bends + part[2]
    return loss, bends


def softmax_link(
    many: bool, y: Array, weights: Array, z: Array, residual: Array, p: Array
) -> tuple[float, float]:
    loss, bends = links.softmax_link(y, weights, z, residual, p[0]), 0.0
    for i in lanes(len(y)):
        bends += p[0, i]
        for k in range(len(z)):
            p[k, i] = z[k, i]
    links.softmax_probabilities(len(y), p)
    return loss, total(bends)


def two_class_hessian(many: None, A: Array, weights: Array, curvature: Array, H: Array) -> None:
    """The upper triangle of the loss's Hessian."""
    upper_products(A, curvature[0], H)


def softmax_hessian(many: bool, A: Array, weights: Array, p: Array, H: Array) -> None:
    """Block (k, l) is -Σ p_k p_l x xᵀ, and each row of blocks sums to zero.

    Then H is singular along a shift of all classes, which no step has any part of. Adding the same
    to every block gives that shift a curvature, and leaves the steps as they were.
    """
    (n, m), classes = A.shape, len(p)
    pair, block = scratch(1, m)[0], scratch(n, n)
    for a in range(len(H)):
        for b in lanes(len(H)):
            H[a, b] = 0.0
    for k in range(classes):
        for other in range(k):
            for i in lanes(m):
                pair[i] = (weights[i] if len(weights) else ones(i)) * p[k, i] * p[other, i]
            upper_products(A, pair, block)
            for a in range(n):
                for c in range(n):
                    product = block[min(a, c), max(a, c)]
                    H[other * n + a, k * n + c] = -product
                    H[other * n + a, other * n + c] += product
                    H[k * n + a, k * n + c] += product
    for a in range(n):
        usual = 0.0
        for k in range(classes):
            usual += H[k * n + a, k * n + a] / (classes * classes)
        for k in range(classes):
            for other in range(k + 1):
                H[other * n + a, k * n + a] += usual


def two_class_move(many: None, weights: Array, curvature: Array, held: Array, dz: Array) -> float:
    """Turn dz into the weighted q - p that a step of -dz predicts, by the curvature `held`.

    Each |q - p| is kept below p (1 - p), so q is a probability. Returns Σ (q - p)² / p over both
    classes, which is at least Σ KL(q ‖ p).
    """
    divergence = 0.0
    for i in lanes(dz.shape[1]):
        most = MOST_LOST * curvature[0, i]
        dz[0, i] = change = maximum(-maximum(dz[0, i] * held[0, i], -most), -most)
        divergence += where(most > 0.0, change * (change / curvature[0, i]), 0.0)
    return total(divergence)


def softmax_move(many: bool, weights: Array, p: Array, held: Array, dz: Array) -> float:
    """The divergence is infinite if some q would not be a probability."""
    divergence = 0.0
    for i in lanes(dz.shape[1]):
        weight, mean, shift, top = weights[i] if len(weights) else ones(i), 0.0, 0.0, 0.0
        for k in range(len(p)):  # the likeliest class's change would otherwise cancel
            shift, top = where(held[k, i] > top, dz[k, i], shift), maximum(held[k, i], top)
        for k in range(len(p)):
            mean += held[k, i] * (dz[k, i] - shift)
        for k in range(len(p)):
            change = held[k, i] * (mean - (dz[k, i] - shift))
            term = where(p[k, i] > 0.0, weight * change * (change / p[k, i]), 0.0)
            divergence += where(abs(change) <= MOST_LOST * p[k, i], term, math.inf)
            dz[k, i] = weight * change
    return total(divergence)


def by_classes(two: Any, more: Any) -> Any:
    return dispatched(lambda many, *_: two if str(many) == "none" else more)


link = by_classes(two_class_link, softmax_link)
upper_hessian = by_classes(two_class_hessian, softmax_hessian)
move = by_classes(two_class_move, softmax_move)
