"""Layouts and their costs, for the terminal."""

from __future__ import annotations

import collections
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from passlab.layout import LinearLayout, conversion, holders, shared_access, tensor_view
from passlab.layout.amd import Padding, padded
from passlab.layout.survey import Movement, Side, Uncounted, matrix_access, uncounted_cost
from passlab.model.files import line_of
from passlab.model.outcome import Result
from passlab.model.status import Status
from passlab.report.launch_names import name_among
from passlab.report.wording.costs import cost_words, matrix_words
from passlab.report.wording.problems import message_of
from passlab.report.words import counted, listing, place, printable

_WIDTH = 140
_COLOURS = (153, 223, 157, 218, 189, 229, 159, 216, 147, 193, 225, 152, 222, 117, 181, 151)


@dataclass(frozen=True)
class Surveyed:
    result: Result
    movements: tuple[Movement, ...]


def coordinates(layout: LinearLayout, index: int, bits: int, padding: Padding = ()) -> dict[str, int]:
    """A place by name; one in shared memory also has its bank."""
    found = {}
    for name, size in layout.in_dims.items():
        index, found[name] = divmod(index, size)
    if "offset" in found:
        found["offset"] = padded(found["offset"], padding)
        found["bank"] = found["offset"] * max(bits, 8) // 32 % 32
    return found


def picture(layout: LinearLayout, by: str, bits: int, width: int, coloured: bool, padding: Padding = ()) -> str:
    """Every holder of each element if a row fits `width`; else just the first one's number in `by`."""
    by = "bank" if "offset" in layout.in_dims else "row" if "col" in layout.in_dims else by
    keys = [coordinates(layout, places[0], bits, padding)[by] if places else 0 for places in holders(layout)]
    rows = [row.split() for row in tensor_view(layout, padding).splitlines()]
    legend = {"bank": "its offset", "row": "R<row>:<column>"}.get(by, "T<thread>:<register> for each holder")
    if len(rows[0]) * (max(len(cell) for row in rows for cell in row) + 1) > width:
        numbers = iter(keys)
        rows, legend = (
            [[str(next(numbers)) for _ in row] for row in rows],
            "its bank" if by == "bank" else f"its {by} (the first, if several hold it)",
        )
    cell_width = max(len(cell) for row in rows for cell in row) + 1
    colours = (f"\x1b[30;48;5;{_COLOURS[key % len(_COLOURS)]}m" for key in keys)
    if coloured:
        lines = ["".join(next(colours) + cell.rjust(cell_width) for cell in row) + "\x1b[0m" for row in rows]
    else:
        lines = ["".join(cell.rjust(cell_width) for cell in row) for row in rows]
    return "\n".join([f"Each element shows {legend}:", *lines])


def bases(layout: LinearLayout, indent: str = "  ") -> list[str]:
    listed = ((name, group) for name, group in layout.bases.items() if group)
    return [
        f"{indent}{name:<9}" + " ".join(f"({','.join(map(str, each))})" for each in group) for name, group in listed
    ]


def show(side: Side, by: str, bits: int, width: int, coloured: bool) -> str:
    layout = side.layout
    assert layout
    head = f"{side.name} on {'x'.join(map(str, layout.out_dims.values()))}"
    drawn = picture(layout, by, bits, width, coloured, side.padding)
    return "\n".join([head, *bases(layout), *copy_lines(side), "", drawn]) + "\n"


def copy_lines(side: Side) -> list[str]:
    assert side.layout
    copies = len(holders(side.layout)[0]) if "col" not in side.layout.in_dims else 1  # There gaps look like copies.
    return [f"Every element is held in {copies} places."] if copies > 1 else []


def convert(source: Side, destination: Side, bits: int) -> str:
    a, b = source.layout, destination.layout
    assert a and b
    lines = [f"from {source.name}", *bases(a), f"to {destination.name}", *bases(b), ""]
    lines += cost_lines(source, destination, bits)
    if swizzle := swizzle_between(source, destination, bits):
        lines += ["The best swizzle for the buffer:", *bases(swizzle)]
    return "\n".join(lines) + "\n"


def _is_uncounted(*sides: Side) -> bool:
    return any(side.is_amds or not side.layout or "col" in side.layout.in_dims for side in sides)


def swizzle_between(source: Side, destination: Side, bits: int) -> LinearLayout | None:
    a, b = source.layout, destination.layout
    if _is_uncounted(source, destination) or not (a and b) or "offset" in (*a.in_dims, *b.in_dims):
        return None
    return conversion(a, b, bits).swizzle


def cost_lines(source: Side, destination: Side, bits: int) -> list[str]:
    a, b = source.layout, destination.layout
    assert a and b
    if _is_uncounted(source, destination):
        return [f"Cost: {cost_words(uncounted_cost(a, b, bits))}."]
    if "offset" in (*a.in_dims, *b.in_dims):
        registers, shared, matrix = (b, a, "ldmatrix") if "offset" in a.in_dims else (a, b, "stmatrix")
        plain = cost_words(shared_access(registers, shared, bits))
        better = matrix_access(registers, shared, bits, matrix)
        return [f"Cost: {plain}.", *([f"It also {matrix_words(better)}."] if better else [])]
    needed = conversion(a, b, bits)
    lines = [f"Cost: {cost_words(needed)}."]
    if moves := needed.moves:
        lines.append(f"Data moves between {listing(name + 's' for name in moves)}. {_example(a, b, moves[-1])}")
    return lines


