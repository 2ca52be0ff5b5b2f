"""Describes what Triton compiled a kernel for, and the arguments that it is then called with."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from passlab.model.launch import Argument, Descriptor, Opaque, Parameter, Scalar, Tensor

Path = tuple[int, ...]


def _leaves(name: str, kind: Any, path: Path) -> Iterator[tuple[str, str, Path]]:
    if isinstance(kind, tuple):
        for index, item in enumerate(kind):
            yield from _leaves(f"{name}.{index}", item, (*path, index))
    else:
        yield name, kind, path


def _paths(src: Any, by_key: dict[Any, Any]) -> dict[Path, Any]:
    """Up to 3.2 arguments are keyed by name or position, and later by their path through tuples."""

    def path(key: Any) -> Path:
        return key if isinstance(key, tuple) else (key if isinstance(key, int) else src.fn.arg_names.index(key),)

    return {path(key): value for key, value in by_key.items()}


def _divisible(attrs: Any) -> set[Path]:
    if isinstance(attrs, dict):
        return {path for path, given in attrs.items() if any(item[0] == "tt.divisibility" for item in given)}
    indices = attrs.divisible_by_16 if hasattr(attrs, "divisible_by_16") else getattr(attrs, "divisibility_16", ())
    return {(index,) for index in indices}


def constants_of(src: Any) -> dict[Path, Any]:
    return _paths(src, src.constants)


def parameters_of(src: Any) -> tuple[Parameter, ...]:
    kinds, constants, divisible = _paths(src, src.signature), constants_of(src), _divisible(src.attrs)
    return tuple(
        Parameter(leaf, "constexpr", constant=constant_text(constants.get(path)))
        if path in constants or kind == "constexpr"
        else Parameter(leaf, kind, path in divisible)
        for index, name in enumerate(src.fn.arg_names)
        for leaf, kind, path in _leaves(name, kinds.get((index,), "constexpr"), (index,))
    )


def constant_text(value: Any) -> str:
    """The same on every release and in every process."""
    if type(value).__name__ == "constexpr":
        value = value.value
    if hasattr(value, "arg_names"):
        return str(value.__name__)
    if type(value).__name__ == "dtype" and hasattr(value, "codegen_name"):
        return f"tl.{value.codegen_name()}"
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def bind(src: Any, values: Sequence[Any]) -> dict[str, Any]:
    """Pairs a launcher's arguments with parameters. Up to 3.2 it is given no constexprs; later, all of them."""
    if len(values) != len(src.signature):
        raise RuntimeError(f"this compiled kernel takes {len(src.signature)} arguments ({len(values)} given)")
    bound = {}
    for ((index,), kind), value in zip(_paths(src, src.signature).items(), values):
        if src.fn.params[index].is_constexpr:
            continue
        for name, _, path in _leaves(src.fn.arg_names[index], kind, ()):
            bound[name] = value
            for position in path:
                bound[name] = bound[name][position]
    return bound


class Describer:
    """Turns the arguments of one call into records, collecting the storages that they use."""

    def __init__(self) -> None:
        self.addresses: list[int] = []
        self.sizes: list[int] = []
        self.owners: list[Any] = []  # A tensor on each storage.

    def describe(self, value: Any) -> Argument:
        if type(value).__name__ == "constexpr":
            value = value.value
        if isinstance(value, (bool, int, float)):
            return Scalar(next(kind for kind in (bool, int, float) if isinstance(value, kind))(value))
        if hasattr(value, "block_shape") and hasattr(value, "base"):
            return self._descriptor(value)
        return self._tensor(value) or Opaque(constant_text(value))

    def _descriptor(self, value: Any) -> Argument:
        base = self._tensor(value.base)
        if base is None or "im2col" in type(value).__name__.lower():
            return Opaque(type(value).__name__)
        shape, strides, block = (tuple(map(int, sizes)) for sizes in (value.shape, value.strides, value.block_shape))
        nan, tf32 = getattr(value, "padding", None) == "nan", getattr(value, "round_f32_to_tf32", False)
        return Descriptor(base, shape, strides, block, nan, tf32)

    def _tensor(self, value: Any) -> Tensor | None:
        torch = sys.modules.get("torch")
        tensor = value.base if type(value).__name__ == "TensorWrapper" else value
        if torch is None or not isinstance(tensor, torch.Tensor):
            return None
        storage = tensor.untyped_storage()
        address = storage.data_ptr()
        if address not in self.addresses:
            self.addresses.append(address)
            self.sizes.append(storage.nbytes())
            self.owners.append(tensor)
        return Tensor(
            dtype=str(tensor.dtype).removeprefix("torch."),
            shape=tuple(tensor.shape),
            strides=tuple(tensor.stride()),
            buffer=self.addresses.index(address),
            offset=tensor.storage_offset() * tensor.element_size(),
            reinterpreted=tensor is not value,
        )
