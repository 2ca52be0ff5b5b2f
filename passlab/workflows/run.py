"""`passlab run`, which needs only a bundle."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from passlab.judge.device.runs import judge_on_gpu
from passlab.model.bundle import read_bundle
from passlab.model.errors import PasslabError
from passlab.model.outcome import Result, Status, Sweep
from passlab.toolchain.lab import Lab


def run_bundle(lab: Lab, path: Path) -> Sweep:
    sweep = read_bundle(path, lab.blobs)
    gpu = lab.gpu()
    if gpu is None:
        raise PasslabError(f"{path} is whole, but this machine has no NVIDIA GPU to run it on")
    results = {result.cell.key: _as_compiled(result) for result in sweep.results}
    interrupted = False
    try:
        judge_on_gpu(lab, gpu, results)
    except KeyboardInterrupt:
        interrupted = True
    if not interrupted and not any(result.ran or result.status.is_fault for result in results.values()):
        reasons = {result.reason for result in results.values() if result.binary}
        raise PasslabError(f"nothing in {path} can run here. " + "; ".join(sorted(filter(None, reasons))))
    return dataclasses.replace(sweep, results=tuple(results.values()), gpu=gpu.name, interrupted=interrupted)


def _as_compiled(result: Result) -> Result:
    """Forgets a run on the machine that wrote the bundle."""
    if result.ran and not result.step:
        return Result(result.cell, Status.OK, binary=result.binary)
    return dataclasses.replace(result, saved_ir=None, saved_output=None, ran=False, route=None)
