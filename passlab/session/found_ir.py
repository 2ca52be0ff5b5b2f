"""Modules of IR that were found in a log, a cache or a trace, as a subject. Each stands for one launch."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from passlab.ir.text import Header, read_header
from passlab.model.capture import Capture, CaptureNote, ForeignIr, GivenTtgir, LoggedFailure, OptionsAssumed
from passlab.model.errors import PasslabError
from passlab.model.flags import read_opt_flags
from passlab.model.jobs import CompileJob
from passlab.model.launch import Launch, Location
from passlab.model.problems import FailsOffTarget
from passlab.model.signature import says_again
from passlab.model.target import Target
from passlab.session.session import Form, Session, Subject

_SIZES = {"num_warps": 4, "num_stages": 3, "num_ctas": 1}
# Those of Triton's other options that change the code, and can name no file.
_SWITCHES = ("enable_fp_fusion", "enable_reflect_ftz", "maxnreg", "waves_per_eu", "matrix_instr_nonkdim", "kpack")


@dataclass(frozen=True)
class Module:
    text: str
    first_stage: str = "ttir"  # The first to make from it.
    target: str | None = None  # As in "cuda:90", where the text does not say.
    options: dict[str, int] = field(default_factory=dict)  # As Triton names them.
    passes: tuple[str, ...] = ()  # If any, they take the place of the release's pipeline.
    lines: tuple[int, ...] = ()  # For each line of the text, its number in the user's file.
    failure: str | None = None  # What the compiler said of it there.
    never_ended: bool = False  # As a cache shows.

    @property
    def header(self) -> Header:
        return read_header(self.text)


def compiled_module(texts: Mapping[str, str], metadata: Mapping[str, Any]) -> Module | None:
    """Of what Triton keeps of a compile: the text of each stage, and the metadata, if it came so far."""
    options = {name: metadata[name] for name in (*_SIZES, *_SWITCHES) if isinstance(metadata.get(name), int)}
    where = metadata.get("target")
    target = f"{where.get('backend')}:{where.get('arch')}" if isinstance(where, dict) else None
    if "ttir" in texts and (target or not texts.keys() & {"ttgir", "source"}):  # The source fits more targets.
        return Module(texts["ttir"], "ttgir", target, options)
    if "ttgir" in texts:
        return Module(texts["ttgir"], "llir", target, options)
    return Module(texts["source"], "ttir", target, options) if "source" in texts else None


@dataclass(frozen=True)
class _Entry:
    module: Module
    launch: Launch
    arch: Target | None
    has_layouts: bool


@dataclass(frozen=True)
class FoundIr(Subject):
    has_source = False
    reduces_to = frozenset({Form.IR})

    path: str
    entries: dict[str, _Entry]  # By the key of the launch, which is also what diagnostics call its text.
    notes: tuple[CaptureNote, ...]
    arguments: tuple[str, ...] = ()

    @property
    def own_archs(self) -> tuple[Target, ...]:
        return tuple(sorted({each.arch for each in self.entries.values() if each.arch}))

    def built_in(self, launch: Launch) -> tuple[Target | None, int | None]:
        entry = self.entries[launch.key]
        return (entry.arch, entry.launch.num_warps) if entry.has_layouts else (None, None)

    def off_target(self, launch: Launch, arch: Target, log: str | None) -> FailsOffTarget | None:
        entry = self.entries[launch.key]
        if entry.module.failure and says_again(log, entry.module.failure):
            return None
        if entry.arch:
            return FailsOffTarget(entry.arch) if entry.arch != arch else None
        lacks_its_fp8 = "f8E4M3FN>" in entry.module.text and not (arch.is_amd or arch.is_since(89))
        return FailsOffTarget(None) if lacks_its_fp8 else None

    def open(self, blank: Session) -> contextlib.AbstractContextManager[Session]:
        """An architecture that some module is for gets only its own. Any other was asked for, and gets them all."""
        is_own = blank.arch in self.own_archs
        launches = (each.launch for each in self.entries.values() if not is_own or each.arch in (blank.arch, None))
        return contextlib.nullcontext(dataclasses.replace(blank, capture=Capture(tuple(launches), notes=self.notes)))

    def job(self, session: Session, launch: Launch) -> CompileJob:
        module = self.entries[launch.key].module
        return CompileJob(
            session.arch,
            ir=session.lab.blobs.put(module.text),
            ir_name=launch.key,
            first_stage=module.first_stage,
            passes=module.passes,
            options={name: value for name, value in module.options.items() if name in _SWITCHES},
        )

    def in_users_terms(self, location: Location | None) -> Location | None:
        if location is None or location.file not in self.entries:
            return location
        lines = self.entries[location.file].module.lines
        return Location(os.path.abspath(self.path), lines[location.line - 1]) if location.line <= len(lines) else None


def found_ir(path: str, modules: Iterable[Module], notes: Sequence[CaptureNote], flags: Sequence[str]) -> FoundIr:
    """There is at least one module. Pass flags take the place of every module's pipeline."""
    entries: dict[str, _Entry] = {}
    more: list[CaptureNote] = []
    passes = read_opt_flags(flags).passes
    for number, module in enumerate(modules, 1):
        header, key = module.header, f"module-{number}.mlir"
        arch = header.arch or Target.named_in_ir(module.target or "")
        if header.foreign_target or (module.target and not arch):
            more.append(ForeignIr(header.foreign_target or module.target or ""))
            continue
        stated = {"num_warps": header.num_warps, "num_ctas": header.num_ctas} if header.num_warps else {}
        usual = _SIZES | ({"num_stages": arch.usual_stages} if arch else {})
        sizes = usual | module.options | stated
        place = Location(os.path.abspath(path), module.lines[0]) if module.lines else None
        name = f"module {number}, {'TTGIR' if stated else 'TTIR'}"
        counts = sizes["num_warps"], sizes["num_stages"], sizes["num_ctas"]
        launch = Launch(key, key, header.kernel or "", place, (), *counts, module=name)
        module = dataclasses.replace(module, passes=passes or module.passes)
        entries[key] = _Entry(module, launch, arch, has_layouts=bool(stated))
        unknown = ("target",) * (arch is None) + tuple(name for name in _SIZES if name not in module.options)
        if unknown and not (stated or module.passes):
            more.append(OptionsAssumed(launch.kernel, unknown))
        if module.failure or module.never_ended:
            more.append(LoggedFailure(launch.kernel, module.failure))
        if stated:
            more.append(GivenTtgir())
    if not entries:
        foreign = next(note.target for note in more if isinstance(note, ForeignIr))
        raise PasslabError(f"{path} holds IR for {foreign}; passlab compiles only for NVIDIA and AMD")
    return FoundIr(path, entries, tuple(dict.fromkeys((*notes, *more))), tuple(flags))
