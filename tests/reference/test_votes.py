"""A vote among binaries is as fair as the reference. A scripted runner stands for the GPU."""

from scripted import ScriptedRunner, Writes, by_warps
from support import IMPORTS, write

from passlab.judge.ladder import Ladder
from passlab.judge.options import JudgeOptions
from passlab.judge.sweep import Sweeper
from passlab.model.status import Status
from passlab.model.target import SM_90
from passlab.session.load import load
from passlab.toolchain.lab import Lab
from passlab.workflows.options import make_axes

KERNELS = """
@triton.jit
def beside_fp8(src, dst, small):
    i = tl.arange(0, 256)
    x = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [tl.load(src + i)], tl.float32, True, 1)
    tl.store(dst + i, 2 * x)
    tl.store(small + i, (0.3 * x).to(tl.float8e4nv))

@triton.jit
def clamps_nan(src, dst):
    i = tl.arange(0, 256)
    x = tl.load(src + i)
    tl.store(dst + i, 2 * tl.where(i == 0, tl.clamp(x * float("nan"), 1.0, 9.0), x))

@triton.jit
def divides_by_zero(src, dst):
    i = tl.arange(0, 256)
    tl.store(dst + i, 2 * tl.load(src + i) + 0.5 * (tl.num_programs(0) // i))

source = torch.linspace(1, 2, 256).cuda()
beside_fp8[(1,)](source, torch.zeros(256).cuda(), torch.zeros(256).to(torch.float8_e4m3fn).cuda())
clamps_nan[(1,)](source, torch.zeros(256).cuda())
divides_by_zero[(1,)](source, torch.zeros(256).cuda())
"""


def test_binaries_that_differ_are_wrong_only_where_the_output_has_one_answer(tmp_path):
    with Lab() as lab:
        script, options = load(str(write(tmp_path, KERNELS, IMPORTS))), JudgeOptions(verify=True, save_to=lab.scratch)
        sweeper = Sweeper(lab, script, make_axes([], [SM_90], [1, 8]), options, None)
        sweeper.climb()
        ladder = Ladder(lab, JudgeOptions(run=True), ScriptedRunner(lab, by_warps({8: Writes(error=0.1, count=1)})))
        ladder.results.update({each.cell.key: each for each in sweeper.sweep().results})
        ladder.finish()
    odd = [each for each in ladder.results.values() if each.cell.num_warps == 8 and each.ran]
    assert {each.cell.kernel: (each.status, each.verified) for each in odd} == {
        "beside_fp8": (Status.WRONG_RESULT, False),
        "clamps_nan": (Status.OK, None),
        "divides_by_zero": (Status.OK, None),
    }
