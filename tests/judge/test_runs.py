"""Each rule that judges runs, with a scripted runner in the place of a GPU."""

import collections
import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import FAULT, OTHERWISE_WRONG, RIGHT, WRONG, ScriptedRunner, Writes, by_warps, is_reassembled
from support import DATA, KERNELS, write

from passlab.judge.device.live import ScriptFault, ScriptRun
from passlab.judge.ladder import Ladder
from passlab.judge.options import JudgeOptions
from passlab.judge.restating import before_running
from passlab.judge.sweep import Sweeper
from passlab.model import problems, reasons
from passlab.model.capture import Stop
from passlab.model.jobs import Replayed
from passlab.model.launch import Location
from passlab.model.obstacles import BadAccess, CannotRun, Hang, InvalidLaunch, WorkerEnded, WrongDevice
from passlab.model.outcome import Sweep
from passlab.model.problems import Suspect
from passlab.model.reasons import Judged, NotRun, Unjudged
from passlab.model.status import Depth, Status
from passlab.model.target import SM_80, SM_90
from passlab.report import terminal
from passlab.report.records import cell_report
from passlab.session.load import load
from passlab.session.references import References
from passlab.toolchain.lab import Lab
from passlab.workflows.options import make_axes

pytestmark = [pytest.mark.quick, pytest.mark.xdist_group("judged_kernels")]
OK, WRONG_RESULT, GPU_FAULT = Status.OK, Status.WRONG_RESULT, Status.GPU_FAULT
WARPS = (1, 2, 4, 8)
LOWERING = "convert-triton-gpu-to-llvm"


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


def climbed(lab, script, archs=(SM_90,), warps=(), runner=None):
    options = JudgeOptions(verify=True, run=runner is not None, save_to=lab.scratch)
    sweeper = Sweeper(lab, load(str(script)), make_axes([], archs, warps), options, runner)
    sweeper.climb()
    return sweeper


@pytest.fixture(scope="module")
def cells(lab):
    """Gives the results of some kernels before they have run."""
    script = DATA / "judged_kernels.py"
    results = [*climbed(lab, script, warps=WARPS).sweep().results, *climbed(lab, script, [SM_80]).sweep().results]

    def choose(*kernels, arch=SM_90, warps=WARPS):
        chosen = [each for each in results if each.cell.arch == arch and each.cell.num_warps in warps]
        return [each for kernel in kernels for each in chosen if each.cell.kernel == kernel]

    return choose


@pytest.fixture(scope="module")
def run(lab):
    def finish(results, script, script_runs=(), **device):
        ladder = Ladder(lab, JudgeOptions(run=True), ScriptedRunner(lab, script, **device))
        ladder.results.update({each.cell.key: each for each in results})
        ladder.script_runs += script_runs
        ladder.finish()
        return list(ladder.results.values())

    return finish


def verdicts(results):
    return [(each.status, each.verified) for each in results]


def with_binary(result, **changes):
    return dataclasses.replace(result, binary=dataclasses.replace(result.binary, **changes))


VERIFIED, UNJUDGED, CONVICTED, FAULTED = (OK, True), (OK, None), (WRONG_RESULT, False), (GPU_FAULT, None)


# By the reference.


def test_a_run_that_agrees_with_the_reference_is_verified_through_the_binary(cells, run):
    (before,) = cells("double", warps=[4])
    (after,) = run([before], by_warps({}))
    assert (before.verified, before.checked_through, before.ran) == (True, Depth.TTGIR, False)
    assert (after.verified, after.checked_through, after.ran, after.route) == (True, Depth.BINARY, True, "native")
    assert cell_report(after).reason == "agrees with the reference exactly"


def test_the_reference_outranks_a_majority(cells, run):
    assert verdicts(run(cells("double"), by_warps({2: RIGHT}, WRONG))) == [CONVICTED, VERIFIED, CONVICTED, CONVICTED]


