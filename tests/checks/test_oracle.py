"""Generated index programs, against what truly happens in them. `benchmarks/check_oracle.py` runs many more."""

import subprocess
import sys

from index_oracle import programs, wide
from support import IMPORTS, NEW, ROOT, passlab, write


def test_no_false_proof_no_false_alarm_and_few_undecided():
    # In a process of its own, since it patches Triton's front end.
    command = [sys.executable, ROOT / "benchmarks" / "check_oracle.py", "--count", "200", "--seed", "500000"]
    command += ["--large-every", "3"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0 and "runs: 200 programs" in ran.stdout, ran.stdout + ran.stderr


def launch_of(program):
    def tensor(name, dtype, values):
        if name == "x":
            return "X"
        return f"torch.tensor({values}, dtype=torch.{dtype}, device='cuda')"

    arguments = [*(tensor(name, *each) for name, each in program.tensors.items()), *map(str, program.scalars.values())]
    return f"{program.name}[{program.grid}]({', '.join(arguments)})\n"


def test_the_command_itself_agrees_with_the_oracle(tmp_path):
    text, corrupt = IMPORTS + "X = torch.empty(8, dtype=torch.int8, device='cuda')\n", set()
    for program in map(programs.generate, range(600_000, 600_020)):
        if (lines := wide.corrupt_lines(program)) is not None:
            corrupt |= {
                text.count("\n") + line for line in lines if "tl.store" in program.source.splitlines()[line - 1]
            }
            text += program.source + launch_of(program)
    report = passlab("check", write(tmp_path, text, ""), "--triton", NEW, "--arch", "sm_90", "--json", "-").json
    accesses = [each for found in report["findings"] if found["rule"] == "int32-overflow" for each in found["accesses"]]
    blamed = {each["location"]["line"] for each in accesses if each["kind"] == "store"}
    undecided = {each["location"]["line"] for each in report["undecided"]}
    assert blamed and blamed <= corrupt <= blamed | undecided
