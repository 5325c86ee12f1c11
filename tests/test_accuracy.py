"""The accuracy promise, against closed forms, published tables and an independent solver."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastlogreg import LogisticRegression, SeparationWarning, textbook
from fastlogreg.objective.objective import Point
from fastlogreg.solvers.ladder import WholeHessianRung
from fastlogreg.solvers.lbfgs import LBFGS
from fastlogreg.solvers.preconditioners.kronecker import Kronecker
from tests.truth import assert_optimal, optimum, parameters, random_data, table_t, unpenalised


@pytest.mark.parametrize(
    ("low", "high"), [(0, 1), (0, 1e-6), (0, 1e150), (0, 1e-200), (1.7e9, 1.7e9 + 86400)]
)
def test_the_scale_of_a_column_does_not_matter(low, high):
    model = unpenalised().fit(*table_t(low, high))
    assert model.coef_[0, 0] * (high - low) == pytest.approx(np.log(16), rel=1e-9)
    np.testing.assert_allclose(model.predict_proba([[low], [high]])[:, 1], [0.2, 0.8], 1e-9)


@pytest.mark.parametrize(("shift", "scale"), [([2005, 5e6], [9, 2e6]), ([1e4, 0], [1e-4, 1])])
def test_raw_columns_give_the_fit_of_standardised_ones(shift, scale):
    X, y = random_data(500, 2)
    raw = X * scale + shift
    expected = optimum((raw - shift) / scale, y, np.inf)[:, 1:] / scale
    np.testing.assert_allclose(unpenalised().fit(raw, y).coef_, expected, 1e-8)


def test_powers_of_a_year():
    X, y = random_data(2000, 1)
    year = np.round(2005 + 6 * X)
    model = unpenalised().fit(year ** [1, 2, 3], y)
    expected = unpenalised().fit(((year - 2005) / 6) ** [1, 2, 3], y)
    assert model.coef_[0, 2] == pytest.approx(expected.coef_[0, 2] / 216, rel=1e-6)


@pytest.mark.parametrize("events", [(10, 40), (1, 999_999)])
def test_events_in_a_million(events):
    weights = [events[0], 1e6 - events[0], events[1], 1e6 - events[1]]
    model = unpenalised().fit([[0], [0], [1], [1]], [1, 0, 1, 0], weights)
    slope = np.log(weights[2] / weights[3] * weights[1] / weights[0])
    assert model.coef_[0, 0] == pytest.approx(slope, rel=1e-8)


def test_the_intercept_is_never_penalised():
    X, y = random_data(10, 2)[0], np.arange(10) < 3
    assert LogisticRegression(C=1e-12).fit(X, y).intercept_[0] == pytest.approx(np.log(3 / 7))
    model = unpenalised(fit_intercept=False).fit(np.ones((10, 1)), y)
    np.testing.assert_allclose(parameters(model), [[0, np.log(3 / 7)]])


@given(
    m=st.integers(200, 600),
    n=st.integers(1, 8),
    classes=st.sampled_from([2, 2, 4]),
    C=st.sampled_from([1e-9, 1e-2, 1, 1e6, np.inf]),
    fit_intercept=st.booleans(),
    order=st.sampled_from("CF"),
)
def test_small_fits_have_exact_coefficients(m, n, classes, C, fit_intercept, order):
    X, y = random_data(m, n, classes, seed=m, steepness=1)
    rng = np.random.default_rng(n)
    X = np.asarray((X + rng.uniform(0, 5, n)) * 10 ** rng.uniform(-3, 3, n), order=order)
    weights = rng.exponential(size=m)
    model = LogisticRegression(C=C, fit_intercept=fit_intercept).fit(X, y, weights)
    expected = optimum(X, y, C, weights, fit_intercept)
    np.testing.assert_allclose(parameters(model), expected, 1e-6)


def test_the_textbook_gradient_vanishes_at_the_fit():
    X, y = random_data(3000, 30)
    model = LogisticRegression(C=0.5).fit(X, y)
    dw, db = textbook.gradient(X, y, model.coef_[0], model.intercept_[0])
    np.testing.assert_allclose(np.append(0.5 * 3000 * dw + model.coef_[0], db), 0, atol=1e-6)


def sorted_by_label(X, y, rng):
    return X[np.argsort(y)], np.sort(y)


def sorted_by_column(X, y, rng):
    return X[np.argsort(X[:, 0])], y[np.argsort(X[:, 0])]


def periodic(X, y, rng):
    X[::32] *= 0.01
    X[:, 1] = np.arange(len(y)) % 64 == 7
    return X, y


def rare_class(X, y, rng):
    return X, y * (rng.random(len(y)) < 0.002)


def rare_columns(X, y, rng):
    X[:, :6] = 0
    for j in range(6):
        rows = rng.choice(np.flatnonzero(y), 3 * 2**j), rng.choice(np.flatnonzero(1 - y), j + 1)
        X[np.concatenate(rows), j] = 10.0**j
    return X, y


def outliers_on_both_sides(X, y, rng):
    X[5, 0], X[6, 1], X[7, 1] = 1e6, 1e11, -1e9
    return X, y


def a_code_for_missing_in_one_class(X, y, rng):
    X[:, 0] -= y
    X[(y == 0) & (rng.random(len(y)) < 0.02), 0] = 999_999_999
    return X, y


def heavy_tails(X, y, rng):
    return X * np.exp(2 * rng.standard_normal(X.shape)), y


def nearly_collinear(X, y, rng):
    X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    return X, y


TWISTS = [
    sorted_by_label,
    sorted_by_column,
    periodic,
    rare_columns,
    outliers_on_both_sides,
    a_code_for_missing_in_one_class,
    heavy_tails,
    nearly_collinear,
]


@pytest.mark.parametrize("C", [1.0, np.inf])
@pytest.mark.parametrize("m", [2_000, 60_000])
@pytest.mark.parametrize("twist", TWISTS)
def test_awkward_data_does_not_fool_the_solver(twist, m, C):
    X, y = twist(*random_data(m, 20), np.random.default_rng(1))
    assert_optimal(LogisticRegression(C=C).fit(X, y), X, y)


@pytest.mark.parametrize("order", "CF")
def test_a_rare_class(order):
    X, y = rare_class(*random_data(200_000, 10), np.random.default_rng(1))
    assert_optimal(LogisticRegression().fit(np.asarray(X, order=order), y), X, y)


def test_large_weighted_softmax():
    X, y = random_data(50_000, 12, classes=4)
    weights = np.random.default_rng(0).lognormal(size=len(y)) * (X[:, 0] < 2)
    assert_optimal(LogisticRegression().fit(X, y, weights), X, y, weights)


def test_sorting_the_rows_costs_no_extra_steps():
    X, y = random_data(200_000, 20)
    steps = len(LogisticRegression().fit(X, y).loss_history_)
    for sort in sorted_by_label, sorted_by_column:
        assert len(LogisticRegression().fit(*sort(X, y, None)).loss_history_) <= steps + 1


@pytest.mark.parametrize("C", [1e-3, 1, 1e5])
@pytest.mark.parametrize(("m", "n", "classes"), [(30, 400, 2), (250, 500, 2), (60, 120, 3)])
def test_more_columns_than_rows(m, n, classes, C):
    X, y = random_data(m, n, classes)
    X *= np.geomspace(0.1, 100, n)
    assert_optimal(LogisticRegression(C=C).fit(X, y), X, y)


def test_many_parameters_start_with_cheap_steps_and_still_arrive():
    X, y = random_data(1500, 1100)
    assert_optimal(LogisticRegression(C=0.01).fit(X, y), X, y)


def test_long_float32_sums_are_kept_in_float64():
    X, y = table_t(0.1, 0.7)
    model = unpenalised().fit(np.tile(X.astype(np.float32), (10**6, 1)), np.tile(y == 1, 10**6))
    gap = float(np.float32(0.7)) - float(np.float32(0.1))
    assert model.coef_.dtype == np.float64
    assert model.coef_[0, 0] == pytest.approx(np.log(16) / gap, rel=1e-6)


@pytest.mark.parametrize("m", [300, 60_000])
@pytest.mark.parametrize("redundant", [lambda x: x, lambda x: 1 - x, lambda x: 0 * x + 0.3])
def test_a_redundant_column_gets_a_coefficient_of_zero(redundant, m):
    X, y = random_data(m, 20)
    model = unpenalised().fit(np.insert(X, 2, redundant(X[:, 0]), axis=1), y)
    assert model.coef_[0, 2] == 0
    model.coef_ = np.delete(model.coef_, 2, axis=1)
    assert_optimal(model, X, y)


def test_a_penalty_shares_a_coefficient_between_twin_columns():
    X, y = random_data(300, 1)
    half = optimum(X * 100, y, C=2e3)[0, 1] / 2
    model = LogisticRegression(C=1e3).fit(np.tile(X * 100, 2), y)
    np.testing.assert_allclose(model.coef_, [[half, half]], 1e-6)


@pytest.mark.parametrize(("events", "chance"), [((0, 10), 0), ((5, 10), 0.5)])
def test_separated_data_ends_promptly_with_a_warning(events, chance):
    with pytest.warns(ConvergenceWarning, match="separated"):
        model = unpenalised().fit(*table_t(events=events))
    assert not model.converged_
    assert len(model.loss_history_) < 40
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], [chance, 1], atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("m", [500, 60_000])
def test_separation_by_one_level_of_a_full_set_of_indicators(m, classes):
    X, y = random_data(m, 16, classes)
    level = np.arange(m) % 3
    level[np.flatnonzero(y == 1)[:4]] = 3
    with pytest.warns(ConvergenceWarning, match="separated"):
        model = unpenalised().fit(np.column_stack([np.eye(4)[level], X]), y)
    rest = optimum(np.column_stack([np.eye(4)[level], X])[level < 3], y[level < 3], np.inf)
    np.testing.assert_allclose(model.coef_[:, 4:], rest[:, 5:], atol=1e-4)


def test_lbfgs_follows_the_bfgs_formula_as_their_memory_wraps_round():
    rng, size = np.random.default_rng(0), 20
    root, model = rng.standard_normal((40, size)), np.diag(rng.uniform(1, 2, size))
    thetas, memory = rng.standard_normal((16, size)), LBFGS(size, n_jobs=1)
    gradients = thetas @ root.T @ root
    for theta, gradient in zip(thetas, gradients, strict=True):
        memory.observe(Point(theta, 0, gradient, 0, None))
    direction = memory.direction(gradient, lambda v: model @ v)
    steps, changes = np.diff(thetas, axis=0)[-10:], np.diff(gradients, axis=0)[-10:]
    inverse = model * (steps[-1] @ changes[-1]) / (changes[-1] @ model @ changes[-1])
    for s, y in zip(steps, changes, strict=True):
        V = np.eye(size) - np.outer(y, s) / (s @ y)
        inverse = V.T @ inverse @ V + np.outer(s, s) / (s @ y)
    np.testing.assert_allclose(direction, -inverse @ gradient, 1e-9)


def test_wide_data_of_many_classes_is_found_to_be_separated():
    with pytest.warns(SeparationWarning):
        unpenalised().fit(*random_data(200, 400, classes=4))


@pytest.mark.parametrize("C", [0.01, 1e4])
def test_uncorrelated_columns_need_no_hessian(monkeypatch, C):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6000, 400))
    y = 1 * (X[:, :9].sum(axis=1) / 4 + rng.logistic(size=6000) > 0)
    monkeypatch.setattr(WholeHessianRung, "build", None)
    assert_optimal(LogisticRegression(C=C).fit(X, y), X, y)


@pytest.mark.parametrize("trait", ["plain", "twins", "outlier", "rare column", "repeated rows"])
@pytest.mark.parametrize(("m", "n"), [(60, 500), (230, 350), (4_000, 300)])
def test_many_columns_that_share_a_factor(m, n, trait):
    """Neither their factors nor the span of the rows may hide a direction that matters."""
    X, y = random_data(m, n)
    if trait == "twins":
        X[:, 1] = X[:, 0] + 0.01 * (y + X[:, 1])
    elif trait == "outlier":
        X[5, 7] = 1e7
    elif trait == "rare column":
        X[:, 3] = np.isin(np.arange(m), np.flatnonzero(y)[:3]) * 100
    elif trait == "repeated rows":
        X[10:20] = X[:10]
    weights = np.arange(m) % 5
    assert_optimal(LogisticRegression(C=0.1).fit(X, y, weights), X, y, weights)


def test_many_classes_whose_turned_rows_are_not_kept(monkeypatch):
    monkeypatch.setattr("fastlogreg.solvers.preconditioners.kronecker.MOST_KEPT", 0)
    rng = np.random.default_rng(5)
    X = rng.normal(size=(1500, 60)) * np.arange(1, 61) ** -0.8 @ rng.normal(size=(60, 60))
    y = (X @ rng.normal(size=(60, 30)) / 5 + rng.gumbel(size=(1500, 30))).argmax(axis=1)
    solve, solves = Kronecker.solve, []
    monkeypatch.setattr(Kronecker, "solve", lambda *given: solves.append(1) or solve(*given))
    model = LogisticRegression().fit(X, y)
    assert solves
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-9).fit(X, y)
    assert model.converged_
    assert model.predict_proba(X) == pytest.approx(peer.predict_proba(X), abs=1e-3)
