"""What can be tested of the GPU path without a GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from fastlogreg import LogisticRegression
from tests.truth import table_t


def test_the_kernels_in_the_simulator():
    # Numba reads the variable once, at import, so the simulator needs a process of its own.
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        Path(__file__).with_name("simulated_gpu.py"),
    ]
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout


def test_asking_for_a_gpu_that_is_not_there_is_a_clear_error():
    script = "import fastlogreg; fastlogreg.loss([[1.0]], [1], [0.0], 0, device='cuda')"
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert b"RuntimeError" in done.stderr.splitlines()[-1]
    assert b"needs an NVIDIA" in done.stderr.splitlines()[-1]


def test_an_unknown_device_is_refused():
    with pytest.raises(ValueError, match="device must be"):
        LogisticRegression(device="gpu").fit(*table_t())
