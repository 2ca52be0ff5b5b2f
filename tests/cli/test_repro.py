import json
import os
import signal
import subprocess
import sys
import time
import zipfile

import psutil
import pytest
from support import DATA, IMPORTS, KERNELS, NEW, OLD, PASSLAB, assert_refused, passlab, repro, write

from passlab.model.bundle import read_bundle
from passlab.model.files import Blobs

CHAIN = KERNELS / "right_operand_chain.py"


def test_the_main_job():
    ran = passlab("repro", CHAIN, "--warps", "4,8", "--triton", f"{OLD},3.3.1,3.4.0", "--no-run")
    assert ran.status == 1
    assert "compiler_failure in convert-triton-gpu-to-llvm" in ran.out and "getTotalOutDimSize" in ran.out
    assert "fails with 8 warps on sm_90 in 3.2.0; passes with 4 warps, or on sm_80; fixed in 3.4.0" in ran.out
    assert "\x1b" not in ran.out + ran.err


def test_a_suggested_command_names_the_stages_that_failed():
    script = KERNELS / "paged_attention_descriptors.py"
    ran = passlab("repro", script, "--triton", "3.6.0", "--arch", "sm_90", "--stages", "1,4", "--no-run")
    assert "and 4 stages on sm_90 in 3.6.0; passes with 1 stage." in ran.out
    assert "--stages 4 -o report" in ran.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.py"], "no such file"),
        ([KERNELS], "folder"),
        ([CHAIN, "--warps", "3"], "power of two"),
        ([CHAIN, "--warps", "4", "8"], "unrecognized"),
        ([CHAIN, "--stages", "x"], "whole number"),
        ([CHAIN, "--timeout", "nan"], "positive number"),
        ([CHAIN, "--arch", "tpu"], "unknown architecture"),
        ([CHAIN, "--arch", "sm_95"], "unknown architecture sm_95"),
        ([CHAIN, "--triton", "latest"], "unknown release"),
        ([CHAIN, "--triton", "2.3.1"], "3.0.0 and later"),
        ([CHAIN, "--triton", "/no/such/python"], "not a Python"),
        ([CHAIN, "--triton", "/bin/true"], "did not start"),
        ([CHAIN, "--json", CHAIN], "not written by passlab"),
        ([CHAIN, "--bundle", CHAIN], "not written by passlab"),
    ],
)
def test_bad_arguments(arguments, cause):
    assert_refused(passlab("repro", *arguments), cause)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("def broken(:", "case.py:4: syntax error"),
        ("print('nothing')", "no launch"),
        ("import absent", "before any launch at case.py:4: ModuleNotFoundError"),
        ("while True: pass", "still running after 1 s"),
        ("import os; os.abort()", "SIGABRT"),
        ("@triton.jit\ndef k(x):\n    tl.arange(0, 3)\nk[(1,)](1)", "power of 2"),
    ],
)
def test_bad_scripts(tmp_path, body, cause):
    assert_refused(passlab("repro", write(tmp_path, body, IMPORTS), "--script-timeout", "1", "--arch", "sm_90"), cause)


def test_json_replaces_only_its_own_file(tmp_path):
    for warps in (4, 8):
        assert passlab("repro", CHAIN, "--arch", "sm_80", "--warps", warps, "--json", tmp_path / "out.json").status == 0
        assert json.loads((tmp_path / "out.json").read_text())["results"][0]["num_warps"] == warps
    assert os.listdir(tmp_path) == ["out.json"]


def test_another_python():
    (row,) = repro(CHAIN, "--triton", sys.executable).rows
    assert (row["status"], row["python"]) == ("ok", sys.executable)


def start_slow_sweep(tmp_path):
    script = tmp_path / "case.py"
    definition, launch = (KERNELS / "wide_row_softmax_grad.py").read_text().rsplit("softmax_grad_kernel[", 1)
    quick = "softmax_grad_kernel[(2,)](prob, grad, keep, out, 100, ROWS=4, COLS=128)\n"
    script.write_text(definition + quick + "softmax_grad_kernel[" + launch)
    command = [*PASSLAB, "repro", script, "--arch", "sm_90", "--jobs", "1", "--json", "-"]
    parent = psutil.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "TMPDIR": str(tmp_path)})
    deadline = time.monotonic() + 120
    # The log of the second compile is made just before its process.
    while not (any(tmp_path.glob("passlab-*/log*.1.1.2")) and len(parent.children(recursive=True)) == 4):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return parent, parent.children(recursive=True)


def survivors(workers):
    _, alive = psutil.wait_procs(workers, timeout=3)
    return [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]


def test_ctrl_c_keeps_results_and_leaves_nothing_behind(tmp_path):
    parent, workers = start_slow_sweep(tmp_path)
    parent.send_signal(signal.SIGINT)
    report = json.loads(parent.communicate(timeout=30)[0])
    assert report["interrupted"] and [row["status"] for row in report["results"]] == ["ok"]
    assert parent.returncode == 2 and len(workers) == 4 and not survivors(workers)
    assert not list(tmp_path.glob("passlab-*"))


def test_workers_end_when_the_parent_is_killed(tmp_path):
    parent, workers = start_slow_sweep(tmp_path)
    parent.kill()
    assert workers and not survivors(workers)


def test_a_bundle_holds_binaries_and_inputs(tmp_path):
    path, blobs = tmp_path / "case.bundle", Blobs(tmp_path / "blobs")
    script = write(tmp_path, "x = torch.arange(5.0, device='cuda')\ndouble[(1,)](x, x[1:], 4)")
    assert repro(script, "--triton", f"{OLD},{NEW}", "--bundle", path).status == 0
    old, new = read_bundle(path, blobs).results
    assert blobs.get(old.binary.cubin)[:4] == b"\x7fELF" and old.binary.cubin != new.binary.cubin
    (call,) = new.cell.launch.calls
    assert (call.arguments["src"].buffer, call.arguments["dst"].buffer, call.arguments["dst"].offset) == (0, 0, 4)
    assert memoryview(blobs.get(call.buffers[0].blob)).cast("f").tolist() == [0, 1, 2, 3, 4]


def test_a_version_1_bundle_still_opens(tmp_path):
    sweep = read_bundle(DATA / "right_chain_v1.bundle", Blobs(tmp_path))
    assert [result.cell.release.version for result in sweep.results] == ["3.1.0", "3.2.0", "3.9.0"]
    for result in sweep.results:
        (call,) = result.cell.launch.calls
        assert (result.binary.name, result.binary.threads, call.grid) == ("right_chain", 128, (1, 1, 1))
        assert call.has_data and call.arguments["out"].shape == (128, 128)


def test_damaged_bundles(tmp_path):
    whole = (DATA / "right_chain_v1.bundle").read_bytes()
    middle = len(whole) // 2
    for content in (b"", b"text", whole[:middle], whole[:middle] + b"\xff" * 200 + whole[middle + 200 :]):
        (tmp_path / "bad").write_bytes(content)
        assert_refused(passlab("run", tmp_path / "bad"), "damaged")
    for manifest, cause in (({"format": 99}, "newer passlab"), ({"format": 1, "sweep": {"results": 3}}, "damaged")):
        with zipfile.ZipFile(tmp_path / "bad", "w") as archive:
            archive.writestr("passlab-bundle.json", json.dumps(manifest))
        assert_refused(passlab("run", tmp_path / "bad"), cause)
