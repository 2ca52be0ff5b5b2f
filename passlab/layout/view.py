"""Who holds each element."""

from __future__ import annotations

from passlab.layout.amd import Padding, padded
from passlab.layout.gf2 import all_sums
from passlab.layout.linear import LayoutError, LinearLayout

MOST_PLACES = 1 << 20


def holders(layout: LinearLayout) -> list[list[int]]:
    """For each element in row-major order, the places that hold it, as indices with the first input varying fastest."""
    flat = layout.transpose_outs(list(layout.out_dims)[::-1]).flatten_outs().flatten_ins()
    (name, places), (_, size) = next(iter(flat.in_dims.items())), next(iter(flat.out_dims.items()))
    if max(places, size) > MOST_PLACES:
        raise LayoutError(f"{max(places, size)} places are too many to list; the limit is {MOST_PLACES}")
    found: list[list[int]] = [[] for _ in range(size)]
    for place, element in enumerate(all_sums(flat.flat_bases(name))):
        found[element].append(place)
    return found


def tensor_view(layout: LinearLayout, padding: Padding = ()) -> str:
    """A line for each row. An element shows as `T<thread>:<register>` for each holder, or as its offset in memory.

    In tensor memory it is `R<row>:<column>`.
    """
    sizes = layout.in_dims
    if "offset" in sizes:
        labels = [str(padded(offset, padding)) for offset in range(sizes["offset"])] * sizes.get("block", 1)
    elif "col" in sizes:
        labels = [f"R{row}:{col}" for col in range(sizes["col"]) for row in range(sizes["row"])] * sizes.get("block", 1)
    else:
        registers = [f":{register}" for register in range(sizes.get("register", 1))]
        threads = [f"T{thread}" for thread in range(sizes.get("lane", 1) * sizes.get("warp", 1))]
        blocks = [f"B{block}:" for block in range(sizes["block"])] if sizes.get("block", 1) > 1 else [""]
        labels = [block + thread + register for block in blocks for thread in threads for register in registers]
    cells = [
        labels[places[0]] if len(places) == 1 else "|".join(labels[each] for each in places)
        for places in holders(layout)
    ]
    width, columns = max(map(len, cells)), list(layout.out_dims.values())[-1]
    cells = [cell.rjust(width) for cell in cells]
    return "\n".join(" ".join(cells[start : start + columns]) for start in range(0, len(cells), columns))
