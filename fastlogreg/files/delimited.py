"""CSV and its relatives. Every cell is read as text, so that no type is guessed from a sample."""

import csv
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fastlogreg.files.layout import Layout, numeric_columns
from fastlogreg.files.marks import Marks, has
from fastlogreg.files.reader import Batch, Reader
from fastlogreg.files.streams import open_bytes, open_text
from fastlogreg.tables.frame import check_distinct

BATCH_ROWS, BATCH_BYTES = 2**16, 2**24


class Delimited(Reader):
    def __init__(
        self, path: Path, layout: Layout, head: list[str], encoding: str | None, decimal: str | None
    ) -> None:
        super().__init__(path)
        self.names = [name for name in layout.names if name]
        check_distinct(self.names)
        self.encoding, self.decimal, self.layout = (
            encoding,
            decimal,
            layout._replace(body=np.empty(0)),
        )
        self.is_empty = len(head) <= layout.skipped
        self.block_size = max(2**20, 8 * sum(map(len, head[: layout.skipped + 2])))
        self.is_numeric = numeric_columns(layout.body, blank_ones_too=True)
        self.marked_cells = [
            c for c in layout.body[:, self.is_numeric].ravel() if "," in c or c.count(".") > 1
        ]
        self.notes["Skipped {} above the table."] = layout.titles
        if not layout.has_header:
            last = layout.names[-1]
            self.notes[f"There is no header, so the columns are named column1 to {last}."] = 1
        for j, name in enumerate(layout.names):
            if not name and any(layout.body[:, j]):
                self.notes[f"Left out column {j + 1}: it has no name."] = 1

    def batches(self, wanted: Collection[str], verbatim: Collection[str]) -> Iterator[Batch]:
        marks = Marks(self.decimal, self.layout.separator, self.marked_cells)
        are_quotes_checked, empty_rows = False, 0
        for table, lines in self._tables():
            is_empty = np.ones(len(table), bool)
            for column in table.columns:
                if is_empty.any():
                    is_empty &= np.asarray(pc.equal(pc.ascii_trim_whitespace(column), ""))
            if is_empty.any():
                table, lines = table.filter(~is_empty), np.asarray(lines)[~is_empty]
                empty_rows += int(is_empty.sum())
            columns = {}
            for name, is_numeric, cells in zip(
                self.layout.names, self.is_numeric, table.columns, strict=True
            ):
                is_used = name in wanted and name not in verbatim
                if not (are_quotes_checked or (is_numeric and is_used)) and has(cells, "\n"):
                    are_quotes_checked = self._check_quotes()
                columns[name] = marks.with_points(cells, lines) if is_numeric and is_used else cells
            if len(table):
                yield Batch(columns, lines, self)
        marks.check()
        self.notes["Skipped {} with nothing in any column."] = empty_rows

    def _tables(self) -> Iterator[tuple[Any, Any]]:
        """Runs of rows, with the line number of each."""
        line, blank, ragged = self.layout.skipped + 1, list[int](), list[Any]()

        def misfit(row: Any) -> str:
            if row.text.strip(self.layout.separator + ' \t\x1a"'):
                ragged.append(row)
                return "error"
            blank.append(row.number)
            return "skip"

        try:
            for table in () if self.is_empty else self._parsed(misfit):
                lines: Any = range(line, line + len(table))
                if blank:
                    lines = np.setdiff1d(range(line, lines.stop + len(blank)), blank)[: len(table)]
                line = lines[-1] + 1
                blank[:] = [number for number in blank if number >= line]
                yield table, lines
        except pa.ArrowInvalid as error:
            if "UTF8" in str(error):
                raise UnicodeError from None
            if not ragged or "\n" in ragged[0].text:
                self._check_quotes()
            if not ragged:
                raise ValueError(f"The file cannot be read as a table: {error}") from None
            count, width = ragged[0].actual_columns, ragged[0].expected_columns
            raise ValueError(
                f"Line {ragged[0].number} has {count} field{'s' * (count != 1)}, but the "
                f"{'header' if self.layout.has_header else 'first row'} has {width}."
            ) from None

    def _parsed(self, misfit: Any) -> Iterator[Any]:
        numbered = [str(j) for j in range(len(self.layout.names))]
        reading = arrow_csv.ReadOptions(
            use_threads=False,
            block_size=self.block_size,
            skip_rows=self.layout.skipped,
            column_names=numbered,
            encoding=self.encoding or "utf8",
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.layout.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,  # or lines could not be counted
            invalid_row_handler=misfit,
        )
        types = arrow_csv.ConvertOptions(column_types=dict.fromkeys(numbered, pa.string()))
        blocks, rows, size = [], 0, 0
        with open_bytes(self.path) as stream:
            for block in arrow_csv.open_csv(stream, reading, parsing, types):
                blocks.append(block)
                rows, size = rows + len(block), size + self.block_size
                if rows >= BATCH_ROWS or (rows and size >= BATCH_BYTES):
                    yield pa.Table.from_batches(blocks)
                    blocks, rows, size = [], 0, 0
        if rows:
            yield pa.Table.from_batches(blocks)

    def _check_quotes(self) -> bool:
        """Arrow lets a stray quote swallow the rows after it. The standard library notices."""
        csv.field_size_limit(max(csv.field_size_limit(), self.block_size))
        with open_text(self.path, self.encoding) as file:
            rows, line = csv.reader(file, delimiter=self.layout.separator, strict=True), 0
            try:
                for _ in rows:
                    line = rows.line_num
            except csv.Error:
                raise ValueError(f"Line {line + 1} opens a quote and does not close it.") from None
        return True
