"""Parses MLIR's generic form. Triton itself turns the custom form into that (see `worker.compile.stepping`)."""

from __future__ import annotations

import re

from passlab.ir.scan import MAX_DEPTH, STRING, MalformedIr, item_end, split_fields, split_items
from passlab.ir.tree import Attributes, Block, Op, Value

MAX_BYTES = 64 << 20
_MAX_EXPANSION = 1 << 16  # Characters that one alias may stand for.
_SPACE = re.compile(r"(?:\s+|//[^\n]*)*")
_ALIAS_DEFINITION = re.compile(r"^([#!][A-Za-z_][\w$]*) = (.*)$", re.M)
_ALIAS_USE = re.compile(rf"{STRING}|([#!][A-Za-z_][\w$]*)(?![\w$.<])")
_RESULT = re.compile(r"(%[\w$.-]+)(?::(\d{1,5}))?\s*([,=])")
_OPERAND = re.compile(r"(%[\w$.-]+)(?:#(\d{1,5}))?")
_NAME = re.compile(r'"([\w$.-]+)"\s*\(([^()]*)\)')
_LABEL = re.compile(r"\^[\w$.-]+")


def parse(text: str) -> Op:
    """Returns the module. Raises MalformedIr, with the line, for anything else."""
    if len(text) > MAX_BYTES:
        raise MalformedIr(f"it is larger than {MAX_BYTES >> 20} MB")
    return _Parser(text).module()


class Aliases:
    """The `#name = ...` lines of a module, wherever they stand."""

    def __init__(self, text: str) -> None:
        self._defined = dict(_ALIAS_DEFINITION.findall(text))
        self._expanded: dict[str, str] = {}

    def expand(self, text: str, depth: int = 0) -> str:
        if "#" not in text and "!" not in text:
            return text
        if text not in self._expanded:
            if depth > MAX_DEPTH:
                raise MalformedIr(f"aliases are circular, or nest deeper than {MAX_DEPTH}")
            room = _MAX_EXPANSION + len(text)

            def substitute(match: re.Match[str]) -> str:
                nonlocal room
                definition = self._defined.get(match[1])
                if definition is None:
                    return match[0]
                full = self.expand(definition.strip(), depth + 1)
                if (room := room - len(full)) < 0:
                    raise MalformedIr(f"aliases expand to more than {_MAX_EXPANSION} characters in one place")
                return full[4:-1] if full.startswith("loc(") and not text[: match.start()].endswith("= ") else full

            self._expanded[text] = _ALIAS_USE.sub(substitute, text)
        return self._expanded[text]


class _Scope:
    """The names of one region. In a region of several blocks a use may be printed before its definition."""

    def __init__(self, outer: _Scope | None) -> None:
        self.outer = outer
        self.values: dict[tuple[str, int], Value] = {}
        self.awaited: list[tuple[tuple[str, int], Op, int]] = []
        self.blocks: dict[str, Block] = {}

    def find(self, name: tuple[str, int]) -> Value | None:
        return self.values.get(name) or (self.outer.find(name) if self.outer else None)


