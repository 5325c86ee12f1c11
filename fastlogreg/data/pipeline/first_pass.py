"""The first pass over a dataset gathers the statistics that decide its classes and its schema."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastlogreg.data.forms import Data
from fastlogreg.data.labels import MOST_CLASSES, check_count, positions
from fastlogreg.data.pipeline.dataset import Part
from fastlogreg.data.problem import as_amounts, class_totals, targets_of
from fastlogreg.data.readers.batch import Batch
from fastlogreg.data.schema.counts import LevelLimits
from fastlogreg.data.schema.statistics import ColumnStatistics, by_column
from fastlogreg.data.schema.target import LabelCount, Target
from fastlogreg.data.schema.totals import LastRow
from fastlogreg.output.messages import Message, Note, Row
from fastlogreg.sources.parts import with_empty


class Size(NamedTuple):
    rows: int
    weight: float
    nbytes: int


class DataStatistics(NamedTuple):
    sizes: dict[int, Size]  # of each part that has rows
    labels: dict[Any, LabelCount]
    declared: list[Any]  # the labels in their declared order, if they have one
    columns: dict[str, ColumnStatistics]
    notes: Counter[Note]
    dropped: int
    last_row: LastRow | None

    @classmethod
    def of(
        cls, number: int, part: Part, target: Target | None, limits: LevelLimits | None
    ) -> DataStatistics:
        """Without `limits`, as after a fit, the columns are not looked at."""
        own = part.notes, part.dropped, part.last_row
        if not (data := part.data):
            return cls({}, {}, [], {}, *own)
        X, rows, declared = data.X, data.X.shape[0], list[Any]()
        with placed(number, data):
            weights = as_amounts(data.sample_weight, "sample_weight", rows)
            if data.trials is not None:
                targets = targets_of(rows, None, data)
                weights = targets.weights
                labels = {k: LabelCount(rows, w, k) for k, w in enumerate(class_totals(targets))}
            else:
                labels, declared = label_counts(data.y, target, weights)
        columns = {}
        if limits and isinstance(X, Batch):
            columns = {name: ColumnStatistics.of(X, name, weights, limits) for name in X.columns}
        size = Size(rows, sum(label.weight for label in labels.values()), part.nbytes)
        return cls({number: size}, labels, declared, columns, *own)

    @property
    def rows(self) -> int:
        return sum(size.rows for size in self.sizes.values())

    def joined(self, n_jobs: int | None) -> DataStatistics:
        """With each column's levels in one piece."""

        def task(name: str, found: ColumnStatistics) -> dict[str, ColumnStatistics]:
            text = found.text and replace(found.text, levels=found.text.levels.joined())
            return {name: found._replace(text=text)}

        return self._replace(columns=by_column(task, self.columns, self.rows, n_jobs))

    def merged(self, later: DataStatistics) -> DataStatistics:
        labels = merged_by_key(self.labels, later.labels)
        if len(labels) > 100 * MOST_CLASSES:
            check_count(np.empty(len(labels)))
        return DataStatistics(
            self.sizes | later.sizes,
            labels,
            self.declared or later.declared,
            merged_by_key(self.columns, later.columns),
            self.notes + later.notes,
            self.dropped + later.dropped,
            with_empty(LastRow.merged)(self.last_row, later.last_row),
        )


def merged_by_key(first: dict[Any, Any], later: dict[Any, Any]) -> dict[Any, Any]:
    return first | {key: first[key].merged(v) if key in first else v for key, v in later.items()}


def label_counts(
    y: Any, target: Target | None, weights: np.ndarray | None
) -> tuple[dict[Any, LabelCount], list[Any]]:
    """And the declared order of the labels."""
    labels, codes = labels_and_codes(y, target)
    counts = np.bincount(codes, minlength=len(labels)) if target else y.counts
    totals = counts if weights is None else np.bincount(codes, weights, len(labels))
    if not target:
        each = map(LabelCount, counts.tolist(), totals.tolist(), labels, strict=True)
        return {count.label: count for count in each}, y.declared
    text, firsts, found = y.columns[target.name], np.zeros(len(labels), int), dict[Any, Any]()
    firsts[codes[::-1]] = np.arange(len(codes))[::-1]
    for code in sorted(counts.nonzero()[0], key=firsts.__getitem__):
        label = labels[code] == "true" if pa.types.is_boolean(text.type) else labels[code]
        count = LabelCount(int(counts[code]), float(totals[code]), label, y.where(firsts[code]))
        key = target.key(labels[code])
        found[key] = found[key].merged(count) if key in found else count
    return found, labels if text.is_ordered else []


def labels_and_codes(y: Any, target: Target | None) -> tuple[list[Any], np.ndarray]:
    if not target:
        return y.classes.tolist(), y.codes
    return y.columns[target.name].values.to_pylist(), y.columns[target.name].codes


def class_numbers(labels: list[Any], target: Target | None, classes: np.ndarray) -> np.ndarray:
    """The position of each label among the classes, or -1."""
    return target.codes(labels, classes) if target else positions(labels, classes)


@contextmanager
def placed(number: int, data: Data) -> Iterator[None]:
    """The checks on arrays count rows from the start of the part, and users from that of all."""

    def place(row: Row) -> str:
        if not isinstance(data.X, Batch):
            return f"{row}{f' of part {number}' * bool(number)}"
        return (text := data.X.where(row.number))[0].lower() + text[1:]

    try:
        yield
    except ValueError as error:
        raise ValueError(Message.of(error).respelled(Row, place)) from None
