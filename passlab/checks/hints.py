"""`misaligned`: promises in a kernel that this launch breaks. Triton widens accesses on the strength of them."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass

from passlab.checks.control import Place
from passlab.checks.kernel import Kernel
from passlab.checks.search import Open, Witness, find
from passlab.checks.symbolic import block_of, element_bytes
from passlab.checks.terms import Term, cone, known_factor
from passlab.ir.types import shaped
from passlab.model.launch import Scalar
from passlab.model.questions import OpenQuestion
from passlab.model.violations import Advice, Cure, FalseHint, Hint, PadForHint, Violation

_HINTS = {"tt.divisibility": Hint.MULTIPLE_OF, "tt.contiguity": Hint.MAX_CONTIGUOUS, "tt.constancy": Hint.MAX_CONSTANCY}


@dataclass(frozen=True)
class _Promise:
    place: Place
    hint: Hint
    size: int
    value: Term
    broken: Term
    of_pointer: bool = False


def _promises(kernel: Kernel) -> Iterator[_Promise]:
    terms = kernel.terms
    for place in kernel.places:
        op = place.op
        if op.name == "llvm.intr.assume":
            test = kernel.flow.pull(op.operands[0], kernel.elements(shaped(op.operands[0].type).shape), place.frame)
            yield _Promise(place, Hint.ASSUME, 0, test, terms.negation(test))
        elif op.name == "tt.make_tensor_descriptor":
            yield from _descriptor(kernel, place)
        elif op.results and op.results[0] in kernel.ttir.live:
            for attribute in filter(op.has, _HINTS):
                sizes = [int(each) for each in re.findall(r"\d+", op.get(attribute).partition(" : ")[0])]
                rank = max(len(shaped(op.results[0].type).shape), 1)
                for axis, size in enumerate(sizes * rank if len(sizes) == 1 else sizes):
                    yield from [_hint(kernel, place, _HINTS[attribute], axis, size)] if size > 1 else []


def _hint(kernel: Kernel, place: Place, hint: Hint, axis: int, size: int) -> _Promise:
    """Contiguity and constancy hold within aligned groups. Divisibility is of the start of each contiguous run."""
    terms, make, result = kernel.terms, kernel.terms.make, place.op.results[0]
    kind = shaped(result.type)
    index = kernel.elements(kind.shape)
    value = kernel.flow.pull(result, index, place.frame)
    starts_group, follows = terms.true, terms.false
    if index:
        earlier = (*index[:axis], make("max", make("sub", index[axis], 1), 0), *index[axis + 1 :])
        step = 0 if hint is Hint.MAX_CONSTANCY else element_bytes(kind.pointee) if kind.is_pointer else 1
        follows = make("eq", make("sub", value, kernel.flow.pull(result, earlier, place.frame)), step)
        starts_group = make("eq", make("rem", index[axis], size), 0)
    if hint is not Hint.MULTIPLE_OF:
        broken = terms.both(terms.negation(starts_group), terms.negation(follows))
        return _Promise(place, hint, size, value, broken)
    uneven = terms.false if known_factor(value) % size == 0 else terms.negation(make("eq", make("mod", value, size), 0))
    broken = terms.both(terms.negation(follows), uneven)
    return _Promise(place, hint, size, value, broken, kind.is_pointer)


def _descriptor(kernel: Kernel, place: Place) -> Iterator[_Promise]:
    """The copy engine needs a base, and all strides but the last, in whole groups of 16 bytes."""
    terms, op = kernel.terms, place.op
    block = block_of(dataclasses.replace(op, operands=op.results))
    rank = len(block.shape)
    for value, size in [
        (op.operands[0], 16),
        *((each, 16 // element_bytes(block.element)) for each in op.operands[1 + rank : -1]),
    ]:
        term = kernel.flow.pull(value, (), place.frame)
        if known_factor(term) % size:
            broken = terms.negation(terms.make("eq", terms.make("mod", term, size), 0))
            yield _Promise(place, Hint.DESCRIPTOR, size, term, broken)


def _search(kernel: Kernel, promise: _Promise) -> Witness | Open | None:
    bad = kernel.terms.both(promise.place.reached, promise.place.within, promise.broken).plain
    return find([bad], lambda exact, _: [[exact[bad] != 0]]) if bad.high else None


def false_hints(kernel: Kernel) -> Iterator[Violation | OpenQuestion]:
    for promise in _promises(kernel):
        hit = _search(kernel, promise)
        location, expression = kernel.source(promise.place.op, promise.place.callers)
        if isinstance(hit, Open):
            yield OpenQuestion("misaligned", kernel.launch.kernel, location, expression.text, hit.why)
        elif hit:
            leaves = [each for each in cone([promise.value]) if each.op in ("argument", "pointer")]
            scalars = {each.info: each.low for each in leaves if each.op == "argument"}
            offsets = {each.info: kernel.call.tensors[each.info].offset for each in leaves if each.op == "pointer"}
            value = hit.exact.get(promise.value.plain) if promise.size and promise.value.high < 1 << 47 else None
            unaligned = {name: offset for name, offset in offsets.items() if offset % 16}
            breach = FalseHint(promise.hint, promise.size, promise.of_pointer, value, scalars, unaligned)
            cure, point = _cure(kernel, promise, scalars), kernel.describe(hit.point)
            yield Violation(kernel.launch.kernel, location, expression.text, breach, cure, point)


def _cure(kernel: Kernel, promise: _Promise, scalars: dict[str, int]) -> Cure:
    """Padding is offered only if the promise is then proved to hold."""
    for name, number in scalars.items() if promise.size else ():
        padded = -(-number // promise.size) * promise.size
        call = dataclasses.replace(kernel.call, arguments={**kernel.call.arguments, name: Scalar(padded)})
        other = Kernel(kernel.ttir, kernel.launch, call, kernel.contents)
        same = [each for each in _promises(other) if (each.place.op, each.hint) == (promise.place.op, promise.hint)]
        if padded != number and not any(_search(other, each) for each in same):
            return PadForHint(name, number, padded)
    return Advice.DROP_THE_HINT
