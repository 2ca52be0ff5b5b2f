"""Making a tensor map on the device."""

from __future__ import annotations

import numpy as np

from passlab.emulator import tensor_map
from passlab.emulator.decoding import SCOPES, Decoder, Run, decodes
from passlab.emulator.machine import Strand
from passlab.emulator.regions import WIDEST
from passlab.emulator.stops import Unmodelled
from passlab.emulator.tensor_map import FIELDS
from passlab.emulator.values import WARP, bits_of
from passlab.model.emulation import Trouble

_STRIDES_IN_BYTES_SINCE = (8, 6)  # Earlier assemblers take them in units of 16 bytes.


@decodes("tensormap.replace.tile")
def _replace(d: Decoder) -> Run:
    d.need("b1024")
    name, space, read_address = d.one_of(FIELDS.names or ()), d.space(), d.address()
    assert FIELDS.fields
    field, offset = FIELDS.fields[name][:2]
    size, position = field.base.itemsize, d.number() if field.shape else 0
    if position * size >= field.itemsize:
        raise Unmodelled("of that dimension")
    read_value = d.source(d.one_of((f"b{8 * size}",)))
    scale = 16 if name == "global_stride" and d.names.version < _STRIDES_IN_BYTES_SINCE else 1

    def run(strand: Strand) -> None:
        machine, address = strand.machine, read_address(strand)
        machine.require(address % tensor_map.SIZE == 0, strand.active, Trouble.MISALIGNED)
        access = machine.access(address + offset + position * size, size, strand.active)
        machine.store(space, access, bits_of(read_value(strand) * scale))

    return run


@decodes("tensormap.cp_fenceproxy")
def _publish(d: Decoder) -> Run:
    d.need("global", "shared::cta", "tensormap::generic", "release", "sync", "aligned")
    d.one_of(SCOPES)
    read_target, read_source, d.together = d.address(), d.address(), WARP
    if d.number() != tensor_map.SIZE:
        raise Unmodelled("of that size")

    def run(strand: Strand) -> None:
        machine = strand.machine
        piece = machine.batch.lane * WIDEST
        copiers = strand.active & (piece < tensor_map.SIZE)
        if not np.any(copiers):
            machine.fault(Trouble.PART_OF_A_WARP, strand.active)
        values = machine.load("shared", machine.access(read_source(strand) + piece, WIDEST, copiers))
        machine.store("global", machine.access(read_target(strand) + piece, WIDEST, copiers), values)

    return run
