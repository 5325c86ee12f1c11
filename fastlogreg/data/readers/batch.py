"""What every reader gives: some rows of named columns, and where they came from."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from fastlogreg.output.messages import Note


@dataclass(frozen=True)
class Batch:
    columns: dict[str, Any]  # Arrow arrays or a CSR matrix; after parsing, `Numbers` and `Text`
    rows: Any  # the number of each row, as the user would count it
    place: str = "Row {}"
    untyped: Collection[str] = ()  # the columns that are strings only because the format is text
    separator: str = ""  # of a text file

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    @property
    def nbytes(self) -> int:
        return sum(map(bytes_of, self.columns.values()))

    def where(self, row: Any) -> str:
        return self.place.replace("{}", str(self.rows[row]), 1)

    def select(self, names: Iterable[str]) -> Batch:
        return replace(self, columns={name: self.columns[name] for name in names})

    def filter(self, is_kept: np.ndarray) -> Batch:
        if is_kept.all():
            return self
        columns = {name: filtered(column, is_kept) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=np.asarray(self.rows)[is_kept])


class Reader(ABC):
    """What each file format provides."""

    names: list[str]
    index: Sequence[str] = ()  # the columns that only label the rows
    has_header = True
    size = 0.0  # in bytes once it is parsed, if that is known before reading

    def __init__(self, path: Path) -> None:
        self.path, self.notes = path, Counter[Note]()  # with counts of lines

    @abstractmethod
    def batches(self, wanted: Collection[str]) -> Iterator[Batch]:
        """At least the `wanted` columns."""


def bytes_of(values: Any) -> int:
    return int(getattr(values, "nbytes", None) or 12 * getattr(values, "nnz", 0))


def filtered(values: Any, is_kept: np.ndarray) -> Any:
    """Some rows of any library's column."""
    if hasattr(values, "filter") and not hasattr(values, "iloc"):
        return values.filter(is_kept)
    return (np.asarray(values) if isinstance(values, Sequence) else values)[is_kept]


class Names:
    """The names of a table's columns. Letter case and spaces around them need not match."""

    def __init__(self, names: list[str]) -> None:
        self.all, self.exact = names, set(names)
        if len(self.exact) < len(names):
            repeated = Counter(names).most_common(1)[0][0]
            raise ValueError(f"The header names the column {repeated!r} more than once.")

    def get(self, name: str) -> str | None:
        if name in self.exact:
            return name
        if not hasattr(self, "loose"):
            counts = Counter(keys := list(map(name_key, self.all)))
            self.loose = {k: n for k, n in zip(keys, self.all, strict=True) if counts[k] == 1}
        return self.loose.get(name_key(name))

    def check_distinct(self, wanted: list[str]) -> None:
        """One column must not stand for two, as x might for both x and X."""
        for name in wanted:
            if name not in self.exact and self[name] in wanted:
                raise ValueError(f"There is no column {name!r}, only {self[name]!r}.")

    def __getitem__(self, name: str) -> str:
        if (spelling := self.get(name)) is not None:
            return spelling
        if hint := get_close_matches(name, self.all, n=1):
            raise ValueError(f"There is no column {name!r}. Did you mean {hint[0]!r}?")
        more = f" and {len(self.all) - 12:,} more" * (len(self.all) > 12)
        raise ValueError(f"There is no column {name!r}. The columns are {self.all[:12]}{more}.")


def name_key(name: str) -> str:
    return normalize("NFKC", name).strip().casefold()


def index_columns(schema: Any) -> list[str]:
    """Those that pandas or Dask wrote to label the rows. They can give away the rows' order."""
    listed = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in schema.names if name in listed or is_unnamed_index(name)]


def is_unnamed_index(name: str) -> bool:
    return name.startswith(("__index_level_", "__null_dask_index__"))


def columns_of(table: Any) -> list[Any]:
    """The order of a pandas Categorical is declared, even if Arrow calls it none."""
    listed = (table.schema.pandas_metadata or {}).get("columns", [])
    declared = {c.get("field_name") for c in listed if c.get("pandas_type") == "categorical"}
    pairs = zip(table.schema.names, table.columns, strict=True)
    return [as_ordered(column) if name in declared else column for name, column in pairs]


def as_ordered(column: Any) -> Any:
    if not pa.types.is_dictionary(kind := column.type):
        return column
    return column.cast(pa.dictionary(kind.index_type, kind.value_type, ordered=True))
