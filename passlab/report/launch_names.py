"""Names a cell so that it can be told from its kernel's others."""

from __future__ import annotations

import re
from collections.abc import Sequence

from passlab.model.cell import Cell
from passlab.model.launch import Launch, Parameter
from passlab.model.launch_options import VARIED


def name_among(cell: Cell, cells: Sequence[Cell]) -> str:
    others = [_settings(each.launch) for each in cells if each.launch and each.kernel == cell.kernel]
    own = _settings(cell.launch) if cell.launch else {}
    differing = [words for name, words in own.items() if any(each.get(name) != words for each in others)]
    if any(re.match(r"\w+=", each) for each in differing):  # A descriptor's tile follows from the constants.
        differing = [each for each in differing if ": tensordesc" not in each]
    modules = {each.launch.module for each in cells if each.launch and each.kernel == cell.kernel}
    differing += [cell.launch.module] if cell.launch and len(modules) > 1 else []
    return f"{cell.kernel} on {cell}" + (f" ({', '.join(differing)})" if differing else "")


def _settings(launch: Launch) -> dict[str, str]:
    def words(each: Parameter) -> str:
        if each.constant is not None:
            return f"{each.name}={each.constant}"
        return f"{each.name}: {each.type}" + (" divisible by 16" if each.divisible else "")

    return {**{each.name: words(each) for each in launch.identity.parameters}, "": f"num_ctas={launch.num_ctas}"}


def unlike(before: Launch, after: Launch) -> list[str]:
    """How a script launched a kernel otherwise, apart from the options."""
    old, new = _settings(before), _settings(after)
    return [
        f"{old[name]} -> {new[name]}" for name in old if name in new and old[name] != new[name] and name not in VARIED
    ]
