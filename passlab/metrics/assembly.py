"""The figures that only PTX or amdgcn shows."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator

from passlab.model.launch import Location
from passlab.model.metrics import Barriers, GlobalAccess
from passlab.model.target import Target
from passlab.ptx.source_map import SourceMap

_PTX = re.compile(
    r"(?:ld|st)(?:\.[\w:]+)*?\.global[\w.:]*|cp\.async\.(?:bulk|c[ag])[^;]*|cp\.reduce\.async[^;]*"
    r"|bar(?:rier)?(?:\.cta)?\.(?:sync|red)|barrier\.cluster\.wait"
)
_AMDGCN = re.compile(r"\t(?:(?:global|buffer|flat)_(?:load|store)_\w+.*|s_barrier(?:_wait)?\b)")
_AMD_BITS = {"byte": 8, "short": 16, "dword": 32}


class Assembly:
    def __init__(self, text: str, arch: Target) -> None:
        self.text = text
        source = SourceMap(text)
        self._accesses: collections.Counter[tuple[Location | None, str, int | None]] = collections.Counter()
        self._barriers: collections.Counter[Location | None] = collections.Counter()
        for found in (_AMDGCN if arch.is_amd else _PTX).finditer(text):
            instruction = found[0].strip()
            if self._is_in_a_name_or_comment(found.start()) and not arch.is_amd:
                continue
            if instruction.startswith(("bar", "s_barrier")):
                self._barriers[source.location(found.start())] += 1
            elif access := _amd_access(instruction) if arch.is_amd else _ptx_access(instruction):
                self._accesses[(source.location(found.start()), *access)] += 1

    def accesses(self) -> Iterator[GlobalAccess]:
        return (GlobalAccess(*key, count) for key, count in self._accesses.items())

    def barriers(self) -> Iterator[Barriers]:
        return (Barriers(*each) for each in self._barriers.items())

    def _is_in_a_name_or_comment(self, at: int) -> bool:
        return self.text[at - 1] not in " \t\n;{" or "//" in self.text[self.text.rfind("\n", 0, at) : at]


def _ptx_access(instruction: str) -> tuple[str, int | None] | None:
    name = instruction.split()[0]
    if name.startswith(("cp.async.bulk", "cp.reduce")):
        spaces = re.findall(r"\.(global|shared)", name)
        return ("store" if spaces[0] == "global" else "load", None) if len(spaces) == 2 and "global" in spaces else None
    if name.startswith("cp."):
        size = re.search(r"\]\s*,\s*\[[^\]]*\]\s*,\s*(0x[0-9a-fA-F]+|\d+)", instruction)
        return ("load", 8 * int(size[1], 0)) if size else None
    width = re.search(r"(?:\.v(\d))?\.[busf](\d+)$", name)
    return ("load" if name.startswith("ld") else "store", int(width[1] or 1) * int(width[2])) if width else None


def _amd_access(instruction: str) -> tuple[str, int] | None:
    """Older cards spill with buffer instructions, which LLVM marks."""
    name = instruction.split()[0]
    width = re.search(r"(byte|short|dword)(?:x(\d))?|_[bui](\d+)", name)
    if not width or re.search(r";.*(?:Spill|Reload)", instruction):
        return None
    return "load" if "_load_" in name else "store", int(width[3] or _AMD_BITS[width[1]] * int(width[2] or 1))
