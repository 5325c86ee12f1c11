"""Time to equal accuracy: fastlogreg on its defaults, each peer at its best."""

import os
import timeit
import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy import sparse

from bench import judge
from bench.contenders import plain_read
from bench.entrants import ENTRANTS
from bench.problems import PROBLEMS
from bench.race import loosest_tolerance, timed
from bench.report import RESULTS, load
from bench.scaling import scaling

SECONDS_PER_ENTRANT = 1.5


def pytest_generate_tests(metafunc):
    full = metafunc.config.getoption("full")
    metafunc.parametrize("problem", [name for name, p in PROBLEMS.items() if full or p.quick])


def last_tolerance(problem, name):
    """Skips a peer that was not within a quarter of the fastest when last timed."""
    cases = {
        c["params"]["name"]: c for c in load(RESULTS, "fits") if c["params"]["problem"] == problem
    }
    times = {peer: case["stats"]["min"] for peer, case in cases.items() if peer != "fastlogreg"}
    if name not in times or times[name] > 1.25 * min(times.values()):
        pytest.skip("not among the fastest")
    return cases[name]["extra_info"]["tol"]


def tune_peer(entrant, X, excess, time_to_beat, first_tolerance):
    """The peer at its loosest tolerance and, if it is in contention, in its better memory order."""
    fit = entrant(X)
    tol, *best = loosest_tolerance(fit, excess, time_to_beat, np.log10(first_tolerance))
    if best[1] < 1.5 * time_to_beat and not sparse.issparse(X):
        by_columns = entrant(np.asfortranarray(X))
        answer, seconds = timed(by_columns, tol)
        if seconds < best[1] and excess(answer) <= judge.ACCURACY:
            return by_columns, tol, seconds
    return fit, tol, best[1]


def footprint(fit, X):
    """The fit's peak allocation as a share of X, and the time of a plain read of X."""
    tracemalloc.start()
    fit(None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    values, size = (
        (X.data, X.data.nbytes + X.indices.nbytes) if sparse.issparse(X) else (X, X.nbytes)
    )
    read = min(timeit.repeat(lambda: plain_read(values), number=1, repeat=10))
    return {"memory": peak / size, "read": read * size / values.nbytes}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ENTRANTS)
def test_fit(benchmark, pytestconfig, name, problem):
    spec, cache = PROBLEMS[problem], pytestconfig.cache
    is_rematch = pytestconfig.getoption("rematch") and name != "fastlogreg"
    first_tolerance = last_tolerance(problem, name) if is_rematch else 0.01
    loaded = spec.load(pytestconfig.getoption("seed"), pytestconfig.getoption("data"))
    X, y = loaded or pytest.skip(f"{spec.file} is not in the folder given by --data")
    minimum_key = f"minimum/{problem}-{spec.C}-{spec.l1_ratio}-{X[:100].sum()}-{y.sum()}"
    minimum = cache.get(minimum_key, None) or judge.minimum(X, y, spec.C, spec.l1_ratio)
    cache.set(minimum_key, minimum)

    def excess(answer):
        return judge.objective(X, y, spec.C, spec.l1_ratio, *answer) / minimum - 1

    entrant = partial(ENTRANTS[name], y=y, C=spec.C, l1_ratio=spec.l1_ratio)
    if name == "fastlogreg":
        fit, tol = entrant(X), None
        fit(tol)  # compiling is timed apart
        benchmark.extra_info.update(footprint(fit, X), **scaling(partial(fit, None)))
        seconds = timed(fit, tol)[1]
        rounds = np.clip(SECONDS_PER_ENTRANT / seconds, 5 if seconds < 2 else 1, 500)
    else:
        # The processes of one run share a parent, and pass on the best time so far.
        run, fastest = cache.get(f"fastest/{problem}", (None, None))
        fastest = fastest if run == os.getppid() else np.inf
        try:
            fit, tol, seconds = tune_peer(entrant, X, excess, fastest, first_tolerance)
        except (ImportError, NotImplementedError) as reason:
            pytest.skip(str(reason))
        rounds = np.clip(SECONDS_PER_ENTRANT / seconds, 2 if seconds < min(fastest, 5) else 1, 500)

    benchmark.group = f"fit {problem}"
    answer = benchmark.pedantic(fit, (tol,), rounds=int(rounds))
    benchmark.extra_info.update(tol=tol, excess=excess(answer))
    if name == "fastlogreg":
        assert abs(excess(answer)) <= judge.ACCURACY
    else:  # it has passed once, which is enough for a peer whose answers vary from run to run
        cache.set(f"fastest/{problem}", (os.getppid(), min(fastest, benchmark.stats["min"])))
