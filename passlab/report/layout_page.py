"""Layouts as an SVG picture, or a page of such pictures that needs nothing else."""

from __future__ import annotations

import colorsys
import json
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from passlab.layout import LayoutError, LinearLayout, holders
from passlab.layout.amd import Padding
from passlab.layout.tiling import unflatten
from passlab.report import pages
from passlab.report.layout_text import coordinates

MOST_ELEMENTS = 1 << 16
MODES = ("warp", "lane", "register")


@dataclass(frozen=True)
class Panel:
    caption: str
    layout: LinearLayout
    padding: Padding = ()


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: tuple[str, ...] = ()
    panels: tuple[Panel, ...] = ()


def _colour(number: int) -> str:
    """Steps of the golden angle keep neighbours apart for any count."""
    parts = colorsys.hls_to_rgb((0.58 + number * 0.382) % 1, 0.72 + 0.09 * (number // 8 % 2), 0.7)
    return "#" + "".join(f"{round(255 * part):02x}" for part in parts)


def _require_drawable(layout: LinearLayout) -> None:
    if (size := math.prod(layout.out_dims.values())) > MOST_ELEMENTS:
        raise LayoutError(f"{size} elements are too many to draw; the limit is {MOST_ELEMENTS}")


def _grid(panel: Panel, by: str, bits: int) -> tuple[str, int, int]:
    """The cells, and the picture's width and height. Dimensions before the last are stacked as rows."""
    layout = panel.layout
    _require_drawable(layout)
    shape, elements = list(layout.out_dims.values()), holders(layout)
    columns = shape[-1] if len(shape) > 1 else min(shape[-1], 32)
    side = max(min(448 // columns, 28), 4)
    cells = []
    for index, places in enumerate(elements):
        owners = [coordinates(layout, place, bits, panel.padding) for place in places[:8]]
        at, number = (
            ", ".join(map(str, unflatten(index, shape))),
            owners[0].get("bank", owners[0].get(by, owners[0].get("row", 0))),
        )
        shown = [
            name
            for name in ("block", *MODES, "offset", "bank", "row", "col")
            if name in owners[0] and (name != "block" or layout.in_dims[name] > 1)
        ]
        told = "\n".join(", ".join(f"{name} {owner[name]}" for name in shown) for owner in owners)
        x, y = index % columns * side, index // columns * side
        label = f'<text x="{x + side // 2}" y="{y + side // 2 + 3}">{number}</text>' if side >= 14 else ""
        box = f'<rect x="{x}" y="{y}" width="{side}" height="{side}" fill="{_colour(number)}"/>'
        cells.append(f"<g>{box}{label}<title>[{at}]: {told}</title></g>")
    return (
        f'<g font-size="9" text-anchor="middle">{"".join(cells)}</g>',
        columns * side,
        len(elements) // columns * side,
    )


def _svg(content: str, width: int, height: int) -> str:
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    edges = "<style>rect { stroke: #fff; stroke-width: .5 }</style>"
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">{edges}{content}</svg>'


def _caption(panel: Panel) -> str:
    return escape(panel.caption + ("; coloured by bank" if "offset" in panel.layout.in_dims else ""))


def svg(panels: Sequence[Panel], by: str, bits: int) -> str:
    parts, x, tallest = [], 0, 0
    for panel in panels:
        cells, width, height = _grid(panel, by, bits)
        caption = f'<text y="12" font-size="11">{_caption(panel)}</text>'
        parts.append(f'<g transform="translate({x})">{caption}<g transform="translate(0 20)">{cells}</g></g>')
        x, tallest = x + max(width, 6 * len(_caption(panel))) + 24, max(tallest, height + 20)
    return f"{pages.MARKER}\n{_svg(''.join(parts), x, tallest)}\n"


def drawing(panel: Panel, bits: int) -> dict[str, Any]:
    """What `pages/layout.js` draws a picture from."""
    shape = list(panel.layout.out_dims.values())
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    bases = {
        name: [sum(map(operator.mul, each, strides)) for each in group] for name, group in panel.layout.bases.items()
    }
    return {"caption": panel.caption, "shape": shape, "bases": bases, "padding": panel.padding, "bits": bits}


def page(title: str, sections: Sequence[tuple[Section, int]], by: str) -> str:
    """Each section comes with the width of its elements in bits. The browser draws the pictures, from their bases."""
    numbers: dict[str, int] = {}
    body = []
    for section, bits in sections:
        for panel in section.panels:
            _require_drawable(panel.layout)
        drawn = [numbers.setdefault(json.dumps(drawing(panel, bits)), len(numbers)) for panel in section.panels]
        text = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in section.paragraphs)
        row = f'<div class="row" data-drawings="{drawn}"></div>' if drawn else ""
        body.append(f"<section><h2>{escape(section.title)}</h2>{text}{row}</section>")
    data = {"by": by, "drawings": list(map(json.loads, numbers))}
    return pages.page(title, "\n".join(body), "layout.css", "layout.js", "layouts_page.js", data=data)
