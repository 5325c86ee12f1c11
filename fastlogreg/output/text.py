"""Text for a terminal."""

from typing import Any


def plain(value: Any) -> str:
    """A user's text, with anything that a terminal would act on spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def aligned(rows: list[list[str]]) -> list[str]:
    """The lines of a table: the first column to the left, the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)]).rstrip()
        for row in rows
    ]
