"""Finds the modules of IR and the compiler's complaints in a log, in one pass and in flat memory.

Launchers and loggers put a prefix before each line, in any format. So none is listed here: whatever stands before the
word `module` is that module's prefix, and its other lines are those with the same one, but for the time.
"""

from __future__ import annotations

import collections
import contextlib
import html
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from passlab.ir.braces import depth_change
from passlab.ir.parser import MAX_BYTES
from passlab.model.files import COLOUR

MOST_MODULES = 64
_CHUNK, _MOST_ALIASES, _MOST_COMPLAINTS, _COMPLAINT_WIDTH = 1 << 20, 4096, 8, 4000
_ESCAPED = re.compile("&(?:lt|gt|quot);")
_REPEATED = re.compile(r" \[repeated \d+x across cluster\].*")  # As Ray adds.
# Dates, times of day, seconds since a start, and the numbers of lines.
_TIME = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d|\b\d\d[-/]\d\d(?= )|\b[DIWE]\d{4}\b"
    r"| *\d+(?::\d\d)+(?:[.,]\d+)?| *\d+\.\d{3,}|\d+\.\d+(?=s\s)|(?<=\ds\s)\d+(?=\s)|^ *\d+(?=\t)"
)
_ANY_TIME = r"(?: *\d+(?:[-/:.,]\d+)*|[DIWE]\d{4})"
_FUNCTION = r'tt\.func (?:public |private )?@|"tt\.func"\(\)'
_START = re.compile(rf'(?<![\w.<])(?:module (?:attributes )?\{{(?=$|"|\w+\.)|"builtin\.module"\(\) |{_FUNCTION})')
_ALIAS = re.compile(r"(?<![\w<])([#!][A-Za-z_][\w$]*) = [#!\w].*")
_BODY = re.compile(
    r'\s*(?:%[\w$.-]|\}|\^bb\d|"\w+\.[\w.]+"\(|[a-z_]+(?:\.\w+)+(?: (?!=)|$|\(%)|default \{|partition\d+\()'
)
_PIPELINE = re.compile(r'pipeline: \\?"((?:builtin\.module|any)\((?:.*\)(?=\\?")|(?P<cut>.*)))')
_DUMP = re.compile(r"// -----// IR Dump Before (?:\S+ \(([\w-]+)\)|\S+: ([\w-]+(?:\{.*\})?))")
_FAILED_DUMP = re.compile(r"// -----// IR Dump After \S+ Failed")
_COMPLAINT = re.compile(
    r"Assertion [`'].*' failed|LLVM ERROR: .*|UNREACHABLE executed.*|ptxas\S* .*(?:error|fatal) *: .*"
    r"|(?<=\d: error: )(?!Failures have been).*|(?<=\): error: )(?!Failures have been).*"
    r"|Triton Error \[CUDA\]: .*|OutOfResources: .*|CompilationError: .*|IndexError: map::at"
    r"|Fatal Python error: Segmentation fault"
)
_FAILED_RUN = re.compile(r"Pipeline failed while executing \[`(\w+)`|PassManager::run failed")
# A chunk with none of these is passed over unread.
_SIGNS = (
    *("module {", "module attributes", "builtin.module", "tt.func", "= #", "= !", "IR Dump", "Assertion `"),
    *("Assertion '", "LLVM ERROR", "UNREACHABLE", "ptxas", "error: ", "Triton Error", "OutOfResources", "map::at"),
    *("CompilationError", "Fatal Python error", "Pipeline failed", "PassManager::run"),
)


class Line(NamedTuple):
    number: int
    text: str


@dataclass
class LoggedModule:
    prefix: str
    lines: list[Line]  # With no prefix; its aliases come first.
    complaint: str | None  # The last before it.
    before_pass: str | None  # In a dump of each pass's input.
    pipeline: Line | None = None  # In a reproducer.
    pipeline_is_cut: bool = False  # It then has only its first passes.
    is_output: bool = False  # Of a pass, as a dump shows where that fails.
    depth: int = 0
    size: int = 0

    @property
    def text(self) -> str:
        return "".join(line.text + "\n" for line in self.lines)


@dataclass
class Scan:
    """What was found, apart from whole modules."""

    cut_off: collections.deque[Line] = field(default_factory=lambda: collections.deque(maxlen=MOST_MODULES))
    lone_pipeline: int | None = None  # The line of one whose module is not there.
    complaints: dict[str, int] = field(default_factory=dict)  # The first few, each with its line.
    failed_run: Line | None = None  # The first line that tells of a failed pipeline, and not of the cause.
    failed_pass: str | None = None  # The first that such a line names, by its class.
    has_inductors_code: bool = False


