"""AMD and Blackwell in each command."""

import pytest
from support import DATA, IMPORTS, KERNELS, NEW, OLD, assert_refused, passlab, repro, write

from passlab.model.cards import ALL_ARCHS, parse_arch, parse_archs
from passlab.model.errors import PasslabError

POINTERS = "tritonamdgpu-canonicalize-pointers"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "arch"),
    [
        ("h100", "sm_90"),
        ("RTX 5090", "sm_120"),
        ("NVIDIA GeForce RTX 4070 Ti", "sm_89"),
        ("MI300X", "gfx942"),
        ("gfx90a:sramecc+:xnack-", "gfx90a"),
        ("gfx12", "gfx1201"),
        ("sm_100a", "sm_100"),
        ("86", "sm_86"),
    ],
)
def test_names(name, arch):
    assert str(parse_arch(name)) == arch


@pytest.mark.quick
def test_all_and_an_unknown_name():
    assert parse_archs("all") == list(ALL_ARCHS) and {"sm_100", "gfx950"} < set(map(str, ALL_ARCHS))
    with pytest.raises(PasslabError, match=r"sm_90 \(hopper h100 .*gfx942 \(cdna3 mi300"):
        parse_arch("h1000")


def test_a_script_sees_rocm_and_an_old_wheel_says_where_it_stops(tmp_path):
    body = """
        target = triton.runtime.driver.active.get_current_target()
        assert (target.backend, target.arch, target.warp_size) == ("hip", "gfx942", 64)
        assert torch.version.hip and "gfx942" in torch.cuda.get_device_properties(0).gcnArchName
        launch(torch.ones(256, device="cuda"), waves_per_eu=2)
    """
    ran = repro(write(tmp_path, body), "--triton", f"{OLD},{NEW}", arch="mi300x")
    assert [(row["arch"], row["num_stages"], row["status"]) for row in ran.rows] == [("gfx942", 2, "ok")] * 2
    assert [note for note in ran.json["notes"] if "amdgcn" in note and OLD in note and NEW not in note]


def test_shared_memory_has_each_cards_limit(tmp_path):
    body = """
        @triton.jit
        def product(x, out, steps):
            i, k = tl.arange(0, 128), tl.arange(0, 128)
            tile, total = i[:, None] * 128 + k, tl.zeros([128, 128], tl.float32)
            for step in range(steps):
                total = tl.dot(tl.load(x + step * 16 + tile), tl.load(x + step * 32 + tile), total)
            tl.store(out + tile, total)

        product[(1,)](torch.zeros(32768).cuda().half(), torch.zeros(16384).cuda(), 4, num_stages=3, num_warps=8)
    """
    small, large = repro(write(tmp_path, body, IMPORTS), "--stages", "2", arch="mi300x,mi355x").rows
    assert large["status"] == "ok" and small["shared_bytes"] <= 65536
    (row,) = repro(tmp_path / "case.py", arch="mi300x").rows
    assert (row["status"], row["symptom"]["kind"]) == ("out_of_resources", "shared_memory")


def test_a_negative_offset_is_blamed_on_the_pass_that_loses_it():
    ran = repro(KERNELS / "look_behind.py", "--verify", "--triton", f"3.5.1,{NEW}", arch="gfx942")
    before, after = ran.rows
    assert (before["verified"], before["checked_through"]) == (True, "ttgir")
    assert (after["status"], after["pass"]) == ("wrong_result", "tritonamdgpu-convert-buffer-ops")
    assert "8 of 256" in after["message"] and any("no hardware has confirmed" in note for note in ran.json["notes"])


@pytest.mark.slow
def test_a_crash_is_shrunk_and_its_ir_brings_the_target(tmp_path):
    cell = (KERNELS / "rows_from_two_tables.py", "--triton", "3.6.0", "--arch", "mi300x")
    assert passlab("reduce", *cell, "-o", tmp_path).status == 0
    ran = passlab("repro", tmp_path / "repro.mlir", "--triton", "3.6.0", "--json", "-")
    assert [(row["arch"], row["pass"]) for row in ran.rows] == [("gfx942", POINTERS)]


@pytest.mark.slow
def test_a_workaround_is_verified():
    ran = passlab("fix", KERNELS / "look_behind.py", "--arch", "gfx942", "--verify", "--json", "-")
    ((way, *_),) = (fix["ways"] for fix in ran.json["fixes"])
    assert "AMDGCN_USE_BUFFER_OPS" in way["line"] and way["verified"]


def test_check_finds_an_overflow(tmp_path):
    body = 'double[(2**24 + 1,)](x := torch.empty(2**31 + 128, device="cuda"), x, 2**31 + 128)'
    ran = passlab("check", write(tmp_path, body), "--arch", "mi300x")
    assert ran.status == 1 and "tl.program_id(0) * 128" in ran.out


