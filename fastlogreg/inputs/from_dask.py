"""Dask arrays and DataFrames as a dataset, and predictions as a Dask array."""

from typing import Any

import dask
import numpy as np
from dask import array

from fastlogreg import checks
from fastlogreg.inputs.dataset import Dataset, prepared
from fastlogreg.inputs.forms import Data, Reading, is_dask
from fastlogreg.sources.cluster import DaskParts, has_cluster


def from_dask(data: Data, reading: Reading, is_reread: bool) -> Dataset:
    """On a cluster, data that will be reread stays with the workers meanwhile."""
    is_table, stays = checks.is_table(data.X), is_reread and has_cluster()
    if not is_table:
        checks.check_matrix_shape(data.X.shape)
    aligned = [cut_like(data.X, name, a) for name, a in zip(data._fields, data, strict=True)]
    if stays and not is_table:
        aligned = dask.persist(*aligned)
    columns = [np.ravel(a.to_delayed()) if is_dask(a) else [a] * count(data.X) for a in aligned]
    pieces = [dask.delayed(Data, pure=False)(*piece) for piece in zip(*columns, strict=True)]
    parts = DaskParts(pieces, held=aligned).map(
        lambda n, piece: prepared(piece, reading, f"Row {{}} of part {n}")
    )
    return Dataset(parts.kept() if stays and is_table else parts)


def count(X: Any) -> int:
    return int(X.numblocks[0] if isinstance(X, array.Array) else X.npartitions)


def lengths(X: Any) -> tuple[float, ...]:
    return tuple(X.chunks[0]) if isinstance(X, array.Array) else (np.nan,) * X.npartitions


def cut_like(X: Any, name: str, values: Any) -> Any:
    """In blocks of whole rows, which match those of X."""
    if values is None or np.isscalar(values):
        return values
    if not is_dask(values):
        values = array.from_array(np.asarray(values), chunks=-1)
    if isinstance(values, array.Array):
        chunks: dict[int, Any] = dict.fromkeys(range(1, values.ndim), -1)
        if not np.isnan(rows := sum(lengths(X)) + values.shape[0]):
            if rows != 2 * X.shape[0]:
                raise ValueError(f"{name} has {len(values):,} rows, but X has {len(X):,}.")
            chunks[0] = lengths(X)
        values = values.rechunk(chunks)
    if count(values) != count(X):
        raise ValueError(
            f"{name} has {count(values)} partitions, but X has {count(X)}. They must match."
        )
    return values


def lazily(X: Any, results: DaskParts, empty: np.ndarray) -> Any:
    """Parts that are arrays like `empty`, or None, as one Dask array."""
    blocks = results.map(lambda _, result: empty if result is None else result).delayed()
    return array.concatenate(
        [
            array.from_delayed(block, (rows, *empty.shape[1:]), meta=empty)
            for block, rows in zip(blocks, lengths(X), strict=True)
        ]
    )
