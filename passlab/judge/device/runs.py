"""Turns what happened on the GPU into verdicts."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from passlab.judge.device import agreement
from passlab.judge.device.agreement import Opinion, Site
from passlab.judge.device.blame import by_reference
from passlab.judge.device.gpu import Replayer
from passlab.judge.device.live import ScriptRun
from passlab.model.cell import CellKey
from passlab.model.launch import Call
from passlab.model.outcome import Result, Status
from passlab.model.target import Device, route
from passlab.session.session import shown
from passlab.toolchain.lab import Lab


def judge_on_gpu(
    lab: Lab, gpu: Device, results: dict[CellKey, Result], runs: Sequence[ScriptRun] = (), find_lines: bool = True
) -> None:
    """Updates `results` in place, so that an interruption keeps what is known."""
    with Replayer.borrow(lab) as replayer:
        _Judge(gpu, results, runs, replayer, find_lines).judge()


class _Judge:
    def __init__(
        self,
        gpu: Device,
        results: dict[CellKey, Result],
        runs: Sequence[ScriptRun],
        replayer: Replayer,
        find_lines: bool,
    ) -> None:
        self.lab, self.gpu, self.results, self.runs = replayer.lab, gpu, results, runs
        self.replayer, self.find_lines = replayer, find_lines
        self.written: dict[CellKey, set[str]] = {}
        self.opinions: dict[CellKey, list[Opinion]] = {}

    def update(self, key: CellKey, **changes: Any) -> None:
        if changes.get("ran"):
            changes["route"] = route(key[1], self.gpu.arch)
        self.results[key] = dataclasses.replace(self.results[key], **changes)

    def judge(self) -> None:
        sites = agreement.find_sites(self.lab, filter(self.can_run, list(self.results.values())))
        self.lab.progress.count(planned=len(sites))
        for site in sites:
            self.lab.progress.say(f"running {site.results[0].cell.kernel} on the GPU")
            agreement.run_site(site, self.replayer)
            for key, run in site.runs.items():
                if run.outputs:
                    self.written.setdefault(key, set()).update(site.written(key))
                    self.update(key, ran=True)
            self.lab.progress.count(done=1)
        for script_run in self.runs:
            self.note_script_run(script_run, sites)
        trusted = {key for run in self.runs if run.passed for key in self.checked_outputs(run)}
        for site in sites:
            self.note_site(site, trusted)
        for key, opinions in self.opinions.items():
            self.conclude(key, opinions, key in trusted)
        for script_run in self.runs:
            self.blame_failed_check(script_run, trusted)

    def can_run(self, result: Result) -> bool:
        if result.status not in (Status.OK, Status.WRONG_RESULT) or not result.binary or not result.cell.launch:
            return False
        reason = None
        if route(result.cell.arch, self.gpu.arch) is None:
            reason = f"not run: this GPU is {self.gpu.arch} and cannot run {result.cell.arch} code"
        elif self.gpu.shared_bytes and result.binary.shared > self.gpu.shared_bytes:
            reason = "not run: it needs more shared memory than this GPU has"
        elif not result.cell.launch.calls:
            reason = "not run: the kernel is compiled but never launched with arguments"
        if reason and result.verified is None:
            self.update(result.cell.key, reason=reason)
        return reason is None

    def checked_outputs(self, run: ScriptRun) -> list[CellKey]:
        """The cells that wrote something which the script checked. A check may read a kernel's inputs too."""
        return [
            key for key in run.ran if run.checked.get(key, set()) & self.written.get(key, run.checked.get(key, set()))
        ]

    def note_script_run(self, run: ScriptRun, sites: list[Site]) -> None:
        for key in run.ran:
            self.update(key, ran=True)
            self.opinions.setdefault(key, [])
        if run.fault:
            key, message, call = run.fault
            kept = (site.call for site in sites if key in site.runs and site.call.arguments == call.arguments)
            self.note_fault(key, message, next(kept, call))

    def note_fault(self, key: CellKey, message: str, call: Call) -> None:
        if self.results[key].status is Status.GPU_FAULT:
            return
        found = None if "hangs" in message or not self.find_lines else self.replayer.fault_line(self.results[key], call)
        message += f" ({found[0]})" if found else ""
        message += f", in the call{shown(call.location)}" if call.location else ""
        changes = {"message": message, "location": found and found[1], "reason": "it faulted"}
        self.update(key, status=Status.GPU_FAULT, ran=True, verified=None, **changes)

    def note_site(self, site: Site, trusted: set[CellKey]) -> None:
        launches = {key: result.cell.launch for key, result in self.results.items() if result.cell.launch}
        written = {f"{launches[key].key}:{name}" for key, names in self.written.items() for name in names}
        if self.runs and not any(site.runs[key].outputs for key in site.runs):
            return  # The script's own runs speak for this call.
        true_inputs = agreement.has_true_inputs(site, written)
        judged = {each.cell.key: by_reference(site, each, self.replayer) for each in site.results}
        opinions = {} if all(judged.values()) else agreement.weigh(site, self.replayer, trusted)
        opinions |= {key: opinion for key, opinion in judged.items() if opinion}
        ran_in_script = {key for run in self.runs for key in run.ran}
        for key, run in site.runs.items():
            opinion = opinions.get(key) or Opinion(None, f"not run: {run.not_run}")
            if run.fault and true_inputs and key not in ran_in_script:
                self.note_fault(key, run.fault, site.call)
            elif run.fault and true_inputs:
                opinion = Opinion(None, f"ran in the script, but not apart from it: {run.fault}")
            elif not true_inputs and (run.fault or (opinion.right is False and not judged[key])):
                what = run.fault or "cells differ"
                opinion = Opinion(None, f"{what}, but on inputs that were never computed, so it is not judged")
            self.opinions.setdefault(key, []).append(opinion)

    def conclude(self, key: CellKey, opinions: list[Opinion], passed_check: bool) -> None:
        result = self.results[key]
        wrong = next((each for each in opinions if each.right is False), None)
        open_question = next((each for each in opinions if each.right is None), None)
        if result.status is Status.WRONG_RESULT and opinions and not (wrong or open_question):
            self.results[key] = Result(result.cell, Status.OK, binary=result.binary, ran=True, route=result.route)
        if self.results[key].status is Status.GPU_FAULT or (
            result.status is Status.WRONG_RESULT and not wrong and open_question
        ):
            return
        if wrong:
            blame = {"guilty": wrong.guilty, "message": wrong.reason, "error": wrong.error}
            self.update(key, status=Status.WRONG_RESULT, verified=False, reason="judged on the GPU", **blame)
        elif opinions and not open_question:
            self.update(
                key, verified=True, reason=opinions[0].reason + "; the script's own check passes" * passed_check
            )
        elif passed_check:
            self.update(key, verified=True, reason="the script's own check passes")
        elif result.ran or result.verified is None:
            self.update(
                key,
                verified=None,
                reason=open_question.reason if open_question else "ran, but nothing checks its results",
            )

    def blame_failed_check(self, run: ScriptRun, trusted: set[CellKey]) -> None:
        stop = run.failed_check
        if stop is None:
            return
        suspects = self.checked_outputs(run) or run.ran
        outliers = [key for key in run.ran if self.results[key].status is Status.WRONG_RESULT]
        cleared = {key for key in suspects if any(each.peers & trusted for each in self.opinions[key])}
        suspects = outliers or [key for key in suspects if key not in cleared] or suspects
        for key in set(run.ran) - cleared - trusted - set(outliers):
            if self.results[key].status is Status.OK:
                self.update(key, verified=None, reason="the script's check failed in a run that used it")
        detail = " ".join(stop.message.split())[:200]
        doubt = "; an earlier launch may be the cause" if len(run.ran) > 1 and not outliers else ""
        message = f"the script's own check fails{shown(stop.location)}{doubt}: {detail}"
        if all(
            self.opinions[key] and all("the reference" in each.reason for each in self.opinions[key]) for key in run.ran
        ):
            message += ". The reference gives the same result, so the kernel is wrong and the compiler is not"
        for key in [] if outliers else suspects[-1:]:
            if self.results[key].status is not Status.GPU_FAULT:
                self.update(key, status=Status.WRONG_RESULT, message=message, verified=False, reason="checked")
