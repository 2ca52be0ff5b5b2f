"""What a case is made of, and the cases that are one step simpler."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from passlab.generate.lowerings.cases import (
    ELEMENTS,
    Shape,
    family,
    in_cluster,
    layouts_of,
    shape_of,
    with_layouts,
)
from passlab.layout import Blocked, DotOperand, Encoding, LayoutError, Linear, Mma, NvmmaShared, Slice, SwizzledShared
from passlab.layout.tiling import Vectors, dim_names, row_major, shape_per_block
from passlab.model.proof import Combine, LayoutCase, LayoutOp

_PLAIN = ("blocked", "not swizzled")


def ingredients(case: LayoutCase) -> frozenset[str]:
    """What sets it apart from the plainest case of its op. Each is something that `simpler` tries to take out."""
    layouts = layouts_of(case)
    found = {f"{role}: {family(each)}" for role, each in layouts.items() if family(each) not in _PLAIN}
    flags = {
        "a cluster": case.ctas > 1,
        f"{ELEMENTS[case.element].bits} bits": ELEMENTS[case.element].bits != 32 and case.op is not LayoutOp.DOT,
        "through shared memory": case.op is LayoutOp.TRANS and "shared" in layouts,
        "reversed": case.reverse,
        "a store of its own": case.stores_apart,
        f"{case.combine and case.combine.value}": case.combine not in (None, Combine.SUM),
    }
    return frozenset({*found, *(name for name, is_set in flags.items() if is_set)})


def size(case: LayoutCase) -> tuple[int, ...]:
    elements = math.prod(case.shape) + math.prod(case.second_shape)
    unusual = sum(each != _plain(case, role) for role, each in layouts_of(case).items())
    return len(ingredients(case)), case.ctas, elements, case.warps, len(case.layouts), unusual, case.element != "i32"


def simpler(case: LayoutCase) -> list[LayoutCase]:
    """The release may not support them."""
    found = []
    for edit in _edits(case):
        try:
            found.append(edit())
        except LayoutError:
            continue
    return found


def _edits(case: LayoutCase) -> Iterator[Callable[[], LayoutCase]]:
    layouts = layouts_of(case)
    yield partial(_with_one_block, case)
    for role in layouts:
        yield partial(with_layouts, case, {**layouts, role: _plain(case, role)})
    if case.op is LayoutOp.DOT:
        for role in ("shared", "right_shared"):
            yield partial(with_layouts, case, {name: each for name, each in layouts.items() if name != role})
    yield partial(_with_element, case, "i32")
    yield partial(dataclasses.replace, case, reverse=False)
    yield partial(dataclasses.replace, case, stores_apart=False)
    yield partial(dataclasses.replace, case, combine=case.combine and Combine.SUM)
    for shape, second in _halved_shapes(case):
        yield partial(_with_shapes, case, shape, second)
    for axis in range(3) if case.warps > 1 else ():
        yield partial(_with_fewer_warps, case, axis)


def _cluster_of(layout: Encoding, shape: Shape) -> Vectors:
    blocks = layout.to_linear(shape).bases["block"]
    share = [min((each[axis] for each in blocks if each[axis]), default=side) for axis, side in enumerate(shape)]
    return tuple(tuple(value // side for value, side in zip(each, share)) for each in blocks)


def _plain(case: LayoutCase, role: str) -> Encoding:
    """Row-major, with the same share for each block."""
    shape = shape_of(case, role)
    cga, order = _cluster_of(layouts_of(case)[role], shape), row_major(len(shape))
    if role.endswith("shared"):
        return SwizzledShared(1, 1, 1, tuple(order), cga)
    across = min(shape_per_block(shape, cga)[-1], 32)
    lanes = (32,) if len(shape) == 1 else (*[1] * (len(shape) - 2), 32 // across, across)
    return Blocked((1,) * len(shape), lanes, (case.warps, *[1] * (len(shape) - 1)), tuple(order), cga)


def _with_each_layout(case: LayoutCase, change: Callable[[Encoding, Shape], Encoding]) -> LayoutCase:
    return with_layouts(case, {role: change(each, shape_of(case, role)) for role, each in layouts_of(case).items()})


def _with_one_block(case: LayoutCase) -> LayoutCase:
    return _with_each_layout(
        dataclasses.replace(case, ctas=1), lambda each, shape: _fitted(in_cluster(each, (), shape), shape)
    )


def _with_element(case: LayoutCase, element: str) -> LayoutCase:
    def retyped(layout: Encoding, shape: Shape) -> Encoding:
        return (
            dataclasses.replace(layout, element_bits=ELEMENTS[element].bits)
            if isinstance(layout, NvmmaShared)
            else layout
        )

    return _with_each_layout(dataclasses.replace(case, element=element), retyped)


def _halved_shapes(case: LayoutCase) -> Iterator[tuple[Shape, Shape]]:
    def halved(shape: Shape, axis: int) -> Shape:
        return tuple(side // 2 if at == axis % len(shape) else side for at, side in enumerate(shape))

    shape, second, axes = case.shape, case.second_shape, range(len(case.shape))
    if case.op is LayoutOp.DOT:
        pairs = [(halved(shape, -2), second), (shape, halved(second, -1)), (halved(shape, -1), halved(second, -2))]
        pairs += [(halved(shape, 0), halved(second, 0))] * (len(shape) == 3)
    elif case.op is LayoutOp.RESHAPE:
        pairs = [(halved(shape, ours), halved(second, theirs)) for ours in axes for theirs in range(len(second))]
    elif case.op is LayoutOp.GATHER:
        pairs = [(halved(shape, axis), halved(second, axis)) for axis in axes]
        pairs += [(halved(shape, case.axis), second), (shape, halved(second, case.axis))]
    else:
        pairs = [(halved(shape, axis), second) for axis in axes]
    return (pair for pair in pairs if 0 not in (*pair[0], *pair[1]))


def _with_shapes(case: LayoutCase, shape: Shape, second: Shape) -> LayoutCase:
    return _with_each_layout(dataclasses.replace(case, shape=shape, second_shape=second), _fitted)


def _fitted(layout: Encoding, shape: Shape) -> Encoding:
    """Bases are written for one shape. Other layouts fit any."""
    if not isinstance(layout, Linear):
        return layout
    bases = {name: tuple(group) for name, group in layout.to_linear(shape).bases.items()}
    if (
        "offset" in bases
        and not Linear(bases).to_linear(shape).sublayout(["offset"], dim_names(len(shape))).is_injective()
    ):
        raise LayoutError("two offsets would hold one element")
    return Linear(bases)


def _with_fewer_warps(case: LayoutCase, first_axis: int) -> LayoutCase:
    """Each layout loses them along that axis, or else along the next that has any."""

    def halved(warps: Sequence[int]) -> list[int]:
        axis = min((at for at, count in enumerate(warps) if count > 1), key=lambda at: (at - first_axis) % 3)
        return [count // 2 if at == axis else count for at, count in enumerate(warps)]

    def fewer(layout: Encoding, shape: Shape) -> Encoding:
        if isinstance(layout, (Slice, DotOperand)):
            return dataclasses.replace(layout, parent=fewer(layout.parent, shape))
        if isinstance(layout, (Blocked, Mma)):
            return dataclasses.replace(layout, warps_per_cta=halved(layout.warps_per_cta))
        if isinstance(layout, Linear) and "warp" in layout.bases:
            *kept, last = layout.bases["warp"]
            registers = (*layout.bases["register"], *[last] * any(last))
            return Linear({**layout.bases, "register": registers, "warp": tuple(kept)})
        return layout

    return _with_each_layout(dataclasses.replace(case, warps=case.warps // 2), fewer)
