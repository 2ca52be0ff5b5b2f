"""The addresses for `stmatrix` and `ldmatrix`.

These move 8x8 matrices of 16-bit words. Lane i *holds* words 2(i % 4) and the next of row i // 4, one such pair for
each matrix; but lane i *gives the address* of row i % 8 of matrix i // 8. So the address layout is the layout of
offsets with its bases regrouped: the three lane bits that pick a row move down, and the two register bits that pick a
matrix follow them. That holds for every warp shape, because warps and other registers are not touched.
"""

from __future__ import annotations

from collections.abc import Sequence

from passlab.layout.cost import offsets
from passlab.layout.encodings import Mma
from passlab.layout.linear import LayoutError, LinearLayout, log2
from passlab.layout.tiling import shape_per_block


def stmatrix_addresses(
    registers: LinearLayout, shared: LinearLayout, element_bits: int = 16, transposed: bool = False
) -> LinearLayout:
    """Maps (register, lane, warp) to the offset that a lane passes.

    The first register bases run along the 16-byte row at that offset; the others count instructions. With fewer than
    four matrices to move, the last lane bases are zero.
    """
    if element_bits not in ((16,) if transposed else (8, 16, 32)):
        raise LayoutError(
            f"the {'transposed ' * transposed}matrix instructions cannot move {element_bits}-bit elements"
        )
    where = offsets(registers, shared)
    own, lanes, warps = (where.flat_bases(name) for name in ("register", "lane", "warp"))
    row = [1 << bit for bit in range(log2(128 // element_bits))]
    packed = log2(32 // element_bits)
    holds_row, picks_row = (own[:packed] + lanes[:2], lanes[2:])[:: -1 if transposed else 1]
    others = [*picks_row, *own[packed:], *warps]
    if holds_row != row or len(picks_row) != 3 or any(basis % (2 * row[-1]) for basis in others):
        raise LayoutError(
            f"a matrix row needs offsets {row} and all others to be multiples of {2 * row[-1]}; "
            f"these layouts give {holds_row} and {others}"
        )
    bases = {
        "register": row + own[packed + 2 :],
        "lane": [*picks_row, *own[packed : packed + 2], 0, 0][:5],
        "warp": warps,
    }
    vectors = {name: [[basis] for basis in group] for name, group in bases.items()}
    return LinearLayout.from_bases(vectors, ["offset"], list(where.out_dims.values()), require_surjective=False)


ldmatrix_addresses = stmatrix_addresses  # Loading is addressed in the same way.


def legacy_stmatrix_addresses(mma: Mma, shape: Sequence[int], swizzle_bytes: int) -> LinearLayout:
    """What Triton 3.2 builds for 16-bit elements. It raises where 3.2 aborts, and is wrong where 3.2 is.

    3.2 describes one chunk, a swizzle wide and 16 rows tall, and multiplies it by the warps as if each column of warps
    had a chunk to itself. It then reshapes that to the instruction's width, which has the same number of points only
    for one column of warps and an instruction at least a chunk wide. Where the tile has further rows, they are taken
    after the further chunks, though in memory they come before.
    """
    columns, width = swizzle_bytes // 2, mma.instr_shape[1]
    phases = [8 * (row * swizzle_bytes // 128 % (swizzle_bytes // 16)) for row in (1, 2, 4)]
    chunk = {
        "register": [(column, 0) for column in (1, 2, 4, 16, 32) if column < columns],
        "lane": [*zip(phases, (1, 2, 4)), (0, 8), (8, 0)],
    }
    layout = LinearLayout.from_bases(chunk, ["column", "row"])
    layout *= LinearLayout.identity_1d(mma.warps_per_cta[0], "warp", "row")
    layout *= LinearLayout.identity_1d(mma.warps_per_cta[1], "warp", "column")
    rows = layout.out_dims["row"]
    layout = layout.flatten_outs() * LinearLayout.identity_1d(max(width // columns, 1), "register", "column")
    layout = layout.reshape_outs({"column": width, "row": rows})
    height, breadth = shape_per_block(shape, mma.cga)
    layout *= LinearLayout.identity_1d(max(breadth // width, 1), "register", "column")
    layout *= LinearLayout.identity_1d(max(height // rows, 1), "register", "row")
    fitted = {
        name: [[column % breadth + breadth * (row % height)] for column, row in group]
        for name, group in layout.bases.items()
    }
    return LinearLayout.from_bases(fitted, ["offset"], [height * breadth], require_surjective=False)
