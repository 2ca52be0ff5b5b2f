import collections
import itertools
import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import NEW, ROOT

from passlab import layout as ll
from passlab.toolchain import install, releases

pytestmark = pytest.mark.quick
BLOCKED = "blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 4], warpsPerCTA = [4, 1], order = [1, 0]%s}>"
SWIZZLE = ll.NvmmaShared(128, 16)


@pytest.mark.parametrize(
    ("oracle", "kinds", "least"), [("layout_oracle.py", 7, 100), ("target_layout_oracle.py", 6, 15)]
)
def test_a_seeded_sample_agrees_with_tritons_bindings(oracle, kinds, least):
    version = releases.resolve([NEW])[0].version
    path = os.pathsep.join([str(ROOT), *([str(install.ensure(version))] if version else [])])
    command = [sys.executable, ROOT / "benchmarks" / oracle, "600", "7"]
    report = json.loads(subprocess.run(command, env={**os.environ, "PYTHONPATH": path}, capture_output=True).stdout)
    assert report["wrong"] == [] and min(report["checks"].values()) > least and len(report["checks"]) == kinds


def test_old_and_new_spellings_agree():
    old = BLOCKED % ", CTAsPerCGA = [2, 2], CTASplitNum = [2, 1], CTAOrder = [1, 0]"
    assert ll.parse_encoding(f"#triton_gpu.{old}") == ll.parse_encoding(
        "#ttg." + BLOCKED % ", CGALayout = [[0, 0], [1, 0]]"
    )
    shared = "#triton_gpu.shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0], hasLeadingOffset = true}>"
    assert ll.parse_encoding(shared) == SWIZZLE
    module = (
        "#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>"
    )
    operand = ll.parse_encoding("#ttg.dot_op<{opIdx = 0, parent = #mma}>", module)
    assert operand == ll.DotOperand(0, ll.Mma(3, (4, 1), (16, 64, 16)), 2)


@pytest.mark.parametrize(
    "text",
    ["#mma", "blocked<{order = [0]}>", "amd_mfma<{}>", (BLOCKED % "").replace("[8, 4]", "[8, 3]"), "blocked<{a = [}>"],
)
def test_bad_layouts(text):
    with pytest.raises(ll.LayoutError):
        ll.parse_encoding(text).to_linear([64, 64])


def test_each_cost():
    def cost(other):
        return ll.conversion(
            ll.Blocked([2], [32], [2], [0]).to_linear([256]), ll.Linear(other).to_linear([256]), 32
        ).cost

    def bases(*steps):
        return dict(zip(("register", "lane", "warp", "block"), ([[step] for step in group] for group in (*steps, []))))

    assert cost(bases([1, 128], [2, 4, 8, 16, 32], [64])) is ll.Cost.NOTHING
    assert cost(bases([128, 1], [2, 4, 8, 16, 32], [64])) is ll.Cost.REGISTERS
    assert cost(bases([2, 128], [1, 4, 8, 16, 32], [64])) is ll.Cost.SHUFFLES
    assert cost(bases([1, 64], [2, 4, 8, 16, 32], [128])) is ll.Cost.SHARED_MEMORY


@st.composite
def shuffled(draw):
    steps = draw(st.permutations([(1 << bit, 0) for bit in range(6)] + [(0, 1 << bit) for bit in range(6)]))
    return ll.Linear({"register": steps[:5], "lane": steps[5:10], "warp": steps[10:]}).to_linear([64, 64])


def counted_ways(registers, shared, vector, bits):
    """By listing the words that the lanes of one transaction touch."""
    where, together = registers.invert_and_compose(shared), min(32, 1024 // (vector * bits))
    words = {
        (where.apply({"lane": lane})["offset"] + step) * bits // 32
        for lane in range(together)
        for step in range(vector)
    }
    return max(collections.Counter(word % 32 for word in words).values())


@given(shuffled(), shuffled(), st.sampled_from([8, 16, 32, 64]))
def test_the_best_swizzle_has_no_conflicts_and_conflicts_are_counted_rightly(source, destination, bits):
    swizzle = ll.best_swizzle(source, destination, bits)
    common = len(set(source.bases["register"]) & set(destination.bases["register"]))
    assert swizzle.is_invertible()
    for side in (source, destination):
        access = ll.shared_access(side, swizzle, bits)
        assert access.vector >= min(1 << common, 128 // bits)
        assert access.ways == 1 == counted_ways(side, swizzle, access.vector, bits)
    plain = ll.SwizzledShared(1, 1, 1, [1, 0]).to_linear([64, 64])
    access = ll.shared_access(source, plain, bits)
    assert access.ways == counted_ways(source, plain, access.vector, bits)


@pytest.mark.parametrize("transposed", [False, True])
def test_stmatrix_puts_every_element_in_its_place(transposed):
    """By a model of the instruction: lane 8m + r addresses row r of matrix m, which lanes 4r to 4r + 3 hold."""
    cases = itertools.product([(64, 64), (64, 128), (128, 128)], [(4, 1), (8, 1), (4, 2)], (16, 32, 64), (32, 64, 128))
    for shape, warps, width, swizzle in cases:
        held = ll.Mma(3, warps, (16, width, 16)).to_linear(shape)
        shared = ll.NvmmaShared(swizzle, 16, transposed).to_linear(shape)
        addresses, wanted = ll.stmatrix_addresses(held, shared, 16, transposed), held.invert_and_compose(shared)
        for register, lane in itertools.product(range(0, held.in_dims["register"], 3), range(0, 32, 5)):
            row, column = (lane // 4, lane % 4 * 2 + register % 2)[:: -1 if transposed else 1]
            point = {
                "register": register // 8 * 8,
                "lane": register // 2 % 4 * 8 + row,
                "warp": held.in_dims["warp"] - 1,
            }
            assert (
                addresses.apply(point)["offset"] + column
                == wanted.apply({**point, "register": register, "lane": lane})["offset"]
            )


def test_the_old_construction():
    good, tall = ll.Mma(3, (4, 1), (16, 64, 16)), ll.Mma(3, (4, 1), (16, 128, 16))
    right = ll.stmatrix_addresses(good.to_linear([64, 64]), SWIZZLE.to_linear([64, 64]))
    assert right.flat_bases("lane") == [72, 144, 288, 512, 8]
    assert ll.legacy_stmatrix_addresses(good, [64, 64], 128) == right
    with pytest.raises(ll.LayoutError, match=r"8192 points, to .* 2048 points"):
        ll.legacy_stmatrix_addresses(ll.Mma(3, (4, 2), (16, 32, 16)), [64, 64], 128)
    assert ll.stmatrix_addresses(tall.to_linear([128, 128]), SWIZZLE.to_linear([128, 128])).flat_bases("register")[
        -2:
    ] == [8192, 4096]
    assert ll.legacy_stmatrix_addresses(tall, [128, 128], 128).flat_bases("register")[-2:] == [4096, 8192]
