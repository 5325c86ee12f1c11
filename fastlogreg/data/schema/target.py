"""Labels as text: whole numbers, or words in any letter case, or a test such as ">15"."""

import operator
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastlogreg.data import cells
from fastlogreg.data.readers.batch import Batch
from fastlogreg.data.schema.parsing import Text
from fastlogreg.output.messages import Message, Option

COMPARISONS = {
    ">=": (operator.ge, "<"),
    "<=": (operator.le, ">"),
    ">": (operator.gt, "<="),
    "<": (operator.lt, ">="),
}
COMPARISON = re.compile(r"\s*(>=|<=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")
ERROR_VALUE = re.compile(r"#.*[!?]")  # a spreadsheet's
FEW_CLASSES, MOST_NUMBERED_CLASSES = 20, 100
CATEGORICAL = Option("categorical")


class LabelCount(NamedTuple):
    rows: int
    weight: float
    label: Any  # as it was first spelled
    place: str = ""  # of that row

    def merged(self, later: LabelCount) -> LabelCount:
        return self._replace(rows=self.rows + later.rows, weight=self.weight + later.weight)


@dataclass(frozen=True)
class Target:
    name: str
    event: str | None = None
    is_category: bool = False  # by the user's word, however many values it has

    @property
    def outcomes(self) -> list[str]:
        """If the event is a test, the labels of the rows that fail it and that pass."""
        test = COMPARISON.fullmatch(self.event or "")
        return [COMPARISONS[test[1]][1] + test[2], test[1] + test[2]] if test else []

    def labels(self, text: Text, batch: Batch) -> Text:
        """With each number replaced by its outcome, if the event is a test."""
        numbers = cells.plain_numbers(text.values)
        is_number = ~np.isnan(numbers)
        if test := COMPARISON.fullmatch(self.event or ""):
            passes = COMPARISONS[test[1]][0](numbers, float(test[2]))
            places = np.where(is_number, passes, 1 + np.cumsum(~is_number))
            values = pa.array(self.outcomes + text.values.filter(~is_number).to_pylist())
            return Text(places[text.codes], values, values.type)
        is_fraction = is_number & (numbers != np.round(numbers))
        if not (self.event or self.is_category) and is_fraction[text.codes].any():
            cell = text.cell(row := text.first_row(is_fraction))
            cause = f"{batch.where(row)} has the target {cell!r}, so it is continuous. "
            raise ValueError(Message(cause, event_advice(cell)))
        return text

    def key(self, label: str) -> Any:
        """What tells labels apart. In a category that is their spelling, so 1.1 is not 1.10."""
        return re.sub(r"(?<=\d)\.0+$", "", label.lower()) if self.is_category else value_of(label)

    def classes(self, counts: dict[Any, LabelCount]) -> np.ndarray:
        """In scikit-learn's order, unless `event` says which comes second."""
        labels = {key: count.label for key, count in counts.items()}
        values = {key: value_of(str(label)) for key, label in labels.items()}
        words = [key for key, value in values.items() if type(value) not in (int, float)]
        if not words and len({*values.values()}) == len(values):
            labels = values
        if not self.is_category:
            self._check_strays(counts, words)
        if not self.event:
            if not self.is_category:
                self._check_count(counts, are_words=bool(words))
            return np.array(sorted(labels.values(), key=str if words else None))
        if self.outcomes and len(labels) == 1 and (only := min(labels.values())) in self.outcomes:
            truth = "true" if only == self.outcomes[1] else "false"
            raise ValueError(f"The event {self.event!r} is {truth} in every row.")
        if (event := labels.pop(self.key(self._event_label), None)) is None:
            known = ", ".join(map(repr, list(labels.values())[:6]))
            raise ValueError(f"No row has the target {self.event!r}. Its values include {known}.")
        return np.array([*([f"not {event}"] if len(labels) > 1 else labels.values()), event])

    def codes(self, labels: list[Any], classes: np.ndarray) -> np.ndarray:
        """The position of each label among the classes, or -1."""
        names = list(map(str, classes.tolist()))
        exact = {name: place for place, name in enumerate(names)}
        target = replace(self, is_category=self.is_category and classes.dtype.kind == "U")
        by_key = {target.key(name): place for place, name in enumerate(names)}
        other = 0 if self.event else -1
        return np.array(
            [exact.get(text, by_key.get(target.key(text), other)) for text in map(str, labels)], int
        )

    @property
    def _event_label(self) -> str:
        return self.outcomes[1] if self.outcomes else str(self.event).strip()

    def _check_strays(self, counts: dict[Any, LabelCount], words: list[Any]) -> None:
        if self.outcomes and self.outcomes[0] in counts:
            words = [word for word in words if word not in self.outcomes]
        if len(words) == len(counts):
            words = [word for word in words if ERROR_VALUE.fullmatch(str(word))]
        elif 2 * sum(counts[word].rows for word in words) > sum(c.rows for c in counts.values()):
            words = [key for key in counts if key not in words]  # the numbers are the strays
        if words:
            stray = counts[words[0]]
            cause = f"{stray.place} has the target {stray.label!r}."
            rule = "Labels must be all numbers or all words, unless the target is named in "
            raise ValueError(Message(f"{cause} {rule}", CATEGORICAL, "."))

    def _check_count(self, counts: dict[Any, LabelCount], are_words: bool) -> None:
        count, rows = len(counts), sum(label.rows for label in counts.values())
        lone = [label for label in counts.values() if label.rows == 1]
        if count == 3 and len(lone) == 1 and rows > FEW_CLASSES:
            cause = f"{lone[0].place} has the target {lone[0].label!r}, which no other row has."
            raise ValueError(
                Message(f"{cause} Correct it, or name the target in ", CATEGORICAL, ".")
            )
        is_numbered = are_words or max(counts) <= count <= MOST_NUMBERED_CLASSES
        if count > FEW_CLASSES and (count > rows / 2 or not is_numbered):
            cause = (
                f"The target {self.name!r} has {count:,} different values, so it looks continuous. "
            )
            example = "" if are_words else Message(event_advice(sorted(counts)[count // 2]), " ")
            advice = "If each is a class, name the target in "
            raise ValueError(Message(cause, example, advice, CATEGORICAL, "."))


def event_advice(threshold: Any) -> Message:
    return Message("Say what counts as the event, as in ", Option("event", f">{threshold}"), ".")


def value_of(label: str) -> Any:
    if whole := re.fullmatch(r"([-+]?\d{1,18})(\.0*)?", label):
        return int(whole[1])
    if re.fullmatch(cells.NUMBER, label):
        return int(number) if (number := float(label)).is_integer() else number
    word = label.casefold()
    return word == "true" if word in ("true", "false") else word
