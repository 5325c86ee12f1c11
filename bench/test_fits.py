"""Time to equal accuracy: fastlogreg on its defaults, each peer at its best."""

import os
import time

import numpy as np
import pytest

from bench import judge
from bench.entrants import ENTRANTS
from bench.problems import PROBLEMS

TOLERANCES = 10 ** -np.arange(2, 12.5, 0.5)
SECONDS_PER_ENTRANT = 3


def pytest_generate_tests(metafunc):
    full = metafunc.config.getoption("full")
    metafunc.parametrize("problem", [name for name, p in PROBLEMS.items() if full or p.quick])


def timed(fit, tol):
    start = time.perf_counter()
    return fit(tol), time.perf_counter() - start


def loosest_tolerance(fit, excess, time_to_beat):
    """The first tolerance that passes. Gives up on a peer once it cannot be the fastest."""
    for attempt, tol in enumerate(TOLERANCES):
        answer, seconds = timed(fit, tol)
        if excess(answer) <= judge.ACCURACY:
            return tol
        if attempt and seconds > 1.5 * time_to_beat:  # the first attempt may be compiling
            pytest.skip(f"still short of the accuracy after {seconds:.3g} s")
    pytest.skip("short of the accuracy at every tolerance")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ENTRANTS)
def test_fit(benchmark, pytestconfig, name, problem):
    seed, C, cache = pytestconfig.getoption("seed"), PROBLEMS[problem].C, pytestconfig.cache
    X, y = PROBLEMS[problem].load(seed, pytestconfig.getoption("data")) or pytest.skip("no file")
    try:
        fit = ENTRANTS[name](X, y, C)
    except (ImportError, NotImplementedError) as reason:
        pytest.skip(str(reason))

    minimum_key = f"minimum/{problem}-{C}-{X[:100].sum()}-{y.sum()}"
    minimum = cache.get(minimum_key, None) or judge.minimum(X, y, C)
    cache.set(minimum_key, minimum)

    def excess(answer):
        return judge.objective(X, y, C, *answer) / minimum - 1

    tol, order = None, "C"
    fastest_key = f"fastest/{problem}"
    run, fastest = cache.get(fastest_key, (None, None))
    fastest = fastest if run == os.getppid() else np.inf
    if name != "fastlogreg":
        tol = loosest_tolerance(fit, excess, fastest)
    answer, seconds = timed(fit, tol)
    if name != "fastlogreg" and seconds < 3 * fastest:
        by_columns = ENTRANTS[name](np.asfortranarray(X), y, C)
        other, other_seconds = timed(by_columns, tol)
        if other_seconds < seconds and excess(other) <= judge.ACCURACY:
            fit, order = by_columns, "F"
    assert abs(excess(answer)) <= judge.ACCURACY

    rounds = int(np.clip(SECONDS_PER_ENTRANT / seconds, 3 if seconds < 2 * fastest else 1, 300))
    benchmark.group = f"fit {problem}"
    benchmark.extra_info.update(tol=tol, order=order, excess=excess(answer))
    benchmark.pedantic(fit, (tol,), rounds=10 if name == "fastlogreg" and rounds < 10 else rounds)
    if name != "fastlogreg":
        cache.set(fastest_key, (os.getppid(), min(fastest, benchmark.stats["min"])))
