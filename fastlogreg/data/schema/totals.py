"""A report often ends in a row of totals, which would be fitted as one huge outlier."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from fastlogreg.data import cells
from fastlogreg.data.readers.batch import Batch
from fastlogreg.data.schema.notation import Numbers
from fastlogreg.data.schema.parsing import Text

CAPTION = r"(?i)^(grand |sub-?)?(totals?|sums?|summe|gesamt|totale|totaal|合计)\W*$"
FOOTER_ROWS = 3  # totals may be followed by averages and the like
FEWEST_ROWS = 5  # above a row of sums: with fewer, it could be chance
ROUNDING = 2e-3  # of a sum, since the numbers above it may be shown rounded


class LastRow(NamedTuple):
    """Of a file, as far as it has been read."""

    file: str
    place: str
    rows: int
    caption: str  # a word such as Total, here or just above, that no other row has; and its place
    values: dict[str, float]  # of the numeric columns
    sums: dict[str, float]  # of all rows, this one too
    largest: set[str]  # the columns in which it exceeds the rows near it

    @classmethod
    def of(cls, batch: Batch, target: str | None) -> LastRow:
        caption, numbers = "", {}
        for name, column in batch.columns.items():
            if isinstance(column, Numbers):
                numbers[name] = column.values
            elif isinstance(column, Text):
                last = column.codes[-FOOTER_ROWS:]
                is_caption = cells.matches(column.values.take(last), CAPTION)
                for row in compress(range(-len(last), 0), is_caption):
                    if np.count_nonzero(column.codes == last[row]) == 1:
                        caption = f"{batch.where(row)} has {column.cell(row)!r}"
                if name == target:
                    numbers[name] = cells.plain_numbers(column.values)[column.codes]
        values = {name: float(column[-1]) for name, column in numbers.items()}
        sums = {name: total(column) for name, column in numbers.items()}
        largest = {n for n, c in numbers.items() if not (abs(c[-999:-1]) >= abs(c[-1])).any()}
        return cls(batch.place, batch.where(-1), len(batch), caption, values, sums, largest)

    def merged(self, later: LastRow) -> LastRow:
        if later.file != self.file:
            self.check()
            return later
        sums = {name: total + self.sums.get(name, 0) for name, total in later.sums.items()}
        caption = later.caption or self.caption * (later.rows < FOOTER_ROWS)
        return later._replace(rows=self.rows + later.rows, caption=caption, sums=sums)

    def check(self) -> None:
        filled = {name: value for name, value in self.values.items() if abs(value) > 0}
        sums = {n for n, v in filled.items() if abs(self.sums[n] - 2 * v) <= ROUNDING * abs(v)}
        is_sums = self.rows > FEWEST_ROWS and 2 * len(sums) >= len(filled) and sums & self.largest
        if is_sums or (self.caption and self.rows > FEWEST_ROWS):
            sign = f"{self.place} has the sums of the rows above" if is_sums else self.caption
            raise ValueError(f"{sign}, like a row of totals. Remove it.")


def total(values: np.ndarray) -> float:
    return float(whole if np.isfinite(whole := values.sum()) else np.nansum(values))
