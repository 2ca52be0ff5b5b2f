"""Traces a graph of torch's operations again, on fake CUDA tensors. With no autograd, a CPU build can do that."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Collection
from typing import Any
from unittest import mock

import torch
from torch._guards import detect_fake_mode
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.graph import GraphLowering
from torch._subclasses.fake_tensor import FakeTensor, unset_fake_temporarily
from torch._subclasses.meta_utils import MetaTensorDescriber
from torch.fx.experimental import proxy_tensor
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing, make_fx
from torch.utils._pytree import tree_map

from passlab.worker.inductor import modes

_MOVED = "passlab_moved"


def cuda() -> Any:
    return torch.device("cuda", torch.cuda.current_device())


def was_moved(graph: Any) -> bool:
    return bool(graph.meta.get(_MOVED))


def _on_cuda(value: Any) -> Any:
    if isinstance(value, torch.device) and value.type == "cpu":
        return cuda()
    if not isinstance(value, FakeTensor) or value.device.type != "cpu":
        return value
    with value.fake_mode, torch.no_grad():
        moved = torch.ops.aten.detach.default(value)
    return FakeTensor(value.fake_mode, _meta_of(moved), cuda())


def _meta_of(value: Any) -> Any:
    from torch._subclasses.fake_tensor import in_kernel_invocation_manager
    from torch.utils._mode_utils import no_dispatch

    with no_dispatch(), in_kernel_invocation_manager(value.fake_mode):
        return torch.ops.aten.alias.default(value)


def like(given: Any, value: Any) -> Any:
    """An example input, on the device of its placeholder's value."""
    return _on_cuda(given) if isinstance(value, torch.Tensor) and value.device.type == "cuda" else given


class _OnCuda(torch.fx.Interpreter):
    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        return super().call_function(target, *tree_map(_device_on_cuda, (args, kwargs)))

    def get_attr(self, target: Any, args: Any, kwargs: Any) -> Any:
        constant = super().get_attr(target, args, kwargs)
        if type(constant) is torch.Tensor:
            with unset_fake_temporarily(), disable_proxy_modes_tracing():
                constant = constant.clone()  # The fake tensor of the original is on the CPU.
            constant.passlab_is_constant = True
        return constant


def see_constants_on_cuda() -> None:
    """A graph's constants are real tensors, which torch asks for their device."""
    describe = MetaTensorDescriber.describe_tensor

    def describe_tensor(describer: Any, tensor: Any, **options: Any) -> Any:
        described = describe(describer, tensor, **options)
        return dataclasses.replace(described, device=cuda()) if hasattr(tensor, "passlab_is_constant") else described

    MetaTensorDescriber.describe_tensor = describe_tensor
    modes.run_within(modes.with_devices_pretended, GraphLowering, "get_attr")
    GraphLowering.constant_name = lambda lowering, name, device: name  # It needs no copy for another device.


def _device_on_cuda(value: Any) -> Any:
    return _on_cuda(value) if isinstance(value, torch.device) else value


def move_to_cuda(graph: Any, on_host: Collection[int]) -> None:
    """In place. `on_host` are the positions of the inputs that stay."""
    placeholders = graph.graph.find_nodes(op="placeholder")
    positions = (
        getattr(node.meta["desc"], "idx", None) if "desc" in node.meta else at for at, node in enumerate(placeholders)
    )
    inputs = [
        node.meta["val"] if at in on_host else _on_cuda(node.meta.get("val"))
        for at, node in zip(positions, placeholders)
    ]

    def run(*values: Any) -> Any:
        with torch.fx.traceback.preserve_node_meta():
            interpreter = _OnCuda(graph)
            return interpreter.run(initial_env=dict(zip(placeholders, values)), enable_io_processing=False)

    no_folding = mock.patch.object(proxy_tensor, "CONSTANT_NUMEL_LIMIT", 0)  # It would compute on the real device.
    with detect_fake_mode(inputs) or contextlib.nullcontext(), no_folding, torch.no_grad(), torch._C._DisableAutocast():
        moved = make_fx(run, select_decomp_table())(*inputs)
    moved.graph._codegen = graph.graph._codegen
    for old, new in zip(placeholders, moved.graph.find_nodes(op="placeholder"), strict=True):
        new.name, new.target, new.meta = old.name, old.target, {**old.meta, **new.meta}
        moved.graph._graph_namespace._used_names.add(old.name)
    moved.graph.output_node().meta = {**graph.graph.output_node().meta, **moved.graph.output_node().meta}
    moved.graph.eliminate_dead_code()
    for node in moved.graph.find_nodes(op="get_attr"):
        setattr(graph, node.target, getattr(moved, node.target))
    graph.graph = moved.graph
    for each in graph.modules():
        if isinstance(each, torch.fx.GraphModule):
            each.meta[_MOVED] = True
