"""A call made after the script went on with a value that passlab made up proves nothing, and is guilty of nothing."""

from __future__ import annotations

from passlab.checks.analysis import Analysis
from passlab.model.launch import Launch, StandInUsed
from passlab.model.questions import AfterStandIn, OpenQuestion
from passlab.model.violations import RULE_OF


def after_stand_in(analysis: Analysis, launch: Launch, used: StandInUsed) -> Analysis:
    would_break = AfterStandIn(used, would_break=True)
    questions = [
        OpenQuestion(RULE_OF[type(each.breach)], each.kernel, each.location, each.expression, would_break)
        for each in analysis.violations
    ]
    questions.append(OpenQuestion("int32-overflow", launch.kernel, launch.location, "", AfterStandIn(used)))
    return Analysis(undecided=questions, accesses=[(spot, "undecided") for spot, _ in analysis.accesses])
