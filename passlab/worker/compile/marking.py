"""Makes the front end record what its IR loses: the very expression that each op computes, and which are unsigned.

Triton gives an op the position of its last operand, and only a start. Here the column becomes an index into a list.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from passlab.model.findings import FIRST_MARK, OPTIONS_MARK, UNSIGNED_MARK, Expression

_MARKED = (ast.BinOp, ast.AugAssign, ast.Call, ast.UnaryOp, ast.Compare, ast.Subscript)
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.LShift: "<<"}


def mark() -> list[Expression]:
    from triton.compiler.code_generator import CodeGenerator

    expressions: list[Expression] = []
    marks: dict[ast.AST, int] = {}
    open_nodes: list[tuple[Any, ast.AST]] = []
    real = CodeGenerator.visit

    def visit(generator: Any, node: Any) -> Any:
        if not open_nodes:
            _mark_readers_of(type(generator.builder.options), lambda: open_nodes[0][0] if open_nodes else None)
        open_nodes.append((generator, node))
        try:
            return real(generator, node)
        finally:
            open_nodes.pop()
            parent = _written([each for owner, each in open_nodes[-3:] if owner is generator])
            if open_nodes and open_nodes[-1][0] is generator and isinstance(parent, _MARKED):
                if parent not in marks:
                    marks[parent] = len(expressions)
                    expressions.append(_describe(parent))
                line = generator.begin_line + parent.lineno
                generator.builder.set_loc(generator.file_name, line, FIRST_MARK + marks[parent])

    CodeGenerator.visit = visit
    _mark_unsigned(lambda: open_nodes[-1][0].builder if open_nodes else None)
    return expressions


def _mark_unsigned(current_builder: Callable[[], Any]) -> None:
    """MLIR's integers have no sign. Only the front end's own tensors know theirs."""
    from triton.language.core import tensor

    real = tensor.__init__

    def initialise(self: Any, handle: Any, *arguments: Any, **named: Any) -> None:
        real(self, handle, *arguments, **named)
        builder = current_builder()
        if builder and hasattr(handle, "set_attr") and self.dtype.is_int_unsigned() and not self.dtype.is_bool():
            handle.set_attr(UNSIGNED_MARK, builder.get_bool_attr(True))

    tensor.__init__ = initialise


def _mark_readers_of(options_class: Any, current_generator: Callable[[], Any]) -> None:
    """The IR of most kernels is the same for any warps and stages, and need be made only once."""

    def read(options: Any, name: str) -> Any:
        if name in ("num_warps", "num_stages") and (generator := current_generator()):
            generator.module.set_attr(OPTIONS_MARK, generator.builder.get_bool_attr(True))
        return object.__getattribute__(options, name)

    options_class.__getattribute__ = read


def _written(open_nodes: list[ast.AST]) -> ast.AST | None:
    """The innermost node as the user wrote it: Triton turns `a += b` into `a = a + b` on the way."""
    innermost = open_nodes[-1] if open_nodes else None
    updates = (each for each in open_nodes if isinstance(each, ast.AugAssign))
    return next((each for each in updates if each.value is getattr(innermost, "right", None)), innermost)


def _describe(node: ast.AST) -> Expression:
    sign = _SIGNS.get(type(getattr(node, "op", None)))  # type: ignore[arg-type]
    if isinstance(node, ast.AugAssign) and sign:
        return Expression(ast.unparse(node), (ast.unparse(node.target), f"{sign}=", ast.unparse(node.value)))
    if not (isinstance(node, ast.BinOp) and sign):
        return Expression(ast.unparse(node))
    text = ast.unparse(node)
    right = ast.unparse(ast.BinOp(ast.Name("_"), node.op, node.right)).removeprefix(f"_ {sign} ")  # With its brackets.
    return Expression(text, (text.removesuffix(f" {sign} {right}"), sign, right))
