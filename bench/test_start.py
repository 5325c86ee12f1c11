"""Whole processes, from start to exit: the first after installing, and later ones."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FIT = """
import numpy as np, scipy.sparse
from {} import LogisticRegression
data = np.random.default_rng(0).standard_normal((1000, 21))
X, y = data[:, 1:], data.sum(axis=1)
{}
"""
KINDS = {
    "fit 1,000 x 20": "LogisticRegression().fit(X, y > 0)",
    "the same, 3 classes": "LogisticRegression().fit(X, np.sign(y.round()))",
    "the same, sparse": "LogisticRegression().fit(scipy.sparse.csr_array(X), y > 0)",
    "the same, L1": "LogisticRegression(l1_ratio=1, solver='liblinear').fit(X, y > 0)",
}
FLIGHTS = str(Path(__file__).parents[1] / "examples" / "flights.csv")
COMMANDS = {
    "`fastlogreg --help`": ["--help"],
    "`fastlogreg fit`, 25,000 flights": ["fit", FLIGHTS, "--target", "late"],
    "the same, with a category and standard errors": [
        *["fit", FLIGHTS, "--target", "late", "--categorical", "hour", "--C", "inf"]
    ],
}


def time_process(benchmark, tmp_path, arguments):
    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        subprocess.run(
            [sys.executable, *arguments], env=environment, check=True, capture_output=True
        )

    # The report takes the first round for the first process, and the best of the rest for later.
    benchmark.pedantic(run, rounds=4)


@pytest.mark.parametrize("name", ["start-up"])
@pytest.mark.parametrize("library", ["fastlogreg", "sklearn.linear_model"])
@pytest.mark.parametrize("case", KINDS)
def test_library(benchmark, tmp_path, name, library, case):
    script = FIT.format(library, KINDS[case])
    time_process(benchmark, tmp_path, ["-c", script])


@pytest.mark.parametrize("name", ["start-up"])
@pytest.mark.parametrize("case", COMMANDS)
def test_command(benchmark, tmp_path, name, case):
    time_process(benchmark, tmp_path, ["-m", "fastlogreg", *COMMANDS[case]])
