"""The forms that data comes in, and the faults it has."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from fastlogreg import LogisticRegression
from tests.truth import parameters, random_data, table_t, unpenalised


@pytest.mark.parametrize(
    "labels",
    [[False, True], [-1, 1], [1, 2], [0.0, 1.0], ["no", "yes"], np.array(["a", "b"], object)],
)
@pytest.mark.parametrize("wrap", [np.asarray, list, pd.Series, pd.Categorical])
def test_the_second_sorted_label_is_the_event(labels, wrap):
    X, y = table_t()
    model = unpenalised().fit(X, wrap(np.asarray(labels)[y]))
    np.testing.assert_allclose(parameters(model), [[-np.log(4), np.log(16)]])
    assert model.predict([[0], [1]]).tolist() == list(labels)


def test_one_row_of_a_third_class_is_noticed():
    X, y = random_data(1000, 2)
    y[-1] = 2
    assert LogisticRegression().fit(X, y).classes_.tolist() == [0, 1, 2]


def memory_mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize(
    "form",
    [
        lambda X, _: X.astype(int),
        lambda X, _: X.astype(bool),
        lambda X, _: X.astype(np.float32),
        lambda X, _: X.astype(">f8"),
        lambda X, _: X.tolist(),
        lambda X, _: np.asfortranarray(X),
        lambda X, _: X.repeat(2, axis=1)[:, ::2],
        lambda X, _: pd.DataFrame(X).astype({0: "Int64", 1: "boolean"}),
        memory_mapped,
    ],
)
def test_every_form_of_x_gives_the_same_fit(form, tmp_path):
    X, y = random_data(300, 4)
    X = (X > 0).astype(float)
    expected, model = LogisticRegression().fit(X, y), LogisticRegression().fit(form(X, tmp_path), y)
    np.testing.assert_allclose(parameters(model), parameters(expected), 1e-8)
    np.testing.assert_allclose(model.predict_proba(form(X, tmp_path)), expected.predict_proba(X))


@pytest.mark.parametrize("form", [memory_mapped, lambda X, _: pd.DataFrame(X)])
def test_contiguous_floats_are_not_copied(form, tmp_path):
    X, y = random_data(200_000, 50)
    data = form(X, tmp_path)
    LogisticRegression().fit(data, y)  # compiling allocates too
    tracemalloc.start()
    LogisticRegression(n_jobs=2).fit(data, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize(("m", "n"), [(50, 3), (60_000, 20), (20, 200), (300, 400)])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_value_is_found_with_its_place(m, n, value, name):
    X, y = random_data(m, n)
    model = LogisticRegression().fit(X, y)
    before = parameters(model)
    for row in 0, m // 2, m - 1:
        bad = X.copy()
        bad[row, 2] = value
        message = f"{name} at row {row}, column 2"
        with pytest.raises(ValueError, match=message):
            model.fit(bad, y, np.arange(m) != row)
        with pytest.raises(ValueError, match=message):
            model.predict(bad)
    np.testing.assert_equal(parameters(model), before)


COLUMN = [[0.0], [1.0], [2.0]]


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (pd.DataFrame({"a": pd.array([1, None, 2])}), [0, 1, 0], None, r"row 1, column 0 \('a'\)"),
        (np.array([["x"], ["y"], ["z"]]), [0, 1, 0], None, "X must hold numbers"),
        (np.ma.masked_equal(COLUMN, 2), [0, 1, 0], None, "NaN at row 2"),
        (np.empty((0, 1)), [], None, "no rows"),
        ([0.0, 1.0], [0, 1], None, "Reshape"),
        (COLUMN, [1, 1, 1], None, "only one class"),
        (COLUMN, [1, 0, 1], [1, 0, 1], "only one class"),
        (COLUMN, [0, 1], None, "y must have one value per row"),
        (COLUMN, [0, 1, np.nan], None, "missing value at row 2"),
        (COLUMN, ["a", None, "b"], None, "missing value at row 1"),
        (COLUMN, pd.Series([True, False, None], dtype="boolean"), None, "missing value at row 2"),
        (COLUMN, [0, 0.5, 1], None, "continuous"),
        (COLUMN, [0, 1, 0], [1, 1], "sample_weight must have one value per row"),
        (COLUMN, [0, 1, 0], [1, -1, 1], "-1.0 at row 1"),
        (COLUMN, [0, 1, 0], [1, 1, np.nan], "nan at row 2"),
    ],
)
def test_bad_data_is_named(X, y, weights, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression().fit(X, y, weights)


@pytest.mark.parametrize("order", "CF")
def test_floats_at_odd_addresses(order):
    X, y = random_data(50_000, 9)
    odd = np.ndarray(X.shape, float, np.empty(X.nbytes + 1, "u1"), offset=1, order=order)
    odd[:] = X
    fits = (LogisticRegression().fit(same, y).coef_ for same in (odd, odd.copy(order)))
    np.testing.assert_equal(*fits)
