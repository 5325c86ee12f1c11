"""Files, and how to read them."""

import lzma
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from scipy import sparse

from fastlogreg.files import streams
from fastlogreg.files.delimited import Delimited
from fastlogreg.files.layout import layout_of
from fastlogreg.files.libsvm import Libsvm, is_libsvm
from fastlogreg.files.parquet import Parquet, is_parquet
from fastlogreg.files.reader import Batch, Reader
from fastlogreg.sources.parts import LocalParts
from fastlogreg.tables.frame import Frame, Text, typed

DAMAGE = OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile


@dataclass(frozen=True)
class Scan:
    paths: list[Path]
    notes: list[str]
    drop: Sequence[str]
    categorical: Sequence[str]
    event: str | None
    incomplete: str
    header: bool | None
    encoding: str | None
    decimal: str | None
    memory: float | None
    progress: Callable[[int, int], None] | None = None  # told the read's number and its rows so far


def scan(
    files: Any,
    *,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    event: Any = None,
    incomplete: str = "keep",
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    memory: float | None = None,
) -> Scan:
    """Stands for X in `fit`, `summary` and the predictions; other arguments then name columns.

    Parameters
    ----------
    files : a CSV, TSV, Parquet or LIBSVM file, a folder, a glob pattern, or a list of these.
    drop : columns to leave out.
    categorical : columns whose values are levels, even if they are numbers or all different.
    event : the label that counts as the event, or a test of a numeric target, such as ">15".
    incomplete : "keep", "drop" or "refuse" the rows that have a missing value.
    header : whether text files have one. By default their first lines show it.
    encoding : of text files; UTF-8 by default.
    decimal : "." or ",". The other mark may then group thousands. By default the numbers show it.
    memory : data that takes more gigabytes than this is streamed; 0.5 by default.

    Examples
    --------
    >>> from fastlogreg import LogisticRegression
    >>> flights = scan("examples/flights.csv", categorical=["hour"], drop=["distance"])
    >>> LogisticRegression().fit(flights, "late").terms_[5:8]
    ['december', 'hour=5', 'hour=6']
    """
    if incomplete not in ("keep", "drop", "refuse"):
        raise ValueError(f'incomplete must be "keep", "drop" or "refuse", not {incomplete!r}.')
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}.')
    if memory is not None and not memory >= 0:
        raise ValueError(f"memory must be a number of gigabytes, not {memory!r}.")
    found = streams.find([files] if isinstance(files, str | os.PathLike) else files)
    drop, categorical = ([c] if isinstance(c, str) else list(c) for c in (drop, categorical))
    event = None if event is None else str(event)
    return Scan(*found, drop, categorical, event, incomplete, header, encoding, decimal, memory)


