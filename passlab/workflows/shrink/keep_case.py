"""Adds a reduced case to a lit suite, with the releases that it fails on."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from passlab.judge.ladder import judge_counterpart
from passlab.model.files import write_file
from passlab.model.outcome import Result
from passlab.model.reduction import Reduction
from passlab.model.target import Target
from passlab.report.lit_case import lit_case
from passlab.session.axes import fetch_available, for_each_release_and_arch
from passlab.session.ir_file import own_ir
from passlab.session.session import open_session
from passlab.toolchain import releases
from passlab.toolchain.lab import Host, Lab
from passlab.workflows.shrink.running_ir import ON_EMULATOR


def scan_ir(lab: Lab, reduction: Reduction, toolchains: Sequence[releases.Toolchain]) -> list[Result]:
    """The reduced IR's result on each release."""
    assert reduction.ir
    subject = own_ir(reduction.ir, reduction.passes)
    failing = reduction.failure.cell
    like = dataclasses.replace(failing, launch=subject.launch)

    def judge(host: Host, arch: Target) -> Result:
        opening = open_session(lab, host, subject, arch, fill=subject.can_run)
        return judge_counterpart(host, arch, opening, like, ON_EMULATOR)

    return for_each_release_and_arch(lab, toolchains, [failing.arch], judge, torch=False)


def keep_case(lab: Lab, reduction: Reduction, suite: Path) -> Path:
    scan = scan_ir(lab, reduction, fetch_available(lab, ["all"]).toolchains)
    text = lit_case(reduction, lab.limits.compile_seconds, scan, releases.NEWEST)
    failure = reduction.failure
    stem = re.sub(r"[^a-z0-9]+", "-", (failure.cell.kernel or "case").lower()).strip("-") or "case"
    folder = suite / (failure.guilty or failure.status.value)
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.mlir" for number in itertools.count(1))
    path = next(path for path in paths if not path.exists() or path.read_text(errors="replace") == text)
    write_file(path, text)
    return path
