"""`passlab check` against the truth, on generated index programs. docs/check.md gives the method."""

import argparse
import contextlib
import gc
import itertools
import sys
import time
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from index_oracle import front_end, programs, trial, wide


def summary(title, tally):
    counts, accesses = tally.programs, tally.accesses
    print(f"{title}: {counts['all']} programs, of which {counts['corrupt']} have a corrupt access")
    print(f"  false proofs: {len(tally.false_proofs)}", *tally.false_proofs)
    print(f"  false alarms: {len(tally.false_alarms)}", *tally.false_alarms)
    print(f"  undecided: {counts['undecided']} programs ({tally.undecided_share:.1%})")
    print("  accesses:", ", ".join(f"{count} {state}" for state, count in accesses.most_common()))
    for feature, count in tally.with_feature.most_common():
        print(f"  {feature:14}{count:6} programs, {tally.undecided_with_feature[feature] / count:6.1%} undecided")


def try_programs(options, usual, large):
    for seed in itertools.count(options.seed):
        if usual.programs["all"] == options.count:
            return
        program = programs.generate(seed)
        if (corrupt := wide.corrupt_lines(program)) is None:
            usual.programs["endless"] += 1
            continue
        ttir = front_end.make_ttir(program)
        usual.add(program, corrupt, trial.answers(program, ttir, exhaustive=True))
        if seed % options.large_every == 0:
            large.add(program, corrupt, trial.answers(program, ttir, exhaustive=False))
        if usual.programs["all"] % 500 == 0:
            false = [name for each in (usual, large) for name in (*each.false_proofs, *each.false_alarms)]
            print(f"{usual.programs['all']} done, {usual.undecided_share:.1%} undecided", *false, file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first program")
    parser.add_argument("--large-every", type=int, default=10, metavar="N", help="also take every Nth as a large one")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(20_000)
    gc.set_threshold(100_000)  # Terms are many and short-lived, so looking for cycles often is wasted time.
    usual, large = trial.Tally(), trial.Tally()
    with contextlib.suppress(KeyboardInterrupt):
        try_programs(options, usual, large)
    summary("As `check` runs", usual)
    summary("With no unrolling or enumeration", large)
    print(f"Left out for a loop that does not end: {usual.programs['endless']}. CPU time: {time.process_time():.0f} s.")
    is_false = any(each.false_proofs or each.false_alarms for each in (usual, large))
    return int(is_false or usual.undecided_share > 0.1 or usual.programs["all"] < options.count)


if __name__ == "__main__":
    sys.exit(main())
