"""A process for each contender, so that none shares its threads or its heap with another."""

import multiprocessing
import os
import signal
import warnings
from contextlib import suppress
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from fastlogreg.benchmark.cases import Case, mistake
from fastlogreg.benchmark.timing import falls_idle, time_case

LIBRARIES = "OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR"
THREAD_VARIABLES = [
    *(f"{library}_NUM_THREADS" for library in LIBRARIES),
    "VECLIB_MAXIMUM_THREADS",
    "NPROC",  # for JAX
]
# Some systems set these, and they hold NumPy to the routines for an older processor.
SLOWING_VARIABLES = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"


class Outcome(NamedTuple):
    """There are no times if there is a fault, or if the contender does not have the task."""

    times: list[float]  # seconds for a call, in each round
    fault: str = ""


def fair_environment(threads: int | None = None) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in SLOWING_VARIABLES}
    return kept | dict.fromkeys(THREAD_VARIABLES if threads else [], str(threads))


def serve(source: str | Path, connection: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # after Ctrl-C, the parent ends this process
    warnings.simplefilter("ignore", RuntimeWarning)  # an overflow shows as a wrong answer
    with suppress(EOFError, BrokenPipeError):
        while case := connection.recv():
            try:
                reply: Any = time_case(source, case)
            except (Exception, SystemExit) as error:  # a user's contender may raise anything
                reply = shorten(f"it raised {type(error).__name__}: {error}", 400)
            connection.send((reply, falls_idle()))


class Worker:
    """It keeps its compiled code between cases, so that contenders can take turns at each case."""

    def __init__(self, source: str | Path, threads: int | None = None) -> None:
        self.source, self.threads = source, threads
        self.process: Any = None

    def begin(self, case: Case) -> None:
        if not self.process:
            context = multiprocessing.get_context("spawn")
            self.connection, far_end = context.Pipe()
            process = context.Process(target=serve, args=(self.source, far_end))
            with far_end, patch.dict(os.environ, fair_environment(self.threads), clear=True):
                process.start()
            self.process = process
        self.connection.send(case)

    def finish(self, case: Case, right: list[np.ndarray]) -> Outcome:
        try:
            reply, is_idle = self.connection.recv()
        except EOFError, ConnectionError:
            reply, is_idle = "its process crashed or ran out of memory", False
        if not is_idle:  # its threads would slow the next contender
            self.close()
        if reply is None or isinstance(reply, str):
            return Outcome([], reply or "")
        times, answer = reply
        fault = mistake(answer, right, case.dtype)
        return Outcome([] if fault else times, fault)

    def time(self, case: Case, right: list[np.ndarray]) -> Outcome:
        self.begin(case)
        return self.finish(case, right)

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()
            self.connection.close()
        self.process = None
