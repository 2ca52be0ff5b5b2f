"""What metrics add to a sweep. Sweeps with and without them take turns, each in a fresh process."""

import statistics
import sys

from measure import ROOT, goal, measure

SWEEP = """
import sys
from passlab.judge.options import JudgeOptions
from passlab.session.load import load
from passlab.toolchain.lab import Lab
from passlab.workflows.options import make_axes
from passlab.workflows.repro import sweep_cells

with Lab() as lab:
    axes = make_axes(["3.6.0", "3.9.0"], (), (1, 2, 4, 8), (1, 2, 3))
    sweep = sweep_cells(lab, load(sys.argv[1], ()), axes, JudgeOptions(measure=sys.argv[2] == "True"))
assert any(each.metrics for each in sweep.results) == (sys.argv[2] == "True")
"""


def ratio(script):
    def seconds(wanted):
        return measure([sys.executable, "-c", SWEEP, ROOT / "kernels" / script, wanted]).seconds

    rounds = [(seconds(False), seconds(True)) for _ in range(3)]
    without, with_them = (statistics.median(side) for side in zip(*rounds))
    print(f"{script}, 48 cells: {without:.1f} s without, {with_them:.1f} s with")
    return with_them / without


if __name__ == "__main__":
    met = [goal("ratio", ratio(script), 1.1) for script in ("left_operand_chain.py", "chunked_linear_attention.py")]
    sys.exit(int(not all(met)))
