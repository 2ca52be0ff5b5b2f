"""`passlab fix`: tries workarounds for each failure.

One counts only if it clears all the cells that fail alike, and harms no other launch that the same line makes.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

from passlab.judge.ladder import judge_cell, judge_counterpart
from passlab.model.cell import Cell, version_tuple
from passlab.model.compiled import DISABLE_PTXAS_OPT, USE_BUFFER_OPS
from passlab.model.errors import InternalError, PasslabError
from passlab.model.jobs import OPTIONAL_PASSES, Policy
from passlab.model.outcome import Result, Sweep
from passlab.model.problems import Suspect, WrongBinary
from passlab.model.remedy import (
    ApplyPatches,
    Change,
    ChangeRelease,
    DisableBufferOps,
    DisablePtxasOptimiser,
    ExcludeConfigs,
    Remedy,
    SetOption,
    SkipPass,
    Workaround,
)
from passlab.model.status import Depth, Status
from passlab.model.target import Target
from passlab.report.meaning import FailureGroup, good_releases
from passlab.report.wording.changes import advice_for
from passlab.session.axes import Axes, fetch_available, for_each_release_and_arch
from passlab.session.session import Session, Subject, open_session
from passlab.toolchain import releases
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.repro import find_failures

_VALUES = {"num_warps": (1, 2, 4, 8, 16, 32), "num_stages": (1, 2, 3, 4, 5), "num_ctas": (1, 2, 4)}
# Against a time-out each failed try costs the whole limit, so only the likeliest are made.
_LIKELY_QUICKER = (SetOption("num_warps", 16), SetOption("num_warps", 32), SetOption("num_stages", 1))


def fix(lab: Lab, subject: Subject, axes: Axes, verify: bool = False) -> tuple[Sweep, list[Remedy]]:
    sweep = find_failures(lab, subject, axes, verify)
    groups: dict[object, list[Result]] = {}
    for result in sweep.results:
        if result.is_fault:
            kind = result.signature if result.status.is_bug else result.status
            groups.setdefault((result.cell.kernel, result.cell.release, kind), []).append(result)
    return sweep, [_remedy(lab, subject, failures, sweep, verify) for failures in groups.values()]


def _remedy(lab: Lab, subject: Subject, failures: list[Result], sweep: Sweep, verify: bool) -> Remedy:
    """What has failed on one architecture is not tried on the next."""
    if failures[0].status.is_bug and not failures[0].is_compiler_bug:
        return Remedy(tuple(failures), (), ())
    # A cache gives a compile's TTGIR beside its TTIR, and no change to a launch reaches the former.
    changeable = [each for each in failures if not (each.cell.launch and subject.built_in(each.cell.launch)[1])]
    failures = changeable or failures
    host = lab.host(toolchain_for(failures[0].cell.release), torch=subject.has_source)
    changes: list[Change] = []
    working: list[Workaround] = []
    for position, (arch, failing) in enumerate(_by_arch(failures).items()):
        with open_session(lab, host, subject, arch, fill=verify) as session:
            if position == 0:
                changes = list(_changes_to_try(session, failures[0]))
                working = [Workaround(change, True, Depth.BINARY) for change in changes]  # Until a result says less.
            if not _comes_back(session, failing):
                return Remedy(tuple(failures), tuple(_good_in_sweep(failures, sweep)), ())
            bystanders = _bystanders(session, failing, sweep)
            tried = lab.map(functools.partial(_try, session, failing, bystanders), working)
            working = list(filter(None, tried))
    did_not_help = [change for change in changes if all(change != each.change for each in working)]
    others = [*_other_releases(lab, subject, failures, verify), *_exclusion(failures, sweep)]
    return Remedy(tuple(failures), (*_nearest_values(working), *others), tuple(did_not_help))


def _comes_back(session: Session, failures: Sequence[Result]) -> bool:
    """A wrong result may show only beside other cells. Then any change would seem to help a cell on its own."""
    in_running = (each for each in failures if each.status.shows_in_running)
    return not any(judge_cell(session, _here(session, each.cell)).clears(each) for each in in_running)


def _good_in_sweep(failures: Sequence[Result], sweep: Sweep) -> Iterator[Workaround]:
    here = failures[0].cell.release
    for release in good_releases(FailureGroup(tuple(failures)), sweep.results):
        if not release.python:
            change = ChangeRelease(release.version, is_newer=release.order[1] >= here.order[1])
            yield Workaround(change, True, failures[0].checked_through)


def _by_arch(failures: Sequence[Result]) -> dict[Target, list[Result]]:
    grouped: dict[Target, list[Result]] = {}
    for failure in failures:
        grouped.setdefault(failure.cell.arch, []).append(failure)
    return grouped


def _here(session: Session, cell: Cell) -> Cell:
    """The cell as this session captured it."""
    if here := session.counterpart(cell):
        return here
    raise PasslabError(f"the script reaches this launch of {cell.kernel} only on a GPU, so no workaround can be tried")


def _bystanders(session: Session, failures: Sequence[Result], sweep: Sweep) -> list[Result]:
    """The sound cells that an edit at the failing launches would change too: those for other sizes, say."""
    edited = {site for failure in failures for site in _launch_sites(failure.cell)}
    return [
        result
        for result in sweep.results
        if result.status is Status.OK and _launch_sites(result.cell) & edited and session.counterpart(result.cell)
    ]


def _launch_sites(cell: Cell) -> set[tuple[object, ...]]:
    if cell.launch is None:
        return set()
    options = cell.release, cell.arch, cell.kernel, cell.launch.config, cell.num_warps, cell.num_stages
    return {(call.location, *options) for call in cell.launch.calls}


def _try(
    session: Session, failures: Sequence[Result], bystanders: Sequence[Result], so_far: Workaround
) -> Workaround | None:
    """It stays verified for as long as every failure is, and every bystander that was before."""
    session.lab.progress.say(f"{failures[0].cell.kernel}: trying to {advice_for(so_far.change).description}")

    def after_the_change(before: Result) -> Result:
        return judge_cell(*_changed(session, _here(session, before.cell), so_far.change))

    judged: list[Result | Workaround] = [so_far]
    for failure in failures:
        if not (result := after_the_change(failure)).clears(failure):
            return None
        judged.append(result)
    for bystander in bystanders:
        if (result := after_the_change(bystander)).status is not Status.OK:
            return None
        if bystander.verified:
            judged.append(result)
    if _sets_a_parameter(so_far.change, failures[0].cell):  # Each cell was judged against its own source.
        return Workaround(so_far.change)
    return _as_far_as_all(so_far.change, judged)


def _as_far_as_all(change: Change, judged: Sequence[Result | Workaround]) -> Workaround:
    if not all(each.verified for each in judged):
        return Workaround(change)
    depths = {each.checked_through for each in judged}
    return Workaround(change, True, next((depth for depth in Depth if depth in depths), None))


def _sets_a_parameter(change: Change, cell: Cell) -> bool:
    return isinstance(change, SetOption) and cell.launch is not None and change.name in cell.launch.constants


def _changed(session: Session, cell: Cell, change: Change) -> tuple[Session, Cell]:
    match change:
        case ApplyPatches():
            return dataclasses.replace(session, policy=Policy(patch=True)), cell
        case SkipPass(name):
            return dataclasses.replace(session, policy=Policy(skip=(name,))), cell
        case DisablePtxasOptimiser():
            return dataclasses.replace(session, environment={DISABLE_PTXAS_OPT: "1"}), cell
        case DisableBufferOps():
            return dataclasses.replace(session, environment={USE_BUFFER_OPS: "0"}), cell
        case SetOption(name, value):
            return session, cell.with_option(name, value)
    raise InternalError(f"{change} cannot be made within a session")


def _changes_to_try(session: Session, failure: Result) -> Iterator[Change]:
    patched = dataclasses.replace(session, policy=Policy(patch=True))
    if mended := patched.compile(patched.job(_here(session, failure.cell), last_stage="llir")).diagnoses:
        yield ApplyPatches(tuple(dict.fromkeys(each.patch for each in mended)))
    if failure.cell.launch and session.subject.built_in(failure.cell.launch)[1]:
        return  # TTGIR has its options built in, and its optional passes behind it.
    slow = failure.status is Status.TIMEOUT
    yield from (change for change in _other_options(failure.cell) if not slow or change in _LIKELY_QUICKER)
    wrong = failure.message
    right_with = wrong.assemblers if isinstance(wrong, WrongBinary) and wrong.suspect is Suspect.PTXAS else ()
    if any(assembler.is_unoptimised for assembler in right_with):
        yield DisablePtxasOptimiser()
    if failure.cell.arch.is_amd and not slow:
        yield DisableBufferOps()
    yield from map(SkipPass, _passes_to_try(session, failure))


def _other_options(cell: Cell) -> Iterator[SetOption]:
    """For each option, the values nearest to the cell's own come first."""
    assert cell.launch
    used = {"num_warps": cell.num_warps or 4, "num_stages": cell.num_stages or 1}
    if cell.arch.is_since(90) or cell.launch.num_ctas > 1:
        used["num_ctas"] = cell.launch.num_ctas
    for name, own in used.items():
        by_distance = sorted((abs(math.log(value / own)), value) for value in _VALUES[name] if value != own)
        yield from (SetOption(name, value) for _, value in by_distance if _can_try(cell, name, value))


