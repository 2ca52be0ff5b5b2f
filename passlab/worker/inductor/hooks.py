"""Installs each hook once it is needed."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from passlab.worker.imports import when_imported
from passlab.worker.inductor import modes, runtime
from passlab.worker.inductor.observer import Observer, TorchTooOld

# Caches would hide compiles, and keep choices that no timing made. Other processes and launchers would hide launches.
_SETTINGS = {
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
    "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
    "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0",
    "TORCHINDUCTOR_AUTOTUNE_IN_SUBPROC": "0",
}
# Each is installed once that module of torch's is imported, which takes seconds and which most scripts never do.
_HOOKS = {"torch._dynamo": "tracing", "torch._inductor.compile_fx": "lowering"}
_OLDEST_TO_COMPILE = "2.9"  # Before it, Dynamo traces nothing while a dispatch mode is on.
_AOT_AUTOGRAD = "torch._functorch.aot_autograd"


def install(function_mode: Callable[[], Any], dispatch_mode: Callable[[], Any], observer: Observer) -> None:
    modes.remember(function_mode, dispatch_mode)
    runtime.supply_native_names()
    os.environ.update(_SETTINGS, TORCHINDUCTOR_CACHE_DIR=observer.cache)
    if "torch._inductor.config" in sys.modules:
        _apply_settings_late()
    when_imported("torch._inductor.config", lambda: runtime.install(observer))
    if torch.__version__ < f"{_OLDEST_TO_COMPILE}.dev0":
        _compile_nothing(observer)
        return
    for theirs, ours in _HOOKS.items():
        when_imported(theirs, lambda ours=ours: importlib.import_module(f"{__package__}.{ours}").install(observer))  # type: ignore[misc]
    _skip_backends_with_no_kernels()
    # Autograd on fake CUDA tensors would abort a CPU build.
    when_imported("torch.export", lambda: modes.run_within(modes.hidden, sys.modules["torch.export"], "export"))
    when_imported(_AOT_AUTOGRAD, _trace_autograd_on_the_cpu)


def _apply_settings_late() -> None:
    """TORCH_COMPILE_DEBUG has torch read the environment as it is imported."""
    from torch._functorch import config as autograd
    from torch._inductor import config

    config.compile_threads = 1
    config.fx_graph_cache = config.use_static_cuda_launcher = config.autotune_in_subproc = False
    autograd.enable_autograd_cache = False


def _trace_autograd_on_the_cpu() -> None:
    """For those that call AOTAutograd with no Dynamo, as `torch.library.opcheck` does."""
    for phase in ("process_inputs", "create_aot_state", "aot_stage1_graph_capture", "aot_stage2_compile"):
        modes.run_within(modes.hidden, sys.modules[_AOT_AUTOGRAD], phase)


def _skip_backends_with_no_kernels() -> None:
    real = torch.compile

    @functools.wraps(real)
    def compile_or_not(*args: Any, **options: Any) -> Any:
        return real(*args, **{**options, "disable": True} if _only_traces(options) else options)

    torch.compile = compile_or_not


def _only_traces(options: dict[str, Any]) -> bool:
    return str(options.get("backend")).startswith(("eager", "aot_eager", "cudagraphs"))


def _compile_nothing(observer: Observer) -> None:
    """Libraries decorate much that a script never calls, so it is the call that is told of."""

    def tell(*call: Any) -> None:
        observer.on_eager(TorchTooOld(f"passlab compiles graphs with torch {_OLDEST_TO_COMPILE} or later"))

    @functools.wraps(torch.compile)
    def leave_eager(model: Any = None, **options: Any) -> Any:
        if model is None:
            return functools.partial(leave_eager, **options)
        if options.get("disable") or _only_traces(options):
            return model
        if isinstance(model, torch.nn.Module):
            model.register_forward_pre_hook(tell)
            return model

        @functools.wraps(model)
        def run(*args: Any, **kwargs: Any) -> Any:
            tell()
            return model(*args, **kwargs)

        return run

    torch.compile = leave_eager
