import errno
import io
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import image
from sklearn.metrics import log_loss

import fastlogreg
from fastlogreg.cli import console, main
from fastlogreg.estimators.quality import HOLDOUT_SEED
from fastlogreg.sources.memory_block import is_drawn
from tests.truth import indicators, optimum, random_table, trial, unpenalised

FLIGHTS = Path(__file__).parents[1] / "examples" / "flights.csv"
TABLE_T = "x,ill,n\n0,no,8\n0,yes,2\n1,no,2\n1,yes,8\n"


def as_csv(table, y, labels=("no", "yes", "maybe")):
    return table.assign(ill=np.take(labels, y)).to_csv(index=False)


def predictions(result):
    assert result.status == 0, result.error
    return pd.read_csv(io.StringIO(result.out), dtype={"id": str})


def test_the_example_prints_the_optimum(run):
    printed = re.findall(r"^\S+ +(\S+\d)$", run("fit", FLIGHTS, "--target", "late").out, re.M)
    data = pd.read_csv(FLIGHTS).to_numpy()
    np.testing.assert_allclose(np.array(printed, float), optimum(data[:, 1:], data[:, 0])[0], 2e-3)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (TABLE_T, ["--weights", "n"]),
        ("x,ill,n\n0,2,10\n1,8,10\n", ["--trials", "n"]),
        ("x,ill\n0,2\n1,8\n", ["--trials", "10"]),
        (TABLE_T.replace("no", "3.5").replace("yes", "16"), ["--weights", "n", "--event", ">15"]),
        (TABLE_T.replace("no", "well"), ["--weights", "n", "--event", "YES"]),
        (TABLE_T.replace("no", "zero"), ["--weights", "n", "--event", "yes"]),
        (TABLE_T.replace("0,no", "0,other"), ["--weights", "n", "--event", "yes"]),
        (TABLE_T.replace("yes", ">30"), ["--weights", "n", "--event", ">30"]),
        (TABLE_T, ["--weights", "n", "--categorical", "x"]),
    ],
)
def test_table_t_in_many_forms(fit, text, options):
    _, slope = fit(text, "--C", "inf", *options).facts["coefficients"]
    assert (slope["estimate"], slope["std_err"]) == pytest.approx((np.log(16), 1.25**0.5))


