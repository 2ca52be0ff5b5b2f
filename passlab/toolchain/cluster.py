"""A farm on a Ray cluster. Ray runs a job again if its process or node dies, and jobs are pure, so nothing changes."""

from __future__ import annotations

import logging
import os
import re
import socket
from concurrent.futures import Future
from typing import Any, TypeVar

from passlab.model.errors import InternalError, PasslabError
from passlab.model.jobs import Limits
from passlab.model.transcript import Transcript
from passlab.toolchain.farm import Farm, perform

T = TypeVar("T")
_RETRIES = 5
_VARIABLES = r"TRITON_|MLIR_|LLVM_|NVPTX_|PTXAS_|USE_IR_LOC|DISABLE_(LLVM_OPT|PTXAS_OPT|MMA_V\d|FAST_REDUCTION)"


class Cluster(Farm):
    def __init__(self, limits: Limits, transcript: Transcript | None, address: str, most: int | None) -> None:
        super().__init__(limits, transcript)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise PasslabError("--ray needs Ray: pip install ray") from None
        _knock(address)
        # Ray would hide a node's GPU from jobs that reserve none. Runs are short, so all of a node's jobs share it.
        environment = {"env_vars": {**_compiler_variables(), "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}}
        try:
            ray.init(address, runtime_env=environment, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise PasslabError(f"cannot join the Ray cluster at {address}: {str(error).splitlines()[0]}") from None
        self._ray: Any = ray
        self._remote = ray.remote(num_cpus=1, max_retries=_RETRIES)(perform)
        self.width = most or max(int(ray.cluster_resources().get("CPU", 1)), 1)

    def _perform(self, *arguments: Any) -> Future[Any]:
        return self._remote.remote(*arguments).future()

    def _wait(self, future: Future[T]) -> T:
        try:
            return future.result()
        except self._ray.exceptions.RayTaskError as error:
            raise InternalError(f"on a node, which must have this passlab installed: {error.cause!r}") from None
        except self._ray.exceptions.RayError as error:
            raise PasslabError(f"the Ray cluster lost a job: {str(error).splitlines()[0]}") from None

    def close(self) -> None:
        self._ray.shutdown()


def _compiler_variables() -> dict[str, str]:
    """So that a node compiles as this machine would. Where Triton keeps its files is each node's own affair."""
    is_wanted = re.compile(rf"(?!TRITON_(HOME|CACHE_DIR)$)({_VARIABLES})").match
    return {name: value for name, value in os.environ.items() if is_wanted(name)}


def _knock(address: str) -> None:
    """Ray itself tries a dead address for minutes."""
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not (host and port.isascii() and port.isdigit() and int(port) < 1 << 16):
        raise PasslabError(f"--ray takes HOST:PORT, ray://HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, UnicodeError) as error:
        raise PasslabError(f"no Ray cluster answers at {address}: {error}") from None
