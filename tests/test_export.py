"""Exported models give the same probabilities in SQLite, DuckDB, scikit-learn and ONNX."""

import pickle
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType

from fastlogreg import LogisticRegression, LogisticRegressionCV, load, save, to_sklearn, to_sql
from fastlogreg.data.formula.expressions import FUNCTIONS, OPERATORS
from fastlogreg.export.sql import TEMPLATES
from tests.truth import random_data, trial, unpenalised

pytestmark = pytest.mark.filterwarnings("ignore::fastlogreg.DataWarning")
TABLE = trial(400)
GAPS = TABLE.assign(
    age=TABLE.age.mask(TABLE.hour < 3),
    arm=TABLE.arm.mask(TABLE.hour > 20),
    site=TABLE.site.mask(TABLE.hour % 7 == 0).astype("category"),
    smokes=pd.Categorical(TABLE.hour % 2 == 0),
)
NEW = GAPS.assign(
    dose=TABLE.dose.mask(TABLE.hour == 5),
    arm=GAPS.arm.mask(TABLE.hour == 6, "new"),
    sex=TABLE.sex.mask(TABLE.hour == 7),
    site=GAPS.site.astype(float).mask(TABLE.hour == 8, 9),
    smokes=GAPS.smokes.astype(bool),
)


def in_database(database, sql, table):
    if database == "duckdb":
        with duckdb.connect() as connection:
            connection.register("t", table)
            found = connection.execute(f"SELECT {sql} FROM t").fetchall()
    else:
        with closing(sqlite3.connect(":memory:")) as connection:
            table.to_sql("t", connection, index=False)
            found = connection.execute(f"SELECT {sql} FROM t").fetchall()
    return np.array(found, float)[:, 0]


def assert_same_in_sql(model, table, dialects=(False, True), **offset):
    expected = model.predict_proba(table, **offset)[:, 1]
    for database in "sqlite", "duckdb":
        for is_named in dialects:
            found = in_database(database, to_sql(model, database if is_named else None), table)
            np.testing.assert_allclose(found, expected, 1e-8, 1e-12)


