"""From a seed to its program."""

from __future__ import annotations

from passlab.generate.dice import Dice
from passlab.generate.gluon import layout_kernel
from passlab.generate.kernels import kernel
from passlab.generate.mutants import mutant
from passlab.model.program import Program
from passlab.model.seed import KERNEL, LAYOUT, Seed


def generate(seed: Seed, original: Program | None = None) -> tuple[Program, int]:
    """Also gives the number of draws that it took. A mutant needs its `original`."""
    dice = Dice(seed.streams, seed.starts)
    if seed.family == KERNEL:
        program = kernel(seed, dice)
    elif seed.family == LAYOUT:
        program = layout_kernel(seed, dice)
    else:
        assert original
        program = mutant(seed, dice, original)
    return program, dice.draws
