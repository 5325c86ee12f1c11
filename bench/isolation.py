"""Each case runs in a forked process.

It starts with the data and the imports in place, leaves no threads behind, and can be stopped in
the middle of compiled code.
"""

import multiprocessing
import signal
import traceback
from contextlib import suppress

import pytest

_parent = None  # in the forked process, the connection to the one that forked it


def record(benchmark, times):
    """Give pytest-benchmark these times. They stand if the process is later stopped."""
    if _parent:
        _parent.send(("times", (times, benchmark.group, benchmark.extra_info)))
    else:
        benchmark.pedantic(lambda: None)
        benchmark.stats.stats.data[:] = times


def stop_after(seconds):
    """End this process unless this is called again in time. Zero cancels that."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)


def _run(test, benchmark, parent):
    global _parent
    _parent = parent
    try:
        test()
        if benchmark.stats:
            record(benchmark, benchmark.stats.stats.data)
    except pytest.skip.Exception as skipped:
        parent.send(("skipped", skipped.msg))
    except Exception, pytest.fail.Exception:
        parent.send(("failed", traceback.format_exc()))


def in_own_process(test, benchmark):
    context, news = multiprocessing.get_context("fork"), {}
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_run, args=(test, benchmark, sender))
    with sender:
        child.start()
    try:
        with receiver, suppress(EOFError):
            while True:
                news.update([receiver.recv()])
        child.join()
    finally:
        child.kill()
    if "failed" in news:
        pytest.fail(news["failed"], pytrace=False)
    if child.exitcode not in (0, -signal.SIGALRM):
        pytest.fail(f"The process ended with code {child.exitcode}.", pytrace=False)
    if "times" not in news:
        pytest.skip(news.get("skipped", "stopped at its time limit"))
    times, benchmark.group, benchmark.extra_info = news["times"]
    record(benchmark, times)
