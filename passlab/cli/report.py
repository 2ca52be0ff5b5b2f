from __future__ import annotations

import shlex

from passlab.cli import reduce
from passlab.model.files import OutputFolder
from passlab.model.reduction import Reduction
from passlab.report import issue
from passlab.session.subject import Subject
from passlab.toolchain.lab import Lab
from passlab.workflows.shrink.evidence import gather
from passlab.workflows.shrink.reduce import FILES


def main(arguments: list[str]) -> int:
    return reduce.run(reduce.read("report", arguments), (*FILES, "issue.md"), write_issue)


def write_issue(lab: Lab, subject: Subject, reduction: Reduction, folder: OutputFolder) -> list[str]:
    evidence = gather(lab, subject, reduction)
    path = folder.write("issue.md", issue.issue(evidence))
    if fixed := issue.fixed_in(evidence):
        return [f"  {path}: fixed in {fixed}: upgrade"]
    command = ["gh", "issue", "create", "--repo", "triton-lang/triton", "--title", issue.title(evidence)]
    return [
        f"  {path}: read it, search upstream for duplicates, then:",
        f"    {shlex.join([*command, '--body-file', str(path)])}",
    ]