def _can_try(cell: Cell, name: str, value: int) -> bool:
    """A launch gives an option to the parameter of that name too, which a cell does only at compile time."""
    launch = cell.with_option(name, value).launch
    assert launch
    return all(each.constant == str(value) for each in launch.parameters if each.name == name)


def _passes_to_try(session: Session, failure: Result) -> list[str]:
    """The guilty pass first. One that runs after the failure cannot be its cause."""
    guilty = failure.step and failure.step.name
    if failure.status is Status.TIMEOUT:
        return [name for name in OPTIONAL_PASSES if name == guilty]
    ran = {step.name for step in session.compile(session.job(_here(session, failure.cell), last_stage="ttgir")).steps}
    return sorted((name for name in OPTIONAL_PASSES if name in ran), key=lambda name: name != guilty)


def _nearest_values(working: list[Workaround]) -> Iterator[Workaround]:
    """Of the values of one option that work, the nearest stands for the rest."""
    options = [each.change for each in working if isinstance(each.change, SetOption)]
    for workaround in working:
        change = workaround.change
        if not isinstance(change, SetOption):
            yield workaround
            continue
        nearest, *others = (each.value for each in options if each.name == change.name)
        if change.value == nearest:
            yield dataclasses.replace(workaround, change=SetOption(change.name, nearest, tuple(others)))


