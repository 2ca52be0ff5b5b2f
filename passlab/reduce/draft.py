"""A program opened up as syntax trees, to be edited and closed again."""

from __future__ import annotations

import ast
import builtins
import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any

from passlab.model.program import Fact, Program, fact_key

_EFFECTS = ("store", "atomic_", "print", "assert", "barrier", "assume", "wait", "async", "scatter")


class Draft:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.trees = [ast.parse(text).body[0] for text in program.definitions]
        self.arguments, self.options = dict(program.arguments), dict(program.options)
        self.nodes = [node for tree in self.trees for node in ast.walk(tree)]
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}

    @property
    def functions(self) -> list[ast.FunctionDef]:
        return [tree for tree in self.trees if isinstance(tree, ast.FunctionDef)]

    @property
    def kernel(self) -> ast.FunctionDef:
        return self.functions[-1]

    def function_of(self, node: ast.AST) -> ast.AST:
        while node in self.parents:
            node = self.parents[node]
        return node

    def statement_of(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        return node

    def fact(self, node: ast.expr) -> Fact:
        function: Any = self.function_of(node)
        above = getattr(function, "lineno", 1) - 1  # Its decorators.
        span = ast.Pass(
            lineno=node.lineno - above,
            col_offset=node.col_offset,
            end_lineno=(node.end_lineno or 0) - above,
            end_col_offset=node.end_col_offset,
        )
        return self.program.facts.get(fact_key(getattr(function, "name", ""), span), Fact())

    def statements(self) -> list[ast.stmt]:
        """Those of all functions, in the order they are written."""
        return [node for function in self.functions for node in in_order(function)[1:] if isinstance(node, ast.stmt)]

    def expressions(self) -> list[ast.expr]:
        """From the last statement back, and in each the whole before its parts."""
        return [node for statement in reversed(self.statements()) for node in _own_expressions(statement)]

    def replace(self, old: ast.AST, *new: ast.AST) -> None:
        parent = self.parents[old]
        for name, value in ast.iter_fields(parent):
            if value is old:
                setattr(parent, name, new[0])
            elif isinstance(value, list) and old in value:
                at = value.index(old)
                value[at : at + 1] = new
        self.parents.update(dict.fromkeys(new, parent))

    def close(self, sweep: bool) -> Program | None:
        """None if the edit broke the program in a way that needs no compiler to see. `sweep` drops dead code."""
        for function in self.functions:
            while sweep and _drop_dead(function):
                pass
            _mend_blocks(function)
        self._drop_unused_parameters()
        self._drop_unused_definitions()
        definitions = tuple(ast.unparse(ast.fix_missing_locations(tree)) for tree in self.trees)
        known = set(re.findall(r"\w+", " ".join(self.program.imports))) | {"tl", "triton"} | set(dir(builtins))
        known |= {name for tree in self.trees for name in _defined(tree)}
        if not all(_names_are_bound(function, known) for function in self.functions):
            return None
        changes = {"definitions": definitions, "arguments": self.arguments, "options": self.options, "facts": {}}
        return dataclasses.replace(self.program, **changes)  # type: ignore[arg-type]

    def _drop_unused_parameters(self) -> None:
        kernel = self.kernel
        used = {name for statement in kernel.body for name in names_read(statement)}
        kernel.args.args = [parameter for parameter in kernel.args.args if parameter.arg in used]
        kernel.args.defaults = []
        self.arguments = {name: value for name, value in self.arguments.items() if name in used}
        for decorator in kernel.decorator_list:
            for listed in (node for node in ast.walk(decorator) if isinstance(node, ast.List)):
                listed.elts = [each for each in listed.elts if getattr(each, "value", None) in used]
            if isinstance(decorator, ast.Call):
                decorator.keywords = [each for each in decorator.keywords if getattr(each.value, "elts", True)]
                kernel.decorator_list = [decorator if decorator.keywords else decorator.func]

    def _drop_unused_definitions(self) -> None:
        needed = set(re.findall(r"\w+", " ".join(self.arguments.values()))) | {self.kernel.name}
        for tree in reversed(list(self.trees)):
            if needed & _defined(tree):
                needed |= names_read(tree)
            else:
                self.trees.remove(tree)


def edit(
    draft: Draft, change: Callable[..., object], *nodes: ast.AST, sweep: bool = True
) -> Callable[[], Program | None]:
    """`change` gets a fresh draft and its twins of `nodes`. It may return False to decline."""

    def apply() -> Program | None:
        fresh = Draft(draft.program)
        twins = dict(zip(draft.nodes, fresh.nodes))
        return None if change(fresh, *(twins[node] for node in nodes)) is False else fresh.close(sweep)

    return apply


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def in_order(node: ast.AST) -> list[ast.AST]:
    return [node, *(inner for child in ast.iter_child_nodes(node) for inner in in_order(child))]


def _own_expressions(statement: ast.stmt) -> Iterator[ast.expr]:
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.expr):
            found = (node for node in ast.walk(child) if isinstance(node, ast.expr))
            yield from (node for node in found if not isinstance(getattr(node, "ctx", None), ast.Store))


