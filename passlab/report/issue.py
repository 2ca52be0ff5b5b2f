"""A report in the shape of Triton's bug form."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterator, Sequence

from passlab.ir.text import read_header
from passlab.model.cell import Cell, Release
from passlab.model.emulation import MachineFault
from passlab.model.notes import Shortfall
from passlab.model.outcome import Result
from passlab.model.problems import Faulted, FrontEndsDisagree, KnownMiscompile, StrayAccess
from passlab.model.reduction import Environment, Evidence, Reduction
from passlab.model.signature import normalise
from passlab.model.status import Depth, Status
from passlab.model.version import __version__
from passlab.report import known, meaning
from passlab.report.history import Fate, Fixed, History, fate_of, history
from passlab.report.lit_case import emulation_flags, lit_case, replay_flags
from passlab.report.markdown import block, code, table
from passlab.report.recovered_map import map_lines, misplaced_words
from passlab.report.wording.emulation import hazard_name, trouble_words
from passlab.report.wording.notes import note_words
from passlab.report.wording.problems import message_of
from passlab.report.words import counted, first_line, listing, release_ranges

_TITLE_WIDTH = 110
_FATES = {
    Fate.FAILS: "**fails**",
    Fate.PASSES: "passes",
    Fate.UNDECIDED: "undecided",
    Fate.TOO_LARGE: "too large for the GPU",
    Fate.REJECTED: "not accepted",
    Fate.NOT_RUN: "not run",
}
_WITH_AN_OPTION = {
    Fate.PASSES: "passes with",
    Fate.FAILS: "still fails with",
    Fate.FAILS_OTHERWISE: "fails in another way with",
    Fate.TOO_LARGE: "is too large for the GPU with",
    Fate.REJECTED: "is not accepted with",
    Fate.UNDECIDED: "is undecided with",
}


def title(evidence: Evidence) -> str:
    """Plain text, for `gh issue create --title`."""
    failure = evidence.reduction.failure
    where = f"{failure.cell.kernel} ({failure.cell.arch}, {counted(failure.cell.num_warps or 0, 'warp')})"
    if failure.status is Status.TIMEOUT:
        return f"Compiling takes over {evidence.timeout:g} s: {where}"
    message = first_line(message_of(failure))
    if isinstance(failure.message, FrontEndsDisagree):
        versions = f"{failure.cell.release.version} and {failure.message.rival.version}"
        return f"Triton {versions} give different results for {failure.cell.kernel}"
    if isinstance(failure.message, StrayAccess):
        return f"{failure.guilty or 'Triton'} brings in an out-of-bounds access for {where}"
    culprit = f"The lowering of {failure.op.name}" if failure.op else failure.guilty or "Triton"
    if failure.hazard:
        return f"{culprit} leaves {hazard_name(failure.hazard.kind)} in {where}"
    if failure.status is Status.WRONG_RESULT:
        return f"{culprit} gives a wrong result for {where}"
    if failure.status is Status.GPU_FAULT:
        return f"GPU fault in {where}: {_fault_in_short(failure)}"
    function = re.search(r"(\w+)\((?:[^\n]*)\)[^\n(]*: Assertion", _assertion_line(failure))
    if failure.quote.startswith("Assertion"):
        stated = re.findall(r'&& "(.*)"', message)
        message = f'assertion "{stated[0]}"' if stated else f"assertion in {function[1]}" if function else message
    message = message if len(message) <= _TITLE_WIDTH else message[:_TITLE_WIDTH].rpartition(" ")[0] + " ..."
    return f"{failure.step} fails on {where}: {message}"


def _fault_in_short(failure: Result) -> str:
    if isinstance(failure.message, Faulted) and isinstance(failure.message.fault, MachineFault):
        return trouble_words(failure.message.fault.trouble) + (f", in {failure.op.name}" if failure.op else "")
    return normalise(failure.quote) or without_paths(first_line(message_of(failure)))[:_TITLE_WIDTH]


def _assertion_line(failure: Result) -> str:
    line = next((each for each in (failure.log or "").splitlines() if "Assertion" in each), "")
    return re.sub(r"\([^()]*\)(?=[^:]*\))|\(anonymous namespace\)", "", line)


def fixed_words(fixed: Fixed) -> str:
    return f"fixed {'in' if fixed.exactly else 'by'} {fixed.release}"


def issue(evidence: Evidence) -> str:
    reduction, fixed = evidence.reduction, history(evidence).fixed
    sections = [
        f"# {f'{fixed_words(fixed).capitalize()}: upgrade. ' if fixed else ''}{code(title(evidence))}",
        *([f"**This is {fixed_words(fixed)}: upgrade.** Every release tried from there on passes."] if fixed else []),
        "### Describe the bug",
        _summary(evidence),
        *([block("\n".join(evidence.case), "text")] if evidence.case else []),
        *_known(reduction.original),
        *([block(reduction.script, "python", "repro.py")] if reduction.script else []),
        *_error(reduction.failure),
        *_guilty_op(reduction.failure),
        *_guilty_pass(evidence),
        *_releases(evidence),
        *_options(evidence),
        "**Not run.** " + " ".join(_not_run(evidence)),
        "### Environment details",
        "\n".join(f"- {name}: {value}" for name, value in _environment(evidence.environment).items()),
    ]
    return "\n\n".join(sections) + "\n"


def _summary(evidence: Evidence) -> str:
    reduction = evidence.reduction
    failure, cell = reduction.failure, reduction.failure.cell
    is_ir = not reduction.script and reduction.ir_shows_the_failure
    what = "The script below" if reduction.script else "The IR below" if is_ir else code(cell.kernel or "")
    cluster = f"`num_ctas={cell.launch.num_ctas}`, " if cell.launch and cell.launch.num_ctas > 1 else ""
    options = f" for {cell.arch} with {cluster}`num_warps={cell.num_warps}` and `num_stages={cell.num_stages}`"
    if is_ir and reduction.passes:  # Their flags are all the options that there are.
        options = ""
    elif is_ir and read_header(reduction.ir or "").num_warps:  # TTGIR is pipelined already.
        options = f" for {cell.arch} with {cluster}`num_warps={cell.num_warps}`"
    line = ""
    if reduction.script and failure.location and failure.location.file.endswith("repro.py"):
        source = reduction.script.splitlines()[failure.location.line - 1]
        line = f" It points to line {failure.location.line}: {code(source)}."
    return f"{what}, compiled by Triton {cell.release.version}{options}, {_how_it_fails(evidence)}{line}"


def _how_it_fails(evidence: Evidence) -> str:
    failure = evidence.reduction.failure
    if failure.status is Status.TIMEOUT:
        return f"is still compiling after {evidence.timeout:g} s, by then in {failure.step}. It may yet end."
    if not failure.status.shows_in_running:
        ending = f" The process ends with {failure.ending}." if failure.ending != "exception" else ""
        return f"fails to compile, in {code(str(failure.step)) if failure.guilty else failure.step}.{ending}"
    message = code(without_paths(message_of(failure) or ""))
    if isinstance(failure.message, KnownMiscompile):
        return f"has IR that this release is known to miscompile: {message}."
    if isinstance(failure.message, FrontEndsDisagree):
        return f"gives other results than with {failure.message.rival.version}, when evaluated on the CPU: {message}."
    if failure.checked_through is Depth.PTX:
        return f"goes wrong when its PTX is run on passlab's emulator: {message}."
    return f"goes wrong {'on a GPU' if failure.ran else 'when its IR is evaluated on the CPU'}: {message}."


def _known(failure: Result) -> list[str]:
    links = dict.fromkeys(each.source for each in known.matching(failure) if each.source)
    shared = "pass and message are those" if failure.quote else "pass and kind of failure are those"
    return [f"The {shared} of a known bug, which this may be: {listing(links)}"] if links else []


def without_paths(log: str) -> str:
    """Folders on the reporter's machine say nothing of the bug."""
    log = re.sub(r"/[^\s\":]*/triton/(?=language|backends|compiler|runtime|experimental)", "triton/", log)
    log = re.sub(r"/[^\":\n]*/(?=[^/\s\":]+\.(?:py|mlir|ttg?ir)\b)(?<!language/)(?<!nvidia/)(?<!amd/)", "", log)
    return re.sub(r"/\S*passlab-\w+/", "", log)


