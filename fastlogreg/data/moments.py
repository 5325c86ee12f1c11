"""The weighted mean and standard deviation of each column of a source."""

import numpy as np
from scipy import sparse

from fastlogreg.sources.base import Array, Block, Source
from fastlogreg.sources.memory import MemoryRows
from fastlogreg.sources.sparse import SparseRows

SMALL = 2**17  # cells: so small a fit should not wait for another kernel to compile
CANCELLED = 1e-6  # a variance below this share of the mean square has lost too many digits
TINY = 1e-140  # squares of smaller numbers may underflow


def means_of(source: Source) -> np.ndarray:
    if type(source) is MemoryRows and source.X.size <= SMALL:
        weights = source.targets.weights
        weights = np.ones(source.shape[0]) if weights is None else weights
        return np.asarray(weights @ source.X / weights.sum())
    origin = np.zeros(source.shape[1])

    def step(block: Block) -> Array:
        return block.column_sums(origin, block.weighted(np.ones((1, len(block.y)))))[0]

    sums = source.total(step, 1, result_cells=len(origin) + 1)
    return np.asarray(sums[1:] / sums[0])


def deviations_of(source: Source) -> np.ndarray:
    """The variance divides by the sum of the weights, as in glmnet. A constant column gets 0."""
    if isinstance(source, SparseRows) and sparse.issparse(source.X):  # codes cannot repeat
        source = source.without_repeats()
    centre, ones = source.centre(), np.ones(source.shape[1] + 1)

    def step(block: Block) -> Array:
        weights = block.weighted(np.ones((1, len(block.y))))
        sums = block.column_sums(centre, weights), block.square_sums(centre, ones, weights)
        return np.vstack(sums)

    sums = source.total(step, 1, result_cells=2 * len(ones))
    shifts, squares = sums[:, 1:] / sums[0, 0]
    variances = squares - shifts**2
    # Sparse columns are not centred as they are read, so one with a large mean is read again.
    if len(unsure := np.flatnonzero(variances < CANCELLED * squares)):
        variances[unsure] = centred_variances(source.columns(unsure), (centre + shifts)[unsure])
    if (variances < TINY**2).any():
        sizes = source.total(lambda block: block.magnitudes(centre), 1, np.maximum, len(centre))
        if ((sizes > 0) & (sizes < TINY)).any():
            raise ValueError(f"A column varies by under {TINY:g}, too little to standardize.")
    return np.asarray(np.sqrt(variances))


def centred_variances(source: Source, means: np.ndarray) -> np.ndarray:
    n = source.shape[1]

    def step(block: Block) -> Array:
        rows = block.design(np.zeros(n), np.ones(n + 1), np.ones((1, len(block.y))), float)
        rows[:, 1:] -= means
        return block.weighted(np.ones(len(rows))) @ np.stack([rows, rows**2])

    sums = source.total(step, 4 * n)
    shifts, squares = sums[:, 1:] / sums[0, 0]
    variances = squares - shifts**2
    return np.where(variances < CANCELLED * squares, 0, variances)  # only the mean's rounding
