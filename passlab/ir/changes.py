"""What a pass changed, line by line. Values and aliases are numbered anew after every pass, and that is no change."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rapidfuzz.distance import Levenshtein

from passlab.ir.listing import VALUE, Line, Listing

_NUMBERED = re.compile(r"[%^][\w$.-]+")
_ALIAS = re.compile(r"[#!][\w$]+ = ")


def kept_lines(before: Listing, after: Listing) -> dict[int, int]:
    """For the position of each line of `after` that is as it was, its position in `before`."""
    numbers: dict[str, int] = {}
    old, new = ([numbers.setdefault(_key(side, line), len(numbers)) for line in side.lines] for side in (before, after))
    blocks = Levenshtein.editops(old, new).as_matching_blocks()
    alike = {block.b + step: block.a + step for block in blocks for step in range(block.size)}
    return dict(_with_the_same_operands(before.lines, after.lines, alike))


def is_alias(line: Line) -> bool:
    return _ALIAS.match(line.text) is not None


def _key(listing: Listing, line: Line) -> str:
    text = line.text.partition(" = ")[2] if is_alias(line) else _NUMBERED.sub("%", line.text)
    return listing.aliases.expand(text)


def _with_the_same_operands(old: list[Line], new: list[Line], alike: dict[int, int]) -> Iterator[tuple[int, int]]:
    """An operand differs if a kept line defines it, and not the one that defined the earlier operand."""
    earlier_names: dict[str, str] = {}
    for position, line in enumerate(new):
        if position not in alike:
            for name in VALUE.findall(line.text if line.text.endswith(("{", ":")) else line.results):
                if _defines(line, name):
                    earlier_names.pop(name, None)
            continue
        pairs = list(zip(VALUE.findall(line.text), VALUE.findall(old[alike[position]].text)))
        earlier_names.update((name, earlier) for name, earlier in pairs if _defines(line, name))
        if all(earlier_names.get(name, earlier) == earlier for name, earlier in pairs):
            yield position, alike[position]


def _defines(line: Line, name: str) -> bool:
    """As a result, a block's argument, or a value that a loop carries."""
    return name in VALUE.findall(line.results) or f"{name}: " in line.text or f"{name} = " in line.text
