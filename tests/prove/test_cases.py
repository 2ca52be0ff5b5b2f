"""The cases of `layout prove`, and the judge of one case."""

import contextlib
import dataclasses
import math
import re

import numpy as np
import pytest
from support import NEW, OLD, THOROUGH

from passlab.generate.dice import Dice
from passlab.generate.lowerings import values
from passlab.generate.lowerings.cases import ELEMENTS, family, layouts_of, shape_of, with_layouts
from passlab.generate.lowerings.drawing import draw
from passlab.generate.lowerings.simpler import ingredients, simpler, size
from passlab.generate.lowerings.support import is_supported
from passlab.generate.lowerings.ttgir import kernel_text
from passlab.judge import layout_case
from passlab.judge.ladder import judge_only_launch
from passlab.judge.layout_case import CaseJudge, fate_of
from passlab.judge.options import JudgeOptions
from passlab.layout import Blocked, Linear, Mma, NvmmaShared, parse_encoding
from passlab.layout.spelling import attribute
from passlab.model.cell import version_tuple
from passlab.model.jobs import CompileJob
from passlab.model.problems import BreaksDefinition
from passlab.model.proof import Combine, LayoutCase, LayoutOp
from passlab.model.status import Status
from passlab.model.target import SM_80, SM_90
from passlab.session.ir_file import own_ir
from passlab.session.session import open_session
from passlab.toolchain import releases
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Lab
from passlab.workflows.prove.stated import stated_case

RELEASES = releases.ALL if THOROUGH else (OLD, NEW)


def case(op, element, shape, warps=4, arch=SM_90, more=None, **layouts):
    return with_layouts(LayoutCase(op, arch, warps, element, shape, {}, **more or {}), layouts)


ROWS = Blocked([1, 8], [4, 8], [4, 1], [1, 0])
HELD_BY_ALL_WARPS = case(
    LayoutOp.CONVERT, "i32", (32,), source=Blocked([2], [32], [4], [0]), result=Blocked([1], [32], [4], [0])
)
ACCUMULATOR_TO_SHARED = case(
    LayoutOp.STORE, "f16", (128, 128), source=Mma(3, [4, 1], [16, 128, 16]), shared=NvmmaShared(128, 16), result=ROWS
)


@pytest.fixture(scope="module")
def judge_on():
    with Lab() as lab, contextlib.ExitStack() as judges:

        def make(release):
            host = lab.host(releases.resolve([release])[0], torch=False)
            return judges.enter_context(contextlib.closing(CaseJudge(lab, host)))

        yield make


def drawn(release, count, ops=()):
    return [draw(Dice([seed]), version_tuple(release)[:2], SM_90, (), ops) for seed in range(count)]


@pytest.mark.quick
@pytest.mark.parametrize("bits", [1, 8, 16, 32, 64])
@pytest.mark.parametrize("shape", [(1,), (2, 4), (64, 64)])
def test_each_bit_spells_a_code_of_its_own_that_no_constant_has(shape, bits):
    runs = values.index_codes(shape, bits).reshape(-1, math.prod(shape), 1)
    spelled = (runs >> np.arange(bits, dtype=runs.dtype) & 1).reshape(len(runs), -1).T
    assert len({*map(bytes, spelled)}) == math.prod(shape) * bits
    assert spelled.any(axis=1).all() and not spelled.all(axis=1).any()


@pytest.mark.quick
def test_the_cases_reach_every_op_width_and_family_and_each_release_reads_them_alike():
    cases = drawn(NEW, 300)
    assert {each.op for each in cases} == set(LayoutOp) and {each.element for each in cases} == set(ELEMENTS)
    assert {each.ctas for each in cases} == {1, 2, 4}
    assert {family(layout) for each in cases for layout in layouts_of(each).values()} >= {
        *("blocked", "linear", "mma v2", "mma v3", "slice of blocked", "slice of mma v2", "swizzled", "nvmma"),
        *("left operand of mma v2", "right operand of mma v2", "left operand of mma v3", "transposed nvmma"),
    }
    for each in drawn(OLD, 100):
        for role, layout in layouts_of(each).items():
            old, shape = parse_encoding(attribute(layout, (3, 2))), shape_of(each, role)
            assert old.to_linear(shape) == layout.to_linear(shape)


@pytest.mark.quick
def test_shrinking_can_take_out_every_ingredient():
    for each in drawn(NEW, 40, [LayoutOp.CONVERT, LayoutOp.LOAD, LayoutOp.REDUCE, LayoutOp.SCAN, LayoutOp.GATHER]):
        while smaller := [other for other in simpler(each) if size(other) < size(each) and is_supported(other, (3, 9))]:
            each = smaller[0]
        assert not ingredients(each) and (math.prod(each.shape), each.warps) == (1, 1)


