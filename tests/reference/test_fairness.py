"""No right execution is blamed, and no wrong one hides: on generated programs, and on chosen ones."""

import collections
import dataclasses

import float_programs
import ml_dtypes
import numpy as np
import pytest
from support import IMPORTS, repro, write

from passlab.model.doubts import Liberty, Permitted, RaggedStore, SensitiveToRounding
from passlab.reference.compare import elements
from passlab.reference.evaluate import evaluate
from passlab.reference.numbers import Undecidable
from passlab.reference.traits import tolerances_by_buffer
from passlab.reference.verdict import difference

pytestmark = pytest.mark.xdist_group("fairness")
RIGHT, WRONG = "right", "wrong"


def result(reference, name):
    tensor = reference.task.call.tensors[name]
    return elements(reference.contents(tensor.buffer), tensor).copy()


def judged(reference, **outputs):
    """The verdict on a run that agrees with the reference but for those outputs."""
    tensors = reference.task.call.tensors
    given = {tensors[name].buffer: np.asarray(each, result(reference, name).dtype) for name, each in outputs.items()}
    try:
        found = difference(reference, lambda at: given[at].tobytes() if at in given else reference.contents(at))
    except Undecidable as error:
        return error.doubt
    return WRONG if found else RIGHT


def with_inputs(reference, inputs):
    task = reference.task
    blobs = {task.call.buffers[task.call.tensors[name].buffer].blob: each.tobytes() for name, each in inputs.items()}
    return evaluate(dataclasses.replace(task, read=lambda blob: blobs.get(blob) or task.read(blob)))


GENERATED = """
@triton.jit
def k{number}(A, B, C, out, scaled, counted):
    i = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    a, b, c = tl.load(A + i), tl.load(B + i), tl.load(C + i)
    tl.store(out + i, {expression})
    tl.store(scaled + i, a * 0.3)
    tl.store(counted + i, i * 3)
k{number}[(1,)](*(torch.randn(256).cuda() for _ in range(5)), torch.zeros(256).int().cuda())
"""


@pytest.mark.parametrize(("programs", "trials"), [(20, 8), pytest.param(150, 8, marks=pytest.mark.slow)])
def test_generated_programs(references_of, programs, trials):
    dice = np.random.default_rng(programs)
    trees = [float_programs.program(dice, depth=3) for _ in range(programs)]
    kernels = [GENERATED.format(number=at, expression=float_programs.source(tree)) for at, tree in enumerate(trees)]
    references, honest, shifted = references_of("".join(kernels)), collections.Counter(), collections.Counter()
    for number, tree in enumerate(trees):
        for _ in range(trials):
            inputs = {name: float_programs.tile(dice) for name in "abc"}
            reference = with_inputs(references[f"k{number}"][0], {name.upper(): each for name, each in inputs.items()})
            with np.errstate(all="ignore"):
                out = float_programs.execute(tree, inputs, dice)
            verdict = judged(reference, out=out)
            assert verdict != WRONG, float_programs.source(tree)
            honest[verdict == RIGHT] += 1

            # Whatever `out` is, and however large the other elements are, one wrong element is found.
            scaled, counted = result(reference, "scaled"), result(reference, "counted")
            at = dice.choice(np.flatnonzero(scaled))
            scaled[at] *= 1 + 2**-19
            counted[at] += 1
            assert judged(reference, out=out, scaled=scaled) == judged(reference, out=out, counted=counted) == WRONG

            if not np.allclose(moved := np.roll(out, 17), out, rtol=0.5, atol=1e-30, equal_nan=True):
                verdict = judged(reference, out=moved)
                shifted[verdict if verdict in (RIGHT, WRONG) else None] += 1
    print(f"right executions verified: {dict(honest)}; shifted outputs: {dict(shifted)}")
    assert honest[True] > 0.7 * honest.total() and shifted[WRONG] > 0.9 * shifted.total() and not shifted[RIGHT]


