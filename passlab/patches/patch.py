"""What a patch is, and the edits that patches share."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from passlab.ir import edits
from passlab.ir.tree import Op, Value
from passlab.ir.types import bit_width, shaped
from passlab.layout import Encoding, parse_encoding
from passlab.model.defects import KnownDefect

LOWERING = "lowering"


@dataclass(frozen=True)
class Defect:
    op: Op
    reason: KnownDefect
    silent: bool = False  # The release would compile it, wrongly.


@dataclass(frozen=True)
class Patch:
    name: str
    releases: tuple[tuple[int, int], ...]
    when: str  # LOWERING, for finished TTGIR; or the pass whose invalid output it mends, unless it is a precaution.
    sign: str  # A pattern that IR must match to be worth parsing. It is tried before that pass.
    find: Callable[[Op, tuple[int, ...]], Iterable[Defect]]  # Given the module and the release.
    mend: Callable[[Op, Op], None]  # Given the module and a defect's op.
    # It changes a pass's input. What it finds need not go wrong, so it looks only when asked, and accuses no cell.
    is_precaution: bool = False


def releases(first: tuple[int, int], last: tuple[int, int]) -> tuple[tuple[int, int], ...]:
    return tuple((first[0], minor) for minor in range(first[1], last[1] + 1))


def is_for_nvidia(module: Op) -> bool:
    return any(name.endswith(".target") and "cuda:" in (value or "") for name, value in module.attributes.items())


def made_by(value: Value, name: str) -> Op | None:
    return value.owner if isinstance(value.owner, Op) and value.owner.name == name else None


def encoding_of(value: Value) -> Encoding:
    kind = shaped(value.type)
    return parse_encoding(kind.layout or "", element_bits=bit_width(kind.element))


def convert_operand(module: Op, op: Op, index: int, layout: str) -> None:
    """Converts an operand to `layout` just before `op`."""
    value = op.operands[index]
    dialect = layout[1:].partition(".")[0]
    target = str(dataclasses.replace(shaped(value.type), extras=(layout,)))
    convert = Op.make(f"{dialect}.convert_layout", [value], [target], op.loc)
    edits.insert_before(module, op, convert)
    op.operands[index] = convert.results[0]


def plain_layout(value: Value, warps: int) -> str:
    """A row-major blocked layout for a 2-D tensor, with 16 bytes for each thread where there are enough to go round."""
    kind = shaped(value.type)
    assert kind.layout
    columns = kind.shape[-1]
    run = max(min(128 // max(bit_width(kind.element), 8), columns, kind.size // (32 * warps)), 1)
    lanes = min(columns // run, 32)
    cluster = re.search(r", CTAsPerCGA = .*?CTAOrder = \[.*?\]", kind.layout)
    fields = f"sizePerThread = [1, {run}], threadsPerWarp = [{32 // lanes}, {lanes}], warpsPerCTA = [{warps}, 1]"
    return f"{kind.layout.partition('.')[0]}.blocked<{{{fields}, order = [1, 0]{cluster[0] if cluster else ''}}}>"
