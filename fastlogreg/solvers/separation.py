"""Whether the objective has no minimum, because some direction only ever improves the fit."""

import numpy as np

from fastlogreg.curvature import Curvature, Probabilities, column_scale
from fastlogreg.objective import Objective
from fastlogreg.solvers.factor import Factor, factorise
from fastlogreg.sources.base import Array, Block

RULED_OUT = 1e-7  # a class with less probability than this is ruled out for that row
STEEP = -float(np.log(RULED_OUT))


def is_separated(objective: Objective, theta: np.ndarray) -> bool:
    """Near the infimum: is some direction pinned down only by classes that are ruled out?

    Steep data fails this test, since its doubtful rows determine every direction.
    """

    def in_doubt(block: Block) -> Array:
        p = block.predict(objective.centre, theta, as_probabilities=True)
        return (p > RULED_OUT) | (block.y[:, None] == block.xp.arange(p.shape[1]))

    def every_class(block: Block) -> Array:
        return block.xp.ones((len(block.y), objective.source.classes))

    def factor(possible: Probabilities) -> Factor:
        def evenly(block: Block) -> Array:
            mask = possible(block)
            return mask / mask.sum(axis=1, keepdims=True)

        return factorise(Curvature(objective, scale, evenly))

    scale = column_scale(objective)
    undetermined = len(factor(in_doubt).aliased)
    return undetermined > 0 and undetermined > len(factor(every_class).aliased)
