"""Data that comes a part at a time, and may be too large to hold at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any

from fastlogreg.sources.spool import Spool
from fastlogreg.sources.threads import fold, thread_count

Task = Callable[[int, Any], Any]  # takes a part's number and the part
MOST_AT_ONCE = 8  # parts, each of a few megabytes


def threads_within(memory: float, each: float, n_jobs: int | None) -> int:
    """As many as half of the memory allows if each takes so many bytes, but two if there are."""
    return int(min(thread_count(n_jobs), max(2, memory / 2 / each)))


def unless_empty(task: Task) -> Task:
    """A part with no rows is None, and so is any task's result for it."""
    return lambda number, part: None if part is None else task(number, part)


def with_empty(combine: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: b if a is None else a if b is None else combine(a, b)


class Parts(ABC):
    is_held = False  # whether the caller has them in memory

    @abstractmethod
    def map(self, task: Task) -> Parts:
        """The results of the task as new parts, worked out anew at each read."""

    @abstractmethod
    def fold(self, task: Task, combine: Callable[[Any, Any], Any]) -> Any:
        """Read every part and combine the task's results in order. None if there are no parts.

        `combine` may change its first argument, and the caller may change the result.
        """

    @abstractmethod
    def apply(self, task: Task, number: int) -> Any:
        """The task's result for one part."""

    @abstractmethod
    def kept(self) -> Parts:
        """The same parts, worked out only once."""


@dataclass(frozen=True)
class LocalParts(Parts):
    """One thread at a time advances `read()`; all run `prepare` on what it yields."""

    read: Callable[[], Iterator[Any]]
    n_jobs: int | None = None
    memory: float = float("inf")  # bytes that `kept` may hold before it turns to a scratch file
    prepare: Task = lambda number, part: part
    spool: Spool | None = None
    is_held: bool = False
    first: int = 0  # the first part's number

    def map(self, task: Task) -> LocalParts:
        return replace(self, prepare=lambda number, part: task(number, self.prepare(number, part)))

    def fold(self, task: Task, combine: Callable[[Any, Any], Any]) -> Any:
        threads = min(thread_count(self.n_jobs), MOST_AT_ONCE)
        return fold(self.map(task).prepare, enumerate(self.read(), self.first), threads, combine)

    def apply(self, task: Task, number: int) -> Any:
        part = next(part for n, part in enumerate(self.read(), self.first) if n == number)
        return task(number, self.prepare(number, part))

    def kept(self) -> LocalParts:
        spool, is_whole = Spool(self.memory), False

        def read() -> Iterator[Any]:
            nonlocal is_whole
            yield from [spool] * len(spool.entries) if is_whole else self.read()
            is_whole = True

        def prepare(number: int, part: Any) -> Any:
            if part is spool:
                return spool.get(number)
            spool.put(number, part := self.prepare(number, part))
            return part

        return replace(self, read=read, prepare=prepare, spool=spool)

    def in_runs(self, ends: list[int]) -> LocalParts:
        """Each new part is the `Parts` from one of these numbers up to the next."""

        def read() -> Iterator[LocalParts]:
            waiting = self.read()
            for start, stop in pairwise([0, *ends]):
                run = list(islice(waiting, stop - start))
                yield replace(self, read=run.__iter__, n_jobs=1, first=start)

        return LocalParts(read, self.n_jobs)
