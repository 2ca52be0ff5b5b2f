"""One run of a campaign, from where its journal ends."""

from __future__ import annotations

import contextlib
import dataclasses
from dataclasses import dataclass
from pathlib import Path

from passlab.model.campaign import Plan, Summary
from passlab.toolchain.lab import Lab
from passlab.toolchain.open_farm import open_farm
from passlab.workflows.fuzz import bundles, corpus
from passlab.workflows.fuzz.campaign import Campaign
from passlab.workflows.fuzz.journal import Journal
from passlab.workflows.fuzz.search import search
from passlab.workflows.fuzz.start import check_resumable
from passlab.workflows.fuzz.triage import triage

_COMPILE_SECONDS, _RUN_SECONDS = 20.0, 5.0  # Generated programs need under a second for each.


@dataclass(frozen=True)
class RunOptions:
    """What may change from one run of a campaign to the next."""

    seconds: float
    programs: int | None
    reduce_seconds: float | None  # None for no triage.
    bundle: Path | None
    bundle_size: int
    ran: Path | None  # Results from a GPU, which are taken in in place of a search.
    timeout: float | None
    ray: str | None
    jobs: int | None


def fuzz(lab: Lab, journal: Journal, plan: Plan, options: RunOptions) -> Summary:
    """Ctrl-C ends it early, with what has been found."""
    patient = dataclasses.replace(lab.limits, run_seconds=options.timeout or _RUN_SECONDS)
    quick = dataclasses.replace(patient, compile_seconds=options.timeout or _COMPILE_SECONDS)
    progress, bundled, finished = lab.progress, 0, False
    with open_farm(quick, lab.transcript, options.ray, options.jobs) as farm, journal.held():
        check_resumable(journal, plan)
        if (stored := journal.plan()) is None:
            journal.begin(plan, corpus.gather(plan, farm, progress))
        campaign = Campaign(journal, stored or plan)
        with contextlib.suppress(KeyboardInterrupt):
            if options.ran:
                bundles.take_results(campaign, options.ran)
            else:
                search(campaign, farm, progress, options.seconds, options.programs)
            if options.bundle:
                bundled = bundles.bundle(campaign, farm, progress, options.bundle, options.bundle_size, lab.blobs)
            if options.reduce_seconds:
                farm.limits = patient
                triage(campaign, farm, progress, options.reduce_seconds)
            finished = True
    return dataclasses.replace(campaign.summary(), bundled=bundled, interrupted=not finished)
