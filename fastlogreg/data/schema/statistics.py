"""What all the rows of a column hold. Statistics of parts add up, wherever they were gathered."""

import math
import operator
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastlogreg.data import cells
from fastlogreg.data.identifiers import is_identifier
from fastlogreg.data.readers.batch import Batch
from fastlogreg.data.schema import notation
from fastlogreg.data.schema.conventions import Doubt
from fastlogreg.data.schema.counts import LevelCounts, LevelLimits, LevelWeights, most_name_bytes
from fastlogreg.data.schema.notation import Numbers
from fastlogreg.data.schema.parsing import Text
from fastlogreg.sources.parts import with_empty
from fastlogreg.sources.threads import fold

HEXADECIMAL = re.compile("(?i)[0-9a-f]{6,}").fullmatch
MOST_SPELLINGS = 1000  # of a column, besides its levels' own, that a model keeps


@dataclass(frozen=True)
class NumberStatistics:
    filled: int
    weight: float  # of the filled rows
    totals: Counter[Any]  # weighted sums: by convention for parts in doubt, and else under ""
    units: set[str]
    shown: set[tuple[str, str]]  # the conventions that cells showed, each with its file
    has_thousands: bool
    doubt: Doubt | None
    is_identifier: bool
    is_single: bool  # all values came as float32
    separator: str
    ends: set[tuple[str, float]]  # of dates: the first and the last, by convention like `totals`

    @classmethod
    def of(cls, batch: Batch, name: str, weights: np.ndarray | None) -> NumberStatistics:
        numbers: Numbers = batch.columns[name]
        doubt = Doubt.of(batch, name) if numbers.doubt else None
        if not math.isfinite(total := weighted_sum(numbers.values, weights)):
            is_filled = ~np.isnan(numbers.values)
            numbers, weights = numbers[is_filled], None if weights is None else weights[is_filled]
            total = weighted_sum(numbers.values, weights)
        by_convention = {c: weighted_sum(v, weights) for c, v in numbers.readings.items() if doubt}
        dates = numbers.readings if numbers.unit == notation.DATE and len(numbers.values) else {}
        return cls(
            filled=len(numbers.values),
            weight=float(len(numbers.values) if weights is None else weights.sum()),
            totals=Counter[Any](by_convention or {"": total}),
            units={numbers.unit} if numbers.unit or total else set(),  # zero needs no unit
            shown={(numbers.shown, batch.place)} if numbers.shown else set(),
            has_thousands=numbers.has_thousands,
            doubt=doubt,
            is_identifier=not numbers.unit and is_identifier(name, numbers.values),
            is_single=numbers.values.dtype == np.float32,
            separator=batch.separator,
            ends={(c * bool(doubt), end(v)) for c, v in dates.items() for end in (np.min, np.max)},
        )

    def merged(self, later: NumberStatistics) -> NumberStatistics:
        (totals := self.totals.copy()).update(later.totals)
        return replace(
            self,
            filled=self.filled + later.filled,
            weight=self.weight + later.weight,
            totals=totals,
            units=self.units | later.units,
            shown=self.shown | later.shown,
            has_thousands=self.has_thousands or later.has_thousands,
            doubt=self.doubt or later.doubt,
            is_single=self.is_single and later.is_single,
            ends=self.ends | later.ends,
        )


