"""Average marginal effects: how much a column changes the probability, over the fitted rows.

For a number that is the slope, and for a level the change from the reference level. Each effect
is a sum over rows, and so is its gradient in the coefficients, which gives its error.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from fastlogreg.data.encoder import matrix_of
from fastlogreg.data.formula.encoding import ROWS_IN_CACHE
from fastlogreg.data.formula.expressions import Column
from fastlogreg.data.problem import to_matrix_order, to_table_order
from fastlogreg.data.schema.columns import Category, Schema
from fastlogreg.inference.delta import Estimate
from fastlogreg.inference.effects import MarginalEffects
from fastlogreg.inference.fitted import Fitted
from fastlogreg.output.text import plain
from fastlogreg.sources.base import Array, Block, Targets
from fastlogreg.sources.matrices import rows_of
from fastlogreg.sources.memory_block import MemoryBlock
from fastlogreg.sources.parts import unless_empty, with_empty
from fastlogreg.sources.threads import fold, serial_blas, spans

STEP = 1e-200  # imaginary, so that no subtraction loses digits
NEGLIGIBLE = 1e-3  # of a standard error
BLANKS = (
    "A blank is an effect that the data cannot determine: a term is aliased or separated, a "
    "combination of levels never occurs, or there is no finite slope."
)


def marginal_effects(fit: Fitted, estimate: Estimate) -> MarginalEffects:
    problem, sums = fit.problem, Sums(fit, estimate)
    with serial_blas(), np.errstate(all="ignore"):
        references, found = sums.by_column()
    terms, (effects, loadings, is_unbounded, drifts) = (
        list(found),
        map(np.array, zip(*found.values(), strict=True)),
    )
    weight = problem.class_weights.sum()
    effects, errors = effects.T / weight, estimate.errors(loadings).T / weight
    is_known = (errors > 0) & (abs(effects) < STEP**-0.25) & ~is_unbounded
    is_known &= drifts / weight < NEGLIGIBLE * errors
    notes = [f"Levels are compared with {', '.join(map(plain, references))}."] * bool(references)
    if not is_known.all():
        notes.append(BLANKS)
    effects, errors = (
        np.where(is_known, a, np.nan)[0 if len(a) == 1 else ...] for a in (effects, errors)
    )
    return MarginalEffects(terms, problem.classes[estimate.shown].tolist(), effects, errors, notes)


class Effect(NamedTuple):
    """Summed over the rows, for each class that is shown."""

    total: np.ndarray
    loadings: np.ndarray  # of its gradient, on `Estimate.root`
    is_unbounded: bool
    drift: float = 0  # along `Estimate.null_space`: it then depends on which term was left out


class Sums:
    """Arrays here have the terms in the order of the source's columns, after the intercept."""

    def __init__(self, fit: Fitted, estimate: Estimate) -> None:
        self.fit, self.schema = fit, fit.problem.schema
        self.shown, self.others = estimate.shown, estimate.others
        order = np.append(0, 1 + to_matrix_order(self.schema, np.arange(len(fit.centre))))
        self.root, self.is_unbounded = estimate.root[..., order], estimate.is_unbounded[order]
        self.null_space = estimate.null_space[:, order]
        self.coef = np.insert(estimate.coef[:, order], estimate.baseline, 0, axis=0)

    def by_column(self) -> tuple[list[str], dict[str, Effect]]:
        """And the levels that the others are compared with."""
        if not (schema := self.schema) or schema.is_libsvm:
            terms = self.fit.problem.terms
            return [], self.of_plain_terms({term: j for j, term in enumerate(terms)})
        linear, references, found = self.of_plain_terms(plain_terms(schema)), [], {}
        redone = self.of_rewritten_rows([name for name in schema.used if name not in linear])
        for name, column in schema.by_name.items():
            if isinstance(column, Category):
                factors = (f for f in schema.design.factors if f.category is column)
                first = next((factor.reference for factor in factors), 0)
                names = [f"{name}={level or '(missing)'}" for level in column.levels]
                references.append(names[first])
                for k in np.delete(np.arange(len(names)), first):
                    found[names[k]] = self.effect(*(a[k] - a[first] for a in redone[name]))
            elif any(f.is_category and f.tree == Column(name) for f in schema.design.factors):
                found[name] = self.effect(
                    *(a[0] * np.nan for a in redone[name])
                )  # C(x) has no slope
            else:
                found[name] = linear.get(name) or self.effect(*(a[0] for a in redone[name]))
        return references, found

    def effect(self, total: np.ndarray, gradient: np.ndarray, moved: np.ndarray) -> Effect:
        """`moved` is not zero in the terms that the column changes."""
        loadings = np.tensordot(gradient, self.root, ((1, 2), (1, 2)))
        drift = abs(gradient @ self.null_space.T).max(initial=0)
        return Effect(total, loadings, bool(moved[self.is_unbounded].any()), drift)

    def of_plain_terms(self, places: dict[str, int]) -> dict[str, Effect]:
        """Of columns that are one term, at these places. Such an effect is linear in the term's
        weights, so one pass with a unit slope of each class's score serves them all.
        """
        source, units = self.fit.problem.source, np.eye(len(self.coef))[self.others, :, None]

        def step(block: Block) -> tuple[Array, ...]:
            each = (self.of_slopes(block, unit)[:2] for unit in units)
            return tuple(map(np.array, zip(*each, strict=True)))

        cells = len(units) ** 2 * self.coef.size
        totals, gradients = source.total(step, 4 * len(self.coef) ** 2, added, cells)
        shared, weights = (
            np.tensordot(gradients, self.root, ((2, 3), (1, 2))),
            self.coef[self.others],
        )
        columns = to_table_order(self.schema, np.arange(1, weights.shape[1]))[[*places.values()]]
        return {
            name: Effect(
                weights[:, j] @ totals,
                np.tensordot(weights[:, j], shared, 1) + (self.root[..., j] @ totals).T,
                self.is_unbounded[j],
            )
            for name, j in zip(places, columns, strict=True)
        }

    def of_rewritten_rows(self, names: list[str]) -> dict[str, tuple[np.ndarray, ...]]:
        """For each column, the arguments of `effect`: one of each per level, or one in all."""
        parts: Any = self.fit.problem.inputs

        def of_part(_: int, part: Any) -> tuple[np.ndarray, ...]:
            inputs, targets = part

            def of_span(*span: int) -> tuple[np.ndarray, ...]:
                return self.of_inputs(inputs.take(rows := slice(*span)), targets.take(rows), names)

            blocks = spans(len(targets.y), -(-len(targets.y) // ROWS_IN_CACHE))
            return tuple(fold(of_span, blocks, self.fit.problem.source.n_jobs, added))

        sums = parts.fold(unless_empty(of_part), with_empty(added)) if names else ()
        return {name: sums[3 * j : 3 * j + 3] for j, name in enumerate(names)}

    def of_inputs(self, inputs: Any, targets: Targets, names: list[str]) -> tuple[np.ndarray, ...]:
        assert self.schema
        design, rows, sums = self.schema.design, len(targets.y), list[np.ndarray]()
        numbers, codes = np.empty((design.ends[0], rows)), np.empty((len(design.coded), rows), "u4")
        design.write(values := {f: f(inputs) for f in design.factors}, numbers, codes)

        def block() -> Block:
            return MemoryBlock(rows_of(matrix_of(numbers, codes, design.ends), targets, 1), 0, rows)

        def given(name: str, column: np.ndarray) -> dict[Any, np.ndarray]:
            changed = inputs._replace(values=inputs.values | {name: column})
            return values | {f: f(changed) for f in design.factors if name in f.columns}

        for name in names:
            each = []
            if isinstance(column := self.schema.by_name[name], Category):
                for level in range(len(column.levels)):
                    design.write(given(name, np.full(rows, level)), numbers, codes, name)
                    each.append(self.of_level(block()))
                design.write(values, numbers, codes, name)
            else:
                stepped = np.zeros(numbers.shape, complex)
                design.write(given(name, inputs.values[name] + STEP * 1j), stepped, (), name)
                each.append(self.of_number(block(), stepped.imag / STEP))
            sums += map(np.array, zip(*each, strict=True))
        return tuple(sums)

    def of_level(self, block: Block) -> tuple[Array, Array, Array]:
        p = self.fit.probabilities(block)
        total = block.weighted(p[self.shown]).sum(axis=1)
        moved = (
            self.weighted_sums(block, np.ones(p.shape[1]))
            if self.is_unbounded.any()
            else 0 * self.coef[0]
        )
        return total, self.weighted_sums(block, self.jacobian(p)), moved

    def of_number(self, block: Block, slopes: np.ndarray) -> tuple[Array, Array, Array]:
        """`slopes` are those of the numeric terms, as (terms, rows)."""
        own, moved = slice(1, 1 + len(slopes)), np.zeros(self.coef.shape[1])
        total, gradient, jacobian = self.of_slopes(block, self.coef[:, own] @ slopes)
        gradient[..., own] += block.weighted(jacobian) @ slopes.T
        moved[own] = slopes.any(axis=1)
        return total, gradient, moved

    def of_slopes(self, block: Block, slopes: Array) -> tuple[Array, Array, Array]:
        """Given the slope of each class's score: the summed slope of the probabilities, and its
        gradient with those slopes held still. And the Jacobian.
        """
        p = self.fit.probabilities(block)
        spread, jacobian = slopes - (p * slopes).sum(axis=0), self.jacobian(p)
        changes = p * spread
        bends = jacobian * spread[self.shown, None] - p[self.shown, None] * changes[self.others]
        total = block.weighted(changes[self.shown]).sum(axis=1)
        return total, self.weighted_sums(block, bends), jacobian

    def jacobian(self, p: Array) -> Array:
        """(shown, others, rows): the derivative of each probability in each score."""
        return p[self.shown, None] * (
            (self.shown[:, None] == self.others)[..., None] - p[self.others]
        )

    def weighted_sums(self, block: Block, per_row: Array) -> np.ndarray:
        """Σ weight · per_row · (1, x), along the last axis."""
        flat = block.weighted(per_row).reshape(-1, len(block.y))
        sums = block.column_sums(np.zeros(len(self.fit.centre)), flat)
        return sums.reshape(*per_row.shape[:-1], -1)


def plain_terms(schema: Schema) -> dict[str, int]:
    """The numeric columns that are a term as they stand, and in no other; and that term's place."""
    products = [p for p in schema.design.products if not p.factors[0].factor.marks_gaps]
    uses = Counter(name for product in products for name in product.columns)
    return {
        product.columns[0]: schema.spans[product.name].start
        for product in products
        if [f.tree for f in product.factors] == [Column(product.columns[0])]
        and uses[product.columns[0]] == 1
        and not product.is_coded
    }


def added(first: tuple[Array, ...], second: tuple[Array, ...]) -> tuple[Array, ...]:
    return tuple(map(np.add, first, second, strict=True))
