"""`passlab layout` on a script or a file of IR: the movements in each cell's final TTGIR."""

from __future__ import annotations

import dataclasses

from passlab.ir.parser import parse
from passlab.layout.survey import survey
from passlab.model.notes import PartialCapture
from passlab.report.layout_text import Surveyed
from passlab.session.axes import Axes
from passlab.session.session import Subject
from passlab.toolchain.lab import Lab
from passlab.workflows.emit import emit


def survey_cells(
    lab: Lab, subject: Subject, axes: Axes, kernel: str | None
) -> tuple[list[Surveyed], list[PartialCapture]]:
    emission = emit(lab, subject, axes, "ttgir", kernel, locations=True, generic=True)
    found = []
    for each in emission.cells:
        movements = survey(parse(each.text), each.result.cell.arch) if each.text else []
        placed = (dataclasses.replace(one, location=subject.in_users_terms(one.location)) for one in movements)
        found.append(Surveyed(each.result, tuple(placed)))
    return found, emission.partial
