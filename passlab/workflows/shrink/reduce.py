"""`passlab reduce` and `passlab report`: find each distinct bug, shrink it, and write its files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from passlab.model.capture import Gap
from passlab.model.errors import PasslabError
from passlab.model.files import OutputFolder
from passlab.model.notes import Note, PartialCapture
from passlab.model.outcome import Result, Sweep
from passlab.model.reduction import ShrunkBug
from passlab.model.signature import Signature
from passlab.report import issue
from passlab.report.wording.problems import message_of
from passlab.session.axes import Axes
from passlab.session.session import Subject
from passlab.toolchain.lab import Lab
from passlab.workflows.repro import find_failures
from passlab.workflows.shrink.evidence import gather
from passlab.workflows.shrink.keep_case import keep_case
from passlab.workflows.shrink.reducer import FILES, reduce


@dataclass(frozen=True)
class ShrinkOptions:
    folder: Path
    seconds: float  # For each bug.
    verify: bool = False
    report: bool = False
    suite: Path | None = None  # The lit suite that cases are added to.

    @property
    def files(self) -> tuple[str, ...]:
        return (*FILES, "issue.md") if self.report else FILES


class Shrinker:
    """What it has done stays on record, however `run` ends."""

    def __init__(self, subject: Subject, axes: Axes, options: ShrinkOptions) -> None:
        OutputFolder(options.folder).claim(*options.files)
        if Path(subject.path).resolve() in [(options.folder / name).resolve() for name in options.files]:
            raise PasslabError(f"-o {options.folder} would replace the input, {subject.path}")
        if options.suite and not options.suite.is_dir():
            raise PasslabError(f"--add-case: {options.suite} is not a folder")
        self.subject, self.axes, self.options = subject, axes, options
        self.notes: list[Note] = []
        self.folders: list[OutputFolder] = []
        self.bugs: list[ShrunkBug] = []

    def run(self, lab: Lab) -> None:
        sweep = find_failures(lab, self.subject, self.axes, self.options.verify)
        failures = _distinct_bugs(sweep, may_verify=self.subject.can_run and not self.options.verify)
        self.notes = [note for note in sweep.notes if isinstance(note, PartialCapture | Gap)]
        self.folders = _folders_for(failures, self.options.folder)
        for failure, folder in zip(failures, self.folders):
            self._shrink(lab, failure, folder)

    def _shrink(self, lab: Lab, failure: Result, folder: OutputFolder) -> None:
        options = self.options
        folder.claim(*options.files)
        bug = ShrunkBug(reduce(lab, self.subject, failure, folder, options.seconds), folder.path)
        if options.report:
            bug.evidence = gather(lab, self.subject, bug.reduction)
            folder.write("issue.md", issue.issue(bug.evidence))
        self.bugs.append(bug)
        if options.suite and bug.reduction.ir_shows_the_failure:
            bug.lit_case = keep_case(lab, bug.reduction, options.suite)

    def cases_on_disk(self) -> list[list[Path]]:
        """For each bug."""
        return [[each.path / name for name in FILES if (each.path / name).exists()] for each in self.folders]


def _distinct_bugs(sweep: Sweep, may_verify: bool) -> list[Result]:
    """For each signature, the cell on the newest release that shows it."""
    found: dict[Signature, Result] = {}
    for result in (each for each in sweep.results if each.is_compiler_bug):
        earlier = found.setdefault(result.signature, result)
        if result.cell.release.order > earlier.cell.release.order:
            found[result.signature] = result
    if not found and (
        wrong := next((each for each in sweep.results if each.status.is_fault and not each.skipped), None)
    ):
        raise PasslabError(f"nothing to reduce: {message_of(wrong)}")
    if not found:
        statuses = ", ".join(sorted({result.status.value for result in sweep.results}))
        hint = "; --verify looks for wrong results" if may_verify else "; --triton all tries other releases"
        raise PasslabError(f"nothing to reduce: no cell fails ({statuses}){hint}")
    return list(found.values())


def _folders_for(failures: Sequence[Result], root: Path) -> list[OutputFolder]:
    """One bug fills the folder itself; several get a folder each."""
    if len(failures) == 1:
        return [OutputFolder(root)]
    names = (
        re.sub(r"[^\w.-]", "-", f"{each.guilty or each.status.value}-{each.cell.release.version}") for each in failures
    )
    return [OutputFolder(root / f"{number}-{name}") for number, name in enumerate(names, 1)]
