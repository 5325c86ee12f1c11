"""Numbers and tables as Markdown."""


def table(headings, rows):
    lines = [headings, ["---"] + ["---:"] * (len(headings) - 1), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def figures(value):
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def ratio(slow, fast):
    return f"{slow / fast:.{1 if slow > 2 * fast else 2}f}x" if slow and fast else ""
