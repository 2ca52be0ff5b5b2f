"""What the code that Inductor writes needs of CUDA, be it compiled just now or given as `output_code.py`."""

from __future__ import annotations

import sys
from typing import Any

import torch

from passlab.worker.imports import when_imported
from passlab.worker.inductor.observer import Observer

_OFF = (
    "use_static_cuda_launcher",
    "use_static_triton_launcher",
    "autotune_local_cache",
    "shape_padding",  # It pads only where a timing says so.
    "bundle_triton_into_fx_graph_cache",
)


def install(observer: Observer) -> None:
    config = sys.modules["torch._inductor.config"]
    for name in (name for name in _OFF if hasattr(config, name)):
        setattr(config, name, False)
    when_imported("torch._inductor.runtime.benchmarking", _time_once)
    when_imported("torch._inductor.runtime.triton_helpers", _keep_the_driver)
    when_imported("torch._inductor.utils", _perform_once)


def supply_native_names() -> None:
    """A CPU build lacks these, or they would reach for the driver."""
    torch._C._cuda_getCurrentRawStream = lambda index: 0
    torch._C._dynamo.guards._empty_strided_cuda = _empty_of_either_device
    torch._C._dynamo.guards._empty_strided_cpu = lambda size, stride, dtype: torch.empty_strided(
        size, stride, dtype=dtype, device="cpu"
    )


def _empty_of_either_device(size: Any, stride: Any, dtype: Any) -> Any:
    """A graph's copies to the host were traced away, so an output may be meant for it. Unmarked, it serves as both."""
    with torch._C.DisableTorchFunction():
        return torch.empty_strided(size, stride, dtype=dtype, device="cpu")


def _time_once() -> None:
    def time_once(benchmarker: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        function()
        return [1.0] * len(kwargs["quantiles"]) if kwargs.get("quantiles") else 1.0

    module = sys.modules["torch._inductor.runtime.benchmarking"]
    for kind in (each for each in vars(module).values() if isinstance(each, type) and hasattr(each, "benchmark_gpu")):
        kind.benchmark_gpu = kind.benchmark_cpu = kind.benchmark_gpu_with_cuda_graph = time_once  # type: ignore[attr-defined]


def _keep_the_driver() -> None:
    sys.modules["torch._inductor.runtime.triton_helpers"].set_driver_to_gpu = lambda: None  # type: ignore[attr-defined]


def _perform_once() -> None:
    """The end of `output_code.py` would make its calls a hundred times."""

    def print_performance(model: Any, example_inputs: Any = (), *args: Any, **kwargs: Any) -> float:
        model(*example_inputs)
        return 1.0

    sys.modules["torch._inductor.utils"].print_performance = print_performance  # type: ignore[attr-defined]
