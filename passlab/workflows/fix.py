"""`passlab fix`: tries every way round each failure. A way counts only if it cures all the cells that fail alike."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from passlab.judge.compiling import Judge
from passlab.judge.ladder import settle, verdict_like
from passlab.model.cell import Cell, version_tuple
from passlab.model.errors import PasslabError
from passlab.model.jobs import OPTIONAL_PASSES, Policy, Script
from passlab.model.outcome import Result, Status, Sweep
from passlab.model.remedy import Remedy, Workaround
from passlab.patches import patches_for
from passlab.report.words import listing
from passlab.session.axes import Axes, available
from passlab.session.session import Session, counterpart, open_session
from passlab.session.subject import Subject
from passlab.toolchain import releases
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.repro import Choices, repro

_VALUES = {"num_warps": (1, 2, 4, 8, 16, 32), "num_stages": (1, 2, 3, 4, 5), "num_ctas": (1, 2, 4)}
_CALL = "import passlab; passlab.apply_patches({})"


@dataclass(frozen=True)
class _Trial:
    way: Workaround
    policy: Policy = Policy()
    options: dict[str, int] = dataclasses.field(default_factory=dict)
    environment: dict[str, str] = dataclasses.field(default_factory=dict)


def fix(lab: Lab, subject: Subject, axes: Axes, verify: bool = False) -> tuple[Sweep, list[Remedy]]:
    sweep = repro(lab, subject, axes, Choices(use_gpu=verify, explain=False, verify=verify))
    if sweep.interrupted:
        raise KeyboardInterrupt
    groups: dict[object, list[Result]] = {}
    for result in map(_with_silent_defects, sweep.results):
        if result.status.is_fault:
            cell = result.cell
            kind = result.status if result.status is Status.OUT_OF_RESOURCES else result.signature
            groups.setdefault((cell.kernel, cell.release, kind), []).append(result)
    return sweep, [_remedy(lab, subject, failures, sweep, verify) for failures in groups.values()]


def _with_silent_defects(result: Result) -> Result:
    """A cell that compiles, but holds a known miscompile, needs a way round too."""
    silent = [each for each in result.diagnoses if each.silent and not each.mended]
    if result.status is not Status.OK or not silent:
        return result
    message = f"known miscompile, found in the IR and not by running: {silent[0].reason}"
    return dataclasses.replace(result, status=Status.WRONG_RESULT, message=message, location=silent[0].location)


def _cured(result: Result, failure: Result) -> bool:
    """A failure that was seen in results is cured only where results are seen to be right."""
    tested = {Status.WRONG_RESULT: result.verified or failure.verified is None, Status.GPU_FAULT: result.ran}
    return _with_silent_defects(result).status is Status.OK and bool(tested.get(failure.status, True))


def _remedy(lab: Lab, subject: Subject, failures: list[Result], sweep: Sweep, verify: bool) -> Remedy:
    host = lab.host(toolchain_for(failures[0].cell.release), torch=isinstance(subject, Script))
    working: list[_Trial] | None = None
    for arch in dict.fromkeys(each.cell.arch for each in failures):
        with open_session(lab, host, subject, arch, fill=verify) as session:
            cells = [each for each in failures if each.cell.arch == arch]
            if working is None:
                working = trials = list(_trials(session, failures))
            working = _those_that_work(session, cells, working)
    assert working is not None
    lines = {trial.way.line for trial in working}
    ways = list(_nearest_first([trial.way for trial in working]))
    ways += [*_other_releases(lab, subject, failures, verify), *_exclusion(failures, sweep)]
    return Remedy(
        tuple(failures), tuple(ways), tuple(each.way.description for each in trials if each.way.line not in lines)
    )


def _here(session: Session, cell: Cell) -> Cell:
    """The cell as this session captured it."""
    launch = counterpart(session, cell)
    if launch is None:
        raise PasslabError(
            f"the script reaches this launch of {cell.kernel} only on a GPU, so no way round can be tried"
        )
    return session.cell(launch, cell.num_warps, cell.num_stages)


def _those_that_work(session: Session, failures: Sequence[Result], trials: list[_Trial]) -> list[_Trial]:
    judge = Judge(session, explain=False)

    def tried(trial: _Trial) -> _Trial | None:
        session.lab.progress.say(f"{failures[0].cell.kernel}: trying to {trial.way.description}")
        results = []
        for failure in failures:
            cell = _here(session, failure.cell)
            job = session.job(cell)
            changes: dict[str, Any] = {"policy": trial.policy, "options": {**job.options, **trial.options}}
            results.append(settle(judge, cell, dataclasses.replace(job, environment=trial.environment, **changes)))
            if not _cured(results[-1], failure):
                return None
        return dataclasses.replace(trial, way=dataclasses.replace(trial.way, verified=_verified(results)))

    return list(filter(None, session.lab.map(tried, trials)))


def _verified(results: Sequence[Result]) -> bool | None:
    return True if all(result.verified for result in results) else None


def _trials(session: Session, failures: list[Result]) -> Iterator[_Trial]:
    first = failures[0]
    cell, slow = first.cell, first.status is Status.TIMEOUT  # Then each failed try costs the whole time limit.
    assert cell.launch
    if patches_for(version_tuple(cell.release.version)) and first.diagnoses:
        names = listing(dict.fromkeys(each.patch for each in first.diagnoses))
        yield _Trial(Workaround("patch", f"apply the {names} patch", _CALL.format("")), Policy(patch=True))
    if not isinstance(session.subject, Script) and session.subject.header.num_warps:
        return  # TTGIR has its options built in, and its optional passes behind it.
    used = {"num_warps": cell.num_warps or 4, "num_stages": cell.num_stages or 1, "num_ctas": cell.launch.num_ctas}
    for name, values in _VALUES.items():
        if name == "num_ctas" and ((cell.arch.capability < 90 and used[name] == 1) or slow):
            continue
        for value in sorted(values, key=lambda value: (abs(math.log(value / used[name])), value)):
            worthwhile = not slow or (name, value) in (("num_warps", 16), ("num_warps", 32), ("num_stages", 1))
            if value != used[name] and worthwhile:
                yield _Trial(Workaround(name, f"use {name}={value}", f"{name}={value}"), options={name: value})
    if first.guilty == "ptxas" and first.status is Status.WRONG_RESULT and "no optimisation" in (first.message or ""):
        line = 'import os; os.environ["DISABLE_PTXAS_OPT"] = "1"'
        yield _Trial(Workaround("ptxas", "turn off ptxas's optimiser", line), environment={"DISABLE_PTXAS_OPT": "1"})
    for name in _passes_to_try(session, first):
        line = _CALL.format(f'skip_passes=["{name}"], repairs=False')
        yield _Trial(Workaround("skip_pass", f"leave out {name}", line), Policy(skip=(name,)))


def _passes_to_try(session: Session, failure: Result) -> list[str]:
    """The guilty pass first. One that runs after the failure cannot be its cause."""
    guilty = failure.step and failure.step.name
    if failure.status is Status.TIMEOUT:
        return [name for name in OPTIONAL_PASSES if name == guilty]
    job = dataclasses.replace(session.job(_here(session, failure.cell)), last_stage="ttgir")
    ran = {step.name for step in attempt(session.lab, session.server, job).steps}
    return sorted((name for name in OPTIONAL_PASSES if name in ran), key=lambda name: name != guilty)


def _nearest_first(ways: list[Workaround]) -> Iterator[Workaround]:
    """Of the values of one option that work, the nearest stands for the rest."""
    for index, way in enumerate(ways):
        same = [each for each in ways if each.kind == way.kind] if way.kind in _VALUES else [way]
        if same[0] is ways[index]:
            others = listing((each.line.partition("=")[2] for each in same[1:]), "or")
            yield dataclasses.replace(way, description=way.description + (f" (or {others})" if others else ""))


def _other_releases(lab: Lab, subject: Subject, failures: list[Result], verify: bool) -> Iterator[Workaround]:
    """The nearest good release in each direction."""
    here = version_tuple(failures[0].cell.release.version)
    later = [version for version in releases.ALL if version_tuple(version) > here]
    earlier = [version for version in reversed(releases.ALL) if version_tuple(version) < here]
    if failures[0].status is Status.TIMEOUT:
        later, earlier = later[-1:], earlier[:1]

    def tried(version: str) -> list[Result]:
        lab.progress.say(f"{failures[0].cell.kernel}: trying Triton {version}")
        for toolchain in available(lab, [version], {}):
            with lab.open_host(toolchain, torch=isinstance(subject, Script)) as host:
                sessions = (open_session(lab, host, subject, each.cell.arch, fill=verify) for each in failures)
                return [verdict_like(host, session, each.cell) for session, each in zip(sessions, failures)]
        return []

    def nearest(search: tuple[str, list[str]]) -> Workaround | None:
        verb, versions = search
        for version in versions:
            if (results := tried(version)) and all(map(_cured, results, failures)):
                return Workaround(
                    "release", f"{verb} to Triton {version}", f"pip install triton=={version}", _verified(results)
                )
        return None

    yield from filter(None, lab.map(nearest, [("upgrade", later), ("go back", earlier)]))


def _exclusion(failures: list[Result], sweep: Sweep) -> Iterator[Workaround]:
    """Leaves the autotuner the configs that work, if each architecture has one."""
    first = failures[0].cell
    tuned = [each for each in sweep.results if each.cell.launch and each.cell.launch.config]
    tuned = [each for each in tuned if (each.cell.kernel, each.cell.release) == (first.kernel, first.release)]
    config = {id(each): each.cell.launch.config or "" for each in tuned if each.cell.launch}
    bad = dict.fromkeys(config[id(each)] for each in tuned if not _cured(each, failures[0]))
    spare = {each.cell.arch for each in tuned if config[id(each)] not in bad}
    as_written = all(each.cell.launch and each.cell.launch.num_warps == each.cell.num_warps for each in tuned)
    if bad and as_written and spare >= {each.cell.arch for each in failures}:
        listed = ", ".join(f"dict({each})" for each in bad)
        keep = f"[c for c in configs if not any(bad.items() <= c.all_kwargs().items() for bad in [{listed}])]"
        yield Workaround(
            "exclude_configs",
            f"exclude {len(bad)} of {len(set(config.values()))} autotune configs",
            f"configs = {keep}",
        )
