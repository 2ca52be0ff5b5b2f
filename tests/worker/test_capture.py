"""Scripts written for a GPU, run without one."""

import pytest
from support import IMPORTS, KERNELS, NEW, OLD, repro, write

WAYS_TO_THE_GPU = {
    "index": "launch(torch.ones(4, device=0), TAG)",
    "to_index": "launch(torch.ones(4).to(0), TAG)",
    "device_of_index": "launch(torch.tensor([1.0], device=torch.device(0)), TAG)",
    "method": "launch(torch.ones(4).cuda(), TAG)",
    "keywords": "launch(torch.ones(4).to(device='cuda', dtype=torch.half, non_blocking=True), TAG)",
    "typed": "launch(torch.cuda.FloatTensor([1, 2]), TAG)",
    "numpy": "launch(torch.as_tensor(numpy.ones(4), device='cuda'), TAG)",
    "context": "with torch.device('cuda'): launch(torch.ones(4), TAG)",
    "default": "torch.set_default_device('cuda'); launch(torch.rand(4), TAG); torch.set_default_device(None)",
    "generator": "launch(torch.randn(4, device='cuda', generator=torch.Generator('cuda').manual_seed(1)), TAG)",
    "seed": "assert seeded().equal(seeded()); launch(seeded(), TAG)",
    "module": "launch(torch.nn.Linear(4, 4).to('cuda').weight.data, TAG)",
    "host_stays": "x = torch.ones(4); assert not x.is_cuda and not x.cuda().cpu().is_cuda; launch(x.cuda(), TAG)",
    "saved": "torch.save(torch.ones(4), 'x.pt'); launch(torch.load('x.pt', map_location='cuda'), TAG)",
    "stream": "with torch.cuda.stream(torch.cuda.Stream()), torch.cuda.device(0): launch(ONES, TAG)",
    "bench": "print(1 / triton.testing.do_bench(lambda: launch(ONES, TAG), quantiles=[0.5, 0.2, 0.8])[2])",
    "thread": "t = threading.Thread(target=lambda: launch(torch.ones(4, device='cuda'), TAG)); t.start(); t.join()",
    "compiled": "torch.compile(lambda x: launch(x, TAG), backend='eager')(ONES)",
    "dynamo": "torch.compiler.disable(launch)(ONES, TAG)",
    "warmup": "assert 'ld.global' in double.warmup(torch.float32, torch.float32, 4, TAG, grid=(1,)).asm['ptx']",
    "handle": "h = double.warmup(ONES, ONES, 4, TAG, grid=(1,)); assert 0 < h.n_regs < 32 and h.metadata.shared == 0",
}


def tags(ran):
    return [row["constants"]["TAG"].strip("'") for row in ran.rows]


def test_every_way_of_asking_for_the_gpu_is_captured(tmp_path):
    lines = [line.replace("TAG", repr(name)) for name, line in WAYS_TO_THE_GPU.items()]
    start = "import numpy, threading\nONES = torch.ones(4, device='cuda')\n"
    start += "def seeded():\n    torch.cuda.manual_seed(1)\n    return torch.rand(4, device='cuda')\n"
    body = start + "\n".join(lines)
    ran = repro(write(tmp_path, body), cwd=tmp_path)
    assert ran.json["notes"] == []
    assert tags(ran) == list(WAYS_TO_THE_GPU)
    assert ran.status == 0


def test_the_script_sees_each_architecture(tmp_path):
    script = write(tmp_path, "launch(torch.ones(4).cuda(), torch.cuda.get_device_capability()[0])")
    assert tags(repro(script, arch="sm_75,sm_80,sm_90,sm_120")) == ["7", "8", "9", "12"]


def test_main_guard_arguments_and_siblings(tmp_path):
    write(tmp_path, "", name="sibling.py")
    body = """
        import sys, sibling
        if __name__ == "__main__":
            print("{ not json")
            sibling.launch(torch.ones(4, device="cuda"), " ".join(sys.argv[1:]))
    """
    assert tags(repro(write(tmp_path, body, IMPORTS), "--", "--warps", "3")) == ["--warps 3"]


def test_equal_launches_count_once_and_specialisations_apart(tmp_path):
    body = """
        for n in [256] * 50 + [512, 255, 1]:
            launch(torch.ones(n, device="cuda"))
        launch(torch.ones(257, device="cuda")[1:])
    """
    rows = repro(write(tmp_path, body), "--triton", f"{OLD},{NEW}").rows
    assert [row["constants"].get("n") for row in rows] == [None, None, "1", None] * 2


def test_autograd_and_custom_ops_with_tensors_larger_than_memory(tmp_path):
    body = """
        import resource

        class Twice(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                return launch(x, "forward")

            @staticmethod
            def backward(ctx, grad):
                return launch(grad.contiguous() + torch.zeros(1, device=grad.device), "backward")

        @torch.library.custom_op("case::twice", mutates_args=(), device_types="cuda")
        def twice(x: torch.Tensor) -> torch.Tensor:
            return launch(x, "custom")

        weight = torch.ones(1024, device="cuda", requires_grad=True)
        x = torch.randn(1 << 26, 1024, device="cuda")
        Twice.apply(x * weight).sum().backward()
        assert weight.grad.shape == (1024,)
        twice(x)
        i = torch.arange(1 << 20, device="cuda")
        grown = [i[:, None] * i, i.repeat(1 << 20), torch.eye(1 << 18, device="cuda"), x[:4096] @ x[:4096].T]
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1 << 20
    """
    ran = repro(write(tmp_path, body))
    assert not ran.json["partial"], ran.json["notes"]
    assert tags(ran) == ["forward", "backward", "custom"]