def test_model_options(fit):
    def slope(*options, text=TABLE_T):
        return fit(text, "--weights", "n", *options).facts["coefficients"][-1]

    assert slope()["std_err"] is None
    assert slope("--l1-ratio", "1", "--C", "0.01")["estimate"] == 0
    assert slope("--firth")["estimate"] == pytest.approx(2 * np.log(8.5 / 2.5))
    assert slope("--C", "inf", "--no-intercept")["estimate"] == pytest.approx(np.log(4))
    assert slope("--C", "inf", "--robust")["std_err"] == pytest.approx((1.25 * 20 / 19) ** 0.5)
    shifted = "x,ill,n,o\n0,no,8,0\n0,yes,2,0\n1,no,2,1\n1,yes,8,1\n"
    assert slope("--C", "inf", "--offset", "o", text=shifted)["estimate"] == pytest.approx(
        np.log(16) - 1
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_fit_then_predict(fit, run, classes):
    table, y = random_table(300, classes=classes)
    facts = fit(as_csv(table, y, list("abc")), "-o", "model.json").facts
    X = indicators(table)
    theta = optimum(X, y)
    estimates = [entry["estimate"] for entry in facts["coefficients"]]
    np.testing.assert_allclose(estimates, theta.T.ravel(), 1e-5, 1e-7)

    new = table[table.columns[::-1]].assign(id=[f"{n:04}" for n in range(300)], extra="x")
    new.to_csv("new.csv", index=False, sep=";")
    out = predictions(run("predict", "model.json", "new.csv", "--id", "id"))
    headings = ["probability"] if classes == 2 else [f"probability_{c}" for c in "abc"]
    assert list(out) == ["id", "prediction", *headings]
    assert list(out["id"]) == list(new["id"])
    model = fastlogreg.load("model.json")
    np.testing.assert_allclose(out[headings], model.predict_proba(table)[:, classes == 2 :], 1e-12)
    assert list(out["prediction"]) == list(model.predict(table))
    assert facts["fit"]["log_loss"] == pytest.approx(log_loss(y, model.predict_proba(table)))


def test_prediction_counts_its_surprises_and_keeps_every_row(fit, run):
    table, y = random_table(200, levels=[3])
    w = fit(as_csv(table, y), "-o", "model.json").estimates
    Path("new.csv").write_text("AGE,kind3,time\n,k0001,1.7e9\n30,new,1.7e9\n30,K0001,1.7e9\n")
    result = run("predict", "model.json", "new.csv")
    z = w["(intercept)"] + 1.7e9 * w["time"] + w["age"] * np.array([table["age"].mean(), 30, 30])
    z += w["kind3=k0001"] * np.array([1, 0, 1])
    np.testing.assert_allclose(predictions(result)["probability"], 1 / (1 + np.exp(-z)), 1e-8)
    assert "'age' is missing in 1 row" in result.error
    assert "'kind3' has a level unseen in training in 1 row" in result.error
    run("predict", "model.json", "new.csv", "--missing", "refuse").assert_refused("Line 2 has no")
    Path("new.csv").write_text("age,kind3,time\n")
    assert run("predict", "model.json", "new.csv").out == "prediction,probability\n"


def test_rows_with_gaps_can_be_dropped_or_refused(fit):
    text = "x,kind,ill\n1,a,no\n2,b,yes\n3,a,yes\n"
    dropped = fit(text + ",a,no\n4,?,no\n", "--missing", "drop")
    assert dropped.estimates == fit(text).estimates
    assert dropped.facts["notes"] == [f"Left out 1 row with no {name!r}." for name in ("x", "kind")]
    fit(text + "4,,no\n", "--missing", "refuse").assert_refused(
        "Line 5 has no value in column 'kind'"
    )


def test_held_out_rows_do_not_train(fit):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.standard_normal((200, 80))).add_prefix("x")
    facts = fit(as_csv(noise, rng.integers(2, size=200)), "--holdout", "0.4").facts
    assert facts["rows"] + facts["holdout"]["rows"] == 200
    assert facts["fit"]["log_loss"] < 0.3 < 1 < facts["holdout"]["log_loss"]


@pytest.mark.parametrize("trials", [None, 3])
def test_held_out_rows_give_no_means_or_levels(fit, trials):
    rng = np.random.default_rng(0)
    is_out = is_drawn(0, np.full(200, 0.25), HOLDOUT_SEED)
    table = pd.DataFrame({"x": rng.normal(size=200) + is_out, "g": rng.choice([*"abc"], 200)})
    table.loc[::7, "x"], table.loc[is_out & (table["g"] == "c"), "g"] = np.nan, "new"
    y = rng.binomial(trials or 1, 0.4, 200)
    options = ["--holdout", 0.25, "--C", "inf", "-o", "m.json", *["--trials", 3] * bool(trials)]
    facts = fit(table.assign(ill=y).to_csv(index=False), *options).facts
    model = fastlogreg.LogisticRegression(C=np.inf, missing="mean")
    model.fit(table[~is_out], y[~is_out], trials=trials)
    np.testing.assert_allclose(fastlogreg.load("m.json").coef_, model.coef_, 1e-6)
    with pytest.warns(fastlogreg.DataWarning, match="unseen"):
        p, events = model.predict_proba(table[is_out])[:, 1], y[is_out] / (trials or 1)
    loss = -np.mean(events * np.log(p) + (1 - events) * np.log(1 - p))
    assert facts["holdout"]["log_loss"] == pytest.approx(loss)
    assert "Held out: 'g' has a level unseen" in facts["notes"][-1]


def test_a_class_that_is_only_held_out_counts_as_a_miss(fit):
    x, is_out = np.arange(100) % 2, is_drawn(0, np.full(100, 0.5), HOLDOUT_SEED)
    y = np.where(is_out & (x == 1), 2, x)
    scores = fit(as_csv(pd.DataFrame({"x": x}), y), "--holdout", 0.5).facts["holdout"]
    assert (scores["log_loss"], scores["accuracy"]) == (None, np.mean(x[is_out] == 0))


