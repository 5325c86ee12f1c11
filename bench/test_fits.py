"""Time to equal accuracy: fastlogreg on its defaults, each peer at its best."""

import os
import time
import timeit
import tracemalloc

import numpy as np
import pytest

from bench import judge
from bench.contenders import plain_read
from bench.entrants import ENTRANTS
from bench.problems import PROBLEMS

TOLERANCES = 10 ** -np.arange(1, 12.5, 0.5)
SECONDS_PER_ENTRANT = 2


def pytest_generate_tests(metafunc):
    full = metafunc.config.getoption("full")
    metafunc.parametrize("problem", [name for name, p in PROBLEMS.items() if full or p.quick])


def timed(fit, tol):
    start = time.perf_counter()
    return fit(tol), time.perf_counter() - start


def loosest_tolerance(fit, excess, time_to_beat):
    """The first tolerance that passes, and its time. Gives up once a peer cannot be the fastest."""
    for attempt, tol in enumerate(TOLERANCES):
        answer, seconds = timed(fit, tol)
        if excess(answer) <= judge.ACCURACY:
            return tol, seconds
        if attempt and seconds > 1.2 * time_to_beat:  # the first attempt may be compiling
            pytest.skip(f"still short of the accuracy after {seconds:.3g} s")
    pytest.skip("short of the accuracy at every tolerance")


def tune_peer(entrant, X, y, C, excess, time_to_beat):
    """The peer at its loosest tolerance and, if it is in contention, in its better memory order."""
    fit = entrant(X, y, C)
    tol, seconds = loosest_tolerance(fit, excess, time_to_beat)
    if seconds < 2 * time_to_beat:
        by_columns = entrant(np.asfortranarray(X), y, C)
        answer, other_seconds = timed(by_columns, tol)
        if other_seconds < seconds and excess(answer) <= judge.ACCURACY:
            return by_columns, tol, other_seconds
    return fit, tol, seconds


def footprint(fit, X):
    """The fit's peak allocation as a share of X, and the time of a plain read of X."""
    tracemalloc.start()
    fit(None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    read = min(timeit.repeat(lambda: plain_read(X), number=1, repeat=10))
    return {"memory": peak / X.nbytes, "read": read}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ENTRANTS)
def test_fit(benchmark, pytestconfig, name, problem):
    seed, C, cache = pytestconfig.getoption("seed"), PROBLEMS[problem].C, pytestconfig.cache
    X, y = PROBLEMS[problem].load(seed, pytestconfig.getoption("data")) or pytest.skip("no file")
    minimum_key = f"minimum/{problem}-{C}-{X[:100].sum()}-{y.sum()}"
    minimum = cache.get(minimum_key, None) or judge.minimum(X, y, C)
    cache.set(minimum_key, minimum)

    def excess(answer):
        return judge.objective(X, y, C, *answer) / minimum - 1

    benchmark.group = f"fit {problem}"
    if name == "fastlogreg":
        fit, tol = ENTRANTS[name](X, y, C), None
        fit(tol)  # compiling is timed apart
        benchmark.extra_info.update(footprint(fit, X))
        rounds = np.clip(SECONDS_PER_ENTRANT / timed(fit, tol)[1], 5, 500)
    else:
        # The processes of one run share a parent, and pass on the best time so far.
        run, fastest = cache.get(f"fastest/{problem}", (None, None))
        fastest = fastest if run == os.getppid() else np.inf
        try:
            fit, tol, seconds = tune_peer(ENTRANTS[name], X, y, C, excess, fastest)
        except (ImportError, NotImplementedError) as reason:
            pytest.skip(str(reason))
        rounds = np.clip(SECONDS_PER_ENTRANT / seconds, 3 if seconds < 1.3 * fastest else 1, 500)

    answer = benchmark.pedantic(fit, (tol,), rounds=int(rounds))
    benchmark.extra_info.update(tol=tol, excess=excess(answer))
    assert abs(excess(answer)) <= judge.ACCURACY
    if name != "fastlogreg":
        cache.set(f"fastest/{problem}", (os.getppid(), min(fastest, benchmark.stats["min"])))
