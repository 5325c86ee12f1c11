import re
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import image

from fastlogreg.cli import main
from tests.truth import optimum

FLIGHTS = Path(__file__).parents[1] / "examples" / "flights.csv"
CLEAN = "dose,age,ill\n0.5,31,no\n1.25,45,yes\n2,28,no\n3.5,60,yes\n1,52,no\n"


@pytest.fixture
def fit(tmp_path, capsys):
    def fit(text, *options):
        path = tmp_path / "data.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        status = main(["fit", str(path), "--target", "ill", *options])
        printed = capsys.readouterr()
        return status, printed.out.partition("Fitted in")[0], printed.err

    return fit


def test_the_example_prints_the_optimum(capsys):
    assert main(["fit", str(FLIGHTS), "--target", "late"]) == 0
    printed = re.findall(r"^\S+ +(\S+\d)$", capsys.readouterr().out, re.MULTILINE)
    data = pd.read_csv(FLIGHTS).to_numpy()
    np.testing.assert_allclose(np.array(printed, float), optimum(data[:, 1:], data[:, 0])[0], 2e-3)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("52,no", '"52",NO'),
        "Who is ill,,\nill\n\n" + CLEAN,
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(fit, text):
    assert fit(text) == fit(CLEAN)
    assert "Event: ill = yes" in fit(text)[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("dose,ill\n", "no rows"),
        (CLEAN.replace("ill", "il"), "Did you mean 'il'"),
        (CLEAN.replace("age", "dose"), "'dose' more than once"),
        (CLEAN + "1,2,no,3\n", "Line 7 has 4 fields"),
        (CLEAN + "Total\n", "Line 7 has 1 field"),
        (CLEAN + "1,NA,no\n", "Line 7 has no value in column 'age'"),
        (CLEAN + "1,2,\n", "Line 7 has no value for 'ill'"),
        (CLEAN + "high,2,no\n", "Line 7 has 'high', not a number, in column 'dose'"),
        ("dose,ill\n1,0\n2,1\n3,oops\n", "Line 4 has the target 'oops'"),
        (CLEAN + "1,2,#DIV/0!\n", "Line 7 has the target '#DIV/0!'"),
        (CLEAN.replace("yes", "no"), "only one class"),
        ("dose;ill\n1,250;no\n2;yes\n", "decimals or thousands"),
        ("dose;ill\n1,5;no\n2.5;yes\n", "one decimal mark"),
        (CLEAN.replace("age", "âge").encode("cp1252"), "--encoding"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_the_cause(fit, text, message):
    status, out, error = fit(text)
    assert (status, out, error.count("\n")) == (1, "", 1)
    assert message in error


def test_names_cannot_control_the_terminal(fit):
    assert r"\x1b[2Jage" in fit(CLEAN.replace("age", "\x1b[2Jage"))[1]


def test_a_warning_is_one_line(fit):
    status, _, error = fit(CLEAN.replace("45", "55"), "--C", "inf")
    assert status == 0
    assert error.startswith("warning: The classes are separated by 'dose', 'age'")
    assert fit(CLEAN.replace("45", "55"), "--firth")[::2] == (0, "")


def test_the_demo_draws_without_a_display(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    assert main(["demo"]) == main(["demo", "--save", "named.png"]) == 0
    picture = image.imread("fastlogreg-demo.png")
    np.testing.assert_equal(picture, image.imread("named.png"))
    assert picture[..., :3].std() > 0.05
