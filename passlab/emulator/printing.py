"""What `vprintf` and a failed assertion write. Neither changes a result, so this is done only where it is asked for."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from passlab.emulator.machine import Strand
from passlab.emulator.values import Array, at, first_of

Reader = Callable[[Strand], Array]
_MOST_LINES, _LONGEST_STRING = 100_000, 4096
_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d+)?)(ll?|hh?)?([diuxXpcfeEgGaAs%])")


def print_formatted(strand: Strand, parameters: Sequence[Reader]) -> None:
    """`parameters` give the addresses of the call's own: a format, and a block of values."""
    printed = strand.machine.printed
    if printed is None or len(printed) > _MOST_LINES:
        return
    form, block = (_load(strand, "local", each(strand), 8).view(np.int64) for each in parameters)
    pieces = _CONVERSION.split(_string(strand, at(form, *first_of(strand.active))))
    shape = strand.machine.batch.rows, strand.machine.batch.threads
    active = np.broadcast_to(strand.active, shape)
    lines, offset = [pieces[0]] * int(active.sum()), 0
    for flags, length, kind, after in zip(*(pieces[start::4] for start in range(1, 5))):
        if kind == "%":
            lines = [f"{line}%{after}" for line in lines]
            continue
        size = 8 if kind in "pfeEgGaAs" or length in ("l", "ll") else 4
        offset += -offset % size
        bits = np.broadcast_to(_load(strand, "generic", block + offset, size), shape)[active]
        lines = [line + text + after for line, text in zip(lines, _converted(strand, bits, flags, kind))]
        offset += size
    printed += lines


def assertion_words(strand: Strand, parameters: Sequence[Reader]) -> str:
    """Of the first thread that fails."""
    message = _load(strand, "local", parameters[0](strand), 8).view(np.int64)
    return _string(strand, at(message, *first_of(strand.active)))


def _load(strand: Strand, space: str, address: Array, size: int) -> Array:
    machine = strand.machine
    return machine.read(machine.memory.locate(space, machine.access(address, size, strand.active)))


def _string(strand: Strand, address: int) -> str:
    return strand.machine.memory.bytes_at(address, _LONGEST_STRING).partition(b"\0")[0].decode(errors="replace")


def _converted(strand: Strand, bits: Array, flags: str, kind: str) -> list[str]:
    if kind == "s":
        return [_string(strand, each) for each in bits.tolist()]
    if kind == "p":
        return [hex(each) for each in bits.tolist()]
    if kind in "aA":
        return [each.hex() for each in bits.view(np.float64).tolist()]
    values = bits.view(np.float64) if kind in "feEgG" else bits.view(f"i{bits.itemsize}") if kind in "di" else bits
    return [f"%{flags}{kind}" % each for each in values.tolist()]
