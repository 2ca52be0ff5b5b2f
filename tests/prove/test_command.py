import json
import re
import shlex
import shutil
import subprocess

import psutil
import pytest
from support import DATA, NEW, OLD, PASSLAB, assert_refused, passlab, wait_for

SEARCH = ["layout", "prove", "--triton", NEW, "--seed", "3", "--cases", "48", "--json", "-"]
STORED = [
    "layout",
    "prove",
    "--triton",
    OLD,
    "--arch",
    "sm_90",
    "--warps",
    "4",
    "--op",
    "local_store",
    "--seed",
    "5",
]


@pytest.mark.slow
def test_a_killed_proof_resumes_and_one_that_ended_starts_afresh(tmp_path):
    first = psutil.Popen([*PASSLAB, *SEARCH, "--jobs", "1", "-o", tmp_path], stdout=subprocess.DEVNULL)
    journal = tmp_path / "proof.jsonl"
    wait_for(lambda: journal.exists() and journal.read_text().count("\n") > 1, first)
    first.kill()
    first.wait()
    resumed = passlab(*SEARCH, "-o", tmp_path)
    assert resumed.status == 0 and resumed.json["resumed"] in (16, 32)
    assert [row["case"] for row in resumed.rows] == list(range(48))
    accepted = [row for row in resumed.rows if row["status"] != "rejected"]
    assert len(accepted) > 40 and all((row["status"], row["verified"]) == ("ok", True) for row in accepted)
    assert {row["op"] for row in accepted if row["proved"]}.isdisjoint({"reduce", "scan", "gather", "dot"})
    assert_refused(passlab(*SEARCH, "-o", tmp_path, "--seed", "4"), "another --seed")
    for _ in range(2):
        again = passlab(*SEARCH, "--cases", "16")
        assert (again.json["resumed"], again.rows) == (0, resumed.rows[:16])


def test_a_stored_proof_opens_and_its_wrong_case_is_shrunk_drawn_and_reported(tmp_path):
    shutil.copy(DATA / "proof_v1.jsonl", tmp_path / "proof.jsonl")
    ran = passlab(*STORED, "--cases", "16", "-o", tmp_path, "--json", tmp_path / "out.json")
    found = json.loads((tmp_path / "out.json").read_text())
    (bug,) = found["bugs"]
    assert (ran.status, found["resumed"], bug["status"], bug["fails_on"]) == (1, 4, "wrong_result", [OLD])
    assert all(row["report"] == bug["folder"] for row in found["results"] if row["status"] == "wrong_result")
    issue = (tmp_path / bug["folder"] / "issue.md").read_text()
    for words in ("triton_gpu.local_alloc", "promised  offset", "real      offset"):
        assert words in ran.out and words in issue
    assert "It is a regression: 3.1.0 passes" in issue
    assert "source: mma v3(4x1 warps, instruction 16x128x16)" in issue
    assert "// BUG: 3.2 " in (tmp_path / bug["folder"] / "repro.mlir").read_text()
    shown = passlab("layout", "prove", "-o", tmp_path, "--show", bug["case"]).out
    assert "128x128xf16" in shown and "#ttg." in (tmp_path / bug["folder"] / "triton-3.3.1.mlir").read_text()
    command = next(line for line in issue.splitlines() if line.startswith("passlab repro"))
    (row,) = passlab(*shlex.split(command)[1:], "--json", "-", cwd=tmp_path / bug["folder"]).rows
    assert (row["status"], row["op"]) == ("wrong_result", "triton_gpu.local_alloc")


def test_all_architectures_are_those_of_the_emulator_and_what_is_not_judged_says_why(tmp_path):
    ran = passlab(
        "layout", "prove", "--triton", NEW, "--arch", "all", "--op", "reshape", "--cases", "1", "-o", tmp_path
    )
    assert ran.status == 0 and "16 cases for sm_80, sm_89, sm_90 and sm_120" in ran.out
    old = passlab("layout", "prove", "--triton", OLD, "--op", "reshape", "--cases", "1", "-o", tmp_path / "old")
    assert re.search(r"Not judged:\n  \d+ rejected, such as case \d+: ", old.out)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--arch", "mi300x"], "not gfx942"),
        (["--op", "sort"], "convert_layout"),
        (["--memory", "0.01"], "1 GB"),
        (["--op", "gather", "--triton", OLD], "has no gather"),
    ],
)
def test_what_cannot_be_proved_is_refused(arguments, words):
    assert_refused(passlab("layout", "prove", *arguments), words)
