"""Users' arrays, brought to the few types that the kernels take, or refused with the cause."""

import sys
from typing import Any

import numpy as np

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def as_numbers(values: Any, name: str, dtypes: tuple[np.dtype[Any], ...] = FLOATS) -> np.ndarray:
    """A contiguous array of one of `dtypes`, copied only if it is not one already."""
    if type(values) is not np.ndarray:
        sparse = sys.modules.get("scipy.sparse")
        if sparse and sparse.issparse(values):
            raise TypeError(f"{name} is sparse, and dense data is required. Use {name}.toarray().")
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        elif hasattr(values, "iloc") and not all(
            isinstance(dtype, np.dtype) and dtype in dtypes for dtype in np.ravel(values.dtypes)
        ):
            values = _from_pandas(values, name)
        values = np.asarray(values)
    if values.dtype not in dtypes:
        if values.dtype.kind == "c":
            raise ValueError(f"Complex data not supported, but {name} is complex.")
        if values.dtype.kind in "mM":
            raise ValueError(f"{name} holds dates or times. Convert them to numbers.")
        try:
            values = values.astype(dtypes[0])
        except ValueError as error:
            raise ValueError(f"{name} must hold numbers: {error}") from None
    is_usable = values.flags.forc and values.flags.aligned
    return np.asarray(values if is_usable else values.copy(order="K"))


def _from_pandas(table: Any, name: str) -> Any:
    """pandas' own missing values become NaN, to be reported with their position."""
    for label, column in table.items() if table.ndim == 2 else [(name, table)]:
        if column.dtype.kind in "mMc":
            raise ValueError(f"Column {label!r} has the type {column.dtype}. Convert it to floats.")
        if column.dtype.kind == "O":
            try:
                column.to_numpy(float, na_value=np.nan)
            except ValueError as error:
                raise ValueError(f"Column {label!r} must hold numbers: {error}") from None
    return table.to_numpy(float, na_value=np.nan)


def check_matrix_shape(shape: tuple[int, ...]) -> None:
    # scikit-learn's wording, which its users know and its estimator checks require
    if len(shape) != 2:
        raise ValueError(
            f"X must have rows and columns, but has the shape {shape}. Reshape your data: "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    if not shape[0]:
        raise ValueError(f"X has no rows: 0 sample(s) (shape={shape}).")
    if not shape[1]:
        raise ValueError(
            f"X has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )


def as_matrix(X: Any) -> np.ndarray:
    """Values are not scanned: NaN shows in the first pass, and `check_finite` then finds it."""
    matrix = as_numbers(X, "X")
    check_matrix_shape(matrix.shape)
    return matrix


def check_length(values: Any, name: str, length: int, per: str) -> None:
    if values.shape != (length,):
        raise ValueError(
            f"{name} must have one value per {per} of X, so the shape {(length,)}, "
            f"but has the shape {tuple(values.shape)}."
        )


def as_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = as_numbers(sample_weight, "sample_weight", FLOATS[:1])
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    check_length(weights, "sample_weight", rows, "row")
    if not (weights.min() >= 0 and np.isfinite(weights.max())):
        row = np.argmin((weights >= 0) & np.isfinite(weights))
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}."
        )
    return weights


def check_finite(X: Any, names: Any = None) -> None:
    """Name the first NaN or infinity in X, if there is one."""
    step = max(1, 2**22 // X.shape[1])
    for start in range(0, len(X), step):
        finite = np.isfinite(X[start : start + step])
        if not finite.all():
            row, column = divmod(start * X.shape[1] + int(finite.argmin()), X.shape[1])
            what = "NaN" if np.isnan(X[row, column]) else "infinity"
            name = "" if names is None else f" ({names[column]!r})"
            raise ValueError(f"X contains {what} at row {row}, column {column}{name}.") from None


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
