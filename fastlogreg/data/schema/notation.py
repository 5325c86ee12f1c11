"""Numbers and dates as people write them: 1.250,50, $1,200, 12 kg or 31/01/2024.

A column has one *unit* and one *convention*: its decimal mark, or the order of day and month.
Some cells show the convention, and others, such as 1,250, can be read either way.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlogreg.data import cells
from fastlogreg.data.schema import dates

DATE, DURATION = "days since 1970", "day"  # units
MARKS, ORDERS = (".", ","), ("day first", "month first")  # conventions
RIVAL = {a: b for pair in (MARKS, ORDERS) for a, b in (pair, pair[::-1])}
HEAD = 64  # cells that are tried first, so that a column of words costs little

CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|ZAR|Rs\\.?|Rp|kr\\.?"
BEFORE = rf"[A-Z]{{0,3}}{cells.CURRENCY}|{CODES}"
AFTER = r"(?:[°/]|(?:sq|cu|fl)\.? |square |cubic )?[^\W\d_](?:[^\W\d_]|[/.$]){0,11}[23]?"
WITH_UNIT = re.compile(
    rf"[-+−(]?(?:(?P<before>{BEFORE}|%) ?)?-?"
    r"[.,]?[0-9](?:[0-9.,' \u202f]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?"
    rf"(?P<space> ?)(?P<after>[%‰°]|{cells.CURRENCY}|{AFTER})?\)?"
)
AROUND = "…"  # stands for the number in a unit that has two parts, such as $…/month
CODE_ENDING = re.compile("(?i:st|nd|rd|th)|(?![gmshlkxVWL])[A-Za-z]")  # as in 4th and 12A
MAYBE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class Numbers:
    """A column of numbers, with NaN for gaps."""

    # By each convention that can read every cell, or under "" if that makes no difference.
    readings: dict[str, np.ndarray]
    unit: str = ""
    has_thousands: bool = False  # some cell shows how they are grouped
    doubt: str = ""  # with two readings, the first cell on which they differ

    @property
    def values(self) -> np.ndarray:
        return next(iter(self.readings.values()))

    @property
    def shown(self) -> str:
        """The convention, if the cells show it."""
        return "" if self.doubt else next(iter(self.readings))

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in self.readings.values())

    def __getitem__(self, rows: np.ndarray) -> Numbers:
        return replace(self, readings={c: values[rows] for c, values in self.readings.items()})

    def first_doubt(self) -> int:
        return int((np.nan_to_num(np.subtract(*self.readings.values())) != 0).argmax())


def read_plain(
    strings: Any, conventions: Collection[str], may_be_codes: bool = False
) -> Numbers | None:
    """The quick way for the usual column: numbers with no unit or thousands, and perhaps gaps."""
    for clean in (lambda cells: cells), blanked:
        mark = "," if cells.has(head := clean(strings[:HEAD]), ",") else "."
        if plain_floats(head, mark) is None:  # a cast fails slowly, so a few cells go first
            continue
        if (values := plain_floats(cleaned := clean(strings), mark)) is not None:
            break
    else:
        return None
    if np.isnan(values[0]) and np.isnan(values).all():
        return None
    if may_be_codes and cells.has_leading_zeros(cleaned):
        return None
    if not (is_in_head := cells.has(head, mark)) and not cells.has(cleaned, mark):
        return Numbers({"": values})
    if mark not in conventions:
        return None
    first_cells = (cell.as_py() for cell in head) if is_in_head else ()
    is_shown = any(mark in cell and not re.match(MAYBE_THOUSANDS, cell) for cell in first_cells)
    if not is_shown and RIVAL[mark] in conventions:
        is_marked = np.asarray(pc.match_substring(cleaned, mark))
        if cells.matches(marked := cleaned.filter(is_marked), MAYBE_THOUSANDS).all():
            thousands = np.where(is_marked, np.round(1000 * values), values)
            return Numbers({mark: values, RIVAL[mark]: thousands}, doubt=marked[0].as_py())
    return Numbers({mark: values})


def plain_floats(strings: Any, mark: str) -> np.ndarray | None:
    if mark == ",":
        if cells.has(strings, "."):
            return None
        strings = pc.replace_substring(strings, ",", ".")
    try:
        return np.asarray(strings.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def blanked(strings: Any) -> Any:
    trimmed = pc.utf8_trim_whitespace(strings)
    return pc.if_else(cells.is_missing(trimmed, cells.NUMERIC_MARKERS), "nan", trimmed)


def read(values: Any, unit: str | None, conventions: Collection[str]) -> Numbers | None:
    """Distinct, trimmed cells. If no unit is given, all but zeros must have the same one."""
    if is_guess := unit is None:
        unit = common_unit(values)
    if unit is None:
        return None
    is_gap = cells.is_missing(values, cells.NUMERIC_MARKERS)
    found = readings_of(values, unit, conventions)
    found = {c: numbers for c, numbers in found.items() if (is_gap | ~np.isnan(numbers)).all()}
    if not found:
        return None
    numbers = Numbers(found, unit)
    if is_guess and not (is_gap | shows_unit(values, unit)).all():
        return None
    if len(found) == 1:
        other = numbers.shown in MARKS and RIVAL[numbers.shown]
        return replace(
            numbers, has_thousands=bool(other and cells.matches(values, rf"\d[{other}]\d").any())
        )
    if np.array_equal(numbers.values, [*found.values()][1], equal_nan=True):
        return Numbers({"": numbers.values}, unit)
    return replace(numbers, doubt=values[numbers.first_doubt()].as_py())


def shows_unit(values: Any, unit: str) -> np.ndarray:
    """Which cells have the unit in them, or need none, as zeros do."""
    written = "" if unit == DATE else unit.split(AROUND)[-1]
    return cells.matches(values, rf"\Q{written}\E|^[-+]?0*[.,]?0*$")


def readable(values: Any, unit: str) -> list[np.ndarray]:
    """Which cells each convention can read as numbers in this unit, the best convention first."""
    masks = (~np.isnan(numbers) for numbers in readings_of(values, unit, RIVAL).values())
    return sorted(masks, key=np.sum, reverse=True)


def first_units(values: Any) -> Iterator[tuple[int, str | None]]:
    """The places and units of the first cells that are not gaps, with None for a word."""
    head = enumerate(values[:HEAD].to_pylist())
    return ((place, unit_of(c)) for place, c in head if c.lower() not in cells.NUMERIC_MARKERS)


def common_unit(values: Any) -> str | None:
    """None if the first cells have a word or two units. Some may have no unit."""
    common = None
    for _, unit in first_units(values):
        if unit is None or (unit and common and unit != common):
            return None
        common = common or unit
    return common


@lru_cache(2**12)  # each part of a column begins with much the same values
def unit_of(cell: str) -> str | None:
    if cell.lower() in ("true", "false", "inf", "-inf"):
        return ""
    if dates.is_date(cell):
        return DATE
    if not (found := WITH_UNIT.fullmatch(cell)):
        return DURATION if dates.is_duration(cell) else None
    before, after = found["before"] or "", found["after"] or ""
    if not (before or found["space"]) and CODE_ENDING.fullmatch(after):
        return None
    after = after.removesuffix("s") if len(after) > 3 else after
    return AROUND.join(filter(None, [before, after]))


def readings_of(values: Any, unit: str, conventions: Collection[str]) -> dict[str, np.ndarray]:
    """By each convention that could matter, with NaN for the cells that it cannot read."""
    if unit == DATE:
        matters = bool(cells.matches(values, r"(^| )\d\d?[-/.] ?\d\d?[-/.]").any())
        orders = [order for order in ORDERS if order in conventions] if matters else [""]
        return {order: dates.days(values, order == ORDERS[1]) for order in orders}
    if unit == DURATION and cells.has(values, ":"):
        return {"": dates.days(values, False, [dates.DURATION])}
    matters = cells.has(values, ".") or cells.has(values, ",")
    marks = [mark for mark in MARKS if mark in conventions] if matters else [""]
    return {mark: amounts(values, unit, mark or ".") for mark in marks}


def amounts(values: Any, unit: str, mark: str) -> np.ndarray:
    """The unit may come before the number or after it, or be left out."""
    group = rf"[{RIVAL[mark]}' \x{{202f}}]"
    whole = rf"([1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}|\d+)"
    digits = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)"
    parts = unit.split(AROUND)
    before, after = (rf"\Q{part}\E{'s?' * (len(part) > 2)}" for part in (parts[0], parts[-1]))
    amount, words = rf"{digits}([eE][-+]?\d+)?", "(?i:true|false|-?inf)"
    if AROUND in unit:
        amount, words = rf"({amount}|{before} ?{digits} ?{after})", rf"{before} ?-{digits} ?{after}"
    elif unit:
        amount, words = rf"({amount}|{before} ?{digits}|{digits} ?{after})", rf"{before} ?-{digits}"
    is_amount = cells.matches(values, rf"^([-+−]?{amount}|\({amount}\)|{words})$")
    strings, out = values.filter(is_amount), np.full(len(values), np.nan)
    strings = strings if unit else pc.ascii_lower(strings)
    changes = dict.fromkeys([unit and parts[-1] + "s", *parts, RIVAL[mark], *"' \u202f)"], "")
    changes |= {"(": "-", "−": "-", mark: ".", "true": "1", "false": "0"}
    for old, new in changes.items():
        if old and old != new and len(strings) and cells.has(strings, old):
            strings = pc.replace_substring(strings, old, new)
    out[is_amount] = np.asarray(strings.cast(pa.float64()))
    return out
