"""`passlab check`: capture the launches, have the front end make their IR, and analyse each call."""

from __future__ import annotations

import collections
import dataclasses
import sys
from collections.abc import Collection, Iterable

from passlab.checks import autotune, silencing
from passlab.checks.analysis import Analysis, analyse, written_by
from passlab.checks.handles import stale_arguments
from passlab.checks.kernel import Ttir
from passlab.ir.parser import parse
from passlab.model.codec import digest
from passlab.model.errors import PasslabError
from passlab.model.findings import CheckReport, Finding, Spot, Undecided
from passlab.model.jobs import Script
from passlab.model.launch import Launch
from passlab.model.target import Target
from passlab.session.axes import Axes, archs_of, fetch_all
from passlab.session.session import Session, open_session, shown
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import Toolchain

_WORST_LAST = ("safe", "undecided", "overflows")


def check(lab: Lab, script: Script, axes: Axes) -> CheckReport:
    """The same fault in several configs, calls, architectures or releases is one finding."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))  # Terms are built by following chains of ops.
    checker = _Checker(lab, script)

    def on_release(toolchain: Toolchain) -> None:
        host = lab.host(toolchain)
        lab.map(lambda arch: checker.on(host, arch), archs_of(script, axes))

    lab.map(on_release, fetch_all(lab, axes, checker.notes))
    return checker.report()


def without_accepted(report: CheckReport, baseline: collections.Counter[silencing.Identity]) -> CheckReport:
    new, accepted = silencing.split(report.findings, baseline)
    return dataclasses.replace(report, findings=tuple(new), silenced=tuple(accepted))


class _Checker:
    def __init__(self, lab: Lab, script: Script) -> None:
        self.lab, self.script = lab, script
        self.analyses: dict[tuple[object, ...], Analysis] = {}  # By a key that sorts, so that reports are repeatable.
        self.notes: dict[str, None] = {}
        self.stops: dict[str, None] = {}
        self.kernels: set[str] = set()
        self.idle: set[str] = set()

    def on(self, host: Host, arch: Target) -> None:
        if not host.knows(arch):
            raise PasslabError(f"unknown architecture {arch}: Triton {host.release} does not know it")
        self.lab.progress.say(f"capturing on {host.release}, {arch}")
        with open_session(self.lab, host, self.script, arch, checking=True) as session:
            capture, order = session.capture, (str(host.release), arch)
            self.idle.update(capture.not_reached)
            self.notes.update(dict.fromkeys(capture.notes))
            if capture.stop:
                cause = "its own check" if capture.stop.by_check else capture.stop.message.splitlines()[0]
                self.stops[f"on {arch} the script stopped{shown(capture.stop.location)} with {cause}"] = None
            problems = [each for each in capture.key_problems if autotune.matters_on(each, host.release.version)]
            self.analyses[(*order, -1, 0)] = Analysis([autotune.key_finding(each) for each in problems])
            if late := sorted({each.kernel for each in capture.key_problems if each not in problems}):
                kernels = late[0] + (f" and {len(late) - 1} more" if late[1:] else "")
                self.notes[
                    f"the autotune key of {kernels} works here, but would raise IndexError on Triton 3.0 and 3.1"
                ] = None
            self.lab.progress.count(planned=len(capture.launches))
            self.lab.map(lambda item: self.on_launch(session, item[1], (*order, item[0])), enumerate(capture.launches))

    def ttir(self, session: Session, launch: Launch) -> Ttir | str:
        """Or why there is none. Warps and stages change no address, so configs that differ only in them share it."""

        def make() -> Ttir | str:
            job = session.job(session.cell(launch))
            options = {**job.options, "sanitize_overflow": False, "debug": False}
            job = dataclasses.replace(job, options=options, keep=("frontend",), generic=True, marks=True, last_step=0)
            made = attempt(self.lab, session.server, job)
            if "frontend" not in made.made:
                return f"Triton {session.host.release} does not accept it: {made.cause.message if made.cause else ''}"
            blob = made.made["frontend"]
            return self.lab.once(("parsed", blob), lambda: Ttir(parse(self.lab.blobs.text(blob)), made.expressions))

        return launch.refusal or self.lab.once(("ttir", session.host.release, launch.source_key), make)

    def written(self, session: Session, key: str) -> Collection[str]:
        launch = next(each for each in session.capture.launches if each.key == key)
        ttir = self.ttir(session, launch)
        if isinstance(ttir, str):
            return launch.calls[0].tensors
        return self.lab.once(("written", id(ttir), digest(launch.calls[0])), lambda: written_by(ttir, launch))

    def on_launch(self, session: Session, launch: Launch, order: tuple[object, ...]) -> None:
        self.lab.progress.say(f"checking {launch.kernel}")
        ttir = self.ttir(session, launch) if launch.calls or launch.refusal else "it is compiled, but never called"
        if isinstance(ttir, str):
            undecided = Undecided("int32-overflow", launch.kernel, launch.location, "", ttir)
            self.analyses[(*order, -1)] = Analysis(undecided=[undecided])
        for number, call in enumerate(launch.calls if isinstance(ttir, Ttir) else ()):
            assert isinstance(ttir, Ttir)
            self.kernels.add(launch.kernel)
            result = self.lab.once(
                (
                    "analysis",
                    id(ttir),
                    digest(call.grid, call.arguments, [(each.size, each.blob) for each in call.buffers]),
                ),
                lambda call=call: analyse(
                    ttir, launch, call, self.lab.blobs.get, lambda key: self.written(session, key)
                ),  # type: ignore[misc]
            )
            self.analyses[(*order, number)] = dataclasses.replace(
                result, findings=[*stale_arguments(launch, call), *result.findings]
            )
        self.lab.progress.count(done=1)

    def report(self) -> CheckReport:
        analyses = [self.analyses[key] for key in sorted(self.analyses)]
        states: dict[Spot, str] = {}
        for where, state in (pair for each in analyses for pair in each.accesses):
            states[where] = max(states.get(where, "safe"), state, key=_WORST_LAST.index)
        findings = _merged(finding for each in analyses for finding in each.findings)
        undecided = tuple(dict.fromkeys(entry for each in analyses for entry in each.undecided))
        if not (self.kernels or findings):
            cause = next(iter(self.stops), None) or (undecided[0].reason if undecided else "it has no launch")
            raise PasslabError(f"nothing in {self.script.path} could be checked: {cause}")
        partial = tuple(
            Undecided("partial-capture", None, None, "", f"{stop}, so later launches were not seen")
            for stop in self.stops
        )
        return CheckReport(
            findings=findings,
            undecided=(*partial, *undecided),
            accesses={state: list(states.values()).count(state) for state in _WORST_LAST},
            kernels=tuple(sorted(self.kernels)),
            not_reached=tuple(sorted(self.idle - self.kernels)),
            notes=tuple(sorted(self.notes)),
            partial=bool(self.stops),
        )


def _merged(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    merged: dict[tuple[str, int, str, str, str], Finding] = {}
    for finding in findings:
        file, line = (finding.location.file, finding.location.line) if finding.location else ("", 0)
        key = (file, line, finding.rule, finding.kernel, finding.expression)
        first = merged.get(key, finding)
        merged[key] = dataclasses.replace(first, accesses=tuple(dict.fromkeys((*first.accesses, *finding.accesses))))
    return tuple(merged[key] for key in sorted(merged))
