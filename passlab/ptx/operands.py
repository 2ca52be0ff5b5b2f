"""Parses the operands of an instruction."""

from __future__ import annotations

import functools
import re

from passlab.ptx.syntax import Address, FloatBits, Negated, Operand, Unreadable

_ITEM = re.compile(r"\s*(\[[^\]]*\]|\{[^}]*\}|\([^)]*\)|[^,]+)\s*,?")
_NAME = re.compile(r"[%$A-Za-z_][\w$.]*")
_INTEGER = re.compile(r"(-?)\s*(0[xX][0-9a-fA-F]+|0[bB][01]+|\d+)U?")
_FLOAT_BITS = re.compile(r"0[fF]([0-9a-fA-F]{8})|0[dD]([0-9a-fA-F]{16})")
_DECIMAL = re.compile(r"-?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?")


def parse_operands(text: str) -> tuple[Operand, ...]:
    return tuple(parse_operand(item.strip()) for item in _ITEM.findall(text.strip()))


@functools.lru_cache(1 << 14)
def parse_operand(text: str) -> Operand:
    if _NAME.fullmatch(text):
        return text
    if text[:1] + text[-1:] in ("{}", "()"):
        return parse_operands(text[1:-1])
    if text[:1] + text[-1:] == "[]":
        return _address(text[1:-1]) or Unreadable(text)
    if "|" in text:
        return tuple(parse_operand(part.strip()) for part in text.split("|"))
    if text.startswith("!"):
        return Negated(text[1:].strip())
    if bits := _FLOAT_BITS.fullmatch(text):
        return FloatBits(int(text[2:], 16), 4 if bits[1] else 8)
    if (number := _integer(text)) is not None:
        return number
    return float(text) if _DECIMAL.fullmatch(text) else Unreadable(text)


def _integer(text: str) -> int | None:
    found = _INTEGER.fullmatch(text)
    if found is None:
        return None
    is_octal = re.fullmatch("0[0-7]+", found[2])
    return int(found[1] + found[2], 8 if is_octal else 0)


def _address(text: str) -> Address | None:
    place, _, box = text.partition(",")
    first, *offsets = (part.strip() for part in place.split("+"))
    base = first if _NAME.fullmatch(first) else None
    numbers = [_integer(each) for each in (offsets if base else [first, *offsets])]
    coordinates = parse_operand(box.strip()) if box else ()
    if None in numbers or not isinstance(coordinates, tuple):
        return None
    return Address(base, sum(filter(None, numbers)), coordinates)
