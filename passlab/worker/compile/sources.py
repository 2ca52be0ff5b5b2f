"""The kernels that a script asked Triton to compile, held as live objects for the forks that compile them.

Compiling from the very objects that Triton made, not from a copy as text, means that a cell sees exactly what the
script's own compile would have seen: closures, aggregates, constexpr functions and the order of each value's uses.
"""

from __future__ import annotations

import gc
import inspect
import os
from dataclasses import dataclass, field
from typing import Any

from passlab.model.jobs import Policy
from passlab.model.launch import Location
from passlab.worker.compile import in_process, stepping


@dataclass(frozen=True)
class Source:
    src: Any  # Triton's ASTSource, or an IrSource.
    options: dict[str, Any]
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    policy: Policy = field(default_factory=in_process.current)  # What the script asked of `apply_patches`.
    bindings: tuple[tuple[dict[str, Any], str, Any], ...] = ()  # The globals that the kernel used at its launch.
    overrides: dict[str, str] = field(default_factory=dict)  # Blobs that replace the output of stages.

    @property
    def first_stage(self) -> str:
        return getattr(self.src, "first_stage", "ttir")

    def restore(self) -> None:
        """Puts back what the script may have changed since the launch."""
        os.environ.clear()
        os.environ.update(self.environment)
        for namespace, name, value in self.bindings:
            namespace[name] = value

    def locate(self, text: str | None, line: int) -> Location | None:
        """A front-end error holds only the text of a function and a line within it."""
        from triton.runtime.jit import JITFunction

        root: Any = getattr(self.src, "fn", None)
        candidates = [root] if getattr(root, "src", None) == text else gc.get_objects()
        for function in candidates:
            if issubclass(type(function), JITFunction) and function.src == text:
                start = definition(function)
                return Location(start.file, start.line + line - 1)
        return None


@dataclass(frozen=True)
class IrSource:
    """What `triton.compile` was given, when that was a path."""

    text: str
    name: str
    first_stage: str

    def make_ir(self, context: Any) -> Any:
        return stepping.parse(self.text, context, self.name)


SOURCES: dict[str, Source] = {}


def definition(function: Any) -> Location:
    """Where the `def` of a JIT function stands."""
    return definition_of(function.fn)


def definition_of(plain_function: Any) -> Location:
    lines, first = inspect.getsourcelines(plain_function)
    decorators = next((index for index, line in enumerate(lines) if line.lstrip().startswith("def ")), 0)
    return Location(plain_function.__code__.co_filename, first + decorators)


def used_globals(function: Any) -> tuple[tuple[dict[str, Any], str, Any], ...]:
    namespace = function.__globals__
    own = [(namespace, name, namespace[name]) for name in function.fn.__code__.co_names if name in namespace]
    deeper = [(scope, name, value) for (name, _), (value, scope) in function.used_global_vals.items() if name in scope]
    return (*deeper, *own)
