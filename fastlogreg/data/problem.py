"""The data arguments of a fit, checked and gathered into a source of rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogreg.data import checks
from fastlogreg.data.forms import Data
from fastlogreg.data.identifiers import identifier_notes
from fastlogreg.data.labels import Labels, check_count, distinct, positions
from fastlogreg.data.moments import deviations_of, means_of
from fastlogreg.output.messages import Message, Note, Row
from fastlogreg.sources.base import Array, Block, Source, Targets
from fastlogreg.sources.matrices import rows_of
from fastlogreg.sources.memory import MemoryRows
from fastlogreg.sources.streamed import StreamedRows

if TYPE_CHECKING:
    from fastlogreg.data.schema.columns import Schema

MOST_AVERAGED = 2**22  # entries of a matrix


@dataclass(frozen=True)
class Problem:
    source: Source
    classes: np.ndarray
    class_weights: np.ndarray  # the summed weight of each class
    names: list[str] | None = None  # of the columns, if X had them and needed no schema
    schema: "Schema | None" = None
    notes: Sequence[Note] = ()  # on what was done to the data
    reads: Callable[[], int] | None = None  # of its files, so far
    groups: Any = None
    declared: Any = ()  # the class numbers, or -1, of the levels that the labels' type declares
    dropped_rows: int = 0
    inputs: Any = None  # after a fit to a table: `Parts` that are its `Inputs` and `Targets`
    known_means: np.ndarray | None = None  # of the terms, if the first pass over a table gave them

    @classmethod
    def of(cls, data: Data, n_jobs: int | None) -> "Problem":
        """For plain arrays."""
        matrix = checks.as_matrix(data.X, n_jobs)
        labels = distinct(data.y, matrix.shape[0], n_jobs) if data.trials is None else None
        classes = labels.classes if labels else np.arange(2)
        check_count(classes)
        targets = targets_of(matrix.shape[0], labels, data)
        totals = (
            labels.counts * 1.0 if labels and targets.weights is None else class_totals(targets)
        )
        problem = cls(rows_of(matrix, targets, n_jobs), classes, totals, groups=data.groups)
        if hasattr(data.X, "columns"):
            names = [str(name) for name in data.X.columns]
            problem = replace(problem, names=names, notes=identifier_notes(names, matrix))
        if labels and labels.declared:
            problem = replace(problem, declared=positions(labels.declared, classes))
        return problem.checked()

    @property
    def terms(self) -> list[str]:
        """In the table's order, as users see all that has an entry per term."""
        if self.schema:
            return self.schema.terms
        return self.names or [f"x{j}" for j in range(self.source.shape[1])]

    @cached_property
    def deviations(self) -> np.ndarray:
        """The standard deviation of each column of the source."""
        return deviations_of(self.source)

    def term_means(self) -> np.ndarray | None:
        """None for a large matrix, since another read of it would slow every fit."""
        source, has_formula = self.source, self.schema and self.schema.formula
        if has_formula or (
            self.known_means is None and source.shape[0] * source.entries <= MOST_AVERAGED
        ):
            return to_table_order(self.schema, means_of(source))
        return self.known_means

    def has_intercept(self, is_wanted: bool) -> bool:
        """A formula can remove it."""
        formula = self.schema and self.schema.formula
        return formula.has_intercept if formula else is_wanted

    def names_of(self, columns: Iterable[int]) -> list[str]:
        """The terms in these columns of the source, in the table's order."""
        if not (columns := list(columns)):
            return []
        terms, is_named = self.terms, np.isin(np.arange(self.source.shape[1]), columns)
        return [terms[j] for j in to_table_order(self.schema, is_named).nonzero()[0]]

    def checked(self) -> "Problem":
        if np.count_nonzero(self.class_weights) > 1:
            return self
        present = self.classes[self.class_weights > 0].tolist()
        if not present:
            raise ValueError("Every row has a weight of zero.")
        raise ValueError(f"There is only one class, {present[0]!r}, among the rows with weight.")

    def with_class_weight(self, class_weight: Any) -> "Problem":
        """A class with no weight gets a trace of it, so that its intercept is finite."""
        problem = self
        if class_weight is not None:
            factors = class_factors(class_weight, self.classes.tolist(), self.class_weights)
            source = self.source.retargeted(lambda block: by_class(block.targets, factors))
            problem = replace(self, source=source, class_weights=factors * self.class_weights)
        totals = problem.checked().class_weights
        if np.count_nonzero(totals) == len(totals):
            return problem
        trace = 1e-14 * totals.sum() / self.source.shape[0] * (totals == 0)
        return problem.retargeted(lambda b: b.targets._replace(weights=b.weights + trace[b.y]))

    def retargeted(self, change: Callable[[Block], Targets]) -> "Problem":
        source = self.source.retargeted(change)
        totals = source.total(lambda block: class_totals(block.targets), 2)
        return replace(self, source=source, class_weights=totals)

    def check_finite(self) -> None:
        """Name the first NaN or infinity in X, if there is one. A schema lets none through."""
        source, names = self.source, self.names
        if self.schema:
            return
        if isinstance(source, StreamedRows):
            source.fold(lambda _, part: checks.check_finite(part.X, names, part.first_row), min)
        elif isinstance(source, MemoryRows):
            checks.check_finite(source.X, names)


