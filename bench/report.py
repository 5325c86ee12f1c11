"""pytest-benchmark's results as a page of tables and a log-log picture."""

import json
from collections import defaultdict
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from matplotlib.figure import Figure

from bench.contenders import CONTENDERS
from bench.entrants import ENTRANTS
from bench.formats import figures, ratio, table
from bench.headline import draw_headline
from bench.problems import PROBLEMS
from bench.scaling import CORES
from bench.sweep_report import sweep_section

RESULTS = Path(__file__).parent / "results"
PACKAGES = [
    "numpy",
    "numba",
    "scikit-learn",
    "scikit-learn-intelex",
    "glum",
    "skglm",
    "liblinear-multicore",
]
COLOURS = ["#e69f00", "#d55e00", "#009e73", "#56b4e9", "#0072b2", "#cc79a7", "#8c564b"]
READ, BASELINE, OURS = "plain read", "careful NumPy", "tuned"


def load(results, part):
    """Oldest first, so that a case that was timed again counts as it was last."""
    files = [path for path in results.glob(f"{part} *.json") if path.stat().st_size]
    files.sort(key=lambda path: path.stat().st_mtime)
    return [case for path in files for case in json.loads(path.read_text())["benchmarks"]]


def kernel_times(cases):
    """times[task, order][m, n][contender], in milliseconds for a call or a step."""
    times, reads = defaultdict(lambda: defaultdict(dict)), {}
    for case in cases:
        given, time = (
            case["params"],
            1e3 * case["stats"]["min"] / case["extra_info"].get("steps", 1),
        )
        if given["name"] == READ:
            reads[given["m"], given["n"]] = time
        else:
            times[given["task"], given["order"]][given["m"], given["n"]][given["name"]] = time
    for (task, _), by_shape in times.items():
        for shape in by_shape.keys() & reads.keys() if task != "sigmoid" else ():
            by_shape[shape][READ] = reads[shape]
    return times


def kernel_table(task, by_shape):
    baseline = "usual NumPy" if task == "descent" else BASELINE
    rows = [
        [
            f"{m:,}" if task == "sigmoid" else f"{m:,} x {n:,}",
            *(figures(time.get(name)) for name in CONTENDERS),
            ratio(time.get(baseline), time.get(OURS)),
            ratio(time.get(OURS), time.get(READ)).rstrip("x"),
        ]
        for (m, n), time in sorted(by_shape.items(), key=lambda item: item[0][::-1])
    ]
    width = -1 if task == "sigmoid" else None
    headings = ["size", *CONTENDERS, f"tuned against {baseline}", "tuned, in plain reads"]
    return table(headings[:width], [row[:width] for row in rows])


def kernel_picture(times, path):
    figure = Figure((12, 6.6), layout="constrained")
    panels = [("loss_and_gradient", n) for n in (2, 10, 100, 1000)] + [
        ("sigmoid", 2),
        ("descent", 2),
    ]
    for axes, (task, columns) in zip(figure.subplots(2, 3).flat, panels, strict=True):
        series = sorted((m, t) for (m, n), t in times[task, "C"].items() if n == columns)
        for number, name in enumerate([*CONTENDERS, READ]):
            if points := [(m, time[name]) for m, time in series if name in time]:
                style = {"color": COLOURS[number % len(COLOURS)], "marker": "o", "markersize": 3}
                style = {"color": "0.4", "linestyle": ":"} if name == READ else style
                axes.loglog(*zip(*points, strict=True), label=name, **style)
        title = {"sigmoid": "sigmoid", "descent": "a step of descent, 2 columns"}
        title = title.get(task, f"loss and gradient, {columns:,} columns")
        axes.set(title=title, xlabel="rows", ylabel="ms")
        axes.spines[["top", "right"]].set_visible(False)
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=7, frameon=False)
    figure.savefig(path, dpi=90)


