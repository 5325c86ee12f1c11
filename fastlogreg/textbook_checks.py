"""The checks of `textbook`'s arguments, kept here so that its file holds only the maths.

Numba answers a list or a wrong shape with a page of types, and reads past the end of a short array
without a word. So a call from Python has its arguments converted, or refused, on the way in.
"""

import functools
import inspect
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numba import config, njit
from numba.extending import overload

TABLES = ("X", "W")
SHAPES = ("one number", "a flat list of numbers", "a table of numbers")


def checked(function: Callable[..., Any]) -> Any:
    """Each argument is checked by its name and annotation. `.py_func` is the function unchecked."""
    return _with_checks(function, function)


def compiled(function: Callable[..., Any]) -> Any:
    """`checked`, and compiled. Other compiled code can call the result too."""
    wrapper = _with_checks(function, njit(function))
    if config.DISABLE_JIT and "X" not in inspect.signature(function).parameters:
        vars(function)["py_func"] = function
        return function  # or a debugger would step from a loop into the checks of its helper
    # Compiled callers skip the checks, so they get an IndexError for an array that is too short.
    overload(wrapper, strict=False, jit_options={"boundscheck": True})(lambda *types: function)
    return wrapper


def _with_checks(function: Callable[..., Any], run: Callable[..., Any]) -> Any:
    signature = inspect.signature(function)
    parameters = signature.parameters

    @functools.wraps(function)
    def wrapper(*values: Any, **named: Any) -> Any:
        if named or len(values) != len(parameters):
            values = signature.bind(*values, **named).args
        given = dict(
            zip(parameters, map(_converted, values, parameters.values(), strict=True), strict=True)
        )
        _check_lengths(given)
        _check_ranges(given, needs_classes="W" in given or "threshold" in given)
        return run(*given.values())

    vars(wrapper)["py_func"] = function
    return wrapper


def _converted(value: Any, parameter: inspect.Parameter) -> Any:
    name = parameter.name
    if parameter.annotation is int:
        if not (isinstance(value, Integral) and 1 <= int(value) < 2**31):
            raise ValueError(f"{name} must be a whole number from 1 to 2**31 - 1, not {value!r}.")
        return int(value)
    dimensions = 0 if parameter.annotation is float else 2 if name in TABLES else 1
    expected = SHAPES[dimensions]
    try:
        array = np.asarray(value).astype(float, casting="same_kind", copy=False)
    except TypeError, ValueError:
        raise ValueError(f"{name} must be {expected}, but is ragged or not numeric.") from None
    if array.ndim != dimensions:
        raise ValueError(f"{name} must be {expected}, but has the shape {array.shape}.")
    return array if dimensions else float(array)


def _check_lengths(given: dict[str, Any]) -> None:
    weights: Any = given.get("W", given.get("w"))
    if "W" in given and not len(weights) == len(given["b"]) > 0:
        raise ValueError("W needs a row and b a value per class.")
    if "x" in given and len(given["x"]) != weights.shape[-1]:
        raise ValueError("x needs a value per column of W.")
    if "X" in given:
        m, n = given["X"].shape
        if m == 0 or ("y" in given and len(given["y"]) != m) or weights.shape[-1] != n:
            raise ValueError(
                f"X needs at least one row, y a value per row, and w a value per column. "
                f"X has the shape {m, n}."
            )
    if "p" in given and not len(given["p"]) == len(given["y"]) > 0:
        raise ValueError("y and p each need a value per row, and at least one row.")


def _check_ranges(given: dict[str, Any], needs_classes: bool) -> None:
    if "y" in given:
        y, last_class = given["y"], len(given["W"]) - 1 if "W" in given else 1
        if not (y.min() >= 0 and y.max() <= last_class):
            raise ValueError("y must number the classes from 0: with two, it is 0 or 1.")
        if needs_classes and (y % 1).any():
            raise ValueError("y must number the classes with whole numbers.")
    if "p" in given and not (given["p"].min() >= 0 and given["p"].max() <= 1):
        raise ValueError("p must hold probabilities, from 0 to 1.")
    if "threshold" in given and not 0 <= given["threshold"] <= 1:
        raise ValueError(f"threshold must be from 0 to 1, not {given['threshold']}.")
    if "C" in given and not given["C"] > 0:
        raise ValueError(f"C must be above 0, not {given['C']}. np.inf means no penalty.")
