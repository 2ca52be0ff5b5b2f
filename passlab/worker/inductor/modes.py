"""passlab's two modes must be off while torch's compiler works, and on whenever it runs real code."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils import _python_dispatch

_makers: list[Callable[[], Any]] = []


class _Hidden(threading.local):
    def __init__(self) -> None:
        self.stacks: list[list[Any]] = []  # The function modes as they were, for each `hidden` that is under way.


class _Graph(threading.local):
    is_running = False  # One that was traced on the CPU and not moved, where `cpu` therefore stands for the GPU.


_hidden, graph = _Hidden(), _Graph()


def as_traced(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*args: Any) -> Any:
        before, graph.is_running = graph.is_running, True
        try:
            return function(*args)
        finally:
            graph.is_running = before

    return run


def remember(function_mode: Callable[[], Any], dispatch_mode: Callable[[], Any]) -> None:
    _makers[:] = function_mode, dispatch_mode


def are_hidden() -> bool:
    return bool(_hidden.stacks)


def _is_ours(mode: Any) -> bool:
    return type(mode).__module__.startswith("passlab.")


def _set_function_modes(wanted: list[Any]) -> list[Any]:
    """Returns those that were there."""
    before = [torch._C._pop_torch_function_stack() for _ in range(torch._C._len_torch_function_stack())][::-1]
    for mode in wanted:
        torch._C._push_on_torch_function_stack(mode)
    return before


@contextlib.contextmanager
def function_modes(wanted: list[Any]) -> Iterator[None]:
    before = _set_function_modes(wanted)
    try:
        yield
    finally:
        _set_function_modes(before)


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    stack = torch.overrides._get_current_function_mode_stack()
    with contextlib.ExitStack() as undo:
        # torch's mode for the default device would put tensors on CUDA.
        kept = [mode for mode in stack if not (_is_ours(mode) or type(mode).__name__ == "DeviceContext")]
        undo.enter_context(function_modes(kept))
        while _is_ours(_python_dispatch._get_current_dispatch_mode()):
            undo.enter_context(_python_dispatch._pop_mode_temporarily())
        _hidden.stacks.append(stack)
        undo.callback(_hidden.stacks.pop)
        yield


@contextlib.contextmanager
def as_at_the_call() -> Iterator[list[Any]]:
    """Guards record the modes that are on, and are checked with the script's. Yields its function modes."""
    with function_modes(stack := _hidden.stacks[-1]), _makers[1]():
        yield stack


@contextlib.contextmanager
def shown() -> Iterator[None]:
    """For real tensors that are made while compiling."""
    if not are_hidden():
        yield
        return
    stacks, _hidden.stacks = _hidden.stacks, []
    try:
        with _makers[1](), _makers[0]():
            yield
    finally:
        _hidden.stacks = stacks


def with_devices_pretended() -> Any:
    """One mode within another would undo its marks."""
    is_on = any(map(_is_ours, torch.overrides._get_current_function_mode_stack()))
    return contextlib.nullcontext() if is_on else _makers[0]()


def run_within(context: Callable[[], Any], owner: Any, name: str) -> None:
    """Wraps that function, if this release of torch has it."""
    if (real := getattr(owner, name, None)) is None:
        return

    @functools.wraps(real)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        with context():
            return real(*args, **kwargs)

    is_static = isinstance(owner, type) and getattr(real, "__self__", None) is owner
    setattr(
        owner, name, staticmethod(wrapped) if is_static or isinstance(vars(owner).get(name), staticmethod) else wrapped
    )
