"""Shapes, dots, reductions and scans."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import is_float, shaped
from passlab.model.doubts import Undefined, Unmodelled
from passlab.reference.machine import Machine, handles, whole
from passlab.reference.numbers import Array, Undecidable, rounded
from passlab.reference.precision import grain, sums_exactly
from passlab.reference.scalar_ops import element_of

_UFUNCS = {
    "addf": np.add,
    "addi": np.add,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "maxsi": np.maximum,
    "minsi": np.minimum,
}
_TF32 = 0  # Of a dot's input precisions; the others keep about all the bits of f32.
_E2M1 = 4  # Of a scaled dot's formats.
_FP4 = np.array([sign * each for sign in (1, -1) for each in (0, 0.5, 1, 1.5, 2, 3, 4, 6)], np.float32)


def shape_of(op: Op) -> tuple[int, ...]:
    return shaped(op.results[0].type).shape


@handles("tt.get_program_id")
def _program_id(machine: Machine, op: Op) -> Array:
    axis = op.integer("axis")
    return (machine.who // math.prod(machine.grid[:axis]) % machine.grid[axis]).astype(np.int32)


@handles("tt.get_num_programs")
def _programs(machine: Machine, op: Op) -> Array:
    return np.array([machine.grid[op.integer("axis")]], np.int32)


@handles("tt.make_range")
def _range(machine: Machine, op: Op) -> Array:
    return np.arange(op.integer("start"), op.integer("end"), dtype=np.int32)[None]


@handles("tt.splat", "tt.unsplat")
def _splat(machine: Machine, op: Op, a: Array) -> Array:
    return a.reshape(-1, *[1] * len(shape_of(op)))


@handles("tt.broadcast", "ttg.convert_layout", "gluon.set_auto_layout", "builtin.unrealized_conversion_cast")
def _same(machine: Machine, op: Op, a: Any) -> Any:
    return a


@handles("tt.expand_dims")
def _expand(machine: Machine, op: Op, a: Array) -> Array:
    return np.expand_dims(a, 1 + op.integer("axis"))


@handles("tt.reshape", "tt.cat")
def _reshape(machine: Machine, op: Op, *parts: Array) -> Array:
    arrays = np.broadcast_arrays(*(whole(part, value) for part, value in zip(parts, op.operands)))
    joined = np.concatenate(arrays, axis=1) if len(parts) > 1 else arrays[0]
    result = joined.reshape(len(joined), *shape_of(op))
    # The compiler may reorder these, but its own passes mark reshapes so while they rely on their layouts.
    reorders = op.name == "tt.cat" or (op.has("allow_reorder") and op.get("allow_reorder") != "false")
    if reorders and not op.has("efficient_layout") and "#" not in op.results[0].type:
        machine.used_junk = True
        return np.flip(result, tuple(range(1, result.ndim))) if machine.junk else result
    return result


@handles("tt.join")
def _join(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    return np.stack(np.broadcast_arrays(a, b), axis=-1)


@handles("tt.split")
def _split(machine: Machine, op: Op, a: Array) -> list[Array]:
    return [a[..., 0], a[..., -1]]


@handles("tt.gather")
def _gather(machine: Machine, op: Op, source: Array, indices: Array) -> Array:
    axis, source = 1 + op.integer("axis"), whole(source, op.operands[0])
    inside = (indices >= 0) & (indices < source.shape[axis])
    found = np.take_along_axis(source, np.where(inside, indices, 0), axis)
    return found if inside.all() else np.where(inside, found, machine.undefined([1], element_of(op)))


@handles("tt.histogram")
def _histogram(machine: Machine, op: Op, a: Array, mask: Array | None = None) -> Array:
    (bins,), a = shape_of(op), whole(a, op.operands[0])
    counted = np.ones(1, bool) if mask is None else mask
    if (((a < 0) | (a >= bins)) & counted).any():
        raise Undecidable(Undefined.HISTOGRAM_OUT_OF_BINS)
    return ((a[..., None] == np.arange(bins)) & counted[..., None]).sum(1, dtype=np.int32)


def dot(machine: Machine, op: Op, a: Array, b: Array, c: Array, inputs: str | None = None) -> Array:
    element, precision, depth = element_of(op), machine.precision, a.shape[-1]
    if not is_float(element):
        return (np.matmul(a.astype(np.float64), b.astype(np.float64)).astype(np.int64) + c).astype(c.dtype)
    inputs = inputs or shaped(op.operands[0].type).element
    if inputs == "f32" and op.integer("inputPrecision", 2) == _TF32:
        cut = [(each.view(np.int32) & ~0x1FFF).view(np.float32) for each in (a, b)]
        if not precision.exact or not all(map(np.array_equal, cut, (a, b))):
            precision.lose("tf32")  # Some releases round the operands, and the tensor cores cut them.
        a, b = (precision.disturb(each, "tf32") for each in cut)
    adds_in = "f16" if inputs.startswith("f8") else element  # Hopper keeps fewer bits of a sum of fp8 products.
    if precision.exact:
        largest = float(np.abs(a).max()) * float(np.abs(b).max()) * depth + float(np.abs(c).max())
        unit = min(grain(a) * grain(b), grain(c))
        if not sums_exactly(unit, largest, adds_in):
            largest = float((np.matmul(np.abs(a), np.abs(b)) + np.abs(c)).max())
    if not precision.exact or not sums_exactly(unit, largest, adds_in):
        precision.lose(adds_in, depth)
    machine.work += a.size * b.shape[-1] // 64
    return rounded(precision.disturb(np.matmul(a, b) + c, terms=depth), element)


@handles("ttg.fp4_to_fp")
def _from_fp4(machine: Machine, op: Op, packed: Array) -> Array:
    return _unpacked(whole(packed, op.operands[0]), 1 + op.integer("axis"))


def _unpacked(packed: Array, axis: int) -> Array:
    """Each byte holds two values, the low half first."""
    codes = np.stack([packed & 15, packed >> 4 & 15], axis + 1)
    return _FP4[codes].reshape(*packed.shape[:axis], -1, *packed.shape[axis + 1 :])


@handles("tt.dot_scaled")
def _scaled_dot(machine: Machine, op: Op, *operands: Array) -> Array:
    """Only where every product is exact: the compiler scales in a half type, whose rounding is not modelled."""
    groups, sides = op.segments(), []
    if len(groups) != 5 or "false" in (op.get("lhs_k_pack"), op.get("rhs_k_pack")):
        raise Undecidable(Unmodelled.SCALED_DOT)
    for name, (data,), scales in zip("ab", groups[:2], groups[3:]):
        tile = whole(machine.values[data], data)
        tile = tile if name == "a" else tile.swapaxes(-1, -2)
        tile = _unpacked(tile, tile.ndim - 1) if op.integer(f"{name}_elem_type") == _E2M1 else tile
        for scale in scales:
            if shaped(scale.type).element != "i8":
                raise Undecidable(Unmodelled.SCALE_NOT_POWER_OF_TWO)
            exponents = whole(machine.values[scale], scale).astype(np.uint8).astype(np.int32) - 127
            tile = np.ldexp(tile, np.repeat(exponents, tile.shape[-1] // exponents.shape[-1], -1))
        if not all(np.array_equal(rounded(tile, half), tile) for half in ("bf16", "f16")):
            raise Undecidable(Unmodelled.SCALED_DOT_ROUNDS)
        sides.append(tile if name == "a" else tile.swapaxes(-1, -2))
    return dot(machine, op, sides[0], sides[1], machine.values[groups[2][0]], inputs="bf16")


class _Combiner:
    """Applies the region of a reduction or scan to many elements at once, as if each were a program."""

    def __init__(self, machine: Machine, op: Op) -> None:
        self.machine, self.op = machine, op
        inside = {
            result for each in op.walk() for result in (*each.results, *(a for b in each.blocks for a in b.arguments))
        }
        self.captured = {value for each in op.body.ops for part in each.walk() for value in part.operands} - inside
        steps = op.body.ops[:-1]
        if len(steps) == 1 and steps[0].name == "tt.call":
            steps = machine.functions[steps[0].get("callee").lstrip("@").strip('"')].body.ops[:-1]
        simple = len(steps) == 1 and len(op.operands) == 1 and len(set(steps[0].operands)) == 2
        self.ufunc = _UFUNCS.get(steps[0].name.rpartition(".")[2]) if simple and element_of(op) != "i1" else None

    def __call__(self, left: Sequence[Array], right: Sequence[Array]) -> list[Array]:
        machine = self.machine
        varying = {value: machine.values[value] for value in self.captured if len(machine.values[value]) > 1}
        arrays = np.broadcast_arrays(
            *left, *right, *(each.reshape(-1, *[1] * (left[0].ndim - 1)) for each in varying.values())
        )
        flat = [each.ravel() for each in arrays]
        machine.values.update(zip(varying, flat[2 * len(left) :]))
        with machine.only(np.ones(1, bool)):
            results = machine.run_block(self.op.body, flat[: 2 * len(left)])
        machine.values.update(varying)
        return [np.broadcast_to(each, flat[0].shape).reshape(arrays[0].shape) for each in results]

    def summed(self, a: Array, total: Array) -> Array:
        """Accounts for a float sum along the last axis."""
        element, precision = element_of(self.op), self.machine.precision
        if self.ufunc is not np.add or not is_float(element):
            return total
        if not (precision.exact and sums_exactly(grain(a), float(np.abs(a).sum(-1).max()), element)):
            precision.lose(element, a.shape[-1])
        return rounded(precision.disturb(total, element, a.shape[-1]), element)


def _along_last(op: Op, operands: Sequence[Array]) -> list[Array]:
    full = np.broadcast_arrays(*(whole(each, value) for each, value in zip(operands, op.operands)))
    return [np.moveaxis(each, 1 + op.integer("axis"), -1) for each in full]


@handles("tt.reduce")
def _reduce(machine: Machine, op: Op, *operands: Array) -> list[Array]:
    combine, parts = _Combiner(machine, op), _along_last(op, operands)
    if combine.ufunc:
        return [combine.summed(parts[0], combine.ufunc.reduce(parts[0], -1, parts[0].dtype))]
    machine.used_junk |= machine.precision.exact  # The order is the compiler's choice, so another is tried.
    while (half := parts[0].shape[-1] // 2) > 0:
        sides = ([each[..., :half] for each in parts], [each[..., half:] for each in parts])
        parts = combine(*sides[:: -1 if machine.junk and machine.precision.exact else 1])
    return [each[..., 0] for each in parts]


@handles("tt.scan")
def _scan(machine: Machine, op: Op, *operands: Array) -> list[Array]:
    way = -1 if op.get("reverse") == "true" else 1
    combine, parts = _Combiner(machine, op), [each[..., ::way] for each in _along_last(op, operands)]
    reach = 1
    if combine.ufunc:
        parts = [combine.summed(parts[0], combine.ufunc.accumulate(parts[0], -1, parts[0].dtype))]
    while not combine.ufunc and reach < parts[0].shape[-1]:
        joined = combine([each[..., :-reach] for each in parts], [each[..., reach:] for each in parts])
        starts = (np.broadcast_to(each[..., :reach], (*new.shape[:-1], reach)) for each, new in zip(parts, joined))
        parts, reach = [np.concatenate(pair, axis=-1) for pair in zip(starts, joined)], 2 * reach
    return [np.moveaxis(each[..., ::way], -1, 1 + op.integer("axis")) for each in parts]
