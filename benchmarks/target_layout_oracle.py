"""Compares AMD's layouts and tensor memory with Triton's own on random cases: target_layout_oracle.py COUNT SEED.

The bindings abort on bad input, so this runs as a process of its own. It needs Triton 3.9 on its path.
"""

import collections
import json
import os
import random
import re
import sys
import tempfile

from layout_oracle import builder, cluster, context, spread
from triton._C.libtriton import amd, ir, nvidia, passes
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd import AMDMFMALayout, AMDWMMALayout
from triton.experimental.gluon.language.nvidia.blackwell import TensorMemoryLayout, TensorMemoryScalesLayout

from passlab import layout as ours

amd.load_dialects(context)
nvidia.load_dialects(context)


def parsed(text):
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(text)
        file.flush()
        return ir.parse_mlir_module(file.name, context)


def bases_of(layout):
    names = {"reg_bases": "register", "lane_bases": "lane", "warp_bases": "warp", "offset_bases": "offset"}
    names |= {"rows": "row", "cols": "col", "block_bases": "block"}
    return {name: list(map(tuple, getattr(layout, field))) for field, name in names.items() if hasattr(layout, field)}


def agrees(theirs, text, shape):
    mine = ours.parse_encoding(text).to_linear(shape).bases
    return all(mine[name] == group for name, group in bases_of(theirs).items())


def printed(layout, shape):
    kind = builder.get_shared_mem_desc_ty(gl.float16.to_ir(builder), shape, layout._to_ir(builder), shape)
    return str(kind).partition(", ")[2].rpartition(", #ttg.shared_memory")[0]


def sides(rng, rank, least=0):
    return [1 << rng.randrange(least, 9 if rank < 3 else 7) for _ in range(rank)]


def mfma(rng, rank, warps, ctas):
    instruction = rng.choice([[32, 32, 8], [16, 16, 16], [16, 16, 32], [64, 4, 16], [4, 64, 16]])
    transposed = instruction[0] == 64 or (instruction[0] != 4 and rng.random() < 0.5)
    tiles = [*[1] * (rank - 2), rng.choice([1, 1, 2]), rng.choice([1, 1, 2])]
    bits = 64 if instruction[0] == 16 and rng.random() < 0.2 else 32
    return AMDMFMALayout(rng.randrange(1, 5), instruction, transposed, spread(rng, warps, rank), bits, tiles)


def wmma(rng, rank, warps, ctas):
    version = rng.randrange(1, 4)
    instruction = rng.choice([[16, 16, 32], [16, 16, 128], [32, 16, 128]]) if version == 3 else [16, 16, 16]
    bases = cluster(rng, warps * 2, rank)
    registers = [bases.pop(rng.randrange(len(bases)))] if all(map(any, bases)) else []
    cga = cluster(rng, ctas, rank) if version == 3 else []
    return AMDWMMALayout(version, rng.random() < 0.5, bases, registers, instruction, cga, rank)


def in_registers(rng, make):
    rank, kind = rng.choice([2, 2, 3]), rng.choice(["accumulator", "operand", "operand", "slice"])
    layout = make(rng, rank, 1 << rng.randrange(4), rng.choice([1, 1, 2]))
    if kind == "operand":
        widths = {1: [8, 16], 2: [4, 8], 3: [2, 8, 16]}[layout.version] if make is wmma else [1, 4, 8, 16]
        layout = gl.DotOperandLayout(rng.randrange(2), layout, rng.choice(widths))
    elif kind == "slice":
        layout, rank = gl.SliceLayout(rng.randrange(rank), layout), rank - 1
    shape = sides(rng, rank, 1)
    text = str(gl.distributed_type(gl.float16, shape, layout).to_ir(builder)).partition(", ")[2].removesuffix(">")
    return agrees(builder.to_linear_layout(layout._to_ir(builder), shape), text, shape), text, shape


def in_tensor_memory(rng):
    two_ctas = rng.random() < 0.3
    cga = [[1, 0]] if two_ctas else cluster(rng, rng.choice([1, 1, 2]), 2)
    if rng.random() < 0.25:
        layout, shape = TensorMemoryScalesLayout(cga), [16 << rng.randrange(6), 2 << rng.randrange(5)]
    else:
        block = rng.choice([64, 128]), 8 << rng.randrange(6)
        layout = TensorMemoryLayout(block, rng.choice([1, 1, 2, 4]), cga, two_ctas)
        shape = [side << len(cga) + rng.randrange(3) for side in block]
    kind = builder.get_tensor_mem_desc_ty(gl.int8.to_ir(builder), shape, layout._to_ir(builder), shape)
    text = re.search(r"#ttng.tensor_memory\w+<[^>]*>", str(kind))[0]
    return agrees(builder.to_linear_layout(layout._to_ir(builder), shape), text, shape), text, shape


