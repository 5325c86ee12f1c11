"""Loops against NumPy. Each answer is checked against the textbook loops before it is timed."""

import time
from functools import lru_cache

import numpy as np
import pytest

from bench.contenders import CONTENDERS, plain_read

TASKS = ["sigmoid", "loss", "gradient", "loss_and_gradient", "descent"]
ROWS = [100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000]
COLUMNS = [2, 10, 100, 1_000]
QUICK_CELLS, FULL_CELLS = 10**7, 10**8
SECONDS_PER_CASE = 0.15


def shapes(full):
    grid = [(m, n) for n in COLUMNS for m in ROWS] + [(200, 2), (10_000, 20), (5_000_000, 10)]
    return [(m, n) for m, n in grid if m * n <= (FULL_CELLS if full else QUICK_CELLS)]


def pytest_generate_tests(metafunc):
    cases = []
    for m, n in shapes(metafunc.config.getoption("full")):
        cases += [(task, m, n, "C") for task in TASKS if task != "sigmoid" or n == COLUMNS[0]]
        cases += [("loss_and_gradient", m, n, "F")]
    if "task" in metafunc.fixturenames:
        metafunc.parametrize(("task", "m", "n", "order"), cases)
    else:
        metafunc.parametrize(("m", "n"), shapes(metafunc.config.getoption("full")))


@lru_cache(maxsize=1)
def data(m, n):
    rng = np.random.default_rng(m + n)
    values, w = rng.uniform(-1.7, 1.7, m * n), rng.standard_normal(n) / np.sqrt(n)
    return values, (rng.random(m) < 0.4).astype(float), w


def arguments(task, m, n, order):
    values, y, w = data(m, n)
    X = values.reshape((m, n), order=order)
    if task == "sigmoid":
        return (5 * values[:m],)
    if task == "descent":
        return X, y, 0.1, int(np.clip(10**6 // (m * n), 2, 1000))
    return X, y, w, 0.25


def flat(answer):
    return np.hstack(answer) if isinstance(answer, tuple) else np.asarray(answer)


def time_it(benchmark, function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    rounds = np.clip(SECONDS_PER_CASE / (time.perf_counter() - start), 3, 1000)
    benchmark.pedantic(function, arguments, rounds=int(rounds))


@pytest.mark.parametrize("name", CONTENDERS)
def test_kernel(benchmark, name, task, m, n, order):
    function = CONTENDERS[name].task(task) or pytest.skip("not provided")
    given = arguments(task, m, n, order)
    expected = CONTENDERS["textbook loops"].task(task)(*given)
    np.testing.assert_allclose(flat(function(*given)), flat(expected), rtol=1e-9, atol=1e-12)
    benchmark.group = f"{task} {m} x {n} {order}"
    benchmark.extra_info["steps"] = given[-1] if task == "descent" else 1
    time_it(benchmark, function, *given)


@pytest.mark.parametrize("name", ["plain read"])
def test_read(benchmark, name, m, n):
    values = data(m, n)[0]
    assert plain_read(values) == pytest.approx(values.sum(), abs=1e-6)
    benchmark.group = f"loss_and_gradient {m} x {n} C"
    time_it(benchmark, plain_read, values)
