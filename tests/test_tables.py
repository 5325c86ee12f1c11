"""Tables in Python: text columns, gaps, and the storage that keeps categories as codes."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_selection import RFE, SelectFromModel, SequentialFeatureSelector

from fastlogreg import (
    DataWarning,
    LogisticRegression,
    LogisticRegressionCV,
    SeparationWarning,
    logistic_path,
)
from fastlogreg.solvers import ladder, small
from tests.truth import assert_optimal, indicators, optimum, parameters, random_table, unpenalised

TABLE, Y = random_table(400)
FORMS = {
    "pandas": lambda table: table,
    "objects": lambda table: table.astype(object),
    "categories": lambda table: table.astype({"kind3": "category", "kind12": "category"}),
    "nullable": lambda table: table.convert_dtypes(),
    "sparse": lambda table: table.astype({"time": "Sparse[int]"}),
    "polars": pl.from_pandas,
    "polars categories": lambda t: pl.from_pandas(t).cast({"kind3": pl.Categorical}),
    "arrow": lambda t: pa.concat_tables(map(pa.Table.from_pandas, (t[:99], t[99:]))),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_gives_the_fit_of_its_indicators(form):
    X, table = indicators(TABLE), FORMS[form](TABLE)
    model = LogisticRegression().fit(table, Y)
    assert model.terms_ == list(X)
    assert list(model.feature_names_in_) == list(TABLE)
    np.testing.assert_allclose(parameters(model), optimum(X, Y), 1e-6, 1e-9)
    scores = X.to_numpy() @ model.coef_[0] + model.intercept_
    shuffled = FORMS[form](TABLE.assign(other="a").iloc[:, ::-1])
    for same in table, shuffled, TABLE.to_numpy():
        np.testing.assert_allclose(model.decision_function(same), scores, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("levels", [(3, 4), (3, 60)])
def test_without_a_penalty_the_first_level_is_the_reference(classes, levels):
    table, y = random_table(3000, levels, classes)
    X = indicators(table, drop_first=True)
    ours, plain = (unpenalised().fit(data, y).summary(data, y, robust=True) for data in (table, X))
    assert ours.terms == plain.terms
    np.testing.assert_allclose([ours.coef, ours.std_err], [plain.coef, plain.std_err], 1e-6)


def test_without_an_intercept_one_category_keeps_every_level():
    model = unpenalised(fit_intercept=False).fit(TABLE[["kind3", "kind12"]], Y)
    assert (len(model.terms_), model.aliased_) == (3 + 11, [])


def test_spelling_cannot_change_a_prediction_and_a_new_level_adds_nothing():
    model, renamed = LogisticRegression().fit(TABLE, Y), TABLE.replace("k0000", "z")
    scores = model.decision_function(TABLE)
    np.testing.assert_allclose(
        LogisticRegression().fit(renamed, Y).decision_function(renamed), scores, atol=1e-8
    )
    own = indicators(TABLE).filter(like="kind3=") @ pd.Series(model.coef_[0], model.terms_).filter(
        like="kind3="
    )
    with pytest.warns(DataWarning, match="'kind3' has a level unseen in training in 400 rows"):
        new = model.decision_function(TABLE.assign(kind3="new"))
    np.testing.assert_allclose(new, scores - own, atol=1e-9)


@settings(max_examples=12)
@given(
    st.sampled_from([(400,), (5, 300, 500), (200, 201, 202)]),
    st.sampled_from([2, 3]),
    st.sampled_from([0.01, 1, 100]),
    st.booleans(),
    st.booleans(),
)
def test_many_levels_reach_the_optimum(levels, classes, C, fit_intercept, is_nested):
    table, y = random_table(12_000, levels, classes)
    table["time"] = (table["time"] - 1.7e9) / 1e3
    if is_nested:
        table["region"] = table[f"kind{levels[-1]}"].str[:-1]
    weights = np.arange(len(y)) % 3
    model = LogisticRegression(C=C, fit_intercept=fit_intercept).fit(table, y, weights)
    X = indicators(table[weights > 0]).reindex(columns=model.terms_).to_numpy()
    X, y, weights = sparse.csr_array(X), y[weights > 0], weights[weights > 0]
    best = LogisticRegression(C=C, fit_intercept=fit_intercept, tol=1e-7).fit(X, y, weights)

    def objective(fit):
        probe = LogisticRegression()
        vars(probe).update(vars(best), coef_=fit.coef_, intercept_=fit.intercept_)
        losses = -probe.predict_log_proba(X)[np.arange(len(y)), y]
        return C * losses @ weights + np.sum(fit.coef_**2) / 2

    assert model.converged_
    assert objective(model) == pytest.approx(objective(best), rel=1e-6)


def test_the_model_for_large_categories_gets_there_alone(monkeypatch):
    monkeypatch.setattr(small, "MOST_PASS_TIME", {False: 0})
    monkeypatch.setattr(ladder, "MOST_FACTORED", 0)
    table, y = random_table(2000, (4, 150, 200))
    model = LogisticRegression().fit(table, y)
    assert_optimal(model, indicators(table).to_numpy(), y)
    assert len(model.loss_history_) < 25


@pytest.mark.parametrize("levels", [(3, 12), (3, 200)])
def test_l1_and_options_that_are_given_per_column(levels):
    table, y = random_table(3000, levels)
    X, options = indicators(table), {"C": 0.3, "l1_ratio": 0.7}
    factors, upper = (
        pd.Series([0, 1, 3, 1], table.columns),
        pd.Series([9, 0.2, 9, 9], table.columns),
    )
    owners = [term.split("=")[0] for term in X]
    ours = LogisticRegression(penalty_factor=factors, bounds=(None, upper), **options).fit(table, y)
    plain = LogisticRegression(
        penalty_factor=factors[owners], bounds=(None, upper[owners]), **options
    ).fit(X, y)
    assert ours.loss_history_[-1] == pytest.approx(plain.loss_history_[-1], rel=1e-6)
    assert 0 < np.count_nonzero(ours.coef_) < X.shape[1]


def test_paths_and_cross_validation_take_tables():
    assert logistic_path(TABLE, Y, Cs=3).names == list(indicators(TABLE))
    ours, plain = (LogisticRegressionCV(Cs=3).fit(X, Y) for X in (TABLE, indicators(TABLE)))
    np.testing.assert_allclose(ours.scores_, plain.scores_, 1e-6)
    np.testing.assert_equal(ours.predict(TABLE), plain.predict(indicators(TABLE)))


@pytest.mark.parametrize("form", ["pandas", "polars", "arrow"])
def test_arguments_may_name_columns(form):
    weights, offset = 1 + np.arange(400) % 3, np.linspace(-1, 1, 400)
    table = FORMS[form](TABLE.assign(y=Y, w=weights, o=offset))
    named = LogisticRegression().fit(table, "y", "w", offset="o")
    plain = LogisticRegression().fit(TABLE, Y, weights, offset=offset)
    np.testing.assert_equal(
        named.predict_proba(table, offset="o"), plain.predict_proba(TABLE, offset=offset)
    )
    assert named.score(table, "y", "w", offset="o") == pytest.approx(
        plain.score(TABLE, Y, weights, offset=offset)
    )


@pytest.mark.parametrize("as_array", [False, True])
def test_missing_numbers_are_filled_only_on_request(as_array):
    table, weights = (
        TABLE[["age", "time"] if as_array else TABLE.columns].copy(),
        np.arange(400) % 4,
    )
    table.loc[5::7, "age"] = np.nan
    X = table.to_numpy() if as_array else table
    with pytest.raises(ValueError, match=r"(?i)row 5.*NaN|NaN at row 5"):
        LogisticRegression().fit(X, Y)
    is_gap = table["age"].isna()
    filled = table.fillna({"age": np.average(table["age"][~is_gap], weights=weights[~is_gap])})
    filled.insert(1, "gap", 1.0 * is_gap)
    model = LogisticRegression(missing="mean").fit(X, Y, weights)
    np.testing.assert_allclose(
        parameters(model), optimum(indicators(filled), Y, weights=weights), 1e-6
    )
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize(
    ("values", "terms"),
    [
        (["b", None, " a", "?"], ["c=a", "c=b", "c=(missing)"]),
        (["NA", "DE", None, "US"], ["c=DE", "c=NA", "c=US", "c=(missing)"]),
        (["10", "9", "9", "02"], ["c=02", "c=9", "c=10"]),
        (["1.5", "2", "3", "4"], ["c"]),
        (pd.cut([1, 7, 2, 8], [0, 5, 10]), ["c=(0, 5]", "c=(5, 10]"]),
        (["a", 1, "b", np.nan], ["c=1", "c=a", "c=b", "c=(missing)"]),
        (pd.Categorical([10.0, 2.0, 2.5, None]), ["c=2", "c=2.5", "c=10", "c=(missing)"]),
        (pd.Categorical(["a", "b", "a", "b"], ["b", "unused", "a"]), ["c=b", "c=a"]),
    ],
)
def test_what_a_column_becomes(values, terms):
    table = pd.DataFrame({"c": values})
    model = LogisticRegression().fit(table, [0, 1, 0, 1])
    assert model.terms_ == terms
    assert len(np.unique(model.decision_function(table))) > 1


def test_identifiers_are_left_out_with_a_warning_unless_they_are_categories():
    table = TABLE.assign(name=[f"n{row}" for row in range(400)])
    with pytest.warns(UserWarning, match="Left out 'name'"):
        assert LogisticRegression().fit(table, Y).predict(TABLE).shape == (400,)
    assert "name=n7" in LogisticRegression().fit(table.astype({"name": "category"}), Y).terms_


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(age=["12.5"] * 399 + ["old"]), "Row 399 has 'old', not a number"),
        (TABLE.assign(age=[1] * 399 + [np.inf]), "Row 399 has infinity"),
        (TABLE.assign(tags=[[1]] * 400), "neither numbers nor text"),
        (TABLE.rename(columns={"time": "age"}), "more than once"),
        (TABLE[:0], "no rows"),
        (TABLE[:9], "one value per row"),
    ],
)
def test_bad_tables_are_named(table, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression().fit(table, Y)


def test_prediction_needs_the_columns_and_their_numbers():
    model = LogisticRegression().fit(TABLE, Y)
    with pytest.raises(ValueError, match="no column 'age'"):
        model.predict(TABLE.drop(columns="age"))
    with pytest.raises(ValueError, match="Row 0 has no value"):
        model.predict(TABLE.assign(age=np.nan))


def test_everything_with_an_entry_per_term_is_in_the_tables_order():
    table, y = random_table(600, (3,))
    X, options = indicators(table, drop_first=True), {"warm_start": True}
    model, plain = unpenalised(**options).fit(table, y), unpenalised().fit(X, y)
    assert model.terms_ == ["age", "kind3=k0001", "kind3=k0002", "time"]
    np.testing.assert_allclose(model.coef_, plain.coef_, 1e-6)
    assert len(model.fit(table, y).loss_history_) == 1
    np.testing.assert_allclose(
        model.predict_proba(sparse.csr_array(X)), plain.predict_proba(X), 1e-6
    )
    ours, theirs = (
        logistic_path(data, y, Cs=[1], l1_ratio=0) for data in (table, indicators(table))
    )
    np.testing.assert_allclose(ours.coef, theirs.coef, 1e-5)
    with pytest.warns(SeparationWarning, match="by 'leak':"):
        unpenalised().fit(table.assign(leak=y), y)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_of_collinear_terms_the_later_in_the_table_is_left_out(classes, fit_intercept):
    table, y = random_table(600, (3,), classes)
    table = table[["kind3", "age"]]
    wide = table.assign(rank=1e3 * table["kind3"].str[-1].astype(int), same=table["kind3"])
    model, plain = (unpenalised(fit_intercept=fit_intercept).fit(X, y) for X in (wide, table))
    ours, theirs = model.summary(wide, y), plain.summary(table, y)
    assert model.aliased_ == ours.aliased == ["rank", "same=k0001", "same=k0002"]
    np.testing.assert_allclose(model.coef_[:, :-3], plain.coef_, 1e-6)
    np.testing.assert_allclose(ours.std_err[..., :-3], theirs.std_err, 1e-6)


def test_selectors_are_right_or_give_the_reason():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], 300), "class": rng.normal(size=300)})
    table["fare"] = rng.normal(size=300)
    y = (table["sex"] == "f") ^ (rng.random(300) < 0.1)
    selector = SelectFromModel(unpenalised(), max_features=1)
    assert list(selector.fit(table, y).get_feature_names_out()) == ["sex"]
    selector.set_params(estimator=LogisticRegression())
    assert list(selector.fit(table, y).get_feature_names_out()) == ["sex"]
    with pytest.raises(AttributeError, match=r"not the columns of X.*feature_importances_"):
        selector.set_params(importance_getter="coef_").fit(table, y).get_support()

    X, model = (
        np.c_[table[["class", "fare"]], table["sex"] == "f"],
        LogisticRegression(missing="mean"),
    )
    X[::9, 0] = np.nan
    for selector in (
        RFE(model),
        SequentialFeatureSelector(model, n_features_to_select=1, cv=2),
    ):
        np.testing.assert_equal(selector.fit(X, y).transform(X), X[:, 2:])


@pytest.mark.parametrize("form", ["pandas", "polars", "arrow", "array"])
def test_rows_with_gaps_can_be_dropped(form):
    table = TABLE.assign(y=Y * 1.0, w=1.0 + np.arange(400) % 3)
    table = table[["age", "time", "y", "w"]] if form == "array" else table
    for row, name in enumerate(table.columns.drop("time")):
        table.loc[row::50, name] = None
    complete, groups = table.dropna(), np.arange(400) // 10
    data = (FORMS[form](table), "y", "w") if form != "array" else None
    data = data or (table.to_numpy()[:, :2], list(table["y"]), table["w"])
    with pytest.warns(DataWarning, match="Left out 8 rows with no"):
        model = unpenalised(missing="drop").fit(*data)
    plain = unpenalised().fit(complete, "y", "w")
    np.testing.assert_allclose(parameters(model), parameters(plain))
    np.testing.assert_allclose(
        model.summary(*data, clusters=groups).std_err,
        plain.summary(complete, "y", "w", clusters=groups[complete.index]).std_err,
    )
    with pytest.warns(DataWarning, match="never in training|unseen"):
        assert len(model.predict(data[0])) == 400
    with pytest.warns(DataWarning), pytest.raises(ValueError, match="cv lists rows by number"):
        LogisticRegressionCV(missing="drop", cv=[(range(99), range(99, 200))]).fit(*data)


def test_arrow_streams_and_small_codes():
    names = [f"k{number:03}" for number in range(200)]
    halves = (
        pa.DictionaryArray.from_arrays(np.arange(100, dtype="i1"), names[at::2]) for at in (0, 1)
    )
    table = pa.table({"kind": pa.chunked_array(halves), "y": np.arange(200) // 100})
    model = LogisticRegression().fit(table.to_reader(), "y")
    assert model.terms_ == [f"kind={name}" for name in names]
    assert model.score(table.to_reader(), "y") == 1


@pytest.mark.parametrize(
    "wrap", [list, pd.Series, pl.Series, lambda texts: pa.chunked_array([texts])]
)
def test_free_text_is_not_a_table(wrap):
    with pytest.raises(ValueError, match="vectorise"):
        LogisticRegression().fit(wrap(["a fine film", "dull"]), [1, 0])
