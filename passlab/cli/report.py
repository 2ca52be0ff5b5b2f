from __future__ import annotations

from passlab.cli import reduce


def main(arguments: list[str]) -> int:
    return reduce.run("report", arguments)
