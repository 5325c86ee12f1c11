"""What a fitted model can do, however it was fitted."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fastlogreg import checks
from fastlogreg.labels import decode
from fastlogreg.problem import as_offset
from fastlogreg.sources.base import Array, Targets
from fastlogreg.sources.sparse import rows_of


class Predictor(ClassifierMixin, BaseEstimator):
    """After a fit with an offset, each method needs one too; `offset=0` asks for none."""

    classes_: np.ndarray
    coef_: np.ndarray
    intercept_: np.ndarray
    has_offset_: bool
    n_jobs: int | None

    def decision_function(self, X: Any, *, offset: Any = None) -> Any:
        """The score w·x + b of each row; with many classes, one per class."""
        return self._predict(X, offset, lambda z: z[:, 0] if len(self.coef_) == 1 else z)

    def predict(self, X: Any, *, offset: Any = None) -> Any:
        """The likeliest class of each row."""
        return self._predict(X, offset, lambda scores: decode(self.classes_, scores))

    def predict_proba(self, X: Any, *, offset: Any = None) -> Any:
        """The probability of each of `classes_`, for each row."""
        return self._predict(X, offset, lambda p: p, as_probabilities=True)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Any:
        """The logarithm of `predict_proba`, right even where that rounds to 0 or 1."""
        return self._predict(X, offset, log_probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The share of rows that `predict` gets right."""
        from sklearn.metrics import accuracy_score  # slow to import, and seldom needed

        return float(accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight))

    def distance(self, X: Any, *, offset: Any = None) -> Any:
        """The signed distance (w·x + b) / |w| from each row to the boundary of two classes."""
        scores = self.decision_function(X, offset=offset)
        if scores.ndim > 1:
            raise ValueError("distance needs two classes: more have no single boundary.")
        if not self.coef_.any():
            raise ValueError("There is no boundary, because every coefficient is 0.")
        return scores / math.hypot(*self.coef_[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _remember_columns(self, X: Any, columns: int) -> None:
        self._column_labels = list(X.columns) if hasattr(X, "columns") else None
        if type(X) is np.ndarray:  # scikit-learn's check would take a tenth of a small fit
            self.n_features_in_ = columns
            self.__dict__.pop("feature_names_in_", None)
        else:
            validate_data(self, X, skip_check_array=True)

    def _check_like_training(self, X: Any, columns: int, offset: Any) -> None:
        if type(X) is not np.ndarray or hasattr(self, "feature_names_in_"):
            validate_data(self, X, skip_check_array=True, reset=False)
        if columns != self.coef_.shape[1]:
            raise ValueError(
                f"X has {columns} features, but {type(self).__name__} is expecting "
                f"{self.coef_.shape[1]} features as input."
            )
        labels = getattr(self, "_column_labels", None)  # scikit-learn compares only strings
        if labels and hasattr(X, "columns") and list(X.columns) != labels:
            raise ValueError("X must have the columns of the fit, in the same order.")
        if offset is None and getattr(self, "has_offset_", False):
            raise ValueError("The fit had an offset, so pass one here too, or offset=0 for none.")

    def _predict(
        self, X: Any, offset: Any, finish: Callable[[Array], Array], as_probabilities: bool = False
    ) -> Any:
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        checks.check_n_jobs(self.n_jobs)
        matrix, classes = checks.as_matrix(X), len(self.classes_)
        m, n = matrix.shape
        self._check_like_training(X, n, offset)
        coef = np.empty((len(self.coef_), n + 1))
        coef[:, 0], coef[:, 1:] = self.intercept_, self.coef_
        unlabelled = Targets(np.empty(0), classes, offset=as_offset(offset, m, classes))
        out, is_finite = rows_of(matrix, unlabelled, self.n_jobs).predict(coef, as_probabilities)
        if not is_finite:
            checks.check_finite(matrix, getattr(X, "columns", None))
            raise ValueError("X is so large that its scores overflow.")
        return finish(out)


def log_probabilities(scores: Array) -> Array:
    if scores.shape[1] == 1:
        both = np.minimum(np.concatenate([-scores, scores], axis=1), 0)
        both -= np.log1p(np.exp(-abs(scores)))
        return both
    scores = scores - scores.max(axis=1, keepdims=True)
    others = np.exp(np.sort(scores, axis=1)[:, :-1]).sum(axis=1, keepdims=True)
    return scores - np.log1p(others)
