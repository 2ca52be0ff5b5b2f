"""Whole scripts on the emulator. Each that goes wrong here does so on Hopper too, unless its test says otherwise."""

import pytest
from support import DATA, IMPORTS, KERNELS, NEW, OLD, passlab, repro, write

from passlab.model.compiled import LOWERING_PASS

CASES = DATA / "lowering"
PRODUCT = KERNELS / "product_as_right_operand.py"


def verify(script, release, *arguments, **how):
    return repro(script, "--triton", release, "--verify", *arguments, **how)


def line_of(script, place):
    return script.read_text().splitlines()[place["line"] - 1]


def assert_right(row):
    assert (row["status"], row["verified"], row["checked_through"], row["hazard"]) == ("ok", True, "ptx", None), row
    assert "ptxas was not checked" in row["reason"] and not row["ran"]


def test_a_wrong_layout_is_recovered_and_the_patch_mends_it():
    old, new = verify(PRODUCT, f"{OLD},{NEW}").rows
    assert (old["status"], old["pass"], old["op"]) == ("wrong_result", LOWERING_PASS, "triton_gpu.local_alloc")
    assert "product = tl.dot" in line_of(PRODUCT, old["location"])
    promised, real = (old["op_map"][each]["offset"] for each in ("promised", "real"))
    assert (real[:-2], real[-2:], promised[-2:]) == (promised[:-2], [[0, 64], [64, 0]], [[64, 0], [0, 64]])
    assert_right(new)
    assert_right(*verify(PRODUCT, OLD, "--patch").rows)


@pytest.mark.slow
def test_the_op_is_found_though_its_release_cannot_tap_a_dot_operand(tmp_path):
    body = """
        @triton.jit
        def square(x, out):
            tile = tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)[None, :]
            product = tl.dot(tl.load(x + tile), tl.load(x + tile)).to(tl.bfloat16)
            tl.store(out + tile, tl.dot(product, product))

        square[(1,)](torch.randint(2, (128, 128)).to("cuda", torch.bfloat16), torch.empty(128, 128, device="cuda"))
    """
    assert verify(write(tmp_path, body, IMPORTS), OLD).rows[0]["op"] == "triton_gpu.local_alloc"


@pytest.mark.parametrize(
    ("script", "release", "status", "op"),
    [
        (CASES / "centred_buckets.py", NEW, "wrong_result", "arith.divsi"),
        (KERNELS / "guarded_atomic_add.py", NEW, "wrong_result", "tt.atomic_rmw"),
        (CASES / "running_gate_rows.py", "3.6.0", "wrong_result", "tt.scan"),
        pytest.param(CASES / "mirrored_vector.py", "3.1.0", "wrong_result", "tt.load", marks=pytest.mark.slow),
        pytest.param(CASES / "claim_log_row.py", "3.3.1", "wrong_result", "tt.atomic_rmw", marks=pytest.mark.slow),
        pytest.param(KERNELS / "cluster_gather.py", NEW, "wrong_result", "tt.gather", marks=pytest.mark.slow),
    ],
    ids=lambda each: getattr(each, "stem", each),
)
def test_a_wrong_lowering_is_blamed_on_its_op(script, release, status, op):
    ran = verify(script, release)
    wrong = {(row["status"], row["pass"], row["op"]) for row in ran.rows if row["status"] != "ok"}
    assert (ran.status, wrong) == (1, {(status, LOWERING_PASS, op)})


def test_a_function_may_choose_between_its_parameters_by_their_addresses():
    script = CASES / "chosen_parameter.py"
    assert "selp.b32" in passlab("emit", script, "--stage", "ptx", "--triton", NEW, "--arch", "sm_90").out
    assert_right(*verify(script, NEW).rows)


