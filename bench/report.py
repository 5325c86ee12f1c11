"""The results as a page of tables and pictures, and as a file of every time."""

import csv
import math
from collections import defaultdict

from bench.formats import HEADINGS, READ, Standing, ms, table, times
from bench.kernel_cases import LAYOUTS, OTHER_TASKS, is_main
from bench.pictures import draw_headline, draw_kernels
from bench.problems import PROBLEMS
from bench.random_problems import LONGEST_WAIT, MOST_SECONDS, TOO_SLOW, peers_get
from bench.records import every_case, jobs, machine
from bench.scaling import CORES
from fastlogreg.benchmark.cases import Case
from fastlogreg.benchmark.contenders import OURS
from fastlogreg.benchmark.hardware import described
from fastlogreg.benchmark.report import figures, ratio, spread

TITLES = {
    "predictions": "Predictions",
    "serving": "A large model at work",
    "workflows": "Other jobs",
    "analysis": "A whole analysis",
    "tables": "Tables, files and Dask",
}
WORST_SHOWN = 5
ABSENT = "NotImplementedError", "ModuleNotFoundError"  # why a peer did not race at all


def kernel_jobs(results):
    def case_of(job):
        return Case(*(job[OURS]["params"][field] for field in Case._fields[:5]))

    return {case_of(job): job for job in jobs(results, "kernels")}


def against_numpy(job):
    return Standing.of({name: c for name, c in job.items() if name == OURS or "NumPy" in name})


def fit_standings(results):
    standings = {job[OURS]["params"]["problem"]: Standing.of(job) for job in jobs(results, "fits")}
    return {problem: standings[problem] for problem in PROBLEMS if problem in standings}


def kernel_section(kernels):
    def speed_up(case):
        return times(Standing.of(kernels[case]).speed_up) if case in kernels else ""

    rows = []
    for case in sorted(kernels, key=lambda case: (case.columns, case.rows)):
        if is_main(case):
            standing, read = Standing.of(job := kernels[case]), job.get(READ)
            rows.append(
                [
                    case.size,
                    figures(1e6 * standing.ours),
                    ratio(standing.ours, read and read["stats"]["min"]).rstrip("x"),
                    times(against_numpy(job).speed_up),
                    standing.peer,
                    *(speed_up(case._replace(dtype=d, order=o)) for d, o in LAYOUTS),
                    *(speed_up(case._replace(task=task)) for task in OTHER_TASKS),
                ]
            )
    headings = ["X", "µs", "plain reads", "against NumPy", "fastest other"]
    headings += [*(f"{dtype} {order}" for dtype, order in LAYOUTS), *OTHER_TASKS]
    sigmoids = [f"{speed_up(c)} on {c.size} values" for c in kernels if c.task == "sigmoid"]
    return [
        "## Loops against NumPy",
        "![Time against rows for each contender, on log scales](kernels.png)",
        "The first columns are for `loss_and_gradient` in float64 and C order: its time, that time "
        "in plain reads of X, and its speed-up on the best of the three NumPy contenders. The rest "
        "are speed-ups on the fastest of all the other contenders, in each dtype and order, and "
        "then on the other tasks.",
        table(headings, rows),
        *[f"For `sigmoid`, that speed-up is {', '.join(sigmoids)}."] * bool(sigmoids),
    ]


def fit_section(fits):
    rows = [
        [
            f"{problem}: {PROBLEMS[problem].description}",
            *standing.cells(),
            figures(standing.ours / standing.facts["read"]),
            f"{standing.facts['memory']:.0%}",
            times(standing.facts["most"]),
        ]
        for problem, standing in fits.items()
    ]
    worst = max(standing.facts["excess"] for standing in fits.values())
    return [
        "## Fits, to 1e-6 of the optimum",
        table(["problem", *HEADINGS, "plain reads", "extra memory", f"on {CORES} cores"], rows),
        f"Our worst fit ended {worst:.0e} above the optimum. Extra memory is a share of X. The "
        f"last column estimates the most that {CORES} cores could gain on one, from the serial "
        "share and the number of blocks of work. Memory bandwidth will lower it.",
    ]


def sweep_standings(results):
    """Of the problems in which some peer was timed, or was dropped for its slowness."""
    cases = [case for case in every_case(results, "sweep") if case["params"]["name"] != OURS]
    raced = {case["job"] for case in cases if not case.get("why_not", "").startswith(ABSENT)}
    return [Standing.of(job) for job in jobs(results, "sweep") if job[OURS]["job"] in raced]


def unfinished(results):
    """Descriptions of the random problems on which we were stopped."""
    reasons = (case.get("why_not", "") for case in every_case(results, "sweep"))
    return [why.removeprefix(TOO_SLOW) for why in reasons if why.startswith(TOO_SLOW)]


