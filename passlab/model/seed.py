"""The name of a generated program, from which it can be written again."""

from __future__ import annotations

import re
from dataclasses import dataclass

from passlab.model.errors import PasslabError
from passlab.model.target import Target

GENERATOR = 1  # Goes up with any change that gives an old seed a new program.
KERNEL, LAYOUT, MUTANT, NEST, INDEX, BITS = FAMILIES = "kernel", "layout", "mutant", "nest", "index", "bits"
_SPELLING = re.compile(
    rf"g(\d+):({'|'.join(FAMILIES)})(?:-([0-9a-f]+))?:(\d+)\.(\d+):(sm_\d+|gfx[0-9a-f]+):w(1|2|4|8|16|32):s(\d+):"
    r"([0-9a-f]+)((?::\d+-[0-9a-f]+)*)"
)


@dataclass(frozen=True)
class Seed:
    family: str
    release: tuple[int, ...]  # Major and minor. The program uses only what this release has.
    arch: Target
    warps: int
    stages: int
    # Random streams, and the draw at which each takes over. A child shares its parent's first draws.
    streams: tuple[int, ...]
    starts: tuple[int, ...] = (0,)
    original: str = ""  # For a mutant, the name of its kernel in the corpus.
    generator: int = GENERATOR

    def __str__(self) -> str:
        family = f"{self.family}-{self.original}" if self.original else self.family
        later = "".join(f":{start}-{stream:x}" for start, stream in zip(self.starts[1:], self.streams[1:]))
        cell = f"{self.release[0]}.{self.release[1]}:{self.arch}:w{self.warps}:s{self.stages}"
        return f"g{self.generator}:{family}:{cell}:{self.streams[0]:x}{later}"

    @classmethod
    def parse(cls, text: str) -> Seed:
        found = _SPELLING.fullmatch(text.strip())
        if found is None or (found[2] == MUTANT) != bool(found[3]):
            raise PasslabError(f"{text!r} is not the seed of a program; they look like g1:kernel:3.9:sm_90:w4:s3:5f3a")
        generator, major, minor, warps, stages = (int(found[group]) for group in (1, 4, 5, 7, 8))
        arch = Target.from_json(int(found[6][3:]) if found[6].startswith("sm_") else found[6])
        later = [part.split("-") for part in found[10].split(":")[1:]]
        streams = (int(found[9], 16), *(int(stream, 16) for _, stream in later))
        starts = (0, *(int(start) for start, _ in later))
        return cls(found[2], (major, minor), arch, warps, stages, streams, starts, found[3] or "", generator)
