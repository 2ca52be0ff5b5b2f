"""The search of a proof, and the job that judges one batch of its cases."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import math
import traceback
from concurrent.futures import Future

from passlab.judge.layout_case import CaseJudge, fate_of
from passlab.model.cell import Release
from passlab.model.outcome import Result
from passlab.model.proof import UNDECIDED, JudgedBatch, JudgedCase, LayoutCase, ProofPlan
from passlab.report.proof import progress_line
from passlab.report.wording.problems import message_of
from passlab.report.wording.reasons import reason_words
from passlab.toolchain.farm import Farm, Performed, is_of_the_set_up
from passlab.toolchain.lab import Lab
from passlab.toolchain.progress import Progress
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.batches import run_batches
from passlab.workflows.prove.plan import BATCH_SIZE, case_of
from passlab.workflows.prove.state import ProofState


def search(state: ProofState, farm: Farm, progress: Progress, seconds: float, cases: int | None) -> None:
    """Both limits count earlier runs too."""
    last = math.ceil(cases / BATCH_SIZE) if cases else math.inf
    numbers = (number for number in itertools.count() if number not in state.batches)

    def submit(number: int) -> Future[Performed[JudgedBatch]]:
        state.require_generator()
        return farm.submit(judge_batch, state.plan, number)

    for batches, spent in run_batches(farm, numbers, submit, lambda number: number < last, state.seconds, seconds):
        for judged in batches:
            state.record(dataclasses.replace(judged, seconds=round(spent, 1)))
        progress.say(progress_line(spent, state.fates))


def judge_batch(lab: Lab, plan: ProofPlan, batch: int) -> JudgedBatch:
    """The job."""
    numbers = range(batch * BATCH_SIZE, (batch + 1) * BATCH_SIZE)
    host = lab.host(toolchain_for(case_of(plan, numbers[0])[0]), torch=False)
    with contextlib.closing(CaseJudge(lab, host)) as judge:
        return JudgedBatch(batch, tuple(_judge_one(judge, plan, number) for number in numbers))


def _judge_one(judge: CaseJudge, plan: ProofPlan, number: int) -> JudgedCase:
    """A case that passlab cannot handle must not end the search, nor end it again at every resume."""
    release, case, is_enumerated = case_of(plan, number)
    try:
        return in_words(number, release, case, judge.judge(case), is_enumerated)
    except Exception as error:  # The boundary of one case's job.
        if is_of_the_set_up(error):
            raise
        judge.close()
        message = f"undecided: internal error (not a Triton bug)\n{traceback.format_exc()}"
        return JudgedCase(number, release, case, UNDECIDED, is_enumerated, message=message)


def in_words(
    number: int, release: Release, case: LayoutCase, result: Result, is_enumerated: bool = False
) -> JudgedCase:
    fate = fate_of(case, result)
    message = message_of(result) or (reason_words(result.reason) if fate == UNDECIDED else None)
    return JudgedCase(number, release, case, fate, is_enumerated, result.guilty, message, result.symptom)
