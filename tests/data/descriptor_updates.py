"""Each kind of reduction through a descriptor, from several programs at once."""

import functools

import torch
import triton
import triton.language as tl

triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))


@triton.jit
def fold(parts, total, KIND: tl.constexpr):
    tile = tl.make_tensor_descriptor(total, [12, 32], [32, 1], [16, 32])
    part = tl.load(parts + tl.program_id(0) * 512 + tl.arange(0, 16)[:, None] * 32 + tl.arange(0, 32))
    if KIND == "add":
        tile.atomic_add([0, 0], part)
    elif KIND == "minimum":
        tile.atomic_min([0, 0], part)
    elif KIND == "maximum":
        tile.atomic_max([0, 0], part)
    elif KIND == "bitwise_and":
        tile.atomic_and([0, 0], part)
    elif KIND == "bitwise_or":
        tile.atomic_or([0, 0], part)
    else:
        tile.atomic_xor([0, 0], part)


def check(kind, dtype):
    start, *parts = values = torch.randint(-1000, 1000, (4, 16, 32)).to(dtype)
    total = start.clone().cuda()
    fold[(3,)](values[1:].cuda(), total, kind)
    expected = functools.reduce(getattr(torch, kind), [each.long() for each in parts], start.long())
    assert torch.equal(total.cpu().long(), torch.cat([expected[:12], start[12:].long()]))


for kind in ("add", "minimum", "maximum", "bitwise_and", "bitwise_or", "bitwise_xor"):
    check(kind, torch.int32)
check("add", torch.float32)
check("maximum", torch.uint32)
