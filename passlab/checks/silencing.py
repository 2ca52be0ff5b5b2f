"""Findings that the user has accepted: by a comment at the line, or in a baseline file. See docs/formats.md."""

from __future__ import annotations

import collections
import json
import linecache
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from passlab.model.errors import PasslabError
from passlab.model.files import read_text
from passlab.model.findings import Finding

FORMAT = 1
MARKER = '"passlab_baseline"'
_FIELDS = ("rule", "file", "kernel", "expression")
Identity = tuple[str, ...]


def is_commented_out(finding: Finding) -> bool:
    """By `# passlab: ignore[rule]` on its line, or alone on the line above."""
    if finding.location is None:
        return False
    file, line = finding.location.file, finding.location.line
    linecache.checkcache(file)
    above = linecache.getline(file, line - 1).strip()
    for text in (linecache.getline(file, line), above if above.startswith("#") else ""):
        comment = re.search(r"#.*\bpasslab: *ignore(?:\[([^\]]*)\]|(?![\w\[]))", text)
        if comment and (comment[1] is None or finding.rule in re.split(r"[, ]+", comment[1])):
            return True
    return False


def identity(finding: Finding) -> Identity:
    """It has no line number, and the file is named from the top of its package, wherever that is installed."""
    path = Path(finding.location.file if finding.location else "")
    top = path.parent
    while (top / "__init__.py").exists() and top != top.parent:
        top = top.parent
    return finding.rule, path.relative_to(top).as_posix(), finding.kernel, finding.expression


def baseline_text(findings: Iterable[Finding]) -> str:
    counts = collections.Counter(map(identity, findings))
    entries = [{**dict(zip(_FIELDS, key)), "count": count} for key, count in sorted(counts.items())]
    return json.dumps({"passlab_baseline": FORMAT, "findings": entries}, indent=2) + "\n"


def read_baseline(path: Path) -> collections.Counter[Identity]:
    try:
        content = json.loads(read_text(path))
        if content["passlab_baseline"] > FORMAT:
            raise PasslabError(f"{path} is a version {content['passlab_baseline']} baseline, from a newer passlab")
        return collections.Counter(
            {tuple(str(each[name]) for name in _FIELDS): _count(each["count"]) for each in content["findings"]}
        )
    except RecursionError:
        raise PasslabError(f"{path} is damaged, or not a passlab baseline: it is nested too deeply") from None
    except (ValueError, KeyError, TypeError) as error:
        raise PasslabError(f"{path} is damaged, or not a passlab baseline: {error}") from None


def _count(value: Any) -> int:
    if (isinstance(value, float) and not value.is_integer()) or int(value) < 0:
        raise ValueError(f"{value} is not a count")
    return int(value)


def split(findings: Sequence[Finding], baseline: collections.Counter[Identity]) -> tuple[list[Finding], list[Finding]]:
    """The new ones and the accepted ones. One more copy of an accepted expression is new."""
    left = collections.Counter(baseline)
    new, accepted = [], []
    for finding in findings:
        commented, key = is_commented_out(finding), identity(finding)
        if commented or left[key] > 0:
            left[key] -= not commented
            accepted.append(finding)
        else:
            new.append(finding)
    return new, accepted
