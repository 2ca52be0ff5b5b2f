"""Whole programs: children, ranks, kernels registered for CUDA, and cuBLAS."""

import pytest
from support import NEW, OLD, passlab, repro, write

CHILDREN = """
    import multiprocessing, os, subprocess, sys

    def work(tag):
        x = torch.randn(300, device="cuda")
        torch.testing.assert_close(launch(x, tag), 2 * x)

    if __name__ == "__main__" and sys.argv[1:]:
        work(int(sys.argv[1]))
    elif __name__ == "__main__":
        work(1)
        for tag, method in ((2, "fork"), (3, "spawn")):
            child = multiprocessing.get_context(method).Process(target=work, args=(tag,))
            child.start()
            child.join()
        with multiprocessing.get_context("fork").Pool(2) as pool:  # It ends them by SIGTERM.
            pool.map(work, [4, 4, 1])
        subprocess.run([sys.executable, __file__, "5"], capture_output=True, check=True)
        if os.fork() == 0:
            work(6)
            os._exit(0)
        os.wait()
"""
RANKS = """
    import os
    import torch.distributed as dist
    from torch.distributed.fsdp import fully_shard

    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", device_id=torch.device("cuda", rank))
    assert (torch.cuda.device_count(), dist.get_backend()) == (2, "nccl")
    x = torch.randn(300, device=f"cuda:{rank}")
    assert x.device.index == rank
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(300, 4).cuda(), device_ids=[rank])
    model(x).sum().backward()
    total = launch(x, 10 + rank)
    dist.all_reduce(total)
    from torch.distributed.tensor import parallel

    plan = {"0": parallel.ColwiseParallel(), "1": parallel.RowwiseParallel()}
    layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)).cuda()
    parallel.parallelize_module(layers, dist.init_device_mesh("cuda", (2,)), plan)
    layers(torch.ones(2, 4, device="cuda")).sum().backward()
    offloaded = fully_shard(torch.nn.Linear(4, 4), offload_policy=dist.fsdp.CPUOffloadPolicy())
    assert offloaded(torch.ones(2, 4, device="cuda")).is_cuda
    narrow = torch.ones(1, device="cuda").to(torch.float8_e5m2)
    dist.all_gather_into_tensor(narrow.repeat(2), narrow)
    parts = torch.empty(600, device="cuda")
    dist.all_gather_into_tensor(parts, total)
    launch(parts, 20 + rank)
    dist.all_gather_into_tensor(parts.view(2, 300), total)
    sharded = fully_shard(torch.nn.Linear(300, 4).cuda())
    sharded(x).sum().backward()
    dist.barrier(device_ids=[rank])
    dist.destroy_process_group()
"""


def tags(ran):
    return sorted(int(row["constants"]["TAG"]) for row in ran.rows)


def test_every_kind_of_child_is_captured_and_judged(tmp_path):
    ran = repro(write(tmp_path, CHILDREN), "--verify", "--strict")
    assert (ran.status, tags(ran), ran.json["partial"]) == (0, [1, 2, 3, 4, 5, 6], False)


@pytest.mark.slow
def test_a_crash_in_a_spawned_child_is_reduced(tmp_path):
    body = """
        import multiprocessing

        @triton.jit
        def recode(x, y):
            i = tl.arange(0, 64)
            tl.store(y + i, tl.load(x + i).to(tl.float8e4nv))

        def work():
            x = torch.empty(64, device="cuda", dtype=torch.float8_e5m2)
            recode[(1,)](x, x.to(torch.float8_e4m3fn))

        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=work).start()
    """
    ran = passlab("reduce", write(tmp_path, body), "--arch", "sm_90", "--triton", OLD, "-o", tmp_path / "out")
    assert ran.status == 0 and "def recode" in (tmp_path / "out" / "repro.py").read_text()


