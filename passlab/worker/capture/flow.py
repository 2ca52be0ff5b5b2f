"""Follows a value that the script has just read out of a tensor, through the script's source.

A Python number cannot carry a mark, so its uses are found by reading the code. The value is *contained* if all of them
end in an assertion, a message or an exit: then no launch can depend on it. In any other case, and wherever the source
is not understood, it *escapes*. Names are followed through their scope, arguments into the functions of the same file,
and a returned value into the frames that are waiting for it.
"""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
import os
import re
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from types import CodeType, FrameType
from typing import Any

from passlab.model.launch import Location
from passlab.worker.capture.frames import is_machinery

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
_EXPECTING = re.compile(r"raises\(|assertRaises|expectedFailure|xfail|suppress\(")
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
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


def follow(frame: FrameType | None) -> Flow:
    """Of the value that `frame` is about to hand to its caller."""
    whole, is_waiting = Flow(), True
    while frame and (is_waiting or whole.raises or whole.asserts):
        code = frame.f_code
        if is_machinery(code.co_filename):
            into_launch = is_waiting and whole.lines and os.path.join("triton", "runtime", "") in code.co_filename
            whole.escapes |= bool(into_launch)  # From a grid function or a heuristic.
        else:
            if is_waiting:
                here = _in_function(code, frame.f_lasti, frame.f_lineno)
                whole.add(here)
                is_waiting = here.returned
            if whole.raises or whole.asserts:
                whole.escapes |= _is_caught(code, frame.f_lineno, whole.raises)
        frame = frame.f_back
    return whole


class Handling(Enum):
    """What the script does with a failing assertion."""

    NOTHING = auto()
    CATCHES = auto()  # It may expect the failure, or only count it.
    EXPECTS = auto()


def handling(frame: FrameType | None) -> Handling:
    """Of an assertion that fails in `frame`."""
    for each, line in traceback.walk_stack(frame):
        file = each.f_code.co_filename
        source = None if "-packages" in file or is_machinery(file) else _source(file)
        for node in reversed(list(source.parents)) if source else ():
            if getattr(node, "lineno", line + 1) <= line <= _end(node)[0] and (found := _handling_by(node, line)):
                return found
    return Handling.NOTHING


def _handling_by(node: ast.AST, line: int) -> Handling | None:
    match node:
        case ast.With(items=around) | ast.FunctionDef(decorator_list=around):
            return Handling.EXPECTS if any(_EXPECTING.search(ast.unparse(each)) for each in around) else None
        case ast.Try(body=body, handlers=handlers) if line <= _end(body[-1])[0]:
            kinds = (ast.unparse(handler.type) if handler.type else "Exception" for handler in handlers)
            return Handling.CATCHES if any(re.search("AssertionError|Exception", kind) for kind in kinds) else None
    return None


@functools.cache
def _is_caught(code: CodeType, line: int, raises: bool) -> bool:
    """Whether an exception that passes this line changes what is launched. A test runner's handlers do not count.

    A failing assertion is passed over, so only what the handlers launch can be missed. A `raise` skips launches too.
    """
    source = None if "-packages" in code.co_filename else _source(code.co_filename)
    if source is None:
        return False
    tracer = _Tracer(source, code, source.tree)
    for attempt in (node for node in source.parents if isinstance(node, ast.Try) and node.handlers):
        if attempt.lineno <= line <= _end(attempt.body[-1])[0]:
            tracer.branches(attempt, [statement for handler in attempt.handlers for statement in handler.body])
            tracer.flow.escapes |= raises
    return tracer.flow.escapes


@functools.cache
def _in_function(code: CodeType, instruction: int, line: int) -> Flow:
    source = _source(code.co_filename)
    starts = source.running(code, instruction, line) if source else []
    if source is None or not starts:
        return Flow(escapes=True, returned=True, lines={Location(code.co_filename, line)})
    tracer = _Tracer(source, code, source.scope_of(starts[0]))
    for node in starts:
        tracer.value(node)
    return tracer.flow


class _Source:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def scope_of(self, node: ast.AST) -> ast.AST:
        return next((each for each in self.around(node) if isinstance(each, _Function)), self.tree)

    def running(self, code: CodeType, instruction: int, line: int) -> list[ast.expr]:
        """The expression that an instruction belongs to. Python 3.10 knows only its line, so there may be several."""
        nodes = [node for node in self.parents if isinstance(node, (ast.expr, ast.stmt))]
        positions: Iterable[tuple[Any, ...]] = getattr(code, "co_positions", tuple)()
        first, last, start, end = next(itertools.islice(positions, instruction // 2, None), (None,) * 4)
        if start is None:
            nodes = [node for node in nodes if node.lineno <= line <= _end(node)[0]]
            nodes = [node for node in nodes if isinstance(node, ast.Call) or (node.lineno == line and _asks(node))]
        else:
            around = (node for node in nodes if (node.lineno, node.col_offset) <= (first, start))
            nodes = [node for node in around if _end(node) >= (last, end)][-1:]  # They stand in the order of depth.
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
        scopes = (each for each in self.around(use) if isinstance(each, _Function))
        return next((scope for scope in scopes if self.bindings(use.id, scope)), self.tree)


def _asks(node: ast.AST) -> bool:
    """Whether it may ask a tensor for its truth, its items or its value as an index."""
    return isinstance(node, (ast.If, ast.While, ast.For, ast.Assert, ast.IfExp, ast.BoolOp, ast.Subscript))


def _deciding(statement: ast.AST) -> ast.expr | None:
    """The part of a statement whose truth or items Python asks for."""
    return getattr(statement, "test", None) or getattr(statement, "iter", None) or getattr(statement, "value", None)


@functools.cache
def _source(filename: str) -> _Source | None:
    try:
        return _Source(ast.parse("".join(linecache.getlines(filename))))
    except (SyntaxError, ValueError, RecursionError):
        return None


class _Tracer:
    def __init__(self, source: _Source, code: CodeType, running: ast.AST) -> None:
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
            if attempt.handlers and attempt not in self._seen and _end(statement) <= _end(attempt.body[-1]):
                self._seen.add(attempt)
                rest = [each for each in attempt.body if _end(each) > _end(statement)]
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
            later = [each for each in ast.iter_child_nodes(function) if _end(each) > _end(choice)]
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

    def definitions(self, name: ast.Name) -> list[_Function]:
        """All that a name may stand for, if those are plain functions of this file."""
        bound = self.source.bindings(name.id, self.source.home_of(name))
        plain = [each for each in bound if isinstance(each, _Function) and not getattr(each, "decorator_list", ())]
        return plain if len(plain) == len(bound) else []

    def enter(self, callee: _Function, call: ast.Call, part: ast.AST) -> None:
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
        return _end(use) > _end(statement if is_own_input else binding)


def _end(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)