@pytest.mark.parametrize(
    "model",
    [
        unpenalised(missing="mean"),
        LogisticRegression(missing="drop", l1_ratio=1, C=0.1),
        LogisticRegressionCV(missing="mean", Cs=2, cv=2),
        unpenalised(
            missing="mean", formula="y ~ dose * arm * sex + C(site):smokes + bs(age, df=5):sex"
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::fastlogreg.SeparationWarning")
def test_sql_handles_gaps_and_new_levels(model):
    assert_same_in_sql(model.fit(GAPS, "y"), NEW)


def test_sql_matches_levels_that_databases_write_with_an_exponent():
    table = TABLE.assign(dose=np.resize([1e-5, 2.5e-7, 1e-3, 1e21], len(TABLE)))
    assert_same_in_sql(unpenalised(formula="y ~ C(dose)").fit(table), table)


def test_sql_has_every_function_of_a_formula():
    assert TEMPLATES.keys() == FUNCTIONS.keys() | OPERATORS.keys()
    formula = """y ~ log(dose) + log1p(hour) + log2(age) + log10(age + 1) + exp(-dose) + sqrt(age)
        + sin(hour) + cos(hour) + abs(age - 50) + floor(dose) + minimum(age, 40) + maximum(dose, 2)
        + I(hour / site - -2) + I((hour - 9) % 5) + I((dose - 2) ** 3 * 2) + C((hour - 9) // 6):sex
        + I((age < 30) | (age >= 70)) + I((hour <= 9) & (hour > 3) & (hour != 5)) + I(site == 2)
        + I((age > 40) / (1 + (hour > 3))) + I(arm == 'low'):scale(age) + exp(center(dose))
        + poly(dose, 2):ns(age, df=2) + cr(hour, df=3) + bs(`body mass`, df=4, degree=1)"""
    model = LogisticRegression(formula=formula, standardize=True).fit(TABLE)
    wider = TABLE.assign(hour=TABLE.hour * 2, age=TABLE.age * 1.2 - 10)
    assert_same_in_sql(model, pd.concat([TABLE, wider]))


def test_levels_match_in_sql_as_in_python():
    table = pd.DataFrame(
        {
            "city": ["Oslo", "ÉCOLE", "a", "A", "?"],
            "code": ["01001", "7", "0.50", "true", "x"],
            "land": ["NA", "ZA", "US", "DE", ""],
        }
    ).astype("category")
    model = LogisticRegression(C=100).fit(pd.concat([table] * 2), [0, 1, 0, 1, 1, 0, 0, 1, 1, 1])
    others = {
        "city": [" OSLO ", "école", "N/A", None, "B"],
        "code": [1001, 7, 0.5, 1, 3],
        "land": ["NA", "na", "za", None, "null"],
    }
    for rows in table.astype(str), pd.DataFrame(others):
        assert_same_in_sql(model, rows)


def test_sql_knows_the_spellings_that_it_cannot_tidy():
    table = pd.DataFrame({"job": ["\tcook", " cafe\u0301", "a\xa0b ", "pilot"] * 2})
    assert_same_in_sql(LogisticRegression().fit(table, [0, 1, 1, 0, 0, 1, 0, 1]), table)


@pytest.mark.parametrize("options", [{}, {"min_count": 2}], ids=str)
def test_a_third_letter_case_is_neither_of_two_levels(options):
    table = pd.DataFrame({"city": ["OSLO", "oslo", "Rome"] * 2 + ["Oslo"] * len(options)})
    model = LogisticRegression(**options).fit(table, [0, 1, 1, 0, 1, 0, 0][: len(table)])
    assert_same_in_sql(model, pd.DataFrame({"city": ["OSLO", " oslo", "Oslo", "ROME"]}))


TEXTS = st.text("'\"`\\;-/*%?{}:$ \nab)", min_size=1, max_size=6).map(lambda text: f"a{text}z")


@settings(max_examples=15)
@given(st.lists(TEXTS, min_size=2, max_size=2, unique=True))
def test_names_and_levels_stay_text(texts):
    table = pd.DataFrame({texts[0]: texts * 2, texts[1]: [1.0, 2, 3, 5]})
    assert_same_in_sql(LogisticRegression().fit(table, [0, 1, 0, 1]), table)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_and_an_offset(zone):
    times = pd.Timestamp("2024-01-31", tz=zone) + pd.to_timedelta(TABLE.age, "D").dt.round("s")
    table = TABLE[["y", "dose"]].assign(
        at=times.mask(TABLE.hour == 0), day=times[::-1].dt.date.values
    )
    model = unpenalised(missing="mean").fit(table, "y", offset="dose")
    assert_same_in_sql(model, table, dialects=[True], offset="dose")
    with pytest.raises(ValueError, match=r"'at' has dates.*dialect='sqlite'"):
        to_sql(model)


def test_thousands_of_terms_and_extreme_scores():
    X, y = random_data(20, 1500)
    table = pd.DataFrame(X * np.r_[1e6, np.ones(19)][:, None]).add_prefix("x")
    model = LogisticRegression().fit(table[1:], y[1:])
    assert_same_in_sql(model, table, dialects=[False])


def test_sqlite_never_takes_text_for_zero():
    rows = pd.DataFrame({"dose": ["1.5", " ", "NA", "$1,200"]})
    model = LogisticRegression(missing="mean").fit(TABLE[["dose"]], TABLE.y)
    expected = np.append(model.predict_proba(rows[:3])[:, 1], np.nan)
    np.testing.assert_allclose(in_database("sqlite", to_sql(model), rows), expected)
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_database("sqlite", to_sql(model, "sqlite"), TABLE[["age"]])


def in_onnx(exported, types, inputs):
    graph = to_onnx(exported, initial_types=types, options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return session.run(None, inputs)[1]


@pytest.mark.parametrize("classes", [2, 3])
def test_plain_numbers_give_a_plain_estimator(classes):
    X, y = random_data(100, 3, classes)
    for rows in X, sparse.csr_array(X), pd.DataFrame(X).add_prefix("c"):
        model = LogisticRegression().fit(rows, np.take(["a", "b", "c"], y))
        exported = to_sklearn(model)
        np.testing.assert_allclose(exported.predict_proba(rows), model.predict_proba(rows))
        np.testing.assert_equal(exported.predict(rows), model.predict(rows))
    found = in_onnx(exported, [("X", FloatTensorType([None, 3]))], {"X": np.float32(X)})
    np.testing.assert_allclose(found, model.predict_proba(rows), 0, 1e-5)
    X[::5, 1] = np.nan
    model = LogisticRegression(missing="mean").fit(X, y)
    np.testing.assert_allclose(to_sklearn(model).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(("C", "classes"), [(1, 2), (np.inf, 2), (1, 3)])
def test_a_table_gives_a_pipeline_that_onnx_runs(C, classes):
    table = GAPS.drop(columns=["y", "body mass"])
    model = LogisticRegression(C=C, missing="mean").fit(
        table, TABLE.y + (classes > 2) * (TABLE.dose > 2)
    )
    exported, expected = to_sklearn(model), model.predict_proba(NEW)
    assert b"fastlogreg" not in pickle.dumps(exported)
    with pytest.warns(UserWarning, match="unknown categories"):
        np.testing.assert_allclose(exported.predict_proba(NEW), expected)
    np.testing.assert_allclose(exported.predict_proba(GAPS), model.predict_proba(GAPS))
    texts = "arm", "sex"
    types = [(n, (StringTensorType if n in texts else FloatTensorType)([None, 1])) for n in table]
    inputs = {
        n: NEW[[n]].fillna("").to_numpy() if n in texts else np.float32(NEW[[n]]) for n in table
    }
    np.testing.assert_allclose(in_onnx(exported, types, inputs), expected, 0, 1e-5)


@pytest.mark.parametrize("options", [{}, {"C": np.inf}, {"min_count": 3}], ids=str)
@pytest.mark.filterwarnings("ignore:Found unknown categories")  # those that were pooled
@pytest.mark.parametrize("is_file", [False, True])
def test_the_spellings_of_training_go_along(tmp_path, options, is_file):
    jobs = [" cook", " ?", " pilot", "cook ", "?", "cafe\u0301", "7.0", "a\xa0b"] * 4
    table = pd.DataFrame({"job": [*jobs, "COOK", "COOK", " rare", " rare"]})
    table["y"] = [1] * 8 + [0] * 8 + [0, 1, 1] * 5 + [0, 1, 0, 1, 0]
    table.to_csv(path := tmp_path / "jobs.csv", index=False)
    save(LogisticRegression(**options).fit(path if is_file else table, "y"), tmp_path / "m.json")
    model, later = load(tmp_path / "m.json"), pd.DataFrame({"job": ["pilot  ", "PILOT"]})
    np.testing.assert_allclose(to_sklearn(model).predict_proba(table), model.predict_proba(table))
    np.testing.assert_allclose(
        to_sklearn(model, later).predict_proba(later), model.predict_proba(later)
    )
    assert (" rare" in (tmp_path / "m.json").read_text()) == ("min_count" not in options)


def test_too_many_spellings_need_the_table():
    table = pd.DataFrame({"job": [f"\xa0job{n % 1200}\t" for n in range(3600)]})
    model = LogisticRegression().fit(table, np.arange(3600) % 7 < 3)
    with pytest.raises(ValueError, match=r"'job' had too many spellings.*as X"):
        to_sklearn(model)
    assert_same_in_sql(model, table)
    np.testing.assert_allclose(
        to_sklearn(model, table).predict_proba(table), model.predict_proba(table)
    )


def test_what_cannot_be_exported_is_named():
    y, days = [0, 1, 0, 1], ["2024-01-01", "2024-01-02"] * 2
    for exports, model, message in [
        ((to_sql, to_sklearn), ({"rate": ["1%", "2%", "3%", "5%"]}, y), "'rate'.*unit '%'"),
        ((to_sql, to_sklearn), ({"day": pd.Categorical(days)}, y), "'day'.*levels are dates"),
        ((to_sklearn,), ({"day": days}, y), "'day'.*reads no dates"),
        ((to_sql,), ({"x": y}, [0, 1, 2, 2]), "has 3 classes"),
        ((to_sql,), ({"x": ["a", "b\0"] * 2}, y), "NUL"),
    ]:
        for export in exports:
            with pytest.raises(ValueError, match=message):
                export(LogisticRegression().fit(*model))
    for export in to_sql, to_sklearn:
        with pytest.raises(ValueError, match="offset cannot be exported"):
            export(LogisticRegression().fit({"x": y}, y, offset=y))
    with pytest.raises(ValueError, match="formula cannot be exported"):
        to_sklearn(LogisticRegression(formula="y ~ dose").fit(TABLE))
