"""Adds a reduced case to a lit suite, with the releases that it fails on."""

from __future__ import annotations

import itertools
import re
from pathlib import Path

from passlab.ir.text import read_header
from passlab.judge.compiling import Judge
from passlab.model.errors import PasslabError
from passlab.model.files import write_file
from passlab.model.outcome import Result, Status
from passlab.model.reduction import Reduction
from passlab.report.lit_case import lit_case
from passlab.session.axes import available
from passlab.session.session import open_session
from passlab.session.subject import IrFile
from passlab.toolchain import releases
from passlab.toolchain.lab import Lab


def scan_ir(lab: Lab, reduction: Reduction, toolchains: list[releases.Toolchain]) -> list[Result]:
    assert reduction.ir
    subject, cell = (
        IrFile("repro.mlir", reduction.ir, read_header(reduction.ir), reduction.passes),
        reduction.failure.cell,
    )

    def on(toolchain: releases.Toolchain) -> Result:
        with lab.open_host(toolchain, torch=False) as host, open_session(lab, host, subject, cell.arch) as session:
            here = session.cell(session.capture.launches[0], cell.num_warps, cell.num_stages)
            try:
                return Judge(session, explain=False).verdict(here)
            except PasslabError as error:  # This release does not bind the pass.
                return Result(here, Status.REJECTED, str(error))

    return lab.map(on, toolchains)


def keep_case(lab: Lab, reduction: Reduction, suite: Path) -> Path:
    scan = scan_ir(lab, reduction, available(lab, ["all"], {}))
    text = lit_case(reduction, lab.limits.compile_seconds, scan, releases.NEWEST)
    failure = reduction.failure
    stem = re.sub(r"[^a-z0-9]+", "-", (failure.cell.kernel or "case").lower()).strip("-") or "case"
    folder = suite / (failure.guilty or failure.status.value)
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.mlir" for number in itertools.count(1))
    path = next(path for path in paths if not path.exists() or path.read_text(errors="replace") == text)
    write_file(path, text)
    return path