def test_only_nvidia_has_ptx_and_an_emulator(tmp_path):
    script = write(tmp_path, 'launch(torch.ones(256, device="cuda"))')
    assert "s_endpgm" in passlab("emit", script, "--arch", "gfx1100", "--stage", "amdgcn").out
    assert_refused(passlab("repro", script, "--arch", "mi300x", "--bundle", tmp_path / "a.bundle"), "only NVIDIA's")
    assert_refused(passlab("exec", "--arch", "mi300x", "--", "true"), "gfx942")


@pytest.mark.parametrize(
    ("release", "arch", "products"),
    [
        (NEW, "gfx950", ["matmul", "scaled", "mxfp4"]),
        (NEW, "sm_100", ["matmul", "persistent", "scaled", "nvfp4", "gathered"]),
        (NEW, "sm_120", ["scaled", "mxfp4", "nvfp4"]),
        pytest.param("3.6.0", "gfx950", ["matmul", "scaled", "mxfp4"], marks=pytest.mark.slow),
        pytest.param("3.6.0", "sm_100", ["matmul", "persistent", "scaled", "nvfp4"], marks=pytest.mark.slow),
        pytest.param("3.4.0", "gfx942", ["matmul"], marks=pytest.mark.slow),
    ],
)
def test_products_agree_with_torch_before_and_after_the_passes(release, arch, products):
    ran = repro(DATA / "targets/products.py", "--verify", "--triton", release, "--", *products, arch=arch)
    assert {(row["verified"], row["checked_through"]) for row in ran.rows} == {
        (True, "ptx" if arch == "sm_120" else "ttgir")
    }
    notes = "\n".join(ran.json["notes"])
    assert "assertions pass" in notes and f"no hardware has confirmed passlab's verdicts on results for {arch}" in notes


def test_a_release_that_lacks_one_card_still_compiles_for_the_others(tmp_path):
    ran = repro(write(tmp_path, 'launch(torch.ones(256, device="cuda"))'), "--triton", OLD, arch="h100,b200")
    assert (ran.statuses, ran.status) == (["ok", "rejected"], 0)


def test_mistakes_in_porting_are_no_compiler_bugs(tmp_path):
    body = """
        from triton.language.extra.cuda import gdc_wait, libdevice

        @triton.jit
        def ported(x, CASE: tl.constexpr):
            i = tl.arange(0, 128)
            v = tl.load(x + i)
            if CASE == "right":
                v = tl.inline_asm_elementwise("v_exp_f32 $0, $1", "=v,v", [v], tl.float32, True, 1)
            if CASE == "slip":
                v = tl.inline_asm_elementwise("v_expp_f32 $0, $1", "=v,v", [v], tl.float32, True, 1)
            if CASE == "ptx":
                v = tl.inline_asm_elementwise("ex2.approx.f32 $0, $1;", "=f,f", [v], tl.float32, True, 1)
            if CASE == "ptx in r":
                v = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [v], tl.float32, True, 1)
            if CASE == "libdevice":
                v = libdevice.tanh(v)
            if CASE == "wait":
                gdc_wait()
            tl.store(x + i, v)

        for case in ("right", "slip", "ptx", "ptx in r", "libdevice", "wait"):
            ported[(1,)](torch.zeros(128, device="cuda"), case)
    """
    assert repro(write(tmp_path, body, IMPORTS), arch="gfx942").statuses == ["ok"] + ["rejected"] * 5


def test_a_wait_that_cannot_end_is_not_verified_on_sm_100(tmp_path):
    body = """
        from triton.experimental import gluon
        from triton.experimental.gluon import language as gl
        from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
        from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

        @gluon.jit
        def copy(tiles, out, BYTES: gl.constexpr):
            buffer = gl.allocate_shared_memory(gl.float32, [128], tiles.layout)
            barrier = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
            mbarrier.init(barrier, count=1)
            mbarrier.expect(barrier, BYTES)
            tma.async_load(tiles, [0], barrier, buffer)
            mbarrier.wait(barrier, 0)
            rows: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
            gl.store(out + gl.arange(0, 128, rows), buffer.load(rows))

        x, layout = torch.randn(128, device="cuda"), gl.NVMMASharedLayout.get_default_for([128], gl.float32)
        for expected in (512, 1024):
            copy[(1,)](TensorDescriptor.from_tensor(x, [128], layout), torch.empty_like(x), expected)
    """
    right, stuck = repro(write(tmp_path, body, IMPORTS), "--verify", arch="b200").rows
    assert right["verified"] and stuck["verified"] is None and "never completes" in stuck["reason"]
