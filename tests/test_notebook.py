"""The notebook runs, and its exercises tell a wrong answer from a right one."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "examples" / "lesson.ipynb"


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def verdict(cell):
    return re.search(r"Correct\.|Not yet\.", str(cell.outputs))[0]


def test_each_exercise_fails_as_given_and_passes_with_its_solution(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    checks = tagged(notebook, "check")
    solved = [
        nbformat.v4.new_code_cell(solution.source.split("```")[1].removeprefix("python"))
        for solution in tagged(notebook, "solution")
    ]
    for cell, check in zip(solved, checks, strict=True):
        cell.source += check.source
    notebook.cells += solved
    NotebookClient(notebook, timeout=300).execute(cwd=NOTEBOOK.parent)
    assert list(map(verdict, checks)) == ["Not yet."] * 4
    assert list(map(verdict, solved)) == ["Correct."] * 4
