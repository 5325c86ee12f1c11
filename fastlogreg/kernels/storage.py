"""The loops that read X, under one name each. The type of X picks the body at compile time."""

from typing import Any

from fastlogreg.kernels import by_codes, by_columns, by_entries, by_outputs, by_products, by_rows
from fastlogreg.kernels.compiler import Array, dispatched
from fastlogreg.kernels.slices import borrowed

MODULES = {
    "C": by_rows,
    "F": by_columns,
    "A": by_columns,  # what Numba calls some rows of a Fortran-ordered array
    by_entries.Csr: by_entries,
    by_codes.Columns: by_codes,
}


def kind_of(X: Any) -> Any:
    return getattr(X, "layout", None) or X.instance_class


def by_storage(name: str) -> Any:
    return dispatched(lambda X, *_: getattr(MODULES[kind_of(X)], name))


plain_tile_rows = by_storage("tile_rows")
tile = by_storage("tile")
add_scores = by_storage("add_scores")
add_gradient = by_storage("add_gradient")
add_lengths = by_storage("add_lengths")
add_squares = by_storage("add_squares")
write_design = by_storage("write_design")
raise_magnitudes = by_storage("raise_magnitudes")


def takes_products(X: Any, many: Any) -> bool:
    return hasattr(X, "layout") and str(many) != "none"


def plain_height(X: Array, coef: Array, many: bool | None) -> int:
    return int(plain_tile_rows(X))


def as_it_is(X: Array, centre: Array, coef: Array, many: bool | None) -> Array:
    return borrowed(X)


@dispatched
def tile_rows(X: Any, coef: Any, many: Any) -> Any:
    return by_products.tile_rows if takes_products(X, many) else plain_height


@dispatched
def prepared(X: Any, centre: Any, coef: Any, many: Any) -> Any:
    """A tile, or the copy of it that the sums for all outputs are to read."""
    if takes_products(X, many):
        return by_products.centred_rows if X.layout == "C" else by_products.centred_columns
    return as_it_is


def scores_in_turn(X: Array, centre: Array, coef: Array, z: Array) -> None:
    for k in range(len(coef)):
        add_scores(X, centre, coef[k, 1:], z[k])


def gradients_in_turn(X: Array, centre: Array, residual: Array, out: Array) -> None:
    for k in range(len(out)):
        add_gradient(X, centre, residual[k], out[k, 1:])


def squares_in_turn(X: Array, centre: Array, scale: Array, factor: Array, out: Array) -> None:
    for k in range(len(out)):
        add_squares(X, centre, scale[1:], factor[k], out[k, 1:])


def for_all_outputs(place: int, in_turn: Any, together: Any, as_product: Any) -> Any:
    """Sparse rows come with Fortran-ordered coefficients, at this place, if there are several."""

    def choose(X: Any, *types: Any) -> Any:
        if kind_of(X) is by_products.Centred:
            return as_product
        return together if types[place].layout == "F" else in_turn

    return dispatched(choose)


add_all_scores = for_all_outputs(1, scores_in_turn, by_outputs.add_scores, by_products.add_scores)
add_all_gradients = for_all_outputs(
    2, gradients_in_turn, by_outputs.add_gradients, by_products.add_gradients
)
add_all_squares = for_all_outputs(3, squares_in_turn, by_outputs.add_squares, None)
