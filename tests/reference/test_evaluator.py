"""The evaluator against torch, through the scripts' own checks; and each way in which it must refuse to judge."""

import pytest
from support import DATA, IMPORTS, KERNELS, NEW, OLD, passlab, repro, write

SOUND = """
torch.manual_seed(1)
close = torch.testing.assert_close

@triton.jit
def integers(a, b, out):
    i = tl.arange(0, 64)
    x, y = tl.load(a + i), tl.load(b + i)
    tl.store(out + i, x * y)
    tl.store(out + 64 + i, x // y + x % y)
    tl.store(out + 128 + i, (x.to(tl.uint32) >> 3).to(tl.int32) ^ (x >> 3))
    tl.store(out + 192 + i, x.to(tl.int8).to(tl.int32) + tl.cumsum(y, 0, reverse=True))
a, b = torch.randint(-2**31, 2**31, (64,)).int().cuda(), torch.randint(1, 999, (64,)).int().cuda()
out = torch.empty(4, 64, dtype=torch.int32, device="cuda")
integers[(1,)](a, b, out)
shifted = ((a.long() & 0xFFFFFFFF) >> 3).int() ^ (a >> 3)
summed = a.to(torch.int8).int() + b.flip(0).cumsum(0).flip(0).int()
assert torch.equal(out, torch.stack([a * b, a.div(b, rounding_mode="trunc") + a.fmod(b), shifted, summed]))

@triton.jit
def narrowing(src, out):
    i = tl.arange(0, 256)
    x = tl.load(src + i)
    tl.store(out + i, x.to(tl.bfloat16).to(tl.float32))
    tl.store(out + 256 + i, x.to(tl.float16).to(tl.float32))
    tl.store(out + 512 + i, x.to(tl.float8e4nv).to(tl.float32))
x, out = torch.randn(256, device="cuda") * 9, torch.empty(3, 256, device="cuda")
narrowing[(1,)](x, out)
assert torch.equal(out, torch.stack([x.to(kind).float() for kind in (torch.bfloat16, torch.half, torch.float8_e4m3fn)]))

@triton.jit
def ragged(src, lengths, total, best, steps):
    row = tl.program_id(0)
    n = tl.load(lengths + row)
    if n == 0:
        return
    i = tl.arange(0, 16)
    sums = tl.zeros([16], tl.float32)
    for start in range(0, n, 16):
        sums += tl.load(src + row * 50 + start + i, mask=start + i < n, other=0.0)
    tl.atomic_add(total + row % 2, tl.sum(sums))
    tl.store(best + row, tl.argmax(tl.load(src + row * 50 + i), 0))
    count = 0
    while n > 1:
        if n % 2 == 0:
            n = n // 2
        else:
            n = n + 1
        count += 1
    tl.store(steps + row, count)
x, lengths = torch.randn(5, 50, device="cuda"), torch.tensor([3, 0, 50, 17, 1], dtype=torch.int32, device="cuda")
total, best, steps = torch.zeros(2, device="cuda"), torch.full_like(lengths, -1), torch.full_like(lengths, -1)
ragged[(5,)](x, lengths, total, best, steps)
rows = (x * (torch.arange(50, device="cuda") < lengths[:, None])).sum(1)
close(total, torch.stack([rows[::2].sum(), rows[1::2].sum()]))
assert best.tolist() == [-1 if n == 0 else row[:16].argmax().item() for n, row in zip(lengths, x)]
assert steps.tolist() == [3, -1, 9, 9, 0]

@triton.jit
def matmul(a, b, c, depth, B: tl.constexpr):
    i, j, k = tl.program_id(0) * B + tl.arange(0, B), tl.program_id(1) * B + tl.arange(0, B), tl.arange(0, 32)
    total = tl.zeros([B, B], tl.float32)
    for at in range(0, depth, 32):
        left = tl.load(a + i[:, None] * depth + at + k[None, :])
        total = tl.dot(left, tl.trans(tl.load(b + j[:, None] * depth + at + k[None, :])), total)
    tl.store(c + i[:, None] * 128 + j[None, :], tl.sigmoid(total))
a, b = torch.randn(2, 128, 160, device="cuda").half()
c = torch.empty(128, 128, device="cuda")
matmul[(2, 2)](a, b, c, 160, 64)
close(c, (a.float() @ b.float().T).sigmoid(), atol=1e-4, rtol=0)

@triton.jit
def shapes(src, out):
    i = tl.arange(0, 64)
    even, odd = tl.split(tl.reshape(tl.load(src + i), (32, 2)))
    tl.store(out + i, tl.reshape(tl.join(odd, even), (64,)))
swapped = torch.empty(64, device="cuda")
shapes[(1,)](c, swapped)
assert torch.equal(swapped, c[0, :64].view(32, 2).flip(1).flatten())
"""
UNSOUND = {
    "tl.store(x, tl.program_id(0))": "a possible race",
    "tl.store(x + tl.program_id(0), tl.load(x + 3 - tl.program_id(0)) + 1)": "a possible race",
    "tl.store(x + 1 + tl.program_id(0), tl.atomic_add(x, 1))": "a possible race",
    "tl.store(x + 5 + tl.program_id(0), 1)": "the kernel is wrong: a store reaches element 8 of x",
    "tl.store(x + tl.program_id(0), 7 // tl.program_id(0))": "undefined",
    "tl.store(x, tl.inline_asm_elementwise('mov.u32 $0, 1;', '=r', [], tl.int32, True, 1))": "inline assembly",
}