@pytest.mark.parametrize(
    ("kernel", "answer", "status", "is_its_own"),
    [
        ("double_on_a_false_hint", WRONG, WRONG_RESULT, True),
        ("double_on_a_false_hint", FAULT, GPU_FAULT, True),
        ("double_on_a_false_multiple", FAULT, GPU_FAULT, True),
        ("double_on_a_false_hint", Replayed(fault=Hang(1)), GPU_FAULT, False),
        ("double", FAULT, GPU_FAULT, False),
    ],
)
def test_what_a_false_hint_explains_is_no_compiler_bug(cells, run, kernel, answer, status, is_its_own):
    (result,) = run(cells(kernel, warps=[4]), lambda job: answer)
    assert (result.status, result.guilty, result.is_compiler_bug) == (status, None, not is_its_own)


def test_wrong_with_every_assembler_is_the_lowerings_fault(cells, run):
    (result,) = run(cells("double", warps=[4]), lambda job: Writes(error=1, count=3))
    assert (result.status, result.guilty, result.message.suspect) == (WRONG_RESULT, LOWERING, Suspect.LOWERING)
    assert (result.error.argument, result.error.index, result.error.found, result.error.expected) == ("dst", (0,), 3, 2)
    assert result.message.mismatch.difference.count == 3 and result.error.picture == ("+" + "." * 31,)


def test_right_with_another_assembler_is_the_fault_of_ptxas(cells, run):
    (result,) = run(cells("double", warps=[4]), lambda job: RIGHT if is_reassembled(job) else WRONG)
    assert (result.status, result.guilty) == (WRONG_RESULT, "ptxas")
    assert "DISABLE_PTXAS_OPT=1" in cell_report(result).message
    (older,) = cells("double", arch=SM_80)
    assert [each.binary.ptxas_variable for each in (older, result)] == [
        "TRITON_PTXAS_PATH",
        "TRITON_PTXAS_BLACKWELL_PATH",
    ]


def test_in_a_cluster_ptxas_is_not_blamed_since_a_race_can_look_the_same(cells, run):
    (result,) = run(cells("double_in_a_cluster", warps=[4]), lambda job: RIGHT if is_reassembled(job) else WRONG)
    assert (result.status, result.guilty, result.message.suspect) == (WRONG_RESULT, None, Suspect.PTXAS_OR_CLUSTER_RACE)


@pytest.mark.parametrize("others", [FAULT, Replayed(not_run=WorkerEnded("SIGKILL"))])
def test_an_assembler_whose_binary_does_not_finish_is_no_evidence(cells, run, others):
    (result,) = run(cells("double", warps=[4]), lambda job: others if is_reassembled(job) else WRONG)
    assert (result.status, result.guilty, result.message.suspect) == (WRONG_RESULT, None, Suspect.PTXAS_OR_EARLIER)


def test_with_no_other_assembler_nothing_is_blamed(cells, run):
    (result,) = run([with_binary(*cells("double", warps=[4]), ptxas_path=None)], lambda job: WRONG)
    assert (result.status, result.guilty, result.message.suspect) == (WRONG_RESULT, None, Suspect.PTXAS_OR_EARLIER)


def test_through_its_ptx_nothing_is_blamed_since_the_driver_assembles(cells, run):
    (result,) = run(cells("double", arch=SM_80), lambda job: WRONG)
    assert (result.route, result.guilty, result.message.suspect) == ("ptx", None, Suspect.DRIVER_OR_EARLIER)


def test_the_lowering_is_not_blamed_unless_the_ttgir_is_known_to_be_right(cells, run):
    (double, opaque) = cells("double", "opaque", warps=[4])
    (result,) = run([with_binary(double, ttgir=opaque.binary.ttgir)], lambda job: WRONG)
    assert (result.status, result.guilty, result.message.suspect) == (WRONG_RESULT, None, Suspect.PASSES_OR_LOWERING)


