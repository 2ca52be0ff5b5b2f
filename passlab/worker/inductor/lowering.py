"""Gives Inductor each graph as one for CUDA, with the decompositions that CUDA gets."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection
from typing import Any

import torch
from torch._dynamo import exc
from torch._functorch.aot_autograd import make_boxed_func
from torch._inductor import compile_fx, select_algorithm
from torch._inductor.codegen.triton import TritonScheduling
from torch._inductor.fx_passes import joint_graph

from passlab.model.errors import Error
from passlab.worker.inductor import fake_cuda, modes, moving, places
from passlab.worker.inductor.observer import Observer


def install(observer: Observer) -> None:
    real, joint_passes = compile_fx.compile_fx, compile_fx._recursive_joint_graph_passes
    to_move: list[set[int]] = []  # For the graph that is being compiled: which of its inputs are on the host.

    @functools.wraps(real)
    def compile_for_cuda(graph: Any, inputs: Any, *args: Any, **options: Any) -> Any:
        if options.get("inner_compile"):  # It has called itself.
            return real(graph, inputs, *args, **options)
        placeholders = graph.graph.find_nodes(op="placeholder")
        hosts = {at for at, node in enumerate(placeholders) if places.is_on_host(node)}
        tensors = [at for at, each in enumerate(inputs) if isinstance(each, torch.Tensor)]
        if tensors and hosts.issuperset(tensors) and not hasattr(graph.graph, "passlab_names_cuda"):
            return _placed(graph.forward)  # Inductor would write C++.
        observer.on_graph()
        options["config_patches"] = {**(options.get("config_patches") or {}), "triton.cudagraphs": False}
        to_host = places.outputs_on_host(graph)
        to_move.append(hosts)
        try:
            with modes.hidden():
                inner = functools.partial(_compile_moved, observer)
                compiled = real(graph, inputs, *args, **{**options, "decompositions": {}}, inner_compile=inner)
                return _placed(compiled, to_host)
        except Exception as error:
            if not _may_be_for_want_of_a_gpu(error):
                raise
            observer.on_eager(error)
            return _placed(modes.as_traced(graph.forward), to_host)
        finally:
            to_move.pop()

    def joint_passes_on_cuda(graph: Any, *args: Any, **options: Any) -> Any:
        if to_move and not moving.was_moved(graph):
            moving.move_to_cuda(graph, to_move[-1])
        if "input_device" in options:
            options["input_device"] = moving.cuda()
        return joint_passes(graph, *args, **options)

    compile_fx.compile_fx, compile_fx._recursive_joint_graph_passes = compile_for_cuda, joint_passes_on_cuda
    modes.run_within(modes.hidden, compile_fx, "compile_fx_backward")
    modes.run_within(modes.shown, select_algorithm.AlgorithmSelectorCache, "benchmark")
    modes.run_within(modes.shown, TritonScheduling, "benchmark_codegened_module")
    modes.run_within(modes.shown, joint_graph.UniformValueConstantFolder, "run")
    fake_cuda.install()
    moving.see_constants_on_cuda()


def _placed(compiled: Any, to_host: Collection[int] = ()) -> Any:
    """It names its devices truly. The outputs at `to_host` are the CPU's, though Inductor computes them on the GPU."""

    @functools.wraps(compiled)
    def placed(*args: Any) -> Any:
        outputs = compiled(*args)
        return [each.cpu() if at in to_host else each for at, each in enumerate(outputs)] if to_host else outputs

    vars(placed).pop("_torchdynamo_orig_callable", None)  # By which torch 2.9 would unwrap it.
    placed.passlab_is_placed = True  # type: ignore[attr-defined]
    return placed


def _may_be_for_want_of_a_gpu(error: Exception) -> bool:
    """Not what Triton refuses, nor the exceptions by which Dynamo steers itself."""
    if isinstance(error, (Error, EOFError)):
        return False
    if isinstance(error, exc.TorchDynamoException) and not isinstance(error, exc.BackendCompilerFailed):
        return False
    return not re.search(r"CompilationError|OutOfResources|PassManager::run|PTXASError", str(error))


def _compile_moved(observer: Observer, graph: Any, inputs: Any, **options: Any) -> Any:
    if "get_decomp_fn" in options:
        options["get_decomp_fn"] = compile_fx.select_decomp_table
    values = (node.meta.get("val") for node in graph.graph.find_nodes(op="placeholder"))
    on_cuda = [moving.like(given, value) for given, value in zip(inputs, values, strict=True)]
    try:
        return compile_fx.compile_fx_inner(graph, on_cuda, **options)
    except Exception as error:
        if not (options.get("is_backward") and _may_be_for_want_of_a_gpu(error)):
            raise
        observer.on_eager(error)  # The forward graph has run by now, so it is too late for that to be eager too.
        return make_boxed_func(graph.forward)
