"""Watches the front end, to learn the type or the constant value of every expression in a kernel."""

from __future__ import annotations

import ast
import math
from typing import Any

from passlab.model.program import Fact, fact_key


def watch() -> dict[str, Fact]:
    """The result fills up as kernels are compiled. An expression that is visited with two values gets no fact."""
    from triton.compiler.code_generator import CodeGenerator

    facts: dict[str, Fact] = {}
    real = CodeGenerator.visit

    def visit(generator: Any, node: Any) -> Any:
        value = real(generator, node)
        if isinstance(node, ast.expr) and getattr(node, "end_lineno", None):
            key, fact = fact_key(generator.jit_fn.__name__, node), _fact(value)
            facts[key] = fact if facts.get(key, fact) == fact else Fact()
        return value

    CodeGenerator.visit = visit
    return facts


def _fact(value: Any) -> Fact:
    if type(value).__name__ == "tensor":
        return Fact(tuple(int(getattr(side, "value", side)) for side in value.shape), _dtype(value.dtype))
    value = value.value if type(value).__name__ == "constexpr" else value
    if type(value).__name__ == "dtype":
        return Fact(constant=_dtype(value))
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return Fact(constant=repr(value))
    return Fact()


def _dtype(dtype: Any) -> str | None:
    if dtype.is_ptr():
        return None if dtype.element_ty.is_block() else f"*{_dtype(dtype.element_ty)}"
    return f"tl.{dtype.codegen_name()}"
