"""All the rules, on one call."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

from passlab.checks import hints
from passlab.checks.budget import Budget, OutOfBudget
from passlab.checks.kernel import Access, Invocation, Kernel, Ttir
from passlab.checks.memory import Memory, writes_of
from passlab.checks.operations import Site, Table
from passlab.checks.out_of_bounds import out_of_bounds
from passlab.checks.overflow import Answer, overflows
from passlab.checks.places import Place
from passlab.checks.search import Open, Way
from passlab.checks.symbolic import Unkept
from passlab.checks.terms import cone
from passlab.model.findings import Spot
from passlab.model.launch import Launch
from passlab.model.questions import DependsOn, OpenQuestion, OpNotModelled, Unsearched, Untracked, WrapMayBeMeant
from passlab.model.target import MAX_GRID
from passlab.model.violations import Violation

_OUT_OF_BUDGET = Answer(open=Open(Unsearched.OUT_OF_BUDGET))
_UNROLLABLE = frozenset(
    (
        Untracked.REDUCTION,
        Untracked.WHILE_CONDITION,
        Untracked.LOOP_IRREGULAR,
        Untracked.LOOP_VARYING_STEPS,
        Untracked.LOOP_END,
    )
)


@dataclass
class Analysis:
    violations: list[Violation] = field(default_factory=list)
    undecided: list[OpenQuestion] = field(default_factory=list)
    accesses: list[tuple[Spot, str]] = field(default_factory=list)  # Each is safe, undecided or overflows.
    steps: int = 0  # The work that it took.
    read_memory: bool = False  # If not, it holds whatever the buffers contain.


def written_by(ttir: Ttir, launch: Launch) -> set[str]:
    """The arguments that it may write. All of them, if some write cannot be traced."""
    return {name for _, names in writes_of(Invocation(ttir, launch, launch.calls[0])) for name in names}


def analyse(
    invocation: Invocation, memory: Memory, stopped: Callable[[], bool] = lambda: False, exhaustive: bool = True
) -> Analysis:
    """Without `exhaustive`, a small launch is treated as a large one must be: nothing is unrolled or enumerated."""
    if math.prod(invocation.call.grid) <= 0:
        return Analysis()
    if max(invocation.call.grid) > MAX_GRID[0] and not invocation.call.after:  # Not even the program ids would fit.
        spots = (invocation.spot(place, ()) for place in invocation.ttir.places if place.kind)
        return Analysis(accesses=[(spot, "undecided") for spot in spots])
    return _Analyser(invocation, memory, Budget(stopped), exhaustive).run()


class _Analyser:
    def __init__(self, invocation: Invocation, memory: Memory, budget: Budget, exhaustive: bool) -> None:
        self.invocation, self.memory, self.budget, self.exhaustive = invocation, memory, budget, exhaustive
        self.result = Analysis()
        self._contents = functools.cache(self._read)
        self._kernel = functools.cache(self._make_kernel)
        self.kernel = self._kernel(False, ())

    def _read(self, name: str) -> Table | Unkept:
        self.result.read_memory = True
        return self.memory.contents(self.invocation, self.budget, name)

    def _make_kernel(self, unrolls: bool, meant: tuple[Site, ...]) -> Kernel:
        self.budget.begin_question()
        return Kernel(self.invocation, self._contents, self.budget, unrolls, meant)

    def run(self) -> Analysis:
        places, result = self.invocation.ttir.places, self.result
        uncorrupted = [self._on_access(place) for place in places if place.kind]
        result.violations += out_of_bounds(self.kernel, filter(None, uncorrupted))
        for place in (each for each in places if not each.kind):
            for answer in hints.false_hints(self.kernel, place):
                if isinstance(answer, Violation):
                    result.violations.append(answer)
                else:
                    result.undecided.append(answer)
        return dataclasses.replace(result, steps=self.budget.spent)

    def _on_access(self, place: Place) -> Access | None:
        """Records the answer. Gives the access, unless it wraps or could not be worked out."""
        meant: tuple[Site, ...] = ()
        access, answer = self._ask(place, meant)
        while answer.meant:
            meant += (answer.meant,)
            access, answer = self._ask(place, meant)
        if meant and not answer.violations:
            location, expression = self.invocation.source(meant[0].op, meant[0].callers)
            answer = Answer(open=Open(WrapMayBeMeant(location, expression.text)))
        where = self.invocation.spot(place, access.arguments if access else ())
        self.result.violations += answer.violations
        if answer.open:
            question = OpenQuestion("int32-overflow", where.kernel, where.location, where.expression, answer.open.why)
            self.result.undecided.append(question)
        self.result.accesses.append(
            (where, "overflows" if answer.violations else "undecided" if answer.open else "safe")
        )
        return None if answer.violations or meant else access

    def _ask(self, place: Place, meant: tuple[Site, ...]) -> tuple[Access | None, Answer]:
        """Where unrolling would fill a gap, it goes before the solver, which is slow on what it cannot see into."""
        if place.not_modelled:
            return None, Answer(open=Open(OpNotModelled(place.not_modelled.name)))
        kernel = self._kernel(False, meant)
        if (access := self._access(kernel, place)) is None:
            return None, _OUT_OF_BUDGET
        if not (self.exhaustive and _unrolling_may_help(access)):
            return access, overflows(kernel, access, Way.ANY if self.exhaustive else Way.SOLVE)
        if not (quick := overflows(kernel, access, Way.NONE)).open:
            return access, quick
        in_full = self._access(self._kernel(True, meant), place)
        unrolled = overflows(self._kernel(True, meant), in_full, Way.ANY) if in_full else _OUT_OF_BUDGET
        if not unrolled.open:
            return access, unrolled
        self.budget.begin_question()
        return access, max(overflows(kernel, access, Way.ANY), unrolled, quick, key=_worth)

    def _access(self, kernel: Kernel, place: Place) -> Access | None:
        self.budget.begin_question()
        try:
            return kernel.access(place)
        except (OutOfBudget, RecursionError):
            return None


def _worth(answer: Answer) -> tuple[bool, int, bool]:
    """A settled answer is best; then one that found more; then one whose reason unrolling could not remove."""
    why = answer.open.why if answer.open else None
    return why is None, len(answer.violations), isinstance(why, DependsOn) and _UNROLLABLE.isdisjoint(why.unknowns)


def _unrolling_may_help(access: Access) -> bool:
    roots = [access.address, access.happens, access.path.escapes]
    gaps = (each.info for each in cone(roots) if each.op in ("unknown", "blur"))
    return any(each.wraps for each in roots) and any(each.reason in _UNROLLABLE for each in gaps)
