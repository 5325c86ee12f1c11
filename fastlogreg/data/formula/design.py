"""A formula's products of factors, and their values as a matrix: numbers first, then codes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, product
from typing import Any

import numpy as np

from fastlogreg.data.formula import grammar
from fastlogreg.data.formula.expressions import read
from fastlogreg.data.formula.factors import Evaluator, Factor, Inputs
from fastlogreg.sources.coded import NO_TERM

MOST_TERMS, MOST_NUMERIC_TERMS = 10**7, 20_000


@dataclass(frozen=True)
class Formula:
    """As a model keeps it. Predictions need nothing else, not even the text."""

    factors: list[Factor]
    products: list[Any]  # of [a factor's number, whether it leaves out its reference level]
    has_intercept: bool = True
    response: str | None = None

    @classmethod
    def of(
        cls,
        parsed: grammar.Parsed,
        columns: Mapping[str, Any],
        gather: Callable[[list[str]], Inputs],
    ) -> Formula:
        """`columns` are those that have terms, and `gather` gives some of them for all rows."""
        factors = [Factor(label, text) for label, text in parsed.factors.items()]
        usable = {f.label: f for f in factors if {*read(f.expression).columns} <= columns.keys()}
        terms = [term for term in parsed.terms if {*term} <= usable.keys()]
        evaluators = [Evaluator(factor, columns) for factor in usable.values()]
        if names := sorted({name for e in evaluators if e.learns for name in e.columns}):
            inputs = gather(names)
        factors = [e.learned(inputs) if e.learns else e.factor for e in evaluators]
        numbers = {label: number for number, label in enumerate(usable)}
        kinds = [evaluator.is_category for evaluator in evaluators]
        wanted = [[numbers[label] for label in term] for term in terms]
        products = grammar.coded(wanted, kinds, parsed.has_intercept) if terms else []
        for column in columns.values():
            if getattr(column, "has_gaps", False):
                products.append([[len(factors), False]])
                factors.append(gap_marker(column))
        return cls(factors, products, parsed.has_intercept, parsed.response)

    @classmethod
    def plain(cls, columns: Mapping[str, Any]) -> Formula:
        """The terms that a table has without a formula."""
        factors, products = list[Factor](), []
        for name, column in columns.items():
            products.append([[len(factors), getattr(column, "has_reference", False)]])
            factors.append(Factor(name, f"Q({name!r})"))
            if getattr(column, "has_gaps", False):
                products.append([[len(factors), False]])
                factors.append(gap_marker(column))
        return cls(factors, products)


def gap_marker(column: Any) -> Factor:
    return Factor(column.terms[1], f"Q({column.name!r})", marks_gaps=True)


class Product:
    """Each term multiplies one output or level of each factor. The first varies fastest."""

    def __init__(self, factors: list[Evaluator], reduced: list[bool]) -> None:
        self.factors, self.reduced = factors, reduced
        self.kept = [f.kept(flag) for f, flag in zip(factors, reduced, strict=True)]
        self.name = ":".join(factor.label for factor in factors)
        self.width = math.prod(map(len, self.kept))
        self.columns = list(dict.fromkeys(name for f in factors for name in f.columns))
        self.is_coded = all(factor.is_category for factor in factors)

    @cached_property
    def terms(self) -> list[str]:
        names = [f.names(flag) for f, flag in zip(self.factors, self.reduced, strict=True)]
        return [":".join(each[::-1]) for each in product(*names[::-1])]

    def numbers(self, values: Mapping[Evaluator, np.ndarray]) -> np.ndarray:
        """(terms, rows), from the values of the factors."""

        def outputs(factor: Evaluator, kept: np.ndarray) -> np.ndarray:
            if not factor.is_category:
                return values[factor]
            indicators, is_new = values[factor] == kept[:, None], values[factor] < 0
            return (
                indicators + np.outer(factor.shares[kept], is_new) if is_new.any() else indicators
            )

        def times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return np.asarray(a * b[:, None]).reshape(len(a) * len(b), a.shape[1])

        return reduce(times, map(outputs, self.factors, self.kept, strict=True))

    def codes(self, values: Mapping[Evaluator, np.ndarray], first: int) -> np.ndarray:
        """Each row's term, if all factors are categories."""
        codes, stride = first, 1
        for factor, kept in zip(self.factors, self.kept, strict=True):
            steps = np.full(len(factor.levels) + 1, NO_TERM)  # the last is for a new level
            steps[kept] = stride * np.arange(len(kept))
            codes, stride = codes + steps[values[factor]], stride * len(kept)
        return np.minimum(codes, NO_TERM)

    def stand_ins(self, values: Mapping[Evaluator, np.ndarray]) -> list[tuple[Any, Any]]:
        """Rows with a new level, for which no code can stand, and the terms that they have."""
        rows = np.flatnonzero(np.any([values[factor] < 0 for factor in self.factors], axis=0))
        places = np.array([values[factor][rows] for factor in self.factors])
        distinct, kinds = np.unique(places, axis=1, return_inverse=True)
        each = self.numbers(dict(zip(self.factors, distinct, strict=True))).T if len(rows) else ()
        return [(rows[kinds.ravel() == k], own) for k, own in enumerate(each)]


class Design:
    """A formula, with the schema's columns at hand."""

    def __init__(self, formula: Formula, columns: Mapping[str, Any]) -> None:
        self.factors = [Evaluator(factor, columns) for factor in formula.factors]
        self.products = [
            Product([self.factors[number] for number, _ in each], [flag for _, flag in each])
            for each in formula.products
        ]
        if len({each.name for each in self.products}) < len(self.products):
            raise ValueError("Two terms of the formula have the same name. Rename a column.")
        self.numeric = [each for each in self.products if not each.is_coded]
        self.coded = [each for each in self.products if each.is_coded]
        numbers = sum(each.width for each in self.numeric)
        self.ends = list(accumulate((each.width for each in self.coded), initial=numbers))
        if self.ends[0] > MOST_NUMERIC_TERMS or self.ends[-1] > MOST_TERMS:
            raise ValueError(
                f"The formula makes {self.ends[-1]:,} terms. The limit is {MOST_TERMS:,}, of which "
                f"{MOST_NUMERIC_TERMS:,} may have a number among their factors."
            )

    def write(
        self, values: Mapping[Evaluator, Any], numbers: Any, codes: Any, column: str | None = None
    ) -> None:
        """Fill the two arrays of a `Coded` matrix, or only the terms that a `column` is in."""
        starts = accumulate((each.width for each in self.numeric), initial=0)
        for each, start in zip(self.numeric, starts, strict=False):
            if column is None or column in each.columns:
                numbers[start : start + each.width] = each.numbers(values)
        for each, first, out in zip(self.coded, self.ends, codes, strict=False):
            if column is None or column in each.columns:
                out[:] = each.codes(values, first)
