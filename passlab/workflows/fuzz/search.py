"""Keeps a farm busy with batches until the time or the count is used up."""

from __future__ import annotations

import dataclasses
import itertools
import math
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait

from passlab.model.campaign import Tried
from passlab.report.campaign import progress_line
from passlab.toolchain.farm import Farm, Performed
from passlab.toolchain.progress import Progress
from passlab.workflows.fuzz.campaign import Campaign
from passlab.workflows.fuzz.planner import BATCH_SIZE
from passlab.workflows.fuzz.trial import try_batch


def search(campaign: Campaign, farm: Farm, progress: Progress, seconds: float, programs: int | None) -> None:
    """Both limits are for the whole campaign, with its earlier runs."""
    planner, started = campaign.planner, time.monotonic() - campaign.seconds
    last = math.ceil(programs / BATCH_SIZE) if programs else math.inf
    numbers = (number for number in itertools.count() if not planner.has_tried(number))
    number = next(numbers)
    running: set[Future[Performed[Tried]]] = set()
    while True:
        while len(running) < farm.width and number < last and planner.can_plan(number):
            if time.monotonic() - started >= seconds:
                break
            campaign.require_generator()
            running.add(farm.submit(try_batch, planner.batch(number)))
            number = next(numbers)
        if not running:
            return
        done, running = wait(running, 1, FIRST_COMPLETED)
        for future in done:
            campaign.record(dataclasses.replace(farm.result(future), seconds=round(time.monotonic() - started, 1)))
        line = progress_line(time.monotonic() - started, campaign.fates, planner.combinations, len(campaign.groups))
        progress.say(line)
