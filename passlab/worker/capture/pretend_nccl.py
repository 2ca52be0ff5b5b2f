"""Gloo stands in for NCCL. Ranks meet in a file, since several runs of one script may want the same port at once."""

from __future__ import annotations

import functools
import inspect
import itertools
import os
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import device_mesh, distributed_c10d

from passlab.model.meeting import VARIABLE
from passlab.worker.imports import when_imported

_meant_as_nccl: set[int] = set()  # Process groups, by their `id`.


def install() -> None:
    if not dist.is_available():
        return
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    _replace("is_nccl_available", lambda real: lambda: True)
    _replace("init_process_group", _init_on_gloo)
    _replace("new_group", _group_on_gloo)
    _replace("barrier", _barrier_on_gloo)
    dist.get_backend = _saying_nccl(dist.get_backend)  # torch's own code, which asks in its own module, gets the truth.
    torch.cuda.nccl.version = lambda: (2, 27, 5)
    when_imported("torch.distributed.run", _on_a_free_port)


def _replace(name: str, wrap: Callable[[Any], Any]) -> None:
    real = getattr(dist, name)
    stand_in = functools.wraps(real)(wrap(real))
    for module in (each for each in (dist, distributed_c10d, device_mesh) if hasattr(each, name)):
        setattr(module, name, stand_in)


def _given(real: Any, args: Any, kwargs: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """The arguments by name, for Gloo; and whether they meant NCCL."""
    given = dict(inspect.signature(real).bind(*args, **kwargs).arguments)
    means_nccl = "nccl" in str(given.get("backend") or "nccl").lower()
    if means_nccl:
        given = {name: value for name, value in given.items() if name not in ("device_id", "pg_options")}
        given["backend"] = "gloo"
    return given, means_nccl


def _init_on_gloo(real: Any) -> Callable[..., None]:
    rounds = itertools.count()

    def init_process_group(*args: Any, **kwargs: Any) -> None:
        given, means_nccl = _given(real, args, kwargs)
        method = given.get("init_method") or "env://"
        rank, size = (_stated(given, name) for name in ("rank", "world_size"))
        if (
            VARIABLE in os.environ
            and not given.get("store")
            and method.startswith(("env:", "tcp:"))
            and rank >= 0 < size
        ):
            port = method.rpartition(":")[2] if method.startswith("tcp:") else os.environ.get("MASTER_PORT", "")
            name = f"ranks-{port.partition('?')[0]}-{os.getppid()}-{next(rounds)}-{size}"
            given |= {"init_method": f"file://{os.environ[VARIABLE]}/{name}", "rank": rank, "world_size": size}
        real(**given)
        if means_nccl:
            _meant_as_nccl.add(id(dist.group.WORLD))

    return init_process_group


def _stated(given: dict[str, Any], name: str) -> int:
    return given[name] if given.get(name, -1) >= 0 else int(os.environ.get(name.upper(), -1))


def _group_on_gloo(real: Any) -> Callable[..., Any]:
    def new_group(*args: Any, **kwargs: Any) -> Any:
        given, means_nccl = _given(real, args, kwargs)
        group = real(**given)
        if means_nccl and id(dist.group.WORLD) in _meant_as_nccl:
            _meant_as_nccl.add(id(group))
        return group

    return new_group


def _barrier_on_gloo(real: Any) -> Callable[..., Any]:
    return lambda group=None, async_op=False, device_ids=None, **more: real(group, async_op, **more)


def _saying_nccl(real: Any) -> Callable[..., Any]:
    def get_backend(group: Any = None) -> Any:
        backend = real(group)
        return dist.Backend.NCCL if id(group or dist.group.WORLD) in _meant_as_nccl else backend

    return get_backend


def _on_a_free_port() -> None:
    """torchrun's own meeting place, for a job on one machine."""
    from torch.distributed import run

    real = run.run

    def run_alone(args: Any) -> Any:
        if str(args.nnodes) in ("1", "1:1"):
            args.standalone = True
            args.local_addr = args.local_addr or "127.0.0.1"
        return real(args)

    run.run = run_alone
