"""The fused pass in Numba's CUDA dialect, with the CPU's formulas for each row.

There are no atomic additions, so results repeat to the bit.
"""

import math
from functools import cache
from typing import Any, NamedTuple

from numba import cuda, float64, uint32
from numba import uint64 as index

from fastlogreg.kernels import links, lottery
from fastlogreg.kernels.compiler import Array

device = cuda.jit(device=True)
two_class_terms = device(links.two_class_terms.py_func)
softmax_loss = device(links.softmax_loss.py_func)
softmax_residual = device(links.softmax_residual.py_func)
ticket = device(lottery.ticket.py_func)

NO_LABEL = -1
SEGMENT = 16  # the most numbers that one thread adds up in a row's sum


@device
def link(z: Array, row: int, outputs: int, y: float, weight: float) -> tuple[float, float]:
    """A row's weighted loss and curvature. Turns its scores z[:, row] into weighted residuals."""
    if outputs == 1:
        e = math.exp(-abs(z[0, row]))
        linear, slope, curvature = two_class_terms(z[0, row], y, e)
        z[0, row] = weight * slope
        return weight * (linear + math.log1p(e)) if 0 <= y <= 1 else math.nan, weight * curvature
    top, label_score, others, curvature = 0, z[max(int(y), 0), row], 0.0, 0.0
    for k in range(outputs):
        top = k if z[k, row] > z[top, row] else top
    top_score = z[top, row]
    for k in range(outputs):
        z[k, row] = math.exp(z[k, row] - top_score)
        others += 0.0 if k == top else z[k, row]
    for k in range(outputs):
        slope = softmax_residual(k == y, k == top, z[k, row], others)
        z[k, row] = weight * slope
        curvature += abs(slope) * (1 - abs(slope))
    return weight * softmax_loss(label_score, top_score, others), weight * curvature


@cuda.jit
def link_rows(z: Array, y: Array, weights: Array, out: Array) -> None:
    """`link` for scores that were computed elsewhere. `out` gets the losses and curvatures."""
    i = cuda.grid(1)
    if i < len(y):
        weight = weights[i] if len(weights) else 1.0
        out[0, i], out[1, i] = link(z, i, len(z), float64(y[i]), weight)


@cuda.jit
def probabilities(p: Array, outputs: int) -> None:
    """Turn the scores in the last rows of p, (classes, rows), into probabilities."""
    i = cuda.grid(1)
    if i < p.shape[1]:
        if outputs == 1:  # p - y at y = 0, for the score and its opposite
            z, e = p[1, i], math.exp(-abs(p[1, i]))
            p[0, i], p[1, i] = two_class_terms(-z, 0.0, e)[1], two_class_terms(z, 0.0, e)[1]
        else:
            link(p, i, outputs, float64(NO_LABEL), 1.0)


@cuda.jit
def draw(chance: Array, salt: int, is_kept: Array) -> None:
    i = cuda.grid(1)
    if i < len(chance):
        is_kept[i] = ticket(i, salt) < chance[i]


class Tiling(NamedTuple):
    """A block of threads holds a tile of X in registers, from its scores to its gradient.

    `lanes` threads share a row and each takes every lanes-th column of it, `columns` in all.
    Each does so for `depth` rows.
    """

    threads: int
    lanes: int
    columns: int
    depth: int
    outputs: int
    by_rows: bool

    @property
    def groups(self) -> int:
        return self.threads // self.lanes

    @property
    def rows(self) -> int:
        return self.groups * self.depth


