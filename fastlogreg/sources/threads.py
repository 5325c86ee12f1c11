"""Threads that give the same bits however many there are."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cache
from operator import length_hint
from time import perf_counter
from typing import Any

import numpy as np

from fastlogreg.kernels import team

MOST_THREADS = 256
NO_TEAM = np.empty(0, np.int64)
RECENT = 2e-4  # seconds: passes that follow each other this closely keep helpers awake
WORTH_WAKING = 2**19  # cells of X: a pass that reads this many gains even from helpers that sleep


@cache
def cores() -> int:
    """The cores that affinity and container limits leave to this process."""
    from joblib import cpu_count

    return int(cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """None means all cores, or fewer if OMP_NUM_THREADS says so, as joblib and Dask make it."""
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(cores(), int(limit))) if limit.isdigit() else cores()
    return n_jobs if n_jobs > 0 else max(1, cores() + 1 + n_jobs)


class _Shared:
    """What all fits in a process share. A forked child starts afresh: threads do not survive."""

    def __init__(self) -> None:
        # A pool grows to its size on a busy machine, so it is no larger than it must be.
        self.pool = cache(lambda size: ThreadPoolExecutor(size, thread_name_prefix="fastlogreg"))
        self.lock = threading.Lock()
        self.team, self.team_lock = np.zeros(team.TEAM_SIZE, np.int64), threading.RLock()
        self.helpers_sent, self.last_pass, self.is_exiting = 0, 0.0, False
        self.fits = 0
        self.blas_threads: list[tuple[Any, int]] = []

    def pool_for(self, threads: int) -> ThreadPoolExecutor:
        return self.pool(max(threads, cores()) - 1 or 1)

    def restore_blas(self) -> None:
        while self.blas_threads:
            set_threads(*self.blas_threads.pop())


_shared = _Shared()


def _after_fork() -> None:
    global _shared
    _shared.restore_blas()
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _before_exit() -> None:
    """Dismiss the helpers, since Python waits for them.

    On a busy machine their patience lasts for seconds, and a daemon thread would keep renewing it.
    """
    _shared.is_exiting = True
    with _shared.team_lock:
        _shared.team[team.PATIENCE] = 0


with suppress(AttributeError, RuntimeError):  # `atexit` is public, but runs only after that wait
    threading._register_atexit(_before_exit)  # type: ignore[attr-defined]


@cache
def _blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def set_threads(library: Any, count: int) -> None:
    """Since threadpoolctl 3.8, the first thread that sets OpenBLAS controls it, and all others are
    ignored. Fits begin and end in any thread, and must not keep the control from the user.
    """
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(count)
    release(force=True)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread until the last concurrent fit ends.

    Its results depend on its thread count, and its idle threads spin on the cores we need.
    """
    shared = _shared
    with shared.lock:
        if not shared.fits:
            for library in _blas_libraries():
                shared.blas_threads.append((library, library.get_num_threads()))
                set_threads(library, 1)
        shared.fits += 1
    try:
        yield
    finally:
        with shared.lock:
            shared.fits -= 1
            if not shared.fits:
                shared.restore_blas()


def spans(count: int, blocks: int) -> list[tuple[int, int]]:
    """Cut range(count) into `blocks` nearly equal parts, or fewer if it is shorter."""
    blocks = max(1, min(blocks, count))
    return [(count * b // blocks, count * (b + 1) // blocks) for b in range(blocks)]


def fold(
    task: Callable[..., Any],
    blocks: Iterable[tuple[Any, ...]],
    n_jobs: int | None,
    combine: Callable[[Any, Any], Any] = lambda total, part: None,
) -> Any:
    """Run `task(*block)` on every block and combine the results in the blocks' order."""
    if isinstance(blocks, list) and len(blocks) == 1:
        return task(*blocks[0])
    waiting: Iterator[Any] = enumerate(blocks)
    finished: dict[int, Any] = {}
    taking, combining = threading.Lock(), threading.Lock()
    total, combined = None, 0

    def work() -> None:
        nonlocal waiting, total, combined
        try:
            while True:
                with taking:
                    number, block = next(waiting, (0, None))
                if block is None:
                    return
                part = task(*block)
                with combining:
                    finished[number] = part
                    while combined in finished:
                        part = finished.pop(combined)
                        total = combine(total, part) if combined else part
                        combined += 1
                del part  # which may be large, before the next is made
        finally:  # after an error or Ctrl-C, the other threads stop at their next block
            waiting = iter(())

    threads = min(thread_count(n_jobs), MOST_THREADS)
    helpers = min(threads, length_hint(blocks, threads)) - 1
    # The copied context carries NumPy's error state to the helpers.
    futures, pool, held = [], _shared.pool_for(threads), [work]
    if helpers > 0:
        _shared.team[team.PATIENCE] = 0  # the pool's threads are needed here
    with suppress(RuntimeError):  # once Python is exiting, this thread must do it all
        for _ in range(helpers):
            futures.append(pool.submit(copy_context().run, lambda: held[0]()))
    work()
    for future in futures:
        if not future.cancel():
            future.result()
    held.clear()  # a busy pool keeps cancelled jobs in its queue, and would keep their data too
    return total


def together(kernel: Any, blocks: int, work: float, n_jobs: int | None, *arguments: Any) -> Any:
    """`kernel(team, *arguments)`, for a kernel that shares out its blocks by `kernels/team.py`.

    Its threads start far sooner than those of a `fold`.
    """
    shared = _shared
    threads = min(thread_count(n_jobs), MOST_THREADS) if blocks > 1 else 1
    if threads == 1 or shared.is_exiting or shared.team_lock.locked():
        return kernel(NO_TEAM, *arguments)
    try:  # in Python 3.14, Ctrl-C can come between the start of a `with` and its protection
        shared.team_lock.acquire()
        return _lead(shared, kernel, min(threads, blocks) - 1, threads, work, arguments)
    finally:
        shared.team_lock.release()


def _lead(
    shared: _Shared, kernel: Any, helpers: int, threads: int, work: float, arguments: Any
) -> Any:
    board = shared.team
    board[team.WANTED], board[team.PATIENCE] = helpers, helpers * team.LOOKS
    absent = helpers - shared.helpers_sent + board.item(team.RETIRED)
    if absent > 0 and (work >= WORTH_WAKING or perf_counter() - shared.last_pass < RECENT):
        if not shared.helpers_sent:
            # Compile it here. If a helper did, a fork might copy Numba's lock while it is held.
            team.help_out(np.zeros_like(board))
        with suppress(RuntimeError):  # once Python is exiting, this thread must do it all
            for _ in range(absent):
                shared.pool_for(threads).submit(team.help_out, board)
                shared.helpers_sent += 1
    try:
        board[team.LEADING] = 1
        return kernel(board, *arguments)
    finally:
        board[team.LEADING], shared.last_pass = 0, perf_counter()
