"""Compares passlab.layout with Triton's own bindings on random layouts: layout_oracle.py COUNT SEED.

The bindings abort on bad input, so this runs as a process of its own. It needs Triton 3.9 on its path.
"""

import collections
import json
import math
import os
import random
import sys
import tempfile
import timeit

from triton._C.libtriton import gluon_ir, ir, linear_layout
from triton.experimental.gluon import language as gl

from passlab import layout as ours

MODULE = """module attributes {{"ttg.num-ctas" = {ctas} : i32, "ttg.num-warps" = {warps} : i32,
  ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32}} {{ tt.func @f() {{ tt.return }} }}"""
context = ir.context()
ir.load_dialects(context)
builder = gluon_ir.GluonOpBuilder(context)
hosts = {}


def enter(warps, ctas):
    """Some bindings read the module around the insertion point."""
    if (warps, ctas) not in hosts:
        with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
            file.write(MODULE.format(warps=warps, ctas=ctas))
            file.flush()
            module, ops = ir.parse_mlir_module(file.name, context), []
        module.walk(ops.append)
        hosts[warps, ctas] = module, ops[0].get_block()
    builder.set_insertion_point_to_start(hosts[warps, ctas][1])


def spread(rng, total, rank):
    sizes = [1] * rank
    for _ in range(total.bit_length() - 1):
        sizes[rng.randrange(rank)] *= 2
    return sizes


def cluster(rng, ctas, rank):
    reach, bases = [1] * rank, []
    for axis in (rng.randrange(-1, rank) for _ in range(ctas.bit_length() - 1)):
        bases.append([reach[axis] * (each == axis) for each in range(rank)])
        reach[axis] *= 2 if axis >= 0 else 1
    return bases


