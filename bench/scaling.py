"""How much of a fit only one thread can do, and so the most that more cores could give."""

import math
import sys
import time

import pytest

from fastlogreg.sources import threads

CORES = 32


def scaling(fit):
    """The serial share, and the speed-up on `CORES` if memory kept up. Timed on one thread."""
    fold, shared, saved = threads.fold, [0.0], [0.0]

    def timed_fold(task, blocks, n_jobs, *combine):
        times = []

        def timed_task(*block):
            start, result = time.perf_counter(), task(*block)
            times.append(time.perf_counter() - start)
            return result

        total = fold(timed_task, blocks, 1, *combine)
        if len(times) > 1:
            shared[0] += sum(times)
            saved[0] += sum(times) * (1 - math.ceil(len(times) / CORES) / len(times))
        return total

    with pytest.MonkeyPatch.context() as patch:
        for name, module in list(sys.modules.items()):
            if name.startswith("fastlogreg.") and vars(module).get("fold") is fold:
                patch.setattr(module, "fold", timed_fold)
        start = time.perf_counter()
        fit()
        whole = time.perf_counter() - start
    return {"serial": 1 - shared[0] / whole, "most": whole / (whole - saved[0])}
