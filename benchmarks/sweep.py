"""`passlab repro` beside one fresh Python process a cell, on the same cores, with empty Triton caches."""

import itertools
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from measure import CORES, PASSLAB, ROOT, goal, measure

from passlab.toolchain import install, releases

RELEASES = ("3.2.0", "3.9.0")


def bare(release, arch, warps, stages):
    site = releases.resolve([release])[0].site
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "PYTHONPATH": str(site or ""), "TRITON_CACHE_DIR": cache}
        command = [sys.executable, ROOT / "benchmarks" / "bare_compile.py", arch, warps, stages]
        return measure(command, env=environment).seconds


def sweep(triton, archs, warps, stages, memory=False):
    flags = {"--triton": triton, "--arch": archs, "--warps": warps, "--stages": stages}
    cells = [word for flag, values in flags.items() for word in (flag, ",".join(map(str, values)))]
    return measure([*PASSLAB, "repro", ROOT / "kernels" / "left_operand_chain.py", "--no-run", *cells], memory)


def main():
    for toolchain in releases.resolve(RELEASES):
        if toolchain.version:
            install.ensure(toolchain.version)
    grid = (RELEASES, (80, 90), (1, 2, 4, 8), (1, 2, 3))
    larger = (*grid[:3], range(1, 31))
    sweep(*grid)  # Warms the file cache for both sides.
    started = time.monotonic()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda cell: bare(*cell), itertools.product(*grid)))
    theirs, ours, tenfold = time.monotonic() - started, sweep(*grid).seconds, sweep(*larger).seconds
    one = ("3.9.0", 90, 8, 3)
    pairs = [(sweep(*zip(one)).seconds, bare(*one)) for _ in range(5)]
    one_ours, one_theirs = (statistics.median(side) for side in zip(*pairs))
    small, large = sweep(*grid, memory=True), sweep(*larger, memory=True)
    print(f"{CORES} cores. 48 cells: {ours:.1f} s; fresh processes: {theirs:.1f} s. 480 cells: {tenfold:.1f} s.")
    print(
        f"One cell: {one_ours:.2f} s; bare: {one_theirs:.2f} s. Memory: {small.total_mb:.0f}, {large.total_mb:.0f} MB."
    )
    met = [
        goal("48 cells over fresh processes", ours / theirs, 1 / 6),
        goal("one cell over a bare script", one_ours / one_theirs, 1.25),
        goal("time for ten times the cells", tenfold / ours, 10),
        goal("memory for ten times the cells (a tenth is sampling noise)", large.total_mb / small.total_mb, 1.1),
        goal("largest process, MB", max(small.largest_mb, large.largest_mb), 1024),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
