"""Subtracts from each row the row before it, whose descriptor it keeps from the last iteration."""
import torch
import triton
import triton.language as tl


@triton.jit
def differences(x, out, rows):
    previous = tl.make_tensor_descriptor(x, [64], [1], [64])
    for row in range(1, rows):
        current = tl.make_tensor_descriptor(x + row * 64, [64], [1], [64])
        tl.store(out + (row - 1) * 64 + tl.arange(0, 64), current.load([0]) - previous.load([0]))
        previous = current


triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
x = torch.arange(256, dtype=torch.int32, device="cuda").reshape(4, 64) ** 2
out = torch.zeros(3, 64, dtype=torch.int32, device="cuda")
differences[(1,)](x, out, 4)
assert torch.equal(out, x[1:] - x[:-1])
