"""What makes one program new beside others: the op and layout combinations that the passes gave it."""

from __future__ import annotations

import ast
import functools
import re
import zlib

from passlab.ir.tree import Op
from passlab.model.program import Program

_LAYOUT_WORDS = re.compile(r"#\w+\.(\w+)<|(versionMajor = \d|opIdx = \d|kWidth = \d+|transposed = true|CGALayout)")
_COMMON = {
    "load",
    "store",
    "arange",
    "to",
    "jit",
    "full",
    "zeros",
    "program_id",
    "broadcast_to",
    "set_auto_layout",
    "range",
}
_ALIKE = {"min": "max", "argmin": "argmax", "minimum": "maximum", "atomic_min": "atomic_max", "trans": "permute"}
OPERATORS = {"sub", "floordiv", "mod", "bitor", "bitxor", "lshift", "rshift"}
_SETTINGS = {"mask", "reverse", "flatten", "warp_specialize", "loop_unroll_factor", "noinline"}


@functools.lru_cache(4096)
def _kind(type: str) -> str:
    """A type without its sizes."""
    sides, _, rest = type.partition(",")
    element = re.sub(r"\d+x", "x", sides.partition("<")[2] or sides)
    return element + " ".join(name or setting for name, setting in _LAYOUT_WORDS.findall(rest))


def combinations(module: Op) -> set[int]:
    """Each as a checksum. Elementwise ops are all alike to the layout passes, so they are left out."""
    found = set()
    for op in (op for op in module.walk() if not op.name.startswith(("arith.", "math.", "tt.addptr", "tt.splat"))):
        types = sorted({_kind(value.type) for value in (*op.operands[:2], *op.results[:1])})
        inside = sorted(
            {inner.name for inner in op.walk() if inner.regions or "dot" in inner.name} if op.regions else ()
        )
        if op.name not in ("tt.func", "builtin.module"):
            found.add(zlib.crc32(repr((op.kind, op.get("axis"), types, inside)).encode()))
    return found


def ingredients(program: Program) -> frozenset[str]:
    """The constructs in a program, bar those that nearly all have."""
    found = {"num_ctas"} if program.options.get("num_ctas", "1") != "1" else set()
    found |= {"make_tensor_descriptor" for text in program.arguments.values() if "TensorDescriptor" in text}
    for node in (node for text in program.definitions for node in ast.walk(ast.parse(text))):
        if isinstance(node, (ast.For, ast.While, ast.If)):
            found.add(type(node).__name__.lower())
        elif isinstance(node, ast.BinOp):
            found |= {type(node.op).__name__.lower()} & OPERATORS
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            found.add(_ALIKE.get(node.func.attr, node.func.attr))
            found.update(word.arg for word in node.keywords if word.arg in _SETTINGS)
    return frozenset(found - _COMMON)
