"""Gives any element of any value in a kernel's TTIR as a term.

Values are worked out on demand, from the access backwards, so the arithmetic on data is never looked at. A pointer is
its address. A block pointer or a descriptor is indexed by its parts, such as ("offset", 1).

Two rules here make the whole sound, whatever the ops' handlers leave out:

- every integer that an op computes is fitted to its type, so no handler can forget a wrap;
- a value that no handler gives is blurred, so nothing that depends on it is proved.

A handler that knows only bounds says so with a `Summary`, which keeps whether a wrap may lie upstream.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from passlab.checks.dataflow import LOOPS, Dataflow, integer_bits
from passlab.checks.operations import UNBOUNDED, Range, Site, Table, contains, hull, type_range
from passlab.checks.terms import Term, Terms, cone
from passlab.ir.tree import Block, Op, Value
from passlab.ir.types import shaped
from passlab.model.questions import ResultOf, Unknown, Untracked

Index = tuple[Any, ...]
Source = Callable[[Index], Term]
_PASS_ON = frozenset(("tt.call", "scf.if", *LOOPS))


@dataclass(eq=False)
class Frame:
    """One call of a function, one trip of a loop, or one step of a reduction."""

    outer: Frame | None
    owner: Op
    callers: tuple[Op, ...] = ()  # The innermost first.
    given: dict[Value, Source] = field(default_factory=dict)
    known: dict[tuple[Value, Index], Term] = field(default_factory=dict)
    inner: dict[Any, Any] = field(default_factory=dict)  # What was made for the calls and loops directly in it.


@dataclass(frozen=True)
class Summary:
    """Bounds on the exact meaning of some values, and whether the machine's may differ."""

    limits: Range
    wraps: bool

    @classmethod
    def of(cls, *terms: Term) -> Summary:
        return cls(hull(*(each.exact for each in terms)), any(each.wraps for each in terms))

    def __or__(self, other: Summary) -> Summary:
        return Summary(hull(self.limits, other.limits), self.wraps or other.wraps)


@dataclass(frozen=True)
class Unkept:
    """What is known of a buffer whose values are not."""

    reason: Unknown
    wraps: bool = False
    limits: Range | None = None  # Of its values, as integers of `bits` bits.
    bits: int = 0


Contents = Callable[[str], Table | Unkept]  # Of a pointer argument.


@dataclass(frozen=True)
class Setting:
    """What a call adds to the IR, beside its arguments."""

    grid: tuple[int, ...]
    contents: Contents
    names_behind: Callable[[Value], list[str] | None]  # The arguments that an address may point into, if known.


@dataclass(frozen=True)
class Element:
    """One element of a value, as a handler is asked for it."""

    flow: Symbolic
    op: Op  # That defines the value or, for the argument of a block, holds the block.
    value: Value
    index: Index
    frame: Frame

    @property
    def terms(self) -> Terms:
        return self.flow.terms

    @property
    def position(self) -> int:
        owner = self.value.owner
        return (owner.arguments if isinstance(owner, Block) else self.op.results).index(self.value)

    def operand(self, position: int, index: Index | None = None) -> Term:
        return self.flow.pull(self.op.operands[position], self.index if index is None else index, self.frame)

    def operands(self) -> list[Term]:
        return [self.operand(position) for position in range(len(self.op.operands))]

    def any_operand_wraps(self) -> bool:
        return any(self.flow.anywhere(each, self.frame).wraps for each in self.op.operands)

    def unknown(self, reason: Unknown, wraps: bool, limits: Range | None = None) -> Term:
        """Any value within `limits`, or of its type."""
        return self.flow.summarised(self.value, reason, Summary(limits or self.flow.limits(self.value), wraps))


Handler = Callable[[Element], Term | None]
BLOCK_ARGUMENT = "^"  # The key of the handler for the arguments of blocks that no frame gives,
OTHER_OP = "*"  # and of that for the ops that have none of their own.


class Symbolic:
    """With `unrolls`, short loops and reductions are followed step by step, which is exact but costs more."""

    def __init__(
        self, dataflow: Dataflow, handlers: Mapping[str, Handler], terms: Terms, setting: Setting, unrolls: bool
    ) -> None:
        self.dataflow, self.handlers, self.terms = dataflow, handlers, terms
        self.setting, self.unrolls = setting, unrolls
        self.limits = dataflow.limits
        self._any_position = functools.cache(lambda axis, side: terms.unknown(Untracked.REDUCTION, (0, side - 1)))

    def pull(self, value: Value, index: Index, frame: Frame) -> Term:
        while frame.owner is not self.dataflow.home[value] and frame.outer:
            frame = frame.outer
        if (term := frame.known.get((value, index))) is None:
            self.terms.budget.spend()
            term = frame.given[value](index) if value in frame.given else self._define(value, index, frame)
            frame.known[value, index] = term
        return term

    def _define(self, value: Value, index: Index, frame: Frame) -> Term:
        owner = value.owner
        assert owner
        op = self.dataflow.parent[owner] if isinstance(owner, Block) else owner
        handler = self.handlers.get(BLOCK_ARGUMENT if op is not owner else op.kind)
        term = (handler or self.handlers[OTHER_OP])(Element(self, op, value, index, frame))
        if term is None:
            return self.untold(value, ResultOf(op.name))
        if op is not owner or op.name in _PASS_ON or not (bits := integer_bits(value)):
            return term
        return self.fit(term, op, frame, bits, self.dataflow.is_unsigned(value))

    def fit(self, term: Term, op: Op, frame: Frame, bits: int, unsigned: bool) -> Term:
        if contains(type_range(bits, unsigned), term.machine):
            return term
        return (
            self.terms.make("mod", term, 2)
            if bits == 1
            else self.terms.fit(term, Site(op, bits, unsigned, frame.callers))
        )

    def any_index(self, value: Value) -> Index:
        return tuple(self._any_position(axis, side) for axis, side in enumerate(shaped(value.type).shape))

    def anywhere(self, value: Value, frame: Frame) -> Term:
        """Stands for every element at once. All uses share one index, so it is good only for a `Summary`."""
        return self.pull(value, self.any_index(value), frame)

    def summarised(self, value: Value, reason: Unknown, summary: Summary) -> Term:
        term = self.terms.unknown(reason, summary.limits)
        return self.terms.blur(term, reason, self.limits(value)) if summary.wraps else term

    def anything(self, value: Value) -> Summary:
        return Summary((0, 1) if integer_bits(value) == 1 else UNBOUNDED, wraps=True)

    def untold(self, value: Value, reason: Unknown) -> Term:
        """A value of which nothing at all is known."""
        return self.summarised(value, reason, self.anything(value))

    def chosen_by(self, choosers: Iterable[Term], term: Term, value: Value) -> Term:
        """For a value taken at an index or trip that may wrap: the two meanings then see different unknowns."""
        if any(each.wraps for each in choosers):
            for each in cone([term]):
                if each.op == "unknown":
                    return self.terms.blur(term, each.info.reason, self.limits(value))
        return term

    def pick(self, position: Term, options: list[Term]) -> Term:
        """The option at a position. The last serves for all further positions."""
        result = options[-1]
        for at in reversed(range(len(options) - 1)):
            result = self.terms.make("select", self.terms.make("eq", position, at), options[at], result)
        return result
