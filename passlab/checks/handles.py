"""`stale-specialization`: a compiled kernel called with arguments other than those it was compiled for."""

from __future__ import annotations

from collections.abc import Iterator

from passlab.model.launch import Call, Launch, Parameter, Scalar, Tensor
from passlab.model.program import TORCH_TYPES
from passlab.model.violations import Advice, Cure, PadForBinary, Specialization, StaleArgument, Violation


def stale_arguments(launch: Launch, call: Call) -> Iterator[Violation]:
    for parameter in launch.parameters:
        match argument := call.arguments.get(parameter.name):
            case Tensor():
                misfit = _tensor_misfit(parameter, argument)
            case Scalar():
                misfit = _scalar_misfit(parameter, argument)
            case _:
                continue
        if misfit:
            broken, cure = misfit
            stale = StaleArgument(broken, parameter, argument)
            yield Violation(launch.kernel, call.location, parameter.name, stale, cure, point={})


def _tensor_misfit(parameter: Parameter, tensor: Tensor) -> tuple[Specialization, Cure] | None:
    if not parameter.type.startswith("*"):
        return Specialization.SCALAR, Advice.RELAUNCH
    wanted = TORCH_TYPES.get(parameter.type.lstrip("*k"), tensor.dtype)
    if wanted != tensor.dtype and not tensor.reinterpreted:
        return Specialization.ELEMENT_TYPE, Advice.RELAUNCH
    if parameter.divisible and tensor.offset % 16:
        return Specialization.ALIGNMENT, Advice.CLONE
    return None


def _scalar_misfit(parameter: Parameter, scalar: Scalar) -> tuple[Specialization, Cure] | None:
    kind, value = parameter.type, scalar.value
    if kind == "constexpr":
        return None if repr(value) == parameter.constant else (Specialization.CONSTANT, Advice.DO_NOT_SPECIALIZE)
    if kind[0] in "iu" and kind[1:].isdigit() and isinstance(value, int):
        bits, signed = int(kind[1:]), kind[0] == "i" and kind != "i1"
        lowest = -(1 << bits - 1) if signed else 0
        if not lowest <= value < lowest + (1 << bits):
            return Specialization.RANGE, Advice.ANNOTATE_AS_INT64
        if parameter.divisible and value % 16:
            return Specialization.DIVISIBILITY, PadForBinary(value + -value % 16)
    return None
