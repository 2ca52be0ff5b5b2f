"""The JSON that outside scripts read. Fields may be added, never changed or removed; see docs/commands.md."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from passlab.layout import conversion, shared_access
from passlab.layout.survey import Movement, Side
from passlab.model.codec import decode
from passlab.model.files import claim
from passlab.model.launch import Location
from passlab.model.metrics import relocated
from passlab.model.migration import stored_depth, stored_symptom
from passlab.model.outcome import RecordedFailure, Result, Sweep
from passlab.model.remedy import Remedy
from passlab.model.status import Depth, Status
from passlab.model.worded import Symptom
from passlab.report.records import CellReport, cell_report, repro_report
from passlab.report.wording.changes import advice_for
from passlab.report.wording.costs import cost_words
from passlab.report.words import short_path

SCHEMA = 1
# How every command's output begins. Other programs' files have a `schema` too.
_HEAD = re.compile(rb'\{\n  "schema": \d+,\n  "(results|findings|layouts|programs)": ')


def dumps(content: dict[str, Any]) -> str:
    return json.dumps({"schema": SCHEMA, **content}, indent=2) + "\n"


def claim_json(path: Path) -> None:
    claim(path, _is_ours)


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return _HEAD.match(file.read(100)) is not None


def location_json(location: Location | None) -> dict[str, Any] | None:
    return {"file": short_path(location.file), "line": location.line} if location else None


def _shortened(location: Location | None) -> Location | None:
    return location and Location(short_path(location.file), location.line)


def result_json(row: CellReport) -> dict[str, Any]:
    fields = {name.removesuffix("_"): value for name, value in dataclasses.asdict(row).items()}
    if row.hazard:
        for access, written in zip(row.hazard.accesses, fields["hazard"]["accesses"]):
            written["location"] = location_json(access.location)
    if row.metrics:
        fields["metrics"] = dataclasses.asdict(relocated(row.metrics, _shortened))
    return {**fields, "location": location_json(row.location)}


def read_failure(row: dict[str, Any]) -> RecordedFailure:
    """From a row that any release wrote. Raises ValueError, KeyError or TypeError where it is no such row."""
    status, guilty, message = Status(row["status"]), decode(str | None, row["pass"]), decode(str | None, row["message"])
    symptom = stored_symptom(status, message, decode(Symptom | None, row.get("symptom")))
    stated = Depth(row["checked_through"]) if row.get("checked_through") else None
    is_stated = "checked_through" in row
    depth = stated if is_stated else stored_depth(status, bool(row.get("ran")), row.get("verified"), None)
    return RecordedFailure(status, guilty, message, symptom, depth)


def sweep_json(sweep: Sweep, remedies: Sequence[Remedy] | None = None) -> str:
    report = repro_report(sweep)
    return dumps(
        {
            "results": [result_json(row) for row in report.results],
            "partial": report.partial,
            "interrupted": report.interrupted,
            "gpu": report.gpu,
            "notes": report.notes,
            **({} if remedies is None else {"fixes": [_remedy_json(each) for each in remedies]}),
        }
    )


def _remedy_json(remedy: Remedy) -> dict[str, Any]:
    first = result_json(cell_report(remedy.failures[0]))
    return {
        **{name: first[name] for name in ("kernel", "triton", "status", "pass", "message")},
        "archs": sorted({str(each.cell.arch) for each in remedy.failures}),
        "ways": [
            {
                **advice_for(each.change)._asdict(),
                "verified": each.verified,
                "checked_through": each.checked_through and each.checked_through.value,
                "same_release": each.same_release,
            }
            for each in remedy.workarounds
        ],
        "did_not_help": [advice_for(change).description for change in remedy.did_not_help],
    }


def _side_json(side: Side) -> dict[str, Any]:
    return {"name": side.name, "bases": side.layout.bases if side.layout else None}


def layouts_json(sides: Sequence[Side], bits: int) -> str:
    content: dict[str, Any] = {"layouts": [_side_json(side) for side in sides]}
    layouts = sorted((side.layout for side in sides if side.layout), key=lambda each: "offset" in each.in_dims)
    if len(layouts) == 2 and "offset" in layouts[1].in_dims:
        content |= {"cost": "shared memory", "access": dataclasses.asdict(shared_access(layouts[0], layouts[1], bits))}
    elif len(layouts) == 2:
        found = conversion(layouts[0], layouts[1], bits)
        content |= {"cost": found.cost.value, "moves": found.moves, "swizzle": found.swizzle and found.swizzle.bases}
        content |= {
            name: each and dataclasses.asdict(each) for name, each in (("store", found.store), ("load", found.load))
        }
    return dumps(content)


def movements_json(cells: Sequence[tuple[Result, Sequence[Movement]]]) -> str:
    def movement(each: Movement) -> dict[str, Any]:
        sides = {"from": _side_json(each.source), "to": _side_json(each.destination)}
        what = {"op": each.op, "location": location_json(each.location), "tensor": each.tensor}
        return {**what, **sides, "cost": cost_words(each.cost), "conflict_ways": each.ways}

    return dumps(
        {
            "results": [
                {**result_json(cell_report(result)), "movements": list(map(movement, found))} for result, found in cells
            ]
        }
    )