@pytest.mark.parametrize("writes", [Writes(steady_for=1), Writes(error=1, steady_for=1), Writes(error=1, steady_for=9)])
def test_unsteady_where_the_reference_has_one_answer_is_a_race_and_blames_nothing(cells, run, writes):
    (result,) = run(cells("double", warps=[4]), lambda job: writes)
    assert (result.status, result.guilty, type(result.message)) == (WRONG_RESULT, None, problems.Unsteady)
    assert (result.message.mismatch is None) == (writes.error == 0)


@pytest.fixture(scope="module")
def wrong(lab):
    """The thread-locality pass of every release miscompiles this kernel."""
    (result,) = climbed(lab, KERNELS / "sum_of_row_peaks.py").sweep().results
    assert (result.status, result.guilty) == (WRONG_RESULT, "tritongpu-optimize-thread-locality")
    return result


def computing(lab, result, ir):
    def script(job):
        evaluation = References.of(lab).reference(ir, result.cell.launch, job.call)
        return Replayed(tuple(lab.blobs.put(evaluation.contents(at)) for at in range(len(job.call.buffers))))

    return script


def test_the_pass_keeps_the_blame_if_the_device_agrees(lab, run, wrong):
    (result,) = run([wrong], computing(lab, wrong, wrong.binary.ttgir))
    assert (result.guilty, result.checked_through, result.signature) == (wrong.guilty, "binary", wrong.signature)
    again = before_running(result)
    assert (again.guilty, again.ran, again.checked_through) == (wrong.guilty, False, Depth.TTGIR)


def test_the_device_has_the_last_word(lab, run, wrong):
    (result,) = run([wrong], computing(lab, wrong, wrong.binary.reference))
    assert (result.status, result.verified, result.guilty, result.ran) == (OK, True, None, True)


def test_a_run_that_does_not_happen_changes_nothing(run, wrong):
    assert run([wrong], lambda job: Replayed(not_run=WorkerEnded("SIGKILL"))) == [wrong]


# By each other.


def test_the_minority_is_wrong_and_no_pass_is_blamed(cells, run):
    results = run(cells("opaque"), by_warps({4: WRONG}))
    assert verdicts(results) == [VERIFIED, VERIFIED, CONVICTED, VERIFIED]
    assert (results[2].guilty, results[2].message.majority, results[2].error.found) == (None, 3, 102)
    assert cell_report(results[0]).reason == "agrees within 0.0001 with 2 other binaries"


def test_in_a_tie_both_sides_are_wrong_and_each_names_the_other(cells, run):
    one, other = run(cells("opaque", warps=[1, 8]), by_warps({8: WRONG}))
    assert verdicts([one, other]) == [CONVICTED, CONVICTED]
    assert (one.message.rival, other.message.rival) == (other.cell, one.cell)


def test_one_binary_has_one_vote_however_many_cells_share_it(cells, run):
    one, other = cells("opaque", warps=[1, 8])
    twin = dataclasses.replace(one, cell=one.cell.with_option("num_stages", 1))
    assert verdicts(run([one, twin, other], by_warps({8: WRONG}))) == [CONVICTED] * 3
    assert [(each.verified, each.reason) for each in run([one, twin], by_warps({}))] == [
        (None, Unjudged.NO_OTHER_BINARY)
    ] * 2


def test_a_difference_within_the_tolerance_is_agreement(cells, run):
    assert verdicts(run(cells("opaque"), by_warps({4: Writes(error=0.001)}))) == [VERIFIED] * 4


def test_an_unsteady_cell_is_not_judged_and_has_no_vote(cells, run):
    results = run(cells("opaque"), by_warps({1: Writes(error=100, steady_for=1)}))
    assert verdicts(results) == [UNJUDGED, VERIFIED, VERIFIED, VERIFIED]
    assert (results[0].reason, results[0].ran, results[0].checked_through) == (Unjudged.UNSTEADY, True, None)


