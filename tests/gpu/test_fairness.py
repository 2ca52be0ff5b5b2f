"""The judge beside the hardware. These need a Hopper GPU, and use the installed Triton."""

import pytest
from support import DATA, IMPORTS, repro, write

from passlab.toolchain.releases import installed_version

pytestmark = pytest.mark.gpu
GROUPS = ["norms", "reductions", "quantisation", "half_dots", "single_dots", "chains", "training", "functions"]
GROUPS += ["library", "float_casts", "small_casts", "integer_casts"]
KERNEL = """
@triton.jit
def k{number}(x, out):
    a = tl.load(x + tl.arange(0, 128))
    tl.store(out + tl.arange(0, 128), {expression})
k{number}[(1,)](({inputs}).cuda(), torch.zeros(128).cuda())
"""
START = IMPORTS + "from triton.language.extra import libdevice\ni = torch.arange(128)\n"
WRONG, RIGHT = "wrong_result", "agrees"
# An expression, its inputs, and what is said for sm_80 and for sm_90.
CASES = [
    ("tl.clamp(a, -2.0, 2.0)", "(i - 64.0).where(i > 0, torch.nan)", RIGHT, "not specified for NaN"),
    ("libdevice.fast_logf(a)", "1 + i * 1e-6", "only approximate", "only approximate"),
    ("tl.ceil(a)", "i * 1e-40", "flush subnormal", "flush subnormal"),
    ("a % 0.1", "i.float()", WRONG, WRONG),
    ("a.to(tl.float8e5).to(tl.float16)", "(1 + i / 128).half()", WRONG, RIGHT),
    ("a.to(tl.bfloat16)", "(2**24 + 2**16 + 1 + i * 2**17).int()", WRONG, RIGHT),
    ("libdevice.cbrt(a)", "i * 1e-40", WRONG, WRONG),
]


def run(script, *arguments, arch="sm_80,sm_90"):
    return repro(script, "--verify", *arguments, arch=arch, run=True)


@pytest.mark.parametrize("group", GROUPS)
def test_no_right_kernel_is_blamed(group):
    ran = run(DATA / "right_kernels.py", "--", group, arch="sm_90" if group == "small_casts" else "sm_80,sm_90")
    assert all(row["status"] == "ok" and row["ran"] for row in ran.rows)
    assert any(row["verified"] for row in ran.rows)


@pytest.mark.skipif(installed_version() != "3.6.0", reason="the lowering's faults differ between releases")
def test_a_definition_decides_whether_the_lowering_is_wrong(tmp_path):
    body = "".join(KERNEL.format(number=at, expression=case[0], inputs=case[1]) for at, case in enumerate(CASES))
    said = {
        (row["kernel"], row["arch"]): row["reason"] if row["status"] == "ok" else row["status"]
        for row in run(write(tmp_path, body, START)).rows
    }
    for number, (expression, _, *expected) in enumerate(CASES):
        for arch, words in zip(("sm_80", "sm_90"), expected):
            assert words in said[f"k{number}", arch], (expression, arch)


def test_a_tma_store_past_a_ragged_row_is_not_the_lowerings_fault(tmp_path):
    body = """
        from triton.tools.tensor_descriptor import TensorDescriptor

        @triton.jit
        def ones(out):
            out.store([0, 0], tl.full([32, 64], 1, tl.int32))

        ones[(1,)](TensorDescriptor.from_tensor(torch.zeros(32, 64).int().cuda()[:, :61], [32, 64]))
    """
    by_pointers, by_tma = run(write(tmp_path, body, IMPORTS)).rows
    assert by_pointers["verified"] and (by_tma["status"], by_tma["verified"]) == ("ok", None)
    assert "16-byte chunk" in by_tma["reason"]
