"""Finding the setting at which a peer is at its best."""

import math
import signal
import time

import numpy as np
import pytest

from bench.judge import ACCURACY

LONGEST_FIT = 150  # seconds


def timed(fit, tol, limit=LONGEST_FIT):
    """The answer and its time. Where there are alarms, a fit past the limit is abandoned."""
    if hasattr(signal, "alarm"):
        signal.signal(signal.SIGALRM, lambda *_: pytest.skip(f"no answer in {limit:.0f} s"))
        signal.alarm(math.ceil(limit))
    start = time.perf_counter()
    try:
        return fit(tol), time.perf_counter() - start
    except MemoryError as error:
        pytest.skip(str(error))
    finally:
        if hasattr(signal, "alarm"):
            signal.alarm(0)


def loosest_tolerance(fit, excess, time_to_beat, exponent=-2.0):
    """The loosest tolerance that passes, to a factor of 3, with its answer and time.

    Gives up on a peer once it cannot be the fastest.
    """
    limit, passing, failing = min(LONGEST_FIT, 2 * time_to_beat + 2), None, None
    while exponent > -13:
        answer, seconds = timed(fit, 10**exponent, limit)
        if (gap := excess(answer)) <= ACCURACY:
            passing = 10**exponent, answer, seconds
            if (failing is not None and failing - exponent <= 0.5) or exponent >= 0:
                return passing
            exponent += 0.5
        elif passing:
            return passing
        elif seconds > 1.2 * time_to_beat and failing is not None:  # the first call may be slow
            pytest.skip(f"still short of the accuracy after {seconds:.3g} s")
        else:  # the excess falls about as the square of the tolerance
            failing = exponent
            exponent -= max(0.5, min(2, math.floor(math.log10(gap / ACCURACY)) / 2))
    pytest.skip("short of the accuracy at every tolerance")


def race(benchmark, job, name, run, excess, exponent=-3.0, patience=10):
    """Time `run(tol)`: ours on its defaults, a peer at its loosest tolerance that is accurate.

    A peer that takes more seconds than `patience`, and is still inaccurate, is dropped.
    """
    if name == "fastlogreg":
        tol, (answer, seconds) = None, timed(run, None)
    else:
        tol, answer, seconds = loosest_tolerance(run, excess, patience, exponent)
    assert excess(answer) <= ACCURACY
    benchmark.group = benchmark.extra_info["job"] = job
    benchmark.pedantic(run, (tol,), rounds=int(np.clip(3 / seconds, 1, 5)))
