"""Files, memory maps and Dask give the fit that the same rows give in memory."""

import os
import signal
import tempfile
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import dump_svmlight_file

from fastlogreg import (
    LogisticRegression,
    LogisticRegressionCV,
    SeparationWarning,
    load,
    logistic_path,
    scan,
)
from fastlogreg.data import forms
from fastlogreg.data.pipeline import assembly, from_memory, storing
from fastlogreg.estimators.fitting import problem_for
from fastlogreg.solvers.ladder import WholeHessianRung
from fastlogreg.sources import machine, streamed
from tests.truth import (
    assert_optimal,
    indicators,
    parameters,
    random_data,
    random_table,
    table_t,
    unpenalised,
)

OPTIONS = {
    "L2": {},
    "no penalty": {"C": np.inf},
    "L1": {"C": 0.05, "l1_ratio": 1},
    "bounds": {"bounds": (-0.01, 0.2), "class_weight": "balanced"},
    "Firth": {"C": np.inf, "firth": True},
}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(forms, "LARGEST_UNSTREAMED_MAP", 0)
    monkeypatch.setattr(from_memory, "PART_CELLS", 2**15)

    def mapped(X):
        np.save(tmp_path / "X.npy", X)
        return np.load(tmp_path / "X.npy", mmap_mode="r")

    return mapped


def in_files(folder, table, suffix="csv", count=5):
    for number, rows in enumerate(np.array_split(np.arange(len(table)), count)):
        getattr(table.iloc[rows], f"to_{suffix}")(folder / f"{number}.{suffix}", index=False)
    return scan(folder, memory=0)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("form", ["csv", "parquet", "dask"])
