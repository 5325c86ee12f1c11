import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.model_selection import KFold

from fastlogreg import LogisticRegression, LogisticRegressionCV, load, save
from tests.truth import random_data, random_table, unpenalised

STORED = Path(__file__).parent / "models"
TABLE, Y = random_table(200)
X3, Y3 = random_data(100, 2, classes=3)
CASES = {
    "table": (
        unpenalised(missing="mean"),
        TABLE.mask(np.eye(9, 4, dtype=bool)[np.arange(200) % 9]),
        np.take(["é", "b"], Y),
    ),
    "options": (
        LogisticRegression(
            l1_ratio=0.5, bounds=(-np.inf, np.array([1, np.inf])), class_weight={0: 2}
        ),
        X3,
        Y3,
    ),
    "numbered columns": (LogisticRegression(), pd.DataFrame(X3), pd.Series(Y3 > 0)),
    "cross-validated": (
        LogisticRegressionCV(Cs=2),
        pd.DataFrame(X3).add_prefix("c"),
        pd.Series(Y3).astype(str),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back_whole(tmp_path, case):
    model, X, y = CASES[case]
    save(model.fit(X, y), tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert type(loaded) is type(model)
    np.testing.assert_equal(vars(loaded), vars(model))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    np.testing.assert_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_version_1_opens():
    """Fitted without a penalty to cells of 2 in 10 and 8 in 10, and a gap with 5 in 10."""
    model = load(STORED / "version-1-table.json")
    table = pd.DataFrame({"dose": [0, 1, np.nan, 0], "arm": ["a", "a", "a", "b"]})
    np.testing.assert_allclose(model.predict_proba(table)[:, 1], [0.2, 0.8, 0.5, 0.6])
    assert (model.C, list(model.classes_)) == (np.inf, ["no", "yes"])

    model = load(STORED / "version-1-libsvm.json")
    assert (model.terms_, model.cv, model.scores_.shape) == (["x1", "x2"], 2, (2, 1, 10))
    assert expit(model.intercept_) == pytest.approx(0.5)


@given(st.data())
def test_damage_is_noticed_or_harmless(tmp_path, data):
    whole = (STORED / "version-1-table.json").read_bytes()
    at, length = data.draw(st.integers(0, len(whole))), data.draw(st.sampled_from([0, 1, 5, 9999]))
    noise = data.draw(st.binary(max_size=1) | st.sampled_from([b"7", b'"', b"-"]))
    (tmp_path / "model.json").write_bytes(whole[:at] + noise + whole[at + length :])
    try:
        outcome = vars(load(tmp_path / "model.json"))
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert any(cause in outcome for cause in ("damaged", "not a fastlogreg model", "newer"))
    else:
        np.testing.assert_equal(outcome, vars(load(STORED / "version-1-table.json")))


def test_reformatting_is_harmless_and_a_newer_version_is_refused(tmp_path):
    document, path = json.loads((STORED / "version-1-table.json").read_text()), tmp_path / "m.json"
    path.write_text(json.dumps(document, indent=4, sort_keys=True))
    assert load(path).converged_
    path.write_text(json.dumps(document | {"version": 2}))
    with pytest.raises(ValueError, match="version 2, from a newer fastlogreg"):
        load(path)


def test_an_option_that_is_code_is_left_out_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="option cv"):
        save(LogisticRegressionCV(Cs=2, cv=KFold(2)).fit(X3, Y3), tmp_path / "model.json")
    assert load(tmp_path / "model.json").cv is None