@dataclass(frozen=True)
class TextStatistics:
    gaps: Counter[str]  # by their spelling
    by_unit: Counter[Any]  # cells that look like numbers or dates, by each part's commonest unit
    stray: str  # the first cell that is neither a gap nor a number like most others, and its place
    has_codes: bool  # with leading zeros
    is_category: bool
    order: Any  # an Arrow array of the declared levels, if all parts agree on them
    levels: LevelCounts
    untidy: set[str]  # cells as they came, such as " a", until there are over `MOST_SPELLINGS`

    @classmethod
    def of(
        cls, batch: Batch, name: str, weights: np.ndarray | None, limits: LevelLimits
    ) -> TextStatistics:
        text: Text = batch.columns[name]
        values, counts = text.values, np.bincount(text.codes, minlength=len(text.values))
        masses = counts if weights is None else np.bincount(text.codes, weights, len(values))
        unit, numbers, stray = None if text.is_category else usual_unit(values, counts), 0, ""
        is_read = np.zeros(len(values), bool)
        if unit is not None:
            is_read, *others = notation.readable(values, unit)
            is_number = np.any([is_read, *others, cells.matches(values, cells.AMOUNT)], axis=0)
            is_read = is_read & notation.shows_unit(values, unit)
            numbers = int(counts[is_number].sum())
        if not text.is_category:
            is_word = ~(is_read | cells.is_missing(values, cells.NUMERIC_MARKERS))
            if is_word[text.codes[row := text.first_row(is_word)]]:
                stray = f"{batch.where(row)} has {text.cell(row)!r}"
        gaps, is_gap = Counter[str](), cells.is_missing(values) & (counts > 0)
        for gap, count in zip(values.filter(is_gap).to_pylist(), counts[is_gap], strict=True):
            gaps[gap] += int(count)
        limits = limits._replace(waiting=limits.nbytes / len(batch.columns))
        if text.is_category:  # it cannot be left out, so its names get all the room there is
            limits = limits._replace(nbytes=most_name_bytes())
        weighty = LevelWeights(values, masses).filter(masses > 0)
        return cls(
            gaps=gaps,
            by_unit=Counter({unit: int(numbers)}),
            stray=stray,
            has_codes=bool(numbers) and cells.has_leading_zeros(values),
            is_category=text.is_category,
            order=values.filter(~cells.matches(values, "^$")) if text.is_ordered else None,
            levels=LevelCounts(limits, (weighty,)),
            untidy={*text.untidy[: MOST_SPELLINGS + 1].to_pylist()} if text.untidy else set(),
        )

    @property
    def numbers(self) -> int:
        return max(self.by_unit.values(), default=0)

    @property
    def has_lost_names(self) -> bool:
        """For want of room, and not because the user asked for hashes."""
        return self.levels.sketch is not None and not self.levels.limits.hash_bits

    def merged(self, later: TextStatistics) -> TextStatistics:
        is_same_order = self.order and later.order and self.order.equals(later.order)
        return TextStatistics(
            self.gaps + later.gaps,
            self.by_unit + later.by_unit,
            self.stray or later.stray,
            self.has_codes or later.has_codes,
            self.is_category or later.is_category,
            self.order if is_same_order else None,
            self.levels.merged(later.levels),
            self.untidy if len(self.untidy) > MOST_SPELLINGS else self.untidy | later.untidy,
        )


class ColumnStatistics(NamedTuple):
    """Some parts of a column may have been parsed as numbers, and others as text."""

    numbers: NumberStatistics | None = None
    text: TextStatistics | None = None
    features: tuple[int, int] | None = None  # the range of a LIBSVM file's

    @classmethod
    def of(
        cls, batch: Batch, name: str, weights: np.ndarray | None, limits: LevelLimits
    ) -> ColumnStatistics:
        column = batch.columns[name]
        if isinstance(column, Numbers):
            return cls(numbers=NumberStatistics.of(batch, name, weights))
        if isinstance(column, Text):
            return cls(text=TextStatistics.of(batch, name, weights, limits))
        return cls(features=(int(column.indices.min(initial=2**31 - 1)), column.shape[1]))

    def merged(self, later: ColumnStatistics) -> ColumnStatistics:
        return ColumnStatistics(
            with_empty(NumberStatistics.merged)(self.numbers, later.numbers),
            with_empty(TextStatistics.merged)(self.text, later.text),
            with_empty(lambda a, b: (min(a[0], b[0]), max(a[1], b[1])))(
                self.features, later.features
            ),
        )


def is_hexadecimal(values: Any) -> bool:
    """Codes of one length, of which a few, such as 35e29821, look like numbers by chance."""
    codes = [value for value in values.to_pylist() if value]
    if len({*map(len, codes)}) != 1 or not all(map(HEXADECIMAL, codes)):
        return False
    return sum(not code.isdecimal() for code in codes) > len(codes) / 3


def usual_unit(values: Any, counts: np.ndarray) -> str | None:
    """The commonest among the first values, unless nearly all of them and their rows are words."""
    if is_hexadecimal(values[: notation.HEAD]):
        return None
    by_value, by_row = Counter[Any](), Counter[Any]()
    for place, unit in notation.first_units(values):
        by_value[unit], by_row[unit] = by_value[unit] + 1, by_row[unit] + int(counts[place])
    unit = next((unit for unit, _ in by_value.most_common() if unit is not None), None)
    is_rare = all(tally[unit] < tally.total() / 5 for tally in (by_value, by_row))
    return None if is_rare else unit


def by_column(task: Any, columns: dict[str, Any], rows: int, n_jobs: int | None) -> dict[str, Any]:
    """The dicts that `task(name, column)` gives, as one. Long columns are worth threads."""
    return fold(task, list(columns.items()), n_jobs if rows > 50_000 else 1, operator.ior) or {}


def weighted_sum(numbers: np.ndarray, weights: np.ndarray | None) -> float:
    return float(numbers.sum(dtype=float) if weights is None else numbers @ weights)
