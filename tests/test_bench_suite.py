"""The checkout's benchmark suite still runs, and it is fair to the peers."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench import publish, race, report
from bench.__main__ import PARTS
from bench.judge import ACCURACY
from bench.random_problems import TOO_SLOW

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the suite needs fork")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    command = [sys.executable, "-m", "bench", "--tiny", "--results", folder]
    # pytest-benchmark times nothing if it believes that it is in one of xdist's workers.
    environment = {name: value for name, value in os.environ.items() if "XDIST" not in name}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


@pytest.mark.parametrize("part", PARTS)
def test_one_case_of_each_part_is_timed(results, part):
    first = json.loads((results / f"{part}.jsonl").read_text())[0]
    assert first["stats"]["min"] > 0


def test_the_readme_gets_the_measured_ratio_and_names_a_loss(results, tmp_path, monkeypatch):
    shutil.copytree(results, raw := tmp_path / "raw")
    ours, peer = json.loads((raw / "fits.jsonl").read_text())
    assert abs(peer["extra_info"]["excess"]) <= ACCURACY
    ours["stats"]["min"] = 4 * peer["stats"]["min"]
    (raw / "fits.jsonl").write_text(json.dumps([ours, peer]))
    loops = json.loads((raw / "kernels.jsonl").read_text())[0]
    numpy = loops | {"id": "other", "params": loops["params"] | {"name": "careful NumPy"}}
    (raw / "kernels.jsonl").write_text(json.dumps([loops, numpy]))

    monkeypatch.setattr(sys, "argv", ["publish", f"--results={raw}", f"--to={tmp_path}"])
    publish.main()
    readme = " ".join((tmp_path / "README.md").read_text("utf-8").split())
    assert "Fits lose at 0.25x against scikit-learn newton-cholesky (100 x 5)." in readme
    assert "| 0.25x |" in (tmp_path / "docs" / "results.md").read_text("utf-8")
    with (tmp_path / "docs" / "results.csv").open(encoding="utf-8") as file:
        assert {row["part"] for row in csv.DictReader(file)} == set(PARTS) - {"ladder"}


def test_a_random_problem_that_no_peer_raced_is_not_a_win(results, tmp_path):
    ours = json.loads((results / "sweep.jsonl").read_text())[0]
    peer = {"id": "peer", "job": ours["job"], "params": {"name": "peer"}}
    for seconds, why_not, wins in [
        (0.01, "stopped at its time limit", 1),
        (0.01, "ModuleNotFoundError: peer", 0),
        (60.0, "stopped at its time limit", 0),
    ]:
        job = [ours | {"stats": {"min": seconds}}, peer | {"why_not": why_not}]
        (tmp_path / "sweep.jsonl").write_text(json.dumps(job))
        assert report.sweep_counts(report.sweep_standings(tmp_path)) == (wins, [])


def test_a_random_problem_that_we_did_not_finish_is_reported(results, tmp_path):
    shutil.copytree(results, tmp_path, dirs_exist_ok=True)
    case = {"id": "slow", "job": "slow", "params": {"name": "fastlogreg"}}
    with (tmp_path / "sweep.jsonl").open("a") as file:
        print(json.dumps([case | {"why_not": TOO_SLOW + "9 x 9"}]), file=file)
    page = report.write_report(tmp_path, tmp_path).read_text("utf-8")
    assert "Of 2 problems" in page
    assert "we were stopped after 200 s: 9 x 9." in page


@pytest.mark.parametrize("start", [-1.0, -3.0, -9.0])
@pytest.mark.parametrize("power", [1, 2, 4])
@pytest.mark.parametrize("loosest", [2.0, 1.2e-2, 4e-5, 2e-9])
def test_a_peer_gets_nearly_its_loosest_tolerance(monkeypatch, start, power, loosest):
    def excess(tol):
        return ACCURACY * (tol / loosest) ** power

    monkeypatch.setattr(race, "stop_after", lambda seconds: None)
    tol = race.loosest_tolerance(lambda tol: tol, excess, 10, start)[0]
    assert loosest / 3.2 < tol <= loosest
