"""Time to equal accuracy on random problems, which nobody has tuned to."""

import signal
from functools import lru_cache

import pytest

from bench.contest import Contest
from bench.entrants import ENTRANTS
from bench.race import STILL_IN
from bench.random_problems import MOST_SECONDS, TOO_SLOW, draw, peers_get
from bench.records import fastest_peer_so_far, seconds_so_far
from fastlogreg.benchmark.contenders import OURS

pytestmark = pytest.mark.filterwarnings("ignore")


def pytest_generate_tests(metafunc):
    numbers = range(100 if metafunc.config.getoption("full") else 3)
    metafunc.parametrize(("number", "name"), [(n, name) for n in numbers for name in ENTRANTS])


@lru_cache(maxsize=1)
def drawn(seed, number, size):
    description, task = draw(seed, number, size)
    signal.signal(signal.SIGVTALRM, lambda *_: pytest.skip(f"{TOO_SLOW}{description}"))
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)  # `--minutes` has the other clock
    try:
        return Contest(task, budget=0.02), {"job": description, "seed": seed, "size": size}
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@pytest.fixture
def contest(benchmark, pytestconfig, number, name):
    if name != OURS and OURS not in seconds_so_far():
        pytest.skip("there is no time of ours to beat")
    option = pytestconfig.getoption
    size = option("sweep_size") or (0.1 if option("full") else 0.001)
    contest, facts = drawn(option("seed"), number, size)
    benchmark.extra_info.update(facts)
    return contest.admit(name)


def test_random_fit(benchmark, contest, number, name):
    benchmark.group = f"random problem {number}"
    if name == OURS:
        contest.time_us(benchmark)
    else:
        ours = seconds_so_far()[OURS]
        contest.time_peer(benchmark, name, fastest_peer_so_far(peers_get(ours) / STILL_IN))
