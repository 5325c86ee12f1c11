"""Problems made to fool a solver: `python -m tests.hostile --count 5000`.

A fit fails if it ends over 1e-6 above the judge's minimum, if it warns, or if its `dual_gap_` is
less than its true distance from that minimum.
"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastlogreg import LogisticRegression, logistic_path, scan
from tests.barrier import Judge

JUDGE_ROUNDING = 1e-10
# With these limits, a problem that the judge can solve takes the routes of a far larger one.
AS_IF_LARGE = {
    "solvers.small.MOST_WORK": {True: 0, False: 0},
    "solvers.small.MOST_PASS_TIME": {True: 0, False: 0},
    "solvers.costs.CALL_TIME": 0,
    "solvers.costs.FEWEST_WORTH_SAMPLING": 200,
    "solvers.start.PILOT_WORTH": 0,
    "solvers.span.WORTH_STEPPING": 0,
    "solvers.l1.working_set.FIRST_COLUMNS": {True: 8, False: 8},
    "sources.streamed.MOST_SAMPLED_ENTRIES": 2**15,
}
AS_IF_HUGE = {"solvers.ladder.MOST_FACTORED": 30, "solvers.preconditioners.base.MOST_SCORES": 3000}
SHAPES = [(30, 400, 1, 12), (400, 9_000, 2, 30), (10_001, 40_000, 2, 25), (60_000, 200_000, 2, 8)]
SHAPES += [(300, 3_000, 60, 160), (20, 120, 101, 200)]  # ranges of rows and columns


class Problem:
    """Every trait is drawn from the seed. `A` is the judge's well-conditioned form of [1, X]."""

    def __init__(self, seed):
        self.rng, self.traits = np.random.default_rng(seed), []
        self.choose_shape_and_penalty()
        self.draw_columns()
        self.draw_labels()
        self.make_columns_awkward()
        self.judge = self.make_judge()
        self.minimum = self.judge.minimum()
        if self.classes == 2 or not self.is_bounded:
            self.add_huge_sentinel()
        self.order = np.arange(len(self.y))
        if self.sometimes("sorted", 0.25):
            self.order = np.argsort(self.y if self.rng.random() < 0.5 else self.X[:, 0])

    def sometimes(self, trait, chance):
        self.traits += [trait] * (has := self.rng.random() < chance)
        return has

    def log_uniform(self, low, high):
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def choose_shape_and_penalty(self):
        rng = self.rng
        shape = SHAPES[rng.choice(len(SHAPES), p=[0.3, 0.3, 0.1, 0.03, 0.15, 0.12])]
        self.m, self.n = int(self.log_uniform(*shape[:2])), int(self.log_uniform(*shape[2:])) + 1
        most_classes = 7 if self.m * self.n < 1e5 and self.n < 40 else 4 if self.n < 130 else 3
        self.classes = (
            int(rng.integers(3, most_classes)) if most_classes > 3 and rng.random() < 0.3 else 2
        )
        self.form = rng.choice(
            ["C", "F", "sparse", "table", "files"], p=[0.25, 0.1, 0.35, 0.2, 0.1]
        )
        has_category = self.form == "table" or (self.form == "files" and rng.random() < 0.5)
        most_levels = max(3, min(self.m / 4, 400 / self.classes, 1e6 / self.m))
        self.levels = int(self.log_uniform(2, most_levels)) if has_category else 0
        is_tall = self.m > 4 * (self.n + self.levels)
        self.C = (
            np.inf
            if is_tall and rng.random() < 0.2
            else float(f"{self.log_uniform(1e-3, 1e4):.0e}")
        )
        self.l1_ratio = 0.0 if np.inf == self.C else rng.choice([0, 1, 0.5], p=[0.55, 0.35, 0.1])
        self.factor = np.ones(self.n + bool(self.levels))
        if np.inf > self.C and is_tall and self.sometimes("free columns", 0.2):
            self.factor[: min(2, self.n)] = 0
        self.bounds = None, None
        if self.sometimes("bounds", 0.2):
            self.bounds = [(-100, 100), (0, None), (-0.3, 0.5), (None, 1e6)][rng.integers(4)]
        self.is_bounded = self.bounds != (None, None)
        self.fit_intercept = not self.sometimes("no intercept", 0.1)
        self.limits = {}
        if self.sometimes("as if large", 0.5):
            is_huge = np.inf > self.C and self.n > 60 and self.sometimes("as if huge", 0.4)
            self.limits = AS_IF_LARGE | (AS_IF_HUGE if is_huge else {})

    def draw_columns(self):
        rng, m, n = self.rng, self.m, self.n
        B = rng.standard_normal((m, n)) + rng.choice([0, 1, 5]) * rng.standard_normal((m, 1))
        if self.sometimes("random walks", 0.1):
            B = B.cumsum(axis=1)
        if self.form == "sparse":
            B[:, 2:] *= rng.random((m, n - 2)) < self.log_uniform(0.02, 0.5)
        if self.sometimes("rare columns", 0.3):
            for j in range(2, min(n, 6)):
                B[:, j] = np.isin(np.arange(m), rng.integers(m, size=2 * j)) * 3
        self.codes = (self.levels ** rng.random(m)).astype(int) if self.levels else np.zeros(m, int)
        self.B, self.weights = B, np.ones(m)
        if self.sometimes("wild weights", 0.25):
            self.weights = np.exp(rng.choice([2, 6]) * rng.standard_normal(m))
        elif self.sometimes("zero weights", 0.1):
            self.weights = 1.0 * ((rng.random(m) < 0.8) | (np.arange(m) < self.classes))

    def draw_labels(self):
        rng, classes = self.rng, self.classes
        Z = self.B @ (rng.standard_normal((self.n, classes)) * (rng.random((self.n, 1)) < 0.5))
        Z = Z / (Z.std() + 1e-9) + np.outer(self.B[:, 1] / self.B[:, 1].std(), range(classes))
        Z += rng.normal(0, 0.5, (self.codes.max() + 1, classes))[self.codes]
        Z[:, 0] += 5 * self.sometimes("rare classes", 0.15)
        self.y = (rng.choice([0.5, 2, 8]) * Z + rng.gumbel(size=Z.shape)).argmax(axis=1)
        self.y[:classes] = range(classes)
        if np.inf == self.C or not self.factor.all():
            # Rows that have every label, and span the columns, leave no way to separate.
            having = [*np.argsort(self.B == 0, axis=0)[:3].ravel(), *range(2 * self.n)]
            rows = np.unique([*having, *np.unique(self.codes, return_index=True)[1]])
            rows = np.concatenate([np.arange(self.m), rows.repeat(classes)])
            self.B, self.codes, self.weights = self.B[rows], self.codes[rows], self.weights[rows]
            self.weights[self.m :] += self.weights[self.m :] == 0
            self.y = np.append(self.y, np.arange(len(rows) - self.m) % classes)

    def make_columns_awkward(self):
        """X = B · stretch, and the judge's columns are taken back from X as it was rounded."""
        rng, n = self.rng, self.n
        X, T, B = self.B.copy(), np.eye(n + 1), self.B
        if self.sometimes("unscaled", 0.3):
            X *= 10 ** rng.uniform(-3, 4, n)
        if has_twins := self.sometimes("twins", 0.6):
            self.traits.append(f"to {(digits := rng.uniform(3, 9)):.1f} digits")
            size = self.log_uniform(1, 1e9)
            X[:, 0] = size * (1 + rng.choice([0.01, 1]) * B[:, 0] / abs(B[:, 0]).max() * 0.9)
            X[:, 1] = X[:, 0] + size * 10**-digits * B[:, 1] / B[:, 1].std()
        A = np.column_stack([np.full(len(X), 1.0 * self.fit_intercept), X])
        if has_twins:
            A[:, 2], T[1, 2] = X[:, 1] - X[:, 0], 1
            if self.fit_intercept:
                A[:, 1], T[0, 1:3] = X[:, 0] - size, size
        spread = np.where(A.any(axis=0), abs(A).max(axis=0), 1)
        A, T = A / spread, T * spread[:, None]
        if n > 2 and self.sometimes("sentinels", 0.2):
            for i, j in rng.integers([0, 2], [self.m, n], (rng.integers(1, 6), 2)):
                # Alone in its column, it would separate the classes.
                X[i, j] = rng.choice([-9999, 999_999_999]) * spread[j + 1] * B[:, j].any()
                A[i, j + 1] = X[i, j] / spread[j + 1]
        self.X, self.A, self.T = X, A, T

    def make_judge(self):
        A, T, factor = self.A, self.T, self.factor
        if self.levels:
            seen = np.unique(self.codes[self.weights > 0])
            self.terms = seen[1:] if np.inf == self.C and self.fit_intercept else seen
            A = np.column_stack([A, self.codes[:, None] == self.terms])
            T = np.pad(T, (0, len(self.terms))) + np.diag(np.arange(A.shape[1]) >= len(T))
            factor = np.append(factor[:-1], np.ones(len(self.terms)))
        strength = np.append(0, factor / self.C)
        lower, upper = (
            np.append(none, np.full(len(factor), none if given is None else given))
            for none, given in zip((-np.inf, np.inf), self.bounds, strict=True)
        )
        ridge, l1 = (1 - self.l1_ratio) * strength, self.l1_ratio * strength
        return Judge(A, T, self.y, self.weights, ridge, l1, lower, upper)

    def add_huge_sentinel(self):
        """A row on its label's side of a weight costs nothing, and leaves the minimum as it was.

        On the other side, it acts as a bound of zero.
        """
        if self.n < 3 or not self.sometimes("huge sentinel", 0.15):
            return
        judge, j, huge = self.judge, self.n - 1, self.rng.choice([1e30, 3.4e38, 1e99])
        w = judge.best[:, j + 1]
        label = int(w[0] > 0) if self.classes == 2 else int(w.argmax())
        if self.classes == 2 and not self.is_bounded and self.sometimes("on the wrong side", 0.5):
            label = 1 - label
            (judge.lower if label else judge.upper)[j + 1] = 0
            self.minimum = judge.minimum()
        row = int(self.weights.argmax())
        self.X = np.vstack([self.X, np.where(np.arange(self.n) == j, huge, self.X[row])])
        judge.A = np.vstack([judge.A, judge.A[row]])
        judge.A[-1, j + 1], judge.is_far = (
            huge / judge.T[j + 1, j + 1],
            np.append(judge.is_far, True),
        )
        self.codes, self.y = np.append(self.codes, self.codes[row]), np.append(self.y, label)
        self.weights = np.append(self.weights, 1)
        judge.y, judge.weights = self.y, self.weights

    def arguments(self, folder):
        X, y, weights = (a[self.order] for a in (self.X, self.y, self.weights))
        weights = None if (weights == 1).all() else weights
        if self.form in ("C", "F", "sparse"):
            return (sparse.csr_array(X) if self.form == "sparse" else X.copy(self.form)), y, weights
        table = pd.DataFrame(X).add_prefix("x")
        if self.levels:
            table["kind"] = pd.Categorical([f"k{code:04}" for code in self.codes[self.order]])
        if self.form == "table":
            return table, y, weights
        table = table.assign(y=y, weight=self.weights[self.order])
        for number, rows in enumerate(np.array_split(np.arange(len(y)), 3)):
            table.iloc[rows].to_parquet(Path(folder, f"{number}.parquet"), index=False)
        return scan(folder, memory=0, categorical=["y"]), "y", "weight"

    def fit(self):
        """The coefficients, the proved gap, and whether the fit was allowed to finish."""
        options = {
            "l1_ratio": self.l1_ratio,
            "penalty_factor": None if self.factor.all() else self.factor,
            "bounds": self.bounds if self.is_bounded else None,
            "fit_intercept": self.fit_intercept,
        }
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            for name, value in self.limits.items():
                patch.setattr(f"fastlogreg.{name}", value)
            data = self.arguments(folder)
            # At another C, many classes may have to tie in a huge sentinel's row, beyond float64.
            may_tie = self.classes > 2 and "huge sentinel" in self.traits
            if np.inf > self.C and not may_tie and self.sometimes("path", 0.2):
                Cs = self.C * np.array([0.01, 0.6, 0.7, 0.8, 0.9, 1])
                path = logistic_path(*data, Cs=Cs, **options)
                return np.column_stack([path.intercept[-1], path.coef[-1]]), path.dual_gap[-1], True
            is_cut_short = self.sometimes("cut short", 0.1)
            steps = int(self.rng.integers(4)) if is_cut_short else 100
            model = LogisticRegression(C=self.C, max_iter=steps, **options).fit(*data)
            is_finished = model.converged_ or not is_cut_short
            return np.column_stack([model.intercept_, model.coef_]), model.dual_gap_, is_finished

    def __str__(self):
        shape = f"{self.m:,} x {self.n} + {self.levels} levels, {self.form}, {self.classes} classes"
        return ", ".join([shape, f"C={self.C:g}, l1_ratio={self.l1_ratio:g}", *self.traits])


