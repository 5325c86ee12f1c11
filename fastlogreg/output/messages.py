"""Notes, warnings and errors keep their parts, so that no logic depends on their wording."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

COUNT = "\0"  # in a note that is tallied. No name holds it, since notes show names by repr.


class Option(NamedTuple):
    """An option that a message names. The command line spells it as a flag."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        value = "" if self.value is None else repr(self.value)
        return f"{self.name}={'np.inf' if self.value == math.inf else value}"


class Row(NamedTuple):
    """A row of an array. If the array is a part of the user's data, its place there is given."""

    number: int

    def __str__(self) -> str:
        return f"row {self.number}"


class Message(str):
    """Text that any exception or warning can carry, made of strings, options and rows."""

    parts: list[Any]

    def __new__(cls, *parts: Any) -> Message:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = [inner for part in parts for inner in getattr(part, "parts", [part])]
        return message

    @classmethod
    def of(cls, error: BaseException | str) -> Message:
        first = next(iter(getattr(error, "args", ())), None)
        return first if isinstance(first, Message) else cls(str(error))

    def respelled(self, kind: type, spell: Callable[[Any], str]) -> Message:
        return Message(*(spell(part) if isinstance(part, kind) else part for part in self.parts))


class Note(NamedTuple):
    """What was done to the data, for reports to show."""

    text: str
    is_warning: bool = True  # it could change a conclusion, so Python users see it too


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def with_counts(tally: Mapping[Any, int], noun: str) -> list[Note]:
    """The notes that were tallied over parts, each with its count."""
    notes = ((note, count) for note, count in tally.items() if isinstance(note, Note))
    return [n._replace(text=n.text.replace(COUNT, counted(count, noun))) for n, count in notes]
