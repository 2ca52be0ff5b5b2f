"""Runs a kernel's own Python source over its whole grid, once with unbounded integers and once as a GPU would.

It stands in for `triton.language`, never sees the IR, and imports nothing of passlab's.
"""

import contextlib
import functools
import operator
import re
from dataclasses import dataclass

import numpy as np

MOST_TRIPS = 300


class Endless(Exception):
    """A loop ran on for too long, so the program has no answer."""


@dataclass(frozen=True)
class Type:
    name: str
    bits: int
    signed: bool

    @property
    def low(self):
        return -(2 ** (self.bits - 1)) if self.signed else 0

    @property
    def high(self):
        return self.low + 2**self.bits - 1


TYPES = {
    f"{prefix}int{bits}": Type(f"{prefix}int{bits}", bits, not prefix)
    for prefix in ("", "u")
    for bits in (8, 16, 32, 64)
}
BOOL, INT32, FLOAT = Type("int1", 1, False), TYPES["int32"], Type("float32", 32, True)


def _each(function, arity):
    return np.frompyfunc(function, arity, 1)


def _array(values):
    return np.asarray(values, dtype=object)


_divide = _each(lambda a, b: (abs(a) // abs(b)) * (-1 if (a < 0) != (b < 0) else 1), 2)
_remainder = _each(lambda a, b: (abs(a) % abs(b)) * (-1 if a < 0 else 1), 2)
_least, _greatest, _whole = _each(min, 2), _each(max, 2), _each(int, 1)
_single = _each(lambda value: float(np.float32(float(max(min(value, 1e30), -1e30)))), 1)


def _arithmetic(function, reads_bits=False):
    def forward(self, other):
        return self.run.binary(function, self, other, reads_bits)

    return forward


def _comparison(function):
    def compare(self, other):
        a, b, _ = self.run.operands(self, other, reads_bits=True)
        return Tile(self.run, _whole(function(a, b)), BOOL)

    return compare


class Tile:
    def __init__(self, run, values, dtype, just_made_unsigned=False):
        self.run, self.values, self.dtype = run, _array(values), dtype
        self.just_made_unsigned = just_made_unsigned

    __add__, __sub__, __mul__ = map(_arithmetic, (operator.add, operator.sub, operator.mul))
    __truediv__ = _arithmetic(operator.truediv)
    __and__, __or__, __xor__ = map(_arithmetic, (operator.and_, operator.or_, operator.xor))
    __lshift__, __rshift__ = _arithmetic(operator.lshift), _arithmetic(operator.rshift, True)
    __floordiv__, __mod__ = _arithmetic(_divide, True), _arithmetic(_remainder, True)
    __lt__, __le__, __gt__ = map(_comparison, (operator.lt, operator.le, operator.gt))
    __ge__, __eq__, __ne__ = map(_comparison, (operator.ge, operator.eq, operator.ne))

    def __bool__(self):
        return bool(self.values.item())

    def __getitem__(self, key):
        return Tile(self.run, self.values[key], self.dtype)

    def to(self, dtype, bitcast=False):
        run, values = self.run, self.values
        if dtype == self.dtype:
            return self
        if dtype is FLOAT:
            return Tile(run, _single(values), FLOAT)
        if self.dtype is FLOAT:
            whole = _whole(values)
            return Tile(run, _greatest(_least(whole, dtype.high), dtype.low) if run.wraps else whole, dtype)
        same_width = dtype.bits == self.dtype.bits
        if same_width and (bitcast or dtype.bits < 32):
            return Tile(run, _same_bits(values, dtype), dtype)
        result = run.tile(values, dtype)
        result.just_made_unsigned = same_width and not dtype.signed
        return result


def _same_bits(values, dtype):
    span = 2**dtype.bits
    if dtype.signed:
        return _each(lambda value: value - span if value > dtype.high else value, 1)(values)
    return _each(lambda value: value + span if value < 0 else value, 1)(values)


@dataclass
class Pointer:
    name: str
    offsets: object = 0

    def __add__(self, other):
        if other.dtype == TYPES["uint64"]:  # Addresses have 64 bits, so the top half counts backwards.
            other = other.to(TYPES["int64"])
        return Pointer(self.name, _array(self.offsets) + other.values)


class Run:
    """One run of a launch. Its public methods are those of `triton.language`."""

    float32 = FLOAT

    def __init__(self, program, wraps):
        self.program, self.wraps = program, wraps
        self.memory = {name: dict(enumerate(values)) for name, (_, values) in program.tensors.items()}
        self.touched = {}  # By access, then by program and trips: each element's offset, or None if it is masked.
        self.peak = 0  # Of the 32-bit values, as a share of what fits.
        self.place, self.trips = (0, 0), []
        vars(self).update(TYPES)

    def tile(self, values, dtype):
        if dtype is FLOAT:
            return Tile(self, _single(values), dtype)
        values = _array(values)
        if self.wraps:
            values = _array(_array(values - _array(dtype.low)) % _array(2**dtype.bits)) + _array(dtype.low)
        elif dtype.bits == 32:
            self.peak = max(self.peak, min(max(map(abs, values.flat)), 2**200) / dtype.high)
        return Tile(self, values, dtype)

    def operands(self, a, b, reads_bits=False):
        dtype = max((each.dtype for each in (a, b) if isinstance(each, Tile)), key=lambda each: each.bits)

        def read(each):
            if not isinstance(each, Tile):
                return _array(_single(each) if dtype is FLOAT else each)  # A literal takes its partner's type.
            return _array(_same_bits(each.values, dtype)) if reads_bits and each.just_made_unsigned else each.values

        return read(a), read(b), dtype

    def binary(self, function, a, b, reads_bits=False):
        a, b, dtype = self.operands(a, b, reads_bits)
        return self.tile(function(a, b), dtype)

    def program_id(self, axis):
        return Tile(self, self.place[axis], INT32)

    def num_programs(self, axis):
        return Tile(self, self.program.grid[axis], INT32)

    def arange(self, start, end):
        return Tile(self, list(range(start, end)), INT32)

    def full(self, shape, value, dtype):
        return Tile(self, np.full(shape, value, dtype=object), dtype)

    def where(self, test, a, b):
        a, b, dtype = self.operands(a, b)
        return Tile(self, np.where(test.values.astype(bool), a, b), dtype)

    def minimum(self, a, b):
        return self.binary(_least, a, b, True)

    def maximum(self, a, b):
        return self.binary(_greatest, a, b, True)

    def abs(self, a):
        return self.tile(abs(a.values), a.dtype) if a.dtype.signed else a

    def cdiv(self, a, b):
        return (a + (b - 1)) // b

    def umulhi(self, a, b):
        return self.binary(lambda a, b: a * b // 2**32, a, b)

    def floor(self, a):
        return self.tile(a.values // 1, FLOAT)

    def trans(self, a):
        return Tile(self, a.values.T, a.dtype)

    def reshape(self, a, shape):
        return Tile(self, a.values.reshape(shape), a.dtype)

    def sort(self, a):
        return Tile(self, np.sort(a.values), a.dtype)

    def gather(self, a, index, axis):
        return Tile(self, np.take_along_axis(a.values, index.values.astype(int), axis), a.dtype)

    def interleave(self, a, b):
        return Tile(self, np.stack([a.values, b.values], -1).reshape(*a.values.shape[:-1], -1), a.dtype)

    def sum(self, a, axis):
        return self.tile(a.values.sum(axis), a.dtype)

    def max(self, a, axis):
        return Tile(self, a.values.max(axis), a.dtype)

    def min(self, a, axis):
        return Tile(self, a.values.min(axis), a.dtype)

    def argmax(self, a, axis):
        return Tile(self, _whole(a.values.argmax(axis)), INT32)

    def xor_sum(self, a, axis):
        return Tile(self, np.bitwise_xor.reduce(a.values, axis), a.dtype)

    def cumsum(self, a, axis, reverse=False):
        turn = (lambda values: np.flip(values, axis)) if reverse else (lambda values: values)
        return self.tile(turn(turn(a.values).cumsum(axis)), a.dtype)

    def _prefixes(self, a, axis, combine):
        rows = [Tile(self, row, a.dtype) for row in np.moveaxis(a.values, axis, 0)]
        for at in range(1, len(rows)):
            rows[at] = combine(rows[at - 1], rows[at])
        return rows

    def reduce(self, a, axis, combine):
        return self._prefixes(a, axis, combine)[-1]

    def associative_scan(self, a, axis, combine):
        return Tile(self, np.stack([row.values for row in self._prefixes(a, axis, combine)], axis), a.dtype)

    def _touch(self, line, pointer, mask):
        offsets, wanted = np.broadcast_arrays(_array(pointer.offsets), _array(1) if mask is None else mask.values)
        reached = [offset if on else None for offset, on in zip(offsets.flat, wanted.flat)]
        if any(each is not None for each in reached):
            self.touched.setdefault(line, {})[self.place, tuple(self.trips)] = reached
        return reached, offsets.shape

    def _read(self, name, offset):
        """Outside a tensor lie arbitrary values."""
        dtype = TYPES[self.program.tensors[name][0]]
        return self.memory[name].get(offset, (offset * 2654435761 + 12345) % 2**dtype.bits + dtype.low)

    def load(self, line, pointer, mask=None, other=0):
        reached, shape = self._touch(line, pointer, mask)
        values = [other if offset is None else self._read(pointer.name, offset) for offset in reached]
        return Tile(self, _array(values).reshape(shape), TYPES[self.program.tensors[pointer.name][0]])

    def store(self, line, pointer, value, mask=None):
        reached, shape = self._touch(line, pointer, mask)
        if isinstance(value, Tile):
            self.memory[pointer.name].update(zip(reached, np.broadcast_to(value.values, shape).flat))

    def _atomic(self, function, line, pointer, value):
        old = self.load(line, pointer)
        self.store(line, pointer, self.binary(function, old, value))
        return old

    atomic_add = functools.partialmethod(_atomic, operator.add)
    atomic_max = functools.partialmethod(_atomic, _greatest)

    def repeat(self, test):
        self.trips.append(0)
        while test():
            yield
            self.trips[-1] += 1
            if self.trips[-1] > MOST_TRIPS:
                raise Endless
        self.trips.pop()

    def range(self, start, end, step):
        start, end = (each if isinstance(each, Tile) else Tile(self, each, INT32) for each in (start, end))
        if isinstance(step, int) and step < 0:  # Triton counts upwards, and mirrors the counter.
            yield from (start - counter + end for counter in self.range(end, start, -step))
            return
        counter = [start]
        for _ in self.repeat(lambda: counter[0] < end):
            yield counter[0]
            counter[0] = counter[0] + step


@functools.lru_cache(maxsize=4)
def _as_python(source):
    """Accesses are told their line, and a `while` counts its trips."""
    lines = []
    for number, line in enumerate(source.splitlines(), 1):
        line = re.sub(r"\b(tl\.(?:load|store|atomic_\w+))\(", rf"\1({number}, ", line)
        line = re.sub(r"while (.*):$", r"for _ in tl.repeat(lambda: \1):", line)
        lines.append("" if line.startswith("@") else line)
    return compile("\n".join(lines), "kernel", "exec")


def run(program, wraps):
    state = Run(program, wraps)
    names = {"tl": state, "range": state.range}
    exec(_as_python(program.source), names)
    arguments = {name: Pointer(name) for name in program.tensors}
    arguments |= {name: Tile(state, value, INT32) for name, value in program.scalars.items()}
    for state.place in np.ndindex(*program.grid):
        names[program.name](**arguments)
    return state


def corrupt_lines(program):
    """The lines of the accesses that wrapping changes anywhere in the launch. None if a loop does not end."""
    with contextlib.suppress(Endless):
        exact, machine = (run(program, wraps).touched for wraps in (False, True))
        return {line for line in {*exact, *machine} if exact.get(line) != machine.get(line)}
    return None
