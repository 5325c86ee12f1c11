"""What every kind of fit shares: checking options, opening the data, and reporting a shortfall."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastlogreg.data import checks
from fastlogreg.data.forms import Data, Reading, is_plain
from fastlogreg.data.problem import Problem, to_matrix_order
from fastlogreg.exceptions import SeparationWarning, warn_of
from fastlogreg.objective.objective import NotFiniteError, Objective
from fastlogreg.objective.penalty import Penalty
from fastlogreg.output.messages import Message, Note, Option
from fastlogreg.solvers.convergence import Answer, Outcome
from fastlogreg.sources.threads import serial_blas

REAL = int, float, np.integer, np.floating
RULES: dict[str, tuple[Any, str]] = {
    "C": (  # scikit-learn's `get_params` gives "deprecated" for its default
        lambda C: C > 1e-300 if isinstance(C, REAL) else isinstance(C, str) and C == "deprecated",
        "a positive number or np.inf",
    ),
    "alpha": (
        lambda alpha: alpha is None or (isinstance(alpha, REAL) and 0 <= float(alpha) < 1e300),
        "a finite number, at least 0",
    ),
    "l1_ratio": (
        lambda ratio: ratio is None or (isinstance(ratio, REAL) and 0 <= ratio <= 1),
        "from 0 to 1",
    ),
    "tol": (lambda tol: isinstance(tol, REAL) and tol >= 0, "a number, at least 0"),
    "max_iter": (lambda count: isinstance(count, int | np.integer) and count >= 0, "a count"),
    "missing": (lambda missing: missing in ("error", "mean", "drop"), '"error", "mean" or "drop"'),
    "penalty": (
        lambda penalty: penalty in ("deprecated", "l1", "l2", "elasticnet", None),
        '"l1", "l2", "elasticnet" or None',
    ),
    "formula": (lambda text: text is None or isinstance(text, str), 'text, such as "y ~ x"'),
    "min_count": (
        lambda count: count is None or (isinstance(count, REAL) and 0 <= count < np.inf),
        "None or a number of rows",
    ),
    "hash_bits": (
        lambda bits: bits is None or (isinstance(bits, int | np.integer) and 1 <= bits <= 30),
        "None or a whole number from 1 to 30",
    ),
    "refit": (lambda refit: refit is True, "True: the model is always refitted"),
    "use_legacy_attributes": (lambda legacy: not legacy, "False"),
    **dict.fromkeys(
        [
            "fit_intercept",
            "warm_start",
            "firth",
            "standardize",
            "one_standard_error",
            "robust",
            "sampling_weights",
        ],
        (lambda flag: flag in (True, False), "True or False"),
    ),
}
MOST_UNLIMITED = 2**15  # cells
L1_RATIOS = {"l1": 1.0, "l2": 0.0}


def check_options(**options: Any) -> None:
    for name, (is_valid, expected) in RULES.items():
        if name in options and not is_valid(options[name]):
            raise ValueError(f"{name} must be {expected}, not {options[name]!r}.")


def l1_ratio_for(penalty: str | None, l1_ratio: float | None) -> float:
    """What scikit-learn's `penalty` makes of it. 0 is the default, so it contradicts nothing."""
    if penalty == "elasticnet" and l1_ratio is None:
        raise ValueError('l1_ratio must be specified when penalty is "elasticnet".')
    meant = L1_RATIOS.get(str(penalty), l1_ratio or 0.0)
    if l1_ratio and l1_ratio != meant:
        raise ValueError(
            f"penalty={penalty!r} means l1_ratio={meant:g}, which contradicts "
            f'l1_ratio={l1_ratio:g}. For a mix of the two, use penalty="elasticnet".'
        )
    return meant


def problem_for(data: Data, reading: Reading) -> Problem:
    """The command line passes a problem as X, so that it reads its files once for several jobs."""
    checks.check_n_jobs(reading.n_jobs)
    if isinstance(data.X, Problem):
        return data.X
    if is_plain(data, reading):
        return Problem.of(data, reading.n_jobs)
    from fastlogreg.data.pipeline.assembly import problem_of

    return problem_of(data, reading)


