"""Scalar functions with no branch or call, so that the loops around them vectorise."""

import math

import numpy as np

from fastlogreg.kernels.compiler import formula

LN2 = math.log(2)
LN2_HEAD = math.floor(LN2 * 2**32) / 2**32  # short enough for k * LN2_HEAD to be exact
LN2_TAIL = 1.9082149292705877e-10  # ln 2 - LN2_HEAD
ROUNDER = 1.5 * 2**52  # adding it leaves the nearest whole number in the lowest bits
EXP_EVEN = np.array([1 / math.factorial(k) for k in range(12, 0, -2)])
EXP_ODD = np.array([1 / math.factorial(k) for k in range(13, 1, -2)])
ATANH = np.array([2 / k for k in range(19, 0, -2)])


@formula
def exp_nonpositive(x: float) -> float:
    """e**x for x <= 0, as 2**k * e**r with |r| <= ln(2) / 2."""
    x = -750.0 if x < -750.0 else x
    rounded = x * (1 / LN2) + ROUNDER
    k = rounded - ROUNDER
    r = x - k * LN2_HEAD - k * LN2_TAIL
    even, odd = EXP_EVEN[0], EXP_ODD[0]
    for term in range(1, 6):
        even = even * (r * r) + EXP_EVEN[term]
        odd = odd * (r * r) + EXP_ODD[term]
    # 2**k is built 2**64 too large, because its exponent field cannot hold the smallest powers.
    power = np.int64((np.float64(rounded).view(np.int64) + 1023 + 64) << 52).view(np.float64)
    return float((1 + (r + (r * r) * (even + r * odd))) * power * 2.0**-64)


@formula
def log1p_unit(x: float) -> float:
    """ln(1 + x) for 0 <= x <= 1, as ln(u) = 2 atanh((u - 1) / (u + 1)) with u near 1."""
    halve = x > 0.4142
    s = (x - 1 if halve else x) / (x + 3 if halve else x + 2)
    square = s * s
    high, low = ATANH[0], ATANH[1]
    for term in range(1, 5):  # two short chains of multiplications overlap; one long one waits
        high = high * (square * square) + ATANH[2 * term]
        low = low * (square * square) + ATANH[2 * term + 1]
    return float(s * (high * square + low) + (LN2 if halve else 0.0))


@formula
def scaled(x: float, centre: float, scale: float) -> float:
    """Kept apart so that it is not reordered: the square of either factor alone may overflow."""
    return (x - centre) * scale
