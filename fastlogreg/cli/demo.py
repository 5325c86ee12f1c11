"""`fastlogreg demo`"""

import argparse
from pathlib import Path
from typing import Any

DEMO_FILE = Path("fastlogreg-demo.png")


def add_to(commands: Any) -> None:
    about = "draw gradient descent finding a line"
    command = commands.add_parser("demo", help=about, description=about)
    command.add_argument(
        "--save", type=Path, metavar="FILE", help=f"instead of a window ({DEMO_FILE} if no display)"
    )
    command.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from matplotlib import pyplot

    from fastlogreg.demo import draw

    figure = pyplot.figure("fastlogreg")
    draw(figure)
    if options.save or not figure.canvas.required_interactive_framework:
        path = options.save or DEMO_FILE
        path = path if path.suffix else path.with_suffix(".png")
        figure.savefig(path, dpi=120)
        print(f"Saved {path}")
    else:
        pyplot.show()
    pyplot.close(figure)
