"""Works out what the first files of format version 1 do not state: a failure's symptom, and how far it was checked.

The patterns here are the sentences in those files. They are frozen with them, and must not follow `report/`.
"""

from __future__ import annotations

import re

from passlab.model.signature import QUOTED
from passlab.model.status import Depth, Status
from passlab.model.worded import Symptom

_FAILURES = {
    "out_of_memory": r"ran out of memory",
    "pass_crashed": r".*\(the pass crashed and gave no cause\)$",
    "ended_silently": r"the compiler ended with (.+) and no message$",
    "still_compiling": r"still compiling after ",
    "shared_memory": r"needs \d+ bytes of shared memory; (\w+) has ",
    "threads": r"needs \d+ threads in a block",
}
_FAULTS = {"hang": r"the kernel hangs", QUOTED: r"(.*?)(?: \(|, in the call|$)"}
_WRONG_RESULTS = {
    "pass": r"(?:the|a) pass changes the result",
    "pass_range": r"one of the passes from (\S+) to (\S+) changes the result",
    "known_miscompile": r"known miscompile",
    "wrong_through_ptx": r"wrong through its PTX",
    "no_other_assembler": r"wrong, and no other assembler",
    "ptxas_or_cluster_race": r"ptxas or a race",
    "ptxas": r"ptxas \S+ miscompiles it",
    "passes_or_lowering": r"the passes or the lowering are wrong",
    "lowering": r"the lowering to PTX is wrong",
    "wrong_and_unsteady": r"wrong, and differently from run to run",
    "unsteady": r"right in its first run",
    "outvoted": r"differs from \d+ other cells",
    "tied": r"disagrees with ",
    "check_fails": r"the script's own check fails",
}


def stored_symptom(status: Status, message: str | None, stated: Symptom | None) -> Symptom | None:
    if stated or message is None:
        return stated
    patterns = {Status.WRONG_RESULT: _WRONG_RESULTS, Status.GPU_FAULT: _FAULTS}.get(status, _FAILURES)
    for kind, pattern in patterns.items():
        if found := re.match(pattern, message):
            return Symptom(kind, " ".join(found.groups()))
    return Symptom(QUOTED, message)


def stored_depth(status: Status, ran: bool, verified: bool | None, stated: Depth | None) -> Depth | None:
    judged = verified is not None or status.shows_in_running
    if stated or not judged:
        return stated
    return Depth.BINARY if ran else Depth.TTGIR
