"""The derivation, literally: one `for` per Σ. X has m rows and n columns, and y is 0 or 1.

    z_i = Σ_j w_j x_ij + b                p_i = 1 / (1 + e^-z_i)
    loss = -1/m Σ_i [y_i ln p_i + (1 - y_i) ln(1 - p_i)]
    ∂loss/∂w_j = -1/m Σ_i (y_i - p_i) x_ij        ∂loss/∂b = -1/m Σ_i (y_i - p_i)

Everything faster is tested against these loops. Set NUMBA_DISABLE_JIT=1 to step through them.
"""

import math

import numpy as np
from numba import njit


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
    m, n = _shape(X, y, w)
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
    m, n = _shape(X, y, w)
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
def _shape(X: np.ndarray, y: np.ndarray, w: np.ndarray) -> tuple[int, int]:
    """Compiled loops do not check bounds, so the lengths are checked once, here."""
    m, n = X.shape
    if m == 0 or len(y) != m or len(w) != n:
        raise ValueError("X needs at least one row, y a value per row, and w a value per column.")
    return m, n
