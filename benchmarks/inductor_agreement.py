"""Sets the kernels that Inductor writes on this machine's GPU beside those that it writes under passlab.

    python benchmarks/inductor_agreement.py [PROGRAM ...]

Each program of compiled_programs.py is run both ways, with one torch and one Triton. Two kernels are the same if their
bodies and signatures are, whatever their names.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import CORES

PROGRAMS = Path(__file__).with_name("compiled_programs.py")
KERNEL = re.compile(r"'signature': (\{.*?\}).*?^@triton\.jit\ndef (\w+)(\(.*?)(?:^'''|\Z)", re.M | re.S)


def kernels(name, on_gpu):
    """With whether the program's own check passed."""
    with tempfile.TemporaryDirectory() as folder:
        under = [] if on_gpu else [sys.executable, "-m", "passlab", "exec", "--"]
        settings = {"TORCHINDUCTOR_CACHE_DIR": folder, "PASSLAB_CACHE": folder, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        done = subprocess.run([*under, sys.executable, PROGRAMS, name], env=os.environ | settings, capture_output=True)
        if done.returncode or b"ran eagerly" in done.stderr:
            print(f"{name}, {'on the GPU' if on_gpu else 'under passlab'}: {done.stderr.decode()[-1500:]}")
        texts = (path.read_text() for path in Path(folder).rglob("*.py"))
        found = (match.groups() for text in texts for match in KERNEL.finditer(text))
        return {(signature, body.strip()): kernel for signature, kernel, body in found}, done.returncode == 0


def main():
    names = sys.argv[1:] or re.findall(r"@program\ndef (\w+)", PROGRAMS.read_text())
    with ThreadPoolExecutor(CORES) as pool:
        runs = [[pool.submit(kernels, name, on_gpu) for on_gpu in (True, False)] for name in names]
    for name, pair in zip(names, runs):
        (real, _), (ours, is_right) = (each.result() for each in pair)
        print(
            f"{name}: {len(real.keys() & ours.keys())} of {len(real)} are the same; {'right' if is_right else 'FAILS'}"
        )
        for side, own, other in (("the GPU", real, ours), ("passlab", ours, real)):
            if only := sorted(own[key] for key in own.keys() - other.keys()):
                print(f"  only {side}: {', '.join(only)}")


if __name__ == "__main__":
    main()
