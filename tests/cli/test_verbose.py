"""`--verbose`, and the last frames of a script's error. The commands that it suggests are run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import DATA, IMPORTS, KERNELS, OLD, passlab, repro, write

from passlab.cli.main import COMMANDS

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
    assert "--verbose" in passlab(command, "--help").out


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
