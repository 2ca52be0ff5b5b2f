"""Judges other contents of a call's buffers by its reference evaluation.

An element is *wrong* if it is beyond its slack, where no right execution can be. It is *right* if it is within both its
slack and the output's tolerance. Slack is a worst case, which can be too wide to vouch for anything. So an element that
is within its slack and far from the reference's is undecided, unless noise in every op moves the output far less.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from passlab.ir.types import shaped
from passlab.model.difference import Mismatch
from passlab.model.doubts import Doubt, Permitted, RaggedStore, SensitiveToRounding
from passlab.model.launch import Tensor
from passlab.reference.compare import beyond, described, elements, is_few, is_near, typical_size
from passlab.reference.evaluate import Evaluation
from passlab.reference.numbers import Array, Undecidable, is_floating
from passlab.reference.precision import step_of
from passlab.reference.traits import computes_with_floats

_MARGIN = 1.001  # For the rounding of slack itself.
_NOISE_MARGIN = 8
_LOOSEST_WITHOUT_SLACK = 2.0**-5  # The tolerance of fp8 would by itself let almost anything pass.


def difference(
    reference: Evaluation, contents: Callable[[int], bytes], source: Evaluation | None = None
) -> Mismatch | None:
    """The first argument that is wrong. If none is, raises Undecidable unless all are right.

    `source` is the evaluation of the same call from the IR that the contents come from. A pass may reorder a sum into
    one that rounds worse, so the slack of that IR counts too.
    """
    doubts = []
    for name, tensor in reference.task.call.tensors.items():
        found = _judge(reference, name, tensor, contents(tensor.buffer), source)
        if isinstance(found, Mismatch):
            return found
        if found:
            doubts.append(found)
    if doubts:
        raise Undecidable(doubts[0])
    return None


def _judge(
    reference: Evaluation, name: str, tensor: Tensor, contents: bytes, source: Evaluation | None
) -> Mismatch | Doubt | None:
    buffer, reference_contents = reference.buffers[tensor.buffer], reference.contents(tensor.buffer)
    if contents == reference_contents:
        return None
    found, expected = elements(contents, tensor), elements(reference_contents, tensor)

    def by_element(of_bytes: Array) -> Array:
        return of_bytes[:: expected.itemsize][: expected.size]

    is_whole = not (reference.sampled and reference.others_may_have_run)
    of_bytes = buffer.written(with_atomics=is_whole)
    written = np.zeros(expected.size, bool) if of_bytes is None else by_element(of_bytes)
    differs = beyond(found, expected, 0.0) & (written | is_whole)
    if is_floating(expected.dtype) and not computes_with_floats(reference.task.module):
        flipped = (found == 0) & (np.signbit(found) != np.signbit(expected)) & (expected == 0) & written
        if flipped.any():
            return Mismatch(name, described(flipped, found, expected, tensor))
    spilled = differs & (buffer.padding is not None and by_element(buffer.padding))
    doubt = RaggedStore(name) if spilled.any() else None
    if not (differs := differs & ~spilled).any():
        return doubt

    witnesses = [reference, source] if source and _rounds_as_permitted(source, reference, tensor) else [reference]
    slack = sum(each.slack_of(tensor) for each in witnesses)
    if (wrong := differs & beyond(found, expected, _MARGIN * slack)).any():
        return Mismatch(name, described(wrong, found, expected, tensor))

    widest = float(np.broadcast_to(slack, differs.shape)[differs].max())
    if is_floating(expected.dtype):
        tolerance = min(reference.tolerance_of(tensor.buffer), _LOOSEST_WITHOUT_SLACK if np.isinf(widest) else np.inf)
        differs[differs] = ~is_near(found[differs], expected[differs], tolerance, typical_size(expected[written]))
        if not differs.any():
            return doubt
        sensitivity = sum(each.sensitivity_of(tensor) for each in witnesses)
        if not is_few(wrong := differs & beyond(found, expected, _NOISE_MARGIN * sensitivity)):
            return Mismatch(name, described(wrong, found, expected, tensor))
    elif widest <= 1 and is_few(differs):  # A quantised value lands on either side of a boundary now and then.
        return doubt
    liberty = reference.liberty_of(tensor)
    return Permitted(name, liberty) if liberty else SensitiveToRounding(name)


def _rounds_as_permitted(source: Evaluation, reference: Evaluation, tensor: Tensor) -> bool:
    """False if a pass has brought in a coarser type than the kernel asks for."""
    theirs, ours = (each.precision_of(tensor.buffer).coarsest for each in (source, reference))
    types = {shaped(value.type).element for op in reference.task.module.walk() for value in op.results}
    return step_of(theirs) <= step_of(ours) or theirs in types
