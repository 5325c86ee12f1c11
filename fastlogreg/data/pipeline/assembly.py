"""From a dataset to a problem: in memory if its parts are there already, and else streamed."""

from typing import Any

import numpy as np
import pyarrow as pa

from fastlogreg.data.encoder import Findings
from fastlogreg.data.forms import Data, Reading
from fastlogreg.data.labels import Labels, check_count
from fastlogreg.data.pipeline.dataset import Dataset, Part
from fastlogreg.data.pipeline.first_pass import (
    DataStatistics,
    class_numbers,
    labels_and_codes,
    placed,
)
from fastlogreg.data.pipeline.opening import by_name, opened, with_target
from fastlogreg.data.pipeline.storing import Storage
from fastlogreg.data.problem import Problem, targets_of
from fastlogreg.data.schema.columns import Schema
from fastlogreg.data.schema.counts import LevelLimits, most_name_bytes
from fastlogreg.data.schema.kinds import columns_for, corrected, term_means
from fastlogreg.data.schema.target import Target
from fastlogreg.output.messages import Message, Note, with_counts
from fastlogreg.sources.base import Targets

LEAST_NAME_BYTES = 2**24  # that a column's names may take, however small `memory` is
LEAST_SPARE_BYTES = 2**27  # the same for a Hessian


def problem_of(data: Data, reading: Reading) -> Problem:
    problem = assembled(data, reading)
    if problem.source.shape[0] > 100_000:  # allocators keep what reading has freed
        for pool in pa.default_memory_pool(), pa.system_memory_pool():
            pool.release_unused()
    return problem


def assembled(data: Data, reading: Reading) -> Problem:
    parsed, means, is_fitted = None, None, reading.schema is not None
    if reading.formula is not None:
        from fastlogreg.data.pipeline import with_formula

        data, reading, parsed = with_formula.planned(data, reading)
    data, reading = with_target(data, reading), by_name(data, reading)
    dataset, statistics = first_pass(data, reading)
    notes = dataset.notes() + with_counts(statistics.notes, "row")
    target = dataset.target if data.trials is None else None  # else y has counts, not labels
    if not statistics.sizes:
        raise explained("There are no rows to fit.", notes[-3:])
    classes, totals = classes_for(statistics, target, reading.classes, notes)

    if not reading.schema and (statistics.columns or dataset.reads):
        rows = statistics.rows
        columns, shares, more = columns_for(statistics.columns, rows, dataset.parser, reading)
        schema = Schema(columns, dataset.target, dataset.unnamed_columns)
        if parsed:
            schema = with_formula.learned(schema, parsed, dataset.parts, reading.fills)
        elif schema.width and not schema.is_libsvm:
            means = term_means(schema, shares, statistics.columns, totals.sum())
        if not schema.width:
            raise explained("No column is left to fit with.", more[:3])
        reading, notes = reading._replace(schema=schema), notes + more

    def targets(number: int, data: Data) -> Targets:
        has_labels = data.trials is None
        labels = Labels(classes, class_codes(data, target, classes), totals) if has_labels else None
        with placed(number, data):
            return targets_of(data.X.shape[0], labels, data)

    def inputs(number: int, part: Part) -> Any:
        from fastlogreg.data.formula.encoding import inputs_of

        if not (reading.schema and part.data):
            return None
        values = inputs_of(reading.schema, part.data.X, reading.fills, Findings())
        return values, targets(number, part.data)

    outputs = len(classes) if len(classes) > 2 else 1
    source, groups = Storage(reading, statistics, targets).source(dataset, outputs)
    if dataset.reads:
        source.spare_bytes = max(dataset.memory / 2, LEAST_SPARE_BYTES)
    declared = [] if target and target.event else statistics.declared
    return Problem(
        source,
        classes,
        totals,
        schema=reading.schema,
        notes=notes,
        reads=dataset.reads,
        groups=data.groups if groups is None else groups,
        declared=class_numbers(declared, target, classes),
        dropped_rows=statistics.dropped,
        inputs=dataset.parts.map(inputs) if is_fitted else None,
        known_means=means,
    ).checked()


def first_pass(data: Data, reading: Reading) -> tuple[Dataset, DataStatistics]:
    """Each part is parsed on its own. If they disagree about a column, all are read again."""
    dataset = opened(data, reading, is_reread=True)
    room = min(max(dataset.memory / 8, LEAST_NAME_BYTES), most_name_bytes())
    limits = None if reading.schema else LevelLimits(int(reading.hash_bits or 0), room)
    target = dataset.target
    statistics = dataset.parts.fold(
        lambda number, part: DataStatistics.of(number, part, target, limits),
        DataStatistics.merged,
    ) or DataStatistics.of(0, Part(), None, limits)
    statistics = statistics.joined(reading.n_jobs)
    if statistics.last_row:
        statistics.last_row.check()
    parser = corrected(dataset.parser, statistics.columns, statistics.rows, reading)
    if parser is dataset.parser:
        return dataset, statistics
    del dataset, statistics  # which may hold as much as memory allows
    return first_pass(data, reading._replace(parser=parser))


def classes_for(
    statistics: DataStatistics, target: Target | None, fitted: np.ndarray | None, notes: list[Note]
) -> tuple[np.ndarray, np.ndarray]:
    """And the weight of each. After a fit, they are its own if the labels are the same."""
    counts = statistics.labels
    labels, weights = [c.label for c in counts.values()], [c.weight for c in counts.values()]
    if fitted is not None and {*class_numbers(labels, target, fitted)} == {*range(len(fitted))}:
        classes = fitted
    else:
        classes = target.classes(counts) if target else np.array(sorted(labels))
    if len(classes) == 1 and notes:
        raise explained(f"There is only one class, {classes[0].item()!r}.", notes[-1:])
    check_count(classes)
    return classes, np.bincount(class_numbers(labels, target, classes), weights, len(classes))


def explained(cause: str, notes: list[Note]) -> ValueError:
    return ValueError(Message(cause, *(Message(" ", note.text) for note in notes)))


def class_codes(data: Data, target: Target | None, classes: np.ndarray) -> np.ndarray:
    """Each row's class number."""
    labels, codes = labels_and_codes(data.y, target)
    places = class_numbers(labels, target, classes).astype("u1" if len(classes) <= 256 else "u4")
    return codes if places.tolist() == [0, 1] and codes.itemsize == 1 else places[codes]
