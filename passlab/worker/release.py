"""Loads torch and one Triton release, and answers what differs between releases outside the pass pipeline."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import inspect
import os
import re
import subprocess
import sys
from typing import Any

from passlab.model.cell import version_tuple
from passlab.model.errors import PasslabError
from passlab.model.messages import (
    FindPtxas,
    HoldRelease,
    KnowsArch,
    Prepare,
    Ptxas,
    Ready,
    ReleaseHeld,
    YesOrNo,
)
from passlab.model.target import SM_90, Target
from passlab.model.wire import Channel
from passlab.worker.server import serve


def prepare(channel: Channel, task: Prepare) -> None:
    """Runs in the root, so that one import of torch serves every release. A script that needs none may go without."""
    if task.torch:
        with contextlib.suppress(ImportError):
            importlib.import_module("passlab.worker.capture.pretend")
        gc.freeze()  # Or each fork's collector would visit torch's objects, and so copy their pages.
    channel.send(Ready())


def hold_release(channel: Channel, task: HoldRelease) -> None:
    if task.site:
        sys.path.insert(0, task.site)
    try:
        import triton
        import triton.language.extra.cuda

        nvidia_compiler()
    except (ImportError, OSError) as error:
        raise PasslabError(f"{sys.executable} cannot import Triton: {error}") from None
    if version() < (3,):
        raise PasslabError(f"{sys.executable} has Triton {triton.__version__}; passlab needs 3.0.0 or later")
    for module in ("compile.job", "compile.opt", "capture.script"):
        importlib.import_module(f"passlab.worker.{module}")
    torch = sys.modules.get("torch")
    held = ReleaseHeld(
        version=str(triton.__version__),
        folder=os.path.dirname(triton.__file__),
        python=sys.version.split()[0],
        torch=str(torch.__version__) if torch else None,
        torch_has_cuda=bool(torch and torch.version.cuda),
    )
    channel.send(held)
    serve(channel)


def version() -> tuple[int, ...]:
    import triton

    return version_tuple(triton.__version__)


def nvidia_compiler() -> Any:
    """The module that defines the NVIDIA backend. Early releases load it by path, outside `sys.modules`."""
    from triton.backends import backends

    if "nvidia" not in backends:
        raise ImportError("this build has no NVIDIA backend")
    return _Namespace(backends["nvidia"].compiler.parse_options.__globals__)


class _Namespace:
    def __init__(self, names: dict[str, Any]) -> None:
        self.__dict__ = names


def target(arch: Target) -> Any:
    from triton.backends.compiler import GPUTarget

    return GPUTarget(arch.backend, arch.processor, arch.warp_size)


def backend(arch: Target) -> Any:
    return nvidia_compiler().CUDABackend(target(arch))


def call_with(function: Any, /, **offered: Any) -> Any:
    """Calls `function` with those of the arguments that this release's version of it takes."""
    wanted = inspect.signature(function).parameters
    return function(**{name: value for name, value in offered.items() if name in wanted})


def new_context() -> Any:
    from triton._C.libtriton import ir

    context = ir.context()
    ir.load_dialects(context)
    backend(SM_90).load_dialects(context)
    return context


@functools.cache
def spare_context() -> Any:
    """For work beside a compile, which leaves no trace in it. Making a context takes milliseconds."""
    return new_context()


def ptxas_path(arch: Target) -> str:
    compiler = nvidia_compiler()
    if not hasattr(compiler, "get_ptxas"):
        return compiler._path_to_binary("ptxas")[0]
    tool = call_with(compiler.get_ptxas, arch=arch.capability)
    return tool[0] if isinstance(tool, tuple) else tool.path


def answer_knows(channel: Channel, task: KnowsArch) -> None:
    """A release knows an architecture if the ptxas that it would use for it does."""
    arch = task.arch
    listing = subprocess.run([ptxas_path(arch), "--help"], capture_output=True, text=True, check=False).stdout
    channel.send(YesOrNo(re.search(rf"'{arch}a?'", listing) is not None))


def answer_ptxas(channel: Channel, task: FindPtxas) -> None:
    path = ptxas_path(task.arch)
    banner = subprocess.run([path, "--version"], capture_output=True, text=True, check=False).stdout
    found = re.search(r"V(\d[\d.]+)", banner)
    channel.send(Ptxas(path, found[1] if found else "unknown"))


def tool_path(name: str) -> str:
    return os.path.join(os.path.dirname(nvidia_compiler().__file__), "bin", name)


def descriptor_flags() -> int:
    """Without TMA a descriptor travels as plain values, and releases have added booleans to them."""
    return sum(version() >= since for since in ((3, 5), (3, 7)))
