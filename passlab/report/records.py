"""The records that `passlab.repro` returns, and that its JSON is made from. They are public; see docs/python.md."""

from __future__ import annotations

from dataclasses import dataclass

from passlab.model.emulation import Hazard
from passlab.model.guilty_op import RecoveredMap
from passlab.model.launch import Location
from passlab.model.metrics import Metrics
from passlab.model.outcome import Result, Sweep
from passlab.model.worded import Symptom
from passlab.report.explanation import explain
from passlab.report.recovered_map import picture_lines
from passlab.report.wording.notes import note_words
from passlab.report.wording.problems import message_of
from passlab.report.wording.reasons import reason_words


@dataclass(frozen=True, kw_only=True)
class AccessReport:
    instruction: str
    ptx_line: int
    location: Location | None
    block: tuple[int, ...]
    thread: int


@dataclass(frozen=True, kw_only=True)
class HazardReport:
    kind: str
    memory: str
    argument: str | None
    offset: int | None
    accesses: tuple[AccessReport, ...]  # In the order in which they ran. A read of unwritten memory has only one.


@dataclass(frozen=True, kw_only=True)
class MapReport:
    """Bases, from each place of an op's result to the element of its source that is there."""

    promised: dict[str, tuple[tuple[int, ...], ...]]
    real: dict[str, tuple[tuple[int, ...], ...]] | None  # None where the map is not linear.
    picture: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class CellReport:
    """One row of `results`. Its fields are those of the JSON, with `pass` spelled `pass_`."""

    kernel: str | None
    triton: str
    arch: str
    num_warps: int | None
    num_stages: int | None
    status: str
    pass_: str | None
    message: str | None
    location: Location | None
    ran: bool
    verified: bool | None
    reason: str
    route: str | None
    python: str | None
    num_ctas: int | None
    constants: dict[str, str] | None
    config: str | None
    shared_bytes: int | None
    stopped_in: str | None
    ending: str | None
    confirmed: bool | None
    ir: str | None
    ir_after: str | None
    picture: tuple[str, ...] | None
    patches: tuple[str, ...]
    explanation: str | None
    checked_through: str | None
    symptom: Symptom | None
    kernel_is_wrong: bool = False
    skipped: bool = False
    hazard: HazardReport | None = None
    op: str | None = None
    op_map: MapReport | None = None
    metrics: Metrics | None = None


@dataclass(frozen=True, kw_only=True)
class ReproReport:
    results: tuple[CellReport, ...]
    partial: bool
    interrupted: bool
    gpu: str | None
    notes: tuple[str, ...]
    exit_status: int  # The command's. It is not in the JSON.


def cell_report(result: Result) -> CellReport:
    cell, launch = result.cell, result.cell.launch
    return CellReport(
        kernel=cell.kernel,
        triton=cell.release.version,
        arch=str(cell.arch),
        num_warps=cell.num_warps,
        num_stages=cell.num_stages,
        status=result.status.value,
        pass_=result.guilty,
        message=message_of(result),
        location=result.location,
        ran=result.ran,
        verified=result.verified,
        reason=reason_words(result.reason),
        route=result.route,
        python=cell.release.python,
        num_ctas=launch.num_ctas if launch else None,
        constants=launch.constants if launch else None,
        config=launch.config if launch else None,
        shared_bytes=result.binary.shared if result.binary else None,
        stopped_in=str(result.step) if result.step else None,
        ending=result.ending,
        confirmed=result.confirmed,
        ir=result.saved_ir,
        ir_after=result.saved_output,
        picture=result.error.picture if result.error else None,
        patches=tuple(sorted({each.patch for each in result.diagnoses if each.mended})),
        explanation=explain(result),
        checked_through=result.checked_through.value if result.checked_through else None,
        symptom=result.symptom,
        kernel_is_wrong=result.kernel_is_wrong,
        skipped=result.skipped,
        hazard=_hazard_report(result.hazard) if result.hazard else None,
        op=result.op.name if result.op else None,
        op_map=_map_report(result.op.moves) if result.op and result.op.moves else None,
        metrics=result.metrics,
    )


def _map_report(moves: RecoveredMap) -> MapReport:
    return MapReport(promised=moves.promised, real=moves.real, picture=tuple(picture_lines(moves.window)))


def _hazard_report(hazard: Hazard) -> HazardReport:
    place = hazard.place
    return HazardReport(
        kind=hazard.kind.value,
        memory=place.memory if place else "registers",
        argument=place.name if place else None,
        offset=place.offset if place else None,
        accesses=tuple(AccessReport(**vars(site)) for site in (hazard.first, hazard.second) if site),
    )


def repro_report(sweep: Sweep) -> ReproReport:
    return ReproReport(
        results=tuple(map(cell_report, sweep.results)),
        partial=sweep.partial,
        interrupted=sweep.interrupted,
        gpu=sweep.gpu,
        notes=tuple(map(note_words, sweep.notes)),
        exit_status=sweep.exit_status,
    )
