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
    assert "tritonamdgpu-convert-buffer-ops" in way["description"] and way["verified"]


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
