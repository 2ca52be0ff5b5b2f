"""Launches that lead the judge down each of its paths. `scripted.py` knows what each computes."""

import torch
import triton
import triton.language as tl


@triton.jit
def unchanged(x):
    """The reference does not run inline assembly, so only other binaries can judge a kernel that calls this."""
    return tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [x], tl.float32, is_pure=True, pack=1)


@triton.jit
def double(src, dst):
    i = tl.arange(0, 256)
    tl.store(dst + i, 2 * tl.load(src + i))


@triton.jit
def double_in_a_cluster(src, dst):
    i = tl.arange(0, 256)
    tl.store(dst + i, 2 * tl.load(src + i))


@triton.jit
def double_on_a_false_hint(src, dst):
    i = tl.max_contiguous(tl.arange(0, 256) ^ 1, 256)
    tl.store(dst + i, 2 * tl.load(src + i))


@triton.jit
def double_on_a_false_multiple(src, dst):
    i = tl.multiple_of(tl.program_id(0) + 1, 8) - 1 + tl.arange(0, 256)
    tl.store(dst + i, 2 * tl.load(src + i))


@triton.jit
def opaque(src, dst):
    i = tl.arange(0, 256)
    tl.store(dst + i, 2 * unchanged(tl.load(src + i)))


@triton.jit
def opaque_consumer(src, dst):
    i = tl.arange(0, 256)
    tl.store(dst + i, 2 * unchanged(tl.load(src + i)))


@triton.jit
def opaque_to_integers(src, dst):
    i = tl.arange(0, 256)
    tl.store(dst + i, (2 * unchanged(tl.load(src + i))).to(tl.int32))


@triton.jit
def opaque_in_turn(src, dst, turn):
    i = tl.arange(0, 256)
    tl.store(dst + i, 2 * unchanged(tl.load(src + i)), mask=tl.atomic_add(turn, 1) == 0)


@triton.jit
def through_an_address(src, dst):
    tl.store(dst, tl.load(tl.load(src).to(tl.pointer_type(tl.float32))))


@triton.jit
def never_called(dst):
    tl.store(dst, 1.0)


def zeros(size=256, dtype=torch.float32):
    return torch.zeros(size, dtype=dtype, device="cuda")


source = torch.arange(1.0, 257.0, device="cuda")
produced = zeros()
double[(1,)](source, zeros())
if torch.cuda.get_device_capability() >= (9, 0):
    double_in_a_cluster[(1,)](source, zeros(), num_ctas=2)
double_on_a_false_hint[(1,)](source, zeros())
double_on_a_false_multiple[(1,)](source, zeros())
opaque[(1,)](source, produced)
opaque_consumer[(1,)](produced, zeros())
opaque_to_integers[(1,)](source, zeros(dtype=torch.int32))
opaque_in_turn[(2,)](source, zeros(), zeros(1, torch.int32))
through_an_address[(1,)](torch.tensor([source.data_ptr()], device="cuda"), zeros())
never_called.warmup(zeros(), grid=(1,))
