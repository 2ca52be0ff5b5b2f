"""Whether a call's data could show a fault at all.

Two programs that agree on zeros need not agree on anything else, and equal elements hide every permutation of them.
One dull input beside lively ones (a zero bias, unit scales, a fresh accumulator) is ordinary, and is no weakness.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from passlab.ir.tree import Op, Value, functions
from passlab.model.doubts import UniformInput, Weak, Weakness, ZeroFactor
from passlab.model.launch import Call
from passlab.reference.memory import Buffer
from passlab.reference.numbers import Array, is_floating, torch_dtype

_PRODUCTS = ("arith.mulf", "tt.dot")
_KEEP_ZEROS = ("tt.splat", "tt.broadcast", "tt.expand_dims", "tt.reshape", "tt.trans")
_KEEP_ZEROS_OF_FLOATS = ("arith.extf", "arith.truncf", "tt.fp_to_fp")


def weakness_of(module: Op, call: Call, buffers: Sequence[Buffer], programs: int) -> Weakness | None:
    """`buffers` are as the evaluation left them."""
    if not programs:
        return Weak.NO_PROGRAM
    dtypes = {tensor.buffer: torch_dtype(tensor.dtype) for tensor in call.tensors.values()}
    outputs = [_written(each, dtypes[at]) for at, each in enumerate(buffers) if each.writer is not None]
    inputs = [each for each in buffers if each.was_read]
    if inputs and outputs and all(is_floating(each.dtype) and np.isnan(each).all() for each in outputs):
        return Weak.ONLY_NAN
    dull_outputs = all((each == each[:1]).all() for each in outputs)
    if outputs and (dull := _dull_input(inputs, dull_outputs, any(each.size > 1 for each in outputs))):
        return UniformInput(dull.name, dull.reads.only_zeros)
    if not any(each.changed for each in buffers):
        return Weak.NOTHING_CHANGES
    zeros = [each for each in inputs if each.reads.only_zeros and each.writer is None]
    return _zero_factor(module, {op: each for each in zeros for op in each.reads.ops})


def _written(buffer: Buffer, dtype: np.dtype[np.generic]) -> Array:
    values, written = buffer.view(dtype), buffer.written(with_atomics=True)
    assert written is not None
    return values[written[:: dtype.itemsize][: values.size]]


def _dull_input(inputs: Sequence[Buffer], dull_outputs: bool, many_outputs: bool) -> Buffer | None:
    """An input of one repeated value, if nothing else makes up for it."""
    uniform = [each for each in inputs if each.reads.several and not each.reads.varied]
    if any(each.reads.varied for each in inputs):
        # Lively indices into dull data, say. Only the outputs can tell that from a zero bias.
        suspects = uniform if dull_outputs and many_outputs else []
    elif dull_outputs:
        suspects = uniform or (list(inputs) if all(each.reads.only_zeros for each in inputs) else [])
    else:
        suspects = [each for each in uniform if each.writer is None]  # The others are accumulators.
    return next(iter(suspects), None)


def _zero_factor(module: Op, zero_loads: Mapping[Op, Buffer]) -> ZeroFactor | None:
    """A tensor of zeros that wipes out whatever it is multiplied by."""
    if not zero_loads:
        return None
    for product in (op for op in module.walk() if op.name in _PRODUCTS):
        left, right = (list(_sources(module, each)) for each in product.operands[:2])
        for ours, theirs in ((left, right), (right, left)):
            hides_data = any(op and op.name != "arith.constant" and op not in zero_loads for op in theirs)
            zeros = [zero_loads[op] for op in ours if op and op in zero_loads]
            if hides_data and zeros and len(zeros) == len(ours):
                return ZeroFactor(zeros[0].name)
    return None


def _sources(module: Op, value: Value) -> Iterator[Op | None]:
    """The ops that a value comes from, past casts, changes of shape and calls. None is a kernel's argument."""
    owner = value.owner
    if isinstance(owner, Op) and owner.name in _KEEP_ZEROS + _KEEP_ZEROS_OF_FLOATS:
        yield from _sources(module, owner.operands[0])
    elif isinstance(owner, Op):
        yield owner
    elif function := next((each for each in functions(module) if each.regions[0] and each.body is owner), None):
        name, position = function.get("sym_name").strip('"'), function.body.arguments.index(value)
        calls = [op for op in module.walk() if op.name == "tt.call" and op.get("callee").strip('@"') == name]
        yield from (source for op in calls for source in _sources(module, op.operands[position]))
        if not calls:
            yield None
    else:
        yield next(op for op in module.walk() if any(block is owner for block in op.blocks))
