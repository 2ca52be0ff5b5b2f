"""Parses a PTX module, as LLVM and the inline assembly in it write one."""

from __future__ import annotations

import dataclasses
import math
import re
from dataclasses import dataclass, field

from passlab.model.launch import Location, users_line
from passlab.ptx.operands import parse_operand, parse_operands
from passlab.ptx.source_map import without_inner_locs
from passlab.ptx.syntax import FloatBits, Function, Instruction, Module, Negated, Variable

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|("[^"\n]*")', re.S)
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"(.*?)"(?:\s+"(.*)")?', re.M)
_STATEMENT = re.compile(
    r"""[\s;]*(?:
        \.loc\s+(?P<loc>[^\n]*)
      | (?P<label>[\w$%]+)\s*:(?!:)(?:\s*\.branchtargets(?P<targets>[^;]*);)?
      | (?P<instruction>(?:@\s*(?P<guard>!?\s*[\w$%]+)\s*)?(?P<name>[a-z][\w.:]*)(?P<operands>[^;]*));
      | (?P<open>\{)
      | (?P<close>\})
      | \.version\s+(?P<version>\d+\.\d+)
      | (?P<passed_over>\.(?:target|address_size|file)\s[^\n]*|\.section\s[^}]*\}|\.pragma[^;]*;)
      | (?:\.(?:visible|extern|weak)\s+)*\.(?:entry|func)\b(?P<header>[^{;]*)(?P<header_end>[{;])
      | (?P<declaration>\.[^;]*);
      | (?P<end>\Z)
    )""",
    re.X,
)
_HEADER = re.compile(r"\s*(?:\(([^)]*)\))?\s*([\w$%]+)\s*(?:\(([^)]*)\))?")
_SPACE = re.compile(r"\.(reg|param|shared|local|const|global)\b")
_TYPE = re.compile(r"\.(?:pred|(?:[busf]|bf)(\d+)(x2)?)\b")
_DIRECTIVES = re.compile(r"(?:\s*\.(?:align\s+\d+|\w+))*")


class MalformedPtx(Exception):
    pass


@dataclass
class _Scope:
    start: int  # Its first instruction.
    names: dict[str, str] = field(default_factory=dict)  # What it declares, and the unique name of each.


