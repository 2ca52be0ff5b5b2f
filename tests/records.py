"""Generates any of passlab's records from its annotations."""

import dataclasses
import enum
import functools
import types
import typing

from hypothesis import strategies as st

from passlab.model.capture import KeyProblem
from passlab.model.target import Target
from passlab.model.worded import Worded

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda items: st.lists(items, max_size=2) | st.dictionaries(st.text(max_size=3), items, max_size=2),
    max_leaves=4,
)
_SPECIAL = {
    typing.Any: JSON,
    str: st.text(max_size=8),
    Target: st.integers(70, 130).map(Target.sm) | st.sampled_from([Target("hip", "gfx942"), Target("hip", "gfx90a")]),
    KeyProblem: st.builds(KeyProblem, case=st.sampled_from(["unknown", "inner", "late"])),
    Worded: st.text(max_size=8).map(Worded),  # Its symptom is stored apart.
}


@functools.cache
def records(kind):
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind in _SPECIAL:
        return _SPECIAL[kind]
    if origin in (typing.Union, types.UnionType):
        return st.one_of(*map(records, parts))
    if origin is tuple:
        return st.lists(records(parts[0]), max_size=2).map(tuple)
    if origin is dict:
        return st.dictionaries(records(str), records(parts[1]), max_size=2)
    if issubclass(kind, enum.Enum):
        return st.sampled_from(kind)
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return st.builds(kind, **{field.name: records(hints[field.name]) for field in dataclasses.fields(kind)})
    return st.from_type(kind)
