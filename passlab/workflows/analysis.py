"""Captures a script's launches, has the front end make their IR, and analyses each call."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Iterable

from passlab.checks.analysis import Analysis
from passlab.model.capture import Gap, KeyProblem
from passlab.model.errors import PasslabError
from passlab.model.findings import CheckReport, Finding, Spot
from passlab.model.launch import Launch
from passlab.model.notes import ConfigNotChecked, KeyBreaksOnOldReleases, Note
from passlab.model.questions import LaunchesMissed, LaunchesUnseen, OpenQuestion, OptionPassedOn, WhyOpen
from passlab.model.target import Target
from passlab.report.autotune import key_finding
from passlab.report.wording.notes import note_words
from passlab.report.wording.questions import as_undecided, early_stop_words, option_words, why_open
from passlab.report.wording.stops import with_last_frames
from passlab.report.wording.violations import as_finding
from passlab.session.axes import Axes, fetch_all, for_each_release_and_arch
from passlab.session.session import Subject, Variant, open_session
from passlab.toolchain.lab import Host, Lab
from passlab.workflows.check_session import SessionChecker
from passlab.workflows.unused_configs import skipped_configs

_WORST_LAST = ("safe", "undecided", "overflows")


def analyse_script(lab: Lab, subject: Subject, axes: Axes) -> CheckReport:
    """The same fault in several configs, calls, architectures or releases is one finding."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))  # Terms are built by following chains of ops.
    analyser, fetched = _Analyser(lab, subject, axes.variants()), fetch_all(lab, axes)
    analyser.notes.update(fetched.notes)
    archs = axes.archs_for(subject)
    for_each_release_and_arch(lab, fetched.toolchains, archs, analyser.in_session, torch=True, keep_hosts=True)
    return analyser.report()


class _Analyser:
    def __init__(self, lab: Lab, subject: Subject, variants: list[Variant]) -> None:
        self.lab, self.subject, self.variants = lab, subject, variants
        self.analyses: dict[
            tuple[object, ...], list[Analysis]
        ] = {}  # By a key that sorts, so that reports are repeatable.
        self.bad_keys: dict[tuple[str, Target], list[KeyProblem]] = {}
        self.notes: set[Note] = set()
        self.stops: dict[tuple[str, Target], LaunchesUnseen] = {}
        self.gaps: dict[tuple[str, Target], tuple[Gap, ...]] = {}
        self.passed_on: set[OptionPassedOn] = set()
        self.kernels: set[str] = set()
        self.idle: set[str] = set()

    def in_session(self, host: Host, arch: Target) -> None:
        host.require(arch)
        self.lab.progress.say(f"capturing on {host.release}, {arch}")
        with open_session(self.lab, host, self.subject, arch, checking=True) as session:
            capture, order = session.capture, (str(host.release), arch)
            self.idle.update(capture.not_reached)
            self.notes.update(note for note in capture.notes if note not in capture.gaps)
            self.gaps[order] = capture.gaps
            if capture.stop:
                self.stops[order] = LaunchesUnseen(arch, capture.stop)
            problems = [each for each in capture.key_problems if each.matters_on(host.release.version)]
            self.bad_keys[order] = problems
            if late := sorted({each.kernel for each in capture.key_problems if each not in problems}):
                self.notes.add(KeyBreaksOnOldReleases(tuple(late)))
            self.lab.progress.count(planned=len(capture.launches) * len(self.variants))
            for number, variant in enumerate(self.variants):
                on_launch = functools.partial(self.on_launch, SessionChecker(session, variant))
                launches = {launch.key: launch for launch in capture.launches}
                found = dict(zip(launches, self.lab.map(on_launch, capture.launches)))
                for key in skipped_configs(session, variant, found):
                    self.notes.add(ConfigNotChecked(launches[key].kernel, launches[key].config or "", arch))
                    del found[key]
                self.analyses[(*order, number)] = [each for analyses in found.values() for each in analyses]

    def on_launch(self, checker: SessionChecker, launch: Launch) -> list[Analysis]:
        self.lab.progress.say(f"checking {launch.kernel}")
        calls = checker.invocations(launch)
        if isinstance(calls, list):
            self.kernels.add(launch.kernel)
            self.passed_on.update(checker.options_passed_on(launch))
            analyses = checker.analyse(calls)
        else:
            analyses = [Analysis(undecided=[OpenQuestion("int32-overflow", launch.kernel, launch.location, "", calls)])]
        self.lab.progress.count(done=1)
        return analyses

    def report(self) -> CheckReport:
        analyses = [each for key in sorted(self.analyses) for each in self.analyses[key]]
        stops = [self.stops[key] for key in sorted(self.stops)]
        gaps = [LaunchesMissed(gap) for key in sorted(self.gaps) for gap in self.gaps[key]]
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
            causes = [*(question.why for question in questions), *gaps]
            raise PasslabError(f"{nothing}: {why_open(causes[0]) if causes else 'it has no launch'}")
        unseen: list[WhyOpen] = [*stops, *gaps]
        partial = [OpenQuestion("partial-capture", None, None, "", why) for why in unseen]
        return CheckReport(
            findings=findings,
            undecided=tuple(dict.fromkeys(map(as_undecided, [*partial, *questions]))),
            accesses={state: list(states.values()).count(state) for state in _WORST_LAST},
            kernels=tuple(sorted(self.kernels)),
            not_reached=tuple(sorted(self.idle - self.kernels)),
            notes=tuple(sorted([*map(note_words, self.notes), *map(option_words, self.passed_on)])),
            partial=bool(partial),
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
