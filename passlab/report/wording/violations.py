"""What `passlab check` finds, and its cures."""

from __future__ import annotations

import math
from typing import Any

from passlab.model import violations
from passlab.model.findings import Finding
from passlab.model.launch import Scalar, Tensor
from passlab.model.program import TORCH_TYPES
from passlab.model.violations import Advice, Cure, FalseHint, Hint, Specialization, StaleArgument, Violation

_RELAUNCH = "launch with `kernel[grid](...)`, which picks the right binary"
_UNSPECIALISED = f"list it in `do_not_specialize`, or {_RELAUNCH}"
_WIDEN_THE_OTHERS = "; and make the variable that it goes into tl.int64 before the loop, or in the other branch"
_ADVICE = {
    Advice.WIDEN_THE_BASE: (
        "this is an offset of a block pointer or descriptor, which must stay 32-bit: "
        "add the large part to the base pointer in int64, and keep the offset small; "
        "or, if the offset itself fits, compute it in int64 and cast it back"
    ),
    Advice.DROP_THE_NARROWING: "keep the value wide: drop the narrowing in `{expression}`",
    Advice.SKIP_THE_UNSIGNED_TYPE: "cast to tl.int64 straight from the signed value, not through an unsigned type",
    Advice.WIDEN_THE_UNSIGNED_OFFSET: "an unsigned offset is sign-extended here: cast it to tl.int64 first",
    Advice.WIDEN_THE_OPERANDS: "cast the operands of `{expression}` to tl.int64",
    Advice.WIDEN_THE_LOOP: "cast the loop's bounds, and the first values of what it carries, to tl.int64",
    Advice.WIDEN_THE_CONVERSION: "convert the float to tl.int64, or clamp it first",
    Advice.NO_WIDER_TYPE: "no type is wider: make the operands of `{expression}` smaller first",
    Advice.MASK: "mask it, or mend its offset",
    Advice.FOLLOW_THE_STRIDES: "it has a stride of 0, as a gradient often does: use its strides, or `.contiguous()`",
    Advice.DROP_THE_HINT: "drop the hint, or make it true for these arguments",
    Advice.ALIGN_THE_DESCRIPTOR: "make its base, and all strides but the last, multiples of 16 bytes",
    Advice.RELAUNCH: _RELAUNCH,
    Advice.DO_NOT_SPECIALIZE: _UNSPECIALISED,
    Advice.CLONE: "pass `{expression}.clone()`, " + _UNSPECIALISED,
    Advice.ANNOTATE_AS_INT64: "annotate the parameter as tl.int64",
}
_BROKEN_HINTS = {
    Hint.ASSUME: "false",
    Hint.MULTIPLE_OF: "not a multiple of {size}{unit}",
    Hint.MAX_CONTIGUOUS: "not contiguous in groups of {size}",
    Hint.MAX_CONSTANCY: "not constant in groups of {size}",
    Hint.DESCRIPTOR: "not a whole number of 16 bytes",
}


def as_finding(violation: Violation) -> Finding:
    message, evidence = _breach(violation)
    return Finding(
        rule=violations.RULE_OF[type(violation.breach)],
        kernel=violation.kernel,
        location=violation.location,
        expression=violation.expression,
        message=message,
        cure=_cure(violation.cure, violation.expression),
        witness={**violation.point, **evidence},
        accesses=violation.accesses,
    )


def _breach(violation: Violation) -> tuple[str, dict[str, Any]]:
    """The message, and the rule's own part of the witness."""
    expression = violation.expression
    match violation.breach:
        case violations.Wraps(operands, exact, wrapped, bits, unsigned, is_a_part):
            integer = f"uint{bits}" if unsigned else f"int{bits}"
            subject = f"{'a value in ' * is_a_part}`{expression}`" if expression else "a value on this line"
            message = f"{subject} is {exact}, which does not fit {integer} and becomes {wrapped}"
            return message, {"operands": list(operands), "exact": exact, "wrapped": wrapped}
        case violations.OutOfBounds(access, argument, index, shape):
            size = "x".join(map(str, shape)) or "one element"
            is_expanded = 0 <= index < math.prod(shape)
            where = (
                f"beyond the storage of that expanded tensor ({size})"
                if is_expanded
                else f"outside that tensor ({size})"
            )
            message = f"a {access} reaches element {index} of `{argument}`, {where}"
            return message, {"argument": argument, "index": index}
        case FalseHint() as hint:
            return _false_hint(hint, expression), {"value": hint.value, "arguments": hint.scalars}
        case StaleArgument(_, parameter, argument) as stale:
            expected, given = _compiled_for(stale), _called_with(stale)
            message = (
                f"this {violation.kernel} was compiled for `{parameter.name}` {expected}, and is called with {given}"
            )
            value = argument.value if isinstance(argument, Scalar) else given
            evidence = {"argument": parameter.name, "value": value, "compiled_for": expected}
            return message, evidence


def _false_hint(false: FalseHint, expression: str) -> str:
    broken = _BROKEN_HINTS[false.hint].format(size=false.size, unit=" bytes" if false.of_pointer else "")
    state = broken if false.value is None else f"{false.value}, {broken}"
    causes = [f"{name}={number}" for name, number in false.scalars.items()]
    causes += [f"{name} {offset} bytes into its storage" for name, offset in false.unaligned.items()]
    because = f", with {', '.join(causes)}" if causes else ""
    if false.hint is Hint.DESCRIPTOR:
        return f"{'the base' if false.value is None else 'a stride'} of `{expression}` is {state}{because}"
    return f"the {false.hint.value} hint is false here: `{expression}` is {state}{because}"


def _compiled_for(stale: StaleArgument) -> str:
    constant, kind = stale.parameter.constant, stale.parameter.type
    match stale.broken:
        case Specialization.SCALAR:
            return f"equal to {constant}" if constant else f"of type {kind}"
        case Specialization.ELEMENT_TYPE:
            return f"of type {TORCH_TYPES[kind.lstrip('*k')]}"
        case Specialization.ALIGNMENT:
            return "aligned to 16 bytes"
        case Specialization.CONSTANT:
            return f"equal to {constant}"
        case Specialization.RANGE:
            return f"of type {kind}"
        case Specialization.DIVISIBILITY:
            return "divisible by 16"


def _called_with(stale: StaleArgument) -> str:
    match stale.argument, stale.broken:
        case Tensor(dtype=dtype), Specialization.ELEMENT_TYPE:
            return dtype
        case Tensor(offset=offset), Specialization.ALIGNMENT:
            return f"a view {offset} bytes into its storage"
        case Scalar(value), Specialization.RANGE:
            return f"{value}, which does not fit"
        case Scalar(value), _:
            return str(value)
    return "a tensor"


def _cure(cure: Cure, expression: str) -> str:
    match cure:
        case Advice():
            return _ADVICE[cure].format(expression=expression)
        case violations.WidenVariable(name):
            return f"make `{name}` tl.int64 where it is first set"
        case violations.Rewrite(source, meets_other_values):
            return f"widen before the operation: `{source}`" + (_WIDEN_THE_OTHERS if meets_other_values else "")
        case violations.PadForHint(argument, value, padded):
            return f"pad `{argument}` from {value} to {padded}, or drop the hint"
        case violations.PadForBinary(padded):
            return f"pad it to {padded}, {_UNSPECIALISED}"
