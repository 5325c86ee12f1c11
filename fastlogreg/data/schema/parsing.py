"""From Arrow columns of any type to `Numbers` or `Text`, the same way for every form of input."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from fastlogreg.data import cells
from fastlogreg.data.readers.batch import Batch
from fastlogreg.data.schema import dates, notation
from fastlogreg.data.schema.notation import Numbers

WHOLE = r"^(-?\d+|nan)?$"


@dataclass(frozen=True)
class Text:
    codes: np.ndarray  # each row's position in `values`
    values: Any  # an Arrow array of trimmed strings, with "" for null
    type: Any  # of the values before they became text
    is_category: bool = False  # by its type or by the user's word, whatever the values look like
    is_ordered: bool = False  # the values are in a declared order
    untidy: Any = None  # an Arrow array of the strings, as they came, that `values` spell otherwise

    @classmethod
    def of(cls, array: Any, is_category: bool = False) -> Text:
        is_coded = pa.types.is_dictionary(array.type)
        is_ordered = is_coded and array.type.ordered
        if not is_coded:
            array = array.cast(pa.string()) if pa.types.is_null(array.type) else array
            array = array.dictionary_encode()
        if isinstance(array, pa.ChunkedArray):
            if array.num_chunks > 1 and any(chunk.dictionary.null_count for chunk in array.chunks):
                return cls.of(array.cast(array.type.value_type), True)
            # Together, the chunks may have more values than their own codes can number.
            array = array.cast(pa.dictionary(pa.int32(), array.type.value_type)).combine_chunks()
        codes, values = array.indices.cast(pa.int32()), cells.as_text(array.dictionary)
        kind, untidy = array.type.value_type, None
        if "string" in str(kind) and not values.equals(raw := array.dictionary.cast(values.type)):
            untidy = raw.filter(pc.not_equal(raw, values))
        if codes.null_count:
            codes = codes.fill_null(len(values))
            values = pa.concat_arrays([values, pa.array([""], values.type)])
        return cls(np.asarray(codes), values, kind, is_category or is_coded, is_ordered, untidy)

    @property
    def nbytes(self) -> int:
        return int(self.codes.nbytes + self.values.nbytes + getattr(self.untidy, "nbytes", 0))

    def __getitem__(self, rows: np.ndarray) -> Text:
        return replace(self, codes=self.codes[rows])

    def first_row(self, is_wanted: np.ndarray) -> int:
        """The first row whose value is marked."""
        return 0 if is_wanted[self.codes[0]] else int(is_wanted[self.codes].argmax())

    def cell(self, row: int) -> str:
        return str(self.values[int(self.codes[row])].as_py())


@dataclass(frozen=True)
class Parser:
    """A column that it knows nothing of becomes numbers if all its cells in the batch are."""

    categories: Collection[str] = ()
    texts: Collection[str] = ()  # other columns that stay text
    units: Mapping[str, str] = field(default_factory=dict)  # of the columns that must be numbers
    conventions: Collection[str] = notation.MARKS + notation.ORDERS  # those that the user allows

    def __call__(self, batch: Batch) -> Batch:
        columns = {name: self.column(batch, name) for name in batch.columns}
        return replace(batch, columns=columns)

    def column(self, batch: Batch, name: str) -> Any:
        array, unit = batch.columns[name], self.units.get(name)
        if not isinstance(array, pa.Array | pa.ChunkedArray) and sparse.issparse(array):
            return array
        array = readable(name, array, is_decoded=unit is not None)
        kind = array.type
        if name in self.categories or name in self.texts or pa.types.is_dictionary(kind):
            return Text.of(array, name in self.categories)
        if is_number(kind):
            floats = array if kind == pa.float32() else array.cast(pa.float64(), safe=False)
            return Numbers({"": np.asarray(floats)})
        if pa.types.is_temporal(kind) and not pa.types.is_time(kind):
            unit = notation.DURATION if pa.types.is_duration(kind) else notation.DATE
            return Numbers({"": dates.typed_days(array)}, unit)
        if name in batch.untyped and (
            plain := notation.read_plain(array, self.conventions, unit is None)
        ):
            return plain
        text = Text.of(array)
        if not (numbers := notation.read(text.values, unit, self.conventions)):
            return text
        is_whole = name not in batch.untyped and cells.matches(text.values, WHOLE).all()
        is_code = unit is None and (is_whole or cells.has_leading_zeros(text.values))
        return text if is_code else numbers[text.codes]


def is_number(kind: Any) -> bool:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal
    return any(test(kind) for test in tests)


def readable(name: str, array: Any, is_decoded: bool) -> Any:
    """In a type that Arrow's functions take."""
    is_coded = pa.types.is_dictionary(array.type)
    kind = array.type.value_type if is_coded else array.type
    if pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        raise ValueError(f"Column {name!r} has the type {kind}: neither numbers nor text. Drop it.")
    kind = pa.large_string() if pa.types.is_string_view(kind) else kind
    if is_coded:
        array = array.cast(pa.dictionary(array.type.index_type, kind, array.type.ordered))
    return array if array.type == kind or (is_coded and not is_decoded) else array.cast(kind)


def gaps(column: Any, levels: Collection[str] | None = None) -> np.ndarray | bool:
    """Which rows of a parsed column have no value. After a fit, its `levels` say if NA is one."""
    if isinstance(column, Text):
        return np.asarray(cells.is_missing_level(column.values, levels)[column.codes])
    return isinstance(column, Numbers) and np.isnan(column.values)
