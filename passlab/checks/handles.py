"""`stale-specialization`: a compiled kernel called with arguments other than those it was compiled for."""

from __future__ import annotations

from collections.abc import Iterator

from passlab.model.findings import Finding
from passlab.model.launch import Argument, Call, Launch, Opaque, Parameter, Scalar, Tensor
from passlab.model.program import TORCH_TYPES

_RELAUNCH = "launch with `kernel[grid](...)`, which picks the right binary"


def stale_arguments(launch: Launch, call: Call) -> Iterator[Finding]:
    for parameter in launch.parameters:
        argument = call.arguments.get(parameter.name)
        if argument and (problem := _problem(parameter, argument)):
            expected, found, fix = problem
            message = f"this {launch.kernel} was compiled for `{parameter.name}` {expected}, and is called with {found}"
            value = argument.value if isinstance(argument, Scalar) else found
            witness = {"argument": parameter.name, "value": value, "compiled_for": expected}
            yield Finding("stale-specialization", launch.kernel, call.location, parameter.name, message, fix, witness)


def _problem(parameter: Parameter, argument: Argument) -> tuple[str, str, str] | None:
    name, kind = parameter.name, parameter.type
    unspecialised = f"list it in `do_not_specialize`, or {_RELAUNCH}"
    if isinstance(argument, Tensor):
        wanted = TORCH_TYPES.get(kind.lstrip("*k"), argument.dtype)
        if not kind.startswith("*"):
            return f"equal to {parameter.constant}" if parameter.constant else f"of type {kind}", "a tensor", _RELAUNCH
        if wanted != argument.dtype and not argument.reinterpreted:
            return f"of type {wanted}", argument.dtype, _RELAUNCH
        if parameter.divisible and argument.offset % 16:
            found = f"a view {argument.offset} bytes into its storage"
            return "aligned to 16 bytes", found, f"pass `{name}.clone()`, {unspecialised}"
    if isinstance(argument, Opaque) or not isinstance(argument, Scalar):
        return None
    value = argument.value
    if kind == "constexpr":
        return (
            None if repr(value) == parameter.constant else (f"equal to {parameter.constant}", str(value), unspecialised)
        )
    if kind[0] in "iu" and kind[1:].isdigit() and isinstance(value, int):
        bits, signed = int(kind[1:]), kind[0] == "i" and kind != "i1"
        if not -(signed << bits - 1) <= value < 1 << bits - signed:
            return f"of type {kind}", f"{value}, which does not fit", "annotate the parameter as tl.int64"
        if parameter.divisible and value % 16:
            return "divisible by 16", str(value), f"pad it to {-(-value // 16) * 16}, {unspecialised}"
    return None
