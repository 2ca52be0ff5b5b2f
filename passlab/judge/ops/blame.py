"""Names the op whose lowering is wrong, or none.

An op is guilty if its operands are right and its result is not. That rests on passlab's idea of the result's layout,
so it is then tested: with the right values put in after it, what uses them must come right.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from passlab.ir.tree import Op, may_reorder, users
from passlab.judge.ops.expected import trace
from passlab.judge.ops.reading import Reader, places_of
from passlab.judge.ops.recovery import recover_map
from passlab.judge.ops.tapping import Tap, Tapped, is_shared, lower, taps_for
from passlab.model.emulation import Hazard, MachineFault, Site
from passlab.model.guilty_op import GuiltyOp
from passlab.model.jobs import Replayed
from passlab.model.launch import users_line
from passlab.model.outcome import Result
from passlab.model.problems import Faulted
from passlab.reference.evaluate import Evaluation
from passlab.reference.numbers import Undecidable, torch_dtype
from passlab.session.references import References
from passlab.session.session import Session

_MOST_SUSPECTS = 3


def blame_op(session: Session, result: Result, reference: Evaluation) -> GuiltyOp | None:
    """`result` is the lowering's fault, and showed in the call of `reference`."""
    case = _Case(session, result, reference)
    if not result.hazard and any(op.name == "ttg.warp_specialize" for op in case.module.walk()):
        return None  # Taps number the threads of a whole block.
    try:
        ops = case.of_hazard(result.hazard) if result.hazard else case.of_values()
    except Undecidable:
        return None
    if len({op.kind for op in ops}) != 1 or any(map(may_reorder, ops)):  # Taps hold a reshape to one order.
        return None
    lines = {users_line(op.locations) for op in ops}
    moves = recover_map(session, result.cell, case.binary, case.module, ops[0]) if len(ops) == 1 else None
    return GuiltyOp(ops[0].name, session.subject.in_users_terms(lines.pop()) if len(lines) == 1 else None, moves)


