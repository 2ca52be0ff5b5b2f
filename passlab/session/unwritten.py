"""Notices a kernel that reads what `torch.empty` left, which is zeros here and anything on a GPU."""

from __future__ import annotations

from passlab.model.launch import Call
from passlab.reference.evaluate import Evaluation


def unwritten_input(reference: Evaluation, call: Call) -> str | None:
    """Its name. A kernel that fills its own workspace first finds something other than zero there."""
    for name, tensor in call.tensors.items():
        buffer = reference.buffers[tensor.buffer]
        loads_a_zero = buffer.reads.first is not None and buffer.reads.first[1] == 0
        if call.buffers[tensor.buffer].unwritten and (loads_a_zero or buffer.updates_the_old):
            return name
    return None