def test_checks_of_uncomputed_outputs_do_not_stop_the_script(tmp_path):
    body = """
        import numpy, sys
        x = torch.ones(4, device="cuda")
        assert (launch(x, 1) == 2).all()
        torch.testing.assert_close(launch(x, 2), 2 * x)
        error = (launch(x, 3) - 2).abs().max().item()
        assert error < 1e-6
        numpy.testing.assert_allclose(launch(x, 4).cpu().numpy(), 2)
        if not torch.allclose(launch(x, 5), 2 * x):
            sys.exit(1)
        launch(x, 6)
    """
    ran = repro(write(tmp_path, body))
    assert (tags(ran), ran.status, ran.json["partial"]) == (list("123456"), 0, False)
    assert all(row["ran"] is False and row["verified"] is None and "not run" in row["reason"] for row in ran.rows)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("if y.sum().item() != 8: raise ValueError('wrong')", "after reading a kernel's outputs"),
        ("y.sum().item(); launch(torch.ones(4), 2)", "AssertionError"),  # The host's own assertion still holds.
        ("if y.sum().item() == 0: raise SystemExit(0)", "after reading a kernel's outputs"),
        ("import os; os._exit(3)", "status 3"),
    ],
)
def test_a_script_that_ends_early_is_partial(tmp_path, ending, cause):
    ran = repro(write(tmp_path, f"y = launch(torch.ones(4).cuda(), 1)\n{ending}\nlaunch(y, 3)"))
    assert (tags(ran), ran.status, ran.json["partial"]) == (["1"], 0, True)
    assert "partial" in ran.json["notes"][0] and cause in ran.json["notes"][0]


def test_autotune_compiles_every_config_unless_options_make_them_equal(tmp_path):
    body = """
        @triton.autotune([triton.Config({"B": b}, num_warps=w) for b in (64, 128) for w in (2, 4)], key=["n"])
        @triton.heuristics({"EVEN": lambda args: args["n"] % args["B"] == 0})
        @triton.jit
        def fill(x, n, B: tl.constexpr, EVEN: tl.constexpr):
            tl.store(x + tl.arange(0, B), EVEN)

        fill[(1,)](torch.ones(192, device="cuda"), 192)
    """
    script = write(tmp_path, body, IMPORTS)
    rows = repro(script, "--triton", "3.0.0," + NEW).rows
    expected = [("64", "True", 2), ("64", "True", 4), ("128", "False", 2), ("128", "False", 4)]
    assert [(row["constants"]["B"], row["constants"]["EVEN"], row["num_warps"]) for row in rows] == expected * 2
    assert [row["num_warps"] for row in repro(script, "--warps", "8").rows] == [8, 8]


def test_a_kernel_is_compiled_with_the_globals_it_was_launched_with(tmp_path):
    body = """
        for size in (3, 4):
            SIZE = tl.constexpr(size)

            @triton.jit
            def fill(x):
                tl.store(x + tl.arange(0, SIZE), 1)

            fill[(1,)](torch.ones(4, device="cuda"))
    """
    assert repro(write(tmp_path, body, IMPORTS), "--triton", f"{OLD},{NEW}").statuses == ["rejected", "ok"] * 2


def test_gluon_descriptors_tuples_and_direct_compiles(tmp_path):
    body = """
        from triton.compiler import ASTSource
        from triton.experimental import gluon
        from triton.experimental.gluon import language as gl
        from triton.tools.tensor_descriptor import TensorDescriptor

        @gluon.jit
        def fill(x, pair, LAYOUT: gl.constexpr):
            gl.store(x + gl.arange(0, 128, layout=LAYOUT), pair[0] + pair[1])

        @triton.jit
        def move(src, dst):
            dst.store([0, 0], src.load([0, 0]))

        x = torch.ones(64, 64, device="cuda")
        fill[(1,)](x, (1, 2.0), gl.BlockedLayout([1], [32], [4], [0]))
        move[(1,)](TensorDescriptor.from_tensor(x, [32, 32]), TensorDescriptor.from_tensor(x, [32, 32]))
        triton.compile(ASTSource(double, {"src": "*fp16", "dst": "*fp16", "n": "i32", "TAG": "constexpr"}, {"TAG": 1}))
    """
    rows = repro(write(tmp_path, body), "--warps", "4,8").rows
    found = [(row["kernel"], row["status"]) for row in rows]
    assert found == [("fill", "ok"), ("fill", "rejected"), *[("move", "ok")] * 2, *[("double", "ok")] * 2]


def test_a_script_that_stops_on_some_releases_gets_a_row_without_a_kernel():
    ran = repro(KERNELS / "stale_autotune_key.py", "--triton", "3.0.0," + NEW)
    first = ran.rows[0]
    assert (first["kernel"], first["status"], ran.status) == (None, "rejected", 0)
    assert "IndexError" in first["message"]


def test_scripts_as_editors_save_them(tmp_path):
    source = (KERNELS / "persistent_softmax.py").read_text().replace("Row softmax", "Softmax à la rangée")
    variants = {
        "crlf and bom.py": ("\ufeff" + source.replace("\n", "\r\n")).encode(),
        "dossier é/tabs.py": source.replace("    ", "\t").encode(),
        "latin.py": ("# coding: latin-1\n" + source.replace("\n\n\n", "\n\n", 1)).encode("latin-1"),
    }
    for name, content in variants.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
        old, new = repro(name, "--triton", f"{OLD},{NEW}", cwd=tmp_path).rows
        assert (old["pass"], old["location"], new["status"]) == ("tritongpu-pipeline", {"file": name, "line": 12}, "ok")
