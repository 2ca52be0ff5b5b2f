"""The changes that `passlab fix` tries."""

from __future__ import annotations

from typing import NamedTuple

from passlab.model import remedy
from passlab.model.compiled import DISABLE_PTXAS_OPT, USE_BUFFER_OPS
from passlab.model.remedy import Change
from passlab.report.words import listing

_CALL = "import passlab; passlab.apply_patches({})"


class Advice(NamedTuple):
    kind: str  # As the JSON has it.
    description: str
    line: str  # To paste.


def advice_for(change: Change) -> Advice:
    match change:
        case remedy.ApplyPatches(names):
            return Advice("patch", f"apply the {listing(names)} patch{'es' * (len(names) > 1)}", _CALL.format(""))
        case remedy.SetOption(name, value, others):
            choice = f" (or {listing(others, 'or')})" if others else ""
            return Advice(name, f"use {name}={value}{choice}", f"{name}={value}")
        case remedy.DisablePtxasOptimiser():
            return Advice("ptxas", "turn off ptxas's optimiser", f'import os; os.environ["{DISABLE_PTXAS_OPT}"] = "1"')
        case remedy.DisableBufferOps():
            return Advice("variable", "turn off buffer ops", f'import os; os.environ["{USE_BUFFER_OPS}"] = "0"')
        case remedy.SkipPass(name):
            return Advice("skip_pass", f"leave out {name}", _CALL.format(f'skip_passes=["{name}"], repairs=False'))
        case remedy.ChangeRelease(version, is_newer):
            verb = "upgrade" if is_newer else "go back"
            return Advice("release", f"{verb} to Triton {version}", f"pip install triton=={version}")
        case remedy.ExcludeConfigs(bad, total):
            listed = ", ".join(f"dict({each})" for each in bad)
            keep = f"[c for c in configs if not any(bad.items() <= c.all_kwargs().items() for bad in [{listed}])]"
            return Advice("exclude_configs", f"exclude {len(bad)} of {total} autotune configs", f"configs = {keep}")
