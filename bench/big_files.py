"""Click logs and Parquet, from files to a model: python -m bench.big_files JOB FOLDER.

`write` makes the files, and every other job prints its own figures.
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

import fastlogreg
from bench.problems import click_codes
from bench.tables import write_parquet_set

C, HELD_OUT = 0.05, 100_000
# A child's peak memory counts its parent's at the fork, so a small process starts it.
MEASURED = (
    "import resource as r, subprocess as s, sys, time; t = time.perf_counter(); "
    "s.run(sys.argv[1:], check=True); u = r.getrusage(r.RUSAGE_CHILDREN); "
    "print(f'{time.perf_counter() - t:.1f} s, {u[0] + u[1]:.1f} s of CPU, {u[2] / 1e3:.0f} MB')"
)


def measured(*command):
    """What it printed, and a line with its time and, on Linux, its peak memory."""
    printed = subprocess.check_output(
        [sys.executable, "-c", MEASURED, *map(str, command)], text=True
    )
    return printed.strip().rpartition("\n")[::2]


def click_table(seed, rows):
    """Each level is named by eight hexadecimal digits."""
    counts, columns, y = click_codes(seed, rows)
    table = {"label": y.astype(np.int8)} | {f"I{j}": c.round(3) for j, c in enumerate(counts.T, 1)}
    for j, codes in enumerate(columns, 1):
        numbers = ((np.arange(codes.max() + 1) + 7 * j) * 2654435761).astype(">u4")
        names = pa.array(np.frombuffer(numbers.tobytes().hex().encode(), "S8")).cast(pa.string())
        table[f"C{j}"] = pa.DictionaryArray.from_arrays(codes, names)
    return pa.table(table)


def write_vw(table, path):
    """Each category is a namespace."""
    with path.open("w") as file:
        for batch in table.to_batches(50_000):
            cells = [pc.if_else(pc.equal(batch["label"], 1), "1", "-1"), " |I"]
            for name in batch.schema.names[1:]:
                cells += f" {name}:" if name[0] == "I" else f" |{name} ", batch[name].cast("string")
            file.writelines(pc.binary_join_element_wise(*cells, "\n", "").to_pylist())


def write(folder, rows, **_):
    table = click_table(1, rows + HELD_OUT)
    for name, part in ("train", table[:rows]), ("test", table[rows:]):
        csv.write_csv(part, folder / f"{name}.csv", csv.WriteOptions(quoting_style="none"))
        if rows <= 2_000_000:
            write_vw(part, folder / f"{name}.vw")


def clicks(folder, memory, **_):
    command = [sys.executable, "-m", "fastlogreg", "fit", folder / "train.csv", "--target", "label"]
    command += ["--C", C, "-o", folder / "model.json", *["--memory", memory] * bool(memory)]
    report, cost = measured(*command)
    print(report, cost, sep="\n")


def held_out_loss(folder, scores):
    y = csv.read_csv(folder / "test.csv")["label"].to_numpy()
    return f"held-out log loss {np.mean(np.logaddexp(0, scores) - y * scores):.4f}"


def loss(folder, **_):
    scores = fastlogreg.load(folder / "model.json").decision_function(folder / "test.csv")
    print(held_out_loss(folder, scores))


def vw(folder, python, **_):
    """One pass on its defaults, but for 2^24 weights so that few levels collide."""
    run = [python, "-m", "vowpalwabbit", "--quiet", "--loss_function", "logistic", "-d"]
    model, scores = folder / "model.vw", folder / "scores.txt"
    for rate in 0.5, 0.15, 0.05:
        cost = measured(*run, folder / "train.vw", "-b", 24, "-l", rate, "-f", model)[1]
        measured(*run, folder / "test.vw", "-t", "-i", model, "-p", scores)
        print(f"learning rate {rate}: {cost}, {held_out_loss(folder, np.loadtxt(scores))}")


def retrain(rows, **_):
    """With 5% more rows, from the earlier model and afresh. Each step is about one pass."""
    table, model = click_table(1, rows * 105 // 100), fastlogreg.LogisticRegression(C=C)
    model.fit(table[:rows], "label")
    for is_warm in True, False:
        spent = seconds(partial(model.set_params(warm_start=is_warm).fit, table, "label"), 1)
        first, *others = model.loss_history_
        print(
            f"warm_start={is_warm}: {spent:.1f} s, {len(others)} steps, {model.n_iter_[0]} "
            f"preconditioners, from {first / others[-1] - 1:.1%} above the minimum"
        )


def seconds(run, rounds=3):
    def once():
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return min(once() for _ in range(rounds))


def decode(folder, **_):
    """A fit to 2M x 100 float32 beside one decode by PyArrow, in a process that has done both."""
    if not (plain := folder / "parquet").exists():
        plain.mkdir()
        write_parquet_set(plain, 1, 2, is_sorted=False)
    print(f"{(unit := seconds(partial(parquet.read_table, plain))):.2f} s to decode")
    for memory in None, 0.3:
        files = fastlogreg.scan(plain, memory=memory)
        fit = seconds(partial(fastlogreg.LogisticRegression().fit, files, "y"))
        print(f"memory={memory}: {fit:.2f} s, which is {fit / unit:.1f} decodes")


def cluster(folder, peer_seconds, **_):
    """The CSV file as a Dask DataFrame, beside the model that `clicks` saved."""
    from bench.dask_clicks import by_dask_glm, on_workers

    local, model = fastlogreg.load(folder / "model.json"), fastlogreg.LogisticRegression(C=C)
    with on_workers(folder / "train.csv") as frame:
        if peer_seconds:
            objective = by_dask_glm(frame, C, peer_seconds)
        else:
            objective = model.fit(frame, "label").loss_history_[-1]
    assert peer_seconds or model.terms_ == local.terms_
    print(f"{objective / local.loss_history_[-1] - 1:.0e} above the objective of the file's fit")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (write, clicks, loss, vw, retrain, decode, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000, help="for write and retrain")
    parser.add_argument("--memory", help="for clicks")
    parser.add_argument("--peer-seconds", type=float, help="for cluster: run dask-glm so long")
    parser.add_argument("--python", default=sys.executable, help="one that has vowpalwabbit")
    options = parser.parse_args()
    jobs[options.job](**vars(options))