@pytest.mark.parametrize(
    ("ending", "seen", "words"),
    [
        ("os.kill(os.getpid(), 9)", [1], "was killed before it could hand them over"),
        ("raise KeyError('lost')", [1, 2], "a child process stopped at case.py:22 with KeyError"),
        ("os._exit(3)", [1, 2], "ended with exit status 3"),
    ],
)
def test_a_child_that_ends_badly_makes_the_capture_partial(tmp_path, ending, seen, words):
    body = f"""
        import multiprocessing, os
        def work():
            launch(torch.randn(300, device="cuda"), 2)
            {ending}
        launch(torch.randn(300, device="cuda"), 1)
        multiprocessing.get_context("fork").Process(target=work).start()
    """
    ran = repro(write(tmp_path, body))
    assert (tags(ran), ran.json["partial"]) == (seen, True) and any(words in note for note in ran.json["notes"])


def test_what_one_process_made_up_is_made_up_in_the_others(tmp_path):
    body = """
        import torch.multiprocessing as mp

        @triton.jit
        def opaque(out):
            i = tl.arange(0, 256)
            tl.store(out + i, tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [i], tl.int32, True, 1))

        shared = torch.randn(256, device="cuda").share_memory_()
        launch(shared, 1)
        child = mp.get_context("fork").Process(target=lambda: opaque[(1,)](shared))
        child.start()
        child.join()
        launch(shared, 2)
    """
    before, after, _ = repro(write(tmp_path, body), "--verify").rows
    assert (before["verified"], after["verified"]) == (True, None)


def test_a_torchrun_job_has_a_device_for_each_rank(tmp_path):
    script = write(tmp_path, RANKS)
    ran = repro("torchrun", "--verify", "--strict", "--", "--nproc-per-node", "2", "--master-port", "29517", script)
    assert (ran.status, tags(ran)) == (0, [10, 11, 20, 21]), ran.json["notes"]


def test_a_mesh_starts_the_process_group_itself(tmp_path):
    body = """
        import os

        os.environ.update(RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT="29518")
        launch(torch.ones(5, device="cuda"), torch.distributed.init_device_mesh("cuda", (1,)).size())
    """
    assert tags(repro(write(tmp_path, body))) == [1]


def test_kernels_that_are_registered_for_cuda_are_called_while_their_library_lives(tmp_path):
    body = """
        x = torch.randn(300, device="cuda")
        library = torch.library.Library("aten", "IMPL")
        library.impl("neg", lambda x: launch(x, 1), "CUDA")
        library.impl("square", lambda x: launch(x, 2), "CUDA")  # torch has it only as a composite.
        for operation in (torch.neg, torch.square):
            assert torch.equal(operation(x), 2 * x) and operation(torch.tensor([3.0])).item() in (-3, 9)
        library._destroy()
        assert torch.equal(torch.neg(x), x * -1)
    """
    ran = repro(write(tmp_path, body), "--verify", "--strict", "--triton", NEW)
    assert (ran.status, tags(ran)) == (0, [1, 2]), ran.json["notes"]


def test_a_script_with_a_handle_on_cublas_and_a_profiler_goes_on(tmp_path):
    body = """
        from triton._C.libtriton import nvidia

        cublas = nvidia.cublas.CublasLt(torch.empty(1024, device="cuda", dtype=torch.uint8))
        a, b, c = (torch.randn(*shape, device="cuda").half() for shape in ((8, 16), (4, 16), (8, 4)))
        cublas.matmul(a, b, c)
        torch.testing.assert_close(c, a @ b.T, atol=0.01, rtol=0.01)
        import triton.profiler as proton
        proton.start("profile", hook="triton")
        with proton.scope("doubling"):
            launch(c, 1)
        proton.finalize()
    """
    ran = repro(write(tmp_path, body))
    assert (tags(ran), ran.json["partial"]) == ([1], False)


def test_a_server_that_never_ends_gives_its_launches_so_far(tmp_path):
    body = """
        import multiprocessing, time

        def serve():
            launch(torch.randn(300, device="cuda"), 2)
            time.sleep(1000)

        multiprocessing.get_context("fork").Process(target=serve).start()
        launch(torch.randn(300, device="cuda"), 1)
    """
    ran = repro(write(tmp_path, body), "--script-timeout", 2)
    assert (tags(ran), ran.json["partial"]) == ([1, 2], True) and "still running after 2 s" in ran.json["notes"][0]
