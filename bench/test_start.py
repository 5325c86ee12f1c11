"""A whole process that imports a library and fits 1,000 x 20."""

import os
import subprocess
import sys
from itertools import count

import pytest

SCRIPT = """
import numpy as np
from {} import LogisticRegression
X = np.random.default_rng(0).standard_normal((1000, 21))
assert LogisticRegression().fit(X[:, 1:], X.sum(axis=1) > 0).coef_.min() > 0
"""
CASES = {
    "scikit-learn": "sklearn.linear_model",
    "fastlogreg": "fastlogreg",
    "fastlogreg, first after installing": "fastlogreg",
}


@pytest.mark.parametrize("name", ["start-up"])
@pytest.mark.parametrize("case", CASES)
def test_start(benchmark, tmp_path, name, case):
    is_first, runs = "first" in case, count()

    def run():
        cache = {"NUMBA_CACHE_DIR": str(tmp_path / str(next(runs) if is_first else 0))}
        command = [sys.executable, "-c", SCRIPT.format(CASES[case])]
        subprocess.run(command, env=os.environ | cache, check=True)

    benchmark.pedantic(run, rounds=2 if is_first else 5, warmup_rounds=0 if is_first else 1)
