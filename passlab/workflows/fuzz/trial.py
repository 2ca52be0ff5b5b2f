"""Tries a batch of programs. This is the job that a farm runs."""

from __future__ import annotations

import collections
import contextlib
import traceback

from passlab.generate.novelty import combinations
from passlab.generate.programs import generate
from passlab.judge.compiling import Compiler, without_launch
from passlab.judge.device.gpu import find_runner
from passlab.judge.ladder import judge_only_launch
from passlab.judge.options import JudgeOptions
from passlab.model.campaign import LOST, UNDECIDED, VERIFIED, Batch, Hit, Lost, Reach, Tried
from passlab.model.errors import InternalError
from passlab.model.files import write_file
from passlab.model.outcome import Result
from passlab.model.program import Program
from passlab.model.seed import Seed
from passlab.model.status import Depth, Status
from passlab.model.target import Target
from passlab.reduce.script import render
from passlab.report.wording.problems import message_of
from passlab.session.programs import SharedServer
from passlab.session.references import References
from passlab.session.script import GeneratedScript
from passlab.session.session import open_session
from passlab.toolchain.farm import is_of_the_set_up
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import toolchain_for

_IN_SEARCH = JudgeOptions(explain=False, generated=True)


class Bench:
    """Takes one program after another up the ladder, in a process that they share until one fails."""

    def __init__(self, lab: Lab, batch: Batch) -> None:
        self.lab, self.host, self.arch = lab, lab.host(toolchain_for(batch.release)), batch.arch
        self._server = SharedServer(lab, self.host, self.arch)
        self._count = 0

    def close(self) -> None:
        self._server.close()

    def compile(self, program: Program) -> Result:
        """The first rung alone."""
        session = self._server.open(self._script(program))
        if not session.capture.launches:
            return without_launch(session)
        result = Compiler(session, _IN_SEARCH).compile(session.cell(session.capture.launches[0]))
        if result.ending:
            self.close()
        return result

    def judge(self, program: Program, seed: Seed) -> Result:
        """The shared process can name no pass, so a program that fails there is judged again in one of its own."""
        script = self._script(program, seed)
        result = judge_only_launch(self._server.open(script), _IN_SEARCH)
        if result.ending:
            self.close()
        if result.status is Status.COMPILER_FAILURE:
            with open_session(self.lab, self.host, script, self.arch) as session:
                return judge_only_launch(session, _IN_SEARCH)
        if result.status is Status.WRONG_RESULT and result.checked_through is Depth.TTGIR:
            return judge_afresh(self.lab, self.host, self.arch, script, with_inputs=True)
        return result

    def _script(self, program: Program, seed: Seed | None = None) -> GeneratedScript:
        """Each gets a new name, since Python keeps source by the name of its file."""
        self._count += 1
        write_file(path := self.lab.scratch / f"program{self._count}.py", render(program))
        return GeneratedScript(str(path), seed=seed)


def judge_afresh(lab: Lab, host: Host, arch: Target, script: GeneratedScript, with_inputs: bool) -> Result:
    """The result in a fresh process, as `passlab repro` gives it."""
    with open_session(lab, host, script, arch, fill=with_inputs) as session:
        return judge_only_launch(session, JudgeOptions(explain=not with_inputs, save_to=lab.scratch))


def _try_one(bench: Bench, batch: Batch, seed: Seed) -> tuple[Result, Reach | Hit | None]:
    lab = bench.lab
    program, draws = generate(seed, batch.originals.get(seed.original))
    result = bench.judge(program, seed)
    if result.status is Status.OK and result.binary and result.binary.ttgir:
        return result, Reach(seed, draws, tuple(sorted(combinations(References.of(lab).module(result.binary.ttgir)))))
    if not result.status.is_bug:
        return result, None
    runner = find_runner(lab) if result.ran else None
    failure = result.status, result.guilty, message_of(result)
    return result, Hit(seed, batch.release, program, *failure, runner.device.name if runner else None, result.symptom)


def _fate(result: Result) -> str:
    return result.status.value if result.status is not Status.OK else VERIFIED if result.verified else UNDECIDED


def try_batch(lab: Lab, batch: Batch) -> Tried:
    """One program that passlab cannot handle must not end a campaign, nor end it again at every resume."""
    outcomes, lost = [], []
    with contextlib.closing(Bench(lab, batch)) as bench:
        for seed in batch.seeds:
            try:
                outcomes.append(_try_one(bench, batch, seed))
            except Exception as error:  # The boundary of one program's job.
                if is_of_the_set_up(error):
                    raise
                bench.close()
                lost.append(Lost(seed, batch.release, traceback.format_exc()))
    if lost and not outcomes:
        raise InternalError(f"on every program of a batch, such as {lost[0].seed}:\n{lost[0].traceback}")
    fates = collections.Counter(_fate(result) for result, _ in outcomes) + collections.Counter({LOST: len(lost)})
    reaches = tuple(found for _, found in outcomes if isinstance(found, Reach))
    hits = tuple(found for _, found in outcomes if isinstance(found, Hit))
    return Tried(batch.number, dict(fates), sum(result.ran for result, _ in outcomes), reaches, hits, lost=tuple(lost))
