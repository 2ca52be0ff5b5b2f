"""IR as a release prints it, line by line. This is cheap enough for every cell and every pass, as parsing is not."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from passlab.ir.parser import Aliases
from passlab.ir.scan import item_end
from passlab.ir.text import without_locations
from passlab.ir.tree import Op
from passlab.ir.types import Shaped, shaped
from passlab.model.launch import Location, users_line

VALUE = re.compile(r"%[\w$.-]+")
_OP = re.compile(r'( *)(?:(%[^=]*)= )?(?:"?([a-z_]\w*\.[\w.]+))?')
_SHAPED = re.compile(r"(?:tensor|!\w+\.memdesc|(?<=[ (]))<\d+x")  # An op may leave out the name of a memdesc.


@dataclass(slots=True)
class Line:
    text: str  # With no locations.
    depth: int
    op: str  # With today's spelling of its dialect. Empty on a line that starts none.
    results: str
    loc: str


@functools.cache
def _kind(name: str | None) -> str:
    return Op(name).kind if name else ""


class Listing:
    """It also takes a module that has failed verification, which prints in generic form."""

    def __init__(self, text: str) -> None:
        self.aliases = Aliases(text)
        self.lines: list[Line] = []
        self._locations: dict[str, Location | None] = {}
        unclosed: dict[int, Line] = {}  # An op with regions has its location after them.
        for written in text.splitlines():
            if not written or written.startswith("#loc"):
                continue
            code, found, loc = written.rpartition(" loc(") if written[-1] == ")" else (written, "", "")
            code, loc = (code, loc[:-1]) if found else (written, "")
            start = _OP.match(code)
            assert start
            bare = without_locations(code) if " loc(" in code else code
            line = Line(bare, len(start[1]), _kind(start[3]), start[2] or "", loc)
            self.lines.append(line)
            if line.op and not loc:
                unclosed[line.depth] = line
            elif loc and not line.op and line.depth in unclosed:
                unclosed.pop(line.depth).loc = loc

    @property
    def text(self) -> str:
        return "".join(f"{line.text}\n" for line in self.lines)

    def location(self, line: Line) -> Location | None:
        if line.loc not in self._locations:
            self._locations[line.loc] = users_line(Op("", loc=self.aliases.expand(line.loc)).locations)
        return self._locations[line.loc]

    def ops(self, *names: str) -> list[Line]:
        return [line for line in self.lines if line.op in names]

    def types(self, line: Line) -> list[Shaped]:
        """Its tensors and buffers, in the order in which they are written."""
        return [self.shaped(each) for each in written_types(line.text)]

    def shaped(self, written: str) -> Shaped:
        return shaped("!ttg.memdesc" * written.startswith("<") + self.aliases.expand(written))

    def body(self, position: int) -> Iterator[Line]:
        """The lines of the first region of the op at that position."""
        for line in self.lines[position + 1 :]:
            if line.depth <= self.lines[position].depth:
                return
            yield line


def written_types(text: str) -> Iterator[str]:
    end = 0
    while found := _SHAPED.search(text, end):
        end = found.end()
        while text[(end := item_end(text, end))] == ",":
            end += 1
        end += 1
        yield text[found.start() : end]
