"""A kernel with all that it needs, cut loose from the script and library that it came from."""

from __future__ import annotations

from dataclasses import dataclass, field

# Triton's names for element types, as signatures spell them, and torch's.
TORCH_TYPES = {
    "fp64": "float64",
    "fp32": "float32",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    "fp8e4b8": "float8_e4m3fnuz",
    "fp8e5b16": "float8_e5m2fnuz",
    "i1": "bool",
    "u1": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class Fact:
    """What Triton's front end made of one expression."""

    shape: tuple[int, ...] | None = None  # None for what is not a tensor or scalar.
    dtype: str | None = None  # Such as "tl.float32"; a pointer is "*" and its element.
    constant: str | None = None  # Its value as source, if it is known at compile time.


@dataclass(frozen=True)
class Program:
    imports: tuple[str, ...]
    definitions: tuple[str, ...]  # Constants, classes and functions, in the order they must run. The kernel is last.
    arguments: dict[str, str]  # An expression for each parameter.
    options: dict[str, str] = field(default_factory=dict)
    grid: tuple[int, ...] = (1,)
    environment: dict[str, str] = field(default_factory=dict)  # Variables of Triton's that the script set.
    ending: str = ""  # The script's last lines. `{name}` stands for the tensor passed as that parameter.
    facts: dict[str, Fact] = field(default_factory=dict)  # By `fact_key`, once the front end has seen this program.


def fact_key(function: str, node: object) -> str:
    """Lines count from the function's `def`."""
    span = (getattr(node, name) for name in ("lineno", "col_offset", "end_lineno", "end_col_offset"))
    return ":".join(map(str, (function, *span)))
