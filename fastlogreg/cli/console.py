"""Messages and progress, on standard error."""

import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fastlogreg.output.messages import Message, Option
from fastlogreg.output.text import plain

QUIET_SECONDS = 2.0
FLAGS = {"learning_rate": "rates"}  # where they differ from the library's options


def as_flag(option: Option) -> str:
    name, value = FLAGS.get(option.name, option.name).replace("_", "-"), option.value
    if value is None or isinstance(value, bool):
        return f"--{'no-' * (value is False)}{name}"
    return f"--{name} {value!r}"


def in_our_words(message: str) -> str:
    return plain(Message(message).respelled(Option, as_flag))


def say(*parts: str) -> None:
    print(in_our_words(Message(*parts)), file=sys.stderr)


def check_outputs(outputs: Iterable[Path | None], inputs: list[Path]) -> None:
    """Before any work is done."""
    paths = [path for path in outputs if path]
    for path in paths:
        if path.exists() and any(map(path.samefile, inputs)):
            raise ValueError(f"{path} is an input, so it will not be overwritten.")
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"{path} is not a file name in a folder that exists.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("Two outputs have the same name.")


class Status:
    """Says what is going on, once that has taken a while: in place, or to a log now and then."""

    def __init__(self) -> None:
        self.stage, self.detail, self.done = "starting", "", threading.Event()
        self.ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Status:
        self.ticker.start()
        return self

    def __exit__(self, *error: Any) -> None:
        self.done.set()
        self.ticker.join()

    def begin(self, stage: str) -> None:
        self.stage, self.detail = stage, ""

    def count(self, read: int, rows: int) -> None:
        self.detail = f"{f', read {read}' * (read > 1)}: {rows:,} rows"

    def _tick(self) -> None:
        began, is_terminal = time.perf_counter(), sys.stderr.isatty()
        pause, shown = QUIET_SECONDS if is_terminal else 5 * QUIET_SECONDS, ""
        while not self.done.wait(pause):
            line = f"{self.stage}{self.detail} [{time.perf_counter() - began:.0f} s]"
            sys.stderr.write(f"\r{line.ljust(len(shown))}" if is_terminal else f"{line}\n")
            sys.stderr.flush()
            pause, shown = 0.2 if is_terminal else pause, line
        if is_terminal and shown:
            sys.stderr.write(f"\r{' ' * len(shown)}\r")
