"""`misaligned`: promises in a kernel that this launch breaks. Triton widens accesses on the strength of them."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from passlab.checks.budget import OutOfBudget
from passlab.checks.kernel import Kernel
from passlab.checks.memory_ops import block_of, element_bytes, pointers_in
from passlab.checks.places import HINT_ATTRIBUTES, Place
from passlab.checks.search import Open, Witness, find
from passlab.checks.symbolic import Index
from passlab.checks.terms import Term, cone, known_factor
from passlab.ir.tree import Value
from passlab.ir.types import shaped
from passlab.model.launch import Scalar
from passlab.model.questions import OpenQuestion, OpNotModelled, Unsearched
from passlab.model.violations import Advice, Cure, FalseHint, Hint, PadForHint, Violation

_HINTS = dict(zip(HINT_ATTRIBUTES, (Hint.MULTIPLE_OF, Hint.MAX_CONTIGUOUS, Hint.MAX_CONSTANCY)))


@dataclass(frozen=True)
class _Promise:
    place: Place
    hint: Hint
    size: int
    value: Term
    broken: Term
    of_pointer: bool = False


def _promises(kernel: Kernel, place: Place) -> Iterator[_Promise]:
    op = place.op
    if op.name == "llvm.intr.assume":
        test = _pull(kernel, place, op.operands[0], kernel.elements(shaped(op.operands[0].type).shape))
        yield _Promise(place, Hint.ASSUME, 0, test, kernel.terms.negation(test))
    elif op.name == "tt.make_tensor_descriptor":
        yield from _descriptor(kernel, place)
    elif op.results and op.results[0] in kernel.flow.dataflow.live:
        for attribute in filter(op.has, _HINTS):
            sizes = [int(each) for each in re.findall(r"\d+", op.get(attribute).partition(" : ")[0])]
            rank = max(len(shaped(op.results[0].type).shape), 1)
            for axis, size in enumerate(sizes * rank if len(sizes) == 1 else sizes):
                yield from [_hint(kernel, place, _HINTS[attribute], axis, size)] if size > 1 else []


def _pull(kernel: Kernel, place: Place, value: Value, index: Index) -> Term:
    return kernel.flow.pull(value, index, kernel.path(place.scope).frame)


def _hint(kernel: Kernel, place: Place, hint: Hint, axis: int, size: int) -> _Promise:
    """Contiguity and constancy hold within aligned groups. Divisibility is of the start of each contiguous run.

    That run may lie along any axis: people write `multiple_of(tile, [16, 16])`, and an access is widened along one.
    """
    terms, make, result = kernel.terms, kernel.terms.make, place.op.results[0]
    kind = shaped(result.type)
    index = kernel.elements(kind.shape)
    value = _pull(kernel, place, result, index)
    step = 0 if hint is Hint.MAX_CONSTANCY else element_bytes(kind.pointee) if kind.is_pointer else 1

    def follows_along(side: int) -> Term:
        earlier = (*index[:side], make("max", make("sub", index[side], 1), 0), *index[side + 1 :])
        return make("eq", make("sub", value, _pull(kernel, place, result, earlier)), step)

    if hint is not Hint.MULTIPLE_OF:
        broken = terms.false
        if index:
            broken = terms.both(terms.differ(make("rem", index[axis], size), 0), terms.negation(follows_along(axis)))
        return _Promise(place, hint, size, value, broken)
    follows = terms.any_of(*map(follows_along, range(len(index))))
    uneven = terms.false if known_factor(value) % size == 0 else terms.negation(make("eq", make("mod", value, size), 0))
    broken = terms.both(terms.negation(follows), uneven)
    return _Promise(place, hint, size, value, broken, kind.is_pointer)


def _descriptor(kernel: Kernel, place: Place) -> Iterator[_Promise]:
    """The copy engine needs a base, and all strides but the last, in whole groups of 16 bytes."""
    terms, op = kernel.terms, place.op
    block = block_of(dataclasses.replace(op, operands=op.results))
    assert block
    rank = len(block.shape)
    for value, size in [
        (op.operands[0], 16),
        *((each, 16 // element_bytes(block.element)) for each in op.operands[1 + rank : -1]),
    ]:
        term = _pull(kernel, place, value, ())
        if known_factor(term) % size:
            broken = terms.negation(terms.make("eq", terms.make("mod", term, size), 0))
            yield _Promise(place, Hint.DESCRIPTOR, size, term, broken)


def _search(kernel: Kernel, promise: _Promise) -> Witness | Open | None:
    path = kernel.path(promise.place.scope)
    return find(kernel.terms.both(path.reached, promise.broken).plain, kernel.budget)


def false_hints(kernel: Kernel, place: Place) -> list[Violation | OpenQuestion]:
    location, expression = kernel.invocation.source(place.op, place.scope.callers)
    question = functools.partial(OpenQuestion, "misaligned", kernel.name, location, expression.text)
    if place.not_modelled:
        return [question(OpNotModelled(place.not_modelled.name))]
    answers: list[Violation | OpenQuestion] = []
    kernel.budget.begin_question()
    try:
        for promise in _promises(kernel, place):
            hit = _search(kernel, promise)
            if isinstance(hit, Open):
                answers.append(question(hit.why))
            elif hit:
                breach = _breach(kernel, promise, hit)
                cure, point = _cure(kernel, promise, breach.scalars), kernel.describe(hit.point)
                answers.append(Violation(kernel.name, location, expression.text, breach, cure, point))
    except (OutOfBudget, RecursionError):
        answers.append(question(Unsearched.OUT_OF_BUDGET))
    return answers


def _breach(kernel: Kernel, promise: _Promise, hit: Witness) -> FalseHint:
    leaves = cone([promise.value])
    arguments = kernel.call.arguments
    scalars = {
        each.info: each.low for each in leaves if each.op == "argument" and isinstance(arguments[each.info], Scalar)
    }
    offsets = {each.info: kernel.call.tensors[each.info].offset for each in leaves if each.op == "pointer"}
    value = hit.value_of(promise.value) if promise.size and not pointers_in(promise.value) else None
    unaligned = {name: offset for name, offset in offsets.items() if offset % 16}
    return FalseHint(promise.hint, promise.size, promise.of_pointer, value, scalars, unaligned)


def _cure(kernel: Kernel, promise: _Promise, scalars: dict[str, int]) -> Cure:
    """Padding is offered only if the promise is then proved to hold."""
    if promise.hint is Hint.DESCRIPTOR:
        return Advice.ALIGN_THE_DESCRIPTOR
    for name, number in scalars.items() if promise.size else ():
        padded = -(-number // promise.size) * promise.size
        call = dataclasses.replace(kernel.call, arguments={**kernel.call.arguments, name: Scalar(padded)})
        with contextlib.suppress(OutOfBudget):
            other = Kernel(dataclasses.replace(kernel.invocation, call=call), kernel.contents, kernel.budget)
            same = [each for each in _promises(other, promise.place) if each.hint == promise.hint]
            if padded != number and not any(_search(other, each) for each in same):
                return PadForHint(name, number, padded)
    return Advice.DROP_THE_HINT
