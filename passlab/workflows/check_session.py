"""Has the front end make the IR of one session's launches, and analyses their calls."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence

from passlab.checks.analysis import Analysis, analyse
from passlab.checks.budget import LAUNCH_STEPS
from passlab.checks.handles import stale_arguments
from passlab.checks.kernel import Invocation, Ttir
from passlab.checks.memory import Memory
from passlab.checks.refusals import unless_refused
from passlab.checks.stand_ins import after_stand_in
from passlab.ir.parser import parse
from passlab.judge.compiling import classify, transcribe
from passlab.model.cell import Cell
from passlab.model.codec import digest
from passlab.model.errors import Cancelled
from passlab.model.findings import OPTIONS_MARK
from passlab.model.launch import Call, Launch, Scalar
from passlab.model.problems import Quoted
from passlab.model.questions import CallsLeftOut, NotAccepted, OpenQuestion, OptionPassedOn, Unsearched, WhyOpen
from passlab.session.session import Session, Variant

_OPTIONS = ("num_warps", "num_stages")


class SessionChecker:
    """For one choice of warps and stages."""

    def __init__(self, session: Session, variant: Variant) -> None:
        self.session, self.lab, self.variant = session, session.lab, variant
        self._launches = {launch.key: launch for launch in session.capture.launches}
        self._memory = Memory(self.lab.blobs.get, self._calls_of)

    def invocations(self, launch: Launch) -> list[Invocation] | WhyOpen:
        """The launch's calls with their IR, or why there are none."""
        return self.lab.once((self, launch.key), functools.partial(self._invocations, launch))

    def _invocations(self, launch: Launch) -> list[Invocation] | WhyOpen:
        if launch.refusal or not launch.calls:
            return Quoted(launch.refusal) if launch.refusal else Unsearched.NEVER_CALLED
        cell = self.session.cell(launch, *self.variant)
        ttir = self._ttir(cell)
        if not isinstance(ttir, Ttir):
            return ttir
        return [Invocation(ttir, launch, _with_options(call, launch, cell)) for call in launch.calls]

    def options_passed_on(self, launch: Launch) -> list[OptionPassedOn]:
        cell, names = self.session.cell(launch, *self.variant), {each.name for each in launch.parameters}
        changed = (name for name in _OPTIONS if getattr(cell, name) != getattr(launch, name))
        return [OptionPassedOn(launch.kernel, name) for name in changed if name in names]

    def _calls_of(self, key: str) -> Sequence[Invocation] | None:
        calls = self.invocations(self._launches[key]) if key in self._launches else None
        return calls if isinstance(calls, list) else None

    def _ttir(self, cell: Cell) -> Ttir | WhyOpen:
        """Configs share their IR, unless the kernel reads its warps or stages."""
        assert cell.launch
        make, session = functools.partial(self._compile, cell), self.session
        source = ("ttir", session.host.release, session.arch, cell.launch.source_key)
        options = (cell.num_warps, cell.num_stages)
        made_for, ttir = self.lab.once(source, lambda: (options, make()))
        is_shared = isinstance(ttir, Ttir) and not ttir.module.has(OPTIONS_MARK)
        if made_for == options or (is_shared and cell.launch.constants.keys().isdisjoint(_OPTIONS)):
            return ttir
        return self.lab.once((*source, *options), make)

    def _compile(self, cell: Cell) -> Ttir | WhyOpen:
        session = self.session
        job = session.job(cell, keep=("frontend",), generic=True, marks=True, last_step=0)
        job = dataclasses.replace(job, options={**job.options, "sanitize_overflow": False, "debug": False})
        compiled = session.compile(job)
        transcribe(session, job, classify(cell, compiled), compiled)
        if "frontend" not in compiled.made:
            return NotAccepted(session.host.release, compiled.cause.problem if compiled.cause else None)
        blob, expressions = compiled.made["frontend"], compiled.expressions
        return self.lab.once(("parsed", blob, expressions), lambda: Ttir(parse(self.lab.blobs.text(blob)), expressions))

    def analyse(self, calls: list[Invocation]) -> list[Analysis]:
        """In the order of the calls. Sizes tend to grow, so the last is taken first in case the budget runs out."""
        done: dict[int, Analysis] = {}
        paid_for: set[int] = set()  # The identities of analyses, which many calls may share.
        spent = 0
        for number in (len(calls) - 1, *range(len(calls) - 1)):
            if spent > LAUNCH_STEPS:
                break
            done[number] = analysis = self._analysis(calls[number])
            if id(analysis) not in paid_for:
                paid_for.add(id(analysis))
                spent += analysis.steps
        launch = calls[0].launch
        answers = [_for_call(launch, call, done.get(number, Analysis())) for number, call in enumerate(launch.calls)]
        answers = [unless_refused(answer, call, self.session.arch) for answer, call in zip(answers, calls)]
        return answers if len(done) == len(calls) else [*answers, _left_out(launch, answers, len(calls) - len(done))]

    def _analysis(self, invocation: Invocation) -> Analysis:
        """Calls with equal arguments share an answer. If it depends on their buffers, those must be equal too."""
        call = invocation.call
        if self._stopped():
            raise Cancelled
        if call.after:  # A made-up size may have emptied the grid.
            call = dataclasses.replace(call, grid=tuple(max(side, 1) for side in call.grid))
            invocation = dataclasses.replace(invocation, call=call)
        make = functools.partial(analyse, invocation, self._memory, self._stopped)
        sizes = [each.size for each in call.buffers]
        arguments = (
            "analysis",
            invocation.ttir,
            invocation.launch.parameters,
            digest(call.grid, call.arguments, sizes, [each.may_be_a_base for each in call.buffers]),
        )
        # What an origin stands for differs from session to session.
        has_history = any(each.origins for each in call.buffers)
        contents = (digest(call.buffers, call.after), self if has_history else None)
        made_for, analysis = self.lab.once(arguments, lambda: (contents, make()))
        return (
            analysis
            if made_for == contents or not analysis.read_memory
            else self.lab.once((*arguments, *contents), make)
        )

    def _stopped(self) -> bool:
        return self.lab.stopped


def _with_options(call: Call, launch: Launch, cell: Cell) -> Call:
    """A launch's `num_warps=` or `num_stages=` also goes to a parameter of that name."""
    changed = {
        name: Scalar(getattr(cell, name))
        for name in _OPTIONS
        if getattr(cell, name) != getattr(launch, name) and call.arguments.get(name) == Scalar(getattr(launch, name))
    }
    return dataclasses.replace(call, arguments={**call.arguments, **changed}) if changed else call


def _for_call(launch: Launch, call: Call, analysis: Analysis) -> Analysis:
    own = dataclasses.replace(analysis, violations=[*stale_arguments(launch, call), *analysis.violations])
    return after_stand_in(own, launch, call.after) if call.after else own


def _left_out(launch: Launch, analyses: list[Analysis], count: int) -> Analysis:
    question = OpenQuestion(
        "int32-overflow", launch.kernel, launch.location, "", CallsLeftOut(count, len(launch.calls))
    )
    spots = dict.fromkeys(spot for each in analyses for spot, _ in each.accesses)
    return Analysis(undecided=[question], accesses=[(spot, "undecided") for spot in spots])
