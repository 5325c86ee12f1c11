"""scikit-learn's interface to the engine."""

from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastlogreg.data.forms import Data, Reading, is_plain
from fastlogreg.data.problem import Problem, to_matrix_order, to_table_order
from fastlogreg.estimators.fitting import (
    check_options,
    l1_ratio_for,
    opened,
    penalty_for,
    shortfall,
    warn,
)
from fastlogreg.estimators.predictor import Predictor
from fastlogreg.estimators.warm_start import theta_for
from fastlogreg.exceptions import warn_of
from fastlogreg.objective.firth import FirthObjective
from fastlogreg.objective.objective import Objective
from fastlogreg.output.messages import Message, Option
from fastlogreg.solvers.convergence import DEFAULT_TOL, Answer
from fastlogreg.solvers.firth import solve_firth
from fastlogreg.solvers.newton import Progress
from fastlogreg.solvers.solve import solve

if TYPE_CHECKING:
    from fastlogreg.inference.summary import Summary


class LogisticRegression(Predictor):
    """Logistic regression with scikit-learn's objective, and no solver to choose.

    It minimises C · Σ weight · loss + (1 - l1_ratio) / 2 · |w|² + l1_ratio · |w|₁.

    Parameters
    ----------
    formula : the terms to make of a table's columns, such as "y ~ dose * C(arm) + bs(age, df=4)".
    C : the inverse strength of the penalty; `np.inf` for none.
    l1_ratio : 0 for the L2 penalty, 1 for L1, and between for the elastic net.
    penalty_factor : a number for each column, which multiplies its penalty; 0 leaves it free.
    bounds : (lower, upper) limits on the coefficients. Each is a number, one per column, or None.
    standardize : whether to penalise each column as if its standard deviation were 1, like glmnet.
        X is not copied, and `coef_` and `bounds` stay in its units.
    firth : Firth's bias-reduced fit, which exists even for separated data. Needs C=np.inf.
    missing : "mean" fills missing numbers with their mean, beside a "was missing" term, and
        "drop" leaves out the rows that have any missing value.
    min_count : a category's levels with fewer rows share one term, which new levels take too.
    hash_bits : a category with over 2**hash_bits levels is hashed into at most that many terms.
    tol : a smaller value tightens the stopping rule by (tol / 1e-4)². A larger one has no effect.
    fit_intercept : whether to add an intercept, which is never penalised.
    class_weight : None, "balanced" or a dict from class to weight.
    max_iter : the most outer steps. Each approximates the Hessian anew, and takes a few steps
        with it.
    warm_start : whether to start from the last fit. Terms and classes are matched by name.
    verbose : whether to print the objective after each step.
    n_jobs : the number of threads, which does not change the result. By default all cores, or
        OMP_NUM_THREADS if that is fewer, as in joblib's workers. -2 leaves one core free.
    solver, dual, intercept_scaling, random_state : accepted, without effect.
    alpha : 1 / C, as scikit-learn now spells it. Give one or the other.
    penalty : "l1", "l2", "elasticnet" or None, an older spelling of `l1_ratio` and `C=np.inf`.
        The default leaves the choice to those two.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, n_features_in_, feature_names_in_ : as in scikit-learn.
    terms_ : the name of each column of `coef_`, in the table's order. A category has one per level.
    term_means_ : the training mean of each term. None if X was a large matrix.
    feature_importances_ : the length of each column's coefficients, for scikit-learn's selectors.
    aliased_ : the columns left out of an unpenalised fit because earlier ones make them redundant.
    converged_ : whether the fit is proved to be within 1e-6 (relative) of its minimum.
        If not, the fit has warned.
    dual_gap_ : the most that the objective can be above its minimum, as a share of the objective.
        A fit that was cut short has one too, which is 1 if nothing could be proved. It is NaN
        for separated data, which has no minimum, and for Firth's fit, which is not convex.
    loss_history_ : the objective divided by (C · Σ weight), at the start and after each step.

    Examples
    --------
    >>> model = LogisticRegression().fit([[0.0], [1.0], [2.0], [3.0]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0.5], [2.5]]).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        penalty: Any = "deprecated",
        *,
        formula: str | None = None,
        C: Any = 1.0,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        bounds: Any = None,
        standardize: bool = False,
        firth: bool = False,
        missing: str = "error",
        min_count: float | None = None,
        hash_bits: int | None = None,
        tol: float = DEFAULT_TOL,
        fit_intercept: bool = True,
        class_weight: Any = None,
        max_iter: int = 100,
        warm_start: bool = False,
        verbose: int = 0,
        n_jobs: int | None = None,
        solver: str = "lbfgs",
        dual: bool = False,
        intercept_scaling: float = 1,
        random_state: Any = None,
        alpha: float | None = None,
    ) -> None:
        self.penalty = penalty
        self.formula = formula
        self.C = C
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.standardize = standardize
        self.firth = firth
        self.missing = missing
        self.min_count = min_count
        self.hash_bits = hash_bits
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.solver = solver
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.alpha = alpha

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        trials: Any = None,
    ) -> Self:
        """Fit the rows of X to the labels y. A weight of k counts as k copies of its row.

        `offset` is added to the scores. With `trials`, y counts events out of that many.
        If X is a table or files, the other arguments may be the names of its columns, and a
        formula may name y.
        """
        check_options(**vars(self))
        if self.alpha is not None and self.C not in (1, "deprecated"):
            raise ValueError("alpha is 1 / C, so give only one of them.")
        if self.penalty is None and (self.alpha or self.C not in (1, np.inf, "deprecated")):
            warn(UserWarning("Setting penalty=None will ignore the C and l1_ratio parameters."))
        progress = Progress(self.max_iter, print if self.verbose else None)
        data = Data(X, y, sample_weight, offset, trials)
        with opened(data, self._first_reading(), only_solves=not self.firth) as problem:
            objective = self._objective(problem.with_class_weight(self.class_weight))
            start = theta_for(self, problem, objective) if self.warm_start else None
            answer = (solve_firth if self.firth else solve)(objective, self.tol, start, progress)
            warning = shortfall(problem, objective, answer)
            theta, aliased = without_aliased(problem, objective, answer)
            self.term_means_ = problem.term_means()

        self._remember_columns(X, problem, offset)
        coef, self.intercept_ = objective.coefficients(theta)
        self.coef_ = to_table_order(problem.schema, coef)
        self.n_iter_ = np.array([progress.iterations], np.int32)
        self.loss_history_ = np.array(progress.values) / objective.weight
        self.converged_, self.dual_gap_ = warning is None, answer.gap
        self.aliased_ = problem.names_of(j - 1 for j in aliased if not coef[:, j - 1].any())
        warn(warning)
        return self

    def summary(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        trials: Any = None,
        robust: bool = False,
        clusters: Any = None,
        sampling_weights: bool = False,
        baseline: Any = None,
    ) -> "Summary":
        """Standard errors, tests and intervals, given the same data as `fit`.

        `robust` gives sandwich errors, and `clusters` cluster-robust ones. That is a label per
        row, or the name of a column, which need not be one of the model's.
        Weights count rows, unless `sampling_weights` says that they undo unequal sampling.
        Classes are compared with `baseline`: by default the first, or the first declared level
        of a categorical target.
        """
        from fastlogreg.inference.estimate import (
            Request,
            check_size,
            numeric_cluster_notes,
            summarise,
        )

        check_is_fitted(self)
        check_size(self.coef_.size)
        check_options(robust=robust, sampling_weights=sampling_weights)
        data, reading = Data(X, y, sample_weight, offset, trials, clusters), self._reading()
        with opened(data, reading) as problem:
            is_array = not isinstance(X, Problem) and is_plain(data, reading)
            self._check_like_training(X if is_array else None, problem.source.shape[1], offset)
            if not self._was_fitted_to(problem):
                raise ValueError(
                    "summary needs the data of the fit, but y has other classes. Is trials missing?"
                )
            objective = self._objective(problem.with_class_weight(None))
            if isinstance(clusters, str):
                warn_of(numeric_cluster_notes(clusters, problem))
            is_weighted = self.class_weight is not None
            request = Request(
                robust,
                problem.groups,
                sampling_weights,
                baseline,
                is_weighted,
                copy(self)._matrices,  # which must not follow a later fit
                partial(summary_of, data._replace(y=reading.response if y is None else y)),
            )
            return summarise(problem, objective, self._theta(problem, objective), request)

    @property
    def _C(self) -> float:
        if self.penalty is None or self.alpha == 0:
            return np.inf
        if self.alpha is None and self.C != "deprecated":
            return float(self.C)
        return 1 / float(self.alpha or 1)

    def _first_reading(self) -> Reading:
        is_free = np.inf == self._C
        levels = self.formula, self.min_count, self.hash_bits
        return Reading(self.n_jobs, self.missing, is_free, self.fit_intercept, "", *levels)

    def _objective(self, problem: Problem) -> Objective:
        ratio = l1_ratio_for(self.penalty, self.l1_ratio)
        penalty = penalty_for(
            problem, self._C, ratio, self.penalty_factor, self.bounds, self.standardize
        )
        if self.firth and (
            penalty.nonsmooth or not penalty.is_free.all() or len(problem.classes) > 2
        ):
            no_penalty = Message(Option("C", np.inf), " and no bounds")
            lack = "two classes" if len(problem.classes) > 2 else no_penalty
            raise ValueError(Message(Option("firth", True), " needs ", lack, "."))
        kind = FirthObjective if self.firth else Objective
        has_intercept = problem.has_intercept(self.fit_intercept)
        return kind.of(problem.source, problem.class_weights, penalty, has_intercept)

    def _theta(self, problem: Problem, objective: Objective) -> np.ndarray:
        return objective.theta_of(to_matrix_order(problem.schema, self.coef_), self.intercept_)

    def _was_fitted_to(self, problem: Problem) -> bool:
        return (
            self.coef_.shape[1] == problem.source.shape[1]
            and self.classes_.tolist() == problem.classes.tolist()
        )


def summary_of(data: Data, model: Any) -> "Summary":
    """On the data of a larger model."""
    if not isinstance(model, LogisticRegression):
        raise TypeError(f"Pass a fitted LogisticRegression or a summary, not {model!r}.")
    check_is_fitted(model)
    X, labels = data.X, model._column_labels
    if not (model._schema or labels) and not hasattr(X, "columns"):
        raise ValueError("The columns have no names, so pass the smaller model's own summary.")
    X = X[labels] if labels and hasattr(X, "iloc") and not data.named else X
    return model.summary(X, data.y, data.sample_weight, offset=data.offset, trials=data.trials)


def without_aliased(
    problem: Problem, objective: Objective, answer: Answer
) -> tuple[np.ndarray, np.ndarray | tuple[()]]:
    """And the columns of theta that are left out: of collinear terms, the later in the table."""
    theta = answer.theta
    if answer.factor is None or not len(aliased := answer.factor.aliased):
        return theta, ()
    if not problem.schema or (order := problem.schema.matrix_order) is None:
        return theta, np.unique(aliased % objective.shape[1])
    from fastlogreg.inference.aliasing import Aliasing

    aliasing = Aliasing.of(objective, order)
    return aliasing.without(theta), aliasing.columns
