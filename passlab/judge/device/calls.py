"""Groups cells by the calls that they can serve, so that all of them run from the same buffers."""

from __future__ import annotations

import collections
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from passlab.judge.device.runner import Replayer
from passlab.model.cell import CellKey
from passlab.model.codec import digest
from passlab.model.files import Blobs
from passlab.model.jobs import Replayed
from passlab.model.launch import SKIPPED, Call
from passlab.model.obstacles import CannotRun
from passlab.model.outcome import Result
from passlab.model.transcript import BinaryRan
from passlab.reference.traits import Traits, read_traits


@dataclass
class SharedCall:
    """One call of the script, the cells that can serve it, and what happened when each did."""

    call: Call
    traits: Traits
    results: list[Result] = field(default_factory=list)
    runs: dict[CellKey, Replayed] = field(default_factory=dict)

    def run(self, replayer: Replayer) -> None:
        obstacle = None
        if self.traits.follows_addresses:
            obstacle = CannotRun.FOLLOWS_ADDRESSES
        elif not self.call.has_data:
            obstacle = CannotRun.INPUTS_NOT_KEPT
        for result in self.results:
            run = Replayed(not_run=obstacle) if obstacle else replayer.run(result, self.call)
            self.runs[result.cell.key] = run
            if replayer.lab.transcript:
                replayer.lab.transcript(BinaryRan(result.cell, replayer.runner.device.name, self.call, run))

    @property
    def finished(self) -> list[Result]:
        return [result for result in self.results if self.runs[result.cell.key].outputs]

    def written_by(self, key: CellKey) -> set[str]:
        """The arguments that a cell's run changed."""
        changed = {index for index, blob in enumerate(self.runs[key].outputs) if blob != self.call.buffers[index].blob}
        return {name for name, tensor in self.call.tensors.items() if tensor.buffer in changed}

    def has_true_inputs(self, written: Collection[str]) -> bool:
        """Whether its buffers hold what a real run would have put there. `written` are origins that kernels changed."""
        origins = (each for buffer in self.call.buffers for each in buffer.origins)
        return not self.call.after and not any(each == SKIPPED or each in written for each in origins)


def share_calls(blobs: Blobs, results: Sequence[Result]) -> list[SharedCall]:
    """Each of the results must have a launch and a binary."""
    reading_warps = _kernels_that_read_their_warps(results)
    calls: dict[str, SharedCall] = {}
    for result in results:
        launch, binary = result.cell.launch, result.binary
        assert launch and binary
        warps = result.cell.num_warps if launch.kernel in reading_warps else None
        repeats: collections.Counter[str] = collections.Counter()  # Of calls that differ only in their contents.
        for call in launch.calls:
            sizes = [buffer.size for buffer in call.buffers]
            shape = digest(launch.identity, launch.location, warps, call.grid, call.arguments, sizes)
            repeats[shape] += 1
            key = f"{shape}:{repeats[shape]}"
            if key not in calls:
                calls[key] = SharedCall(call, read_traits(blobs.text(binary.ttir) if binary.ttir else ""))
            if not calls[key].call.has_data:
                calls[key].call = call
            calls[key].results.append(result)
    return list(calls.values())


def _kernels_that_read_their_warps(results: Sequence[Result]) -> set[str | None]:
    """Such a kernel is another program with each number of warps, which shows in what the front end makes of it."""
    programs: dict[tuple[object, ...], set[str | None]] = collections.defaultdict(set)
    kernels = set()
    for result in results:
        key = result.cell.key
        made = programs[key.release, key.arch, key.source]
        made.add(result.binary.ttir if result.binary else None)
        if len(made) > 1:
            kernels.add(result.cell.kernel)
    return kernels
