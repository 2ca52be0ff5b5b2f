"""What `passlab layout prove` has found, as text and as JSON."""

from __future__ import annotations

import collections
import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from passlab.generate.lowerings.cases import layouts_of, shape_of
from passlab.layout import Encoding, Linear
from passlab.layout.tiling import times
from passlab.model.notes import NeverConfirmed
from passlab.model.proof import PROVED, TESTED, UNDECIDED, ExaminedCase, JudgedCase, LayoutCase, LayoutOp, Proof
from passlab.model.signature import normalise
from passlab.model.status import Depth, Status
from passlab.model.target import is_confirmed
from passlab.report.campaign import clock, failure_heading
from passlab.report.json_report import dumps
from passlab.report.wording.notes import note_words
from passlab.report.words import counted, first_line, listing, printable

_COLUMNS = {
    "proved": (PROVED,),
    "tested": (TESTED,),
    "wrong": (Status.WRONG_RESULT.value, Status.GPU_FAULT.value),
    "crashed": (Status.COMPILER_FAILURE.value,),
    "rejected": (Status.REJECTED.value, Status.OUT_OF_RESOURCES.value),
    "undecided": (UNDECIDED,),
}
_MOST_REASONS, _REASON_WIDTH = 5, 140
_MEANINGS = (
    "proved: each bit arrives where it must. tested: right on the values and orders of warps that were tried.",
    "The PTX is run on the emulator, so ptxas is not checked.",
)


def _counts(fates: Mapping[str, int]) -> dict[str, int]:
    return {column: sum(fates.get(each, 0) for each in members) for column, members in _COLUMNS.items()}


def progress_line(seconds: float, fates: Mapping[str, int]) -> str:
    cases, counts = sum(fates.values()), _counts(fates)
    failing = f"{counts['wrong']} wrong, {counts['crashed']} crashed"
    return f"{clock(seconds)}  {cases} cases ({60 * cases / max(seconds, 1):.0f} a minute), {failing}"


def case_lines(case: LayoutCase) -> list[str]:
    details = {
        f"to {times(case.second_shape)}": case.op is LayoutOp.RESHAPE,
        f"by {times(case.second_shape)}": case.op in (LayoutOp.GATHER, LayoutOp.DOT),
        f"in the order {list(case.order)}": case.op is LayoutOp.TRANS,
        f"along axis {case.axis}": case.op in (LayoutOp.GATHER, LayoutOp.REDUCE, LayoutOp.SCAN),
        f"by {case.combine and case.combine.value}": case.combine is not None,
        "in reverse": case.reverse,
    }
    what = " ".join([f"{case.op.value} of {times(case.shape)}x{case.element}", *filter(details.get, details)])
    cluster = f", {case.ctas} blocks" * (case.ctas > 1)
    layouts = (f"  {role}: {each}{_blocks(each, shape_of(case, role))}" for role, each in layouts_of(case).items())
    return [f"{what}; {case.arch}, {counted(case.warps, 'warp')}{cluster}", *layouts]


def _blocks(layout: Encoding, shape: tuple[int, ...]) -> str:
    """A linear layout's own name has them."""
    bases = () if isinstance(layout, Linear) else layout.to_linear(shape).bases["block"]
    return "; block " + " ".join(f"({','.join(map(str, each))})" for each in bases) if bases else ""


def _table(cases: Sequence[JudgedCase]) -> list[str]:
    rows = [["op", "cases", *_COLUMNS]]
    for op in LayoutOp:
        if fates := collections.Counter(each.fate for each in cases if each.case.op is op):
            rows.append([op.value, str(fates.total()), *(str(each or ".") for each in _counts(fates).values())])
    return [f"  {name:<15}" + "".join(f"{cell:>10}" for cell in cells) for name, *cells in rows]


def _bug_lines(proof: Proof, bug: ExaminedCase) -> list[str]:
    assert bug.smallest and bug.folder
    smallest, alike = bug.smallest, list(proof.like.values()).count(bug.folder)
    facts = [f"{counted(alike, 'case')} like it", *[f"fails on {listing(bug.fails_on)}"] * bool(bug.fails_on)]
    heading = failure_heading(smallest.status, smallest.guilty, smallest.message)
    lines = [heading, *case_lines(smallest.case), "; ".join(facts), *bug.picture]
    return ["", os.path.join(proof.folder, bug.folder), *(f"  {line}" for line in lines)]


