"""One call of one kernel, set up for the rules: its arguments as terms, its accesses, and the way back to source."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from passlab.checks import branches, float_ops
from passlab.checks.budget import Budget
from passlab.checks.dataflow import LOOPS, Dataflow, integer_bits
from passlab.checks.handlers import HANDLERS
from passlab.checks.loops import loop_of
from passlab.checks.memory_ops import APART, block_of, element_bytes, pointers_in, reach
from passlab.checks.operations import Site
from passlab.checks.places import Place, Scope, places_of
from passlab.checks.solver import Point
from passlab.checks.symbolic import Contents, Frame, Index, Setting, Source, Summary, Symbolic
from passlab.checks.terms import Term, Terms
from passlab.ir.tree import Op, Value
from passlab.ir.types import is_float, shaped, tile_of
from passlab.model.findings import FIRST_MARK, Expression, Spot
from passlab.model.launch import Call, Descriptor, Launch, Location, Parameter, Scalar, Tensor, users_line
from passlab.model.questions import UnknownArgument


@dataclass(frozen=True, eq=False)
class Ttir:
    """What the front end made of a launch. The column of each location is an index into `expressions`."""

    module: Op
    expressions: Sequence[Expression]

    @functools.cached_property
    def dataflow(self) -> Dataflow:
        return Dataflow(self.module)

    @functools.cached_property
    def places(self) -> list[Place]:
        return places_of(self.dataflow)


@dataclass(frozen=True, eq=False)
class Invocation:
    """A call, with its launch and the IR of that."""

    ttir: Ttir
    launch: Launch
    call: Call

    @functools.cached_property
    def parameters(self) -> dict[Value, Parameter]:
        """Of each argument of the IR. A descriptor's shape and strides follow it as arguments of their own."""
        owners: list[Parameter] = []
        for parameter in (each for each in self.launch.parameters if each.type != "constexpr"):
            argument = self.call.arguments.get(parameter.name)
            owners += [parameter] * (1 + 2 * len(argument.shape) if isinstance(argument, Descriptor) else 1)
        values = self.ttir.dataflow.kernel.body.arguments
        return dict(zip(values, owners)) if len(values) == len(owners) else {}

    def names_behind(self, address: Value) -> list[str] | None:
        """The tensors that an address may point into, by the IR alone. None if it may point anywhere."""
        values = self.ttir.dataflow.arguments_behind(address)
        names = [self.parameters[each].name if each in self.parameters else "" for each in values or ()]
        return sorted(set(names)) if values is not None and self.call.tensors.keys() >= set(names) else None

    def source(self, op: Op, callers: Sequence[Op] = ()) -> tuple[Location | None, Expression]:
        """The user's line and expression. For an op inside Triton's own library, that is its caller."""
        for each in (op, *callers):
            if location := users_line(each.locations):
                column = int(re.findall(r'":\d+:(\d+)', each.loc or "")[0])
                known = self.ttir.expressions
                return location, known[column - FIRST_MARK] if 0 <= column - FIRST_MARK < len(known) else Expression("")
        return self.launch.location, Expression("")

    def spot(self, place: Place, names: Sequence[str] = ()) -> Spot:
        """`names` are the tensors that it touches, where more is known of that than the IR says."""
        location, expression = self.source(place.op, place.scope.callers)
        if not names and place.op.operands:
            names = self.names_behind(place.op.operands[0]) or ()
        return Spot(self.launch.kernel, location, expression.text, place.kind or "", ", ".join(names))


@dataclass(frozen=True)
class Path:
    """The way into a block, at the variable trips of the loops around it."""

    frame: Frame
    reached: Term
    escapes: Term  # Where one of those loops may run trips that its variable does not range over.
    repeats: int  # The most times that one program gets there.


@dataclass(frozen=True)
class Access:
    place: Place
    path: Path
    address: Term
    happens: Term
    width: int  # In bytes.

    @functools.cached_property
    def arguments(self) -> list[str]:
        return pointers_in(self.address)


def buffer_start(tensor: Tensor) -> int:
    return (tensor.buffer + 1) << APART


