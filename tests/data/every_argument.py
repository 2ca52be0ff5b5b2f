"""Passes each kind of argument that the release supports, and checks what arrives."""

import torch
import triton
import triton.language as tl

RELEASE = tuple(map(int, triton.__version__.split(".")[:2]))


@triton.jit
def scalars(out, small, one, large, real, flag, nothing):
    tl.store(out + 0, small)
    tl.store(out + 1, one)
    tl.store(out + 2, large)
    tl.store(out + 3, real)
    tl.store(out + 4, tl.where(flag, 5.0, 6.0))


@triton.jit
def in_a_cluster(x, y):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(y + i, tl.load(x + i) + 1)


@triton.jit
def from_a_tuple(out, pair):
    tl.store(out, tl.load(pair[0]) + pair[1])


@triton.jit
def host_descriptors(src, dst):
    dst.store([32, 0], src.load([0, 32]))


@triton.jit
def device_descriptor(src, dst):
    tiles = tl.make_tensor_descriptor(src, [64, 64], [64, 1], [32, 32])
    i = tl.arange(0, 32)
    tl.store(dst + i[:, None] * 32 + i[None, :], tiles.load([32, 32]))


out = torch.zeros(5, dtype=torch.float64, device="cuda")
scalars[(1,)](out, -7, 1, 2**40, 0.5, True, None)
assert out.tolist() == [-7, 1, 2**40, 0.5, 5]

x = torch.randn(64, 64, device="cuda")
y = torch.zeros_like(x)
in_a_cluster[(4,)](x, y, num_ctas=2 if torch.cuda.get_device_capability()[0] == 9 else 1)
assert torch.equal(y, x + 1)

if RELEASE >= (3, 4):
    from triton.tools.tensor_descriptor import TensorDescriptor

    total = torch.zeros(1, device="cuda")
    from_a_tuple[(1,)](total, (x[3], 2))
    assert torch.equal(total[0], x[3, 0] + 2)

    moved = torch.zeros_like(x)
    host_descriptors[(1,)](TensorDescriptor.from_tensor(x, [32, 32]), TensorDescriptor.from_tensor(moved, [32, 32]))
    assert torch.equal(moved[32:, :32], x[:32, 32:])

    triton.set_allocator(lambda size, align, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    tile = torch.zeros(32, 32, device="cuda")
    device_descriptor[(1,)](x, tile)
    assert torch.equal(tile, x[32:, 32:])
