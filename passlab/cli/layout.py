from __future__ import annotations

import argparse
import contextlib
import math
import re
import shutil
from pathlib import Path

from passlab.cli.options import Parser, axes_of, lab_of
from passlab.cli.output import claim_json, deliver, painter, say_notes
from passlab.ir.types import bit_width, shaped
from passlab.layout import LayoutError, parse_encoding
from passlab.layout.survey import Movement, Side
from passlab.model.errors import PasslabError
from passlab.model.files import claim, read_text, starts_with, write_file
from passlab.model.outcome import Sweep
from passlab.report import json_report, layout_page, layout_text, pages, terminal
from passlab.report.layout_page import Panel, Section
from passlab.report.wording.costs import cost_words
from passlab.report.words import counted, place
from passlab.session.load import load
from passlab.workflows.layouts import survey_cells
from passlab.workflows.options import count

_EPILOG = (
    "`show LAYOUT` draws one layout, `convert FROM TO` explains a conversion, and either lists the conversions and "
    "shared-memory accesses of a SCRIPT or .ttgir file. A layout is an attribute as Triton prints it, such as "
    "'blocked<{sizePerThread = [1, 4], ...}>', or a whole tensor type, which gives the shape and bits too. "
    "`passlab layout prove` has a --help of its own."
)


def make_parser() -> Parser:
    parser = Parser("layout", _EPILOG)
    parser.add_argument("action", choices=("show", "convert", "prove"))
    parser.add_argument("what", nargs="*", metavar="LAYOUT|SCRIPT")
    parser.add_module()
    parser.add_argument("--shape", type=_shape, metavar="64x64", help="the tensor's shape")
    parser.add_argument("--bits", type=count, metavar="N", help="the width of an element (default: 16)")
    parser.add_argument("--aliases", type=Path, metavar="FILE", help="IR that defines names such as #mma")
    parser.add_argument("--by", choices=layout_page.MODES, default="warp", help="what colours show (default: warp)")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a self-contained page")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="also write a picture")
    parser.add_argument("--kernel", metavar="NAME", help="of a script, only this kernel")
    parser.add_json()
    parser.add_patch()
    parser.add_cells()
    return parser


def main(arguments: list[str]) -> int:
    parser = make_parser()
    options = parser.read(arguments)
    if options.action == "prove":
        parser.error("the options of `prove` follow it")
    options.what += [options.script] if options.module is not None else []
    claim_json(options.json)
    for path in filter(None, (options.html, options.svg)):
        claim(path, starts_with(pages.MARKER))
    if len(options.what) == 1 and (not re.match(r"#|.*<", options.what[0]) or Path(options.what[0][:250]).is_file()):
        return _survey(options)
    if len(options.what) != 2 and (options.action == "convert" or len(options.what) != 1):
        parser.error("give one layout to show, or two to convert")
    return _explain(options)


def _shape(text: str) -> tuple[int, ...]:
    return tuple(count(side) for side in re.split(r"[x,]\s*", text.strip("[]")))


def _explain(options: argparse.Namespace) -> int:
    types = [shaped(text.strip()) for text in options.what]
    typed = next((kind for kind in types if kind.container), None)
    shape, bits = options.shape or (typed and typed.shape), options.bits or (bit_width(typed.element) if typed else 16)
    if not shape:
        raise PasslabError("give the tensor's shape, as in --shape 64x64")
    module = read_text(options.aliases) if options.aliases else ""
    encodings = [
        parse_encoding((kind.layout or "") if kind.container else kind.element, module, bits) for kind in types
    ]
    sides = [Side.of(encoding, shape) for encoding in encodings]
    if len(sides) == 2:
        text, said = layout_text.convert(sides[0], sides[1], bits), layout_text.cost_lines(sides[0], sides[1], bits)
    else:
        width = shutil.get_terminal_size((200, 50)).columns
        text = layout_text.show(sides[0], options.by, bits, width, coloured=painter() is terminal.colour)
        said = layout_text.copy_lines(sides[0])
    panels = _panels(sides, bits)
    if options.svg:
        write_file(options.svg, layout_page.svg(panels, options.by, bits))
    if options.html:
        section = Section(" -> ".join(side.name for side in sides), tuple(said), panels)
        title = f"A {'x'.join(map(str, shape))} tensor of {bits}-bit elements"
        write_file(options.html, layout_page.page(title, [(section, bits)], options.by))
    deliver(text, json_report.layouts_json(sides, bits), options.json)
    return 0


def _panels(sides: list[Side], bits: int) -> tuple[Panel, ...]:
    roles = ("", "") if len(sides) == 1 else ("from ", "to ")
    panels = [Panel(role + side.name, side.layout, side.padding) for role, side in zip(roles, sides) if side.layout]
    if len(panels) == 2:
        with contextlib.suppress(LayoutError):
            if swizzle := layout_text.swizzle_between(sides[0], sides[1], bits):
                panels.insert(1, Panel("through shared memory, with the best swizzle", swizzle))
    return tuple(panels)


def _survey(options: argparse.Namespace) -> int:
    if options.svg:
        raise PasslabError("--svg draws one layout or conversion; for a script use --html")
    subject, axes = load(options.what[0], options.rest), axes_of(options)
    with lab_of(options) as lab:
        cells, partial = survey_cells(lab, subject, axes, options.kernel)
    say_notes(partial)
    if options.html:
        write_file(options.html, layout_page.page(subject.path, _sections(cells), options.by))
    listed = [(each.result, each.movements) for each in cells]
    deliver(layout_text.listing_of(cells), json_report.movements_json(listed), options.json)
    return Sweep(subject.path, tuple(each.result for each in cells)).exit_status


def _sections(cells: list[layout_text.Surveyed]) -> list[tuple[Section, int]]:
    """A movement that several cells have, or one cell several times, is shown once."""
    having: dict[Movement, dict[str, None]] = {}
    for cell in cells:
        name = layout_text.name_of(cell, cells)
        for each in cell.movements:
            having.setdefault(each, {})[name] = None
    sections = []
    for each, (first, *others) in having.items():
        bits, sides = bit_width(each.element), [each.source, each.destination]
        where = f" at {place(each.location)}" if each.location else ""
        cell_names = first + (f", and {counted(len(others), 'other cell')}" if others else "")
        said = (cell_names, f"{each.source.name} -> {each.destination.name}", f"Cost: {cost_words(each.cost)}.")
        sizes = [math.prod(side.layout.out_dims.values()) for side in sides if side.layout]
        panels = _panels(sides, bits) if max(sizes, default=0) <= layout_page.MOST_ELEMENTS else ()
        sections.append((Section(f"{each.op} of {each.tensor}{where}", said, panels), bits))
    return sections