def test_a_race_that_only_more_runs_show_saves_the_minority(cells, run):
    results = run(cells("opaque"), by_warps({1: Writes(steady_for=9), 8: WRONG}))
    assert verdicts(results) == [UNJUDGED, VERIFIED, VERIFIED, UNJUDGED]
    assert results[3].reason is Unjudged.ORDER_DEPENDENT


def test_a_result_that_depends_on_the_order_of_programs_convicts_none(cells, run):
    *_, odd = run(cells("opaque_in_turn"), by_warps({8: WRONG}))
    assert (odd.status, odd.verified, odd.reason) == (OK, None, Unjudged.ORDER_DEPENDENT)


@pytest.mark.parametrize(("count", "verdict"), [(2, UNJUDGED), (3, CONVICTED)])
def test_a_few_integers_made_from_floats_may_differ(cells, run, count, verdict):
    assert verdicts(run(cells("opaque_to_integers"), by_warps({8: Writes(1, count)})))[-1] == verdict


@pytest.mark.parametrize("answer", [WRONG, FAULT])
def test_nothing_is_held_against_a_cell_whose_inputs_were_never_computed(cells, run, answer):
    def script(job):
        return by_warps({8: answer})(job) if job.binary.name == "opaque_consumer" else RIGHT

    *_, odd = run(cells("opaque", "opaque_consumer"), script)
    assert (odd.status, odd.verified, type(odd.reason)) == (OK, None, reasons.UncomputedInputs)


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([RIGHT, WRONG, OTHERWISE_WRONG, FAULT]), min_size=4, max_size=4), st.permutations(WARPS)
)
def test_any_vote_goes_as_counting_says_in_any_order(cells, run, answers, order):
    given_to = dict(zip(WARPS, answers))
    votes = collections.Counter(answer for answer in answers if answer != FAULT)

    def expected(answer):
        if answer == FAULT:
            return FAULTED
        if any(count >= votes[answer] for other, count in votes.items() if other != answer):
            return CONVICTED
        return VERIFIED if votes[answer] > 1 else UNJUDGED

    results = run([cells("opaque", warps=[warps])[0] for warps in order], by_warps(given_to))
    assert verdicts(results) == [expected(given_to[warps]) for warps in order]


# Faults, and what cannot run.


def test_a_fault_in_the_middle_of_a_sweep_costs_one_cell(lab, tmp_path):
    script = write(tmp_path, "for tag in range(3):\n    launch(torch.randn(256, device='cuda'), tag)")
    access = BadAccess("Invalid __global__ read of size 16 bytes", Location(str(script), 9))

    def faults(job):
        return job.binary.threads == 64 and any(each.constant == "1" for each in job.parameters)

    runner = ScriptedRunner(lab, lambda job: FAULT if faults(job) else RIGHT, access=access)
    sweeper = climbed(lab, script, warps=(1, 2, 4), runner=runner)
    sweeper.ladder.finish()
    sweep = sweeper.sweep()
    assert verdicts(sweep.results) == [VERIFIED] * 4 + [FAULTED] + [VERIFIED] * 4
    assert (sweep.exit_status, sweep.gpu, sweep.results[4].location) == (1, runner.device.name, access.location)
    text = terminal.render(sweep)
    assert "misaligned address (Invalid __global__ read of size 16 bytes), in the call at" in text
    assert "9 cells: 8 ok (8 verified, 0 not), 1 gpu_fault." in text and "tl.store(dst + i" in text


def test_a_hang_is_a_fault_with_no_line(cells, run):
    access = BadAccess("never asked for", Location("case.py", 1))
    (result,) = run(cells("double", warps=[4]), lambda job: Replayed(fault=Hang(3)), access=access)
    assert (result.status, result.location, result.symptom.kind) == (GPU_FAULT, None, "hang")


