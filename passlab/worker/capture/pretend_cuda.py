"""The `torch.cuda` namespace of a GPU that is not there."""

from __future__ import annotations

import abc
import collections
import contextlib
import functools
import os
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.attention

from passlab.model.launch import StandIn
from passlab.model.target import (
    CLOCK_KHZ,
    MEMORY_BUS_BITS,
    MEMORY_CLOCK_KHZ,
    Device,
    Target,
    threads_per_multiprocessor,
)
from passlab.worker.capture import generators

_NOTHING_TO_DO = (
    "synchronize empty_cache init _lazy_init _lazy_call seed seed_all "
    "set_stream reset_peak_memory_stats reset_max_memory_allocated reset_accumulated_memory_stats ipc_collect "
    "set_per_process_memory_fraction set_sync_debug_mode _sleep"
)
_ZERO = "utilization _exchange_device _maybe_exchange_device"
_MEMORY_IN_USE = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")
_TYPED = ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")


def _giving(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


_chosen = [0]  # A process has one device at a time, and all its tensors say that they are there.


def note_device(device: Any) -> None:
    """The script names one."""
    index = device if isinstance(device, int) else str(device).partition("cuda:")[2]
    if str(index).isdecimal():
        _chosen[0] = int(index)


def _device_count() -> int:
    """One for each local rank."""
    ranks = os.environ.get("LOCAL_WORLD_SIZE") or os.environ.get("WORLD_SIZE") or "1"
    joined = (
        torch.distributed.get_world_size()
        if torch.distributed.is_available() and torch.distributed.is_initialized()
        else 1
    )
    return max(int(ranks) if ranks.isdecimal() else 1, joined, _chosen[0] + 1)


def _current_device() -> int:
    return _chosen[0]


_OF_DEVICES: dict[str, Callable[..., Any]] = {
    "set_device": note_device,
    "set_device_index": note_device,
    "current_device": _current_device,
    "current_device_index": _current_device,
    "device_count": _device_count,
}


class _Idle(contextlib.ContextDecorator):
    """A stream, event, graph or device guard: with no GPU there is nothing to order or wait for."""

    cuda_stream = 0
    device_index = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.device = torch.device("cuda", 0)

    def __enter__(self) -> _Idle:
        return self

    def __exit__(self, *error: object) -> None:
        return None

    def record_event(self, event: Any = None) -> Any:
        return event or _Idle()

    synchronize = wait = wait_event = wait_stream = record = staticmethod(_giving(None))
    capture_begin = capture_end = reset = pool = staticmethod(_giving(None))
    is_capturing = staticmethod(_giving(False))
    query = staticmethod(_giving(True))


def properties(device: Device) -> Any:
    shared = device.shared_bytes or 227 * 1024
    return types.SimpleNamespace(
        name=device.name,
        major=device.arch.generation[0],
        minor=device.arch.generation[1],
        total_memory=device.memory_bytes,
        multi_processor_count=device.multiprocessors,
        max_threads_per_multi_processor=threads_per_multiprocessor(device.arch),
        max_threads_per_block=1024,
        regs_per_multiprocessor=65536,
        warp_size=device.arch.warp_size,
        shared_memory_per_block=shared if device.arch.is_amd else 48 * 1024,
        shared_memory_per_block_optin=shared,
        shared_memory_per_multiprocessor=shared + 1024,
        L2_cache_size=40 << 20,
        clock_rate=CLOCK_KHZ,
        memory_clock_rate=MEMORY_CLOCK_KHZ,
        memory_bus_width=MEMORY_BUS_BITS,
        is_integrated=0,
        is_multi_gpu_board=0,
        gcnArchName=_with_features(device.arch) if device.arch.is_amd else device.name,
        uuid="00000000-0000-0000-0000-000000000000",
    )


def _with_features(arch: Target) -> str:
    return f"{arch}:sramecc+:xnack-" if arch.warp_size == 64 else str(arch)


def answer_as(device: Device) -> None:
    """Host code picks kernels and configs by these, so they follow the cell's architecture even on a real GPU."""
    torch.cuda.get_device_name = _giving(device.name)
    torch.cuda.get_device_capability = _giving(device.arch.generation)
    torch.cuda.get_device_properties = _giving(properties(device))


def install(device: Device, on_pretended: Callable[[StandIn], None], on_graph: Callable[[], None]) -> None:
    answer_as(device)
    answers = {
        **dict.fromkeys(_NOTHING_TO_DO.split()),
        **dict.fromkeys(_ZERO.split(), 0),
        "is_available": True,
        "is_initialized": True,
        "is_bf16_supported": device.arch.generation >= (8, 0),
        "is_tf32_supported": device.arch.is_since(80) or device.arch.processor in ("gfx942", "gfx950"),
        "is_current_stream_capturing": False,
        "current_accelerator": torch.device("cuda"),
        "current_stream": _Idle(),
        "default_stream": _Idle(),
        "get_arch_list": [str(device.arch)],
        "mem_get_info": (device.memory_bytes, device.memory_bytes),
        "memory_stats": collections.defaultdict(int),
        "memory_summary": "",
        "graph_pool_handle": (0, 0),
    }
    for namespace in filter(None, (torch.cuda, getattr(torch, "accelerator", None))):
        for name, value in answers.items():
            if hasattr(namespace, name):
                setattr(namespace, name, _giving(value))
        for name, function in _OF_DEVICES.items():
            if hasattr(namespace, name):
                setattr(namespace, name, function)
    for name in (
        "Stream",
        "ExternalStream",
        "Event",
        "CUDAGraph",
        "device",
        "device_of",
        "_DeviceGuard",
        "stream",
        "graph",
    ):
        stand_in = type(name, (_Idle,), {})
        for base in getattr(getattr(torch.cuda, name), "__bases__", ()):
            if isinstance(base, abc.ABCMeta):  # torch 2.4's compiler checks for these when it is imported.
                base.register(stand_in)
        setattr(torch.cuda, name, stand_in)

    def elapsed_time(start: _Idle, end: _Idle) -> float:
        on_pretended(StandIn.TIME)
        return 1.0

    def memory_in_use(device: Any = None) -> int:
        on_pretended(StandIn.MEMORY_IN_USE)
        return 0

    for name in _MEMORY_IN_USE:
        setattr(torch.cuda, name, memory_in_use)
        setattr(getattr(torch, "accelerator", torch.cuda), name, memory_in_use)
    _Idle.elapsed_time = elapsed_time  # type: ignore[attr-defined]
    torch.cuda.CUDAGraph.replay = torch.cuda.CUDAGraph.capture_begin = lambda *args, **kwargs: on_graph()
    torch.cuda.graph.__enter__ = lambda context: on_graph()
    for name in ("range_push", "range_pop", "mark"):
        setattr(torch.cuda.nvtx, name, _giving(0))
    torch.cuda.profiler.start = torch.cuda.profiler.stop = _giving(None)
    for name in _TYPED:
        setattr(torch.cuda, f"{name}Tensor", _typed_constructor(getattr(torch, f"{name}Tensor")))
    torch.backends.cudnn.is_acceptable = _giving(False)
    torch.nn.attention.sdpa_kernel = _any_attention_kernel
    torch.version.cuda, torch.version.hip = (
        (None, "7.0.0") if device.arch.is_amd else (torch.version.cuda or "12.8", None)
    )
    torch.cuda._initialized, torch.cuda._get_device_properties = True, torch.cuda.get_device_properties
    torch.cuda.graphs.graph_pool_handle = torch.cuda.graph_pool_handle
    torch.Tensor.record_stream, torch._C._get_accelerator = _giving(None), _giving(torch.device("cuda"))
    torch._C._scatter = lambda tensor, devices, sizes, dim, streams: [
        each.cuda() for each in tensor.chunk(len(devices), dim)
    ]
    _keep_devices_in_files()
    _profile_the_cpu()
    generators.install()


@contextlib.contextmanager
def _any_attention_kernel(backends: Any, set_priority: bool = False) -> Iterator[None]:
    """The CPU lacks the backends that a script names. Dynamo expects a function of this kind as it is imported."""
    yield


def _keep_devices_in_files() -> None:
    def restore(storage: Any, location: str) -> Any:
        getattr(storage, "_untyped_storage", storage).passlab_host = location == "cpu"
        return storage

    def tag(storage: Any) -> str | None:
        is_on_gpu = storage.device.type == "cpu" and not getattr(storage, "passlab_host", False)
        return f"cuda:{_current_device()}" if is_on_gpu else None

    torch.serialization.default_restore_location = restore
    torch.serialization.register_package(0, tag, lambda storage, location: None)


def _profile_the_cpu() -> None:
    real = torch.autograd.profiler.profile.__init__

    @functools.wraps(real)
    def without_a_device(profile: Any, *args: Any, **options: Any) -> None:
        real(profile, *args, **{**options, "use_cpu": True, "use_device": None})

    torch.autograd.profiler.profile.__init__ = without_a_device


def _typed_constructor(on_cpu: Any) -> type:
    class Typed(type):
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, on_cpu) and value.is_cuda

    return Typed(on_cpu.__name__, (), {"on_cpu": on_cpu, "__new__": lambda cls, *args, **kwargs: on_cpu(*args)})
