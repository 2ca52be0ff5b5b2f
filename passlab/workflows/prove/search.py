"""Keeps a farm busy with batches of cases until the time or the count is used up."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import math
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait

from passlab.judge.layout_case import CaseJudge, fate_of
from passlab.model.cell import Release
from passlab.model.outcome import Result
from passlab.model.proof import UNDECIDED, JudgedBatch, JudgedCase, LayoutCase, ProofPlan
from passlab.report.proof import progress_line
from passlab.report.wording.problems import message_of
from passlab.report.wording.reasons import reason_words
from passlab.toolchain.farm import Farm, Performed
from passlab.toolchain.lab import Lab
from passlab.toolchain.progress import Progress
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.prove.plan import BATCH_SIZE, case_of
from passlab.workflows.prove.state import ProofState


def search(state: ProofState, farm: Farm, progress: Progress, seconds: float, cases: int | None) -> None:
    """Both limits count earlier runs too."""
    started, last = time.monotonic() - state.seconds, math.ceil(cases / BATCH_SIZE) if cases else math.inf
    numbers = (number for number in itertools.count() if number not in state.batches)
    number = next(numbers)
    running: set[Future[Performed[JudgedBatch]]] = set()
    while True:
        while len(running) < farm.width and number < last and time.monotonic() - started < seconds:
            state.require_generator()
            running.add(farm.submit(judge_batch, state.plan, number))
            number = next(numbers)
        if not running:
            return
        done, running = wait(running, 1, FIRST_COMPLETED)
        for future in done:
            state.record(dataclasses.replace(farm.result(future), seconds=round(time.monotonic() - started, 1)))
        progress.say(progress_line(time.monotonic() - started, state.fates))


def judge_batch(lab: Lab, plan: ProofPlan, batch: int) -> JudgedBatch:
    """The job."""
    cases = {number: case_of(plan, number) for number in range(batch * BATCH_SIZE, (batch + 1) * BATCH_SIZE)}
    release = cases[batch * BATCH_SIZE][0]
    with contextlib.closing(CaseJudge(lab, lab.host(toolchain_for(release), torch=False))) as judge:
        judged = (
            in_words(number, release, case, judge.judge(case), is_enumerated)
            for number, (_, case, is_enumerated) in cases.items()
        )
        return JudgedBatch(batch, tuple(judged))


def in_words(
    number: int, release: Release, case: LayoutCase, result: Result, is_enumerated: bool = False
) -> JudgedCase:
    fate = fate_of(case, result)
    message = reason_words(result.reason) if fate == UNDECIDED else message_of(result)
    return JudgedCase(number, release, case, fate, is_enumerated, result.guilty, message, result.symptom)
