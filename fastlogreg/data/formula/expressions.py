"""A factor's text as a tree. Only what is listed here can be in it, and no text is ever run."""

import ast
import math
import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from fastlogreg.data.formula.curves import CURVES, check_call


def comparison(test: Any) -> Callable[..., Any]:
    return lambda a, b: 1.0 * test(np.real(a), np.real(b))


# All take complex numbers, so that a small imaginary step gives their derivatives.
FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("log", "log1p", "log2", "log10", "exp", "sqrt")},
    **{name: getattr(np, name) for name in ("sin", "cos", "minimum", "maximum")},
    "abs": lambda a: a * np.sign(np.real(a)),
    "floor": lambda a: np.floor(np.real(a)),
}
OPERATORS: dict[str, Any] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mult": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "USub": np.negative,
    "FloorDiv": lambda a, b: np.floor(np.real(a / b)),
    "Mod": lambda a, b: a - b * np.floor(np.real(a / b)),
    "Lt": comparison(np.less),
    "LtE": comparison(np.less_equal),
    "Gt": comparison(np.greater),
    "GtE": comparison(np.greater_equal),
    "Eq": comparison(np.equal),
    "NotEq": comparison(np.not_equal),
    "BitAnd": np.minimum,  # of tests, which are 0 or 1
    "BitOr": np.maximum,
}
JOINS = "BitAnd", "BitOr"
TESTS = "Lt", "LtE", "Gt", "GtE", "Eq", "NotEq", *JOINS
JOINING = "& and | join comparisons, each in its own brackets: I((age > 50) & (smokes == 1))."
ALLOWED = ", ".join([*FUNCTIONS, *CURVES, "I", "Q", "C"])
QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
DEEPEST = 100


class Column(NamedTuple):
    name: str


class Is(NamedTuple):
    """Whether a column has this level."""

    name: str
    level: str


class Call(NamedTuple):
    function: str  # in FUNCTIONS or OPERATORS
    arguments: tuple[Any, ...]


class Curve(NamedTuple):
    """A call that learns from the training rows."""

    function: str
    arguments: tuple[Any]
    options: dict[str, Any]
    number: int  # among the factor's curves, of which inner ones come first


Node = float | Column | Is | Call | Curve


class Expression(NamedTuple):
    tree: Node
    is_category: bool = False  # by C(...)
    reference: str | None = None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(n.name for n in walk(self.tree) if isinstance(n, Column | Is)))

    @property
    def numbers(self) -> list[str]:
        """The columns that it computes with."""
        nodes = () if isinstance(self.tree, Column) else walk(self.tree)
        return [node.name for node in nodes if isinstance(node, Column)]


def walk(node: Node) -> Iterator[Node]:
    """Arguments come before their call."""
    for argument in getattr(node, "arguments", ()):
        yield from walk(argument)
    yield node


def read(text: str) -> Expression:
    """A name in backticks, or in Q("..."), is a column, and so is any bare name."""
    code = QUOTED.sub(lambda found: found[1] or f"Q({found[2]!r})", text)
    try:
        top = ast.parse(code.strip(), mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise ValueError(f"The formula has {text!r}, which cannot be read.") from None
    if isinstance(top, ast.Call) and name_of(top.func) == "C" and top.args:
        contrasts = [*top.args[1:], *(k.value if k.arg == "contrasts" else k for k in top.keywords)]
        if len(contrasts) > 1:
            raise refusal(top)
        return Expression(tree_of(top.args[0], count(), 1), True, *map(reference_of, contrasts))
    return Expression(tree_of(top, count(), 0))


def tree_of(node: ast.AST, numbers: Iterator[int], depth: int) -> Node:
    if depth > DEEPEST:
        raise ValueError(f"A factor of a formula may nest {DEEPEST} operations at most.")

    def call(function: Any, *arguments: ast.AST) -> Call:
        name = function if isinstance(function, str) else type(function).__name__
        if name not in FUNCTIONS | OPERATORS or (len(arguments) == 2) != takes_two(name):
            raise refusal(node)
        trees = tuple(tree_of(a, numbers, depth + 1) for a in arguments)
        if name in JOINS and not all(getattr(a, "function", "") in TESTS for a in trees):
            raise ValueError(f"{JOINING} The formula has {ast.unparse(node)[:100]!r}.")
        return Call(name, trees)

    match node:
        case ast.Constant(int() | float()):
            return number_of(node)
        case ast.Attribute(ast.Name("np"), "pi"):
            return math.pi
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return Column(name)
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as test], [ast.Constant(str(level))]):
            if isinstance(column := tree_of(left, numbers, depth + 1), Column):
                return Call(type(test).__name__, (Is(column.name, level), 1.0))
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            return call(operator, left, right)
        case ast.BoolOp() | ast.Compare():  # "and", or several comparisons without brackets
            raise ValueError(f"{refusal(node)} {JOINING}")
        case ast.UnaryOp(operator, operand):
            return call(operator, operand)
        case ast.Call(ast.Name("I"), [argument], []):
            return tree_of(argument, numbers, depth + 1)
        case ast.Call(named, [_] | [_, _] as arguments, []) if name_of(named) in FUNCTIONS:
            return call(name_of(named), *arguments)
        case ast.Call(ast.Name(name), [argument, *others], keywords) if name in CURVES:
            options = {str(keyword.arg): option_of(keyword.value) for keyword in keywords}
            options = check_call(name, list(map(option_of, others)), options, depth > 0)
            return Curve(name, (tree_of(argument, numbers, depth + 1),), options, next(numbers))
    raise refusal(node)


def takes_two(name: str) -> bool:
    return name in ("minimum", "maximum") or (name in OPERATORS and name != "USub")


def name_of(function: ast.AST) -> str:
    match function:
        case ast.Name(name) | ast.Attribute(ast.Name("np" | "contr"), name):
            return name
    return ""


def number_of(node: ast.AST) -> float:
    match node:
        case ast.Constant(int(value) | float(value)) if abs(value) < 1e300:
            return float(value)
        case ast.UnaryOp(ast.USub(), ast.Constant() as operand):
            return -number_of(operand)
    raise refusal(node)


def option_of(node: ast.AST) -> float | list[float]:
    is_list = isinstance(node, ast.List | ast.Tuple)
    return list(map(number_of, node.elts)) if is_list else number_of(node)  # type: ignore[attr-defined]


def reference_of(node: ast.AST) -> str:
    """From Treatment("b"), as statsmodels spells it, or formulaic's contr.treatment("b")."""
    match node:
        case ast.Call(named, [level], []) | ast.Call(
            named, [], [ast.keyword("reference" | "base", level)]
        ) if name_of(named) in ("Treatment", "treatment"):
            is_literal = isinstance(level, ast.Constant)
            return str(level.value if is_literal else number_of(level))  # type: ignore[attr-defined]
    raise ValueError('Besides its column, C takes only a reference level: C(arm, Treatment("b")).')


def refusal(node: ast.AST) -> ValueError:
    return ValueError(
        f"A formula may not have {ast.unparse(node)[:100]!r}. It takes columns, numbers, "
        f"+ - * / ** // %, comparisons and the functions {ALLOWED}. Put odd names in `backticks`."
    )
