"""The index of the bugs that `ir_cases/` and `kernels/` reproduce. `scripts/index_bugs.py` rebuilds it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from importlib import resources

from passlab.model.cases import Bug
from passlab.model.codec import decode

INDEX = "known_bugs.json"
_SAYS_NOTHING = re.compile("[a-z_]+|SIG[A-Z]+|Assertion `(false|0)'")  # A kind of symptom, or words that any bug has.


@dataclass(frozen=True)
class KnownBug:
    case: str
    bug: Bug
    source: str | None  # The upstream report.
    script: str | None = None  # The one in `kernels/` that the case compiles.


def shipped() -> list[KnownBug]:
    return [decode(KnownBug, each) for each in json.loads(resources.files(__package__).joinpath(INDEX).read_text())]


def quoted_in(message: str) -> list[KnownBug]:
    """Those whose words the compiler's message holds. Bugs can share their words, so each is a lead, not proof."""
    worded = (each for each in shipped() if not _SAYS_NOTHING.fullmatch(each.bug.text))
    return [each for each in worded if each.bug.text in message]
