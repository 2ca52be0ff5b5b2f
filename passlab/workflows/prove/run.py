"""One run of a proof, from where its journal ends."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from passlab.model.codec import digest
from passlab.model.errors import PasslabError
from passlab.model.proof import JudgedBatch, JudgedCase, Proof, ProofEnded, ProofPlan
from passlab.model.version import __version__
from passlab.report.words import listing
from passlab.toolchain.cache import work_folder
from passlab.toolchain.lab import Lab
from passlab.toolchain.open_farm import open_farm
from passlab.workflows.prove.search import search
from passlab.workflows.prove.state import Journal, ProofState
from passlab.workflows.prove.triage import triage

_FLAGS = {"seed": "--seed", "releases": "--triton", "archs": "--arch", "warps": "--warps", "ops": "--op"}


@dataclass(frozen=True)
class ProveOptions:
    """What may change from one run to the next."""

    folder: Path | None
    seconds: float
    cases: int | None
    reduce_seconds: float | None  # None for no triage.
    ray: str | None = None
    jobs: int | None = None


def prove(lab: Lab, plan: ProofPlan, options: ProveOptions) -> Proof:
    """Ctrl-C ends it early, with what has been found."""
    with (
        _opened(plan, options.folder) as state,
        open_farm(lab.limits, lab.transcript, options.ray, options.jobs) as farm,
    ):
        interrupted = True
        with contextlib.suppress(KeyboardInterrupt):
            search(state, farm, lab.progress, options.seconds, options.cases)
            if options.reduce_seconds:
                triage(state, farm, lab.progress, options.reduce_seconds)
            if not state.has_ended and (options.reduce_seconds or not state.groups):
                state.record(ProofEnded())
            interrupted = False
    return state.summary(interrupted)


def stored_case(folder: Path, number: int) -> JudgedCase:
    journal = Journal(folder)
    batches = (each for each in journal.entries() if isinstance(each, JudgedBatch)) if journal.plan() else ()
    if found := next((each for batch in batches for each in batch.cases if each.number == number), None):
        return found
    raise PasslabError(f"{folder} holds no proof with a case {number}")


@contextlib.contextmanager
def _opened(plan: ProofPlan, folder: Path | None) -> Iterator[ProofState]:
    """With no folder of the user's, only a proof that has not ended is resumed: a build may have changed since."""
    with contextlib.ExitStack() as stack:
        journal = Journal(folder or _in_the_cache(stack, plan))
        stack.enter_context(journal.held())
        stored = journal.plan()
        if stored and (
            flags := [flag for name, flag in _FLAGS.items() if getattr(stored, name) != getattr(plan, name)]
        ):
            raise PasslabError(
                f"{journal.folder} holds a proof with another {listing(flags)}; "
                "repeat its options to resume it, or choose another folder"
            )
        state = ProofState(journal, stored) if stored else None
        if state is None or (state.has_ended and folder is None):
            journal.begin(plan)
            state = ProofState(journal, plan)
        yield state


def _in_the_cache(stack: contextlib.ExitStack, plan: ProofPlan) -> Path:
    if (proofs := stack.enter_context(work_folder("proofs"))) is None:
        raise PasslabError("passlab's cache cannot be written; name a folder with -o")
    return Path(proofs, digest(plan, __version__)[:8])
