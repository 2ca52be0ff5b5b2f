"""A driver for Triton whose GPU is the emulator."""

from __future__ import annotations

import dataclasses
import functools
import os
import re
import tempfile
import traceback
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from passlab.model.execution import Compiling
from passlab.model.resources import TOO_BIG
from passlab.model.target import Device, threads_that_fit
from passlab.worker import release
from passlab.worker.capture.frames import caller
from passlab.worker.capture.intercept import PretendDriver
from passlab.worker.compile.binary import usage
from passlab.worker.execute.launcher import Launcher
from passlab.worker.execute.link import Link

_STAGES = re.compile("make_(ttir|ttgir|llir|ptx|cubin)")  # Not the front end or Gluon's passes, which check the user.


class EmulatedDriver(PretendDriver):
    def __init__(self, device: Device, link: Link, do_bench: Callable[..., Any]) -> None:
        super().__init__(device, do_bench, _no_host_tensor_maps)
        self.utils.load_binary, self.utils.unload_module = _load_binary, lambda module: None
        self.kernels: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # By their metadata's id.
        self._link = link

    def launcher_cls(self, src: Any, metadata: Any) -> Launcher:
        return Launcher(self._link, self._device.arch, src, metadata, self.kernels[id(metadata)].asm["ptx"])


def _no_host_tensor_maps() -> None:
    raise NotImplementedError("passlab exec cannot run this: it has no driver to encode a TMA descriptor into memory")


def _load_binary(name: str, cubin: bytes, shared: int, device: int) -> tuple[int, ...]:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        registers, spills = dataclasses.astuple(usage(Path(file.name)))
    return (1, 1, registers, spills, threads_that_fit(registers))[: 5 if release.version() >= (3, 4) else 4]


def _is_the_compilers(error: Exception) -> bool:
    """As `judge.compiling.classify` has it."""
    functions = (frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(map(_STAGES.fullmatch, functions)) and not re.search(TOO_BIG, str(error))


def install(device: Device, link: Link, do_bench: Callable[..., Any]) -> None:
    import triton
    from triton.compiler import compiler

    driver = EmulatedDriver(device, link, do_bench)
    triton.runtime.driver.set_active(driver)
    for name in ("default", "_default"):  # What `reset_active` goes back to.
        if name in vars(triton.runtime.driver):
            setattr(triton.runtime.driver, name, driver)
    make, compile_kernel = compiler.CompiledKernel.__init__, compiler.compile

    def make_known(kernel: Any, *args: Any, **kwargs: Any) -> None:
        make(kernel, *args, **kwargs)
        driver.kernels[id(kernel.metadata)] = kernel

    @functools.wraps(compile_kernel)
    def compile_in_sight(src: Any, *args: Any, **kwargs: Any) -> Any:
        """So that the parent can tell which kernel it was, if the compiler takes the process down."""
        link.tell(Compiling(getattr(src, "name", None) or os.path.basename(str(src)), caller()))
        failed = False
        try:
            return compile_kernel(src, *args, **kwargs)
        except Exception as error:
            failed = _is_the_compilers(error)
            raise
        finally:
            link.tell(Compiling(None, None, failed))

    compiler.CompiledKernel.__init__ = make_known
    triton.compile = triton.compiler.compile = compiler.compile = compile_in_sight
