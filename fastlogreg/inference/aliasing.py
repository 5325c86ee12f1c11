"""Of collinear terms, the later in the table is left out, as in R.

The solver leaves out the later in its matrix, which has all numbers before all categories.
"""

from typing import NamedTuple

import numpy as np

from fastlogreg.objective.curvature import magnitudes
from fastlogreg.objective.factor import every_class, factor_over
from fastlogreg.objective.objective import Objective

NEGLIGIBLE = 1e-7  # a column's part in a dependence, beside the largest


class Aliasing(NamedTuple):
    columns: np.ndarray  # of theta
    directions: np.ndarray  # each changes no score, moves one of those columns by 1 and no other

    @classmethod
    def of(cls, objective: Objective, matrix_order: np.ndarray) -> Aliasing:
        """By Gauss-Jordan elimination on the null space of X, from the table's last term back."""
        factor, width = factor_over(objective, every_class), objective.shape[1]
        outputs = factor.aliased // width
        output = outputs.max(initial=0)  # every output has the same dependences
        null = factor.null_space()[outputs == output].reshape(-1, *objective.shape)[:, output]
        sizes = magnitudes(objective)
        null = null * (sizes := np.where(sizes > 0, sizes, 1))
        null /= np.abs(null).max(axis=1, keepdims=True)
        columns = np.zeros(len(null), int)
        for column in np.argsort(matrix_order)[::-1] + 1:
            if columns.all():
                break
            parts = np.abs(null[:, column]) * (columns == 0)
            if parts[row := parts.argmax()] > NEGLIGIBLE:
                pivot = null[row] / null[row, column]
                null -= np.outer(null[:, column], pivot)
                null[row], columns[row] = pivot, column
        return cls(columns, null / sizes * sizes[columns, None])

    def without(self, theta: np.ndarray) -> np.ndarray:
        """The same scores, with zeros in the columns that are left out."""
        theta = theta - theta[..., self.columns] @ self.directions
        theta[..., self.columns] = 0
        return theta
