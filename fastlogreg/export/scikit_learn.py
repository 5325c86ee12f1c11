"""A model as scikit-learn's own estimators, all of which skl2onnx can convert."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Binarizer, OneHotEncoder

from fastlogreg.data import cells
from fastlogreg.data.readers.in_memory import Table, as_arrow
from fastlogreg.data.schema.columns import Category, Number
from fastlogreg.data.schema.spellings import value_keys
from fastlogreg.export.checks import schema_of

HUGE, NO_CODE = 2.0**126, -(2.0**60)  # mark gaps: float32 holds both, and int64 the second
NO_TEXT = " (new level) "  # which is no level, since they are trimmed


def to_sklearn(model: Any, X: Any = None) -> Any:
    """A fitted `sklearn.linear_model.LogisticRegression`; for a table, behind a `Pipeline`.

    scikit-learn matches text exactly, so it is given the levels as training spelled them, with any
    spaces around them and any "?" for a gap. A table passed as X adds its own spellings.

    >>> import fastlogreg
    >>> model = fastlogreg.LogisticRegression().fit([[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1])
    >>> to_sklearn(model).predict_proba([[1.5]]).round(3).tolist()
    [[0.5, 0.5]]
    """
    schema = schema_of(model)
    if model.has_offset_ or schema.formula:
        what = "An offset" if model.has_offset_ else "A formula"
        raise ValueError(f"{what} cannot be exported: scikit-learn has none. Try to_sql.")
    if dates := [column.name for column in schema.numbers if column.unit]:
        raise ValueError(f"Column {dates[0]!r} cannot be exported: scikit-learn reads no dates.")
    linear = LogisticRegression()
    linear.classes_, linear.n_iter_ = model.classes_.copy(), model.n_iter_.copy()
    linear.coef_, linear.intercept_ = model.coef_.copy(), model.intercept_.copy()
    is_numeric = len(schema.numbers) == len(schema.columns)
    if is_numeric and (model.missing == "error" or schema is not model._schema):
        names = "n_features_in_", "feature_names_in_"
        vars(linear).update({name: vars(model)[name] for name in names if name in vars(model)})
        return linear

    steps, weights, row = [], [], {}
    for name, column in schema.by_name.items():
        own = model.coef_[:, schema.spans[name]]
        if isinstance(column, Category):
            own = np.insert(own, [0] * column.has_reference, 0, axis=1)
            if_new = own @ column.shares if column.shares else np.zeros(len(own))
            if column.has_pool:
                if_new = own[:, -1]
                column = replace(column, levels=column.levels[:-1], has_pool=False)
            linear.intercept_ += if_new  # a new level gets no indicator
            encoder, places, row[name] = encoder_for(column, X)
            own, made = own[:, places] - if_new[:, None], [encoder]
        else:
            row[name], made = 0.0, fillers_for(column, model.missing != "error")
        steps += [(step, name) for step in made]
        weights.append(own)
    linear.coef_ = np.hstack(weights)
    linear.n_features_in_ = linear.coef_.shape[1]
    return Pipeline([("columns", fitted_columns(steps, row)), ("model", linear)])


def fitted_columns(steps: list[tuple[Any, str]], row: dict[str, Any]) -> ColumnTransformer:
    """Each step knows all that it needs, so one made-up row fits it."""
    import pandas

    table, names = pandas.DataFrame([row]), list(row)
    is_array = names == [f"x{j}" for j in range(len(names))]
    named = [
        (f"step{j}", step, [names.index(name) if is_array else name])
        for j, (step, name) in enumerate(steps)
    ]
    columns = ColumnTransformer(named).fit(table.to_numpy() if is_array else table)
    for _, step, _ in columns.transformers_:
        if isinstance(first := step[0] if isinstance(step, Pipeline) else step, SimpleImputer):
            first.statistics_[:] = first.fill_value
    return columns


def filler(value: Any) -> SimpleImputer:
    """It is given its value after the fit, since the strategy "constant" would refuse integers."""
    return SimpleImputer(fill_value=value)


def fillers_for(column: Number, fills: bool) -> list[Any]:
    """A step for each term. skl2onnx has no converter for `MissingIndicator`."""
    marker = make_pipeline(filler(HUGE), Binarizer(threshold=HUGE / 2))
    return [filler(column.mean) if fills else "passthrough", marker][: column.width]


def encoder_for(column: Category, X: Any) -> tuple[Any, np.ndarray, Any]:
    """And the level of each of its indicators, and a value that it takes."""
    has_gaps, count = "" in column.levels, len(column.levels) - ("" in column.levels)
    numbers = cells.plain_numbers(value_keys(column.index.levels[:count]))
    is_numeric = (abs(numbers) < 2**53).all() and len(set(numbers)) == count > 0
    if is_numeric and not cells.has_leading_zeros(column.index.levels):
        numbers = np.append(numbers, [NO_CODE] * has_gaps)
        encoder = one_hot([2 * NO_CODE, *np.sort(numbers)])
        return make_pipeline(filler(NO_CODE), encoder), np.argsort(numbers), numbers[0]
    seen = [*(column.spellings or ())]
    if X is not None:
        seen += as_arrow(column.name, Table(X, None)[column.name]).unique().to_pylist()
    elif column.spellings is None:
        raise ValueError(
            f"Column {column.name!r} had too many spellings, such as with spaces around its "
            "levels, for the model to keep, and scikit-learn matches text exactly. Pass a table "
            "that spells them as your rows will, as X."
        )
    texts = list(column.levels)
    texts += sorted({text for text in seen if isinstance(text, str)} - {*texts})
    places = column.places_of(texts)
    known = [text for text, place in zip(texts, places, strict=True) if place >= 0]
    encoder = one_hot([NO_TEXT, *known, *[None, np.nan] * has_gaps])
    return encoder, np.array([*places[places >= 0], *[count, count] * has_gaps]), known[0]


def one_hot(categories: list[Any]) -> OneHotEncoder:
    """The first category is made up. Only an encoder that drops one warns of new levels."""
    return OneHotEncoder(categories=[categories], drop="first", handle_unknown="ignore")
