"""Multiplies small MXFP8 weights, whose scales are 2**-25 and 2**-26, by half-precision activations."""
import torch
import triton
import triton.language as tl


@triton.jit
def small_weights(w, scales, x, out):
    i = tl.arange(0, 32)
    tile = i[:, None] * 32 + i[None, :]
    product = tl.dot_scaled(tl.load(w + tile), tl.load(scales + i[:, None]), "e4m3", tl.load(x + tile), None, "fp16")
    tl.store(out + tile, product)


w = (torch.arange(1024, device="cuda") % 3 * 128).to(torch.float8_e4m3fn).view(32, 32)
scales = (127 - 25 - torch.arange(32, device="cuda") % 2).to(torch.uint8).view(32, 1)
x = (torch.arange(1024, device="cuda") % 5 * 1024).half().view(32, 32)
out = torch.empty(32, 32, device="cuda")
small_weights[(1,)](w, scales, x, out)
assert torch.equal(out, w.float() @ x.float() * 2.0 ** (scales.float() - 127))
