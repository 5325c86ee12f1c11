"""Whole processes, from start to exit: the first after installing, and later ones."""

import compileall
import os
import subprocess
import sys
from pathlib import Path

import pytest

import fastlogreg
from bench.formats import SMALL_SCRIPT

pytestmark = pytest.mark.own_processes
FLIGHTS = str(Path(__file__).parents[1] / "examples" / "flights.csv")
COMMANDS = {
    "`fastlogreg --help`": ["--help"],
    "`fastlogreg fit`, 25,000 flights": ["fit", FLIGHTS, "--target", "late"],
}
MODULES = {"fastlogreg": "fastlogreg", "scikit-learn": "sklearn.linear_model"}
SCRIPT = """
import numpy as np
from {} import LogisticRegression
data = np.random.default_rng(0).standard_normal((1000, 21))
X, y = data[:, 1:], data.sum(axis=1)
{}
"""
KINDS = {
    SMALL_SCRIPT: "LogisticRegression().fit(X, y > 0)",
    "the same, 3 classes": "LogisticRegression().fit(X, np.sign(y.round()))",
    "the same, sparse": "from scipy import sparse\n"
    "LogisticRegression().fit(sparse.csr_array(X), y > 0)",
    "the same, L1": "LogisticRegression(l1_ratio=1, solver='liblinear').fit(X, y > 0)",
    "the same, a table with a category": """
import pandas as pd
table = pd.DataFrame(X[:, 1:]).add_prefix("x").assign(sign=np.where(X[:, 0] > 0, "up", "down"))
is_ours = LogisticRegression.__module__.startswith("fastlogreg")
LogisticRegression().fit(table if is_ours else pd.get_dummies(table), y > 0)
""",
}
QUICK = "`fastlogreg --help`", SMALL_SCRIPT


@pytest.fixture
def time_process(benchmark, pytestconfig, tmp_path, job):
    if job not in QUICK and not pytestconfig.getoption("full"):
        pytest.skip("only with --full")
    benchmark.group = benchmark.extra_info["job"] = job
    # Installing a package writes its bytecode, which a checkout may lack.
    compileall.compile_dir(Path(fastlogreg.__file__).parent, quiet=1)
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "capture_output": True}
    # The first round has no compiled code. The report takes the best of the rest for later runs.
    return lambda *words: benchmark.pedantic(
        subprocess.run, ([sys.executable, *words],), options | {"check": True}, rounds=3
    )


@pytest.mark.parametrize("name", ["fastlogreg"])
@pytest.mark.parametrize("job", COMMANDS)
def test_command(time_process, job, name):
    time_process("-m", "fastlogreg", *COMMANDS[job])


@pytest.mark.parametrize("name", MODULES)
@pytest.mark.parametrize("job", KINDS)
def test_script(time_process, job, name):
    time_process("-c", SCRIPT.format(MODULES[name], KINDS[job]))