CHOSEN = """
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor
torch.manual_seed(0)
NAN = float("nan")

@triton.jit
def layers(x, out):
    i = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    w = tl.load(x + i)
    h = w
    for _ in range(8):
        h = tl.dot(h, w) * 0.125
    tl.store(out + i, h)
layers[(1,)](torch.randn(4096).cuda(), torch.zeros(4096).cuda())

@triton.jit
def near_a_pole(x, out):
    tl.store(out + tl.arange(0, 256), 1 / tl.sum(tl.load(x + tl.arange(0, 4)), 0))
near_a_pole[(1,)](torch.tensor([1e8, -1e8, 1, 1]).cuda(), torch.zeros(256).cuda())

@triton.jit
def ragged(out):
    out.store([0, 0], tl.full([2, 8], 1, tl.int32))
ragged[(1,)](TensorDescriptor.from_tensor(torch.zeros(2, 12).int().cuda()[:, :6], [2, 8]))

@triton.jit
def put(to, value):
    tl.store(to + tl.arange(0, 16), value)

@triton.jit
def several(x, small, single, whole, through_memory):
    a = tl.load(x + tl.arange(0, 16))
    low, high = a, a
    for _ in range(3):
        low, high = (low * 0.3).to(tl.float8e4nv).to(tl.float32), high * 0.3
    tl.store(small + tl.arange(0, 16), low)
    put(single, high)
    tl.store(whole + tl.arange(0, 16), tl.arange(0, 16))
    tl.store(through_memory + tl.arange(0, 16), tl.load(small + tl.arange(0, 16)))
several[(1,)](*(torch.randn(16).cuda() for _ in range(3)), torch.zeros(16).int().cuda(), torch.zeros(16).cuda())

@triton.jit
def atomic_total(x, out):
    tl.atomic_add(out, tl.load(x + tl.program_id(0)))
atomic_total[(3,)](torch.tensor([1e8, -1e8, 1]).cuda(), torch.zeros(1).cuda())

@triton.jit
def dropped(x, out):
    tl.load(x + 100) * 2 + 1
    tl.store(out, tl.sum(tl.reshape(tl.load(x + tl.arange(0, 64)), (8, 8), can_reorder=True), 0).sum(0))
dropped[(1,)](torch.randn(64).cuda(), torch.zeros(1).cuda())
"""
ELEMENTWISE = """
@triton.jit
def k{number}(x, out):
    a = tl.load(x + tl.arange(0, 4))
    tl.store(out + tl.arange(0, 4), {expression})
k{number}[(1,)](torch.tensor([{inputs}]).cuda(), torch.zeros(4, dtype=torch.float64).cuda())
"""
CLAMP, E5M2 = "tl.clamp(a, -2.0, 2.0)", "a.to(tl.float8e5).to(tl.float32)"
HALF_PRODUCT = "a.to(tl.float16) * 4 - 40000"
# An expression, its inputs, what a run gives for the first of them, and the verdict.
CASES = [
    (CLAMP, "NAN, 1, 3, 4", 2, Liberty.CLAMP),
    (CLAMP, "1.5, NAN, 3, 4", 1.500001, WRONG),
    ("tl.clamp(a, -2.0, 2.0, tl.PropagateNan.ALL)", "NAN, 1, 3, 4", 2, WRONG),
    ("tl.maximum(a, 1.0)", "NAN, 1, 3, 4", np.nan, WRONG),
    ("libdevice.fast_logf(a)", "1.0, 1.0001, 1.0002, 1.0003", 2e-7, Liberty.FAST_FUNCTION),
    ("libdevice.fast_logf(a)", "1.0, 1.0001, 1.0002, 1.0003", 1e-5, WRONG),
    ("tl.log(a)", "1.0, 1.0001, 1.0002, 1.0003", 2e-7, WRONG),
    ("tl.ceil(a)", "1e-40, 1, 2, 3", 0, Liberty.SUBNORMAL),
    ("tl.ceil(a)", "1e-37, 1, 2, 3", 0, WRONG),
    ("a / 3", "1.0, 2, 3, 4", 0.33333339, RIGHT),
    ("tl.div_rn(a, 3.0)", "1.0, 2, 3, 4", np.float32(0.3333333), WRONG),
    ("libdevice.div_rz(a, 1e-9)", "1e30, 1, 2, 3", 3.4028235e38, SensitiveToRounding("out")),
    ("a % 0.1", "1.0, 2, 3, 4", -1.4901161e-08, WRONG),
    (E5M2, "0.203125, 1, 2, 3", 0.21875, WRONG),
    (E5M2, "1e5, 1, 2, 3", np.inf, Liberty.SATURATION),
    ("a.to(tl.bfloat16)", "2**24 + 2**16 + 1, 1, 2, 3", 2**24 + 2**17, RIGHT),
    ("a.to(tl.bfloat16)", "2**24 + 2**16 + 1, 1, 2, 3", 2**24, WRONG),
    (HALF_PRODUCT, "20000.0, 1, 2, 3", 40000, Liberty.OVERFLOW),
    ("a.to(tl.int32, bitcast=True)", "NAN, 1, 2, 3", 2**31 - 1, Liberty.NAN_BITS),
    ("tl.argmax(a, 0)", "1, NAN, 2, 0", 1, Liberty.ORDER),
    ("tl.argmax(a, 0)", "1.0, 2, 2, 0", 2, WRONG),
    ("tl.sum(a, 0) - 1", "1e8, -1e8, 1, 1", -1, SensitiveToRounding("out")),
    ("tl.sum(a, 0) - 1", "1e8, -1e8, 1, 1", 1000, WRONG),
    ("1 / (tl.sum(a, 0) * 1e-12).to(tl.float16)", "1e8, -1e8, 1, 1", -np.inf, SensitiveToRounding("out")),
]


