"""`--verbose`, and the last frames of a script's error. The commands that it suggests are run."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import DATA, IMPORTS, KERNELS, OLD, passlab, repro, write

from passlab.cli.commands import COMMANDS

CHAIN = KERNELS / "right_operand_chain.py"
FAILING_CELL = ("--triton", OLD, "--arch", "sm_90")
CHATTY = """
def settings():
    return {}["depth"]

def main():
    print("loading \\x1b[31m")
    print("a warning", file=sys.stderr)
    launch(torch.ones(4, device="cuda"))
    settings()

import sys
main()
"""


def by_hand(transcript, purpose, cwd=None):
    """Runs the first command that is given for that purpose, in a shell."""
    command = re.search(rf"^   {purpose}: (.*)", transcript, re.M)[1]
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.run(command, shell=True, capture_output=True, text=True, cwd=cwd, env=environment)


@pytest.mark.quick
@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_it(command):
    assert "--verbose" in passlab(*command.split(), "--help").out


@pytest.mark.parametrize("command", [["repro", "--no-run"], ["check"], ["emit", "--stage", "ttir"], ["layout", "show"]])
def test_it_shows_the_scripts_output_and_traceback_and_changes_nothing_else(command, tmp_path):
    arguments = (*command, write(tmp_path, CHATTY), "--arch", "sm_90")
    quiet, verbose = passlab(*arguments), passlab(*arguments, "--verbose")
    assert (verbose.status, verbose.out) == (quiet.status, quiet.out) and "loading" not in quiet.out + quiet.err
    for line in ("| loading", "| a warning", "| Traceback", "in settings", "| KeyError: 'depth'", "double on"):
        assert line in verbose.err
    assert "\x1b" not in verbose.err


@pytest.mark.parametrize(
    "command", [["repro", "--no-run"], ["check"], ["fix"], ["emit", "--stage", "ttir"], ["layout", "show"]]
)
@pytest.mark.parametrize("launches", [True, False])
def test_a_scripts_error_shows_its_last_frames_by_default(command, launches, tmp_path):
    body = CHATTY if launches else CHATTY.replace("launch(torch", "str(torch")
    ran = passlab(*command, write(tmp_path, body), "--arch", "sm_90", cwd=tmp_path)
    frames = re.findall(r"^  case.py:\d+, in (.*)", ran.out + ran.err, re.M)
    assert frames == ["<module>: main()", "main: settings()", 'settings: return {}["depth"]']


@pytest.mark.parametrize("command", [["repro", "--no-run"], ["check"]])
def test_an_error_in_a_grid_function_is_the_scripts_and_not_tritons(command, tmp_path):
    body = 'x = torch.ones(4, device="cuda")\ngrid = lambda meta: (meta["BLOCK"],)\ndouble[grid](x, x, 4)\n'
    ran = passlab(*command, write(tmp_path, body), "--arch", "sm_90", cwd=tmp_path)
    said = ran.out + ran.err
    assert re.findall(r"^  case.py:\d+, in (\S+):", said, re.M) == ["<module>", "<lambda>"]
    assert "KeyError: 'BLOCK'" in said and "rejected" not in said


def test_a_launch_that_triton_refuses_has_its_traceback(tmp_path):
    ran = repro(write(tmp_path, 'double[(1,)](torch.ones(4, device="cuda"))'), "--verbose")
    assert [row["status"] for row in ran.rows] == ["rejected"]
    assert "| Traceback" in ran.err and "| TypeError" in ran.err


@pytest.mark.parametrize(
    ("body", "default", "verbose"),
    [
        ("import argparse\nargparse.ArgumentParser().error('no size')", "exit status 2", "error: no size"),
        ("raise ValueError('bad') from KeyError('depth')", "ValueError: bad, raised from KeyError: 'depth'", "cause"),
        ("import os\nos.write(2, b'harmless')\nos.abort()", "SIGABRT outside any compile; --verbose", "harmless"),
    ],
    ids=["argparse", "chained", "abort"],
)
def test_a_script_that_ends_before_any_launch_is_told_why(body, default, verbose, tmp_path):
    quiet, loud = (repro(write(tmp_path, body), *flags) for flags in ([], ["--verbose"]))
    assert quiet.status == 2 and default in quiet.err
    assert "harmless" not in quiet.err and re.search(rf"^   \| .*{verbose}", loud.err, re.M)


def test_the_launches_of_one_kernel_are_told_apart(tmp_path):
    ran = repro(write(tmp_path, 'for tag in (5, 6):\n    launch(torch.ones(4, device="cuda"), tag)'), "--verbose")
    assert sorted(re.findall(r"^== compiled double \((.*?)\)", ran.err, re.M)) == ["TAG=5", "TAG=6"]
    assert by_hand(ran.err, "again, among the kernel's 2 launches").returncode == 0


def test_a_failing_pass_is_shown_whole_and_can_be_repeated(tmp_path):
    script = write(tmp_path / "it's $here", CHAIN.read_text(), start="")
    ran = repro(script, "--triton", OLD, "--verbose", "--save-ir", script.parent)
    assert ran.statuses == ["compiler_failure"] and "LinearLayout.cpp:562" in ran.err
    for purpose in ("again", "the pass alone"):
        again = by_hand(ran.err, purpose)
        assert again.returncode == 1 and "getTotalOutDimSize" in again.stderr


def test_a_failure_of_ptxas_can_be_repeated_without_passlab(tmp_path):
    ran = repro(KERNELS / "ticket_counter.py", "--triton", OLD, "--verbose", "--save-ir", tmp_path)
    alone = by_hand(ran.err, "ptxas alone")
    assert alone.returncode != 0 and "Arguments mismatch for instruction 'st'" in alone.stderr


def test_a_pass_that_changes_the_result_can_be_repeated(tmp_path):
    ran = repro(KERNELS / "sum_of_row_peaks.py", "--verify", "--verbose", "--save-ir", tmp_path)
    assert re.search(r"== checked the passes of .*wrong_result in tritongpu-optimize-thread-locality", ran.err)
    ops = [
        re.findall(r"= \"?([a-z]+\.[\w.]+)", text)
        for text in (by_hand(ran.err, "the pass alone").stdout, Path(ran.rows[0]["ir_after"]).read_text())
    ]
    assert ops[0] == ops[1] and "tt.reshape" in ops[0]


def test_the_script_can_be_run_by_hand_on_the_same_release(tmp_path):
    script = write(tmp_path, "import sys\nprint(triton.__version__, sys.argv[1:])", IMPORTS)
    ran = passlab("repro", script, *FAILING_CELL, "--verbose", "--", "two words", "$HOME")
    assert by_hand(ran.err, "without passlab, on a GPU").stdout == f"{OLD} ['two words', '$HOME']\n"


def test_opt_and_reduce_show_the_compilers_own_words(tmp_path):
    case = DATA / "version_1" / "reduced" / "repro.mlir"
    flag = "--convert-triton-gpu-to-llvm=compute-capability=90 ptx-version=84"
    for command in (["opt", case, flag], ["reduce", case, "-o", tmp_path]):
        assert re.search(
            r"^   \| .*ElementwiseOpToLLVM.cpp:472", passlab(*command, "--triton", OLD, "--verbose").err, re.M
        )


def test_a_generated_program_is_repeated_by_its_seed():
    seed = "g1:kernel:3.2:sm_90:w8:s1:2374b80c8d"
    ran = passlab("fuzz", "--replay", seed, "--verbose")
    assert ran.status == 1 and f"again: passlab fuzz --replay {seed}" in ran.err
    assert "passlab fix found.py" in ran.out and ran.out.startswith("# Save this as found.py")


def test_the_bundle_that_is_suggested_holds_the_same_cells(tmp_path):
    ran = passlab("repro", CHAIN, *FAILING_CELL, "--warps", "2,8", "--patch", "--no-run")
    command = re.search(r"^  passlab (repro .*)  # then", ran.out, re.M)[1]
    again = passlab(*shlex.split(command), "--no-run", cwd=tmp_path)
    assert again.out.split("\n\n")[0].replace("verified", "ok").split() == ran.out.split("\n\n")[0].split()
    assert (tmp_path / "case.bundle").exists()


def test_the_fix_that_is_suggested_leaves_autotune_configs_their_warps():
    ran = passlab("repro", KERNELS / "weight_only_int8_matmul.py", "--triton", OLD, "--arch", "sm_80", "--no-run")
    assert re.search(r"^  passlab fix .*", ran.out, re.M)[0].endswith(f"--triton {OLD} --arch sm_80")
