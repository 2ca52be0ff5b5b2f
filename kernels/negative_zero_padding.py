"""Copies the bits of a vector in a pipelined loop, and pads the copy with those of negative zero."""
import torch
import triton
import triton.language as tl


@triton.jit
def pad(out, x, length, padded_length):
    for start in tl.range(0, padded_length, 128, num_stages=3):
        at = start + tl.arange(0, 128)
        value = tl.load(x + at, mask=at < length, other=-0.0)
        tl.store(out + at, value.to(tl.int32, bitcast=True))


x = torch.arange(1, 401, dtype=torch.float32, device="cuda")
out = torch.empty(512, dtype=torch.int32, device="cuda")
pad[(1,)](out, x, 400, 512)
assert torch.equal(out[:400], x.view(torch.int32)) and (out[400:] == -2**31).all()
