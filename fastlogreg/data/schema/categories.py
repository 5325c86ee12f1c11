"""From the statistics of a column of text to its levels, with notes on what was decided."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlogreg.data import cells
from fastlogreg.data.forms import Reading
from fastlogreg.data.schema import dates
from fastlogreg.data.schema.columns import POOL, Category, LeftOut
from fastlogreg.data.schema.counts import LevelWeights
from fastlogreg.data.schema.hashing import bucket_names
from fastlogreg.data.schema.levels import LevelIndex
from fastlogreg.data.schema.statistics import MOST_SPELLINGS, TextStatistics
from fastlogreg.data.schema.totals import CAPTION
from fastlogreg.output.messages import Message, Note, Option, counted

MOSTLY = 0.8  # a column with this share of numbers is numeric, and its words are mistakes
MOSTLY_DISTINCT = 0.7  # of the rows: a column with more values than this only names them
NEARLY_ALL = 0.95  # takes its place if levels are pooled or hashed
FEW_LEVELS = 20
UNREAD = rf"(?i)^\W{{0,2}}\d|\b(19|20)\d\d\b|\b{dates.NAME}\W\d"
UNREAD_KIND = "cells like amounts or dates, but in a spelling that is not read"
AS_CATEGORY = Message("make the column a category (for files, with ", Option("categorical"), ").")
SAMPLED_LEVELS = 5_000  # that show what most of a column's levels are like
FEWER_LEVELS = Message(
    "Pool the rare ones with ",
    Option("min_count"),
    " or, if even their names do not fit, hash them with ",
    Option("hash_bits"),
    ".",
)


class Decision(NamedTuple):
    column: Category | LeftOut
    shares: Any = None  # of the weight, for each level
    notes: tuple[Note, ...] = ()


def is_identifier(found: TextStatistics, rows: int, reading: Reading) -> bool:
    share = NEARLY_ALL if (reading.min_count or 0) > 1 or reading.hash_bits else MOSTLY_DISTINCT
    return not found.is_category and found.levels.distinct > max(FEW_LEVELS, share * rows)


def category(name: str, found: TextStatistics, rows: int, reading: Reading) -> Decision:
    (levels,), count = found.levels.pieces, found.levels.distinct
    has_names, least = found.levels.sketch is None, reading.min_count or 0
    check_not_numeric(name, found, rows, levels.values if has_names else ())
    if is_identifier(found, rows, reading):
        values = f"{'about ' * (not has_names)}{count:,} different values"
        return Decision(LeftOut(name, f"it has {values} in {rows:,} rows, like an identifier"))
    bits, notes = 0, list[Note]()
    others = []  # arrays of the values that find a level which is spelled otherwise
    if has_names:
        levels, renamed = with_one_gap(levels)
        others.append(renamed)
    elif bits := found.levels.limits.hash_bits:
        levels = levels._replace(values=bucket_names(np.asarray(levels.values), bits))
        terms = counted(len(levels.values), "bucket")
        notes.append(Note(f"Hashed about {count:,} levels of {name!r} into {terms}.", False))
    else:
        cause = f"Column {name!r} has about {count:,} levels, whose names do not fit in memory. "
        raise ValueError(Message(cause, FEWER_LEVELS))
    levels, rare = common_and_rare(levels, least)
    if not len(levels.values):
        return Decision(LeftOut(name, f"none of its levels has {least:g} rows"))
    order = level_order(levels.values, found.order) if has_names else bucket_order(levels.values)
    names, weights = levels.values.take(order), levels.weights[order]
    notes += notes_on_category(repr(name), names, found, rows, reading) if has_names else ()
    if has_pool := bool(len(rare.values)):
        names = pa.concat_arrays([names, pa.array([POOL], names.type)])
        places = LevelIndex(names, has_pool).find(rare.values)  # OSLO finds Oslo, as it will later
        weights = np.append(weights, 0) + np.bincount(places, rare.weights, len(names))
        others.append(rare.values.filter(places < len(order)))
        pooled = f"{counted(int((places == len(order)).sum()), 'level')} of {name!r}"
        notes.append(Note(f"Pooled {pooled} with under {least:g} rows each as {POOL}.", False))
    column = Category(name, names, has_pool=has_pool, hash_bits=bits)
    column = column.with_spellings(spellings_among(found.untidy, others)) if has_names else column
    return Decision(column, weights / weights.sum(), tuple(notes))


def spellings_among(untidy: set[str], others: list[Any]) -> list[str] | None:
    if len(untidy) + sum(map(len, others)) > MOST_SPELLINGS:
        return None
    return sorted(untidy.union(*(array.to_pylist() for array in others)))


def check_not_numeric(name: str, found: TextStatistics, rows: int, values: Any) -> None:
    if not (found.stray and found.numbers) or found.is_category or found.has_codes:
        return
    is_numeric = found.numbers >= MOSTLY * (rows - found.gaps.total())
    if is_numeric or share_that_match(values, f"{cells.NUMBER}|{cells.AMOUNT}") >= MOSTLY:
        cause = f"{found.stray}, not a number, in column {name!r}, which is mostly numbers."
        rule = "A column has one unit, and one decimal mark or order of day and month."
        raise ValueError(Message(f"{cause} {rule} Correct it, or ", AS_CATEGORY))


def share_that_match(values: Any, pattern: str) -> float:
    """Zero if there are too few to tell."""
    if len(values) <= FEW_LEVELS:
        return 0.0
    sample = values.take(np.arange(0, len(values), 1 + len(values) // SAMPLED_LEVELS))
    return float(cells.matches(sample, pattern).mean())


def with_one_gap(levels: LevelWeights) -> tuple[LevelWeights, Any]:
    """With "" for every spelling of a missing value, and 1 for 1.0. Also the values so renamed."""
    names = cells.without_zero_decimals(levels.values)
    if not (is_gap := cells.is_missing_level(names)).any() and names is levels.values:
        return levels, names[:0]
    names = pc.if_else(is_gap, "", names)
    renamed = levels.values.filter(pc.not_equal(levels.values, names))
    return LevelWeights.joined(levels._replace(values=names)), renamed


def common_and_rare(levels: LevelWeights, least: float) -> tuple[LevelWeights, LevelWeights]:
    """Namibia's NA is never rare, since only its being a level tells it from a missing value."""
    values, weights = levels
    is_rare = weights < least * (1 - 1e-9)  # sums of weights are rounded
    if is_rare.any():
        is_rare &= np.asarray(pc.not_equal(values, "NA"))
        is_rare |= np.asarray(pc.equal(values, POOL))
    return levels.filter(~is_rare), levels.filter(is_rare)


