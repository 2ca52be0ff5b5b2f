"""`passlab diff`: what differs between each cell and its baseline, and from which pass on."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from passlab.ir.listing import Listing
from passlab.judge.device.gpu import find_runner
from passlab.judge.options import JudgeOptions
from passlab.metrics.differences import differences
from passlab.metrics.pairing import FIELDS, pairs
from passlab.metrics.parting import Compile, parting
from passlab.model.bundle import read_bundle, write_bundle
from passlab.model.cell import Release
from passlab.model.comparison import AXES, GATED, Aspect, Change, Comparison, Difference, Pair
from passlab.model.compiled import Step
from passlab.model.errors import PasslabError
from passlab.model.jobs import Tracing
from passlab.model.launch import Location
from passlab.model.metrics import relocated
from passlab.model.notes import PartialCapture
from passlab.model.outcome import Result, Sweep
from passlab.model.problems import IrIsForArch, IrIsForWarps, NoLaunch, ScriptStopped
from passlab.model.status import Status
from passlab.report.stored import in_words
from passlab.session.axes import Axes
from passlab.session.session import Subject
from passlab.session.source_lines import SourceLines
from passlab.toolchain.lab import Lab
from passlab.workflows.repro import sweep_cells

_LEAST_RATIO, _LEAST_MICROSECONDS = 1.05, 1.0  # Times that are closer count as equal.
Named = Mapping[str, Sequence[object]]


@dataclass(frozen=True)
class DiffOptions:
    fail_on: tuple[Aspect, ...] = GATED
    along: tuple[str, ...] = ()
    run: bool = True
    verify: bool = False
    bundle: Path | None = None


def diff(lab: Lab, subject: Subject, axes: Axes, options: DiffOptions) -> Comparison:
    given = dict(zip(AXES, (axes.toolchains, axes.archs, axes.warps, axes.stages)))
    along = _axes_to_compare(given, options.along)
    judging = JudgeOptions(
        options.verify, options.run, explain=False, measure=True, tracing=Tracing.THROUGH_THE_LOWERING
    )
    sweep = sweep_cells(lab, subject, axes, judging)
    releases = _in_the_order_named(sweep, [each.python or each.version for each in axes.toolchains])
    named = {axis: values for axis, values in (given | {"triton": releases}).items() if values}
    if options.bundle:
        compared = {axis: tuple(map(str, named[axis])) for axis in along}
        write_bundle(options.bundle, in_words(dataclasses.replace(sweep, gpu=None, compared=compared)), lab.blobs)
    return _Comparer(lab, sweep, subject, options).compare(named, along)


def diff_bundle(lab: Lab, path: Path, given: Named, options: DiffOptions) -> Comparison:
    """It is compared as when it was written, or else by release, unless flags name other values or another order."""
    sweep = read_bundle(path, lab.blobs)
    if not any(each.metrics for each in sweep.results):
        raise PasslabError(f"{path} holds no metrics; write it again with this passlab")
    held = {
        axis: list(dict.fromkeys(getattr(each.cell, name) for each in sweep.results)) for axis, name in FIELDS.items()
    }
    named: dict[str, Sequence[object]] = {
        axis: [each for name in names for each in held.get(axis, ()) if str(each) == name]
        for axis, names in sweep.compared.items()
    } or {"triton": held["triton"]}
    named |= {axis: values for axis, values in given.items() if values}
    if given["triton"]:
        named["triton"] = _in_the_order_named(sweep, list(map(str, given["triton"])))
    for axis, values in given.items():
        if len(set(named.get(axis, ())) & set(held[axis])) < len(values):
            raise PasslabError(f"for --{axis}, {path} holds only {', '.join(map(str, filter(None, held[axis])))}")
    chosen = (
        result
        for result in sweep.results
        if all(getattr(result.cell, FIELDS[axis]) in (*values, None) for axis, values in named.items())
    )
    sweep = dataclasses.replace(sweep, results=tuple(chosen))
    return _Comparer(lab, sweep, None, options).compare(named, _axes_to_compare(named, options.along))


def _axes_to_compare(named: Mapping[str, Sequence[object]], wanted: Sequence[str]) -> list[str]:
    if lone := [axis for axis in wanted if len(named.get(axis, ())) < 2]:
        raise PasslabError(f"--along {lone[0]} needs two values or more of --{lone[0]}")
    if along := [axis for axis in wanted or AXES if len(named.get(axis, ())) > 1]:
        return along
    raise PasslabError("name two values on an axis, the baseline first: --triton 3.8.0,3.9.0 or --warps 4,8")


def _in_the_order_named(sweep: Sweep, names: Sequence[str | None]) -> list[Release]:
    """A name is a Python, a version or its start, or None for the installed release."""
    left = list(dict.fromkeys(each.cell.release for each in sweep.results))

    def is_named(release: Release, name: str | None) -> bool:
        return release.python == name if release.python else f"{release.version}.".startswith(f"{name}.")

    unnamed = [release for release in left if not any(is_named(release, name) for name in names)]
    found = (
        next((each for each in left if is_named(each, name)), None) if name else unnamed[0]
        for name in names
        if name or unnamed
    )
    return list(dict.fromkeys(filter(None, found)))


class _Comparer:
    def __init__(self, lab: Lab, sweep: Sweep, subject: Subject | None, options: DiffOptions) -> None:
        self.lab, self.sweep, self.subject, self.options = lab, sweep, subject, options
        self.source = SourceLines(subject)
        self.read = functools.lru_cache(256)(lambda blob: Listing(lab.blobs.text(blob)))

    def compare(self, named: Named, along: Sequence[str]) -> Comparison:
        found = [pair for pair in pairs(self.sweep.results, named, along) if not _does_not_apply(pair)]
        if not found and not self.sweep.interrupted:
            raise PasslabError("no two cells can be compared; TTGIR, for one, has its warps and architecture built in")
        found = self._timed([*found, *self._late_stops(found)])
        groups: dict[tuple[object, ...], list[tuple[Pair, Difference]]] = collections.defaultdict(list)
        for pair in found:
            for each in self._differences(pair):
                groups[_series(pair), _sameness(pair, each)].append((pair, each))
        sizes = collections.Counter(map(_series, found))
        changes = [self._change(group, sizes[_series(group[0][0])]) for group in groups.values()]
        places = {place for change in changes for place in change.difference.locations}
        quotes = {place: self.source.quote(place) for place in places}
        comparison = Comparison(self.sweep, tuple(found), (), self.options.fail_on, quotes)

        def gravity(change: Change) -> tuple[object, ...]:
            each = change.difference
            return not comparison.is_regression(change), not change.is_worse, each.aspect.rank, -abs(each.loss)

        return dataclasses.replace(comparison, changes=tuple(sorted(changes, key=gravity)))

    def _late_stops(self, found: list[Pair]) -> Iterator[Pair]:
        """Of a script that stops on one side alone, but only after its last launch."""
        by_sessions: dict[object, list[Pair]] = collections.defaultdict(list)
        for pair in found:
            by_sessions[_session(pair.before), _session(pair.after)].append(pair)
        for group in by_sessions.values():
            first = group[0]
            ends = [
                Result(dataclasses.replace(each.cell, launch=None), Status.OK) for each in (first.before, first.after)
            ]
            if all(pair.before.cell.launch and pair.after.cell.launch for pair in group):
                before, after = (self._as_stopped(*each) or each[0] for each in (ends, ends[::-1]))
                yield from [Pair(first.axis, before, after)] * (before.status is not after.status)

    def _timed(self, found: list[Pair]) -> list[Pair]:
        runner = find_runner(self.lab) if self.options.run and not self.sweep.interrupted else None
        if runner is None:
            return found
        from passlab.judge.device.timing import with_times

        self.sweep = dataclasses.replace(self.sweep, gpu=runner.device.name)
        self.lab.progress.say(f"timing {len(found)} pairs")
        return [with_times(pair, runner, self.lab.blobs, self.lab.limits.hang_seconds) for pair in found]

    def _differences(self, pair: Pair) -> Iterator[Difference]:
        before, after = pair.before, pair.after
        if outcome := self._of_statuses(pair):
            yield outcome
        if before.metrics and after.metrics:
            yield from differences(
                *(relocated(each, self.source.statement) for each in (before.metrics, after.metrics))
            )
        if pair.times:
            faster, slower = sorted(pair.times, key=lambda each: each.microseconds)
            is_steady = max(faster.rounds) < min(slower.rounds)
            gap, ratio = slower.microseconds - faster.microseconds, slower.microseconds / faster.microseconds
            if is_steady and gap >= _LEAST_MICROSECONDS and ratio >= _LEAST_RATIO:
                old, new = (each.microseconds for each in pair.times)
                kernel = after.metrics and after.metrics.location
                yield Difference(Aspect.TIME, old, new, ratio if new > old else -ratio, (kernel,) if kernel else ())

    def _of_statuses(self, pair: Pair) -> Difference | None:
        """A launch that one side lacks is a loss only if its script stopped there, and not on the other."""
        before, after = (
            self._with_its_stop(*sides) for sides in ((pair.before, pair.after), (pair.after, pair.before))
        )
        if NoLaunch.LIKE_THIS_ONE in (before.message, after.message):
            made = before if before.cell.launch else after
            return Difference(Aspect.LAUNCHES, made is before, made is after, 0)
        if before.signature == after.signature or before.status is after.status is Status.OK:
            return None
        loss = (before.status is Status.OK) - (after.status is Status.OK)
        failing = before if loss < 0 else after
        place = self.source.statement(failing.location)
        return Difference(
            Aspect.COMPILE,
            before.status.value,
            after.status.value,
            0 if failing.skipped else loss,
            (place,) if place else (),
        )

    def _with_its_stop(self, side: Result, other: Result) -> Result:
        return (side.message is NoLaunch.LIKE_THIS_ONE and self._as_stopped(side, other)) or side

    def _as_stopped(self, side: Result, other: Result) -> Result | None:
        for note in (each for each in self.sweep.notes if isinstance(each, PartialCapture)):
            stopped = {(cell.release, cell.arch) for cell in note.sessions}
            if _session(side) in stopped and _session(other) not in stopped:
                return Result(side.cell, Status.REJECTED, ScriptStopped(note.stop), location=note.stop.location)
        return None

    def _change(self, group: list[tuple[Pair, Difference]], out_of: int) -> Change:
        (pair, difference), *others = sorted(group, key=lambda each: -abs(each[1].loss))
        sides = (self._with_its_stop(*each) for each in ((pair.before, pair.after), (pair.after, pair.before)))
        pair = dataclasses.replace(pair, before=next(sides), after=next(sides))
        return Change(pair, difference, tuple(others), out_of, self._parting(pair, difference))

    def _parting(self, pair: Pair, difference: Difference) -> Step | None:
        if difference.aspect is Aspect.COMPILE:
            return (pair.before if difference.loss < 0 else pair.after).step
        sides = (Compile(each.cell.arch, each.trace, self.read, self._relocate) for each in (pair.before, pair.after))
        return parting(difference, *sides)

    def _relocate(self, location: Location | None) -> Location | None:
        return self.source.statement(self.subject.in_users_terms(location) if self.subject else location)


def _session(result: Result) -> tuple[object, ...]:
    return result.cell.release, result.cell.arch


def _does_not_apply(pair: Pair) -> bool:
    return any(isinstance(side.message, IrIsForArch | IrIsForWarps) for side in (pair.before, pair.after))


def _series(pair: Pair) -> tuple[object, ...]:
    return pair.axis, pair.sides, pair.before.cell.release, pair.before.cell.arch, pair.kernel


def _sameness(pair: Pair, difference: Difference) -> tuple[object, ...]:
    """What makes the differences of a kernel's cells one change."""
    aspect, direction = difference.aspect, (difference.loss > 0) - (difference.loss < 0)
    if aspect is Aspect.COMPILE:
        return aspect, direction, pair.before.signature, pair.after.signature
    is_of_a_line = aspect in (Aspect.MMA, Aspect.PIPELINING, Aspect.LOAD_WIDTH, Aspect.STORE_WIDTH)
    return (
        aspect,
        direction,
        difference.locations if is_of_a_line else (),
        aspect is Aspect.LAUNCHES and difference.after,
    )
