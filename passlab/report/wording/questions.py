"""What `passlab check` leaves undecided."""

from __future__ import annotations

import dataclasses

from passlab.model import questions
from passlab.model.findings import Undecided
from passlab.model.problems import GridTooLarge, HostPointer, NoAllocator, Quoted
from passlab.model.questions import HeadroomStop, OpenQuestion, Unknown, Unread, Unsearched, Untracked, WhyOpen
from passlab.report.wording.notes import note_words
from passlab.report.wording.problems import problem_words
from passlab.report.wording.stand_ins import stand_in_words
from passlab.report.wording.stops import stop_words
from passlab.report.words import at_line, first_line

_UNTRACKED = {
    Untracked.FLOAT: "a floating-point value",
    Untracked.WHILE_CONDITION: "a while loop's condition",
    Untracked.LOOP_CARRIED: "a value that a loop carries",
    Untracked.LOOP_IRREGULAR: "a value that a loop changes irregularly",
    Untracked.LOOP_VARYING_STEPS: "a value that a loop changes by varying steps",
    Untracked.REDUCTION: "a reduction",
    Untracked.LOOP_END: "the result of a loop that may run on",
    Untracked.RANDOM: "a random number",
    Untracked.MASKED_LANE: "what a masked-off lane reads",
    Untracked.OTHER_POINTER: "memory reached through another pointer",
}
_UNREAD = {
    Unread.WRITTEN_BY_A_KERNEL: "the values of {}, which a kernel may write",
    Unread.WRITTEN_AFTER_A_WRAP: "the values of {}, which a kernel may write, perhaps after a wrap",
    Unread.NOT_KEPT: "the values of {}, which are too many to keep or not integers",
    Unread.AS_ANOTHER_TYPE: "{}, read as another type",
    Unread.MADE_UP: "the values of {}, which were not computed",
    Unread.NEVER_WRITTEN: "the values of {}, some of which are as torch.empty left them",
    Unread.OUTSIDE: "what lies outside {}",
}
_UNSEARCHED = {
    Unsearched.NOT_IN_FULL: "it was not searched in full",
    Unsearched.SOLVER_GAVE_UP: "the solver gave up",
    Unsearched.POINT_NOT_CONFIRMED: "it may overflow, but evaluation did not confirm the solver's point",
    Unsearched.NEVER_CALLED: "it is compiled, but never called",
    Unsearched.OUT_OF_BUDGET: "it takes more work than passlab gives to one question",
    Unsearched.LOOP_MAY_GO_ON: "its loop may run on past its end, since the counter may wrap or not advance",
}


def as_undecided(question: OpenQuestion) -> Undecided:
    return Undecided(question.rule, question.kernel, question.location, question.expression, why_open(question.why))


def why_open(why: WhyOpen) -> str:
    match why:
        case Unsearched():
            return _UNSEARCHED[why]
        case Quoted(text):
            return text
        case GridTooLarge() | HostPointer() | NoAllocator():
            return problem_words(why)
        case questions.DependsOn(unknowns):
            return f"it depends on {' and '.join(map(_unknown, unknowns))}"
        case questions.OpNotModelled(op):
            return f"{op} is not modelled"
        case questions.WrapMayBeMeant(location, expression):
            return f"`{expression}`{at_line(location)} wraps, but that may be meant, as in unpacking or hashing"
        case questions.NotAccepted(release, problem):
            return f"Triton {release} does not accept it: {problem_words(problem) if problem else ''}"
        case questions.LaunchesUnseen():
            return f"{early_stop_words(why)}, so later launches were not seen"
        case questions.LaunchesMissed(gap):
            return note_words(gap)
        case questions.CallsLeftOut(left_out, calls):
            return f"{left_out} of its {calls} calls were not analysed: they take more work than one launch is given"
        case questions.AfterStandIn(used, would_break):
            outcome = "; with that value it would be a finding" if would_break else ""
            return f"{stand_in_words(used)}, so on a GPU this call may differ{outcome}"


def early_stop_words(unseen: questions.LaunchesUnseen) -> str:
    """A bad autotune key is left out, since it is a finding of its own."""
    cause = "its own check" if unseen.stop.by_check else stop_words(dataclasses.replace(unseen.stop, bad_key=None))
    return f"on {unseen.arch} the script stopped{at_line(unseen.stop.location)} with {cause}"


def option_words(passed: questions.OptionPassedOn) -> str:
    return f"the argument {passed.name} of {passed.kernel} was changed too, but not its grid or other arguments"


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
