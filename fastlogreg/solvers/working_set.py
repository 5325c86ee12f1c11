"""Wide L1 problems: solve on the few columns that matter, and let a full pass check the rest."""

from dataclasses import replace

import numpy as np

from fastlogreg.objective import Objective, Point
from fastlogreg.penalty import Kinks
from fastlogreg.solvers.newton import Progress, minimise
from fastlogreg.solvers.plan import Plan
from fastlogreg.solvers.stopping import Answer, Goal, Outcome

FIRST_COLUMNS = {True: 128, False: 4096}  # dense columns, sparse ones
NEAR_ENTERING = 0.85  # of the L1 penalty: a column with this slope may well enter
ROUGH = Goal(relative=1e-4, is_rough=True)


def solve_on_working_sets(
    objective: Objective,
    kinks: Kinks,
    start: np.ndarray | None,
    hint: np.ndarray | None,
    goal: Goal,
    progress: Progress,
) -> Answer:
    """`hint` is a gradient from near the answer, which saves the first pass."""
    theta = objective.null_model()[0] if start is None else start
    is_on_path = hint is not None
    if hint is None:
        point = objective.evaluate(theta).checked()
        progress.record(point)
        hint = point.gradient
    is_rough, was_chosen = start is None, np.zeros(theta.shape[1], bool)
    value = np.inf
    while True:
        columns, has_all = choose(objective, kinks, theta, hint, was_chosen, is_on_path)
        is_rough = is_rough and not has_all
        was_chosen[columns] = not is_rough  # from then on the set only grows, so this ends
        inner = replace(progress, iterations=0, values=[])
        part = minimise(
            Plan(objective.columns(columns)),
            theta.take(columns, axis=1),
            ROUGH if is_rough else goal,
            inner,
        )
        progress.iterations = max(progress.iterations, inner.iterations)
        progress.values += inner.values[1:]
        theta = np.zeros(theta.shape)
        theta[:, columns] = part.theta
        point = objective.evaluate(theta).checked()
        entering = wants_to_move(kinks, point)
        entering[columns] = False
        if not is_rough and (part.outcome is not Outcome.CONVERGED or not entering.any()):
            return Answer(theta, part.outcome, point.gradient)
        has_gained = point.value < value * (1 - ROUGH.relative)
        is_rough = is_rough and has_gained and entering.sum() > len(columns) / 4
        value, hint = point.value, point.gradient


def wants_to_move(kinks: Kinks, point: Point) -> np.ndarray:
    return np.asarray(kinks.steepest(point.theta, point.gradient).any(axis=0))


def choose(
    objective: Objective,
    kinks: Kinks,
    theta: np.ndarray,
    slope: np.ndarray,
    keep: np.ndarray,
    is_on_path: bool,
) -> tuple[np.ndarray, bool]:
    """The columns in use and the likeliest to enter, and whether that is all that want to."""
    urge = np.where(
        keep | theta.any(axis=0) | (kinks.l1 == 0), np.inf, kinks.pushes(slope) / kinks.l1
    )
    # The strong rule: no slope is likely to grow by more than the penalty has just fallen.
    fall = np.max(np.abs(slope).max(axis=0) / kinks.l1, where=kinks.l1 > 0, initial=1) - 1
    nearly = max(NEAR_ENTERING, 1 - fall) if is_on_path else NEAR_ENTERING
    in_use, entering, near = (int((urge >= bar).sum()) for bar in (np.inf, 1, nearly))
    size = min(max(FIRST_COLUMNS[objective.source.is_dense], 2 * in_use), max(2, near))
    columns = np.sort(np.argpartition(-urge, size - 1)[:size])
    return columns, size >= entering
