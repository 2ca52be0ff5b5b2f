"""Takes a campaign's programs to a GPU as one bundle, and brings the results back."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

from passlab.generate.programs import generate
from passlab.judge.device.assemblers import with_alternatives
from passlab.judge.passes import is_exact
from passlab.model.bundle import blob_names, write_bundle
from passlab.model.campaign import Batch, Hit, RanElsewhere
from passlab.model.cell import Release
from passlab.model.errors import PasslabError
from passlab.model.files import Blobs, read_text
from passlab.model.launch import Location
from passlab.model.outcome import Result, Sweep
from passlab.model.seed import Seed
from passlab.model.target import Target
from passlab.report.json_report import read_failure
from passlab.report.stored import in_words
from passlab.toolchain.farm import Farm
from passlab.toolchain.lab import Lab
from passlab.toolchain.progress import Progress
from passlab.workflows.fuzz.campaign import Campaign
from passlab.workflows.fuzz.planner import BATCH_SIZE
from passlab.workflows.fuzz.trial import Bench


def _candidates(campaign: Campaign) -> Iterator[Batch]:
    """Those that reached something new, then the others."""
    batches = map(campaign.planner.batch, range(campaign.batches))
    others = ((batch.release, seed) for batch in batches for seed in batch.seeds)
    waiting: dict[tuple[Release, Target], list[Seed]] = {}
    seen = set()
    for release, seed in itertools.chain(campaign.planner.promising(), others):
        if (release, seed) not in seen:
            seen.add((release, seed))
            waiting.setdefault((release, seed.arch), []).append(seed)
            if len(waiting[release, seed.arch]) == BATCH_SIZE:
                yield campaign.batch_of(release, tuple(waiting.pop((release, seed.arch))))
    yield from (campaign.batch_of(release, tuple(seeds)) for (release, _), seeds in waiting.items())


def bundle(campaign: Campaign, farm: Farm, progress: Progress, path: Path, most: int, blobs: Blobs) -> int:
    """Returns the number of programs in it."""
    campaign.require_generator()
    results: list[Result] = []
    wanted = itertools.takewhile(lambda _: len(results) < most, _candidates(campaign))
    for made, contents in farm.map(compile_cases, wanted):
        results.extend(made)
        for content in contents:
            blobs.put(content)
        progress.say(f"bundling: {min(len(results), most)} of {most} programs")
    if not results:
        raise PasslabError("no bundle was written: the campaign has no program that compiles")
    write_bundle(path, in_words(Sweep(str(campaign.journal.folder), tuple(results[:most]), generated=True)), blobs)
    return len(results[:most])


def compile_cases(lab: Lab, batch: Batch) -> tuple[list[Result], list[bytes]]:
    """The job. Each launch has its seed where an autotuned one has its config."""
    results = []
    with contextlib.closing(Bench(lab, batch)) as bench:
        for seed in batch.seeds:
            result = bench.compile(generate(seed, batch.originals.get(seed.original))[0])
            if is_exact(lab, result) and result.cell.launch and result.binary:
                name, launch = str(seed), result.cell.launch
                calls = tuple(dataclasses.replace(call, location=None) for call in launch.calls)
                launch = dataclasses.replace(
                    launch, source_key=name, config=name, location=Location(name, 1), calls=calls
                )
                cell, binary = (
                    dataclasses.replace(result.cell, launch=launch),
                    with_alternatives(lab, result.binary, False),
                )
                results.append(dataclasses.replace(result, cell=cell, binary=binary))
    return results, [lab.blobs.get(name) for name in dict.fromkeys(blob_names(results))]


def take_results(campaign: Campaign, path: Path) -> None:
    """`path` is what `passlab run --json` wrote."""
    text = read_text(path)
    checksum = hashlib.sha256(text.encode()).hexdigest()
    if checksum in campaign.imported:
        return
    campaign.require_generator()
    hits = []
    try:
        content = json.loads(text)
        rows = [row for row in content["results"] if row["ran"]]
        for row in rows:
            seed, seen = Seed.parse(row["config"] or ""), read_failure(row)
            release = Release(row["triton"], row["python"])
            originals = campaign.batch_of(release, (seed,)).originals
            if release not in campaign.plan.releases or (seed.original and not originals):
                raise ValueError(f"{seed} is from another campaign")
            if seen.status.is_fault:
                program = generate(seed, originals.get(seed.original))[0]
                failure = seen.status, seen.guilty, seen.message
                hits.append(Hit(seed, release, program, *failure, content["gpu"], seen.symptom))
    except (ValueError, KeyError, TypeError, PasslabError) as error:
        raise PasslabError(f"{path} is not the JSON of `passlab run` for this campaign's bundle: {error}") from None
    if not rows:
        raise PasslabError(f"{path} holds no program that ran on a GPU")
    campaign.record(RanElsewhere(checksum, len(rows), tuple(hits)))
