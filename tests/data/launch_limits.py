"""Launches on both sides of each limit of a GPU's. CASE names the status that each has on Hopper."""

import json
import sys

import numpy
import torch
import triton
import triton.language as tl


@triton.jit
def touch(x, CASE: tl.constexpr):
    tl.store(x, 1.0)


@triton.jit
def describe(x, CASE: tl.constexpr):
    tiles = tl.make_tensor_descriptor(x, [64, 64], [64, 1], [32, 32])
    tiles.store([0, 0], tiles.load([32, 32]))


@triton.jit
def centre(x, CASE: tl.constexpr):
    row = tl.load(x + tl.arange(0, 65536))
    tl.store(x + tl.arange(0, 65536), row - tl.sum(row))


@triton.jit
def assembly(x, TEXT: tl.constexpr, CONSTRAINTS: tl.constexpr, CASE: tl.constexpr):
    tl.store(x, tl.inline_asm_elementwise(TEXT, CONSTRAINTS, [tl.load(x)], tl.float32, True, 1))


refused = {}


def launch(case, kernel, grid, *arguments, **options):
    """Under plain Python on a GPU, this finds out which are refused."""
    try:
        kernel[grid](*arguments, case, **options)
        refused[case] = False
    except Exception:
        refused[case] = True


x = torch.zeros(65536, device="cuda")
launch("ok: tallest grid", touch, (1, 65535), x)
launch("ok: long grid", touch, (1 << 20,), x)
launch("ok: empty grid", touch, (0, 1 << 20), x)
launch("rejected: tall grid", touch, (1, 65536), x)
launch("rejected: deep grid", touch, (2, 1, 65536), x)
launch("rejected: long grid", touch, (1 << 31,), x)
launch("rejected: float grid", touch, (8 / 2,), x)
launch("ok: cooperative", touch, (64,), x, launch_cooperative_grid=True)
launch("rejected: cooperative", touch, (100000,), x, launch_cooperative_grid=True)
launch("rejected: host", touch, (1,), torch.zeros(4))
launch("rejected: copied to the host", touch, (1,), (x.cpu() + 1)[16:])
launch("rejected: from NumPy", touch, (1,), torch.from_numpy(numpy.zeros(4, "float32")))
launch("ok: pinned", touch, (1,), torch.zeros(4).pin_memory())
launch("ok: made pinned", touch, (1,), torch.zeros(4, pin_memory=True))
launch("ok: by type", touch, (1,), torch.zeros(4).type(torch.cuda.FloatTensor))
launch("ok: times a host scalar", touch, (1,), torch.tensor(2.0) * x)
launch("rejected: no allocator", describe, (1,), x)
triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
launch("ok: allocator", describe, (1,), x)
launch("ok: registers", centre, (1,), x, num_warps=16, maxnreg=128)
launch("out_of_resources: registers", centre, (1,), x, num_warps=16, maxnreg=255)
launch("rejected: library", touch, (1,), x, extern_libs={"libdevice": "no/such/libdevice.bc"})
launch("ok: assembly", assembly, (1,), x, "ex2.approx.f32 $0, $1;", "=r,r")
launch("rejected: modifier", assembly, (1,), x, "ex2.aprox.f32 $0, $1;", "=r,r")
launch("rejected: semicolon", assembly, (1,), x, "ex2.approx.f32 $0, $1", "=r,r")
launch("rejected: register", assembly, (1,), x, "{\n.reg .f32 a;\nmov.f32 a, $1; // Kept.\nmov.f32 $0, b;\n}", "=r,r")
if "--ask-the-gpu" in sys.argv:
    print(json.dumps(refused))
else:  # LLVM ends the process for these.
    launch("rejected: operand", assembly, (1,), x, "ex2.approx.f32 $0, $2;", "=r,r")
    launch("rejected: constraint", assembly, (1,), x, "ex2.approx.f32 $0, $1;", "=z,r")
    launch("rejected: few constraints", assembly, (1,), x, "ex2.approx.f32 $0, $1;", "=r")
