"""`int32-overflow`: an access is corrupt if, anywhere in the launch, its address or mask is not the exact one."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from passlab.checks.budget import OutOfBudget
from passlab.checks.cures import cure_for
from passlab.checks.kernel import Access, Kernel
from passlab.checks.meant import may_be_meant
from passlab.checks.operations import Site
from passlab.checks.search import Open, Way, Witness, find, unconfirmed
from passlab.checks.terms import Term, cone, evaluate
from passlab.model.launch import users_line
from passlab.model.questions import Unsearched
from passlab.model.violations import Advice, Violation, Wraps


@dataclass(frozen=True)
class Answer:
    """With no part, it is a proof."""

    violations: tuple[Violation, ...] = ()
    open: Open | None = None  # What is still in doubt, were those fixed.
    meant: Site | None = None  # A wrap that the kernel may rely on. The rest of the answer is then not worked out.


def overflows(kernel: Kernel, access: Access, ways: Way) -> Answer:
    """After each finding the search goes on as if its fix had been applied."""
    question = _Question(kernel, access)
    wrapping = {term for term in question.terms if term.op in ("fit", "blur")}
    found: list[Violation] = []
    try:
        while wrapping and (hit := find(question.corrupt(wrapping), kernel.budget, ways)):
            if isinstance(hit, Open):
                return Answer(tuple(found), hit)
            kernel.budget.begin_question()
            if (blamed := question.blame(hit, wrapping)) is None:
                return Answer(tuple(found), unconfirmed(question.terms))
            site, violation = blamed
            if may_be_meant(kernel, access, site):
                return Answer(meant=site)
            found.append(violation)
            wrapping -= question.widened_with(site)
        return Answer(tuple(found), None if found else _escapes(kernel, access, ways))
    except OutOfBudget:
        return Answer(tuple(found), Open(Unsearched.OUT_OF_BUDGET))


def _escapes(kernel: Kernel, access: Access, ways: Way) -> Open | None:
    """A proof covers only the trips that the loops' variables range over."""
    escapes, terms = access.path.escapes, kernel.terms
    if escapes is terms.false:
        return None
    hit = find(terms.any_of(escapes.plain, terms.on_machine(cone([escapes]))[escapes]), kernel.budget, ways)
    return Open(Unsearched.LOOP_MAY_GO_ON) if isinstance(hit, Witness) else hit


class _Question:
    def __init__(self, kernel: Kernel, access: Access) -> None:
        self.kernel, self.access = kernel, access
        self.terms = cone(each for each in (access.address, access.happens) if each.wraps)

    def corrupt(self, wrapping: Collection[Term]) -> Term:
        terms, address, happens = self.kernel.terms, self.access.address, self.access.happens
        machine = terms.on_machine(self.terms, wrapping)
        moved, toggled = (terms.differ(machine.get(each, each.plain), each.plain) for each in (address, happens))
        return terms.any_of(terms.both(happens.plain, moved), toggled)

    def blame(self, hit: Witness, wrapping: set[Term]) -> tuple[Site, Violation] | None:
        """The first op that wraps there and does harm alone.

        None if no wrapped value is known, so that there is nothing to show.
        """
        machine = self.kernel.terms.on_machine(self.terms, wrapping)
        self.kernel.budget.spend(len(self.terms))
        values = evaluate(cone(machine.values()), hit.point)
        seen = {term: values[meaning] for term, meaning in machine.items()}
        first_of: dict[Site, Term] = {}
        for term in self._used(hit, seen):
            if term.op == "fit" and seen[term.args[0]] not in (None, seen[term]):
                first_of.setdefault(term.info, term)
        if not first_of:
            return None
        alone = (site for site in first_of if hit.value_of(self.corrupt(self.widened_with(site) & wrapping)))
        site = next(alone, next(iter(first_of)))
        return site, self._violation(first_of[site], hit, seen)

    def _used(self, hit: Witness, seen: dict[Term, int | None]) -> list[Term]:
        """The terms, less the sides of choices that neither meaning takes there."""
        exact = evaluate(cone(each.plain for each in self.terms), hit.point)
        used = {self.access.address, self.access.happens}
        for term in (each for each in reversed(self.terms) if each in used):
            tests = {seen[term.args[0]], exact[term.args[0].plain]} if term.op == "select" else set()
            used.update((term.args[0], term.args[1 if 1 in tests else 2]) if tests in ({0}, {1}) else term.args)
        return [each for each in self.terms if each in used]

    def widened_with(self, site: Site) -> set[Term]:
        """An op is widened at all its elements and trips, or at none."""
        found: set[Term] = set()
        for term in self.terms:
            follows = term.op not in ("lt", "eq", "table") and not found.isdisjoint(term.args)
            if follows or (term.op == "fit" and term.info == site):
                found.add(term)
        sites = {term.info for term in found if term.op == "fit"}
        return found | {term for term in self.terms if term.op == "fit" and term.info in sites}

    def _violation(self, guilty: Term, hit: Witness, seen: dict[Term, int | None]) -> Violation:
        site: Site = guilty.info
        invocation, exact = self.kernel.invocation, seen[guilty.args[0]]
        assert exact is not None
        location, expression = invocation.source(site.op, site.callers)
        is_a_part = site.op.name == "tt.addptr" or users_line(site.op.locations) is None
        wraps = Wraps(_operands(guilty, exact, seen), exact, site.wrap(exact), site.bits, site.unsigned, is_a_part)
        in_offsets = any(term.op == "offset" for term in self.widened_with(site))
        cure = Advice.WIDEN_THE_BASE if in_offsets else cure_for(invocation.ttir.dataflow, site, expression)
        point, corrupted = self.kernel.describe(hit.point), invocation.spot(self.access.place, self.access.arguments)
        return Violation(self.kernel.name, location, expression.text, wraps, cure, point, (corrupted,))


def _operands(guilty: Term, exact: int, seen: dict[Term, int | None]) -> tuple[int, ...]:
    site, parts = guilty.info, guilty.args[0].args
    if not site.op.name.endswith(("addi", "subi", "muli", "shli")) or len(parts) != 2:
        return (exact,)
    if not site.repeated:
        return tuple(seen[each] or 0 for each in parts)
    step = seen[parts[1].args[1]] if parts[1].op == "mul" else None  # Of start + trip * step.
    return (exact,) if step is None else (exact - step, -step if site.op.name == "arith.subi" else step)
