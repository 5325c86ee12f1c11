"""The loops that read X, under one name each. The type of X picks the body at compile time."""

from typing import Any

from fastlogreg.kernels import by_codes, by_columns, by_entries, by_rows
from fastlogreg.kernels.compiler import Array, dispatched
from fastlogreg.kernels.tiles import Tile


def by_storage(name: str) -> Any:
    modules = {
        "C": by_rows,
        "F": by_columns,
        by_entries.Csr: by_entries,
        by_codes.Columns: by_codes,
    }
    return dispatched(
        lambda X, *_: getattr(modules[getattr(X, "layout", None) or X.instance_class], name)
    )


tile_shape = by_storage("tile_shape")
add_scores = by_storage("add_scores")
add_gradient = by_storage("add_gradient")
add_lengths = by_storage("add_lengths")
write_design = by_storage("write_design")
raise_reach = by_storage("raise_reach")


def scores_in_turn(X: Array, tile: Tile, centre: Array, coef: Array, z: Array) -> None:
    for k in range(len(coef)):
        add_scores(X, tile, centre, coef[k, 1:], z[k])


def gradients_in_turn(X: Array, tile: Tile, centre: Array, residual: Array, out: Array) -> None:
    for k in range(len(out)):
        add_gradient(X, tile, centre, residual[k], out[k, 1:])


# For all outputs. Sparse rows come with Fortran-ordered coefficients when there are several.
add_all_scores = dispatched(
    lambda *types: by_entries.scores_together if types[3].layout == "F" else scores_in_turn
)
add_all_gradients = dispatched(
    lambda *types: by_entries.gradients_together if types[4].layout == "F" else gradients_in_turn
)
