"""A case as a file of IR that states its own call, which every command takes."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from passlab.generate.lowerings import values
from passlab.generate.lowerings.cases import ELEMENTS, argument_types, result_shape
from passlab.generate.lowerings.ttgir import kernel_text
from passlab.model.cell import Release, version_tuple
from passlab.model.proof import LayoutCase, LayoutOp
from passlab.session.ir_call import StatedArgument, StatedCall


def stated_case(case: LayoutCase, release: Release, checks_copies: bool = False) -> str:
    """Its values are random, since a comment can state those briefly."""
    types = argument_types(case)
    runs = 1 if checks_copies else values.RUNS

    def drawn(name: str, shape: tuple[int, ...], span: tuple[int, int]) -> StatedArgument:
        return StatedArgument(name, ELEMENTS[types[name]].in_calls, span, runs * math.prod(shape), is_drawn=True)

    shapes = {"x": case.shape, "y": case.second_shape, "indices": case.second_shape}
    inputs = [drawn("x", case.shape, values.span(case))]
    if case.op is LayoutOp.GATHER:
        inputs.append(drawn("indices", case.second_shape, (0, case.shape[case.axis] - 1)))
    if case.op is LayoutOp.DOT:
        inputs.append(drawn("y", case.second_shape, values.span(case)))
    outputs = [drawn("out", result_shape(case), (0, 0))]
    if checks_copies:
        given = {
            each.name: np.frombuffer(each.contents(), values.dtype_of(types[each.name])).reshape(
                runs, *shapes[each.name]
            )
            for each in inputs
        }
        right = values.expected_of(case, given).astype(np.int64).ravel().tolist()
        outputs.append(dataclasses.replace(outputs[0], name="expected", values=tuple(right), is_drawn=False))
    call = StatedCall((runs, 1, 1), (*inputs, *outputs))
    return f"{call.comments()}\n{kernel_text(case, version_tuple(release.version)[:2], checks_copies)}"
