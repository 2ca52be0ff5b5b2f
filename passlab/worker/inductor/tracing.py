"""Dynamo traces on the CPU. The traced code is told that its tensors are on CUDA, and what it puts there stays."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch._dynamo import convert_frame, device_interface, guards, output_graph
from torch._dynamo.variables import ConstantVariable, TensorVariable

from passlab.worker.capture import marks
from passlab.worker.capture.dispatching import AsOnGpu
from passlab.worker.capture.pretend import Pretending
from passlab.worker.inductor import modes, places
from passlab.worker.inductor.observer import Observer
from passlab.worker.inductor.places import is_on_host, names_cuda


def install(observer: Observer) -> None:
    modes.run_within(modes.hidden, convert_frame, "_compile")
    _give_dynamo_the_pretended_gpu()
    _guard_as_at_the_call()
    _guard_the_place()
    _never_trace(Pretending.__torch_function__, AsOnGpu.__torch_dispatch__)
    _keep_nodes_on_the_cpu()
    _say_cuda()
    _run_other_backends_as_traced()


def _give_dynamo_the_pretended_gpu() -> None:
    """It keeps torch.cuda's functions as it found them, and TORCH_COMPILE_DEBUG imports it before they are replaced."""
    interface = device_interface.CudaInterface
    for name, kept in list(vars(interface).items()):
        now = getattr(torch.cuda, name, None) or getattr(torch.cuda, f"_{name}", None)
        is_borrowed = getattr(kept, "__module__", "").startswith(("torch.cuda", "torch._C"))
        if now and is_borrowed:
            setattr(interface, name, now if isinstance(now, type) else staticmethod(now))
    interface.get_raw_stream = staticmethod(lambda index: 0)


def _guard_as_at_the_call() -> None:
    real = guards.CheckFunctionManager.__init__

    def build(manager: Any, code: Any, graph: Any, *args: Any, **kwargs: Any) -> None:
        if not modes.are_hidden():
            return real(manager, code, graph, *args, **kwargs)
        with modes.as_at_the_call() as graph.torch_function_mode_stack:
            return real(manager, code, graph, *args, **kwargs)

    guards.CheckFunctionManager.__init__ = build


def _guard_the_place() -> None:
    """Dynamo's own guard sees the CPU in every tensor, and would run one device's graph for the other's."""
    real = guards.GuardBuilder.TENSOR_MATCH

    @functools.wraps(real)
    def match(builder: Any, guard: Any, *args: Any, **kwargs: Any) -> None:
        real(builder, guard, *args, **kwargs)
        asking, names = f"on_host({builder.arg_ref(guard)})", {**guards._get_closure_vars(), "on_host": _is_a_hosts}
        holds = [f"{asking} == {eval(asking, builder.scope, names)}"]
        builder.add_python_lambda_leaf_guard_to_root(holds, holds, names)

    guards.GuardBuilder.TENSOR_MATCH = match


def _is_a_hosts(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and marks.on_host(value)


def _never_trace(*functions: Any) -> None:
    from torch._dynamo.types import FrameAction, FrameExecStrategy

    for function in functions:
        strategy = FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
        torch._C._dynamo.eval_frame.set_code_exec_strategy(function.__code__, strategy)


def _keep_nodes_on_the_cpu() -> None:
    real = output_graph.SubgraphTracer.create_proxy

    def create_proxy(tracer: Any, kind: str, target: Any, args: Any, kwargs: Any, *more: Any, **named: Any) -> Any:
        if target == "cuda" or any(map(names_cuda, (*args, *kwargs.values()))):
            tracer.graph.passlab_names_cuda = True
        if kind == "call_method" and target in ("cuda", "cpu"):
            target, args, kwargs = "to", (args[0], target), {}
        place = places.of_result(target, args, kwargs) if kind.startswith("call_") else None
        if kind == "call_method" and target == "to":
            if place and is_on_host(args[0].node) != (place is places.Place.HOST):
                kwargs = {**kwargs, "copy": True}
            args = tuple(
                "cpu" if names_cuda(each) or (at == 1 and type(each) is int) else each for at, each in enumerate(args)
            )
        if names_cuda(kwargs.get("device")) or type(kwargs.get("device")) is int:
            kwargs = {**kwargs, "device": "cpu"}
        proxy = real(tracer, kind, target, args, kwargs, *more, **named)
        places.mark(proxy.node, place)
        return proxy

    output_graph.SubgraphTracer.create_proxy = create_proxy


def _run_other_backends_as_traced() -> None:
    real = output_graph.OutputGraph.call_user_compiler

    def call_user_compiler(*args: Any, **kwargs: Any) -> Any:
        compiled = real(*args, **kwargs)
        return compiled if getattr(compiled, "passlab_is_placed", False) else modes.as_traced(compiled)

    output_graph.OutputGraph.call_user_compiler = call_user_compiler


def _say_cuda() -> None:
    def answering(name: str, on_gpu: Any) -> None:
        real = getattr(TensorVariable, f"method_attr_{name}")

        def answer(variable: Any, translator: Any) -> Any:
            is_pretended = (
                variable.device is not None and variable.device.type == "cpu" and not is_on_host(variable.proxy.node)
            )
            return ConstantVariable.create(on_gpu()) if is_pretended else real(variable, translator)

        setattr(TensorVariable, f"method_attr_{name}", answer)

    answering("device", lambda: torch.device("cuda", torch.cuda.current_device()))
    answering("is_cuda", lambda: True)
