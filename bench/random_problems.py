"""Problems that nobody tuned to: every trait is drawn at random from the seed."""

import numpy as np
from scipy import sparse

from bench.problems import Task, correlated, text

MOST_CELLS, MOST_ENTRIES = 4e7, 1e7
FAR_BEHIND, LONGEST_WAIT = 3, 1.5
MOST_SECONDS = 200  # of processor time, for the tight fits that find a problem's minimum
TOO_SLOW = "our own fit was too slow: "


def peers_get(ours):
    """The seconds within which a peer's fit is sure to count, when ours takes this long."""
    return min(FAR_BEHIND * ours, LONGEST_WAIT)


def draw(seed, number, size=1.0):
    """A description and a task. `size` scales the largest that can be drawn."""
    rng, traits = np.random.default_rng([seed, number]), []

    def log_uniform(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def sometimes(trait, chance):
        traits.extend([trait] * (has := rng.random() < chance))
        return has

    classes = int(log_uniform(3, 100)) if rng.random() < 0.25 else 2
    fewest = max(50, 5 * classes)  # rows
    room = size / (classes - 1)
    if sometimes("sparse", 0.3):
        n, words = int(log_uniform(100, 1e6 / (classes - 1))), int(log_uniform(5, 100))
        m = int(log_uniform(fewest, max(2 * fewest, MOST_ENTRIES * room / words)))
        X = text(int(rng.integers(2**31)), m, n, words)[0]
        if sometimes("binary", 0.4):
            X.data[:] = 1
    else:
        n = int(log_uniform(1, 5000 / max(1, classes / 10)))
        m = int(log_uniform(fewest, max(2 * fewest, min(1e7, MOST_CELLS * room / n))))
        X = correlated(rng, m, n, share := rng.choice([0, 0.5, 0.9, 0.99]))
        traits.append(f"correlated {share:g}")

    l1_ratio = rng.choice([0, 1, 0.5], p=[0.7, 0.2, 0.1])
    Z = X @ (
        rng.standard_normal((n, classes)) * (rng.random((n, 1)) < rng.uniform(0.05, 1) + 1 / n)
    )
    steepness = 15 if sometimes("nearly separated", 0.2) else rng.uniform(0.5, 3)
    Z = steepness * (Z - Z.mean(axis=0)) / (Z.std() + 1e-12)
    Z[:, 0] += (3 + 1.5 * steepness) * sometimes("rare classes", 0.25)
    y = (Z + rng.gumbel(size=Z.shape)).argmax(axis=1)
    y[: 2 * classes] = np.arange(2 * classes) % classes
    if sometimes("sorted", 0.25):
        X, y = X[order := y.argsort(kind="stable")], y[order]
    if not sparse.issparse(X):
        if sometimes("unscaled", 0.3):
            X = (X + rng.uniform(0, 5, n)) * 10 ** rng.uniform(-1, 3, n)
        X = np.asfortranarray(X) if sometimes("Fortran", 0.3) else X
    X = X.astype(np.float32) if sometimes("float32", 0.2) else X
    weights = rng.lognormal(size=m) if sometimes("weights", 0.2) else None
    C = float(f"{log_uniform(1e-3, 1e4):.0e}")
    has_intercept = not sometimes("no intercept", 0.2)
    penalty = {0: "L2", 1: "L1", 0.5: "elastic net"}[l1_ratio]
    description = ", ".join(
        [f"{m:,} x {n:,}", f"{classes} classes", f"{penalty}, C = {C:g}", *traits]
    )
    return description, Task(X, y.astype(float), C, float(l1_ratio), weights, has_intercept)
