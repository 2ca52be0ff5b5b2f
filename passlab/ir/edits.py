"""Edits that keep a module well formed. Triton's verifier has the last word on whether it is still valid."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping

from passlab.ir.printer import function_type
from passlab.ir.scan import split_items
from passlab.ir.tree import Block, Op, Value, functions, users
from passlab.ir.types import is_float, is_integer, shaped

_TERMINATORS = (".return", ".yield", ".condition", "_yield", "_return", ".br", ".cond_br", ".switch")
_ISOLATED = ("ttg.warp_specialize.partitions",)  # Their regions cannot see the function's arguments.


def is_terminator(op: Op) -> bool:
    return op.name.endswith(_TERMINATORS)


def statements(function: Op) -> list[Op]:
    """The ops of a function that can be taken out, in printed order."""
    sealed = {inner for op in function.walk() if op.name in _ISOLATED for inner in op.walk()}
    return [op for op in function.walk() if op is not function and op not in sealed and not is_terminator(op)]


def replace_uses(root: Op, replacements: Mapping[Value, Value]) -> None:
    for op in root.walk():
        op.operands = [replacements.get(operand, operand) for operand in op.operands]


def erase(root: Op, doomed: Collection[Op]) -> None:
    for block in root.walk_blocks():
        block.ops = [op for op in block.ops if op not in doomed]


def block_of(root: Op, op: Op) -> Block:
    return next(block for block in root.walk_blocks() if op in block.ops)


def insert_before(root: Op, anchor: Op, *new: Op) -> None:
    block = block_of(root, anchor)
    at = block.ops.index(anchor)
    block.ops[at:at] = new


def argument_attributes(function: Op) -> list[str]:
    listed = split_items(function.get("arg_attrs", "[]")[1:-1])
    return listed + ["{}"] * (len(function.body.arguments) - len(listed))


def set_arguments(function: Op, arguments: list[Value], attributes: list[str]) -> None:
    function.body.arguments = arguments
    returned = next((op.operands for op in function.walk() if op.name == "tt.return"), [])
    holder = function.properties if "function_type" in function.properties else function.attributes
    types = [each.type for each in arguments]
    if function.name == "llvm.func":
        holder["function_type"] = f"{function.get('function_type').partition(' (')[0]} ({', '.join(types)})>"
    else:
        holder["function_type"] = function_type(types, [each.type for each in returned])
    holder.pop("arg_attrs", None)
    if any(each != "{}" for each in attributes):
        holder["arg_attrs"] = f"[{', '.join(attributes)}]"


def add_argument(function: Op, type: str, attributes: str = "{}") -> Value:
    value = Value(type, function.body)
    set_arguments(function, [*function.body.arguments, value], [*argument_attributes(function), attributes])
    return value


def cut(function: Op, doomed: Collection[Op]) -> None:
    """Removes ops. A result that is still used becomes an argument of the function, which can have any type."""
    erase(function, doomed)
    used = users(function)
    orphans = [result for op in doomed for result in op.results if result in used]
    replace_uses(function, {value: add_argument(function, value.type) for value in orphans})


def constant(type: str, number: int) -> Op | None:
    """None for a type that is neither a number nor a tensor of numbers."""
    kind = shaped(type)
    if kind.container not in (None, "tensor") or not (is_float(kind.element) or is_integer(kind.element)):
        return None
    text = f"{number}.0" if is_float(kind.element) else str(bool(number)).lower() if kind.element == "i1" else number
    value = f"dense<{text}> : {type}" if kind.container else str(text) if type == "i1" else f"{text} : {type}"
    return Op.make("arith.constant", [], [type], value=value)


def keep_alive(function: Op, value: Value, before: Op) -> None:
    """Stores a number or a tensor of numbers, so that passes do not drop the op that makes it."""
    kind = shaped(value.type)
    if kind.container not in (None, "tensor") or not (is_float(kind.element) or is_integer(kind.element)):
        return
    pointer = add_argument(function, str(dataclasses.replace(kind, element=f"!tt.ptr<{kind.element}>")))
    insert_before(function, before, Op.make("tt.store", [pointer, value], [], before.loc))


def truncated(module: Op, count: int, alive: bool) -> Op:
    """A copy with only the first `count` statements. With `alive`, what they computed for the rest is stored."""
    module = module.clone()
    for function in functions(module):
        listed = statements(function)
        doomed = dict.fromkeys(listed[max(count, 0) :])
        count -= len(listed)
        needed = {operand: op for op in reversed(doomed) for operand in op.operands} if alive else {}
        for value in needed:
            if isinstance(value.owner, Op) and value.owner not in doomed:
                keep_alive(function, value, block_of(function, value.owner).ops[-1])
        cut(function, doomed)
    return module
