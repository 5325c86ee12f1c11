"""The command line. Heavy imports wait inside the commands, so that --help is instant."""

import argparse
import csv
import re
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

from fastlogreg import __version__
from fastlogreg.cli import demo


def fit(options: argparse.Namespace) -> None:
    import numpy as np

    from fastlogreg.cli.report import report
    from fastlogreg.table import read_csv

    began = time.perf_counter()
    table = read_csv(options.file, options.target, options.encoding)
    read = time.perf_counter()

    from fastlogreg.estimator import LogisticRegression

    # A token fit loads or compiles the kernels, so that the real one is timed alone.
    token = np.random.default_rng(0).random((25_000, 9))
    LogisticRegression().fit(token[:, 1:], token[:, 0] > token[:, 1])
    ready = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = LogisticRegression(
            C=np.inf if options.firth else options.C, firth=options.firth
        ).fit(table.X, table.y)
    fitted = time.perf_counter()

    print(report(model, table))
    print(
        f"\nFitted in {(fitted - ready) * 1000:,.1f} ms, after {read - began:.2f} s to read the "
        f"file and {ready - read:.1f} s to load the compiled code."
    )
    for warning in caught:
        named = re.sub(r"'x(\d+)'", lambda x: repr(table.columns[int(x[1])]), str(warning.message))
        print(f"warning: {named.replace('firth=True', '--firth')}", file=sys.stderr)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="fastlogreg", description="Fast, exact logistic regression.")
    top.add_argument("--version", action="version", version=f"fastlogreg {__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    about = "fit a CSV file of numbers and print the coefficients"
    command = commands.add_parser("fit", help=about, description=about)
    command.add_argument("file", type=Path, metavar="FILE", help="a CSV file with a header line")
    command.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    penalty = command.add_mutually_exclusive_group()
    penalty.add_argument("--firth", action="store_true", help="Firth's bias-reduced fit")
    penalty.add_argument(
        "--C", type=float, default=1.0, help="inverse strength of the penalty; inf for none (1)"
    )
    command.add_argument("--encoding", default="utf-8-sig", help="of the file (UTF-8)")
    command.set_defaults(run=fit)

    demo.add_to(commands)
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        options.run(options)
    except UnicodeError:
        message = "The file is not in the expected encoding. Try --encoding cp1252 or utf-16."
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except (ValueError, LookupError, csv.Error) as error:
        message = str(error)
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    print(f"error: {message}", file=sys.stderr)
    return 1
