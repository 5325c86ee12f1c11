"""Exact in a few directions and diagonal in all others, for too many parameters to factorise.

Let the rows of Z be those directions, scaled so that Z H Zᵀ = I, and let W = Z H. With D the
diagonal of what is left, H - WᵀW, the preconditioner is

    M⁻¹ = ZᵀZ + (I - ZᵀW) D⁻¹ (I - WᵀZ)

If the one direction is the intercept, that is the diagonal of the centred columns. If the
directions are columns, it is a partial Cholesky factor, and if they are the data's strongest
factors it is Nyström's approximation (Frangella, Tropp and Udell, 2021). Each class has its own
Z, W and D.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from fastlogreg.kernels.vectors import LEAST_BOOST, eliminate, ridge_boost
from fastlogreg.objective.curvature import Curvature, fitted
from fastlogreg.objective.factor import factorise
from fastlogreg.solvers.preconditioners.base import Preconditioner
from fastlogreg.sources.base import Array, Block
from fastlogreg.sources.block_sizes import blocks_for
from fastlogreg.sources.threads import fold

DAMPING = 1e-7  # above the rounding of W, which is float32
UNSEEN = 1e-16  # the curvature of a column that has none
PROBES, STRONG = 24, 4  # directions tried, and how many times its diagonal a factor must have


class Deflation(Preconditioner):
    def __init__(
        self,
        curvature: Curvature,
        V: np.ndarray,
        core: np.ndarray,
        narrow: Curvature | None = None,
        least: Array = 0,
    ) -> None:
        """The directions are the rows of V, over all columns or just those of the `core`.

        `narrow` has a copy of the core's columns. `least` is a floor for the diagonal.
        """
        self.curvature, self.core = curvature, core
        self.support = core if V.shape[1] == len(core) else np.arange(V.shape[1])
        objective, scale = curvature.objective, curvature.scale.copy()
        scale[0] = objective.weight**-0.5
        if not objective.fit_intercept:  # it still centres the columns here, but is held at zero
            V = np.vstack([V[V.any(axis=1)], scale[0] * np.eye(1, V.shape[1])])
        W, inner, squares = self._sums(V, scale, narrow)

        pull = V * objective.penalty.ridge[self.support]
        W[:, :, self.support] += pull
        whiten = inverse_roots(inner + pull @ V.T)
        self.Z, W = whiten @ V, whiten @ W
        W *= scale
        # With millions of columns, each array that is not changed in place adds to the fit's peak.
        left = squares - np.einsum("kdj,kdj->kj", W, W)
        np.maximum(left, DAMPING * squares, out=left)
        # No row has two levels of a category, so that block of H is diagonal itself.
        categories = [] if objective.penalty.nonsmooth else objective.source.categories
        groups = [(levels.start + 1, levels.stop + 1) for levels in categories if len(levels) > 1]
        for start, stop in groups:
            left[:, start:stop] = squares[:, start:stop]
        boost, ridge = boost_for(curvature, left), curvature.ridge
        self.squares = np.add(squares, ridge, out=squares)
        np.maximum(left, least, out=left)
        left += boost * ridge
        left[~(left > 1e-280)] = UNSEEN
        inverse = np.reciprocal(np.sqrt(left, out=left), out=left)
        inverse[:, core] = 0
        self.W = np.multiply(W, inverse[:, None], out=np.empty(W.shape, np.float32))
        self.unit = np.multiply(inverse, scale, out=inverse)
        self.blocks: list[tuple[Any, ...]] = []  # of columns, with Woodbury's matrix for a category
        for (_, start), (stop, end) in pairwise([(0, 0), *groups, (len(scale), 0)]):
            plain = blocks_for(stop - start, len(W) * (len(V) + 3)) if start < stop else []
            self.blocks += [(start + first, start + last, None) for first, last in plain]
            self.blocks += [(stop, end, woodbury(self.W[:, :, stop:end]))] if end else []
        self._to_intercept: np.ndarray | None = None

    def solve(self, gradient: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """With a mask, the other parameters are held still."""
        solution = self._solve(gradient, mask)
        if not self.curvature.objective.fit_intercept:  # a Lagrange multiplier holds it at zero
            if self._to_intercept is None or mask is not None:
                push = np.tile(np.eye(1, gradient.shape[1]), (len(gradient), 1))
                self._to_intercept = self._solve(push, mask)
                self._to_intercept /= self._to_intercept[:, :1].copy()
            solution -= solution[:, :1] * self._to_intercept
            solution -= solution.mean(axis=0) if self.curvature.is_balanced else 0
        return solution

    def _solve(self, gradient: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        objective, out = self.curvature.objective, np.empty(gradient.shape)
        unit, W = (
            (self.unit, self.W) if mask is None else (self.unit * mask, self.W * mask[:, None])
        )
        a = (self.Z @ gradient[:, self.support, None])[:, :, 0]
        is_centred = objective.is_balanced and objective.fit_intercept

        def task(start: int, stop: int, inverse: np.ndarray | None) -> Array:
            sums = eliminate(gradient, unit, W, a, is_centred, out, start, stop)
            if inverse is None:
                return sums
            shared = a - (inverse @ sums[:, :, None])[:, :, 0]
            return eliminate(gradient, unit, W, shared, is_centred, out, start, stop)

        sums = fold(task, self.blocks, objective.source.n_jobs if W.size > 2**17 else 1, np.add)
        exact = ((a - sums)[:, None] @ self.Z)[:, 0]
        out[:, self.support] += exact - exact.mean(axis=0) if is_centred else exact
        return out

    def response(self, move: np.ndarray) -> np.ndarray:
        """The step of the intercepts that best makes up for a move of the weights."""
        whitened = np.divide(move, self.unit, out=np.zeros(move.shape), where=self.unit > 0)
        out, push = np.zeros(move.shape), np.einsum("kj,kj->k", self.W[:, 0], whitened)
        out[:, 0] = -self.Z[:, 0, 0] * push * self.curvature.objective.fit_intercept
        return out

    def _sums(self, V: np.ndarray, scale: np.ndarray, narrow: Curvature | None) -> list[np.ndarray]:
        """For each class: V H, V H Vᵀ and the scaled diagonal of H, without the ridge."""
        curvature, objective, count = self.curvature, self.curvature.objective, len(V)
        (outputs, columns), centre = objective.shape, objective.centre

        def step(block: Block, own: Block | None = None) -> Array:
            if own and narrow:
                c, scores = narrow.of_rows(own), own.scores(narrow.objective.centre, V).T
            else:
                c = curvature.of_rows(block)
                scores = np.full((1, c.shape[1]), V) if V.size == 1 else block.scores(centre, V).T
            per_row = c[:, None] * scores
            sums = block.column_sums(centre, per_row.reshape(outputs * count, -1))
            return sums, per_row @ scores.T, block.square_sums(centre, scale, c)

        sources = [narrow.objective.source] if narrow else []
        W, inner, squares = objective.source.total_beside(
            sources, step, columns, outputs * columns * count
        )
        return [W.reshape(outputs, count, columns), inner, squares]


def boost_for(curvature: Curvature, diagonal: np.ndarray) -> float:
    """The `ridge_boost` of a few of the columns. Categories are exact, and need none."""
    source, stride = curvature.objective.source, 1 + diagonal.shape[1] // 2000
    if diagonal.shape[1] <= source.shape[0] or source.categories:
        return LEAST_BOOST
    stiffness = diagonal[:, ::stride].mean(axis=0) / curvature.ridge[::stride]
    return float(ridge_boost(stiffness, source.shape[0] / stride))


def on_columns(
    curvature: Curvature, theta: np.ndarray, core: np.ndarray, least: Array = 0
) -> Deflation:
    """The partial Cholesky factor. Its directions are a well-conditioned basis of the core."""
    if len(core) == 1:
        return Deflation(curvature, curvature.scale[None, :1], core, least=least)
    rows, theta = curvature.objective.columns(core, theta), theta.take(core, axis=1)
    narrow = Curvature(rows, curvature.scale[core], fitted(rows, theta))
    V = factorise(replace(narrow, is_pooled=True)).inverse_root().T
    return Deflation(curvature, V, core, narrow, least)


def strong_factors(curvature: Curvature) -> np.ndarray:
    """The intercept, and the directions along which many dense columns vary together.

    A row is mostly made of the strongest factors, so a few rows and one product with H find them.
    """
    pooled, objective = replace(curvature, is_pooled=True), curvature.objective
    unit = curvature.scale / np.sqrt(pooled.diagonal()[0] + 1e-280)
    probe = (objective.source.probe(PROBES) - objective.centre) * unit[1:]
    guesses = np.pad(np.linalg.qr(np.nan_to_num(probe).T)[0].T, [(0, 0), (1, 0)])
    products, inner = pooled.products(guesses * unit)
    values, vectors = np.linalg.eigh(inner)
    is_strong = values > STRONG * max(values[0], 1e-4 * values[-1], 1 / 4)
    factors = (vectors[:, is_strong] / values[is_strong]).T @ products * unit * unit
    factors[:, 0] = 0
    return np.vstack([np.eye(1, len(unit)) * unit[0], factors])


def inverse_roots(matrices: np.ndarray) -> np.ndarray:
    """For each matrix A, a matrix B with B A Bᵀ = I, but for damping."""
    diagonal = np.einsum("kdd->kd", matrices)
    inverse = np.where(diagonal > 1e-280, diagonal, UNSEEN) ** -0.5
    values, vectors = np.linalg.eigh(matrices * inverse[:, None] * inverse[:, :, None])
    roots = np.where(values > 0, values, 1)[:, :, None] ** 0.5 + DAMPING
    return np.asarray(vectors.mT * inverse[:, None] / roots)


def woodbury(W: np.ndarray) -> np.ndarray:
    """(I - W Wᵀ)⁻¹, by which (I - WᵀW)⁻¹ = I + Wᵀ (I - W Wᵀ)⁻¹ W."""
    values, vectors = np.linalg.eigh(np.matmul(W, W.mT, dtype=float))
    inverse = 1 / np.maximum(1 - values, 10 * DAMPING)
    return np.asarray(vectors * inverse[:, None] @ vectors.mT)
