"""Run the benchmarks, each contender in a process of its own, and write up the results."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from bench.contenders import CONTENDERS
from bench.entrants import ENTRANTS
from bench.ladder_report import write_ladder
from bench.report import RESULTS, write_report
from bench.test_ladder import DESCENDERS, RUNGS

BENCH = Path(__file__).parent
PARTS = {
    "kernels": [*CONTENDERS, "plain read"],
    "fits": list(ENTRANTS),
    "workflows": [
        "fastlogreg",
        "NumPy and SciPy",
        "skglm",
        "adelie",
        "statsmodels",
        "firthmodels",
        "glum",
        "scikit-learn newton-cholesky",
    ],
    "tables": [
        "fastlogreg",
        "pandas, scikit-learn",
        "Polars, scikit-learn",
        "Polars, glum",
        "glum irls-ls",
        "glum lbfgs",
        "dask-ml lbfgs",
        "dask-ml newton",
        "dask-ml admm",
    ],
    "predictions": ["fastlogreg", "scikit-learn"],
    "start": ["start-up"],
    "ladder": [*RUNGS, *DESCENDERS],
}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="all by default")
    parser.add_argument("--full", action="store_true", help="every size, up to about 1 GB")
    parser.add_argument("--data", type=Path, help="the folder of real data sets")
    parser.add_argument("--seed", type=int, default=1, help="for the problems to fit")
    parser.add_argument("--only", action="append", help="time this name and keep the other results")
    parser.add_argument("--rematch", action="store_true", help="race only the fastest peers so far")
    parser.add_argument("--to", type=Path, default=RESULTS, help="the report's folder")
    options = parser.parse_args()
    if unknown := set(options.only or []).difference(*PARTS.values()):
        parser.error(f"--only takes one of {list(PARTS.values())}, not {unknown}")

    results = RESULTS
    results.mkdir(exist_ok=True)
    suffix = ", rematch" * options.rematch
    # Some systems set these, and they hold NumPy to old, slow routines.
    slowing = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"
    environment = {name: value for name, value in os.environ.items() if name not in slowing}
    failed, parts = [], options.part or list(PARTS)
    for part in parts:
        for name in PARTS[part]:
            if options.only and name not in options.only:
                continue
            print(f"{part}: {name}", flush=True)
            command = [sys.executable, "-m", "pytest", BENCH / f"test_{part}.py", "-qq", "-rfs"]
            command += [f"--only={name}", f"--seed={options.seed}", "--benchmark-quiet"]
            command += [f"--benchmark-json={results / f'{part} {name}{suffix}.json'}"]
            command += ["--rematch"] * options.rematch
            command += ["--full"] * options.full + [f"--data={options.data}"] * bool(options.data)
            if subprocess.run(command, env=environment, check=False).returncode:
                failed.append(name)
    if set(parts) != {"ladder"}:
        print("Wrote", write_report(results, options.to))
    if "ladder" in parts:
        page = write_ladder(results, options.to)
        print(f"Wrote {page}" if page else "The ladder's page needs every step to be timed.")
    return f"Wrong answers or errors from: {', '.join(failed)}" if failed else 0


sys.exit(main())
