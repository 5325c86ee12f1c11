"""Class labels of any type, as numbers from 0."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import DataConversionWarning

from fastlogreg.data.checks import check_length, narrowed
from fastlogreg.output.messages import Message, Row
from fastlogreg.sources.base import Array
from fastlogreg.sources.block_sizes import blocks_for
from fastlogreg.sources.threads import fold

MOST_CLASSES = 10_000


class Labels(NamedTuple):
    classes: np.ndarray  # sorted
    codes: Array  # each row's class number
    counts: np.ndarray  # rows in each class
    declared: Sequence[Any] = ()  # the labels in their declared order, if they have one


def distinct(y: Any, rows: int, n_jobs: int | None) -> Labels:
    if y is None:
        raise ValueError("LogisticRegression requires y to be passed, but the target y is None.")
    declared: Sequence[Any] = ()
    if type(y) is not np.ndarray:
        refuse_nulls(y, "y")
        y, declared = np.asarray(narrowed(y)), declared_order(y)
    if y.shape == (rows, 1):
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=7)
        y = y[:, 0]
    check_length(y, "y", rows, "row")
    try:
        labels = two_classes(y, n_jobs) or any_classes(y)
    except TypeError:
        refuse_missing(np.array([label is None or str(label) in ("nan", "<NA>") for label in y]))
        raise ValueError(
            "y mixes labels that cannot be sorted, such as text and numbers."
        ) from None
    check_classes(labels.classes, y)
    return labels._replace(declared=declared) if declared else labels


def declared_order(y: Any) -> list[Any]:
    """Of a pandas Categorical, a Polars Enum or an ordered Arrow dictionary."""
    if getattr(getattr(y, "type", None), "ordered", False):
        return list(getattr(y, "chunks", [y])[0].dictionary.to_pylist())
    categories: Any = getattr(getattr(y, "dtype", None), "categories", None)
    return list(categories.to_list()) if hasattr(categories, "to_list") else []


def two_classes(y: np.ndarray, n_jobs: int | None) -> Labels | None:
    """The usual case without sorting y, or None if y turns out to be another."""
    other = (y[:1024] != y[0]).argmax() or (y != y[0]).argmax()
    classes = y.take((0, other))
    classes.sort()
    if not classes[0] < classes[1]:
        return None
    is_second = np.empty(len(y), bool)

    def count(start: int, stop: int) -> np.ndarray:
        part = y[start:stop]
        is_second[start:stop] = matches = part == classes[1]
        return np.array([np.count_nonzero(part == classes[0]), np.count_nonzero(matches)])

    counts = fold(count, blocks_for(len(y), 2), n_jobs, np.add)
    return Labels(classes, is_second.view(np.uint8), counts) if sum(counts) == len(y) else None


def any_classes(y: Array) -> Labels:
    """Sorts y only if a sample of it misses a class."""
    for sample in y[:: max(1, len(y) // 4096)], y:
        classes = np.unique(sample)
        codes = np.minimum(np.searchsorted(classes, y), len(classes) - 1)
        if (classes[codes] == y).all():
            break
    counts = np.bincount(codes, minlength=len(classes))
    codes = codes.astype(np.uint8 if len(classes) <= 256 else np.uint32)
    return Labels(classes, codes, counts)


def positions(labels: Sequence[Any], classes: np.ndarray) -> np.ndarray:
    """Of each label among the classes, or -1."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([places.get(label, -1) for label in labels], int)


def likeliest(scores: Array) -> Array:
    """The number of the class with the highest score; with one score, 1 if that is positive."""
    return (scores[:, 0] > 0).view(np.uint8) if scores.shape[1] == 1 else scores.argmax(axis=1)


def refuse_nulls(values: Any, name: str) -> None:
    """The missing values that a library marks in its own way, and that NumPy may not see."""
    if hasattr(values, "isna") and not isinstance(getattr(values, "dtype", None), np.dtype):
        refuse_missing(np.asarray(values.isna()), name)
    elif hasattr(values, "is_null"):
        refuse_missing(np.asarray(values.is_null()), name)
    elif np.ma.isMaskedArray(values):
        refuse_missing(np.ma.getmaskarray(values), name)
    elif isinstance(values, list | tuple) and {str, float} <= {*map(type, values)}:
        refuse_missing(np.array([value != value for value in values]), name)  # else NaN is "nan"


def refuse_missing(is_missing: np.ndarray, name: str = "y") -> None:
    if is_missing.any():
        row = Row(int(is_missing.argmax()))
        raise ValueError(Message(f"{name} contains NaN, infinity or a missing value at ", row, "."))


def check_classes(classes: np.ndarray, y: np.ndarray) -> None:
    if classes.dtype.kind == "c":
        raise ValueError("Complex data not supported, but y is complex.")
    if classes.dtype.kind == "O" and not all(isinstance(c, str | int) for c in classes):
        try:
            classes, y = classes.astype(float), y.astype(float)
        except TypeError, ValueError:
            raise ValueError(f"Unknown label type: {type(classes[0]).__name__}.") from None
    if classes.dtype.kind == "f" and not all(float(c).is_integer() for c in classes.tolist()):
        if not np.isfinite(classes).all():
            refuse_missing(~np.isfinite(y))
        fraction = classes[classes % 1 != 0][0]
        raise ValueError(
            f"Unknown label type: continuous. y must hold classes, but has {fraction}."
        )


def check_count(classes: np.ndarray) -> None:
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. A fit needs two or more.")
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes. The limit is {MOST_CLASSES:,}.")
