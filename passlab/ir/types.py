"""Reads the text of types."""

from __future__ import annotations

import functools
import math
import re
from dataclasses import dataclass

from passlab.ir.scan import split_items


@dataclass(frozen=True)
class Shaped:
    """A tensor or a shared-memory descriptor; or a scalar, which has no container and an empty shape."""

    container: str | None
    shape: tuple[int, ...]
    element: str
    extras: tuple[str, ...] = ()  # The layout, then whatever else the type carries.

    @property
    def layout(self) -> str | None:
        return self.extras[0] if self.extras else None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_pointer(self) -> bool:
        return self.element.startswith("!tt.ptr<")

    @property
    def pointee(self) -> str:
        return split_items(self.element[len("!tt.ptr<") : -1])[0]

    def __str__(self) -> str:
        inside = ", ".join(["x".join([*map(str, self.shape), self.element]), *self.extras])
        return f"{self.container}<{inside}>" if self.container else self.element


@functools.lru_cache(maxsize=4096)
def shaped(type: str) -> Shaped:
    match = re.fullmatch(r"(tensor|![\w]+\.memdesc)<((?:\d+x)*)(.*)>", type, re.S)
    if not match:
        return Shaped(None, (), type)
    element, *extras = split_items(match[3])
    return Shaped(match[1], tuple(int(side) for side in match[2].split("x")[:-1]), element, tuple(extras))


def bit_width(element: str) -> int:
    """Pointers are 64 bits wide."""
    found = re.match(r"(?:[su]?i|b?f|tf)(\d+)", element)
    return int(found[1]) if found else 64


def is_float(element: str) -> bool:
    return bool(re.match(r"b?f\d", element))


def is_integer(element: str) -> bool:
    return bool(re.fullmatch(r"[su]?i\d+|index", element))


def tile_of(type: str) -> Shaped | None:
    """The tile that a block pointer or a descriptor moves; None for other types."""
    found = re.match(r"!tt\.(?:ptr<tensor|tensordesc(?:<tensor)?)<((?:\d+x)+)[su]?(\w+)", type)
    return shaped(f"tensor<{found[1]}{found[2]}>") if found else None
