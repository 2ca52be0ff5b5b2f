"""A script's own checks of its kernels' outputs.

With no GPU those outputs were never computed, so a failing check means nothing, and the script should go on to its
later launches. Each `assert` and each call of an `assert...` function in the script is wrapped in `Checks.guard`. A
failure is excused only if that frame has read an uncomputed value; an assertion about shapes still stops the script.
"""

from __future__ import annotations

import ast
import contextlib
import sys
from collections.abc import Iterator
from types import FrameType

from passlab.model.launch import Location, is_computed

GUARD = "__passlab_guard__"


class Checks:
    def __init__(self) -> None:
        self.seen: dict[str, frozenset[str]] = {}  # Each check, and the origins of what it read.
        self.failed: dict[str, None] = {}  # On values that the reference computed.
        self._readers: dict[FrameType, frozenset[str]] = {}

    def note_read(self, origins: frozenset[str]) -> None:
        """Python code has been given a value that was never computed."""
        self.seen[""] = self.seen.get("", frozenset()) | origins
        earlier, self._readers = self._readers, {}  # Frames that have returned are let go.
        frame: FrameType | None = sys._getframe(1)
        while frame:
            self._readers[frame] = earlier.get(frame, frozenset()) | origins
            frame = frame.f_back

    def note_check(self, location: Location, origins: frozenset[str]) -> None:
        name = f"{location.file}:{location.line}"
        self.seen[name] = self.seen.get(name, frozenset()) | origins

    def read_by(self, frame: FrameType) -> frozenset[str]:
        return self._readers.get(frame, frozenset())

    @contextlib.contextmanager
    def guard(self) -> Iterator[None]:
        frame = sys._getframe(2)
        location = Location(frame.f_code.co_filename, frame.f_lineno)
        before = self._readers.pop(frame, frozenset())
        try:
            yield
        except AssertionError:
            if not (origins := self.read_by(frame) or before):
                raise
            self.note_check(location, origins)
            if all(map(is_computed, origins)):
                self.failed[f"{location.file}:{location.line}"] = None
        else:
            if origins := self.read_by(frame):
                self.note_check(location, origins)
        finally:
            if before:
                self._readers[frame] = before | self.read_by(frame)


class _Guarding(ast.NodeTransformer):
    def visit_Assert(self, node: ast.stmt) -> ast.stmt:
        guard = ast.withitem(ast.Call(ast.Name(GUARD, ast.Load()), [], []))
        return ast.copy_location(ast.With([guard], [node]), node)

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        called = getattr(node.value, "func", None)
        name = getattr(called, "attr", None) or getattr(called, "id", "")
        return self.visit_Assert(node) if name.startswith("assert") else node


def guarded(tree: ast.Module) -> ast.Module:
    """Kernels are unaffected: Triton reads their source from the file."""
    return ast.fix_missing_locations(_Guarding().visit(tree))
