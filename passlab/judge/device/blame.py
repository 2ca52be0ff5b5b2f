"""Judges a GPU run by the reference, and says whose fault a wrong one is: a pass's, the lowering's or ptxas's."""

from __future__ import annotations

import dataclasses
import math

from passlab.judge.device.agreement import Opinion, Site
from passlab.judge.device.assemblers import with_alternatives
from passlab.judge.device.gpu import Replayer
from passlab.model.outcome import Result
from passlab.model.target import route
from passlab.reference.evaluate import Evaluation
from passlab.reference.numbers import Undecidable
from passlab.report.words import listing
from passlab.session.references import References

LOWERING = "convert-triton-gpu-to-llvm"
_REPEATS = 10  # Of a cell that differs, to tell a race from a steady error.


def by_reference(site: Site, result: Result, replayer: Replayer) -> Opinion | None:
    """None where the reference cannot tell."""
    references, binary, launch = References.of(replayer.lab), result.binary, result.cell.launch
    run = site.runs[result.cell.key]
    if not (binary and binary.reference and launch and run.outputs):
        return None
    try:
        reference = references.reference(binary.reference, launch, site.call)
    except Undecidable:
        return None
    found = references.judge_run(reference, run.outputs)
    if found.right and not run.steady and reference.precision.exact:
        return Opinion(False, "right in its first run, but not the same in the next: a race")
    if found.right:
        return Opinion(True, f"agrees with the reference {reference}")
    if found.wrong is None:
        return None
    error = found.wrong[1].in_argument(found.wrong[0])
    if not replayer.run(result, site.call, _REPEATS).steady:
        race = "differently from run to run: a race, in the compiled code or between the kernel's own threads"
        return Opinion(False, f"wrong, and {race}; {found}", error=error)
    guilty, whose = _whose_fault(site, result, replayer, reference)
    return Opinion(False, f"{whose}: {found}, alike in {_REPEATS} runs", guilty=guilty, error=error)


def _whose_fault(site: Site, result: Result, replayer: Replayer, reference: Evaluation) -> tuple[str | None, str]:
    references, gpu = References.of(replayer.lab), replayer.lab.gpu()
    assert result.binary and result.binary.ttgir and gpu
    final = references.judge_ir(reference, result.binary.ttgir)
    if final.wrong:
        return result.guilty, "the pass changes the result" if result.guilty else "a pass changes the result"
    if route(result.cell.arch, gpu.arch) == "ptx":
        return None, "wrong through its PTX, where the driver is the assembler"
    binary = with_alternatives(replayer.lab, result.binary)
    fates = {}
    for other in binary.alternatives:
        twin = dataclasses.replace(result, binary=dataclasses.replace(binary, cubin=other.cubin))
        if outputs := replayer.run(twin, site.call).outputs:
            fates[other] = references.judge_run(reference, outputs).right
    if cures := [other for other, right in fates.items() if right]:
        names, settings = (listing((getattr(each, part) for each in cures), "or") for part in ("name", "setting"))
        if math.prod(binary.cluster) > 1:  # Blocks that miss a barrier can lose the race in the same way every time.
            return None, f"ptxas or a race between the blocks of a cluster, since it is right with {names}"
        return "ptxas", f"ptxas {binary.ptxas} miscompiles it; the same PTX is right with {names} (cure: {settings})"
    if not fates:
        return None, "wrong, and no other assembler could be tried"
    tried = listing(each.name for each in fates)
    if final.undecided:
        return None, f"the passes or the lowering are wrong, not ptxas: it is also wrong with {tried}"
    return LOWERING, f"the lowering to PTX is wrong: the final TTGIR is right, and the PTX is also wrong with {tried}"
