"""`passlab reduce` beside C-Vise (Debian's `cvise`), on the same script and cores.

C-Vise's test compiles the script in a fresh process. It is stopped at CAP times passlab's time.
"""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import CORES, PASSLAB, ROOT, goal, measure

from passlab.reduce.script import count_tokens

CAP = 20
SCRIPT = ROOT / "kernels" / "chunked_linear_attention.py"
CELL = ["--triton", "3.2.0", "--arch", "sm_90"]


def peer(folder, seconds):
    case, test = Path(shutil.copy(SCRIPT, folder)), folder / "test.sh"
    compile_it = shlex.join([*PASSLAB, "emit", "--stage", "llir", *CELL])
    test.write_text(f'#!/bin/sh\n{compile_it} {case.name} 2>&1 | grep -q "getTotalOutDimSize() == std::accumulate"\n')
    test.chmod(0o755)
    command = ["cvise", "--not-c", "--tidy", "--n", str(CORES), test, case.name]
    started = time.monotonic()
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )
    with contextlib.suppress(subprocess.TimeoutExpired):
        if process.wait(seconds):
            raise SystemExit("C-Vise failed")
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    return time.monotonic() - started, count_tokens(case.read_text())


def main():
    measure([*PASSLAB, "toolchain", "add", "3.2.0"])
    with tempfile.TemporaryDirectory() as scratch:
        ours = measure([*PASSLAB, "reduce", SCRIPT, *CELL, "-o", Path(scratch, "ours")]).seconds
        our_tokens = count_tokens(Path(scratch, "ours", "repro.py").read_text())
        theirs, their_tokens = peer(Path(scratch), CAP * ours)
    print(f"{CORES} cores; the script has {count_tokens(SCRIPT.read_text())} tokens.")
    print(f"passlab: {our_tokens} tokens in {ours:.1f} s. C-Vise: {their_tokens} tokens after {theirs:.0f} s.")
    met = [
        goal("tokens over C-Vise's", our_tokens / their_tokens, 1),
        goal("time over C-Vise's", ours / theirs, 1 / CAP),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
