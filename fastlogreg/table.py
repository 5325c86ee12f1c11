"""A CSV file of numbers and one column of labels, as arrays."""

import csv
import re
from array import array
from collections import Counter
from difflib import get_close_matches
from itertools import chain, islice
from math import isfinite
from pathlib import Path
from typing import NamedTuple

import numpy as np

SEPARATORS = ",;\t|"
MOST_LINES_ABOVE_HEADER = 50
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?"}
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Table(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    columns: list[str]
    target: str


def read_csv(path: Path, target: str, encoding: str = "utf-8-sig") -> Table:
    with path.open(encoding=encoding, newline="") as file:
        head = list(islice(file, MOST_LINES_ABOVE_HEADER))
        skipped, separator, names, position = find_header(head, target)
        used = [j for j, name in enumerate(names) if name and j != position]
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            raise ValueError(f"The header names the column {repeated[0]!r} more than once.")
        if not used:
            raise ValueError(f"The header has no column besides {names[position]!r}.")
        unnamed = [j for j, name in enumerate(names) if not name]
        numbers, values, labels = Numbers(separator), array("d"), []
        first_lines: dict[str, int] = {}
        reader = csv.reader(chain(head[skipped + 1 :], file), delimiter=separator)
        for fields in reader:
            line, fields = skipped + 1 + reader.line_num, [field.strip() for field in fields]
            if not any(fields):
                continue
            if len(fields) <= max(position, used[-1]) or any(fields[len(names) :]):
                raise ValueError(
                    f"Line {line} has {len(fields)} fields, but the header has {len(names)}."
                )
            if filled := [j for j in unnamed if j < len(fields) and fields[j]]:
                raise ValueError(
                    f"Line {line} has a value in column {filled[0] + 1}, which has no name."
                )
            if fields[position].lower() in MISSING:
                raise ValueError(f"Line {line} has no value for {names[position]!r}.")
            values.extend(numbers.parse(fields[j], line, names[j]) for j in used)
            labels.append(fields[position])
            first_lines.setdefault(fields[position], line)
    if not labels:
        raise ValueError("There are no rows below the header.")
    numbers.check_marks()
    X = np.frombuffer(values).reshape(len(labels), len(used))
    return Table(X, as_labels(labels, first_lines), [names[j] for j in used], names[position])


def find_header(lines: list[str], target: str) -> tuple[int, str, list[str], int]:
    """The header is the first line that has the target as a field, and so shows the separator.

    Returns the lines above it, the separator, the names and the target's position.
    """
    seen: list[str] = []
    for number, line in enumerate(lines):
        splits = {s: [f.strip() for f in next(csv.reader([line], delimiter=s))] for s in SEPARATORS}
        separator = max(splits, key=lambda s: len(splits[s]))
        for s in sorted(splits, key=lambda s: -len(splits[s])):
            names, folded = splits[s], [name.casefold() for name in splits[s]]
            if sum(map(bool, names)) > 1 and target.casefold() in folded:
                exact = target in names
                return (
                    number,
                    s,
                    names,
                    names.index(target) if exact else folded.index(target.casefold()),
                )
        seen = max(seen, [name for name in splits[separator] if name], key=len)
    if not seen:
        raise ValueError("The file is empty.")
    hint = get_close_matches(target, seen, n=1)
    advice = f"Did you mean {hint[0]!r}?" if hint else f"The header seems to be {seen[:12]}."
    raise ValueError(f"No header line has a column {target!r} beside others. {advice}")


class Numbers:
    """Reads numbers with a decimal point or, unless commas separate fields, a decimal comma."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        self.first: dict[str, str] = {}  # for each mark, where it was first seen
        self.is_decimal = False  # a mark was seen where it cannot separate thousands

    def parse(self, text: str, line: int, column: str) -> float:
        try:
            value = float(text if self.separator == "," else text.replace(",", "."))
        except ValueError:
            value = float("nan")
        if not isfinite(value) or "_" in text:
            problem = "has no value" if text.lower() in MISSING else f"has {text!r}, not a number,"
            raise ValueError(f"Line {line} {problem} in column {column!r}.")
        if self.separator != "," and (mark := "," if "," in text else "." if "." in text else ""):
            self.first.setdefault(mark, f"{text!r} on line {line}")
            self.is_decimal = self.is_decimal or not THOUSANDS.fullmatch(text)
        return value

    def check_marks(self) -> None:
        if len(self.first) == 2:
            raise ValueError(
                f"The file has both {self.first['.']} and {self.first[',']}. "
                "Save it with one decimal mark and no thousands separator."
            )
        for mark, place in self.first.items():
            if not self.is_decimal and (mark == "," or self.separator == ";"):
                raise ValueError(
                    f"The {mark!r} in {place} may mark decimals or thousands. Save the file with "
                    "commas between fields, decimal points and no thousands separator."
                )


def as_labels(labels: list[str], first_lines: dict[str, int]) -> np.ndarray:
    """Whole numbers, or else text where letter case makes no difference."""
    numbers = {text: re.fullmatch(r"([-+]?\d{1,18})([.,]0*)?", text) for text in first_lines}
    odd = [text for text, match in numbers.items() if not match]
    if not odd:
        whole = {text: int(match[1]) for text, match in numbers.items() if match}
        return np.array([whole[label] for label in labels])
    if len(odd) < len(numbers) or any(
        re.fullmatch(r"#.*[!?]|[-+]?\d*[.,]\d+", text) for text in odd
    ):
        stray = min(odd, key=lambda text: (text[0].isalpha(), first_lines[text]))
        raise ValueError(
            f"Line {first_lines[stray]} has the target {stray!r}. "
            "Labels must be all whole numbers, or all words."
        )
    spelling = {text.casefold(): text for text in reversed(first_lines)}
    return np.array([spelling[label.casefold()] for label in labels])
