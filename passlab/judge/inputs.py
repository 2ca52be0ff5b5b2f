"""Whether a call's inputs are good enough for agreement on them to count as verification.

A difference counts on any inputs, since the compiler must be right on all. Agreement counts only on the script's own.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from passlab.model.difference import Tolerance
from passlab.model.doubts import Weak
from passlab.model.files import Blobs
from passlab.model.launch import SKIPPED, Call, Launch, StandInUsed
from passlab.model.reasons import AgreesOnPoorInputs, MadeUpInput, Reason, Uncomputed
from passlab.model.status import Depth
from passlab.reference.evaluate import Evaluation
from passlab.reference.numbers import Undecidable, is_floating, torch_dtype
from passlab.session.references import Comparison, References

Compare = Callable[[Evaluation], Comparison | None]  # None where it did not run.


class Agreement(NamedTuple):
    tolerance: Tolerance
    varied: bool  # The script's data was weak, so it was tried on varied data too.


def made_up_input(call: Call, buffers: Collection[int]) -> MadeUpInput | StandInUsed | None:
    if call.after:
        return call.after
    for name, tensor in call.tensors.items():
        buffer = call.buffers[tensor.buffer]
        if tensor.buffer in buffers and buffer.is_made_up:
            return MadeUpInput(name, Uncomputed.TOO_COSTLY if SKIPPED in buffer.origins else Uncomputed.BY_A_KERNEL)
    return None


def weigh_agreement(
    references: References, ir: str, launch: Launch, call: Call, compare: Compare, through: Depth
) -> Agreement | AgreesOnPoorInputs:
    """What it is worth that some IR or binary agrees with the reference on a call. `compare` tries it on another."""
    reference = references.reference(ir, launch, call)
    read = [at for at, buffer in enumerate(reference.buffers) if buffer.is_input]
    if made_up := made_up_input(call, read):
        return AgreesOnPoorInputs(made_up, through)
    if unwritten := reference.unwritten_input:
        return AgreesOnPoorInputs(MadeUpInput(unwritten, Uncomputed.NEVER_WRITTEN), through)
    if reference.weakness is None:
        return Agreement(reference.tolerance, varied=False)
    weak, varied = AgreesOnPoorInputs(reference.weakness, through), _varied(references.lab.blobs, reference, call)
    if varied == call:
        return weak
    try:
        stronger = references.reference(ir, launch, varied)
    except Undecidable:
        return weak
    comparison = compare(stronger)
    if comparison is None:
        return weak
    if comparison.right and not stronger.weakness:
        return Agreement(stronger.tolerance, varied=True)
    return dataclasses.replace(weak, differs_when_varied=comparison.mismatch is not None)


def is_weak(reason: Reason) -> bool:
    """They are the script's own inputs, but could hide a fault; and nothing hints at one."""
    if not isinstance(reason, AgreesOnPoorInputs):
        return False
    return not (reason.differs_when_varied or isinstance(reason.why, (MadeUpInput, StandInUsed)))


def _varied(blobs: Blobs, reference: Evaluation, call: Call) -> Call:
    """The call with seeded random values where its own could hide a fault.

    Tests often use `torch.ones`, which hides every mix-up of elements, so a uniform float input is scaled by factors
    from 0.5 to 1.5. Zeros stay as they are. An output that holds its result already, as recycled memory may, gets
    noise.
    """
    buffers, dice = list(call.buffers), np.random.default_rng(0)
    for at, dtype in {each.buffer: torch_dtype(each.dtype) for each in call.tensors.values()}.items():
        evaluated = reference.buffers[at]
        if reference.weakness is Weak.NOTHING_CHANGES and evaluated.writer is not None and not evaluated.was_read:
            buffers[at] = dataclasses.replace(buffers[at], blob=blobs.put(dice.bytes(buffers[at].size)))
        elif evaluated.was_read and is_floating(dtype):
            values = np.frombuffer(blobs.get(buffers[at].blob or ""), dtype, buffers[at].size // dtype.itemsize)
            if values.nbytes == buffers[at].size and values[0] != 0 and (values == values[0]).all():
                scaled = (values.astype(np.float64) * dice.uniform(0.5, 1.5, values.size)).astype(dtype)
                buffers[at] = dataclasses.replace(buffers[at], blob=blobs.put(scaled.tobytes()))
    return dataclasses.replace(call, buffers=tuple(buffers))
