"""`fastlogreg export`"""

import argparse

import fastlogreg
from fastlogreg.cli.console import check_outputs
from fastlogreg.output.files import is_terminal, whole_file
from fastlogreg.output.text import plain


def run(options: argparse.Namespace) -> None:
    check_outputs([options.output], [options.model])
    sql = fastlogreg.to_sql(fastlogreg.load(options.model), options.dialect)
    if is_terminal(options.output):
        sql = "\n".join(map(plain, sql.split("\n")))
    with whole_file(options.output) as file:
        file.write(f"{sql}\n".encode())
