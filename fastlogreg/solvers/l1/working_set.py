"""Wide L1 problems: solve on the few columns that matter, and let one read check the rest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastlogreg.objective.objective import NotFiniteError, Objective, Point
from fastlogreg.objective.penalty import Nonsmooth
from fastlogreg.solvers.certificate import DualPoint, duality_gap, widened
from fastlogreg.solvers.convergence import (
    Answer,
    ConvergenceTest,
    Outcome,
    Tolerance,
    is_within_promise,
)
from fastlogreg.solvers.costs import pass_time
from fastlogreg.solvers.newton import Progress, minimise
from fastlogreg.solvers.preconditioners.base import Hessian
from fastlogreg.solvers.schedule import FIRST_BUDGET
from fastlogreg.solvers.small import kernel_first
from fastlogreg.solvers.start import begin
from fastlogreg.sources.memory import MemoryRows

FIRST_COLUMNS = {True: 128, False: 4096}  # dense columns, sparse ones
NEAR_ENTERING = 0.85  # of the L1 penalty: with this slope a column may enter
# A weak penalty is approached from stronger ones, or weights overshoot and are slow to come back.
CONTINUATION, FIRST_VIOLATION = 4, 300
ROUGH, ON_THE_WAY = (Tolerance(relative=gap, is_rough=True) for gap in (1e-3, 1e-2))


def suits_working_sets(objective: Objective) -> bool:
    (m, n), nonsmooth = objective.source.shape, objective.penalty.nonsmooth
    return bool(nonsmooth and nonsmooth.l1.any() and n > max(100, m / 200))


class WorkingSet:
    """A copy of some columns of a wide objective. The weights of the others are zero."""

    def __init__(self, wide: Objective, columns: np.ndarray) -> None:
        self.wide, self.columns, self.objective = wide, columns, wide.columns(columns)

    def narrowed(self, theta: np.ndarray) -> np.ndarray:
        return theta.take(self.columns, axis=1)

    def descend(
        self,
        narrow: Objective,
        start: np.ndarray,
        tolerance: Tolerance,
        progress: Progress,
        budget: float,
    ) -> Answer:
        point, schedule = begin(narrow, start, tolerance, budget, may_sample=tolerance.is_rough)
        return minimise(point, schedule, WorkingSetTest(narrow, tolerance, self), progress)

    def checked(self, answers: Sequence[Answer], Cs: Sequence[float]) -> list[Answer]:
        """Fits to the set at each C, as answers to the wide problem. One read serves them all."""
        duals = [fit.dual or DualPoint.fitted(self.objective, fit.theta) for fit in answers]
        results = []
        for fit, dual, C in zip(answers, widened(self.wide, self.columns, duals), Cs, strict=True):
            if not np.isfinite(dual.u.sum()):
                raise NotFiniteError
            theta = np.zeros(self.wide.shape)
            theta[:, self.columns] = fit.theta
            result = Answer(theta, fit.outcome, fit.point._replace(theta=theta), dual=dual)
            if fit.dual:
                gap = duality_gap(self.wide.penalty.over(C), result.point, dual) / fit.point.value
                is_short = fit.outcome is Outcome.CONVERGED and not is_within_promise(gap)
                result = result._replace(
                    gap=gap, outcome=Outcome.ROUGH if is_short else fit.outcome
                )
            results.append(result)
        return results

    def count_missing(self, u: np.ndarray, C: float = 1.0) -> int:
        """How many of the other columns want to enter."""
        nonsmooth = self.wide.penalty.nonsmooth
        assert nonsmooth
        is_entering = nonsmooth.pushes(-u) > nonsmooth.l1 / C
        is_entering[self.columns] = False
        return int(np.count_nonzero(is_entering))


class WorkingSetTest(ConvergenceTest):
    """Before a long way to the proof, makes sure that it will not be for the wrong columns."""

    def __init__(self, objective: Objective, tolerance: Tolerance, subset: WorkingSet) -> None:
        super().__init__(objective, tolerance)
        self.subset, self.has_looked = subset, False

    def check(self, point: Point, hessian: Hessian, direction: np.ndarray) -> Answer | None:
        answer = super().check(point, hessian, direction)
        if (
            answer
            or self.has_looked
            or not self.distance.estimate_ratio < 0.1 < self.distance.gap_ratio / 300
        ):
            return answer
        self.has_looked, answer = True, Answer(point.theta, Outcome.ROUGH, point)
        (dual,) = widened(
            self.subset.wide, self.subset.columns, [DualPoint.fitted(self.objective, point.theta)]
        )
        return answer if self.subset.count_missing(dual.u) else None


def solve_on_working_sets(
    objective: Objective,
    start: np.ndarray | None,
    u: np.ndarray | None,
    tolerance: Tolerance,
    progress: Progress,
) -> Answer:
    """`u` is from a dual point near the answer, which saves the first pass."""
    nonsmooth, is_dense = objective.penalty.nonsmooth, objective.source.is_dense
    assert nonsmooth
    theta = objective.null_model()[0] if start is None else start
    if u is None:
        progress.record((point := objective.evaluate(theta).checked()).value)
        u = -point.gradient

    spent = pass_time(objective)  # each set may start with a Hessian that takes this long

    def fit(columns: np.ndarray, C: float, near: Tolerance) -> tuple[Answer, int]:
        nonlocal theta, u, spent
        subset, inner = WorkingSet(objective, columns), replace(progress, iterations=0, values=[])
        time = pass_time(subset.objective)
        route = partial(subset.descend, budget=FIRST_BUDGET + spent / time)
        if isinstance(objective.source, MemoryRows):  # beside the residuals that a kernel leaves
            route = partial(kernel_first, route)
        part = route(subset.objective.over(C), subset.narrowed(theta), near, inner)
        (answer,) = subset.checked([part], [C])
        assert answer.dual
        theta, u, spent = answer.theta, answer.dual.u, spent + len(inner.values) * time
        progress.iterations = max(progress.iterations, inner.iterations)
        progress.values += inner.values[1:] * (C == 1)
        return answer, subset.count_missing(u)

    def is_proved(answer: Answer) -> bool:
        return answer.gap * answer.point.value <= tolerance.allowed(answer.point.value)

    # 1. Pass through stronger penalties.
    for C in stronger_first(nonsmooth, u) if start is None else []:
        fit(choose(violations(nonsmooth, theta, C * u), is_dense)[0], C, ON_THE_WAY)
    # 2. Fit roughly while many columns still want to enter.
    value, is_rough = np.inf, start is None
    while is_rough:
        columns, has_all = choose(violations(nonsmooth, theta, u), is_dense)
        if has_all:
            break
        answer, missing = fit(columns, 1.0, ROUGH)
        if is_proved(answer) and not missing:  # a kernel is exact even when it need not be
            return answer
        is_rough = answer.point.value < value * (1 - 1e-4) and missing > len(columns) / 4
        value = answer.point.value
    # 3. Fit exactly. From here the set only grows, so this ends.
    columns = np.arange(1)
    while True:
        violation = violations(nonsmooth, theta, u)
        violation[columns] = np.inf
        columns = choose(violation, is_dense)[0]
        answer, missing = fit(columns, 1.0, tolerance)
        is_cut_short = answer.outcome in (Outcome.OUT_OF_STEPS, Outcome.STUCK)
        has_ended = answer.gap >= 0 or answer.outcome is Outcome.SEPARATED  # rough fits have no gap
        if is_cut_short or is_proved(answer) or (has_ended and not missing):
            return answer


def stronger_first(nonsmooth: Nonsmooth, u: np.ndarray) -> list[float]:
    """Rising fractions of C to pass through, given u where no weight has entered."""
    violation = max(nonsmooth.most_over_l1(nonsmooth.pushes(-u)), 1)
    count = np.ceil(np.log(min(violation, 1e15) / FIRST_VIOLATION) / np.log(CONTINUATION))
    return [CONTINUATION**-number for number in range(int(count), 0, -1)]


def violations(nonsmooth: Nonsmooth, theta: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Each column's slope over its penalty. Above 1, zero violates the KKT conditions.

    It is infinite for a column that is in use.
    """
    is_in_use = theta.any(axis=0) | (nonsmooth.l1 == 0)
    return np.where(is_in_use, np.inf, nonsmooth.pushes(-u) / nonsmooth.l1)


def choose(violation: np.ndarray, is_dense: bool) -> tuple[np.ndarray, bool]:
    """The columns in use and the likeliest to enter, and whether that is all that want to."""
    in_use, entering, near = (int((violation >= bar).sum()) for bar in (np.inf, 1, NEAR_ENTERING))
    size = min(max(FIRST_COLUMNS[is_dense], 2 * in_use), max(2, near))
    return np.sort(np.argpartition(-violation, size - 1)[:size]), size >= entering
