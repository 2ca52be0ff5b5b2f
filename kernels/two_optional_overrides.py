"""Adds two terms at each step, each of which is a stored tile unless the step replaces it with a ramp and logs that."""
import torch
import triton
import triton.language as tl


@triton.jit
def add_terms(x, log, out, steps):
    i = tl.arange(0, 32)
    ramp = i[:, None] * 32 + i[None, :]
    default = tl.load(x + i[:, None] + i[None, :] * 32)
    for step in range(steps):
        first, second = default, default
        if step % 2 == 0:
            tl.store(log, step)
            first = ramp * step
        if step % 3 == 0:
            tl.store(log + 1, step)
            second = ramp + step
        tl.store(out + step * 1024 + ramp, first + second)


ramp = torch.arange(1024, dtype=torch.int32, device="cuda").view(32, 32)
out = torch.empty(3, 32, 32, dtype=torch.int32, device="cuda")
add_terms[(1,)](ramp, torch.empty(2, dtype=torch.int32, device="cuda"), out, 3)
assert torch.equal(out, torch.stack([ramp, 2 * ramp.T, 2 * ramp + ramp.T]))