def test_lanes_that_round_one_sum_differently_are_not_accused(tmp_path):
    body = """
        @triton.jit
        def row_dot(a, b, out, opaque: tl.constexpr):
            at = tl.program_id(0) * 64 + tl.arange(0, 64)
            x = tl.load(a + at)
            if opaque:  # It leaves the call with no reference.
                x = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [x], tl.float32, True, 1)
            tl.store(out + tl.program_id(0), tl.sum(x * tl.load(b + at)))

        torch.manual_seed(0)
        for opaque in (False, True):
            row_dot[(32,)](*torch.randn(2, 32, 64, device="cuda"), torch.empty(32, device="cuda"), opaque)
    """
    rows = verify(write(tmp_path, body, IMPORTS), NEW).rows
    assert [(row["status"], row["hazard"], row["op"]) for row in rows] == [("ok", None, None)] * 2
    assert_right(rows[0])
    assert "no order is shown to be wrong" in rows[1]["reason"]


@pytest.mark.parametrize("release", [OLD, NEW])
def test_a_race_on_a_tensor_is_the_kernels_own_only_between_positions_of_its_tiles(tmp_path, release):
    body = """
        @triton.jit
        def update(x, res, y, SHIFT: tl.constexpr, BARRIER: tl.constexpr):
            at = tl.program_id(0) * 64 + tl.arange(0, 64)
            value = tl.load(x + at) + tl.load(res + (at ^ SHIFT))
            if BARRIER:
                tl.debug_barrier()
            tl.store(res + at, value)
            tl.store(y + at, value / tl.max(tl.abs(value)))

        for shift, barrier, warps in ((0, False, 4), (32, False, 2), (0, True, 4), (0, False, 2)):
            update[(8,)](*(torch.randn(512, device="cuda") for _ in range(3)), shift, barrier, num_warps=warps)
    """
    replicated, shifted, *right = verify(write(tmp_path, body, IMPORTS), release).rows
    assert [row["hazard"]["kind"] for row in (replicated, shifted)] == ["race", "race"]
    assert (replicated["kernel_is_wrong"], shifted["kernel_is_wrong"]) == (False, True)
    assert "one position of its tile" in replicated["message"]
    for row in right:
        assert_right(row)


@pytest.mark.parametrize("name", ["reused_handle", "implicit_padding"])
def test_a_broken_promise_faults_at_its_line_and_blames_no_op(name):
    row = verify(script := KERNELS / f"{name}.py", NEW).rows[-1]
    assert (row["status"], row["pass"], row["op"], row["kernel_is_wrong"]) == ("gpu_fault", None, None, True)
    assert "misaligned address" in row["message"] and "tl.load" in line_of(script, row["location"])


def test_a_missing_wait_is_the_kernels_own():
    (row,) = verify(script := CASES / "staged_copy.py", "3.6.0").rows
    assert (row["status"], row["hazard"]["kind"], row["pass"]) == ("wrong_result", "missing_wait", None)
    copy, load = (line_of(script, each["location"]) for each in row["hazard"]["accesses"])
    assert "async_copy_global_to_shared" in copy and "stage.load" in load
    assert_right(*verify(script, "3.6.0", "--", 0).rows)


def test_a_race_between_warps_that_hopper_hides():
    (row,) = verify(CASES / "expert_offsets.py", NEW).rows
    first, second = row["hazard"]["accesses"]
    assert (row["hazard"]["kind"], row["pass"], row["kernel_is_wrong"]) == ("race", None, True)
    assert first["thread"] // 32 != second["thread"] // 32


def test_an_accumulator_read_with_no_wait_which_hopper_hides():
    (row,) = verify(CASES / "doubling_partial_product.py", "3.6.0").rows
    assert (row["hazard"]["kind"], row["kernel_is_wrong"]) == ("missing_wait", False)


def test_a_warp_specialised_product_is_judged_though_its_ttgir_is_not():
    assert_right(*verify(DATA / "specialised_tma_matmul.py", NEW, "--strict").rows)


def test_a_release_that_cannot_read_its_ttgir_back_still_has_its_ptx_judged():
    (row,) = verify(KERNELS / "cluster_narrow_descriptor.py", "3.6.0").rows
    assert (row["status"], row["symptom"]["kind"], row["pass"]) == ("gpu_fault", "emulated_fault", None)


