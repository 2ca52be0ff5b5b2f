"""docs/bugs.md: every bug that the project reproduces, from the lines with which its cases declare them."""

from __future__ import annotations

import ast
import itertools
import re
from pathlib import Path

from passlab.model.known_bugs import KnownBug
from passlab.report.known import collect
from passlab.report.markdown import code, table

_HEAD = """\
# Bugs that passlab reproduces

`scripts/index_bugs.py` writes this page from the `BUG` and `SOURCE` lines of the cases. Releases are those from 3.0 to
3.9 that fail in this way, and "on" means that the newest still does. Where no report is linked, none is known.
A symptom is the compiler's own words, or else one of [passlab's kinds](commands.md#symptoms).
To see one: `passlab repro kernels/NAME.py --triton all --verify`.
"""
_USERS_OWN = """\
## Mistakes in kernels and launches

These are no compiler bugs, and `passlab check` finds them: [reused_handle](../kernels/reused_handle.py),
[implicit_padding](../kernels/implicit_padding.py) and [stale_autotune_key](../kernels/stale_autotune_key.py).
"""


def _cells(known: KnownBug) -> list[str]:
    """The compiler succeeds where FileCheck is what fails; then the case's folder names the pass."""
    bug, link = known.bug, known.source
    guilty = Path(known.case).parent.name if bug.guilty == "FileCheck" else bug.guilty
    is_pass = guilty not in ("timeout", "wrong_result", "gpu_fault", "compiler_failure")
    symptom = bug.text if bug.guilty == "FileCheck" else code(bug.text)
    report = link and re.sub(r"https://github.com/[^/]+/([^/]+)/\w+/(\d+)", r"[\1#\2](\g<0>)", link)
    return [bug.releases, code(guilty) if is_pass else "not known", symptom, report or ""]


def _link(case: str) -> str:
    return f"[{Path(case).stem}](../{case})"


def page(root: Path) -> str:
    scripts: list[tuple[str, bool, list[list[str]]]] = []  # With whether the newest release fails, and the rows.
    modules = []
    for case, group in itertools.groupby(collect(root), lambda each: each.case):
        bugs = list(group)
        text, rows = (root / case).read_text(encoding="utf-8"), list(map(_cells, bugs))
        if (script := bugs[0].script) is None:
            modules += [[_link(case) * (at == 0), *row] for at, row in enumerate(rows)]
            continue
        purpose = ast.get_docstring(ast.parse((root / script).read_text(encoding="utf-8"))) or ""
        lit = "" if case == script else f" ([lit](../{case}){', needs a GPU' * ('gpu-sm' in text)})"
        other_target = re.search(r"--arch (?:gfx\w+|sm_1\d\d)", text)
        needs = f" With {code(other_target[0])}." if other_target else ""
        about = f"{_link(script)}: {purpose.splitlines()[0]}{needs}{lit}"
        is_alive = any(each.bug.last is None for each in bugs)
        scripts.append((script, is_alive, [[about * (at == 0), *row] for at, row in enumerate(rows)]))
    columns = ["Releases", "Pass", "Symptom", "Upstream"]
    parts = [_HEAD]
    for title, alive in (("In the newest release", True), ("Fixed since", False)):
        rows = [row for _, is_alive, own in sorted(scripts) if is_alive == alive for row in own]
        parts.append(f"## {title}\n\n{table([['Script', *columns], *rows])}\n")
    return "\n".join([*parts, f"## Cases written as IR\n\n{table([['Case', *columns], *modules])}\n", _USERS_OWN])
