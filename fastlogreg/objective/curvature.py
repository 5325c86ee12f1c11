"""The objective's second derivatives, as totals over its rows.

Matrices are for the columns `scale · (1, x - centre)`, where `scale` keeps squares in range.
With many classes, they are ordered by class and then by column.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastlogreg.kernels.links import probability_changes
from fastlogreg.objective.objective import NotFiniteError, Objective
from fastlogreg.sources.base import Array, Block

MOST_KEPT = 2**23
Probabilities = Callable[[Block], Array]  # of each class, as (rows, classes)


def magnitudes(objective: Objective) -> np.ndarray:
    """How far each of (1, x - centre) gets from zero. An absent intercept is a column of zeros."""
    columns = objective.source.total(
        lambda block: block.magnitudes(objective.centre),
        objective.shape[1],
        np.maximum,
        objective.shape[1],
    )
    return np.concatenate(([objective.fit_intercept], columns))


def column_scale(objective: Objective) -> np.ndarray:
    """Factors that bring every column, and the root of its penalty, to a length of at most 1."""
    size = np.maximum(
        magnitudes(objective) * objective.weight**0.5, np.sqrt(objective.penalty.ridge)
    )
    if not np.isfinite(size).all():
        raise NotFiniteError
    return np.divide(1, size, out=np.zeros(len(size)), where=size > 1e-300)


def unscaled(values: Array, scale: np.ndarray) -> np.ndarray:
    """Sums over the scaled columns, as sums over the columns themselves."""
    return np.asarray(values / np.where(scale > 0, scale, 1))


def fitted(objective: Objective, theta: np.ndarray, least: float = 0.0) -> Probabilities:
    """The probabilities at theta.

    A badly misfitted row has a gradient and almost no curvature, so Newton's step for it has no
    bound. If its own class counts as at least `least` / |score| likely, the step changes that
    score by about 1 / `least` times its size at most.
    """
    is_constant = objective.source.targets.offset is None and not theta[:, 1:].any()
    # They are usually wanted several times, so they are kept if that takes little memory.
    source = objective.source
    is_kept = source.is_in_memory and source.shape[0] * source.targets.classes <= MOST_KEPT
    known = source.probabilities(objective.centre, theta) if is_kept and not is_constant else None

    def probabilities(block: Block) -> Array:
        if is_constant:  # which spares a read of X
            odds = np.append(0, theta[0, 0]) if len(theta) == 1 else theta[:, 0]
            odds = np.exp(odds - odds.max())
            p = np.full((len(block.y), len(odds)), odds / odds.sum())
        else:
            p = block.probabilities(objective.centre, theta) if known is None else known[block.rows]
        if least and p.min() < least and (p < least * (shares := block.shares())).any():
            z = block.scores(objective.centre, theta) + (
                0 if block.offset is None else block.offset.T
            )
            misfit = abs(z) if len(theta) == 1 else z.max(axis=1, keepdims=True) - z
            p = np.maximum(p, least * shares / (1 + misfit))
        return p

    return probabilities


@dataclass(frozen=True)
class Curvature:
    """The Hessian of `objective` where the rows have the given class probabilities.

    If it `is_pooled`, it is one class's block of that, averaged over the classes.
    """

    objective: Objective
    scale: np.ndarray
    probabilities: Probabilities
    is_pooled: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return 1 if self.is_pooled else self.objective.shape[0], len(self.scale)

    @property
    def is_balanced(self) -> bool:
        return self.objective.is_balanced and not self.is_pooled

    @property
    def ridge(self) -> np.ndarray:
        return np.asarray(self.objective.penalty.ridge * self.scale * self.scale)

    def hessian(self, dtype: type) -> np.ndarray:
        """Products within a block are in `dtype`; blocks are added in float64."""
        outputs, columns = self.shape

        def step(block: Block) -> Array:
            if outputs == 1:
                factor = np.sqrt(self.of_rows(block))
            else:
                factor = self.probabilities(block).T * np.sqrt(block.weighted(1.0))
            return block.gram(self.objective.centre, self.scale, factor, dtype)

        size = outputs * columns
        products: np.ndarray = self.objective.source.total(step, size, result_cells=size**2)
        if outputs == 1:
            products.flat[:: columns + 1] += self.ridge
            return products
        # Block (k, l) is Σ p_k (δ_kl - p_l) x xᵀ. Those on the diagonal are built from the
        # others, since p_k - p_k² would cancel.
        blocks = products.reshape(outputs, columns, outputs, columns)
        classes, diagonal = np.arange(outputs), np.arange(columns)
        if self.is_balanced:  # the penalty as felt by steps that sum to zero
            blocks[:, diagonal, :, diagonal] += self.ridge[:, None, None] / outputs
        blocks[classes, :, classes] = 0
        blocks[classes, :, classes] = -blocks.sum(axis=2)
        np.negative(products, out=products)
        if not self.is_balanced:
            products.flat[:: len(products) + 1] += np.tile(self.ridge, outputs)
        return products

    def diagonal(self) -> np.ndarray:
        """Of the Hessian, in the shape of theta."""

        def step(block: Block) -> Array:
            return block.square_sums(self.objective.centre, self.scale, self.of_rows(block))

        outputs, columns = self.shape
        squares = self.objective.source.total(step, columns, result_cells=outputs * columns)
        return np.asarray(squares + self.ridge)

    def products(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """V H and V H Vᵀ, for a row of V per direction. All are in the columns' own units.

        They come from each row's change of score, and so keep the digits that H itself loses.
        """
        objective, count, size = self.objective, len(directions), directions.shape[1]
        stack = directions.reshape(count, *self.shape)

        def step(block: Block) -> Array:
            dz, dp = self.changes(block, stack)
            dp = block.weighted(dp)
            sums = block.column_sums(objective.centre, dp.reshape(-1, dp.shape[-1]))
            inner = dp.reshape(count, -1) @ dz.reshape(count, -1).T
            return np.hstack([sums.reshape(count, size), inner])

        both = objective.source.total(step, self.shape[1] + 2 * count * self.shape[0])
        centred = stack - stack.mean(axis=1, keepdims=True) if self.is_balanced else stack
        pull = (centred * objective.penalty.ridge).reshape(count, size)
        return both[:, :size] + pull, both[:, size:] + pull @ directions.T

    def changes(self, block: Block, directions: np.ndarray) -> tuple[Array, Array]:
        """How the scores and, to first order, the probabilities change along each direction.

        Both are (directions, outputs, rows).
        """
        scores = block.scores(self.objective.centre, directions.reshape(-1, self.shape[1]))
        dz = np.ascontiguousarray(scores.T).reshape(*directions.shape[:2], -1)
        if self.is_pooled:
            return dz, dz * self._unweighted(block)
        probability_changes(self.probabilities(block), dz, dp := np.empty(dz.shape))
        return dz, dp

    def of_rows(self, block: Block) -> Array:
        """weight · p (1 - p) as (outputs, rows)."""
        return block.weighted(self._unweighted(block))

    def _unweighted(self, block: Block) -> Array:
        p = self.probabilities(block).T
        if len(p) == 2:
            return p[:1] * p[1:]
        each = abs(p * (1 - p))
        return each.mean(axis=0, keepdims=True) if self.is_pooled else each
