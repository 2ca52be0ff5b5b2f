"""A kernel, ready to run."""

from __future__ import annotations

from dataclasses import dataclass

import passlab.emulator.instructions  # noqa: F401  (It fills the table of decoders.)
from passlab.emulator.decoding import Reader, Run, decode
from passlab.emulator.flow import Flow
from passlab.emulator.linking import link
from passlab.emulator.stops import GaveUp
from passlab.model.emulation import NotModelled
from passlab.ptx.parser import MalformedPtx, parse
from passlab.ptx.syntax import Instruction


@dataclass(slots=True)
class Step:
    instruction: Instruction
    run: Run
    guard: Reader | None
    dying: list[str]
    together: int
    is_a_stop: bool  # After it, other strands should have their turn or may join this one.
    stores: bool


class Program:
    def __init__(self, ptx: str, kernel: str) -> None:
        """Raises GaveUp."""
        try:
            self.kernel = link(parse(ptx), kernel)
        except MalformedPtx as error:
            raise GaveUp(NotModelled(f"PTX of which passlab {error}")) from None
        flow = Flow(self.kernel)
        self.ranks, self._dying = flow.ranks(), flow.dying()
        self._labelled = set(self.kernel.names.labels.values())
        self.steps: list[Step | None] = [None] * len(self.kernel.instructions)

    def step(self, pc: int) -> Step:
        """Raises Unmodelled. An instruction that is never reached is never decoded, so it need not be modelled."""
        if (step := self.steps[pc]) is None:
            instruction = self.kernel.instructions[pc]
            run, decoder = decode(instruction, self.kernel.names)
            guard = decoder.reader(instruction.guard, "pred") if instruction.guard else None
            is_a_stop = decoder.synchronises or pc + 1 in self._labelled
            dying, stores = self._dying.get(pc, []), instruction.opcode in ("st", "stmatrix")
            step = self.steps[pc] = Step(instruction, run, guard, dying, decoder.together, is_a_stop, stores)
        return step
