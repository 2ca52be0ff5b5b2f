"""The comments with which a file of IR states a call of its kernel, so that it can be run. See docs/formats.md.

// CALL: v1 grid 4 1 1
// ARGUMENT: x = bf16[4096] from 0 to 1
// ARGUMENT: rows = i32[4] 3 0 2 1
// ARGUMENT: out = fp32[4097] skip 1 from 0 to 0
// ARGUMENT: scale = fp32 0.5
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from passlab.model.cases import directives
from passlab.model.errors import PasslabError
from passlab.model.files import Blobs
from passlab.model.launch import Argument, Buffer, Call, Launch, Parameter, Scalar, Tensor
from passlab.model.program import TORCH_TYPES
from passlab.reference.numbers import Array, torch_dtype

_VERSION = 1
_MOST_LISTED, _MOST_ELEMENTS = 256, 1 << 26
_IR_TYPES = {  # Where the name does not follow from Triton's.
    **dict.fromkeys(("i1", "u1"), ("i1", "i8")),
    "fp8e4nv": ("f8E4M3FN", "f8E4M3FNUZ"),
    "fp8e5": ("f8E5M2",),
    "fp8e4b8": ("f8E4M3FNUZ",),
    "fp8e5b16": ("f8E5M2FNUZ",),
}
_CALL = re.compile(r"v(?P<version>\d+)(?: +grid +(?P<grid>\d+ +\d+ +\d+))?.*")
_ARGUMENT = re.compile(
    r"(?P<name>\S+) *= *(?P<type>\w+)(?:\[(?P<count>\d+)\](?: +skip +(?P<skip>\d+))?)?"
    r" +(?:from +(?P<least>\S+) +to +(?P<most>\S+)|(?P<values>.+))"
)


@dataclass(frozen=True)
class StatedArgument:
    name: str
    type: str  # As Triton spells it; for a tensor, that of its elements.
    values: tuple[int | float, ...]  # All of them, or the least and the most.
    count: int | None = None  # None for a scalar.
    skip: int = 0  # Elements before the one that the kernel is pointed at.
    is_drawn: bool = False

    def __str__(self) -> str:
        size = "" if self.count is None else f"[{self.count}]" + f" skip {self.skip}" * bool(self.skip)
        values = "from {} to {}".format(*self.values) if self.is_drawn else " ".join(map(str, self.values))
        return f"{self.name} = {self.type}{size} {values}"

    def contents(self) -> bytes:
        """What is drawn depends on the name alone, and is the same on every machine. Whole ends give whole numbers."""
        dtype = torch_dtype(TORCH_TYPES[self.type])
        if not self.is_drawn:
            return np.array(self.values, dtype).tobytes()
        least, most = self.values
        shares = np.frombuffer(hashlib.shake_128(self.name.encode()).digest(4 * (self.count or 0)), "<u4") / 2**32
        is_whole = isinstance(least, int) and isinstance(most, int)
        values = np.floor(shares * (most - least + 1)) if is_whole else shares * (most - least)
        return bytes((least + values).astype(dtype).tobytes())


@dataclass(frozen=True)
class StatedCall:
    grid: tuple[int, ...]
    arguments: tuple[StatedArgument, ...]

    def only(self, names: Iterable[str]) -> StatedCall:
        by_name = {each.name: each for each in self.arguments}
        return StatedCall(self.grid, tuple(by_name[name] for name in names))

    def require_types(self, types: Sequence[str]) -> None:
        """`types` are the kernel's, each up to the element of a pointer."""
        if len(types) != len(self.arguments):
            raise PasslabError(
                f"its kernel takes {len(types)} arguments, and it has {len(self.arguments)} ARGUMENT lines"
            )
        for argument, wanted in zip(self.arguments, types):
            element = wanted.removeprefix("!tt.ptr<")
            fits = element in _IR_TYPES.get(argument.type, (re.sub("^u", "i", argument.type).replace("fp", "f"),))
            if not fits or (element == wanted) != (argument.count is None):
                raise PasslabError(f"{argument.name} is {wanted}{'>' * ('<' in wanted)}, and not as in `{argument}`")

    def comments(self) -> str:
        lines = [f"CALL: v{_VERSION} grid {' '.join(map(str, self.grid))}", *(f"ARGUMENT: {a}" for a in self.arguments)]
        return "".join(f"// {line}\n" for line in lines)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(each.name, "*" * (each.count is not None) + each.type) for each in self.arguments)

    def call(self, blobs: Blobs) -> Call:
        arguments: dict[str, Argument] = {}
        buffers: list[Buffer] = []
        for each in self.arguments:
            if each.count is None:
                arguments[each.name] = Scalar(each.values[0])
                continue
            contents, dtype = each.contents(), TORCH_TYPES[each.type]
            offset = each.skip * torch_dtype(dtype).itemsize
            arguments[each.name] = Tensor(dtype, (each.count - each.skip,), (1,), len(buffers), offset)
            buffers.append(Buffer(len(contents), blobs.put(contents)))
        return Call(self.grid, arguments, tuple(buffers))


