"""The patches for the releases that people run. benchmarks/patched_programs.py tries all their variants."""

import patch_variants
import pytest
from support import IMPORTS, KERNELS, passlab, repro, write

FAILING = {
    "loop_reduction_4": "loop-reduction",
    "flattened_loop_49": "flattened-loop",
    "flattened_loop_0": "flattened-loop",
    "atomic_result_2": "atomic-result",
    "broadcast_product_6": "broadcast-product",
    "broadcast_product_12": "broadcast-product",
    "broadcast_product_18": "broadcast-product",
    "loop_reduction_48": "loop-reduction",
    "atomic_result_55": "atomic-result",
    "fp8_cast_0": "fp8-cast",
    "gather_layout_9": "gather-layout",
}
SOUND = ("loop_reduction_0", "flattened_loop_47", "atomic_result_24", "broadcast_product_3", "gather_layout_0")


def verdicts(tmp_path, names, *more):
    script = write(tmp_path, "", start=patch_variants.script(names))
    return {row["kernel"]: row for row in repro(script, "--triton", "3.6.0", "--verify", *more).rows}


def test_each_mends_its_bug_and_leaves_the_kernel_beside_it_alone(tmp_path):
    patched = verdicts(tmp_path, [*FAILING, *SOUND], "--patch")
    assert {name: (row["patches"], row["verified"]) for name, row in patched.items()} == {
        name: ([FAILING[name]] if name in FAILING else [], True) for name in (*FAILING, *SOUND)
    }


@pytest.mark.slow
def test_those_are_bugs(tmp_path):
    plain = verdicts(tmp_path, FAILING)
    assert len(plain) == len(FAILING) and {row["status"] for row in plain.values()} == {
        "compiler_failure",
        "wrong_result",
    }


def test_a_patched_kernel_keeps_the_swizzle_of_its_descriptor(tmp_path):
    body = """
        from triton.tools.tensor_descriptor import TensorDescriptor

        @triton.jit
        def square(tiles, out, n):
            i, scale = tl.arange(0, 64), 1
            for row in tl.range(n, flatten=True):
                for _ in range(n):
                    tile = tiles.load([row * 64, 0])
                    tl.store(out + (row * 64 + i[:, None]) * 64 + i, tl.dot(tile, tile) * scale)
                scale = 2

        x = torch.randint(0, 3, (128, 64), device="cuda").half()
        square[(1,)](TensorDescriptor.from_tensor(x, [64, 64]), torch.empty(128, 64, device="cuda"), 2)
    """
    (row,) = repro(write(tmp_path, body, start=IMPORTS), "--verify", "--patch").rows
    assert (row["patches"], row["verified"], row["checked_through"]) == (["flattened-loop"], True, "ptx")


@pytest.mark.slow
def test_fix_offers_one_and_has_judged_it_through_the_ptx():
    ran = passlab("fix", KERNELS / "guarded_atomic_add.py", "--arch", "sm_90", "--verify", "--json", "-")
    first = ran.json["fixes"][0]["ways"][0]
    assert (first["description"], first["checked_through"]) == ("apply the atomic-result patch", "ptx")