def trial(problem):
    """What went wrong or else None, the share above the minimum, and the seconds."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        began = time.perf_counter()
        w, proved, is_finished = problem.fit()
        seconds = time.perf_counter() - began
    value = problem.judge.objective(w)
    excess = (value - problem.minimum) / value
    shortfalls = [c.message for c in caught if "Convergence" in str(c.category.__mro__)]
    fault = None
    if excess > proved + JUDGE_ROUNDING:
        fault = f"a gap of {proved:.1e} was claimed"
    elif is_finished and shortfalls:
        fault = f"it warned, with a gap of {proved:.1e}: {str(shortfalls[0])[:40]}"
    elif is_finished and not proved <= 1e-6:
        fault = f"the gap is {proved:.1e}"
    return fault, excess, seconds


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.hostile", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--count", type=int, default=100)
    options, faults, unjudged = parser.parse_args(), 0, 0
    for seed in range(options.first, options.first + options.count):
        fault, excess, seconds = trial(problem := Problem(seed))
        faults, unjudged = faults + bool(fault), unjudged + (excess < -1e-6)
        if fault or excess < -1e-6 or seconds > 3:
            print(
                f"{seed}: {fault or 'fine'}; {excess:.1e} above in {seconds:.1f} s; {problem}",
                flush=True,
            )
    print(f"{faults} faults. In {unjudged} problems the judge ended over 1e-6 above the fit.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
