"""The words for a bad autotune key: what is wrong, what each release makes of it, and the fix."""

from __future__ import annotations

from passlab.model.capture import KeyProblem
from passlab.model.findings import Finding

_IGNORED = "silently ignore it, so one tuning is reused whatever its value"
_INDEX_ERROR = "raise IndexError at launch, or read the wrong argument"
# What is wrong, what releases do, and the fix.
_CASES = {
    "unknown": (
        "is not a parameter of the kernel",
        f"3.0, 3.1 and 3.9 raise ValueError when decorating; 3.2 to 3.8 {_IGNORED}",
        "remove it from `key`, or name the parameter that was meant",
    ),
    "inner": (
        "is filled in only after tuning, by an inner heuristic",
        f"3.0 and 3.1 {_INDEX_ERROR}; later releases {_IGNORED}",
        "put `@triton.heuristics` above `@triton.autotune`, or key on the argument that it is computed from",
    ),
    "late": (
        "is not passed by the launch, or stands after a parameter that is not",
        f"3.0 and 3.1 {_INDEX_ERROR}; later releases handle it",
        "move it before the parameters that configs supply; if configs supply it, remove it from `key`",
    ),
}


def key_finding(problem: KeyProblem) -> Finding:
    what, releases, fix = _CASES[problem.case]
    message = f"the autotune key `{problem.name}` {what}. Triton {releases}"
    witness = {"key": problem.name, "case": problem.case}
    return Finding("autotune-key", problem.kernel, problem.location, problem.name, message, fix, witness)
