"""Figures of kernels whose answers are known, and of generated ones against the machine code."""

import re
import subprocess

import pytest
from support import DATA, IMPORTS, NEW, OLD, THOROUGH, repro, write

from passlab.generate.programs import generate
from passlab.judge.compiling import Compiler
from passlab.judge.options import JudgeOptions
from passlab.model.cell import version_tuple
from passlab.model.seed import KERNEL, Seed
from passlab.model.target import SM_80, SM_90
from passlab.reduce.script import render
from passlab.session.script import ScriptFile
from passlab.session.session import open_session
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import Toolchain

KNOWN = """
@triton.jit
def known(x, out, n, stride):
    i = tl.arange(0, 1024)
    wide = tl.load(x + i, mask=i < 1008, other=1.0, eviction_policy="evict_last")  # wide
    narrow = tl.load(x + i * stride)  # narrow
    rows = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
    total = tl.zeros([64, 64], tl.float32)
    for step in range(n):  # pipelined
        total = tl.dot(tl.load(x + step * 4096 + rows), tl.load(x + step * 8192 + rows), total)  # fast
    for step in range(n):  # plain
        total = total * 0.5 + step
    total = tl.dot(total, total, input_precision="ieee")  # exact
    tl.store(out + rows, total)
    tl.store(out + 4096 + i * stride, wide + narrow)  # scattered

known[(1,)](torch.zeros(32768).cuda().half(), torch.zeros(16384).cuda(), 3, 3, num_stages=2)
"""


@pytest.mark.parametrize(
    ("release", "arch", "units"),
    [(OLD, "sm_80", ["mma.sync", "fma"]), (NEW, "sm_90", ["wgmma", "fma"]), (NEW, "gfx942", ["mfma", "mfma"])],
)
def test_each_figure_is_at_its_line(tmp_path, release, arch, units):
    script = write(tmp_path, KNOWN, IMPORTS)
    marks = {number: line.partition("# ")[2] for number, line in enumerate(script.read_text().splitlines(), 1)}
    (row,) = repro(script, "--triton", release, arch=arch).rows
    metrics = row["metrics"]

    def at(name, *fields):
        return {(marks[each["location"]["line"]], *(each[field] for field in fields)) for each in metrics[name]}

    accesses = {each for each in at("accesses", "kind", "bits") if each[0]}
    assert accesses == {
        ("wide", "load", 64 if arch == "gfx942" else 128),
        ("narrow", "load", 16),
        ("fast", "load", 128),
        ("scattered", "store", 32),
    }
    assert at("dots", "unit") == set(zip(("fast", "exact"), units))
    assert at("loops", "pipelined") == {("pipelined", True), ("plain", False)}
    assert metrics["shared_bytes"] == row["shared_bytes"] and metrics["registers"] > 16 and metrics["barriers"] > 0
    assert (metrics["bank_conflicts"] is None) == (arch == "gfx942")


def test_registers_and_spills_are_those_that_hopper_gave():
    (row,) = repro(DATA / "metrics/spills.py", "--triton", "3.6.0").rows
    assert (row["metrics"]["registers"], row["metrics"]["spills"]) == (255, 174)


def test_a_slice_of_a_buffer_has_the_swizzle_of_the_whole():
    (row,) = repro(DATA / "metrics/spills.py", "--triton", OLD, "--stages", "2", arch="sm_80").rows
    assert row["metrics"]["bank_conflicts"] == []


def test_each_route_of_a_conversion_and_a_conflict(tmp_path):
    body = """
        from triton.experimental import gluon
        from triton.experimental.gluon import language as gl

        @gluon.jit
        def moves(x, OTHER: gl.constexpr, PHASES: gl.constexpr):
            rows: gl.constexpr = gl.BlockedLayout([1, 1], [1, 32], [4, 1], [1, 0])
            i, j = gl.arange(0, 32, gl.SliceLayout(1, rows)), gl.arange(0, 32, gl.SliceLayout(0, rows))
            at = i[:, None] * 32 + j[None, :]
            buffer = gl.allocate_shared_memory(gl.float32, [32, 32], gl.SwizzledSharedLayout(1, 1, PHASES, [0, 1]))
            buffer.store(gl.load(x + at))
            gl.store(x + gl.convert_layout(at, OTHER), buffer.load(OTHER))

        def linear(registers, lanes, warps):
            return gl.DistributedLinearLayout(registers, lanes, warps, [], [32, 32])

        down, across = [[1 << bit, 0] for bit in range(5)], [[0, 1 << bit] for bit in range(5)]
        x = torch.zeros(1024, device="cuda")
        moves[(1,)](x, linear(down[:1:-1], across, down[:2]), 32)
        moves[(1,)](x, linear(down[2:], across[::-1], down[:2]), 32)
        moves[(1,)](x, linear(down[:3], across, down[3:]), 1)
    """
    found = [row["metrics"] for row in repro(write(tmp_path, body, IMPORTS)).rows]
    assert [[each["through"] for each in one["conversions"]] for one in found] == [
        ["registers"],
        ["shuffles"],
        ["shared memory"],
    ]
    assert [max((each["ways"] for each in one["bank_conflicts"]), default=1) for one in found] == [1, 1, 32]


def in_machine_code(sass):
    widths = {"load": set(), "store": set()}
    for name, modifiers in re.findall(r"\b(LDGSTS|LDG|STG)((?:\.\w+)*) ", sass):
        bits = re.search(r"\.[US]?(8|16|64|128)(?:\.|$)", modifiers)
        widths["store" if name == "STG" else "load"].add(int(bits[1]) if bits else 32)
    for name, kind in (("UTMALDG", "load"), ("UTMASTG", "store"), ("UTMAREDG", "store")):
        widths[kind] |= {None} if name in sass else set()
    units = {
        unit for pattern, unit in ((r"\b[HIQ]GMMA", "wgmma"), (r"\b[HID]MMA", "mma.sync")) if re.search(pattern, sass)
    }
    return widths, units


@pytest.mark.parametrize(("release", "arch"), [(OLD, SM_80), (NEW, SM_90)], ids=str)
def test_generated_programs_against_their_machine_code(tmp_path, release, arch):
    """ptxas may drop an instruction, but it makes none up."""
    seeds = [Seed(KERNEL, version_tuple(release)[:2], arch, 4, 2, (n,)) for n in range(100 if THOROUGH else 6)]
    compared = equal = 0
    with Lab() as lab:
        host = lab.host(Toolchain(release))
        for seed in seeds:
            path = write(tmp_path, render(generate(seed)[0]), "")
            with open_session(lab, host, ScriptFile(str(path)), arch) as session:
                cell = session.cell(session.capture.launches[0])
                result = Compiler(session, JudgeOptions(explain=False, measure=True)).compile(cell)
            if not result.metrics:
                continue
            command = [host.folder / "backends/nvidia/bin/nvdisasm", "-c", lab.blobs.path(result.binary.cubin)]
            widths, units = in_machine_code(subprocess.check_output(command, text=True))
            ours = {kind: {each.bits for each in result.metrics.accesses if each.kind == kind} for kind in widths}
            our_units = {each.unit for each in result.metrics.dots} - {"fma"}
            assert all(widths[kind] <= ours[kind] for kind in widths) and units <= our_units, seed
            source = path.read_text().splitlines()
            assert all(
                re.search(r"load\(|store\(|atomic_", source[each.location.line - 1]) for each in result.metrics.accesses
            ), seed
            compared, equal = compared + 1, equal + ((widths, units) == (ours, our_units))
    print(f"{equal} of {compared} are equal")
    assert equal >= 0.8 * compared >= 0.5 * len(seeds)
