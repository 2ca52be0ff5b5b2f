"""Puts a sweep's facts into words, which is how a bundle keeps them."""

from __future__ import annotations

import dataclasses

from passlab.model.outcome import Result, Sweep
from passlab.model.worded import Worded
from passlab.report.wording.defects import defect_words
from passlab.report.wording.notes import note_words
from passlab.report.wording.problems import problem_words
from passlab.report.wording.reasons import reason_words


def in_words(sweep: Sweep) -> Sweep:
    notes = tuple(Worded(note_words(note)) for note in sweep.notes)
    return dataclasses.replace(sweep, results=tuple(map(_result_in_words, sweep.results)), notes=notes)


def _result_in_words(result: Result) -> Result:
    return dataclasses.replace(
        result,
        message=Worded(problem_words(result.message), result.symptom) if result.message else None,
        trace=(),
        reason=Worded(reason_words(result.reason)),
        diagnoses=tuple(
            dataclasses.replace(each, reason=Worded(defect_words(each.reason))) for each in result.diagnoses
        ),
    )
