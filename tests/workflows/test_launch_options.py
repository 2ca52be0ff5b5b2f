"""Kernels with a parameter that is named like a launch option, as upstream's softmax tutorial has."""

import pytest
from support import IMPORTS, NEW, OLD, passlab, repro, write

ROWS = """
    @triton.jit
    def rows(x, y, R, C, B: tl.constexpr, num_stages: tl.constexpr):
        c = tl.arange(0, B)
        for r in tl.range(0, R, num_stages=num_stages):
            v = tl.load(x + r * C + c, mask=c < C, other=-1.0)
            tl.store(y + r * C + c, v - tl.max(v, 0), mask=c < C)

    x = torch.randn(40, 80, device="cuda")
    rows[(1,)](x, torch.empty_like(x), 40, 80, B=128, num_stages=2, num_warps=8)
"""


def test_a_cell_is_what_a_launch_with_its_options_gives(tmp_path):
    script = """
        @triton.jit
        def total(out, num_warps: tl.constexpr, num_stages: tl.constexpr):
            tl.static_assert(num_warps + num_stages == 9)

        total[(1,)](torch.zeros(1, device="cuda"), num_warps=4, num_stages=5)
    """
    rows = repro(write(tmp_path, script, IMPORTS), "--warps", "4,8", "--stages", "1,5", "--triton", f"{OLD},{NEW}").rows
    assert [row["status"] for row in rows] == ["rejected", "ok", "ok", "rejected"] * 2
    assert all(str(row["constants"][name]) == str(row[name]) for row in rows for name in ("num_warps", "num_stages"))


@pytest.mark.slow
def test_the_workaround_is_the_one_that_the_script_would_get(tmp_path):
    ran = passlab("fix", write(tmp_path, ROWS, IMPORTS), "--triton", OLD, "--arch", "sm_80")
    assert "use num_stages=1" in ran.out and "takes num_stages as an argument too" in ran.out
    changed = write(tmp_path, ROWS.replace("num_stages=2", "num_stages=1"), IMPORTS)
    assert repro(changed, "--triton", OLD, arch="sm_80").statuses == ["ok"]