def parse(text: str) -> Module:
    return _Parser(text).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        self.files = {number: "/".join(filter(None, parts)) for number, *parts in _FILE.findall(text)}
        text = without_inner_locs(text)
        self.text = _COMMENT_OR_STRING.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
        self.module = Module()
        self.function: Function | None = None
        self.scopes: list[_Scope] = []
        self.location: Location | None = None
        self._callers: dict[tuple[str, ...], Location | None] = {}  # The user's line behind each inlined place.
        self._inner_names = 0

    def parse(self) -> Module:
        position, line, counted = 0, 1, 0
        while found := _STATEMENT.match(self.text, position):
            position = found.end()
            if found["instruction"] and self.function:
                line += self.text.count("\n", counted, counted := found.start("instruction"))
                self._instruction(self.function, found, line)
            elif found["end"] is not None and not self.scopes:
                return self.module
            elif not self._directive(found):
                break
        raise MalformedPtx(f"cannot read line {self.text.count(chr(10), 0, position) + 1}")

    def _instruction(self, function: Function, found: re.Match[str], line: int) -> None:
        guard = parse_operand(found["guard"]) if found["guard"] else None
        if not (guard is None or isinstance(guard, (str, Negated))):
            raise MalformedPtx(f"cannot read line {line}")
        operands = parse_operands(found["operands"])
        function.instructions.append(Instruction(found["name"], operands, guard, line, self.location))

    def _directive(self, found: re.Match[str]) -> bool:
        """False if it cannot stand here."""
        function = self.function
        if found["loc"]:
            self._locate(found["loc"])
        elif found["declaration"]:
            self._declaration(found["declaration"])
        elif found["version"]:
            self.module.version = tuple(map(int, found["version"].split(".")))
        elif found["header_end"] == "{":
            self._begin_function(found["header"])
        elif function and found["targets"]:
            function.branch_tables[found["label"]] = tuple(each.strip() for each in found["targets"].split(","))
        elif function and found["label"]:
            function.labels[self._declare(found["label"])] = len(function.instructions)
        elif function and found["open"]:
            self.scopes.append(_Scope(len(function.instructions)))
        elif function and found["close"]:
            self._close_scope(function)
        else:
            return bool(found["passed_over"] or found["header_end"])
        return True

    def _locate(self, text: str) -> None:
        """Code from Triton's own files counts as the line that it was inlined at, or else as the last user's line."""
        own, _, inlined_at = text.partition("inlined_at")
        place = tuple(re.findall(r"\d+", own)[:3])
        written = Location(self.files.get(place[0], ""), int(place[1])) if place[1:] and place[1] != "0" else None
        found = self._callers[place] = users_line([written, self._callers.get(tuple(inlined_at.split()))])
        self.location = found or self.location

    def _begin_function(self, header: str) -> None:
        found = _HEADER.match(header)
        if found is None:
            raise MalformedPtx(f"cannot read the function {header.strip()[:60]}")
        results, parameters = (
            [_variable(each) for each in (found[at] or "").split(",") if each.strip()] for at in (1, 3)
        )
        self.function = self.module.functions[found[2]] = Function(found[2], parameters, results)
        self.scopes = [_Scope(0)]

    def _close_scope(self, function: Function) -> None:
        scope = self.scopes.pop()
        if scope.names:
            function.instructions[scope.start :] = [
                each.renamed(scope.names) for each in function.instructions[scope.start :]
            ]
        if not self.scopes:
            self.function = None

    def _declare(self, name: str) -> str:
        if len(self.scopes) < 2:
            return name
        self._inner_names += 1
        return self.scopes[-1].names.setdefault(name, f"{name}#{self._inner_names}")

    def _declaration(self, text: str) -> None:
        if self.function and text.startswith(".reg"):
            directives, names = _split(text)
            for name, count in re.findall(r"([\w$%]+)\s*(?:<(\d+)>)?", names):
                numbered = [f"{name}{number}" for number in range(int(count))] if count else [name]
                self.function.registers.update(dict.fromkeys(map(self._declare, numbered), _bits(directives)))
        else:
            variable = _variable(text)
            owner = self.function or self.module
            owner.variables.append(dataclasses.replace(variable, name=self._declare(variable.name)))


def _split(declaration: str) -> tuple[str, str]:
    """Its directives, and what follows them."""
    found = _DIRECTIVES.match(declaration)
    assert found
    return found[0], declaration[found.end() :]


def _bits(directives: str) -> int:
    found = _TYPE.search(directives)
    if found is None or re.search(r"\.v\d", directives):
        raise MalformedPtx(f"cannot read the type in {directives.strip()}")
    return int(found[1] or 1) * (2 if found[2] else 1)


def _variable(text: str) -> Variable:
    directives, rest = _split(text)
    declarator, _, initialiser = rest.partition("=")
    space, name = _SPACE.search(directives), re.fullmatch(r"\s*([\w$%]+)\s*((?:\[\d*\]\s*)*)", declarator)
    if space is None or name is None:
        raise MalformedPtx(f"cannot read the declaration {text.strip()[:60]}")
    size = max(_bits(directives) // 8, 1)
    initial = _initial(initialiser, size)
    count = math.prod(int(each or 0) for each in re.findall(r"\[(\d*)\]", name[2]))
    stated = re.search(r"\.align\s+(\d+)", directives.partition(".ptr")[0])  # After `.ptr` it is the pointee's.
    return Variable(name[1], space[1], size * count or len(initial or b""), int(stated[1]) if stated else size, initial)


def _initial(initialiser: str, size: int) -> bytes | None:
    values = [each.bits if isinstance(each, FloatBits) else each for each in parse_operands(initialiser.strip(" \n{}"))]
    numbers = [each for each in values if isinstance(each, int)]
    if len(numbers) < len(values):
        return None
    return b"".join((number % 256**size).to_bytes(size, "little") for number in numbers)
