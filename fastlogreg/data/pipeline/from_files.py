"""Files as a dataset. Text is parsed once, and kept in memory or in a scratch file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastlogreg.data.encoder import check_finite, conventions_shown, numbers_of
from fastlogreg.data.forms import Data, Reading
from fastlogreg.data.pipeline.dataset import (
    Dataset,
    Part,
    complete_rows,
    gaps_in,
    index_notes,
    labelled,
    labels_in,
    parser_for,
    reparsed,
)
from fastlogreg.data.readers.batch import Batch
from fastlogreg.data.readers.files import Expected, Files
from fastlogreg.data.readers.libsvm import Libsvm
from fastlogreg.data.readers.scan import as_scan
from fastlogreg.data.schema.columns import Number, Schema
from fastlogreg.data.schema.notation import MARKS, ORDERS
from fastlogreg.data.schema.parsing import Parser, gaps
from fastlogreg.data.schema.target import Target
from fastlogreg.data.schema.totals import LastRow
from fastlogreg.output.messages import Message, Note, Option
from fastlogreg.sources.machine import default_memory, total_memory
from fastlogreg.sources.parts import LocalParts, threads_within

READING_BYTES = 2**26  # that a thread takes for the part that it is parsing


@dataclass(frozen=True)
class Plan:
    """What becomes of each column of the files."""

    data: Data
    used: list[str]
    roles: dict[str, str]  # the columns that stand for y, the weights and so on
    copied: list[str]
    target: Target | None
    parser: Parser
    incomplete: str
    schema: Schema | None

    def part(self, _: int, selection: tuple[Batch, np.ndarray]) -> Part:
        (raw, is_selected), notes, roles = selection, Counter[Note](), dict(self.roles)
        rows, text = len(raw), None
        refuses, groups = self.incomplete == "refuse", roles.pop("groups", None)
        if "y" in roles:
            text = labels_in(roles["y"], raw.columns[roles["y"]])
            is_kept = complete_rows(raw, {roles["y"]: gaps(text)}, notes, refuses)
            if not is_kept.any():
                return Part(None, notes, rows)
            if not is_kept.all():
                raw, text, is_selected = raw.filter(is_kept), text[is_kept], is_selected[is_kept]
        name = roles.pop("y", None) if self.data.trials is None else None
        batch = self.parser(raw.select([*self.used, *roles.values()]))
        shown = conventions_shown(batch, self.schema.numbers if self.schema else ())
        whole = replace(batch, columns=batch.columns | ({name: text} if name else {}))
        last_row = LastRow.of(whole, name) if text and raw.separator else None
        holes = gaps_in(batch, self.schema) if self.incomplete != "keep" else {}
        if not (is_kept := complete_rows(raw, holes, notes, refuses) & is_selected).all():
            batch, raw = reparsed(batch, raw, is_kept, self.parser), raw.filter(is_kept)
            text = text and text[is_kept]
        if not len(batch):
            return Part(None, notes, rows, last_row)
        values: dict[str, Any] = {r: amounts(batch, n, shown) for r, n in roles.items()}
        if name and self.target and text:
            values["y"] = labelled(batch, text, self.target, self.parser, shown)
        if groups:
            text = labels_in(groups, raw.columns[groups])
            values["groups"] = np.asarray(text.values).astype(object)[text.codes]
            values["groups"][gaps(text)] = None
        data = self.data._replace(X=batch.select(self.used), **values)
        return Part(data, notes, rows - len(batch), last_row, raw.select(self.copied).columns)


def from_files(data: Data, reading: Reading, is_reread: bool) -> Dataset:
    for role, value in zip(data._fields[1:], data[1:], strict=True):
        if not (value is None or np.isscalar(value)):
            raise ValueError(
                f"X is taken for the names of files, so {role} must be the name of a column. If X "
                "is text to fit, put it in a table, or vectorise it first."
            )
    options, schema = as_scan(data.X), reading.schema
    data = data._replace(y=str(data.y)) if isinstance(data.y, int) else data
    names = [*data.named.values(), *options.drop, *options.categorical, *reading.copied]
    expected = Expected([*names, *reading.columns], keeps_empty_rows=data.y is None)
    if schema:
        unnamed = partial(by_position, schema=schema, header=options.header)
        expected = Expected(names + schema.names, unnamed, schema.is_libsvm, data.y is None)
    files = Files(options, expected)
    plan, first = plan_for(files, data, reading, is_reread), files.readers[0]
    taken = [*plan.roles.values(), *plan.used, *options.drop]
    left_out = [] if schema or reading.columns else index_notes(first.index, taken)

    memory = total_memory() if reading.needs_memory else default_memory()
    memory = memory if options.memory is None else 1e9 * options.memory
    wanted = list(dict.fromkeys([*plan.used, *plan.roles.values(), *plan.copied]))

    reads = 0

    def selections() -> Iterator[tuple[Batch, np.ndarray]]:
        nonlocal reads
        reads, end = reads + 1, 0
        for batch in files.batches(wanted):
            yield batch, options.selects(end, len(batch))
            end += len(batch)
            if options.progress:
                options.progress(reads, end)

    threads = threads_within(memory, READING_BYTES, reading.n_jobs)
    parts = LocalParts(selections, threads, memory / 2, plan.part)
    fits = sum(reader.size for reader in files.readers) <= memory / 2
    return Dataset(
        parts.kept() if is_reread and fits else parts,
        plan.parser,
        plan.target,
        lambda: files.notes + left_out,
        0 if first.has_header else len(first.names),
        lambda: reads,
        memory,
    )


def plan_for(files: Files, data: Data, reading: Reading, is_reread: bool) -> Plan:
    options, schema, incomplete = files.scan, reading.schema, files.scan.incomplete
    roles = {role: files.resolve(name) for role, name in data.named.items()}
    if incomplete == "keep" and reading.missing == "drop" and "y" in roles:
        incomplete = "drop"
    orders = ORDERS if options.day_first is None else [ORDERS[not options.day_first]]
    marks = [options.decimal] if options.decimal else MARKS
    parser = replace(parser_for(reading), conventions=[*marks, *orders])
    if schema:
        check_format(files, schema)
        files.names.check_distinct(schema.used)
        used = schema.names if incomplete == "drop" and is_reread else schema.used
        fitted = schema.target or Target("", is_category=True)
    else:
        dropped, chosen = (set(map(files.resolve, c)) for c in (options.drop, options.categorical))
        skipped = {*dropped, *roles.values(), *(set(files.readers[0].index) - chosen)}
        if used := list(reading.columns):
            files.names.check_distinct(used)
        else:
            used = [name for name in files.names.all if name not in skipped]
            files.check_alike(dropped)
        categories = {name for name in used if files.names[name] in chosen}
        parser = replace(parser, categories=categories.union(parser.categories))
        fitted = Target("", is_category=roles.get("y") in chosen)
    amounts = [name for role, name in roles.items() if role != "groups" and name not in used]
    parser = replace(parser, units={**parser.units, **dict.fromkeys(amounts, "")})
    target = None
    if "y" in roles:
        target = Target(roles["y"], options.event or fitted.event, fitted.is_category)
        if options.event and data.trials is not None:
            raise ValueError("With trials, the target counts events, so an event has no meaning.")
    copied = list(dict.fromkeys(map(files.resolve, reading.copied)))
    return Plan(data, used, roles, copied, target, parser, incomplete, schema)


def check_format(files: Files, schema: Schema) -> None:
    for reader in files.readers:
        if isinstance(reader, Libsvm) != schema.is_libsvm:
            was, now = ("was", "is not") if schema.is_libsvm else ("was not", "is")
            raise ValueError(
                f"The model {was} fitted to LIBSVM files, but {reader.path} {now} one."
            )


def by_position(numbered: list[str], schema: Schema, header: bool | None) -> list[str]:
    """The fit's names for the columns of a file that has no header."""
    if width := schema.unnamed_columns:
        whole, target = [f"column{j + 1}" for j in range(width)], schema.target
        layouts = [whole, [name for name in whole if not target or name != target.name]]
    elif header is False or schema.names == [f"x{j}" for j in range(len(schema.names))]:
        layouts = [schema.names]
    else:
        cause = f"No header names the column {schema.used[0]!r}."
        advice = " If the file has just the model's columns, in order, use "
        raise ValueError(Message(cause, advice, Option("header", False), "."))
    for names in layouts:
        if len(names) == len(numbered):
            return names
    counts = " or ".join(str(len(names)) for names in layouts)
    raise ValueError(
        f"With no header there must be {counts} columns, but there are {len(numbered)}."
    )


def amounts(batch: Batch, name: str, shown: set[str]) -> np.ndarray:
    numbers = numbers_of(batch, Number(name), shown, Counter())
    check_finite(batch, name, numbers)
    return numbers
