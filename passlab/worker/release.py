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
from passlab.model.target import Target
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
    if "cuda" not in compilers():
        raise ImportError("this build has no NVIDIA backend")
    return compilers()["cuda"]


def backend_types() -> dict[str, Any]:
    """By `Target.backend`, those that this build has."""
    from triton.backends import backends

    return {kind: backends[name].compiler for kind, name in (("cuda", "nvidia"), ("hip", "amd")) if name in backends}


def compilers() -> dict[str, Any]:
    """The modules that define them. Early releases load those by path, outside `sys.modules`."""
    return {kind: _Namespace(each.parse_options.__globals__) for kind, each in backend_types().items()}


class _Namespace:
    def __init__(self, names: dict[str, Any]) -> None:
        self.__dict__ = names


def target(arch: Target) -> Any:
    from triton.backends.compiler import GPUTarget

    return GPUTarget(arch.backend, arch.processor, arch.warp_size)


def backend(arch: Target) -> Any:
    return backend_types()[arch.backend](target(arch))


def call_with(function: Any, /, **offered: Any) -> Any:
    """Calls `function` with those of the arguments that this release's version of it takes."""
    wanted = inspect.signature(function).parameters
    return function(**{name: value for name, value in offered.items() if name in wanted})


def new_context(arch: Target | None = None) -> Any:
    """With the dialects that a compile for `arch` has, or else with all."""
    from triton._C import libtriton

    context = libtriton.ir.context()
    libtriton.ir.load_dialects(context)
    if arch:
        backend(arch).load_dialects(context)
        return context
    for name in ("nvidia", "amd", "proton"):
        if load := getattr(getattr(libtriton, name, None), "load_dialects", None):
            load(context)
    return context


def can_link(arch: Target) -> bool:
    """Wheels before 3.5 leave linking for AMD to ROCm's ld.lld."""
    try:
        getattr(backend(arch), "path_to_rocm_lld", str)()
    except Exception:  # Triton raises just that.
        return False
    return True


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
    knows = _lowering_knows if task.arch.is_amd else _ptxas_knows
    channel.send(YesOrNo(task.arch.backend in backend_types() and knows(task.arch)))


def _ptxas_knows(arch: Target) -> bool:
    listing = subprocess.run([ptxas_path(arch), "--help"], capture_output=True, text=True, check=False).stdout
    return re.search(rf"'{arch}a?'", listing) is not None


def _lowering_knows(arch: Target) -> bool:
    """It refuses even an empty module for a processor of no family that it knows."""
    from triton._C.libtriton import amd, ir, passes

    context = new_context(arch)
    module, manager = ir.builder(context).create_module(), ir.pass_manager(context)
    passes.ttir.add_convert_to_ttgpuir(manager, f"hip:{arch}", 4, arch.warp_size, 1)
    amd.passes.ttgpuir.add_to_llvmir(manager, str(arch), True)
    try:
        run_manager(manager, module, "knows")
    except RuntimeError:
        return False
    return True


def run_manager(manager: Any, module: Any, label: str) -> None:
    takes_a_label = "str" in manager.run.__doc__.splitlines()[0]
    manager.run(module, *[label] * takes_a_label)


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
