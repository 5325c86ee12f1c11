"""Data that comes a part at a time, and may be too large to hold at once."""

import os
import pickle
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import IO, Any

from fastlogreg.sources.threads import fold, thread_count

Task = Callable[[int, Any], Any]  # takes a part's number and the part
MOST_AT_ONCE = 8  # parts, each of a few megabytes


def unless_empty(task: Task) -> Task:
    """A part with no rows is None, and so is any task's result for it."""
    return lambda number, part: None if part is None else task(number, part)


def with_empty(combine: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: b if a is None else a if b is None else combine(a, b)


class Parts(ABC):
    @abstractmethod
    def map(self, task: Task) -> "Parts":
        """The results of the task as new parts, worked out anew at each read."""

    @abstractmethod
    def fold(self, task: Task, combine: Callable[[Any, Any], Any]) -> Any:
        """Read every part and combine the task's results in order. None if there are no parts."""

    @abstractmethod
    def apply(self, task: Task, number: int) -> Any:
        """The task's result for one part."""

    @abstractmethod
    def kept(self) -> "Parts":
        """The same parts, worked out only once."""

    @property
    def is_in_memory(self) -> bool:
        """Whether this process holds them all."""
        return False


@dataclass(frozen=True)
class LocalParts(Parts):
    """One thread at a time advances `read()`; all run `prepare` on what it yields."""

    read: Callable[[], Iterator[Any]]
    n_jobs: int | None = None
    memory: float = float("inf")  # bytes that `kept` may hold before it turns to a scratch file
    prepare: Task = lambda number, part: part
    spool: "Spool | None" = None
    is_held: bool = False  # the caller has them in memory

    def map(self, task: Task) -> "LocalParts":
        return replace(self, prepare=lambda number, part: task(number, self.prepare(number, part)))

    def fold(self, task: Task, combine: Callable[[Any, Any], Any]) -> Any:
        threads = min(thread_count(self.n_jobs), MOST_AT_ONCE)
        return fold(self.map(task).prepare, enumerate(self.read()), threads, combine)

    def apply(self, task: Task, number: int) -> Any:
        part = next(part for n, part in enumerate(self.read()) if n == number)
        return task(number, self.prepare(number, part))

    def kept(self) -> "LocalParts":
        spool = Spool(self.memory)

        def read() -> Iterator[Any]:
            if not spool.is_whole:
                count = 0
                for count, part in enumerate(self.read(), 1):  # noqa: B007
                    yield part
                spool.count = count
            else:
                yield from [spool] * len(spool.entries)

        def prepare(number: int, part: Any) -> Any:
            if part is spool:
                return spool.get(number)
            return spool.put(number, self.prepare(number, part))

        return replace(self, read=read, prepare=prepare, spool=spool)

    @property
    def is_in_memory(self) -> bool:
        return self.is_held or (self.spool is not None and self.spool.file is None)


class Spool:
    """Holds parts, and past `memory` bytes writes them to a scratch file.

    The file has no name, so it is gone when the process is, however that ends.
    """

    def __init__(self, memory: float) -> None:
        self.room, self.count, self.lock = memory, -1, threading.Lock()
        self.entries: dict[int, Any] = {}  # parts, or their places in the file
        self.file: IO[bytes] | None = None

    def __del__(self) -> None:
        if self.file:
            self.file.close()

    @property
    def is_whole(self) -> bool:
        return len(self.entries) == self.count

    def put(self, number: int, part: Any) -> Any:
        with self.lock:
            self.entries[number], self.room = part, self.room - part.nbytes
            for waiting in [number] if self.file else list(self.entries) if self.room < 0 else []:
                self.entries[waiting] = self._write(self.entries[waiting])
        return part

    def get(self, number: int) -> Any:
        if self.file is None:
            return self.entries[number]
        with self.lock:
            self.file.seek(self.entries[number])
            return pickle.load(self.file)

    def _write(self, part: Any) -> int:
        try:
            self.file = self.file or tempfile.TemporaryFile()  # noqa: SIM115
            place = self.file.seek(0, os.SEEK_END)
            pickle.dump(part, self.file, protocol=5)
            self.file.flush()
        except OSError as error:
            advice = f"{error.strerror}, for scratch. Point TMPDIR at a disk with more room."
            raise OSError(error.errno, advice, tempfile.gettempdir()) from None
        return place
