"""What `passlab check` leaves undecided."""

from __future__ import annotations

import dataclasses

from passlab.model import questions
from passlab.model.findings import Undecided
from passlab.model.problems import Quoted
from passlab.model.questions import HeadroomStop, OpenQuestion, Unknown, Unread, Unsearched, Untracked, WhyOpen
from passlab.report.wording.problems import problem_words
from passlab.report.wording.stops import stop_words
from passlab.report.words import at_line, first_line

_UNTRACKED = {
    Untracked.FLOAT: "floating-point data",
    Untracked.BLOCK_ARGUMENT: "the result of a block argument",
    Untracked.WHILE_CONDITION: "a while loop's condition",
    Untracked.LOOP_CARRIED: "a value that a loop carries",
    Untracked.LOOP_IRREGULAR: "a value that a loop changes irregularly",
    Untracked.LOOP_VARYING_STEPS: "a value that a loop changes by varying steps",
    Untracked.REDUCTION: "a reduction",
    Untracked.SUM: "a sum",
    Untracked.OTHER_POINTER: "memory reached through another pointer",
}
_UNREAD = {
    Unread.WRITTEN_BY_A_KERNEL: "the values of {}, which a kernel writes",
    Unread.NOT_KEPT: "the values of {}, which are too many to keep or not integers",
    Unread.AS_ANOTHER_TYPE: "{}, read as another type",
}
_UNSEARCHED = {
    Unsearched.NOT_IN_FULL: "it was not searched in full",
    Unsearched.SOLVER_GAVE_UP: "the solver gave up",
    Unsearched.POINT_NOT_CONFIRMED: "the solver's point was not confirmed",
    Unsearched.NEVER_CALLED: "it is compiled, but never called",
}


def as_undecided(question: OpenQuestion) -> Undecided:
    return Undecided(question.rule, question.kernel, question.location, question.expression, why_open(question.why))


def why_open(why: WhyOpen) -> str:
    match why:
        case Unsearched():
            return _UNSEARCHED[why]
        case Quoted(text):
            return text
        case questions.DependsOn(unknowns):
            return f"it depends on {' and '.join(map(_unknown, unknowns))}"
        case questions.OpNotModelled(op):
            return f"{op} is not modelled"
        case questions.NotAccepted(release, problem):
            return f"Triton {release} does not accept it: {problem_words(problem) if problem else ''}"
        case questions.LaunchesUnseen():
            return f"{early_stop_words(why)}, so later launches were not seen"


def early_stop_words(unseen: questions.LaunchesUnseen) -> str:
    """A bad autotune key is left out, since it is a finding of its own."""
    cause = "its own check" if unseen.stop.by_check else stop_words(dataclasses.replace(unseen.stop, bad_key=None))
    return f"on {unseen.arch} the script stopped{at_line(unseen.stop.location)} with {cause}"


def headroom_stop_words(stop: HeadroomStop) -> str:
    advice = "; if the size must be a multiple of something, give that as its step" if stop.bisecting else ""
    return f"at {stop.size}, {first_line(stop.cause) or 'no larger value is tried'}{advice}"


def _unknown(unknown: Unknown) -> str:
    match unknown:
        case Untracked():
            return _UNTRACKED[unknown]
        case questions.ResultOf(op):
            return f"the result of {op}"
        case questions.UnknownArgument(name):
            return f"the argument {name}"
        case questions.TensorValues(tensor, unread):
            return _UNREAD[unread].format(tensor)
