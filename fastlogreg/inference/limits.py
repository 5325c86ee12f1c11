"""Where a separated fit is heading: which terms run off to infinity, and which way."""

from typing import Any

import numpy as np
from scipy import linalg, optimize

from fastlogreg.checks import to_host
from fastlogreg.curvature import reach
from fastlogreg.objective import Objective
from fastlogreg.solvers.separation import every_class, factor_over, free_part, in_doubt
from fastlogreg.sources.base import Block

NEGLIGIBLE = 1e-7
MOST_CELLS = 2**24  # past this, only the rows nearest the boundary constrain the directions
MOST_NAMED, MOST_SEARCHED = 8, 500


class Escape:
    """The directions that no doubtful row pins down, and the cone of them that separates."""

    def __init__(self, objective: Objective, theta: np.ndarray) -> None:
        self.objective, self.reach = objective, reach(objective)
        self.redundant = factor_over(objective, every_class).aliased
        factor = factor_over(objective, in_doubt(objective, theta))
        loose = factor.null_space()[~np.isin(factor.aliased, self.redundant)].reshape(
            -1, *theta.shape
        )
        sizes = np.abs(loose) * self.reach
        largest = sizes.max(axis=(1, 2), keepdims=True, initial=0)
        self.directions = loose * (sizes > NEGLIGIBLE * largest) / largest
        self.margins = self._margins(theta)
        self.active = np.arange(0, len(self.margins), len(self.margins) // 200 + 1)

    def is_feasible(self, span: np.ndarray, at_most_zero: np.ndarray | None = None) -> bool:
        """Whether some mix of the directions, within `span`, widens every ruled-out margin."""
        margins = self.margins @ span
        extra = np.empty((0, span.shape[1])) if at_most_zero is None else at_most_zero[None] @ span
        while span.size:  # solve for a few rows, then add those that the answer fails
            rows = np.vstack([-margins[self.active], extra])
            limits = np.append(-np.ones(len(self.active)), np.zeros(len(extra)))
            found = optimize.linprog(np.zeros(span.shape[1]), rows, limits, bounds=(None, None))
            if not found.success:
                break
            widening = margins @ found.x
            worst = np.argsort(widening)[: 50 + 2 * span.shape[1]]
            if not len(failing := np.setdiff1d(worst[widening[worst] < 1e-3], self.active)):
                return True
            self.active = np.union1d(self.active, failing)
        return False

    def limit(self, slopes: np.ndarray, hint: float) -> float:
        """Of a term with these slopes along the directions: ±inf, or NaN if either may be."""
        span, slopes = np.eye(len(slopes)), slopes / np.abs(slopes).max()
        for sign in (1, -1) if hint >= 0 else (-1, 1):
            if not self.is_feasible(span, at_most_zero=sign * slopes):
                return sign * np.inf
        return np.nan

    def _margins(self, theta: np.ndarray) -> np.ndarray:
        """How each direction changes the lead of a row's class over one that is ruled out."""
        objective, (count, outputs, columns) = self.objective, self.directions.shape
        share = min(1, MOST_CELLS / max(1, count * outputs * objective.source.shape[0]))
        coef = np.concatenate([theta, self.directions.reshape(-1, columns)])

        def step(block: Block) -> list[Any]:
            is_out = ~in_doubt(objective, theta)(block)
            is_out = is_out if block.weights is None else is_out & (block.weights > 0)[:, None]
            rows, classes = to_host(is_out).nonzero()
            scores = to_host(block.scores(objective.centre, coef)).reshape(
                len(block.y), -1, outputs
            )
            scores = np.pad(scores, [(0, 0), (0, 0), (block.classes - outputs, 0)])
            labels = to_host(block.shares().argmax(axis=1))[rows]
            leads = scores[rows, :, labels] - scores[rows, :, classes]
            return [leads[np.argsort(leads[:, 0])[: int(np.ceil(share * len(leads)))], 1:]]

        margins = np.concatenate(objective.source.total(step, 2 * len(coef), list.__add__))
        sizes = np.abs(margins).max(axis=1, keepdims=True, initial=0)
        return np.asarray((margins / sizes)[sizes[:, 0] > NEGLIGIBLE])  # the rest are only steep


def separating_columns(objective: Objective, theta: np.ndarray) -> tuple[list[int], int]:
    """A few columns of theta that are enough to separate, or the largest and a count of others."""
    part = free_part(objective, theta)
    assert part, "only free columns can separate"
    pulls = np.abs(part.theta).max(axis=0) * reach(part.objective)
    suspects = np.argsort(-pulls[1:]) + 1
    if part.theta.size <= MOST_SEARCHED:
        escape = Escape(part.objective, part.theta)
        slopes = escape.directions * escape.reach
        suspects = suspects[slopes.any(axis=(0, 1))[suspects]]
        for count in range(1, min(len(suspects), MOST_NAMED + 1)):
            others = slopes[:, :, suspects[count:]].reshape(len(slopes), -1)
            if escape.is_feasible(linalg.null_space(others.T, rcond=NEGLIGIBLE)):
                suspects = suspects[:count]
                break
    return sorted(part.columns[suspects[:MOST_NAMED]].tolist()), max(0, len(suspects) - MOST_NAMED)
