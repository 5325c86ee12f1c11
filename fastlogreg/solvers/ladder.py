"""The ways to approximate the Hessian and step with it, from the cheapest to the strongest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from fastlogreg.objective.curvature import Curvature
from fastlogreg.objective.objective import Objective, Point
from fastlogreg.solvers import costs
from fastlogreg.solvers.l1.owlqn import OWLQN
from fastlogreg.solvers.l1.proximal_newton import Gram, ProximalNewton
from fastlogreg.solvers.lbfgs import LBFGS, QuasiNewton
from fastlogreg.solvers.preconditioners.base import MOST_FACTORED, Hessian
from fastlogreg.solvers.preconditioners.cholesky import Cholesky
from fastlogreg.solvers.preconditioners.deflation import Deflation, on_columns, strong_factors
from fastlogreg.solvers.preconditioners.kronecker import Kronecker, PrincipalAxes
from fastlogreg.sources.machine import total_memory

CORES = 16, 128, 1024  # columns that a partial Cholesky factor treats exactly
BLOCKS = 64, 400, 2000  # parameters in the exact steps of OWL-QN
FACTOR_ROWS = 8  # per column, in the sample that finds the strong factors
MOST_CELLS = 2**27  # in such a factor
CELL_BYTES = 48  # for each cell of a factor, since threads sum their own copies of it


class Method(Protocol):
    """A way to choose steps."""

    @property
    def hessian(self) -> Hessian: ...

    def direction(self, point: Point) -> np.ndarray: ...


class Context(NamedTuple):
    """Where a method is to be built."""

    objective: Objective
    point: Point
    curvature: Callable[[Objective], Curvature]  # there, of some of the objective's rows
    memory: LBFGS  # of the steps so far
    last: Hessian | None


class Rung(ABC):
    cost: float  # in passes over X
    step_cost = 1.0
    nbytes = 0  # to build it, if that is far more than a pass takes
    allows_float32 = False  # in the passes between certificates

    @abstractmethod
    def build(self, context: Context) -> Method: ...


class PartialCholeskyRung(Rung):
    """A partial Cholesky factor: exact in the intercept and the stiffest columns."""

    def __init__(self, objective: Objective, count: int) -> None:
        self.count, self.cost = count, costs.deflation_cost(objective, count)
        self.step_cost = costs.deflation_step_cost(objective, count)
        rows = count if objective.penalty.nonsmooth else math.prod(objective.shape)
        self.nbytes = CELL_BYTES * rows * count

    def build(self, context: Context) -> Method:
        objective, theta, core = context.objective, context.point.theta, np.arange(1)
        curvature = context.curvature(objective)
        if objective.penalty.nonsmooth:
            return OWLQN(curvature, context.point, self.count, context.memory)
        if self.count > 1:
            stiffness = (context.last or Hessian(curvature, curvature.diagonal())).stiffness(
                objective
            )
            core = np.union1d(core, np.argpartition(-stiffness, self.count)[: self.count])
        return QuasiNewton(on_columns(curvature, theta, core), context.memory)


class NystromRung(Rung):
    """Nyström's approximation, from a few dense rows."""

    cost, allows_float32 = 1.5, True

    def __init__(self) -> None:
        self.found: tuple[Objective, np.ndarray] | None = None

    def build(self, context: Context) -> Method:
        objective = context.objective
        if self.found is None:
            count = max(2_000, FACTOR_ROWS * objective.shape[1])
            rows = objective.thinned(min(count, objective.source.most_sampled))
            self.found = rows, strong_factors(context.curvature(rows))
        rows, V = objective.on(self.found[0].source), self.found[1]
        return QuasiNewton(Deflation(context.curvature(rows), V, np.arange(1)), context.memory)


