"""The data arguments of a fit, checked and gathered into a source of rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlogreg import checks
from fastlogreg.labels import Labels, encode
from fastlogreg.sources.base import Array, Source, Targets
from fastlogreg.sources.sparse import rows_of


@dataclass(frozen=True)
class Problem:
    source: Source
    classes: np.ndarray
    class_weights: np.ndarray  # the summed weight of each class
    names: list[str] | None  # of the columns, if X had them
    sample_weight: Array | None
    trials: Array | None

    @classmethod
    def of(
        cls,
        n_jobs: int | None,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        trials: Any = None,
    ) -> "Problem":
        matrix = checks.as_matrix(X)
        m = matrix.shape[0]
        weights = sample_weight = as_amounts(sample_weight, "sample_weight", m)
        if (trials := as_amounts(trials, "trials", m)) is None:
            labels = encode(y, m, n_jobs)
        else:
            labels = Labels(np.arange(2), event_shares(y, trials), np.zeros(2))
            weights = trials if weights is None else trials * weights
        offset = as_offset(offset, m, len(labels.classes))
        source = rows_of(
            matrix, Targets(labels.codes, len(labels.classes), weights, offset), n_jobs
        )
        totals = labels.counts.astype(float) if weights is None else class_totals(source.targets)
        names = [str(name) for name in X.columns] if hasattr(X, "columns") else None
        return cls(source, labels.classes, totals, names, sample_weight, trials).checked()

    @property
    def column_names(self) -> list[str]:
        return self.names or [f"x{j}" for j in range(self.source.shape[1])]

    def checked(self) -> "Problem":
        present = self.classes[self.class_weights > 0].tolist()
        if not present:
            raise ValueError("Every row has a weight of zero.")
        if len(present) == 1:
            raise ValueError(
                f"There is only one class, {present[0]!r}, among the rows with weight."
            )
        return self

    def with_class_weight(self, class_weight: Any) -> "Problem":
        """A class with no weight gets a trace of it, so that its intercept is finite."""
        problem, y = self, self.source.targets.y
        if class_weight is not None:
            factors = class_factors(class_weight, self.classes.tolist(), self.class_weights)
            if self.trials is None:
                problem = self.reweighted(factors[y])
            else:
                per_row = factors[0] * (1 - y) + factors[1] * y
                problem = self.reweighted(
                    per_row, y=factors[1] * y / np.where(per_row > 0, per_row, 1)
                )
        totals = problem.class_weights
        if totals.all():
            return problem
        trace = 1e-14 * totals.sum() / len(y) * (totals == 0)[y]
        return problem.reweighted(1.0, extra=trace)

    def reweighted(self, factors: Array, extra: Array = 0.0, **changes: Array) -> "Problem":
        weights = self.source.targets.weights
        weights = (factors if weights is None else factors * weights) + extra
        source = self.source.with_targets(self.source.targets._replace(weights=weights, **changes))
        return replace(self, source=source, class_weights=class_totals(source.targets)).checked()


def as_amounts(values: Any, name: str, rows: int) -> Array | None:
    if values is None:
        return None
    amounts = checks.as_numbers(
        np.full(rows, values) if np.isscalar(values) else values, name, checks.DOUBLE
    )
    checks.check_length(amounts, name, rows, "row")
    if not (amounts.min() >= 0 and np.isfinite(amounts.max())):
        row = int(((amounts >= 0) & np.isfinite(amounts)).argmin())
        raise ValueError(
            f"{name} must be finite and not negative, but is {amounts[row]} at row {row}."
        )
    return amounts


def event_shares(y: Any, trials: Array) -> Array:
    events = checks.as_numbers(y, "With trials, y", checks.DOUBLE)
    checks.check_length(events, "y", len(trials), "row")
    if not (is_valid := (events >= 0) & (events <= trials)).all():
        row = int(is_valid.argmin())
        raise ValueError(
            f"With trials, y counts events, but row {row} has {events[row]} out of {trials[row]}."
        )
    return events / np.where(trials > 0, trials, 1)


def as_offset(offset: Any, rows: int, classes: int) -> Array | None:
    """(outputs, rows)"""
    if offset is None or (np.isscalar(offset) and offset == 0):
        return None
    shape = (rows, classes) if classes > 2 else (rows,)
    offset = checks.as_numbers(
        np.full(shape, offset) if np.isscalar(offset) else offset, "offset", checks.DOUBLE
    )
    if offset.shape != shape:
        raise ValueError(f"offset must have the shape {shape}, but has the shape {offset.shape}.")
    offset = offset.reshape(rows, -1)
    if bad := checks.first_not_finite(offset):
        raise ValueError(f"offset must be finite, but is {offset[bad]} at row {bad[0]}.")
    return offset.T if offset.flags.f_contiguous else offset.T.copy(order="C")


def class_totals(targets: Targets) -> np.ndarray:
    y, weights = targets.y, targets.weights
    if targets.classes == 2:
        return np.array([float((weights * (1 - y)).sum()), float((weights * y).sum())])
    return np.bincount(y, weights, targets.classes)


def class_factors(class_weight: Any, classes: list[Any], totals: np.ndarray) -> np.ndarray:
    if class_weight == "balanced":
        return np.asarray(totals.mean() / np.where(totals > 0, totals, np.inf))
    if not isinstance(class_weight, dict):
        raise ValueError(f'class_weight must be None, "balanced" or a dict, not {class_weight!r}.')
    unknown = [label for label in class_weight if label not in classes]
    if unknown and not all(label in class_weight for label in classes):
        raise ValueError(f"class_weight names {unknown}, but the classes are {classes}.")
    factors = np.array([class_weight.get(label, 1) for label in classes], float)
    if not (np.isfinite(factors).all() and factors.min() >= 0):
        raise ValueError(f"class_weight must be finite and not negative, not {class_weight!r}.")
    return factors
