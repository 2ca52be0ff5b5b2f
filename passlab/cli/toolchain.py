from __future__ import annotations

import contextlib

from passlab.cli.options import Parser
from passlab.cli.progress import open_progress
from passlab.model.errors import PasslabError
from passlab.model.files import size_of
from passlab.report.transcript import Transcriber
from passlab.toolchain import install, releases


def make_parser() -> Parser:
    parser = Parser("toolchain", "Other commands fetch a release by themselves. PASSLAB_CACHE moves the cache.")
    parser.add_argument("action", choices=("list", "add", "remove"))
    parser.add_argument("releases", nargs="*", metavar="RELEASE", help="such as 3.2.0, or all")
    return parser


def main(arguments: list[str]) -> int:
    options = make_parser().parse_args(arguments)
    names = [name for word in options.releases for name in word.split(",") if name]
    if options.action == "list":
        _list()
    elif not names:
        raise PasslabError(f"name the releases to {options.action}, as in `passlab toolchain {options.action} 3.2.0`")
    elif options.action == "add":
        _add(_versions(names, releases.ALL), lenient="all" in names, verbose=options.verbose)
    else:
        for version in _versions(names, tuple(releases.cached())):
            install.remove(version)
            print(f"removed {version}")
    return 0


def _versions(names: list[str], everything: tuple[str, ...]) -> list[str]:
    versions = (each for name in names for each in (everything if name == "all" else [releases.parse_version(name)]))
    return list(dict.fromkeys(versions))


def _add(versions: list[str], lenient: bool, verbose: bool) -> None:
    for version in versions:
        if version == releases.installed_release():
            print(f"{version}  installed in this environment")
            continue
        try:
            with contextlib.closing(open_progress()) as progress:
                home = install.ensure(version, progress, Transcriber() if verbose else None)
            print(f"{version}  {home}")
        except install.Unavailable:
            if not lenient:
                raise
            print(f"{version}  no wheel for this Python")


def _list() -> None:
    installed = releases.installed_release()
    if version := releases.installed_version():
        print(f"{version:<8} installed in this environment (the default){'' if installed else '; not the release'}")
    for version in releases.cached():
        home = releases.releases_folder() / version
        print(f"{version:<8} cached, {size_of(home) >> 20} MB, in {home}")
    if missing := [version for version in releases.ALL if version not in (installed, *releases.cached())]:
        print(f"fetched on first use: {', '.join(missing)}")
