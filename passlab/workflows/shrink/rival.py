"""Judges a cell beside the release whose front end its failure disagreed with. Alone, such a cell always passes."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable

from passlab.judge.front_ends import disagreements
from passlab.judge.ladder import judge_counterpart
from passlab.model.outcome import Result
from passlab.model.problems import FrontEndsDisagree
from passlab.model.reasons import Unjudged
from passlab.model.status import Status
from passlab.session.references import References
from passlab.session.session import Session
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import toolchain_for

Opener = Callable[[Host], contextlib.AbstractContextManager[Session]]


def beside_rival(lab: Lab, failure: Result, result: Result, open_on: Opener) -> Result:
    """For any other kind of failure, `result` stands. To agree with a rival that may be wrong is not to pass."""
    problem, cell = failure.message, result.cell
    if not isinstance(problem, FrontEndsDisagree) or result.status is not Status.OK or cell.launch is None:
        return result
    undecided = dataclasses.replace(result, verified=None, checked_through=None, reason=Unjudged.NOTHING_CHECKS)
    if cell.release != problem.rival:
        host = lab.host(toolchain_for(problem.rival))
        theirs = judge_counterpart(host, cell.arch, open_on(host), cell)
        launch = theirs.cell.launch
        if not (launch and launch.identity == cell.launch.identity and theirs.clears(failure)):
            return undecided
        same_place = dataclasses.replace(launch, location=cell.launch.location)  # Each session has its own file.
        theirs = dataclasses.replace(theirs, cell=dataclasses.replace(theirs.cell, launch=same_place))
        vouched_for = [theirs.cell.key] if problem.rival_is_right else []
        changed = disagreements(References.of(lab), [result, theirs], vouched_for)
        if wrong := next((each for each in changed if each.cell.release == cell.release), None):
            return wrong
    return result if problem.rival_is_right else undecided
