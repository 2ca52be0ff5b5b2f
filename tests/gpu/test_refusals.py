"""Triton's own launcher, on the hardware, as the oracle for what passlab refuses with no GPU."""

import json
import subprocess
import sys

import pytest
from support import DATA, IMPORTS, repro, write

pytestmark = pytest.mark.gpu


def ask_the_gpu(script):
    done = subprocess.run([sys.executable, script, "--ask-the-gpu"], capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def ask_passlab(script):
    rows = repro(script, "--", "--ask-the-gpu").rows
    return {row["constants"].get("CASE", "rejected: library").strip("'"): row["status"] != "ok" for row in rows}


def test_chosen_launches():
    assert ask_passlab(DATA / "launch_limits.py") == ask_the_gpu(DATA / "launch_limits.py")


def test_generated_grids_and_register_limits(tmp_path):
    body = """
        import json, random

        @triton.jit
        def centre(x, N: tl.constexpr, CASE: tl.constexpr):
            if tl.program_id(0) + tl.program_id(1) + tl.program_id(2) == 0:
                row = tl.load(x + tl.arange(0, N))
                tl.store(x + tl.arange(0, N), row - tl.sum(row))

        dice, refused, x = random.Random(0), {}, torch.zeros(1 << 17, device="cuda")
        for case in map(str, range(40)):
            grid = [1, 1, 1]
            grid[dice.randrange(3)] = dice.choice([1, 1, 65535, 65536])
            warps, registers = dice.choice([8, 16, 32]), dice.choice([56, 64, 65, 72, 120, 128, 129, 136])
            try:
                centre[tuple(grid)](x, warps * 32 * dice.choice([8, 64, 128]), case, num_warps=warps, maxnreg=registers)
                refused[case] = False
            except Exception:
                refused[case] = True
        print(json.dumps(refused))
    """
    script = write(tmp_path, body, IMPORTS)
    refused = ask_the_gpu(script)
    assert ask_passlab(script) == refused and set(refused.values()) == {False, True}


def test_a_launch_that_only_cuda_can_refuse_is_rejected(tmp_path):
    body = """
        x = torch.randn(3000 * 128, device="cuda")
        launch(x, launch_pdl=True)
        launch(x, launch_cooperative_grid=True)
    """
    ran = repro(write(tmp_path, body), run=True)
    assert (ran.statuses, ran.rows[0]["verified"]) == (["ok", "rejected"], True), ran.rows[0]["reason"]
    assert "cooperative" in ran.rows[1]["message"]


def test_trials_write_and_each_call_is_judged(tmp_path):
    body = """
        @triton.autotune([triton.Config({"B": b}) for b in (32, 64)], key=[])
        @triton.jit
        def total(x, out, B: tl.constexpr):
            tl.atomic_add(out, tl.sum(tl.load(x + tl.program_id(0) * B + tl.arange(0, B))))

        x, out = torch.arange(64, device="cuda"), torch.zeros(1, dtype=torch.int64, device="cuda")
        total[lambda meta: (64 // meta["B"],)](x, out)
        assert out.item() == x.sum().item()
    """
    ran = repro(write(tmp_path, body, IMPORTS), run=True)
    assert [row["symptom"]["kind"] for row in ran.rows] == ["check_fails"] * 2
    assert all("the kernel is wrong" in row["message"] for row in ran.rows)


def test_a_launch_that_ends_the_script_costs_one_row(tmp_path):
    body = "x = torch.randn(256, device='cuda')\ndouble[(1, 70000)](x, x.clone(), 256, 1)\nlaunch(x, 2)"
    ran = repro(write(tmp_path, body), run=True)
    assert [(row["status"], row["checked_through"]) for row in ran.rows] == [("rejected", None), ("ok", "binary")]


def test_uses_of_two_devices_are_listed_as_torch_treats_them():
    assert ask_the_gpu(DATA / "two_devices.py") == []
