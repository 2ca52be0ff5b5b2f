"""The last rung: runs binaries, and draws each cell's result from what happened.

A run can be judged in three ways. The reference evaluator comes first (`blame`). Where it cannot tell, the cells of a
call are compared with each other (`agreement`). Last, a script that ran on the device has its own checks (`live`): one
that passes verifies what nothing else could, and one that fails convicts a cell even if the other two found it right.

A fault outranks all three. Nothing that follows from inputs which were never computed is held against a cell: those
are buffers that an earlier kernel should have written, or that were too costly to make without a GPU.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from passlab.judge.device.agreement import by_agreement
from passlab.judge.device.blame import by_reference, mistake_behind
from passlab.judge.device.calls import SharedCall, share_calls
from passlab.judge.device.live import ScriptRun
from passlab.judge.device.opinions import Opinion, Right, Unsure, Wrong
from passlab.judge.device.runner import Replayer, WhatRan
from passlab.judge.inputs import Agreement, is_weak, made_up_input, weigh_agreement
from passlab.judge.options import JudgeOptions
from passlab.judge.passes import is_exact
from passlab.model.capture import Stop
from passlab.model.cell import CellKey
from passlab.model.launch import Call
from passlab.model.obstacles import CannotRun, Fault, Hang, InvalidLaunch, Obstacle, WrongDevice
from passlab.model.outcome import Result
from passlab.model.problems import CheckFails, CudaRefuses, Faulted, Suspect, WrongBinary
from passlab.model.reasons import (
    AgreesOnPoorInputs,
    FaultsOnlyApart,
    Judged,
    NotRun,
    OnlyCheckPasses,
    Reason,
    RunAgrees,
    UncomputedInputs,
    Unjudged,
)
from passlab.model.status import Depth, Status
from passlab.model.target import route
from passlab.reference.evaluate import Evaluation
from passlab.session.references import Comparison, References
from passlab.toolchain.progress import Progress


def judge_runs(
    replayer: Replayer,
    results: dict[CellKey, Result],
    script_runs: Sequence[ScriptRun],
    options: JudgeOptions,
    progress: Progress,
) -> WhatRan:
    """Updates `results` in place, so that an interruption keeps what is known."""
    runs = _Runs(replayer, results, options)
    calls = share_calls(replayer.lab.blobs, [result for result in list(results.values()) if runs.admit(result)])
    progress.count(planned=len(calls))
    for shared in calls:
        progress.say(f"running {shared.results[0].cell.kernel} on the GPU")
        runs.replay(shared)
        progress.count(done=1)
    for script_run in script_runs:
        runs.note_script_run(script_run, calls)
    for shared in calls:
        runs.gather_opinions(shared)
    for key in runs.opinions:
        runs.conclude(key)
    for script_run in script_runs:
        if script_run.failed_check:
            runs.blame_failed_check(script_run, script_run.failed_check)
    return WhatRan(runs.executed, runs.obstacles)


class _Runs:
    def __init__(self, replayer: Replayer, results: dict[CellKey, Result], options: JudgeOptions) -> None:
        self.replayer, self.runner, self.results, self.options = replayer, replayer.runner, results, options
        self.executed: set[CellKey] = set()
        self.obstacles: dict[CellKey, Obstacle] = {}
        self.ran_in_script: set[CellKey] = set()
        self.trusted: set[CellKey] = set()  # They wrote what a script checked, and it passed.
        self.written: dict[CellKey, set[str]] = {}  # The arguments that each changed, where it was replayed.
        self.opinions: dict[CellKey, list[Opinion]] = {}

    # What happened.

    def admit(self, result: Result) -> bool:
        """Whether a cell is to run. One with wrong TTGIR is, since the device has the last word."""
        binary, launch, device = result.binary, result.cell.launch, self.runner.device
        is_open = result.status in (Status.OK, Status.WRONG_RESULT) or result.checked_through is Depth.PTX
        if not is_open or not binary or not launch:
            return False
        obstacle: Obstacle
        if route(result.cell.arch, device.arch) is None:
            obstacle = WrongDevice(device.arch, result.cell.arch)
        elif device.shared_bytes and binary.shared > device.shared_bytes:
            obstacle = CannotRun.TOO_MUCH_SHARED_MEMORY
        elif not launch.calls:
            obstacle = CannotRun.NEVER_CALLED
        else:
            return not self.options.generated or is_exact(self.replayer.lab, result)
        self.obstacles[result.cell.key] = obstacle
        if result.verified is None:
            self._update(result.cell.key, reason=NotRun(obstacle))
        return False

    def replay(self, shared: SharedCall) -> None:
        shared.run(self.replayer)
        self.obstacles.update({key: run.not_run for key, run in shared.runs.items() if run.not_run})
        for key in (result.cell.key for result in shared.finished):
            self.written.setdefault(key, set()).update(shared.written_by(key))
            self._note_executed(key)

    def note_script_run(self, run: ScriptRun, calls: Sequence[SharedCall]) -> None:
        for key in run.ran:
            self._note_executed(key)
            self.ran_in_script.add(key)
            self.opinions.setdefault(key, [])
        if run.passed:
            self.trusted.update(self._checked_cells(run))
        if faulted := run.fault:
            recorded = (each.call for each in calls if faulted.cell in each.runs)
            with_inputs = next((call for call in recorded if call.arguments == faulted.call.arguments), faulted.call)
            self._convict_of_fault(faulted.cell, faulted.fault, with_inputs)

    def _checked_cells(self, run: ScriptRun) -> list[CellKey]:
        """The cells that wrote something which the script checked. A check may read a kernel's inputs too."""

        def wrote_what_was_checked(key: CellKey) -> bool:
            checked = run.checked.get(key, set())
            return bool(checked & self.written[key] if key in self.written else checked)

        return list(filter(wrote_what_was_checked, run.ran))

    # What each call says.

    def gather_opinions(self, shared: SharedCall) -> None:
        true_inputs = shared.has_true_inputs(self._written_origins())
        made_up = made_up_input(shared.call, range(len(shared.call.buffers)))
        cells = {each.cell.key: each for each in shared.results}
        referenced = {each.cell.key: by_reference(shared, each, self.replayer) for each in shared.results}
        compared = {} if all(referenced.values()) else by_agreement(shared, self.replayer, self.trusted)
        for key, run in shared.runs.items():
            opinions = self.opinions.setdefault(key, [])
            if isinstance(run.not_run, InvalidLaunch) and not shared.call.after:
                self._refuse(key, run.not_run, shared.call)
            elif run.fault and not true_inputs:
                opinions.append(Unsure(UncomputedInputs(run.fault)))
            elif run.fault and key in self.ran_in_script:
                opinions.append(Unsure(FaultsOnlyApart(run.fault)))
            elif run.fault:
                self._convict_of_fault(key, run.fault, shared.call)
            elif isinstance(opinion := referenced[key], Right):
                opinions.append(self._weigh(opinion, cells[key], shared.call))
            elif opinion:  # The reference had the same inputs, whatever they were.
                opinions.append(opinion)
            elif isinstance(compared.get(key), Wrong) and not true_inputs:
                opinions.append(Unsure(UncomputedInputs(fault=None)))
            elif isinstance(compared.get(key), Right) and made_up and not true_inputs:
                opinions.append(Unsure(AgreesOnPoorInputs(made_up, self.runner.checks_through)))
            elif key in compared:
                opinions.append(compared[key])
            else:
                opinions.append(Unsure(NotRun(run.not_run) if run.not_run else Unjudged.NOTHING_CHECKS))

    def _weigh(self, right: Right, result: Result, call: Call) -> Opinion:
        references, binary, launch = References.of(self.replayer.lab), result.binary, result.cell.launch
        assert binary and binary.reference and launch

        def compare(other: Evaluation) -> Comparison | None:
            outputs = self.replayer.run(result, other.task.call).outputs
            return references.compare_run(other, outputs) if outputs else None

        worth = weigh_agreement(references, binary.reference, launch, call, compare, self.runner.checks_through)
        if not isinstance(worth, Agreement):
            return Unsure(worth, right.peers)
        return Right(RunAgrees(worth.tolerance, varied=True), right.peers) if worth.varied else right

    def _refuse(self, key: CellKey, refusal: InvalidLaunch, call: Call) -> None:
        if self.results[key].status is Status.OK:
            self._leave_unjudged(key, NotRun(refusal))
            self._update(key, status=Status.REJECTED, message=CudaRefuses(refusal.error), location=call.location)

    def _written_origins(self) -> set[str]:
        launches = {key: result.cell.launch for key, result in self.results.items() if result.cell.launch}
        return {f"{launches[key].key}:{name}" for key, names in self.written.items() for name in names}

    # The result.

    def conclude(self, key: CellKey) -> None:
        """A cell is wrong if one call says so, and verified if all do, or if the script's own check passes."""
        result, opinions, check_passes = self.results[key], self.opinions[key], key in self.trusted
        wrong = [each for each in opinions if isinstance(each, Wrong)]
        unsure = [each for each in opinions if isinstance(each, Unsure)]
        right = [each for each in opinions if isinstance(each, Right)]
        if right:  # A call on weak inputs says nothing either way.
            unsure = [each for each in unsure if not is_weak(each.reason)]
        if result.status in (Status.GPU_FAULT, Status.REJECTED) or (result.kernel_is_wrong and not wrong):
            return
        if result.hazard:  # The emulator has shown it, and a GPU may hide it.
            return
        if wrong:
            blame = {"guilty": wrong[0].guilty, "message": wrong[0].problem, "error": wrong[0].error}
            if isinstance(wrong[0].problem, WrongBinary) and wrong[0].problem.suspect is Suspect.FALSE_HINT:
                self._update(key, kernel_is_wrong=True)
            self._judge(key, False, Judged.WRONG_ON_DEVICE, status=Status.WRONG_RESULT, **blame)
        elif (right or unsure) and all(map(_is_on_poor_inputs, unsure)):
            if result.status is Status.WRONG_RESULT:  # The evaluator misread its TTGIR.
                self.results[key] = Result(result.cell, Status.OK, diagnoses=result.diagnoses, binary=result.binary)
                self._note_executed(key)
            if unsure:
                self._leave_unjudged(key, unsure[0].reason)
            else:
                self._judge(key, True, dataclasses.replace(right[0].reason, check_passes=check_passes))
        elif result.status is Status.WRONG_RESULT:
            return  # Nothing here speaks against what the second rung found.
        elif check_passes and not any(map(_is_on_poor_inputs, unsure)):
            self._judge(key, True, OnlyCheckPasses(len(unsure), len(opinions)) if opinions[1:] else Judged.CHECK_PASSED)
        elif result.verified and key not in self.executed:
            return  # No call ran to its end, so the second rung's answer stands.
        else:
            self._leave_unjudged(key, unsure[0].reason if unsure else Unjudged.NOTHING_CHECKS)

    def blame_failed_check(self, run: ScriptRun, stop: Stop) -> None:
        """Unless a cell of the run is already known to be wrong, the last that wrote what was checked is blamed."""
        writers = self._checked_cells(run) or run.ran
        convicted = {key for key in run.ran if self.results[key].status is Status.WRONG_RESULT}
        vouched_for = set(filter(self._agrees_with_a_trusted_cell, writers))
        for key in set(run.ran) - vouched_for - self.trusted:
            if self.results[key].status is Status.OK:
                self._leave_unjudged(key, Unjudged.IN_A_FAILED_RUN)
        suspect = ([key for key in writers if key not in vouched_for] or writers)[-1]
        if convicted or self.results[suspect].status is Status.GPU_FAULT:
            return
        problem = CheckFails(
            stop,
            earlier_launch_may_be_cause=len(run.ran) > 1,
            reference_agrees=all(map(self._agrees_with_the_reference, run.ran)),
        )
        self._judge(suspect, False, Judged.CHECK_FAILED, status=Status.WRONG_RESULT, message=problem)

    def _agrees_with_a_trusted_cell(self, key: CellKey) -> bool:
        return any(each.peers & self.trusted for each in self.opinions[key] if not isinstance(each, Wrong))

    def _agrees_with_the_reference(self, key: CellKey) -> bool:
        reasons = [None if isinstance(each, Wrong) else each.reason for each in self.opinions[key]]
        agrees = [isinstance(each, RunAgrees) or (each is not None and is_weak(each)) for each in reasons]
        return bool(agrees) and all(agrees)

    def _convict_of_fault(self, key: CellKey, fault: Fault, call: Call) -> None:
        if self.results[key].status is Status.GPU_FAULT and self.results[key].checked_through is not Depth.PTX:
            return
        can_be_located = self.options.explain and not isinstance(fault, Hang)
        access = self.replayer.locate_fault(self.results[key], call) if can_be_located else None
        mistake = mistake_behind(fault, self.results[key], call, self.replayer)
        problem = Faulted(fault, access.description if access else None, call.location, mistake)
        self._note_executed(key)
        if mistake:
            self._update(key, kernel_is_wrong=True)
        location = access.location if access else None
        self._judge(key, None, Judged.FAULTED, status=Status.GPU_FAULT, message=problem, location=location)

    def _note_executed(self, key: CellKey) -> None:
        self.executed.add(key)
        if self.runner.checks_through is Depth.BINARY:
            self._update(key, ran=True, route=route(key.arch, self.runner.device.arch))

    def _judge(self, key: CellKey, verified: bool | None, reason: Reason, **changes: Any) -> None:
        self._update(key, verified=verified, reason=reason, checked_through=self.runner.checks_through, **changes)

    def _leave_unjudged(self, key: CellKey, reason: Reason) -> None:
        self._update(key, verified=None, reason=reason, checked_through=None)

    def _update(self, key: CellKey, **changes: Any) -> None:
        self.results[key] = dataclasses.replace(self.results[key], **changes)


def _is_on_poor_inputs(opinion: Unsure) -> bool:
    """The script's check saw the same inputs."""
    return isinstance(opinion.reason, AgreesOnPoorInputs)
