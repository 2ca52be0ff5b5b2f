"""A report in the shape of Triton's bug form."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from passlab.model.cell import Release
from passlab.model.outcome import Result
from passlab.model.reduction import Environment, Evidence
from passlab.model.signature import normalise
from passlab.model.status import Status
from passlab.model.version import __version__
from passlab.report import known, meaning
from passlab.report.lit_case import lit_case, replay_flags
from passlab.report.markdown import block, code, table
from passlab.report.wording.notes import note_words
from passlab.report.wording.problems import message_of
from passlab.report.words import counted, first_line, listing, release_ranges

_TITLE_WIDTH = 110


def title(evidence: Evidence) -> str:
    """Plain text, for `gh issue create --title`."""
    failure = evidence.reduction.failure
    where = f"{failure.cell.kernel} ({failure.cell.arch}, {counted(failure.cell.num_warps or 0, 'warp')})"
    if failure.status is Status.TIMEOUT:
        return f"Compiling takes over {evidence.timeout:g} s: {where}"
    message = first_line(message_of(failure))
    if failure.status is Status.WRONG_RESULT:
        return f"{failure.guilty or 'Triton'} gives a wrong result for {where}"
    if failure.status is Status.GPU_FAULT:
        return f"GPU fault in {where}: {_fault_in_short(failure)}"
    function = re.search(r"(\w+)\((?:[^\n]*)\)[^\n(]*: Assertion", _assertion_line(failure))
    if failure.quote.startswith("Assertion"):
        stated = re.findall(r'&& "(.*)"', message)
        message = f'assertion "{stated[0]}"' if stated else f"assertion in {function[1]}" if function else message
    message = message if len(message) <= _TITLE_WIDTH else message[:_TITLE_WIDTH].rpartition(" ")[0] + " ..."
    return f"{failure.step} fails on {where}: {message}"


def _fault_in_short(failure: Result) -> str:
    return normalise(failure.quote) or "the kernel hangs"


def _assertion_line(failure: Result) -> str:
    line = next((each for each in (failure.log or "").splitlines() if "Assertion" in each), "")
    return re.sub(r"\([^()]*\)(?=[^:]*\))|\(anonymous namespace\)", "", line)


def fixed_in(evidence: Evidence) -> Release | None:
    """The release from which on both the reduced case and the user's own launch pass, up to the newest."""
    results = [each for each in (*evidence.releases, *evidence.originals) if not each.cell.release.python]
    failing = evidence.reduction.original.cell.release
    later = [release for release in meaning.releases_of(results) if release.order > failing.order]
    good = {
        each
        for each in later
        if all(result.clears(evidence.reduction.original) for result in results if result.cell.release == each)
    }
    return next((release for index, release in enumerate(later) if set(later[index:]) <= good), None)


