"""The reference result of each call, worked out once."""

from __future__ import annotations

import collections
import dataclasses
import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from passlab.ir.parser import parse
from passlab.ir.scan import MalformedIr
from passlab.ir.tree import Op
from passlab.model.codec import digest
from passlab.model.difference import Mismatch
from passlab.model.doubts import Doubt, Licence, RaggedStore, UnreadableIr
from passlab.model.launch import Call, Launch, Location
from passlab.reference.evaluate import Evaluation, Task, evaluate
from passlab.reference.numbers import AMDS_E4M3, Undecidable
from passlab.reference.orders import unpairs_operands
from passlab.reference.verdict import difference
from passlab.toolchain.lab import Lab

_KEPT = 8  # Evaluations hold their buffers.


@dataclass(frozen=True)
class Comparison:
    """How some IR or some run fares against the reference."""

    mismatch: Mismatch | None = None
    doubt: Doubt | None = None
    location: Location | None = None  # Of the op that raised the doubt.
    licence: Licence | None = None  # Of IR. It may compute the right result here, and yet let the lowering go wrong.

    @property
    def right(self) -> bool:
        return self.mismatch is None and self.doubt is None

    @property
    def leaves_no_excuse(self) -> bool:
        """Whether a wrong result must be the fault of what comes after this IR."""
        return self.right and self.licence is None


class References:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._recent: collections.OrderedDict[str, Evaluation | Undecidable] = collections.OrderedDict()
        self._lock = threading.Lock()
        self.module = functools.lru_cache(2)(self._parsed)

    def _parsed(self, ir: str, is_for_amd: bool = False) -> Op:
        text = self.lab.blobs.text(ir)
        return parse(text.replace("f8E4M3FNUZ", AMDS_E4M3) if is_for_amd else text)

    @classmethod
    def of(cls, lab: Lab) -> References:
        return lab.once("references", lambda: cls(lab))

    def _task(self, ir: str, launch: Launch, call: Call) -> Task:
        try:
            module = self.module(ir, True) if launch.is_for_amd else self.module(ir)
        except MalformedIr as error:
            raise Undecidable(UnreadableIr(str(error))) from None
        lab = self.lab
        return Task(module, launch, call, lab.blobs.get, lab.limits.compile_seconds, ir, lambda: lab.stopped)

    def reference(self, ir: str, launch: Launch, call: Call) -> Evaluation:
        """`ir` names unoptimised IR in generic form. Raises Undecidable."""
        key = digest(ir, _inputs(call), launch.is_for_amd)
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

    def on_programs(self, reference: Evaluation, programs: Sequence[int]) -> Evaluation:
        """The same call, with fewer of its programs. Raises Undecidable."""
        return evaluate(reference.task, sorted(programs))

    def compare_ir(self, reference: Evaluation, ir: str, launch: Launch | None = None) -> Comparison:
        """Runs `ir` on the reference's call. IR of another release needs that release's `launch`."""

        def compare() -> Comparison:
            licence = None
            try:
                if unpairs_operands(self._task(ir, reference.task.launch, reference.task.call).module):
                    licence = None if unpairs_operands(reference.task.module) else Licence.ANY_ORDER
                other = self._evaluate_like(reference, ir, launch)
                if mismatch := difference(reference, other.contents, other):
                    return Comparison(mismatch)
            except Undecidable as error:
                return Comparison(doubt=error.doubt, location=error.location, licence=licence)
            if other.false_hint and not reference.false_hint:
                licence = Licence.FALSE_HINT
            overrun = next((each for each in other.buffers if each.padding_is_written), None)
            return Comparison(doubt=RaggedStore(overrun.name) if overrun else None, licence=licence)

        return self.lab.once(("compared", reference.task.name, ir, digest(_inputs(reference.task.call))), compare)

    def compare_run(self, reference: Evaluation, outputs: tuple[str, ...], ttgir: str | None = None) -> Comparison:
        """With the `ttgir` that the binary was made from, the order that the passes gave its sums is allowed for."""

        def contents(index: int) -> bytes:
            return self.lab.blobs.get(outputs[index])

        try:
            mismatch = difference(reference, contents)
            if mismatch and ttgir and (source := self._if_decidable(reference, ttgir)):
                mismatch = difference(reference, contents, source)
            return Comparison(mismatch)
        except Undecidable as error:
            return Comparison(doubt=error.doubt)

    def compare_emulation(self, reference: Evaluation, outputs: tuple[str, ...], ttgir: str | None) -> Comparison:
        """Of a run of just the reference's programs."""
        same = dataclasses.replace(reference, others_may_have_run=False) if reference.sampled else reference
        return self.compare_run(same, outputs, ttgir)

    def _evaluate_like(self, reference: Evaluation, ir: str, launch: Launch | None = None) -> Evaluation:
        return evaluate(self._task(ir, launch or reference.task.launch, reference.task.call), reference.programs)

    def _if_decidable(self, reference: Evaluation, ir: str) -> Evaluation | None:
        try:
            return self._evaluate_like(reference, ir)
        except Undecidable:
            return None


def _inputs(call: Call) -> object:
    return (
        call.grid,
        call.arguments,
        [(buffer.blobs, buffer.unwritten, buffer.may_be_a_base) for buffer in call.buffers],
    )
