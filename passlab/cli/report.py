from __future__ import annotations

from passlab.cli import reduce
from passlab.cli.options import Parser


def make_parser() -> Parser:
    return reduce.make_parser("report")


def main(arguments: list[str]) -> int:
    return reduce.run("report", arguments)
