"""Permutes a vector by gathering the addresses of its elements, and loading from them."""
import torch
import triton
import triton.language as tl


@triton.jit
def permute(x, order, out):
    i = tl.arange(0, 512)
    tl.store(out + i, tl.load(tl.gather(x + i, tl.load(order + i), 0)))


x = torch.arange(512, dtype=torch.float32, device="cuda")
order = torch.arange(512, dtype=torch.int32, device="cuda") * 5 % 512
out = torch.zeros_like(x)
permute[(1,)](x, order, out)
assert torch.equal(out, x[order.long()])