def names_read(node: ast.AST) -> set[str]:
    nodes = list(ast.walk(node))
    updated = (each.target for each in nodes if isinstance(each, ast.AugAssign))
    loaded = (each for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load))
    return {each.id for each in (*loaded, *updated) if isinstance(each, ast.Name)}


def names_written(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]


def _defined(tree: ast.AST) -> set[str]:
    return {tree.name} if isinstance(tree, (ast.FunctionDef, ast.ClassDef)) else set(names_written(tree))


def has_effects(node: ast.AST) -> bool:
    calls = (each.func for each in ast.walk(node) if isinstance(each, ast.Call))
    return any(any(word in getattr(called, "attr", "") for word in _EFFECTS) for called in calls)


def _blocks(function: ast.AST) -> Iterator[list[ast.stmt]]:
    return (getattr(node, name) for node in ast.walk(function) for name in ("body", "orelse") if _is_block(node, name))


def _is_block(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.stmt) and isinstance(getattr(node, name, None), list)


def _drop_dead(function: ast.FunctionDef) -> bool:
    """Keeps the assignments whose names can reach an effect, and blocks that still hold something."""
    assignments = [node for node in ast.walk(function) if _is_pure_assignment(node)]
    statements = (node for node in ast.walk(function) if isinstance(node, ast.stmt) and node not in assignments)
    live = {name for node in statements for part in _own_expressions(node) for name in names_read(part)}
    while reached := [node for node in assignments if live.intersection(names_written(node))]:
        assignments = [node for node in assignments if node not in reached]
        live.update(*map(names_read, reached))

    def is_dead(node: ast.stmt) -> bool:
        hollow = isinstance(node, (ast.For, ast.If)) and not node.body and not node.orelse
        idle = isinstance(node, ast.Expr) and isinstance(node.value, (ast.Constant, ast.Name))
        return node in assignments or hollow or idle or isinstance(node, ast.Pass)

    dropped = False
    for block in list(_blocks(function)):
        dropped = dropped or any(map(is_dead, block))
        block[:] = [node for node in block if not is_dead(node)]
    return dropped


def _is_pure_assignment(node: ast.AST) -> bool:
    return isinstance(node, (ast.Assign, ast.AugAssign, ast.AnnAssign)) and not has_effects(node)


def _mend_blocks(function: ast.AST) -> None:
    for node in ast.walk(function):
        for name in ("body", "orelse"):
            if _is_block(node, name):
                kept = [each for each in getattr(node, name) if not isinstance(each, ast.Pass)]
                setattr(node, name, kept or [ast.Pass()] * (name == "body"))


def _names_are_bound(function: ast.FunctionDef, known: set[str]) -> bool:
    bound = known | {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
    for statement in (node for node in in_order(function)[1:] if isinstance(node, ast.stmt)):
        parts = [child for child in ast.iter_child_nodes(statement) if not isinstance(child, ast.stmt)]
        inner = {
            name
            for part in parts
            for node in ast.walk(part)
            if isinstance(node, ast.comprehension)
            for name in names_written(node)
        }
        read = names_read(statement) if isinstance(statement, ast.AugAssign) else set().union(*map(names_read, parts))
        if not read <= bound | inner:
            return False
        bound |= {name for part in parts for name in names_written(part)}
    return True
