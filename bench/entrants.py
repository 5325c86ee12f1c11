"""The libraries in the race to fit. To add one, write a function like these and list it.

An entrant takes (X, y, C, l1_ratio, weights), does whatever preparation should not be timed, and
returns `fit(tol) -> (coef, intercept)`. One that is absent, or cannot fit the problem, is skipped.
"""

import os
from functools import partial
from importlib import import_module

import numpy as np
from scipy import sparse

PATIENCE = 5_000  # iterations: only the tolerance should stop a peer
MOST_FOR_A_HESSIAN = 5_000


def require(condition, what):
    if not condition:
        raise NotImplementedError(f"needs {what}")


def fitted(model, X, y, weights=None):
    model.fit(X, y) if weights is None else model.fit(X, y, sample_weight=weights)
    return model.coef_, model.intercept_


def fastlogreg(X, y, C, l1_ratio, weights=None):
    from fastlogreg import LogisticRegression

    return lambda tol: fitted(LogisticRegression(C=C, l1_ratio=l1_ratio), X, y, weights)


def scikit_learn(package, solver, X, y, C, l1_ratio, weights=None):
    model = import_module(f"{package}.linear_model").LogisticRegression
    require(bool(l1_ratio) == (solver == "saga"), "another penalty")
    size = X.shape[1] * max(1, y.max())
    require(solver != "newton-cholesky" or size < MOST_FOR_A_HESSIAN, "fewer coefficients")
    require(package == "sklearn" or not sparse.issparse(X), "dense X")
    model = partial(model, C=C, l1_ratio=l1_ratio, solver=solver, max_iter=PATIENCE)
    return lambda tol: fitted(model(tol=tol), X, y, weights)


def glum(X, y, C, l1_ratio, weights=None):
    from glum import GeneralizedLinearRegressor

    require(y.max() == 1, "two classes")
    require(l1_ratio or X.shape[1] < MOST_FOR_A_HESSIAN, "fewer coefficients")
    X = X.tocsc() if sparse.issparse(X) else X
    total = len(y) if weights is None else weights.sum()
    model = partial(GeneralizedLinearRegressor, family="binomial", alpha=1 / (C * total))
    return lambda tol: fitted(model(l1_ratio=l1_ratio, gradient_tol=tol), X, y, weights)


def skglm(X, y, C, l1_ratio, weights=None):
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    require(y.max() == 1 and weights is None, "two classes and no weights")
    require(l1_ratio, "an L1 penalty, which its working sets are for")
    X = X.tocsc() if sparse.issparse(X) else X

    def fit(tol):
        penalty = penalties.L1_plus_L2(1 / (C * len(y)), l1_ratio=float(l1_ratio))
        solver = solvers.ProxNewton(tol=tol, max_iter=100)
        return fitted(GeneralizedLinearEstimator(datafits.Logistic(), penalty, solver), X, y)

    fit(1.0)  # it compiles in each process
    return fit


def liblinear(X, y, C, l1_ratio, weights=None):
    from liblinear import liblinearutil

    require(y.max() == 1 and l1_ratio in (0, 1), "two classes, and L1 or L2")
    require(weights is None, "no weights")
    problem = liblinearutil.problem(y, sparse.csr_matrix(X), bias=1)

    def fit(tol):
        options = f"-s {6 if l1_ratio else 0} -c {C} -e {tol} -B 1 -R -m {os.cpu_count()} -q"
        model = liblinearutil.train(problem, liblinearutil.parameter(options))
        # Its own accessor copies one number at a time.
        w = np.ctypeslib.as_array(model.w, (X.shape[1] + 1,)) * (2 * model.get_labels()[0] - 1)
        return w[:-1], w[-1]

    return fit


ENTRANTS = {
    "fastlogreg": fastlogreg,
    "scikit-learn newton-cholesky": partial(scikit_learn, "sklearn", "newton-cholesky"),
    "intelex lbfgs": partial(scikit_learn, "sklearnex", "lbfgs"),
    "skglm": skglm,
    "liblinear-multicore": liblinear,
    "intelex newton-cg": partial(scikit_learn, "sklearnex", "newton-cg"),
    "scikit-learn newton-cg": partial(scikit_learn, "sklearn", "newton-cg"),
    "scikit-learn lbfgs": partial(scikit_learn, "sklearn", "lbfgs"),
    "glum": glum,
    "scikit-learn saga": partial(scikit_learn, "sklearn", "saga"),
}
