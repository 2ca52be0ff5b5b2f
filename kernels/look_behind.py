"""Differences of a stream's samples, the first of which reaches back before the view that the kernel is given."""

import torch
import triton
import triton.language as tl


@triton.jit
def differences(samples, out, lag):
    i = tl.arange(0, 256)
    tl.store(out + i, tl.load(samples + i) - tl.load(samples + (i - lag)))


torch.manual_seed(0)
stream, out = torch.randint(1, 99, (512,)).float(), torch.empty(256, device="cuda")
differences[(1,)](stream.cuda()[256:], out, 8)
torch.testing.assert_close(out.cpu(), stream[256:] - stream[248:-8], rtol=0, atol=0)
