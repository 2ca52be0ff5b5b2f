"""Prints the generic form, which every release parses."""

from __future__ import annotations

import re

from passlab.ir.scan import MalformedIr
from passlab.ir.tree import Attributes, Block, Op, Value


def to_text(module: Op, locations: bool = True) -> str:
    return _Printer(module, locations).text()


def dictionary(fields: Attributes) -> str:
    def entry(name: str, value: str | None) -> str:
        key = name if re.fullmatch(r"[A-Za-z_][\w$.]*", name) else f'"{name}"'
        return key if value is None else f"{key} = {value}"

    return "{" + ", ".join(entry(name, value) for name, value in fields.items()) + "}"


def function_type(inputs: list[str], results: list[str]) -> str:
    bare = len(results) == 1 and not results[0].startswith("(")
    return f"({', '.join(inputs)}) -> " + (results[0] if bare else f"({', '.join(results)})")


class _Printer:
    def __init__(self, module: Op, locations: bool) -> None:
        self.module, self.locations = module, locations
        self.lines: list[str] = []
        self.names: dict[Value | Block, str] = {}
        for op in module.walk():
            for value in (*op.results, *(argument for block in op.blocks for argument in block.arguments)):
                self.names[value] = f"%{len(self.names)}"
        for op in module.walk():
            for region in op.regions:
                self.names.update({block: f"^bb{index}" for index, block in enumerate(region)})

    def text(self) -> str:
        try:
            self.op(self.module, "")
        except KeyError:
            raise MalformedIr("an edit left a use of a value or block that is gone") from None
        return "\n".join(self.lines) + "\n"

    def list(self, items: list[Value] | list[Block]) -> str:
        return ", ".join(self.names[item] for item in items)

    def loc(self, loc: str | None) -> str:
        return f" loc({loc})" if loc and self.locations else ""

    def op(self, op: Op, indent: str) -> None:
        line = indent + (f"{self.list(op.results)} = " if op.results else "") + f'"{op.name}"({self.list(op.operands)})'
        line += f"[{self.list(op.successors)}]" if op.successors else ""
        line += f" <{dictionary(op.properties)}>" if op.properties else ""
        for index, region in enumerate(op.regions):
            self.lines.append(line + (", {" if index else " ({"))
            for position, block in enumerate(region):
                self.block(block, indent, labelled=bool(position or block.arguments or not block.ops))
            line = indent + "}"
        line += ")" if op.regions else ""
        line += f" {dictionary(op.attributes)}" if op.attributes else ""
        types = function_type([each.type for each in op.operands], [each.type for each in op.results])
        self.lines.append(f"{line} : {types}{self.loc(op.loc)}")

    def block(self, block: Block, indent: str, labelled: bool) -> None:
        if labelled:
            arguments = ", ".join(f"{self.names[each]}: {each.type}{self.loc(each.loc)}" for each in block.arguments)
            self.lines.append(indent + self.names[block] + (f"({arguments}):" if arguments else ":"))
        for op in block.ops:
            self.op(op, indent + "  ")