def rotating(rng):
    """No binding makes one. But reshaping a buffer gives its layout as bases."""
    rank = rng.choice([2, 2, 3])
    shape, (vec, per_phase, phases) = sides(rng, rank, 1), (1 << rng.randrange(5) for _ in range(3))
    fields = f"vec = {vec}, perPhase = {per_phase}, maxPhase = {phases}, order = {rng.sample(range(rank), rank)}"
    text = f"#ttg.amd_rotating_shared<{{{fields}}}>"
    kind = f"!ttg.memdesc<{'x'.join(map(str, shape))}xf16, {text}, #ttg.shared_memory>"
    function = (module := parsed(f"tt.func @f(%buffer: {kind}) {{ tt.return }}")).get_function("f")
    module.walk(lambda op: op.get_name() == "tt.return" and builder.set_insertion_point_to_start(op.get_block()))
    reshaped = builder.get_gluon_layout_from_memdesc(builder.create_memdesc_reshape(function.args(0), [1, *shape]))
    theirs = [tuple(each[1:]) for each in reshaped.offset_bases]
    return ours.parse_encoding(text).to_linear(shape).bases["offset"] == theirs, text, shape


def padded(rng):
    """The last element's offset must be that at which the release's allocator ends the buffer."""
    rank = rng.choice([1, 2, 2, 3])
    shape = sides(rng, rank, 2)
    pairs = [[1 << interval, 1 << rng.randrange(5)] for interval in rng.sample(range(3, 10), rng.choice([1, 1, 2]))]
    layout = gl.PaddedSharedLayout.with_identity_for(pairs, shape, rng.sample(range(rank), rank))
    if rng.random() < 0.5:
        layout = gl.PaddedSharedLayout(pairs, rng.sample(layout.offset_bases, len(layout.offset_bases)), [], shape)
    text = printed(layout, shape)
    kind = f"!ttg.memdesc<{'x'.join(map(str, shape))}xi8, {text}, #ttg.shared_memory, mutable>"
    body = f"tt.func @f() {{ %buffer = ttg.local_alloc : () -> {kind}\n tt.return }}"
    module = parsed(f'module attributes {{"ttg.num-warps" = 4 : i32, "ttg.num-ctas" = 1 : i32}} {{ {body} }}')
    manager = ir.pass_manager(context)
    passes.ttgpuir.add_allocate_shared_memory(manager)
    manager.run(module, "allocate")
    last = ours.parse_encoding(text).padded((1 << len(layout.offset_bases)) - 1)
    return agrees(layout, text, shape) and module.get_int_attr("ttg.shared") == last + 1, text, shape


def linear(rng):
    shape = sides(rng, rng.choice([1, 2, 3]), 1)
    units = [
        [1 << bit if each == axis else 0 for each in range(len(shape))]
        for axis, side in enumerate(shape)
        for bit in range(side.bit_length() - 1)
    ]
    rng.shuffle(units)
    for source, target in (rng.sample(units, 2) for _ in range(3 * (len(units) > 1))):
        target[:] = [a ^ b for a, b in zip(source, target)]
    layout = gl.SharedLinearLayout(units)
    text = printed(layout, shape)
    return agrees(builder.to_linear_layout(layout._to_ir(builder), shape), text, shape), text, shape


KINDS = {
    "mfma": lambda rng: in_registers(rng, mfma),
    "wmma": lambda rng: in_registers(rng, wmma),
    "tensor memory": in_tensor_memory,
    "rotating": rotating,
    "padded": padded,
    "linear": linear,
}

if __name__ == "__main__":
    generator, made, wrong = random.Random(int(sys.argv[2])), collections.Counter(), []
    for name in generator.choices(list(KINDS), [3, 3, 2, 1, 1, 0.5], k=int(sys.argv[1])):
        is_right, attribute, sizes = KINDS[name](generator)
        made[name] += 1
        wrong += [] if is_right else [f"{attribute} on {sizes}"]
    print(json.dumps({"checks": made, "wrong": wrong}), flush=True)
    os._exit(0)  # A normal exit prints the bindings' leak warnings.
