"""Executes IR for a batch of programs at once.

Every value is an array whose first axis is the program, and any axis may have length 1 where the value does not vary
along it. Where programs take different ways through a branch or a loop they all step together, and `active` says for
which of them an op counts. Ops without control flow are in `OPS`, which the `*_ops` modules fill.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from passlab.ir.tree import Block, Op, Value, functions, users
from passlab.ir.types import is_float, shaped
from passlab.model.doubts import FalseTensorHint, Undefined, UnknownOp, Unmodelled
from passlab.model.launch import users_line
from passlab.reference.hints import HINTS, breaks_a_hint
from passlab.reference.inexact import Inexact, Numbers, bare, inexact, moved, precision_of, slack_of, where
from passlab.reference.memory import Memory
from passlab.reference.numbers import Array, Undecidable, rounded, working_dtype
from passlab.reference.partitions import Partitions
from passlab.reference.precision import EXACT, Precision
from passlab.reference.slack import Compute, Rule

Handler = Callable[..., Any]  # Given the machine, the op and its operands; gives the result, or a list of several.
OPS: dict[str, Handler] = {}
Watcher = Callable[["Machine", Op], None]  # Told of each op once it has its results.
_TURNS_BETWEEN_LOOKS = 1024  # For a loop that spins.
_PURE = (
    "arith.",
    "math.",
    "tt.bitcast",
    "tt.splat",
    "tt.broadcast",
    "tt.expand_dims",
    "tt.addptr",
    "ttg.convert_layout",
)


def follows(*names: str) -> Callable[[Handler], Handler]:
    """Registers a handler that takes inexact operands as they are, and accounts for them itself."""

    def register(handler: Handler) -> Handler:
        OPS.update(dict.fromkeys(names, handler))
        return handler

    return register


def handles(*names: str, slack: Rule | None = None) -> Callable[[Handler], Handler]:
    """Registers a handler of bare arrays that rounds nothing. With no `slack` rule, operands must be certain."""

    def register(handler: Handler) -> Handler:
        def lifted(machine: Machine, op: Op, *operands: Any) -> Any:
            if Inexact not in map(type, operands):
                return handler(machine, op, *operands)
            if slack is None:
                return handler(machine, op, *map(machine.certain, operands))
            return machine.apply(functools.partial(handler, machine, op), slack, *operands)

        follows(*names)(lifted)
        return handler

    return register


def moves(*names: str) -> Callable[[Handler], Handler]:
    """Registers a handler that only moves the elements of its operands about, whatever their type."""

    def register(handler: Handler) -> Handler:
        follows(*names)(lambda machine, op, *operands: moved(functools.partial(handler, machine, op), *operands))
        return handler

    return register


class Unbounded(Exception):
    """Rounding may change the way that a program goes, or where it writes, so its effect cannot be told."""


@dataclass(frozen=True)
class Record:
    """A value of several arrays, such as a block pointer. `fixed` is what cannot differ between programs."""

    parts: tuple[Array, ...]
    fixed: Any = None


@dataclass
class Machine:
    module: Op
    grid: tuple[int, ...]
    memory: Memory
    check_time: Callable[[], None]  # Raises once it is up.
    keeps_slack: bool = False
    junk: int = 0  # What undefined values are taken to be. If results change with it, they are undefined too.
    noise: np.random.Generator | None = None  # With it, each op's slack is spent at once, on moving its result.
    is_for_amd: bool = False
    partitions: Partitions | None = None  # Of a kernel that is warp-specialised.
    watcher: Watcher | None = None
    used_junk: bool = False
    false_hint: FalseTensorHint | None = None
    work: int = 0  # Elements computed, as a measure of time that is the same on every machine.
    who: Array = field(default_factory=lambda: np.zeros(1, np.int32))  # The batch's program numbers.
    active: Array | None = None  # None for all.
    op: Op | None = None  # The last to start.
    values: dict[Value, Any] = field(default_factory=dict)
    scratch: dict[Any, Any] = field(default_factory=dict)  # What ops keep from one execution to the next.
    rounding: set[Op] = field(default_factory=set)  # Ops that were seen to round, and are not checked again.
    repeats: int = 1  # How many roundings each one stands for.
    steering: Precision = EXACT  # Of the inexact values that chose a branch or an address.

    def __post_init__(self) -> None:
        self.functions = {function.get("sym_name").strip('"'): function for function in functions(self.module)}
        self.used = users(self.module)
        self._constants: dict[Op, Any] = {}
        self._needed: dict[Op, bool] = {}

    def is_needed(self, op: Op) -> bool:
        """Unoptimised IR may compute with a result, and then drop that."""
        if op not in self._needed:
            waiting, seen = [op], {op}
            while waiting and (waiting[-1] is op or waiting[-1].name.startswith(_PURE)):
                found = {user for result in waiting.pop().results for user in self.used.get(result, ())} - seen
                waiting += sorted(found, key=lambda user: not user.name.startswith(_PURE))
                seen |= found
            self._needed[op] = bool(waiting)
        return self._needed[op]

    def apply(self, compute: Compute, rule: Rule, *operands: Numbers) -> Numbers:
        """Applies a function of bare arrays that rounds nothing."""
        result, precision = compute(*map(bare, operands)), precision_of(*operands)
        if precision.exact:
            return result
        return inexact(result, precision, rule(compute, result, operands) if self.keeps_slack else None)

    def certain(self, value: Any) -> Any:
        """The bare array of a value that steers the program. Raises Unbounded if rounding could change it."""
        if not isinstance(value, Inexact):
            return value
        self.steering |= value.precision
        doubtful = None if value.slack is None else self.lanes(value.slack > 0, value.values)
        if doubtful is not None and doubtful.any():
            raise Unbounded
        return value.values

    def note_jump(self, *operands: Numbers) -> None:
        """Noise shows what an op that is not continuous can do only if it happens to cross the jump."""
        if self.noise and not precision_of(*operands).exact:
            raise Unbounded

    def _disturbed(self, value: Value, result: Any) -> Any:
        if not (self.noise and isinstance(result, Inexact) and (slack := slack_of(result)).any()):
            return result
        if not (is_float(element := shaped(value.type).element) and np.isfinite(slack).all()):
            raise Unbounded
        values = rounded(result.values + slack * self.noise.uniform(-1, 1, slack.shape).astype(slack.dtype), element)
        return inexact(values, result.precision, slack_of(values))

    def in_registers(self, stored: Numbers, element: str) -> Numbers:
        """What was read from memory, in its working type."""
        values = bare(stored).astype(working_dtype(element), copy=False)
        return inexact(values, precision_of(stored), slack_of(stored) if self.keeps_slack else None)

    def where_defined(self, defined: Array, result: Array) -> Array:
        if defined.all():
            return result
        self.used_junk = True
        return np.where(defined, result, np.array(self.junk).astype(result.dtype))

    def undefined(self, shape: Sequence[int], element: str) -> Array:
        self.used_junk = True
        return np.full(shape, self.junk, working_dtype(element))

    def lanes(self, mask: Array | None, like: Array) -> Array | None:
        """A mask that also leaves out the programs which are not active."""
        if self.active is None:
            return mask
        active = self.active.reshape(-1, *[1] * (like.ndim - 1))
        return active if mask is None else mask & active

    @contextlib.contextmanager
    def only(self, chosen: Array) -> Iterator[None]:
        before, self.active = self.active, None if chosen.all() else chosen
        try:
            yield
        finally:
            self.active = before

    def among_active(self, condition: Array) -> Array:
        return condition if self.active is None else condition & self.active

    def run_block(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        """Returns the operands of its terminator."""
        values = self.values
        values.update(zip(block.arguments, arguments))
        self.check_time()
        for op in block.ops[:-1]:
            if op in self._constants:
                values[op.results[0]] = self._constants[op]
            else:
                self._run(op)
        return [values[each] for each in block.ops[-1].operands]

    def _run(self, op: Op) -> None:
        self.op = op
        try:
            handler = OPS.get(op.name) or OPS.get(op.kind)
            if handler is None:
                raise Undecidable(UnknownOp(op.name))
            result = handler(self, op, *[self.values[each] for each in op.operands])
            if op.has("tt.divisibility"):
                self._check_multiple(op, bare(result))
            if self.false_hint is None and any(map(op.has, HINTS)):
                self._check_tensor_hints(op, bare(result))
        except Undecidable as error:
            error.location = error.location or users_line(op.locations)
            raise
        results = result if isinstance(result, list) else [result]
        results = results + [None] * (len(op.results) - len(results))  # Tokens, which hold nothing.
        self.values.update(zip(op.results, map(self._disturbed, op.results, results) if self.noise else results))
        self.work += 2000 + getattr(bare(result), "size", 0)
        if self.watcher:
            self.watcher(self, op)
        if op.name in ("arith.constant", "tt.make_range") and not self.watcher:
            self._constants[op] = result

    def _check_multiple(self, op: Op, values: Any) -> None:
        """Of a scalar. A false `tl.multiple_of` lets the compiler widen accesses that are not aligned."""
        if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind == "i" and self.is_needed(op):
            multiple = max(int(re.findall(r"\d+", op.get("tt.divisibility"))[0]), 1)
            if self.among_active(values.astype(np.int64) % multiple != 0).any():
                raise Undecidable(Undefined.HINT_IS_FALSE)

    def _check_tensor_hints(self, op: Op, values: Any) -> None:
        if not isinstance(values, np.ndarray) or not self.is_needed(op):
            return
        is_per_program = self.active is not None and len(values) == len(self.active)
        if breaks_a_hint(op, values[self.active] if is_per_program else values):
            self.false_hint = FalseTensorHint(users_line(op.locations))

    def run_function(self, function: Op, arguments: Sequence[Any]) -> list[Any]:
        return self.run_region(function.regions[0], arguments)

    def run_region(self, blocks: list[Block], arguments: Sequence[Any]) -> list[Any]:
        """Each program waits at a block; the earliest block that has any runs next."""
        waiting = {blocks[0]: (self.among_active(np.ones(1, bool)), list(arguments))}
        returned: list[Any] | None = None
        while waiting:
            block = min(waiting, key=blocks.index)
            present, given = waiting.pop(block)
            with self.only(present):
                passed = self.run_block(block, given)
            jump = block.ops[-1]
            if not jump.successors:
                returned = passed if returned is None else merge(present, passed, returned)
                continue
            if jump.name not in ("cf.br", "cf.cond_br"):
                raise Undecidable(UnknownOp(jump.name))
            count = len(jump.successors[0].arguments)
            ways = [(present, passed)]
            if jump.name == "cf.cond_br":
                with self.only(present):
                    taken = self.certain(passed[0])
                ways = [(present & taken, passed[1 : 1 + count]), (present & ~taken, passed[1 + count :])]
            for target, (going, carried) in zip(jump.successors, ways):
                if going.any():
                    there, held = waiting.get(target, (going, carried))
                    waiting[target] = there | going, merge(going, carried, held)
        return returned or []


def merge(chosen: Array, ours: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    """`ours` for the chosen programs and `others` for the rest."""

    def one(a: Any, b: Any) -> Any:
        if a is b or a is None or b is None or chosen.all():
            return a
        if isinstance(a, Record):
            if a.fixed is not b.fixed and a.fixed != b.fixed:
                raise Undecidable(Unmodelled.DIVERGENT_BUFFERS)
            return Record(tuple(map(one, a.parts, b.parts)), a.fixed)
        return where(chosen.reshape(-1, *[1] * (max(bare(a).ndim, bare(b).ndim) - 1)), a, b)

    return list(map(one, ours, others)) if chosen.any() else list(others)


def element_of(op: Op) -> str:
    return shaped(op.results[0].type).element


def shape_of(op: Op) -> tuple[int, ...]:
    return shaped(op.results[0].type).shape


def whole(array: Numbers, value: Value) -> Any:
    """With every axis but the program's at its full length."""
    return moved(lambda each: np.broadcast_to(each, (len(each), *shaped(value.type).shape)), array)


