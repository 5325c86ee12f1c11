"""The libraries in the race to fit. To add one, write a function like these and list it.

An entrant takes the fields of a `Task` and a number of threads, does whatever preparation should
not be timed, and returns `fit(tol) -> (coef, intercept)`. One that is absent, or cannot fit the
problem, is skipped.
"""

from contextlib import suppress
from functools import cache, partial

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from bench.problems import two_classes

PATIENCE = 5_000  # iterations: only the tolerance should stop a peer
MOST_FOR_A_HESSIAN = 5_000
# Of scikit-learn's solvers.
FOR_L1 = "saga", "newton-cd", "newton-cd-gram"
WITH_HESSIAN = "newton-cholesky", "newton-cd-gram"


def require(condition, what):
    if not condition:
        raise NotImplementedError(f"needs {what}")


def fitted(model, X, y, weights=None):
    model.fit(X, y) if weights is None else model.fit(X, y, sample_weight=weights)
    return model.coef_, model.intercept_


def fastlogreg(X, y, C, l1_ratio, weights=None, intercept=True, threads=None):
    from fastlogreg import LogisticRegression

    model = partial(LogisticRegression, C=C, l1_ratio=l1_ratio, fit_intercept=intercept)
    return lambda tol: fitted(model() if tol is None else model(tol=tol), X, y, weights)


def scikit_learn(solver, X, y, C, l1_ratio, weights=None, intercept=True, threads=1):
    from sklearn.linear_model import LogisticRegression

    require(bool(l1_ratio) == (solver in FOR_L1), "another penalty")
    size = X.shape[1] * max(1, y.max())
    require(solver not in WITH_HESSIAN or size < MOST_FOR_A_HESSIAN, "fewer coefficients")
    X = X.tocsc() if solver == "newton-cd" and sparse.issparse(X) else X
    options = {"alpha": 1 / C, "l1_ratio": l1_ratio, "fit_intercept": intercept}
    model = partial(LogisticRegression, solver=solver, max_iter=PATIENCE, **options)
    return lambda tol: fitted(model(tol=tol), X, y, weights)


def intelex(solver, X, y, C, l1_ratio, weights=None, intercept=True, threads=1):
    """By the function behind its estimator, which in 2026.2 fails with scikit-learn 1.10."""
    from daal4py import daalinit
    from daal4py.sklearn.linear_model import logistic_path

    require(not (l1_ratio or sparse.issparse(X)) and weights is None, "dense X, L2 and no weights")
    require(intercept or solver == "lbfgs", "an intercept")
    daalinit(threads)
    logistic_path._check_solver = lambda solver, *_: solver  # scikit-learn's has other arguments
    options = {"Cs": [C], "fit_intercept": intercept, "solver": solver, "max_iter": PATIENCE}

    def fit(tol):
        # Its tolerance is on the summed loss, where the others' is on the mean.
        path = logistic_path.logistic_regression_path_d4p(X, y, tol=tol * len(y), **options)
        theta = np.atleast_2d(path[0][0])
        return (theta[:, :-1], theta[:, -1]) if intercept else (theta, 0.0)

    return fit


def glum(X, y, C, l1_ratio, weights=None, intercept=True, threads=1):
    from glum import GeneralizedLinearRegressor

    require(y.max() == 1, "two classes")
    require(l1_ratio or X.shape[1] < MOST_FOR_A_HESSIAN, "fewer coefficients")
    X = X.tocsc() if sparse.issparse(X) else X
    total = len(y) if weights is None else weights.sum()
    options = {"alpha": 1 / (C * total), "l1_ratio": l1_ratio, "fit_intercept": intercept}
    model = partial(GeneralizedLinearRegressor, family="binomial", **options)
    return lambda tol: fitted(model(gradient_tol=tol), X, y, weights)


def skglm(X, y, C, l1_ratio, weights=None, intercept=True, threads=1):
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    require(y.max() == 1 and weights is None, "two classes and no weights")
    require(l1_ratio, "an L1 penalty, which its working sets are for")
    X = X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)

    def fit(tol):
        penalty = penalties.L1_plus_L2(1 / (C * len(y)), l1_ratio=float(l1_ratio))
        solver = solvers.ProxNewton(tol=tol, max_iter=100, fit_intercept=intercept)
        return fitted(GeneralizedLinearEstimator(datafits.Logistic(), penalty, solver), X, y)

    return fit


