"""Passes over a matrix on the GPU. `xp` is CuPy, or NumPy under Numba's simulator."""

import warnings
from typing import Any

import numpy as np

from fastlogreg.cuda import kernels
from fastlogreg.cuda.kernels import Tiling
from fastlogreg.sources.base import Array, Lottery, Targets
from fastlogreg.sources.threads import spans

SCRATCH_CELLS = 2**25
MOST_GRADIENT_CELLS, TILE_CELLS = 40, 32  # per thread: it has registers for about 120 numbers
SHARED_CELLS = 6000  # a block's shared memory holds 6,144
BLOCKS_PER_PROCESSOR = 12

# Small inputs cannot fill the card, and there is nothing that the user should do about it.
warnings.filterwarnings("ignore", r"(?s).*Grid size \d+ will likely result in GPU under-util")


def tiling_for(n: int, outputs: int, by_rows: bool) -> Tiling | None:
    """None if there are too many coefficients for a block's registers."""
    wanted = min(8, MOST_GRADIENT_CELLS // outputs)
    if not wanted:
        return None
    lanes = min(256, 1 << (-(-n // wanted) - 1).bit_length())
    lanes = max(lanes, 4 if outputs > 8 else 1)  # fewer rows, so that their sums fit
    threads, columns = max(128, lanes), -(-n // lanes)
    if columns * outputs > MOST_GRADIENT_CELLS or columns > TILE_CELLS:
        return None
    cells_per_row = (outputs + 1) * (lanes + lanes // kernels.SEGMENT + 2)
    depth = min(TILE_CELLS // columns, 8, SHARED_CELLS // (cells_per_row * threads // lanes))
    return Tiling(threads, lanes, columns, depth, outputs, by_rows) if depth else None


class Passes:
    def __init__(self, xp: Any, processors: int) -> None:
        self.xp, self.blocks = xp, processors * BLOCKS_PER_PROCESSOR
        self.nothing = xp.empty(0)

    def sweep(
        self,
        X: Array,
        targets: Targets,
        centre: np.ndarray,
        coef: np.ndarray,
        lottery: Lottery | None,
    ) -> tuple[Array, Array]:
        """The loss, the curvature and the gradient in one flat array, and each row's chance."""
        xp, n = self.xp, X.shape[1]
        chance = xp.empty(len(X) if lottery else 0)
        if tiling := tiling_for(n, len(coef), X.flags.c_contiguous):
            dw, totals = self._launch(tiling, X, targets, centre, coef, lottery, chance)
            totals = totals.sum(axis=1)
            gradient = xp.concatenate([totals[2:, None], dw.sum(axis=2)[:, :n]], axis=1)
            return xp.concatenate([totals[:2], gradient.ravel()]), chance

        # Too wide for registers: cuBLAS makes the sums, around the same link.
        sums, coef = xp.zeros(2 + coef.size), xp.asarray(coef)
        for start, stop in self.spans(X, len(coef)):
            rows = self.with_ones(X[start:stop], centre)
            part = self.nothing if targets.weights is None else targets.weights[start:stop]
            z, terms = coef @ rows.T, xp.empty((2, stop - start))
            z += 0 if targets.offset is None else targets.offset[:, start:stop]
            self.each_row(kernels.link_rows, stop - start, z, targets.y[start:stop], part, terms)
            sums += xp.concatenate([terms.sum(axis=1), (z @ rows).ravel()])
            if lottery:
                rows *= xp.asarray(lottery.scale)
                floor = lottery.floor * (part if len(part) else 1)
                chance[start:stop] = (terms[1] + floor) * (rows * rows).sum(axis=1)
        return sums, chance

    def scores(self, X: Array, offset: Array | None, centre: np.ndarray, coef: np.ndarray) -> Array:
        xp = self.xp
        scores = xp.empty((len(coef), len(X)))
        tiling = tiling_for(X.shape[1], len(coef), X.flags.c_contiguous)
        if tiling and X.size > SCRATCH_CELLS and (X.flags.c_contiguous or X.flags.f_contiguous):
            unlabelled = Targets(xp.empty(0, np.uint8))
            self._launch(tiling, X, unlabelled, centre, coef, None, scores.ravel())
        else:
            for start, stop in self.spans(X, len(coef)):
                scores[:, start:stop] = xp.asarray(coef) @ self.with_ones(X[start:stop], centre).T
        if offset is not None:
            scores += offset
        return scores.T

    def probabilities(self, scores: Array) -> Array:
        m, outputs = scores.shape
        p = self.xp.empty((max(2, outputs), m))
        p[-outputs:] = scores.T
        self.each_row(kernels.probabilities, m, p, outputs)
        return p.T

    def draw(self, chance: Array, salt: int) -> Array:
        """The numbers of the rows that are kept."""
        is_kept = self.xp.empty(len(chance), bool)
        self.each_row(kernels.draw, len(chance), chance, salt, is_kept)
        return is_kept.nonzero()[0]

    def with_ones(self, X: Array, centre: np.ndarray) -> Array:
        """(1, x - centre) for each row, in float64."""
        rows = self.xp.empty((len(X), X.shape[1] + 1))
        rows[:, 0] = 1
        self.xp.subtract(X, self.xp.asarray(centre), out=rows[:, 1:])
        return rows

    @staticmethod
    def spans(X: Array, width: int) -> list[tuple[int, int]]:
        return spans(len(X), -(-len(X) * (X.shape[1] + width) // SCRATCH_CELLS))

    @staticmethod
    def each_row(kernel: Any, rows: int, *arguments: Any) -> None:
        kernel[-(-rows // 128), 128](*arguments)

    def _launch(
        self,
        tiling: Tiling,
        X: Array,
        targets: Targets,
        centre: np.ndarray,
        coef: np.ndarray,
        lottery: Lottery | None,
        per_row: Array,
    ) -> tuple[Array, Array]:
        xp, (m, n), width = self.xp, X.shape, tiling.lanes * tiling.columns
        table = np.zeros((len(coef) + 2, width + 1))
        table[:-2, :n], table[:-2, -1], table[-2, :n] = coef[:, 1:], coef[:, 0], centre
        if lottery:
            table[-1, :n], table[-1, -1] = lottery.scale[1:], lottery.scale[0]
        blocks = min(self.blocks, -(-m // tiling.rows))
        dw = xp.empty((len(coef), width, blocks * tiling.groups))
        totals = xp.empty((2 + len(coef), blocks * tiling.threads))
        flat, floor = (X if tiling.by_rows else X.T).ravel(), lottery.floor if lottery else 0.0
        weights = self.nothing if targets.weights is None else targets.weights
        offset = xp.empty((0, 0)) if targets.offset is None else targets.offset
        kernels.sweep_for(tiling)[blocks, tiling.threads](
            flat, m, n, targets.y, weights, offset, xp.asarray(table), floor, per_row, dw, totals
        )
        return dw, totals
