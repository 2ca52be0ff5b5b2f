"""CUDA graphs. Work that is captured changes no tensor until it is replayed, on the same memory."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from passlab.worker.capture import marks
from passlab.worker.capture.dispatching import is_for_the_gpu
from passlab.worker.capture.fillings import UNINITIALISED

_WAITING = re.compile("_local_scalar_dense|equal|nonzero|masked_select|bincount|_?unique.*")
Step = Callable[[], object]
_capturing: list[list[Step]] = []


class CUDAGraph:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._steps: list[Step] = []

    def capture_begin(self, *args: Any, **kwargs: Any) -> None:
        _capturing.append(self._steps)

    def capture_end(self) -> None:
        _capturing.pop()

    def replay(self) -> None:
        with torch._C.DisableTorchFunction(), _disable_current_modes(), torch.no_grad():
            for step in self._steps:
                step()

    def reset(self) -> None:
        self._steps.clear()

    def pool(self) -> tuple[int, int]:
        return 0, 0

    def register_generator_state(self, generator: Any) -> None:
        pass


class _Capture:
    def __init__(self, cuda_graph: CUDAGraph, *args: Any, **kwargs: Any) -> None:
        self.cuda_graph = cuda_graph

    def __enter__(self) -> None:
        self.cuda_graph.capture_begin()

    def __exit__(self, *error: object) -> None:
        self.cuda_graph.capture_end()


def install() -> None:
    for module in (torch.cuda, torch.cuda.graphs):
        module.CUDAGraph, module.graph, module.is_current_stream_capturing = CUDAGraph, _Capture, is_capturing
    torch.cuda.synchronize = _refuse_while_capturing


def _refuse_while_capturing(device: Any = None) -> None:
    if is_capturing():
        raise RuntimeError("CUDA error: operation not permitted when stream is capturing")


def _waits_for_the_gpu(func: Any, args: Any) -> bool:
    """For a value, or to learn the shape of its result."""
    if func is torch.ops.aten.index.Tensor:
        return any(index.dtype is torch.bool for index in marks.tensors_in(args[1]))
    return _WAITING.fullmatch(func.overloadpacket.__name__) is not None


def is_capturing() -> bool:
    return bool(_capturing)


def record(step: Step) -> bool:
    """Returns whether a graph has taken it."""
    if _capturing:
        _capturing[-1].append(step)
    return is_capturing()


def record_operation(compute: Step, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """One that makes tensors is also computed now, since that is how they come to be."""
    inputs = list(marks.tensors_in((args, kwargs)))
    if (
        not is_for_the_gpu(args, kwargs)
        or torch.Tag.inplace_view in func.tags
        or func.overloadpacket.__name__ in UNINITIALISED
    ):
        return compute()
    if _waits_for_the_gpu(func, args):
        _refuse_while_capturing()
    if func._schema.is_mutable:
        before = [each.clone() for each in inputs]
        result = compute()
        for tensor, kept in zip(inputs, before):
            if 0 not in tensor.stride() and tensor.shape == kept.shape:
                tensor.data.copy_(kept)
    else:
        result = compute()
    made = list(marks.tensors_in(result))

    def again() -> None:
        for target, value in zip(made, marks.tensors_in(compute())):
            if target is not value:
                target.data.copy_(value)

    record(again)
    return result
