"""`passlab opt`: what triton-opt does, with a wheel's bindings."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass

from passlab.ir.expectations import unmet_expectations
from passlab.ir.text import without_aliases, without_locations
from passlab.model.flags import OptFlags
from passlab.toolchain import signature
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.process import Ended

SPLIT = "// -----"


@dataclass(frozen=True)
class Optimised:
    output: str
    errors: str
    failed: bool


def run_opt(lab: Lab, host: Host, text: str, name: str, flags: OptFlags) -> Optimised:
    """Each part of a split file runs in its own fork, so a crash in one does not hide the others."""
    parts, line = [], 0
    for part in re.split(rf"{SPLIT}(?!-)", text) if flags.split else [text]:
        parts.append("\n" * line + part)  # So that diagnostics have the file's own line numbers.
        line += part.count("\n")
    done = lab.map(lambda part: _run_part(lab, host, part, name, flags), parts)
    output = f"\n{SPLIT}\n".join(each.output for each in done)
    return Optimised(output, "".join(each.errors for each in done), any(each.failed for each in done))


def _run_part(lab: Lab, host: Host, text: str, name: str, flags: OptFlags) -> Optimised:
    request = {
        "ir": lab.blobs.put(text),
        "name": name,
        "passes": flags.passes,
        "patch": flags.patch,
        "generic": flags.generic,
        "allow_unregistered": flags.allow_unregistered,
        "remarks": flags.verify_diagnostics,
        "memory_bytes": lab.limits.memory_bytes,
    }
    running, ending = None, "exception"
    with lab.slots, host.process.fork("opt", **request) as process:
        deadline = time.monotonic() + lab.limits.compile_seconds
        try:
            while "running" in (event := process.receive(deadline)):
                running = event["running"]
        except Ended as ended:
            event, ending = {"failed": ""}, ended.how
        log = process.log()
    output = _printed(lab.blobs.text(event["output"]), flags) if "output" in event else ""
    cause = signature.read_cause(log, ending, event["failed"]) if "failed" in event else None
    if flags.verify_diagnostics and not (cause and cause.crashed):
        seen = [each for each in signature.diagnostics(log) if not signature.is_boilerplate(each)]
        problems = unmet_expectations(text, [(each.kind, each.line, each.text) for each in seen], flags.only_expected)
        if problems or seen or not cause:
            return Optimised(output, "".join(f"{name}:{problem}\n" for problem in problems), bool(problems))
    if cause is None:
        return Optimised(output, log, False)
    what = f"--{running}" if running else "parsing"
    message = f"still running after {lab.limits.compile_seconds:g} s" if ending == "timeout" else cause.message
    if running is None and flags.allow_unregistered and "allowUnregisteredDialects" in log and not cause.crashed:
        message = "-allow-unregistered-dialect is not bound by wheels before 3.7"
    summary = f"passlab opt: {what} failed on Triton {host.release}: {message}\n"
    return Optimised("", f"{signature.shorten(log)}\n".lstrip() + summary, True)


def _printed(text: str, flags: OptFlags) -> str:
    text = text if flags.locations else without_locations(text)
    return without_aliases(text) if flags.local_scope else text


def list_passes(host: Host) -> dict[str, list[str]]:
    return host.process.request({"do": "passes"})["passes"]
