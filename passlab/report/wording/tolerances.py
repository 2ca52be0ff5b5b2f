"""How closely results had to match the reference."""

from __future__ import annotations

from passlab.model.difference import Tolerance


def tolerance_words(tolerance: Tolerance) -> str:
    sums = f", sums of {tolerance.longest_sum}" if tolerance.longest_sum > 1 else ""
    within = f"within {tolerance.relative:.2g} ({tolerance.coarsest}{sums})" if tolerance.coarsest else "exactly"
    for output in tolerance.tighter:
        within += f", in {output.argument} " + (f"within {output.relative:.2g}" if output.relative else "exactly")
    is_sample = tolerance.programs_run < tolerance.programs
    return f"{within}, on {tolerance.programs_run} of {tolerance.programs} programs" if is_sample else within
