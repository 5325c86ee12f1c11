"""Logistic regression as explicit loops, compiled by Numba."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastlogreg import plots, textbook
    from fastlogreg.cross_validation import LogisticRegressionCV
    from fastlogreg.descent import gradient_descent
    from fastlogreg.estimator import LogisticRegression
    from fastlogreg.exceptions import SeparationWarning
    from fastlogreg.files.scan import scan
    from fastlogreg.functions import gradient, loss, loss_and_gradient, sigmoid
    from fastlogreg.lesson.gradient_check import check_gradient
    from fastlogreg.lesson.terms import explain
    from fastlogreg.path import logistic_path
    from fastlogreg.storing import load, save

__version__ = "0.1.0"
__all__ = [
    "LogisticRegression",
    "LogisticRegressionCV",
    "SeparationWarning",
    "check_gradient",
    "explain",
    "gradient",
    "gradient_descent",
    "load",
    "logistic_path",
    "loss",
    "loss_and_gradient",
    "plots",
    "save",
    "scan",
    "sigmoid",
    "textbook",
]

# Names load on first use, because Numba and scikit-learn each take most of a second to import.
_MODULES = {
    "LogisticRegression": "estimator",
    "gradient_descent": "descent",
    "LogisticRegressionCV": "cross_validation",
    "SeparationWarning": "exceptions",
    "logistic_path": "path",
    "load": "storing",
    "save": "storing",
    "scan": "files.scan",
    "check_gradient": "lesson.gradient_check",
    "explain": "lesson.terms",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fastlogreg' has no attribute {name!r}")
    if name in ("plots", "textbook"):
        return import_module(f"fastlogreg.{name}")
    globals()[name] = getattr(import_module(f"fastlogreg.{_MODULES.get(name, 'functions')}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
