"""Random rows that depend on nothing but the row number, and so not on blocks or threads."""

from fastlogreg.kernels.compiler import Array, formula, index, kernel


@formula
def ticket(row: int, salt: int) -> float:
    """A hash of the row number that behaves as a uniform draw from [0, 1)."""
    bits = (index(row) + index(1) + (index(salt) << index(40))) * index(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> index(32))) * index(0xD6E8FEB86659FD93)
    return float((bits >> index(11)) * 2.0**-53)


@kernel
def draw(
    start: int, y: Array, rates: Array, merit: Array, salt: int, rows: Array, odds: Array
) -> int:
    """Keep each row with the chance rates[label] · merit, where no merit counts as 1.

    Writes the numbers of the kept rows and one over their chances, and returns their count.
    """
    count = index(0)
    for i in range(index(len(y))):
        chance = rates[y[i]] * merit[i] if len(merit) else rates[y[i]]
        if ticket(index(start) + i, salt) < chance:
            rows[count], odds[count] = index(start) + i, max(1.0, 1 / chance)
            count += index(1)
    return int(count)
