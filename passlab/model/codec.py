"""Converts frozen records to and from JSON values, checking types on the way in."""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import json
import types
import typing
from typing import Any, TypeVar

T = TypeVar("T")
TAG = "$"


def encode(value: Any) -> Any:
    """Records become objects tagged with their class name, so that unions decode."""
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value):
        fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {TAG: type(value).__name__, **fields}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    return value


def decode(kind: type[T], data: Any) -> T:
    """Raises ValueError where `data` does not fit. Missing fields take their defaults."""
    return _decode(kind, data)


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(encode(values), sort_keys=True).encode()).hexdigest()[:24]


@functools.cache
def _hints(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _decode(kind: Any, data: Any) -> Any:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return data
    if origin in (typing.Union, types.UnionType):
        return _decode(_member(parts, data), data)
    if origin is tuple and isinstance(data, list):
        return tuple(_decode(parts[0], item) for item in data)
    if origin is dict and isinstance(data, dict):
        return {key: _decode(parts[1], item) for key, item in data.items()}
    if origin is None and issubclass(kind, enum.Enum):
        return kind(data)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(data, dict):
        return _record(kind, data)
    if type(data) is kind or (kind is float and type(data) is int):
        return data
    raise ValueError(f"expected {getattr(kind, '__name__', kind)}, found {str(data)[:40]!r}")


def _member(options: tuple[Any, ...], data: Any) -> Any:
    name = data.get(TAG) if isinstance(data, dict) else type(data).__name__
    named = [option for option in options if getattr(option, "__name__", None) == name]
    return (named or options)[0]


def _record(kind: type, data: dict[str, Any]) -> Any:
    fields = {name: _decode(hint, data[name]) for name, hint in _hints(kind).items() if name in data}
    try:
        return kind(**fields)
    except TypeError as error:
        raise ValueError(str(error)) from None
