"""How many of a library's tests that pass on a GPU also pass under `passlab exec`.

    python benchmarks/exec_agreement.py gpu gpu.jsonl --each 8 --cases 2400 -- test_core.py -n 12
    python benchmarks/exec_agreement.py exec exec.jsonl --passed gpu.jsonl -- test_core.py -n 12
    python benchmarks/exec_agreement.py compare gpu.jsonl exec.jsonl

The sample takes `--each` cases of every test function, and then others until it has `--cases`, all by a hash of their
ids. This file is also the pytest plugin that chooses them and records how each ends.
"""

import argparse
import collections
import hashlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

SETTINGS = "EXEC_AGREEMENT"
GOAL = 0.97


def outcomes(path):
    """A case that has a row for its failure, in whichever phase, has failed."""
    rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
    return {row["id"]: row for row in sorted(rows, key=lambda row: row["outcome"] == "failed")}


def function_of(case):
    return case.partition("[")[0]


def pytest_collection_modifyitems(items):
    settings = json.loads(os.environ[SETTINGS])
    items.sort(key=lambda item: hashlib.sha256(item.nodeid.encode()).digest())
    if settings["passed"]:
        known = outcomes(settings["passed"])
        items[:] = [item for item in items if known.get(item.nodeid, {}).get("outcome") == "passed"]
        return
    taken, first, others = collections.Counter(), [], []
    for item in items:
        taken[function_of(item.nodeid)] += 1
        (first if taken[function_of(item.nodeid)] <= settings["each"] else others).append(item)
    items[:] = first + others[: max(settings["cases"] - len(first), 0)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    seconds = json.loads(os.environ[SETTINGS])["seconds"]
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"over {seconds} s"))
    signal.alarm(seconds)
    try:
        return (yield)
    finally:
        signal.alarm(0)


def pytest_runtest_logreport(report):
    if "PYTEST_XDIST_WORKER" not in os.environ and (report.when == "call" or not report.passed):
        crash = getattr(report.longrepr, "reprcrash", None)
        why = (crash.message if crash else str(report.longrepr))[:600] if report.failed else ""
        row = {"id": report.nodeid, "outcome": report.outcome, "seconds": round(report.duration, 2), "why": why}
        with open(json.loads(os.environ[SETTINGS])["rows"], "a") as file:
            print(json.dumps(row), file=file)


def run(options, pytest_arguments):
    options.rows.write_text("")
    settings = {name: getattr(options, name) for name in ("each", "cases", "seconds")}
    settings |= {"rows": str(options.rows.resolve()), "passed": options.passed and str(options.passed.resolve())}
    path = os.pathsep.join(filter(None, (str(Path(__file__).parent.resolve()), os.environ.get("PYTHONPATH"))))
    command = [sys.executable, "-m", "pytest", "-p", Path(__file__).stem, "-q", "--tb=line", "-rN", *pytest_arguments]
    if options.where == "exec":
        release = ["--triton", options.triton] if options.triton else []
        command = [sys.executable, "-m", "passlab", "exec", *release, "--timeout", str(options.seconds), "--", *command]
    subprocess.run(command, env={**os.environ, SETTINGS: json.dumps(settings), "PYTHONPATH": path}, check=False)


def compare(on_gpu, emulated):
    passed = [case for case, row in outcomes(on_gpu).items() if row["outcome"] == "passed"]
    rows = outcomes(emulated)
    missed = [case for case in passed if rows.get(case, {}).get("outcome") != "passed"]
    for case in sorted(missed):
        row = rows.get(case, {"outcome": "not reached", "why": ""})
        print(f"{case}: {row['outcome']} {' '.join(row['why'].split())[:200]}")
    share = 1 - len(missed) / len(passed)
    functions = len(set(map(function_of, passed)))
    print(f"{len(passed) - len(missed)} of {len(passed)} cases of {functions} functions pass: {share:.1%}")
    return int(share < GOAL)


def main():
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("where", choices=("gpu", "exec", "compare"))
    parser.add_argument("rows", type=Path)
    parser.add_argument("other_rows", type=Path, nargs="?")
    parser.add_argument("--each", type=int, default=4)
    parser.add_argument("--cases", type=int, default=0)
    parser.add_argument("--passed", type=Path, help="take the cases that passed in these rows")
    parser.add_argument("--seconds", type=int, default=120, help="for one case")
    parser.add_argument("--triton")
    options = parser.parse_args(sys.argv[1:split])
    return (
        compare(options.rows, options.other_rows) if options.where == "compare" else run(options, sys.argv[split + 1 :])
    )


if __name__ == "__main__":
    sys.exit(main())
