"""The notes beside a command's results."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from passlab.model import notes
from passlab.model.capture import InterpreterIgnored, Stop, TooManyCalls
from passlab.model.launch import StandInUsed
from passlab.model.notes import Note, ScriptChecks, Shortfall
from passlab.model.obstacles import LaunchRefused, Obstacle, WorkerEnded
from passlab.model.worded import Worded
from passlab.report.wording.doubts import obstacle_words
from passlab.report.wording.stand_ins import stand_in_words
from passlab.report.wording.stops import frame_lines, stop_words
from passlab.report.words import at_line

_PLAIN = {
    ScriptChecks.PASS_ON_REFERENCE: "the script's own checks pass on the reference's results",
    ScriptChecks.NOT_COMPUTED: (
        "the script's own checks were not run: with no GPU its kernels' outputs are not computed"
    ),
    ScriptChecks.NO_CUDA_TORCH: "torch here is a CPU build, so the script's own checks were not run on the GPU",
    Shortfall.SCRIPT_FAILS_OTHERWISE: (
        "there is no repro.py: written out as a script of its own, the kernel does not fail in the same way"
    ),
    Shortfall.IR_DOES_NOT_FAIL: "there is no repro.mlir: the failure does not come back from IR alone",
    Shortfall.IR_FAILS_ONLY_IN_MEMORY: (
        "repro.mlir fails in the compiler's memory, but did not when it was read back from text"
    ),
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
            return f"launches may be missing or differ from those on a GPU: {stand_in_words(note)}"
        case InterpreterIgnored():
            return "the script asks for Triton's interpreter; its kernels were compiled instead"
        case notes.NoWheel(version):
            return f"Triton {version} was not run: it has no wheel for this Python"
        case notes.NotFetched(version, cause):
            return f"Triton {version} was not run: {cause}"
        case notes.CheckFailsOnReference(where):
            failed = f"the script's own check at {os.path.basename(where)} fails on the reference too"
            return f"{failed}: the kernel (or that check) is wrong, and the compiler is not"
        case notes.PartialCapture():
            return _partial(note)
        case notes.LiveRunCutShort(cause):
            return f"on the GPU, {_cut_short(cause)}"
        case notes.KeyBreaksOnOldReleases(kernels):
            named = _first_and_more(kernels, most=1)
            return f"the autotune key of {named} works here, but would raise IndexError on Triton 3.0 and 3.1"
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
            case notes.PartialCapture(stop=stop) | notes.LiveRunCutShort(cause=Stop() as stop):
                lines += frame_lines(stop.frames)
    return lines


def _first_and_more(names: Sequence[str], most: int) -> str:
    return ", ".join(names) if len(names) <= most else f"{names[0]} and {len(names) - 1} more"


def _partial(note: notes.PartialCapture) -> str:
    where = _first_and_more([f"{each.release} {each.arch}" for each in note.sessions], _MOST_SESSIONS)
    why = stop_words(note.stop) + (", after reading a kernel's outputs" if note.stop.by_check else "")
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
