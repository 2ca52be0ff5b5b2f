"""Operations, blocks and values.

No operation has a class of its own, and types and attributes stay text with their aliases expanded. That is what
lets one tree hold the IR of every release and every stage.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from passlab.model.launch import Location

Attributes = dict[str, str | None]  # A unit attribute has no value.

_DIALECTS = {"triton_gpu": "ttg", "triton_nvidia_gpu": "ttng", "amdgpu": "amdg"}


@dataclass(eq=False)
class Value:
    type: str
    owner: Op | Block | None = field(default=None, repr=False)
    loc: str | None = None  # Block arguments have their own.


@dataclass(eq=False)
class Block:
    arguments: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)

    def add_argument(self, type: str) -> Value:
        self.arguments.append(Value(type, self))
        return self.arguments[-1]


@dataclass(eq=False)
class Op:
    name: str
    operands: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    properties: Attributes = field(default_factory=dict)
    attributes: Attributes = field(default_factory=dict)
    regions: list[list[Block]] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list, repr=False)
    loc: str | None = None  # What stands inside `loc(...)`.

    @classmethod
    def make(cls, name: str, operands: list[Value], types: list[str], loc: str | None = None, **properties: str) -> Op:
        op = cls(name, operands, properties=dict(properties), loc=loc)
        op.results = [Value(type, op) for type in types]
        return op

    def get(self, name: str, default: str = "") -> str:
        """A property or an attribute: releases differ in which is which."""
        return self.properties.get(name) or self.attributes.get(name) or default

    def has(self, name: str) -> bool:
        return name in self.properties or name in self.attributes

    def integer(self, name: str, default: int = 0) -> int:
        found = re.match(r"-?\d+", self.get(name))
        return int(found[0]) if found else default

    def integers(self, name: str) -> list[int]:
        """Reads `array<i32: 1, 2>` and `[1, 2]`."""
        return [int(item) for item in re.findall(r"(?<![\w.])-?\d+", self.get(name))]

    @property
    def kind(self) -> str:
        """The name with today's spelling of its dialect."""
        dialect, dot, name = self.name.partition(".")
        return _DIALECTS.get(dialect, dialect) + dot + name

    @property
    def blocks(self) -> Iterator[Block]:
        return (block for region in self.regions for block in region)

    @property
    def body(self) -> Block:
        return self.regions[0][0]

    def walk(self) -> Iterator[Op]:
        """This op and all inside it, in the order they are printed."""
        yield self
        for block in self.blocks:
            for op in list(block.ops):
                yield from op.walk()

    def walk_blocks(self) -> Iterator[Block]:
        return (block for op in self.walk() for block in op.blocks)

    def segments(self) -> list[list[Value]]:
        """The operands, grouped as the op declares."""
        groups, start = [], 0
        for size in self.integers("operandSegmentSizes"):
            groups.append(self.operands[start : start + size])
            start += size
        return groups

    @property
    def location(self) -> Location | None:
        return next(iter(self.locations), None)

    @property
    def locations(self) -> list[Location]:
        """The source line, then the calls that it was inlined through."""
        places = re.findall(r'"((?:[^"\\]|\\.)*)":(\d+):\d+', self.loc or "")
        return [Location(unescape(file), int(line)) for file, line in places if line != "0"]

    def clone(self) -> Op:
        return _clone(self, {}, {})


def _clone(op: Op, values: dict[Value, Value], blocks: dict[Block, Block]) -> Op:
    def value(old: Value) -> Value:
        return values.get(old) or values.setdefault(old, Value(old.type, loc=old.loc))

    new = Op(op.name, [value(each) for each in op.operands], [value(each) for each in op.results], loc=op.loc)
    new.properties, new.attributes = dict(op.properties), dict(op.attributes)
    new.successors = [blocks[each] for each in op.successors]
    new.regions = [[blocks.setdefault(block, Block()) for block in region] for region in op.regions]
    for result in new.results:
        result.owner = new
    for old, block in zip(op.blocks, new.blocks):
        block.arguments = [value(each) for each in old.arguments]
        block.ops = [_clone(each, values, blocks) for each in old.ops]
        for argument in block.arguments:
            argument.owner = block
    return new


def functions(module: Op) -> list[Op]:
    """After the lowering they are LLVM's, among which are declarations of libdevice's."""
    return [op for op in module.walk() if op.name == "tt.func" or (op.name == "llvm.func" and op.regions[0])]


def kernel_of(module: Op) -> Op | None:
    return next((op for op in functions(module) if op.get("sym_visibility", '"public"') == '"public"'), None)


def may_reorder(op: Op) -> bool:
    return op.has("allow_reorder") and op.get("allow_reorder") != "false"


def users(root: Op) -> dict[Value, list[Op]]:
    found: dict[Value, list[Op]] = {}
    for op in root.walk():
        for operand in op.operands:
            found.setdefault(operand, []).append(op)
    return found


def unescape(text: str) -> str:
    """MLIR writes the bytes of a string as `\\C3\\A9`."""

    def byte(match: re.Match[bytes]) -> bytes:
        return bytes.fromhex(match[1].decode()) if match[1] else match[2]

    return re.sub(rb"\\(?:([0-9A-F]{2})|(.))", byte, text.encode()).decode(errors="replace")
