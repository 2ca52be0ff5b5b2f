"""Converts frozen records to and from JSON values, checking types on the way in.

A record becomes an object of its fields, with its class name under `$`, which tells the members of a union apart.
An enumeration of strings becomes its value, and any other becomes an object with its member's name.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import json
import types
import typing
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
TAG = "$"
Decoder = Callable[[Any], Any]


class Bare:
    """A record that is stored as a bare number or string."""

    def to_json(self) -> int | str:
        raise NotImplementedError

    @classmethod
    def from_json(cls, data: object) -> Bare:
        """Raises ValueError where `data` does not fit."""
        raise NotImplementedError


def encode(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value, str) else {TAG: type(value).__name__, "name": value.name}
    if isinstance(value, Bare):
        return value.to_json()
    if dataclasses.is_dataclass(value):
        fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {TAG: type(value).__name__, **fields}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    return value


@typing.overload
def decode(kind: type[T], data: Any) -> T: ...
@typing.overload
def decode(kind: types.UnionType, data: Any) -> Any: ...
def decode(kind: Any, data: Any) -> Any:
    """Raises ValueError where `data` does not fit. Missing fields take their defaults, and unknown ones are ignored."""
    return _decoder(kind)(data)


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(encode(values), sort_keys=True).encode()).hexdigest()[:24]


def misfit(expected: object, data: object) -> ValueError:
    return ValueError(f"expected {getattr(expected, '__name__', expected)}, found {str(data)[:40]!r}")


@functools.cache
def _decoder(kind: Any) -> Decoder:
    """Reading annotations is slow, and a compile sends hundreds of messages, so each type is looked at once."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return lambda data: data
    if origin in (typing.Union, types.UnionType):
        return _union_decoder(parts)
    if origin is tuple:
        return lambda data: tuple(map(_decoder(parts[0]), _of_type(list, data)))
    if origin is dict:
        return lambda data: {key: _decoder(parts[1])(item) for key, item in _of_type(dict, data).items()}
    if issubclass(kind, enum.Enum):
        return kind if issubclass(kind, str) else functools.partial(_member, kind)
    if issubclass(kind, Bare):
        return kind.from_json
    if dataclasses.is_dataclass(kind):
        return _record_decoder(kind)
    return functools.partial(_of_type, kind)


def _of_type(kind: type, data: Any) -> Any:
    if type(data) is kind or (kind is float and type(data) is int):
        return data
    raise misfit(kind, data)


def _member(kind: type[enum.Enum], data: Any) -> enum.Enum:
    name = _of_type(str, _of_type(dict, data).get("name"))
    if name not in kind.__members__:
        raise misfit(kind, name)
    return kind[name]


def _union_decoder(options: tuple[Any, ...]) -> Decoder:
    """A value goes to the option that its tag or its own type names; else to the bare record, or the first option."""
    by_name = {option.__name__: option for option in options}
    otherwise = next(
        (each for each in options if typing.get_origin(each) is None and issubclass(each, Bare)), options[0]
    )

    def decode_union(data: Any) -> Any:
        name = data.get(TAG) if isinstance(data, dict) else type(data).__name__
        return _decoder(by_name.get(str(name), otherwise))(data)

    return decode_union


def _record_decoder(kind: Any) -> Decoder:
    hints = typing.get_type_hints(kind)
    decoders = {field.name: _decoder(hints[field.name]) for field in dataclasses.fields(kind)}

    def decode_record(data: Any) -> Any:
        given = _of_type(dict, data)
        fields = {name: decode_field(given[name]) for name, decode_field in decoders.items() if name in given}
        try:
            return kind(**fields)
        except TypeError as error:  # A field with no default is missing.
            raise ValueError(str(error)) from None

    return decode_record