def to_matrix_order(schema: "Schema | None", values: Any) -> Any:
    """From an entry per term along the last axis to one per column of the source."""
    order = schema.matrix_order if schema else None
    return values if order is None or not np.ndim(values) else values.take(order, axis=-1)


def to_table_order(schema: "Schema | None", values: np.ndarray) -> np.ndarray:
    """The reverse of `to_matrix_order`."""
    if (order := schema.matrix_order if schema else None) is None:
        return values
    (out := np.empty_like(values))[..., order] = values
    return out


def targets_of(rows: int, labels: Labels | None, data: Data) -> Targets:
    """Without labels, y counts events out of `trials`."""
    _, y, sample_weight, offset, trials, _ = data
    weights = as_amounts(sample_weight, "sample_weight", rows)
    if labels:
        classes = len(labels.classes)
        return Targets(labels.codes, classes, weights, as_offset(offset, rows, classes))
    trials = as_amounts(trials, "trials", rows)
    targets = Targets(event_shares(y, trials), 2, weights, as_offset(offset, rows, 2), trials)
    return targets.scaled(trials)


def by_class(targets: Targets, factors: np.ndarray) -> Targets:
    if targets.trials is None:
        return targets.scaled(factors[targets.y])
    per_row = factors[0] * (1 - targets.y) + factors[1] * targets.y
    shares = factors[1] * targets.y / np.where(per_row > 0, per_row, 1)
    return targets.scaled(per_row)._replace(y=shares)


def as_amounts(values: Any, name: str, rows: int) -> Array | None:
    if values is None:
        return None
    amounts = checks.as_numbers(
        np.full(rows, values) if np.isscalar(values) else values, name, checks.DOUBLE
    )
    checks.check_length(amounts, name, rows, "row")
    if not (amounts.min() >= 0 and np.isfinite(amounts.max())):
        row = int(((amounts >= 0) & np.isfinite(amounts)).argmin())
        cause = f"{name} must be finite and not negative, but is {amounts[row]} at "
        raise ValueError(Message(cause, Row(row), "."))
    return amounts


def event_shares(y: Any, trials: Array) -> Array:
    events = checks.as_numbers(y, "With trials, y", checks.DOUBLE)
    checks.check_length(events, "y", len(trials), "row")
    if not (is_valid := (events >= 0) & (events <= trials)).all():
        row = int(is_valid.argmin())
        counts = f" has {events[row]} out of {trials[row]}."
        raise ValueError(Message("With trials, y counts events, but ", Row(row), counts))
    return events / np.where(trials > 0, trials, 1)


def as_offset(offset: Any, rows: int, classes: int) -> Array | None:
    """(outputs, rows)"""
    if offset is None or (np.isscalar(offset) and offset == 0):
        return None
    shape = (rows, classes) if classes > 2 else (rows,)
    offset = checks.as_numbers(
        np.full(shape, offset) if np.isscalar(offset) else offset, "offset", checks.DOUBLE
    )
    if offset.shape == (rows,) != shape:
        raise ValueError(
            f"With {classes} classes, offset needs a column for each: the shape {shape}."
        )
    if offset.shape != shape:
        raise ValueError(f"offset must have the shape {shape}, but has the shape {offset.shape}.")
    offset = offset.reshape(rows, -1)
    if bad := checks.first_not_finite(offset):
        raise ValueError(
            Message(f"offset must be finite, but is {offset[bad]} at ", Row(bad[0]), ".")
        )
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
