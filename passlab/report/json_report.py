"""The JSON that outside scripts read. Fields may be added, never changed or removed; see docs/commands.md."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from passlab.layout import conversion, shared_access
from passlab.layout.survey import Movement, Side
from passlab.model.launch import Location
from passlab.model.outcome import Result, Sweep
from passlab.model.remedy import Remedy
from passlab.report.explanation import explain
from passlab.report.words import short_path

SCHEMA = 1
MARKER = '{\n  "schema":'


def dumps(content: dict[str, Any]) -> str:
    return json.dumps({"schema": SCHEMA, **content}, indent=2) + "\n"


def location_json(location: Location | None) -> dict[str, Any] | None:
    return {"file": short_path(location.file), "line": location.line} if location else None


def result_json(result: Result) -> dict[str, Any]:
    cell, launch = result.cell, result.cell.launch
    return {
        "kernel": cell.kernel,
        "triton": cell.release.version,
        "arch": str(cell.arch),
        "num_warps": cell.num_warps,
        "num_stages": cell.num_stages,
        "status": result.status.value,
        "pass": result.guilty,
        "message": result.message,
        "location": location_json(result.location),
        "ran": result.ran,
        "verified": result.verified,
        "reason": result.reason,
        "route": result.route,
        "python": cell.release.python,
        "num_ctas": launch and launch.num_ctas,
        "constants": launch and launch.constants,
        "config": launch and launch.config,
        "shared_bytes": result.binary and result.binary.shared,
        "stopped_in": result.step and str(result.step),
        "ending": result.ending,
        "confirmed": result.confirmed,
        "ir": result.saved_ir,
        "ir_after": result.saved_output,
        "picture": result.error and list(result.error.picture),
        "patches": sorted({each.patch for each in result.diagnoses if each.mended}),
        "explanation": explain(result),
    }


def sweep_json(sweep: Sweep, remedies: Sequence[Remedy] | None = None) -> str:
    return dumps(
        {
            "results": [result_json(result) for result in sweep.results],
            "partial": sweep.partial,
            "interrupted": sweep.interrupted,
            "gpu": sweep.gpu,
            "notes": list(sweep.notes),
            **({} if remedies is None else {"fixes": [_remedy_json(each) for each in remedies]}),
        }
    )


def _remedy_json(remedy: Remedy) -> dict[str, Any]:
    first = result_json(remedy.failures[0])
    return {
        **{name: first[name] for name in ("kernel", "triton", "status", "pass", "message")},
        "archs": sorted({str(each.cell.arch) for each in remedy.failures}),
        "ways": [{**dataclasses.asdict(way), "same_release": way.same_release} for way in remedy.ways],
        "did_not_help": list(remedy.failed),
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
        return {**what, **sides, "cost": each.cost, "conflict_ways": each.ways}

    return dumps(
        {"results": [{**result_json(result), "movements": list(map(movement, found))} for result, found in cells]}
    )