def test_what_is_not_modelled_is_named_and_left_undone(tmp_path):
    body = """
        @triton.jit
        def stamp(x):
            i = tl.arange(0, 128)
            tl.inline_asm_elementwise("mov.u32 $0, %smid;", "=r", [], tl.int32, is_pure=False, pack=1)
            tl.store(x + i, i)

        stamp[(1,)](torch.zeros(128, device="cuda", dtype=torch.int32))
    """
    ran = verify(write(tmp_path, body, IMPORTS), NEW, "--strict")
    assert (ran.status, ran.statuses) == (2, ["ok"])
    assert "no fault or hazard" not in ran.rows[0]["reason"]
    assert "%smid" in ran.rows[0]["reason"] and ran.rows[0]["checked_through"] != "ptx"


def test_a_stored_bundle_is_emulated():
    ran = passlab("run", DATA / "right_chain_v1.bundle", "--emulate", "--json", "-")
    judged = [row for row in ran.rows if row["status"] in ("ok", "wrong_result")]
    assert judged and {(row["checked_through"], row["ran"]) for row in judged} == {("ptx", False)}


@pytest.mark.slow
def test_reductions_through_a_descriptor_agree_with_torch():
    ran = verify(DATA / "descriptor_updates.py", NEW)
    assert ran.json["notes"] == ["the script's own assertions pass on the reference's results"] and len(ran.rows) == 8
    for row in ran.rows:
        assert_right(row)


def test_mistakes_with_a_descriptor_are_not_the_compilers(tmp_path):
    body = """
        triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))

        @triton.jit
        def copy(x, out, COLUMN: tl.constexpr, FENCE: tl.constexpr):
            tiles = tl.make_tensor_descriptor(x, [16, 64], [64, 1], [16, 32])
            i = tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 32)
            tl.store(x + i, 2 * tl.load(x + i))
            if FENCE != "":
                tl.inline_asm_elementwise(FENCE + "; // $0", "=r", [], tl.int32, is_pure=False, pack=1)
            tl.debug_barrier()
            tl.store(out + i, tiles.load([0, COLUMN]))

        for case in {}:
            copy[(1,)](torch.randn(16, 64, device="cuda"), torch.zeros(16, 64, device="cuda"), *case)
    """
    expected = {
        (3, ""): "gpu_fault",
        (0, ""): "missing_fence",
        (32, ""): "ok",
        (0, "fence.proxy.async.global"): "ok",
        (0, "fence.proxy.async.shared::cta"): "missing_fence",
    }
    rows = verify(write(tmp_path, body.format(list(expected)), IMPORTS), NEW).rows
    assert [row["hazard"]["kind"] if row["hazard"] else row["status"] for row in rows] == list(expected.values())
    assert rows[0]["kernel_is_wrong"] and not any(row["pass"] or row["op"] for row in rows)


def test_the_commands_suggested_for_a_fault_can_show_it():
    ran = passlab("repro", CASES / "descending_rows.py", "--triton", "3.6.0", "--arch", "sm_90", "--verify", "--no-run")
    suggested = [line for line in ran.out.splitlines() if line.startswith("  passlab ")]
    assert "gpu_fault" in ran.out and len(suggested) == 3 and all("--verify" in line for line in suggested)


def test_a_gather_beyond_its_tile_accuses_nobody_though_the_lane_is_dropped(tmp_path):
    body = """
        @triton.jit
        def shift(x, out):
            i = tl.arange(0, 256)
            tl.store(out + i, tl.gather(tl.load(x + i), i + 1, 0), mask=i < 255)

        shift[(1,)](torch.randn(256, device="cuda"), torch.zeros(256, device="cuda"))
    """
    (row,) = verify(write(tmp_path, body, IMPORTS), NEW).rows
    assert (row["status"], row["checked_through"]) == ("ok", "ttgir") and "undefined value" in row["reason"]


