"""Any shape, type, layout and options, down to the smallest, against independent truth."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax

from fastlogreg import LogisticRegression, logistic_path
from tests.truth import assert_optimal, indicators, parameters, scores

FORMS = {
    "C order": lambda X: X,
    "Fortran order": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "integers": lambda X: X.astype(np.int16),
    "lists": np.ndarray.tolist,
    "CSR": sparse.csr_array,
    "CSC": sparse.csc_matrix,
    "DataFrame": pd.DataFrame,
    "categories": lambda X: pd.DataFrame(X).add_prefix("x").assign(c=pd.Categorical(X[:, 0])),
}


@st.composite
def problems(draw):
    classes = draw(st.sampled_from([2, 2, 3, 4]))
    m = classes + draw(st.sampled_from([0, 1, 2, 5, 30, 253, 1007]))
    n = draw(st.sampled_from([1, 2, 3, 4, 5, 8, 9, 17] + [105] * (m < 300)))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    X = 1.0 * rng.integers(-3, 4, (m, n)) * (rng.random((m, n)) < draw(st.sampled_from([0.03, 1])))
    y = np.append(np.arange(classes), rng.integers(classes, size=m - classes))
    weights = np.append(np.ones(classes), rng.integers(3, size=m - classes))
    given_X = FORMS[form := draw(st.sampled_from(list(FORMS)))](X)
    if form == "categories":
        levels = given_X["c"].cat.set_categories(np.unique(X[weights > 0, 0]))
        X = indicators(given_X.assign(c=levels)).to_numpy()
    return given_X, X, y, weights


@settings(max_examples=150)
@given(problems(), st.sampled_from([1e-3, 1, 1e3]), st.booleans())
def test_any_problem_reaches_its_optimum(problem, C, fit_intercept):
    given_X, X, y, weights = problem
    model = LogisticRegression(C=C, fit_intercept=fit_intercept).fit(given_X, y, weights)
    assert_optimal(model, X, y, weights)
    expected = softmax(scores(np.column_stack([np.ones(len(X)), X]), parameters(model)), axis=1)
    np.testing.assert_allclose(model.predict_proba(given_X), expected, 1e-9, 1e-12)


@given(problems(), st.sampled_from([0, 0.5, 1]))
def test_each_point_of_a_path_is_a_fit(problem, l1_ratio):
    given_X, X, y, weights = problem
    path = logistic_path(given_X, y, weights, Cs=[0.01, 0.1, 0.11, 0.12, 30], l1_ratio=l1_ratio)

    def objective(C, coef, intercept):
        Z = scores(np.column_stack([np.ones(len(X)), X]), np.column_stack([intercept, coef]))
        losses = np.logaddexp.reduce(Z, axis=1) - Z[np.arange(len(y)), y]
        return C * losses @ weights + np.sum((1 - l1_ratio) * coef**2 / 2 + l1_ratio * abs(coef))

    for C, *point in zip(path.Cs, path.coef, path.intercept, strict=True):
        alone = LogisticRegression(C=C, l1_ratio=l1_ratio, tol=1e-7).fit(X, y, weights)
        assert objective(C, *point) <= objective(C, alone.coef_, alone.intercept_) * (1 + 1e-6)