def test_a_streamed_table(tmp_path, form, options):
    table, y = random_table(2000, (3, 8))
    table = table.assign(y=y, w=np.arange(2000) % 3, o=np.linspace(-1, 1, 2000)).sort_values("y")
    table.loc[::50, "age"] = np.nan
    data = (
        dd.from_pandas(table, 4, sort=False) if form == "dask" else in_files(tmp_path, table, form)
    )
    ours, plain = (
        LogisticRegression(missing="mean", **OPTIONS[options]).fit(X, "y", "w", offset="o")
        for X in (data, table)
    )
    np.testing.assert_allclose(parameters(ours), parameters(plain), 1e-6, 1e-9)
    np.testing.assert_allclose(
        ours.predict_proba(data, offset="o"), plain.predict_proba(table, offset="o"), 1e-6
    )
    assert ours.score(data, "y", offset=0) == plain.score(table, table["y"], offset=0)
    errors = (ours.summary(X, "y", "w", offset="o", robust=True).std_err for X in (data, table))
    np.testing.assert_allclose(*errors, 1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_streamed_categories_with_many_levels(tmp_path, classes):
    table, y = random_table(11_000, (3, 400, 500), classes)
    ours = LogisticRegression().fit(in_files(tmp_path, table.assign(y=y)), "y")
    plain = LogisticRegression(tol=1e-6).fit(table, y)
    assert ours.loss_history_[-1] == pytest.approx(plain.loss_history_[-1], rel=1e-6)


def test_streamed_libsvm_with_a_working_set(tmp_path):
    X, y = random_data(300, 150)
    X *= abs(X) > 1
    for half in 0, 1:
        dump_svmlight_file(X[half::2], y[half::2], str(tmp_path / f"{half}.svm"), zero_based=False)
    ours = logistic_path(scan(tmp_path, memory=0), "label", Cs=[0.1, 0.3])
    np.testing.assert_allclose(ours.coef, logistic_path(X, y, Cs=[0.1, 0.3]).coef, atol=1e-3)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_large_parquet_file_takes_few_reads(run, is_sorted):
    X, y = random_data(300_000, 12)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    (table.sort_values("y") if is_sorted else table).to_parquet("data.parquet")
    result = run(
        "fit", "data.parquet", "--target", "y", "--memory", "0.01", "--json", "-o", "m.json"
    )
    assert result.facts["streamed"]
    assert result.facts["reads"] <= 8
    assert_optimal(load("m.json"), X, y)


def test_text_is_parsed_once_and_leaves_no_scratch(tmp_path, monkeypatch):
    from pyarrow import csv

    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    opened, read_csv = [], csv.read_csv
    monkeypatch.setattr(csv, "read_csv", lambda *given: opened.append(1) or read_csv(*given))
    table, y = random_table(500)
    LogisticRegression().fit(in_files(tmp_path, table.assign(y=y), count=3), "y")
    assert (len(opened), os.listdir(tmp_path / "scratch")) == (3, [])


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize(("memory", "has_room"), [(1, True), (0, True), (0, False)])
def test_float32_is_kept_with_or_without_scratch(tmp_path, monkeypatch, form, memory, has_room):
    monkeypatch.setattr(storing, "has_scratch_room", lambda _: has_room)
    X, y = random_data(2000, 4)
    in_files(tmp_path, pd.DataFrame(X := X.astype("f4")).add_prefix("x").assign(y=y), form)
    problem = problem_for(forms.Data(scan(tmp_path, memory=memory), "y"), forms.Reading())
    rows = problem.source if memory else problem.source.typical
    assert rows.X.dtype == ("f4" if form == "parquet" else "f8")
    assert_optimal(LogisticRegression().fit(problem), X.astype(float), y)
    if has_room:
        assert problem.reads() == 1 + (form == "parquet" and not memory)


def test_the_memory_is_the_least_of_the_limits(tmp_path, monkeypatch):
    (limit := tmp_path / "memory.max").write_text("max\n")
    monkeypatch.setattr(machine, "CONTAINER_LIMITS", [limit, tmp_path / "absent"])
    assert 10**8 < machine.total_memory.__wrapped__() <= psutil.virtual_memory().total
    limit.write_text("3000000\n")
    assert machine.total_memory.__wrapped__() == 3_000_000


def test_a_hessian_that_outgrows_memory_is_a_last_resort(tmp_path, monkeypatch):
    monkeypatch.setattr(assembly, "LEAST_SPARE_BYTES", 0)
    built, build = [], WholeHessianRung.build
    monkeypatch.setattr(WholeHessianRung, "build", lambda *a: built.append(1) or build(*a))
    X, y = random_data(20_000, 100)
    twisted = X * np.logspace(0, 4, 100) @ np.linalg.qr(X[:100])[0]  # far from any diagonal
    for rows, memory, is_built in (X, 1, True), (X, 0, False), (twisted, 0, True):
        built.clear()
        in_files(tmp_path, pd.DataFrame(rows).add_prefix("x").assign(y=y), "parquet", 1)
        model = LogisticRegression(class_weight={0: 1, 1: 1})  # which derives another source
        assert_optimal(model.fit(scan(tmp_path, memory=memory), "y"), rows, y)
        assert bool(built) == is_built


@pytest.mark.parametrize(("memory", "is_built"), [(10**9, True), (10**6, False)])
def test_a_hessian_that_outgrows_the_machine_is_never_built(monkeypatch, memory, is_built):
    monkeypatch.setattr("fastlogreg.solvers.ladder.total_memory", lambda: memory)
    built, build = [], WholeHessianRung.build
    monkeypatch.setattr(WholeHessianRung, "build", lambda *a: built.append(1) or build(*a))
    X, y = random_data(40_000, 90)
    model = LogisticRegression(l1_ratio=1).fit(X, y)
    assert model.converged_
    assert bool(built) == is_built


def test_holding_out_and_plotting_stream_too(run, tmp_path):
    table, y = random_table(1000)
    (tmp_path / "parts").mkdir()
    in_files(tmp_path / "parts", table.assign(y=y))
    command = "fit", "parts", "--target", "y", "--holdout", "0.3", "--plot", "fit.svg", "--json"
    held, streamed = (run(*command, "--memory", memory).facts for memory in (1, 0))
    assert (held["streamed"], streamed["streamed"]) == (False, True)
    assert streamed["holdout"] == pytest.approx(held["holdout"])


@pytest.mark.parametrize(("dtype", "order", "classes"), [("f8", "C", 2), ("i2", "F", 3)])
def test_a_memory_map_is_never_copied_whole(mapped, monkeypatch, dtype, order, classes):
    monkeypatch.setattr(streamed, "MOST_SAMPLED_ENTRIES", 2**16)
    X, y = random_data(200_000, 10, classes)
    X = mapped(np.asarray(X * 100, dtype, order))
    LogisticRegression().fit(X[:50_000], y[:50_000])  # compiling takes memory too
    tracemalloc.start()
    model = LogisticRegression().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size * 8 / 2
    assert_optimal(model, np.array(X, float), y)
    np.testing.assert_equal(model.predict(X), model.predict(np.array(X)))


def test_a_sample_that_overflows_gives_way_to_all_rows(mapped, monkeypatch):
    X, y = random_data(30_000, 5)
    monkeypatch.setattr(streamed.StreamedRows, "most_sampled", np.inf)
    monkeypatch.setattr(streamed, "MOST_SAMPLED_ENTRIES", 10)
    assert_optimal(LogisticRegression().fit(mapped(X), y), X, y)


def test_faults_are_named_away_from_memory_too(mapped):
    X, y = random_data(30_000, 5)
    with pytest.raises(ValueError, match="Cross-validation cannot stream"):
        LogisticRegressionCV().fit(da.from_array(X, 9000), y)
    with pytest.raises(ValueError, match="Cluster-robust errors need the data in memory"):
        unpenalised().fit(X, y).summary(da.from_array(X, 9000), y, clusters=y)
    with pytest.raises(ValueError, match="y has 5 rows"):
        LogisticRegression().fit(da.from_array(X, 9000), y[:5])
    with pytest.warns(SeparationWarning, match="'x0'"):
        unpenalised().fit(da.from_array(table_t()[0], 7), table_t(events=(5, 10))[1])
    X[29_000, 3] = np.nan
    for form in mapped(X), da.from_array(X, (9000, 2)):
        with pytest.raises(ValueError, match="NaN at row 29000, column 3"):
            LogisticRegression().fit(form, y)


def test_dask_arrays_on_a_cluster(client):
    X, y = random_data(60_000, 6)
    rows, labels = da.from_array(X, (1700, 4)), da.from_array(np.take(["no", "yes"], y), 25_000)
    model = unpenalised().fit(rows, labels)
    assert_optimal(model, X, y)
    plain = unpenalised().fit(X, y).summary(X, y)
    np.testing.assert_allclose(model.summary(rows, labels).std_err, plain.std_err, 1e-4)
    predicted = model.predict(rows)
    assert predicted.chunks == rows.chunks[:1]
    np.testing.assert_equal(predicted.compute(), model.predict(X))


def test_a_dask_frame_on_a_cluster(client):
    table, y = random_table(3000)
    frame = dd.from_pandas(table.assign(y=y), 6)
    frame = frame.map_partitions(lambda part: part.loc[700:])  # which leaves one empty
    model = LogisticRegression().fit(frame.drop(columns="y"), frame["y"])
    assert_optimal(model, indicators(table[700:]).to_numpy(), y[700:])
    np.testing.assert_equal(model.predict_proba(frame).compute(), model.predict_proba(table[700:]))


def test_a_fit_survives_the_death_of_a_worker(client, monkeypatch):
    X, y = random_data(60_000, 6)
    rows = da.from_array(X, 7000)
    undisturbed = LogisticRegression().fit(rows, y)
    victims, sweep = [*client.run(os.getpid).values()][:1], streamed.StreamedRows.sweep

    def sweep_then_kill(*arguments):
        sums = sweep(*arguments)
        while victims:
            os.kill(victims.pop(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        return sums

    monkeypatch.setattr(streamed.StreamedRows, "sweep", sweep_then_kill)
    np.testing.assert_equal(LogisticRegression().fit(rows, y).coef_, undisturbed.coef_)
    assert not victims


def test_dask_columns_from_parquet_and_numpy_line_up(tmp_path):
    table, y = random_table(600)
    in_files(tmp_path, table.assign(y=y), "parquet", count=9)
    frame, model = dd.read_parquet(tmp_path), LogisticRegression()
    expected = model.fit(table, y).predict_proba(table)
    for labels in frame["y"], y:
        lazy = model.set_params(C=1).fit(frame[list(table)], labels).predict_proba(frame)
        model.set_params(C=1e-6).fit(table, y)  # which the lazy predictions must not follow
        np.testing.assert_allclose(lazy.compute(), expected, 1e-6)


def test_a_shuffled_frame_keeps_its_labels_or_is_refused():
    X, y = random_data(400, 2)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(y=y)
    frame = dd.from_pandas(table, 8).shuffle("a", shuffle_method="disk")
    for labels in frame["y"].to_dask_array(), y:
        with pytest.raises(ValueError, match="same run of a Dask shuffle"):
            LogisticRegression().fit(frame[["a", "b"]], labels)
    for data in (frame, "y"), (frame[["a", "b"]], frame["y"]):
        assert_optimal(LogisticRegression().fit(*data), X, y)