class Scanner:
    def __init__(self) -> None:
        self.found = Scan()
        self._open: dict[str, tuple[re.Pattern[str], LoggedModule]] = {}
        self._closed: dict[str, LoggedModule] = {}  # A pipeline may yet follow.
        self._aliases: collections.deque[tuple[str, str, Line]] = collections.deque(maxlen=_MOST_ALIASES)
        self._complaint: str | None = None
        self._pass: str | None = None
        self._output_follows = False

    def modules(self, file: IO[str]) -> Iterator[LoggedModule]:
        """The whole ones. Those with one prefix come in their order."""
        number = 1
        while chunk := file.read(_CHUNK) + file.readline(_CHUNK):
            if self._open or any(sign in chunk for sign in _SIGNS):
                for line in _lines(chunk, number):
                    yield from self._read(line)
            self.found.has_inductors_code |= "@triton_heuristics." in chunk
            number += chunk.count("\n")
        yield from self._closed.values()
        for prefix in list(self._open):
            self._give_up(prefix)

    def _read(self, line: Line) -> Iterable[LoggedModule]:
        start = _START.search(line.text)
        if start and "see current op" not in line.text and not self._is_first_function(line, start):
            is_function = "func" in start[0]
            if not (is_function and self._continue(line)):
                return self._begin(
                    _pattern_of(line.text[: start.start()]), Line(line.number, line.text[start.start() :])
                )
        elif self._open and self._continue(line):
            pass
        elif pipeline := _PIPELINE.search(line.text):
            return self._end_with(line, pipeline)
        elif dump := _DUMP.search(line.text):
            self._pass = dump[1] or dump[2]
        elif _FAILED_DUMP.search(line.text):
            self._output_follows = True
        elif complaint := _COMPLAINT.search(line.text):
            self._complaint = complaint[0][:_COMPLAINT_WIDTH].strip()
            if len(self.found.complaints) < _MOST_COMPLAINTS:
                self.found.complaints.setdefault(self._complaint, line.number)
        elif failed := _FAILED_RUN.search(line.text):
            self.found.failed_run = self.found.failed_run or Line(line.number, failed[0] + "]" * bool(failed[1]))
            self.found.failed_pass = self.found.failed_pass or failed[1]
        elif (alias := _ALIAS.search(line.text)) and not alias[1].startswith("#loc"):
            self._aliases.append((_pattern_of(line.text[: alias.start()]), alias[1], Line(line.number, alias[0])))
        return ()

    def _is_first_function(self, line: Line, start: re.Match[str]) -> bool:
        """A module's first line may follow other output, or be the only one with a logger's prefix. The next tells."""
        prefix = _pattern_of(line.text[: start.start()])
        if "func" not in start[0] or prefix in self._open:
            return False
        for earlier, (_, module) in self._open.items():
            if module.size == 0 and module.lines[-1].text.startswith(("module", '"builtin')) and _has(earlier, prefix):
                module.prefix = prefix
                del self._open[earlier]
                self._open[prefix] = re.compile(prefix), module
                return True
        return False

    def _begin(self, prefix: str, line: Line) -> list[LoggedModule]:
        if prefix in self._open or len(self._open) >= MOST_MODULES:
            self._give_up(prefix if prefix in self._open else next(iter(self._open)))
        ours = sorted(
            (each for each in self._aliases if _are_akin(each[0], prefix)), key=lambda each: each[0] == prefix
        )
        aliases = sorted({name: definition for _, name, definition in ours}.values())
        self._aliases = collections.deque((each for each in self._aliases if each[0] != prefix), _MOST_ALIASES)
        module = LoggedModule(prefix, [*aliases, line], self._complaint, self._pass, depth=depth_change(line.text))
        module.is_output, self._output_follows = self._output_follows, False
        self._open[prefix], self._pass = (re.compile(prefix), module), None
        ended = [each for each in self._closed if each == prefix] or list(self._closed)[:-MOST_MODULES]
        return [self._closed.pop(each) for each in ended]

    def _continue(self, line: Line) -> bool:
        """Gives a line of IR to the open module with the longest prefix that fits."""
        for prefix in sorted(self._open, key=len, reverse=True):
            pattern, module = self._open[prefix]
            if (match := pattern.match(line.text)) and _BODY.match(body := line.text[match.end() :]):
                body = body.strip()
                module.lines.append(Line(line.number, "  " * (module.depth - body.startswith("}")) + body))
                module.depth, module.size = module.depth + depth_change(body), module.size + len(body)
                if module.size > MAX_BYTES // len(self._open):
                    self._give_up(prefix)
                elif module.depth <= 0:
                    self._closed[prefix] = self._open.pop(prefix)[1]
                return True
        return False

    def _end_with(self, line: Line, pipeline: re.Match[str]) -> list[LoggedModule]:
        prefix = _pattern_of(line.text[: pipeline.start()])
        if prefix in self._open:
            self._give_up(prefix)
        elif module := self._closed.pop(prefix, None):
            module.pipeline_is_cut, self._complaint = pipeline["cut"] is not None, None
            text = f"any({pipeline['cut'].rpartition(', ')[0]})" if module.pipeline_is_cut else pipeline[1]
            module.pipeline = Line(line.number, text)
            return [module]
        else:
            self.found.lone_pipeline = line.number
        return []

    def _give_up(self, prefix: str) -> None:
        self.found.cut_off.append(self._open.pop(prefix)[1].lines[-1])


def _lines(chunk: str, first: int) -> Iterator[Line]:
    """A carriage return, as progress bars write, and a line in a JSON record do not count in the numbering."""
    for number, line in enumerate(chunk.split("\n"), first):
        for text in re.split("[\r\n]", _message_of(line)):
            if text := _REPEATED.sub("", COLOUR.sub("", text)).replace("\xa0", " ").rstrip():
                yield Line(number, text)


def _message_of(line: str) -> str:
    """Docker and structured loggers write a JSON record for each, and JUnit's XML escapes it."""
    if _ESCAPED.search(line):
        return html.unescape(line)
    if line.startswith('{"'):
        with contextlib.suppress(ValueError, RecursionError):
            record = json.loads(line)
            return next((record[key] for key in ("log", "message", "msg") if isinstance(record.get(key), str)), line)
    return line


def _pattern_of(prefix: str) -> str:
    pieces = _TIME.split(prefix[:400])
    return _ANY_TIME.join(map(re.escape, [*pieces[:-1], pieces[-1].rstrip()]))


def _has(longer: str, shorter: str) -> bool:
    return longer.startswith(shorter) or longer.endswith(shorter)


def _are_akin(one: str, other: str) -> bool:
    return _has(one, other) or _has(other, one)
