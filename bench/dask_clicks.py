"""The click log as a Dask DataFrame, fitted by fastlogreg or by dask-ml's L-BFGS solver."""

import time
from contextlib import contextmanager
from functools import partial
from unittest import mock

import dask
import dask.dataframe as dd
import distributed
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

NUMBERS, CATEGORIES = [f"I{j}" for j in range(1, 14)], [f"C{j}" for j in range(1, 27)]


@contextmanager
def on_workers(path):
    """The frame, held by two workers of one thread. What is done with it is timed."""
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as workers, distributed.Client(workers) as client:
        kinds = dict.fromkeys(CATEGORIES, "string[pyarrow]")
        distributed.wait(frame := dd.read_csv(path, dtype=kinds, blocksize="40MB").persist())
        trips, gather = [], client.gather  # not `get`, by which Dask recognises a cluster
        client.gather = lambda *given, **named: trips.append(1) or gather(*given, **named)
        before, start = psutil.net_io_counters().bytes_sent, time.perf_counter()
        yield frame
        spent, moved = time.perf_counter() - start, psutil.net_io_counters().bytes_sent - before
    print(f"{spent:.1f} s, {len(trips)} round trips, {moved / 1e6:.0f} MB moved")


def one_hot(frame, lengths):
    """In sparse blocks, with ones in the last column. dask-ml's encoder makes a pandas column of
    each level, which two million levels rule out.
    """
    import sparse

    levels = [pa.array(each) for each in dask.compute(*(frame[n].unique() for n in CATEGORIES))]
    starts = np.cumsum([len(NUMBERS), *map(len, levels)])
    width, shared = int(starts[-1]) + 1, dask.delayed(levels, traverse=False)

    def encoded(part, levels):
        rows, named = len(part), zip(CATEGORIES, levels, strict=True)
        codes = np.transpose([pc.index_in(pa.array(part[name]), own) for name, own in named])
        counts = np.tile(np.arange(len(NUMBERS)), (rows, 1))
        columns = np.hstack([counts, codes + starts[:-1], np.full((rows, 1), width - 1)])
        values = np.hstack([part[NUMBERS], np.ones((rows, len(CATEGORIES) + 1))])
        places = np.repeat(np.arange(rows), columns.shape[1]), columns.ravel()
        known = {"has_duplicates": False, "sorted": True, "cache": True}  # it caches the transpose
        return sparse.COO(places, values.ravel(), (rows, width), **known)

    blocks = (dask.delayed(encoded)(part, shared) for part in frame.to_delayed())
    pairs, meta = zip(blocks, lengths, strict=True), sparse.zeros((0, 0))
    return dask.array.vstack([dask.array.from_delayed(b, (m, width), meta=meta) for b, m in pairs])


def by_dask_glm(frame, C, seconds):
    """The mean objective that the solver behind dask-ml has reached after so long."""
    from dask_glm import algorithms, regularizers

    class FreeIntercept(regularizers.L2):
        def f(self, beta):
            return super().f(beta[:-1])

        def gradient(self, beta):
            return beta * is_penalised

    def stop_when_late(intermediate_result):
        reached.append(intermediate_result.fun / len(y))
        if time.perf_counter() > deadline:
            raise StopIteration

    deadline, reached = time.perf_counter() + seconds, []
    y = frame["label"].to_dask_array(lengths=True)
    X, y = dask.persist(one_hot(frame, y.chunks[0]), y)
    is_penalised = dask.array.arange(X.shape[1], chunks=-1) < X.shape[1] - 1
    watched = partial(algorithms.fmin_l_bfgs_b, callback=stop_when_late)
    with mock.patch.object(algorithms, "fmin_l_bfgs_b", watched):
        algorithms.lbfgs(X, y, FreeIntercept(), 1 / C, max_iter=10**6, tol=0, normalize=False)
    print(f"dask-glm took {len(reached)} steps")
    return reached[-1]
