"""The search of a campaign."""

from __future__ import annotations

import dataclasses
import itertools
import math
from concurrent.futures import Future

from passlab.model.campaign import Tried
from passlab.report.campaign import progress_line
from passlab.toolchain.farm import Farm, Performed
from passlab.toolchain.progress import Progress
from passlab.workflows.batches import run_batches
from passlab.workflows.fuzz.campaign import Campaign
from passlab.workflows.fuzz.planner import BATCH_SIZE
from passlab.workflows.fuzz.trial import try_batch


def search(campaign: Campaign, farm: Farm, progress: Progress, seconds: float, programs: int | None) -> None:
    """Both limits are for the whole campaign, with its earlier runs."""
    planner, last = campaign.planner, math.ceil(programs / BATCH_SIZE) if programs else math.inf
    numbers = (number for number in itertools.count() if not planner.has_tried(number))

    def submit(number: int) -> Future[Performed[Tried]]:
        campaign.require_generator()
        return farm.submit(try_batch, planner.batch(number))

    def may_start(number: int) -> bool:
        return number < last and planner.can_plan(number)

    for batches, spent in run_batches(farm, numbers, submit, may_start, campaign.seconds, seconds):
        for tried in batches:
            campaign.record(dataclasses.replace(tried, seconds=round(spent, 1)))
        progress.say(progress_line(spent, campaign.fates, planner.combinations, len(campaign.groups)))
