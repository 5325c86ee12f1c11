"""A model as one SQL expression. Users' names and levels appear only between quotes."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from fastlogreg.data import cells
from fastlogreg.data.formula.curves import Pieces
from fastlogreg.data.formula.expressions import Call, Column, Curve, Is, Node
from fastlogreg.data.formula.factors import Evaluator
from fastlogreg.data.schema import notation
from fastlogreg.data.schema.columns import Category, Number
from fastlogreg.data.schema.spellings import WORDS, value_keys
from fastlogreg.export.checks import schema_of
from fastlogreg.output.messages import Message, Option

DAYS = {"sqlite": "(JULIANDAY({}) - 2440587.5)", "duckdb": "(EPOCH({}) / 86400e0)"}  # since 1970
WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))
COMPARISONS = {"Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">=", "Eq": "=", "NotEq": "<>"}
TEMPLATES = {
    **{name: f"{name.upper()}({{}})" for name in ("exp", "sqrt", "sin", "cos", "abs", "floor")},
    **{
        name: f"CAST({{}} {sign} {{}} AS INTEGER) * 1e0".join("()")
        for name, sign in COMPARISONS.items()
    },
    **dict.fromkeys(
        ["minimum", "BitAnd"], "CASE WHEN {0} < {1} THEN {0} WHEN {0} >= {1} THEN {1} END"
    ),
    **dict.fromkeys(
        ["maximum", "BitOr"], "CASE WHEN {0} > {1} THEN {0} WHEN {0} <= {1} THEN {1} END"
    ),
    "log": "LN({})",
    "log1p": "LN(1 + {})",
    "log2": "LOG2({})",
    "log10": "LOG10({})",
    "Add": "({} + {})",
    "Sub": "({} - {})",
    "Mult": "({} * {})",
    "Div": "({} / {})",
    "Pow": "POWER({}, {})",
    "USub": "(0 - {})",
    "FloorDiv": "FLOOR({} / {})",
    "Mod": "({0} - {1} * FLOOR({0} / {1}))",
}
MOST_ADDED = 100  # in one chain: SQLite and DuckDB stop at a depth of 1,000
LONGEST = 10**8  # characters


def to_sql(model: Any, dialect: str | None = None) -> str:
    """An expression for the event's probability, in terms of the columns of the fit.

    `dialect` is "sqlite" or "duckdb". It is needed only for dates.

    >>> import sqlite3
    >>> from fastlogreg import LogisticRegression
    >>> model = LogisticRegression().fit({"dose": [0, 1, 2, 3]}, [0, 0, 1, 1])
    >>> database = sqlite3.connect(":memory:")
    >>> database.execute(f"SELECT ROUND({to_sql(model)}, 3) FROM (SELECT 1.5 AS dose)").fetchall()
    [(0.5,)]
    >>> database.close()
    """
    schema = schema_of(model)
    if dialect is not None and dialect not in DAYS:
        raise ValueError(f'dialect must be "sqlite", "duckdb" or None, not {dialect!r}.')
    if len(model.classes_) > 2:
        raise ValueError(f"SQL is for one event, but the model has {len(model.classes_)} classes.")
    writer = Writer(schema.by_name, dialect, fills=model.missing != "error")
    terms = [literal(model.intercept_[0])]
    if model.has_offset_:
        if model._offset_column is None:
            raise ValueError(
                "The offset cannot be exported, since it was not the name of a column."
            )
        terms.append(writer.number(Number(model._offset_column)))
    start = 0
    for product in schema.design.products:
        if (weights := model.coef_[0, start : (start := start + product.width)]).any():
            terms.append(writer.product(product, weights))
    return f"1 / (1 + EXP(-(\n    {added(terms, f'{chr(10)}  + ')}\n)))"


def literal(value: float) -> str:
    """With an exponent, so that it is a float and not a decimal."""
    text = repr(float(value)).removesuffix(".0")
    return text if "e" in text else f"{text}e0"


def quoted(text: str, mark: str = "'") -> str:
    if "\0" in text:
        raise ValueError(f"{text!r} cannot be exported: SQL's text cannot hold a NUL character.")
    return mark + text.replace(mark, 2 * mark) + mark


def added(terms: Sequence[str], plus: str = " + ") -> str:
    if len(terms) <= MOST_ADDED:
        return plus.join(terms)
    starts = range(0, len(terms), MOST_ADDED)
    return added([f"({plus.join(terms[at : at + MOST_ADDED])})" for at in starts], plus)


def bounded(sql: str) -> str:
    if len(sql) > LONGEST:
        raise ValueError(f"The model cannot be exported: its SQL is over {LONGEST:,} characters.")
    return sql


class Writer:
    def __init__(self, columns: dict[str, Any], dialect: str | None, fills: bool) -> None:
        self.columns, self.dialect, self.fills = columns, dialect, fills
        self.spellings = cache(lambda name: spellings_of(columns[name]))

    def name(self, column: Any) -> str:
        # In double quotes, SQLite would take the name of a missing column for a string.
        return quoted(column.name, "`" if self.dialect == "sqlite" else '"')

    def text(self, column: Any) -> str:
        given = f"CAST({self.name(column)} AS VARCHAR)"
        if getattr(column, "spellings", ()) is None:  # too many to list, so trim as the model does
            given += f", {quoted(WHITESPACE)}"
        return f"COALESCE(TRIM({given}), '')"

    def is_gap(self, column: Number) -> str:
        return f"LOWER({self.text(column)}) IN ({', '.join(map(quoted, cells.MARKERS))})"

    def number(self, column: Number) -> str:
        """NULL for what is not one. SQLite's CAST would make 0 of it."""
        name, cases = self.name(column), ""
        value = f"CAST({name} AS DOUBLE PRECISION)"
        if self.fills and column.mean is not None:
            cases = f"WHEN {self.is_gap(column)} THEN {literal(column.mean)} "
        if column.unit == notation.DATE:
            if self.dialect is None:
                cause = f"Column {column.name!r} has dates, which each database counts its own way."
                choices = Option("dialect", "sqlite"), " or ", Option("dialect", "duckdb")
                raise ValueError(Message(cause, " Say which, with ", *choices, "."))
            value = DAYS[self.dialect].format(name)
        elif self.dialect != "duckdb":
            return f"CASE {cases}WHEN {name} = {value} THEN {value} END"
        return f"CASE {cases}ELSE {value} END" if cases else value

    def by_level(self, column: Category, results: Sequence[str], if_new: str) -> str:
        """By spelling if letter case tells levels apart, and else in lower case."""
        exact, lower = self.spellings(column.name)
        if_new = results[-1] if column.has_pool else if_new
        for key, places in (f"LOWER({self.text(column)})", lower), (self.text(column), exact):
            cases = [
                f"WHEN {quoted(s)} THEN {results[k]}"
                for s, k in places.items()
                if results[k] != if_new or places is exact
            ]
            if_new = f"CASE {key} {' '.join(cases)} ELSE {if_new} END" if cases else if_new
        return if_new

    def product(self, product: Any, weights: np.ndarray) -> str:
        """The sum of its terms times their weights."""
        weights = weights.reshape([len(kept) for kept in product.kept], order="F")
        # Single numbers go outermost and splines innermost, which gives the shortest text.
        ranks = [factor.is_category + 2 * factor.is_basis for factor in product.factors]
        order = np.argsort(ranks, kind="stable")
        factors = [(product.factors[j], product.kept[j]) for j in order]
        return self.weighted(factors, weights.transpose(order))

    def weighted(self, factors: list[tuple[Evaluator, np.ndarray]], weights: np.ndarray) -> str:
        """`weights` has an axis for each factor, along its kept levels or outputs."""
        if not (factors and weights.any()):
            return literal(weights.sum())
        (factor, kept), *rest = factors
        if factor.is_category:
            results = [literal(0)] * len(factor.levels)
            for level, own in zip(kept, weights, strict=True):
                results[level] = self.weighted(rest, own)
            if_new = self.weighted(rest, np.tensordot(factor.shares[kept], weights, 1))
            if factor.category:
                return bounded(self.by_level(factor.category, results, if_new))
            pairs = zip(factor.factor.values or (), results, strict=True)
            cases = " ".join(f"WHEN {literal(value)} THEN {result}" for value, result in pairs)
            x = self.node(factor, factor.tree)
            return bounded(f"(CASE {x} {cases} ELSE {if_new} END + 0 * {x})")  # NULL stays NULL
        if factor.factor.marks_gaps:
            is_gap = self.is_gap(self.columns[factor.columns[0]])
            return f"CASE WHEN {is_gap} THEN {literal(weights[0])} ELSE 0 END"
        if not isinstance(factor.tree, Curve):
            return f"{self.weighted(rest, weights[0])} * {self.node(factor, factor.tree)}"
        x, curve = self.node(factor, factor.tree.arguments[0]), factor.curves[-1]
        if not rest:
            return piecewise(x, curve, weights)
        outputs = zip(np.eye(len(weights)), weights, strict=True)
        each = [
            f"{self.weighted(rest, own)} * {piecewise(x, curve, unit)}" for unit, own in outputs
        ]
        return bounded(f"({added(each)})")

    def node(self, factor: Evaluator, node: Node) -> str:
        if isinstance(node, Column):
            return self.number(self.columns[node.name])
        if isinstance(node, Is):
            column = self.columns[node.name]
            results = np.arange(len(column.levels)) == factor.position(node)
            return self.by_level(column, list(map(literal, results)), literal(0))
        if not isinstance(node, Call | Curve):
            return literal(node)
        arguments = [self.node(factor, argument) for argument in node.arguments]
        if isinstance(node, Curve):
            return piecewise(arguments[0], factor.curves[node.number], np.ones(1))
        return bounded(TEMPLATES[node.function].format(*arguments))


