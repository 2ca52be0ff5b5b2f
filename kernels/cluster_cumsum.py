"""Takes a running sum, in a cluster of two blocks."""
import torch
import triton
import triton.language as tl


@triton.jit
def running_sum(x, out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.cumsum(tl.load(x + i), 0))


x = torch.ones(256, device="cuda")
out = torch.empty_like(x)
running_sum[(1,)](x, out, N=256, num_ctas=2)
torch.testing.assert_close(out, x.cumsum(0))