def test_ctrl_c_keeps_what_was_known_and_claims_no_more(lab, cells):
    def script(job):
        if job.binary.name == "opaque":
            raise KeyboardInterrupt
        return WRONG

    ladder = Ladder(lab, JudgeOptions(run=True), ScriptedRunner(lab, script))
    ladder.results.update({each.cell.key: each for each in cells("double", "opaque", warps=[4])})
    with pytest.raises(KeyboardInterrupt):
        ladder.finish()
    assert [each.checked_through for each in ladder.results.values()] == [Depth.TTGIR, None]
    assert "sm_90  4      3       verified\n" in terminal.render(Sweep("case.py", tuple(ladder.results.values())[:1]))


def test_a_worker_that_dies_is_no_fault_of_the_kernel(cells, run):
    died = Replayed(not_run=WorkerEnded("SIGKILL"))
    double, opaque = run(cells("double", "opaque", warps=[4]), lambda job: died)
    assert (double.status, double.ran, double.checked_through) == (OK, False, Depth.TTGIR)
    assert (opaque.status, opaque.ran, opaque.verified, opaque.reason) == (OK, False, None, NotRun(died.not_run))


def test_what_cannot_run_says_why_and_never_reaches_the_runner(cells, run):
    def script(job):
        pytest.fail(f"{job.binary.name} was run")

    opaque, follower, idle = cells("opaque", "through_an_address", "never_called", warps=[4])
    results = run([with_binary(opaque, shared=1 << 20), follower, idle], script) + run([opaque], script, arch=SM_80)
    assert [each.reason.obstacle for each in results] == [
        CannotRun.TOO_MUCH_SHARED_MEMORY,
        CannotRun.FOLLOWS_ADDRESSES,
        CannotRun.NEVER_CALLED,
        WrongDevice(SM_80, SM_90),
    ]
    assert verdicts(results) == [UNJUDGED] * 4 and not any(each.ran for each in results)


def test_a_device_that_is_no_gpu_does_not_claim_to_be_one(cells, run):
    results = run(cells("double", warps=[1, 2]), by_warps({2: FAULT}), checks_through=Depth.PTX)
    assert verdicts(results) == [VERIFIED, FAULTED]
    assert {(each.checked_through, each.ran, each.route) for each in results} == {(Depth.PTX, False, None)}


# By the script's own checks.

FAILED = Stop("AssertionError", "too far apart", deliberate=True, by_check=True)


def script_run(ran, checked=(), argument="dst", **end):
    return ScriptRun([each.cell.key for each in ran], {each.cell.key: {argument} for each in checked}, **end)


def test_a_passing_check_verifies_only_what_it_read_and_a_kernel_wrote(cells, run):
    (opaque,) = lone = cells("opaque", warps=[4])
    (checked,) = run(lone, by_warps({}), [script_run(lone, [opaque])])
    assert (checked.verified, checked.reason, checked.checked_through) == (True, Judged.CHECK_PASSED, Depth.BINARY)
    assert verdicts(run(lone, by_warps({}), [script_run(lone, [opaque], "src")])) == [UNJUDGED]
    assert verdicts(run(lone, by_warps({}), [script_run(lone, [opaque], cut_short=WorkerEnded("SIGKILL"))])) == [
        UNJUDGED
    ]


def test_a_cell_that_passed_the_check_outranks_a_majority(cells, run):
    results = cells("opaque")
    judged = run(results, by_warps({1: RIGHT}, WRONG), [script_run(results[:1], results[:1])])
    assert verdicts(judged) == [VERIFIED, CONVICTED, CONVICTED, CONVICTED]


def test_a_failing_check_blames_the_writer_and_leaves_the_rest_unverified(cells, run):
    opaque, double = ran = cells("opaque", "double", warps=[4])
    opaque, double = run(ran, by_warps({}), [script_run(ran, [opaque], failed_check=FAILED)])
    assert opaque.message == problems.CheckFails(FAILED, earlier_launch_may_be_cause=True, reference_agrees=False)
    assert (verdicts([opaque, double]), double.reason) == ([CONVICTED, UNJUDGED], Unjudged.IN_A_FAILED_RUN)
    assert double.checked_through is None