def test_cross_validation_and_its_picture(fit):
    table, y = random_table(300)
    facts = fit(as_csv(table, y), "--cv", "3", "--plot", "fit.png", "-o", "model.json").facts
    assert facts["C"] == fastlogreg.LogisticRegressionCV(cv=3).fit(indicators(table), y).C_
    assert image.imread("fit.png")[..., :3].std() > 0.05


def test_the_offset_column_is_remembered(fit, run):
    fit("x,ill,o\n0,no,0\n0,yes,0\n1,no,0\n1,yes,0\n", "--offset", "o", "-o", "model.json")
    Path("new.csv").write_text(f"o,x\n{np.log(3)},0\n")
    assert predictions(run("predict", "model.json", "new.csv"))["probability"][0] == pytest.approx(
        0.75
    )
    assert predictions(run("predict", "model.json", "new.csv", "--offset", "0"))["probability"][
        0
    ] == pytest.approx(0.5)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.csv.bz2", "out.parquet"])
def test_many_parts_come_out_in_order(fit, run, name):
    fit(TABLE_T, "--weights", "n", "-o", "model.json")
    pd.DataFrame({"x": np.arange(300_000) % 2, "row": range(300_000)}).to_parquet("new.parquet")
    assert run("predict", "model.json", "new.parquet", "--id", "row", "-o", name).status == 0
    out = pd.read_parquet(name) if "parquet" in name else pd.read_csv(name)
    assert list(out["row"]) == list(range(300_000))
    assert list(out["prediction"]) == ["no", "yes"] * 150_000


def test_text_stays_text(fit, run):
    fit('x,ill,id\n0,no,=1+1\n1,"=a,b",-7\n', "--drop", "id", "-o", "model.json")
    out = predictions(run("predict", "model.json", "data.csv", "--id", "id"))
    assert (list(out["id"]), list(out["prediction"])) == (["'=1+1", "-7"], ["no", "'=a,b"])
    Path("data.csv").write_text("\x1b[2Jx,ill\n\x1b[1m,no\nb,yes\n")
    assert r"\x1b[2Jx=\x1b[1m" in run("fit", "data.csv", "--target", "ill").out


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt(), None])
def test_output_is_whole_or_absent(fit, run, monkeypatch, fault):
    def fail(_):
        raise fault

    fit(TABLE_T, "--weights", "n", "-o", "model.json")
    Path("out.csv").write_text("earlier")
    Path("new.csv").write_text("x,y\n" + "1,1\n" * 300_000 + "oops,1\n" * (not fault))
    monkeypatch.setattr(os, "fsync", fail)
    result = run("predict", "model.json", "new.csv", "-o", "out.csv")
    if isinstance(fault, KeyboardInterrupt):
        assert result == (130, "", "")
    else:
        result.assert_refused("out.csv: No space left" if fault else "Line 300002 has 'oops'")
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(os.listdir()) == ["data.csv", "model.json", "new.csv", "out.csv"]


def test_inputs_are_never_overwritten(fit, run):
    fit(TABLE_T, "-o", "model.json")
    Path("link.csv").symlink_to("data.csv")
    fit(TABLE_T, "-o", "link.csv").assert_refused("is an input")
    run("predict", "model.json", "data.csv", "-o", "./model.json").assert_refused("is an input")
    assert Path("data.csv").read_text() == TABLE_T


def test_a_warning_is_one_line_in_our_words(fit):
    result = fit("dose,ill\n1,no\n2,no\n3,yes\n", "--C", "inf")
    assert result.error.startswith("warning: The classes are separated by 'dose'")
    assert "--firth" in result.error
    assert result.facts["coefficients"][1]["status"] == "inf"


def test_long_work_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr(console, "QUIET_SECONDS", 0.001)
    with console.Status() as status:
        status.begin("fitting")
        status.count(2, 1000)
        while "fitting, read 2: 1,000 rows" not in capsys.readouterr().err:
            assert status.ticker.is_alive()


def test_an_error_ends_the_process_cleanly(tmp_path):
    (tmp_path / "data.csv").write_text("x,ill\n1,no,2\n" + "1,no\n" * 2_000_000, "cp1252")
    command = [
        sys.executable,
        "-m",
        "fastlogreg",
        "fit",
        tmp_path,
        "--target=ill",
        "--encoding=cp1252",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=100)
    assert (result.returncode, result.stderr.splitlines()[-1]) == (
        1,
        "error: Line 2 has 3 fields, but the header has 2.",
    )


