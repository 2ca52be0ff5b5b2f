"""Runs every cell of a call from the same buffers, and sees which binaries agree."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from passlab.judge.device.gpu import Replayer
from passlab.model.cell import CellKey
from passlab.model.codec import digest
from passlab.model.difference import Difference, WrongElements
from passlab.model.jobs import Replayed
from passlab.model.launch import SKIPPED, Call, Launch
from passlab.model.outcome import Result
from passlab.reference.compare import compare
from passlab.reference.traits import Traits, read_traits
from passlab.toolchain.lab import Lab

_REPEATS_BEFORE_BLAME = 10


@dataclass
class Site:
    """One call of the script, with the cells that can serve it."""

    call: Call
    results: list[Result] = field(default_factory=list)
    runs: dict[CellKey, Replayed] = field(default_factory=dict)
    traits: Traits = field(default_factory=lambda: Traits(None, False, False))

    def written(self, key: CellKey) -> set[str]:
        changed = {index for index, blob in enumerate(self.runs[key].outputs) if blob != self.call.buffers[index].blob}
        return {name for name, tensor in self.call.tensors.items() if tensor.buffer in changed}


@dataclass(frozen=True)
class Opinion:
    """What one site says of one cell: right, wrong, or (None) neither."""

    right: bool | None
    reason: str
    peers: frozenset[CellKey] = frozenset()  # The cells that it agrees with.
    guilty: str | None = None
    error: WrongElements | None = None


def find_sites(lab: Lab, results: Iterable[Result]) -> list[Site]:
    results = list(results)
    programs: dict[object, set[str | None]] = {}
    for result in results:
        programs.setdefault(result.cell.key[:3], set()).add(result.binary.ttir if result.binary else None)
    # A kernel that reads its own number of warps is another program with each.
    varying = {result.cell.kernel for result in results if len(programs[result.cell.key[:3]]) > 1}
    sites: dict[str, Site] = {}
    for result in results:
        launch = result.cell.launch
        for call in launch.calls if launch and result.binary else ():
            assert launch and result.binary
            warps = result.cell.num_warps if launch.kernel in varying else None
            site = sites.setdefault(digest(_identity(launch, call), warps), Site(call))
            if not site.results:
                site.traits = read_traits(lab.blobs.text(result.binary.ttir) if result.binary.ttir else "")
            site.call = site.call if site.call.has_data else call
            site.results.append(result)
    return list(sites.values())


def _identity(launch: Launch, call: Call) -> object:
    """What makes two calls the same, whichever release recorded them."""
    constants = {name: text for name, text in launch.constants.items() if name not in call.arguments}
    return launch.kernel, launch.location, constants, call.grid, call.arguments, [each.size for each in call.buffers]


def run_site(site: Site, replayer: Replayer) -> None:
    obstacle = None
    if site.traits.follows_addresses:
        obstacle = "the kernel reads addresses from memory, so it cannot run outside its script"
    elif not site.call.has_data:
        obstacle = "its inputs were not kept: too large, or one of too many calls"
    for result in site.results:
        site.runs[result.cell.key] = Replayed(not_run=obstacle) if obstacle else replayer.run(result, site.call)


def has_true_inputs(site: Site, written: Collection[str]) -> bool:
    """Whether its buffers hold what a real run would have put there. `written` are origins that kernels changed."""
    return not any(each == SKIPPED or each in written for buffer in site.call.buffers for each in buffer.origins)


def weigh(site: Site, replayer: Replayer, trusted: Collection[CellKey]) -> dict[CellKey, Opinion]:
    """Groups that agree vote, one vote a distinct binary. A group with a `trusted` cell outranks the others."""
    finished = [result for result in site.results if site.runs[result.cell.key].outputs]
    camps = _camps(site, finished, replayer.lab)
    if len(camps) > 1:  # A rare race would look like a difference between binaries.
        site.runs.update({each.cell.key: replayer.run(each, site.call, _REPEATS_BEFORE_BLAME) for each in finished})
        finished = [result for result in finished if site.runs[result.cell.key].outputs]
        camps = _camps(site, finished, replayer.lab)
    unsteady = Opinion(None, "its results differ from run to run, so it is not judged by comparison")
    opinions = {each.cell.key: unsteady for each in finished if not site.runs[each.cell.key].steady}

    def weight(camp: list[Result]) -> tuple[bool, int]:
        return any(each.cell.key in trusted for each in camp), _binaries(camp)

    camps.sort(key=weight, reverse=True)
    tied = len(camps) > 1 and weight(camps[0]) == weight(camps[1])
    for position, camp in enumerate(camps):
        rival = camps[1 if position == 0 else 0] if position or tied else None
        opinion = _agreeing(site, camp) if rival is None else _differing(site, camp, rival, tied, replayer.lab)
        opinions.update({each.cell.key: opinion for each in camp})
    return opinions


def _binaries(camp: list[Result]) -> int:
    return len({each.binary.cubin for each in camp if each.binary})


def _camps(site: Site, finished: list[Result], lab: Lab) -> list[list[Result]]:
    camps: list[list[Result]] = []
    for result in finished:
        if site.runs[result.cell.key].steady:
            home = next((camp for camp in camps if not _difference(site, result, camp[0], lab)), None)
            camps.append([result]) if home is None else home.append(result)
    return camps


def _difference(site: Site, ours: Result, theirs: Result, lab: Lab) -> tuple[str, Difference] | None:
    a, b = site.runs[ours.cell.key].outputs, site.runs[theirs.cell.key].outputs
    for name, tensor in site.call.tensors.items():
        if a[tensor.buffer] != b[tensor.buffer]:
            found, expected = lab.blobs.get(a[tensor.buffer]), lab.blobs.get(b[tensor.buffer])
            if difference := compare(found, expected, tensor, site.traits.tolerance, bool(site.traits.coarsest)):
                return name, difference
    return None


def _agreeing(site: Site, camp: list[Result]) -> Opinion:
    peers = frozenset(each.cell.key for each in camp)
    if (others := _binaries(camp) - 1) == 0:
        return Opinion(None, "no other binary to compare it with", peers)
    within = f"within {site.traits.tolerance:g}" if site.traits.tolerance else "exactly"
    return Opinion(True, f"agrees {within} with {others} other {'binary' if others == 1 else 'binaries'}", peers)


def _differing(site: Site, camp: list[Result], rival: list[Result], tied: bool, lab: Lab) -> Opinion:
    found = _difference(site, camp[0], rival[0], lab) or _difference(site, rival[0], camp[0], lab)
    assert found
    name, difference = found
    if site.traits.order_dependent or not all(run.steady for run in site.runs.values()):
        return Opinion(None, "cells differ, but the result depends on the order of programs, so none is judged")
    if not difference.decisive:
        return Opinion(None, f"a few integers of {name} differ between cells, as rounding can explain")
    if tied:
        return Opinion(
            False, f"disagrees with {rival[0].cell}, and nothing says which is right: in {name}, {difference}"
        )
    return Opinion(
        False, f"differs from {len(rival)} other cells: in {name}, {difference}", error=difference.in_argument(name)
    )
