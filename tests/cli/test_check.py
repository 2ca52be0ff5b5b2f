import json
import subprocess
import sys

import pytest
from support import DATA, IMPORTS, KERNELS, NEW, assert_refused, passlab, repro, write

ROWS = """
import sys

@triton.jit
def clear(x, width):
    tl.store(x + tl.program_id(0) * width, 0.0)

@triton.jit
def idle(x):
    tl.store(x, 0.0)

def op(rows, width=1000):
    clear[(rows,)](torch.empty(rows, width, device="cuda"), width)

if __name__ == "__main__":
    op(int(sys.argv[1]))
"""


def check(script, *arguments):
    return passlab("check", script, "--arch", "sm_90", "--json", "-", *arguments)


@pytest.mark.parametrize(
    ("name", "rule", "words"),
    [
        ("reused_handle", "stale-specialization", ("`width`", "511", "512")),
        ("implicit_padding", "misaligned", ("length=14113", "14120")),
        ("stale_autotune_key", "autotune-key", ("`BLOCK`", "IndexError", "silently ignore")),
    ],
)
def test_the_run_time_bugs_are_diagnosed(name, rule, words):
    (finding,) = check(KERNELS / f"{name}.py").json["findings"]
    assert finding["rule"] == rule and all(word in finding["message"] + finding["cure"] for word in words)


@pytest.mark.parametrize(
    "name", ["chunked_linear_attention", "paged_attention_descriptors", "optional_ring_index", "ticket_counter"]
)
def test_no_false_alarm(name):
    ran = check(KERNELS / f"{name}.py")
    assert (ran.status, ran.json["findings"]) == (0, [])


def test_each_way_of_misusing_a_handle(tmp_path):
    body = """
        x = torch.ones(64, device="cuda")
        handle = double.warmup(x, x, 1, grid=(1,))[(1, 1, 1)]
        handle(x, x, 2, 0)
        wide = double.warmup(x, x, 3, grid=(1,))[(1, 1, 1)]
        wide(x[1:], x, 3, 0)
        wide(x, x.half(), 3, 0)
        wide(x, x, 2**32 + 3, 0)
    """
    found = [each["witness"]["compiled_for"] for each in check(write(tmp_path, body)).json["findings"]]
    assert found == ["equal to 1", "aligned to 16 bytes", "of type float32", "of type i32"]


@pytest.mark.parametrize(
    ("release", "cases"), [("3.0.0", ["unknown", "late"]), ("3.6.0", ["unknown"]), (NEW, ["unknown"])]
)
def test_autotune_keys(tmp_path, release, cases):
    kernel = """
@triton.autotune([triton.Config({{"B": b}}) for b in (4, 8)], key=["{}"])
@triton.jit
def fill(x, B: tl.constexpr, n):
    tl.store(x, n)
fill[(1,)](torch.ones(4, device="cuda"), n=3)
"""
    script = write(tmp_path, "".join(kernel.format(key) for key in ("size", "n")), IMPORTS)
    assert [each["witness"]["case"] for each in check(script, "--triton", release).json["findings"]] == cases


def test_repro_explains_the_index_error():
    assert "autotune key `BLOCK`" in repro(KERNELS / "stale_autotune_key.py", "--triton", "3.0.0").err


def test_headroom(tmp_path):
    ran = check(write(tmp_path, ROWS, IMPORTS), "--headroom", "1000000", "--", "{}")
    assert ran.json["headroom"] == {"last_safe": 2147484, "first_overflow": 2147485, "why_stopped": None}
    assert ran.json["not_reached"] == ["idle"]


def test_headroom_tries_the_end_of_int32_and_keeps_other_findings(tmp_path):
    body = """
        import sys

        @triton.jit
        def last_block(x, n):
            tl.store(x + tl.cdiv(n, 1 << 30), 0.0)

        last_block[(1,)](torch.empty(1, device="cuda"), int(sys.argv[1]))
    """
    ran = check(write(tmp_path, body, IMPORTS), "--headroom", 1 << 30, "--step", 1 << 29, "--", "{}")
    assert (ran.json["headroom"]["first_overflow"], ran.json["headroom"]["other_findings_at"]) == (3 << 29, 1 << 30)
    assert [each["rule"] for each in ran.json["findings"]] == ["int32-overflow", "out-of-bounds"]


def test_a_grid_that_cuda_refuses_is_no_overflow(tmp_path):
    ran = check(write(tmp_path, ROWS.replace("width=1000", "width=0"), IMPORTS), "--", (1 << 31) + 1)
    assert not ran.json["findings"] and "refuses the launch" in ran.json["undecided"][0]["reason"]


