"""Where torch puts a result, and what it refuses of tensors on different devices, though here all are on the CPU.

A refusal stops the script, so it is made only for common operations, and tensors whose place is certain.
"""

from __future__ import annotations

import re
from typing import Any

import torch

from passlab.worker.capture import marks

NEED_ONE_DEVICE = re.compile(
    "(__[ri]?)?(add|sub|mul|div|truediv|floordiv|mod|pow|and|or|xor|matmul|eq|ne|lt|le|gt|ge|minimum|maximum|where"
    "|masked_fill|equal|allclose|isclose|mm|bmm|mv|dot|outer|addmm|einsum|linear|cat|stack|gather|scatter|scatter_add"
    "|index_select|index_add|embedding|layer_norm|rms_norm|cross_entropy|mse_loss|scaled_dot_product_attention)_{0,2}"
)

GIVE_LENGTHS = ("_pack_padded_sequence", "_pad_packed_sequence")  # As their second result, always on the CPU.
_FOLLOW_THE_FIRST = re.compile("new_.*|.*_as|.*_like|[a-z].*_")


def keeps_the_device(constructor: str, args: Any) -> bool:
    """Most take a tensor only for a number, such as a size or an item of a list."""
    if constructor in ("tensor", "as_tensor", "asarray", "vander"):
        return not (args and isinstance(args[0], (list, tuple)))
    return constructor.startswith(("sparse", "nested"))


def deciding(name: str, args: Any, inputs: list[Any]) -> list[Any]:
    """The inputs whose device a result has. Beside a tensor on the CPU, a scalar on the GPU can only be a number."""
    if _FOLLOW_THE_FIRST.fullmatch(name) and args and isinstance(args[0], torch.Tensor):
        return [args[0]]
    sized = [tensor for tensor in inputs if tensor.dim()]
    return sized if sized and all(map(marks.on_host, sized)) else inputs


def refuse_as_a_gpu_would(name: str, args: Any, kwargs: dict[str, Any]) -> None:
    if name in ("numpy", "__array__") and marks.on_gpu(args[0]) and not kwargs.get("force"):
        raise TypeError("a tensor on cuda:0 cannot become a NumPy array; call .cpu() first")
    if name == "__getitem__" and marks.on_host(args[0]) and any(map(marks.on_gpu, _sized(args[1:]))):
        raise RuntimeError("a tensor on the CPU is indexed by one on cuda:0")
    if NEED_ONE_DEVICE.fullmatch(name) and are_mixed((args, kwargs)):
        raise on_two_devices(name)


def on_two_devices(name: str) -> RuntimeError:
    return RuntimeError(f"{name.strip('_')} is given tensors on two devices, cuda:0 and cpu")


def are_mixed(values: Any) -> bool:
    """Autograd moves a gradient back to the device of its tensor where no mode sees it."""
    tensors, in_backward = _sized(values), torch._C._current_graph_task_id() != -1
    return not in_backward and any(map(marks.on_gpu, tensors)) and any(map(marks.on_host, tensors))


def _sized(values: Any) -> list[Any]:
    """A scalar on the CPU goes with anything."""
    return [tensor for tensor in marks.tensors_in(values) if tensor.dim() and tensor.numel()]
