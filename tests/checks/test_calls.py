"""Every call is judged by its own arguments and history, and only if passlab made up none of them."""

import signal
import subprocess
import time

import pytest
from support import IMPORTS, NEW, OLD, PASSLAB, passlab, write

HISTORY = """
BIG = torch.empty(1 << 33, dtype=torch.int8, device="cuda")

@triton.jit(do_not_specialize=["step"])
def decode(x, step, stride):
    tl.store(x + step * stride, 0)

for step in [*range(100), 2048, *range(100, 200)]:
    decode[(1,)](BIG, step, 1 << 20)

@triton.jit
def fill(index):
    tl.store(index, 40000)

@triton.jit
def gather(x, index):
    tl.store(x + tl.load(index) * 65536, 0)

index = torch.zeros(1, dtype=torch.int32, device="cuda")
gather[(1,)](BIG, index)
fill[(1,)](index)
gather[(1,)](BIG, index)

@triton.jit
def looks_safe(x, row):
    tl.store(x + row * 65536, 0)

@triton.jit
def looks_wrong(x, row):
    tl.store(x + row * 65536, 0)

@triton.jit
def looks_idle(x):
    tl.store(x, 0)

row = index.item()
looks_safe[(1,)](BIG, row)
looks_wrong[(1,)](BIG, 40000 - row)
looks_idle[(row,)](BIG)
"""
OPTIONS = """
from triton.language.extra.cuda import num_warps as warps

BIG = torch.empty(1 << 33, dtype=torch.int8, device="cuda")

@triton.jit
def asks(x, stride):
    tl.store(x + tl.program_id(0) * warps() * stride, 0)

@triton.jit
def constant(x, stride, num_stages: tl.constexpr):
    tl.store(x + tl.program_id(0) * num_stages * stride, 0)

@triton.jit
def argument(x, stride, num_warps):
    tl.store(x + tl.program_id(0) * num_warps * stride, 0)

@triton.autotune([triton.Config({}, num_warps=count) for count in (4, 8)], key=[])
@triton.jit
def tuned(x, stride):
    tl.store(x + tl.program_id(0) * warps() * stride, 0)

asks[(4096,)](BIG, 1 << 17, num_warps=4)
constant[(4096,)](BIG, 1 << 17, num_stages=4)
argument[(4096,)](BIG, 1 << 17, num_warps=4)
tuned[(4096,)](BIG, 1 << 17)
"""
# The solver gives up on each call.
HARD = """
@triton.jit(do_not_specialize=["n"])
def cubes(x, n):
    a, b, c = tl.program_id(0).to(tl.int64) + 1, tl.program_id(1).to(tl.int64) + 1, tl.program_id(2).to(tl.int64) + 1
    tl.store(x + tl.program_id(0) * n, 0, mask=a * a * a + b * b * b == c * c * c)

x = torch.empty(1 << 33, dtype=torch.int8, device="cuda")
for n in range(200):
    cubes[(60000, 60000, 60000)](x, (1 << 20) + n)
"""


def check(script, *arguments, release=NEW):
    return passlab("check", script, "--triton", release, "--arch", "sm_90", "--json", "-", *arguments)


def test_each_call_has_its_own_answer(tmp_path):
    report = check(write(tmp_path, HISTORY, IMPORTS)).json
    assert [(each["kernel"], each["witness"]["operands"]) for each in report["findings"]] == [
        ("decode", [2048, 1 << 20])
    ]
    reasons = {}
    for each in report["undecided"]:
        reasons[each["kernel"]] = reasons.get(each["kernel"], "") + each["reason"]
    assert reasons.keys() == {None, "gather", "looks_safe", "looks_wrong", "looks_idle"} and report["partial"]
    assert "which a kernel may write" in reasons["gather"]
    assert all("was not computed" in reasons[name] for name in (None, "looks_safe", "looks_wrong", "looks_idle"))
    assert [name for name, reason in reasons.items() if "would be a finding" in reason] == ["looks_wrong"]
    assert report["accesses"] == {"safe": 2, "undecided": 4, "overflows": 1}


@pytest.mark.parametrize("release", [NEW, pytest.param(OLD, marks=pytest.mark.slow)])
def test_a_kernel_that_reads_its_options_is_checked_with_each(tmp_path, release):
    script = write(tmp_path, OPTIONS, IMPORTS)
    assert [each["kernel"] for each in check(script, release=release).json["findings"]] == ["tuned"]
    report = check(script, "--warps", "8", "--stages", "5", release=release).json
    assert [each["kernel"] for each in report["findings"]] == ["asks", "constant", "argument", "tuned"]
    assert sum("was changed too" in note for note in report["notes"]) == 2


def test_ctrl_c_ends_the_analysis(tmp_path):
    command = [*PASSLAB, "check", write(tmp_path, HARD, IMPORTS), "--triton", NEW, "--arch", "sm_90", "--verbose"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "cubes" in line)
        time.sleep(2)
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert process.wait(5) == 2 and "interrupted" in process.stderr.read()


@pytest.mark.slow
def test_calls_past_the_budget_are_undecided(tmp_path):
    ran = check(write(tmp_path, HARD, IMPORTS), "--strict")
    assert any("of its 200 calls were not analysed" in each["reason"] for each in ran.json["undecided"])
    assert (ran.status, ran.json["accesses"]["safe"]) == (2, 0)