class _Case:
    def __init__(self, session: Session, result: Result, reference: Evaluation) -> None:
        assert result.binary and result.binary.ttgir
        self.session, self.result, self.reference, self.binary = session, result, reference, result.binary
        self.references, self.call = References.of(session.lab), reference.task.call
        self.module = self.references.module(result.binary.ttgir)
        self.parameters, self.taps = reference.task.launch.parameters, taps_for(self.module)

    def lower(self, taps: Sequence[Tap], fed: Tap | None = None) -> Tapped | None:
        return lower(self.session, self.result.cell, self.binary, self.module, taps, fed)

    def lower_with_all_taps(self) -> Tapped | None:
        """But for those on types that the release cannot give to inline assembly, as its old dot operands are."""

        def refused(types: list[str]) -> list[str]:
            if self.lower([tap for tap in self.taps if tap.value.type in types]):
                return []
            half = len(types) // 2
            return refused(types[:half]) + refused(types[half:]) if half else types

        if (tapped := self.lower(self.taps)) or not self.lower(()):
            return tapped
        left_out = refused(list(dict.fromkeys(tap.value.type for tap in self.taps)))
        return self.lower([tap for tap in self.taps if tap.value.type not in left_out])

    def of_hazard(self, hazard: Hazard) -> list[Op]:
        """Only where the memory is one op's own. A barrier that is missing between two ops is neither's."""
        if not (plain := self.lower(())):
            return []
        programs = dict.fromkeys(map(self._program_of, filter(None, (hazard.first, hazard.second))))
        emulation = plain.run(self.parameters, self.call, list(programs), None).emulation
        again = emulation.hazard if emulation else None
        if not (again and again.kind is hazard.kind and (op := plain.op_at(again.second))):
            return []
        is_its_own = plain.op_at(again.first) is op if again.first else not any(map(is_shared, op.operands))
        return [op] if is_its_own else []

    def of_values(self) -> list[Op]:
        """The guilty op; or several, of which one is."""
        tapped = self.lower_with_all_taps()
        for program in dict.fromkeys(self._programs()) if tapped else ():
            assert tapped
            search = _Search(self, tapped, program)
            if not search.is_right(search.first):
                return search.conclude()
        return []

    def _program_of(self, site: Site) -> int:
        cluster = [at // side for at, side in zip(site.block, self.binary.cluster)]
        return int(np.ravel_multi_index(cluster, self.call.grid, order="F"))

    def _programs(self) -> Iterator[int]:
        """Those that may show it when they run alone."""
        problem, error = self.result.message, self.result.error
        if isinstance(problem, Faulted) and isinstance(problem.fault, MachineFault):
            yield self._program_of(problem.fault.site)
        if error:
            tensor = self.call.tensors[error.argument]
            buffer, width = self.reference.buffers[tensor.buffer], torch_dtype(tensor.dtype).itemsize
            strides = tensor.strides if len(error.index) == len(tensor.strides) else (1,)
            byte = tensor.offset + width * int(np.dot(error.index, strides))
            if buffer.writer is not None and (writer := int(buffer.writer.take(byte // buffer.unit, mode="clip"))) >= 0:
                yield writer
        yield from (self.reference.programs[0], self.reference.programs[-1])


class _Search:
    """In one program."""

    def __init__(self, case: _Case, tapped: Tapped, program: int) -> None:
        self.case, self.tapped, self.program, self.used = case, tapped, program, users(case.module)
        self.alone = case.references.on_programs(case.reference, [program])
        self.first = tapped.run(case.parameters, case.call, [program], {})

    def is_right(self, run: Replayed) -> bool:
        if not run.outputs:
            return False
        return self.case.references.compare_emulation(self.alone, run.outputs, self.case.binary.ttgir).right

    def conclude(self) -> list[Op]:
        case, tapped = self.case, self.tapped
        task = dataclasses.replace(case.reference.task, module=case.module)
        self.trace = trace(task, self.program, tapped.taps)
        self.readers = dict(self._readers())
        self.wrong = self._wrong_taps(tapped, self.first)
        for tap in itertools.islice(filter(self._spreads, self.wrong), _MOST_SUSPECTS):
            if self._repair_helps(tap):
                return self._behind(tap.op, self.wrong[tap])
        if self.first.not_run or not self.trace.is_whole or any(map(self._spreads, self.wrong)):
            return []
        if isinstance(self.first.fault, MachineFault):
            faulting = tapped.op_at(self.first.fault.site)
            return self._behind(faulting, math.inf) if faulting else []
        return self._stores()

    def _readers(self) -> Iterator[tuple[Tap, Reader]]:
        binary, registers = self.case.binary, self.tapped.registers()
        may_hold_addresses = any(op.name == "tt.ptr_to_int" for op in self.case.module.walk())
        for tap in self.tapped.taps:
            if places := places_of(tap.value, registers.get(tap, 0), binary.threads * math.prod(binary.cluster)):
                yield tap, Reader(tap.value, places, may_hold_addresses)

    def _wrong_taps(self, tapped: Tapped, run: Replayed) -> dict[Tap, int]:
        """Each with the time at which it is first wrong, in that order."""
        found = {}
        for tap, seen in tapped.seen_in(run).items():
            if reader := self.readers.get(tap):
                pairs = zip(reader.turns(seen), self.trace.expected[tap])
                if time := next((each.time for turn, each in pairs if not reader.is_possible(turn, each)), None):
                    found[tap] = time
        return dict(sorted(found.items(), key=lambda each: each[1]))

    def _results_of_users(self, tap: Tap) -> list[list[Tap]]:
        """For each op that uses its value, the taps on what that makes."""
        made = (self.trace.taps.get(user, ()) for user in self.used.get(tap.value, ()))
        return [[each for each in taps if each in self.readers and not each.is_of_an_input] for taps in made]

    def _spreads(self, tap: Tap) -> bool:
        """A value that looks wrong, and of which only right ones are made, does no harm or has been misread."""
        users = self._results_of_users(tap)
        return not tap.is_of_memory and any(not taps or self.wrong.keys() & taps for taps in users)

    def _repair_helps(self, tap: Tap) -> bool:
        case = self.case
        if (repaired := case.lower(self.tapped.taps, fed=tap)) is None:
            return False
        feeds = {tap: self.readers[tap].repair(self.trace.expected[tap])}
        run = repaired.run(case.parameters, case.call, [self.program], feeds)
        harmed = self.wrong.keys() & itertools.chain(*self._results_of_users(tap))
        mended = harmed <= repaired.seen_in(run).keys() - self._wrong_taps(repaired, run).keys()
        return self.is_right(run) or (bool(harmed) and mended)

    def _behind(self, op: Op, time: float) -> list[Op]:
        """`op` went wrong at that time. It is guilty unless what it was given was wrong, or could not be read."""
        wrong = [tap for tap, when in self.wrong.items() if when < time]
        unread = {tap.value.type for tap in self.case.taps if tap not in self.readers}
        unread |= {tap.value.type for tap in wrong if not tap.is_of_memory and not self._spreads(tap)}
        if any(map(self._spreads, wrong)):
            return []
        if not any(tap.op is op and tap.is_of_an_input for tap in wrong):
            return [] if any(each.type in unread for each in op.operands) else [op]
        writers = [tap for tap in wrong if not tap.is_of_an_input and tap.is_of_memory and self._fills(tap, op)]
        return self._behind(writers[0].op, self.wrong[writers[0]]) if writers else []

    def _fills(self, tap: Tap, reader: Op) -> bool:
        return any(tap.op in self.trace.fillers.get(each, ()) for each in reader.operands if is_shared(each))

    def _stores(self) -> list[Op]:
        """All values are right, and memory is not."""
        case = self.case
        mismatch = case.references.compare_emulation(self.alone, self.first.outputs, case.binary.ttgir).mismatch
        stores = list(self.trace.writers[case.call.tensors[mismatch.argument].buffer]) if mismatch else []
        types = {each.type for store in stores for each in store.operands}
        for tap, seen in self.tapped.seen_in(self.first).items():
            if tap.value.type in types and (reader := self.readers.get(tap)):
                turns, times = reader.turns(seen), self.trace.expected[tap]
                if len(turns) != len(times) or not all(map(reader.is_near, turns, times)):
                    return []
        guilty = [self._behind(store, math.inf) for store in stores]
        return list(itertools.chain(*guilty)) if all(guilty) else []