def test_a_tma_store_has_not_landed_once_its_source_is_read(tmp_path):
    body = """
        triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))

        @triton.jit
        def there_and_back(x, middle, out):
            i = tl.arange(0, 16)[:, None] * 32 + tl.arange(0, 32)
            tl.make_tensor_descriptor(middle, [16, 32], [32, 1], [16, 32]).store([0, 0], tl.load(x + i))
            tl.debug_barrier()
            tl.store(out + i, tl.load(middle + i))

        there_and_back[(1,)](*(torch.randn(512, device="cuda") for _ in range(3)))
    """
    waits_for_the_read, waits_for_both = verify(write(tmp_path, body, IMPORTS), f"3.6.0,{NEW}").rows
    assert (waits_for_the_read["hazard"]["kind"], waits_for_the_read["pass"]) == ("missing_wait", None)
    assert_right(waits_for_both)


def test_what_the_isa_or_atomics_leave_open_is_undecided_and_no_race():
    ran = verify(DATA / "open_orders.py", NEW)
    assert ran.status == 0 and [row["checked_through"] == "ptx" for row in ran.rows] == [False, False, True]
    handed_on, left_running, _ = (row["reason"] for row in ran.rows)
    assert "atomics may" in handed_on and "nothing has waited for cp.async.bulk" in left_running


def test_an_order_or_a_sign_counts_only_where_the_kernel_fixes_it(tmp_path):
    body = """
        @triton.jit
        def largest(x, out, ROW: tl.constexpr, COLUMN: tl.constexpr, LOOSE: tl.constexpr):
            tile = tl.load(x + tl.arange(0, 8)[:, None] * ROW + tl.arange(0, 16)[None, :] * COLUMN)
            tl.store(out, tl.argmax(tl.reshape(tile, [128], can_reorder=LOOSE), 0))

        @triton.jit
        def pad(x, out, length, ADDS: tl.constexpr):
            for start in tl.range(0, 512, 128, num_stages=3):
                at = start + tl.arange(0, 128)
                value = tl.load(x + at, mask=at < length, other=-0.0)
                tl.store(out + at, value + value if ADDS else value)

        x, place = torch.randperm(1024).float().cuda(), torch.zeros(1, dtype=torch.int32, device="cuda")
        for layout in ((16, 1, False), (1, 8, False), (1, 8, True)):
            largest[(1,)](x, place.clone(), *layout)
        for adds in (False, True):
            pad[(1,)](x, torch.ones(512, device="cuda"), 400, adds)
    """
    ran = repro(write(tmp_path, body, IMPORTS), "--verify", "--triton", NEW, arch="sm_90")
    assert [(row["verified"], row["pass"]) for row in ran.rows] == [
        (True, None),
        (False, "triton-combine"),
        (None, None),
        (False, "tritongpu-pipeline"),
        (True, None),
    ]


def test_a_function_that_is_not_associative_is_never_the_compilers_fault(tmp_path):
    body = """
        @triton.jit
        def minus(a, b):
            return a - b

        @triton.jit
        def later(a, b):
            return tl.where(b > 0, b, a)

        @triton.jit
        def fold(x, out, WAY: tl.constexpr):
            i = tl.arange(0, 256)
            if WAY == 0:
                tl.store(out, tl.reduce(tl.load(x + i), 0, minus))
            elif WAY == 1:
                tl.store(out + i, tl.associative_scan(tl.load(x + i), 0, minus))
            else:
                tl.store(out + i, tl.associative_scan(tl.load(x + i), 0, later))

        for x in (torch.randint(-9, 9, (256,)).cuda(), torch.randn(256).cuda()):
            for way in range(3):
                fold[(1,)](x, torch.zeros_like(x), way)
    """
    ran = verify(write(tmp_path, body, IMPORTS), NEW)
    assert ran.statuses == ["ok"] * 6
    assert [row["checked_through"] == "ptx" for row in ran.rows] == [False, False, True] * 2
    assert ["associative" in row["reason"] for row in ran.rows] == [True, True, False] * 2


def test_a_product_that_is_abandoned_before_its_wait_is_not_cleared():
    (row,) = verify(KERNELS / "last_product.py", NEW).rows
    assert row["checked_through"] == "ttgir" and "overwritten before its wait" in row["reason"]
