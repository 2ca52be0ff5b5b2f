"""Where each tensor of Dynamo's graph would lie, though all are traced on the CPU."""

from __future__ import annotations

from enum import Enum, auto
from typing import Any

import torch
import torch.utils._device as default_device
from torch.utils._pytree import tree_leaves

from passlab.worker.capture import devices, marks

_MARK = "passlab_place"


class Place(Enum):
    """A tensor whose place is not certain has none, and counts as the GPU's."""

    HOST = auto()
    GPU = auto()


def names_cuda(value: Any) -> bool:
    return isinstance(value, (str, torch.device)) and str(value).startswith("cuda")


def mark(node: Any, place: Place | None) -> None:
    node.meta[_MARK] = place


def _place_of(node: Any) -> Place | None:
    """Dynamo passes a number that varies as a tensor on the host."""
    given = node.meta.get("grapharg")
    if given is None:
        place: Place | None = node.meta.get(_MARK)
        return place
    if given.pass_arg_as_tensor:
        return Place.HOST
    if not isinstance(given.example, torch.Tensor):
        return None
    return Place.HOST if marks.on_host(given.example) else Place.GPU if marks.on_gpu(given.example) else None


def is_on_host(node: Any) -> bool:
    return _place_of(node) is Place.HOST


def _tensors_of(node: Any) -> list[Any]:
    return list(marks.tensors_in(node.meta.get("example_value")))


def _named(device: Any) -> Place | None:
    if names_cuda(device) or type(device) is int:
        return Place.GPU
    return Place.HOST if isinstance(device, (str, torch.device)) and str(device).startswith("cpu") else None


def of_result(target: Any, args: Any, kwargs: dict[str, Any]) -> Place | None:
    """Raises where torch would, for operands on two devices."""
    name = target if isinstance(target, str) else getattr(target, "__name__", "")
    if named := _named(kwargs.get("device", args[1] if name == "to" and len(args) > 1 else None)):
        return named
    nodes = [each.node for each in tree_leaves((args, kwargs)) if isinstance(each, torch.fx.Proxy)]
    operands = [node for node in nodes if _tensors_of(node)]
    if name in ("to", "type_as") and len(operands) == 2:
        return _place_of(operands[1])
    if target in default_device._device_constructors() and not operands and kwargs.get("device") is None:
        return _named(default_device.CURRENT_DEVICE or "cpu")
    sized = {_place_of(node) for node in operands if any(tensor.dim() for tensor in _tensors_of(node))}
    if sized >= set(Place) and devices.NEED_ONE_DEVICE.fullmatch(name):
        raise devices.on_two_devices(name)
    deciding = set(map(_place_of, operands))
    if Place.HOST in deciding and sized == {Place.GPU} and name != "copy_":
        return Place.GPU  # A scalar on the host goes with anything.
    return deciding.pop() if len(deciding) == 1 else None


def outputs_on_host(graph: Any) -> set[int]:
    outputs = enumerate(graph.graph.output_node().args[0])
    nodes = ((at, each) for at, each in outputs if isinstance(each, torch.fx.Node))
    return {at for at, node in nodes if is_on_host(node) and isinstance(node.meta.get("example_value"), torch.Tensor)}
