import itertools
import os
import subprocess
import sys

import pytest
from support import IMPORTS, KERNELS, NEW, OLD, ROOT, passlab, repro, write

from passlab.model.jobs import CompileJob, Policy
from passlab.model.target import SM_90
from passlab.toolchain import install
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import Toolchain

HAS_3_1 = sys.version_info < (3, 13)
AFFECTED = "3.0.0,3.1.0,3.2.0,3.3.1"


@pytest.mark.parametrize("name", ["right_operand_chain", "persistent_softmax", "chunked_linear_attention"])
def test_patched_kernels_compile(name):
    ran = repro(KERNELS / f"{name}.py", "--patch", "--warps", "8", "--triton", AFFECTED, arch="sm_80,sm_90")
    assert ran.statuses == ["ok"] * 8 and any(row["patches"] for row in ran.rows)


@pytest.mark.slow
def test_a_kernel_that_needs_no_patch_has_the_same_ptx():
    cells = (KERNELS / "right_operand_chain.py", "--stage", "ptx", "--warps", "4", "--triton", AFFECTED)
    assert passlab("emit", *cells, "--patch").out == passlab("emit", *cells).out != ""


def test_the_silent_bug_is_a_fault_until_it_is_mended():
    cell = (KERNELS / "product_as_right_operand.py", "--triton", OLD, "--arch", "sm_90", "--no-run")
    plain, patched = passlab("repro", *cell), passlab("repro", *cell, "--patch")
    assert plain.status == 1 and "A  wrong_result\n   known miscompile" in plain.out
    assert patched.status == 0 and "The stmatrix patch changed 1 cell" in patched.out


def mma(warps, width):
    return f"#ttg.nvidia_mma<{{versionMajor = 3, versionMinor = 0, warpsPerCTA = {list(warps)}, instrShape = [16, {width}, 16]}}>"


def module(version, warps, aliases, shape, body):
    text = f"""{aliases}
module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = {warps} : i32, "ttg.threads-per-warp" = 32 : i32}} {{
  tt.func @f(%x: tensor<{shape}xf16, #mma>) {{
    %y = {body}
    tt.return
  }}
}}"""
    return text if version == "3.3.1" else text.replace("!ttg.", "!tt.").replace("ttg.", "triton_gpu.")


def stores(version):
    for shape, warps, width, swizzle in itertools.product(
        ("64x64", "128x64", "64x128"), ((4, 1), (8, 1), (4, 2)), (32, 64), (64, 128)
    ):
        old = f"shared<{{vec = 8, perPhase = {128 // swizzle}, maxPhase = {swizzle // 16}, order = [1, 0], hasLeadingOffset = true}}>"
        new = f"nvmma_shared<{{swizzlingByteWidth = {swizzle}, transposed = false, elementBitWidth = 16}}>"
        aliases = f"#mma = {mma(warps, width)}\n#shared = #ttg.{old if version == OLD else new}"
        body = f"ttg.local_alloc %x : (tensor<{shape}xf16, #mma>) -> !ttg.memdesc<{shape}xf16, #shared, #ttg.shared_memory>"
        yield module(version, warps[0] * warps[1], aliases, shape, body)


def conversions(version):
    for a, b in itertools.permutations([mma((8, 1), 32), mma((8, 1), 64), mma((4, 2), 32), mma((4, 2), 16)], 2):
        body = "ttg.convert_layout %x : tensor<128x64xf16, #mma> -> tensor<128x64xf16, #mma1>"
        yield module(version, 8, f"#mma = {a}\n#mma1 = {b}", "128x64", body)


@pytest.mark.parametrize(("version", "modules"), [(OLD, stores), ("3.3.1", stores), ("3.1.0", conversions)])
def test_a_patch_fires_exactly_where_the_release_aborts(version, modules):
    passes = ("--allocate-shared-memory", "--convert-triton-gpu-to-llvm=compute-capability=90")
    aborts = []
    with Lab() as lab:
        server = lab.host(Toolchain(version), torch=False).process
        for text in modules(version):
            jobs = (
                CompileJob(SM_90, ir=lab.blobs.put(text), passes=passes, policy=Policy(patch))
                for patch in (False, True)
            )
            plain, patched = (attempt(lab, server, job) for job in jobs)
            aborts.append(plain.cause is not None)
            assert aborts[-1] == any(not each.silent for each in patched.diagnoses), text
            assert patched.cause is None, text
    assert any(aborts) and not all(aborts)


