"""The reference result of each call, worked out once."""

from __future__ import annotations

import collections
import dataclasses
import functools
import threading
from dataclasses import dataclass

from passlab.ir.parser import parse
from passlab.ir.scan import MalformedIr
from passlab.model.codec import digest
from passlab.model.difference import Mismatch
from passlab.model.doubts import Doubt, UnreadableIr
from passlab.model.launch import Call, Launch, Location
from passlab.reference.evaluate import Evaluation, Task, difference, evaluate
from passlab.reference.numbers import Undecidable
from passlab.toolchain.lab import Lab

_KEPT = 8  # Evaluations hold their buffers.


@dataclass(frozen=True)
class Comparison:
    """How some IR or some run fares against the reference."""

    mismatch: Mismatch | None = None
    doubt: Doubt | None = None
    location: Location | None = None  # Of the op that raised the doubt.

    @property
    def right(self) -> bool:
        return self.mismatch is None and self.doubt is None


class References:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._recent: collections.OrderedDict[str, Evaluation | Undecidable] = collections.OrderedDict()
        self._lock = threading.Lock()
        self.module = functools.lru_cache(2)(lambda ir: parse(lab.blobs.text(ir)))

    @classmethod
    def of(cls, lab: Lab) -> References:
        return lab.once("references", lambda: cls(lab))

    def _task(self, ir: str, launch: Launch, call: Call) -> Task:
        try:
            module = self.module(ir)
        except MalformedIr as error:
            raise Undecidable(UnreadableIr(str(error))) from None
        return Task(module, launch, call, self.lab.blobs.get, self.lab.limits.compile_seconds, name=ir)

    def reference(self, ir: str, launch: Launch, call: Call) -> Evaluation:
        """`ir` names unoptimised IR in generic form. Raises Undecidable."""
        key = digest(ir, _inputs(call))
        with self._lock:
            if key not in self._recent:
                try:
                    self._recent[key] = evaluate(self._task(ir, launch, call))
                except Undecidable as error:
                    self._recent[key] = error
                if len(self._recent) > _KEPT:
                    self._recent.popitem(last=False)
            found = self._recent[key]
        if isinstance(found, Undecidable):
            raise found
        return found

    def compare_ir(self, reference: Evaluation, ir: str, launch: Launch | None = None) -> Comparison:
        """Runs `ir` on the reference's call. IR of another release needs that release's `launch`."""
        task = reference.task
        launch = launch or task.launch

        def compare() -> Comparison:
            try:
                other = evaluate(self._task(ir, launch, task.call), reference.programs)
                if reference.precision.exact and not other.precision.exact:  # A pass may turn exact steps into others.
                    return Comparison(
                        difference(dataclasses.replace(reference, precision=other.precision), other.contents)
                    )
                return Comparison(difference(reference, other.contents))
            except Undecidable as error:
                return Comparison(doubt=error.doubt, location=error.location)

        return self.lab.once(("compared", task.name, ir, digest(_inputs(task.call))), compare)

    def compare_run(self, reference: Evaluation, outputs: tuple[str, ...]) -> Comparison:
        try:
            return Comparison(difference(reference, lambda index: self.lab.blobs.get(outputs[index])))
        except Undecidable as error:
            return Comparison(doubt=error.doubt)


def _inputs(call: Call) -> object:
    return call.grid, call.arguments, [buffer.blob for buffer in call.buffers]
