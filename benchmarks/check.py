"""`passlab check` on one op of flash-linear-attention, beside importing torch and that op. Install fla-core first."""

import os
import statistics
import sys

from measure import PASSLAB, ROOT, goal, measure

from passlab.toolchain import install, releases

RELEASE = "3.6.0"
OP = sys.argv[1] if sys.argv[1:] else "delta_rule"


def check(batch, memory=False):
    script = ROOT / "benchmarks" / "fla_ops.py"
    command = [*PASSLAB, "check", script, "--triton", RELEASE, "--arch", "sm_80", "--", OP, batch, 576, 8, 128]
    return measure(command, memory, statuses=(0, 1))


def main():
    cached = releases.resolve([RELEASE])[0].version
    path = os.pathsep.join([*([str(install.ensure(cached))] if cached else []), os.environ.get("PYTHONPATH", "")])
    importing = [sys.executable, "-c", f"import torch, fla.ops.{OP}"]
    runs = [(measure(importing, env={**os.environ, "PYTHONPATH": path}), check(4096), check(40960)) for _ in range(3)]
    base, ours, tenfold = (statistics.median(cost.seconds for cost in side) for side in zip(*runs))
    print(f"{OP}: importing {base:.1f} s; checking {ours:.1f} s; at ten times the batch {tenfold:.1f} s.")
    met = [
        goal("checking over importing", ours / base, 3),
        goal("time at ten times the batch (a tenth is noise)", tenfold / ours, 1.1),
        goal("memory of all processes, MB", check(40960, memory=True).total_mb, 1024),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
