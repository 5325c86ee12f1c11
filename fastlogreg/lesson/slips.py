"""The usual slips in a loss or a gradient. Each is recognised by the numbers that it would give."""

import math

import numpy as np
from scipy.special import expit

from fastlogreg.lesson.data import Arguments

SAFE_SCORE = 15  # up to here, even float32 tells p from 0 and 1


def wrong_losses(data: Arguments) -> dict[str, np.ndarray]:
    """Each row's loss by each wrong formula."""
    X, y, w, b = data
    z = X @ w + b

    def log_loss(z: np.ndarray, y: np.ndarray | float) -> np.ndarray:
        return y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z)

    squared = "the squared error, not the log loss"
    return {
        "leaves b out of the score: z is w·x + b": log_loss(X @ w, y),
        "has e^+z in the sigmoid, or y and 1 - y swapped: p is 1 / (1 + e^-z)": log_loss(-z, y),
        "leaves out the term (1 - y) ln(1 - p)": y * np.logaddexp(0, -z),
        "pairs every p with every y: one is a column, and NumPy broadcasts": log_loss(z, y.mean()),
        f"is {squared}": (expit(z) - y) ** 2,
        f"is half {squared}": (expit(z) - y) ** 2 / 2,
    }


def wrong_residuals(data: Arguments) -> dict[str, np.ndarray]:
    """What each wrong gradient has in place of p - y."""
    X, y, w, b = data
    z = X @ w + b
    p = expit(z)
    return {
        "leaves b out of the score: z is w·x + b": expit(X @ w) - y,
        "leaves out the sigmoid: each term has p - y, not z - y": z - y,
        "has e^+z in the sigmoid: p is 1 / (1 + e^-z)": expit(-z) - y,
        "lacks the brackets in 1 / (1 + e^-z)": 1 + np.exp(-z) - y,
        "has an extra factor p(1 - p), which cancels in the chain rule": (p - y) * p * (1 - p),
        "skips the sigmoid's slope p(1 - p) in the chain rule": (p - y) / (p * (1 - p)),
        "rounds p to 0 or 1, as the perceptron does: use the probability itself": (z > 0) - y,
    }


def wrong_factors(m: int, n: int, is_loss: bool) -> dict[str, float]:
    """The slips that multiply a whole formula by a number."""
    rule = "it is minus the log-likelihood" if is_loss else "each term has p - y, not y - p"
    bases = {f"takes logarithms to base {k}, not e": 1 / math.log(k) for k in (2, 10)}
    return {
        f"has a flipped sign: {rule}": -1,
        f"is missing the 1/m: it is the sum over {m} rows, not the mean": m,
        "has a flipped sign, and is missing the 1/m": -m,
        "is divided by m twice": 1 / m,
        "is divided by the number of weights, not of examples": m / n,
        **(bases if is_loss else {}),
    }


def diagnose(
    data: Arguments, names: list[str], yours: np.ndarray, right: np.ndarray, slack: np.ndarray
) -> list[str]:
    """A sentence for each slip. The arrays hold the loss, each dw[j] and then db."""
    X, _, w, b = data
    is_off = ~(np.abs(yours - right) <= slack)
    losses = {slip: rows.mean(keepdims=True) for slip, rows in wrong_losses(data).items()}
    gradients = {
        slip: np.r_[np.nan, residuals @ X / len(X), residuals.mean()]
        for slip, residuals in wrong_residuals(data).items()
    }

    def causes(part: slice) -> list[str]:
        """The fewest slips that give these numbers, as the ends of sentences."""
        is_loss = part.start == 0
        if not np.isfinite(yours[part]).any():
            return [_not_finite(is_loss, np.abs(X @ w + b).max())]

        def fits(values: np.ndarray, factor: float = 1) -> bool:
            return bool((np.abs(yours[part] / factor - values[part]) <= slack[part]).all())

        formulas = losses if is_loss else gradients
        factors = wrong_factors(len(X), len(w), is_loss)
        alone = [slip for slip, factor in factors.items() if fits(right, factor)]
        alone += [slip for slip, values in formulas.items() if fits(values)]
        if alone:  # on some data, several slips give the same numbers
            return ["; or it ".join(alone)]
        for first, values in formulas.items():
            for second, factor in factors.items():
                if fits(values, factor):
                    return [first, second]
        return []

    parts = {"The loss": slice(0, 1)}
    if is_off[1:-1].any() and is_off[-1] and causes(slice(1, None)):
        parts["The gradient"] = slice(1, None)
    elif causes(slice(1, -1)):
        parts |= {"dw": slice(1, -1), "db": slice(-1, None)}
    else:
        parts |= {name: slice(k, k + 1) for k, name in enumerate(names) if k}
    return [
        f"{name} {cause}."
        for name, part in parts.items()
        if is_off[part].any()
        for cause in causes(part) or ["differs from the textbook"]
    ]


def _not_finite(is_loss: bool, largest_score: float) -> str:
    if is_loss and largest_score < SAFE_SCORE:
        return (
            "is not finite, though no score is large: look for the logarithm of z without the "
            "sigmoid, or of a p that was rounded to 0 or 1"
        )
    return "is not finite: look for ln 0, or an exponential that overflows"