def read_call(text: str) -> StatedCall:
    line, *others = directives(text, "CALL")
    match = _CALL.fullmatch(line)
    if match and int(match["version"]) > _VERSION:
        raise PasslabError(f"its CALL is of version {match['version']}, which takes a newer passlab")
    if others or not (match and match["grid"]):
        raise PasslabError(f"expected one line like `CALL: v{_VERSION} grid 4 1 1`, found `CALL: {line}`")
    arguments = tuple(map(_read_argument, directives(text, "ARGUMENT")))
    if len({each.name for each in arguments}) < len(arguments):
        raise PasslabError("two of its ARGUMENT lines have the same name")
    return StatedCall(tuple(map(int, match["grid"].split())), arguments)


def _read_argument(line: str) -> StatedArgument:
    match = _ARGUMENT.fullmatch(line)
    try:
        if match is None or match["type"] not in TORCH_TYPES:
            raise ValueError("expected `x = fp32[64] from 0 to 1`, `x = i32[3] 2 0 1` or `n = i32 64`")
        count, words = int(match["count"]) if match["count"] else None, match["values"]
        values = tuple(map(_number, words.split() if words else (match["least"], match["most"])))
        argument = StatedArgument(match["name"], match["type"], values, count, int(match["skip"] or 0), not words)
        if count is not None and not argument.skip < count <= _MOST_ELEMENTS:
            raise ValueError(f"a tensor has from 1 to {_MOST_ELEMENTS} elements, beyond those that are skipped")
        if len(values) != (count or 1) if words else count is None:
            raise ValueError(f"it needs {count or 1} of its values, and lists {len(values) if words else 0}")
        np.array(values, torch_dtype(TORCH_TYPES[argument.type]))
    except (ValueError, OverflowError) as error:
        raise PasslabError(f"cannot read `ARGUMENT: {line[:80]}`: {error}") from None
    return argument


def _number(word: str) -> int | float:
    return int(word) if re.fullmatch(r"[-+]?\d+", word) else float(word)


def stated_like(launch: Launch, call: Call, read: Callable[[str], bytes]) -> StatedCall | None:
    """Short tensors keep their values, and long ones their range. None for descriptors, and for aliases."""
    arguments = []
    for parameter in (each for each in launch.parameters if each.type != "constexpr"):
        given, kind = call.arguments.get(parameter.name), parameter.type.lstrip("*k")
        if kind not in TORCH_TYPES or not isinstance(given, Scalar | Tensor) or not call.has_data:
            return None
        if isinstance(given, Scalar):
            arguments.append(StatedArgument(parameter.name, kind, (given.value + 0,)))
            continue
        dtype, contents = torch_dtype(TORCH_TYPES[kind]), read(call.buffers[given.buffer].blob or "")
        values = np.frombuffer(contents, dtype, len(contents) // dtype.itemsize)
        arguments.append(_tensor_like(parameter.name, kind, values, given.offset // dtype.itemsize))
    has_aliases = len(call.tensors) > len({each.buffer for each in call.tensors.values()})
    is_in_range = all(each.count is None or each.skip < each.count <= _MOST_ELEMENTS for each in arguments)
    return StatedCall(call.grid, tuple(arguments)) if is_in_range and not has_aliases else None


def _tensor_like(name: str, kind: str, values: Array, skip: int) -> StatedArgument:
    numbers = values + 0 if values.dtype.kind in "iub" else np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    if numbers.dtype.kind == "f" and (numbers == numbers.astype(np.float32).round()).all():
        numbers = numbers.clip(-(2**31), 2**31).astype(np.int64)
    least, most = (numbers.min().item(), numbers.max().item()) if numbers.size else (0, 0)
    if len(values) <= _MOST_LISTED and least != most and (len(values) <= 16 or (least, most) != (0, 1)):
        return StatedArgument(name, kind, tuple(numbers.tolist()), len(values), skip)
    return StatedArgument(name, kind, (least, most), len(values), skip, is_drawn=True)
