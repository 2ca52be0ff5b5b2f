"""Proposes smaller modules."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote

from passlab.ir import edits
from passlab.ir.printer import to_text
from passlab.ir.tree import Op, Value, functions, kernel_of, users
from passlab.reduce.engine import Edit, Pass, chunks

# Later passes take these as given, so a module without them is not one that the compiler could meet.
_REQUIRED = ("allocation.", "ttg.global_scratch", "operandSegmentSizes", "function_type", "sym_name", "arg_attrs")
_EFFECTS = r"store|atomic|print|assert|async|barrier|wait|fence|alloc|call|scf\.|commit|tensormap|warp_specialize"


@dataclass(frozen=True)
class Module:
    op: Op

    @functools.cached_property
    def text(self) -> str:
        return to_text(self.op)

    @functools.cached_property
    def size(self) -> tuple[int, int]:
        return count_ops(self.op), len(to_text(self.op, locations=False))


def count_ops(module: Op) -> int:
    """Everything inside functions, terminators too."""
    return sum(1 for function in functions(module) for _ in function.walk()) - len(functions(module))


def _edit(case: Module, change: Callable[..., object], *ops: Op, sweep: bool = False) -> Edit[Module]:
    """`change` gets a copy's function and its twins of `ops`. It may return False to decline."""

    def apply() -> Module | None:
        copy = case.op.clone()
        twins = dict(zip(case.op.walk(), copy.walk()))
        function = next(twins[each] for each in functions(case.op) if ops[0] in each.walk())
        if change(function, *(twins[op] for op in ops)) is False:
            return None
        if sweep:
            _drop_dead(function)
        if function is kernel_of(copy):
            _drop_unused_arguments(function)
        return Module(copy)

    return apply


def _drop_dead(function: Op) -> None:
    def dead(op: Op) -> bool:
        return bool(op.results) and not re.search(_EFFECTS, op.name) and not any(each in used for each in op.results)

    while (used := users(function)) is not None and (doomed := set(filter(dead, edits.statements(function)))):
        edits.erase(function, doomed)


def _drop_unused_arguments(function: Op) -> None:
    used = users(function)
    kept = [pair for pair in zip(function.body.arguments, edits.argument_attributes(function)) if pair[0] in used]
    edits.set_arguments(function, [value for value, _ in kept], [attributes for _, attributes in kept])


def _statements(case: Module) -> Iterator[Op]:
    return (op for function in functions(case.op) if function.regions[0] for op in reversed(edits.statements(function)))


def cut_ops(case: Module) -> list[Edit[Module]]:
    def cut(function: Op, *doomed: Op) -> None:
        edits.cut(function, dict.fromkeys(doomed))

    listed = (edits.statements(function) for function in functions(case.op) if function.regions[0])
    runs = [ops[run.start : run.stop] for ops in listed if ops for run in chunks(len(ops))]
    return [_edit(case, cut, *run, sweep=sweep) for run in runs for sweep in (True, False)]


def bypass_ops(case: Module) -> list[Edit[Module]]:
    """Uses an operand in place of the result."""

    def bypass(index: int, function: Op, op: Op) -> None:
        edits.replace_uses(function, {op.results[0]: op.operands[index]})
        edits.erase(function, {op})

    return [
        _edit(case, functools.partial(bypass, index), op, sweep=True)
        for op in _statements(case)
        for index, operand in enumerate(op.operands)
        if [each.type for each in op.results] == [operand.type]
    ]


def unwrap_regions(case: Module) -> list[Edit[Module]]:
    """Puts the body of a loop, or one branch, in the place of its op."""

    def unwrap(index: int, function: Op, op: Op) -> None:
        body = op.regions[index][0]
        edits.replace_uses(function, dict(zip(body.arguments, [op.operands[0], *op.operands[3:]])))
        edits.replace_uses(function, dict(zip(op.results, body.ops[-1].operands)))
        edits.insert_before(function, op, *body.ops[:-1])
        edits.erase(function, {op})

    return [
        _edit(case, functools.partial(unwrap, index), op)
        for op in _statements(case)
        for index, region in enumerate(op.regions)
        if op.name in ("scf.for", "scf.if") and region
    ]