@pytest.fixture(scope="module")
def chosen(references_of):
    kernels = [ELEMENTWISE.format(number=at, expression=case[0], inputs=case[1]) for at, case in enumerate(CASES)]
    return {name: calls[0] for name, calls in references_of(CHOSEN + "".join(kernels)).items()}


@pytest.mark.parametrize("number", range(len(CASES)), ids=[f"{case[0]} is {case[2]}" for case in CASES])
def test_what_a_definition_allows(chosen, number):
    reference, (*_, first, verdict) = chosen[f"k{number}"], CASES[number]
    out = [first, *result(reference, "out")[1:]]
    assert judged(reference, out=out) == (Permitted("out", verdict) if isinstance(verdict, Liberty) else verdict)


def test_a_long_chain_of_dots_is_still_judged(chosen):
    reference = chosen["layers"]
    out = result(reference, "out")
    assert np.median(reference.slack_of(reference.task.call.tensors["out"])) > np.abs(out).max()
    assert (judged(reference, out=out * 1.001), judged(reference, out=np.roll(out, 1))) == (RIGHT, WRONG)


def test_noise_convicts_nothing_near_a_pole(chosen):
    reference = chosen["near_a_pole"]
    assert judged(reference, out=np.full(256, np.inf)) == SensitiveToRounding("out")


def test_a_tma_store_may_fill_its_last_chunk_and_no_more(chosen):
    def rows(length):
        return np.tile(np.arange(12) < length, 2)

    verdicts = [judged(chosen["ragged"], out=rows(length)) for length in (5, 6, 8, 9)]
    assert verdicts == [WRONG, RIGHT, RaggedStore("out"), WRONG]


def test_each_output_has_its_own_tolerance(chosen):
    reference = chosen["several"]
    task = reference.task
    assert [reference.precision_of(at).coarsest for at in range(5)] == [None, "f8E4M3FN", "f32", None, "f8E4M3FN"]
    assert tolerances_by_buffer(task.module, task.launch, task.call) == {1: 0.25, 2: 1e-4, 3: 0, 4: 0.25}
    small = result(reference, "small")
    next_value = (small.astype(ml_dtypes.float8_e4m3fn).view(np.uint8) + 1).view(ml_dtypes.float8_e4m3fn)
    assert judged(reference, small=next_value) == WRONG  # Only a value near a tie may round the other way.


def test_atomics_may_add_in_any_order(chosen):
    verdicts = [judged(chosen["atomic_total"], out=[total]) for total in (1, 0, 1000)]
    assert verdicts == [RIGHT, SensitiveToRounding("out"), WRONG]


def test_a_dropped_load_and_a_reordered_sum_are_no_obstacle(chosen):
    total = result(chosen["dropped"], "x").sum()
    assert judged(chosen["dropped"], out=[total]) == RIGHT


PASSES = """
from triton.tools.tensor_descriptor import TensorDescriptor
torch.manual_seed(0)

@triton.jit
def beside_fp8(x, out, small, steps):
    i, best = tl.arange(0, 16), tl.zeros([16], tl.float32)
    for step in range(steps):
        best = tl.maximum(best, tl.sum(tl.load(x + step * 4096 + i[:, None] * 256 + tl.arange(0, 256)[None, :]), 1))
    tl.store(out + i, best)
    tl.store(small + i, (tl.load(x + i) * 0.3).to(tl.float8e4nv))
beside_fp8[(1,)](torch.rand(4, 4096).cuda(), torch.zeros(16).cuda(), torch.zeros(16).to(torch.float8_e4m3fn).cuda(), 4)

@triton.jit
def product(a, b, c, PRECISION: tl.constexpr, TOTAL: tl.constexpr):
    i = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    tl.store(c + i, tl.dot(tl.load(a + i), tl.load(b + i), input_precision=PRECISION, out_dtype=TOTAL) + tl.load(c + i))
product[(1,)](*(torch.randint(-400, 400, (1024,)).float().cuda() for _ in range(3)), "bf16x3", tl.float32)
product[(1,)](*(torch.full((1024,), each).half().cuda() for each in (64, 32, -32768)), None, tl.float16)

@triton.jit
def ragged(out):
    out.store([0, 0], tl.full([32, 64], 1, tl.int32))
ragged[(1,)](TensorDescriptor.from_tensor(torch.zeros(32, 64).int().cuda()[:, :61], [32, 64]))
"""


def test_passes_are_blamed_only_for_what_they_may_not_do(tmp_path):
    hidden, split, folded, ragged = repro(write(tmp_path, PASSES, IMPORTS), "--verify", "--triton", "3.6.0").rows
    assert (hidden["status"], hidden["pass"]) == ("wrong_result", "tritongpu-optimize-thread-locality")
    assert split["verified"] and "bf16x3" in split["reason"]
    assert (folded["status"], folded["verified"]) == ("ok", None) and "overflows" in folded["reason"]
    assert (ragged["status"], ragged["verified"]) == ("ok", None) and "16-byte chunk" in ragged["reason"]
