"""For `check`: an autotuner never launches a config that is too large for the GPU, so its faults are none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from passlab.checks.analysis import Analysis
from passlab.judge.compiling import classify
from passlab.model.status import Status
from passlab.report.wording.violations import as_finding
from passlab.session.session import Session, Variant


def skipped_configs(session: Session, variant: Variant, analyses: Mapping[str, Sequence[Analysis]]) -> list[str]:
    """Their launches' keys. Compiling takes time, so only one with a fault that some rival lacks is asked about."""
    launches = session.capture.launches
    sites = {key: _sites(found) for key, found in analyses.items()}
    suspects = [
        launch
        for launch in launches
        if any(sites[launch.key] - sites[rival.key] for rival in launches if set(rival.tunings) & set(launch.tunings))
    ]
    cells = [session.cell(launch, *variant) for launch in suspects]
    results = session.lab.map(
        lambda cell: classify(cell, session.compile(session.job(cell, last_stage=cell.arch.assembly_stage))), cells
    )
    return [launch.key for launch, result in zip(suspects, results) if result.status is Status.OUT_OF_RESOURCES]


def _sites(analyses: Sequence[Analysis]) -> set[object]:
    findings = (as_finding(violation) for each in analyses for violation in each.violations)
    return {(each.location, each.rule, each.expression) for each in findings}