@cache
def sweep_for(tiling: Tiling) -> Any:
    """The pass for one tiling. Arrays live in registers only if their sizes are constants."""
    THREADS, LANES, COLUMNS, DEPTH, OUTPUTS, BY_ROWS = tiling
    GROUPS, ROWS = tiling.groups, tiling.rows
    SUMS = OUTPUTS + 1  # per row: the scores, and its squared length for the lottery
    LENGTH = min(LANES, SEGMENT)
    SEGMENTS = LANES // LENGTH  # per sum
    ALL_SEGMENTS, PADDED = SUMS * ROWS * SEGMENTS, LENGTH | 1  # an odd stride spares the banks
    CENTRE, SCALE = OUTPUTS, OUTPUTS + 1

    @cuda.jit
    def sweep(
        X: Array,
        m: int,
        n: int,
        y: Array,
        weights: Array,
        offset: Array,
        table: Array,
        floor: float,
        per_row: Array,
        dw_parts: Array,
        totals: Array,
    ) -> None:
        """X is flat. `table` has the weights of each output, the centre and the lottery's scale,
        with the intercept's entry last. With no y, `per_row` gets the scores; else, unless it is
        empty, the chances. `totals` gets each thread's loss, curvature and ∂loss/∂b.
        """
        shares = cuda.shared.array((ALL_SEGMENTS, PADDED), float64)
        z = cuda.shared.array((SUMS, ROWS), float64)
        x = cuda.local.array((DEPTH, COLUMNS), float64)
        part = cuda.local.array(DEPTH, float64)
        dw = cuda.local.array((OUTPUTS, COLUMNS), float64)
        db = cuda.local.array(OUTPUTS, float64)
        # Neighbouring threads read neighbouring addresses.
        thread = uint32(cuda.threadIdx.x)
        lane = uint32(thread % LANES if BY_ROWS else thread // GROUPS)
        group = uint32(thread // LANES if BY_ROWS else thread % GROUPS)
        row_stride, column_stride = (index(n), index(1)) if BY_ROWS else (index(1), index(m))
        draws = len(y) > 0 and len(per_row) > 0
        loss = mass = 0.0
        for k in range(OUTPUTS):
            db[k] = 0.0
            for c in range(COLUMNS):
                dw[k, c] = 0.0

        for first in range(cuda.blockIdx.x * ROWS, m, cuda.gridDim.x * ROWS):
            # Past the edges of X, cells repeat the last row or column and count for nothing.
            for d in range(DEPTH):
                start = index(min(first + d * GROUPS + group, m - 1)) * row_stride
                for c in range(COLUMNS):
                    j = lane + c * LANES
                    j = min(j, n - 1) if c == COLUMNS - 1 else j
                    x[d, c] = X[start + index(j) * column_stride]
            for c in range(COLUMNS):
                centre = table[CENTRE, lane + c * LANES]
                for d in range(DEPTH):
                    x[d, c] -= centre

            # z_i = Σ_j w_j x_ij: each thread's share, then segments of shares, then the segments.
            for k in range(SUMS):
                if k < OUTPUTS or draws:
                    for d in range(DEPTH):
                        part[d] = 0.0
                    for c in range(COLUMNS):
                        w = table[k if k < OUTPUTS else SCALE, lane + c * LANES]
                        for d in range(DEPTH):
                            term = w * x[d, c]
                            part[d] += term if k < OUTPUTS else term * term
                    for d in range(DEPTH):
                        total = k * ROWS + d * GROUPS + group
                        shares[total * SEGMENTS + lane // LENGTH, lane % LENGTH] = part[d]
            cuda.syncthreads()
            for segment in range(thread, (SUMS if draws else OUTPUTS) * ROWS * SEGMENTS, THREADS):
                share = 0.0
                for s in range(LENGTH):
                    share += shares[index(segment), s]
                shares[index(segment), 0] = share
            cuda.syncthreads()

            for slot in range(thread, ROWS, THREADS):
                row, i = index(slot), index(min(first + slot, m - 1))
                exists = first + slot < m
                for k in range(SUMS):
                    score = table[k, -1] if k < OUTPUTS else table[SCALE, -1] ** 2
                    if k < OUTPUTS or draws:
                        for s in range(SEGMENTS):
                            score += shares[index((k * ROWS + slot) * SEGMENTS + s), 0]
                    z[k, row] = score + offset[k, i] if k < len(offset) else score
                if len(y):
                    weight = (weights[i] if len(weights) else 1.0) * exists
                    row_loss, curvature = link(z, row, OUTPUTS, float64(y[i]), weight)
                    loss += row_loss
                    mass += curvature
                    for k in range(OUTPUTS):
                        db[k] += z[k, row]
                    if draws and exists:
                        per_row[i] = (curvature + floor * weight) * z[OUTPUTS, row]
                elif exists:
                    for k in range(OUTPUTS):
                        per_row[index(k * m) + i] = z[k, row]
            cuda.syncthreads()

            # dw_j += Σ_i residual_i x_ij
            for k in range(OUTPUTS):
                for d in range(DEPTH):
                    residual = z[k, d * GROUPS + group]
                    for c in range(COLUMNS):
                        dw[k, c] += residual * x[d, c]

        block = cuda.blockIdx.x
        totals[0, block * THREADS + thread], totals[1, block * THREADS + thread] = loss, mass
        for k in range(OUTPUTS):
            totals[2 + k, block * THREADS + thread] = db[k]
            for c in range(COLUMNS):
                dw_parts[k, lane + c * LANES, block * GROUPS + group] = dw[k, c]

    return sweep