def _other_releases(lab: Lab, subject: Subject, failures: list[Result], verify: bool) -> Iterator[Workaround]:
    """The nearest good release in each direction."""
    here, by_arch = version_tuple(failures[0].cell.release.version), _by_arch(failures)
    is_build = failures[0].cell.release.python is not None  # Then the release of its own number is another.
    later = [each for each in releases.ALL if version_tuple(each) > here or (is_build and version_tuple(each) == here)]
    earlier = [version for version in reversed(releases.ALL) if version_tuple(version) < here]
    if failures[0].status is Status.TIMEOUT:
        later, earlier = later[-1:], earlier[:1]

    def try_failures(host: Host, arch: Target) -> list[tuple[Result, Result]]:
        return [
            (judge_counterpart(host, arch, open_session(lab, host, subject, arch, fill=verify), failure.cell), failure)
            for failure in by_arch[arch]
        ]

    def nearest(versions: list[str]) -> Workaround | None:
        for version in versions:
            lab.progress.say(f"{failures[0].cell.kernel}: trying Triton {version}")
            toolchains = fetch_available(lab, [version]).toolchains
            tried = for_each_release_and_arch(lab, toolchains, list(by_arch), try_failures, torch=subject.has_source)
            pairs = [pair for on_arch in tried for pair in on_arch]
            if pairs and all(result.clears(failure) for result, failure in pairs):
                change = ChangeRelease(version, is_newer=versions is later)
                return _as_far_as_all(change, [result for result, _ in pairs])
        return None

    yield from filter(None, lab.map(nearest, [later, earlier]))


def _exclusion(failures: list[Result], sweep: Sweep) -> Iterator[Workaround]:
    """Leaves the autotuner the configs that work, if each architecture has one."""
    first = failures[0].cell
    by_config: dict[str, list[Result]] = {}
    for result in sweep.results:
        cell, launch = result.cell, result.cell.launch
        if launch and launch.config and (cell.kernel, cell.release) == (first.kernel, first.release):
            if launch.num_warps != cell.num_warps:
                return  # --warps has replaced what the configs say.
            by_config.setdefault(launch.config, []).append(result)
    bad = [config for config, results in by_config.items() if not all(each.clears(failures[0]) for each in results)]
    served = {each.cell.arch for config, results in by_config.items() if config not in bad for each in results}
    if bad and served >= {each.cell.arch for each in failures}:
        yield Workaround(ExcludeConfigs(tuple(bad), total=len(by_config)))