def straighten(case: Module) -> list[Edit[Module]]:
    """Joins a function's blocks into one, in their printed order."""

    def join(function: Op, same: Op) -> None:
        first, *others = function.regions[0]
        stand_ins = {value: edits.add_argument(function, value.type) for block in others for value in block.arguments}
        body = [op for block in (first, *others) for op in block.ops[:-1]]
        first.ops = [*body, next(op for op in function.walk() if op.name == "tt.return")]
        function.regions[0] = [first]
        edits.replace_uses(function, stand_ins)

    branching = (op for op in functions(case.op) if len(op.regions[0]) > 1)
    return [_edit(case, join, op) for op in branching if any(each.name == "tt.return" for each in op.walk())]


def drop_carried_values(case: Module) -> list[Edit[Module]]:
    def drop(index: int, function: Op, op: Op) -> None:
        result = op.results.pop(index)
        stand_in = op.operands.pop(3 + index) if op.name == "scf.for" else edits.add_argument(function, result.type)
        gone: list[Value] = [result, *([op.body.arguments.pop(1 + index)] if op.name == "scf.for" else [])]
        for block in op.blocks:
            block.ops[-1].operands.pop(index)
        edits.replace_uses(function, dict.fromkeys(gone, stand_in))

    return [
        _edit(case, functools.partial(drop, index), op, sweep=sweep)
        for op in _statements(case)
        if op.name in ("scf.for", "scf.if")
        for index in range(len(op.results))
        for sweep in (True, False)
    ]


def drop_masks(case: Module) -> list[Edit[Module]]:
    def drop(function: Op, op: Op) -> None:
        op.operands.pop()
        if op.name == "tt.load":
            op.properties["operandSegmentSizes"] = f"array<i32: 1, {len(op.operands) - 1}, 0>"

    least = {"tt.load": 1, "tt.store": 2}
    return [_edit(case, drop, op, sweep=True) for op in _statements(case) if len(op.operands) > least.get(op.name, 99)]


def drop_attributes(case: Module) -> list[Edit[Module]]:
    def drop(name: str, function: Op, op: Op) -> None:
        del op.attributes[name]

    def drop_hints(index: int, function: Op, op: Op) -> None:
        hints = edits.argument_attributes(function)
        edits.set_arguments(function, function.body.arguments, [*hints[:index], "{}", *hints[index + 1 :]])

    bodies = [function for function in functions(case.op) if function.regions[0]]
    named = [(op, name) for op in (*bodies, *_statements(case)) for name in op.attributes]
    hinted = [
        (op, index) for op in bodies for index, hints in enumerate(edits.argument_attributes(op)) if hints != "{}"
    ]
    return [
        *(_edit(case, functools.partial(drop, name), op) for op, name in named if not name.startswith(_REQUIRED)),
        *(_edit(case, functools.partial(drop_hints, index), op) for op, index in hinted),
    ]


def drop_functions(case: Module) -> list[Edit[Module]]:
    def drop(index: int) -> Module:
        copy = case.op.clone()
        edits.erase(copy, {functions(copy)[index]})
        return Module(copy)

    count = len(functions(case.op))
    return [functools.partial(drop, index) for index in range(count) if count > 1]


PASSES: tuple[Pass[Module], ...] = (
    drop_functions,
    straighten,
    cut_ops,
    drop_carried_values,
    unwrap_regions,
    bypass_ops,
    drop_masks,
    drop_attributes,
)


# IR that is to be run. Each argument of its kernel has a name for its location, which tells it from a new one.


def with_argument_names(module: Op, names: Sequence[str]) -> Module:
    copy = module.clone()
    for argument, name in zip(_kernel_arguments(copy), names, strict=True):
        argument.loc = f'"{quote(name)}"'
    return Module(copy)


def argument_names(case: Module) -> list[str]:
    return [unquote((each.loc or "").strip('"')) for each in _kernel_arguments(case.op)]


def _kernel_arguments(module: Op) -> list[Value]:
    kernel = kernel_of(module)
    return kernel.body.arguments if kernel else []


def _with_constants(edit: Edit[Module]) -> Module | None:
    """What the edit has made an argument becomes ones, if it is numbers."""
    case = edit()
    if case is None or (kernel := kernel_of(case.op)) is None:
        return None
    constants = {each: edits.constant(each.type, 1) for each in kernel.body.arguments if each.loc is None}
    for argument, constant in constants.items():
        if constant is None:
            return None
        kernel.body.ops.insert(0, constant)
        edits.replace_uses(kernel, {argument: constant.results[0]})
    _drop_unused_arguments(kernel)
    return Module(case.op)


def _keeping_it_runnable(propose: Pass[Module]) -> Pass[Module]:
    return lambda case: [functools.partial(_with_constants, each) for each in propose(case)]


RUNNING_PASSES = tuple(map(_keeping_it_runnable, PASSES))