class Kernel:
    """Nothing is worked out until it is asked for, so each question pays for its own terms."""

    def __init__(
        self,
        invocation: Invocation,
        contents: Contents,
        budget: Budget,
        unrolls: bool = False,
        meant: Sequence[Site] = (),
    ) -> None:
        self.invocation, self.call, self.budget = invocation, invocation.call, budget
        self.name, self.contents = invocation.launch.kernel, functools.cache(contents)
        dataflow, setting = invocation.ttir.dataflow, Setting(self.call.grid, self.contents, invocation.names_behind)
        self.terms = Terms(budget, meant)
        self.flow = Symbolic(dataflow, HANDLERS, self.terms, setting, unrolls)
        self._frame = Frame(None, dataflow.kernel, given=dict(self._arguments(dataflow.kernel.body.arguments)))
        self._paths: dict[Scope, Path] = {}

    def _arguments(self, values: list[Value]) -> Iterator[tuple[Value, Source]]:
        sizes: list[int] = []  # Of the last descriptor, that are still to come.
        for value in values:
            parameter = self.invocation.parameters.get(value, Parameter("?", ""))
            argument = Scalar(sizes.pop(0)) if sizes else self.call.arguments.get(parameter.name)
            if isinstance(argument, Descriptor):
                sizes = [*argument.shape, *argument.strides]
                yield value, functools.partial(self._descriptor_part, parameter.name, argument)
            elif isinstance(argument, Tensor) and shaped(value.type).is_pointer and not tile_of(value.type):
                yield value, _always(self._pointer(parameter.name, argument))
            elif isinstance(argument, Scalar) and (term := self._scalar(value, parameter, argument)) is not None:
                yield value, _always(term)
            else:
                yield value, functools.partial(self._unknown, value, parameter.name)

    def _scalar(self, value: Value, parameter: Parameter, scalar: Scalar) -> Term | None:
        if is_float(value.type):
            return float_ops.number(self.terms, float(scalar.value), value.type)
        if not (bits := integer_bits(value)) or isinstance(scalar.value, float):
            return None
        number = Site(None, bits, unsigned=parameter.type.startswith("u")).wrap(int(scalar.value))
        return self.terms.leaf("argument", parameter.name, number, number)

    def _descriptor_part(self, name: str, descriptor: Descriptor, index: Index) -> Term:
        if index == ("base",):
            return self._pointer(name, descriptor.base)
        group, axis = index
        return self.terms.constant((descriptor.shape if group == "shape" else descriptor.strides)[axis])

    def _unknown(self, value: Value, name: str, index: Index) -> Term:
        return self.flow.summarised(value, UnknownArgument(name), Summary(self.flow.limits(value), wraps=False))

    def _pointer(self, name: str, tensor: Tensor) -> Term:
        address = buffer_start(tensor) + tensor.offset
        return self.terms.leaf("pointer", name, address, address)

    def elements(self, shape: Sequence[int]) -> Index:
        return tuple(self.terms.leaf("variable", ("element", axis), 0, side - 1) for axis, side in enumerate(shape))

    def path(self, scope: Scope) -> Path:
        if scope not in self._paths:
            self._paths[scope] = self._path(scope)
        return self._paths[scope]

    def _path(self, scope: Scope) -> Path:
        flow, terms, op, block = self.flow, self.terms, scope.op, scope.block
        if op is None or scope.outer is None:
            return Path(self._frame, branches.entered(flow, block, self._frame), terms.false, 1)
        outer = self.path(scope.outer)
        frame, escapes, repeats = outer.frame, outer.escapes, outer.repeats
        if op.name in LOOPS:
            loop = loop_of(flow, op, frame)
            frame, enters, repeats = loop.carried.at(loop.trip), loop.enters(block), repeats * (loop.trip.high + 1)
            if loop.escapes.either != (0, 0):
                escapes = terms.any_of(escapes, terms.both(outer.reached, loop.escapes))
        elif op.name == "tt.call":
            frame = branches.called(flow, op, frame)
            enters = branches.entered(flow, block, frame)
        else:
            enters = branches.side_taken(flow, op, int(block is not op.body), frame)
        return Path(frame, terms.both(outer.reached, enters), escapes, repeats)

    def access(self, place: Place) -> Access:
        op, path = place.op, self.path(place.scope)
        block, pointer = block_of(op), shaped(op.operands[0].type)
        address, wanted = reach(self.flow, op, self.elements((block or pointer).shape), path.frame)
        width = element_bytes(block.element if block else pointer.pointee)
        return Access(place, path, address, self.terms.both(path.reached, wanted), width)

    def executions(self, access: Access) -> int:
        """The most elements that it touches in the whole launch."""
        op = access.place.op
        return math.prod(self.call.grid) * access.path.repeats * (block_of(op) or shaped(op.operands[0].type)).size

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
            "config": self.invocation.launch.config,
        }


def _always(term: Term) -> Source:
    return lambda index: term
