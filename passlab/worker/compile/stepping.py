"""Runs a release's own pipeline one pass at a time.

The backend builds each stage by adding passes to a pass manager and running it. Here it is handed a stand-in that
only notes what is added; each pass then runs in a real manager of its own. So the passes, their order and their
options are the release's, whatever the release, and the one that is running is always known.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from passlab.model.errors import PasslabError, disk_full
from passlab.worker import release
from passlab.worker.compile import bindings

IR_NAME = "input.mlir"


@dataclass(frozen=True)
class Pass:
    binding: bindings.Binding
    arguments: tuple[Any, ...]

    @property
    def name(self) -> str:
        return self.binding.name

    @property
    def flag(self) -> str:
        return self.binding.flag(self.arguments)

    def run(self, module: Any) -> None:
        from triton._C.libtriton import ir

        manager = ir.pass_manager(module.context)
        manager.enable_debug()
        self.binding.add(manager, *self.arguments)
        release.run_manager(manager, module, self.name)


PassRunner = Callable[[Sequence[Pass], Any], None]
_runner: contextvars.ContextVar[PassRunner | None] = contextvars.ContextVar("runner", default=None)


class _NotingManager:
    def __init__(self, runner: PassRunner) -> None:
        self.runner = runner
        self.passes: list[Pass] = []

    def enable_debug(self) -> bool:
        return False

    def run(self, module: Any, *label: str) -> None:
        self.runner(self.passes, module)


class _IrModule:
    """Stands for `libtriton.ir` inside the backend."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def pass_manager(self, context: Any) -> Any:
        runner = _runner.get()
        return _NotingManager(runner) if runner else self._real.pass_manager(context)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def _noting(module: Any, name: str) -> Callable[..., None]:
    real = getattr(module, name)

    def add(manager: Any, *arguments: Any, **named: Any) -> None:
        if isinstance(manager, _NotingManager):
            manager.passes.append(Pass(bindings.describe(module, name), (*arguments, *named.values())))
        else:
            real(manager, *arguments, **named)

    add.__wrapped__, add.__doc__ = real, real.__doc__  # type: ignore[attr-defined]
    return add


@functools.cache
def _install() -> None:
    for module, name in list(bindings.adders()):
        setattr(module, name, _noting(module, name))
    for compiler in release.compilers().values():
        compiler.ir = _IrModule(compiler.ir)


@contextlib.contextmanager
def passes_run_by(runner: PassRunner) -> Iterator[None]:
    _install()
    token = _runner.set(runner)
    try:
        yield
    finally:
        _runner.reset(token)


def from_flags(flags: Sequence[str]) -> list[Pass]:
    return [Pass(binding, tuple(arguments)) for binding, arguments in map(bindings.resolve, flags)]


def parse(text: str, context: Any, name: str | None = None) -> Any:
    """The binding reads only files, and names the file in the location of any op that has none.

    So for a `name`, it runs beside a file of that name. Only a worker may ask for that, since the working folder is
    the whole process's. Without a name, the temporary path ends up in the locations of some blocks' arguments.
    """
    from triton._C.libtriton import ir

    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name or IR_NAME)
            path.write_text(text, encoding="utf-8")
            with _working_in(folder) if name else contextlib.nullcontext():
                module = ir.parse_mlir_module(name or str(path), context)
    except OSError as error:  # Or it would pass for the parser's.
        raise disk_full(error) or PasslabError(f"cannot hand IR to the parser: {error}") from None
    module.context = context
    return module


@contextlib.contextmanager
def _working_in(folder: str) -> Iterator[None]:
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def generic_form(text: str, name: str | None = IR_NAME) -> str:
    """No binding prints the generic form, but a module that fails verification falls back on it."""
    from triton._C.libtriton import ir

    context = release.spare_context()
    module = parse(text, context, name)
    module.set_attr("generic", ir.builder(context).get_bool_attr(True))
    printed: str = module.str()
    head, brace, tail = printed.rpartition("\n}) {")
    tail = tail.replace("generic = true, ", "", 1).replace(", generic = true", "", 1)
    return (head + brace + tail).replace("\n}) {generic = true} ", "\n}) ")