@pytest.mark.parametrize("release", ["3.0.0", OLD, "3.6.0", NEW])
def test_the_reference_passes_checks_against_torch(tmp_path, release):
    ran = repro(write(tmp_path, SOUND, IMPORTS), "--verify", "--triton", release)
    assert ran.json["notes"] == ["the script's own assertions pass on the reference's results"]
    assert [(row["status"], row["verified"]) for row in ran.rows] == [("ok", True)] * 5
    assert ["emulator exactly" in row["reason"] for row in ran.rows] == [True, True, False, False, True]
    assert "in best exactly, in steps exactly" in ran.rows[2]["reason"]
    assert all("ptxas was not checked" in row["reason"] and not row["ran"] for row in ran.rows)


def test_descriptors_tuples_and_clusters():
    ran = repro(DATA / "every_argument.py", "--verify", "--triton", f"3.6.0,{NEW}", arch="sm_80,sm_90")
    assert {row["verified"] for row in ran.rows} == {True} and "pass on the reference" in ran.json["notes"][0]


def test_what_cannot_be_judged_is_undecided(tmp_path):
    body = "".join(
        f"\n@triton.jit\ndef k{number}(x):\n    {line}\nk{number}[(4,)](torch.arange(8).int().cuda())\n"
        for number, line in enumerate(UNSOUND)
    )
    script = write(tmp_path, body, IMPORTS)
    emulated = repro(script, "--verify")
    assert emulated.statuses == ["wrong_result", "wrong_result", "ok", "gpu_fault", "ok", "ok"]
    assert all(row["kernel_is_wrong"] == (row["status"] != "ok") and not row["verified"] for row in emulated.rows)
    assert "the emulator ran its PTX, and met no fault or hazard" in emulated.rows[-1]["reason"]
    ran = repro(script, "--verify", arch="sm_100")  # The reference alone.
    assert ran.status == 0 and len(ran.rows) == len(UNSOUND)
    for row, cause in zip(ran.rows, UNSOUND.values()):
        assert (row["status"], row["verified"]) == ("ok", None) and cause in row["reason"]
    assert ran.rows[3]["location"]["line"] == 22


def test_a_wrong_kernel_is_not_the_compilers_fault(tmp_path):
    ran = repro(write(tmp_path, "x = torch.ones(4, device='cuda')\nassert torch.equal(launch(x), 3 * x)"), "--verify")
    assert ran.statuses == ["ok"] and "before any pass: the kernel is wrong" in ran.json["notes"][0]


def test_a_large_grid_is_sampled(tmp_path):
    body = """
        @triton.jit
        def busy(x):
            i = tl.arange(0, 4096)
            tl.store(x + tl.program_id(0), tl.sum((i + tl.program_id(0)) % 7 * i))

        busy[(1 << 20,)](torch.empty(1 << 20, dtype=torch.int32, device="cuda"))
    """
    (row,) = repro(write(tmp_path, body, IMPORTS), "--verify").rows
    assert row["verified"] and "of 1048576 programs" in row["reason"]


@pytest.mark.slow
def test_a_miscompile_is_blamed_reduced_and_worked_round(tmp_path):
    script, cell = KERNELS / "row_total_snapshots.py", ("--verify", "--triton", "3.6.0", "--arch", "sm_90")
    old, new = repro(script, "--verify", "--triton", f"3.6.0,{NEW}").rows
    assert (old["status"], old["pass"], new["verified"]) == ("wrong_result", "tritongpu-optimize-thread-locality", True)
    assert (
        "48 of 64" in old["message"] and old["picture"] == ["." * 16] + ["#" * 16] * 3 and old["ir"] != old["ir_after"]
    )
    assert passlab("reduce", script, *cell, "--minutes", "0.05", "-o", tmp_path).status == 0
    assert repro(tmp_path / "repro.py", *cell).rows[0]["pass"] == old["pass"]
    ways = passlab("fix", script, *cell, "--json", "-").json["fixes"][0]["ways"]
    assert any(old["pass"] in way["line"] and way["verified"] for way in ways)


def test_a_loop_that_spins_is_told_from_a_long_one(tmp_path):
    body = """
        @triton.jit
        def wait_for_the_one_before(done):
            if tl.program_id(0) > 0:
                while tl.atomic_add(done + tl.program_id(0) - 1, 0) == 0:
                    pass
            tl.atomic_xchg(done + tl.program_id(0), 1)

        @triton.jit
        def count_in_memory(count):
            while tl.atomic_add(count, 1) < 1100:
                pass

        wait_for_the_one_before[(2,)](torch.zeros(2, dtype=torch.int32, device="cuda"))
        count_in_memory[(1,)](torch.zeros(1, dtype=torch.int32, device="cuda"))
    """
    spinning, counting = repro(write(tmp_path, body, IMPORTS), "--verify", arch="sm_100").rows
    assert "a loop waits for another program" in spinning["reason"] and counting["verified"]
