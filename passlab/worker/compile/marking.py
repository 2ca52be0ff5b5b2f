"""Makes the front end tie each op to the very expression that it computes.

Triton gives an op the position of its last operand, and only a start. Here the column becomes an index into a list.
"""

from __future__ import annotations

import ast
from typing import Any

from passlab.model.findings import FIRST_MARK, Expression

_MARKED = (ast.BinOp, ast.AugAssign, ast.Call, ast.UnaryOp, ast.Compare, ast.Subscript)
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.LShift: "<<"}


def mark() -> list[Expression]:
    from triton.compiler.code_generator import CodeGenerator

    expressions: list[Expression] = []
    marks: dict[ast.AST, int] = {}
    open_nodes: list[tuple[Any, ast.AST]] = []
    real = CodeGenerator.visit

    def visit(generator: Any, node: Any) -> Any:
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
    return expressions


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
