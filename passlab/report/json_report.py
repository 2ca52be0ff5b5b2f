"""The JSON that outside scripts read. Fields may be added, never changed or removed; see docs/commands.md."""

from __future__ import annotations

import json
from typing import Any

from passlab.model.launch import Location
from passlab.model.outcome import Result, Sweep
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
        "arch": f"sm_{cell.arch}",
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
    }


def sweep_json(sweep: Sweep) -> str:
    return dumps(
        {
            "results": [result_json(result) for result in sweep.results],
            "partial": sweep.partial,
            "interrupted": sweep.interrupted,
            "gpu": sweep.gpu,
            "notes": list(sweep.notes),
        }
    )
