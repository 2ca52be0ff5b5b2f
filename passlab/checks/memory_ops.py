"""Addresses, and the values that are read at them."""

from __future__ import annotations

from passlab.checks.dataflow import integer_bits
from passlab.checks.integer_ops import read_signed
from passlab.checks.operations import Range, Table, contains
from passlab.checks.symbolic import Element, Frame, Handler, Index, Symbolic, Unkept
from passlab.checks.terms import Term, bounds_given
from passlab.ir.tree import Op
from passlab.ir.types import Shaped, bit_width, shaped, tile_of
from passlab.model.questions import TensorValues, Unread, Untracked

APART = 48  # Each buffer gets addresses of its own, 2**48 from the next.
_MASK_POSITIONS = {"tt.load": 1, "tt.store": 2, "tt.atomic_rmw": 2}


def element_bytes(element: str) -> int:
    return max(bit_width(element) // 8, 1)


def block_of(op: Op) -> Shaped | None:
    return tile_of(op.operands[0].type)


def pointers_in(address: Term) -> list[str]:
    """The arguments that an address is an offset from."""
    found: dict[str, None] = {}
    seen, waiting = {address}, [address]
    while waiting:
        term = waiting.pop()
        if term.op == "pointer":
            found[term.info] = None
        elif term.op in ("add", "sub", "select", "fit", "blur"):
            parts = term.args[1:] if term.op == "select" else term.args
            waiting += [each for each in parts if each.high >= 1 << APART - 1 and each not in seen]
            seen.update(parts)
    return list(found)


def _is_within(address: Term, name: str) -> bool:
    """Whether it is an offset from that argument on every path, and not sometimes from an unknown pointer."""
    seen, waiting = {address}, [address]
    while waiting:
        term = waiting.pop()
        if term.op == "pointer" and term.info == name:
            continue
        parts = term.args[1:] if term.op == "select" else term.args[:1]
        if term.op not in ("add", "sub", "select", "fit", "blur"):
            return False
        waiting += [each for each in parts if each not in seen]
        seen.update(parts)
    return True


def argument_of(address: Term) -> str | None:
    """The one argument that an address always points into."""
    names = pointers_in(address)
    return names[0] if len(names) == 1 and _is_within(address, names[0]) else None


def reach(flow: Symbolic, op: Op, index: Index, frame: Frame) -> tuple[Term, Term]:
    """The address that a memory op touches at `index`, and whether its mask or bounds let it."""
    target, make = op.operands[0], flow.terms.make
    if (block := block_of(op)) is None:
        position = _MASK_POSITIONS.get(op.name, len(op.operands))
        masks = (flow.pull(each, index, frame) for each in op.operands[position : position + 1])
        return flow.pull(target, index, frame), flow.terms.both(*masks)
    described = "descriptor" in op.name
    address, inside = flow.pull(target, ("base",), frame), flow.terms.true
    for axis, position in enumerate(index):
        if described:
            start = _offset(Element(flow, op, target, (), frame), len(op.operands) - len(block.shape) + axis)
        else:
            start = flow.pull(target, ("offset", axis), frame)
        along = make("add", start, position)
        stride = make("mul", flow.pull(target, ("stride", axis), frame), element_bytes(block.element))
        address = make("add", address, make("mul", along, stride))
        if described or axis in op.integers("boundaryCheck"):
            end = flow.pull(target, ("shape", axis), frame)
            inside = flow.terms.both(inside, make("lt", -1, along), make("lt", along, end))
    return address, inside


def _offset(at: Element, position: int) -> Term:
    return at.terms.make("offset", read_signed(at, position, ()))


def _add_pointer(at: Element) -> Term:
    size = element_bytes(shaped(at.value.type).pointee)
    return at.terms.make("add", at.operand(0), at.terms.make("mul", read_signed(at, 1), size))


def _make_block(at: Element) -> Term:
    groups = ("shape", "stride", "offset") if at.op.name == "tt.make_tensor_ptr" else ("shape", "stride")
    if at.index == ("base",):
        return at.operand(0, ())
    group, axis = at.index
    position = 1 + groups.index(group) * ((len(at.op.operands) - 1) // len(groups)) + axis
    return _offset(at, position) if group == "offset" else at.operand(position, ())


def _advance(at: Element) -> Term:
    term = at.operand(0)
    return at.terms.make("add", term, _offset(at, 1 + at.index[1])) if at.index[0] == "offset" else term


def _load(at: Element) -> Term | None:
    block = block_of(at.op)
    if block is None and "descriptor" in at.op.name:
        return None
    dropped = len(block.shape) - len(at.index) if block else 0
    address, wanted = reach(at.flow, at.op, (at.terms.false,) * dropped + at.index, at.frame)
    if at.op.name == "tt.load" and len(at.op.operands) > 2:
        other = at.operand(2)
    elif at.op.name.startswith("tt.atomic") or not integer_bits(at.value):
        other = at.unknown(Untracked.MASKED_LANE, wraps=False)
    else:
        other = at.terms.false  # Triton fills masked lanes with zero when no `other` is given.
    return at.terms.make("select", wanted, _read(at, address, wanted), other)


def _read(at: Element, address: Term, wanted: Term) -> Term:
    name, bits = argument_of(address), integer_bits(at.value)
    if name is None:
        return _read_from_several(at, address)
    contents = at.flow.setting.contents(name)
    if isinstance(contents, Unkept):
        limits = contents.limits if contents.bits == bits else None
        return at.unknown(contents.reason, contents.wraps or address.wraps, _as_read(at, limits))
    if not bits or contents.step != max(bits // 8, 1):
        return at.unknown(TensorValues(name, Unread.AS_ANOTHER_TYPE), address.wraps)
    return _look_up(at, contents, address, wanted, bits)


def _as_read(at: Element, limits: Range | None) -> Range | None:
    return limits if limits and contains(at.flow.limits(at.value), limits) else None


def _read_from_several(at: Element, address: Term) -> Term:
    names = at.flow.setting.names_behind(at.op.operands[0])
    if names is None:
        return at.flow.untold(at.value, Untracked.OTHER_POINTER)
    wraps = any(isinstance(each, Unkept) and each.wraps for each in map(at.flow.setting.contents, names))
    return at.unknown(Untracked.OTHER_POINTER, wraps or address.wraps)


def _look_up(at: Element, table: Table, address: Term, wanted: Term, bits: int) -> Term:
    terms, (first, last) = at.terms, table.addresses
    value, limits = terms.make("table", address, info=table), at.flow.limits(at.value)
    if bits == 1:
        value = terms.differ(value, 0)
    elif not contains(limits, value.either):  # The kernel reads it with the other sign.
        value = terms.make("as_signed" if limits[0] else "as_unsigned", value, 1 << bits)
    reached = address.either if address.wraps or wanted.wraps else bounds_given(wanted, address)
    if reached is None or contains((first, last), reached):
        return value
    inside = terms.both(terms.make("lt", first - 1, address), terms.make("lt", address, last + 1))
    return terms.make("select", inside, value, at.unknown(TensorValues(table.name, Unread.OUTSIDE), address.wraps))


HANDLERS: dict[str, Handler] = {
    "tt.addptr": _add_pointer,
    "tt.ptr_to_int": lambda at: at.operand(0),
    "tt.int_to_ptr": lambda at: at.operand(0),
    "tt.make_tensor_ptr": _make_block,
    "tt.make_tensor_descriptor": _make_block,
    "tt.advance": _advance,
    **dict.fromkeys(("tt.load", "tt.descriptor_load", "tt.experimental_descriptor_load"), _load),
    **dict.fromkeys(("tt.atomic_rmw", "tt.atomic_cas"), _load),
}
