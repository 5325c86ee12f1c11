"""Write docs/results.md, its pictures and data, and the README's figures from the last run."""

import argparse
import textwrap
from pathlib import Path
from statistics import median

from bench import report
from bench.formats import SMALL_SCRIPT, Standing, times, with_measurements
from bench.kernel_cases import is_main
from bench.problems import PROBLEMS
from bench.records import RESULTS, jobs, machine
from fastlogreg.benchmark.contenders import OURS

ROOT = Path(__file__).parents[1]


def span(ratios):
    return f"{times(min(ratios))} to {times(max(ratios))} (median {times(median(ratios))})"


def headline(results):
    kernels, cores = report.kernel_jobs(results), machine(results)["cores"]
    fits = {name: s for name, s in report.fit_standings(results).items() if s.speed_up}
    if not (kernels and fits):
        raise SystemExit(f"{results} needs results of both the kernels and the fits.")
    loops = [report.against_numpy(job).speed_up for case, job in kernels.items() if is_main(case)]
    sweep = report.sweep_standings(results)
    fitting = (
        f"**Fits** reach 1e-6 of the optimum at {span([s.speed_up for s in fits.values()])} the "
        f"speed of the fastest peer on {len(fits)} problems, with fastlogreg on its defaults and "
        "each peer at its best."
    )
    if "tall" in fits:
        fitting += f" A million rows of 100 columns take {fits['tall'].ours:.2g} s."
    if sweep:
        drawn = len(sweep) + len(report.unfinished(results))
        fitting += f" Of {drawn} random problems, {report.sweep_counts(sweep)[0]} reach 2x."
    points = [
        f"**The loops** compute a loss and gradient at {span(loops)} the speed of the fastest "
        f"NumPy that we can write, on {cores} cores. Try yours with `fastlogreg bench`.",
        fitting,
        f"**Losses.** {' '.join(losses(results, kernels, fits, sweep))}",
    ]
    wrap = textwrap.TextWrapper(100, "- ", "  ", break_on_hyphens=False)
    return "\n".join(map(wrap.fill, points))


def losses(results, kernels, fits, sweep):
    """A sentence for each kind of loss."""
    loops = [standing for job in kernels.values() if (standing := Standing.of(job)).speed_up]
    if lost := [standing for standing in loops if standing.speed_up < 1]:
        worst = min(lost, key=lambda standing: standing.speed_up)
        yield (
            f"Another contender beats the loops in {len(lost)} of {len(loops)} cases; the worst is "
            f"{times(worst.speed_up)} against {worst.peer} ({worst.facts['job']})."
        )
    ranked = sorted(fits, key=lambda name: fits[name].speed_up)
    named = [name for name in ranked if fits[name].speed_up < 1]
    shown = "; ".join(
        f"{times(fits[name].speed_up)} against {fits[name].peer} ({PROBLEMS[name].description})"
        for name in named or ranked[:1]
    )
    yield f"Fits lose at {shown}." if named else f"The narrowest win of a fit is {shown}."
    if lost := report.sweep_counts(sweep)[1]:
        yield f"A peer wins {len(lost)} of the random problems, at worst {times(min(lost))}."
    if stopped := report.unfinished(results):
        yield f"On {len(stopped)} more, our fit was stopped after minutes."
    for job in jobs(results, "start"):
        first, later, theirs = report.first_and_later(job)
        if job[OURS]["params"]["job"] == SMALL_SCRIPT and theirs:
            yield (
                f"A small script takes {first:.1f} s on its first run, which compiles, and then "
                f"{later:.1f} s, against {theirs:.1f} s with scikit-learn."
            )


def main():
    parser = argparse.ArgumentParser("python -m bench.publish", description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder of raw times")
    parser.add_argument("--to", type=Path, default=ROOT, help="the checkout to write in")
    options = parser.parse_args()
    readme = (ROOT / "README.md").read_text("utf-8")
    readme = with_measurements(readme, {"headline": headline(options.results)})
    print("Wrote", report.write_report(options.results, options.to / "docs"))
    (options.to / "README.md").write_text(readme, encoding="utf-8")


if __name__ == "__main__":
    main()
