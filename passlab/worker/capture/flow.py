"""Follows a value that the script has just read out of a tensor, through the script's source.

A Python number cannot carry a mark, so its uses are found by reading the code. The value is *contained* if all of them
end in an assertion, a message or an exit: then no launch can depend on it. In any other case, and wherever the source
is not understood, it *escapes*. Names are followed through their scope, arguments into the functions of the same file,
and a returned value into the frames that are waiting for it.
"""

from __future__ import annotations

import ast
import functools
import os
import re
import traceback
from enum import Enum, auto
from types import CodeType, FrameType

from passlab.model.launch import Location
from passlab.worker.capture.frames import is_machinery
from passlab.worker.capture.syntax import end_of, syntax_of
from passlab.worker.capture.tracer import Flow, Tracer

_RAISES = re.compile(r"\b(raises|assertRaises|assertRaisesRegex)$")
_RAISES_ANY = re.compile(r"\b(raises|assertRaises|assertRaisesRegex)\((Base)?Exception\b")
_EXPECTING = re.compile(r"raises\(|assertRaises|expectedFailure|xfail|suppress\(")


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
        source = None if "-packages" in file or is_machinery(file) else syntax_of(file)
        for node in reversed(list(source.parents)) if source else ():
            if getattr(node, "lineno", line + 1) <= line <= end_of(node)[0] and (found := _handling_by(node, line)):
                return found
    return Handling.NOTHING


def _handling_by(node: ast.AST, line: int) -> Handling | None:
    match node:
        case ast.With(items=around) | ast.FunctionDef(decorator_list=around):
            return Handling.EXPECTS if any(_EXPECTING.search(ast.unparse(each)) for each in around) else None
        case ast.Call(func=called, args=[_, _, *_]) if _RAISES.search(ast.unparse(called)):
            return Handling.EXPECTS
        case ast.Try(body=body, handlers=handlers) if line <= end_of(body[-1])[0]:
            kinds = (ast.unparse(handler.type) if handler.type else "Exception" for handler in handlers)
            return Handling.CATCHES if any(re.search("AssertionError|Exception", kind) for kind in kinds) else None
    return None


def awaits(frame: FrameType | None, exception: type[BaseException]) -> bool:
    """Whether the script names such an exception around `frame`, or catches any and then tries something else."""
    named = re.compile("|".join(rf"\b{each.__name__}\b" for each in exception.__mro__ if each not in Exception.__mro__))
    return any(
        not is_machinery(each.f_code.co_filename) and _awaits(each.f_code, line, named)
        for each, line in traceback.walk_stack(frame)
    )


@functools.cache
def _awaits(code: CodeType, line: int, named: re.Pattern[str]) -> bool:
    source = None if "-packages" in code.co_filename else syntax_of(code.co_filename)
    if source is None:
        return False
    for node in source.parents:
        match node:
            case ast.With(items=items) if node.lineno <= line <= end_of(node)[0]:
                if any(named.search(text) or _RAISES_ANY.search(text) for text in map(ast.unparse, items)):
                    return True
            case ast.Try(body=body, handlers=handlers) if node.lineno <= line <= end_of(body[-1])[0]:
                kinds = " ".join(ast.unparse(each.type) if each.type else "Exception" for each in handlers)
                leaves_a_loop = any(isinstance(each, (ast.Break, ast.Return)) for each in (*body, *node.orelse))
                tries_again = leaves_a_loop and isinstance(source.parents[node], (ast.For, ast.While))
                catches_any = re.search(r"\b(Base)?Exception\b", kinds)
                if named.search(kinds) or (catches_any and (tries_again or _is_caught(code, line, False))):
                    return True
    return False


@functools.cache
def _is_caught(code: CodeType, line: int, raises: bool) -> bool:
    """Whether an exception that passes this line changes what is launched. A test runner's handlers do not count.

    A failing assertion is passed over, so only what the handlers launch can be missed. A `raise` skips launches too.
    """
    source = None if "-packages" in code.co_filename else syntax_of(code.co_filename)
    if source is None:
        return False
    tracer = Tracer(source, code, source.tree)
    for attempt in (node for node in source.parents if isinstance(node, ast.Try) and node.handlers):
        if attempt.lineno <= line <= end_of(attempt.body[-1])[0]:
            tracer.branches(attempt, [statement for handler in attempt.handlers for statement in handler.body])
            tracer.flow.escapes |= raises
    return tracer.flow.escapes


@functools.cache
def _in_function(code: CodeType, instruction: int, line: int) -> Flow:
    source = syntax_of(code.co_filename)
    starts = source.running(code, instruction, line) if source else []
    if source is None or not starts:
        return Flow(escapes=True, returned=True, lines={Location(code.co_filename, line)})
    tracer = Tracer(source, code, source.scope_of(starts[0]))
    for node in starts:
        tracer.value(node)
    return tracer.flow
