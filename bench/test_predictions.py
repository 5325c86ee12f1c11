"""Predictions from the same coefficients, by us and by scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model

import fastlogreg
from bench.problems import many_classes, text, two_classes

DATA = {
    "1,000,000 x 100": lambda: two_classes(1, 1_000_000, 100, 0.8),
    "1,000,000 x 10": lambda: two_classes(1, 1_000_000, 10, 0.5),
    "1,000,000 x 10, DataFrame": lambda: two_classes(1, 1_000_000, 10, 0.5),
    "200,000 x 100, 10 classes": lambda: many_classes(1, 200_000, 100, 10),
    "200,000 x 100,000, sparse": lambda: text(1, 200_000, 100_000),
    "1 x 100": lambda: two_classes(1, 1000, 100, 0.8),
    "1 x 100, DataFrame": lambda: two_classes(1, 1000, 100, 0.8),
}


@pytest.mark.parametrize("name", ["fastlogreg", "scikit-learn"])
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("data", DATA)
def test_prediction(benchmark, pytestconfig, data, method, name):
    if not pytestconfig.getoption("full") and not data.startswith("1 x"):
        pytest.skip("only with --full")
    X, y = DATA[data]()
    X = pd.DataFrame(X).add_prefix("x") if "DataFrame" in data else X
    ours = fastlogreg.LogisticRegression().fit(X[:1000], y[:1000])
    theirs = linear_model.LogisticRegression()
    vars(theirs).update({key: value for key, value in vars(ours).items() if key[-1] == "_"})
    X = X[:1] if data.startswith("1 x") else X
    predict = getattr(ours if name == "fastlogreg" else theirs, method)
    benchmark.group = benchmark.extra_info["job"] = f"`{method}`, {data}"
    answer = benchmark.pedantic(
        predict, (X,), rounds=10 if X.shape[0] > 1 else 500, warmup_rounds=1
    )
    np.testing.assert_allclose(answer, getattr(theirs, method)(X), 1e-9, 1e-12)
