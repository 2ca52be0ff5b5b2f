"""The bugs that `ir_cases/` and `kernels/` declare, and those of them that a result may be."""

from __future__ import annotations

import re
from pathlib import Path

from passlab.model.cases import directives, read_bugs
from passlab.model.compiled import LOWERING_PASS
from passlab.model.known_bugs import KnownBug, shipped
from passlab.model.outcome import Result
from passlab.model.status import Status


def collect(root: Path) -> list[KnownBug]:
    """A case has one SOURCE line, or one after each BUG line."""
    found = []
    for path in sorted([*root.glob("ir_cases/*/*.*"), *root.glob("kernels/*.py")]):
        text = path.read_text(encoding="utf-8")
        name = path.relative_to(root).as_posix()
        script = re.search(r"kernels/\w+\.py", name + text)
        for part in re.split(r"(?<=\n)(?=(?://|#) *BUG:)", text) if text.count("SOURCE:") > 1 else [text]:
            source = next(iter(directives(part, "SOURCE")), None)
            found += [KnownBug(name, bug, source, script and script[0]) for bug in read_bugs(part)]
    return found


def matching(result: Result) -> list[KnownBug]:
    """Cases with this pass and symptom on this release. Two bugs can share all three, so it is a lead, not proof."""
    anywhere = result.status is Status.WRONG_RESULT and result.guilty in (None, "ptxas", LOWERING_PASS)
    if anywhere or result.status in (Status.TIMEOUT, Status.GPU_FAULT):  # Such a message says nothing of its cause.
        return []
    guilty, symptom = result.guilty or result.status.value, result.symptom
    kinds, quote = (result.status.value, symptom and symptom.kind), symptom.quote if symptom else ""
    of_the_pass = (each for each in shipped() if each.bug.guilty == guilty)
    fitting = (each for each in of_the_pass if each.bug.text in kinds or each.bug.text in quote)
    return [each for each in fitting if each.bug.lives_in(result.cell.release.version)]
