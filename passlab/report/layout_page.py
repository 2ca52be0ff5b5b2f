"""Layouts as an SVG picture, or a page of such pictures that needs nothing else."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from passlab.layout import LayoutError, LinearLayout, holders
from passlab.layout.amd import Padding
from passlab.layout.tiling import unflatten
from passlab.report.layout_text import coordinates

MARKER = "<!-- Drawn by passlab -->"
MOST_ELEMENTS = 1 << 16
MODES = ("warp", "lane", "register")
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; margin: 0 1.5rem 4rem; color: #1c2024; background: #fff }
h1 { font-size: 1.3rem } h2 { font-size: 1.05rem; margin: 1.8rem 0 .3rem } p { margin: .2rem 0; max-width: 70rem }
form { position: sticky; top: 0; background: #fff; padding: .6rem 0; border-bottom: 1px solid #ccd }
label { margin-right: .8rem } output { margin-left: 1rem; font-family: ui-monospace, monospace }
.row { display: flex; flex-wrap: wrap; gap: 1.5rem; margin-top: .6rem } figure { margin: 0; max-width: 100% }
figcaption { max-width: 28rem; min-height: 3em; font-size: .9rem } .row svg { max-width: 100%; height: auto }
rect.on { stroke: #000; stroke-width: 3 }
"""
_SCRIPT = """
const status = document.querySelector("output");
document.querySelector("form").addEventListener("change", ({ target }) => {
  for (const cell of document.querySelectorAll("g[data-warp]")) {
    const [number, colour] = cell.dataset[target.value].split(" ");
    cell.firstChild.setAttribute("fill", colour);
    cell.querySelector("text")?.replaceChildren(number);
  }
});
document.addEventListener("mouseover", ({ target }) => {
  const cell = target.closest("g[data-at]");
  if (!cell) return;
  document.querySelectorAll("rect.on").forEach((each) => each.classList.remove("on"));
  const twins = [...cell.closest(".row").querySelectorAll(`g[data-at="${cell.dataset.at}"]`)];
  twins.forEach((each) => each.firstChild.classList.add("on"));
  const owners = twins.map((each) => each.querySelector("title").textContent.split(": ")[1].split("\\n")[0]);
  status.textContent = `[${cell.dataset.at}]  ${owners.join("  |  ")}`;
});
"""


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


def _grid(panel: Panel, by: str, bits: int, switchable: bool) -> tuple[str, int, int]:
    """The cells, and the picture's width and height. Dimensions before the last are stacked as rows."""
    layout = panel.layout
    shape, elements = list(layout.out_dims.values()), holders(layout)
    if len(elements) > MOST_ELEMENTS:
        raise LayoutError(f"{len(elements)} elements are too many to draw; the limit is {MOST_ELEMENTS}")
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
        data = "".join(
            f' data-{mode}="{owners[0][mode]} {_colour(owners[0][mode])}"'
            for mode in MODES
            if switchable and mode in owners[0]
        )
        x, y = index % columns * side, index // columns * side
        label = f'<text x="{x + side // 2}" y="{y + side // 2 + 3}">{number}</text>' if side >= 14 else ""
        box = f'<rect x="{x}" y="{y}" width="{side}" height="{side}" fill="{_colour(number)}"/>'
        cells.append(f'<g data-at="{at}"{data}>{box}{label}<title>[{at}]: {told}</title></g>')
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
        cells, width, height = _grid(panel, by, bits, switchable=False)
        caption = f'<text y="12" font-size="11">{_caption(panel)}</text>'
        parts.append(f'<g transform="translate({x})">{caption}<g transform="translate(0 20)">{cells}</g></g>')
        x, tallest = x + max(width, 6 * len(_caption(panel))) + 24, max(tallest, height + 20)
    return f"{MARKER}\n{_svg(''.join(parts), x, tallest)}\n"


def page(title: str, sections: Sequence[tuple[Section, int]], by: str) -> str:
    """Each section comes with the width of its elements in bits."""
    choices = "".join(
        f'<label><input type="radio" name="by" value="{mode}"{" checked" * (mode == by)}> {mode}</label>'
        for mode in MODES
    )
    body = [
        f"<h1>{escape(title)}</h1>",
        f"<form>Colour by {choices}<output>Point at an element to see who holds it.</output></form>",
    ]
    for section, bits in sections:
        figures = (
            f"<figure><figcaption>{_caption(panel)}</figcaption>{_svg(*_grid(panel, by, bits, True))}</figure>"
            for panel in section.panels
        )
        text = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in section.paragraphs)
        body.append(
            f'<section><h2>{escape(section.title)}</h2>{text}<div class="row">{"".join(figures)}</div></section>'
        )
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
    lines = ["<!DOCTYPE html>", MARKER, f'<html lang="en"><head>{head}<style>{_STYLE}</style></head><body>', *body]
    return "\n".join([*lines, f"<script>{_SCRIPT}</script></body></html>\n"])
