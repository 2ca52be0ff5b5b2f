"""Index programs, each a pure function of its seed.

A program passes one value through a chain of random steps and then stores at that offset. Somewhere the chain uses the
argument `s`, which is chosen last, so that the largest 32-bit value just fits, just does not, or is far from the edge.
"""

import contextlib
import dataclasses
import itertools
import math
import random
from dataclasses import dataclass

from index_oracle import wide
from index_oracle.wide import TYPES

TABLE_SIZE = 16


@dataclass(frozen=True)
class Program:
    name: str
    source: str
    grid: tuple
    scalars: dict
    tensors: dict  # Each one's type and values.
    features: frozenset
    hidden: frozenset  # The tensors whose values the analysis is not told.


@dataclass(frozen=True)
class Variable:
    name: str
    dtype: str = "int32"
    shape: tuple = ()

    def __str__(self):
        return self.name


class Writer:
    def __init__(self, name, dice):
        self.name, self.dice = name, dice
        self.lines, self.functions, self.depth = [], [], 1
        self.features, self.hidden, self.tensors = set(), set(), {"x": ("int8", [])}
        self.pool = [Variable("p"), Variable("q"), Variable("n")]
        self.numbers = itertools.count()

    def say(self, line):
        self.lines.append("    " * self.depth + line)

    def let(self, text, dtype="int32", shape=()):
        variable = Variable(f"v{next(self.numbers)}", dtype, shape)
        self.say(f"{variable} = {text}")
        self.pool.append(variable)
        return variable

    def like(self, value, text):
        return self.let(text, value.dtype, value.shape)

    @contextlib.contextmanager
    def block(self, head):
        self.say(head)
        self.depth, known = self.depth + 1, len(self.pool)
        yield
        self.depth -= 1
        del self.pool[known:]

    def pick(self, *options):
        return self.dice.choice(options)

    def chance(self, share):
        return self.dice.random() < share

    def literal(self):
        return self.pick(1, 2, 3, 5, 7, 16, 31, 64, 100)

    def cast(self, value, dtype):
        if value.dtype == dtype:
            return value
        # A signed value that is made unsigned and then compared is an idiom of its own; see `unsigned`.
        step = " + 1" if dtype in ("uint32", "uint64") else ""
        return self.let(f"{value}.to(tl.{dtype}){step}", dtype, value.shape)

    def widened(self, value):
        return self.cast(value, "int32") if TYPES[value.dtype].bits < 32 else value

    def operand(self, value):
        """A literal, or a variable that can be combined with `value`."""
        if self.chance(0.35):
            return self.literal()
        return self.cast(self.pick(*(each for each in self.pool if each.shape in ((), value.shape))), value.dtype)

    def scalar(self):
        return self.pick(*(each for each in self.pool if not each.shape and each.dtype == "int32"))

    def test(self, value):
        if self.chance(0.25):
            return f"{value} % {self.pick(2, 3, 5)} == {self.pick(0, 1)}"
        bound = self.pick(1 << 20, 1 << 30, 2_000_000_000)
        other = bound if TYPES[value.dtype].bits >= 32 and self.chance(0.25) else self.operand(value)
        return f"{value} {self.pick('<', '<', '<=', '>', '>=', '!=')} {other}"

    def tensor(self, dtype, values):
        name = f"t{len(self.tensors)}"
        self.tensors[name] = (dtype, values)
        return name

    def function(self, body):
        name = f"{self.name}_f{len(self.functions)}"
        self.functions.append(f"@triton.jit\ndef {name}(a, b):\n" + "".join(f"    {line}\n" for line in body))
        return name

    def access(self, value, pointer="x"):
        masked = self.pick(value, self.scalar())
        mask = f", mask={self.test(masked)}" if self.chance(0.4) else ""
        self.features.update(["mask"] if mask else [])
        self.say(f"tl.store({pointer} + {value}, 0{mask})")

    def scale(self, value):
        value = self.widened(value)
        stride = self.cast(Variable("s"), value.dtype)
        return self.like(value, f"{value} {self.pick('*', '*', '*', '*', '+')} {stride}")

    def simple(self, value):
        """A step that keeps the type and shape, as the inside of a loop or branch must."""
        step = self.pick(
            self.arithmetic, self.arithmetic, self.division, self.bits, self.select, self.scale, self.table
        )
        self.features.update([step.__name__] if step != self.scale else [])
        return self.cast(step(value), value.dtype)

    def arithmetic(self, value):
        other = self.operand(value)
        forms = [f"{value} + {other}", f"{value} + {other}", f"{value} - {other}", f"{value} * {self.pick(2, 3, 5)}"]
        forms += [f"tl.minimum({value}, {other})", f"tl.maximum({value}, {other})", f"{value} * {other}"]
        forms += [f"tl.abs({value} - {other})"]
        return self.like(value, self.pick(*forms))

    def division(self, value):
        divisor = "n" if value.dtype == "int32" and self.chance(0.4) else self.pick(2, 3, 7, 8, 64)
        if self.chance(0.2) and TYPES[value.dtype].bits >= 32:
            return self.like(value, f"tl.cdiv({value}, {divisor})")
        return self.like(value, f"{value} {self.pick('//', '//', '%')} {divisor}")

    def bits(self, value):
        amount = self.pick(1, 2, 4, "(p & 3)") if value.dtype == "int32" else self.pick(1, 2, 4)
        forms = [f"<< {amount}", f">> {amount}", f"& {self.pick(7, 63, 85)}"]
        forms += [f"{self.pick('|', '^', '&')} {self.operand(value)}"]
        return self.like(value, f"{value} {self.pick(*forms)}")

    def select(self, value):
        test = self.test(self.pick(value, self.scalar()))
        other = self.operand(value)
        return self.like(value, f"tl.where({test}, {value}, {other})")

    def narrow(self, value):
        if self.chance(0.6):
            value = self.like(value, f"{value} % {self.pick(50, 100, 127)}")
        value = self.cast(value, self.pick("int8", "uint8", "int16", "uint16"))
        if self.chance(0.2):
            return self.cast(value, value.dtype[1:] if value.dtype[0] == "u" else f"u{value.dtype}")
        return self.pick(self.arithmetic, self.bits, self.division)(value)

    def unsigned(self, value):
        if value.dtype == "int32" and self.chance(0.4):
            recast = f"({value} - 2).to(tl.uint32{self.pick('', ', bitcast=True')})"
            if self.chance(0.5):
                return self.like(value, f"tl.where({recast} < {self.literal()}, {value}, 0)")
            return self.let(f"{recast} {self.pick('>> 28', '% 7', '// 65536')}", "uint32", value.shape)
        value = self.arithmetic(self.cast(value, "uint32"))
        if self.chance(0.15):
            return self.like(value, f"tl.umulhi({value}, tl.full([], 3000000000, tl.uint32))")
        return self.cast(value, self.pick("uint32", "uint32", "int32", "int64"))

    def int64(self, value):
        value = self.cast(value, self.pick("int64", "int64", "int64", "uint64"))
        if self.chance(0.2):
            return self.like(value, f"({value} << {self.pick(30, 34, 58)}) // {1 << 30}")
        value = self.scale(value)
        return self.cast(value, "int32") if self.chance(0.4) else value

    def tile(self, value):
        if len(value.shape) == 2:
            rows, columns = value.shape
            if self.chance(0.5):
                return self.let(f"tl.trans({value})", value.dtype, (columns, rows))
            return self.let(f"tl.reshape({value}, [{rows * columns}])", value.dtype, (rows * columns,))
        side = self.pick(2, 4, 4, 8) if value.shape or self.chance(0.9) else self.pick(32, 128)
        lanes = self.cast(self.let(f"tl.arange(0, {side})", shape=(side,)), value.dtype)
        spread = f"{value}[:, None]" if value.shape else value
        self.features.update(["2-D"] if value.shape else [])
        step, across = self.pick("", f" * {min(side, 64)}"), "[None, :]" if value.shape else ""
        return self.let(f"{spread}{step} + {lanes}{across}", value.dtype, (*value.shape, side))

    def reduction(self, value):
        value = self.widened(value if value.shape else self.tile(value))
        axis = self.dice.randrange(len(value.shape))
        shape = value.shape[:axis] + value.shape[axis + 1 :]
        kind = self.pick("sum", "sum", "sum", "max", "min", "argmax", "xor_sum", "reduce")
        if kind in ("sum", "max") and self.chance(0.3):
            axis, shape = None, ()
        combine = f", {self.function([self.pick('return a + b', 'return a | b')])}" if kind == "reduce" else ""
        return self.let(f"tl.{kind}({value}, {axis}{combine})", "int32" if kind == "argmax" else value.dtype, shape)

    def scan(self, value):
        value = self.widened(value if value.shape else self.tile(value))
        axis = self.dice.randrange(len(value.shape))
        if self.chance(0.3):
            combine = self.function([self.pick("return tl.maximum(a, b)", "return a + b")])
            return self.like(value, f"tl.associative_scan({value}, {axis}, {combine})")
        return self.like(value, f"tl.cumsum({value}, {axis}, reverse={self.chance(0.3)})")

    def shuffle(self, value):
        value = self.cast(value if value.shape else self.tile(value), "int32")
        *rows, side = value.shape
        if side <= 8 and self.chance(0.3):
            return self.like(value, f"tl.sort({value})")
        if self.chance(0.5):
            return self.like(value, f"tl.gather({value}, ({value} // 3) & {side - 1}, {len(rows)})")
        return self.let(f"tl.interleave({value}, {value} + {self.scalar()})", shape=(*rows, 2 * side))

    def table(self, value):
        dtype = self.pick("int32", "int32", "int32", "int64", "uint8", "int8", "int16", "uint32")
        kind = TYPES[dtype]
        top = min(kind.high, self.pick(5, 100, 255, 40_000))
        low = max(kind.low, -top) if self.chance(0.2) else 0
        name = self.tensor(dtype, [self.dice.randint(low, top) for _ in range(TABLE_SIZE)])
        if self.chance(0.1):
            self.hidden.add(name)
            self.features.add("unknown data")
        masked = f"{value}, mask=({value} >= 0) & ({value} < {TABLE_SIZE}), other={self.pick(0, 3)}"
        where = self.pick(f"({value} & {TABLE_SIZE - 1})", f"{value} % {TABLE_SIZE}", masked)
        return self.let(f"tl.load({name} + {where})", dtype, value.shape)

    def floats(self, value):
        real = f"{value}.to(tl.float32) * {self.pick(0.5, 0.25, 1.5, 0.3, 2.0)}"
        real = self.pick(real, f"tl.floor({real} + 0.5)", f"tl.minimum({real}, 1000.0)", f"{real} / 3.0")
        dtype = self.pick("int32", "int32", "int64")
        return self.let(f"({real}).to(tl.{dtype})", dtype, value.shape)

    def atomic(self, value):
        value = self.cast(value, "int32")
        name, amount = self.tensor("int32", [self.pick(0, 0, 9)]), self.pick(1, 4, self.scalar(), self.scalar())
        ticket = self.let(f"tl.atomic_{self.pick('add', 'add', 'max')}({name}, {amount})")
        return self.like(value, f"{value} + {ticket}")

    def memory(self, value):
        value, kept = self.cast(value, "int32"), self.scalar()
        name = self.tensor("int32", [0] * 1024)
        self.say(f"tl.store({name} + (p * 4 + q), {kept})")
        loaded = self.let(f"tl.load({name} + (p * 4 + q))")
        return self.like(value, f"{value} + {loaded}")

    def call(self, value):
        value = self.cast(value, "int32")
        body = [self.pick("return a * 3 + b", "return a - b", "return a // 2 + b", "return a * b")]
        if self.chance(0.4):
            body = [f"if b % {self.pick(2, 3)} == 0:", f"    return a + {self.literal()}", *body]
        return self.like(value, f"{self.function(body)}({value}, {self.pick(self.scalar(), 's')})")

    def branch(self, value):
        test = self.test(self.scalar())
        if self.depth == 1 and self.chance(0.3):
            with self.block(f"if {test}:"):
                self.say("return")
            return value
        result = self.like(value, f"{value} + 1")
        for head in (f"if {test}:", "else:")[: self.pick(1, 2)]:
            with self.block(head):
                changed = self.simple(value)
                if self.chance(0.3):
                    self.access(changed)
                self.say(f"{result} = {changed} + 1")
        return result

    def _trip(self, value, total, other, counter):
        """The body of a loop that carries `total` and `other`."""
        self.pool.append(counter)
        if self.chance(0.4):
            self.access(self.pick(total, self.simple(total)))
        if self.depth == 2 and self.chance(0.12):
            self.features.add("nested")
            self.say(f"{total} = {self.pick(self.for_loop, self.while_loop, self.branch)(total)} + 1")
            return
        step = self.cast(self.pick(Variable("s"), Variable("n"), counter, self.scalar()), value.dtype)
        changed = self.simple(self.pick(value, total))
        forms = [[f"{total} += {step}"]] * 3 + [[f"{total} -= {step}"], [f"{total} += {changed}"]]
        forms += [[f"{total} = tl.maximum({total}, {changed}) + 1"], [f"{total} = ({total} * 3 + {step}) % 1000"]]
        forms += [[f"{total} = {other} + 1", f"{other} += {step}"], [f"{total}, {other} = {other}, {total} + {step}"]]
        forms += [[f"if {self.test(counter)}:", f"    {total} += {step}"], [f"{total} = {changed} + {step}"]]
        for line in self.pick(*forms):
            self.say(line)

    def _carried(self, value):
        value = self.widened(value)
        return value, self.like(value, f"{value} + 1"), self.like(value, f"{value} + 2")

    def _end(self):
        short = ("n", "n", "p", "p + 2", "q + 1", 3, f"{self.scalar()} % 5", f"{self.scalar()} & 3")
        return self.pick(*short) if self.depth > 1 or self.chance(0.93) else self.pick(40, 100)

    def for_loop(self, value):
        value, total, other = self._carried(value)
        counter, end = Variable(f"i{next(self.numbers)}"), self._end()
        ranges = [f"0, {end}, 1"] * 4 + [f"q, {end}, 2", f"{end}, 0, -1", "p, n * 3, tl.num_programs(0)"]
        ranges += ["0, s * 3, s", "p * s, p * s + 3, 1", "s - 9, s, 4"]
        walker = f"w{next(self.numbers)}" if self.chance(0.2) else None
        if walker:
            self.say(f"{walker} = x + {value}")
        with self.block(f"for {counter} in range({self.pick(*ranges)}):"):
            if walker:
                self.say(f"tl.store({walker}, 0)")
                self.say(f"{walker} += {self.pick('s', f'{counter} * s', 'n')}")
            self._trip(value, total, other, counter)
        return total

    def while_loop(self, value):
        value, total, other = self._carried(value)
        end = self._end()
        start, test, step = self.pick(
            *[("0", f"K < {end}", "K += 1")] * 3,
            ("q", f"K <= {end}", "K += 2"),
            (end, "K > 0", "K -= 1"),
            (end, "K > 0", "K = K // 2"),
            ("1", "K < n * 4", "K *= 2"),
            ("0", "K < s * 3", "K += s"),
            ("0", "(K < n) & (K * K != p)", "K += 1"),
            ("p + 1", "K % 4 != 0", "K += 1"),
        )
        counter = self.let(f"tl.full([], 0, tl.int32) + ({start})")
        with self.block(f"while {test.replace('K', counter.name)}:"):
            self._trip(value, total, other, counter)
            self.say(step.replace("K", counter.name))
        return total