def liblinear(X, y, C, l1_ratio, weights=None, intercept=True, threads=1, is_dual=False):
    from liblinear import liblinearutil

    require(y.max() == 1 and l1_ratio in (0, 1), "two classes, and L1 or L2")
    require(weights is None, "no weights")
    require(not is_dual or not (l1_ratio or intercept), "L2 and no intercept")
    problem = liblinearutil.problem(y, sparse.csr_matrix(X), bias=1 if intercept else -1)
    options = f"-s {7 if is_dual else 6 if l1_ratio else 0} -c {C} -q" + " -B 1 -R" * intercept
    options += f" -m {threads}" * (threads > 1 and not is_dual)
    parameters = cache(lambda tol: liblinearutil.parameter(f"{options} -e {tol}"))

    def fit(tol):
        model = liblinearutil.train(problem, parameters(tol))
        # Its own accessor copies one number at a time.
        w = np.ctypeslib.as_array(model.w, (X.shape[1] + intercept,))
        w = w * (2 * model.get_labels()[0] - 1)
        return (w[:-1], w[-1]) if intercept else (w, 0.0)

    return fit


def cyanure(X, y, C, l1_ratio, weights=None, intercept=True, threads=1):
    from cyanure.estimators import LogisticRegression

    require(weights is None, "no weights")
    X, y = X if sparse.issparse(X) else np.ascontiguousarray(X), y.astype(int)
    l1, l2 = l1_ratio / (C * len(y)), (1 - l1_ratio) / (C * len(y))
    options = {
        "penalty": "elasticnet" if l1 and l2 else "l1" if l1 else "l2",
        "lambda_1": l1 or l2,
        "lambda_2": l1 and l2,
        "fit_intercept": intercept,
        "n_threads": threads,
        "duality_gap_interval": 3,  # so that it stops soon after it is accurate
    }

    def fit(tol):
        # Its tolerance bounds the excess itself, where the others' bound its square root.
        model = LogisticRegression(tol=tol**2, max_iter=PATIENCE, **options).fit(X, y)
        return model.coef_.reshape(X.shape[1], -1).T, model.intercept_.ravel() if intercept else 0.0

    return fit


def snapml(X, y, C, l1_ratio, weights=None, intercept=True, threads=1):
    from snapml import LogisticRegression

    require(y.max() == 1 and l1_ratio in (0, 1), "two classes, and L1 or L2")
    require(not intercept, "no intercept, since it would penalise one")
    options = {"penalty": "l1", "dual": False} if l1_ratio else {}
    model = partial(LogisticRegression, regularizer=1 / C, max_iter=PATIENCE, n_jobs=threads)
    X = X.astype(np.float32)  # its own precision
    return lambda tol: (fitted(model(tol=tol, **options), X, y, weights)[0].ravel(), 0.0)


ENTRANTS = {
    "fastlogreg": fastlogreg,
    "liblinear-multicore": liblinear,
    "scikit-learn newton-cholesky": partial(scikit_learn, "newton-cholesky"),
    "intelex lbfgs": partial(intelex, "lbfgs"),
    "skglm": skglm,
    "intelex newton-cg": partial(intelex, "newton-cg"),
    "scikit-learn newton-cg": partial(scikit_learn, "newton-cg"),
    "scikit-learn lbfgs": partial(scikit_learn, "lbfgs"),
    "scikit-learn newton-cd": partial(scikit_learn, "newton-cd"),
    "scikit-learn newton-cd-gram": partial(scikit_learn, "newton-cd-gram"),
    "glum": glum,
    "liblinear dual": partial(liblinear, is_dual=True),
    "cyanure": cyanure,
    "snapml": snapml,
    "scikit-learn saga": partial(scikit_learn, "saga"),
}
# These copy X into the one format that they take, so its order and dtype make no difference.
OWN_FORMAT = "liblinear-multicore", "liblinear dual", "skglm", "snapml"


# The thread pools of these would not survive a fork, so they may not run before it.
OWN_THREADS = "intelex lbfgs", "intelex newton-cg", "cyanure", "snapml"


def practice_fit(name, has_l1, is_sparse, has_intercept, threads=1):
    """A small fit, to import and compile whatever a first call does."""
    X, y = two_classes(0, 50, 2, 0.5)
    X = sparse.csr_matrix(X) if is_sparse else X
    return ENTRANTS[name](X, y, 1.0, float(has_l1), None, has_intercept, threads)


@cache
def warm_up(name, *kind):
    """Do what can be done before forking, so that every forked process need not."""
    with suppress(ImportError, NotImplementedError):
        fit = practice_fit(name, *kind)
        if name not in (*OWN_THREADS, "fastlogreg"):
            with threadpool_limits(1):
                fit(1e-4)