def test_baselines_comments_and_sarif(tmp_path):
    script, baseline, sarif = write(tmp_path, ROWS, IMPORTS), tmp_path / "baseline.json", tmp_path / "a.sarif"
    huge = ("--", 1 << 22)
    assert check(script, "--sarif", sarif, *huge).status == 1
    (result,) = json.loads(sarif.read_text())["runs"][0]["results"]
    assert (result["ruleId"], result["locations"][0]["physicalLocation"]["region"]["startLine"]) == (
        "int32-overflow",
        9,
    )
    assert check(script, "--write-baseline", baseline, "--sarif", sarif, "--strict", *huge).status == 0
    assert json.loads(sarif.read_text())["runs"][0]["results"] == []
    assert baseline.read_text() == (DATA / "baseline_v1.json").read_text()
    line = "    tl.store(x + tl.program_id(0) * width, 0.0)\n"
    moved = "\n\n" + ROWS
    for text, flags, new in (
        (moved, ("--baseline", DATA / "baseline_v1.json"), 0),
        (moved.replace(line, line * 2), ("--baseline", baseline), 1),
        (moved.replace(line, line[:-1] + "  # passlab: ignore[int32-overflow]\n"), (), 0),
        (moved.replace(line, line[:-1] + "  # passlab: ignore[misaligned]\n"), (), 1),
    ):
        assert len(check(write(tmp_path, text, IMPORTS), *flags, *huge).json["findings"]) == new
    assert_refused(check(script, "--baseline", script), "not a passlab baseline")


@pytest.mark.parametrize(
    "findings",
    ['[{"rule": "", "file": "", "kernel": "", "expression": "", "count": 1e999}]', "[" * 100_000 + "]" * 100_000],
    ids=["count", "nesting"],
)
def test_a_damaged_baseline_is_refused(tmp_path, findings):
    baseline = write(tmp_path, f'{{"passlab_baseline": 1, "findings": {findings}}}', "", "baseline.json")
    assert_refused(check(write(tmp_path, ROWS, IMPORTS), "--baseline", baseline), "damaged")


def test_strict_fails_on_a_script_that_stops_early(tmp_path):
    ran = check(write(tmp_path, ROWS + "    import missing_module\n", IMPORTS), "--strict", "--", "4")
    assert (ran.status, ran.json["partial"], ran.json["accesses"]["safe"]) == (2, True, 1)


def test_the_pytest_plugin(tmp_path):
    tests = """
import dataclasses, pytest
from passlab.testing import PasslabError

def test_small(passlab):
    assert passlab.assert_safe(op, rows=4).accesses["safe"] == 1

def test_huge(passlab):
    passlab.assert_safe(op, 1 << 22)

def test_compiles(passlab):
    passlab.assert_compiles(op, 4)

def test_first_overflow(passlab):
    assert passlab.first_overflow(op, vary="rows", step=1024, rows=1024, width=1 << 20) == 3072

def breaks(rows):
    op(rows)
    assert rows < 8

def test_a_broken_search_is_no_answer(passlab):
    with pytest.raises(PasslabError, match="not known.*up to 4; at 8"):
        passlab.first_overflow(breaks, vary="rows", rows=4)

@triton.jit
def gather(x, data):
    tl.store(x + tl.load(data).to(tl.int32), 0.0)

def unsure():
    gather[(1,)](torch.empty(4, device="cuda"), torch.ones(1, device="cuda"))

def test_strict(passlab):
    with pytest.raises(AssertionError, match="1 undecided"):
        dataclasses.replace(passlab, strict=True).assert_safe(unsure)
"""
    write(tmp_path, ROWS + tests, IMPORTS, "test_library.py")
    command = [sys.executable, "-m", "pytest", "-q", "--passlab-arch=sm_80", "test_library.py"]
    out = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 5 passed" in out and "test_library.py:9: int32-overflow in clear" in out


def test_nothing_is_proved_of_a_launch_that_a_gpu_refuses(tmp_path):
    body = """
        @triton.jit
        def on_the_host(x):
            tl.store(x, 0.0)

        @triton.jit
        def too_tall(x):
            tl.store(x, 1.0)

        @triton.jit
        def with_no_allocator(x):
            tl.make_tensor_descriptor(x, [16, 16], [16, 1], [16, 16]).store([0, 0], tl.zeros([16, 16], tl.float32))

        on_the_host[(1,)](torch.ones(1))
        too_tall[(1, 70000)](torch.ones(1, device="cuda"))
        with_no_allocator[(1,)](torch.ones(16, 16, device="cuda"))
    """
    ran = check(write(tmp_path, body), "--strict")
    assert (ran.status, ran.json["accesses"]["safe"], len(ran.json["undecided"])) == (2, 0, 3)


def test_a_finding_says_what_holds_the_value_and_why_a_tensor_is_short(tmp_path):
    body = """
        @triton.jit
        def last(x, n):
            tl.store(x + tl.cdiv(n, 1024), 0)

        last[(1,)](torch.empty(1 << 22, device="cuda"), 2**31 - 100)
        launch(torch.ones(1, device="cuda").expand(1000))
    """
    wraps, short = sorted(check(write(tmp_path, body)).json["findings"], key=lambda each: each["rule"])
    assert wraps["message"].startswith("a value in `tl.cdiv(n, 1024)` is") and "stride of 0" in short["cure"]