class KroneckerRung(Rung):
    """The Kronecker approximation, for many classes."""

    allows_float32 = True

    def __init__(self, objective: Objective) -> None:
        (outputs, columns), source = objective.shape, objective.source
        self.rows = min(source.shape[0], max(20 * columns, 200 * outputs), source.most_sampled)
        self.cost = 1 + costs.axes_cost(objective, self.rows)
        self.axes: PrincipalAxes | None = None

    def build(self, context: Context) -> Method:
        objective = context.objective
        if self.axes is None:
            is_few = self.rows < objective.source.shape[0]
            self.axes = PrincipalAxes(objective.thinned(self.rows) if is_few else objective)
            self.cost = costs.deflation_cost(objective, 1) + (not self.axes.is_kept) * self.cost / 2
        return QuasiNewton(Kronecker(self.axes, objective, context.point.theta), context.memory)


class WholeHessianRung(Rung):
    """The whole Hessian, of ever larger samples and then of all rows."""

    def __init__(self, objective: Objective, may_sample: bool) -> None:
        self.objective, self.may_sample = objective, may_sample
        self.proximal: ProximalNewton | None = None
        self.step_cost = costs.whole_step_cost(objective)
        copies = 2 if objective.penalty.nonsmooth else 1  # its steps keep a second factor
        self.nbytes = copies * CELL_BYTES * math.prod(objective.shape) ** 2
        self.restart()

    def restart(self) -> None:
        self.exact_count = 0
        self.least_rows: float = 0 if self.may_sample else self.objective.source.shape[0]
        self.plan(math.nan)

    def plan(self, gap_ratio: float) -> None:
        """Choose the sample for a fit whose gap has yet to fall by this factor."""
        self.rows = costs.best_sample(self.objective, gap_ratio, self.least_rows)
        self.cost = costs.cholesky_cost(self.objective, self.rows)

    def build(self, context: Context) -> Method:
        objective, sample = context.objective, context.point.sample
        rows = objective.on(sample()) if sample else objective
        self.least_rows, self.exact_count = 2 * self.rows, self.exact_count + (rows is objective)
        curvature, size = context.curvature(rows), math.prod(objective.shape)
        if objective.penalty.nonsmooth:
            by_root = self.exact_count > 2 and bool(self.proximal and self.proximal.is_singular)
            self.proximal = ProximalNewton(Gram(curvature), by_root)
            return self.proximal
        is_large = size > 50 and rows.source.shape[0] * size**2 > 3e7
        hessian = Cholesky(curvature, tries_float32=is_large and self.exact_count < 5)
        return QuasiNewton(hessian, LBFGS(size, objective.source.n_jobs), stretches=True)


class Ladder(NamedTuple):
    cheap: list[Rung]
    whole: WholeHessianRung | None  # unless there are too many parameters

    @classmethod
    def of(cls, objective: Objective, may_sample: bool) -> Ladder:
        (outputs, columns), penalty, source = objective.shape, objective.penalty, objective.source
        size, m = outputs * columns, source.shape[0]
        whole = WholeHessianRung(objective, may_sample) if size <= MOST_FACTORED else None
        if not objective.has_minimum and penalty.is_free.mean() > 0.5:
            if not whole:
                raise ValueError(
                    f"A fit with no penalty is limited to {MOST_FACTORED:,} coefficients, and "
                    f"this one has {size:,}. Give C a finite value."
                )
            # With more columns than rows it is nearly always separated, as cheap steps show.
            if columns <= m:
                return cls([], whole)
        elif whole and whole.nbytes > total_memory() / 2:  # better a slow fit than a killed one
            whole = None
        if source.is_dense and not penalty.nonsmooth:
            cheap: list[Rung] = [NystromRung()]
            if outputs > 1 and columns < 1.5 * m + 2:
                return cls([*cheap, KroneckerRung(objective)], whole)
            if whole:
                return cls(cheap, whole)
        else:
            cheap = [PartialCholeskyRung(objective, 1)]
        most = min(
            columns / (4 if whole else 1.5), math.inf if penalty.nonsmooth else MOST_CELLS / size
        )
        cores = BLOCKS if penalty.nonsmooth else CORES
        return cls(
            cheap + [PartialCholeskyRung(objective, core) for core in cores if core < most], whole
        )

    @property
    def rungs(self) -> list[Rung]:
        return [*self.cheap, self.whole] if self.whole else self.cheap
