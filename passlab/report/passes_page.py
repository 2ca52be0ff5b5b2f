"""A compile as one page: the source, the steps, and each step's IR as a diff.

Each step's text is packed apart, so that the page opens at once and unpacks only what is looked at.
"""

from __future__ import annotations

import base64
import dataclasses
import gzip
import json
import re
from collections.abc import Callable, Iterator
from html import escape
from typing import Any

from passlab.ir.listing import Listing, written_types
from passlab.ir.types import bit_width
from passlab.layout.survey import side_of
from passlab.model.launch import Location, users_line
from passlab.model.metrics import Relocate
from passlab.model.passes import Pipeline
from passlab.ptx.source_map import SourceMap
from passlab.report import pages, steps
from passlab.report.layout_page import Panel, drawing
from passlab.report.steps import Effect
from passlab.report.words import short_path

_BODY = """{outcome}
<main>
<nav aria-label="Steps"><label><input type="checkbox" id="unchanged"> Unchanged passes</label><ol id="steps"></ol></nav>
<section aria-label="Source"><h2>Source</h2><div id="source" class="code" tabindex="0"></div></section>
<section aria-label="IR"><h2 id="step"></h2>
<p id="tools"><label><input type="checkbox" id="whole"> Whole IR</label><output id="linked"></output></p>
<div id="ir" class="code" tabindex="0"></div></section>
</main>
<dialog><form method="dialog"><button>Close</button></form><div id="drawing"></div></dialog>"""
_AROUND = 6  # Lines of source on either side of those that the IR names.
Placed = tuple[str, Location | None]


def page(pipeline: Pipeline, found: list[Effect], read: Callable[[str], list[str]], relocate: Relocate) -> str:
    places: dict[Location, int] = {}
    layouts = _Layouts()

    def packed(effect: Effect) -> str:
        listing = effect.listing
        lines = [(each.text, listing.location(each)) for each in listing.lines] if listing else list(_plain(effect))
        placed = (location and relocate(location) for _, location in lines)
        content = {
            "lines": [text for text, _ in lines],
            "places": [places.setdefault(each, len(places)) if each else -1 for each in placed],
            # As steps from the last, which pack far better than positions.
            "kept": _as_steps(effect.kept, len(lines)) if effect.kept is not None else None,
            "types": layouts.of(listing) if listing else {},
        }
        return base64.b64encode(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), mtime=0)).decode()

    listed: list[dict[str, Any]] = [
        {"name": str(each.stage.step), "words": each.words, "packed": packed(each) if each.words else None}
        for each in found
    ]
    result = pipeline.result
    if result.step:
        listed.append({"name": str(result.step), "words": result.status.value, "failure": result.log or ""})
    guilty = places.setdefault(result.location, len(places)) if result.location else -1
    data = {"steps": listed, "files": list(_files(places, read)), "layouts": layouts.drawings, "guilty": guilty}
    outcome = "".join(f"<p>{escape(line)}</p>" for line in steps.outcome_lines(pipeline))
    assets = ("layout.css", "passes.css", "layout.js", "passes.js")
    return pages.page(steps.title(pipeline), _BODY.format(outcome=outcome), *assets, data=data)


def _as_steps(kept: dict[int, int], length: int) -> list[int]:
    """0 for a line that is new."""
    found, last = [], -1
    for position in range(length):
        found.append(kept[position] - last if position in kept else 0)
        last = kept.get(position, last)
    return found


class _Layouts:
    def __init__(self) -> None:
        self.drawings: list[dict[str, Any]] = []
        self._numbers: dict[object, int | None] = {}

    def of(self, listing: Listing) -> dict[str, int]:
        """For each type as it is written, if its layout can be drawn."""
        numbers = {}
        for written in {each for line in listing.lines if "#" in line.text for each in written_types(line.text)}:
            kind = listing.shaped(written)
            key = kind.shape, bit_width(kind.element), kind.extras
            if key not in self._numbers:
                side = side_of(kind)
                if not side.layout and kind.container != "tensor":
                    side = side_of(dataclasses.replace(kind, shape=kind.shape[1:]))
                    side = dataclasses.replace(side, name=f"each of {kind.shape[0]} buffers; {side.name}")
                self._numbers[key] = len(self.drawings) if side.layout else None
                if side.layout:
                    self.drawings.append(drawing(Panel(side.name, side.layout, side.padding), key[1]))
            if (number := self._numbers[key]) is not None:
                numbers[written] = number
        return dict(sorted(numbers.items()))


def _files(places: dict[Location, int], read: Callable[[str], list[str]]) -> Iterator[dict[str, Any]]:
    """Only the lines near those that are named, since a page gets passed on."""
    for file in dict.fromkeys(each.file for each in places):
        named, text = {each.line: number for each, number in places.items() if each.file == file}, read(file)
        near = {line + step for line in named for step in range(-_AROUND, _AROUND + 1) if 0 < line + step <= len(text)}
        lines = [[line, "".join(text[line - 1 : line]), named.get(line, -1)] for line in sorted(near | named.keys())]
        yield {"name": short_path(file), "lines": lines}


def _plain(effect: Effect) -> Iterator[Placed]:
    return _llvm_ir(effect.stage.text) if effect.stage.step.stage == "llir" else _assembly(effect.stage.text)


def _llvm_ir(text: str) -> Iterator[Placed]:
    nodes = dict(re.findall(r"^!(\d+) = (.*)", text, re.M))

    def field(node: str | None, name: str) -> str | None:
        found = re.search(rf'\b{name}: (?:!|")?([^",)]*)', nodes.get(node or "", ""))
        return found[1] if found else None

    def places(node: str | None) -> Iterator[Location]:
        while node:
            file = field(field(node, "scope"), "file")
            if line := int(field(node, "line") or 0):
                yield Location("/".join(filter(None, (field(file, "directory"), field(file, "filename")))), line)
            node = field(node, "inlinedAt")

    for line in text.splitlines():
        if not line.startswith("!"):
            tag = re.search(r", !dbg !(\d+)", line)
            yield (line.replace(tag[0], ""), users_line(places(tag[1]))) if tag else (line, None)


def _assembly(text: str) -> Iterator[Placed]:
    source, position = SourceMap(text), 0
    for line in re.split(r"\n\s*\.section\s+\.debug", text)[0].splitlines(keepends=True):
        bare = line.strip()
        if bare and not re.match(r"\.loc\b|\$L__(?:tmp|func)|\.Ltmp|// (?:begin|end) inline asm", bare):
            is_instruction = line[0] in "\t " and bare[0] not in "./;"
            yield line.rstrip().expandtabs(4), source.location(position) if is_instruction else None
        position += len(line)
