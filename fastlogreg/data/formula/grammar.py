"""What formulaic does for us: it expands * and /, and codes products so that none is redundant."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, NamedTuple

from fastlogreg.data.formula.expressions import Column, Is, read, walk
from fastlogreg.data.readers.batch import name_key

MOST_PRODUCTS = 10**6
MARK = re.compile(r"[-+*/:^~]+|[().]|in|\d")


@contextmanager
def formulaic() -> Iterator[Any]:
    try:
        import formulaic
    except ImportError:
        raise ImportError('Formulas need formulaic: pip install "fastlogreg[formula]"') from None
    try:
        yield formulaic
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        cause = str(error).split("\n")[0].rstrip(".")
        raise ValueError(f"The formula cannot be read: {cause}.") from None


class Word(NamedTuple):
    """A factor, or else an operator, a bracket or a number."""

    label: str
    expression: str | None = None


def column_word(name: str) -> Word:
    return Word(name, f"Q({name!r})")


def words_of(text: str) -> list[Word]:
    """Refuses what is not allowed. formulaic's tokenizer only scans; its parser can run code."""
    words = []
    with formulaic():
        from formulaic.parser.algos import tokenize
        from formulaic.parser.algos.sanitize_tokens import sanitize_python_code

        for token in tokenize(text):
            if (kind := token.kind.value) == "name":
                words.append(column_word(token.token))
            elif kind == "python":
                if not read(token.token).columns:
                    raise ValueError(f"The formula has {token.token!r}, which uses no column.")
                words.append(Word(sanitize_python_code(token.token), token.token))
            elif MARK.fullmatch(token.token):
                words.append(Word(token.token.replace("in", "%in%")))
            else:
                raise ValueError(f"A formula may not have {token.token!r} between its factors.")
    return words


class Parsed(NamedTuple):
    response: str | None
    factors: dict[str, str]  # the expression that each label stands for
    terms: list[list[str]]  # products of factors, without the intercept
    has_intercept: bool

    @classmethod
    def of(cls, text: str, other_columns: Callable[[str | None], list[str]]) -> Parsed:
        """A dot in the formula stands for the `other_columns` than the response."""
        words, response = words_of(text), None
        if tildes := [at for at, w in enumerate(words) if "~" in w.label and not w.expression]:
            left, words = words[: tildes[0]], words[tildes[0] :]
            response = left[0].label if left else None
            if response and left != [column_word(response)]:
                raise ValueError("Left of its ~, a formula may have only the target's column.")
        names, known = dict[str, str](), dict[str, Word]()

        def spelled(word: Word) -> str:
            """formulaic sees each factor as f0, f1 and so on."""
            if word == Word("."):
                return f"({' + '.join(map(spelled, map(column_word, other_columns(response))))})"
            if not word.expression:
                return word.label
            known[name := names.setdefault(word.label, f"f{len(names)}")] = word
            return name

        check_powers(masked := " ".join(map(spelled, words)))
        with formulaic() as library:
            formula = library.Formula(masked)
        products = [[f.expr for f in term.factors] for term in formula if term != "1"]
        if not products or any(name not in known for each in products for name in each):
            raise ValueError("The formula needs a term, and a number is not one: write I(2 * x).")
        terms = [[known[name] for name in each] for each in products]
        factors = {label: str(expression) for term in terms for label, expression in term}
        labels = [[word.label for word in term] for term in terms]
        parsed = cls(response, factors, labels, len(products) < len(formula))
        if response and name_key(response) in map(name_key, parsed.columns):
            raise ValueError(f"The formula has its target, {response!r}, on both sides.")
        return parsed

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(n for text in self.factors.values() for n in read(text).columns))

    @property
    def categories(self) -> set[str]:
        """The columns that are used for their levels alone, and so must be parsed as text."""
        as_levels, otherwise = set[str](), set[str]()
        for tree, is_category, _ in map(read, self.factors.values()):
            for node in walk(tree):
                if isinstance(node, Column | Is):
                    is_levels = isinstance(node, Is) or (is_category and node is tree)
                    (as_levels if is_levels else otherwise).add(node.name)
        return as_levels - otherwise


def check_powers(masked: str) -> None:
    """formulaic expands a sum of n factors to the power k by trying all nᵏ products."""
    for found in re.finditer(r"\) (?:\*\*|\^) (\d)", masked):
        before = masked[found.start() :: -1]
        depths = list(accumulate((c == ")") - (c == "(") for c in before))
        if before[: [*depths, 0].index(0)].count("f") ** int(found[1]) > MOST_PRODUCTS:
            raise ValueError(f"A power in the formula has over {MOST_PRODUCTS:,} products. Use *.")


def coded(terms: list[list[int]], is_category: list[bool], has_intercept: bool) -> list[Any]:
    """The terms, with each factor as [its number, whether it leaves out its reference level].

    That rests on the factors' kinds alone, so formulaic is shown two made-up rows.
    """
    with formulaic() as library:
        import pandas

        rows = {f"f{j}": ["a", "b"] if flag else [0.0, 1.0] for j, flag in enumerate(is_category)}
        products = ["1"] * has_intercept + [":".join(f"f{j}" for j in term) for term in terms]
        matrix = library.Formula(products, _ordering="none").get_model_matrix(
            pandas.DataFrame(rows)
        )
    return [
        [[int(factor.factor.expr[1:]), bool(factor.reduced)] for factor in scoped.factors]
        for term in matrix.model_spec.structure
        for scoped in term.scoped_terms
        if scoped.factors
    ]
