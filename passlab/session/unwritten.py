"""Notices a kernel that reads what `torch.empty` left, which is zeros here and anything on a GPU."""

from __future__ import annotations

from passlab.model.launch import Call
from passlab.reference.evaluate import Evaluation


def unwritten_input(reference: Evaluation, call: Call) -> str | None:
    """Its name. A kernel that fills its own workspace first finds something other than zero there."""
    for name, tensor in call.tensors.items():
        first = reference.buffers[tensor.buffer].reads.first
        if call.buffers[tensor.buffer].unwritten and first is not None and first[1] == 0:
            return name
    return None
