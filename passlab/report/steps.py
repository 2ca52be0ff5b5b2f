"""What each step of a compile changed, and that as a list for the terminal."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from passlab.ir.changes import is_alias, kept_lines
from passlab.ir.listing import Listing, written_types
from passlab.model.cell import Cell
from passlab.model.jobs import ASSEMBLY_STAGES
from passlab.model.passes import Pipeline, Stage
from passlab.model.status import Status
from passlab.report.launch_names import name_among
from passlab.report.wording.notes import note_lines
from passlab.report.wording.problems import message_of
from passlab.report.words import counted, first_line, listing, place, printable

_MOST_OPS, _MOST_CELLS = 4, 12


@dataclass(frozen=True)
class Effect:
    stage: Stage
    listing: Listing | None  # None for what is no MLIR.
    kept: dict[int, int] | None  # As `kept_lines` gives. None where there is no MLIR before it.
    words: str  # Empty if it changed nothing.


def effects(pipeline: Pipeline) -> Iterator[Effect]:
    before, earlier_text = None, ""
    for stage in pipeline.stages:
        if stage.step.name is None and stage.step.stage in ("llir", *ASSEMBLY_STAGES):
            yield Effect(stage, None, None, counted(stage.text.count("\n"), "line"))
            continue
        after = before if before and stage.text == earlier_text else Listing(stage.text)
        if before is None:
            yield Effect(stage, after, None, counted(sum(bool(line.op) for line in after.lines), "op"))
        elif after is before or after.text == before.text:
            yield Effect(stage, after, None, "")
        else:
            kept = kept_lines(before, after)
            yield Effect(stage, after, kept, _change_words(before, after, kept))
        before, earlier_text = after, stage.text


def _change_words(before: Listing, after: Listing, kept: dict[int, int]) -> str:
    counts = collections.Counter(line.op for line in after.lines if line.op)
    counts.subtract(line.op for line in before.lines if line.op)
    gravest = sorted(
        (op for op in counts if counts[op]),
        key=lambda op: (not op.startswith(("ttg", "ttng", "amdg")), -abs(counts[op])),
    )
    words = [f"{counts[op]:+} {op}" for op in gravest[:_MOST_OPS]]
    words += [f"and {counted(len(gravest) - _MOST_OPS, 'other kind')} of op"] * (len(gravest) > _MOST_OPS)
    if new := _layouts(after) - _layouts(before):
        words.append(counted(len(new), "new layout"))
    changed = sum(position not in kept and not is_alias(line) for position, line in enumerate(after.lines))
    return ", ".join(words) or (f"{counted(changed, 'line')} changed or moved" if changed else "only names changed")


def _layouts(ir: Listing) -> set[str]:
    written = {each for line in ir.lines if "#" in line.text for each in written_types(line.text)}
    return {layout for each in written if (layout := ir.shaped(each).layout)}


def title(pipeline: Pipeline) -> str:
    return name_among(pipeline.result.cell, pipeline.cells)


def outcome_lines(pipeline: Pipeline) -> list[str]:
    result = pipeline.result
    metrics = result.metrics
    lines = []
    if result.status is not Status.OK:
        where = f" at {place(result.location)}" if result.location else ""
        lines.append(f"{result.status.value}{where}: {first_line(message_of(result))}")
    if metrics:
        usage = [] if metrics.registers is None else [f"{metrics.registers} registers", f"{metrics.spills} spills"]
        lines.append(
            ", ".join(
                [*usage, f"{metrics.shared_bytes:,} bytes of shared memory", counted(metrics.barriers, "barrier")]
            )
        )
    return lines


def text(pipeline: Pipeline, found: list[Effect]) -> str:
    result, lines = pipeline.result, [title(pipeline)]
    width = max((len(str(each.stage.step)) for each in found), default=0)
    for has_changed, run in itertools.groupby(enumerate(found), lambda each: bool(each[1].words)):
        if has_changed:
            lines += [f"  {number:>3}  {each.stage.step!s:<{width}}  {each.words}" for number, each in run]
        else:
            lines.append(f"{'':7}no change: {', '.join(str(each.stage.step) for _, each in run)}")
    if result.step:
        ending = "STILL RUNNING" if result.status is Status.TIMEOUT else "FAILS"
        lines.append(f"  {len(found):>3}  {result.step!s:<{width}}  {ending}")
    lines += ["", *outcome_lines(pipeline), *note_lines(pipeline.notes), *other_cells(pipeline)]
    return printable("\n".join(lines)) + "\n"


def cell_lines(cells: Sequence[Cell]) -> list[str]:
    return [f"  {number:>3}  {name_among(cell, cells)}" for number, cell in enumerate(cells, 1)]


def other_cells(pipeline: Pipeline) -> list[str]:
    cells = pipeline.cells
    if len(cells) == 1:
        return []
    head = f"This is cell {cells.index(pipeline.result.cell) + 1} of {len(cells)}; --cell N chooses another"
    if len(cells) <= _MOST_CELLS:
        return [f"{head}:", *cell_lines(cells)]
    return [f"{head}, and --list numbers them. The kernels: {listing(dict.fromkeys(each.kernel for each in cells))}."]
