"""The functions of a formula that learn from the training rows. Each becomes piecewise polynomials.

A model therefore keeps one kind of state for all of them, and SQL can spell it.
"""

from collections.abc import Callable
from inspect import signature
from math import factorial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

MOST = {"df": 200, "degree": 20}


class Pieces(NamedTuple):
    """From breaks[i] on, output j is Σ_k coefficients[k, i, j] · (x - breaks[i])^(degree - k).

    The first piece and the last go on for ever.
    """

    breaks: Any
    coefficients: Any

    @classmethod
    def of(cls, spline: Any, breaks: np.ndarray, degree: int) -> Pieces:
        powers = range(degree, -1, -1)
        return cls(breaks, np.array([spline(breaks[:-1], k) / factorial(k) for k in powers]))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """(outputs, rows). An imaginary part of x is a small step, which the slope carries over."""
        from scipy.interpolate import PPoly

        curve = PPoly(self.coefficients, self.breaks)
        values = curve(x.real).T
        return np.asarray(
            values + 1j * x.imag * curve(x.real, 1).T if x.dtype == complex else values
        )


def center(x: np.ndarray) -> Pieces:
    return polynomials(x.mean(), [Polynomial([0, 1])])


def scale(x: np.ndarray, *, ddof: float = 1) -> Pieces:
    return polynomials(x.mean(), [Polynomial([0, 1 / x.std(ddof=ddof)])])


def poly(x: np.ndarray, degree: int = 1) -> Pieces:
    """Orthonormal over the training rows, as in R, by the three-term recurrence."""
    if len(np.unique(x)) <= degree:
        raise ValueError("it needs more distinct values than its degree")
    u, basis = x - x.mean(), [Polynomial([len(x) ** -0.5])]
    for _ in range(degree):
        higher = Polynomial([0, 1]) * basis[-1]
        for lower in basis[-2:]:
            higher -= float(higher(u) @ lower(u)) * lower
        basis.append(higher / np.linalg.norm(higher(u)))
    return polynomials(x.mean(), basis[1:])


def polynomials(origin: float, basis: list[Any]) -> Pieces:
    powers = [np.pad(p.coef, (0, len(basis) + 1 - len(p.coef)))[::-1] for p in basis]
    return Pieces(origin + np.array([0, 1 + abs(origin)]), np.transpose(powers)[:, None])


def bs(
    x: np.ndarray,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    *,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Pieces:
    """B-splines without the first, as in R."""
    from scipy.interpolate import BSpline

    knots = knots_for(x, df and df - degree, knots, lower_bound, upper_bound)
    spline = BSpline(np.pad(knots, degree, "edge"), np.eye(len(knots) + degree - 1)[:, 1:], degree)
    return Pieces.of(spline, np.unique(knots), degree)


def ns(x: np.ndarray, df: int | None = None, knots: Any = None) -> Pieces:
    """The span of R's ns. Each weight is the curve at a knot, less that at the first."""
    pieces = natural(knots_for(x, df and df - 1, knots))
    return pieces._replace(coefficients=pieces.coefficients[..., 1:])


def cr(x: np.ndarray, df: int | None = None, knots: Any = None) -> Pieces:
    """As in formulaic. The outputs add up to 1, so beside an intercept the last is aliased."""
    return natural(knots_for(np.unique(x), df and df - 2, knots))


def natural(knots: np.ndarray) -> Pieces:
    """For each knot, the cubic spline that is 1 there, 0 at the others, and straight past them."""
    from scipy.interpolate import CubicSpline

    knots = np.unique(knots)
    spline, span = CubicSpline(knots, np.eye(len(knots)), bc_type="natural"), np.ptp(knots)
    breaks = np.concatenate([knots[:1] - span, knots, knots[-1:] + span])
    coefficients = Pieces.of(spline, breaks, 3).coefficients
    coefficients[:2, [0, -1]], coefficients[2, 0] = 0, coefficients[2, 1]
    coefficients[3, 0] = coefficients[3, 1] - span * coefficients[2, 1]
    return Pieces(breaks, coefficients)


def knots_for(
    x: np.ndarray,
    count: int | None,
    inner: Any,
    lower: float | None = None,
    upper: float | None = None,
) -> np.ndarray:
    """The bounds and the inner knots, which are given, or else `count` evenly spaced quantiles."""
    lower, upper = x.min() if lower is None else lower, x.max() if upper is None else upper
    if count is not None and (count < 0 or inner is not None):
        raise ValueError("its df is too small" if count < 0 else "it has both df and knots")
    if inner is None:
        shares = np.linspace(0, 1, (count or 0) + 2)[1:-1]
        inner = np.quantile(x[(lower <= x) & (x <= upper)], shares)
    knots = np.concatenate([[lower], np.sort(np.ravel(inner)), [upper]])
    if lower >= upper or (np.diff(knots) < 0).any():
        raise ValueError(f"its knots must lie from {lower:g} to {upper:g}")
    return knots


CURVES: dict[str, Callable[..., Pieces]] = {
    f.__name__: f for f in (center, scale, poly, bs, ns, cr)
}
BASES = "poly", "bs", "ns", "cr"  # which have several outputs


def check_call(
    name: str, values: list[Any], named: dict[str, Any], is_inner: bool
) -> dict[str, Any]:
    """All the options of a call, by name."""
    if is_inner and name in BASES:
        raise ValueError(f"In a formula, {name} makes several terms, so it cannot be an argument.")
    try:
        _, *given = signature(CURVES[name]).bind(None, *values, **named).arguments.items()
    except TypeError as error:
        raise ValueError(f"In a formula, {name} cannot be called so: {error}.") from None
    for option, value in given:
        if option in MOST and value not in range(1, MOST[option] + 1):
            raise ValueError(f"The {option} of {name} must be a count from 1 to {MOST[option]}.")
        if option != "knots" and isinstance(value, list):
            raise ValueError(f"The {option} of {name} must be one number.")
    return {option: int(value) if option in MOST else value for option, value in given}