def bucket_order(names: Any) -> np.ndarray:
    return np.asarray(pc.ascii_ltrim(names, "#").cast(pa.int64())).argsort()


def level_order(values: pa.Array, declared: pa.Array | None) -> np.ndarray:
    """As declared, or else sorted, numbers as numbers. The missing value comes last."""
    order = np.asarray(pc.sort_indices(values))
    gaps = int(len(order) and not values[order[0]].as_py())
    order, last = order[gaps:], order[:gaps]
    if declared is not None:
        places = pc.index_in(values, cells.without_zero_decimals(declared))
        order = order[np.asarray(places)[order].argsort(kind="stable")]
    elif cells.matches(values.take(order[-64:]), cells.NUMBER).all():
        numbers = cells.plain_numbers(values)[order]
        order = order if np.isnan(numbers).any() else order[numbers.argsort(kind="stable")]
    return np.concatenate([order, last])


def notes_on_category(
    name: str, levels: Any, found: TextStatistics, rows: int, reading: Reading
) -> Iterator[Note]:
    has_namibia = bool(found.gaps["NA"]) and pc.index(levels, "NA").as_py() >= 0
    if not levels[-1].as_py():
        gaps = counted(found.gaps.total() - has_namibia * found.gaps["NA"])
        yield Note(f"{name} is missing in {gaps}, which is a level of its own.", is_warning=False)
    if has_namibia:
        text = f"{name} has codes of two capitals, so its 'NA' is a level, and not a missing value."
        yield Note(text, is_warning=reading.missing == "drop")
    elif found.gaps["NA"] and found.gaps[""]:
        yield Note(f"{name} has both 'NA' and empty cells. Both were taken as missing.")
    if caption := levels.filter(cells.matches(levels, CAPTION)).to_pylist():
        yield Note(f"{name} has the level {caption[0]!r}. If such rows are totals, remove them.")
    if found.has_codes and not (found.stray or found.is_category):
        yield Note(f"{name} has codes with leading zeros, so it is a category.", is_warning=False)
    elif found.stray and not found.has_codes:
        is_mixed = found.numbers >= rows / 3 and len(levels) > 3
        is_unread = share_that_match(levels, UNREAD) > MOSTLY
        if is_mixed or is_unread:
            has = "numbers or dates, but also other text" if is_mixed else UNREAD_KIND
            cause = f"{name} has {has}, so it is a category. {found.stray}."
            yield Note(Message(f"{cause} Correct it, or ", AS_CATEGORY))
    lower = pc.utf8_lower(levels)
    if not lower.equals(levels) and len(lower.unique()) < len(levels):
        codes = np.asarray(lower.dictionary_encode().indices)
        first, second, *_ = levels.filter(codes == np.bincount(codes).argmax()).to_pylist()
        yield Note(
            f"{name} has levels that differ only in letter case, such as {first!r} and "
            f"{second!r}. They were kept apart."
        )
