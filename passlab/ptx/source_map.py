"""The source line of any place in PTX, with no parsing. amdgcn has the same directives."""

from __future__ import annotations

import re
from collections.abc import Iterator

from passlab.model.launch import Location, users_line

_FILE = re.compile(r'\.file\s+(\d+)\s+"(.*?)"(?:[ \t]+"(.*?)")?')
_LOC = re.compile(r"\.loc\s+(\d+) (\d+) \d+(?:.*inlined_at (\d+) (\d+))?")
_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.S)


def without_inner_locs(text: str) -> str:
    """LLVM numbers the lines of inline assembly as if they followed the op's own in its file. The length is kept."""
    return _INLINE_ASSEMBLY.sub(lambda block: block[0].replace(".loc\t", "//oc\t").replace(".loc ", "//oc "), text)


class SourceMap:
    """It is asked about places in their order."""

    def __init__(self, text: str) -> None:
        self.text = without_inner_locs(text)
        self.files = {number: "/".join(filter(None, parts)) for number, *parts in _FILE.findall(text)}
        self._searched = 0
        self._last: Location | None = None

    def location(self, at: int) -> Location | None:
        """The last line of the user's that is named before it."""
        position = at
        while (position := self.text.rfind(".loc", self._searched, position)) >= 0:
            if (found := _LOC.match(self.text, position)) and (named := users_line(self._places(found))):
                self._last = named
                break
        self._searched = at
        return self._last

    def _places(self, loc: re.Match[str]) -> Iterator[Location]:
        pairs = (loc.group(1, 2), loc.group(3, 4))
        return (Location(self.files.get(file, ""), int(line)) for file, line in pairs if line and line != "0")
