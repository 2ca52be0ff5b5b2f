"""The codec, on every kind of record that is sent or stored."""

import contextlib
import dataclasses
import json
import typing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from records import JSON, records

from passlab.model.campaign import Original, Plan, RanElsewhere, Triaged, Tried
from passlab.model.codec import decode, digest, encode
from passlab.model.launch import Argument, Buffer, Location, Scalar
from passlab.model.messages import Message
from passlab.model.notes import Note
from passlab.model.outcome import Sweep
from passlab.model.problems import Problem
from passlab.model.reasons import Reason
from passlab.model.status import Status
from passlab.model.target import Target

pytestmark = pytest.mark.quick
STORED = [Sweep, Plan, Original, Tried, RanElsewhere, Triaged]
UNIONS = {"Message": Message, "Problem": Problem, "Reason": Reason, "Note": Note, "Argument": Argument}


def through_text(value):
    return json.loads(json.dumps(encode(value)))


@pytest.mark.parametrize("union", UNIONS)
@settings(max_examples=12)
@given(st.data())
def test_each_member_of_a_union_comes_back_as_itself(union, data):
    for member in typing.get_args(UNIONS[union]):
        value = data.draw(records(member))
        assert repr(decode(UNIONS[union], through_text(value))) == repr(value)  # Unlike ==, it tells True from 1.


@pytest.mark.parametrize("kind", STORED)
@settings(max_examples=25)
@given(st.data())
def test_a_stored_record_comes_back(kind, data):
    value = data.draw(records(kind))
    again = decode(kind, through_text(value))
    assert repr(again) == repr(value) and digest(again) == digest(value)


def places(data):
    """Each item of nested JSON, as its container and key."""
    keys = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    return [place for key in keys for place in [(data, key), *places(data[key])]]


@pytest.mark.parametrize("kind", STORED)
@settings(max_examples=25)
@given(st.data())
def test_damage_is_a_value_error_or_gives_a_sound_record(kind, data):
    stored = through_text(data.draw(records(kind)))
    for container, key in data.draw(st.lists(st.sampled_from(places(stored)), min_size=1, max_size=5)):
        container[key], whole = data.draw(JSON), container[key]
        read = None
        with contextlib.suppress(ValueError):
            read = decode(kind, stored)
        assert read is None or repr(decode(kind, through_text(read))) == repr(read)
        container[key] = whole


@given(records(Buffer), JSON)
def test_fields_that_are_missing_take_defaults_and_unknown_ones_are_ignored(buffer, anything):
    stored = {**through_text(buffer), "from_a_later_release": anything}
    del stored["origins"]
    assert decode(Buffer, stored) == dataclasses.replace(buffer, origins=())


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (Location, {"file": "a.py"}),
        (Location, {"file": "a.py", "line": True}),
        (Location, {"file": "a.py", "line": "3"}),
        (Buffer, {"size": 1, "origins": "abc"}),
        (Status, "fine"),
        (Target, "sm_90"),
        (Target, 90.0),
        (Reason, {"$": "Unjudged", "name": "UNHEARD_OF"}),
    ],
)
def test_what_does_not_fit_is_refused(kind, data):
    with pytest.raises(ValueError):
        decode(kind, data)


@given(records(Scalar), records(Scalar))
def test_digests_differ_where_values_do(one, other):
    assert (digest(one) == digest(other)) == (repr(one) == repr(other))
