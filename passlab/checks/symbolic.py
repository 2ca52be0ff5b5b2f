"""Gives any element of any integer or pointer value in a kernel's TTIR as a term.

Values are worked out on demand, from the access backwards, so the arithmetic on data is never looked at. A pointer is
its address. A block pointer or a descriptor is indexed by its parts, such as ("offset", 1).
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from passlab.checks.terms import HUGE, Range, Site, Table, Term, Terms, cone, signed_range
from passlab.ir.tree import Block, Op, Value
from passlab.ir.types import bit_width, is_integer, shaped, tile_of
from passlab.model.questions import ResultOf, TensorValues, Unknown, Unread, Untracked

Index = tuple[Any, ...]
Source = Callable[[Index], Term]

_ARITHMETIC = {"addi": "add", "subi": "sub", "muli": "mul"}
_SIGNED = {"divsi": "div", "remsi": "rem", "minsi": "min", "maxsi": "max", "andi": "and", "ori": "or", "xori": "xor"}
_UNSIGNED = {"divui": "div", "remui": "rem", "minui": "min", "maxui": "max"}
_SAME = ("extsi", "index_cast", "ptr_to_int", "int_to_ptr", "convert_layout", "unrealized_conversion_cast")


@dataclass(eq=False)
class Frame:
    """One call of a function, or one trip of a loop."""

    outer: Frame | None
    owner: Op  # The function or loop.
    given: dict[Value, Source] = field(default_factory=dict)
    known: dict[tuple[Value, Index], Term] = field(default_factory=dict)
    inner: dict[Op | Block, Any] = field(default_factory=dict)  # What was made for the calls and loops directly in it.


def element_bytes(element: str) -> int:
    return max(bit_width(element) // 8, 1)


def limits_of(value: Value) -> Range:
    element = shaped(value.type).element
    return signed_range(bit_width(element)) if is_integer(element) else (-HUGE, HUGE)


class Symbolic:
    """The ops without regions. `control.Control` adds loops, branches and calls."""

    def __init__(self, grid: tuple[int, ...], contents: Callable[[str], Table | Unknown]) -> None:
        self.terms, self.grid = Terms(), grid
        self.contents = contents  # Of a pointer argument; or why they are not known.
        self.home: dict[Value, Op] = {}  # The innermost function or loop around each value.

    def pull(self, value: Value, index: Index, frame: Frame) -> Term:
        while frame.owner is not self.home[value] and frame.outer:
            frame = frame.outer
        if (term := frame.known.get((value, index))) is None:
            term = frame.given[value](index) if value in frame.given else self.define(value, index, frame)
            frame.known[value, index] = term
        return term

    def define(self, value: Value, index: Index, frame: Frame) -> Term:
        op = value.owner
        assert isinstance(op, Op)
        name = op.name.rpartition(".")[2]
        operands = (functools.partial(self.pull, each, index, frame) for each in op.operands)
        if name in _SAME or (name == "bitcast" and shaped(value.type).is_pointer):
            return self.widened(op, next(operands)())
        if name == "select" and not shaped(op.operands[0].type).shape:
            return self.terms.make(
                "select", self.pull(op.operands[0], (), frame), *(each() for each in list(operands)[1:])
            )
        if op.name.startswith("arith.") and name != "constant" and all(map(_is_integral, op.operands)):
            return self.arithmetic(op, name, [each() for each in operands]) or self.opaque(value)
        handler = getattr(self, f"on_{name}", None)
        return (handler and handler(op, value, index, frame)) or self.opaque(value)

    def opaque(self, value: Value) -> Term:
        if not isinstance(value.owner, Op):
            return self.terms.unknown(Untracked.BLOCK_ARGUMENT, limits_of(value))
        name = value.owner.name
        floats = name.startswith("arith.") and "f" in name.removeprefix("arith.")
        return self.terms.unknown(Untracked.FLOAT if floats else ResultOf(name), limits_of(value))

    def widened(self, op: Op, term: Term) -> Term:
        from_boolean = op.name == "arith.extsi" and shaped(op.operands[0].type).element == "i1"
        return self.terms.make("sub", 0, term) if from_boolean else term

    def arithmetic(self, op: Op, name: str, given: list[Term]) -> Term | None:
        make, bits = self.terms.make, bit_width(shaped(op.operands[-1].type).element)

        def unsigned(term: Term) -> Term:
            return term if term.low >= 0 else make("select", make("lt", term, 0), make("add", term, 1 << bits), term)

        if name in _ARITHMETIC or name == "shli":
            exact = (
                make("mul", given[0], make("power", given[1])) if name == "shli" else make(_ARITHMETIC[name], *given)
            )
            return make("mod", exact, 2) if bits == 1 else self.terms.fit(exact, Site(op, bits))
        if name in _SIGNED or name == "select":
            return make(_SIGNED.get(name, name), *given)
        if name in _UNSIGNED:
            return self.terms.fit(make(_UNSIGNED[name], *map(unsigned, given)), Site(op, bits))
        if name in ("shrsi", "shrui"):
            return make("floor", unsigned(given[0]) if name == "shrui" else given[0], make("power", given[1]))
        if name == "trunci":
            narrow = bit_width(shaped(op.results[0].type).element)
            return make("mod", given[0], 2) if narrow == 1 else self.terms.fit(given[0], Site(op, narrow))
        if name == "extui":
            literal = given[0].op == "constant"  # The IR prints an unsigned constant as a signed one.
            return unsigned(given[0]) if literal else self.terms.fit(given[0], Site(op, bits, unsigned=True))
        if name == "cmpi":
            predicate = op.integer("predicate")  # eq, ne; then lt, le, gt, ge, signed and unsigned.
            a, b = map(unsigned, given) if predicate >= 6 else given
            kind = (predicate - 2) % 4
            test = make("eq", a, b) if predicate < 2 else make("lt", *((a, b) if kind in (0, 3) else (b, a)))
            return self.terms.negation(test) if predicate % 2 else test
        return given[0] if name == "bitcast" else None

    def on_constant(self, op: Op, value: Value, index: Index, frame: Frame) -> Term | None:
        found = re.match(r"(?:dense<)?(-?\d+|true|false)\b(?![.x])", op.get("value"))
        if found is None or not _is_integral(value):
            return None
        return self.terms.constant(int({"true": "1", "false": "0"}.get(found[1], found[1])))

    def on_get_program_id(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        axis = op.integer("axis")
        return self.terms.leaf("variable", ("program", axis), 0, self.grid[axis] - 1)

    def on_get_num_programs(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        return self.terms.constant(self.grid[op.integer("axis")])

    def on_make_range(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        return self.terms.make("add", index[0], op.integer("start"))

    def on_splat(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        return self.pull(op.operands[0], (), frame)

    def on_unsplat(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        return self.pull(op.operands[0], (self.terms.false,) * len(shaped(op.operands[0].type).shape), frame)

    def on_expand_dims(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        axis = op.integer("axis")
        return self.pull(op.operands[0], index[:axis] + index[axis + 1 :], frame)

    def on_broadcast(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        sides = shaped(op.operands[0].type).shape
        return self.pull(
            op.operands[0], tuple(at if side > 1 else self.terms.false for at, side in zip(index, sides)), frame
        )

    def on_trans(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        order = op.integers("order")
        return self.pull(op.operands[0], tuple(index[order.index(axis)] for axis in range(len(order))), frame)

    def on_reshape(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        make, old, flat = self.terms.make, shaped(op.operands[0].type).shape, self.terms.false
        for at, side in zip(index, shaped(value.type).shape):
            flat = make("add", make("mul", flat, side), at)
        parts = (make("rem", make("div", flat, math.prod(old[axis + 1 :])), side) for axis, side in enumerate(old))
        return self.pull(op.operands[0], tuple(parts), frame)

    def on_join(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        return self.terms.make("select", index[-1], *(self.pull(each, index[:-1], frame) for each in op.operands[::-1]))

    def on_split(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        return self.pull(op.operands[0], (*index, self.terms.constant(op.results.index(value))), frame)

    def on_gather(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        axis, at = op.integer("axis"), self.pull(op.operands[1], index, frame)
        return self.pull(op.operands[0], (*index[:axis], at, *index[axis + 1 :]), frame)

    def on_absi(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        term = self.pull(op.operands[0], index, frame)
        return self.terms.make("max", term, self.terms.make("sub", 0, term))

    def on_addptr(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        pointer, offset = (self.pull(each, index, frame) for each in op.operands)
        return self.terms.make(
            "add", pointer, self.terms.make("mul", offset, element_bytes(shaped(value.type).pointee))
        )

    def on_make_tensor_ptr(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        groups = ("shape", "stride", "offset")[: 2 + (op.name == "tt.make_tensor_ptr")]
        rank = (len(op.operands) - 1) // len(groups)
        position = 0 if index == ("base",) else 1 + groups.index(index[0]) * rank + index[1]
        term = self.pull(op.operands[position], (), frame)
        return self.terms.make("offset", term) if index[0] == "offset" else term

    on_make_tensor_descriptor = on_make_tensor_ptr

    def on_advance(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        term = self.pull(op.operands[0], index, frame)
        if index[0] != "offset":
            return term
        return self.terms.make("add", term, self.terms.make("offset", self.pull(op.operands[1 + index[1]], (), frame)))

    def reach(self, op: Op, index: Index, frame: Frame) -> tuple[Term, Term]:
        """The address that a memory op touches at `index`, and whether its mask or bounds let it."""
        target, make = op.operands[0], self.terms.make
        if (block := block_of(op)) is None:
            position = {"tt.load": 1, "tt.store": 2, "tt.atomic_rmw": 2}.get(op.name, 99)
            masks = (self.pull(each, index, frame) for each in op.operands[position : position + 1])
            return self.pull(target, index, frame), self.terms.both(*masks)
        described = "descriptor" in op.name
        starts = op.operands[len(op.operands) - len(block.shape) :]
        address, inside = self.pull(target, ("base",), frame), self.terms.true
        for axis, at in enumerate(index):
            start = (
                make("offset", self.pull(starts[axis], (), frame))
                if described
                else self.pull(target, ("offset", axis), frame)
            )
            along = make("add", start, at)
            stride = make("mul", self.pull(target, ("stride", axis), frame), element_bytes(block.element))
            address = make("add", address, make("mul", along, stride))
            if described or axis in op.integers("boundaryCheck"):
                end = self.pull(target, ("shape", axis), frame)
                inside = self.terms.both(inside, make("lt", -1, along), make("lt", along, end))
        return address, inside

    def on_load(self, op: Op, value: Value, index: Index, frame: Frame) -> Term | None:
        block = block_of(op)
        address, wanted = self.reach(
            op, (self.terms.false,) * (len(block.shape) - len(index) if block else 0) + index, frame
        )
        names = pointers_in(address)
        table = self.contents(names[0]) if len(names) == 1 else Untracked.OTHER_POINTER
        if not isinstance(table, Table):
            loaded = self.terms.unknown(table, limits_of(value))
        elif not _is_integral(value) or table.step != element_bytes(shaped(value.type).element):
            loaded = self.terms.unknown(TensorValues(table.name, Unread.AS_ANOTHER_TYPE), limits_of(value))
        else:
            loaded = self.terms.make("table", address, info=table)
            loaded = self.terms.fit(loaded, Site(op, 8 * table.step))  # The tensor's type may be unsigned.
        # Triton fills masked lanes with zero when no `other` is given.
        other = self.pull(op.operands[2], index, frame) if block is None and len(op.operands) > 2 else self.terms.false
        return self.terms.make("select", wanted, loaded, other)

    on_descriptor_load = on_experimental_descriptor_load = on_load

    def on_reduce(self, op: Op, value: Value, index: Index, frame: Frame) -> Term | None:
        """Only bounds: a maximum or a choice stays among its inputs, and a sum within their multiple."""
        source = op.operands[op.results.index(value)]
        shape, steps = shaped(source.type).shape, set(self.steps_in(op.body))
        anywhere = tuple(self.terms.unknown(Untracked.REDUCTION, (0, side - 1)) for side in shape)
        inner = self.pull(source, anywhere, frame)
        if any(each.op == "fit" for each in cone([inner])):
            return None
        if steps <= {"cmpi", "cmpf", "select", "maxsi", "minsi", "andi", "ori", "constant", "return", "poison"}:
            if steps.isdisjoint(("andi", "ori")) or "select" in steps or (inner.low >= 0 and inner.high <= 1):
                return self.terms.unknown(Untracked.REDUCTION, (inner.low, inner.high))
        elif steps <= {"addi", "return", "poison"}:
            count = shape[op.integer("axis")]
            total = self.terms.unknown(
                Untracked.SUM, (min(inner.low, count * inner.low), max(inner.high, count * inner.high))
            )
            return self.terms.fit(total, Site(op, bit_width(shaped(value.type).element)))
        return None

    on_scan = on_reduce

    def steps_in(self, block: Block) -> list[str]:
        return [op.name.rpartition(".")[2] for op in block.ops]


def _is_integral(value: Value) -> bool:
    kind = shaped(value.type)
    return is_integer(kind.element) or kind.is_pointer


def block_of(op: Op) -> Any:
    return tile_of(op.operands[0].type)


def pointers_in(address: Term) -> list[str]:
    """The arguments that an address is an offset from."""
    found: dict[str, None] = {}
    waiting = [address]
    while waiting:
        term = waiting.pop()
        if term.op == "pointer":
            found[term.info] = None
        elif term.op in ("add", "sub", "select", "fit"):
            waiting += [each for each in term.args[term.op == "select" :] if each.high >= 1 << 47]
    return list(found)
