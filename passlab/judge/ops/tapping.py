"""Lowers TTGIR with taps in it: inline assembly through which the emulator shows and replaces values."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from passlab.emulator.taps import packed, unpacked
from passlab.ir import edits
from passlab.ir.printer import to_text
from passlab.ir.tree import Op, Value, functions, users
from passlab.ir.types import bit_width, is_float, is_integer, shaped, tile_of
from passlab.judge.device.emulator import EmulatorRunner
from passlab.model.cell import Cell
from passlab.model.compiled import Binary
from passlab.model.emulation import Site
from passlab.model.jobs import CompileJob, Replayed, ReplayJob
from passlab.model.launch import Call, Parameter
from passlab.reference.numbers import Array
from passlab.session.session import Session

_OPS_FILE = "passlab.ops"  # The source file that lowered IR claims, in which each op has a line of its own.
_WRITES_SHARED = ("local_alloc", "local_store", "async_copy_global_to_local", "async_tma_copy_global_to_local")
_READS_SHARED = ("local_load", "warp_group_dot", "dot_async", "dot", "async_tma_copy_local_to_global")


class Tap(NamedTuple):
    """On a result of the op, or on the shared memory that it writes or reads."""

    op: Op
    value: Value

    @property
    def is_of_memory(self) -> bool:
        return is_shared(self.value)

    @property
    def is_of_an_input(self) -> bool:
        return self.is_of_memory and _short_name(self.op) in _READS_SHARED


def is_shared(value: Value) -> bool:
    return "memdesc" in (shaped(value.type).container or "")


def _short_name(op: Op) -> str:
    return op.name.partition(".")[2]


def _is_in_registers(value: Value) -> bool:
    kind = shaped(value.type)
    is_plain = is_float(kind.element) or is_integer(kind.element) or (kind.is_pointer and not tile_of(kind.element))
    return is_plain and kind.element != "index" and not is_shared(value)


def taps_for(module: Op) -> list[Tap]:
    """Control flow only passes values on, and the body of a reduction is part of its op."""
    used = users(module)
    folds = (op for op in module.walk() if op.regions and op.name in ("tt.reduce", "tt.scan", "tt.map_elementwise"))
    inner = {each for fold in folds for each in fold.walk() if each is not fold}
    taps = []
    for op in (op for function in functions(module) for op in edits.statements(function) if op not in inner):
        if _short_name(op) in (*_WRITES_SHARED, *_READS_SHARED) and op.operands:
            tiles = [each for each in (*op.operands, *op.results) if is_shared(each)]
            taps += [Tap(op, each) for each in (tiles[-1:] if _short_name(op) in _WRITES_SHARED else tiles)]
        if not op.name.startswith("scf.") and "dot_wait" not in op.name:
            taps += [Tap(op, each) for each in op.results if each in used and _is_in_registers(each)]
    return list(dict.fromkeys(taps))


def _assembly(text: str, constraints: str, operands: list[Value], result: str) -> Op:
    properties = {"asm_string": f'"{text}"', "constraints": f'"{constraints}"', "packed_element": "1 : i32"}
    return Op.make("tt.elementwise_inline_asm", operands, [result], pure="false", **properties)


def _tap_op(number: int, value: Value) -> Op:
    if is_shared(value):
        return _assembly(f"passlab.tap.shared $0, {number};", "=r", [], "i32")
    bits = max(bit_width(shaped(value.type).element), 16)
    letter = {16: "h", 32: "r", 64: "l"}[bits]
    return _assembly(f"passlab.tap.b{bits} $0, $1, {number};", f"={letter},{letter}", [value], value.type)


def _with_taps(module: Op, taps: Sequence[Tap], fed: Tap | None) -> Op:
    """Only the tap that is fed lies in the flow of data, since the compiler knows less of a tap's result."""
    copy = module.clone()
    twins = dict(zip(module.walk(), copy.walk()))
    for line, op in enumerate(twins.values(), 1):
        op.loc = f'"{_OPS_FILE}":{line}:1'
    values = {
        ours: theirs
        for op, twin in twins.items()
        for ours, theirs in zip((*op.operands, *op.results), (*twin.operands, *twin.results))
    }
    before: dict[Op, list[Op]] = {op: [] for op in twins.values()}
    after: dict[Op, list[Op]] = {op: [] for op in twins.values()}
    made = {tap: _tap_op(number, values[tap.value]) for number, tap in enumerate(taps)}
    for tap, op in made.items():
        op.loc = twins[tap.op].loc
        (before if tap.is_of_an_input else after)[twins[tap.op]].append(op)
    if fed and not fed.is_of_memory:
        edits.replace_uses(copy, {values[fed.value]: made[fed].results[0]})
    for block in list(copy.walk_blocks()):
        block.ops = [each for op in block.ops for each in (*before[op], op, *after[op])]
    return copy


@dataclass(frozen=True)
class Tapped:
    """A module as it was lowered."""

    session: Session
    cell: Cell
    module: Op
    taps: Sequence[Tap]
    binary: Binary

    def registers(self) -> dict[Tap, int]:
        """How many each tap reads in a thread: the lowering writes its assembly once for each."""
        ptx = self.session.lab.blobs.text(self.binary.ptx)
        runs = itertools.groupby(re.findall(r"passlab\.tap\.\w+ [^;]*, (\d+);", ptx))
        return dict(reversed([(self.taps[int(number)], len(list(run))) for number, run in runs]))

    def run(
        self, parameters: tuple[Parameter, ...], call: Call, programs: Sequence[int], feeds: Mapping[Tap, Array] | None
    ) -> Replayed:
        """With no `feeds`, the taps are off, and hazards are looked for."""
        lab = self.session.lab
        numbered = {self.taps.index(tap): each for tap, each in (feeds or {}).items()}
        job = ReplayJob(
            self.binary,
            self.cell.arch,
            parameters,
            call,
            repeats=1,
            hang_seconds=lab.limits.hang_seconds,
            programs=tuple(programs),
            feeds=None if feeds is None else lab.blobs.put(packed(numbered)),
        )
        return EmulatorRunner.of(lab).run(job)

    def seen_in(self, run: Replayed) -> dict[Tap, Array]:
        blob = run.emulation and run.emulation.tapped
        seen = unpacked(self.session.lab.blobs.get(blob)) if blob else {}
        return {self.taps[number]: each for number, each in seen.items()}

    def op_at(self, site: Site) -> Op | None:
        place = site.location
        return list(self.module.walk())[place.line - 1] if place and place.file.endswith(_OPS_FILE) else None


def lower(
    session: Session, cell: Cell, like: Binary, module: Op, taps: Sequence[Tap], fed: Tap | None = None
) -> Tapped | None:
    """`module` is a final TTGIR, so its patches are in it. None if the release does not compile it."""
    text = session.lab.blobs.put(to_text(_with_taps(module, taps, fed)))
    options = {**session.job(cell).options, "enable_fp_fusion": like.fuses}
    job = CompileJob(cell.arch, ir=text, first_stage="llir", last_stage="ptx", options=options)
    compiled = session.compile(dataclasses.replace(job, environment=session.environment))
    if compiled.cause or compiled.binary is None:
        return None
    binary = dataclasses.replace(like, ptx=compiled.binary.ptx, shared=max(compiled.binary.shared, like.shared))
    return Tapped(session, cell, module, taps, binary)
