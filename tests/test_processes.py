"""Threads, forks, interrupts and imports."""

import gc
import os
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import psutil
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from fastlogreg import LogisticRegression, scan
from fastlogreg.sources.threads import cores, fold, serial_blas, spans, thread_count
from tests.truth import parameters, random_data, random_table


def run(script, **variables):
    command, environment = [sys.executable, "-c", script], os.environ | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(("m", "n", "classes"), [(100_000, 30, 2), (8_000, 150, 3), (300, 900, 2)])
def test_any_number_of_threads_gives_the_same_bits(m, n, classes):
    X, y = random_data(m, n, classes)
    with threadpool_limits(1):
        alone = parameters(LogisticRegression(n_jobs=1).fit(X, y))
    for n_jobs in 2, 7:
        np.testing.assert_equal(parameters(LogisticRegression(n_jobs=n_jobs).fit(X, y)), alone)


def test_concurrent_fits_agree_and_give_blas_its_threads_back():
    X, y = random_data(50_000, 30)
    expected = parameters(LogisticRegression().fit(X, y))
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        for model in pool.map(lambda _: LogisticRegression().fit(X, y), range(12)):
            np.testing.assert_equal(parameters(model), expected)
        assert threadpool_info() == before


def test_fits_in_different_threads_leave_blas_to_the_user():
    def blas():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def inside():
        with serial_blas():
            return blas()

    before = blas()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(inside).result() == inside() == {1}
        assert blas() == before
        for limit in 1, 2:
            with threadpool_limits(limit):
                assert (pool.submit(inside).result(), blas()) == ({1}, {limit})


def test_a_damaged_cache_is_compiled_again(tmp_path):
    script = """
import pathlib, os
from fastlogreg.kernels import passes
from fastlogreg.kernels.compiler import kernel
import fastlogreg
print(fastlogreg.sigmoid(0.0))
signature, name = passes.sigmoid.signatures[0], passes.sigmoid.py_func.__qualname__
for pattern in "*.nbc", "*.nbi", "nothing":
    for path in pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).rglob(pattern):
        os.truncate(path, 40)
    passes.sigmoid.py_func.__qualname__ = name.rpartition("_")[0]
    (fresh := kernel(passes.sigmoid.py_func)).compile(signature)
    print(len(fresh.stats.cache_hits))
"""
    assert run(script, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["0.5", "0", "0", "1"]


def test_a_fold_within_a_fold_lets_go_of_its_data():
    has_begun, may_end = threading.Event(), threading.Event()
    alive = []

    def outer(start, stop):
        if threading.current_thread() is not threading.main_thread():
            has_begun.set()
            may_end.wait(10)  # so the pool cannot get to the inner fold's job
        elif not alive and has_begun.wait(10):
            data = np.ones(4)
            reference = weakref.ref(data)
            fold(partial(lambda held, *_: None, data), spans(4, 4), n_jobs=2)
            del data
            alive.append(reference() is not None)
            may_end.set()

    fold(outer, spans(1000, 1000), n_jobs=max(2, cores()))
    assert alive == [False]


def test_code_that_was_cached_under_another_types_name_is_not_run(tmp_path):
    script = "import fastlogreg, numpy; print(*map(fastlogreg.sigmoid, (0.0, numpy.float32(0))))"
    run(script, NUMBA_CACHE_DIR=str(tmp_path))
    first, second = tmp_path.rglob("passes.sigmoid*.nbc")
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])
    assert run(script, NUMBA_CACHE_DIR=str(tmp_path)) == "0.5 0.5"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_fit():
    script = """
import os, numpy as np, fastlogreg
X = np.random.default_rng(0).normal(size=(50_000, 30))
fit = lambda: fastlogreg.LogisticRegression(n_jobs=2).fit(X[:, 1:], X.sum(1) > 0).coef_
before = fit()
if os.fork() == 0:
    print((fit() == before).all(), flush=True)
    os._exit(0)
os.wait()
"""
    assert run(script) == "True"


def test_workers_keep_to_the_threads_that_joblib_gives_them():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(thread_count)(None)]) == [1]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_keep_to_the_cores_that_the_process_may_use():
    script = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from fastlogreg.sources.threads import thread_count
print(thread_count(None), thread_count(-1))
"""
    assert run(script) == "1 1"


def test_an_interrupt_abandons_the_remaining_blocks():
    started, interrupted = [], threading.Event()

    def task(start, stop):
        if threading.current_thread() is threading.main_thread():
            interrupted.set()
            raise KeyboardInterrupt
        interrupted.wait()
        started.append(start)
        threading.Event().wait(0.05)

    with pytest.raises(KeyboardInterrupt):
        fold(task, spans(100, 100), n_jobs=2)
    threading.Event().wait(0.5)
    assert len(started) <= 2


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an alarm clock")
def test_interrupts_leave_the_team_free():
    script = """
