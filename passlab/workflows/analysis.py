"""Captures a script's launches, has the front end make their IR, and analyses each call."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Collection, Iterable

from passlab.checks.analysis import Analysis, analyse, written_by
from passlab.checks.handles import stale_arguments
from passlab.checks.kernel import Ttir
from passlab.ir.parser import parse
from passlab.judge.compiling import classify, transcribe
from passlab.model.capture import KeyProblem
from passlab.model.codec import digest
from passlab.model.errors import PasslabError
from passlab.model.findings import CheckReport, Finding, Spot
from passlab.model.launch import Call, Launch
from passlab.model.notes import KeyBreaksOnOldReleases, Note
from passlab.model.problems import Quoted
from passlab.model.questions import LaunchesUnseen, NotAccepted, OpenQuestion, Unsearched, WhyOpen
from passlab.model.target import Target
from passlab.report.autotune import key_finding
from passlab.report.wording.notes import note_words
from passlab.report.wording.questions import as_undecided, early_stop_words, why_open
from passlab.report.wording.stops import with_last_frames
from passlab.report.wording.violations import as_finding
from passlab.session.axes import Axes, fetch_all, for_each_release_and_arch
from passlab.session.session import Session, Subject, open_session
from passlab.toolchain.lab import Host, Lab

_WORST_LAST = ("safe", "undecided", "overflows")


def analyse_script(lab: Lab, subject: Subject, axes: Axes) -> CheckReport:
    """The same fault in several configs, calls, architectures or releases is one finding."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))  # Terms are built by following chains of ops.
    analyser, fetched = _Analyser(lab, subject), fetch_all(lab, axes)
    analyser.notes.update(fetched.notes)
    archs = axes.archs_for(subject)
    for_each_release_and_arch(lab, fetched.toolchains, archs, analyser.in_session, torch=True, keep_hosts=True)
    return analyser.report()


