"""From files, DataFrames and Dask arrays to a model."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model

import fastlogreg
from bench import judge, tables
from bench.problems import two_classes
from bench.race import loosest_tolerance, race

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def size(pytestconfig):
    return 1 if pytestconfig.getoption("full") else 0.1


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


def excess_for(table, y):
    X = tables.expanded(table)
    tight = fastlogreg.LogisticRegression(tol=1e-10).fit(table, y)
    minimum = judge.certified(X, y, 1, 0, tight.coef_, tight.intercept_)
    return lambda model: judge.objective(X, y, 1, 0, model.coef_, model.intercept_) / minimum - 1


def glum(rows, tol, solver="irls-ls"):
    return pytest.importorskip("glum").GeneralizedLinearRegressor(
        family="binomial",
        alpha=1 / rows,
        l1_ratio=0,
        gradient_tol=tol,
        solver=solver,
        max_iter=9999,
    )


def by_pandas(path):
    table = pd.read_csv(path, dtype={"c4": "category", "c12": "category"})
    return pd.get_dummies(table.drop(columns="y")).to_numpy(float), table["y"].to_numpy()


def by_polars(path, expands=True):
    polars = pytest.importorskip("polars")
    table = polars.read_csv(path, schema_overrides=dict.fromkeys(["c4", "c12"], polars.Categorical))
    X, y = table.drop("y"), table["y"].to_numpy()
    if not expands:  # glum keeps categories as codes
        kinds = {c: polars.Enum(sorted(X[c].unique())) for c in ("c4", "c12")}
        return X.cast(kinds).to_pandas(), y
    levels = [X[c].to_dummies() for c in ("c4", "c12")]
    X = polars.concat(
        [X.drop("c4", "c12"), *(d.select(sorted(d.columns)) for d in levels)], how="horizontal"
    )
    return X.to_numpy().astype(float, copy=False), y


def newton_cholesky(rows, tol):
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=tol)


PIPELINES = {
    "pandas, scikit-learn": (by_pandas, newton_cholesky),
    "Polars, scikit-learn": (by_polars, newton_cholesky),
    "Polars, glum": (partial(by_polars, expands=False), glum),
}


@pytest.mark.parametrize("name", ["fastlogreg", *PIPELINES])
def test_csv(benchmark, pytestconfig, folder, size, name):
    table, y = tables.mixed_table(pytestconfig.getoption("seed"), int(5e6 * size), [4, 12])
    path, excess = folder / "data.csv", excess_for(table, y)
    pytest.importorskip("polars").from_pandas(table.assign(y=y)).write_csv(path)

    def ours(tol):
        fastlogreg.save(model := fastlogreg.LogisticRegression().fit(path, "y"), folder / "model")
        return model

    def theirs(tol):
        (folder / "model").write_bytes(pickle.dumps(model := peer(len(y), tol).fit(*read(path))))
        return model

    run, tol = ours, None
    if name in PIPELINES:
        (read, peer), run = PIPELINES[name], theirs
        data = read(path)
        tol = loosest_tolerance(lambda tol: peer(len(y), tol).fit(*data), excess, np.inf, -3.0)[0]
    benchmark.group = benchmark.extra_info["job"] = f"CSV of {len(y):,} x 12 to a saved model"
    assert excess(benchmark.pedantic(run, (tol,), rounds=3)) <= judge.ACCURACY


@pytest.mark.parametrize("name", ["fastlogreg", "glum irls-ls", "glum lbfgs"])
def test_data_frame(benchmark, pytestconfig, size, name):
    levels = [10, 100, 1000, int(10_000 * size)][: 3 + (size == 1)]
    table, y = tables.mixed_table(pytestconfig.getoption("seed"), int(2e6 * size), levels)

    def run(tol):
        model = glum(len(y), tol, name[5:]) if tol else fastlogreg.LogisticRegression()
        return model.fit(table, y)

    job = f"DataFrame of {len(y):,} rows, categories of 10 to {levels[-1]:,} levels"
    race(benchmark, job, name, run, excess_for(table, y), patience=120)


@pytest.mark.parametrize("name", ["fastlogreg", "dask-ml lbfgs", "dask-ml newton", "dask-ml admm"])
def test_dask(benchmark, pytestconfig, monkeypatch, size, name):
    distributed, psutil = map(pytest.importorskip, ["distributed", "psutil"])
    from dask import array

    X, y = two_classes(pytestconfig.getoption("seed"), int(4e6 * size), 100, 0.8)
    minimum, blocks = judge.minimum(X, y, 1, 0), 32

    def run(tol):
        if name == "fastlogreg":
            return fastlogreg.LogisticRegression().fit(rows, labels)
        peer = pytest.importorskip("dask_ml.linear_model").LogisticRegression
        return peer(solver=name[8:], tol=tol, max_iter=1000).fit(rows, labels)

    def excess(model):
        return judge.objective(X, y, 1, 0, model.coef_, model.intercept_) / minimum - 1

    def in_blocks(whole):
        parts = np.array_split(whole, blocks)
        futures = [
            client.scatter(p, workers=[workers[n % 2]], hash=False) for n, p in enumerate(parts)
        ]
        arrays = [
            array.from_delayed(f, p.shape, p.dtype) for f, p in zip(futures, parts, strict=True)
        ]
        return array.concatenate(arrays).persist()

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        workers = list(client.nthreads())
        rows, labels = distributed.wait(placed := [in_blocks(X), in_blocks(y)]) and placed
        job = f"Dask array of {len(y):,} x 100 in {blocks} blocks, 2 workers"
        race(benchmark, job, name, run, excess, patience=120)

        trips, gather = [], client.gather  # not `get`, by which Dask recognises a cluster
        monkeypatch.setattr(client, "gather", lambda *a, **k: trips.append(1) or gather(*a, **k))
        before = psutil.net_io_counters().bytes_sent
        if name == "fastlogreg":
            run(None)
            moved = psutil.net_io_counters().bytes_sent - before
            benchmark.extra_info["note"] = f"{len(trips)} round trips, {moved / 1e6:.0f} MB moved"


@pytest.mark.parametrize("name", ["fastlogreg"])
@pytest.mark.parametrize("order", ["shuffled", "sorted by label"])
def test_larger_than_memory(benchmark, pytestconfig, folder, size, order, name):
    (data := folder / "data").mkdir()
    tables.write_parquet_set(
        data, pytestconfig.getoption("seed"), int(10 * size), "sorted" in order
    )
    command = [sys.executable, "-m", "fastlogreg", "fit", data, "--target", "y", "--json"]
    # A child's peak memory counts its parent's at the fork, so a small process starts it.
    measured = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(-1)[2])"
    )

    def run():
        printed = subprocess.check_output([sys.executable, "-c", measured, *command], text=True)
        report, kilobytes = printed.rsplit(maxsplit=1)
        return json.loads(report), int(kilobytes) / (1e6 if os.uname()[0] == "Darwin" else 1e3)

    facts, megabytes = benchmark.pedantic(run, rounds=1)
    b, *w = (entry["estimate"] for entry in facts["coefficients"])
    excess = tables.excess_on_parquet(data, np.array(w), b)
    assert excess <= judge.ACCURACY
    job = f"`fastlogreg fit` on Parquet of {facts['rows']:,} x 100, {order}"
    benchmark.group = benchmark.extra_info["job"] = job
    benchmark.extra_info["note"] = (
        f"{megabytes:.0f} MB resident, {facts['reads']} reads, {excess:.0e} above the optimum"
    )
