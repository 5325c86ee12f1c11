"""The objective and its minimum in plain NumPy, so that no entrant marks its own work."""

import numpy as np
from scipy.special import softmax

ACCURACY = 1e-6


def class_scores(X, coef, intercept):
    """One column per class. With two classes, the first one's score is zero."""
    Z = X @ np.atleast_2d(coef).T + intercept
    return np.column_stack([np.zeros(len(Z)), Z]) if Z.shape[1] == 1 else Z


def objective(X, y, C, coef, intercept):
    """C times the summed loss, plus half the squared length of the coefficients."""
    Z = class_scores(X, coef, intercept)
    losses = np.logaddexp.reduce(Z, axis=1) - Z[np.arange(len(y)), y.astype(int)]
    return float(C * losses.sum() + np.sum(np.square(coef)) / 2)


def minimum(X, y, C):
    """Newton's method on the full Hessian, until the objective stops falling."""
    classes = np.arange(y.max() + 1) if y.max() > 1 else np.array([1])
    A = np.column_stack([np.ones(len(X)), X - X.mean(axis=0)])
    theta = np.zeros((len(classes), A.shape[1]))
    ridge = np.ones_like(theta)
    ridge[:, 0] = 0

    def value(theta):
        return objective(A[:, 1:], y, C, theta[:, 1:], theta[:, 0])

    best = value(theta)
    while True:
        P = softmax(class_scores(A, theta, 0), axis=1)[:, -len(classes) :]
        gradient = C * (P - (y[:, None] == classes)).T @ A + ridge * theta
        H = np.diag(ridge.ravel()).reshape(*theta.shape, *theta.shape)
        for a, b in zip(*np.triu_indices(len(classes)), strict=True):
            H[a, :, b] += C * (A.T * (P[:, a] * ((a == b) - P[:, b]))) @ A
            H[b, :, a] = H[a, :, b]
        if len(classes) > 1:
            H[:, 0, :, 0] += 1  # adding the same to every intercept changes nothing
        step = np.linalg.solve(H.reshape(theta.size, -1), gradient.ravel()).reshape(theta.shape)
        if np.vdot(gradient, step) < 1e-11 * best:
            return best
        while (trial := value(theta - step)) > best:
            step /= 2
        theta, best = theta - step, trial
