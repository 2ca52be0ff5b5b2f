import importlib
import os
import shlex
import subprocess
import sys

import pytest
from support import passlab

from passlab.cli.commands import COMMANDS, module_of

pytestmark = pytest.mark.quick


def test_each_command_is_listed_with_an_example_that_it_accepts():
    listed = passlab("--help").out
    for name, command in COMMANDS.items():
        assert f"passlab {name} {command.example}\n" in listed
        own = command.example.partition("-- ")[0]
        _, unknown = importlib.import_module(module_of(name)).make_parser().parse_known_args(shlex.split(own))
        assert unknown == ["--tritongpu-coalesce"] * (name == "opt")


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("passlab re", ["repro", "reduce", "report"]),
        ("passlab layout p", ["prove"]),
        ("passlab layout prove --mi", ["--minutes"]),
        ("passlab repro case.py --arch mi300", ["mi300", "mi300a", "mi300x"]),
        ("passlab exec --arch sm_1", ["sm_120", "sm_121"]),
        ("passlab fix case.py --triton 3.2.0,3.9", ["3.2.0,3.9.0"]),
        ("passlab repro ca", ["case.py"]),
    ],
)
def test_bash_completes_commands_options_values_and_files(tmp_path, line, offered):
    (tmp_path / "case.py").touch()
    script = f"""
        eval "$(passlab completion bash)"
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        function=$(complete -p passlab | sed 's/.*-F //; s/ .*//')
        $function passlab
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    path = {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, cwd=tmp_path, env=os.environ | path)
    assert sorted(done.stdout.split()) == sorted(offered), done.stderr
