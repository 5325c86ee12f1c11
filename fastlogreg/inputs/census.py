"""The first read of a dataset finds its classes and its encoding. Then it can be a problem."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from fastlogreg.inputs.dataset import Dataset
from fastlogreg.inputs.forms import Data, Reading
from fastlogreg.labels import MOST_CLASSES, Labels, check_count
from fastlogreg.problem import Problem, as_amounts, class_totals, targets_of
from fastlogreg.sources.base import Targets
from fastlogreg.sources.matrices import rows_of
from fastlogreg.sources.memory import MemoryRows
from fastlogreg.sources.parts import unless_empty, with_empty
from fastlogreg.sources.streamed import StreamedRows
from fastlogreg.tables.encoding import Encoding
from fastlogreg.tables.frame import Frame
from fastlogreg.tables.kinds import ReadAsNumbersError, encoding_for
from fastlogreg.tables.tally import Tally
from fastlogreg.tables.target import Seen, Target


class Census(NamedTuple):
    sizes: dict[int, tuple[int, float]]  # the rows and the weight of each part
    labels: dict[Any, Seen]
    columns: dict[str, Tally]

    @classmethod
    def of(cls, number: int, part: Data, target: Target | None, has_encoding: bool) -> "Census":
        X, rows = part.X, part.X.shape[0]
        with placed(number, part):
            weights = as_amounts(part.sample_weight, "sample_weight", rows)
            if part.trials is None:
                labels = labels_seen(part, target, weights)
            else:
                targets = targets_of(rows, None, *part[1:])
                weights = targets.weights
                labels = {k: Seen(rows, w, k, "") for k, w in enumerate(class_totals(targets))}
        names = X.columns if isinstance(X, Frame) and not has_encoding else ()
        size = rows, sum(label.weight for label in labels.values())
        return cls({number: size}, labels, {name: Tally.of(X, name, weights) for name in names})

    def merged(self, later: "Census") -> "Census":
        labels = dict(self.labels)
        for key, seen in later.labels.items():
            labels[key] = labels[key].merged(seen) if key in labels else seen
        if len(labels) > 100 * MOST_CLASSES:
            check_count(np.empty(len(labels)))
        columns = {name: tally + later.columns[name] for name, tally in self.columns.items()}
        return Census(self.sizes | later.sizes, labels, columns)


def label_keys(part: Data, target: Target | None) -> tuple[list[Any], np.ndarray]:
    return target.keys(part.y) if target else (part.y.classes.tolist(), part.y.codes)


def labels_seen(part: Data, target: Target | None, weights: np.ndarray | None) -> dict[Any, Seen]:
    keys, codes = label_keys(part, target)
    counts = np.bincount(codes, minlength=len(keys)) if target else part.y.counts
    totals = counts if weights is None else np.bincount(codes, weights, len(keys))
    firsts = np.zeros(len(keys), int)
    if target:
        firsts[codes[::-1]] = np.arange(len(codes))[::-1]
    seen: dict[Any, Seen] = {}
    for code in sorted(counts.nonzero()[0], key=firsts.__getitem__):
        key, row = keys[code], int(firsts[code])
        found = (part.y.columns[target.name].cell(row), part.y.where(row)) if target else (key, "")
        label = Seen(int(counts[code]), float(totals[code]), *found)
        seen[key] = seen[key].merged(label) if key in seen else label
    return seen


def class_codes(keys: list[Any], target: Target | None, classes: np.ndarray) -> np.ndarray:
    """The position of each key among the classes, or -1."""
    if target:
        return target.codes(keys, classes)
    places = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([places.get(key, -1) for key in keys])


@contextmanager
def placed(number: int, part: Data) -> Iterator[None]:
    """The checks on arrays count rows from the start of the part."""
    try:
        yield
    except ValueError as error:
        start = part.X.where(0) if isinstance(part.X, Frame) else f"part {number}"
        if "row" not in str(error) or start in ("Row 0", "part 0"):
            raise
        raise ValueError(f"{error} Row 0 here is the start of {start.lower()}.") from None


def problem_from(dataset: Dataset, reading: Reading) -> Problem:
    parts, target, encoding, notes = dataset.parts, dataset.target, reading.encoding, list[str]()
    has_encoding = encoding is not None
    count = unless_empty(lambda number, part: Census.of(number, part, target, has_encoding))
    if (census := parts.fold(count, with_empty(Census.merged))) is None:
        raise ValueError(" ".join(["There are no rows to fit.", *dataset.notes()[-3:]]))
    classes = target.classes(census.labels) if target else np.array(sorted(census.labels))
    if len(classes) == 1 and dataset.notes():
        raise ValueError(f"There is only one class, {classes[0].item()!r}. {dataset.notes()[-1]}")
    check_count(classes)
    if census.columns or (dataset.origin and not encoding):
        try:
            encoding, notes = encoding_for(census.columns, *reading[1:4])
            encoding = replace(encoding, habits=dataset.habits or encoding.habits)
        except ReadAsNumbersError as error:
            if not dataset.reread:
                raise
            return problem_from(dataset.reread(error.names), reading)
    weights = [label.weight for label in census.labels.values()]
    totals = np.bincount(class_codes(list(census.labels), target, classes), weights, len(classes))

    def targets(number: int, part: Data) -> Targets:
        labels = None
        if part.trials is None:
            keys, codes = label_keys(part, target)
            places = class_codes(keys, target, classes).astype(
                "u1" if len(classes) <= 256 else "u4"
            )
            labels = Labels(
                classes,
                codes if places.tolist() == [0, 1] and codes.itemsize == 1 else places[codes],
                totals,
            )
        with placed(number, part):
            return targets_of(part.X.shape[0], labels, *part[1:])

    if parts.is_in_memory:
        held = parts.fold(lambda n, p: [(p.X, targets(n, p))] if p else [], list.__add__)
        frames, each = zip(*held, strict=True)
        assert encoding, "only tables come this way"
        X = encoding.matrix(frames, reading.fills, reading.n_jobs)[0]
        source: Any = rows_of(X, Targets.joined(each), reading.n_jobs)
    elif reading.needs_memory:
        raise ValueError(
            f"{reading.needs_memory} cannot stream, and needs all rows in the memory of one "
            "process. For files, raise memory= above their size in gigabytes."
        )
    else:
        ends = list(accumulate(rows for rows, _ in census.sizes.values()))
        starts = dict(zip(census.sizes, [0, *ends], strict=False))

        def load(number: int, part: Data) -> MemoryRows:
            X = matrix_of(part.X, encoding, reading.fills)
            return rows_of(X, targets(number, part), 1, starts[number])

        weighty = next((n for n, (_, weight) in census.sizes.items() if weight), min(starts))
        source = StreamedRows.of(parts.map(unless_empty(load)), ends[-1], weighty, reading.n_jobs)
    notes = [*dataset.notes(), *notes]
    return Problem(source, classes, totals, None, encoding, notes, dataset.origin).checked()


def matrix_of(X: Any, encoding: Encoding | None, fills: bool) -> Any:
    return encoding.matrix([X], fills)[0] if encoding and isinstance(X, Frame) else X
