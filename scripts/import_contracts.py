"""Two kinds of contract that import-linter lacks. `pyproject.toml` uses them."""

import graphlib
import sys

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, fields, output


class _Listing(Contract):
    def render_broken_contract(self, check: ContractCheck) -> None:
        for chain in check.metadata["chains"]:
            output.print_error(" -> ".join(chain))


class OnlyThese(_Listing):
    """All that `package` imports, directly or not, is the standard library or one of the `allowed` packages."""

    package = fields.StringField()
    allowed = fields.ListField(subfield=fields.StringField())
    exempt = fields.ListField(subfield=fields.StringField(), default=[])

    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        for module in self.exempt:
            graph.remove_module(module)
        allowed = tuple(f"{name}." for name in (self.package, *self.allowed, *sys.stdlib_module_names))
        reached = graph.find_upstream_modules(self.package, as_package=True)
        strays = sorted(module for module in reached if not f"{module}.".startswith(allowed))
        chains = [min(graph.find_shortest_chains(self.package, module), default=(module,)) for module in strays]
        return ContractCheck(kept=not chains, metadata={"chains": chains})


class NoCircles(_Listing):
    """Between any modules, late imports and those for type checking included."""

    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        importers = {module: graph.find_modules_that_directly_import(module) for module in graph.modules}
        try:
            graphlib.TopologicalSorter(importers).prepare()
        except graphlib.CycleError as error:
            return ContractCheck(kept=False, metadata={"chains": [error.args[1]]})
        return ContractCheck(kept=True)
