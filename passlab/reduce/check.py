"""The last lines of a script that goes wrong in running, which make it fail under plain Python."""

from __future__ import annotations

import math

from passlab.model.difference import WrongElements
from passlab.model.launch import Call, Descriptor

WAIT = "torch.cuda.synchronize()"  # A fault of the GPU's is raised here.
_ASSERT = "torch.testing.assert_close"
_LARGEST_EXACT = 1 << 53  # Values are recorded as doubles.


def checks_result(script: str) -> bool:
    return script.rstrip().splitlines()[-1].startswith(_ASSERT)


def check_lines(wrong: WrongElements, call: Call, exact: bool, rival: str | None = None) -> str:
    """As a `Program.ending`. If the kernel is not `exact`, it allows half the distance to the wrong value.

    `rival` is the release that the expected value comes from, if that is another.
    """
    tensor = call.tensors.get(wrong.argument)
    if tensor is None or len(wrong.index) != len(tensor.shape):
        return WAIT
    if not all(0 <= at < side for at, side in zip(wrong.index, tensor.shape)):
        return WAIT
    name, *items = wrong.argument.split(".")
    is_wrapped = isinstance(call.arguments[wrong.argument], Descriptor) or tensor.reinterpreted
    element = f"{{{name}}}" + "".join(f"[{item}]" for item in items) + (".base" if is_wrapped else "")
    element += str(list(wrong.index)) if wrong.index else ""
    expected, found = (_literal(value, tensor.dtype) for value in (wrong.expected, wrong.found))
    is_rounded = not exact or ("int" in tensor.dtype and abs(wrong.expected) >= _LARGEST_EXACT)
    allowed = "equal_nan=True" if math.isnan(wrong.expected) else f"rtol=0, atol={_slack(wrong) if is_rounded else 0}"
    claim = f"With Triton {rival}, {element} is" if rival else f"By the kernel's source, {element} must be"
    return (
        f"\n# {claim} {_plain(expected)}. It comes out as {_plain(found)}.\n"
        f"{_ASSERT}({element}.item(), {expected}, {allowed})"
    )


def _literal(value: float, dtype: str) -> str:
    """Of the type that `item` returns, since `assert_close` compares types too."""
    if not math.isfinite(value):
        return f'float("{value}")'
    return repr(bool(value) if dtype == "bool" else int(value) if "int" in dtype else value)


def _plain(literal: str) -> str:
    return literal.removeprefix('float("').removesuffix('")')


def _slack(wrong: WrongElements) -> str:
    distance = abs(wrong.found - wrong.expected)
    if not math.isfinite(wrong.expected):
        return "0"
    return f"{distance / 2 if math.isfinite(distance) else max(abs(wrong.expected), 1) / 10:.1g}"
