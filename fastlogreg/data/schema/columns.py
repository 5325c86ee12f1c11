"""The schema: all that was learned about each column, and the terms that it has in a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import accumulate, compress, pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from fastlogreg.data import cells
from fastlogreg.data.schema.levels import LevelIndex, Levels
from fastlogreg.data.schema.target import Target

if TYPE_CHECKING:
    from fastlogreg.data.formula.design import Design, Formula

POOL = "(other)"


class PlainData:
    """What is cached stays out of pickles. Some, such as skops', cannot hold Arrow's arrays."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True)
class Number:
    """Also a date, whose unit is `notation.DATE`."""

    name: str
    mean: float | None = None  # None in a model that was not fitted to a table
    has_gaps: bool = False
    unit: str = ""
    convention: str = ""  # the decimal mark or the order of day and month, if training showed it
    has_thousands: bool = False  # training showed that the other mark groups thousands

    @property
    def width(self) -> int:
        return 1 + self.has_gaps

    @property
    def terms(self) -> list[str]:
        return [self.name, f"{self.name} was missing"][: self.width]


@dataclass(frozen=True)
class Category(PlainData):
    name: str
    levels: Sequence[str]  # "" is a missing value
    has_reference: bool = False  # then the first level has no term
    # Each level's share of the training weight. With these, a new level takes the mean effect.
    shares: list[float] | None = None
    has_pool: bool = False  # then the last level is `POOL`, which stands for all that are not named
    hash_bits: int = 0  # if not 0, each level is a bucket of the values' hashes
    is_pruned: bool = False  # levels with no effect were left out, so new ones cannot be told
    # Training's other ways to write the levels, such as " a" or "?". None if there were too many.
    spellings: Sequence[str] | None = field(default=(), compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "levels", Levels(self.levels))

    @property
    def width(self) -> int:
        return len(self.levels) - self.has_reference

    @property
    def terms(self) -> list[str]:
        levels = self.levels[self.has_reference :]
        return [f"{self.name}={level or '(missing)'}" for level in levels]

    @cached_property
    def index(self) -> LevelIndex:
        return LevelIndex(self.levels, self.has_pool, self.hash_bits)

    def places_of(self, texts: Sequence[str]) -> np.ndarray:
        """The level that each text names, or -1. The pool has no name."""
        if not texts:  # which spares indexing the levels
            return np.empty(0, int)
        places = self.index.find(cells.as_text(pa.array(texts, pa.large_string())))
        return np.where(places == self.index.if_new, -1, places)

    def with_spellings(self, texts: Sequence[str] | None) -> "Category":
        """Only those that name a level, so that the names of pooled levels are not kept."""
        named = texts and [*compress(texts, self.places_of(texts) >= 0)]
        return replace(self, spellings=None if texts is None else named or ())


@dataclass(frozen=True)
class Features:
    """The numbered features of a LIBSVM file, of which the first is number `base`."""

    name: str
    base: int
    width: int

    @property
    def terms(self) -> list[str]:
        return [f"x{self.base + j}" for j in range(self.width)]


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str
    width: ClassVar[int] = 0
    terms: ClassVar[list[str]] = []


Column = Number | Category | Features | LeftOut


@dataclass(frozen=True)
class Schema(PlainData):
    columns: list[Column]
    target: Target | None = None  # if the labels came from files
    unnamed_columns: int = 0  # how many those files had, if they had no header
    formula: "Formula | None" = None  # then the terms are its own, and not those of the columns

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def is_libsvm(self) -> bool:
        return isinstance(self.columns[0], Features)

    @cached_property
    def used(self) -> list[str]:
        return list(self.by_name)

    @cached_property
    def numbers(self) -> list[Number]:
        return [column for column in self.columns if isinstance(column, Number)]

    @cached_property
    def categories(self) -> list[Category]:
        return [column for column in self.columns if isinstance(column, Category)]

    @cached_property
    def by_name(self) -> dict[str, Any]:
        """The columns that are used."""
        return {c.name: c for c in self.columns if not isinstance(c, LeftOut)}

    @cached_property
    def design(self) -> "Design":
        """The terms as products of factors, whether or not a formula made them."""
        from fastlogreg.data.formula.design import Design, Formula

        return Design(self.formula or Formula.plain(self.by_name), self.by_name)

    @property
    def groups(self) -> list[Any]:
        """What has a run of terms: each column, or each product of a formula."""
        return self.design.products if self.formula else self.columns

    @property
    def terms(self) -> list[str]:
        return [term for group in self.groups for term in group.terms]

    @cached_property
    def width(self) -> int:
        return sum(group.width for group in self.groups)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each group's terms are in `terms`."""
        ends = pairwise([0, *accumulate(group.width for group in self.groups)])
        return {group.name: slice(*span) for group, span in zip(self.groups, ends, strict=True)}

    @cached_property
    def owners(self) -> Any:
        """A sparse (terms, columns). The columns that make a term have equal shares of it."""
        if self.is_libsvm:
            return sparse.eye_array(self.width, format="csr")
        shares = sparse.lil_array((len(self.groups), len(self.columns)))
        places = {name: place for place, name in enumerate(self.names)}
        for row, group in enumerate(self.groups):
            names = group.columns if self.formula else [group.name]
            shares[row, [places[name] for name in names]] = 1 / len(names)
        return shares.tocsr()[np.repeat(range(len(self.groups)), [g.width for g in self.groups])]

    @cached_property
    def is_one_to_one(self) -> bool:
        """Whether term j is column j."""
        return self.is_libsvm or (not self.formula and all(c.width == 1 for c in self.columns))

    @cached_property
    def matrix_order(self) -> np.ndarray | None:
        """The term in each column of the encoded matrix, or None if that is `terms`' own order.

        Users see terms in the table's order, and the kernels take numbers before categories.
        """
        design = self.design if self.formula else None
        groups: Any = (
            [*design.numeric, *design.coded] if design else [*self.numbers, *self.categories]
        )
        spans = [self.spans[group.name] for group in groups]
        if all(a.stop <= b.start for a, b in pairwise(spans)):
            return None
        return np.concatenate([np.arange(span.start, span.stop) for span in spans])

    def per_term(self, values: Any, for_gaps: float | None = None) -> Any:
        """An option with a value per column, as one with a value per term."""
        if not np.ndim(values) or self.is_libsvm:
            return values
        if self.formula:
            if np.shape(values) != (self.width,):
                raise ValueError(
                    f"With a formula, penalty_factor and bounds need one number, or one for each "
                    f"of its {self.width} terms, which begin {self.terms[:10]}."
                )
            return np.asarray(values, float)
        if np.shape(values) != (count := len(self.columns),):
            raise ValueError(
                f"penalty_factor and bounds need one number, or one for each of the table's "
                f"{count} columns, not {np.shape(values)}."
            )
        spread = np.repeat(np.asarray(values, float), [column.width for column in self.columns])
        for column in self.numbers if for_gaps is not None else ():
            spread[self.spans[column.name]][1:] = for_gaps
        return spread
