"""Puts the body of a helper, or the value of a variable, where it is used."""

from __future__ import annotations

import ast
import copy

from passlab.model.program import Program
from passlab.reduce.draft import Draft, edit, has_effects, names_read, names_written
from passlab.reduce.engine import Edit

_READABLE = 88  # No value is inlined into a line that would grow longer.


def inline_helpers(program: Program) -> list[Edit[Program]]:
    draft = Draft(program)
    return [edit(draft, _inline_everywhere, helper) for helper in draft.functions[:-1]]


def _inline_everywhere(draft: Draft, helper: ast.FunctionDef) -> bool:
    returns = [node for node in ast.walk(helper) if isinstance(node, ast.Return)]
    if returns not in ([], [helper.body[-1]]) or helper.args.vararg:
        return False
    while calls := [node for tree in draft.trees for node in ast.walk(tree) if _calls(node, helper)]:
        if draft.function_of(calls[-1]) is helper or not _inline(draft, calls[-1], helper):  # type: ignore[arg-type]
            return False
        draft.parents = {
            child: node for tree in draft.trees for node in ast.walk(tree) for child in ast.iter_child_nodes(node)
        }
    return True


def _calls(node: ast.AST, helper: ast.FunctionDef) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) == helper.name


def _inline(draft: Draft, call: ast.Call, helper: ast.FunctionDef) -> bool:
    names = [parameter.arg for parameter in helper.args.args]
    given: dict[str | None, ast.expr] = dict(zip(reversed(names), reversed(helper.args.defaults)))
    given.update([*zip(names, call.args), *((keyword.arg, keyword.value) for keyword in call.keywords)])
    statement = draft.statement_of(call)
    if set(given) != set(names) or isinstance(statement, (ast.While, ast.FunctionDef)):
        return False
    caller = draft.function_of(call)
    taken = (
        names_read(caller)
        | set(names_written(caller))
        | {each.arg for each in ast.walk(caller) if isinstance(each, ast.arg)}
    )
    written = set(names_written(helper))
    values: dict[str, ast.expr] = {}
    before: list[ast.stmt] = []
    for name in dict.fromkeys([*names, *sorted(written)]):
        uses = sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(helper))
        if name in given and name not in written and (uses < 2 or isinstance(given[name], (ast.Name, ast.Constant))):
            values[name] = given[name]
            continue
        fresh = next(each for each in (name, *(f"{name}{n}" for n in range(2, len(taken) + 3))) if each not in taken)
        taken.add(fresh)
        values[name] = ast.Name(fresh, ast.Load())
        if name in given:
            before.append(ast.Assign([ast.Name(fresh, ast.Store())], given[name]))
    body = [_Substitute(values).visit(copy.deepcopy(each)) for each in helper.body]
    result = body.pop().value if isinstance(body[-1], ast.Return) else None
    alone = isinstance(statement, ast.Expr) and statement.value is call
    draft.replace(call, result or ast.Constant(None))
    draft.replace(statement, *before, *body, *([] if alone and result is None else [statement]))
    return True


class _Substitute(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self.values = values

    def visit_Name(self, node: ast.Name) -> ast.AST:
        value = copy.deepcopy(self.values.get(node.id, node))
        return ast.Name(value.id, node.ctx) if isinstance(value, ast.Name) else value


def inline_variables(program: Program) -> list[Edit[Program]]:
    """A variable that is set once goes if it is only another name, or is used once in a line that stays short."""
    draft = Draft(program)
    assignments = (node for node in reversed(draft.statements()) if isinstance(node, ast.Assign))
    return [edit(draft, _inline_variable, node) for node in assignments if isinstance(node.targets[0], ast.Name)]


def _inline_variable(draft: Draft, assignment: ast.Assign) -> bool:
    function, (name, *_) = draft.function_of(assignment), names_written(assignment)
    if names_written(function).count(name) > 1 or has_effects(assignment):
        return False
    uses = [node for node in ast.walk(function) if getattr(node, "id", None) == name and node not in assignment.targets]
    trivial = isinstance(assignment.value, (ast.Name, ast.Constant))
    statements = [draft.statement_of(use) for use in uses]
    if not trivial and (len(uses) != 1 or _is_a_step(assignment.value)):
        return False
    for use in uses:
        draft.replace(use, copy.deepcopy(assignment.value))
    draft.replace(assignment)
    return trivial or all(len(ast.unparse(each).splitlines()[0]) <= _READABLE for each in statements)


def _is_a_step(value: ast.expr) -> bool:
    """Dots, reductions and the like are what a reader looks for, so they keep their names."""
    called = {getattr(node.func, "attr", "") for node in ast.walk(value) if isinstance(node, ast.Call)}
    return bool(called & {"dot", "sum", "max", "min", "reduce", "cumsum", "gather", "make_tensor_descriptor"})