def issue(evidence: Evidence) -> str:
    reduction, fixed = evidence.reduction, fixed_in(evidence)
    sections = [
        f"# {f'Fixed in {fixed}: upgrade. ' if fixed else ''}{code(title(evidence))}",
        *([f"**This is fixed in {fixed}: upgrade.** Every release tried from there on passes."] if fixed else []),
        "### Describe the bug",
        _summary(evidence),
        *_known(reduction.original),
        *([block(reduction.script, "python", "repro.py")] if reduction.script else []),
        *_error(reduction.failure),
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
    what = "The script below" if reduction.script else "The IR below" if reduction.ir else code(cell.kernel or "")
    cluster = f"`num_ctas={cell.launch.num_ctas}`, " if cell.launch and cell.launch.num_ctas > 1 else ""
    options = f"for {cell.arch} with {cluster}`num_warps={cell.num_warps}` and `num_stages={cell.num_stages}`"
    if failure.status is Status.TIMEOUT:
        how = f"is still compiling after {evidence.timeout:g} s, by then in {failure.step}. It may yet end."
    elif failure.status.shows_in_running:
        judge = "on a GPU" if failure.ran else "when its IR is evaluated on the CPU, before and after each pass"
        how = f"goes wrong {judge}: {code(message_of(failure) or '')}."
    else:
        ending = f" The process ends with {failure.ending}." if failure.ending != "exception" else ""
        how = f"fails to compile, in {code(str(failure.step)) if failure.guilty else failure.step}.{ending}"
    line = ""
    if reduction.script and failure.location and failure.location.file.endswith("repro.py"):
        source = reduction.script.splitlines()[failure.location.line - 1]
        line = f" It points to line {failure.location.line}: {code(source)}."
    return f"{what}, compiled by Triton {cell.release.version} {options}, {how}{line}"


def _known(failure: Result) -> list[str]:
    links = dict.fromkeys(each.source for each in known.matching(failure) if each.source)
    return [f"The pass and message are those of a known bug: {listing(links)}"] if links else []


def without_paths(log: str) -> str:
    """Folders on the reporter's machine say nothing of the bug."""
    log = re.sub(r"/[^\s\":]*/triton/(?=language|backends|compiler|runtime|experimental)", "triton/", log)
    log = re.sub(r"/[^\":\n]*/(?=[^/\s\":]+\.(?:py|mlir|ttg?ir)\b)(?<!language/)(?<!nvidia/)", "", log)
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


def _guilty_pass(evidence: Evidence) -> list[str]:
    reduction = evidence.reduction
    if reduction.ir is None:
        return []
    flags = shlex.join(replay_flags(reduction, evidence.timeout))
    release = reduction.failure.cell.release
    chosen = "" if release.python else f" --triton {release.version}"
    if reduction.passes:
        heading = f"**Guilty pass.** {code(str(reduction.failure.step))} fails in the same way on this IR"
        heading += " when run alone:" if len(reduction.passes) == 1 else ":"
        commands = f"passlab opt repro.mlir{chosen} {flags}\n# With a build of Triton:\ntriton-opt repro.mlir {flags}"
    else:
        heading = "**Reduced IR.** The rest of the pipeline fails in the same way on this IR:"
        commands = f"passlab emit repro.mlir{chosen} {flags}"
    if reduction.original.status.shows_in_running:
        step = reduction.failure.step
        heading = (
            f"**Guilty pass.** {code(str(step))} changes what this IR computes:" if step else "**The final TTGIR:**"
        )
    return [heading, block(lit_case(reduction, evidence.timeout), "mlir", "repro.mlir"), block(commands, "shell")]


def _fate(result: Result, failure: Result) -> str:
    if result.signature == failure.signature:
        return "**fails**"
    if result.status in (Status.OK, Status.REJECTED):
        return "passes" if result.clears(failure) else "undecided" if result.status is Status.OK else "not accepted"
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
        rows.setdefault(tuple(_fate(each, failure) if each else "not run" for each in found), []).append(release)
    main = evidence.releases or evidence.originals
    failing = meaning.releases_of(
        [each for each in main if each.signature == failure.signature and not each.cell.release.python]
    )
    span = f"The first that fails in this way is {failing[0]}, and the last {failing[-1]}." if failing else ""
    lines = [[_named(releases, tried), *fates] for fates, releases in rows.items()]
    return [f"**Releases.** {span}".strip(), table([["Triton", *columns], *lines])] if lines else []


def _named(releases: Sequence[Release], tried: Sequence[Release]) -> str:
    wheels = release_ranges([each for each in releases if not each.python], tried)
    return listing(filter(None, [wheels, *(f"own build ({each.version})" for each in releases if each.python)]))


def _options(evidence: Evidence) -> list[str]:
    failure = evidence.reduction.failure
    base = failure.cell
    fates: dict[bool, list[tuple[float, str]]] = {True: [], False: []}
    for result in (each for each in evidence.neighbours if each.status.is_fault or each.clears(failure)):
        cell = result.cell
        if cell.arch != base.arch:
            change = (99.0, str(cell.arch))
        elif (cell.num_warps, cell.num_stages) == (base.num_warps, base.num_stages):
            change = (0.0, "`num_ctas=1`")
        else:
            name = "num_warps" if cell.num_warps != base.num_warps else "num_stages"
            new, old = getattr(cell, name), getattr(base, name)
            change = (max(new, old) / max(min(new, old), 1), f"`{name}={new}`")
        fates[result.status is Status.OK].append(change)
    if not evidence.neighbours:
        return []
    good, bad = (listing((name for _, name in sorted(fates[each])), "or") for each in (True, False))
    passing = (
        f"With one option changed, the reduced case passes with {good}." if good else "No single change tried passes."
    )
    return [f"**Nearest options.** {passing}" + (f" It still fails with {bad}." if bad else "")]


def _not_run(evidence: Evidence) -> list[str]:
    reduction = evidence.reduction
    evaluated = reduction.original.status is Status.WRONG_RESULT
    passing = "its final TTGIR computes the right result" if evaluated else "it compiles"
    gaps = [
        "" if reduction.original.ran else f'Nothing ran on a GPU, so "passes" means that {passing}',
        "Triton's latest source was not tried" if not reduction.original.cell.release.python else "",
        "The tracker was not searched for duplicates",
        *map(note_words, evidence.not_run),
        *(without_paths(note_words(note)) for note in reduction.notes),
        "" if reduction.minimal else "Reduction was stopped by its time limit",
    ]
    return [f"{gap[0].upper()}{gap[1:]}." for gap in gaps if gap]


def _environment(environment: Environment) -> dict[str, str]:
    origin = "a build of the reporter's own" if environment.release.python else "the released wheel"
    return {
        "Triton": f"{environment.release.version} ({origin})",
        "GPU": f"{environment.gpu or 'none was used'}; compiled for {environment.arch}",
        "ptxas": environment.ptxas,
        "Python": environment.python,
        **({"PyTorch": environment.torch} if environment.torch else {}),
        "System": environment.system,
        "Made with": f"passlab {__version__}",
    }
