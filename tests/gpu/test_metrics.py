"""Registers, spills and times against the GPU's own."""

import json
import subprocess
import sys

import pytest
from support import DATA, IMPORTS, KERNELS, passlab, repro, write

pytestmark = pytest.mark.gpu
REPORTS = """
import json, runpy, sys
from triton.compiler import CompiledKernel

seen, load = {}, CompiledKernel._init_handles
def noting(self):
    load(self)
    seen[self.hash] = self.name, self.metadata.num_warps, self.n_regs, self.n_spills
CompiledKernel._init_handles = noting
sys.argv = sys.argv[1:]
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    print("\\n" + json.dumps(list(seen.values())))
"""
CALLS = """
@triton.jit(noinline=True)
def far(x, n):
    i = tl.arange(0, 8192)
    tl.store(x + i * n, tl.sin(tl.load(x + i * n)))

@triton.jit
def near(x, n):
    far(x, n)
    tl.store(x, tl.cos(tl.load(x + 1)))

for warps in (1, 4):
    near[(1,)](torch.zeros(32768, device="cuda"), 3, num_warps=warps)
"""


@pytest.mark.parametrize(
    "script",
    [
        DATA / "metrics/spills.py",
        DATA / "right_kernels.py",
        DATA / "specialised_tma_matmul.py",
        KERNELS / "chunked_linear_attention.py",
        None,
    ],
    ids=lambda each: each.stem if each else "calls",
)
def test_registers_and_spills_are_tritons(script, tmp_path):
    script = script or write(tmp_path, CALLS, IMPORTS)
    printed = subprocess.run([sys.executable, "-c", REPORTS, script], capture_output=True, text=True).stdout
    theirs = {(name, *usage) for name, _, *usage in json.loads(printed.splitlines()[-1])}
    ours = {
        (row["kernel"], row["metrics"]["registers"], row["metrics"]["spills"])
        for row in repro(script).rows
        if row["metrics"]
    }
    print(len(theirs), "kernels")
    assert theirs and theirs <= ours


def test_both_sides_are_timed_as_triton_times_them(tmp_path):
    body = """
        import sys

        @triton.jit
        def waves(x, y):
            i = tl.program_id(0) * 16384 + tl.arange(0, 16384)
            v = tl.load(x + i)
            for _ in range(20):
                v = tl.exp2(-v * v)
            tl.store(y + i, v)

        x = torch.rand(16384 * 8, device="cuda")
        y = torch.empty_like(x)
        waves[(8,)](x, y)
        for warps in map(int, sys.argv[1:]):
            print(1000 * triton.testing.do_bench(lambda: waves[(8,)](x, y, num_warps=warps), return_mode="median"))
    """
    script = write(tmp_path, body, IMPORTS)
    ran = passlab("diff", script, "--arch", "sm_90", "--warps", "16,1", "--fail-on", "time", "--json", "-")
    (pair,) = ran.json["pairs"]
    theirs = list(map(float, subprocess.check_output([sys.executable, script, "16", "1"]).split()))
    print(pair, theirs)
    assert [each["microseconds"] for each in pair["times"]] == pytest.approx(theirs, rel=0.25)
    assert ran.status == 1 and ran.json["changes"][0]["aspect"] == "time" and not pair["times"][0]["on_zeros"]
