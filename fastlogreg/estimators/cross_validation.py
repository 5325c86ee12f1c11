"""Choosing the penalty by cross-validation."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object
from tqdm.auto import tqdm

from fastlogreg.data.forms import Data, Reading
from fastlogreg.data.problem import Problem, to_table_order
from fastlogreg.estimators.fitting import check_options, l1_ratio_for, opened, warn
from fastlogreg.estimators.logistic import LogisticRegression
from fastlogreg.estimators.path import Family, as_grid
from fastlogreg.estimators.predictor import Predictor
from fastlogreg.estimators.scoring import (
    LOG_LOSS,
    held_out_scores,
    is_function,
    score_by,
    scores_by_function,
)
from fastlogreg.solvers.convergence import DEFAULT_TOL
from fastlogreg.sources.base import Array

PASSED_ON = "penalty_factor", "bounds", "standardize", "fit_intercept", "tol", "max_iter"
CONSTANT_SCORES = (
    "The scorer gave every C the same score. It gets two classes as 0 and 1, unless make_scorer "
    "was given pos_label or labels."
)


class LogisticRegressionCV(Predictor):
    """`LogisticRegression` with C and l1_ratio chosen by cross-validation. Folds do not copy X.

    Parameters
    ----------
    Cs : the values to try, or how many to space evenly in the logarithm from 1e-4 to 1e4.
    alphas : the same for 1 / C, as scikit-learn now spells it. Give one or the other.
    l1_ratios : the values of l1_ratio to try.
    cv : a number of folds (5 by default), each with its share of every class; a scikit-learn
        splitter; or (train, test) pairs of row numbers.
    scoring : the name of a scikit-learn scorer, one from `make_scorer`, or a function of
        (estimator, X, y); log loss by default. If it is given, `score` uses it too.
    one_standard_error : take the smallest C that scores within a standard error of the best.
    verbose : whether to show a progress bar.
    The options that are not listed here are those of `LogisticRegression`.

    Attributes
    ----------
    C_, l1_ratio_ : the chosen values. The other fitted attributes are of a fit to all rows there.
    Cs_, l1_ratios_ : the values tried.
    alpha_, alphas_ : 1 / C_ and 1 / Cs_.
    scores_ : of the shape (folds, l1_ratios, Cs); higher is better.
    coefs_paths_ : each fold's fits, of the shape (folds, l1_ratios, Cs, rows of `coef_`, terms).
        If there is an intercept, it follows the terms.

    Examples
    --------
    >>> X = np.arange(20.0).reshape(-1, 1)
    >>> LogisticRegressionCV(Cs=[1e-6, 1]).fit(X, X[:, 0] > 9).C_
    1.0
    """

    def __init__(
        self,
        *,
        formula: str | None = None,
        Cs: Any = 10,
        l1_ratios: Any = (0.0,),
        cv: Any = None,
        scoring: Any = None,
        one_standard_error: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        standardize: bool = False,
        missing: str = "error",
        min_count: float | None = None,
        hash_bits: int | None = None,
        tol: float = DEFAULT_TOL,
        fit_intercept: bool = True,
        class_weight: Any = None,
        max_iter: int = 100,
        verbose: int = 0,
        n_jobs: int | None = None,
        penalty: Any = "deprecated",
        solver: str = "lbfgs",
        dual: bool = False,
        intercept_scaling: float = 1,
        refit: bool = True,
        use_legacy_attributes: bool = False,
        random_state: Any = None,
        alphas: Any = None,
    ) -> None:
        self.formula = formula
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.cv = cv
        self.scoring = scoring
        self.one_standard_error = one_standard_error
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.standardize = standardize
        self.missing = missing
        self.min_count = min_count
        self.hash_bits = hash_bits
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.penalty = penalty
        self.solver = solver
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.refit = refit
        self.use_legacy_attributes = use_legacy_attributes
        self.random_state = random_state
        self.alphas = alphas

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        trials: Any = None,
        groups: Any = None,
    ) -> Self:
        """As `LogisticRegression.fit`. `groups`, which may name a column, goes to the splitter."""
        check_options(**vars(self))
        Cs, ratios = self._grid()
        options = {name: getattr(self, name) for name in PASSED_ON}
        data = Data(X, y, sample_weight, offset, trials, groups)
        with opened(data, self._first_reading()) as problem:
            family = Family(problem.with_class_weight(self.class_weight), 0, **options)
            scores, paths = self._cross_validate(data, problem, family, ratios, Cs)

        if (
            callable(self.scoring)
            and not is_function(self.scoring)
            and scores.size > len(scores)
            and not np.ptp(scores, (1, 2)).any()
        ):
            warn(UserWarning(CONSTANT_SCORES))
        row, column = choose(scores, self.one_standard_error)
        options |= {name: getattr(self, name) for name in ("class_weight", "n_jobs")}
        best = LogisticRegression(C=float(Cs[column]), l1_ratio=float(ratios[row]), **options)
        best.fit(problem, None)
        self.__dict__.update({name: value for name, value in vars(best).items() if name[-1] == "_"})
        self._remember_columns(X, problem, offset)
        self.C_, self.l1_ratio_, self.Cs_, self.l1_ratios_ = best.C, best.l1_ratio, Cs, ratios
        self.scores_, self.coefs_paths_ = scores, paths
        # 1 / (1 / 49) is not 49, so those that were given are kept.
        is_given = np.ndim(self.alphas) and self.penalty is not None
        self.alphas_ = -np.sort(-np.asarray(self.alphas, float).ravel()) if is_given else 1 / Cs
        self.alpha_ = float(self.alphas_[column])
        return self

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, offset: Any = None
    ) -> float:
        """By `scoring` if that was given, as in scikit-learn; else the accuracy."""
        if self.scoring is None:
            return super().score(X, y, sample_weight, offset=offset)
        if is_function(self.scoring):
            extra = {} if sample_weight is None else {"sample_weight": sample_weight}
            return float(self.scoring(self, X, y, **extra))
        scores, truth, weights = self._labelled_scores(Data(X, y, sample_weight, offset))
        return score_by(self.scoring, self.classes_, scores, truth, weights)

    def get_metadata_routing(self) -> Any:
        """With scikit-learn's metadata routing, `fit` asks for `groups` if its splitter does."""
        request = super().get_metadata_routing()
        is_wanted = get_routing_for_object(self.cv).consumes("split", ["groups"])
        if is_wanted and request.fit.requests["groups"] is None:
            request.fit.add_request(param="groups", alias=True)
        return request

    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        Cs = self.Cs if self.alphas is None else self._Cs_of_alphas()
        Cs = as_grid(np.logspace(-4, 4, max(int(Cs), 0)) if isinstance(Cs, Integral) else Cs)
        given = np.ravel(np.array(self.l1_ratios, object))
        if not len(given):
            raise ValueError("l1_ratios must have at least one value.")
        for ratio in given:
            check_options(l1_ratio=ratio)
        ratios = np.array([l1_ratio_for(self.penalty, ratio) for ratio in given], float)
        return np.array([np.inf]) if self.penalty is None else Cs, ratios

    def _Cs_of_alphas(self) -> Any:
        if not (isinstance(self.Cs, Integral) and self.Cs == 10):
            raise ValueError("alphas is 1 / Cs, so give only one of them.")
        if isinstance(self.alphas, Integral):
            return self.alphas
        for alpha in (alphas := np.ravel(self.alphas).tolist()):
            check_options(alpha=alpha)
        return [1 / alpha if alpha else np.inf for alpha in alphas]

    def _first_reading(self) -> Reading:
        job, levels = "Cross-validation", (self.formula, self.min_count, self.hash_bits)
        return Reading(self.n_jobs, self.missing, False, self.fit_intercept, job, *levels)

    def _cross_validate(
        self, data: Data, problem: Problem, family: Family, ratios: np.ndarray, Cs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and the coefficients that had them."""
        m, y, groups = problem.source.shape[0], problem.source.targets.y, problem.groups
        strata = y if problem.source.targets.trials is None else y > 0
        splitter = check_cv(self.cv, strata, classifier=True)
        if problem.dropped_rows and (
            isinstance(self.cv, Iterable) or hasattr(splitter, "test_fold")
        ):
            raise ValueError(
                f"cv lists rows by number, but {problem.dropped_rows:,} with a missing value were "
                "left out, so the numbers have changed. Remove those rows first."
            )
        folds = splitter.get_n_splits(np.empty((m, 0)), strata, groups)
        scores = np.empty((folds, len(ratios), len(Cs)))
        outputs, n = problem.source.targets.outputs, problem.source.shape[1]
        paths = np.empty((*scores.shape, outputs, n + problem.has_intercept(self.fit_intercept)))
        with tqdm(total=scores.size, unit="fit", disable=not self.verbose) as bar:
            for fold, (train, test) in enumerate(splitter.split(np.empty((m, 0)), strata, groups)):
                train, test = (
                    np.bincount(np.arange(m)[rows], minlength=m) for rows in (train, test)
                )
                training = training_rows(family.problem, train.astype(float), fold)
                for row, ratio in enumerate(ratios):
                    fits, path = [], replace(family, problem=training, l1_ratio=ratio).fits(Cs)
                    for fit, out in zip(path, paths[fold][row], strict=True):
                        out[:, :n] = to_table_order(problem.schema, fit[0])
                        out[:, n:] = fit[1][:, None]
                        fits.append(fit[:2])
                        bar.update()
                    if is_function(self.scoring):
                        models = map(
                            partial(self._model, data, problem, ratio), Cs, fits, strict=True
                        )
                        found = scores_by_function(self.scoring, models, data.X, problem, test)
                    else:
                        found = held_out_scores(problem, test, fits, self.scoring or LOG_LOSS)
                    scores[fold, row] = found
        return scores, paths

    def _model(
        self, data: Data, problem: Problem, l1_ratio: float, C: float, fit: Any
    ) -> LogisticRegression:
        """A fold's fit as an estimator."""
        model = LogisticRegression(C=C, l1_ratio=l1_ratio, missing=self.missing, n_jobs=self.n_jobs)
        model._remember_columns(data.X, problem, data.offset)
        model.coef_, model.intercept_ = to_table_order(problem.schema, fit[0]), fit[1]
        return model


def training_rows(problem: Problem, counts: Array, fold: int) -> Problem:
    """The other rows are left out by giving them no weight."""
    training = problem.retargeted(lambda block: block.targets.scaled(counts[block.rows]))
    if not training.class_weights.all():
        absent = problem.classes.tolist()[training.class_weights.argmin()]
        raise ValueError(
            f"The training rows of fold {fold} lack class {absent!r}. Stratify the folds."
        )
    return training


def choose(scores: np.ndarray, one_standard_error: bool) -> tuple[int, int]:
    """The positions of the chosen l1_ratio and C. Ties go to the smaller C."""
    means = scores.mean(axis=0)
    row, column = divmod(int(means.argmax()), means.shape[1])
    if one_standard_error and len(scores) > 1:
        error = scores[:, row, column].std(ddof=1) / np.sqrt(len(scores))
        column = int((means[row] >= means[row, column] - error).argmax())
    return row, column
