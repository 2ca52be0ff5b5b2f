"""passlab.layout beside Triton 3.9's bindings: agreement on 10,000 random cases, and speed."""

import json
import os
import subprocess
import sys

from measure import ROOT, goal

from passlab.toolchain import install, releases


def main():
    cached = releases.resolve(["3.9.0"])[0].version
    path = os.pathsep.join([str(ROOT), *([str(install.ensure(cached))] if cached else [])])
    command = [sys.executable, ROOT / "benchmarks" / "layout_oracle.py", "10000", "1"]
    report = json.loads(subprocess.check_output(command, env={**os.environ, "PYTHONPATH": path}))
    print("compared:", report["checks"], *report["wrong"][:5])
    print({name: [f"{1e6 * each:.0f} us" for each in pair] for name, pair in report["seconds"].items()})
    ratios = {name: ours / theirs for name, (ours, theirs) in report["seconds"].items()}
    met = [
        goal("disagreements", len(report["wrong"]), 0),
        goal("invert_and_compose over the binding", ratios["invert_and_compose"], 2),
        goal("a 64x64 view over get_layout_view", ratios["view"], 1),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
