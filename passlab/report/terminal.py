"""A sweep as text: a matrix, each distinct failure once, and what to run next."""

from __future__ import annotations

import collections
import shlex
import string
from collections.abc import Sequence
from typing import NamedTuple

from passlab.model.cell import Cell, Release
from passlab.model.defects import Trigger
from passlab.model.files import line_of
from passlab.model.notes import BundleWritten
from passlab.model.outcome import Result, Sweep
from passlab.model.problems import FrontEndsDisagree, KnownMiscompile, ScriptStopped
from passlab.model.status import Depth, Status
from passlab.report import meaning
from passlab.report.explanation import explain
from passlab.report.matrix import Paint, matrix
from passlab.report.meaning import FailureGroup
from passlab.report.recovered_map import op_lines
from passlab.report.wording.defects import defect_words
from passlab.report.wording.notes import note_lines
from passlab.report.wording.problems import message_of
from passlab.report.wording.reasons import reason_words
from passlab.report.wording.stops import frame_lines
from passlab.report.words import counted, place, printable, release_ranges, short_path, subject_words

_COLOURS = {"bad": "1;31", "good": "32", "open": "33", "dim": "2", "bold": "1"}
_MOST_SIZES = 4  # Of the cells in a group that are too large.


def colour(text: str, style: str) -> str:
    return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m"


def plain(text: str, style: str) -> str:
    return text


class AskedFor(NamedTuple):
    """The flags of the command, for those that it suggests next."""

    cells: tuple[str, ...] = ()
    policy: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    is_a_bundle: bool = False  # It is what was run.