@contextmanager
def opened(data: Data, reading: Reading, only_solves: bool = False) -> Iterator[Problem]:
    """The problem, ready to be solved.

    Limiting BLAS takes a sixth of a tiny fit's time, so a caller that `only_solves` a small array
    leaves it to `solve`, which needs it only if the kernels fail.
    """
    is_tiny = only_solves and type(data.X) is np.ndarray and data.X.size <= MOST_UNLIMITED
    # Trial steps may overflow; the solver sees that in the totals.
    with nullcontext() if is_tiny else serial_blas(), np.errstate(all="ignore"):
        problem = problem_for(data, reading)
        if problem is not data.X and reading.classes is None:  # else the fit has warned of them
            warn_of([*problem.notes, *unsorted_classes(problem)])
        try:
            yield problem
        except NotFiniteError:
            problem.check_finite()
            raise ValueError("X or the weights are so large that sums overflow.") from None


def unsorted_classes(problem: Problem) -> Iterator[Note]:
    if problem.schema and problem.schema.target and problem.schema.target.event:
        other, event = problem.classes.tolist()
        if np.argsort(problem.classes)[0]:
            yield Note(
                f"The event {event!r} is the second class, though it sorts before {other!r}. "
                f"scikit-learn's metrics assume sorted classes, so give them y == {event!r}."
            )


def penalty_for(
    problem: Problem, C: float, l1_ratio: Any, factors: Any, bounds: Any, standardize: bool
) -> Penalty:
    """A table's factors and bounds are given per column, and apply to each of its terms."""
    if schema := problem.schema:

        def spread(values: Any, for_gaps: float | None = None) -> Any:
            return to_matrix_order(schema, schema.per_term(values, for_gaps))

        factors = spread(factors)
        if isinstance(bounds, tuple | list) and len(bounds) == 2:
            bounds = spread(bounds[0], -np.inf), spread(bounds[1], np.inf)
    penalty = Penalty.of(problem.source.shape[1], C, l1_ratio or 0, factors, bounds)
    return standardized(penalty, problem) if standardize and np.inf > C else penalty


def standardized(penalty: Penalty, problem: Problem) -> Penalty:
    """The penalty of w · deviation, which is the weight that a standardised column would have."""
    scale = np.append(1, np.where(problem.deviations == 0, 1, problem.deviations))
    if not np.isfinite(scale).all():
        raise NotFiniteError
    nonsmooth = penalty.nonsmooth and replace(penalty.nonsmooth, l1=penalty.nonsmooth.l1 * scale)
    return Penalty(penalty.ridge * scale**2, nonsmooth)


def shortfall(problem: Problem, objective: Objective, answer: Answer) -> Warning | None:
    if answer.outcome is Outcome.OUT_OF_STEPS:
        return ConvergenceWarning("The fit stopped at max_iter, short of the optimum. Raise it.")
    if answer.outcome in (Outcome.STUCK, Outcome.ROUGH):
        return ConvergenceWarning(
            "The fit got stuck short of the optimum. Check X for wild values."
        )
    if answer.outcome is Outcome.SEPARATED:
        from fastlogreg.inference.separating import separating_columns

        columns, others = separating_columns(objective, answer.theta)
        names = ", ".join(map(repr, problem.names_of(j - 1 for j in columns)))
        firth = Message("use ", Option("firth", True), ", ") if len(problem.classes) == 2 else ""
        cause = (
            f"The classes are separated by {names}{f' and up to {others} more' * bool(others)}: "
            "some rows are predicted perfectly, so the likelihood has no maximum. Predictions "
            "work, but the size of these coefficients means nothing. Penalise them (a finite C), "
        )
        return SeparationWarning(Message(cause, firth, "or drop or merge the columns."))
    return None


def warn(warning: Warning | None, stacklevel: int = 3) -> None:
    if warning:
        warnings.warn(warning, stacklevel=stacklevel)
