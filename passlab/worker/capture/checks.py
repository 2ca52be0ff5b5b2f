"""What the script reads out of kernels' outputs, and its own checks of them.

With no GPU those outputs may never have been computed, so a failing check means nothing, and the script should go on to
its later launches. Each `assert` and each call of an `assert...` function in the script is wrapped in `Checks.guard`. A
failure is excused only if an output flows into that statement; an assertion about shapes still stops the script.
"""

from __future__ import annotations

import ast
import contextlib
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from types import FrameType

from passlab.model.launch import SKIPPED, Location, StandIn, StandInUsed
from passlab.worker.capture import flags, flow
from passlab.worker.capture.frames import caller, is_machinery
from passlab.worker.capture.provenance import NOT_COMPUTED, Provenance, merged

GUARD = "__passlab_guard__"


class Checks:
    def __init__(self, is_written: Callable[[str], bool]) -> None:
        """`is_written` says whether the kernel of an origin may write to that argument."""
        self.seen: dict[str, frozenset[str]] = {}  # Each check, and the origins of what it read.
        self.failed: dict[str, None] = {}  # On values that the reference computed,
        self.close: dict[str, None] = {}  # and among those, by what rounding may explain.
        self.false: dict[str, None] = {}  # False comparisons of such values, which the script may expect.
        self.on_unwritten: dict[str, None] = {}  # Checks that pass on the zeros that stand for unwritten memory.
        self.stand_in: StandInUsed | None = None  # The first made-up value that escaped.
        self._is_written = is_written
        self._reaching: dict[Location, dict[Location | None, Provenance]] = {}  # For a line, each read's latest value.
        self._escaped = Provenance()

    def note_read(self, source: Provenance) -> None:
        """Python code is being given a value with that provenance."""
        self.seen[""] = self.seen.get("", frozenset()) | source.origins
        place = caller()
        if not self._follow(source, place):
            return
        self._escaped |= source
        if self.stand_in is None and SKIPPED in source.origins:
            self._go_on_with(StandIn.LARGE_TENSOR, place)
        elif self.stand_in is None and any(map(self._is_written, sorted(source.made_up))):
            self._go_on_with(StandIn.KERNEL_OUTPUT, place)

    def _go_on_with(self, kind: StandIn, place: Location | None) -> None:
        self.stand_in = self.stand_in or StandInUsed(kind, place)
        flags.ESCAPED.set()

    def note_pretended(self, kind: StandIn) -> None:
        """The script is being given a measurement that nothing made."""
        place = caller()
        if self._follow(NOT_COMPUTED, place) and self.stand_in is None:
            self._go_on_with(kind, place)

    def _follow(self, source: Provenance, place: Location | None) -> bool:
        """Notes the statements that the value read at `place` reaches. Returns whether it escapes."""
        followed = flow.follow(sys._getframe(1))
        for line in followed.lines:
            self._reaching.setdefault(line, {})[place] = source
        return followed.escapes

    def note_graph(self) -> None:
        self._go_on_with(StandIn.GRAPH_REPLAY, caller())

    def note_false_comparison(self) -> None:
        if (place := caller()) and self.stand_in is None:
            self.false[f"{place.file}:{place.line}"] = None

    def reaching(self, lines: Iterable[Location]) -> Provenance:
        """What has flowed into these statements."""
        return merged(source for line in lines for source in self._reaching.get(line, {}).values())

    def note_check(self, location: Location, source: Provenance, failed: bool) -> None:
        name = f"{location.file}:{location.line}"
        if self.stand_in:  # Then even what was computed may not be what a GPU would have.
            source |= NOT_COMPUTED
        self.seen[name] = self.seen.get(name, frozenset()) | source.origins
        for read in filter(None, self._reaching.get(location, ())):
            self.false.pop(f"{read.file}:{read.line}", None)
        if failed and not source.made_up:
            (self.failed if source.convicts else self.close)[name] = None
        elif source.unwritten and not source.made_up:
            self.on_unwritten[name] = None

    def note_failure(self, frame: FrameType, source: Provenance) -> bool:
        """A check fails in `frame`. Returns whether the script is to see that, as it would on a GPU."""
        location = Location(frame.f_code.co_filename, frame.f_lineno)
        handling = flow.Handling.NOTHING if source.made_up or self.stand_in else flow.handling(frame)
        self.note_check(location, source, failed=handling is flow.Handling.NOTHING)
        if handling is flow.Handling.CATCHES:
            self.false[f"{location.file}:{location.line}"] = None
        return handling is not flow.Handling.NOTHING

    @contextlib.contextmanager
    def guard(self) -> Iterator[None]:
        frame = sys._getframe(2)
        location = Location(frame.f_code.co_filename, frame.f_lineno)
        try:
            yield
        except AssertionError as error:
            source = self.reaching([location, *users_lines(error)])
            if not source and not (self._escaped.made_up and self.stand_in):
                raise
            if self.note_failure(frame, source or self._escaped):
                raise
        else:
            if source := self.reaching([location]):
                self.note_check(location, source, failed=False)


def users_lines(error: BaseException) -> list[Location]:
    frames = traceback.walk_tb(error.__traceback__)
    places = (Location(frame.f_code.co_filename, line) for frame, line in frames)
    return [place for place in places if not is_machinery(place.file)]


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