def in_registers(rng, rank, warps, ctas):
    kind = rng.choice(["blocked", "slice"] + ["mma2", "operand", "fma"] * (rank in (2, 3)) + ["mma3"] * (rank == 2))
    cga = cluster(rng, ctas, rank)
    if kind == "slice" and rank < 3:
        return gl.SliceLayout(rng.randrange(rank + 1), in_registers(rng, rank + 1, warps, 1 if ctas == 1 else ctas))
    if kind in ("blocked", "slice", "fma"):
        sizes = (spread(rng, total, rank) for total in (rng.choice([1, 2, 4, 8, 16]), 32, warps))
        blocked = gl.BlockedLayout(*sizes, rng.sample(range(rank), rank), cga)
        return gl.DotOperandLayout(rng.randrange(2), blocked, 0) if kind == "fma" else blocked
    if rank == 2 and warps >= 4 and (kind == "mma3" or (kind == "operand" and rng.random() < 0.4)):
        rows, columns = spread(rng, warps // 4, 2)
        mma = gl.NVMMADistributedLayout([3, 0], [4 * rows, columns], [16, 8 << rng.randrange(6), 16], cga)
    else:
        mma = gl.NVMMADistributedLayout([2, 0], spread(rng, warps, rank), [1, 16, 8][-rank:], cga)
    index = rng.randrange(2) if mma.version[0] == 2 else 0
    return gl.DotOperandLayout(index, mma, rng.choice([1, 2, 4, 8])) if kind == "operand" else mma


def in_memory(rng, shape, bits, ctas):
    rank = len(shape)
    if ctas == 1 and rank > 1 and rng.random() < 0.5:
        swizzle, transposed = rng.choice([0, 32, 64, 128]), rng.random() < 0.3
        along, *others = shape if transposed else shape[::-1]
        if along >= max(8 * swizzle, 128) // bits and others[-1 if transposed else 0] >= 8:
            return gl.NVMMASharedLayout(swizzle, bits, rank, transposed and swizzle > 0)
    phases = (1 << rng.randrange(4) for _ in range(3))
    return gl.SwizzledSharedLayout(*phases, rng.sample(range(rank), rank), cluster(rng, ctas, rank))


def both(layout, shape):
    """Triton's linear layout, and ours from the text that Triton prints."""
    attribute = layout._to_ir(builder)
    found = builder.to_linear_layout(attribute, shape)
    if hasattr(found, "offset_bases"):
        bases = [("offset", found.offset_bases), ("block", found.block_bases)]
        kind = builder.get_shared_mem_desc_ty(gl.float16.to_ir(builder), shape, attribute, shape)
    else:
        bases = list(zip(("register", "lane", "warp"), (found.reg_bases, found.lane_bases, found.warp_bases)))
        bases.append(("block", found.block_bases))
        kind = gl.distributed_type(gl.float16, shape, layout).to_ir(builder)
    text = str(kind).partition(", ")[2].removesuffix(">").removesuffix(", #ttg.shared_memory, mutable")
    names = [f"dim{axis}" for axis in range(len(shape))]
    return linear_layout.LinearLayout.from_bases(bases, names, shape), ours.parse_encoding(text).to_linear(shape), kind


def same(theirs, mine):
    bases = [(name, [tuple(each) for each in group]) for name, group in theirs.bases]
    return bases == list(mine.bases.items()) and list(theirs.out_dims) == list(mine.out_dims.items())


def compare(rng):
    rank, warps, ctas = rng.choice([1, 2, 2, 2, 3]), 1 << rng.randrange(5), rng.choice([1, 1, 1, 2, 4])
    shape, bits = (
        [1 << rng.randrange(2 + (rank == 1), 10 if rank < 3 else 7) for _ in range(rank)],
        rng.choice([8, 16, 32]),
    )
    enter(warps, ctas)
    layouts = [in_registers(rng, rank, warps, ctas) for _ in range(2)] + [in_memory(rng, shape, bits, ctas)]
    (a, our_a, type_a), (b, our_b, type_b), (s, our_s, _) = (both(each, shape) for each in layouts)
    checks = {"to_linear": same(a, our_a) and same(b, our_b) and same(s, our_s)}
    if checks["to_linear"]:
        checks["product"] = same(a * b, our_a * our_b)
        checks["pseudoinvert"] = same(a.pseudoinvert(), our_a.pseudoinvert())
        checks["compose"] = same(b.compose(a.pseudoinvert()), our_b.compose(our_a.pseudoinvert()))
    if checks["to_linear"] and ctas == 1:
        checks["invert_and_compose"] = all(
            same(a.invert_and_compose(other), our_a.invert_and_compose(mine))
            for other, mine in ((b, our_b), (s, our_s))
        )
        cheap = ours.conversion(our_a, our_b, 16).cost in (ours.Cost.NOTHING, ours.Cost.REGISTERS)
        checks["trivial"] = builder.is_convert_layout_trivial(type_b, builder.create_poison(type_a)) == cheap
        access = ours.shared_access(our_a, our_s, bits)
        # Below a word Triton counts only some of the conflicts, and it aborts on less than one row of banks.
        if access.vector * bits >= 32 and math.prod(shape) * bits >= 1024:
            attributes = (layouts[0]._to_ir(builder), layouts[2]._to_ir(builder))
            checks["bank_conflicts"] = builder.get_shared_bank_conflicts(*attributes, shape, bits) == access.ways - 1
    return checks, f"{shape} {bits} {layouts}"


def timings():
    enter(4, 1)
    blocked = gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0])
    a, our_a, _ = both(gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16]), [64, 64])
    s, our_s, _ = both(gl.NVMMASharedLayout(128, 16, rank=2), [64, 64])
    our_blocked = ours.Blocked([1, 8], [4, 8], [4, 1], [1, 0])
    calls = {
        "invert_and_compose": (lambda: our_a.invert_and_compose(our_s), lambda: a.invert_and_compose(s), 300),
        "view": (
            lambda: ours.tensor_view(our_blocked.to_linear([64, 64])),
            lambda: gluon_ir.get_layout_view(blocked, [64, 64], False),
            5,
        ),
    }
    return {
        name: [min(timeit.repeat(call, number=count, repeat=7)) / count for call in pair]
        for name, (*pair, count) in calls.items()
    }


if __name__ == "__main__":
    generator, made, wrong = random.Random(int(sys.argv[2])), collections.Counter(), []
    for _ in range(int(sys.argv[1])):
        outcomes, case = compare(generator)
        made.update(outcomes.keys())
        wrong += [f"{name}: {case}" for name, agrees in outcomes.items() if not agrees]
    print(json.dumps({"checks": made, "wrong": wrong, "seconds": timings()}), flush=True)
    os._exit(0)  # A normal exit prints the bindings' leak warnings.