_WEIGHTS = {
    "arithmetic": 10,
    "division": 7,
    "bits": 6,
    "select": 5,
    "tile": 12,
    "narrow": 5,
    "unsigned": 5,
    "int64": 5,
    "table": 7,
    "reduction": 7,
    "scan": 4,
    "shuffle": 2,
    "branch": 6,
    "call": 4,
    "for_loop": 9,
    "while_loop": 6,
    "floats": 3,
    "atomic": 2,
    "memory": 1,
}


def generate(seed):
    dice = random.Random(seed)
    writer = Writer(f"k{seed}", dice)
    value = writer.let(writer.pick("p + 0", "p + 1", "p * 4 + q", "p * n + q"))
    steps = dice.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=dice.randint(2, 4))
    writer.features.update(steps)
    steps.insert(dice.randint(0, len(steps)), "scale")
    for step in steps:
        value = getattr(writer, step)(value)
    writer.access(value)
    head = [
        '@triton.jit(do_not_specialize=["n", "s"])',
        f"def {writer.name}({', '.join(writer.tensors)}, n, s):",
        "    p = tl.program_id(0)",
        "    q = tl.program_id(1)",
    ]
    source = "".join(writer.functions) + "\n".join([*head, *writer.lines]) + "\n"
    loops = writer.features & {"for_loop", "while_loop"}
    rows = dice.randint(1, 6) if loops or dice.random() < 0.9 else dice.choice((33, 100))
    grid, scalars = (rows, dice.choice((1, 1, 1, 2))), {"n": dice.randint(2, 7), "s": 1}
    features, hidden = frozenset(writer.features), frozenset(writer.hidden)
    return _with_stride(Program(writer.name, source, grid, scalars, writer.tensors, features, hidden), dice)


def _with_stride(program, dice):
    """The peak is taken to grow in a straight line with the stride, which is true of most programs."""

    def at(stride):
        return dataclasses.replace(program, scalars={**program.scalars, "s": max(1, min(stride, 2**31 - 1))})

    base, edge = 1 << 20, 2**31 - 1
    with contextlib.suppress(wide.Endless):
        first, second = (wide.run(at(stride), wraps=False).peak for stride in (base, 2 * base))
        if second > first:
            edge = math.floor(base + (1 - first) / (second - first) * base + 1e-4)
    return at(dice.choice((edge, edge, edge, edge + 1, edge + 1, edge + 1, edge * 3 // 2, edge * 5, edge // 3)))
