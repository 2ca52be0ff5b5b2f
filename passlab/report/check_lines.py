"""FileCheck lines for what a pass changed.

Each changed run of lines is checked whole, between the kept lines on either side. So what was removed is checked too.
"""

from __future__ import annotations

import collections
import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from passlab.ir.changes import is_alias, kept_lines
from passlab.ir.listing import Line, Listing
from passlab.ir.scan import STRING

_TOKEN = re.compile(rf"({STRING})|(%[\w$.-]+|\^\w+|#[A-Za-z_]\w*(?![\w.<]))")
_COMMENT = re.compile(r'\s+// [^"]*$')
_ANY_NAME = {"%": "[^ ]+", "^": "[^ ]+", "#": ".*"}


def check_lines(before: Listing, after: Listing) -> list[str]:
    """Empty if the pass changed nothing."""
    chosen = _chosen(before, after)
    aliases = {line.text.partition(" = ")[0]: line.text for line in after.lines if is_alias(line)}
    texts = [after.lines[position].text for position in chosen]
    used = _aliases_used(texts, aliases)
    variables = _Variables(texts, used)
    checks = [f"CHECK-DAG: {variables.pattern(aliases[name])}" for name in used]
    for position in chosen:
        line = after.lines[position]
        follows = position - 1 in chosen
        if _is_function(line) and not follows:
            label, rest = re.split(r"(?=\()", line.text.strip(), maxsplit=1)
            checks += [
                f"CHECK-LABEL: {_literal(label)}(",
                f"CHECK-SAME: {variables.pattern(rest[1:], defines_all=True)}",
            ]
        else:
            checks.append(f"CHECK{'-NEXT' * follows}: {variables.pattern(line.text.strip(), _is_function(line))}")
    return checks


def _is_function(line: Line) -> bool:
    return line.op in ("tt.func", "llvm.func") and "(" in line.text


def _chosen(before: Listing, after: Listing) -> dict[int, None]:
    kept = kept_lines(before, after)
    old, new = ([at for at, line in enumerate(side.lines) if not is_alias(line)] for side in (before, after))
    successors = dict(itertools.pairwise(old))
    chosen = {at for at in new[:1] if at not in kept}
    for first, second in itertools.pairwise(new):
        if first not in kept or second not in kept or successors.get(kept[first]) != kept[second]:
            chosen |= {first, second}
    chosen |= {
        max((at for at in new[: new.index(each) + 1] if _is_function(after.lines[at])), default=each)
        for each in _starts(chosen)
    }
    # FileCheck takes the first line that fits, so a run must begin before any line that looks like its first.
    for start in _starts(chosen):
        floor = max((at + 1 for at in chosen if at < start), default=new[0])
        while alike := [
            at for at in range(floor, start) if _fitting(after.lines[start].text).search(after.lines[at].text)
        ]:
            chosen.update(range(alike[0], start))
            start = alike[0]
    return dict.fromkeys(sorted(chosen))


@functools.lru_cache(maxsize=1)
def _fitting(text: str) -> re.Pattern[str]:
    """All that a line's check might match."""
    text, pieces, at = _COMMENT.sub("", text.strip()), [], 0
    for found in (each for each in _TOKEN.finditer(text) if each[2]):
        pieces += [re.escape(text[at : found.start() + 1]), _ANY_NAME[found[2][0]]]
        at = found.end()
    return re.compile("".join([*pieces, re.escape(text[at:])]))


def _starts(chosen: set[int]) -> list[int]:
    return [at for at in sorted(chosen) if at - 1 not in chosen]


def _names(text: str) -> Iterator[str]:
    return (found[2] for found in _TOKEN.finditer(text) if found[2])


def _aliases_used(texts: Sequence[str], aliases: dict[str, str]) -> list[str]:
    used = {name for text in texts for name in _names(text) if name in aliases}
    for name in reversed(aliases):  # An alias is printed after those that it uses.
        if name in used:
            used.update(each for each in _names(aliases[name]) if each in aliases)
    return [name for name in aliases if name in used]


def _literal(text: str) -> str:
    """FileCheck reads two opening brackets or braces as its own."""
    return re.sub(r"\{(?=\{)|\[(?=\[)", lambda found: "{{\\" + found[0] + "}}", text)


class _Variables:
    """A value gets one where it is first met, if it is met again. One of another scope may take its name over."""

    def __init__(self, texts: Sequence[str], aliases: Sequence[str]) -> None:
        met = collections.Counter(name for text in texts for name in _names(text))
        self.wanted = {*aliases, *(name for name, times in met.items() if times > 1 and name[0] != "#")}
        self.bound: dict[str, str] = {}

    def pattern(self, text: str, defines_all: bool = False) -> str:
        if defines_all:
            self.bound = {name: variable for name, variable in self.bound.items() if name[0] == "#"}
        text = _COMMENT.sub("", text)
        results = text.partition(" = ")[0] if text.startswith("%") else ""
        pieces, at = [], 0
        for found in _TOKEN.finditer(text):
            if name := found[2]:
                is_new = found.start() < len(results) or re.match(r" = |: \S", text[found.end() :]) is not None
                pieces += [_literal(text[at : found.start()]), self._use(name, is_new and name[0] == "%")]
                at = found.end()
        return "".join([*pieces, _literal(text[at:])])

    def _use(self, name: str, is_defined_here: bool) -> str:
        sigil = name[0]
        if name not in self.wanted:
            return name if sigil == "#" else sigil + "{{" + _ANY_NAME[sigil] + "}}"
        if name in self.bound and not is_defined_here:
            return f"{sigil}[[{self.bound[name]}]]"
        if name not in self.bound:
            word = re.sub(r"\W", "_", name[1:]).upper()
            word = "$" * (sigil == "#") + ("V" * word[0].isdigit()) + word
            while word in self.bound.values():
                word += "_"
            self.bound[name] = word
        return f"{sigil}[[{self.bound[name]}:{_ANY_NAME[sigil]}]]"
