"""A file of the script's as a tree: its scopes, its bindings, and the expression that is running."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Syntax:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def scope_of(self, node: ast.AST) -> ast.AST:
        return next((each for each in self.around(node) if isinstance(each, Function)), self.tree)

    def running(self, code: CodeType, instruction: int, line: int) -> list[ast.expr]:
        """The expression that an instruction belongs to. Python 3.10 knows only its line, so there may be several."""
        nodes = [node for node in self.parents if isinstance(node, (ast.expr, ast.stmt))]
        positions: Iterable[tuple[Any, ...]] = getattr(code, "co_positions", tuple)()
        first, last, start, end = next(itertools.islice(positions, instruction // 2, None), (None,) * 4)
        if start is None:
            nodes = [node for node in nodes if node.lineno <= line <= end_of(node)[0]]
            nodes = [node for node in nodes if isinstance(node, ast.Call) or (node.lineno == line and _asks(node))]
        else:
            around = (node for node in nodes if (node.lineno, node.col_offset) <= (first, start))
            nodes = [node for node in around if end_of(node) >= (last, end)][-1:]  # They stand in the order of depth.
        parts = (node if isinstance(node, ast.expr) else _deciding(node) for node in nodes)
        return [part for part in parts if part]

    def bindings(self, name: str, scope: ast.AST) -> list[ast.AST]:
        """What a scope gives a name: the assigned expressions, and the nodes of other bindings."""
        found: list[ast.AST] = []
        for node in ast.walk(scope):
            is_target = isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
            is_other = getattr(node, "name", None) == name or (isinstance(node, ast.arg) and node.arg == name)
            if (is_target or is_other) and self.scope_of(node) is scope:
                parent = self.parents[node]
                found.append(parent.value if is_target and isinstance(parent, ast.Assign) else node)
        return found

    def home_of(self, use: ast.Name) -> ast.AST:
        """The scope whose variable it is."""
        scopes = (each for each in self.around(use) if isinstance(each, Function))
        return next((scope for scope in scopes if self.bindings(use.id, scope)), self.tree)


def _asks(node: ast.AST) -> bool:
    """Whether it may ask a tensor for its truth, its items or its value as an index."""
    return isinstance(node, (ast.If, ast.While, ast.For, ast.Assert, ast.IfExp, ast.BoolOp, ast.Subscript))


def _deciding(statement: ast.AST) -> ast.expr | None:
    """The part of a statement whose truth or items Python asks for."""
    return getattr(statement, "test", None) or getattr(statement, "iter", None) or getattr(statement, "value", None)


@functools.cache
def syntax_of(filename: str) -> Syntax | None:
    try:
        return Syntax(ast.parse("".join(linecache.getlines(filename))))
    except (SyntaxError, ValueError, RecursionError):
        return None


def end_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)
