"""Race the peers on random problems: `python -m bench.sweep --seed 1`. Needs `fork`."""

import argparse
import json
import multiprocessing
import os
import signal
import sys
import time
import warnings
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from scipy import sparse

import fastlogreg
from bench import judge
from bench.entrants import ENTRANTS
from bench.problems import two_classes
from bench.race import loosest_tolerance
from bench.random_problems import draw
from bench.report import RESULTS

FAR_BEHIND = 4  # a peer is stopped at this many times our time, plus a little


def best_of(fit, tol, seconds=0.2):
    times = []
    while sum(times) < seconds and len(times) < 50:
        start, answer = time.perf_counter(), fit(tol)
        times.append(time.perf_counter() - start)
    return answer, min(times)


def race_one(entrant, problem, excess, limit, report):
    """In a child process, which the system ends if one fit runs past the limit."""
    fit = entrant(*problem)

    def limited(tol):
        signal.signal(signal.SIGVTALRM, signal.SIG_DFL)  # it counts the time of all cores
        signal.setitimer(signal.ITIMER_VIRTUAL, (limit + 0.1) * os.cpu_count())
        answer, seconds = best_of(fit, tol, min(limit, 0.02))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        report.put((excess(answer), seconds))
        return answer

    loosest_tolerance(limited, excess, limit + 0.05)


def quietly(*arguments):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with suppress(ImportError, NotImplementedError, pytest.skip.Exception):
        race_one(*arguments)


def run(seed, number, size, has_peers):
    description, X, y, weights, C, l1_ratio = draw(seed, number, size)

    def ours(tol):
        return fastlogreg.LogisticRegression(C=C, l1_ratio=l1_ratio, tol=tol).fit(X, y, weights)

    if (first := best_of(ours, 1e-4, 1e-9))[1] < 30:  # which may have compiled
        first = best_of(ours, 1e-4)
    (model, seconds), tight, exact = first, ours(1e-9), X.astype(float, copy=False)
    minimum, lower = (
        bound(exact, y, C, l1_ratio, tight.coef_, tight.intercept_, weights)
        for bound in (judge.objective, judge.dual)
    )

    def excess(answer):
        return judge.objective(exact, y, C, l1_ratio, *answer, weights) / minimum - 1

    peer, limit, lowest = None, FAR_BEHIND * seconds, 0.0
    for name, entrant in list(ENTRANTS.items())[1:] if has_peers else ():
        context = multiprocessing.get_context("fork")
        report, problem = context.SimpleQueue(), (exact, y, C, l1_ratio, weights)
        (
            child := context.Process(target=quietly, args=(entrant, problem, excess, limit, report))
        ).start()
        child.join()
        while not report.empty():
            gap, taken = report.get()
            lowest = min(lowest, gap)
            if gap <= judge.ACCURACY and taken < limit:
                peer, limit = name, taken
    return {
        "number": number,
        "problem": description,
        "seconds": seconds,
        "excess": excess((model.coef_, model.intercept_)) - lowest,
        "converged": model.converged_,
        "certified": bool(abs(lower / minimum - 1) < judge.ACCURACY / 10),
        "peer": peer,
        "ratio": limit / seconds,
    }


def warm_up():
    """Children inherit what is imported and compiled here. No peer may start its threads yet."""
    X, y = two_classes(0, 200, 5, 0.5)
    for name, entrant in ENTRANTS.items():
        for same, l1_ratio in product([X, np.asfortranarray(X), sparse.csr_matrix(X)], [0.5, 1.0]):
            with suppress(ImportError, NotImplementedError):
                fit = entrant(same, y, 1.0, l1_ratio)
                if name == "skglm":  # which has no threads, and would compile in every child
                    fit(1e-8)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.sweep", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--size", type=float, default=1.0, help="scales the largest problems")
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.peers:
        warm_up()
    rows = []
    for number in range(options.count):
        rows.append(row := run(options.seed, number, options.size, options.peers))
        print(
            "{number:3} {seconds:8.4f} s {excess:8.0e} {ratio:5.1f}x {peer}: {problem}".format(
                **row
            ),
            *["STOPPED SHORT"] * (not row["converged"]),
            flush=True,
        )
        if options.peers:  # after each problem, so that a run that is cut short still counts
            RESULTS.mkdir(exist_ok=True)
            (RESULTS / "sweep.results").write_text(
                json.dumps({"seed": options.seed, "size": options.size, "rows": rows})
            )
    faults = [
        row["number"] for row in rows if row["excess"] > judge.ACCURACY or not row["converged"]
    ]
    return f"These missed the accuracy promise: {faults}" if faults else 0


if __name__ == "__main__":
    sys.exit(main())
