"""From a seed to its program."""

from __future__ import annotations

from passlab.generate.bits import bit_kernel
from passlab.generate.dice import Dice
from passlab.generate.gluon import layout_kernel
from passlab.generate.indices import index_kernel
from passlab.generate.kernels import kernel
from passlab.generate.mutants import mutant
from passlab.generate.nests import nest_kernel
from passlab.model.program import Program
from passlab.model.seed import BITS, INDEX, KERNEL, LAYOUT, NEST, Seed

_FROM_SCRATCH = {KERNEL: kernel, LAYOUT: layout_kernel, NEST: nest_kernel, INDEX: index_kernel, BITS: bit_kernel}


def generate(seed: Seed, original: Program | None = None) -> tuple[Program, int]:
    """Also gives the number of draws that it took. A mutant needs its `original`."""
    dice = Dice(seed.streams, seed.starts)
    if seed.family in _FROM_SCRATCH:
        program = _FROM_SCRATCH[seed.family](seed, dice)
    else:
        assert original
        program = mutant(seed, dice, original)
    return program, dice.draws
