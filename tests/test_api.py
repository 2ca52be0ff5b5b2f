"""`passlab.repro` and `passlab.check`, held against the commands."""

import dataclasses
import inspect
import json
import re
import subprocess
import sys

import psutil
import pytest
import support
from support import KERNELS, OLD, ROOT, write

import passlab

CHAIN = KERNELS / "right_operand_chain.py"


@pytest.mark.quick
@pytest.mark.parametrize("function", [passlab.repro, passlab.check])
def test_each_flag_is_a_keyword(function):
    flags = set(re.findall(r"\[--([\w-]+)", support.passlab(function.__name__, "--help").out))
    assert {flag.replace("-", "_") for flag in flags} == inspect.signature(function).parameters.keys() - {
        "script",
        "args",
    }


@pytest.mark.quick
def test_repro_returns_what_the_commands_json_holds(tmp_path, capfd):
    report = passlab.repro(CHAIN, triton=OLD, arch=[80, "sm_90"], warps="4,8", no_run=True, json=tmp_path / "out.json")
    assert capfd.readouterr() == ("", "")
    ran = support.repro(CHAIN, "--triton", OLD, "--warps", "4,8", arch="sm_80,sm_90")
    assert (report.exit_status, json.loads((tmp_path / "out.json").read_text())) == (ran.status, ran.json)
    assert [row.status for row in report.results] == ran.statuses == ["ok", "ok", "ok", "compiler_failure"]
    failed = report.results[-1]
    assert (failed.pass_, failed.location.line, failed.symptom.kind) == ("convert-triton-gpu-to-llvm", 11, "quoted")
    assert [field.name.rstrip("_") for field in dataclasses.fields(failed)] == list(ran.rows[-1])
    assert (
        passlab.repro(CHAIN, triton="3.3.1", arch="sm_90", no_run=True, bisect=tmp_path / "out.json").exit_status == 125
    )


def test_check_returns_what_the_commands_json_holds(tmp_path):
    script = write(tmp_path, "import sys\nlaunch(torch.empty(int(sys.argv[1]), device='cuda', dtype=torch.int8))")
    caller = psutil.Process()
    before = set(caller.children()), set(caller.net_connections("unix"))
    report = passlab.check(script, [2**31 + 200], arch="sm_90", json=tmp_path / "out.json")
    assert set(caller.children()) <= before[0] and set(caller.net_connections("unix")) <= before[1]
    ran = support.passlab("check", script, "--arch", "sm_90", "--json", "-", "--", 2**31 + 200)
    assert (report.exit_status, json.loads((tmp_path / "out.json").read_text())) == (1, ran.json)
    assert [(each.rule, each.kernel, each.location.line) for each in report.findings] == [
        ("int32-overflow", "double", 8)
    ]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"script": "missing.py"}, "no such file"),
        ({"warps": [4, 3]}, "warps: .*power of two"),
        ({"timeout": -1}, "timeout: .*positive"),
        ({"arch": "h1000"}, "unknown architecture"),
        ({"triton": "latest"}, "unknown release"),
        ({"args": "--size 3"}, "list of words"),
        ({"args": None}, "list of words"),
        ({"script": None}, "script takes the name of a file"),
        ({"json": True}, "json takes the name of a file"),
        ({"json": "-"}, "json takes the name of a file"),
        ({"verbose": "no"}, "verbose takes True or False"),
        ({"json": CHAIN}, "not written by passlab"),
    ],
)
@pytest.mark.parametrize("function", [passlab.repro, passlab.check])
def test_misuse_raises_and_names_its_cause(function, arguments, cause):
    with pytest.raises(passlab.PasslabError, match=cause) as raised:
        function(**{"script": CHAIN, **arguments})
    assert raised.value.exit_status == 2


def test_the_manuals_example_runs_and_imports_neither_triton_nor_torch():
    example, output = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.S)[:2]
    example += "import sys\nassert not {'triton', 'torch'} & sys.modules.keys()"
    assert (
        subprocess.run([sys.executable, "-c", example], cwd=ROOT, capture_output=True, text=True, check=True).stdout
        == output
    )


@pytest.mark.quick
@pytest.mark.parametrize("switch", ["patch", "verify", "no_run"])
def test_a_switch_is_not_guessed_from_a_word(switch):
    with pytest.raises(passlab.PasslabError, match=f"{switch} takes True or False"):
        passlab.repro(CHAIN, **{switch: "false"})
