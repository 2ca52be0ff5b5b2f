"""Whether a call's inputs are good enough for agreement on them to count as verification.

A difference counts on any inputs, since the compiler must be right on all. Agreement counts only on the script's own.
"""

from __future__ import annotations

from collections.abc import Collection

from passlab.model.doubts import Doubt
from passlab.model.launch import SKIPPED, Call, StandInUsed
from passlab.model.reasons import AgreesOnPoorInputs, MadeUpInput, Reason
from passlab.reference.evaluate import Evaluation


def made_up_input(call: Call, buffers: Collection[int]) -> MadeUpInput | StandInUsed | None:
    if call.after:
        return call.after
    for name, tensor in call.tensors.items():
        buffer = call.buffers[tensor.buffer]
        if tensor.buffer in buffers and buffer.is_made_up:
            return MadeUpInput(name, by_a_kernel=SKIPPED not in buffer.origins)
    return None


def poor_inputs(reference: Evaluation, call: Call) -> MadeUpInput | StandInUsed | Doubt | None:
    """The reference may have been worked out for another call with the same contents, so origins come from `call`."""
    read = [at for at, buffer in enumerate(reference.buffers) if buffer.was_read]
    return made_up_input(call, read) or reference.weakness


def is_weak(reason: Reason) -> bool:
    """They are the script's own inputs, but could hide a fault."""
    return isinstance(reason, AgreesOnPoorInputs) and not isinstance(reason.why, (MadeUpInput, StandInUsed))
