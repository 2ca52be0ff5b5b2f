"""Reads the cause of a failure out of what the compiler printed."""

from __future__ import annotations

import dataclasses
import re
from dataclasses import dataclass

from passlab.ir.tree import unescape
from passlab.model.launch import Location, users_line
from passlab.model.problems import CompileProblem, EndedSilently, Quoted, Unexplained

_GENERIC = "Failures have been detected while processing an MLIR pass pipeline"
_DIAGNOSTIC = re.compile(r"^(?P<where>.*?)(?:: |^)(?P<kind>error|warning|remark|note): (?P<text>.*)$", re.M)
_CRASHES = (
    r"Assertion [`'].*' failed\.",
    r"LLVM ERROR: .*",
    r".*\nUNREACHABLE executed(?= at|!)",
    r"terminate called after throwing .*(?:\n +what\(\):.*)?",
    r"(?:free|malloc|double free|corrupted|munmap_chunk)[^\n]*(?:invalid|corrupt|size)[^\n]*",
)
_OUT_OF_MEMORY = r"bad_alloc|out of memory|MemoryError|Memory allocation failure"
_LOG_LINES, _LINE_WIDTH, _HEADLINE_WIDTH = 40, 600, 500


@dataclass(frozen=True)
class Diagnostic:
    kind: str
    text: str
    location: Location | None

    @property
    def line(self) -> int | None:
        return self.location.line if self.location else None


@dataclass(frozen=True)
class Cause:
    problem: CompileProblem
    location: Location | None = None
    crashed: bool = True  # False where the compiler only declined, with a diagnostic.


def diagnostics(log: str) -> list[Diagnostic]:
    found = _DIAGNOSTIC.finditer(log)
    return [Diagnostic(match["kind"], match["text"].strip(), _location(match["where"])) for match in found]


def with_further_lines(log: str) -> list[Diagnostic]:
    """A message may go on for several lines, until the source is quoted."""
    found = list(_DIAGNOSTIC.finditer(log))
    ends = [each.start() for each in found[1:]] + [len(log)]
    texts = (re.sub(r"\n.*\n *\^[\s\S]*", "", log[match.start("text") : end]) for match, end in zip(found, ends))
    return [dataclasses.replace(each, text=text.strip()) for each, text in zip(diagnostics(log), texts)]


def is_boilerplate(diagnostic: Diagnostic) -> bool:
    """What the wheels add to a diagnostic, and triton-opt does not."""
    return diagnostic.text.startswith((_GENERIC, "Pipeline failed while", "A signal was caught", "see current op"))


def _location(where: str) -> Location | None:
    """Reads `file:1:2`, and `loc("file":1:2)` with any names or call sites around it."""
    if quoted := re.search(r'"((?:[^"\\]|\\.)*)":(\d+):\d+', where):
        return Location(unescape(quoted[1]), int(quoted[2]))
    plain = re.fullmatch(r"(.+?):(\d+):\d+", where)
    return Location(plain[1], int(plain[2])) if plain and plain[2] != "0" else None


def read_cause(log: str, ending: str, exception: str = "") -> Cause:
    """`log` is the failing step's standard error; `exception` is what Python raised, if it got that far."""
    reported = diagnostics(log)
    errors = [each for each in reported if each.kind == "error"]
    specific = [each for each in errors if not is_boilerplate(each)]
    chain = [each for each in reported if each in specific[:1] or (specific and each.text == "called from")]
    location = users_line(each.location for each in chain)
    if re.search(_OUT_OF_MEMORY, exception) or re.search(rf"^(?!.*\bloc\().*(?:{_OUT_OF_MEMORY})", log, re.M):
        return Cause(Unexplained.OUT_OF_MEMORY)
    if ptxas := re.search(r"ptxas.*?(error|fatal) *: (.*)", exception):
        return Cause(Quoted(f"ptxas {ptxas[1]}: {' '.join(ptxas[2].split())}"))
    for pattern in _CRASHES:
        if crash := re.search(pattern, log):
            return Cause(Quoted(" ".join(crash[0].split())), location)
    if specific and ending.startswith("exit"):  # As LLVM ends after an error of its own.
        return Cause(Quoted(specific[0].text), location)
    if ending != "exception":
        return Cause(EndedSilently(ending), location)
    if specific:
        return Cause(Quoted(specific[0].text), location, crashed=False)
    if errors:
        return Cause(Unexplained.PASS_CRASHED)
    lines = exception.strip().splitlines()
    return Cause(Quoted(lines[0][:_HEADLINE_WIDTH]) if lines else EndedSilently(ending), crashed=False)


def ptx_location(ptx: str, exception: str) -> Location | None:
    """The source line of the instruction that ptxas objects to."""
    blamed = re.search(r"ptxas\S* .*?, line (\d+);", exception)
    before = "\n".join(ptx.splitlines()[: int(blamed[1])]) if blamed else ""
    # Within inline assembly, newer LLVM adds each instruction's place in that text to its source line.
    before = re.sub(r"// begin inline asm.*?(?:// end inline asm|\Z)", "", before, flags=re.S)
    for number, line in reversed(re.findall(r"^\s*\.loc\s+(\d+) (\d+)", before, re.M)):
        file = re.search(rf'^\s*\.file\s+{number} "(.*?)"(?: "(.*)")?', ptx, re.M)
        if file and line != "0" and users_line([Location("/".join(filter(None, file.groups())), 1)]):
            path = "/".join(filter(None, file.groups())).encode()
            path = re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), path)
            return Location(path.decode(errors="replace"), int(line))
    return None


def shorten(log: str) -> str:
    """Drops the copy of the whole module that newer releases print with each failure."""
    log = re.sub(r"^(?:#\w+ = |module (?:attributes|\{)|\"builtin\.module\").*?^#-\}\n?", "", log, flags=re.M | re.S)
    lines = [line[:_LINE_WIDTH] for line in log.strip().splitlines()]
    if len(lines) > _LOG_LINES:
        lines[_LOG_LINES // 2 : -_LOG_LINES // 2] = ["[...]"]
    return "\n".join(lines)
