"""What a call's buffers hold.

A buffer that no kernel writes is a table. Of one that some kernel writes, this one included, the values are unknown,
and the question is whether a wrap may have changed them. It may if a write to it may be changed, or if the writer read
another buffer of which the same is true. So it is a search of a graph whose nodes are the buffers of calls.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from passlab.checks.budget import Budget
from passlab.checks.dataflow import integer_bits, is_address
from passlab.checks.kernel import Invocation, Kernel, buffer_start
from passlab.checks.operations import Range, Table, bounds, contains, hull
from passlab.checks.places import UNFOLLOWED, Place
from passlab.checks.symbolic import Unkept
from passlab.model.launch import SKIPPED
from passlab.model.questions import TensorValues, Unread

_Node = tuple[Invocation, int]  # A call, and one of its buffers.
_ATOMIC_ADD, _ATOMIC_BITWISE = 4, (1, 2, 3)  # As `tt.atomic_rmw` numbers them. The others keep one of their operands.


@dataclass
class _Writes:
    """What a call writes to one buffer, if no wrap has changed what it reads."""

    wraps: bool = False
    limits: Range | None = None  # Of all that the buffer holds during the call, as integers of `bits` bits.
    bits: int = 0
    read: set[int] = field(default_factory=set)  # The buffers that this depends on.


class Memory:
    """`calls_of` gives the calls of the launch with some key, or None if its IR cannot be had."""

    def __init__(self, read: Callable[[str], bytes], calls_of: Callable[[str], Sequence[Invocation] | None]) -> None:
        self._read, self._calls_of = read, calls_of
        self._writes: dict[_Node, _Writes] = {}
        self._unchanged: set[_Node] = set()
        self._writers = functools.cache(_writers)
        self._written_through = functools.cache(self._find_written_through)

    def contents(self, invocation: Invocation, budget: Budget, name: str) -> Table | Unkept:
        node = invocation, invocation.call.tensors[name].buffer
        if not self._is_written(node):
            return self._before(invocation, name)
        own = self._own_writes(node, budget)
        if self._may_be_changed(node, budget):
            return Unkept(TensorValues(name, Unread.WRITTEN_AFTER_A_WRAP), wraps=True)
        return Unkept(TensorValues(name, Unread.WRITTEN_BY_A_KERNEL), limits=own.limits, bits=own.bits)

    def _before(self, invocation: Invocation, name: str) -> Table | Unkept:
        """What the script put there."""
        import numpy as np

        tensor = invocation.call.tensors[name]
        buffer = invocation.call.buffers[tensor.buffer]
        if SKIPPED in buffer.origins:
            return Unkept(TensorValues(name, Unread.MADE_UP))
        if buffer.unwritten or buffer.holes:
            return Unkept(TensorValues(name, Unread.NEVER_WRITTEN))
        if not buffer.blob or not (tensor.dtype == "bool" or tensor.dtype.startswith(("int", "uint"))):
            return Unkept(TensorValues(name, Unread.NOT_KEPT))
        kind, data = np.dtype("uint8" if tensor.dtype == "bool" else tensor.dtype), self._read(buffer.blob)
        if len(data) < kind.itemsize:
            return Unkept(TensorValues(name, Unread.OUTSIDE))
        return Table(name, buffer_start(tensor), kind.itemsize, np.frombuffer(data, kind, len(data) // kind.itemsize))

    def _is_written(self, node: _Node) -> bool:
        invocation, buffer = node
        return buffer in self._writers(invocation) or any(True for _ in self._earlier(node))

    def _earlier(self, node: _Node) -> Iterator[_Node | None]:
        """The calls that may have written it before. None stands for any whose IR cannot be had."""
        invocation, buffer = node
        for origin in invocation.call.buffers[buffer].origins:
            if origin != SKIPPED:
                yield from self._written_through(origin)

    def _find_written_through(self, origin: str) -> list[_Node | None]:
        key, _, name = origin.partition(":")
        if not (calls := self._calls_of(key)):
            return [None]
        nodes = ((each, each.call.tensors[name].buffer) for each in calls if name in each.call.tensors)
        return [(each, buffer) for each, buffer in nodes if buffer in self._writers(each)]

    def _may_be_changed(self, start: _Node, budget: Budget) -> bool:
        seen, waiting = {start}, [start]
        while waiting:
            invocation, _ = node = waiting.pop()
            if node in self._unchanged:
                continue
            own = self._own_writes(node, budget)
            if own.wraps or invocation.call.after:
                return True
            for source in (*self._earlier(node), *((invocation, each) for each in own.read)):
                budget.spend()
                if source is None:
                    return True
                if source not in seen:
                    seen.add(source)
                    waiting.append(source)
        self._unchanged |= seen
        return False

    def _own_writes(self, node: _Node, budget: Budget) -> _Writes:
        if node not in self._writes:
            self._writes[node] = self._summarise(node, budget)
        return self._writes[node]

    def _summarise(self, node: _Node, budget: Budget) -> _Writes:
        (invocation, buffer), writes = node, _Writes()
        tensors, places = invocation.call.tensors, self._writers(invocation).get(buffer, [])
        if not places or any(each.not_modelled for each in places):
            return _Writes(wraps=bool(places))

        def as_if_unchanged(name: str) -> Table | Unkept:
            writes.read.add(tensors[name].buffer)
            if self._is_written((invocation, tensors[name].buffer)):
                return Unkept(TensorValues(name, Unread.WRITTEN_BY_A_KERNEL))
            return self._before(invocation, name)

        table = self._before(invocation, next(name for name, each in tensors.items() if each.buffer == buffer))
        if isinstance(table, Table) and not any(True for _ in self._earlier(node)):
            writes.limits, writes.bits = table.range_at(*table.addresses), 8 * table.step
        _add_writes(writes, Kernel(invocation, as_if_unchanged, budget), places)
        return writes


def _add_writes(writes: _Writes, kernel: Kernel, places: list[Place]) -> None:
    added: Range = (0, 0)
    room: list[Range] = []  # What the types that are added to can hold.
    for place in places:
        op, access = place.op, kernel.access(place)
        value = op.operands[2 if op.name == "tt.atomic_cas" else 1]
        term, operation = kernel.flow.anywhere(value, access.path.frame), op.integer("atomic_rmw_op")
        writes.wraps |= term.wraps or access.address.wraps or access.happens.wraps
        writes.wraps |= access.path.escapes is not kernel.terms.false
        if integer_bits(value) and (operation == _ATOMIC_ADD or place.kind == "reduce"):
            total = bounds("mul", None, [term.exact, (0, kernel.executions(access))])
            added = bounds("add", None, [added, total])
            room.append(kernel.flow.limits(value))
        if integer_bits(value) != writes.bits or operation in _ATOMIC_BITWISE or place.kind == "reduce":
            writes.limits = None
        elif writes.limits and operation != _ATOMIC_ADD:
            writes.limits = hull(writes.limits, term.exact)
    if writes.limits:
        writes.limits = bounds("add", None, [writes.limits, added])
    writes.wraps |= not all(writes.limits and contains(each, writes.limits) for each in room)


def writes_of(invocation: Invocation) -> Iterator[tuple[Place, list[str]]]:
    """Each access that may write, with the tensors that it may write. One that cannot be traced may write any."""
    for place in (each for each in invocation.ttir.places if each.kind not in (None, "load")):
        operands = place.op.operands
        addresses = list(filter(is_address, operands)) if place.kind == UNFOLLOWED else operands[:1]
        behind = [invocation.names_behind(each) for each in addresses]
        is_traced = bool(behind) and None not in behind
        yield place, [name for each in behind for name in each or ()] if is_traced else list(invocation.call.tensors)


def _writers(invocation: Invocation) -> dict[int, list[Place]]:
    """The accesses that may write each buffer."""
    tensors = invocation.call.tensors
    found: dict[int, list[Place]] = {}
    for place, names in writes_of(invocation):
        for buffer in {tensors[name].buffer for name in names}:
            found.setdefault(buffer, []).append(place)
    return found
