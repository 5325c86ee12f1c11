"""Whether the objective has no minimum, because some direction only ever improves the fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlogreg.curvature import Curvature, Probabilities, column_scale
from fastlogreg.objective import Objective
from fastlogreg.penalty import Penalty
from fastlogreg.solvers.factor import Factor, factorise
from fastlogreg.sources.base import Array, Block

RULED_OUT = 1e-7  # a class with less probability than this is ruled out for that row
STEEP = -float(np.log(RULED_OUT))


def in_doubt(objective: Objective, theta: np.ndarray) -> Probabilities:
    """For each row, the classes that are not ruled out."""
    return lambda block: (
        (block.probabilities(objective.centre, theta) > RULED_OUT) | (block.shares() > 0)
    )


def every_class(block: Block) -> Array:
    return block.xp.ones((len(block.y), block.classes))


def factor_over(objective: Objective, possible: Probabilities) -> Factor:
    """The Hessian if each row's `possible` classes were equally likely. Only its rank matters."""

    def evenly(block: Block) -> Array:
        mask = possible(block)
        return mask / mask.sum(axis=1, keepdims=True)

    return factorise(Curvature(objective, column_scale(objective), evenly))


def is_separated(objective: Objective, theta: np.ndarray) -> bool:
    """Near the infimum: is some direction pinned down only by classes that are ruled out?

    Steep data fails this test, since its doubtful rows determine every direction.
    """
    undetermined = len(factor_over(objective, in_doubt(objective, theta)).aliased)
    return undetermined > 0 and undetermined > len(factor_over(objective, every_class).aliased)


class FreePart(NamedTuple):
    objective: Objective
    theta: np.ndarray
    columns: np.ndarray


def free_part(objective: Objective, theta: np.ndarray) -> FreePart | None:
    """The objective in only the columns that could run off to infinity, with the rest as offset."""
    penalty, source = objective.penalty, objective.source
    is_free = penalty.is_free.copy()
    if kinks := penalty.kinks:
        is_free &= kinks.is_between(theta).any(axis=0) & np.isinf(kinks.upper - kinks.lower)
    elif is_free.all():
        return FreePart(objective, theta, np.arange(len(is_free)))
    columns = is_free.nonzero()[0]
    if len(columns) < 2:
        return None
    rest = theta * ~is_free
    parts = source.total(lambda b: [objective.scores(b, rest).T], len(theta), list.__add__)
    targets = source.targets._replace(offset=np.concatenate(parts, axis=1).copy(order="C"))
    part = objective.columns(columns)
    part = replace(
        part, source=part.source.with_targets(targets), penalty=Penalty(np.zeros(len(columns)))
    )
    return FreePart(part, theta.take(columns, axis=1), columns)
