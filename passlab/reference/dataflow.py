"""Reads from a kernel's IR alone which float types each of its outputs is rounded to.

That gives each output a tolerance where the evaluator cannot run the kernel. A value depends on the operands of its op,
on the conditions around it, and, if it is loaded, on whatever is stored through the same parameter.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator

from passlab.ir.tree import Block, Op, Value, functions
from passlab.ir.types import is_float, shaped

_NEVER_ROUND = (
    "load",
    "constant",
    "splat",
    "broadcast",
    "expand_dims",
    "reshape",
    "trans",
    "extf",
    "select",
    "bitcast",
)
_ONLY_READ = ("tt.load", "tt.descriptor_load", "tt.descriptor_gather", "tt.experimental_descriptor_load")
_PASS_POINTERS_ON = ("scf.", "cf.", "tt.call", "tt.return")


class Dataflow:
    def __init__(self, module: Op) -> None:
        self._ops = list(module.walk())
        self._holder = {block: op for op in self._ops for block in op.blocks}
        self._parent = {inner: op for block, op in self._holder.items() for inner in block.ops}
        self._functions = {each.get("sym_name").strip('"'): each for each in functions(module)}
        self._writers = {op: self._parameters_under(op) for op in self._ops if _may_write(op)}

    def rounded_to(self, parameters: Collection[Value]) -> set[str] | None:
        """The types behind what is written through those parameters. None if it cannot tell."""
        writers = [op for op, roots in self._writers.items() if not roots.isdisjoint(parameters)]
        if not writers or any("memdesc" in value.type for op in self._ops for value in op.results):
            return None
        values = _closure((each for op in writers for each in self._inputs(op)), self._sources)
        ops = {each.owner for each in values if isinstance(each.owner, Op)}
        ops |= {inner for op in ops if op.name == "tt.call" for inner in self._inside(op)}
        return {kind for op in (*ops, *writers) for kind in _roundings(op)}

    def _parameters_under(self, op: Op) -> set[Value]:
        pointers = _closure(filter(_is_pointer, op.operands), lambda each: filter(_is_pointer, self._passed(each)))
        return {each for each in pointers if isinstance(each.owner, Block)}

    def _callee(self, call: Op) -> Op:
        return self._functions[call.get("callee").strip('@"')]

    def _calls(self, function: Op) -> list[Op]:
        return [op for op in self._ops if op.name == "tt.call" and self._callee(op) is function]

    def _inside(self, op: Op) -> Iterator[Op]:
        for inner in (self._callee(op) if op.name == "tt.call" else op).walk():
            yield inner
            if inner.name == "tt.call" and inner is not op:
                yield from self._inside(inner)

    def _inputs(self, op: Op) -> Iterator[Value]:
        """Its operands, and what decides whether it runs."""
        yield from op.operands
        yield from self._conditions(op)

    def _conditions(self, op: Op) -> Iterator[Value]:
        while op in self._parent:
            op = self._parent[op]
            yield from _steering(op)
            if op.name == "tt.func":
                yield from (each for call in self._calls(op) for each in self._conditions(call))

    def _sources(self, value: Value) -> Iterator[Value]:
        yield from self._passed(value)
        owner = value.owner
        yield from _steering(op := self._holder[owner] if isinstance(owner, Block) else owner)
        if op and op.name.startswith((*_ONLY_READ, "tt.atomic", "tt.call")):
            roots = self._parameters_under(op)
            for writer in (each for each, theirs in self._writers.items() if theirs & roots):
                yield from self._inputs(writer)
                yield from writer.results

    def _passed(self, value: Value) -> Iterator[Value]:
        """The values that it is computed from. A call counts as one op, so that its other callers do not count."""
        owner = value.owner
        assert owner
        op = self._holder[owner] if isinstance(owner, Block) else owner
        position = (owner.arguments if isinstance(owner, Block) else owner.results).index(value)
        if op.name == "tt.func" and owner is op.body:
            yield from (call.operands[position] for call in self._calls(op))
        elif op.name == "tt.func":
            yield from (each for block in op.blocks for each in block.ops[-1].operands)
        elif op.name == "scf.for":
            if (carried := position - isinstance(owner, Block)) >= 0:
                yield from (op.operands[3 + carried], op.body.ops[-1].operands[carried])
        elif op.name == "scf.if":
            yield from (block.ops[-1].operands[position] for block in op.blocks)
        else:
            yield from op.operands
            yield from (each for block in op.blocks for each in block.ops[-1].operands)


def _closure(start: Iterable[Value], sources: Callable[[Value], Iterable[Value]]) -> set[Value]:
    found, waiting = set(), list(start)
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += sources(value)
    return found


def _is_pointer(value: Value) -> bool:
    return "!tt.ptr" in value.type or "tensordesc" in value.type


def _may_write(op: Op) -> bool:
    only_reads = op.name.startswith(_ONLY_READ + _PASS_POINTERS_ON) or any(map(_is_pointer, op.results))
    return any(map(_is_pointer, op.operands)) and not only_reads


def _steering(op: Op | None) -> list[Value]:
    """The values that choose a way through its regions."""
    if op is None or op.name not in ("scf.if", "scf.for", "scf.while", "tt.func"):
        return []
    jumps = [block.ops[-1] for block in op.blocks if block.ops[-1].name in ("scf.condition", "cf.cond_br")]
    return [*op.operands[: {"scf.if": 1, "scf.for": 3}.get(op.name, 0)], *(jump.operands[0] for jump in jumps)]


def _roundings(op: Op) -> Iterator[str]:
    if op.name.startswith(("scf.", "tt.call")) or op.name.endswith(_NEVER_ROUND):
        return
    values = [*op.results, *op.operands[:2]] if op.name.startswith("tt.dot") else op.results
    yield from filter(is_float, (shaped(value.type).element for value in values))
    if op.name == "tt.dot" and shaped(op.operands[0].type).element == "f32":
        yield {0: "tf32", 3: "bf16x3"}.get(op.integer("inputPrecision", 2), "f32")
    if op.name == "tt.dot_scaled":
        yield "bf16"
    if op.name == "tt.descriptor_reduce":
        yield from filter(is_float, [shaped(op.operands[1].type).element])
