"""`standardize=True` is the fit to standardised columns, mapped back, as glmnet defines it."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import KFold

from fastlogreg import LogisticRegression, LogisticRegressionCV, logistic_path, scan
from fastlogreg.data.forms import Data
from fastlogreg.data.problem import Problem
from tests.truth import indicators, random_data, random_table

X, Y = random_data(300, 5)
X = X * [1, 1e3, 1e-3, 1e-4, 1] * (X > [-9, -9, -9, -9, 0.5]) + [0, 2000, 0, 1e4, 0]
WEIGHTS = np.arange(300) % 4 * 0.7


def deviations(X, weights=None):
    centred = X - np.average(X, axis=0, weights=weights)
    return np.sqrt(np.average(centred**2, axis=0, weights=weights))


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
def test_it_is_the_fit_to_scaled_columns(storage, l1_ratio):
    options = {"C": 0.05, "l1_ratio": l1_ratio, "penalty_factor": [1, 2, 1, 1, 0.5], "tol": 1e-7}
    scale = deviations(X, WEIGHTS)
    model = LogisticRegression(standardize=True, **options).fit(storage(X), Y, WEIGHTS)
    scaled = LogisticRegression(**options).fit((X - X[0]) / scale, Y, WEIGHTS)
    np.testing.assert_allclose(model.coef_ * scale, scaled.coef_, 0, 1e-5)


def test_entries_of_one_cell_add_up_before_they_are_squared():
    once = sparse.csr_array(X)
    halves = sparse.csr_array((once.data.repeat(2) / 2, once.indices.repeat(2), 2 * once.indptr))
    model = LogisticRegression(C=0.05, standardize=True)
    np.testing.assert_allclose(model.fit(halves, Y).coef_, model.fit(X, Y).coef_, 1e-5)
    assert halves.nnz == 2 * once.nnz


def test_without_an_intercept_the_deviation_is_still_about_the_mean():
    model = LogisticRegression(standardize=True, fit_intercept=False).fit(X[:, :3], Y)
    scaled = LogisticRegression(fit_intercept=False).fit(X[:, :3] / deviations(X[:, :3]), Y)
    np.testing.assert_allclose(model.coef_ * deviations(X[:, :3]), scaled.coef_, 1e-6)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_a_constant_column_gets_no_weight(storage):
    padded = np.c_[X[:, :2], np.full(300, 0.1), np.zeros(300)]
    model = LogisticRegression(standardize=True).fit(storage(padded), Y, WEIGHTS)
    without = LogisticRegression(standardize=True).fit(X[:, :2], Y, WEIGHTS)
    np.testing.assert_allclose(model.coef_, np.c_[without.coef_, 0, 0], 1e-6, 1e-8)


def test_tables_and_streamed_files(tmp_path):
    table, y = random_table(400)
    table.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    scale = deviations(dense := indicators(table).to_numpy())
    expected = LogisticRegression(C=0.1).fit(dense / scale, y).coef_
    for data in (table, y), (scan(tmp_path / "rows.csv", memory=0), "y"):
        model = LogisticRegression(C=0.1, standardize=True).fit(*data)
        np.testing.assert_allclose(model.coef_ * scale, expected, 0, 1e-6)


def test_a_path_starts_and_goes_as_the_scaled_one():
    path = logistic_path(X, Y, WEIGHTS, Cs=8, standardize=True, tol=1e-7)
    scaled = logistic_path(X / deviations(X, WEIGHTS), Y, WEIGHTS, Cs=8, tol=1e-7)
    np.testing.assert_allclose(path.Cs, scaled.Cs, 1e-6)
    np.testing.assert_allclose(path.coef * deviations(X, WEIGHTS), scaled.coef, 0, 1e-5)


def test_each_fold_is_scaled_by_its_own_rows():
    model = LogisticRegressionCV(Cs=[0.02], cv=KFold(3), standardize=True).fit(X, Y)
    fits = *model.coefs_paths_[:, 0, 0, :, :-1], model.coef_
    folds = *(train for train, _ in KFold(3).split(X)), slice(None)
    for coef, rows in zip(fits, folds, strict=True):
        scaled = LogisticRegression(C=0.02).fit(X[rows] / deviations(X[rows]), Y[rows])
        np.testing.assert_allclose(coef * deviations(X[rows]), scaled.coef_, 0, 1e-6)


def test_a_gap_is_named():
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        LogisticRegression(standardize=True).fit([[1.0], [np.nan], [2.0]], [0, 1, 1])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_deviations_beside_a_dominant_weight(form):
    (X, y), weights = random_data(200, 3), np.ones(200)
    X[:, 2], weights[7] = 0.1, 1e17
    expected = np.sqrt(weights @ (X - X[7]) ** 2 / weights.sum())
    problem = Problem.of(Data(form(X), y, weights), None)
    np.testing.assert_allclose(problem.deviations, expected, rtol=1e-6)


def test_a_column_whose_squares_underflow_is_refused():
    X, y = random_data(200, 3)
    with pytest.raises(ValueError, match="too little to standardize"):
        LogisticRegression(standardize=True).fit(X * [1e-170, 1, 1], y)
