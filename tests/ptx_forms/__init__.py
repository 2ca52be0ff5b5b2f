"""Each form of each instruction in a kernel of its own, to run on Hopper and on the emulator."""

from ptx_forms import collective, faulty, scalar


def all_forms():
    return [*scalar.forms(), *collective.forms(), *faulty.forms()]
