"""Every kind of fact has words of its own, and no wording can change a verdict."""

import enum
import typing

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from records import records

from passlab.model.defects import KnownDefect
from passlab.model.doubts import Doubt
from passlab.model.notes import Note
from passlab.model.obstacles import Fault, Obstacle
from passlab.model.problems import Problem, Quoted
from passlab.model.questions import WhyOpen
from passlab.model.reasons import Reason
from passlab.model.worded import Worded
from passlab.report.wording.defects import defect_words
from passlab.report.wording.doubts import doubt_words
from passlab.report.wording.notes import note_words
from passlab.report.wording.obstacles import fault_words, obstacle_words
from passlab.report.wording.problems import problem_words
from passlab.report.wording.questions import why_open
from passlab.report.wording.reasons import reason_words

pytestmark = pytest.mark.quick
WORDS = {
    problem_words: Problem,
    reason_words: Reason,
    note_words: Note,
    doubt_words: Doubt,
    obstacle_words: Obstacle,
    fault_words: Fault,
    defect_words: KnownDefect,
    why_open: WhyOpen,
}


@pytest.mark.parametrize("words", WORDS)
@settings(max_examples=12, phases=[Phase.generate])  # Shrinking so many records takes minutes.
@given(st.data())
def test_every_kind_of_fact_has_words_of_its_own(words, data):
    facts = []
    for kind in typing.get_args(WORDS[words]):
        if issubclass(kind, enum.Enum):
            facts += kind
        elif kind not in (Quoted, Worded):
            facts.append(data.draw(records(kind)))
    texts = [words(fact) for fact in facts]
    assert len(set(texts)) == len(texts)
    for fact, text in zip(facts, texts):
        assert isinstance(text, str) and type(fact).__name__ + "(" not in text