def _error(failure: Result) -> list[str]:
    return (
        ["**Error**", block(without_paths(failure.log), "text", "Output", 6000)] if failure.log else _picture(failure)
    )


def _picture(failure: Result) -> list[str]:
    if failure.error is None or not failure.error.picture:
        return []
    return [
        "Where the wrong elements lie (`#` most, `+` some, `.` none):",
        block("\n".join(failure.error.picture), "text"),
    ]


def _guilty_op(failure: Result) -> list[str]:
    if failure.op is None:
        return []
    sentence = f"**Guilty op.** The lowering of {code(failure.op.name)} is wrong."
    if moves := failure.op.moves:
        return [f"{sentence} {misplaced_words(moves)}", block("\n".join(map_lines(moves)), "text")]
    return [sentence]


def _guilty_pass(evidence: Evidence) -> list[str]:
    reduction = evidence.reduction
    if reduction.ir is None:
        return []
    flags = shlex.join(replay_flags(reduction, evidence.timeout))
    release = reduction.failure.cell.release
    chosen = "" if release.python else f" --triton {release.version}"
    if reduction.passes:
        commands = (
            f"passlab opt repro.mlir{chosen} {flags}\n# Or, with a build of Triton:\ntriton-opt repro.mlir {flags}"
        )
    else:
        commands = f"passlab emit repro.mlir{chosen} {flags}"
    if reduction.emulated:
        judging = f"passlab repro repro.mlir{chosen} {shlex.join(emulation_flags(reduction))}"
        commands = f"{judging}\n{commands}" if reduction.passes else judging
    case = block(lit_case(reduction, evidence.timeout), "mlir", "repro.mlir")
    return [_ir_heading(reduction), case, block(commands, "shell")]