def _unreported_lines(proof: Proof) -> list[str]:
    groups: dict[object, list[JudgedCase]] = {}
    for each in (each for each in proof.cases if each.status.is_bug and each.number not in proof.like):
        groups.setdefault((each.case.op, each.signature), []).append(each)
    lines = [
        f"  {len(group)} of {first.case.op.value}, such as case {first.number}: "
        + failure_heading(first.status, first.guilty, first.message)
        for group in groups.values()
        for first in group[:1]
    ]
    return ["", "Failing cases that no report explains:", *lines] if lines else []


def _unjudged_lines(proof: Proof) -> list[str]:
    """The commonest reasons, each by its first case."""
    reasons: dict[tuple[str, str], list[JudgedCase]] = {}
    for each in (each for each in proof.cases if each.fate in (UNDECIDED, *_COLUMNS["rejected"])):
        reasons.setdefault((each.fate, normalise(first_line(each.message))[:_REASON_WIDTH]), []).append(each)
    commonest = sorted(reasons.values(), key=lambda group: (group[0].fate != UNDECIDED, -len(group)))[:_MOST_REASONS]
    lines = [
        f"  {len(group)} {first.fate}, such as case {first.number}: {first_line(first.message)[:_REASON_WIDTH]}"
        for group in commonest
        for first in group[:1]
    ]
    return ["", "Not judged:", *lines, *["  and others"] * (len(reasons) > _MOST_REASONS)] if lines else []


def text(proof: Proof) -> str:
    plan, bugs = proof.plan, [each for each in proof.examined if each.folder]
    earlier = f", {proof.resumed} of them in earlier runs" if proof.resumed else ""
    enumerated = sum(each.is_enumerated for each in proof.cases)
    families = f", and {enumerated} are of the small families' {proof.small_families}"
    lines = [
        f"{counted(len(proof.cases), 'case')} for {listing(plan.archs)} in {clock(proof.seconds)}{earlier}.",
        f"{len(proof.cases) - enumerated} were drawn from seed {plan.seed}{families * bool(proof.small_families)}.",
    ]
    for release in plan.releases:
        lines += ["", f"Triton {release}", *_table([each for each in proof.cases if each.release == release])]
    lines += ["", *_MEANINGS]
    if unconfirmed := tuple(arch for arch in plan.archs if not is_confirmed(arch)):
        lines.append(f"Note: {note_words(NeverConfirmed(unconfirmed))}.")
    lines += [line for bug in bugs for line in _bug_lines(proof, bug)]
    lines += [*_unreported_lines(proof), *_unjudged_lines(proof), "", f"{counted(len(bugs), 'report')} written."]
    lines.append(
        f"To print case N as IR: {shlex.join(['passlab', 'layout', 'prove', '-o', proof.folder, '--show', 'N'])}"
    )
    if proof.interrupted:
        lines.append("Interrupted; the same command resumes.")
    return printable("\n".join(lines)) + "\n"


def _case_json(judged: JudgedCase) -> dict[str, Any]:
    case, is_right = judged.case, judged.fate in (PROVED, TESTED)
    return {
        "case": judged.number,
        "op": case.op.value,
        "triton": judged.release.version,
        "python": judged.release.python,
        "arch": str(case.arch),
        "num_warps": case.warps,
        "num_ctas": case.ctas,
        "status": judged.status.value,
        "verified": True if is_right else False if judged.status is Status.WRONG_RESULT else None,
        "proved": judged.fate == PROVED,
        "checked_through": Depth.PTX.value if is_right or judged.status.shows_in_running else None,
        "pass": judged.guilty,
        "message": judged.message,
        "enumerated": judged.is_enumerated,
        "description": case_lines(case)[0],
        "element": case.element,
        "shape": case.shape,
        "layouts": case.layouts,
    }


def as_json(proof: Proof) -> str:
    return dumps(
        {
            "results": [_case_json(each) | {"report": proof.like.get(each.number)} for each in proof.cases],
            "bugs": [
                {"folder": bug.folder, **_case_json(bug.smallest), "fails_on": bug.fails_on, "picture": bug.picture}
                for bug in proof.examined
                if bug.folder and bug.smallest
            ],
            "folder": proof.folder,
            "seconds": proof.seconds,
            "resumed": proof.resumed,
            "small_families": proof.small_families,
            "interrupted": proof.interrupted,
        }
    )
