"""Calling a learner's loss and gradient, with the examples in rows or in columns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastlogreg.data import checks
from fastlogreg.lesson.data import Arguments

Layout = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, ...]]
LAYOUTS: dict[str, Layout] = {
    "X of shape (m, n)": lambda X, y, w: (X, y, w),
    "X of shape (n, m)": lambda X, y, w: (X.T, y, w),
    "X of shape (n, m), y of (1, m) and w of (n, 1)": lambda X, y, w: (X.T, y[None], w[:, None]),
}
IN_ROWS = next(iter(LAYOUTS))


class LearnersFunction:
    """Takes X, y, w and b as the textbook does, and gives the answer as one flat array.

    It uses the first layout in which the function runs and returns the right shapes.
    """

    def __init__(self, function: Callable[..., Any], name: str, data: Arguments) -> None:
        self.function, self.name = function, name
        X, y, w, b = data
        if len(X) == len(w):  # a square X would fit any layout
            X, y = np.vstack([X, X[:1]]), np.append(y, y[0])
        errors: list[Exception] = []
        for layout in LAYOUTS:
            self.layout = layout
            try:
                self(X, y, w, b)
            except Exception as error:  # the learner's code may raise anything
                errors.append(error)
            else:
                return
        # A function that ran, and only returned the wrong thing, has shown its layout.
        failure = next((e for e in errors if isinstance(e, WrongAnswerForm)), errors[0])
        if not isinstance(failure, WrongAnswerForm):
            failure.add_note(
                f"{name} was given X of shape {X.shape}, with a row for each example, y of "
                f"{y.shape} and w of {w.shape}. It also failed with the examples in columns."
            )
        raise failure

    def __call__(self, X: np.ndarray, y: np.ndarray, w: np.ndarray, b: float) -> np.ndarray:
        arrays = [array.copy() for array in LAYOUTS[self.layout](X, y, w)]  # it may work in place
        answer = self.function(*arrays, b)
        if answer is None:
            raise WrongAnswerForm(f"{self.name} returned None. Does it lack a return statement?")
        return _flat_loss(answer) if self.name == "loss" else _flat_pair(answer, arrays[2].shape)

    @property
    def notes(self) -> list[str]:
        if self.layout == IN_ROWS:
            return []
        return [
            f"Your {self.name} keeps the m examples in columns, so it was given {self.layout}. "
            f"fastlogreg keeps them in rows."
        ]


class WrongAnswerForm(ValueError):
    """The function ran, but returned something of the wrong type or shape."""


def _flat_loss(answer: Any) -> np.ndarray:
    if isinstance(answer, tuple):
        raise WrongAnswerForm("loss must return one number, but returned a tuple.")
    value = checks.as_numbers(answer, "The loss", checks.DOUBLE)
    if value.size != 1:
        raise WrongAnswerForm(f"loss must return one number, but returned the shape {value.shape}.")
    return value.ravel()


def _flat_pair(answer: Any, shape_of_w: tuple[int, ...]) -> np.ndarray:
    if not (isinstance(answer, tuple | list) and len(answer) == 2):
        raise WrongAnswerForm("gradient must return the pair (dw, db).")
    dw, db = map(checks.as_numbers, answer, ("dw", "db"), [checks.DOUBLE] * 2, strict=True)
    if dw.shape != shape_of_w or db.size != 1:
        raise WrongAnswerForm(
            f"gradient must return (dw, db) with the shapes {shape_of_w} and (), "
            f"but returned the shapes {dw.shape} and {db.shape}."
        )
    return np.append(dw, db)
