"""A factor of a formula: what it learns from the training rows, and its value in any row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastlogreg.data import cells
from fastlogreg.data.formula import expressions
from fastlogreg.data.formula.curves import BASES, CURVES, Pieces
from fastlogreg.data.formula.expressions import Call, Column, Curve, Is, Node
from fastlogreg.data.schema.columns import Category
from fastlogreg.data.schema.levels import LevelIndex

MOST_VALUES = 100_000  # that C(...) of a computed number may have


class Inputs(NamedTuple):
    """Some rows of a table's columns."""

    values: dict[str, np.ndarray]  # numbers with gaps filled, or levels' positions with -1 if new
    gaps: dict[str, np.ndarray]  # of the numbers that have a "was missing" term

    def take(self, rows: Any) -> Inputs:
        return Inputs(*({name: column[rows] for name, column in each.items()} for each in self))


@dataclass(frozen=True)
class Factor:
    """As a model keeps it."""

    label: str
    expression: str
    curves: list[Any] | None = None  # the fields of `Pieces`, as lists
    values: list[float] | None = None  # the levels of C(...), if it is of numbers
    shares: list[float] | None = None  # of the training rows, for each of those
    marks_gaps: bool = False  # then it is its column's "was missing"


class Evaluator:
    """A factor, with the schema's columns at hand."""

    def __init__(self, factor: Factor, columns: Mapping[str, Any]) -> None:
        self.factor, self.label, self.schema = factor, factor.label, columns
        self.expression = expression = expressions.read(factor.expression)
        self.tree, self.columns = expression.tree, expression.columns
        self.curves = [Pieces(*map(np.array, curve)) for curve in factor.curves or ()]
        if text := [name for name in expression.numbers if type(columns[name]) is Category]:
            raise ValueError(f"{self.label} needs numbers, but {text[0]!r} is a category.")
        column = columns[self.tree.name] if isinstance(self.tree, Column) else None
        self.category: Any = column if type(column) is Category else None
        self.is_category = expression.is_category or self.category is not None
        self.is_basis = isinstance(self.tree, Curve) and self.tree.function in BASES

    @cached_property
    def levels(self) -> list[str]:
        if self.category:
            return list(self.category.levels)
        return list(cells.as_text(pa.array(self.factor.values)).to_pylist())

    @cached_property
    def shares(self) -> np.ndarray:
        """What a new level counts as: each level in proportion to its training rows, or none."""
        shares = self.category.shares if self.category else self.factor.shares
        return np.zeros(len(self.levels)) if shares is None else np.array(shares)

    @cached_property
    def reference(self) -> int:
        level = self.expression.reference
        return 0 if level is None else position_of(level, self.levels, self.label)

    def kept(self, is_reduced: bool) -> np.ndarray:
        """Which of its levels or outputs have terms."""
        if self.is_category:
            return np.delete(np.arange(len(self.levels)), [self.reference] * is_reduced)
        return np.arange(self.curves[-1].coefficients.shape[-1] if self.is_basis else 1)

    def names(self, is_reduced: bool) -> list[str]:
        """As formulaic spells them."""
        if self.is_category:
            levels = (self.levels[k] or "(missing)" for k in self.kept(is_reduced))
            return [f"{self.label}[{'T.' * is_reduced}{level}]" for level in levels]
        return [self.label + f"[{k + 1}]" * self.is_basis for k in self.kept(False)]

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """For a category, each row's position in `levels`, or -1. Otherwise (outputs, rows)."""
        if self.category:
            return inputs.values[self.category.name]
        if self.factor.marks_gaps:
            return inputs.gaps[self.columns[0]][None]
        x = self.evaluate(self.tree, inputs)
        if not self.is_category:
            return np.atleast_2d(x)
        known = np.array(self.factor.values)
        places = np.searchsorted(known, x.real).clip(max=len(known) - 1)
        return np.where(known[places] == x.real, places, -1)

    def evaluate(self, node: Node, inputs: Inputs) -> Any:
        if isinstance(node, Column):
            return inputs.values[node.name]
        if isinstance(node, Is):
            return 1.0 * (inputs.values[node.name] == self.position(node))
        if not isinstance(node, Call | Curve):
            return np.float64(node)
        with np.errstate(all="ignore"):
            arguments = [self.evaluate(argument, inputs) for argument in node.arguments]
            if isinstance(node, Call):
                return (expressions.FUNCTIONS | expressions.OPERATORS)[node.function](*arguments)
        values = self.curves[node.number](arguments[0])
        return values if node.function in BASES else values[0]

    def extrapolated(self, inputs: Inputs) -> int:
        """How many rows a B-spline was not fitted for."""
        if not (isinstance(self.tree, Curve) and self.tree.function == "bs"):
            return 0
        x, breaks = self.evaluate(self.tree.arguments[0], inputs), self.curves[-1].breaks
        return int(((x < breaks[0]) | (x > breaks[-1])).sum())

    def position(self, test: Is) -> int:
        if type(column := self.schema[test.name]) is not Category:
            raise ValueError(f"{self.label} compares {test.name!r} with text, but it has numbers.")
        return position_of(test.level, column.levels, self.label)

    @property
    def learns(self) -> bool:
        has_curves = any(isinstance(node, Curve) for node in expressions.walk(self.tree))
        return has_curves or (self.is_category and not self.category)

    def learned(self, inputs: Inputs) -> Factor:
        """From all the training rows. Those that give no number are refused later, by place."""

        def finite(node: Node) -> np.ndarray:
            x = np.asarray(self.evaluate(node, inputs))
            if not (x.ndim and len(x := x[np.isfinite(x)]) and np.ptp(x)):
                raise ValueError(f"{self.label} cannot be fitted: its argument does not vary.")
            return x

        for node in expressions.walk(self.tree):
            if isinstance(node, Curve):
                x = finite(node.arguments[0])
                try:
                    self.curves.append(CURVES[node.function](x, **node.options))
                except ValueError as error:
                    raise ValueError(f"{self.label} cannot be fitted: {error}.") from None
        factor = replace(self.factor, curves=[[a.tolist() for a in c] for c in self.curves])
        if not self.is_category:
            return factor
        values, counts = np.unique(finite(self.tree), return_counts=True)
        if len(values) > MOST_VALUES:
            raise ValueError(f"{self.label} has over {MOST_VALUES:,} levels.")
        return replace(factor, values=values.tolist(), shares=(counts / counts.sum()).tolist())


def position_of(level: str, levels: Sequence[str], label: str) -> int:
    if (place := int(LevelIndex(levels).find(pa.array([level], pa.large_string()))[0])) < 0:
        raise ValueError(f"{label} names the level {level!r}, but the levels are {levels[:10]}.")
    return place