@pytest.mark.parametrize("release", RELEASES)
def test_the_definitions_agree_with_the_reference_evaluator(judge_on, release):
    """The ladder has other values, and takes what is right from the IR."""
    judge, ops = judge_on(release), [op for op in LayoutOp if op is not LayoutOp.GATHER or release >= "3.3"]
    cases = [each for op in ops for each in drawn(release, 8 if THOROUGH else 1, [op])]
    accepted = 0
    for each in cases:
        alone = judge.judge(each)
        subject = own_ir(stated_case(each, judge.host.release), ())
        with open_session(judge.lab, judge.host, subject, each.arch, fill=True) as session:
            ladder = judge_only_launch(session, JudgeOptions(emulate=True, explain=False))
        accepted += alone.status is not Status.REJECTED
        if alone.status is not Status.REJECTED and alone.message != BreaksDefinition(
            0, getattr(alone.message, "total", 0)
        ):
            assert ladder.status is alone.status, each
    assert accepted >= 0.7 * len(cases)


def test_a_known_miscompile_is_wrong_on_its_release_and_proved_on_a_later_one(judge_on):
    wrong = judge_on(OLD).judge(ACCUMULATOR_TO_SHARED)
    assert (wrong.status, wrong.message) == (Status.WRONG_RESULT, BreaksDefinition(2 * 64 * 64, 128 * 128))
    assert fate_of(ACCUMULATOR_TO_SHARED, judge_on(NEW).judge(ACCUMULATOR_TO_SHARED)) == "proved"


def spoiled(assembly):
    """Has inline assembly work on the result of a conversion."""

    def text(*arguments):
        lines = kernel_text(*arguments).split("\n")
        at = next(at for at, line in enumerate(lines) if ".convert_layout" in line)
        name, kind = lines[at].split()[0], lines[at].rpartition("-> ")[2]
        details = '{constraints = "=r,r", packed_element = 1 : i32, pure = true}'
        spoil = f'{name} = tt.elementwise_inline_asm "{assembly}" {details} %right : {kind} -> {kind}'
        lines[at] = f"{lines[at].replace(name, '%right', 1)}\n{spoil}"
        return "\n".join(lines)

    return text


@pytest.mark.parametrize("release", RELEASES)
def test_one_wrong_bit_and_one_wrong_copy_each_show(judge_on, monkeypatch, release):
    judge = judge_on(release)
    assert fate_of(HELD_BY_ALL_WARPS, judge.judge(HELD_BY_ALL_WARPS)) == "proved"
    monkeypatch.setattr(layout_case, "kernel_text", spoiled("and.b32 $0, $1, 0xbfffffff;"))
    assert judge.judge(HELD_BY_ALL_WARPS).message == BreaksDefinition(32, 32)
    in_thread_70 = "{ .reg .u32 t; .reg .pred p; mov.u32 t, %tid.x; setp.eq.u32 p, t, 70; selp.b32 $0, 0, $1, p; }"
    monkeypatch.setattr(layout_case, "kernel_text", spoiled(in_thread_70))
    assert judge.judge(HELD_BY_ALL_WARPS).message == BreaksDefinition(0, 32)


def test_what_computes_is_only_tested_and_what_a_release_lacks_is_rejected(judge_on):
    total = case(LayoutOp.REDUCE, "f32", (16, 64), arch=SM_80, more={"combine": Combine.SUM}, source=ROWS)
    assert fate_of(total, judge_on(OLD).judge(total)) == "tested"
    assert (
        fate_of(total, dataclasses.replace(judge_on(OLD).compile(total, False), status=Status.TIMEOUT)) == "undecided"
    )
    lanes = tuple((1 << bit,) for bit in range(5))
    linear = Linear({"register": (), "lane": lanes, "warp": ((0,), (0,)), "block": ()})
    unknown = with_layouts(HELD_BY_ALL_WARPS, {**layouts_of(HELD_BY_ALL_WARPS), "source": linear})
    assert judge_on(OLD).judge(unknown).status is Status.REJECTED and judge_on(NEW).judge(unknown).verified


@pytest.mark.parametrize("release", RELEASES)
def test_a_cluster_is_launched_as_one_and_libdevice_would_change_nothing(judge_on, release):
    halves = Blocked([1], [32], [4], [0], ((1,),))
    split = dataclasses.replace(case(LayoutOp.CONVERT, "f32", (64,), source=halves, result=halves), ctas=2)
    judge = judge_on(release)
    assert judge.judge(split).verified
    binary, blobs = judge.compile(split, checks_copies=True).binary, judge.lab.blobs
    ir, options = blobs.put(kernel_text(split, version_tuple(release)[:2], True)), {"num_warps": 4, "num_ctas": 2}
    usual = CompileJob(
        SM_90,
        ir=ir,
        first_stage="llir",
        last_stage="ptx",
        options=options,
        environment={"TRITON_DISABLE_LINE_INFO": "1"},
    )

    def code(ptx):
        return re.sub(r"//.*", "", blobs.text(ptx).partition(".file")[0])

    assert binary.cluster == (2, 1, 1) and code(binary.ptx) == code(
        attempt(judge.lab, judge.host.process, usual).binary.ptx
    )
