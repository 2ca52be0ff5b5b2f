"""Front ends before 3.3 sign-extend an unsigned offset, so a right kernel can leave its tensors before any pass."""

from __future__ import annotations

import dataclasses

from passlab.ir import edits
from passlab.ir.parser import parse
from passlab.ir.printer import to_text
from passlab.ir.tree import Op
from passlab.ir.types import bit_width, shaped
from passlab.model.cell import version_tuple
from passlab.model.doubts import OutOfBounds
from passlab.model.findings import UNSIGNED_MARK
from passlab.model.outcome import Result
from passlab.model.problems import StrayAccess
from passlab.model.reasons import Judged, ReferenceUndecided
from passlab.model.status import Depth, Status
from passlab.reference.numbers import Undecidable
from passlab.session.references import References
from passlab.session.session import Session

_FIXED_IN = (3, 3)


def with_front_ends_share(session: Session, result: Result) -> Result:
    """The front end is blamed if no call strays once those offsets are widened with zeros."""
    reason, launch = result.reason, result.cell.launch
    strays = isinstance(reason, ReferenceUndecided) and isinstance(reason.doubt, OutOfBounds)
    if not (strays and launch and session.subject.has_source) or session.in_place:
        return result
    if version_tuple(result.cell.release.version) >= _FIXED_IN or (widened := _widened(session, result)) is None:
        return result
    try:
        for call in launch.calls:
            References.of(session.lab).reference(widened, launch, call)
    except Undecidable:
        return result
    assert isinstance(reason, ReferenceUndecided) and isinstance(reason.doubt, OutOfBounds)
    return dataclasses.replace(
        result,
        status=Status.GPU_FAULT,
        message=StrayAccess(reason.doubt, is_sign_extended=True),
        reason=Judged.STRAYS_BY_THE_FRONT_END,
        kernel_is_wrong=False,
        verified=False,
        checked_through=Depth.TTGIR,
    )


def _widened(session: Session, result: Result) -> str | None:
    """The blob of the front end's IR as later releases make it. None if that is the same."""
    job = session.job(result.cell, keep=("frontend",), generic=True, marks=True, last_step=0)
    if (blob := session.compile(job).made.get("frontend")) is None:
        return None
    module = parse(session.lab.blobs.text(blob))
    additions = [op for op in module.walk() if op.name == "tt.addptr" and _has_a_narrow_unsigned_offset(op)]
    for addition in additions:
        offset = addition.operands[1]
        wide = str(dataclasses.replace(shaped(offset.type), element="i64"))
        edits.insert_before(module, addition, extension := Op.make("arith.extui", [offset], [wide], addition.loc))
        addition.operands[1] = extension.results[0]
    return session.lab.blobs.put(to_text(module)) if additions else None


def _has_a_narrow_unsigned_offset(addition: Op) -> bool:
    offset = addition.operands[1]
    is_unsigned = isinstance(offset.owner, Op) and offset.owner.has(UNSIGNED_MARK)
    return is_unsigned and bit_width(shaped(offset.type).element) < 64