def test_a_model_remembers_how_its_files_were_read(fit, run):
    def predicted(text, *options):
        Path("new.csv").write_text(text)
        return list(predictions(run("predict", "m.json", "new.csv", *options))["probability"])

    fit("x\till\n1.000\t3\n2.000\t20\n", "--decimal", ",", "--event", ">15", "-o", "m.json")
    assert (
        predicted("x\tz\n2.000\t1\n")
        == predicted("x,z\n2000,1\n")
        == predicted("2000\n", "--no-header")
    )
    assert len(predicted("x,z\n1,1\n,\n\n2,2\n")) == 3
    model = fastlogreg.load("m.json")
    assert model.score("data.csv", "ill") == 1
    assert model.score(pd.DataFrame({"x": [1e3, 2e3], "ill": [16, 17]}), "ill") == 0.5

    fit("0,1,5,9\n1,2,3,9\n0,3,8,9\n", "--drop", "4", "-o", "m.json", target="1")
    assert predicted("2,3,9\n") == predicted("0,2,3,9\n")
    Path("new.csv").write_text("2,3\n")
    run("predict", "m.json", "new.csv").assert_refused("must be 4 or 3 columns")


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="needs /dev/fd")
def test_an_open_descriptor_is_appended_to(fit, run):
    fit(TABLE_T, "-o", "model.json")
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        Path("stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        assert run("predict", "model.json", "data.csv", "-o", "stdout").status == 0
    assert Path("log").read_text().splitlines()[:2] == ["earlier", "prediction,probability"]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_report_survives_any_encoding_of_the_output(fit, monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), encoding))
    Path("data.csv").write_text("city,ill\nŁódź,no\nOslo,yes\n", "utf-8")
    assert main(["fit", "data.csv", "--target", "ill"]) == 0
    out.seek(0)
    assert r"city=\u0141" in out.read()


def test_a_terminal_is_sent_no_escape_codes(fit, run, monkeypatch):
    fit("x,ill,id\n0,no,\x1b[2J\n1,\x1b[1m,b\n", "--drop", "id", "-o", "model.json")
    assert "\x1b[2J" in run("predict", "model.json", "data.csv", "--id", "id").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = run("predict", "model.json", "data.csv", "--id", "id").out
    assert (r"\x1b[2J" in shown, "\x1b" in shown) == (True, False)


def test_a_formula_with_clusters_and_its_export(run):
    table = trial(400)
    table.to_csv("rows.csv", index=False)
    formula = "y ~ dose * arm + I(age > 50)"
    words = "fit", "rows.csv", "--formula", formula, "--C", "inf", "--clusters", "hour"
    facts = run(*words, "--json", "-o", "model.json").facts
    model = unpenalised(formula=formula).fit(table)
    summary = model.summary(table, clusters="hour")
    keys = ["std_err", "odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]
    np.testing.assert_allclose(pd.DataFrame(facts["coefficients"])[keys], summary.to_frame()[keys])
    assert facts["references"] == {"arm": "high"}
    assert "cluster-robust errors, 24 clusters" in (text := run(*words).out)
    assert repr(summary.model_test) in text
    run(*words[:4], *words[6:]).assert_refused("--clusters needs --C inf")

    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database)
        found = database.execute(f"SELECT {run('export', 'model.json').out} FROM t").fetchall()
    np.testing.assert_allclose(found, model.predict_proba(table)[:, 1:])
    run("export", "model.json", "-o", "model.json").assert_refused("will not be overwritten")


def test_standardizing_and_holding_out_with_a_formula(run):
    trial(400).to_csv("rows.csv", index=False)
    words = "fit", "rows.csv", "--formula", "y ~ 0 + arm + age", "--json", "--C", "0.01"
    expected = fastlogreg.LogisticRegression(formula=words[3], C=0.01, standardize=True).fit(
        "rows.csv"
    )
    assert list(run(*words, "--standardize").estimates.values()) == pytest.approx(expected.coef_[0])
    facts = run(*words, "--holdout", 0.25).facts
    assert facts["rows"] + facts["holdout"]["rows"] == 400