def test_a_check_that_fails_on_the_references_result_blames_the_kernel(cells, run):
    ran = cells("double", warps=[4])
    (result,) = run(ran, by_warps({}), [script_run(ran, ran, failed_check=FAILED)])
    assert (result.guilty, result.message.reference_agrees) == (None, True)
    text = terminal.render(Sweep("case.py", (result,)))
    assert "the kernel is wrong, or that check" in text and "passlab fix" not in text
    assert not result.is_compiler_bug


def test_only_a_passing_check_clears_a_failing_one(cells, run):
    ran = cells("double", warps=[4])
    (failure,) = run(ran, by_warps({}), [script_run(ran, ran, failed_check=FAILED)])
    (replayed,), (checked,) = run(ran, by_warps({})), run(ran, by_warps({}), [script_run(ran, ran)])
    assert replayed.verified and not replayed.clears(failure) and checked.clears(failure)


def test_a_cell_that_is_known_to_be_wrong_explains_a_failing_check(cells, run):
    _, opaque = ran = cells("double", "opaque", warps=[4])
    failed = script_run(ran, [opaque], failed_check=FAILED)
    double, opaque = run(ran, lambda job: WRONG if job.binary.name == "double" else RIGHT, [failed])
    assert (double.guilty, verdicts([double, opaque])) == (LOWERING, [CONVICTED, UNJUDGED])


def test_a_fault_in_the_script_counts_and_one_only_apart_from_it_does_not(cells, run):
    (double,) = ran = cells("double", warps=[4])
    in_script = ScriptFault(double.cell.key, double.cell.launch.calls[0], FAULT.fault)
    assert verdicts(run(ran, by_warps({}), [script_run([], fault=in_script)])) == [FAULTED]
    (apart,) = run(ran, lambda job: FAULT, [script_run(ran)])
    assert (apart.status, apart.verified, apart.ran) == (OK, None, True)


def test_a_bundle_forgets_what_another_gpu_showed(cells, run):
    for result in run(cells("double"), by_warps({1: WRONG, 2: FAULT})):
        again = before_running(result)
        assert (again.status, again.ran, again.verified, again.checked_through) == (OK, False, None, None)


# Each call, and what its inputs are worth.


def test_a_run_counts_only_on_inputs_that_could_show_a_fault(lab, tmp_path):
    body = """
        zeros, ones, data = (make(256, device="cuda") for make in (torch.zeros, torch.ones, torch.randn))
        launch(zeros, "zeros")
        launch(ones, "ones")
        launch(ones, "writes twos")
        launch(zeros, "wrong after a warm-up"), launch(data, "wrong after a warm-up")
    """

    def script(job):
        tag = next(each.constant for each in job.parameters if each.name == "TAG")
        if tag == "'writes twos'":
            return Replayed((job.call.buffers[0].blob, lab.blobs.put(np.full(256, 2, "float32").tobytes())))
        return WRONG if "wrong" in tag and any(lab.blobs.get(job.call.buffers[0].blob)) else RIGHT

    sweeper = climbed(lab, write(tmp_path, body), runner=ScriptedRunner(lab, script))
    sweeper.finish()
    _, ones, twos, _ = results = sweeper.sweep().results
    assert verdicts(results) == [UNJUDGED, VERIFIED, UNJUDGED, CONVICTED]
    assert ones.reason.varied and twos.reason.differs_when_varied


def test_a_launch_that_cuda_refuses_is_rejected(cells, run):
    (result,) = run(cells("double", warps=[4]), lambda job: Replayed(not_run=InvalidLaunch("too many blocks")))
    assert (result.status, result.verified, result.quote) == (Status.REJECTED, None, "too many blocks")


def test_a_bundle_does_not_choose_the_program_that_assembles(cells, run, tmp_path):
    program = tmp_path / "ptxas"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    stored = with_binary(*cells("double", warps=[4]), ptxas_path=str(program))
    assert verdicts(run([before_running(stored)], lambda job: WRONG)) == [CONVICTED]
    assert not (tmp_path / "ran").exists()
