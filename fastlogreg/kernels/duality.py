"""The two sums of the duality gap, which `solvers/certificate.py` derives."""

import math

import numpy as np

from fastlogreg.kernels.compiler import Array, formula, index, kernel

MOST_LOST = 0.99  # of a probability
ROUNDING = 1e-13  # of a sum, relative to the root of the sum of its squared terms


@kernel
def move_rows(
    p: Array, y: Array, weights: Array, stands_for: Array, out: Array
) -> tuple[float, float]:
    """From the wanted q - p in out[0], fill out[:] with q - p, q - y and |p - y|, all weighted.

    Each probability keeps a share of itself. So q is valid, and it cannot cancel a term of
    the gradient so large that rounding has swallowed the others. Returns an upper bound on
    Σ KL(q ‖ p), and the least probability.
    """
    classes, outputs = index(p.shape[1]), index(out.shape[1])
    first, change = classes - outputs, np.empty(p.shape[1])  # with two classes, only p_1 is output
    divergence, least = 0.0, 1.0
    for i in range(index(len(p))):
        weight = weights[i] if len(weights) else 1.0
        copies = stands_for[i] if len(stands_for) else 1.0  # a sampled row moves for all of these
        top, others = index(0), 0.0
        for k in range(classes):
            top = k if p[i, k] > p[i, top] else top
            least = min(least, p[i, k]) if weight > 0 else least
        for k in range(classes):
            wanted = copies * (out[0, k - first, i] if k >= first else -out[0, 0, i])
            change[k] = 0.0 if k == top or not p[i, k] else max(wanted, -MOST_LOST * p[i, k])
            others += change[k]
        change[top] = -others
        share = min(1.0, MOST_LOST * p[i, top] / abs(others))
        rest = 0.0
        for k in range(classes):
            rest += 0.0 if k == top else p[i, k]
            change[k] *= share
            if change[k] != 0:
                # KL = Σ p [(1 + δ) ln(1 + δ) - δ] for δ = change / p. Both are upper bounds.
                ratio = change[k] / p[i, k]
                term = ratio / (2 + min(ratio, 0.0)) if ratio < 4 else math.log1p(ratio)
                divergence += weight / copies * change[k] * term
        for k in range(first, classes):
            label = y[i] if first else 1.0 * (y[i] == k)
            gained, lost = p[i, k] * (1 - label), label * (rest if k == top else 1 - p[i, k])
            out[0, k - first, i] = weight / copies * change[k]
            out[1, k - first, i] = weight / copies * (gained - lost + change[k])
            out[2, k - first, i] = weight * (gained + lost)
    return divergence, least


@formula
def ridge_gap(miss: float, ridge: float) -> float:
    """miss² / 2λ. The square alone is zero if the rows' weights are tiny."""
    return miss * (miss / (2 * ridge))


@kernel
def penalty_gap(
    theta: Array, u: Array, share: float, ridge: Array, l1: Array, lower: Array, upper: Array
) -> tuple[float, float]:
    """The sum over j at share · u, and the largest share at which no L1 term is exceeded."""
    gap, feasible = 0.0, 1.0
    for k in range(index(len(theta))):
        for j in range(index(len(ridge))):
            now, slope = theta[k, j], share * u[k, j]
            if not len(l1):
                miss = slope - ridge[j] * now
                gap += ridge_gap(miss, ridge[j]) if miss != 0 else 0.0
                continue
            excess = slope - min(max(slope, -l1[j]), l1[j])
            best = min(max(excess / ridge[j] if excess != 0 else 0.0, lower[j]), upper[j])
            if excess != 0 and best != now:
                feasible = min(feasible, l1[j] / abs(slope) * (1 - 1e-15))
            if not abs(best) < math.inf:
                gap = math.inf
            elif best != now:
                gain = (best - now) * (slope - ridge[j] * (best + now) / 2)
                gap += gain - l1[j] * (abs(best) - abs(now))
    return gap, feasible