def _example(source: LinearLayout, destination: LinearLayout, name: str) -> str:
    """An element that changes place in the outermost dimension that any does."""
    where = destination.invert_and_compose(source)
    points = ({dim: 1 << bit} for dim, size in where.in_dims.items() for bit in range(size.bit_length() - 1))
    point = next((each for each in points if where.apply(each)[name] != each.get(name, 0)), None)
    if point is None:
        return ""

    def spelled(at: dict[str, int]) -> str:
        return ", ".join(
            f"{dim} {at.get(dim, 0)}" for dim in ("block", "warp", "lane", "register") if dim != "block" or name == dim
        )

    element = list(destination.apply(point).values())
    return f"Element {element} goes from {spelled(where.apply(point))} to {spelled(point)}."


def _lines(movement: Movement) -> tuple[str, str]:
    what = f"{movement.op} {movement.tensor}: {movement.source.name} -> {movement.destination.name}"
    return what, cost_words(movement.cost)


def _heading(movement: Movement) -> str:
    if movement.location is None:
        return "(no source line)"
    source = line_of(movement.location.file, movement.location.line)
    return f"{place(movement.location)}: {source[:100]}"


def _by_line(surveyed: Surveyed) -> dict[str, list[tuple[str, str]]]:
    grouped = collections.defaultdict(list)
    for movement in sorted(surveyed.movements, key=lambda each: each.location.line if each.location else 0):
        grouped[_heading(movement)].append(_lines(movement))
    return grouped


def name_of(surveyed: Surveyed, among: Sequence[Surveyed]) -> str:
    return name_among(surveyed.result.cell, [each.result.cell for each in among])


def _wrapped(line: str) -> str:
    """Linear layouts, and Gluon's as constants, have long names."""
    indent = " " * (len(line) - len(line.lstrip(" -+")) + 4)
    return textwrap.fill(line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def listing_of(cells: Sequence[Surveyed]) -> str:
    """Each cell, then how each differs from the one before it of the same kernel and architecture, if any does."""
    blocks = [_cell(each, name_of(each, cells)) for each in cells]
    compiled = [each for each in cells if each.result.status is Status.OK]
    for index, later in enumerate(compiled):
        same = [each for each in compiled[:index] if each.result.cell.kernel == later.result.cell.kernel]
        if same:
            blocks.append(_difference(min(reversed(same), key=lambda each: _distance(each, later)), later))
    lines = "\n\n".join("\n".join(block) for block in blocks).splitlines()
    return printable("\n".join(map(_wrapped, lines))) + "\n"


def _distance(a: Surveyed, b: Surveyed) -> tuple[bool, int]:
    first, second = a.result.cell, b.result.cell
    changed = sum(getattr(first, name) != getattr(second, name) for name in ("release", "num_warps", "num_stages"))
    return first.arch != second.arch, changed


def _cell(surveyed: Surveyed, name: str) -> list[str]:
    result = surveyed.result
    if result.status is not Status.OK:
        return [f"{name}: no TTGIR; {result.status.value}: {message_of(result)}"]
    conversions = sum(each.op == "convert_layout" for each in surveyed.movements)
    conflicts = sum((each.ways or 1) > 1 for each in surveyed.movements)
    in_tensor_memory = sum(each.cost is Uncounted.TENSOR_MEMORY for each in surveyed.movements)
    accesses = counted(len(surveyed.movements) - conversions - in_tensor_memory, "shared-memory access")
    banks = "bank conflicts not counted" if result.cell.arch.is_amd else f"{conflicts} with bank conflicts"
    lines = [f"{name}: {counted(conversions, 'conversion')}, {accesses}, {banks}"]
    for heading, entries in _by_line(surveyed).items():
        lines.append(f"  {heading}")
        for (what, cost), count in collections.Counter(entries).items():
            lines += [f"    {what}" + (f" ({count} times)" if count > 1 else ""), f"      {cost}"]
    return lines


def _difference(old: Surveyed, new: Surveyed) -> list[str]:
    before, after = _by_line(old), _by_line(new)
    lines = []
    for heading in dict.fromkeys([*before, *after]):
        a, b = collections.Counter(before.get(heading, ())), collections.Counter(after.get(heading, ()))
        changes = [
            f"  {sign} {what}\n      {cost}" for sign, only in (("-", a - b), ("+", b - a)) for what, cost in only
        ]
        lines += [f"  {heading}", *changes] if changes else []
    old_name, new_name = (name_of(each, [old, new]) for each in (old, new))
    return [f"What differs between (-) {old_name} and (+) {new_name}:", *(lines or ["  nothing"])]