def _ir_heading(reduction: Reduction) -> str:
    step = code(str(reduction.failure.step))
    if reduction.original.status.shows_in_running:
        plain = (
            "**Reduced IR.** It fails in the same way, with the call in its comments:"
            if reduction.emulated
            else "**The IR:**"
        )
        return f"**Guilty pass.** {step} changes what this IR does:" if reduction.passes else plain
    if Shortfall.IR_FAILS_ONLY_IN_MEMORY in reduction.notes:
        return "**The IR.** It did not fail again when it was read back from this text:"
    if not reduction.passes:
        return "**Reduced IR.** The rest of the pipeline fails in the same way on this IR:"
    alone = " when run alone" if len(reduction.passes) == 1 else ""
    return f"**Guilty pass.** {step} fails in the same way on this IR{alone}:"


def _fate_words(result: Result | None, failure: Result) -> str:
    fate = fate_of(result, failure)
    if result is None or fate is not Fate.FAILS_OTHERWISE:
        return _FATES[fate]
    message = without_paths(first_line(message_of(result)))[:140]
    return f"fails otherwise, in {result.step or result.status.value}: {code(message)}"


def _releases(evidence: Evidence) -> list[str]:
    failure = evidence.reduction.original
    columns = {"reduced case": evidence.releases, "original launch": evidence.originals}
    columns = {name: results for name, results in columns.items() if results}
    tried = meaning.releases_of([result for results in columns.values() for result in results])
    rows: dict[tuple[str, ...], list[Release]] = {}
    for release in tried:
        found = (next((each for each in results if each.cell.release == release), None) for results in columns.values())
        rows.setdefault(tuple(_fate_words(each, failure) for each in found), []).append(release)
    lines = [[_named(releases, tried), *fates] for fates, releases in rows.items()]
    if not lines:
        return []
    return [
        " ".join(["**Releases.**", *_history(history(evidence), tried, failure)]),
        table([["Triton", *columns], *lines]),
    ]


