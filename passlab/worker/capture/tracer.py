"""Finds the uses of one value within one file. `flow` says what that is for."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from types import CodeType

from passlab.model.launch import Location
from passlab.worker.capture.syntax import Function, Syntax, end_of

# Calls that launch nothing and change no argument.
_BUILTINS = re.compile(
    "print|pprint|tabulate|format|repr|str|int|float|bool|abs|round|min|max|sum|len|all|any|sorted|list|tuple|dict|set"
    "|zip|range|enumerate|isinstance|exit|quit|cdiv|next_power_of_2"
)
_METHODS = re.compile(
    "format|join|write|print|debug|info|warning|warn|error|critical|exception|log|set_postfix|set_description|exit|fail"
    "|approx|item|tolist|numpy|cpu|detach|float|double|abs|max|min|mean|sum|std|norm|all|any|numel|nelement|size|stride"
    "|tabulate|element_size|flatten|nonzero|argmax|items|keys|values|cdiv|next_power_of_2"
)
_MODULES = ("math", "statistics", "json", "np", "numpy", "torch", "pd", "plt")
_COLLECTING = ("append", "extend", "add", "update")
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass
class Flow:
    escapes: bool = False
    returned: bool = False  # From the function that read it.
    raises: bool = False  # It decides on a `raise`,
    asserts: bool = False  # or on an assertion.
    lines: set[Location] = field(default_factory=set)  # Of the statements that use it, or that it decides on.

    def add(self, other: Flow) -> None:
        self.escapes |= other.escapes
        self.raises |= other.raises
        self.asserts |= other.asserts
        self.lines |= other.lines


class Tracer:
    def __init__(self, source: Syntax, code: CodeType, running: ast.AST) -> None:
        self.source, self.file, self.running, self.flow = source, code.co_filename, running, Flow()
        self._seen: set[ast.AST] = set()
        self._entered: set[ast.AST] = set()  # Functions that it was passed to.

    def escape(self) -> None:
        self.flow.escapes = True

    def value(self, node: ast.AST) -> None:
        """`node` evaluates to something that depends on the value."""
        if node in self._seen:
            return
        self._seen.add(node)
        match parent := self.source.parents[node]:
            case ast.stmt():
                self.statement(parent)
                return
            case ast.Call():
                self.call(parent, node)
            case ast.BoolOp() | ast.IfExp():
                decides = node is getattr(parent, "test", node)
                self.decided([each for each in ast.iter_child_nodes(parent) if decides and each is not node])
            case ast.comprehension():
                self.decided([self.source.parents[parent]])
            case ast.NamedExpr(target):
                self.assign(target)
            case ast.Lambda():
                self.returned_from(parent)
                return
            case ast.Subscript(ctx=ast.Store()):
                self.assign(parent)
                return
            case ast.Yield() | ast.YieldFrom() | ast.withitem() | ast.arguments():
                self.escape()
        self.value(parent)

    def statement(self, statement: ast.stmt) -> None:
        last = statement.end_lineno or statement.lineno
        self.flow.lines.update(Location(self.file, line) for line in range(statement.lineno, last + 1))
        match statement:
            case ast.Assert():
                self.flow.asserts = True
                self.failure(statement)
            case ast.Raise():
                self.flow.raises = True
                self.failure(statement)
            case ast.Expr() | ast.Pass():
                pass
            case ast.Assign(targets):
                for target in targets:
                    self.assign(target)
            case ast.AugAssign(target) | ast.AnnAssign(target):
                self.assign(target)
            case ast.Return():
                self.returned_from(self.source.scope_of(statement))
            case (
                ast.If(body=body, orelse=other) | ast.While(body=body, orelse=other) | ast.For(body=body, orelse=other)
            ):
                self.branches(statement, [*body, *other])
            case _:
                self.escape()

    def failure(self, statement: ast.stmt) -> None:
        """The value decides whether an exception is raised, and so what a `try` around it goes on to do."""
        for attempt in (each for each in self.source.around(statement) if isinstance(each, ast.Try)):
            if attempt.handlers and attempt not in self._seen and end_of(statement) <= end_of(attempt.body[-1]):
                self._seen.add(attempt)
                rest = [each for each in attempt.body if end_of(each) > end_of(statement)]
                self.branches(
                    attempt, [*rest, *attempt.orelse, *(part for each in attempt.handlers for part in each.body)]
                )

    def branches(self, choice: ast.stmt, statements: list[ast.stmt]) -> None:
        """The value decides whether these run."""
        self.decided([*statements])
        if isinstance(choice, ast.For):
            self.assign(choice.target)
        for statement in statements:
            self.statement(statement)
        if any(isinstance(node, ast.Return) for each in statements for node in ast.walk(each)):
            function = self.source.scope_of(choice)
            loops = (each for each in self.source.around(choice) if isinstance(each, (ast.For, ast.While)))
            later = [each for each in ast.iter_child_nodes(function) if end_of(each) > end_of(choice)]
            self.decided([*loops, *later])

    def decided(self, nodes: list[ast.AST]) -> None:
        """Code that may or may not run must not launch."""
        for call in (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Call)):
            if call in self._seen or self.is_harmless(call):
                continue
            if isinstance(call.func, ast.Attribute) and call.func.attr in _COLLECTING:
                self.collect(call.func.value)
            else:
                self.escape()

    def returned_from(self, function: ast.AST) -> None:
        if function is self.running:
            self.flow.returned = True
        elif isinstance(function, ast.Lambda) and function not in self._entered:
            self.value(function)
        elif function not in self._entered:  # A closure or a global: its callers are not known.
            self.escape()

    def call(self, call: ast.Call, part: ast.AST) -> None:
        """The call's result is followed in any case."""
        function = call.func
        if part is function:
            is_method = isinstance(function, ast.Attribute) and not function.attr.endswith("_")
            if not is_method:  # It picks the kernel, the grid or the function.
                self.escape()
        elif self.is_harmless(call):
            self.flow.asserts |= "assert" in ast.unparse(function)
        elif isinstance(function, ast.Attribute) and function.attr in _COLLECTING:
            self.collect(function.value)
        elif isinstance(function, ast.Name) and (callees := self.definitions(function)):
            for callee in callees:
                self.enter(callee, call, part)
        else:
            self.escape()

    def is_harmless(self, call: ast.Call) -> bool:
        function = root = call.func
        while isinstance(root, ast.Attribute):
            root = root.value
        name = getattr(function, "attr", None) or getattr(function, "id", "")
        if isinstance(function, ast.Name) and self.definitions(function):
            return False
        if name.startswith("assert") or name.endswith(("Error", "Exception", "Exit")):
            return True
        if isinstance(function, ast.Name):
            return bool(_BUILTINS.fullmatch(name))
        changes = name.endswith(("_", "seed")) or any(keyword.arg == "out" for keyword in call.keywords)
        is_custom_op = ast.unparse(function).startswith(("torch.ops", "torch.autograd"))
        return not (changes or is_custom_op) and (
            bool(_METHODS.fullmatch(name)) or getattr(root, "id", None) in _MODULES
        )

    def definitions(self, name: ast.Name) -> list[Function]:
        """All that a name may stand for, if those are plain functions of this file."""
        bound = self.source.bindings(name.id, self.source.home_of(name))
        plain = [each for each in bound if isinstance(each, Function) and not getattr(each, "decorator_list", ())]
        return plain if len(plain) == len(bound) else []

    def enter(self, callee: Function, call: ast.Call, part: ast.AST) -> None:
        self._entered.add(callee)
        parameters = [node for node in ast.walk(callee.args) if isinstance(node, ast.arg)]
        names = [each.arg for each in (*callee.args.posonlyargs, *callee.args.args)]
        is_plain = not any(isinstance(each, ast.Starred) for each in call.args)
        wanted = names[call.args.index(part) :][:1] if is_plain and part in call.args else [getattr(part, "arg", None)]
        for parameter in [each for each in parameters if each.arg in wanted] or parameters:
            self.uses(parameter.arg, callee, since=None)

    def assign(self, target: ast.expr) -> None:
        match target:
            case ast.Name(name):
                scope = self.source.scope_of(target)
                shared = (node for node in ast.walk(scope) if isinstance(node, (ast.Global, ast.Nonlocal)))
                if any(name in node.names for node in shared) and scope is not self.source.tree:
                    self.escape()
                self.uses(name, scope, since=target)
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self.assign(part)
            case ast.Starred(inner):
                self.assign(inner)
            case ast.Subscript(container):
                self.collect(container)
            case _:
                self.escape()

    def collect(self, container: ast.expr) -> None:
        """Only a list or a dictionary that is plainly the scope's own has no other name."""
        while isinstance(container, ast.Subscript):
            container = container.value
        if not isinstance(container, ast.Name):
            self.escape()
            return
        scope = self.source.home_of(container)
        bound = self.source.bindings(container.id, scope)
        if not (bound and all(isinstance(each, (ast.List, ast.Dict, ast.Set, _Comprehension)) for each in bound)):
            self.escape()
        self.uses(container.id, scope, since=None)

    def uses(self, name: str, scope: ast.AST, since: ast.expr | None) -> None:
        loads = (node for node in ast.walk(scope) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))
        for use in (node for node in loads if node.id == name and self.source.home_of(node) is scope):
            if since is None or self.may_follow(use, since, scope):
                self.value(use)

    def may_follow(self, use: ast.Name, binding: ast.expr, scope: ast.AST) -> bool:
        """Whether a use can see what a binding gave the name."""
        loops = [each for each in self.source.around(binding) if isinstance(each, (ast.For, ast.While))]
        if self.source.scope_of(use) is not scope or any(each in loops for each in self.source.around(use)):
            return True
        statement = next(each for each in self.source.around(binding) if isinstance(each, ast.stmt))
        is_own_input = isinstance(statement, ast.Assign) and binding in statement.targets
        return end_of(use) > end_of(statement if is_own_input else binding)
