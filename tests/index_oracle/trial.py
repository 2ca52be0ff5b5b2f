"""Sets what the analysis says of a program against what truly happens in it."""

import collections
import re
from dataclasses import dataclass, field

import numpy as np

from index_oracle.front_end import signature
from passlab.checks.analysis import analyse
from passlab.checks.kernel import Invocation
from passlab.checks.memory import Memory
from passlab.model.launch import Buffer, Call, Launch, Parameter, Scalar, Tensor


def answers(program, ttir, exhaustive):
    """Safe, undecided or overflows, by the line of each access."""
    arguments, buffers, blobs = {name: Scalar(value) for name, value in program.scalars.items()}, [], {}
    for name, (dtype, values) in program.tensors.items():
        blobs[name] = np.array(values, dtype).tobytes()
        arguments[name] = Tensor(dtype, (len(values),), (1,), len(buffers), 0)
        buffers.append(Buffer(len(blobs[name]) or 1 << 40, None if name in program.hidden else name))
    parameters = tuple(Parameter(name, kind) for name, kind in signature(program).items())
    call, launch = Call((*program.grid, 1), arguments, tuple(buffers)), Launch("", "", program.name, None, parameters)
    invocation = Invocation(ttir, launch, call)
    analysis = analyse(invocation, Memory(blobs.get, lambda key: None), exhaustive=exhaustive)
    return {spot.location.line: state for spot, state in analysis.accesses}


def unused_loads(program):
    """The compiler drops these, so nothing need be said of them."""
    used, lines = set(), set()
    for number, line in reversed(list(enumerate(program.source.splitlines(), 1))):
        assigned = re.fullmatch(r"\s*(v\d+) = (.*)", line)
        if assigned and assigned[1] not in used and "atomic" not in line:
            lines.add(number)
        else:
            used.update(re.findall(r"v\d+", line))
    return lines


@dataclass
class Tally:
    programs: collections.Counter = field(default_factory=collections.Counter)
    accesses: collections.Counter = field(default_factory=collections.Counter)
    with_feature: collections.Counter = field(default_factory=collections.Counter)
    undecided_with_feature: collections.Counter = field(default_factory=collections.Counter)
    false_proofs: list = field(default_factory=list)  # The programs' names.
    false_alarms: list = field(default_factory=list)

    def add(self, program, corrupt, said):
        """An access of which nothing is said counts as proved. One undecided access makes the program undecided."""
        if any(said.get(line, "safe") == "safe" for line in corrupt - (unused_loads(program) - said.keys())):
            self.false_proofs.append(program.name)
        if any(state == "overflows" and line not in corrupt for line, state in said.items()):
            self.false_alarms.append(program.name)
        undecided = "undecided" in said.values()
        self.programs.update({"all": 1, "corrupt": int(bool(corrupt)), "undecided": int(undecided)})
        self.accesses.update(said.values())
        self.with_feature.update(program.features)
        self.undecided_with_feature.update(program.features if undecided else ())

    @property
    def undecided_share(self):
        return self.programs["undecided"] / self.programs["all"]
