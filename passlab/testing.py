"""Checks for a kernel library's own tests. They need no GPU; see docs/library-ci.md.

The *target* is a script's path, or a function defined at the top level of a module. A function is called in a worker
process, where torch pretends to have a GPU, so its arguments must be picklable and it makes its tensors itself.
"""

from __future__ import annotations

import contextlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from passlab.judge.options import JudgeOptions
from passlab.model.cards import parse_archs
from passlab.model.errors import PasslabError
from passlab.model.findings import CheckReport, Finding, Undecided
from passlab.model.jobs import Limits
from passlab.model.status import Status
from passlab.report import findings, terminal
from passlab.session.axes import Axes
from passlab.session.load import load
from passlab.session.script import ScriptFile
from passlab.session.session import Subject
from passlab.toolchain.lab import Lab
from passlab.workflows import headroom
from passlab.workflows.check import CheckOptions, check
from passlab.workflows.options import make_axes
from passlab.workflows.repro import sweep_cells

__all__ = ["CheckReport", "Checker", "Finding", "PasslabError", "Undecided"]

Tested = str | os.PathLike[str] | Callable[..., object]
_CALLER = """\
import importlib.util, pickle, sys
with open(__file__ + ".pickle", "rb") as file:
    folders, module_name, path, name = pickle.load(file)
    sys.path += [folder for folder in folders if folder not in sys.path]
    spec = importlib.util.spec_from_file_location(module_name, path)
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    args, kwargs = pickle.load(file)
getattr(module, name)(*args, **kwargs)
"""


@dataclass(frozen=True, kw_only=True)
class Checker:
    """`triton` and `arch` are as on the command line, such as "3.6.0,3.9.0" and "sm_80,sm_90"."""

    triton: str | None = None
    arch: str | None = None
    baseline: str | os.PathLike[str] | None = None
    timeout: float = 300.0  # Seconds for the target, and for each compile.
    strict: bool = False  # As `--strict`: `assert_safe` also fails on what is undecided.

    def check(self, target: Tested, /, *args: Any, **kwargs: Any) -> CheckReport:
        """What `passlab check` finds. Raises PasslabError if nothing could be checked."""
        with self._lab() as lab:
            return self._check(lab, target, args, kwargs)

    def assert_safe(self, target: Tested, /, *args: Any, **kwargs: Any) -> CheckReport:
        """Fails on any finding, and if launches may have been missed. What is undecided fails only if `strict`."""
        __tracebackhide__ = True
        report = self.check(target, *args, **kwargs)
        if report.exit_status or report.partial:
            raise AssertionError(findings.text(report))
        return report

    def first_overflow(
        self, target: Callable[..., object], /, *, vary: str, step: int = 1, **kwargs: Any
    ) -> int | None:
        """The least value of the keyword argument `vary` that overflows, searching from the value that it is given.

        None means that every size tried, up to 2**34, was proved. Raises PasslabError if the search broke off, or found
        nothing but left something undecided; and if `strict`, wherever a smaller size was left undecided.
        """
        with self._lab() as lab:
            report = headroom.headroom(
                lambda size: self._check(lab, target, (), {**kwargs, vary: size}), kwargs[vary], step
            )
        found = report.headroom
        assert found
        if found.broke or (not found.is_settled and (self.strict or found.first_overflow is None)):
            raise PasslabError(f"the first overflow of {vary} is not known. {findings.headroom_words(found)}")
        return found.first_overflow

    def assert_compiles(self, target: Tested, /, *args: Any, **kwargs: Any) -> None:
        """Every launch and autotune config must compile. A config that only needs too much memory may be skipped."""
        __tracebackhide__ = True
        with self._lab() as lab, _script(lab, target, args, kwargs) as script:
            sweep = sweep_cells(lab, script, self._axes(), JudgeOptions())
        if sweep.interrupted:
            raise KeyboardInterrupt
        good = {
            (each.cell.kernel, each.cell.release, each.cell.arch) for each in sweep.results if each.status is Status.OK
        }
        for result in (each for each in sweep.results if each.status is not Status.OK):
            cell = result.cell
            skipped = result.status is Status.OUT_OF_RESOURCES and cell.launch and cell.launch.config
            if not (skipped and (cell.kernel, cell.release, cell.arch) in good):
                raise AssertionError(terminal.render(sweep))
        if sweep.partial:
            raise AssertionError(terminal.render(sweep))

    def _lab(self) -> Lab:
        return Lab(Limits(compile_seconds=self.timeout, script_seconds=self.timeout))

    def _axes(self) -> Axes:
        names, archs = ([part.strip() for part in text.split(",")] if text else [] for text in (self.triton, self.arch))
        return make_axes(names, [arch for name in archs for arch in parse_archs(name)])

    def _check(self, lab: Lab, target: Tested, args: Sequence[Any], kwargs: dict[str, Any]) -> CheckReport:
        with _script(lab, target, args, kwargs) as script:
            options = CheckOptions(Path(self.baseline) if self.baseline else None, strict=self.strict)
            return check(lab, script, self._axes(), options)


@contextlib.contextmanager
def _script(lab: Lab, target: Tested, args: Sequence[Any], kwargs: dict[str, Any]) -> Iterator[Subject]:
    if not callable(target):
        subject = load(os.fspath(target), [str(each) for each in args])
        if kwargs or not subject.has_source:
            raise PasslabError("a path must be that of a script, and a script takes only positional arguments")
        yield subject
        return
    name = getattr(target, "__qualname__", repr(target))
    if not name.isidentifier() or not inspect.isfunction(target):
        raise PasslabError(f"{name} cannot be found by a worker process: define it at the top level of a module")
    path = lab.scratch / "call" / f"call-{name}.py"
    path.parent.mkdir(exist_ok=True)
    module = target.__module__.replace("__main__", "passlab_target")  # So that a main guard stays shut.
    where = (sys.path, module, os.path.abspath(inspect.getfile(inspect.unwrap(target))), name)
    Path(f"{path}.pickle").write_bytes(pickle.dumps(where) + pickle.dumps((args, kwargs)))
    path.write_text(_CALLER)
    yield ScriptFile(str(path))
