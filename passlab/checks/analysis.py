"""All the rules, on one call."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from passlab.checks import hints, overflow
from passlab.checks.kernel import Kernel, Ttir, buffer_start
from passlab.checks.search import Open
from passlab.checks.terms import Table
from passlab.model.findings import Spot
from passlab.model.launch import SKIPPED, Call, Launch
from passlab.model.questions import OpenQuestion, OpNotModelled, TensorValues, Unknown, Unread
from passlab.model.violations import Violation


@dataclass
class Analysis:
    violations: list[Violation] = field(default_factory=list)
    undecided: list[OpenQuestion] = field(default_factory=list)
    accesses: list[tuple[Spot, str]] = field(default_factory=list)  # Each is safe, undecided or overflows.


def written_by(ttir: Ttir, launch: Launch) -> set[str]:
    """The arguments that it may write. All of them, if some write cannot be traced."""
    call = launch.calls[0]
    kernel = Kernel(ttir, launch, call, lambda name: TensorValues(name, Unread.NOT_KEPT))
    targets = [access.arguments for access in kernel.accesses(writes_only=True)]
    return (
        set(call.tensors) if kernel.unfollowed() or not all(targets) else {name for names in targets for name in names}
    )


def analyse(
    ttir: Ttir, launch: Launch, call: Call, read: Callable[[str], bytes], written: Callable[[str], Collection[str]]
) -> Analysis:
    """`read` gives a blob; `written` gives the arguments that the launch with some key may write."""

    def contents(name: str) -> Table | Unknown:
        import numpy as np

        tensor = call.tensors[name]
        buffer = call.buffers[tensor.buffer]
        origins = [origin.partition(":") for origin in buffer.origins]
        origins += [(launch.key, "", other) for other, alias in call.tensors.items() if alias.buffer == tensor.buffer]
        if any(key != SKIPPED and argument in written(key) for key, _, argument in origins):
            return TensorValues(name, Unread.WRITTEN_BY_A_KERNEL)
        if not buffer.blob or SKIPPED in buffer.origins or not buffer.size or "float" in tensor.dtype:
            return TensorValues(name, Unread.NOT_KEPT)
        values = np.frombuffer(read(buffer.blob), "uint8" if tensor.dtype == "bool" else tensor.dtype)
        return Table(name, buffer_start(tensor), values.itemsize, values)

    result = Analysis()
    if math.prod(call.grid) <= 0:
        return result
    kernel = Kernel(ttir, launch, call, contents)
    sound = []
    for access in kernel.accesses():
        where, answers = overflow.spot(kernel, access), list(overflow.overflows(kernel, access))
        found = [each for each in answers if isinstance(each, Violation)]
        result.violations += found
        for each in (each for each in answers if isinstance(each, Open)):
            result.undecided.append(
                OpenQuestion("int32-overflow", launch.kernel, where.location, where.expression, each.why)
            )
        result.accesses.append((where, "overflows" if found else "undecided" if answers else "safe"))
        sound += [] if found else [access]
    for place in kernel.unfollowed():
        location, expression = kernel.source(place.op, place.callers)
        why = OpNotModelled(place.op.name)
        result.undecided.append(OpenQuestion("int32-overflow", launch.kernel, location, expression.text, why))
        result.accesses.append((Spot(launch.kernel, location, expression.text, "copy", ""), "undecided"))
    result.violations += overflow.out_of_bounds(kernel, sound)
    for answer in hints.false_hints(kernel):
        result.violations.append(answer) if isinstance(answer, Violation) else result.undecided.append(answer)
    return result
