"""Words for the values that passlab makes up."""

from __future__ import annotations

from passlab.model.launch import StandIn, StandInUsed
from passlab.report.words import at_line

_KINDS = {
    StandIn.KERNEL_OUTPUT: "a kernel's output that was not computed",
    StandIn.LARGE_TENSOR: "a value of a tensor too large to compute, given to a refused launch, or sent by a process",
    StandIn.TIME: "a pretended time",
    StandIn.MEMORY_IN_USE: "a pretended figure for the memory in use",
    StandIn.GRAPH_REPLAY: "a CUDA graph that was neither recorded nor replayed",
    StandIn.TENSOR_MAP: "a TMA descriptor that no driver encoded",
    StandIn.IN_ANOTHER_PROCESS: "a made-up value in another of its processes",
}


def stand_in_words(used: StandInUsed) -> str:
    return f"the script went on with {_KINDS[used.kind]}{at_line(used.location)}"