@follows("tt.call")
def _call(machine: Machine, op: Op, *arguments: Any) -> list[Any]:
    return machine.run_function(machine.functions[op.get("callee").lstrip("@").strip('"')], arguments)


@handles("scf.if")
def _if(machine: Machine, op: Op, condition: Array) -> list[Any]:
    results: list[Any] | None = None
    for region, side in zip(op.regions, (condition, ~condition)):
        if region and (taking := machine.among_active(side)).any():
            with machine.only(taking):
                made = machine.run_block(region[0], ())
            results = made if results is None else merge(side, made, results)
    return results or []


@follows("scf.for")
def _for(machine: Machine, op: Op, start: Array, end: Array, step: Array, *carried: Any) -> list[Any]:
    start, end, step = map(machine.certain, (start, end, step))
    if machine.among_active((step <= 0) & (start < end)).any():
        raise Undecidable(Undefined.STEP_NOT_POSITIVE)
    values, counter = list(carried), start.astype(np.int64)
    while (going := machine.among_active(counter < end)).any():
        with machine.only(going):
            values = merge(going, machine.run_block(op.body, [counter.astype(start.dtype), *values]), values)
        counter = counter + np.maximum(step, 1)
    return values


@follows("scf.while")
def _while(machine: Machine, op: Op, *carried: Any) -> list[Any]:
    going, values, results = machine.among_active(np.ones(1, bool)), list(carried), None
    earlier = None
    for turn in itertools.count(1):
        if (phase := turn % _TURNS_BETWEEN_LOOKS) < 2 <= turn:
            state = _state(machine, going, values)
            if phase and state == earlier:
                raise Undecidable(Unmodelled.SPINS)
            earlier = state
        with machine.only(going):
            again, *passed = machine.run_block(op.body, values)
            again = machine.certain(again)
        results = passed if results is None else merge(going, passed, results)
        if not (going := going & again).any():
            break
        with machine.only(going):
            values = machine.run_block(op.regions[1][0], passed)
    return results or []


def _state(machine: Machine, going: Array, values: Sequence[Any]) -> list[int]:
    """If a turn of a loop leaves it as it was, the loop waits for a program that is not in step with it."""
    parts = [part for each in values for part in (each.parts if isinstance(each, Record) else [bare(each)])]
    written = [buffer.data for buffer in machine.memory.buffers if buffer.writer is not None]
    return [zlib.crc32(each.tobytes()) for each in (going, *parts, *written) if each is not None]
