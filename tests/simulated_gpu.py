"""The GPU's kernels in Numba's simulator, against the CPU's. test_gpu_simulator.py runs this."""

import numpy as np
import pytest

from fastlogreg.cuda import passes
from fastlogreg.cuda.kernels import Tiling
from fastlogreg.sources import memory
from fastlogreg.sources.base import Lottery, Targets
from tests.truth import random_data

SMALL_TILINGS = {  # the simulator starts a Python thread for each of the GPU's
    "one lane": (4, 1, 5, 2),
    "padded columns": (8, 4, 2, 3),
    "two segments": (32, 32, 1, 2),
    "too wide for registers": None,
}


@pytest.mark.parametrize("tiling", SMALL_TILINGS)
@pytest.mark.parametrize(
    ("classes", "order", "dtype"), [(2, "C", "d"), (2, "F", "f"), (3, "C", "f")]
)
def test_a_pass(monkeypatch, tiling, classes, order, dtype):
    X, y = random_data(19, 5, classes)
    X, y, outputs = np.asarray(X, dtype, order=order), y.astype(np.uint8), 1 if classes == 2 else 3
    shape = SMALL_TILINGS[tiling]
    monkeypatch.setattr(passes, "tiling_for", lambda n, *rest: shape and Tiling(*shape, *rest))
    monkeypatch.setattr(passes, "SCRATCH_CELLS", 90)
    gpu, rng = passes.Passes(np, processors=1), np.random.default_rng(0)
    gpu.blocks = 2
    centre, coef, weights = rng.normal(size=5), rng.normal(size=(outputs, 6)), rng.random(19)
    lottery = Lottery(floor=0.3, scale=np.full(6, 0.2), salt=3)

    targets = Targets(y, classes, weights, offset=rng.normal(size=(outputs, 19)))
    cpu = memory.MemoryRows(X, targets)
    expected = cpu.sweep(centre, coef, lottery)
    sums, chance = gpu.sweep(X, targets, centre, coef, lottery)
    np.testing.assert_allclose(sums, [expected.loss, expected.mass, *expected.gradient.flat], 1e-12)
    kept, sample = gpu.draw(chance, lottery.salt), expected.sample()
    np.testing.assert_equal(X[kept], sample.X)
    np.testing.assert_allclose(weights[kept] / np.minimum(chance[kept], 1), sample.weights)
    block = memory.MemoryBlock(cpu, 0, 19)
    np.testing.assert_allclose(gpu.scores(X, None, centre, coef), block.scores(centre, coef))
    probabilities = gpu.probabilities(gpu.scores(X, targets.offset, centre, coef))
    np.testing.assert_allclose(probabilities, block.probabilities(centre, coef), 1e-12)


@pytest.mark.parametrize("outputs", [1, 3, 10, 26])
def test_every_tiling_covers_the_row_and_fits_the_card(outputs):
    tilings = {n: passes.tiling_for(n, outputs, True) for n in range(1, 9000)}
    assert tilings[1]
    assert not tilings[8999]
    for n, tiling in tilings.items():
        if tiling:
            assert tiling.lanes * (tiling.columns - 1) < n <= tiling.lanes * tiling.columns
            length = min(tiling.lanes, 16)
            shared = (outputs + 1) * tiling.rows * (tiling.lanes // length * (length | 1) + 1)
            assert 8 * shared <= 48 * 1024
