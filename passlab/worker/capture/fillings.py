"""Carries unwritten memory through one of torch's operations.

The operation is tried on copies of its inputs, with their holes filled in different ways. The elements of its outputs
that differ are unwritten in turn. So `tril` or a mask drops a hole, and a sum or a product with zero keeps it.
"""

from __future__ import annotations

import functools
import re
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from passlab.worker.capture import marks
from passlab.worker.capture.holes import Holes

UNINITIALISED = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
OVERWRITING = {"zero_", "fill_", "copy_"}
# Other operations may take an integer as a size, or as an index that they do not check.
_TAKES_ANY_INTEGER = re.compile(
    "(_to_copy|copy|cat|stack|repeat|flip|roll|tri[lu]|constant_pad_nd|masked_fill|floor_divide|cumsum|sum|a?max|a?min|"
    "any|all|sort|gather|scatter|index|index_(select|put|copy))_?"
)
_FILLINGS = (0x00, 0xFF, 0x7B)  # In each byte: zero; NaN or -1; and a large positive number.


def takes_only_a_shape(name: str) -> bool:
    """Whether the operation reads no value of its first tensor, and makes a new one."""
    return name.endswith("_like") or name.startswith("new_")


class Operation:
    """Made before the operation runs, since that may change its inputs."""

    def __init__(self, func: Any, args: Any, kwargs: dict[str, Any], max_elements: int, is_costly: bool) -> None:
        self.func, self.args, self.kwargs, self.max_elements = func, args, kwargs, max_elements
        self.name: str = func.overloadpacket.__name__
        self.before_resizing = self._holes_of(args[0]) if self.name.startswith("resize_") else None
        self.indices = args[1] if self._replaces_at_indices() else None
        self.is_random = torch.Tag.nondeterministic_seeded in func.tags
        self.only_reshapes = torch.Tag.inplace_view in func.tags
        read = () if is_costly or self.only_reshapes else self._inputs_that_are_read()
        self.with_holes = [each for each in read if marks.has_a_hole(each)]
        if self.with_holes and self.indices is not None:
            self.indices, self.with_holes = None, [*self.with_holes, *filter(marks.has_a_hole, args[:1])]
        self.differing = self._differing() if self.with_holes else None

    def mark(self, result: Any) -> None:
        if self.name in UNINITIALISED:
            marks.set_holes(result, Holes(result.untyped_storage().nbytes()))
        elif self.before_resizing:
            self._mark_growth(result, self.before_resizing)
        elif not self.only_reshapes:
            for at, output in enumerate(self._outputs(self.args, result)):
                self._mark_output(output, self.differing[at] if self.differing else bool(self.with_holes))

    def _replaces_at_indices(self) -> bool:
        return self.name == "index_put_" and not any((*self.args[3:], *self.kwargs.values()))

    def _inputs_that_are_read(self) -> list[Any]:
        only_writes = self.name in OVERWRITING or (self.is_random and self.name.endswith("_"))
        args = self.args[1:] if only_writes or takes_only_a_shape(self.name) or self.indices is not None else self.args
        outs = {each.name for each in self.func._schema.arguments if each.is_out} if self.kwargs else ()
        return list(marks.tensors_in((args, [value for name, value in self.kwargs.items() if name not in outs])))

    def _outputs(self, args: Any, result: Any) -> list[Any]:
        returns_nothing = self.name.startswith("_foreach") and self.name.endswith("_")
        return list(marks.tensors_in(args[0] if returns_nothing else result))

    def _differing(self) -> list[Any] | None:
        """A flag for each element of each output; or None, where all may differ."""
        takes_any_integer = torch.Tag.pointwise in self.func.tags or _TAKES_ANY_INTEGER.fullmatch(self.name)
        if self.is_random or "polynomial" in self.name:  # The latter loop as often as an input says.
            return None
        if not (takes_any_integer or all(each.is_floating_point() for each in self.with_holes)):
            return None
        try:
            first, *others = map(self._outputs_with, _FILLINGS)
            if any(ours.shape != theirs.shape for other in others for ours, theirs in zip(first, other, strict=True)):
                return None
            return [
                functools.reduce(torch.logical_or, (_bytes(ours) != _bytes(other[at]) for other in others)).any(-1)
                for at, ours in enumerate(first)
            ]
        except (RuntimeError, IndexError, ValueError):  # As where a filling makes an index that is out of range.
            return None

    def _outputs_with(self, filling: int) -> list[Any]:
        def filled(tensor: Any) -> Any:
            copy = tensor.clone(memory_format=torch.contiguous_format)
            if any(tensor is each for each in self.with_holes) and (holes := marks.holes(tensor)):
                byte = min(filling, 1) if tensor.dtype is torch.bool else filling
                _bytes(copy).masked_fill_(holes.flags_of(tensor), byte)
            return copy

        args, kwargs = tree_map_only(torch.Tensor, filled, (self.args, self.kwargs))
        return self._outputs(args, self.func(*args, **kwargs))

    def _mark_output(self, output: Any, unwritten: Any) -> None:
        is_clean = not (unwritten if isinstance(unwritten, bool) else unwritten.any())
        if (is_clean and not marks.holes(output)) or output.numel() == 0 or output.layout is not torch.strided:
            return
        is_filled = is_clean and self.indices is None and marks.is_whole(output)
        holes = None if is_filled else self._holes_of(output)
        marks.set_holes(output, holes)
        if holes:
            holes.set(output, unwritten, self.indices)

    def _mark_growth(self, tensor: Any, before: Holes) -> None:
        storage = tensor.untyped_storage()
        if storage.nbytes() > before.size and self._is_followed(tensor):
            storage[before.size :].fill_(0)
            marks.set_holes(tensor, before.grown_to(storage.nbytes()))

    def _holes_of(self, tensor: Any) -> Holes | None:
        """Ready for a part to change. None if the storage is too large for that."""
        size = tensor.untyped_storage().nbytes()
        return (marks.holes(tensor) or Holes(size, bytes(size) or None)) if self._is_followed(tensor) else None

    def _is_followed(self, tensor: Any) -> bool:
        return bool(tensor.untyped_storage().nbytes() <= self.max_elements * tensor.element_size())


def _bytes(tensor: Any) -> Any:
    """With one more axis, for the bytes of an element. It is a view if the tensor is contiguous."""
    return tensor.resolve_conj().contiguous().view(-1).view(torch.uint8).view(*tensor.shape, tensor.element_size())
