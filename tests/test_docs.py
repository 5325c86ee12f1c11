"""The examples in the docs run as written."""

import doctest
import re
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

from fastlogreg.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if ">>>" in p.read_text("utf-8")], ids=lambda p: p.name
)
def test_python_examples(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    matplotlib.use("agg")
    # A blank line may stand for itself, rather than end the expected output.
    text = re.sub(
        r"\n\n(?!```)(?=(?:(?!```)[\s\S])*\n\n```\n)", "\n<BLANKLINE>\n", page.read_text("utf-8")
    )
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    result = doctest.DocTestRunner().run(examples)
    pyplot.close("all")
    assert result.attempted
    assert not result.failed


def test_the_readme_shows_what_its_command_prints(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    readme = PAGES[0].read_text("utf-8")
    assert main(re.search(r"bin/fastlogreg (fit .*)", readme)[1].split()) == 0
    shown, printed = re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1], capsys.readouterr().out
    assert printed.splitlines()[0] == shown.splitlines()[0]
    assert printed.splitlines()[-5:-2] == shown.splitlines()[-5:-2]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
