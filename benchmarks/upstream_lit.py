"""Upstream's own lit suite on a wheel.

    python benchmarks/upstream_lit.py CHECKOUT 3.8.0 [--against OLDER_PASSLAB]

CHECKOUT is of Triton, at the release's branch. Its `test` folder is copied, and given passlab's `lit.cfg.py`. With
`--against`, a clone of another commit of passlab runs the files that both pass, for the ratio of their times. The
defaults of the passes' options are also compared with the checkout's `Passes.td`.
"""

import argparse
import collections
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import ROOT, goal, measure

from passlab.toolchain.releases import resolve

OPTION = re.compile(r'\bOption<\s*"\w+",\s*"([^"]+)",\s*"[^"]+",\s*"((?:\\"|[^"])*)"')
DEFAULTS = """
import json
from passlab.worker.compile import bindings
print(json.dumps({name: each.flag(each.arguments({})) for name, each in bindings.table().items()}))
"""


def run_lit(suite, release, passlab, *flags):
    rows = suite.parent / "rows.json"
    command = [sys.executable, "-c", "from lit.main import main; main()", suite, f"-Dtriton={release}", "-o", rows]
    environment = {**os.environ, "PYTHONPATH": str(passlab)}
    cost = measure([*command, *flags], statuses=(0, 1), env=environment, cwd=suite.parent)
    return {each["name"].partition(" :: ")[2]: each for each in json.loads(rows.read_text())["tests"]}, cost.seconds


def show(tests):
    counts = collections.Counter(each["code"] for each in tests.values())
    print(f"{len(tests)} files: " + ", ".join(f"{count} {code}" for code, count in counts.most_common()))
    reasons = (each["output"].partition(";")[0] for each in tests.values() if each["code"] == "UNSUPPORTED")
    for reason, count in collections.Counter(reasons).most_common():
        print(f"  {count} UNSUPPORTED: {reason}")
    for name, each in sorted(tests.items()):
        if each["code"] not in ("PASS", "UNSUPPORTED", "XFAIL"):
            errors = re.findall(r"(?:error|passlab)[: ].*", each["output"])
            print(f"  {each['code']} {name}: {errors[0][:160] if errors else ''}")


def wrong_defaults(checkout, release):
    path = os.pathsep.join(map(str, filter(None, (resolve([release])[0].site, ROOT))))
    printed = subprocess.check_output([sys.executable, "-c", DEFAULTS], env={**os.environ, "PYTHONPATH": path})
    ours = {name: dict(re.findall(r"([\w-]+)=([^ =]*)(?= |$)", flag)) for name, flag in json.loads(printed).items()}
    text = re.sub(r"/\*.*?\*/", "", "".join(each.read_text() for each in checkout.rglob("Passes.td")))
    for definition in re.split(r"\bdef ", text):
        name = re.search(r'Pass<\s*"([^"]+)"', definition)
        for option, default in OPTION.findall(definition) if name else ():
            stated = default.replace('\\"', "").removesuffix("std::string{}").rpartition("::")[2].lower()
            taken = ours.get(name[1], {}).get(option)
            if taken is not None and taken.rpartition(".")[2].lower() not in (
                (stated,) if stated else ("", "0", "false")
            ):
                yield f"{name[1]} {option}: {taken!r}, not {stated!r}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("release")
    parser.add_argument("--against", type=Path)
    parser.add_argument("--keep", type=Path, help="lit's results, as JSON")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        suite = shutil.copytree(options.checkout / "test", Path(folder, "test"))
        shutil.copy(ROOT / "ir_cases" / "lit.cfg.py", suite)
        tests, seconds = run_lit(suite, options.release, ROOT)
        show(tests)
        print(f"{seconds:.0f} s")
        if options.keep:
            options.keep.write_text(json.dumps(tests))
        wrong = list(wrong_defaults(options.checkout, options.release))
        print("\n".join(wrong) or "The defaults are those of Passes.td.")
        if not options.against:
            return int(bool(wrong))
        older, _ = run_lit(suite, options.release, options.against)
        both = "|".join(
            re.escape(name) for name, each in older.items() if each["code"] == tests[name]["code"] == "PASS"
        )
        before, now = (run_lit(suite, options.release, each, "--filter", both)[1] for each in (options.against, ROOT))
        print(f"the {both.count('|') + 1} files that both pass: {before:.1f} s, and now {now:.1f} s")
        return int(not goal("times as fast", before / now, 2, at_least=True) or bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