def render(sweep: Sweep, paint: Paint = plain, asked: AskedFor = AskedFor()) -> str:
    groups = meaning.groups(sweep.results)
    letters = [_letter(index, group) for index, group in enumerate(groups)]
    marks = {id(result): letter for letter, group in zip(letters, groups) for result in group.results}
    if sweep.generated:
        blocks = [[f"{marks[id(each)]}  {_seed(each)}" for each in sweep.results if id(each) in marks]]
    else:
        blocks = [matrix(kernel, sweep, marks, paint) for kernel in _kernels(sweep.results)]
    blocks += [_failure(letter, group, sweep.results, paint) for letter, group in zip(letters, groups)]
    notes = map(printable, note_lines(sweep.notes))
    blocks.append([*notes, *_patching(sweep, asked), *_running(sweep), _totals(sweep)])
    faults = [(letter, group) for letter, group in zip(letters, groups) if group.first.status.is_fault]
    if sweep.generated:
        advice = "To write the reports, run this with --json ran.json, then the campaign's command with --ran ran.json."
        blocks.append([advice] if faults else [])
    else:
        blocks.append([line for letter, group in faults for line in _conclusion(letter, group, sweep, paint)])
        blocks.append(_next_steps(sweep, [group for _, group in faults if _is_fault(group)], asked))
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _letter(index: int, group: FailureGroup) -> str:
    letter = string.ascii_uppercase[index % 26] + (str(index // 26) if index >= 26 else "")
    return letter if _is_fault(group) else letter.lower()


def _is_fault(group: FailureGroup) -> bool:
    return any(result.is_fault for result in group.results)


def _seed(result: Result) -> str:
    return printable((result.cell.launch and result.cell.launch.config) or "")


def _kernels(results: Sequence[Result]) -> list[str | None]:
    return list(dict.fromkeys(result.cell.kernel for result in results))


def _failure(letter: str, group: FailureGroup, everything: Sequence[Result], paint: Paint) -> list[str]:
    first = group.first
    head = first.status.value + (f" in {first.guilty or first.step}" if first.guilty or first.step else "")
    if first.status is Status.REJECTED:
        releases = release_ranges(meaning.releases_of(group.results), meaning.releases_of(everything))
        head = f"rejected by {releases}"
    head += f" ({first.ending})" if first.ending and first.ending.startswith("SIG") else ""
    lines = (message_of(first) or "").splitlines()[:6]
    if first.status is Status.OUT_OF_RESOURCES:
        lines = _sizes(group)
    if isinstance(first.message, ScriptStopped):
        lines += frame_lines(first.message.stop.frames[:-1])  # The last is its location.
    if location := next((result.location for result in group.results if result.location), None):
        source = line_of(location.file, location.line)
        lines.append(f"at {place(location)}" + (f": {source}" if source else ""))
    if why := explain(first):
        lines.append(f"why: {why}")
    if op := next((result.op for result in group.results if result.op), None):
        lines += op_lines(op)
    if first.confirmed is False:
        lines.append("not confirmed: run alone on its saved input, the pass does not fail this way")
    if first.saved_ir:
        confirmed = first.confirmed and first.guilty != "ptxas"
        lines.append(("the pass fails alone on" if confirmed else "its input is") + f" {short_path(first.saved_ir)}")
    if first.saved_output:
        lines.append(f"its output is {short_path(first.saved_output)}")
    if first.error and first.error.picture:
        lines += [
            "where the wrong elements lie (# most, + some, . none):",
            *(f"  {row}" for row in first.error.picture),
        ]
    style = "bad" if _is_fault(group) else "dim"
    return [paint(f"{letter}  {head}", style), *("   " + printable(line) for line in lines)]


def _sizes(group: FailureGroup) -> list[str]:
    """Cells that are too large form one group, though each has a size of its own."""
    cells: dict[str, Cell] = {}
    for result in group.results:
        cells.setdefault(message_of(result) or "", result.cell)
    if len(cells) == 1:
        return list(cells)
    lines = [f"{(cell.launch and cell.launch.config) or cell}: {size}" for size, cell in cells.items()]
    more = len(lines) - _MOST_SIZES
    return [*lines[:_MOST_SIZES], *([f"and {counted(more, 'other size')}"] if more > 0 else [])]


def _patching(sweep: Sweep, asked: AskedFor) -> list[str]:
    lines = []
    diagnoses = [[each for each in result.diagnoses if each.mended] for result in sweep.results]
    mended = collections.Counter(name for found in diagnoses for name in {each.patch for each in found})
    lines += [f"The {name} patch changed {counted(count, 'cell')}." for name, count in mended.items()]
    if "--patch" in asked.policy and not mended:
        lines.append("No patch changed any cell.")
    for each in (each for found in diagnoses for each in found if isinstance(each.reason, Trigger)):
        lines.append(f"  {f'{place(each.location)}: ' if each.location else ''}{defect_words(each.reason)}")
    if any(isinstance(each.message, KnownMiscompile) for each in sweep.results):
        lines.append("--patch repairs the known miscompile.")
    return [printable(line) for line in dict.fromkeys(lines)]


def _running(sweep: Sweep) -> list[str]:
    if not any(result.binary for result in sweep.results):
        return []
    if not sweep.gpu and not any(map(meaning.judging_was_tried, sweep.results)):
        return ["Binaries were not run on a GPU, so wrong results and GPU faults would not show; --verify finds most."]
    legend = "In the matrix, `pass` was verified on the GPU, and `verified` only as far as its reason says."
    lines = [legend if sweep.gpu else "Binaries were not run on a GPU."]
    for arch in sorted({result.cell.arch for result in sweep.results if result.ran}):
        through_ptx = any(result.route == "ptx" for result in sweep.results if result.cell.arch == arch)
        how = "through their PTX, assembled by the driver," if through_ptx else "natively"
        lines.append(f"{arch} cells ran {how} on {sweep.gpu}.")
    reasons = collections.Counter(
        (each.verified, f"{reason_words(each.reason)}{f' at {place(each.location)}' if each.location else ''}")
        for each in sweep.results
        if each.status is Status.OK
    )
    for (verified, reason), count in reasons.items():
        lines.append(printable(f"{counted(count, 'cell')} {'verified' if verified else 'not verified'}: {reason}."))
    return lines


def _totals(sweep: Sweep) -> str:
    counts = collections.Counter(result.status for result in sweep.results)
    verified = sum(result.status is Status.OK and bool(result.verified) for result in sweep.results)
    skipped = sum(result.skipped for result in sweep.results)
    details = {
        Status.OK: f" ({verified} verified, {counts[Status.OK] - verified} not)" if sweep.judged else "",
        Status.OUT_OF_RESOURCES: f" ({skipped} skipped by the autotuner)" if skipped else "",
    }
    parts = (f"{count} {status.value}{details.get(status, '')}" for status, count in counts.items())
    totals = f"{counted(len(sweep.results), 'cell')}: {', '.join(parts)}"
    return f"Interrupted. So far, {totals.rstrip(': ')}." if sweep.interrupted else f"{totals}."


def _conclusion(letter: str, group: FailureGroup, sweep: Sweep, paint: Paint) -> list[str]:
    first = group.first
    sentence = printable(f"{first.cell.kernel} {meaning.where_it_fails(group, sweep.results)}.")
    lines = [f"{paint(letter, 'bad' if _is_fault(group) else 'dim')}: {sentence}"]
    if isinstance(first.message, FrontEndsDisagree) and not first.message.rival_is_right:
        lines.append("   Not all of them need be wrong. A check of the output in the script would tell which are.")
    elif first.kernel_is_wrong and first.hazard and first.hazard.is_race_of_one_store:
        lines.append("   This is no compiler bug: one store gives an element several values. A mask can leave one.")
    elif first.kernel_is_wrong and first.hazard and first.hazard.is_race_within_a_block:
        lines.append("   This is no compiler bug: Triton orders no accesses to a tensor. tl.debug_barrier() does.")
    elif first.kernel_is_wrong and not first.is_compiler_bug:
        lines.append("   No pass is to blame: as the front end reads it, the kernel or its launch is wrong.")
    elif first.ran and not first.guilty and meaning.fails_everywhere(group, sweep.results):
        lines.append("   Every cell that ran fails, so the kernel or its launch may be at fault, and not the compiler.")
    if first.status is Status.OUT_OF_RESOURCES:
        lines.append("   This is no compiler bug: " + (_SMALLER if _is_fault(group) else _SKIPPED))
    return lines


_SKIPPED = "the autotuner skips such configs."
_SMALLER = "use smaller blocks, or fewer stages or warps."


def release_flags(*releases: Release) -> list[str]:
    return ["--triton", ",".join(each.python or each.version for each in releases)]


def _cell_flags(cell: Cell) -> list[str]:
    """`--warps` would replace what every autotune config says, so it is left out where the config has that value."""
    launch = cell.launch
    by_config = launch and launch.config and cell.num_warps == launch.num_warps
    warps = [] if by_config else ["--warps", str(cell.num_warps)]
    stages = ["--stages", str(cell.num_stages)] if launch and cell.num_stages != launch.num_stages else []
    return ["--arch", str(cell.arch), *warps, *stages]


def command(verb: str, sweep: Sweep, *flags: str) -> str:
    arguments = ["--", *sweep.arguments] if sweep.arguments else []
    return printable(shlex.join(["passlab", verb, *subject_words(sweep.subject), *flags, *arguments]))


def _next_steps(sweep: Sweep, faults: list[FailureGroup], asked: AskedFor) -> list[str]:
    steps = {}
    if worst := next((group.first for group in faults if group.first.is_compiler_bug), None):
        steps = _steps_for_a_bug(sweep, worst, asked)
    is_bundled = asked.is_a_bundle or any(isinstance(note, BundleWritten) for note in sweep.notes)
    if not (faults or sweep.gpu or is_bundled) and any(
        each.binary and not each.cell.arch.is_amd for each in sweep.results
    ):
        archs = dict.fromkeys(str(each.cell.arch) for each in sweep.results if not each.cell.arch.is_amd)
        cells = (",".join(archs) if flag == "--arch" else word for flag, word in zip(("", *asked.cells), asked.cells))
        bundling = command("repro", sweep, *cells, *asked.policy, *asked.limits, "--bundle", "case.bundle")
        steps["take it to a GPU"] = f"{bundling}  # then: passlab run"
    return [f"To {purpose}:\n  {line}" for purpose, line in steps.items()]


def _steps_for_a_bug(sweep: Sweep, bug: Result, asked: AskedFor) -> dict[str, str]:
    steps = {}
    release, cell = release_flags(bug.cell.release), [*_cell_flags(bug.cell), *asked.limits]
    verify = ["--verify"] if bug.status.shows_in_running else []
    if bug.saved_ir and bug.step and bug.step.flag:
        replay = ["passlab", "opt", short_path(bug.saved_ir), *release, bug.step.flag]
        steps["replay the pass alone"] = printable(shlex.join(replay))
    if len(meaning.releases_of(sweep.results)) < 3:
        judged = verify if bug.verified is False or bug.checked_through in (Depth.TTGIR, Depth.PTX) else []
        steps["see which releases fail"] = command("repro", sweep, "--triton", "all", *cell, *asked.policy, *judged)
    if asked.policy:  # The other commands compile as the release does, where this failure may not show.
        return steps
    if isinstance(bug.message, FrontEndsDisagree):  # It shows only beside the other release.
        release = release_flags(bug.cell.release, bug.message.rival)
    steps["find a workaround"] = command("fix", sweep, *release, *cell, *verify)
    if bug.guilty or not (bug.ran or isinstance(bug.message, FrontEndsDisagree)):
        steps["shrink it and write the report"] = command("report", sweep, *release, *cell, *verify, "-o", "report")
    return steps