class Files:
    """A scan, opened. `expected` are names that help to find the header."""

    def __init__(self, scan: Scan, expected: Collection[str], n_jobs: int | None) -> None:
        self.scan, self.n_jobs, self.reads = scan, n_jobs, 0
        self.readers = [self._reader(path, expected) for path in scan.paths]
        self.names = self.readers[0].names

    @property
    def notes(self) -> list[str]:
        counts = sum((reader.notes for reader in self.readers), Counter[str]())
        lines = {note: f"{count:,} line{'s' * (count != 1)}" for note, count in counts.items()}
        return [*self.scan.notes, *(note.replace("{}", text) for note, text in lines.items())]

    def resolve(self, name: str) -> str:
        """A column by its name in any letter case, by its number from 1, or as "last"."""
        name, count = str(name), len(self.names)
        places = {"last": count - 1, "-1": count - 1, **{str(j + 1): j for j in range(count)}}
        if name in places and name not in map(str.casefold, self.names):
            return self.names[places[name]]
        with self._blaming(self.readers[0].path):
            return matched([name], self.names)[name]

    def check_alike(self, ignored: Collection[str]) -> None:
        known = {name.casefold() for name in (*self.names, *ignored)}
        for reader in self.readers:
            if extra := [name for name in reader.names if name.casefold() not in known]:
                first = self.readers[0].path
                raise ValueError(f"{reader.path} has a column {extra[0]!r}, which {first} lacks.")

    def batches(self, wanted: Sequence[str], verbatim: Collection[str] = ()) -> LocalParts:
        def read() -> Iterator[Batch]:
            for reader in self.readers:
                with self._blaming(reader.path):
                    spelling = matched(wanted, reader.names)
                    untouched = {spelling[name] for name in verbatim}
                    for batch in reader.batches(set(spelling.values()), untouched):
                        yield batch._replace(
                            columns={n: batch.columns[spelling[n]] for n in wanted}
                        )

        return LocalParts(read, self.n_jobs)

    def frame(
        self, batch: Batch, as_text: Collection[str], categorical: Collection[str] = ()
    ) -> Frame:
        columns, reader = dict(batch.columns), batch.reader
        for name, column in columns.items():
            if not sparse.issparse(column):
                columns[name] = typed(name, column, name in as_text, reader.is_text)
            if name in categorical and isinstance(columns[name], Text):
                columns[name] = replace(columns[name], is_category=True)
            elif name in getattr(reader, "constants", ()) and name not in as_text:
                columns[name] = replace(columns[name], is_string=False)
        place = f"{reader.unit} {{}}" + f" of {reader.path}" * (len(self.readers) > 1)
        return Frame(columns, batch.rows, place)

    def watched(self, parts: LocalParts) -> LocalParts:
        """The same parts, with each read of them counted and its progress told."""
        rows: dict[int, int] = {}

        def watch(number: int, part: Frame | Batch) -> Any:
            rows[self.reads] = rows.get(self.reads, 0) + len(part.rows)
            if self.scan.progress:
                self.scan.progress(self.reads, rows[self.reads])
            return part

        def read() -> Iterator[Any]:
            self.reads += 1
            return parts.read()

        return replace(parts.map(watch), read=read)

    def _reader(self, path: Path, expected: Collection[str]) -> Reader:
        scan = self.scan
        with self._blaming(path):
            if is_parquet(path):
                return Parquet(path)
            if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".json", ".jsonl"):
                raise ValueError(f"{path.suffix} files are not read. Save it as CSV or Parquet.")
            if is_libsvm(head := streams.head_of(path, scan.encoding)):
                return Libsvm(path, scan.encoding)
            layout = layout_of(head, expected, scan.header)
            return Delimited(path, layout, head, scan.encoding, scan.decimal)

    @contextmanager
    def _blaming(self, path: Path) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise ValueError(
                f"{path} is not {self.scan.encoding or 'UTF-8'} text. "
                "Try encoding='cp1252' or encoding='utf-16'."
            ) from None
        except (*DAMAGE, ValueError) as error:
            if getattr(error, "errno", None):
                raise
            if type(error) is not ValueError:
                raise ValueError(f"{path} is damaged or cut off: {error}") from None
            raise ValueError(f"{path}: {error}" if len(self.scan.paths) > 1 else error) from None


def matched(wanted: Iterable[str], names: list[str]) -> dict[str, str]:
    """How a file spells each wanted name."""
    folded = Counter(map(str.casefold, names))
    spellings = {name.casefold(): name for name in names if folded[name.casefold()] == 1}
    present, found = set(names), {}
    for name in wanted:
        if (
            spelling := name if name in present else spellings.get(name.strip().casefold())
        ) is None:
            hint = get_close_matches(name, names, n=1)
            advice = f"Did you mean {hint[0]!r}?" if hint else f"The columns are {names[:12]}"
            more = "" if hint else f" and {len(names) - 12:,} more." if len(names) > 12 else "."
            raise ValueError(f"There is no column {name!r}. {advice}{more}")
        found[name] = spelling
    return found
