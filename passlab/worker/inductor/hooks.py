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
from passlab.worker.inductor.observer import Observer

# Caches would hide compiles, and keep choices that no timing made. Other processes and launchers would hide launches.
_SETTINGS = {
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
    "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
    "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0",
    "TORCHINDUCTOR_AUTOTUNE_IN_SUBPROC": "0",
}
# Each is installed once that module of torch's is imported, which takes seconds and which most scripts never do.
_HOOKS = {"torch._inductor.config": "runtime", "torch._dynamo": "tracing", "torch._inductor.compile_fx": "lowering"}
_AOT_AUTOGRAD = "torch._functorch.aot_autograd"


def install(function_mode: Callable[[], Any], dispatch_mode: Callable[[], Any], observer: Observer) -> None:
    modes.remember(function_mode, dispatch_mode)
    runtime.supply_native_names()
    os.environ.update(_SETTINGS, TORCHINDUCTOR_CACHE_DIR=observer.cache)
    if "torch._inductor.config" in sys.modules:
        _apply_settings_late()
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
        only_traces = str(options.get("backend")).startswith(("eager", "aot_eager", "cudagraphs"))
        return real(*args, **{**options, "disable": True} if only_traces else options)

    torch.compile = compile_or_not
