"""`int32-overflow` and `out-of-bounds`: an access is corrupt if its address or mask is not the exact one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from passlab.checks.kernel import Access, Kernel, buffer_start
from passlab.checks.search import Open, Witness, confirm, find
from passlab.checks.terms import Site, Term, bounds_given, cone
from passlab.model.findings import Expression, Spot
from passlab.model.violations import Advice, Cure, OutOfBounds, Rewrite, Violation, WidenVariable, Wraps

_SOLVED_FOR_BOUNDS = 6  # For each call. Bounds are a by-product; the others get sample points only.


def spot(kernel: Kernel, access: Access) -> Spot:
    location, expression = kernel.source(access.place.op, access.place.callers)
    return Spot(kernel.launch.kernel, location, expression.text, access.kind, ", ".join(access.arguments))


def overflows(kernel: Kernel, access: Access) -> Iterator[Violation | Open]:
    """Nothing at all means proved safe. After each finding the search goes on as if its fix had been applied."""
    address, happens, within = roots = [access.address, access.happens, access.place.within]
    terms = cone(roots)
    wrapping = {term for term in terms if term.op == "fit"}

    def corrupted(exact: Any, machine: Any) -> list[list[Any]]:
        moved = [machine[happens] != 0, machine[address] != exact[address]]
        return [[exact[within] != 0, *harm] for harm in (moved, [machine[happens] != exact[happens]])]

    while wrapping and (hit := find(roots, corrupted, wrapping)):
        if isinstance(hit, Open):
            yield hit
            return
        first = [term for term in terms if term in wrapping and hit.machine[term] != hit.machine[term.args[0]]]
        alone = (term for term in first if confirm(terms, roots, hit.point, corrupted, _after(term, terms) & wrapping))
        guilty = next(alone, first[0])
        yield _violation(kernel, access, guilty, hit, terms)
        wrapping -= _after(guilty, terms)


def _after(site: Term, terms: list[Term]) -> set[Term]:
    """What widens along with it."""
    found = {site}
    for term in terms:
        if term.op not in ("lt", "eq", "table") and not found.isdisjoint(term.args):
            found.add(term)
    return found


def _violation(kernel: Kernel, access: Access, guilty: Term, hit: Witness, terms: list[Term]) -> Violation:
    site: Site = guilty.info
    location, expression = kernel.source(site.op)
    inner, exact = guilty.args[0], hit.machine[guilty.args[0]]
    binary = site.op.name.endswith(("addi", "subi", "muli", "shli")) and len(inner.args) == 2
    operands = tuple(hit.machine[each] for each in inner.args) if binary else (exact,)
    wraps = Wraps(operands, exact, site.wrap(exact), site.bits, site.unsigned)
    in_offsets = any(term.op == "offset" for term in _after(guilty, terms))
    cure = Advice.WIDEN_THE_BASE if in_offsets else _cure(site, expression)
    point, corrupted = kernel.describe(hit.point), (spot(kernel, access),)
    return Violation(kernel.launch.kernel, location, expression.text, wraps, cure, point, corrupted)


def _cure(site: Site, expression: Expression) -> Cure:
    if site.op.name == "arith.trunci":
        return Advice.DROP_THE_NARROWING
    if site.unsigned:
        return Advice.SKIP_THE_UNSIGNED_TYPE
    if site.op.name == "tt.load":
        return Advice.WIDEN_THE_LOADED_VALUES
    left, sign, right = expression.parts or ("", "", "")
    if sign.endswith("="):
        return WidenVariable(left)
    # Constants and arguments equal to 1 have no `.to`, so it is the operand that varies that is cast.
    varies = [not _is_fixed(operand) for operand in site.op.operands]
    if not sign or len(varies) != 2:
        return Advice.WIDEN_THE_OPERANDS
    sides = [left, right]
    chosen = int(varies == [False, True])
    operand = (
        sides[chosen]
        if re.fullmatch(r"[\w.]+(\(.*\)|\[.*\])?|\(.*\)", sides[chosen]) and _is_one_piece(sides[chosen])
        else f"({sides[chosen]})"
    )
    sides[chosen] = f"{operand}.to(tl.int64)" if any(varies) else f"tl.cast({sides[chosen]}, tl.int64)"
    return Rewrite(f"{sides[0]} {sign} {sides[1]}")


def _is_fixed(value: Any) -> bool:
    op = value.owner
    while getattr(op, "name", "") in ("tt.splat", "tt.broadcast"):
        op = op.operands[0].owner
    is_argument = not hasattr(op, "name") and bool(op.ops) and op.ops[-1].name != "scf.yield"
    return is_argument or getattr(op, "name", "") == "arith.constant"


def _is_one_piece(text: str) -> bool:
    while (shorter := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", text)) != text:
        text = shorter
    return " " not in text


def out_of_bounds(kernel: Kernel, accesses: list[Access]) -> Iterator[Violation]:
    """Outside the whole allocation, so that a view's neighbours raise no alarm."""
    solved = 0
    for access in (each for each in accesses if len(each.arguments) == 1):
        name = access.arguments[0]
        tensor = kernel.call.tensors[name]
        first = buffer_start(tensor)
        last = first + kernel.call.buffers[tensor.buffer].size - access.width
        happens = kernel.terms.both(access.happens, access.place.within).plain
        limits = bounds_given(happens, access.address)
        if limits is None or first <= limits[0] <= limits[1] <= last:
            continue
        outside = kernel.terms.make(
            "or", kernel.terms.make("lt", access.address, first), kernel.terms.make("lt", last, access.address)
        )
        bad = kernel.terms.both(happens, outside).plain
        solved += 1
        hit = find([bad], lambda exact, _, bad=bad: [[exact[bad] != 0]], solve=solved <= _SOLVED_FOR_BOUNDS)  # type: ignore[misc]
        if isinstance(hit, Witness) and (address := hit.exact[access.address.plain]) is not None:
            where, index = spot(kernel, access), (address - first - tensor.offset) // access.width
            breach, point = OutOfBounds(access.kind, name, index, tensor.shape), kernel.describe(hit.point)
            yield Violation(where.kernel, where.location, where.expression, breach, Advice.MASK, point, (where,))
