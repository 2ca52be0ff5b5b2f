"""Whether a log is read in flat memory: `passlab repro` on a crash that ends 10 MB of other output, and 1 GB.

The other output has a compiler's warning in every hundred lines, so that no part of it can be passed over unread.
"""

import sys
import tempfile
from pathlib import Path

from measure import PASSLAB, ROOT, goal, measure

SERVED = '(APIServer pid=411) INFO 09-01 12:00:01 127.0.0.1:5000 - "POST /v1/chat/completions HTTP/1.1" 200 OK\n'
WARNED = "(Worker_TP0 pid=412) ptxas info    : Used 255 registers\n"


def cost_of(megabytes, folder):
    log, block = Path(folder, "server.log"), SERVED * 99 + WARNED
    with log.open("w") as file:
        file.writelines(block for _ in range((megabytes << 20) // len(block)))
        file.write((ROOT / "tests/data/inputs/crash.log").read_text())
    command = [*PASSLAB, "repro", log]
    seconds, memory = measure(command, statuses=(1,)).seconds, measure(command, memory=True, statuses=(1,)).total_mb
    print(f"{megabytes} MB: {seconds:.1f} s, {memory:.0f} MB")
    return memory


def main():
    with tempfile.TemporaryDirectory() as folder:
        small, large = (cost_of(megabytes, folder) for megabytes in (10, 1024))
    return int(not goal("memory for 1 GB, over that for 10 MB", large / small, 1.1))


if __name__ == "__main__":
    sys.exit(main())
