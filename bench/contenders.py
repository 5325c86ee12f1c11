"""Ways to compute the same sums. To add yours, write a `Contender` and list it at the bottom."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numba
import numpy as np

import fastlogreg
from fastlogreg import textbook
from fastlogreg.sources.memory import blocks_for
from fastlogreg.sources.threads import fold


@dataclass(frozen=True)
class Contender:
    """Leave out what you do not have: a pass and a descent are then made from the rest."""

    sigmoid: Callable | None = None  # (z) -> p
    loss: Callable | None = None  # (X, y, w, b) -> loss
    gradient: Callable | None = None  # (X, y, w, b) -> dw, db
    loss_and_gradient: Callable | None = None  # (X, y, w, b) -> loss, dw, db
    descent: Callable | None = None  # (X, y, rate, steps) -> w, b, losses

    def task(self, name):
        if given := getattr(self, name):
            return given
        if name == "loss_and_gradient" and self.loss and self.gradient:
            return lambda *data: (self.loss(*data), *self.gradient(*data))
        if name == "descent" and (one_pass := self.task("loss_and_gradient")):
            return partial(descend, one_pass)
        return None


def descend(loss_and_gradient, X, y, rate, steps):
    w, b, losses = np.zeros(X.shape[1]), 0.0, []
    for _ in range(steps):
        loss, dw, db = loss_and_gradient(X, y, w, b)
        w, b = w - rate * dw, b - rate * db
        losses.append(loss)
    return w, b, losses


def usual_sigmoid(z):
    return 1 / (1 + np.exp(-z))


def usual_loss(X, y, w, b):
    p = usual_sigmoid(X @ w + b)
    return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))


def usual_gradient(X, y, w, b):
    error = usual_sigmoid(X @ w + b) - y
    return X.T @ error / len(y), error.mean()


def careful_sigmoid(z):
    p = np.negative(z)
    np.exp(p, out=p)
    p += 1
    return np.reciprocal(p, out=p)


def careful_loss_and_gradient(X, y, w, b, with_loss=True, with_gradient=True):
    """The scores and one exponential once, and in place where it can be."""
    z = X @ w
    z += b
    p, m, answer = careful_sigmoid(z), len(y), ()
    if with_loss:  # ln(1 - p) = ln p - z
        answer += ((z.sum() - y @ z - np.log(p, out=z).sum()) / m,)
    if with_gradient:
        p -= y
        answer += (p @ X / m, p.sum() / m)
    return answer


@numba.njit
def textbook_sigmoid(z):
    p = np.empty_like(z)
    for i in range(len(z)):
        p[i] = textbook.sigmoid(z[i])
    return p


def tuned(n_jobs):
    def descent(*arguments):
        result = fastlogreg.gradient_descent(*arguments, n_jobs=n_jobs)
        return result.w, result.b, result.losses

    names = "sigmoid", "loss", "gradient", "loss_and_gradient"
    return Contender(
        *(partial(getattr(fastlogreg, name), n_jobs=n_jobs) for name in names), descent
    )


@numba.njit(nogil=True, fastmath={"reassoc"})
def add_up(values):
    """Four streams at once, which is the fastest way we know to read memory."""
    quarter, total = numba.uint64(len(values) // 4), 0.0
    for i in range(quarter):
        j = i + quarter + quarter
        total += values[i] + values[i + quarter] + values[j] + values[j + quarter]
    return total + values[4 * (len(values) // 4) :].sum()


def plain_read(X):
    """The limit for anything that must look at all of X."""
    values = X.ravel("K")
    return fold(lambda a, b: add_up(values[a:b]), blocks_for(len(values), 1), None, np.add)


CONTENDERS = {
    "usual NumPy": Contender(usual_sigmoid, usual_loss, usual_gradient),
    "careful NumPy": Contender(
        careful_sigmoid,
        lambda *data: careful_loss_and_gradient(*data, with_gradient=False)[0],
        partial(careful_loss_and_gradient, with_loss=False),
        careful_loss_and_gradient,
    ),
    "textbook loops": Contender(textbook_sigmoid, textbook.loss, textbook.gradient),
    "tuned, 1 thread": tuned(1),
    "tuned": tuned(None),
}
