"""torch.compile, and what Inductor has written. The release is the one that the pinned torch is made for."""

import random
import re
import sys

import pytest
from support import DATA, IMPORTS, OLD, ROOT, passlab, repro, write

TORCHS = "3.7.1"
PROGRAMS = ROOT / "benchmarks" / "compiled_programs.py"


def kernels(ran):
    return {row["kernel"] for row in ran.rows}


def test_a_forward_and_a_backward_pass_are_captured_and_verified():
    ran = repro(PROGRAMS, "--triton", TORCHS, "--verify", "--", "rms_norm_training")
    assert (ran.status, ran.json["partial"]) == (0, False) and all(row["verified"] for row in ran.rows)
    assert any("backward" in name or "sum" in name for name in kernels(ran)) and len(kernels(ran)) >= 3


@pytest.mark.parametrize(
    "names",
    [
        (
            "mlp_training",
            "autocast_around",
            "dynamic_shapes",
            "graph_break",
            "constants",
            "to_and_from_the_host",
            "own_kernel",
        ),
        pytest.param((), marks=pytest.mark.slow),
    ],
    ids=["some", "all"],
)
def test_compiled_programs_agree_with_eager_torch_on_the_emulator(names):
    ran = passlab("exec", "--triton", TORCHS, "--strict", "--", sys.executable, PROGRAMS, *names)
    assert ran.status == 0 and "fails" not in ran.out, ran.out + ran.err


def test_tensors_keep_their_devices_in_a_graph_that_torch_is_asked_to_dump(tmp_path):
    """Its assertions hold on Hopper."""
    program, dumping = DATA / "inputs" / "two_devices_compiled.py", {"TORCH_COMPILE_DEBUG": "1"}
    ran = passlab("exec", "--triton", TORCHS, "--strict", "--", sys.executable, program, env=dumping, cwd=tmp_path)
    assert ran.status == 0 and list(tmp_path.rglob("output_code.py")), ran.err


def test_a_graph_that_also_computes_on_an_input_of_the_cpu_keeps_its_devices(tmp_path):
    body = """
        x, host = torch.ones(4, device="cuda"), torch.ones(4)
        there, here = torch.compile(lambda x, host: ((x * 2).to(host) + host, x + 1))(x, host)
        assert there.numpy().tolist() == [3] * 4 and here.is_cuda
    """
    ran = passlab("exec", "--triton", TORCHS, "--", sys.executable, write(tmp_path, body, IMPORTS))
    assert ran.status == 0, ran.err


def test_a_reduction_of_an_older_torch_gets_its_block():
    ran = repro(DATA / "inputs" / "older_inductor_reduction.py", "--triton", TORCHS)
    assert set(ran.statuses) == {"ok"} and all("RBLOCK" in row["constants"] for row in ran.rows)


def test_output_code_and_a_kernel_pasted_without_its_imports(tmp_path):
    ran = repro(DATA / "inputs" / "output_code.py", "--triton", TORCHS)
    assert (ran.status, len(kernels(ran)), ran.json["partial"]) == (0, 3, False)
    pasted = (DATA / "inputs" / "inductor_kernel.py").read_text().partition("set_driver_to_gpu()\n")[2]
    ran = repro(write(tmp_path, pasted, ""), "--triton", TORCHS)
    assert (kernels(ran), set(ran.statuses)) == ({"triton_poi_0"}, {"ok"})


@pytest.mark.parametrize("release", [TORCHS, pytest.param(OLD, marks=pytest.mark.slow)])
def test_a_kernel_of_an_older_torch_compiles_as_the_newer_spelling_does(tmp_path, release):
    new = (DATA / "inputs" / "inductor_kernel.py").read_text()
    hints = "{(0,): [['tt.divisibility', 16]], (1,): [['tt.divisibility', 16]]}"
    old = "from triton.compiler.compiler import AttrsDescriptor\n" + new.replace("'grid_type': 'Grid1D', ", "")
    old = old.replace(", 'XBLOCK': 'constexpr'", "").replace(
        hints, "AttrsDescriptor(divisible_by_16=(0, 1), equal_to_1=())"
    )
    old = re.sub(r"size_hints=\{'x': (\d+)\}", r"size_hints=[\1]", old)
    for position, name in enumerate(("in_ptr0", "out_ptr0", "xnumel")):
        old = old.replace(f"'{name}':", f"{position}:")
    first, second = (
        passlab("emit", write(tmp_path, text, ""), "--stage", "ttir", "--arch", "sm_90", "--triton", release).out
        for text in (new, old)
    )
    assert first == second and first.count("tt.divisibility = 16") == 2 * first.count("tt.func") > 0


@pytest.mark.slow
def test_a_crash_under_torch_compile_becomes_a_report_and_so_does_its_log(tmp_path):
    body = """
        @triton.jit
        def recode(x, y):
            i = tl.arange(0, 64)
            tl.store(y + i, tl.load(x + i).to(tl.float8e4nv))

        @torch.compile
        def quantise(x):
            y = torch.empty(64, device="cuda", dtype=torch.float8_e4m3fn)
            recode[(1,)](x.sin().to(torch.float8_e5m2), y)
            return y.float()

        quantise(torch.zeros(64, device="cuda"))
    """
    script = write(tmp_path, body, IMPORTS)
    log = tmp_path / "job.log"
    log.write_text(passlab("exec", "--triton", TORCHS, "--", sys.executable, script).err)
    for subject, folder in ((script, tmp_path / "of_script"), (log, tmp_path / "of_log")):
        ran = passlab("report", subject, "--triton", TORCHS, "--arch", "sm_90", "-o", folder)
        issue = (folder / "issue.md").read_text()
        assert ran.status == 0 and "Rounding mode must be specified" in issue and "tt.fp_to_fp" in issue
    assert "torch._inductor" not in (tmp_path / "of_script" / "repro.py").read_text()


def test_other_backends_and_graphs_on_the_host_run_as_they_are(tmp_path):
    body = """
        def shifted(x):
            return x + torch.ones(x.shape, device=x.device)

        x = torch.randn(300, device="cuda")
        for tag, backend in enumerate(("eager", "aot_eager", lambda graph, inputs: graph.forward)):
            launch(torch.compile(shifted, backend=backend)(x), tag)
        assert torch.compile(shifted)(torch.zeros(3)).numpy().tolist() == [1, 1, 1]
    """
    ran = repro(write(tmp_path, body), "--triton", TORCHS)
    assert (ran.statuses, kernels(ran), ran.json["partial"]) == (["ok"] * 3, {"double"}, False)


def test_indexing_spelled_as_operations_is_torchs_own():
    import torch

    from passlab.worker.inductor.fake_cuda import get_item, set_item

    dice, tensor = random.Random(0), torch.arange(4**4).view(4, 4, 4, 4)
    items = [0, -1, None, slice(None), slice(1, None), slice(0, 3, 2), slice(-2), torch.tensor([2, 0]), [1, 3]]
    for _ in range(400):
        index = dice.choices([*items, torch.tensor([True, False, True, False])], k=dice.randint(1, 4))
        index.insert(dice.randint(0, len(index)), dice.choice([..., None]))
        ours, theirs, index = tensor.clone(), tensor.clone(), tuple(index)
        assert torch.equal(get_item(tensor, index), tensor[index]), index
        set_item(ours, index, -1)
        theirs[index] = -1
        assert torch.equal(ours, theirs), index
