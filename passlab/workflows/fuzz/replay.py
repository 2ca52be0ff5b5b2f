"""`passlab fuzz --replay`: the program that a seed stands for."""

from __future__ import annotations

from pathlib import Path

from passlab.generate.programs import generate
from passlab.model.errors import PasslabError
from passlab.model.program import Program
from passlab.model.seed import GENERATOR, Seed
from passlab.workflows.fuzz.campaign import Campaign
from passlab.workflows.fuzz.journal import Journal


def program_of(seed: Seed, folder: Path | None) -> Program:
    """A campaign's journal has the programs of its hits, and the kernels that its mutants come from."""
    if seed.generator == GENERATOR and not seed.original:
        return generate(seed)[0]
    journal = folder and Journal(folder)
    plan = journal and journal.plan()
    if not (journal and plan):
        kind = "a mutant" if seed.original else "another version of the generator"
        raise PasslabError(f"the seed of {kind} needs its campaign: name that folder with -o")
    campaign = Campaign(journal, plan)
    if hit := campaign.hit(seed):
        return hit.program
    original = next((each for each in campaign.corpus if each.name == seed.original), None)
    if original is None or seed.generator != GENERATOR:
        raise PasslabError(f"the campaign in {folder} does not have {seed}")
    return generate(seed, original.program)[0]
