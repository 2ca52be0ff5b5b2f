"""Gathers a compiled kernel's figures."""

from __future__ import annotations

from passlab.ir.listing import Listing
from passlab.metrics import ttgir
from passlab.metrics.assembly import Assembly
from passlab.model.compiled import Binary
from passlab.model.metrics import Metrics
from passlab.model.target import Target


def measure(arch: Target, binary: Binary, final_ttgir: str, lowerings_input: str, assembly: str) -> Metrics:
    """The lowering's input has its shared memory allocated, but no loops any more."""
    allocated, code = Listing(lowerings_input), Assembly(assembly, arch)
    barriers = tuple(code.barriers())
    kernel = next((line for line in allocated.ops("tt.func") if " private " not in line.text), None)
    return Metrics(
        registers=binary.usage.registers if binary.usage else None,
        spills=binary.usage.spills if binary.usage else None,
        shared_bytes=binary.shared,
        barriers=sum(each.count for each in barriers),
        accesses=tuple(code.accesses()),
        dots=tuple(dict.fromkeys(ttgir.dots(allocated))),
        conversions=tuple(ttgir.conversions(allocated, arch)),
        bank_conflicts=None if arch.is_amd else tuple(dict.fromkeys(ttgir.bank_conflicts(allocated, arch))),
        barriers_by_line=barriers,
        loops=tuple(ttgir.loops(Listing(final_ttgir))) if "scf." in final_ttgir else (),
        location=allocated.location(kernel) if kernel else None,
    )
