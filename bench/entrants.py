"""The libraries in the race to fit. To add one, write a function like these and list it.

An entrant takes (X, y, C), does whatever preparation should not be timed, and returns
`fit(tol) -> (coef, intercept)`. One that is not installed is skipped.
"""

import os
from functools import partial
from importlib import import_module

import numpy as np
from scipy import sparse

PATIENCE = 2_000  # iterations: only the tolerance should stop a peer


def fitted(model, X, y):
    model.fit(X, y)
    return model.coef_, model.intercept_


def fastlogreg(X, y, C):
    from fastlogreg import LogisticRegression

    return lambda tol: fitted(LogisticRegression(C=C), X, y)


def scikit_learn(package, solver, X, y, C):
    model = import_module(f"{package}.linear_model").LogisticRegression
    return lambda tol: fitted(model(C=C, solver=solver, tol=tol, max_iter=PATIENCE), X, y)


def only_two_classes(y):
    if y.max() > 1:
        raise NotImplementedError("no softmax")


def glum(X, y, C):
    from glum import GeneralizedLinearRegressor

    only_two_classes(y)
    model = partial(GeneralizedLinearRegressor, family="binomial", alpha=1 / (C * len(y)))
    return lambda tol: fitted(model(l1_ratio=0, gradient_tol=tol), X, y)


def skglm(X, y, C):
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    only_two_classes(y)

    def fit(tol):
        ridge = penalties.L1_plus_L2(1 / (C * len(y)), l1_ratio=0.0)
        solver = solvers.ProxNewton(p0=X.shape[1], tol=tol, max_iter=100)
        return fitted(GeneralizedLinearEstimator(datafits.Logistic(), ridge, solver), X, y)

    return fit


def liblinear(X, y, C):
    from liblinear import liblinearutil

    only_two_classes(y)
    problem = liblinearutil.problem(y, sparse.csr_matrix(X), bias=1)

    def fit(tol):
        options = f"-s 0 -c {C} -e {tol} -B 1 -R -m {os.cpu_count()} -q"
        model = liblinearutil.train(problem, liblinearutil.parameter(options))
        coef, intercept = model.get_decfun(model.get_labels().index(1))
        return np.array(coef), intercept

    return fit


ENTRANTS = {
    "fastlogreg": fastlogreg,
    "scikit-learn newton-cholesky": partial(scikit_learn, "sklearn", "newton-cholesky"),
    "intelex lbfgs": partial(scikit_learn, "sklearnex", "lbfgs"),
    "intelex newton-cg": partial(scikit_learn, "sklearnex", "newton-cg"),
    "scikit-learn lbfgs": partial(scikit_learn, "sklearn", "lbfgs"),
    "scikit-learn newton-cg": partial(scikit_learn, "sklearn", "newton-cg"),
    "glum": glum,
    "liblinear-multicore": liblinear,
    "skglm": skglm,
}
