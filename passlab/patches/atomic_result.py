"""Atomics whose result LLVM may give the register of an operand.

The lowering's inline assembly zeroes the result before the atomic reads its operands, and does not declare that. LLVM
joins two values in one register only where they meet at the end of a branch or loop. So a result that gets there goes
through a move of its own first, which LLVM cannot see into, and ptxas drops.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator

from passlab.ir import edits
from passlab.ir.tree import Op, Value, users
from passlab.ir.types import bit_width, shaped
from passlab.model.defects import Trigger
from passlab.patches.patch import LOWERING, Defect, Patch, is_for_nvidia, made_by, releases

_KEEP_REGISTERS = {"ttg.convert_layout", "tt.bitcast", "tt.reshape", "tt.trans", "tt.expand_dims", "tt.broadcast"}
_KEEP_REGISTERS |= {"tt.join", "tt.split", "tt.cat", "tt.gather", "tt.int_to_ptr", "arith.select"}
_CONSTRAINTS = {16: "h", 32: "r", 64: "l"}


def find(module: Op, release: tuple[int, ...]) -> Iterator[Defect]:
    used = users(module)

    @functools.cache
    def meets_another(value: Value) -> bool:
        ops = used.get(value, [])
        ends = any(edits.is_terminator(op) and op.name != "tt.return" for op in ops)
        return ends or any(meets_another(each) for op in ops if _may_keep_register(op) for each in op.results)

    for op in module.walk() if is_for_nvidia(module) else ():
        if op.name in ("tt.atomic_rmw", "tt.atomic_cas") and meets_another(op.results[0]):
            kind = shaped(op.results[0].type)  # A scalar comes back through shared memory.
            if kind.container and bit_width(kind.element) in _CONSTRAINTS:
                yield Defect(op, Trigger.ATOMIC_MAY_OVERWRITE_OPERAND)


def _may_keep_register(op: Op) -> bool:
    """LLVM sees each element apart, so it can fold a select by a range, or the sum with a tile that is partly zero."""
    has_a_constant = any(made_by(each, "arith.constant") for each in op.operands)
    return op.kind in _KEEP_REGISTERS or (op.name.startswith("arith.") and not has_a_constant)


def mend(module: Op, op: Op) -> None:
    result, kind = op.results[0], shaped(op.results[0].type)
    bits = bit_width(kind.element)
    integers, letter = str(dataclasses.replace(kind, element=f"i{bits}")), _CONSTRAINTS[bits]
    as_bits = Op.make("tt.bitcast", [result], [integers], op.loc)
    move = Op.make(
        "tt.elementwise_inline_asm",
        as_bits.results[:],
        [integers],
        op.loc,
        asm_string=f'"mov.b{bits} $0, $1;"',
        constraints=f'"={letter},{letter}"',
        packed_element="1 : i32",
        pure="true",
    )
    back = Op.make("tt.bitcast", move.results[:], [result.type], op.loc)
    edits.replace_uses(module, {result: back.results[0]})
    block = edits.block_of(module, op)
    edits.insert_before(module, block.ops[block.ops.index(op) + 1], as_bits, move, back)


PATCH = Patch("atomic-result", releases((3, 0), (3, 9)), LOWERING, r"tt\.atomic_", find, mend, is_precaution=True)
