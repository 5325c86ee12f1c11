"""How to read cells such as 1,250 or 01/02/2024, which do not show their own convention."""

from collections.abc import Collection
from typing import NamedTuple

from fastlogreg.data.readers.batch import Batch
from fastlogreg.data.schema.notation import DATE, MARKS, ORDERS, Numbers
from fastlogreg.output.messages import Message, Option

POINT_CURRENCIES = "$", "US$", "USD", "£", "GBP", "¥", "₹"  # seldom written with a decimal comma


class Doubt(NamedTuple):
    """The first such cell of a column."""

    name: str
    place: str
    cell: str
    unit: str
    separator: str

    @classmethod
    def of(cls, batch: Batch, name: str) -> Doubt:
        numbers: Numbers = batch.columns[name]
        place = batch.where(numbers.first_doubt())
        return cls(name, place, numbers.doubt, numbers.unit, batch.separator)

    @property
    def mark(self) -> str:
        return "" if self.unit == DATE else "," if "," in self.cell.replace(self.unit, "") else "."

    def settled(self, shown: Collection[str], saved: str = "", has_thousands: bool = False) -> str:
        """By what other cells have `shown`; else as in training; else by a firm custom."""
        shown = [c for c in family(self.unit) if c in shown]
        if len(shown) == 1:
            return shown[0]
        if saved and (has_thousands or self.mark in ("", saved)):
            return saved
        if not shown and self._has_decimal_point(saved):
            return "."
        options = "the day first or the month" if self.unit == DATE else "decimals or thousands"
        cause = f"{self.place} has {self.cell!r} in column {self.name!r}, which may have {options}."
        raise ValueError(Message(cause, advice(self.unit)))

    def _has_decimal_point(self, saved: str) -> bool:
        if self.unit in POINT_CURRENCIES or (self.mark == "," and self.cell.startswith("€")):
            return True
        expects_commas = self.separator == ";" or (saved == "," and self.separator != ",")
        return self.mark == "." and not expects_commas and self.unit not in ("€", "EUR", "R$")


def family(unit: str) -> tuple[str, str]:
    return ORDERS if unit == DATE else MARKS


def advice(unit: str) -> Message:
    name, values = ("day_first", (True, False)) if unit == DATE else ("decimal", MARKS)
    first, second = (Option(name, value) for value in values)
    return Message(" Convert the column or, for files, say which with ", first, " or ", second, ".")


def conflict(name: str, unit: str) -> ValueError:
    kind = "order of day and month" if unit == DATE else "decimal mark"
    return ValueError(
        Message(f"Column {name!r} can have only one {kind}, but has both.", advice(unit))
    )