class _Analyser:
    def __init__(self, lab: Lab, subject: Subject) -> None:
        self.lab, self.subject = lab, subject
        self.analyses: dict[tuple[object, ...], Analysis] = {}  # By a key that sorts, so that reports are repeatable.
        self.bad_keys: dict[tuple[str, Target], list[KeyProblem]] = {}
        self.notes: set[Note] = set()
        self.stops: dict[tuple[str, Target], LaunchesUnseen] = {}
        self.kernels: set[str] = set()
        self.idle: set[str] = set()

    def in_session(self, host: Host, arch: Target) -> None:
        host.require(arch)
        self.lab.progress.say(f"capturing on {host.release}, {arch}")
        with open_session(self.lab, host, self.subject, arch, checking=True) as session:
            capture, order = session.capture, (str(host.release), arch)
            self.idle.update(capture.not_reached)
            self.notes.update(capture.notes)
            if capture.stop:
                self.stops[order] = LaunchesUnseen(arch, capture.stop)
            problems = [each for each in capture.key_problems if each.matters_on(host.release.version)]
            self.bad_keys[order] = problems
            if late := sorted({each.kernel for each in capture.key_problems if each not in problems}):
                self.notes.add(KeyBreaksOnOldReleases(tuple(late)))
            self.lab.progress.count(planned=len(capture.launches))
            launches = capture.launches
            self.lab.map(lambda at: self.on_launch(session, launches[at], (*order, at)), range(len(launches)))

    def ttir(self, session: Session, launch: Launch) -> Ttir | WhyOpen:
        """The launch's IR, or why there is none. Warps and stages change no address, so configs share it."""

        def make() -> Ttir | WhyOpen:
            cell = session.cell(launch)
            job = session.job(cell, keep=("frontend",), generic=True, marks=True, last_step=0)
            job = dataclasses.replace(job, options={**job.options, "sanitize_overflow": False, "debug": False})
            compiled = session.compile(job)
            transcribe(session, job, classify(cell, compiled), compiled)
            if "frontend" not in compiled.made:
                return NotAccepted(session.host.release, compiled.cause.problem if compiled.cause else None)
            blob, expressions = compiled.made["frontend"], compiled.expressions
            return self.lab.once(("parsed", blob), lambda: Ttir(parse(self.lab.blobs.text(blob)), expressions))

        if launch.refusal:
            return Quoted(launch.refusal)
        return self.lab.once(("ttir", session.host.release, launch.source_key), make)

    def written(self, session: Session, key: str) -> Collection[str]:
        launch = next(each for each in session.capture.launches if each.key == key)
        ttir = self.ttir(session, launch)
        if not isinstance(ttir, Ttir):
            return launch.calls[0].tensors
        return self.lab.once(("written", id(ttir), digest(launch.calls[0])), lambda: written_by(ttir, launch))

    def on_launch(self, session: Session, launch: Launch, order: tuple[object, ...]) -> None:
        self.lab.progress.say(f"checking {launch.kernel}")
        ttir = self.ttir(session, launch) if launch.calls or launch.refusal else Unsearched.NEVER_CALLED
        if isinstance(ttir, Ttir):
            for number, call in enumerate(launch.calls):
                self.kernels.add(launch.kernel)
                self.analyses[(*order, number)] = self.on_call(session, ttir, launch, call)
        else:
            question = OpenQuestion("int32-overflow", launch.kernel, launch.location, "", ttir)
            self.analyses[(*order, -1)] = Analysis(undecided=[question])
        self.lab.progress.count(done=1)

    def on_call(self, session: Session, ttir: Ttir, launch: Launch, call: Call) -> Analysis:
        inputs = digest(call.grid, call.arguments, [(each.size, each.blob) for each in call.buffers])
        written = functools.partial(self.written, session)
        analysis = self.lab.once(
            ("analysis", id(ttir), inputs), lambda: analyse(ttir, launch, call, self.lab.blobs.get, written)
        )
        return dataclasses.replace(analysis, violations=[*stale_arguments(launch, call), *analysis.violations])

    def report(self) -> CheckReport:
        analyses = [self.analyses[key] for key in sorted(self.analyses)]
        stops = [self.stops[key] for key in sorted(self.stops)]
        states: dict[Spot, str] = {}
        for where, state in (pair for each in analyses for pair in each.accesses):
            states[where] = max(states.get(where, "safe"), state, key=_WORST_LAST.index)
        bad_keys = [key_finding(problem) for key in sorted(self.bad_keys) for problem in self.bad_keys[key]]
        findings = _merged([*bad_keys, *(as_finding(violation) for each in analyses for violation in each.violations)])
        questions = [question for each in analyses for question in each.undecided]
        if not (self.kernels or findings):
            nothing = f"nothing in {self.subject.path} could be checked"
            if stops:
                raise PasslabError(with_last_frames(f"{nothing}: {early_stop_words(stops[0])}", stops[0].stop))
            raise PasslabError(f"{nothing}: {why_open(questions[0].why) if questions else 'it has no launch'}")
        partial = [OpenQuestion("partial-capture", None, None, "", stop) for stop in stops]
        return CheckReport(
            findings=findings,
            undecided=tuple(dict.fromkeys(map(as_undecided, [*partial, *questions]))),
            accesses={state: list(states.values()).count(state) for state in _WORST_LAST},
            kernels=tuple(sorted(self.kernels)),
            not_reached=tuple(sorted(self.idle - self.kernels)),
            notes=tuple(sorted(map(note_words, self.notes))),
            partial=bool(stops),
            frames=stops[0].stop.frames if stops else (),
        )


def _merged(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    merged: dict[tuple[str, int, str, str, str], Finding] = {}
    for finding in findings:
        file, line = (finding.location.file, finding.location.line) if finding.location else ("", 0)
        key = (file, line, finding.rule, finding.kernel, finding.expression)
        first = merged.get(key, finding)
        merged[key] = dataclasses.replace(first, accesses=tuple(dict.fromkeys((*first.accesses, *finding.accesses))))
    return tuple(merged[key] for key in sorted(merged))
