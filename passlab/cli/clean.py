from __future__ import annotations

from passlab.cli.options import Parser
from passlab.report.words import counted
from passlab.toolchain import cache, install


def make_parser() -> Parser:
    parser = Parser("clean", "It spares what a running passlab uses, and every file that passlab did not make.")
    parser.add_argument("--releases", action="store_true", help="also remove the cached releases, for every Python")
    return parser


def main(arguments: list[str]) -> int:
    options = make_parser().parse_args(arguments)
    _say(cache.prune_scratch(), "temporary folder")
    _say(cache.prune_failures(), "saved failure")
    _say(cache.prune_lit(), "lit folder")
    _say(cache.prune_work(), "work folder")
    _say(install.prune_drafts(), "unfinished download")
    if options.releases:
        _say(install.prune_releases(), "release")
    else:
        print("kept the cached releases; --releases removes them too")
    return 0


def _say(freed: cache.Freed, noun: str) -> None:
    in_use = f"; {freed.in_use} in use" if freed.in_use else ""
    print(f"removed {counted(freed.count, noun)} ({freed.size / (1 << 20):.1f} MB){in_use}")
