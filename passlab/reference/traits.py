"""What a kernel's IR says about how far its results can be compared."""

from __future__ import annotations

import re
from dataclasses import dataclass

from passlab.ir.tree import Op, kernel_of
from passlab.ir.types import is_float, shaped
from passlab.model.launch import Call, Launch
from passlab.reference.arguments import bind
from passlab.reference.dataflow import Dataflow
from passlab.reference.numbers import Undecidable

# The relative difference allowed between two correct binaries, by the coarsest float type that a kernel computes in.
# A value near a tie may round either way at each narrowing, so the narrow types get about four steps of their
# precision; f32 and f64 are ruled by the order of long sums instead.
TOLERANCES = {"f8E5M2": 0.5, "f8E4M3": 0.25, "bf16": 2e-2, "f16": 4e-3, "tf32": 4e-3}
TOLERANCES |= {"bf16x3": 2e-4, "f32": 1e-4, "f64": 1e-10}
_COMPUTING = ("arith.", "math.", "tt.", "ttng.", "amdg")
_MOVING = re.compile(
    r"arith\.(constant|select)|tt\.((descriptor_)?(load|store)|splat|broadcast|expand_dims|reshape|trans|join|split"
    r"|gather|call|return)"
)


@dataclass(frozen=True)
class Traits:
    coarsest: str | None  # None where it has no floats.
    order_dependent: bool  # Correct runs may differ, by the order in which programs reach an atomic.
    follows_addresses: bool  # It reads pointers out of memory, and they mean nothing in another process.

    @property
    def tolerance(self) -> float:
        return TOLERANCES[self.coarsest] if self.coarsest else 0.0


def read_traits(ttir: str) -> Traits:
    """`ttir` is in custom form."""
    code = re.sub(r"^#loc.*|\"[^\"\n]*\"", "", ttir, flags=re.M)
    code = re.sub(r"(tt\.dot .*)inputPrecision = \w+( :.*x(?:b?f16|i8)[,>].* \*)", r"\1\2", code)  # Only f32 is cut.
    coarsest = next((name for name in TOLERANCES if re.search(rf"(?<![a-w%]){name}(?!x[36])", code)), None)
    results = re.findall(r"(%[\w.]+) = tt\.atomic_rmw", code)
    used = any(len(re.findall(re.escape(name) + r"(?![\w.])", code)) > 1 for name in results)
    return Traits(
        coarsest=coarsest,
        order_dependent=used or "tt.atomic_cas" in code or "tt.atomic_rmw exch" in code,
        follows_addresses="tt.int_to_ptr" in code or "ptr<!tt.ptr" in code,
    )


def computes_with_floats(module: Op) -> bool:
    """Arithmetic may give a zero either sign. A kernel that only moves floats must keep it."""
    computing = (op for op in module.walk() if op.name.startswith(_COMPUTING) and not _MOVING.fullmatch(op.name))
    return any(is_float(shaped(each.type).element) for op in computing for each in (*op.operands, *op.results))


def tolerances_by_buffer(module: Op, launch: Launch, call: Call) -> dict[int, float]:
    """`module` is the front end's IR. A buffer is left out if that does not show how it is written."""
    kernel = kernel_of(module)
    if kernel is None:
        return {}
    try:
        names = [name for name, _ in bind(launch, call, kernel.body.arguments)]
    except (Undecidable, IndexError):
        return {}
    dataflow, found = Dataflow(module), {}
    for index in range(len(call.buffers)):
        sharing = {name for name, tensor in call.tensors.items() if tensor.buffer == index}
        types = dataflow.rounded_to([value for value, name in zip(kernel.body.arguments, names) if name in sharing])
        if types is not None:
            found[index] = max(map(_tolerance_of, types), default=0.0)
    return found


def _tolerance_of(element: str) -> float:
    return TOLERANCES.get(element) or TOLERANCES.get(element[:6], max(TOLERANCES.values()))
