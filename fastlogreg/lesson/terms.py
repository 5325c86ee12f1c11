"""Every term of the loss and the gradient, row by row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogreg import textbook
from fastlogreg.lesson.data import as_small_arrays
from fastlogreg.lesson.shown import Shown
from fastlogreg.output.text import plain


@dataclass(frozen=True, repr=False, eq=False)
class Terms(Shown):
    """What `explain` returns. The arrays `z`, `p`, `loss`, `dw` and `db` have an entry per row.

    The means of the last three are the loss and its gradient.
    """

    names: list[str]
    y: np.ndarray
    z: np.ndarray
    p: np.ndarray
    loss: np.ndarray
    dw: np.ndarray  # (p - y) x_j, with a column per column of X
    db: np.ndarray  # p - y

    def _parts(self) -> tuple[str, list[list[str]], list[str]]:
        summed = np.column_stack([self.loss, self.db, self.dw])
        rows = [["row", "y", "z", "p", "loss", "p-y", *(f"(p-y)*{name}" for name in self.names)]]
        for i, numbers in enumerate(np.column_stack([self.z, self.p, summed])):
            rows.append([str(i), f"{self.y[i]:g}", *map(_figure, numbers)])
        for name, totals in ("sum", summed.sum(axis=0)), ("mean", summed.mean(axis=0)):
            rows.append([name, "", "", "", *map(_figure, totals)])
        return "z = w.x + b and p = sigmoid(z)", rows, ["The means are the loss, db and dw."]


def explain(X: Any, y: Any, w: Any, b: float) -> Terms:
    """Each row's z, p, loss and share of the gradient, for up to 1,000 rows and 30 columns.

    >>> explain([[1.0], [2.0]], [0, 1], [1.0], -1.0)
    z = w.x + b and p = sigmoid(z)
    <BLANKLINE>
    row   y       z       p    loss      p-y  (p-y)*x0
    0     0  0.0000  0.5000  0.6931   0.5000    0.5000
    1     1  1.0000  0.7311  0.3133  -0.2689   -0.5379
    sum                      1.0064   0.2311   -0.0379
    mean                     0.5032   0.1155   -0.0189
    <BLANKLINE>
    The means are the loss, db and dw.
    """
    columns = getattr(X, "columns", None)
    X, y, w, b = as_small_arrays(X, y, w, b)
    names = [f"x{j}" for j in range(len(w))] if columns is None else list(map(plain, columns))
    z = X @ w + b
    # The mean over one row is that row's term.
    alone = [(X[i : i + 1], y[i : i + 1], w, b) for i in range(len(y))]
    loss = np.array([textbook.loss(*row) for row in alone])
    p = np.array(list(map(textbook.sigmoid, z)))
    db = np.array(list(map(textbook.residual, z, y, strict=True)))
    return Terms(names, y, z, p, loss, db[:, None] * X, db)


def _figure(value: float) -> str:
    is_plain = value == 0 or 1e-3 <= abs(value) < 1e6
    return f"{value:z.4f}" if is_plain else f"{value:.2e}"
