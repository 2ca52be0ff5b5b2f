"""`out-of-bounds`: an access outside its whole allocation, so that a view's neighbours raise no alarm."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from passlab.checks.budget import OutOfBudget
from passlab.checks.kernel import Access, Kernel, buffer_start
from passlab.checks.memory_ops import argument_of
from passlab.checks.operations import Range, contains
from passlab.checks.search import Way, Witness, find
from passlab.checks.terms import Term, Terms, bounds_given
from passlab.model.violations import Advice, OutOfBounds, Violation

_MOST_SOLVED = 6  # For each call. This rule is a by-product; the other accesses get likely points only.


def out_of_bounds(kernel: Kernel, accesses: Iterable[Access]) -> Iterator[Violation]:
    asked = 0
    for access in accesses:
        if (name := argument_of(access.address)) is None:
            continue
        if kernel.call.buffers[kernel.call.tensors[name].buffer].may_be_a_base:
            continue
        allowed = allocation(kernel, access, name)
        limits = bounds_given(access.happens, access.address)
        if limits is None or contains(allowed, limits):
            continue
        asked += 1
        kernel.budget.begin_question()
        with contextlib.suppress(OutOfBudget):
            yield from _violation(kernel, access, name, allowed, Way.ANY if asked <= _MOST_SOLVED else Way.NONE)


def allocation(kernel: Kernel, access: Access, name: str) -> Range:
    """The addresses at which the access stays within the allocation of that argument."""
    tensor = kernel.call.tensors[name]
    first = buffer_start(tensor)
    return first, first + kernel.call.buffers[tensor.buffer].size - access.width


def outside(terms: Terms, address: Term, allowed: Range) -> Term:
    return terms.any_of(terms.make("lt", address, allowed[0]), terms.make("lt", allowed[1], address))


def _violation(kernel: Kernel, access: Access, name: str, allowed: Range, ways: Way) -> Iterator[Violation]:
    terms, first, address = kernel.terms, allowed[0], access.address.plain
    hit = find(terms.both(access.happens.plain, outside(terms, address, allowed)), kernel.budget, ways)
    if isinstance(hit, Witness) and (reached := hit.value_of(address)) is not None:
        tensor, where = kernel.call.tensors[name], kernel.invocation.spot(access.place, [name])
        breach = OutOfBounds(where.kind, name, (reached - first - tensor.offset) // access.width, tensor.shape)
        point = kernel.describe(hit.point)
        is_expanded = any(side > 1 and stride == 0 for side, stride in zip(tensor.shape, tensor.strides))
        cure = Advice.FOLLOW_THE_STRIDES if is_expanded else Advice.MASK
        yield Violation(where.kernel, where.location, where.expression, breach, cure, point, (where,))
