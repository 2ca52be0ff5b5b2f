"""Program ids, changes of shape, gathers and histograms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from passlab.ir.tree import Op, may_reorder
from passlab.model.doubts import Undefined
from passlab.reference.inexact import Inexact, Numbers, bare, moved, opened, slack_of, where
from passlab.reference.machine import Machine, element_of, follows, handles, moves, shape_of, whole
from passlab.reference.numbers import Array, Undecidable
from passlab.reference.orders import ignore_order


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


@moves("tt.splat", "tt.unsplat")
def _splat(machine: Machine, op: Op, a: Array) -> Array:
    return a.reshape(-1, *[1] * len(shape_of(op)))


@follows("tt.broadcast", "ttg.convert_layout", "gluon.set_auto_layout", "builtin.unrealized_conversion_cast")
def _same(machine: Machine, op: Op, a: Any) -> Any:
    return a


@moves("tt.expand_dims")
def _expand(machine: Machine, op: Op, a: Array) -> Array:
    return np.expand_dims(a, 1 + op.integer("axis"))


@moves("tt.reshape", "tt.cat")
def _reshape(machine: Machine, op: Op, *parts: Array) -> Array:
    arrays = np.broadcast_arrays(*(whole(part, value) for part, value in zip(parts, op.operands)))
    joined = np.concatenate(arrays, axis=1) if len(parts) > 1 else arrays[0]
    result = joined.reshape(len(joined), *shape_of(op))
    # The compiler may reorder these, but its own passes mark reshapes so while they rely on their layouts.
    reorders = op.name == "tt.cat" or may_reorder(op)
    is_reduced = ignore_order(machine.used.get(op.results[0], ()))
    if reorders and not is_reduced and not op.has("efficient_layout") and "#" not in op.results[0].type:
        machine.used_junk = True
        return np.flip(result, tuple(range(1, result.ndim))) if machine.junk else result
    return result


@moves("tt.join")
def _join(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    return np.stack(np.broadcast_arrays(a, b), axis=-1)


@moves("tt.split")
def _split(machine: Machine, op: Op, a: Array) -> list[Array]:
    return [a[..., 0], a[..., -1]]


@follows("tt.gather")
def _gather(machine: Machine, op: Op, source: Numbers, indices: Numbers) -> Numbers:
    axis, source, at = 1 + op.integer("axis"), whole(source, op.operands[0]), bare(indices)
    inside = (at >= 0) & (at < bare(source).shape[axis])
    found = moved(lambda each: np.take_along_axis(each, np.where(inside, at, 0), axis), source)
    if not inside.all():
        found = where(inside, found, machine.undefined([1], element_of(op)))
    if isinstance(indices, Inexact):
        return opened(found, slack_of(indices) > 0, indices.precision, machine.keeps_slack)
    return found


@handles("tt.histogram")
def _histogram(machine: Machine, op: Op, a: Array, mask: Array | None = None) -> Array:
    (bins,), a = shape_of(op), whole(a, op.operands[0])
    counted = np.ones(1, bool) if mask is None else mask
    if (((a < 0) | (a >= bins)) & counted).any():
        raise Undecidable(Undefined.HISTOGRAM_OUT_OF_BINS)
    return ((a[..., None] == np.arange(bins)) & counted[..., None]).sum(1, dtype=np.int32)
