"""The duality gap is never less than the true gap, and hostile data still gets a proof."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastlogreg import LogisticRegression, SeparationWarning, logistic_path
from fastlogreg.data.forms import Data
from fastlogreg.data.problem import Problem
from fastlogreg.objective.objective import Objective
from fastlogreg.objective.penalty import Penalty
from fastlogreg.solvers.convergence import Tolerance
from fastlogreg.solvers.small import by_lbfgs, by_newton
from tests import hostile
from tests.barrier import Judge
from tests.truth import objective, optimum, parameters, random_data, table_t, unpenalised


@pytest.mark.parametrize("seed", range(60))
def test_hostile_problems(seed):
    fault, excess, _ = hostile.trial(problem := hostile.Problem(seed))
    assert fault is None, problem
    assert excess > -1e-6, "the judge fell short, so this proves little"


def test_the_judge_agrees_with_a_closed_form():
    X, y = table_t()
    none, far = np.zeros(2), np.full(2, np.inf)
    judge = Judge(np.c_[np.ones(20), X], np.eye(2), y, np.ones(20), none, none, -far, far)
    assert judge.minimum() == pytest.approx(-4 * np.log(0.2) - 16 * np.log(0.8), rel=1e-11)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("C", "max_iter"), [(0.01, 0), (30, 0), (30, 1)])
def test_a_fit_that_is_cut_short_still_has_a_bound(C, max_iter, classes):
    X, y = random_data(400, 6, classes, steepness=4)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LogisticRegression(C=C, max_iter=max_iter).fit(X, y)
    value = objective(X, y, parameters(model), model.C)
    true_gap = 1 - objective(X, y, optimum(X, y, model.C), model.C) / value
    assert not model.converged_
    assert 1e-6 < true_gap <= model.dual_gap_ <= 1


def test_the_bound_is_near_the_true_gap_when_all_rows_move():
    X, y = random_data(400, 6)
    model = LogisticRegression(warm_start=True).fit(X, y)
    model.coef_ = model.coef_ * 1.02
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=0).fit(X, y)
    true_gap = 1 - objective(X, y, optimum(X, y)) / objective(X, y, parameters(model))
    assert true_gap <= model.dual_gap_ <= 1.1 * true_gap


@pytest.mark.parametrize("aim", [0.3, 1e-3, 1e-6])
@pytest.mark.parametrize("has_intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_compiled_lbfgs_bounds_its_gap_wherever_it_stops(form, has_intercept, aim):
    (X, y), weights = random_data(600, 120), np.random.default_rng(1).lognormal(size=600)
    problem, penalty = Problem.of(Data(form(X), y, weights), None), Penalty.of(120, C=0.02)
    task = Objective.of(problem.source, problem.class_weights, penalty, has_intercept)
    run = by_lbfgs(task, Tolerance(aim), theta := np.zeros((1, 121)), np.empty(200))
    found = np.column_stack(task.coefficients(theta)[::-1])
    best = optimum(X, y, 0.02, weights, has_intercept)
    value, least = (objective(X, y, at, 0.02, weights) for at in (found, best))
    assert 0 < value - least <= run.gap <= aim * value


@pytest.mark.parametrize("has_intercept", [True, False])
@pytest.mark.parametrize("classes", [2, 5])
def test_the_compiled_newton_proves_the_true_minimum(classes, has_intercept):
    (X, y), weights = random_data(300, 9, classes), np.random.default_rng(1).lognormal(size=300)
    problem, penalty = Problem.of(Data(X, y, weights), None), Penalty.of(9, C=30)
    task = Objective.of(problem.source, problem.class_weights, penalty, has_intercept)
    run = by_newton(task, Tolerance(step=1e-9), theta := np.zeros(task.shape), np.empty(40))
    found = np.column_stack(task.coefficients(theta)[::-1])
    assert 0 <= run.gap < 1e-12
    np.testing.assert_allclose(found, optimum(X, y, 30, weights, has_intercept), atol=1e-8)


def test_there_is_no_gap_without_a_convex_minimum():
    X, y = table_t(events=(0, 10))
    with pytest.warns(SeparationWarning):
        assert np.isnan(unpenalised().fit(X, y).dual_gap_)
    firth = unpenalised(firth=True).fit(X, y)
    assert firth.converged_
    assert np.isnan(firth.dual_gap_)


@pytest.mark.parametrize(("n", "l1_ratio"), [(5, 0), (5, 1), (300, 1)])
def test_each_point_of_a_path_has_its_own_proof(n, l1_ratio):
    path = logistic_path(*random_data(200, n), Cs=25, l1_ratio=l1_ratio)
    assert path.dual_gap.shape == (25,)
    assert ((path.dual_gap >= 0) & (path.dual_gap <= 1e-6)).all()


def log_of_waits(m, mean, classes=2, seed=0):
    """Start and end times whose difference drives the label."""
    rng = np.random.default_rng(seed)
    start = 1.7e9 + rng.uniform(0, 3e7, m)
    end = start + rng.exponential(mean, m)
    z = np.outer((end - start) / mean - 1, np.linspace(0, 1, classes))
    return start, end, (z + rng.gumbel(size=z.shape)).argmax(axis=1)


def assert_reaches_the_minimum(model, first, second, others, y):
    """The judge works in the first column and its difference from the second."""
    middle, size, step = first.mean(), first.std(), (second - first).std()
    A = np.column_stack([np.ones(len(y)), (first - middle) / size, (second - first) / step, others])
    T = np.eye(A.shape[1])
    T[0, 1:3], T[1, 1:3], T[2, 2] = middle, size, step
    factor = 1 if model.penalty_factor is None else model.penalty_factor
    strength = np.append(0, np.full(len(T) - 1, factor / model.C))
    lower, upper = (
        np.append(none, np.full(len(T) - 1, given))
        for none, given in zip((-np.inf, np.inf), model.bounds or (-np.inf, np.inf), strict=True)
    )
    penalty = (1 - model.l1_ratio) * strength, model.l1_ratio * strength
    judge = Judge(A, T, y, np.ones(len(y)), *penalty, lower, upper)
    excess = 1 - judge.minimum() / judge.objective(parameters(model))
    assert model.converged_
    assert -1e-8 < excess <= model.dual_gap_ + hostile.JUDGE_ROUNDING
    assert model.dual_gap_ <= 1e-6


@pytest.mark.parametrize(("mean", "bounds"), [(0.3, None), (600, (-100, 100))])
def test_start_and_end_times_beside_a_large_category(mean, bounds):
    start, end, y = log_of_waits(4_000, mean)
    codes = np.random.default_rng(1).permutation(len(y)) % 400
    table = pd.DataFrame({"start": start, "end": end, "kind": pd.Categorical(codes)})
    model = LogisticRegression(bounds=bounds).fit(table, y)
    assert_reaches_the_minimum(model, start, end, np.eye(400)[codes], y)


@pytest.mark.parametrize("C", [1, np.inf])
def test_start_and_end_times_with_many_classes(C):
    start, end, y = log_of_waits(4_000, 5, classes=6)
    noise = np.random.default_rng(1).standard_normal((len(y), 60))
    model = LogisticRegression(C=C).fit(np.c_[start, end, noise], y)
    assert model.aliased_ == []
    assert_reaches_the_minimum(model, start, end, noise, y)


@pytest.mark.parametrize(
    "options", [{"penalty_factor": np.arange(302) > 1}, {"l1_ratio": 1}], ids=["free", "L1"]
)
def test_start_and_end_times_among_sparse_columns(options):
    start, end, y = log_of_waits(5_000, 1)
    others = sparse.random_array((len(y), 300), density=0.02, random_state=1).toarray()
    model = LogisticRegression(**options).fit(sparse.csr_array(np.c_[start, end, others]), y)
    assert_reaches_the_minimum(model, start, end, others, y)


@pytest.mark.parametrize("C", [1.2, 2, 4])
def test_l1_on_a_pair_that_matters_only_by_its_difference(C):
    rng = np.random.default_rng(0)
    a, d = rng.standard_normal((2, 10_000))
    y = 1 * (d + rng.logistic(size=len(d)) > 0)
    others = sparse.random_array((len(y), 150), density=0.01, random_state=1).toarray()
    X = sparse.csr_array(np.c_[a, a + d / 2000, others])
    model = LogisticRegression(C=C, l1_ratio=1).fit(X, y)
    assert_reaches_the_minimum(model, a, a + d / 2000, others, y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("m", [300, 60_000])
def test_the_largest_float32_on_its_labels_side_changes_nothing(m, classes, form):
    X, y = random_data(m, 5, classes)
    best = optimum(X, y)
    label = int(best[0, 1] > 0) if classes == 2 else best[:, 1].argmax()
    model = LogisticRegression().fit(form(np.r_[X, [[3.4e38, 0, 0, 0, 0]]]), np.append(y, label))
    assert model.converged_
    assert objective(X, y, parameters(model)) == pytest.approx(objective(X, y, best), rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_random_walks_with_codes_for_missing_and_wild_weights(seed):
    rng = np.random.default_rng(seed)
    X, y = random_data(475, 29, classes=5, seed=seed)
    X, weights = X.cumsum(axis=1), np.exp(6 * rng.standard_normal(len(y)))
    X[rng.integers(475, size=5), rng.integers(29, size=5)] = 999_999_999
    model = LogisticRegression().fit(X, y, weights)
    ridge, far = np.arange(30) > 0, np.full(30, np.inf)
    judge = Judge(
        np.c_[np.ones(len(y)), X], np.eye(30), y, weights, 1.0 * ridge, 0 * ridge, -far, far
    )
    assert model.converged_
    assert judge.objective(parameters(model)) <= judge.minimum() * (1 + 1e-6)


@pytest.mark.parametrize("milliseconds", [0.6, 1, 1.3])
def test_an_end_time_that_differs_in_its_last_digits_is_kept_without_a_penalty(milliseconds):
    rng = np.random.default_rng(0)
    start = np.round(1.7e12 + rng.uniform(0, 3e10, 5000))
    end = start + rng.exponential(milliseconds, 5000)
    y = 1 * ((end - start) / milliseconds - 1 + rng.logistic(size=5000) > 0)
    model = LogisticRegression(C=np.inf).fit(np.c_[start, end], y)
    expected = optimum(np.c_[(start - 1.7e12) / 3e10, end - start], y, np.inf)
    assert (model.converged_, model.aliased_) == (True, [])
    assert model.coef_[0, 1] == pytest.approx(expected.ravel()[-1], rel=1e-4)


def test_a_free_column_that_separates_does_not_cut_a_wide_l1_fit_short():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2000))
    y = 1 * (X[:, 1:21].sum(axis=1) / 2 + rng.logistic(size=400) > 0)
    X[:, 0] = is_separated = (rng.random(400) < 0.05) & (y == 1)
    with pytest.warns(SeparationWarning):
        model = LogisticRegression(l1_ratio=1, penalty_factor=np.arange(2000) > 0).fit(X, y)
    slopes = (model.predict_proba(X)[:, 1] - y)[~is_separated] @ X[~is_separated, 1:]
    assert np.abs(slopes).max() < 1.01  # the KKT conditions


def test_many_classes_of_wide_streamed_rows():
    dask_array = pytest.importorskip("dask.array")
    X, y = random_data(2000, 100, 10)
    model = LogisticRegression().fit(dask_array.from_array(X, chunks=(1000, -1)), y)
    minimum = objective(X, y, optimum(X, y, 1), 1)
    assert objective(X, y, parameters(model), 1) == pytest.approx(minimum, rel=1e-6)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_a_proof_that_cannot_hold_all_scores_at_once(monkeypatch, form):
    monkeypatch.setattr("fastlogreg.solvers.ladder.MOST_FACTORED", 0)
    monkeypatch.setattr("fastlogreg.solvers.preconditioners.base.MOST_SCORES", 5000)
    X, y = random_data(2000, 30, 4)
    model = LogisticRegression().fit(form(X), y)
    true_gap = 1 - objective(X, y, optimum(X, y, 1), 1) / objective(X, y, parameters(model), 1)
    assert true_gap - 1e-12 <= model.dual_gap_ <= 1e-6


@pytest.mark.parametrize("seed", range(12))
def test_small_problems_of_each_kind_meet_the_kkt_conditions(seed):
    """Narrow ones have L1 terms or bounds, and wide ones take conjugate gradients."""
    rng, is_wide = np.random.default_rng(seed), seed % 2
    X, y = random_data(150, 300 if is_wide else 12)
    X = X * (rng.random(X.shape) < 0.3)
    weights, offset = rng.exponential(size=150), rng.normal(size=150)
    ratio, upper = (0, np.inf) if is_wide else (rng.choice([0.5, 1]), rng.choice([0.1, np.inf]))
    model = LogisticRegression(
        l1_ratio=ratio, bounds=None if is_wide else (None, upper), fit_intercept=seed % 3 > 0
    ).fit(sparse.csr_array(X) if seed % 4 > 1 else X, y, weights, offset=offset)
    w = model.coef_[0]
    residuals = weights * (1 / (1 + np.exp(-X @ w - model.intercept_ - offset)) - y)
    target = w - residuals @ X - (1 - ratio) * w
    proximal = np.minimum(target - np.clip(target, -ratio, ratio), upper)
    np.testing.assert_allclose(w, proximal, rtol=0, atol=5e-3 if is_wide else 1e-6)
    assert np.array_equal(w == 0, proximal == 0)
    assert np.array_equal(w == upper, proximal == upper)


def test_wide_data_with_free_columns_and_uneven_penalties():
    X, y = random_data(40, 3000)
    factors = np.append([0, 0], np.linspace(0.5, 2, 2998))
    model = LogisticRegression(penalty_factor=factors, tol=1e-8).fit(X, y)
    slopes = (model.predict_proba(X)[:, 1] - y) @ X + factors * model.coef_[0]
    assert np.abs(slopes).max() < 1e-7


def test_an_l1_fit_that_starts_at_its_minimum_ends_at_once():
    X, y = np.random.default_rng(0).normal(size=(600, 20)), np.arange(600) % 61
    model = LogisticRegression(C=1e-3, l1_ratio=1, fit_intercept=False).fit(X, y)
    assert (model.n_iter_[0], model.coef_.any(), model.intercept_.any()) == (1, False, False)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_tiny_weights_do_not_hide_the_gap(form):
    X, y = random_data(2000, 150)
    model = LogisticRegression(C=1e170).fit(form(X), y, np.full(len(y), 1e-170))
    found, least = (objective(X, y, theta) for theta in (parameters(model), optimum(X, y)))
    assert found / least - 1 <= model.dual_gap_ + 1e-14 <= 1e-6
