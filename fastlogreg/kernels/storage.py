"""The loops that read X, under one name each. The type of X picks the body at compile time."""

from typing import Any

from fastlogreg.kernels import by_columns, by_entries, by_rows
from fastlogreg.kernels.compiler import dispatched


def by_storage(name: str) -> Any:
    modules = {"C": by_rows, "F": by_columns, None: by_entries}
    return dispatched(lambda X, *_: getattr(modules[getattr(X, "layout", None)], name))


tile_shape = by_storage("tile_shape")
add_scores = by_storage("add_scores")
add_gradient = by_storage("add_gradient")
add_lengths = by_storage("add_lengths")
write_design = by_storage("write_design")
raise_reach = by_storage("raise_reach")
