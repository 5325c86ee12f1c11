"""A learner's X, y, w and b as float64 arrays, or refused with the cause."""

from typing import Any

import numpy as np

from fastlogreg.data import checks
from fastlogreg.functions import check_values, labelled

Arguments = tuple[np.ndarray, np.ndarray, np.ndarray, float]
MOST_ROWS, MOST_COLUMNS = 1000, 30


def as_arrays(X: Any, y: Any, w: Any, b: Any) -> Arguments:
    """Checks shapes and not values, so it takes no time on large float64 arrays."""
    X, y, w, b = map(_as_doubles, (X, y, w, b), "Xywb", strict=True)
    checks.check_matrix_shape(X.shape)
    checks.check_length(y, "y", X.shape[0], "row")
    checks.check_length(w, "w", X.shape[1], "column")
    if b.ndim:
        raise ValueError(f"b must be one number, but has the shape {b.shape}.")
    return np.ascontiguousarray(X), y, w, float(b)


def as_small_matrix(X: Any, y: Any) -> np.ndarray:
    X, y = _as_doubles(X, "X"), _as_doubles(y, "y")
    checks.check_matrix_shape(X.shape)
    if X.shape[1] > 1 and y.shape in ((1, X.shape[1]), X.shape[1:]) and y.shape != X.shape[:1]:
        raise ValueError(
            f"X has the shape {X.shape} and y has {y.shape}, so the examples seem to be in "
            f"columns. fastlogreg keeps them in rows: pass X.T, np.ravel(y) and np.ravel(w)."
        )
    if X.shape[0] > MOST_ROWS or X.shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"X may have up to {MOST_ROWS:,} rows and {MOST_COLUMNS} columns here, but has the "
            f"shape {X.shape}. Pass a part of it, such as the first 10 rows."
        )
    checks.check_finite(X)
    return X


def as_small_arrays(X: Any, y: Any, w: Any, b: Any) -> Arguments:
    """Few enough numbers to show one by one, all of them finite."""
    X, y, w, b = as_arrays(as_small_matrix(X, y), y, w, b)
    check_values(*labelled(X, y, None))
    if not np.isfinite([*w, b]).all():
        raise ValueError("w and b must be finite numbers.")
    with np.errstate(all="ignore"):
        if not np.isfinite(X @ w + b).all():
            raise ValueError("The scores X·w + b overflow.")
    return X, y, w, b


def _as_doubles(values: Any, name: str) -> np.ndarray:
    return checks.as_numbers(values, name, checks.DOUBLE)
