"""A crash log, or pasted IR, as a subject. It is data: nothing in it is run, and no path in it is opened."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from passlab.ir.scan import STRING, MalformedIr
from passlab.ir.text import read_header, without_locations
from passlab.model import known_bugs
from passlab.model.capture import CaptureNote, IrCutOff, LoggedWithoutIr, ModulesLeftOut, PipelineUnused
from passlab.model.errors import PasslabError
from passlab.model.files import open_text
from passlab.model.flags import split_flag, split_pipeline
from passlab.model.status import Status
from passlab.session.found_ir import FoundIr, Module, found_ir
from passlab.session.log_scan import MOST_MODULES, Line, LoggedModule, Scan, Scanner

# A pipeline with all the passes of a stage is that stage. It is left to each release's own, since passes come and go.
_STAGES = (
    ("ttir", {"inline", "triton-combine", "symbol-dce"}),
    ("ttgir", {"convert-triton-to-tritongpu", "tritongpu-coalesce", "tritongpu-remove-layout-conversions"}),
    ("llir", {"convert-scf-to-cf", "convert-triton-gpu-to-llvm", "convert-nv-gpu-to-llvm"}),
    ("llir", {"convert-scf-to-cf", "convert-triton-amdgpu-to-llvm", "convert-builtin-func-to-llvm"}),
)  # AMD's TTGIR stage converts in a run of its own, so its reproducers start from TTGIR, and run as logged.
_OPTIONS = {"num-warps": "num_warps", "num-stages": "num_stages", "num_stages": "num_stages", "num-ctas": "num_ctas"}
_AS_LOGGED = "--run-reproducer"
_WHAT_TO_SEND = (
    "Give passlab the script; or Triton's cache from the failed run (~/.triton/cache, or TRITON_CACHE_DIR); "
    "or the log of a run with MLIR_ENABLE_DUMP=1 and TRITON_ALWAYS_COMPILE=1"
)


class NoIr(PasslabError):
    """The text holds no IR at all."""


def load_log(path: Path, flags: Sequence[str]) -> FoundIr:
    scanner, kept = Scanner(), _Kept(as_logged=_AS_LOGGED in flags)
    with open_text(path) as file:
        for logged in scanner.modules(file):
            if module := _whole(logged, scanner.found):
                kept.add(logged, module)
    scan = scanner.found
    if not (modules := kept.modules()):
        raise _refusal(path, scan)
    notes: list[CaptureNote] = [IrCutOff(line.number) for line in list(scan.cut_off)[-1:]]
    notes += [IrCutOff(scan.lone_pipeline)] if scan.lone_pipeline and not notes else []
    notes += [ModulesLeftOut(MOST_MODULES)] if kept.overflowed else []
    notes += [PipelineUnused(kept.unused_pipeline)] if kept.unused_pipeline else []
    with_ir = {module.failure for module in modules}
    notes += [LoggedWithoutIr(line, text) for text, line in scan.complaints.items() if text not in with_ir]
    return found_ir(str(path), modules, notes, flags)


def _whole(logged: LoggedModule, scan: Scan) -> Module | None:
    """With no locations, since the compiler opens the files that they name. None if part of it is missing."""
    try:
        text = without_locations(logged.text)
    except (MalformedIr, IndexError):
        scan.cut_off.append(logged.lines[-1])
        return None
    text = re.sub(rf"{STRING}(?=\s*:\s*\d)", '""', text)
    header = read_header(text)
    defined = set(re.findall(r"^(#\w+) = ", text, re.M))
    if not defined.issuperset(re.findall(r"#[A-Za-z_]\w*(?![\w.<])", re.sub(STRING, "", text))):
        scan.lone_pipeline = logged.lines[0].number
    elif header.kernel:
        numbers = tuple(line.number for line in logged.lines)
        return Module(text, "llir" if header.num_warps else "ttir", lines=numbers)
    return None


class _Kept:
    """The modules that are worth compiling, each once. Where there are reproducers, nothing else is."""

    def __init__(self, as_logged: bool) -> None:
        self.as_logged, self.overflowed = as_logged, False
        self.unused_pipeline: int | None = None  # The line of the last.
        self._reproducers: dict[object, Module] = {}
        self._others: dict[object, Module] = {}
        self._dumped: dict[str, tuple[str | None, Module, bool]] = {}  # For each prefix, the compile under way.

    def add(self, logged: LoggedModule, module: Module) -> None:
        module = dataclasses.replace(module, failure=logged.complaint)
        if logged.pipeline:
            self._keep(self._reproducers, self._with_pipeline(module, logged.pipeline, logged.pipeline_is_cut))
        elif logged.before_pass:
            self._add_dump(logged.prefix, module, split_pipeline(logged.before_pass))
        elif not (logged.is_output and logged.prefix in self._dumped):
            self._keep(self._others, module)

    def modules(self) -> list[Module]:
        for _, module, _ in self._dumped.values():
            self._keep(self._others, module)
        return list((self._reproducers or self._others).values())

    def _keep(self, modules: dict[object, Module], module: Module) -> None:
        """A run ends with its crash, so the last ones stay."""
        modules.setdefault((module.text, module.target, module.passes, *sorted(module.options.items())), module)
        if len(modules) > MOST_MODULES:
            del modules[next(iter(modules))]
            self.overflowed |= modules is self._reproducers or not self._reproducers

    def _with_pipeline(self, module: Module, pipeline: Line, is_cut: bool) -> Module:
        passes = split_pipeline(pipeline.text)
        names = {split_flag(each)[0] for each in passes}
        stage = next((stage for stage, needed in _STAGES if needed <= names), None)
        is_anothers = stage is not None and (stage == "llir") != bool(module.header.num_warps)
        module = module if is_anothers else _with_options(module, passes)
        if is_cut or is_anothers:
            self.unused_pipeline = pipeline.number
            return module
        if stage is None or self.as_logged:
            return dataclasses.replace(module, passes=tuple(passes))
        return dataclasses.replace(module, first_stage=stage)

    def _add_dump(self, prefix: str, module: Module, passes: Sequence[str]) -> None:
        """A compile is taken from its TTIR, with the options that later dumps show; with no TTIR, by its last pass."""
        header, module = module.header, dataclasses.replace(module, failure=None)
        kernel, first, had_layouts = self._dumped.get(prefix, (None, None, False))
        if first and (kernel != header.kernel or (had_layouts and not header.num_warps)):
            self._keep(self._others, first)
            first = None
        if first is None or first.passes:
            first = dataclasses.replace(module, passes=tuple(passes)) if header.num_warps else module
        elif header.num_warps and not had_layouts:
            sizes = {"num_warps": header.num_warps, "num_ctas": header.num_ctas}
            target = header.foreign_target or (
                f"{header.arch.backend}:{header.arch.processor}" if header.arch else None
            )
            first = dataclasses.replace(first, target=target, options=first.options | sizes)
        self._dumped[prefix] = header.kernel, _with_options(first, passes), bool(header.num_warps)
        if len(self._dumped) > MOST_MODULES:
            self._keep(self._others, self._dumped.pop(next(iter(self._dumped)))[1])


def _with_options(module: Module, passes: Iterable[str]) -> Module:
    options, target = dict(module.options), module.target
    for name, settings in map(split_flag, passes):
        given = {_OPTIONS[key]: int(value) for key, value in settings.items() if key in _OPTIONS and value.isdecimal()}
        options = given | options
        target = settings.get("target", target) if name == "convert-triton-to-tritongpu" else target
    return dataclasses.replace(module, target=target or None, options=options)


def _refusal(path: Path, scan: Scan) -> PasslabError:
    if scan.cut_off:
        return cut_off(path, scan.cut_off[-1])
    if scan.lone_pipeline:
        return PasslabError(
            f"the IR in {path} lacks its start, before line {scan.lone_pipeline}; "
            "copy the log from the first `#blocked =` or `module` line to `#-}`"
        )
    if scan.has_inductors_code and not scan.complaints:
        return NoIr(
            f"{path} is a log with Inductor's code in it, and nothing in a log is run. Give passlab the file after "
            "`Output code written to`, or save one kernel with its decorators, and no prefixes, as a .py file"
        )
    if not (scan.complaints or scan.failed_run):
        return NoIr(f"{path} is neither a Python script nor a log with IR or an error of Triton's. {_WHAT_TO_SEND}")
    said = [line for text, number in scan.complaints.items() for line in _about(text, number, scan.failed_pass)]
    said += [f"  line {scan.failed_run.number}: {scan.failed_run.text}"] if scan.failed_run else []
    return NoIr("\n".join([f"{path} is a log with no IR in it, so there is nothing to compile.", *said, _WHAT_TO_SEND]))


def cut_off(path: Path, last: Line) -> PasslabError:
    return PasslabError(
        f"the IR in {path} is cut off at line {last.number}, after `{last.text.strip()[:60]}`; copy it whole, from the "
        "log of one process. If several wrote at once with no prefix, their lines cannot be told apart"
    )


def _about(complaint: str, number: int, failed_pass: str | None) -> Iterator[str]:
    yield f"  line {number}: {complaint[:200]}"
    leads = known_bugs.quoted_in(complaint)
    of_that_pass = [each for each in leads if each.bug.guilty.replace("-", "") == (failed_pass or "").lower()]
    yield from dict.fromkeys(map(_lead, of_that_pass or leads))


def _lead(known: known_bugs.KnownBug) -> str:
    of = "" if known.bug.guilty == Status.COMPILER_FAILURE.value else f" of {known.bug.guilty}"
    return f"    may be a known bug{of}, in Triton {known.bug.releases}: {known.source or known.case}"
