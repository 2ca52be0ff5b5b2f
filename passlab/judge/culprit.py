"""Finds the source line of a crash that names none."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from passlab.ir import edits
from passlab.ir.parser import parse
from passlab.ir.printer import to_text
from passlab.ir.tree import Op, functions
from passlab.model.jobs import CompileJob
from passlab.model.launch import Location, users_line
from passlab.model.target import SM_90
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Lab
from passlab.toolchain.process import Process


def read_module(lab: Lab, server: Process, blob: str) -> Op | None:
    """Has the release print IR in generic form, and parses that. None if the release cannot read it."""
    job = CompileJob(SM_90, ir=blob, keep=("frontend",), generic=True, last_step=0)
    made = attempt(lab, server, job).made
    return parse(lab.blobs.text(made["frontend"])) if "frontend" in made else None


def find_line(lab: Lab, server: Process, job: CompileJob, fails: Callable[[CompileJob], bool]) -> Location | None:
    """Bisects for the shortest start of the module that still fails, and gives the line of its last op."""
    module = read_module(lab, server, job.ir or "")
    if module is None:
        return None
    ops = [op for function in functions(module) for op in edits.statements(function)]
    drops_dead_code = job.first_stage != "llir"

    def start_fails(count: int) -> bool:
        text = to_text(edits.truncated(module, count, alive=drops_dead_code))
        return fails(dataclasses.replace(job, ir=lab.blobs.put(text)))

    passing, failing = -1, len(ops)
    while failing - passing > 1:
        middle = (passing + failing) // 2
        passing, failing = (passing, middle) if start_fails(middle) else (middle, failing)
    return users_line(place for op in reversed(ops[:failing]) for place in op.locations)
