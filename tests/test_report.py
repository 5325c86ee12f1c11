"""AUC and average precision, later data, thresholds, and the report on a large model."""

import io
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

import fastlogreg
from fastlogreg.estimators import ranking

pytestmark = pytest.mark.filterwarnings("ignore::fastlogreg.DataWarning")


def measures_and_truth(scores, y, weights, parts):
    by_class = np.column_stack([1 - y, y]) * weights[:, None]
    each = map(
        ranking.Ranking.of,
        np.array_split(scores, parts),
        np.array_split(by_class, parts),
        strict=True,
    )
    whole = reduce(ranking.Ranking.merged, each)
    truth = [f(y, scores, sample_weight=weights) for f in (roc_auc_score, average_precision_score)]
    return whole, whole.measures(), truth


SCORES = st.floats(-2e-4, 2e-4) | st.floats(-1e9, 1e9) | st.sampled_from([0.0, -0.0, 1.0, 1.00001])


@pytest.mark.parametrize("is_binned", [False, True])
@given(st.lists(st.tuples(SCORES, st.integers(0, 1), st.sampled_from([0.01, 1, 7])), max_size=30))
def test_measures_are_within_their_stated_errors(monkeypatch, is_binned, rows):
    monkeypatch.setattr(ranking, "MOST_ROWS", 0 if is_binned else 100)
    _, found, (auc, precision) = measures_and_truth(*np.array([*rows, (0, 0, 1), (0, 1, 1)]).T, 2)
    assert abs(found.auc - auc) <= found.auc_error + 1e-12
    assert abs(found.average_precision - precision) <= found.average_precision_error + 1e-12
    assert is_binned or found.auc_error == found.average_precision_error == 0


@pytest.mark.parametrize("decimals", [1, 15])
def test_many_rows_take_bounded_memory_and_have_small_errors(decimals):
    rng = np.random.default_rng(0)
    scores = rng.normal(-1, 1, 1_700_000).round(decimals)
    y = 1 * (rng.random(len(scores)) < expit(scores))
    whole, found, (auc, precision) = measures_and_truth(scores, y, np.ones(len(y)), 50)
    assert sum(len(part.events) for part in whole.parts) < 300_000
    largest = 0 if decimals == 1 else 5e-5  # ties are exact
    assert abs(found.auc - auc) - 1e-12 <= found.auc_error <= largest
    assert abs(found.average_precision - precision) - 1e-12 <= found.average_precision_error
    assert found.average_precision_error <= largest


def clicks(rows, seed=0, classes=2):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"id{j}": rng.zipf(1.3, rows) % (100 * j) for j in range(1, 7)})
    x = rng.normal(1000, 5, rows)
    z = (x - 1000) / 5 + table["id2"] % 2 + rng.logistic(size=rows)
    table = "v" + table.astype(str)
    table.insert(2, "x", np.where(rng.random(rows) < 0.1, np.nan, x))
    return table.assign(n=rng.integers(1, 4, rows), ill=np.digitize(z, [0, 1][: classes - 1]))


def test_later_data_is_scored_as_scikit_learn_scores_it(fit, run):
    (later := clicks(500, seed=1)).iloc[:, ::-1].to_csv("later.csv", index=False, sep=";")
    options = "--weights", "n", "--test", "later.csv", "-o", "m.json"
    facts = fit((table := clicks(1000)).to_csv(index=False), *options, target="last").facts
    for key, rows in ("fit", table), ("test", later):
        p = fastlogreg.load("m.json").predict_proba(rows)[:, 1]
        for name, metric in [
            ("auc", roc_auc_score),
            ("average_precision", average_precision_score),
            ("log_loss", log_loss),
        ]:
            assert facts[key][name] == pytest.approx(metric(rows.ill, p, sample_weight=rows.n))
    assert "Test: 'id6' has a level unseen" in facts["notes"][-1]

    out = pd.read_csv(io.StringIO(run("predict", "m.json", "later.csv", "--threshold", 0.8).out))
    assert list(out["prediction"]) == list(1 * (p > 0.8)) != list(1 * (p > 0.5))


