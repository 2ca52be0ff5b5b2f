"""What the IR alone says of its values: where each is defined, what flows into it, its range, and if it is used."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

from passlab.checks.operations import UNBOUNDED, Range, type_range
from passlab.ir.tree import Block, Op, Value, functions, kernel_of
from passlab.ir.types import bit_width, is_integer, shaped, tile_of
from passlab.model.findings import UNSIGNED_MARK

LOOPS = ("scf.for", "scf.while")
FOLDS = ("tt.reduce", "tt.scan")
_MAY_BE_PURE = ("arith.", "math.", "tt.", "ttg.convert_layout", "gluon.set_auto_layout")
_EFFECTS = ("store", "atomic", "scatter", "descriptor_reduce", "call", "async", "inline_asm", "extern")


def is_address(value: Value) -> bool:
    """A pointer, a tensor of them, a block pointer or a descriptor."""
    return shaped(value.type).is_pointer or "tensordesc" in value.type or tile_of(value.type) is not None


def integer_bits(value: Value) -> int | None:
    return _integer_bits(value.type)


@functools.lru_cache(maxsize=4096)
def _integer_bits(type: str) -> int | None:
    element = shaped(type).element
    return bit_width(element) if is_integer(element) else None


def unspread(value: Value) -> Value:
    """The value that this one only repeats."""
    while isinstance(value.owner, Op) and value.owner.name in ("tt.splat", "tt.broadcast", "tt.expand_dims"):
        value = value.owner.operands[0]
    return value


def carried(loop: Op) -> list[tuple[Value, Value, Value]]:
    """Each argument of a loop, with its first value and its next."""
    arguments, firsts = loop.body.arguments, loop.operands
    if loop.name == "scf.for":
        arguments, firsts = arguments[1:], firsts[3:]
    return list(zip(arguments, firsts, loop.regions[-1][0].ops[-1].operands))


def returns(function: Op) -> list[Block]:
    return [block for block in function.regions[0] if block.ops[-1].name == "tt.return"]


def passed_by(jump: Op, side: int) -> list[Value]:
    return jump.segments()[1 + side] if jump.name == "cf.cond_br" else jump.operands


class Dataflow:
    def __init__(self, module: Op) -> None:
        self.module = module
        self.functions = {function.get("sym_name").strip('"'): function for function in functions(module)}
        kernel = kernel_of(module)
        assert kernel
        self.kernel = kernel
        self.parent: dict[Block, Op] = {}
        self.home: dict[Value, Op] = {}  # The innermost function, loop or fold around each value.
        self._sources: dict[Value, list[Value]] = {}  # For values that only pass others on.
        self._unsigned: dict[Value, bool] = {}
        for function in self.functions.values():
            self._index(function, function)

    def callee(self, call: Op) -> Op:
        return self.functions[call.get("callee").lstrip("@").strip('"')]

    def _index(self, op: Op, home: Op) -> None:
        for block in op.blocks:
            self.parent[block] = op
            self.home.update(dict.fromkeys(block.arguments, home))
            for inner in block.ops:
                self.home.update(dict.fromkeys(inner.results, home))
                for targets, sources in self._passed_on(inner):
                    for target, source in zip(targets, sources):
                        self._sources.setdefault(target, []).append(source)
                self._index(inner, inner if inner.name in (*LOOPS, *FOLDS) else home)

    def _passed_on(self, op: Op) -> Iterator[tuple[list[Value], list[Value]]]:
        if op.name == "tt.call":
            yield self.callee(op).body.arguments, op.operands
            yield from ((op.results, block.ops[-1].operands) for block in returns(self.callee(op)))
        elif op.name == "scf.if":
            yield from ((op.results, block.ops[-1].operands) for block in op.blocks)
        elif op.name in LOOPS:
            yield from (([value, value], [first, following]) for value, first, following in carried(op))
            if op.name == "scf.for":
                yield op.results, op.body.arguments[1:]
            else:
                yield from ((each, op.body.ops[-1].operands[1:]) for each in (op.results, op.regions[1][0].arguments))
        elif op.name in FOLDS:
            yield from ((op.results, op.operands), (op.body.arguments, op.operands * 2))
        elif op.name == "tt.split":
            yield op.results, op.operands * 2
        yield from ((block.arguments, passed_by(op, side)) for side, block in enumerate(op.successors))

    def _origins(self, value: Value, sources_of: Callable[[Value], list[Value]]) -> list[Value]:
        """The values that have no source, among all that flow into this one."""
        seen, waiting, found = {value}, [value], []
        while waiting:
            each = waiting.pop()
            sources = sources_of(each)
            if not sources:
                found.append(each)
            waiting += [source for source in sources if source not in seen]
            seen.update(sources)
        return found

    def is_unsigned(self, value: Value) -> bool:
        """As the front end marked it. An op has one mark for all its results, so their sources are asked."""
        if value not in self._unsigned:
            origins = self._origins(value, lambda each: self._sources.get(each, []))
            owners = (each.owner for each in origins)
            self._unsigned[value] = any(isinstance(owner, Op) and owner.has(UNSIGNED_MARK) for owner in owners)
        return self._unsigned[value]

    def limits(self, value: Value) -> Range:
        """What the machine can hold in it. Addresses and floats never wrap."""
        bits = integer_bits(value)
        return type_range(bits, self.is_unsigned(value)) if bits else UNBOUNDED

    def arguments_behind(self, address: Value) -> list[Value] | None:
        """The kernel's arguments that an address may point into. None if it may be made from an integer."""

        def sources_of(value: Value) -> list[Value]:
            op = value.owner
            operands = op.operands if isinstance(op, Op) and op.name != "tt.load" and not _stays(op) else []
            return self._sources.get(value) or [each for each in operands if is_address(each)]

        origins = self._origins(address, sources_of)
        defined = [each for each in origins if getattr(each.owner, "name", "") != "ub.poison"]
        return defined if all(each.owner is self.kernel.body for each in defined) else None

    def users(self, value: Value) -> list[Op]:
        """The ops that take it, or a value that only repeats it."""
        return self._users.get(unspread(value), [])

    @functools.cached_property
    def _users(self) -> dict[Value, list[Op]]:
        found: dict[Value, list[Op]] = {}
        for op in self.module.walk():
            if not op.results or unspread(op.results[0]) is op.results[0]:
                for operand in op.operands:
                    found.setdefault(unspread(operand), []).append(op)
        return found

    @functools.cached_property
    def live(self) -> set[Value]:
        """The compiler drops a load whose value is never used. All that a loop carries or a function returns is."""
        waiting = [operand for op in self.module.walk() if _stays(op) for operand in op.operands]
        waiting += [op.results[0] for op in self.module.walk() if op.get("isVolatile") == "true"]
        live: set[Value] = set()
        while waiting:
            value = waiting.pop()
            if value not in live:
                live.add(value)
                waiting += value.owner.operands if isinstance(value.owner, Op) else ()
        return live


def _stays(op: Op) -> bool:
    is_pure = op.name.startswith(_MAY_BE_PURE) and not any(word in op.name for word in _EFFECTS)
    return not (op.results and is_pure)