PROGRAM = """
import sys, types, torch, triton, passlab
from triton.backends.compiler import GPUTarget
triton.runtime.driver.set_active(types.SimpleNamespace(
    get_current_device=lambda: 0, get_current_stream=lambda d: 0, get_current_target=lambda: GPUTarget("cuda", 90, 32)))

def kernel(name, end):
    names = {"__name__": name}
    exec(compile(open(f"kernels/{name}.py").read().partition(end)[0], f"kernels/{name}.py", "exec"), names)
    return next(each for each in names.values() if isinstance(each, triton.JITFunction))

chain, softmax = kernel("product_as_right_operand", "torch.manual"), kernel("persistent_softmax", "width = 80")
x = torch.ones(4, dtype=torch.bfloat16)
ptx = lambda: chain.warmup(x, x, x, x, N=128, grid=(1,)).asm["ptx"]
plain = ptx()
passlab.apply_patches()
assert ptx() != plain
rows = lambda: softmax.warmup(x.float(), x.float(), 9, 80, BLOCK=128, num_warps=8, grid=(1,)).asm["ptx"]
changes = []
sys.addaudithook(lambda event, _: changes.append(event) if event == "os.chdir" else None)
assert "cp.async" in rows() and not changes
passlab.apply_patches(skip_passes=["tritongpu-pipeline"], repairs=False)
assert "cp.async" not in rows()
passlab.apply_patches(repairs=False)
assert ptx() == plain
"""


def test_the_call_in_a_users_program_keeps_binaries_apart(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(install.ensure(OLD)), "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "error: 'arith.select' op" in done.stderr
    assert done.stderr.endswith("passlab: the select-mask patch has mended the error above\n")
    assert "stmatrix patch" not in done.stderr


def fixes(name, release, arch="sm_90"):
    ran = passlab("fix", KERNELS / f"{name}.py", "--triton", release, "--arch", arch, "--json", "-")
    assert ran.status == 1
    return ran.json["fixes"][0]["ways"]


def test_fix_lists_ways_in_order_and_its_lines_work(tmp_path):
    ways = fixes("right_operand_chain", OLD)
    assert [way["kind"] for way in ways[:2]] == ["patch", "num_warps"] and ways[1]["line"] == "num_warps=4"
    assert [way["line"][-5:] for way in ways if not way["same_release"]] == ["3.4.0", "3.1.0"][: 1 + HAS_3_1]
    way = next(way for way in fixes("last_frame_peak", "3.6.0") if way["kind"] == "skip_pass")
    (tmp_path / "cured.py").write_text(f"{way['line']}\n" + (KERNELS / "last_frame_peak.py").read_text())
    assert repro(tmp_path / "cured.py", "--triton", "3.6.0").statuses == ["ok"]


TWO_SIZES = """
@triton.jit
def chain(x, y, z, out, N: tl.constexpr):
    i = tl.arange(0, N)
    tile = i[:, None] * N + i[None, :]
    product = tl.dot(tl.load(x + tile), tl.load(y + tile)).to(tl.bfloat16)
    tl.store(out + tile, tl.dot(tl.load(z + tile), product).to(tl.bfloat16))

for size in (64, 128):
    x, y, z, out = torch.ones(4, size, size, dtype=torch.bfloat16, device="cuda")
    chain[(1,)](x, y, z, out, size, num_warps=8)
"""


@pytest.mark.slow
def test_fix_offers_nothing_that_breaks_another_launch_of_the_same_line(tmp_path):
    """4 warps cure the smaller size, and give the larger a known miscompile."""
    script = write(tmp_path, TWO_SIZES, IMPORTS)
    (remedy,) = passlab("fix", script, "--triton", OLD, "--arch", "sm_90", "--json", "-").json["fixes"]
    assert "use num_warps=4" in remedy["did_not_help"] and remedy["ways"][0]["kind"] == "patch"


def test_fix_names_the_config_to_exclude():
    assert "TK=16" in fixes("weight_only_int8_matmul", OLD, "sm_80")[-1]["line"]


def test_fix_says_when_there_is_no_way(tmp_path):
    from_double = (KERNELS / "fp8_recode.py").read_text().replace("torch.float8_e5m2", "torch.float64")
    ran = passlab("fix", write(tmp_path, from_double, ""), "--triton", NEW, "--arch", "sm_90")
    assert ran.status == 1 and "No workaround was found, on this release or another" in ran.out
