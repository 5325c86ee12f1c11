"""scikit-learn's calls, and its own tests of these two classes."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastlogreg import LogisticRegression, LogisticRegressionCV, load, save
from tests.truth import parameters, random_data, random_table

# Parts of the names of its tests that we fail on purpose. docs/coming-from.md says why.
DIFFERENCES = {
    "there are no solvers": "check_solver liblinear_ large_sparse fallback_to_lbfgs _iter _tags",
    "nothing is deprecated": "deprecated _warns",
    "contradictions are refused": "l1_ratio_non_elasticnet l1ratio_incompatible",
    "results are float64": "dtype_match",
    "absent": "sparsify callback refit legacy attribute on_folds cv_iris logistic_cv[",
    "rows are always weighted": "scores_differ_when_sample_weight",
    "every fold needs every class": "classes_missing",
    "other wording": "inconsistent_input test_nan without_enabling_metadata",
    "the grid is sorted": "mock_scorer",
    "private functions": "default_scorer proba_multinomial multinomial_score",
}
THEIR_TESTS = """
import sys, fastlogreg, pytest
from sklearn import linear_model
linear_model.LogisticRegression = fastlogreg.LogisticRegression
linear_model.LogisticRegressionCV = fastlogreg.LogisticRegressionCV
sys.exit(pytest.main(["--pyargs", "sklearn.linear_model.tests.test_logistic", *sys.argv[1:]]))
"""


@pytest.mark.skipif(not sklearn.__version__.startswith("1.10."), reason="the list is for 1.10")
def test_its_own_tests_pass(tmp_path):
    left_out = " or ".join(" ".join(DIFFERENCES.values()).split())
    options = ["-q", "--tb=line", "-p", "no:cacheprovider", "-k", f"not ({left_out})"]
    done = subprocess.run(
        [sys.executable, "-c", THEIR_TESTS, *options], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert int(done.stdout.rpartition(" passed")[0].split()[-1]) > 200


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"penalty": "l2", "C": 0.1}, {"C": 0.1}),
        ({"penalty": "l1", "solver": "liblinear", "C": 0.1}, {"l1_ratio": 1, "C": 0.1}),
        ({"penalty": "l1", "l1_ratio": None}, {"l1_ratio": 1}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None}, {"C": np.inf}),
    ],
)
def test_penalty_is_another_spelling(theirs, ours):
    table, y = random_table(300)
    model, same = (LogisticRegression(**options).fit(table, y) for options in (theirs, ours))
    np.testing.assert_equal(parameters(model), parameters(same))
    np.testing.assert_equal(model.summary(table, y).std_err, same.summary(table, y).std_err)


@pytest.mark.parametrize(("alpha", "C"), [(4, 0.25), (0, np.inf)])
def test_alpha_is_the_inverse_of_c(alpha, C, tmp_path):
    table, y = random_table(300)
    save(LogisticRegression(alpha=alpha).fit(table, y), tmp_path / "model.json")
    model, same = load(tmp_path / "model.json"), LogisticRegression(C=C).fit(table, y)
    np.testing.assert_equal(parameters(model), parameters(same))
    np.testing.assert_equal(model.summary(table, y).std_err, same.summary(table, y).std_err)


def test_its_parameters_can_be_passed_on():
    X, y = random_data(200, 4)
    theirs = linear_model.LogisticRegression(alpha=7, tol=1e-9).fit(X, y)
    ours = LogisticRegression(**theirs.get_params()).fit(X, y)
    np.testing.assert_allclose(parameters(ours), parameters(theirs), rtol=1e-5)


def test_alphas_are_scikit_learns():
    X, y = random_data(200, 4)
    options = {"alphas": [98, 49, 0.1], "scoring": "neg_log_loss", "tol": 1e-9}
    theirs = linear_model.LogisticRegressionCV(**options).fit(X, y)
    ours = LogisticRegressionCV(**options).fit(X, y)
    assert (ours.alpha_, *ours.alphas_) == (theirs.alpha_, *theirs.alphas_)
    np.testing.assert_allclose(ours.scores_, theirs.scores_, rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(alpha=2, C=2), "only one of them"),
        (LogisticRegression(alpha=-1), "alpha must be"),
        (LogisticRegressionCV(alphas=3, Cs=[1, 2]), "only one of them"),
        (LogisticRegressionCV(alphas=[1, np.inf]), "alpha must be"),
    ],
)
def test_a_bad_alpha_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*random_data(50, 2))


def test_a_tutorials_grid_search_runs():
    X, y = random_data(100, 3)
    grid = {"penalty": ["l1", "l2", None], "C": [0.01, 1]}
    with pytest.warns(UserWarning, match="will ignore the C"):
        search = GridSearchCV(LogisticRegression(solver="saga"), grid, cv=2).fit(X, y)
    scores = search.cv_results_["mean_test_score"]
    assert scores[2] == scores[5] > scores[0]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("classes", "fit_intercept"), [(2, True), (3, False)])
def test_the_folds_paths_and_a_functions_scores_are_scikit_learns(classes, fit_intercept):
    X, y = random_data(150, 4, classes)
    X, y, weights = sparse.csr_array(X), np.take(["a", "b", "c"], y), 1 + np.arange(150) % 3

    def scoring(model, X, y, sample_weight):
        loss = log_loss(y, model.predict_proba(X), sample_weight=sample_weight)
        return -loss - np.abs(model.coef_).sum() / 100

    options = {"Cs": [0.1, 1, 10], "cv": 3, "scoring": scoring, "fit_intercept": fit_intercept}
    options |= {"dual": False, "intercept_scaling": 1, "use_legacy_attributes": False}
    ours = LogisticRegressionCV(penalty="l2", **options).fit(X, y, weights)
    theirs = linear_model.LogisticRegressionCV(solver="newton-cholesky", tol=1e-12, **options)
    theirs.fit(X, y, weights)
    np.testing.assert_allclose(ours.coefs_paths_, theirs.coefs_paths_, 0, 1e-6, strict=True)
    np.testing.assert_allclose(ours.scores_, theirs.scores_, 1e-6)
    assert ours.score(X, y, weights) == pytest.approx(scoring(theirs, X, y, weights))


def test_a_function_gets_the_tables_own_rows():
    table, y = random_table(200)
    table["y"] = y

    def scoring(model, rows, y):
        assert isinstance(rows, pd.DataFrame)
        return -log_loss(y, model.predict_proba(rows))

    by_function, by_name = (
        LogisticRegressionCV(Cs=[0.1, 1], penalty="l1", scoring=s).fit(table, "y")
        for s in (scoring, None)
    )
    np.testing.assert_allclose(by_function.scores_, by_name.scores_)
    assert by_name.l1_ratio_ == 1


@pytest.mark.parametrize("is_routed", [False, True])
def test_groups_pass_through_a_pipeline(is_routed):
    (X, y), groups = random_data(90, 3), np.arange(90) % 7
    model = LogisticRegressionCV(Cs=2, cv=GroupKFold(3))
    expected = model.fit(StandardScaler().fit_transform(X), y, groups=groups).scores_
    with sklearn.config_context(enable_metadata_routing=is_routed):
        name = "groups" if is_routed else "logisticregressioncv__groups"
        pipeline = make_pipeline(StandardScaler(), sklearn.clone(model)).fit(X, y, **{name: groups})
    np.testing.assert_equal(pipeline[-1].scores_, expected)
