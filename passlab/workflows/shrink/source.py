"""Shrinks the script behind a failure. Every candidate is a whole script, captured and compiled like the user's."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from passlab.model.errors import PasslabError
from passlab.model.program import Program
from passlab.reduce import script
from passlab.session.programs import open_text
from passlab.toolchain.lab import Host, Lab
from passlab.workflows.shrink.same_failure import SameFailure


def tester(lab: Lab, host: Host, same: SameFailure) -> Callable[[Program], Program | None]:
    def test(program: Program) -> Program | None:
        try:
            with open_text(lab, host, same.failure.cell.arch, script.render(program)) as session:
                launches = session.capture.launches
                if session.capture.stop or len(launches) != 1 or launches[0].refusal:
                    return None
                job = session.job(session.cell(launches[0]), facts=True)
                failed = same.check(session.server, job)
        except PasslabError:  # The candidate crashed Python, or never ended.
            return None
        return dataclasses.replace(program, facts=failed.facts) if failed else None

    return test
