"""Triton kernels from scratch.

Each program draws its own small set of features. Leaving most out lets the rest meet often, which finds more than
giving every program everything ("swarm testing"). Three in ten lean towards a common kind of real kernel.
"""

from __future__ import annotations

from collections.abc import Callable

from passlab.generate import control, dots, memory, tiles
from passlab.generate.dice import Dice
from passlab.generate.operands import any_value
from passlab.generate.values import BF16, F16, F32, Value
from passlab.generate.writer import Counter, Writer
from passlab.model.program import Program
from passlab.model.seed import Seed

FEATURES = {
    "dots": (0.5, (3, 0)),
    "scaled dots": (0.05, (3, 4)),
    "masks": (0.45, (3, 0)),
    "reductions": (0.45, (3, 0)),
    "scans": (0.2, (3, 0)),
    "sorts": (0.06, (3, 0)),
    "loops": (0.55, (3, 0)),
    "pipelines": (0.3, (3, 0)),
    "while": (0.15, (3, 0)),
    "flatten": (0.2, (3, 3)),
    "unrolling": (0.15, (3, 2)),
    "branches": (0.25, (3, 0)),
    "calls": (0.05, (3, 0)),
    "shapes": (0.4, (3, 0)),
    "joins": (0.2, (3, 0)),
    "gathers": (0.15, (3, 3)),
    "histograms": (0.06, (3, 0)),
    "atomics": (0.15, (3, 0)),
    "descriptors": (0.2, (3, 4)),
    "block pointers": (0.1, (3, 0)),
    "warp specialisation": (0.05, (3, 4)),
    "clusters": (0.12, (3, 0)),
    "strides": (0.3, (3, 0)),
    "indices": (0.25, (3, 0)),
    "indirect": (0.15, (3, 0)),
    "bits": (0.08, (3, 0)),
    "hints": (0.1, (3, 0)),
}
_AMDS_OPTIONS = {"matrix_instr_nonkdim": ("16", "32"), "kpack": ("2",), "waves_per_eu": ("1", "2")}
_SIDES = ((16, 32), (16, 32, 64), (32, 64), (64,), (16, 64, 128), (1, 2, 4, 8, 16), (2, 8, 32), (1, 4, 64, 256))
_Step = Callable[[Writer, Value], None]


def _loop(writer: Writer, value: Value) -> None:
    control.loop(writer, value, lambda count: _steps(writer, count))


def _branch(writer: Writer, value: Value) -> None:
    control.branch(writer, value, lambda count: _steps(writer, count))


def _call(writer: Writer, value: Value) -> None:
    control.call(writer, value, lambda count: _steps(writer, count))


_STEPS: dict[str, dict[_Step, float]] = {
    "": {tiles.arithmetic: 1.5, tiles.unary: 0.5, tiles.convert: 0.7, memory.store: 0.4},
    "dots": {dots.dot: 6, dots.spelled_out: 0.15},
    "scaled dots": {dots.scaled: 5},
    "masks": {tiles.select: 1},
    "reductions": {tiles.reduce: 3},
    "scans": {tiles.scan: 3},
    "sorts": {tiles.sort: 3},
    "loops": {_loop: 4},
    "branches": {_branch: 2.5},
    "calls": {_call: 2},
    "shapes": {tiles.permute: 2, tiles.reshape: 2, tiles.broadcast: 1},
    "joins": {tiles.join: 2, tiles.split: 2},
    "gathers": {tiles.gather: 3},
    "histograms": {tiles.histogram: 3},
    "bits": {tiles.scramble: 3},
    "atomics": {memory.atomic: 3},
    "warp specialisation": {control.specialised_loop: 8},
}


def _steps(writer: Writer, count: int) -> None:
    steps = {
        step: weight for name in _STEPS if not name or name in writer.features for step, weight in _STEPS[name].items()
    }
    for _ in range(count):
        if not writer.is_full:
            writer.dice.weighted(steps)(writer, any_value(writer))


def _choose_style(writer: Writer) -> None:
    dice = writer.dice
    style = dice.weighted({"any": 7, "products": 1.6, "rows": 1.4})
    writer.draw_features(FEATURES, rarity=1 if style == "any" else 0.3)
    writer.sides = dice.pick(_SIDES)
    writer.largest = 32 * writer.seed.warps * dice.weighted({8: 3, 16: 4, 32: 3, 64: 0.6})
    if style == "products":  # As in attention: chains of dots on tiles that fill the tensor cores.
        writer.features |= {"dots", *["loops"] * dice.chance(0.3)}
        writer.types, writer.sides = [dice.pick((F16, BF16))], dice.pick(((64,), (32, 64), (16, 64), (64, 128)))
        writer.largest = max(writer.largest, min(1024 * writer.seed.warps, 4096))
    elif style == "rows":  # As in a softmax or a norm: pipelined loops over masked rows.
        writer.features |= {"loops", "masks", "reductions", "pipelines"}
        writer.types = [dice.pick((F32, F32, F16, BF16))]
        writer.largest = 32 * writer.seed.warps * dice.pick((1, 2, 4, 16))
    writer.largest = min(max(writer.largest, 1024 * ("dots" in writer.features)), 16384)


def kernel(seed: Seed, dice: Dice) -> Program:
    writer = Writer(seed, dice)
    _choose_style(writer)
    if writer.since(3, 9):
        writer.features.discard("block pointers")
    if "warp specialisation" in writer.features and seed.arch.is_since(90) and seed.warps == 4:
        writer.features |= {"descriptors"}
    else:
        writer.features.discard("warp specialisation")
    if "clusters" in writer.features and seed.arch.is_since(90):
        writer.options["num_ctas"] = dice.pick(("2", "2", "4"))
    if seed.arch.is_amd:
        writer.options |= {name: dice.pick(values) for name, values in _AMDS_OPTIONS.items() if dice.chance(0.15)}
    writer.programs = dice.pick((1, 1, 2, 3))
    if writer.programs > 1:
        writer.counters.append(Counter("tl.program_id(0)", writer.programs))
    _steps(writer, dice.pick((1, 2, 2, 3, 3, 4)))
    for value in [each for each in writer.values if not each.used]:
        memory.store(writer, value)
    return writer.program()