def test_faults_in_later_data(fit, run):
    text = "x,ill\n0,a\n1,b\n2,a\n3,b\n"
    for later, message, is_saved in [
        ("x,z\n1,1\n", "no column 'ill'", False),
        ("z,ill\n1,a\n", "no column 'x'", False),
        ("x,ill\n", "no rows", True),
        ("x,ill\n1,a\nmany,b\n", "Line 3 has 'many'", True),
    ]:
        Path("later.csv").write_text(later)
        fit(text, "--test", "later.csv", "-o", "m.json").assert_refused(message)
        assert Path("m.json").exists() == is_saved
    fit(text, "--test", "later.csv", "-o", "later.csv").assert_refused("is an input")
    Path("later.csv").write_text("x,ill\n1,a\n")
    assert fit(text, "--test", "later.csv").facts["test"]["auc"] is None
    assert fit(text + "4,c\n5,c\n", "-o", "m.json").facts["fit"]["auc"] is None
    run("predict", "m.json", "later.csv", "--threshold", 0.2).assert_refused("needs two classes")


@pytest.mark.parametrize(
    ("classes", "options"),
    [(2, []), (3, ["--memory", 0]), (2, ["--formula", "ill ~ id6 + id5 + bs(x, df=4)"])],
)
def test_columns_are_ranked_by_how_much_they_move_the_score(fit, classes, options):
    table = clicks(1000, classes=classes)
    facts = fit(table.to_csv(index=False), "--weights", "n", "-o", "m.json", *options).facts
    model, copies = fastlogreg.load("m.json"), table.loc[table.index.repeat(table["n"])]
    X, expected = model.design_matrix(copies), {}
    for name, span in model._schema.spans.items():
        expected[name] = np.sqrt((X[:, span] @ model.coef_[:, span].T).var(axis=0).mean())
    found = {c["column"]: c["deviation"] for c in facts["overview"]["strongest_columns"]}
    assert found == pytest.approx(expected)
    assert list(found) == sorted(expected, key=expected.get, reverse=True)
    listed = sorted(facts["coefficients"][len(model.coef_) :], key=lambda e: -abs(e["estimate"]))
    for term, entry in zip(facts["overview"]["largest_terms"], listed, strict=False):
        assert term["estimate"] == entry["estimate"]
        assert any(term.items() <= other.items() for other in listed)


def test_the_features_of_a_libsvm_file_are_ranked(run):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.1, (200, 300)) * np.arange(1, 301)
    dump_svmlight_file(X, rng.integers(2, size=200), "rows.svm", zero_based=False)
    facts = run("fit", "rows.svm", "--json", "--test", "rows.svm").facts
    moves = abs(np.array([e["estimate"] for e in facts["coefficients"][1:]])) * X.std(axis=0)
    first = {"column": f"x{moves.argmax() + 1}", "terms": 1, "deviation": moves.max()}
    assert facts["overview"]["strongest_columns"][0] == pytest.approx(first)
    assert facts["test"] == pytest.approx(facts["fit"])


def test_a_large_model_fits_one_screen(run):
    clicks(1000).to_csv("rows.csv", index=False)
    words = "fit", "rows.csv", "--target", "ill", "--holdout", 0.2, "--plot", "fit.png"
    lines = run(*words, "--l1-ratio", 1).out.splitlines()
    assert len(lines) <= 45
    assert lines[3].split()[:2] == ["x", "2"]
    assert "  … and 5 more like it, which --json gives." in lines
    assert sum(line.startswith("  AUC") for line in lines) == 2


def test_alike_notes_on_many_columns_take_two_lines_but_no_warning_is_hidden(run):
    rng = np.random.default_rng(0)
    columns = {f"c{j}": [f"v{n}" for n in (300 ** rng.random(900)).astype(int)] for j in range(12)}
    columns |= {f"x{j}": np.append(rng.normal(size=899 - j), [np.nan] * (j + 1)) for j in range(9)}
    columns |= {f"empty{j}": None for j in range(3)}
    pd.DataFrame(columns).assign(y=rng.integers(0, 2, 900)).to_csv("rows.csv", index=False)
    out = run("fit", "rows.csv", "--target", "y", "--hash-bits", 6, "--min-count", 4).out
    assert len(out.splitlines()) <= 45
    assert [out.count(words) for words in ("Hashed", "Pooled", "is missing in")] == [1, 1, 1]
    assert "… and 8 more like it" in out
    assert out.count("Left out") == 3
