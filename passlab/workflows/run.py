"""`passlab run`: takes a bundle's results up the last rung of the ladder. It needs no script and no Triton."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from passlab.judge.device.runner import Runner, WhatRan
from passlab.judge.ladder import Ladder
from passlab.judge.options import JudgeOptions
from passlab.judge.restating import before_emulating, before_running
from passlab.model.bundle import read_bundle
from passlab.model.cell import CellKey
from passlab.model.errors import PasslabError
from passlab.model.notes import NoUsableGpu
from passlab.model.outcome import Result, Sweep
from passlab.model.problems import CudaRefuses
from passlab.model.reasons import NotRun
from passlab.model.transcript import FailedEarlier, UsersFile
from passlab.report.wording.notes import note_words
from passlab.report.wording.reasons import reason_words
from passlab.toolchain.lab import Lab


def run_bundle(lab: Lab, path: Path, runner: Runner | None) -> Sweep:
    sweep = read_bundle(path, lab.blobs)
    if runner is None and (trouble := lab.gpu_trouble()):
        raise PasslabError(f"{path} is whole, but {note_words(NoUsableGpu(trouble))}")
    if runner is None:
        raise PasslabError(f"{path} is whole, but this machine has no NVIDIA GPU to run it on; --emulate needs none")
    if lab.transcript:
        for failed in (result for result in sweep.results if result.ending):
            lab.transcript(FailedEarlier(UsersFile(sweep.subject, sweep.arguments), failed))
    ladder = Ladder(lab, JudgeOptions(run=True), runner, lab.progress)
    ladder.results.update({result.cell.key: before_running(result) for result in sweep.results})
    interrupted = False
    try:
        _require_a_run(path, ladder.finish(), ladder.results)
    except KeyboardInterrupt:
        interrupted = True
    results = tuple(ladder.verdicts())
    return dataclasses.replace(sweep, results=results, gpu=runner.device.name, interrupted=interrupted, judged=True)


def emulate_bundle(lab: Lab, path: Path) -> Sweep:
    from passlab.judge.lowering import can_emulate

    sweep = read_bundle(path, lab.blobs)
    ladder = Ladder(lab, JudgeOptions(emulate=True), None, lab.progress)
    ladder.results.update({result.cell.key: before_emulating(result) for result in sweep.results})
    cells = [result.cell for result in ladder.results.values() if can_emulate(result)]
    if not cells and not any(result.is_fault for result in ladder.results.values()):
        raise PasslabError(
            f"nothing in {path} can be emulated: that takes a launched kernel for sm_80 to sm_90, or sm_120"
        )
    interrupted = False
    try:
        lab.map(ladder.emulate, cells)
    except KeyboardInterrupt:
        interrupted = True
    return dataclasses.replace(sweep, results=tuple(ladder.verdicts()), gpu=None, interrupted=interrupted, judged=True)


def _require_a_run(path: Path, ran: WhatRan, results: dict[CellKey, Result]) -> None:
    if ran.executed or any(result.is_fault or isinstance(result.message, CudaRefuses) for result in results.values()):
        return
    with_binary = {key: result for key, result in results.items() if result.binary}
    reasons = (NotRun(ran.obstacles[key]) if key in ran.obstacles else each.reason for key, each in with_binary.items())
    raise PasslabError(f"nothing in {path} can run here. " + "; ".join(sorted(set(map(reason_words, reasons)))))
