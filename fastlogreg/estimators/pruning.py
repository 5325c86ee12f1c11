"""What a model file can leave out, so that an L1 model's size follows its non-zeros."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fastlogreg.data import cells
from fastlogreg.data.schema import dates
from fastlogreg.data.schema.columns import Category
from fastlogreg.data.schema.spellings import value_keys
from fastlogreg.estimators.json_values import MOST_ZEROS

FEW_LEVELS = 100  # so few unused ones stay, so that the column still warns of new levels


def pruned(model: Any) -> Any:
    """A model with the same predictions, less the levels and means of terms that are all zero."""
    is_used, paths = model.coef_.any(axis=0), getattr(model, "coefs_paths_", None)
    if paths is not None:
        is_used |= paths.any(axis=(0, 1, 2, 3))[: len(is_used)]
    if len(is_used) - is_used.sum() <= MOST_ZEROS:
        return model
    model, schema, is_kept = copy(model), model._schema, np.ones(len(is_used), bool)
    if schema and not schema.formula:
        columns = {column.name: column for column in schema.columns}
        for column in schema.categories:
            span = schema.spans[column.name]
            is_kept[span] = kept = levels_to_keep(column, is_used[span])
            if not kept.all():
                fewer = replace(column, levels=column.index.levels.filter(kept), is_pruned=True)
                columns[column.name] = fewer.with_spellings(column.spellings)
        model._schema = replace(schema, columns=list(columns.values()))
    model.coef_ = model.coef_.compress(is_kept, axis=1)
    if paths is not None:  # an intercept may follow the terms
        model.coefs_paths_ = np.delete(paths, np.flatnonzero(~is_kept), axis=-1)
    if np.shape(means := model.term_means_) == is_used.shape:
        has_names = schema and not schema.is_libsvm
        model.term_means_ = means[is_kept] if has_names else np.where(is_used, means, 0)
    return model


def levels_to_keep(column: Category, is_used: np.ndarray) -> np.ndarray:
    """A level can go only if a cell that matched it will still add nothing to the score.

    That fails if a new level has an effect, or if the cell would match another level by its value.
    The first levels show whether the rest are dates, and how to read those depends on them all.
    """
    if (
        len(is_used) - is_used.sum() <= FEW_LEVELS
        or column.shares
        or column.has_reference
        or (column.has_pool and is_used[-1])
        or any(map(dates.is_date, column.levels[:3]))
    ):
        return np.ones(len(is_used), bool)
    is_kept = is_used | cells.is_missing(column.index.levels)
    is_kept[:3] = is_kept[-1] = True  # the pool is the last
    keys = value_keys(cells.without_zero_decimals(column.index.levels))
    return np.asarray(pc.is_in(keys, keys.filter(is_kept)))
