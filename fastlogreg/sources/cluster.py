"""Parts that Dask holds. Tasks go to the parts, and only their results travel."""

from collections.abc import Callable
from typing import Any

import dask
import numpy as np

from fastlogreg.sources.parts import Parts, Task
from fastlogreg.sources.threads import serial_blas

FAN_IN = 32  # results that one worker, or at last this process, combines


def has_cluster() -> bool:
    """Its workers spill to disk. Without one, to persist data is to load all of it."""
    return "Client" in getattr(dask.base.get_scheduler(), "__qualname__", "")


class DaskParts(Parts):
    def __init__(self, parts: list[Any], tasks: tuple[Task, ...] = (), held: Any = None) -> None:
        """Workers keep persisted data only while someone has the collection: `held` is those."""
        self.parts, self.tasks, self.held = parts, tasks, held

    def __reduce__(self) -> Any:
        """A task may mention the source that it runs on, but must not carry its graph along."""
        return DaskParts, ([],)

    def map(self, task: Task) -> "DaskParts":
        return DaskParts(self.parts, (*self.tasks, task), self.held)

    def fold(self, task: Task, combine: Callable[[Any, Any], Any]) -> Any:
        results, merge = self.map(task).delayed(), dask.delayed(in_order, pure=False)
        while len(results) > FAN_IN:  # the tree depends on the count alone, and so do the bits
            groups = [results[at : at + FAN_IN] for at in range(0, len(results), FAN_IN)]
            results = [merge(combine, *group) for group in groups]
        return in_order(combine, *dask.compute(*results, optimize_graph=False))

    def apply(self, task: Task, number: int) -> Any:
        return self.map(task).delayed()[number].compute()

    def kept(self) -> "DaskParts":
        persisted = dask.persist(*self.delayed())
        return DaskParts(list(persisted), held=persisted)

    def delayed(self) -> list[Any]:
        tasks = self.tasks

        def run(number: int, part: Any) -> Any:
            with serial_blas(), np.errstate(all="ignore"):
                for task in tasks:
                    part = task(number, part)
            return part

        lazy = dask.delayed(run, pure=False)
        return (
            [lazy(number, part) for number, part in enumerate(self.parts)] if tasks else self.parts
        )


def in_order(combine: Callable[[Any, Any], Any], total: Any, *results: Any) -> Any:
    for result in results:
        total = combine(total, result)
    return total
