"""One call of one kernel, set up for the rules: its arguments as terms, its accesses, and the way back to source."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from passlab.checks.control import Control, Place
from passlab.checks.liveness import live_values
from passlab.checks.search import Point
from passlab.checks.symbolic import Frame, Index, Source, block_of, element_bytes, limits_of, pointers_in
from passlab.checks.terms import Site, Table, Term
from passlab.ir.tree import Op, Value, kernel_of
from passlab.ir.types import bit_width, shaped
from passlab.model.findings import FIRST_MARK, Expression
from passlab.model.launch import Argument, Call, Descriptor, Launch, Location, Scalar, Tensor, users_line
from passlab.model.questions import Unknown, UnknownArgument

_ACCESSES = r"tt\.(?:experimental_)?(?:descriptor_)?(load|store|atomic)(?:_rmw|_cas)?|tt\.descriptor_(reduce)"
_UNFOLLOWED = r"tt\.descriptor_(gather|scatter)|.*(async_copy|async_tma|warp_specialize$).*"
_APART = 48  # Each buffer gets addresses of its own, 2**48 from the next.


@dataclass(frozen=True)
class Ttir:
    """What the front end made of a launch. The column of each location is an index into `expressions`."""

    module: Op
    expressions: Sequence[Expression]

    @functools.cached_property
    def live(self) -> set[Value]:
        return live_values(self.module)


@dataclass(frozen=True)
class Access:
    place: Place
    kind: str  # load, store, atomic or reduce.
    address: Term
    happens: Term
    width: int  # In bytes.

    @functools.cached_property
    def arguments(self) -> list[str]:
        return pointers_in(self.address)


def buffer_start(tensor: Tensor) -> int:
    return (tensor.buffer + 1) << _APART


class Kernel:
    def __init__(self, ttir: Ttir, launch: Launch, call: Call, contents: Callable[[str], Table | Unknown]) -> None:
        self.ttir, self.launch, self.call = ttir, launch, call
        self.contents = functools.cache(contents)
        self.flow = Control(ttir.module, call.grid, self.contents)
        self.terms = self.flow.terms
        function = kernel_of(ttir.module)
        assert function
        values = iter(function.body.arguments)
        given: dict[Value, Source] = {}
        for name in (each.name for each in launch.parameters if each.type != "constexpr"):
            given.update(self._sources(name, call.arguments.get(name), values))
        self.places = list(self.flow.places(function, Frame(None, function, given)))

    def _sources(self, name: str, argument: Argument | None, values: Iterator[Value]) -> Iterator[tuple[Value, Source]]:
        value, terms = next(values), self.terms
        if isinstance(argument, Descriptor):  # Its shape and strides follow it as arguments of their own.
            parts = {"base": [self._pointer(name, argument.base)]}
            parts |= {
                key: list(map(terms.constant, sizes))
                for key, sizes in (("shape", argument.shape), ("stride", argument.strides))
            }
            yield value, lambda index: parts[index[0]][index[1] if index[1:] else 0]
            yield from ((next(values), _always(term)) for term in (*parts["shape"], *parts["stride"]))
        elif isinstance(argument, Tensor):
            yield value, _always(self._pointer(name, argument))
        elif (
            isinstance(argument, Scalar) and not isinstance(argument.value, float) and not shaped(value.type).is_pointer
        ):
            bits = bit_width(value.type)
            number = int(argument.value) if bits == 1 else Site(None, bits).wrap(argument.value)
            yield value, _always(terms.leaf("argument", name, number, number))
        else:
            yield value, _always(terms.unknown(UnknownArgument(name), limits_of(value)))

    def _pointer(self, name: str, tensor: Tensor) -> Term:
        address = buffer_start(tensor) + tensor.offset
        return self.terms.leaf("pointer", name, address, address)

    def elements(self, shape: Sequence[int]) -> Index:
        return tuple(self.terms.leaf("variable", ("element", axis), 0, side - 1) for axis, side in enumerate(shape))

    def accesses(self, writes_only: bool = False) -> Iterator[Access]:
        for place in self.places:
            op = place.op
            found = re.fullmatch(_ACCESSES, op.name)
            if found is None or (found[1] == "load" and (writes_only or op.results[0] not in self.ttir.live)):
                continue
            block, pointer = block_of(op), shaped(op.operands[0].type)
            address, wanted = self.flow.reach(op, self.elements((block or pointer).shape), place.frame)
            width = element_bytes(block.element if block else pointer.pointee)
            yield Access(place, found[1] or found[2], address, self.terms.both(place.reached, wanted), width)

    def unfollowed(self) -> list[Place]:
        """Ops that touch memory in ways that are not modelled."""
        return [place for place in self.places if re.fullmatch(_UNFOLLOWED, place.op.name)]

    def source(self, op: Op, callers: Sequence[Op] = ()) -> tuple[Location | None, Expression]:
        """The user's line and expression. For an op inside Triton's own library, that is its caller."""
        if not callers and not users_line(op.locations):
            callers = next((place.callers for place in self.places if place.op is op), ())
        for each in (op, *callers):
            if location := users_line(each.locations):
                column = int(re.findall(r'":\d+:(\d+)', each.loc or "")[0])
                known = self.ttir.expressions
                return location, known[column - FIRST_MARK] if 0 <= column - FIRST_MARK < len(known) else Expression("")
        return self.launch.location, Expression("")

    def describe(self, point: Point) -> dict[str, Any]:
        """The part of a witness that says where."""
        chosen = {term.info: value for term, value in point.items()}
        trips = [(info[1].location, value) for info, value in chosen.items() if info[0] == "trip"]
        element = {info[1]: value for info, value in chosen.items() if info[0] == "element"}
        return {
            "program_id": [chosen.get(("program", axis), 0) for axis in range(3)],
            "grid": list(self.call.grid),
            "trips": [{"line": loop.line if loop else None, "trip": value} for loop, value in trips],
            "element": [element.get(axis, 0) for axis in range(max(element, default=-1) + 1)],
            "config": self.launch.config,
        }


def _always(term: Term) -> Source:
    return lambda index: term
