"""Hooks into Triton's runtime. Triton still binds and specialises every launch; only compiling and running change."""

from __future__ import annotations

import math
import sys
import traceback
import types
from collections.abc import Callable
from typing import Any

from passlab.model.launch import StandIn
from passlab.model.target import (
    CLOCK_KHZ,
    MEMORY_BUS_BITS,
    MEMORY_CLOCK_KHZ,
    REGISTERS,
    Device,
    threads_per_multiprocessor,
)
from passlab.worker import release
from passlab.worker.capture import autotuner, fallbacks, pretend_libraries
from passlab.worker.capture.frames import is_machinery
from passlab.worker.capture.recorder import Recorder
from passlab.worker.compile.job import raised_by_passlab


class PretendDriver:
    """Triton's view of the GPU."""

    def __init__(
        self, device: Device, do_bench: Callable[..., Any], on_tensor_map: Callable[[], None], live: bool = False
    ) -> None:
        self._device, self._live, self._do_bench = device, live, do_bench
        self.utils = types.SimpleNamespace(
            get_device_properties=self._properties,
            fill_1d_tma_descriptor=lambda *description: on_tensor_map(),
            fill_2d_tma_descriptor=lambda *description: on_tensor_map(),
            cuOccupancyMaxActiveClusters=self._active_clusters,
            set_printf_fifo_size=lambda size: None,
        )

    def _active_clusters(self, function: Any, shared: int, *cluster: int) -> int:
        """As with one block on each multiprocessor."""
        return self._device.multiprocessors // math.prod(cluster)

    def _properties(self, index: Any = None) -> dict[str, Any]:
        arch = self._device.arch
        amds = {"arch": str(arch), "max_threads_per_sm": threads_per_multiprocessor(arch)} if arch.is_amd else {}
        return {
            **amds,
            "max_shared_mem": self._device.shared_bytes or 227 * 1024,
            "multiprocessor_count": self._device.multiprocessors,
            "max_num_regs": REGISTERS,
            "warpSize": arch.warp_size,
            "sm_clock_rate": CLOCK_KHZ,
            "mem_clock_rate": MEMORY_CLOCK_KHZ,
            "mem_bus_width": MEMORY_BUS_BITS,
        }

    def get_current_target(self) -> Any:
        return release.target(self._device.arch)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, index: int) -> None:
        pass

    def get_current_stream(self, index: int | None = None) -> int:
        return self.get_device_interface().current_stream().cuda_stream if self._live else 0

    def get_device_capability(self, index: int | None = None) -> tuple[int, int]:
        return self._device.arch.generation

    def get_active_torch_device(self) -> Any:
        return sys.modules["torch"].device("cuda", sys.modules["torch"].cuda.current_device())

    def get_device_interface(self) -> Any:
        return sys.modules["torch"].cuda

    def get_benchmarker(self) -> Any:
        return self._do_bench

    def get_empty_cache_for_benchmark(self) -> Any:
        return sys.modules["torch"].empty(1, device="cuda")

    def clear_cache(self, cache: Any) -> None:
        pass


def bench_once(fn: Any, *args: Any, quantiles: Any = None, return_mode: str = "mean", **kwargs: Any) -> Any:
    """Stands for `do_bench`: one run shows the launch, and every timing is one millisecond."""
    fn()
    quantiles = quantiles or next((arg for arg in args if isinstance(arg, (list, tuple)) and _are_numbers(arg)), None)
    if quantiles and len(quantiles) > 1:
        return [1.0] * len(quantiles)
    return [1.0] if return_mode == "all" and not quantiles else 1.0


def _are_numbers(items: Any) -> bool:
    return all(isinstance(item, (int, float)) for item in items)


def install(recorder: Recorder) -> None:
    import triton
    import triton.compiler
    import triton.testing
    from triton.compiler import compiler
    from triton.runtime import autotuner as tritons_autotuner

    def do_bench(fn: Any, *args: Any, **kwargs: Any) -> Any:
        if recorder.job.fill or recorder.job.live:  # A GPU runs it many times, so what accumulates must show.
            fn()
        times = bench_once(fn, *args, **kwargs)
        recorder.checks.note_pretended(StandIn.TIME)
        return times

    triton.runtime.driver.set_active(
        PretendDriver(recorder.job.device, do_bench, recorder.make_tensor_map, recorder.job.live)
    )
    triton.compile = triton.compiler.compile = compiler.compile = recorder.compile
    triton.testing.do_bench = triton.testing.do_bench_cudagraph = do_bench
    tritons_autotuner.do_bench = tritons_autotuner.do_bench_cudagraph = bench_once
    if not recorder.job.live:
        pretend_libraries.install()
    _survive_refusals(recorder)
    autotuner.watch(recorder, bench_once)


def _survive_refusals(recorder: Recorder) -> None:
    from triton.runtime.jit import JITFunction

    real = JITFunction.run

    def run(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        begun = recorder.calls_begun
        try:
            return real(function, *args, **kwargs)
        except Exception as error:  # A process boundary in effect: any type may mean "this release refuses".
            if recorder.calls_begun != begun or recorder.job.live or raised_by_passlab(error):
                raise
            if _passed_through_users_code(error):  # A grid function, say.
                raise
            traceback.print_exception(error)
            handle = recorder.refuse(function, args, kwargs, error)
            if recorder.tuning.choice is None and fallbacks.is_awaited(type(error)):
                raise
            return handle

    JITFunction.run = run


def _passed_through_users_code(error: Exception) -> bool:
    return not all(is_machinery(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__))
