"""What tests share. They drive the real command line against real wheels."""

import json
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

from passlab.toolchain.releases import resolve

ROOT = Path(__file__).parent.parent
KERNELS = ROOT / "kernels"
DATA = ROOT / "tests" / "data"
OLD, NEW = "3.2.0", "3.9.0"
THOROUGH = os.environ.get("PASSLAB_TEST_RELEASES") == "all"
PASSLAB = [sys.executable, "-m", "passlab"]

IMPORTS = """\
import torch
import triton
import triton.language as tl
"""
DOUBLE = (
    IMPORTS
    + """

@triton.jit
def double(src, dst, n, TAG: tl.constexpr = 0):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(dst + i, 2 * tl.load(src + i, mask=i < n), mask=i < n)


def launch(x, tag=0, **options):
    assert x.is_cuda
    y = torch.empty_like(x)
    double[(triton.cdiv(x.numel(), 128),)](x, y, x.numel(), tag, **options)
    return y

"""
)


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def rows(self):
        return self.json["results"]

    @property
    def statuses(self):
        return [row["status"] for row in self.rows]


def passlab(*arguments, cwd=None, stdin=None, env=None):
    done = subprocess.run(
        [*PASSLAB, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        input=stdin,
        env={**os.environ, **(env or {})},
        timeout=900,
    )
    return Ran(done.returncode, done.stdout, done.stderr)


def repro(script, *arguments, arch="sm_90", run=False, **how):
    return passlab("repro", script, "--json", "-", "--arch", arch, *([] if run else ["--no-run"]), *arguments, **how)


def write(folder, body, start=DOUBLE, name="case.py"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(start + textwrap.dedent(body), encoding="utf-8")
    return path


def assert_refused(ran, *words):
    assert ran.status == 2, ran.out + ran.err
    lines = [line for line in ran.err.splitlines() if not line.startswith(("fetching", "[", "capturing"))]
    assert 1 <= len(lines) <= 2, ran.err
    for word in words:
        assert word in ran.err


def wait_for(condition, process):
    while not (found := condition()):
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    return found


def site_of(release):
    """What PYTHONPATH must hold for a plain Python to import that release."""
    return str(resolve([release])[0].site or "")
