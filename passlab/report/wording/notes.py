"""The notes beside a command's results."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from passlab.model import capture, notes
from passlab.model.capture import (
    FailedTest,
    InterpreterIgnored,
    LaunchesElsewhere,
    Stop,
    ThreadFailed,
    TooManyCalls,
    Unseen,
)
from passlab.model.cell import Cell
from passlab.model.launch import StandInUsed
from passlab.model.notes import CheckOutcome, Note, ScriptChecks, Shortfall
from passlab.model.obstacles import LaunchRefused, Obstacle, WorkerEnded
from passlab.model.worded import Worded
from passlab.report.wording.obstacles import obstacle_words
from passlab.report.wording.stand_ins import stand_in_words
from passlab.report.wording.stops import frame_lines, stop_words
from passlab.report.words import at_line, listing

_FLAGS = {"target": "--arch", "num_warps": "--warps", "num_stages": "--stages"}
_WHAT_MAY_DIFFER = "the release may be another (--triton all tries each), or it may take the script"
_SAME_TTGIR = "every release is given the TTGIR that one made, which does not tell whether the kernel fails there"
_PLAIN = {
    Shortfall.SAME_TTGIR_FOR_ALL: _SAME_TTGIR,
    ScriptChecks.NOT_COMPUTED: (
        "the script's own checks were not run where they read outputs or figures that, with no GPU, are not computed"
    ),
    ScriptChecks.NO_CUDA_TORCH: "torch here is a CPU build, so the script's own checks were not run on the GPU",
    Shortfall.SCRIPT_FAILS_OTHERWISE: (
        "there is no repro.py: written out as a script of its own, the kernel does not fail in the same way"
    ),
    Shortfall.IR_DOES_NOT_FAIL: "there is no repro.mlir: the failure does not come back from IR alone",
    Shortfall.IR_CANNOT_BE_RUN: (
        "repro.mlir is not shrunk, and makes no lit case: with inputs that a CALL line can state, "
        "the emulator does not show this failure with this culprit"
    ),
    Shortfall.WRITTEN_FOR_EACH_RELEASE: (
        "no Python kernel was sought that leads to this IR, which `passlab layout prove` wrote, "
        "and spelled anew for each release; the files beside repro.mlir have the other spellings"
    ),
    Shortfall.ASSERTS_ITS_COPIES: (
        "no user's assertion failed: the `tt.assert` is passlab's, and shows the wrong values that no store does"
    ),
    Shortfall.FAILS_ON_OTHER_VALUES: (
        "it failed on the values that `passlab layout prove` gives it, and not with the call in its comments"
    ),
    Shortfall.IR_FAILS_ONLY_IN_MEMORY: (
        "repro.mlir fails in the compiler's memory, but did not when it was read back from text"
    ),
}
_CHECKS = {
    CheckOutcome.PASS: "the script's own assertions pass on the reference's results",
    CheckOutcome.PASS_WITH_FIRST_CONFIGS: (
        "the script's own assertions pass on the reference's results for each autotuner's first config that fits; "
        "only a GPU runs them with the others"
    ),
    CheckOutcome.COMPARISON_IS_FALSE: "the script's comparison at {} is false on the reference's results",
    CheckOutcome.PASSES_ON_UNWRITTEN: (
        "the script's own check at {} is undecided: it passes, but depends on part of a torch.empty tensor that "
        "nothing wrote, which is zero here and may be anything on a GPU"
    ),
    CheckOutcome.FAILS: (
        "the script's own check at {} fails on the reference too, before any pass: "
        "the kernel is wrong, or that check, or the front end"
    ),
    CheckOutcome.FAILS_UNDECIDED: (
        "the script's own check at {} is undecided: it fails on the reference's results, "
        "and passlab cannot tell whether a GPU, which rounds otherwise, would pass it"
    ),
}
_UNSEEN = {
    Unseen.FORKED_CHILD: "a process that the script forked launches kernels, and those are not seen",
    Unseen.OTHER_PROGRAM: "the script starts a Python{} without passlab's PYTHONPATH, so its launches are not seen",
    Unseen.DAEMON_THREAD: "a daemon thread was still running{} when the script ended",
    Unseen.EXIT_HANDLER: "the exit handler that the script registers{} is not run",
    Unseen.KILLED_CHILD: "a child of the script launched kernels, and was killed before it could hand them over",
    Unseen.RUNNING_CHILD: "the process that the script starts{} was still running when the script ended",
}
_MOST_SESSIONS = 4


def note_words(note: Note) -> str:
    match note:
        case Worded(text):
            return text
        case ScriptChecks() | Shortfall():
            return _PLAIN[note]
        case TooManyCalls(kernel, recorded):
            return f"only the first {recorded} different calls of {kernel} were recorded"
        case StandInUsed():
            return f"the capture is partial: {stand_in_words(note)}, so on a GPU its later launches may differ"
        case LaunchesElsewhere(unseen, location):
            return f"the capture is partial: {_UNSEEN[unseen].format(at_line(location))}"
        case FailedTest(stop):
            return f"the capture is partial: a test stopped{at_line(stop.location)} with {stop_words(stop)}"
        case ThreadFailed(stop):
            return f"the capture is partial: a thread stopped{at_line(stop.location)} with {stop_words(stop)}"
        case capture.ChildFailed(stop):
            return f"the capture is partial: a child process stopped{at_line(stop.location)} with {stop_words(stop)}"
        case capture.RanEagerly(stop, place):
            cause = f"an error of passlab's or of torch's: {stop_words(stop)[:200]}"
            return f"the capture is partial: a graph of torch.compile ran eagerly{at_line(place)}, after {cause}"
        case capture.ChildExited(ending, place):
            return f"the capture is partial: the process that the script starts{at_line(place)} ended with {ending}"
        case InterpreterIgnored():
            return "the script asks for Triton's interpreter; its kernels were compiled instead"
        case capture.IrCutOff(line):
            return f"the capture is partial: IR that is cut off at line {line} was left out"
        case capture.ModulesLeftOut(kept):
            return f"the capture is partial: only the last {kept} different modules were taken"
        case capture.ForeignIr(target):
            return f"the capture is partial: IR for {target} was left out; passlab compiles only for NVIDIA and AMD"
        case capture.CompiledLeftOut(count):
            return f"only the compiles that did not end were taken, and not the other {count}; name one's folder for it"
        case capture.PipelineUnused(line):
            return f"the pipeline at line {line} is cut off, or is another module's, so the release's own passes ran"
        case capture.OptionsAssumed(kernel, names):
            flags = listing(_FLAGS[name] for name in names if name in _FLAGS)
            unless = f", unless {flags} say" if flags else ""
            doubt = "; a failure on another target than the real one may be no bug" * ("target" in names)
            return f"nothing records the {listing(names)} of {kernel}; defaults stand in{unless}{doubt}"
        case capture.LoggedFailure(kernel, text):
            if text is None:
                return f"no cell of {kernel} fails, though its compile in the cache never ended; {_WHAT_MAY_DIFFER}"
            return f"no cell of {kernel} fails as in the log, which says: {text[:200]}; {_WHAT_MAY_DIFFER}"
        case capture.LoggedWithoutIr(line, text):
            return f"line {line} of the log has an error with no IR, which no cell shows: {text[:200]}"
        case capture.GivenTtgir():
            return f"TTGIR is compiled as it is, so its stages play no part; and {_SAME_TTGIR}"
        case capture.ReproducerLeftOut():
            return "the file also holds a reproducer in IR, which was not compiled; for that, save it as a .log file"
        case notes.NoWheel(version):
            return f"Triton {version} was not run: it has no wheel for this Python"
        case notes.NotFetched(version, cause):
            return f"Triton {version} was not run: {cause}"
        case notes.ChecksOnReference(outcome, where, sessions):
            on = f"on {_sessions(sessions)}, " if sessions else ""
            return on + _CHECKS[outcome].format(os.path.basename(where or ""))
        case notes.NoUsableGpu(cause):
            return f"this machine's GPU cannot be used: {cause}"
        case notes.PartialCapture():
            return _partial(note)
        case notes.LiveRunCutShort(cause):
            return f"on the GPU, {_cut_short(cause)}"
        case notes.KeyBreaksOnOldReleases(kernels):
            named = _first_and_more(kernels, most=1)
            return f"the autotune key of {named} works here, but would raise IndexError on Triton 3.0 and 3.1"
        case notes.ConfigNotChecked(kernel, config, arch):
            return f"{kernel} with {config} has findings that do not count: it is too large for {arch}, so is skipped"
        case notes.NotLinked(releases):
            return f"on {listing(releases)}, compiling for AMD stopped after amdgcn, since linking takes ROCm's ld.lld"
        case notes.NeverConfirmed(archs):
            return f"no hardware has confirmed passlab's verdicts on results for {listing(map(str, archs))}"
        case notes.BundleWritten(path):
            return f"wrote {path}; on a machine with a GPU, run it with `passlab run`"
        case notes.NothingToBundle():
            return "no bundle was written: no cell has a binary"
        case notes.CallsNotBundled(kernel, most):
            return f"the bundle cannot run some calls of {kernel}: their inputs are over {most >> 20} MB, or too many"
        case notes.CannotWriteScript(error):
            return f"there is no repro.py: {error}"
        case notes.ShortTimeLimit(seconds):
            return f"only the program before reduction was given {seconds:g} s"
        case notes.NotReduced(error):
            why = f"it met an {error}" if error else "that needs a GPU, and `passlab report found.py --verify`"
            return f"the case was not reduced, nor tried on other releases: {why}"


def note_lines(shown: Iterable[Note]) -> list[str]:
    """For the terminal. Under a script's error come its last frames."""
    lines = []
    for note in shown:
        lines.append(f"Note: {note_words(note)}.")
        match note:
            case capture.ChildFailed(stop):
                lines += frame_lines(stop.frames)
            case notes.PartialCapture(stop=stop) | ThreadFailed(stop) | notes.LiveRunCutShort(cause=Stop() as stop):
                lines += frame_lines(stop.frames)
    return lines


def _first_and_more(names: Sequence[str], most: int) -> str:
    return ", ".join(names) if len(names) <= most else f"{names[0]} and {len(names) - 1} more"


def _sessions(sessions: Sequence[Cell]) -> str:
    return _first_and_more([f"{each.release} {each.arch}" for each in sessions], _MOST_SESSIONS)


def _partial(note: notes.PartialCapture) -> str:
    where = _sessions(note.sessions)
    why = stop_words(note.stop) + (", after reading a kernel's outputs or a time" if note.stop.by_check else "")
    return f"the capture is partial ({where}): the script stopped{at_line(note.stop.location)} with {why}"


def _cut_short(cause: Stop | Obstacle) -> str:
    match cause:
        case Stop():
            return f"the script stopped{at_line(cause.location)}: {stop_words(cause)}"
        case WorkerEnded(ending):
            return f"the script ended with {ending}"
        case LaunchRefused(error):
            return f"CUDA refused a launch: {error}"
        case _:
            return obstacle_words(cause)
