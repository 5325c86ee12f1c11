"""The derivation, literally: one `for` per Σ. X has m rows and n columns, and y is 0 or 1.

    z_i = Σ_j w_j x_ij + b                p_i = 1 / (1 + e^-z_i)
    loss = -1/m Σ_i [y_i ln p_i + (1 - y_i) ln(1 - p_i)]
    ∂loss/∂w_j = -1/m Σ_i (y_i - p_i) x_ij        ∂loss/∂b = -1/m Σ_i (y_i - p_i)

Everything faster is tested against these loops. To step through them, set NUMBA_DISABLE_JIT=1
and call `pdb.runcall(gradient.py_func, X, y, w, b)`.

>>> gradient([[1.0], [2.0]], [0, 1], [0.0], 0.0)
(array([-0.25]), 0.0)
"""

import functools
import inspect
import math
from typing import Any

import numpy as np
from numba import config, njit
from numba.extending import overload


@njit
def sigmoid(z: float) -> float:
    """p = 1 / (1 + e^-z), arranged so that the exponential never overflows."""
    if z >= 0:
        return 1 / (1 + math.exp(-z))
    return math.exp(z) / (1 + math.exp(z))


@njit
def log_sigmoid(z: float) -> float:
    """ln p, without rounding p first. Since 1 - p = sigmoid(-z), it also gives ln(1 - p)."""
    if z >= 0:
        return -math.log1p(math.exp(-z))
    return z - math.log1p(math.exp(z))


@njit
def loss(X: np.ndarray, y: np.ndarray, w: np.ndarray, b: float) -> float:
    """The mean of minus the log-likelihood."""
    m, n = _shape(X, y, w, 1)
    total = 0.0
    for i in range(m):
        z = np.float64(b)
        for j in range(n):
            z += w[j] * X[i, j]
        total += y[i] * log_sigmoid(z) + (1 - y[i]) * log_sigmoid(-z)
    return -total / m


@njit
def gradient(X: np.ndarray, y: np.ndarray, w: np.ndarray, b: float) -> tuple[np.ndarray, float]:
    """(∂loss/∂w, ∂loss/∂b)"""
    m, n = _shape(X, y, w, 1)
    dw, db = np.zeros(n), 0.0
    for i in range(m):
        z = np.float64(b)
        for j in range(n):
            z += w[j] * X[i, j]
        error = y[i] * sigmoid(-z) - (1 - y[i]) * sigmoid(z)  # y - p, exact when p is near 1
        for j in range(n):
            dw[j] -= error * X[i, j] / m
        db -= error / m
    return dw, db


@njit
def update(
    X: np.ndarray, y: np.ndarray, w: np.ndarray, b: float, rate: float
) -> tuple[np.ndarray, float]:
    """(w, b) after one step of gradient descent."""
    dw, db = gradient(X, y, w, b)
    return w - rate * dw, b - rate * db


@njit
def log_softmax(z: np.ndarray) -> np.ndarray:
    """ln p_k = z_k - ln Σ_l e^z_l for many classes, with the top score taken out first."""
    top, others = np.argmax(z), 0.0
    for k in range(len(z)):
        others += math.exp(z[k] - z[top]) if k != top else 0.0
    log_p = np.empty(len(z))
    for k in range(len(z)):
        log_p[k] = z[k] - z[top] - math.log1p(others)
    return log_p


@njit
def softmax_loss(X: np.ndarray, y: np.ndarray, W: np.ndarray, b: np.ndarray) -> float:
    """-1/m Σ_i ln p_{i,y_i}, where y numbers the classes from 0 and W has a row for each."""
    m, _ = _softmax_shape(X, y, W, b)
    total = 0.0
    for i in range(m):
        total += log_softmax(_class_scores(X[i], W, b))[int(y[i])]
    return -total / m


@njit
def softmax_gradient(
    X: np.ndarray, y: np.ndarray, W: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """∂loss/∂W_kj = -1/m Σ_i ([y_i = k] - p_ik) x_ij, and ∂loss/∂b_k."""
    m, n = _softmax_shape(X, y, W, b)
    dW, db = np.zeros(W.shape), np.zeros(len(b))
    for i in range(m):
        log_p = log_softmax(_class_scores(X[i], W, b))
        for k in range(len(b)):
            error = -math.expm1(log_p[k]) if y[i] == k else -math.exp(log_p[k])
            for j in range(n):
                dW[k, j] -= error * X[i, j] / m
            db[k] -= error / m
    return dW, db


@njit
def _class_scores(x: np.ndarray, W: np.ndarray, b: np.ndarray) -> np.ndarray:
    z = b.astype(np.float64)
    for k in range(len(b)):
        for j in range(len(x)):
            z[k] += W[k, j] * x[j]
    return z


@njit
def _softmax_shape(X: np.ndarray, y: np.ndarray, W: np.ndarray, b: np.ndarray) -> tuple[int, int]:
    if len(W) != len(b) or len(b) == 0:
        raise ValueError("W needs a row and b a value per class.")
    for label in y:
        if label % 1:
            raise ValueError("y must number the classes with whole numbers.")
    return _shape(X, y, W[0], len(b) - 1)


@njit
def _shape(X: np.ndarray, y: np.ndarray, w: np.ndarray, last_class: int) -> tuple[int, int]:
    """Compiled loops do not check bounds, so the lengths are checked once, here."""
    m, n = X.shape
    if m == 0 or len(y) != m or len(w) != n:
        raise ValueError("X needs at least one row, y a value per row, and w a value per column.")
    if not (y.min() >= 0 and y.max() <= last_class):
        raise ValueError("y must number the classes from 0: with two, it is 0 or 1.")
    return m, n


# The maths ends here. Numba answers a list or a wrong shape with a page of types, so calls from
# Python have their arguments converted, or refused in plain words, on the way in.


def _with_checks(compiled: Any, *dimensions: int) -> Any:
    loops = getattr(compiled, "py_func", compiled)
    signature = inspect.signature(loops)
    names = list(signature.parameters)

    @functools.wraps(loops)
    def checked(*values: Any, **named: Any) -> Any:
        if named or len(values) != len(names):
            values = signature.bind(*values, **named).args
        return compiled(*map(_as_floats, values, names, dimensions))

    overload(checked, strict=False)(lambda *types: loops)  # compiled code can still call it
    vars(checked)["py_func"] = loops
    return checked


def _as_floats(value: Any, name: str, dimensions: int) -> Any:
    expected = ("one number", "a flat list of numbers", "a table of numbers")[dimensions]
    try:
        array = np.asarray(value).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be {expected}, but is ragged or not numeric.") from None
    if array.ndim != dimensions:
        raise ValueError(f"{name} must be {expected}, but has the shape {array.shape}.")
    return array if dimensions else float(array)


loss, gradient = (_with_checks(f, 2, 1, 1, 0) for f in (loss, gradient))
update = _with_checks(update, 2, 1, 1, 0, 0)
softmax_loss = _with_checks(softmax_loss, 2, 1, 2, 1)
softmax_gradient = _with_checks(softmax_gradient, 2, 1, 2, 1)
if not config.DISABLE_JIT:  # or a debugger would step into the checks from inside the loops
    sigmoid, log_sigmoid = (_with_checks(f, 0) for f in (sigmoid, log_sigmoid))
    log_softmax = _with_checks(log_softmax, 1)