import signal, numpy as np, fastlogreg
from fastlogreg.sources import threads
signal.signal(signal.SIGALRM, signal.default_int_handler)
threads.RECENT = 0  # so that no helper is sent
for delay in np.linspace(1e-5, 1e-4, 2000):
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        while True:
            threads.together(len, 2, 0, 2)
    except KeyboardInterrupt:
        pass
print(threads._shared.team_lock.locked())
"""
    assert run(script) == "False"


def test_a_daemon_thread_cannot_keep_the_helpers_from_exiting():
    script = """
import threading, time, numpy as np, fastlogreg
from fastlogreg.kernels import team
team.LOOKS = 10**15  # the helpers' patience never runs out
fastlogreg.sigmoid(z := np.zeros(10**5), n_jobs=2)
def for_ever():
    while True:
        fastlogreg.sigmoid(z, n_jobs=2)
threading.Thread(target=for_ever, daemon=True).start()
time.sleep(0.1)
print("leaving")
"""
    assert run(script) == "leaving"


def test_it_compiles_as_usual_if_numba_lacks_a_private_part(tmp_path):
    script = """
import fastlogreg
from fastlogreg.kernels import linking, passes
linking.NEEDED += ("_renamed",)
p, (compiled,) = fastlogreg.sigmoid(0.0), passes.sigmoid.overloads.values()
print(p, type(compiled.library) is linking.UsualCode)
"""
    assert run(script, NUMBA_CACHE_DIR=str(tmp_path)) == "0.5 True"


def test_it_runs_with_nowhere_to_cache():
    script = """
from numba.core import caching
def refuse(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
import fastlogreg
print(fastlogreg.sigmoid(0.0), fastlogreg.kernels.passes.sigmoid.stats.cache_path)
"""
    assert run(script) == "0.5 None"


def test_a_later_process_compiles_nothing():
    script = """
import fastlogreg
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    fastlogreg.LogisticRegression().fit([[0.0, 1], [1, 0], [2, 2]], [0, 1, 0])
print(len(compiled.buffer))
"""
    run(script)
    assert run(script) == "0"


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_is_told_of_compiling_and_only_once(tmp_path, is_terminal):
    script = f"""
import gc, io, sys, fastlogreg, numpy as np
class Screen(io.StringIO):
    def isatty(self):
        return {is_terminal}
sys.stderr = Screen()
fastlogreg.sigmoid(np.zeros(3))
from fastlogreg.kernels.triangles import add_product
add_product(np.eye(2), np.ones(2), np.ones(2))
print(sys.stderr.getvalue().count("compiling"), gc.isenabled())
"""
    assert run(script, NUMBA_CACHE_DIR=str(tmp_path)) == f"{is_terminal:d} True"


def test_importing_loads_nothing_heavy():
    script = "import sys, fastlogreg.cli; print({'numba', 'numpy', 'sklearn'} & set(sys.modules))"
    assert run(script) == "set()"


def test_a_plain_fit_loads_nothing_for_formulas_or_export():
    script = """
import sys, fastlogreg
fastlogreg.LogisticRegression().fit([[0.0], [1.0]], [0, 1]).predict([[0.5]])
print([name for name in sys.modules if "formula" in name or "fastlogreg.export" in name])
"""
    assert run(script) == "[]"


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(200, 3), (3000, 200)])
def test_a_fit_lets_go_of_its_data(shape, form, classes):
    X, y = random_data(*shape, classes)
    X = form(X)
    values = X.data if sparse.issparse(X) else X
    owner = weakref.ref(values if values.base is None else values.base)
    LogisticRegression(C=0.01).fit(X, y).predict_proba(X)
    del X, values
    gc.collect()
    assert owner() is None


def test_a_thousand_fits_leave_nothing_behind(tmp_path):
    (table, y), process = random_table(100), psutil.Process()
    table.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    large, streamed = random_data(30_000, 10), scan(tmp_path / "data.csv", memory=0)

    def usage_after(fits):
        for number in range(fits):
            data = (
                (streamed, "y") if number % 50 == 0 else (table, y) if number % 10 == 0 else large
            )
            LogisticRegression(n_jobs=2).fit(*data)
        gc.collect()
        return np.array(
            [process.memory_info().rss / 2**20, process.num_threads(), len(process.open_files())]
        )

    before = usage_after(100)
    megabytes, threads, files = usage_after(1000) - before
    assert megabytes < 30
    assert threads <= 2  # pools start their threads as they come to need them
    assert files <= 0