def _history(past: History, tried: Sequence[Release], failure: Result) -> Iterator[str]:
    if not past.came_back:
        yield "It did not fail in this way when it was tried again, so what passes below shows nothing."
    if past.failing:
        yield f"It fails in this way on {_named(past.failing, tried)}."
    if past.failing_otherwise:
        yield f"It fails in another way on {_named(past.failing_otherwise, tried)}."
    if past.last_good and isinstance(failure.message, FrontEndsDisagree):
        yield f"The kernel's meaning changed after {past.last_good}. These runs do not show whether that was intended."
    elif past.last_good:
        yield f"It is a regression: {past.last_good} passes."
    elif past.came_back and past.earlier_was_tried:
        yield "These runs do not show that it ever worked before."


def _named(releases: Sequence[Release], tried: Sequence[Release]) -> str:
    wheels = release_ranges([each for each in releases if not each.python], tried)
    builds = (f"the reporter's {each.version}" for each in releases if each.python)
    return listing(filter(None, [wheels, *builds]))


def _change(cell: Cell, base: Cell) -> tuple[float, str]:
    """How far a neighbour is from the case, and in what."""
    if cell.arch != base.arch:
        return math.inf, str(cell.arch)
    for name in ("num_warps", "num_stages"):
        new, old = getattr(cell, name), getattr(base, name)
        if new != old:
            return max(new, old) / max(min(new, old), 1), f"`{name}={new}`"
    return 0, "`num_ctas=1`"


def _options(evidence: Evidence) -> list[str]:
    failure = evidence.reduction.failure
    nearest_first = sorted(evidence.neighbours, key=lambda each: _change(each.cell, failure.cell))
    clauses = []
    for fate, words in _WITH_AN_OPTION.items():
        changes = [_change(each.cell, failure.cell)[1] for each in nearest_first if fate_of(each, failure) is fate]
        clauses += [f"{words} {listing(changes, 'or')}"] if changes else []
    return [f"**Nearest options.** With one option changed, the reduced case {'; '.join(clauses)}."] if clauses else []


def _what_passes_means(failure: Result) -> str:
    if isinstance(failure.message, KnownMiscompile):
        return "it compiles, and passlab's list of defects for that release matches nothing in its IR"
    if isinstance(failure.message, FrontEndsDisagree):
        return f"its IR computes what that of {failure.message.rival.version} does"
    if failure.checked_through is Depth.PTX:
        return "its PTX gives the right result on the emulator, which does not check ptxas"
    return "its final TTGIR computes the right result" if failure.status.shows_in_running else "it compiles"


def _not_run(evidence: Evidence) -> list[str]:
    reduction, failure = evidence.reduction, evidence.reduction.original
    lacks_check = reduction.script and failure.status is Status.WRONG_RESULT and not reduction.checks_result
    gaps = [
        "" if failure.ran else f'Nothing ran on a GPU, so "passes" means that {_what_passes_means(failure)}',
        "No other build from source was tried"
        if failure.cell.release.python
        else "Triton's latest source was not tried",
        "The script does not check its result" if lacks_check else "",
        "The tracker was not searched for duplicates",
        *map(note_words, evidence.not_run),
        *(without_paths(note_words(note)) for note in reduction.notes),
        "" if reduction.minimal else "Reduction stopped early, so the case may shrink further",
    ]
    return [f"{gap[0].upper()}{gap[1:]}." for gap in gaps if gap]


def _environment(environment: Environment) -> dict[str, str]:
    origin = (
        "the reporter's installation, which may not be the release"
        if environment.release.python
        else "the released wheel"
    )
    return {
        "Triton": f"{environment.release.version} ({origin})",
        "GPU": f"{environment.gpu or 'none was used'}; compiled for {environment.arch}",
        **({"ptxas": environment.ptxas} if environment.ptxas else {}),
        "Python": environment.python,
        **({"PyTorch": environment.torch} if environment.torch else {}),
        "System": environment.system,
        "Made with": f"passlab {__version__}",
    }