class _Parser:
    def __init__(self, text: str) -> None:
        self.aliases = Aliases(text)
        without_resources = re.sub(r"^\{-#.*?^#-\}", lambda match: "\n" * match[0].count("\n"), text, flags=re.M | re.S)
        self.text = _ALIAS_DEFINITION.sub("", without_resources)
        self.at = 0

    def fail(self, problem: str) -> MalformedIr:
        return MalformedIr(problem, self.text, self.at)

    def peek(self) -> str:
        self.at = _SPACE.match(self.text, self.at).end()  # type: ignore[union-attr]
        return self.text[self.at : self.at + 1]

    def take(self, token: str) -> bool:
        self.peek()
        found = self.text.startswith(token, self.at)
        self.at += len(token) * found
        return found

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.fail(f"expected {token!r}, found {self.text[self.at : self.at + 30]!r}")

    def match(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        self.peek()
        found = pattern.match(self.text, self.at)
        if not found:
            raise self.fail(f"expected {what}, found {self.text[self.at : self.at + 30]!r}")
        self.at = found.end()
        return found

    def item(self) -> str:
        self.peek()
        start, self.at = self.at, item_end(self.text, self.at)
        if start == self.at:
            raise self.fail("expected a type or an attribute")
        return self.text[start : self.at].strip()

    def enclosed(self, opening: str, closing: str) -> str:
        """The text between a pair of brackets, with aliases expanded."""
        self.expect(opening)
        start = self.at
        while True:
            self.at = item_end(self.text, self.at)
            if not self.text.startswith((",", "\n", " loc("), self.at):
                break
            self.at += 1
        inside = self.text[start : self.at]
        self.expect(closing)
        return self.aliases.expand(inside)

    def module(self) -> Op:
        scope = _Scope(None)
        module = self.op(scope, 0)
        self.close(scope)
        if self.peek() or module.name != "builtin.module" or len(module.regions) != 1:
            raise self.fail("expected exactly one builtin.module")
        module.regions[0] = module.regions[0] or [Block()]
        return module

    def op(self, scope: _Scope, depth: int) -> Op:
        names = self.result_names()
        header = self.match(_NAME, 'an operation in generic form, such as "tt.return"()')
        op = Op(header[1])
        if self.peek() == "[":
            op.successors = [self.block(scope, label) for label in split_items(self.enclosed("[", "]"))]
        if self.take("<"):
            op.properties = self.dictionary()
            self.expect(">")
        if self.take("("):
            while not op.regions or self.take(","):
                op.regions.append(self.region(scope, depth + 1))
            self.expect(")")
        if self.peek() == "{":
            op.attributes = self.dictionary()
        operand_types, result_types = self.signature()
        op.loc = self.location()
        self.connect(op, header[2], operand_types, scope)
        if len(names) != len(result_types):
            raise self.fail(f"{op.name} names {len(names)} results and has types for {len(result_types)}")
        op.results = [self.define(scope, name, Value(type, op)) for name, type in zip(names, result_types)]
        return op

    def result_names(self) -> list[tuple[str, int]]:
        names: list[tuple[str, int]] = []
        more = self.peek() == "%"
        while more:
            result = self.match(_RESULT, "a result")
            names += [(result[1], index) for index in range(int(result[2] or 1))]
            more = result[3] == ","
        return names

    def dictionary(self) -> Attributes:
        return split_fields(self.enclosed("{", "}"))

    def signature(self) -> tuple[list[str], list[str]]:
        self.expect(":")
        operands = split_items(self.enclosed("(", ")"))
        self.expect("->")
        several = self.peek() == "("
        return operands, split_items(self.enclosed("(", ")")) if several else [self.aliases.expand(self.item())]

    def location(self) -> str | None:
        return self.enclosed("(", ")") if self.take("loc") else None

    def connect(self, op: Op, listed: str, types: list[str], scope: _Scope) -> None:
        operands = [_OPERAND.fullmatch(item.strip()) for item in listed.split(",")] if listed.strip() else []
        if len(operands) != len(types):
            raise self.fail(f"{op.name} has {len(operands)} operands and types for {len(types)}")
        for position, (operand, type) in enumerate(zip(operands, types)):
            if operand is None:
                raise self.fail(f"cannot read the operands of {op.name}")
            name = (operand[1], int(operand[2] or 0))
            value = scope.find(name)
            if value is None:
                scope.awaited.append((name, op, position))
            elif value.type != type:
                raise self.fail(f"{operand[0]} is used as another type than it has")
            op.operands.append(value or Value(type))

    def define(self, scope: _Scope, name: tuple[str, int], value: Value) -> Value:
        if scope.values.setdefault(name, value) is not value:
            raise self.fail(f"{name[0]} is defined twice")
        return value

    def block(self, scope: _Scope, label: str) -> Block:
        return scope.blocks.setdefault(label, Block())

    def region(self, outer: _Scope, depth: int) -> list[Block]:
        if depth > MAX_DEPTH:
            raise self.fail(f"regions nest deeper than {MAX_DEPTH}")
        scope = _Scope(outer)
        blocks: list[Block] = []
        self.expect("{")
        while not self.take("}"):
            if self.peek() == "^":
                blocks.append(self.block_header(scope, blocks))
            else:
                blocks = blocks or [Block()]
                blocks[-1].ops.append(self.op(scope, depth))
        if missing := [label for label, block in scope.blocks.items() if block not in blocks]:
            raise self.fail(f"no block {missing[0]}")
        self.close(scope)
        return blocks

    def block_header(self, scope: _Scope, earlier: list[Block]) -> Block:
        label = self.match(_LABEL, "a block label")[0]
        block = self.block(scope, label)
        if block in earlier:
            raise self.fail(f"{label} is defined twice")
        if self.take("(") and not self.take(")"):
            while not block.arguments or self.take(","):
                name = self.match(_OPERAND, "a block argument")[1]
                self.expect(":")
                value = self.define(scope, (name, 0), block.add_argument(self.aliases.expand(self.item())))
                value.loc = self.location()
            self.expect(")")
        self.expect(":")
        return block

    def close(self, scope: _Scope) -> None:
        for name, op, position in scope.awaited:
            if name in scope.values:
                op.operands[position] = scope.values[name]
            elif scope.outer:
                scope.outer.awaited.append((name, op, position))
            else:
                raise MalformedIr(f"{name[0]} is used by {op.name} and never defined")