def piecewise(x: str, curve: Pieces, weights: np.ndarray) -> str:
    """A weighted sum of the curve's outputs, each piece by Horner's rule."""
    pieces = []
    for start, coefficients in zip(curve.breaks, (curve.coefficients @ weights).T, strict=False):
        total, *lower = map(
            literal,
            np.trim_zeros(coefficients, "f") if coefficients[:-1].any() else coefficients[-2:],
        )
        for coefficient in lower:
            total = f"({coefficient} + ({x} - {literal(start)}) * {total})"
        pieces.append(total)
    cases = [
        f"WHEN {x} < {literal(end)} THEN {p}"
        for end, p in zip(curve.breaks[1:], pieces[:-1], strict=False)
    ]
    return bounded(f"CASE {' '.join(cases)} ELSE {pieces[-1]} END" if cases else pieces[0])


def spellings_of(column: Category) -> tuple[dict[str, int], dict[str, int]]:
    """Where texts that a database may give are among the levels: as they are, and in lower case."""

    def found(texts: list[str]) -> dict[str, int]:
        places = column.index.find(pa.array(texts, pa.large_string())).tolist()
        return {text: place for text, place in zip(texts, places, strict=True) if place >= 0}

    keys = value_keys(column.index.levels).to_pylist()  # such as 1001 for 01001, and 1 for true
    numbers = [float(key) for key in keys if re.fullmatch(cells.NUMBER, key)]
    floats = [text for number in numbers for text in (repr(number), f"{number:.15g}")]
    floats += [re.sub(r"^(-?\d)e", r"\1.0e", text) for text in floats]  # SQLite writes 1.0e-05
    lowered = [level.lower() for level in column.levels]
    in_sqlite = [
        level.encode().lower().decode() for level in column.levels
    ]  # it lowers only A to Z
    lower = found(
        [*lowered, *in_sqlite, *filter(str.isprintable, keys), *floats, *cells.MARKERS, *WORDS]
    )
    # Where both OSLO and oslo are levels, Oslo is neither of them.
    for level in column.index.levels.filter(column.index.keys.is_null()).to_pylist():
        if level != level.upper():
            lower.pop(level, None)
    exact = {
        level: place
        for place, level in enumerate(column.levels)
        if not place == lower.get(lowered[place]) == lower.get(in_sqlite[place])
    }
    others = [text.strip(" ") for text in column.spellings or ()]  # SQL trims nothing else
    for text, place in zip(others, column.places_of(others).tolist(), strict=True):
        if place >= 0 and lower.get(text.encode().lower().decode()) != place:
            exact[text] = place
    return exact, lower
