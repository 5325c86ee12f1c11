"""CSV and its relatives. Every cell is read as text, so that no type is guessed from a sample."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fastlogreg.files.layout import Layout, numeric_columns
from fastlogreg.files.marks import Marks, has, known_decimal
from fastlogreg.files.quotes import check_quotes
from fastlogreg.files.reader import Batch, Reader
from fastlogreg.files.scan import Scan
from fastlogreg.files.streams import open_bytes, open_text
from fastlogreg.tables.frame import check_distinct

BATCH_ROWS, BATCH_BYTES, BLOCK_BYTES = 2**16, 2**24, 2**22


class Delimited(Reader):
    def __init__(
        self,
        path: Path,
        layout: Layout,
        head: list[str],
        scan: Scan,
        usual_decimal: str | None,
        keeps_empty_rows: bool,
    ) -> None:
        super().__init__(path)
        self.names = [name for name in layout.names if name]
        check_distinct(self.names)
        self.scan, self.keeps_empty_rows = scan, keeps_empty_rows
        self.layout = layout._replace(body=np.empty(0))
        self.is_empty = len(head) <= layout.skipped
        self.block_size = max(BLOCK_BYTES, 8 * sum(map(len, head[: layout.skipped + 2])))
        self.is_numeric = numeric_columns(layout.body, blank_ones_too=True)
        numbers = layout.body[:, self.is_numeric].ravel().tolist()
        self.decimal = scan.decimal or known_decimal(numbers, usual_decimal)
        self.notes["Skipped {} above the table."] = layout.titles
        if not layout.has_header:
            span = f"{layout.names[0]} to {layout.names[-1]}"
            self.notes[f"There is no header, so the columns are taken as {span}."] = 1
        for j, name in enumerate(layout.names):
            if not name and any(layout.body[:, j]):
                self.notes[f"Left out column {j + 1}: it has no name."] = 1

    def batches(self, wanted: Collection[str], verbatim: Collection[str]) -> Iterator[Batch]:
        marks, are_quotes_checked, empty_rows = Marks(self.decimal, self.layout.separator), False, 0
        for table, lines in self._tables():
            is_empty = np.full(len(table), not self.keeps_empty_rows)
            for column in table.columns:
                if is_empty.any():
                    is_empty &= np.asarray(pc.equal(pc.ascii_trim_whitespace(column), ""))
            if is_empty.any():
                table, lines = table.filter(~is_empty), np.asarray(lines)[~is_empty]
                empty_rows += int(is_empty.sum())
            columns = dict(zip(self.layout.names, table.columns, strict=True))
            for name, is_numeric in zip(self.layout.names, self.is_numeric, strict=True):
                if is_numeric and name in wanted and name not in verbatim:
                    columns[name] = marks.with_points(columns[name], lines)
                elif not are_quotes_checked and has(columns[name], "\n"):
                    self._check_quotes()
                    are_quotes_checked = True
            if len(table):
                yield Batch(columns, lines, self)
        marks.check()
        self.notes["Skipped {} with nothing in any column."] = empty_rows
        if self.layout.separator == "," and "," in marks.first:
            self.notes[f"Took the comma in {marks.first[',']} for a decimal mark."] = 1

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
                limit = f"A row is longer than the limit, {self.block_size:,} bytes."
                raise ValueError(limit if "straddl" in str(error) else str(error)) from None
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
            encoding=self.scan.encoding or "utf8",
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.layout.separator,
            newlines_in_values=True,
            quote_char=self.scan.quotes and '"',
            # Else a blank line comes as an empty row, which lets us count it.
            ignore_empty_lines=self.keeps_empty_rows,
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

    def _check_quotes(self) -> None:
        if self.scan.quotes:
            with open_text(self.path, self.scan.encoding) as file:
                check_quotes(file, self.layout.separator, self.is_numeric)
