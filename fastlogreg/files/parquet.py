"""Parquet, read a few pages at a time however large its row groups are."""

from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from fastlogreg.files.reader import Batch, Reader
from fastlogreg.tables.frame import check_distinct

BATCH_CELLS, FEWEST_ROWS = 2**21, 2**10


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


class Parquet(Reader):
    unit = "Row"
    is_text = False

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with parquet.ParquetFile(path) as file:
            schema, rows = file.schema_arrow, file.metadata.num_rows
        self.stored = [name for name in schema.names if not name.startswith("__index_level_")]
        check_distinct(self.stored)
        # A partitioned set keeps some columns in the names of its folders, as in year=2020/.
        folders = [unquote(folder).split("=", 1) for folder in path.parent.parts if "=" in folder]
        self.constants = {name: value for name, value in folders if name not in self.stored}
        self.names = [*self.stored, *self.constants]
        self.size = 8.0 * rows * len(self.names)

    def batches(self, wanted: Collection[str], verbatim: Collection[str]) -> Iterator[Batch]:
        names, first = [name for name in self.stored if name in wanted], 1
        rows = max(BATCH_CELLS // max(len(wanted), 16), FEWEST_ROWS)
        with parquet.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file:
            for batch in file.iter_batches(rows, columns=names):
                columns = {
                    name: column.cast(pa.string()) if pa.types.is_temporal(column.type) else column
                    for name, column in zip(batch.schema.names, batch.columns, strict=True)
                }
                for name, value in self.constants.items():
                    value = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
                    columns[name] = pa.repeat(value, len(batch))
                if len(batch):
                    yield Batch(columns, range(first, first := first + len(batch)), self)