def sweep_counts(sweep):
    """How many speed-ups are proved to be 2 or more, and those that are below 1."""
    doubled = sum(min(s.theirs or math.inf, peers_get(s.ours)) >= 2 * s.ours for s in sweep)
    return doubled, [s.speed_up for s in sweep if s.speed_up and s.speed_up < 1]


def sweep_section(sweep, stopped):
    (doubled, lost), facts = sweep_counts(sweep), sweep[0].facts
    undecided = sum(not s.theirs and peers_get(s.ours) < 2 * s.ours for s in sweep)
    close = [s for s in sweep if s.speed_up and s.speed_up < 2]
    worst = sorted(close, key=lambda standing: standing.speed_up)[:WORST_SHOWN]
    text = (
        f"Of {len(sweep) + len(stopped)} problems drawn with `--seed {facts['seed']} --sweep-size "
        f"{facts['size']:g}`, fastlogreg was at least twice as fast as every peer on {doubled}, "
        f"and lost {len(lost)}."
    )
    if undecided:
        text += (
            f" On {undecided}, we took over {LONGEST_WAIT / 2:g} s and no peer finished in the "
            f"{LONGEST_WAIT:g} s allowed, so the speed-up is unknown."
        )
    if stopped:
        text += f" On {len(stopped)}, we were stopped after {MOST_SECONDS} s: {'; '.join(stopped)}."
    rows = [[standing.facts["job"], *standing.cells()] for standing in worst]
    return ["## Random problems", text, *[table(["the worst", *HEADINGS], rows)] * bool(rows)]


def first_and_later(job):
    first, *later = job[OURS]["stats"]["data"]
    return first, min(later), Standing.of(job).theirs


def start_section(starts):
    rows = [[job[OURS]["params"]["job"], *map(ms, first_and_later(job))] for job in starts]
    headings = ["process", "first run, which compiles", "later runs", "with scikit-learn"]
    return ["## The first call", table(headings, rows)]


def job_section(title, standings):
    def label(facts):
        return facts["job"] + (f" ({facts['note']})" if "note" in facts else "")

    rows = [[label(standing.facts), *standing.cells()] for standing in standings]
    return [f"## {title}", table(["job", *HEADINGS], rows)]


def write_times(results, path):
    columns = "part job library ms spread rounds tol threads layout excess why_not"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns.split(), extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        for part in sorted({found.stem for found in results.glob("*.jsonl")} - {"ladder"}):
            labels = defaultdict(str)
            for case in every_case(results, part):
                row = {k: f"{v:.2g}" if type(v) is float else v for k, v in facts_of(case).items()}
                labels[case["job"]] = labels[case["job"]] or row.get("job")
                row |= {"part": part, "job": labels[case["job"]], "library": case["params"]["name"]}
                if data := case.get("stats", {}).get("data"):
                    row |= {"ms": f"{1e3 * min(data):.4g}", "spread": f"{spread(data):.2f}"}
                    row |= {"rounds": len(data)}
                if row["job"] and not row.get("why_not", "").startswith(ABSENT):
                    writer.writerow(row)


def facts_of(case):
    return case["extra_info"] if "stats" in case else {"why_not": case["why_not"][:80]}


def write_report(results, folder):
    folder.mkdir(parents=True, exist_ok=True)
    kernels, fits = kernel_jobs(results), fit_standings(results)
    page = [
        "# Benchmark results",
        "These come from `python -m bench`, by [this method](benchmarks.md). Times are in "
        "milliseconds unless stated, and a speed-up below 1 is a loss. [results.csv](results.csv) "
        "has every library's time, with its spread and its settings.",
        *([described(machine(results))] if any(results.glob("*.jsonl")) else []),
    ]
    has_loops = any(map(is_main, kernels))
    if has_loops and fits:
        loops = {case: against_numpy(job).speed_up for case, job in kernels.items()}
        draw_headline(loops, fits, folder / "headline.png")
        page += ["![Speed-ups of the loops and of the fits](headline.png)"]
    if has_loops:
        draw_kernels(kernels, folder / "kernels.png")
        page += kernel_section(kernels)
    if fits:
        page += fit_section(fits)
    if sweep := sweep_standings(results):
        page += sweep_section(sweep, unfinished(results))
    if starts := jobs(results, "start"):
        page += start_section(starts)
    for part, title in TITLES.items():
        if standings := [Standing.of(job) for job in jobs(results, part)]:
            page += job_section(title, standings)
    write_times(results, folder / "results.csv")
    (folder / "results.md").write_text("\n\n".join(page) + "\n", encoding="utf-8")
    return folder / "results.md"