def fit_tables(cases, folder):
    fits = defaultdict(dict)
    for case in cases:
        fits[case["params"]["problem"]][case["params"]["name"]] = case
    problems = [name for name in PROBLEMS if "fastlogreg" in fits[name]]
    summary, detail, cores, speed_ups = [], [], [], {}
    for problem in problems:
        times = {name: 1e3 * case["stats"]["min"] for name, case in fits[problem].items()}
        ours, facts = times.pop("fastlogreg"), fits[problem]["fastlogreg"]["extra_info"]
        best = min(times, key=times.get, default="")
        summary.append(
            [
                f"{problem}: {PROBLEMS[problem].description}",
                figures(ours),
                best,
                figures(times.get(best)),
                f"**{ratio(times.get(best), ours)}**" if best else "",
                figures(ours / 1e3 / facts["read"]),
                f"{facts['memory']:.0%}",
                f"{max(facts['excess'], 0):.0e}",
            ]
        )
        if best:
            speed_ups[summary[-1][0]] = times[best] / ours
        cores.append([problem, f"{facts['serial']:.0%}", f"{facts['most']:.1f}x"])
        detail.append([problem, *(figures(times.get(name)) for name in list(ENTRANTS)[1:])])
    if speed_ups:
        draw_headline(speed_ups, folder / "fits.png")
    headings = ["problem", "fastlogreg", "fastest peer", "its time", "speed-up", "in plain reads"]
    return [
        table([*headings, "extra memory, of X", "above the optimum"], summary),
        "Every peer. A blank was not installed, cannot fit the problem, or was still short of the "
        "accuracy when already slower than another peer.",
        table(["problem", *list(ENTRANTS)[1:]], detail),
        "## More cores",
        "Timed on one thread. The speed-up is a limit, worked out from the serial share and the "
        "number of blocks; memory bandwidth will lower it.",
        table(["problem", "serial share", f"most speed-up on {CORES} cores"], cores),
    ]


def workflow_table(cases):
    jobs, notes, rows = defaultdict(dict), defaultdict(str), []
    for case in cases:
        jobs[case["extra_info"]["job"]][case["params"]["name"]] = 1e3 * case["stats"]["min"]
        notes[case["extra_info"]["job"]] += case["extra_info"].get("note", "")
    for job, times in jobs.items():
        ours = times.pop("fastlogreg", None)
        peers = "; ".join(f"{who} {figures(time)}" for who, time in times.items())
        job += f" ({notes[job]})" * bool(notes[job])
        rows.append([job, figures(ours), peers, ratio(min(times.values(), default=None), ours)])
    return table(["job", "fastlogreg", "peers", "against the fastest"], rows)


def start_table(cases):
    times = defaultdict(dict)
    for case in cases:
        library = case["params"].get("library", "fastlogreg")
        times[case["params"]["case"]][library] = [1e3 * t for t in case["stats"]["data"]]
    rows = []
    for job, by_library in times.items():
        first, *later = by_library.pop("fastlogreg")
        peer = min(min(by_library.values(), default=[]), default=None)
        rows.append([job, *map(figures, [first, min(later), peer])])
    return table(["job", "first after installing", "later", "scikit-learn"], rows)


def hardware(results, pattern="*.json", packages=PACKAGES):
    files = results.glob(pattern)
    newest = max(files, key=lambda path: (path.stat().st_size > 0, path.stat().st_mtime))
    machine, versions = json.loads(newest.read_text())["machine_info"], []
    for package in packages:
        try:
            versions.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            continue
    cpu = machine["cpu"]
    vectors = next((kind for kind in ("avx512f", "avx2") if kind in cpu.get("flags", [])), "")
    processor = [cpu.get("brand_raw"), f"family {cpu.get('family')}", f"{cpu['count']} cores"]
    return (
        f"Machine: {', '.join(filter(None, [*processor, vectors.upper()]))}; {machine['system']}, "
        f"Python {machine['python_version']}, {', '.join(versions)}."
    )


def write_report(results, folder):
    folder.mkdir(parents=True, exist_ok=True)
    intro = "Written by `python -m bench` ([method](benchmarks.md)). Times are in ms."
    parts = ["# Benchmark results", intro, hardware(results), *sections(results, folder)]
    page = folder / "results.md"
    page.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return page


def sections(results, folder):
    parts = []
    if cases := load(results, "fits"):
        parts += ["## Fits, to 1e-6 of the optimum", *fit_tables(cases, folder)]
    if cases := load(results, "workflows"):
        parts += ["## Other jobs", workflow_table(cases)]
    if cases := load(results, "tables"):
        parts += ["## Tables, files and Dask", workflow_table(cases)]
    if cases := load(results, "predictions"):
        parts += ["## Predictions", workflow_table(cases)]
    if cases := load(results, "start"):
        parts += ["## Whole processes", start_table(cases)]
    if (sweep := results / "sweep.results").exists():
        parts += sweep_section(**json.loads(sweep.read_text()))
    if times := kernel_times(load(results, "kernels")):
        tables = sorted(times.items(), key=lambda item: (-len(item[0][0]), item[0]))
        kernel_picture(times, folder / "kernels.png")
        parts += ["## Loops against NumPy", "![Time against rows, log-log](kernels.png)"]
        for (task, order), by_shape in tables:
            note = ", Fortran order" * (order == "F") + ", per step" * (task == "descent")
            parts += [f"### `{task}`{note}", kernel_table(task, by_shape)]
    return parts
