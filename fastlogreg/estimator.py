"""scikit-learn's interface to the engine."""

import math
import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from fastlogreg import checks, labels
from fastlogreg.objective import NotFiniteError, Objective
from fastlogreg.solvers.newton import Progress
from fastlogreg.solvers.solve import DEFAULT_TOL, solve
from fastlogreg.solvers.stopping import Outcome
from fastlogreg.sources import memory
from fastlogreg.sources.threads import serial_blas

SHORTFALLS = {
    Outcome.SEPARATED: (
        "The classes are separated: some combination of columns predicts some rows perfectly, so "
        "the likelihood has no maximum. The coefficients are finite and predict well, but their "
        "size means nothing. Give C a finite value."
    ),
    Outcome.OUT_OF_STEPS: "The fit stopped at max_iter, short of the optimum. Raise max_iter.",
    Outcome.STUCK: "Rounding errors stopped the fit short of the optimum. Check X for wild values.",
}


class LogisticRegression(ClassifierMixin, BaseEstimator):
    """Logistic regression that minimises C · Σ weight · loss + |w|² / 2, as scikit-learn's does.

    Parameters
    ----------
    C : the inverse strength of the penalty; `np.inf` for none.
    l1_ratio : must be 0, the L2 penalty.
    tol : values below the default tighten the stopping rule; larger ones have no effect.
    fit_intercept : whether to add an intercept, which is never penalised.
    class_weight : None, "balanced" or a dict from class to weight.
    max_iter : the most outer steps. Each renews the model of the Hessian.
    warm_start : whether to start from the last fit, if its classes and columns are the same.
    verbose : whether to print the objective after each step.
    n_jobs : threads; all cores by default. The result does not depend on it.
    solver, random_state : accepted for scikit-learn's sake, without effect.
    penalty : refused, with the option that replaces it.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, n_features_in_, feature_names_in_ : as in scikit-learn.
    converged_ : whether the fit reached the optimum.
    loss_history_ : the mean loss plus the penalty's share, at the start and after each step.

    Examples
    --------
    >>> model = LogisticRegression().fit([[0.0], [1.0], [2.0], [3.0]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0.5], [2.5]]).tolist()
    ['no', 'yes']
    """

    coef_: np.ndarray
    intercept_: np.ndarray

    def __init__(
        self,
        penalty: Any = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        tol: float = DEFAULT_TOL,
        fit_intercept: bool = True,
        class_weight: Any = None,
        max_iter: int = 100,
        warm_start: bool = False,
        verbose: int = 0,
        n_jobs: int | None = None,
        solver: str = "lbfgs",
        random_state: Any = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.solver = solver
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the rows of X to the labels y. A weight of k counts as k copies of its row."""
        self._check_options()
        matrix = checks.as_matrix(X)
        classes, codes, counts = labels.encode(y, len(matrix), self.n_jobs)
        weights, class_weights = self._weights(classes, codes, counts, sample_weight)
        source = memory.MemoryRows(matrix, codes, weights, len(classes), self.n_jobs)
        progress = Progress(self.max_iter, print if self.verbose else None)
        # Trial steps may overflow; the solver sees that in the totals.
        with serial_blas(), np.errstate(all="ignore"):
            objective = Objective.of(source, class_weights, self.C, self.fit_intercept)
            start = None
            if self.warm_start and self._was_fitted_to(classes, matrix.shape[1]):
                start = objective.theta_of(self.coef_, self.intercept_)
            try:
                theta, outcome = solve(objective, self.tol, start, progress)
            except NotFiniteError:
                checks.check_finite(matrix, getattr(X, "columns", None))
                raise ValueError("X or the weights are so large that sums overflow.") from None

        if type(X) is np.ndarray:
            self.n_features_in_ = matrix.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            validate_data(self, X, skip_check_array=True)
        self.classes_ = classes
        self.coef_, self.intercept_ = objective.coefficients(theta)
        self.n_iter_ = np.array([progress.iterations], np.int32)
        self.loss_history_ = np.array(progress.values) / objective.weight
        self.converged_ = outcome is Outcome.CONVERGED
        if not self.converged_:
            warnings.warn(SHORTFALLS[outcome], ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The score w·x + b of each row; with many classes, one per class."""
        scores = self._predict(X, as_probabilities=False)
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        scores = self.decision_function(X)
        return self.classes_.take(
            (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(1)
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, for each row."""
        return self._predict(X, as_probabilities=True)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, right even where that rounds to 0 or 1."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return -np.logaddexp(0, np.stack([scores, -scores], axis=1))
        scores -= scores.max(axis=1, keepdims=True)
        return np.asarray(
            scores - np.log1p(np.exp(np.sort(scores, axis=1)[:, :-1]).sum(axis=1))[:, None]
        )

    def distance(self, X: Any) -> np.ndarray:
        """The signed distance (w·x + b) / |w| from each row to the boundary of two classes."""
        scores = self.decision_function(X)
        if scores.ndim > 1:
            raise ValueError("distance needs two classes: more have no single boundary.")
        if not self.coef_.any():
            raise ValueError("There is no boundary, because every coefficient is 0.")
        return scores / math.hypot(*self.coef_[0])

    def _predict(self, X: Any, as_probabilities: bool) -> np.ndarray:
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        checks.check_n_jobs(self.n_jobs)
        matrix = checks.as_matrix(X)
        columns = matrix.shape[1]
        if type(X) is not np.ndarray or hasattr(self, "feature_names_in_"):
            validate_data(self, X, skip_check_array=True, reset=False)
        if columns != self.coef_.shape[1]:
            raise ValueError(
                f"X has {columns} features, but LogisticRegression is expecting "
                f"{self.coef_.shape[1]} features as input."
            )
        coef = np.empty((len(self.coef_), columns + 1))
        coef[:, 0], coef[:, 1:] = self.intercept_, self.coef_
        out, is_finite = memory.predict(
            memory.frozen(matrix),
            (0, len(matrix)),
            np.zeros(columns),
            coef,
            as_probabilities,
            self.n_jobs,
        )
        if not is_finite:
            checks.check_finite(matrix, getattr(X, "columns", None))
            raise ValueError("X is so large that its scores overflow.")
        return out

    def _weights(
        self, classes: np.ndarray, codes: np.ndarray, counts: np.ndarray, sample_weight: Any
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """Each row's weight, or None if all are 1, and each class's total."""
        weights, totals = None, counts.astype(float)
        if sample_weight is not None:
            weights = checks.as_weights(sample_weight, len(codes))
            totals = np.bincount(codes, weights, len(classes))
        if self.class_weight is not None and totals.all():
            factors = class_factors(self.class_weight, classes.tolist(), totals)
            weights = factors[codes] if weights is None else factors[codes] * weights
            totals = totals * factors
        if not totals.any():
            raise ValueError("Every row has a weight of zero.")
        if not totals.all():
            empty = classes.tolist()[totals.argmin()]
            left = "only one class" if np.count_nonzero(totals) == 1 else "it impossible to fit"
            raise ValueError(
                f"Every row of class {empty!r} has a weight of zero, which leaves {left}."
            )
        return weights, totals

    def _was_fitted_to(self, classes: np.ndarray, columns: int) -> bool:
        return (
            hasattr(self, "coef_")
            and self.coef_.shape[1] == columns
            and self.classes_.tolist() == classes.tolist()
        )

    def _check_options(self) -> None:
        if self.penalty != "deprecated":
            replacement = {
                "l2": "leave it out: L2 is the default",
                "l1": "use l1_ratio=1",
                "elasticnet": "use an l1_ratio between 0 and 1",
            }.get(self.penalty, "use C=np.inf for no penalty")
            raise ValueError(f"penalty={self.penalty!r} is not supported; {replacement}.")
        for name, is_valid, expected in [
            ("C", isinstance(self.C, Real) and self.C > 1e-300, "a positive number or np.inf"),
            ("l1_ratio", self.l1_ratio == 0, "0: only the L2 penalty is supported"),
            ("tol", isinstance(self.tol, Real) and self.tol >= 0, "a number, at least 0"),
            ("max_iter", isinstance(self.max_iter, Integral) and self.max_iter >= 0, "a count"),
            ("fit_intercept", self.fit_intercept in (True, False), "True or False"),
            ("warm_start", self.warm_start in (True, False), "True or False"),
        ]:
            if not is_valid:
                raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r}.")
        checks.check_n_jobs(self.n_jobs)


def class_factors(class_weight: Any, classes: list[Any], totals: np.ndarray) -> np.ndarray:
    if class_weight == "balanced":
        return np.asarray(totals.mean() / totals)
    if not isinstance(class_weight, dict):
        raise ValueError(f'class_weight must be None, "balanced" or a dict, not {class_weight!r}.')
    unknown = [label for label in class_weight if label not in classes]
    if unknown and not all(label in class_weight for label in classes):
        raise ValueError(f"class_weight names {unknown}, but the classes are {classes}.")
    factors = np.array([class_weight.get(label, 1) for label in classes], float)
    if not (np.isfinite(factors).all() and factors.min() >= 0):
        raise ValueError(f"class_weight must be finite and not negative, not {class_weight!r}.")
    return factors
