"""All of this holds on Hopper, with no passlab."""

import io
import multiprocessing

import pytest
import torch
import triton
import triton.language as tl
from torch.utils.checkpoint import checkpoint


@triton.jit
def increment(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, mask=i < n) + 1, mask=i < n)


@triton.jit
def gather(pointers, out):
    source = tl.load(pointers + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    i = tl.arange(0, 128)
    tl.store(out + tl.program_id(0) * 128 + i, tl.load(source + i))


@triton.jit
def product(a, b, out, K, STEP: tl.constexpr):
    i, k = tl.arange(0, 128), tl.arange(0, STEP)
    total = tl.zeros((128, 128), tl.float32)
    for at in range(0, K, STEP):
        total += tl.dot(tl.load(a + i[:, None] * K + at + k), tl.load(b + (at + k)[:, None] * 128 + i))
    tl.store(out + i[:, None] * 128 + i, total)


def count(times):
    x = torch.zeros(100, device="cuda")
    for _ in range(times):
        increment[(1,)](x, 100, 128)
    assert x.tolist() == [times] * 100


def check_torch():
    for reentrant in (True, False):
        x = torch.randn(8, 8, device="cuda", requires_grad=True)
        y = checkpoint(torch.nn.Dropout(), x, use_reentrant=reentrant)
        y.sum().backward()
        assert torch.equal(x.grad != 0, y != 0)

    generator = torch.cuda.default_generators[0]
    offset, drawn = generator.get_offset(), torch.rand(8, device="cuda")
    assert generator.get_offset() > offset
    generator.set_offset(offset)
    assert torch.equal(drawn, torch.rand(8, device="cuda"))

    file = io.BytesIO()
    torch.save([x.detach(), torch.ones(2), torch.get_rng_state()], file)
    for where, places in ((None, ["cuda", "cpu", "cpu"]), ("cpu", ["cpu"] * 3), ("cuda", ["cuda"] * 3)):
        assert [each.device.type for each in torch.load(io.BytesIO(file.getvalue()), map_location=where)] == places

    norm = torch.nn.LayerNorm(8, device="cuda", dtype=torch.bfloat16)
    rows = torch.randn(2048, 8, device="cuda", dtype=torch.bfloat16)
    norm(rows).sum().backward()
    assert (norm.bias.grad == 2048).all()
    assert torch.native_layer_norm(rows, [8], None, None, 1e-5)[1].dtype == torch.float32
    assert torch.mm(rows.T, rows, out_dtype=torch.float32).dtype == torch.float32


def check_devices():
    n, host, x = torch.tensor(3, device="cuda"), torch.ones(3), torch.ones(3, 2, 4, device="cuda", requires_grad=True)
    from_numbers = [torch.arange(n), torch.zeros(n), torch.full((2,), n), torch.tensor([n, n]), torch.as_tensor([n])]
    from_numbers += [host.repeat(n), host.view(n, 1), host.new_tensor([n]), host.view_as(x[:, 0, 0]), host[:n]]
    assert not any(each.is_cuda for each in from_numbers)
    assert all(each.is_cuda for each in (torch.as_tensor(n), n.expand_as(host), n.new_ones(3), n * host[0]))
    assert isinstance(x, torch.cuda.FloatTensor) and not isinstance(host, torch.cuda.FloatTensor)

    packed = torch.nn.utils.rnn.pack_padded_sequence(x, [3, 2])
    padded, lengths = torch.nn.utils.rnn.pad_packed_sequence(torch.nn.GRU(4, 4).cuda()(packed)[0])
    assert (padded.is_cuda, lengths.is_cuda) == (True, False)
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        squared = x.pow(2)
    squared.sum().backward()
    assert (x.grad == 2).all() and torch.nn.DataParallel(torch.nn.Linear(4, 4), [0]).cuda()(x).is_cuda

    assert torch.func.jvp(torch.exp, (x * 0,), (x,))[1].equal(x)

    def multiply(a: torch.Tensor) -> torch.Tensor:
        return a @ a.mT

    plain, ruled = (torch.library.custom_op(f"test::{name}", multiply, mutates_args=()) for name in ("plain", "ruled"))
    ruled.register_autocast("cuda", torch.bfloat16)
    assert plain(x).dtype == torch.float32
    with torch.autocast("cuda"):
        assert (plain(x).dtype, ruled(x).dtype) == (torch.float16, torch.bfloat16)
        assert torch.nn.LSTM(4, 4).cuda()(x)[0].dtype == torch.float16 and not torch.is_autocast_enabled("cpu")
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            torch.nn.functional.binary_cross_entropy(x, x)


if __name__ == "__main__":
    count(1100)

    rows = [torch.randn(256, device="cuda")[128:] for _ in range(3)]
    out = torch.empty(3, 128, device="cuda")
    gather[(3,)](torch.tensor([row.data_ptr() for row in rows], device="cuda"), out)
    assert torch.equal(out, torch.stack(rows))

    a, b = (torch.randint(3, shape, device="cuda").half() for shape in ((128, 512), (512, 128)))
    out = torch.empty(128, 128, device="cuda")
    with pytest.raises(triton.OutOfResources):
        product[(1,)](a, b, out, 512, 256, num_stages=4)
    configs = [triton.Config({"STEP": step}, num_stages=4) for step in (256, 32, 64)]
    triton.autotune(configs, ["K"])(product)[(1,)](a, b, out, 512)
    assert torch.equal(out, a.float() @ b.float())

    x = torch.zeros(100, device="cuda")
    with pytest.raises(triton.CompilationError):
        increment[(1,)](x, 100, 100)
    with pytest.raises(ValueError, match="cpu tensor"):
        increment[(1,)](x.cpu(), 100, 128)
    with pytest.raises(RuntimeError, match="invalid argument"):
        increment[(1, 70000)](x, 100, 128)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        increment[(1,)](x, 100, 128)
        doubled = x.add_(1) * 2
    assert x.sum() == 0
    graph.replay()
    graph.replay()
    assert (x[0], doubled[0]) == (4, 8)

    torch.manual_seed(1)
    on_host, on_gpu = torch.rand(8), torch.rand(8, device="cuda")
    torch.manual_seed(1)
    assert torch.equal(on_gpu, torch.rand(8, device="cuda")) and not torch.equal(on_host, on_gpu.cpu())

    check_torch()
    check_devices()

    child = multiprocessing.get_context("spawn").Process(target=count, args=(3,))
    child.start()
    child.join()
    assert child.exitcode == 0

    with pytest.raises(RuntimeError, match="captur"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        x[x > 0]
    print(triton.__version__)
