"""Logistic regression as explicit loops, compiled by Numba."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastlogreg import textbook
    from fastlogreg.descent import gradient_descent
    from fastlogreg.estimator import LogisticRegression
    from fastlogreg.functions import gradient, loss, loss_and_gradient, sigmoid

__version__ = "0.1.0"
__all__ = [
    "LogisticRegression",
    "gradient",
    "gradient_descent",
    "loss",
    "loss_and_gradient",
    "sigmoid",
    "textbook",
]

# Names load on first use, because Numba and scikit-learn each take most of a second to import.
_MODULES = {"LogisticRegression": "estimator", "gradient_descent": "descent"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fastlogreg' has no attribute {name!r}")
    if name == "textbook":
        return import_module("fastlogreg.textbook")
    globals()[name] = getattr(import_module(f"fastlogreg.{_MODULES.get(name, 'functions')}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
