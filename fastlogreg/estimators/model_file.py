"""Models as JSON. A file holds data only, so loading one runs no code of its author's."""

import json
import math
import os
import warnings
from dataclasses import MISSING, fields
from inspect import signature
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

import fastlogreg
from fastlogreg.data.formula import grammar
from fastlogreg.data.formula.design import Formula
from fastlogreg.data.formula.factors import Factor
from fastlogreg.data.schema.columns import Category, Features, LeftOut, Number, Schema
from fastlogreg.data.schema.levels import Levels
from fastlogreg.data.schema.target import Target
from fastlogreg.estimators import version_1
from fastlogreg.estimators.json_values import as_json, checksum, from_json
from fastlogreg.estimators.pruning import pruned
from fastlogreg.output.files import whole_file

FORMAT, VERSION = "fastlogreg model", 2
ESTIMATORS = "LogisticRegression", "LogisticRegressionCV"
KINDS = {"number": Number, "category": Category, "features": Features, "left out": LeftOut}
PRIVATE = {"column_labels": "_column_labels", "offset_column": "_offset_column"}


class NewerError(Exception):
    """The file is whole, but has something that this release does not know."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, with its options and schema. The file appears whole or not at all.

    >>> import pathlib, tempfile
    >>> model = fastlogreg.LogisticRegression().fit([[0.0], [1.0]], ["no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, pathlib.Path(folder, "model.json"))
    """
    if (estimator := type(model).__name__) not in ESTIMATORS:
        raise TypeError(f"save takes a {' or a '.join(ESTIMATORS)}, not a {estimator}.")
    check_is_fitted(model)
    model, options = pruned(model), {}
    for name, value in model.get_params(deep=False).items():
        try:
            options[name] = as_json(value)
        except TypeError:
            message = (
                f"The option {name} is an object, so it is not saved. Predictions are the same."
            )
            warnings.warn(message, stacklevel=2)
    schema, kinds = model._schema, {kind: name for name, kind in KINDS.items()}
    content = {
        "estimator": estimator,
        "options": options,
        "fitted": {name: as_json(value) for name, value in vars(model).items() if name[-1] == "_"},
        "columns": schema and [{"kind": kinds[type(c)], **fields_of(c)} for c in schema.columns],
        "target": schema and schema.target and fields_of(schema.target),
        "unnamed_columns": schema.unnamed_columns if schema else 0,
        **{name: as_json(getattr(model, attribute)) for name, attribute in PRIVATE.items()},
    }
    if schema and schema.formula:
        factors = list(map(fields_of, schema.formula.factors))
        content["formula"] = fields_of(schema.formula) | {"factors": factors}
    pieces: list[bytes] = []
    head = {"format": FORMAT, "version": VERSION, "checksum": checksum(content, pieces.append)}
    with whole_file(Path(path)) as file:  # one object, with the keys of both
        file.writelines([json.dumps(head)[:-1].encode(), b", ", pieces[0][1:], *pieces[1:], b"\n"])


def fields_of(record: Any) -> dict[str, Any]:
    """But for those at their defaults, so that a later release can add more with no migration."""
    values = ((field, getattr(record, field.name)) for field in fields(record))
    values = ((f, list(value) if isinstance(value, Levels) else value) for f, value in values)
    return {f.name: value for f, value in values if f.default is MISSING or value != f.default}


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save` wrote. Its predictions have the same bits.

    >>> load("tests/models/version-1-table.json").terms_
    ['dose', 'dose was missing', 'arm=b']
    """
    with open(path, "rb") as file:
        start = file.read(64)
        text = start + file.read() if b"{" in start else b""
    try:
        document = json.loads(
            text, parse_int=lambda digits: -0.0 if digits == "-0" else int(digits)
        )
    except ValueError, RecursionError:
        document = None
        if FORMAT.encode() in start:
            raise ValueError(f"{path} is damaged or cut off: it is not valid JSON.") from None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise ValueError(f"{path} is not a fastlogreg model.")
    version = document.pop("version", None)
    try:
        if isinstance(version, int) and version > VERSION:
            raise NewerError(f"format version {version}")
        expected = document.pop("checksum")
        if version == 1 and (is_whole := version_1.is_whole(document, expected)) is not False:
            if not is_whole:
                message = f"{path} had its numbers rewritten, so its checksum cannot be verified."
                warnings.warn(message, stacklevel=2)
            return restored(version_1.migrated(document))
        if version != VERSION or expected != checksum(document):
            raise ValueError("its checksum does not match")
        return restored(document)
    except NewerError as error:
        raise ValueError(
            f"{path} has {error}, from a newer fastlogreg. Upgrade this one."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged: {reason}.") from None


def restored(content: dict[str, Any]) -> Any:
    estimator = getattr(fastlogreg, ESTIMATORS[ESTIMATORS.index(content["estimator"])])
    model = built(estimator, {name: from_json(v) for name, v in content["options"].items()})
    if model.formula is not None:
        grammar.words_of(model.formula)
    fitted = {n: from_json(value) for n, value in content["fitted"].items() if n[-1] == "_"}
    vars(model).update({"dual_gap_": math.nan, "term_means_": None} | fitted)
    vars(model).update({attribute: from_json(content[name]) for name, attribute in PRIVATE.items()})
    if unknown := {column["kind"] for column in content["columns"] or ()} - KINDS.keys():
        raise NewerError(f"a column of the kind {min(unknown)!r}")
    columns = [built(KINDS[column.pop("kind")], column) for column in content["columns"] or ()]
    target = content["target"] and built(Target, content["target"])
    if formula := content.get("formula"):  # its expressions are checked as its width is found
        formula = built(
            Formula, formula | {"factors": [built(Factor, f) for f in formula["factors"]]}
        )
    model._schema = (
        Schema(columns, target, content["unnamed_columns"], formula) if columns else None
    )
    # The compiled loops trust these shapes.
    outputs = len(model.classes_) if len(model.classes_) != 2 else 1
    width = model._schema.width if columns else model.n_features_in_
    if (model.coef_.shape, model.intercept_.shape) != ((outputs, width), (outputs,)):
        raise ValueError("its coefficients do not match its classes and columns")
    if columns and len({*model._schema.names}) < len(columns):
        raise ValueError("it names a column twice")
    return model


def built(kind: Any, arguments: dict[str, Any]) -> Any:
    if unknown := arguments.keys() - signature(kind).parameters.keys():
        raise NewerError(f"the setting {min(unknown)!r}")
    return kind(**arguments)
