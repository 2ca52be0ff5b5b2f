"""Compiles one cell. Runs in a fork of its own, which may die at any step; the parent hears of each step first."""

from __future__ import annotations

import inspect
import os
import re
import resource
import tempfile
import traceback
from pathlib import Path
from typing import Any

from passlab.model.codec import digest
from passlab.model.compiled import LOWERING_PASSES, Binary, Step
from passlab.model.errors import Error, PasslabError, disk_full
from passlab.model.jobs import ASSEMBLY_STAGES, BINARY_STAGES, STAGES, CompileJob, Tracing
from passlab.model.launch import Location
from passlab.model.messages import Finished, FrontEndSaw, Made, MayLower, Raised, StepBegun, Traced, YesOrNo
from passlab.model.wire import Channel, expect
from passlab.worker import release
from passlab.worker.compile import facts, marking, parameters, stepping
from passlab.worker.compile.binary import describe_binary, with_usage
from passlab.worker.compile.sources import SOURCES, Source
from passlab.worker.compile.steering import Steering
from passlab.worker.server import flush

_PACKAGE = Path(__file__).parents[2]
_PARTS_OF_A_BINARY = (*ASSEMBLY_STAGES, *BINARY_STAGES)


class _Enough(Exception):
    """The job asked for no more."""


class _NotBound(Exception):
    """The IR names a pass or an option that this release lacks. Another may have it."""


def compile_job(channel: Channel, job: CompileJob) -> None:
    tempfile.tempdir = str(channel.scratch)
    limit_memory(job.memory_bytes)
    compilation = _Compilation(channel, job)
    ending: Finished | Raised
    try:
        ending = Finished(compilation.run())
    except _Enough:
        ending = Finished()
    except _NotBound as error:
        ending = Raised(str(error), "")
    except Error:
        raise
    except Exception as error:  # A process boundary: Triton raises many types, and the parent sorts them.
        if disk_full(error):
            raise
        if isinstance(error, OSError) and error.errno:
            raise PasslabError(f"this machine cannot compile, which is no fault of the compiler's: {error}") from None
        if raised_by_passlab(error):
            raise
        text, location = describe_error(error, compilation.source)
        ending = Raised(text, traceback.format_exc(), location)
    flush()
    channel.send(ending)


def limit_memory(extra: int) -> None:
    with open("/proc/self/statm") as statm:
        in_use = int(statm.read().split()[5]) * resource.getpagesize()
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if hard == resource.RLIM_INFINITY or in_use + extra < hard:
        resource.setrlimit(resource.RLIMIT_DATA, (in_use + extra, hard))


def raised_by_passlab(error: Exception) -> bool:
    """Whether passlab's own Python failed. Triton's bindings leave no frame, so their callers are excepted."""
    innermost = traceback.extract_tb(error.__traceback__)[-1]
    calls_a_binding = innermost.filename == stepping.__file__ or innermost.name == release.run_manager.__name__
    in_binding = calls_a_binding and isinstance(error, (RuntimeError, IndexError, ValueError))
    ours = innermost.filename.startswith(f"{_PACKAGE}{os.sep}")
    return ours and not in_binding and not isinstance(error, MemoryError)


def describe_error(error: BaseException, source: Source | None) -> tuple[str, Location | None]:
    """Follows a front-end error down to its cause, keeping the innermost source line."""
    location = None
    while hasattr(error, "node") and hasattr(error, "src"):
        location = (source and source.locate(error.src, getattr(error.node, "lineno", 1))) or location
        message = getattr(error, "error_message", None)
        cause = error.__cause__ or error.__context__
        if message or cause is None:
            text = re.sub(r"^(\w+)\((['\"])(.*)\2\)$", r"\1: \3", str(message or type(error).__name__), flags=re.S)
            is_only_causes = cause is not None and text == str(cause) and not hasattr(cause, "node")
            return (f"{type(cause).__name__}: {text}" if is_only_causes else text), location
        error = cause
    return f"{type(error).__name__}: {error}".strip(": "), location


class _Compilation:
    def __init__(self, channel: Channel, job: CompileJob) -> None:
        self.channel, self.job, self.blobs = channel, job, channel.blobs
        self.source = SOURCES[job.launch] if job.launch else None
        self.backend = release.backend(job.arch)
        self.stage = "frontend"
        self.steps = 0
        self.is_tracing = job.tracing is not Tracing.NONE
        self.steering = Steering(
            job.policy | self.source.policy if self.source else job.policy,
            announce=lambda each, module: self.begin(self.stage, each, module),
            report=channel.send,
            after=self.trace_pass,
        )

    def run(self) -> Binary | None:
        if self.source:
            self.source.restore()
        os.environ.update(self.job.environment)
        self.begin("frontend" if self.source else "parse")
        options = self.backend.parse_options({**(self.source.options if self.source else {}), **self.job.options})
        seen = facts.watch() if self.job.facts else None
        marked = marking.mark() if self.job.marks else None
        module = self.make_module(options)
        if seen or marked:
            self.channel.send(FrontEndSaw(seen or {}, tuple(marked or ())))
        front = self.keep("frontend", module)
        self.trace(module)
        if self.job.passes:
            try:
                stepping.from_flags(self.job.passes)
            except PasslabError as error:
                raise _NotBound(error) from None
            self.stage = self.job.first_stage
            self.keep("passes", self.steering.run_flags(self.job.passes, module))
            return None
        metadata = {"target": release.target(self.job.arch), "hash": "", **options.__dict__}
        if self.source is None and self.job.first_stage == "llir":
            metadata.pop("cluster_dims", None)  # Up to 3.5 a pass of the stage before works it out.
        made = {}
        for stage, make in self.stages(options):
            if stage == "llir" and self.job.share:
                self.ask_to_share(module, metadata, options)
            self.begin(stage)
            if self.job.whole:
                module = make(module, metadata)
            else:
                module = self.steering.run_stage(stage, make, module, metadata)
            if self.source and stage in self.source.overrides:
                module = self.override(stage, self.source.overrides[stage])
            made[stage] = self.keep(stage, module)
            if isinstance(module, str):
                self.trace(module)
            if stage == self.job.last_stage and stage not in _PARTS_OF_A_BINARY:
                return None
            if stage == self.job.last_stage:
                break
        binary = describe_binary(self.job.arch, metadata, made, front, self.blobs)
        return with_usage(self.job.arch, binary, self.blobs) if self.job.measure else binary

    def trace(self, product: Any) -> None:
        if self.is_tracing:
            self.channel.send(Traced(self.blobs.put(product if isinstance(product, str) else product.str())))

    def trace_pass(self, each: stepping.Pass, module: Any) -> None:
        self.trace(module)
        if each.name in LOWERING_PASSES and self.job.tracing is not Tracing.ALL:
            self.is_tracing = False

    def override(self, stage: str, blob: str) -> Any:
        if stage not in ("ttir", "ttgir"):
            return self.blobs.get(blob) if stage in BINARY_STAGES else self.blobs.text(blob)
        self.begin("parse")
        return stepping.parse(self.blobs.text(blob), release.new_context(self.job.arch), f"override.{stage}")

    def make_module(self, options: Any) -> Any:
        context = release.new_context(self.job.arch)
        if self.source is None:
            return stepping.parse(self.blobs.text(self.job.ir or ""), context, self.job.ir_name)
        own = self.backend.parse_options(dict(self.source.options))
        return release.call_with(
            parameters.with_options(self.source.src, own, self.job.options).make_ir,
            target=release.target(self.job.arch),
            options=options,
            codegen_fns=release.call_with(self.backend.get_codegen_implementation, options=options),
            module_map=self.backend.get_module_map() if hasattr(self.backend, "get_module_map") else None,
            context=context,
        )

    def stages(self, options: Any) -> list[tuple[str, Any]]:
        import triton.backends.compiler as definitions

        language = getattr(getattr(definitions, "Language", None), "TRITON", None)
        stages: dict[str, Any] = {}
        language = getattr(self.source.src, "language", language) if self.source else language
        add_stages = inspect.unwrap(type(self.backend).add_stages)  # Without `apply_patches`, which is done here.
        release.call_with(add_stages, self=self.backend, stages=stages, options=options, language=language)
        skipped = STAGES[: STAGES.index(self.source.first_stage if self.source else self.job.first_stage)]
        skipped += () if release.can_link(self.job.arch) else BINARY_STAGES
        return [(stage, make) for stage, make in stages.items() if stage not in skipped]

    def begin(self, stage: str, each: stepping.Pass | None = None, module: Any = None) -> None:
        self.stage = stage
        step = Step(stage, self.steps, *((each.name, each.flag) if each else ()))
        if self.job.measure and step.name in LOWERING_PASSES:
            self.channel.send(Made("allocated", self.blobs.put(module.str())))
        wanted = module is not None and self.steps == self.job.input_of
        flush()
        text = self.blobs.put(self.printed(module)) if wanted else None
        self.channel.send(StepBegun(step, log_at=os.fstat(2).st_size, input=text))
        self.steps += 1
        if self.job.last_step is not None and step.index > self.job.last_step:
            raise _Enough

    def keep(self, stage: str, product: Any) -> str | None:
        if stage not in (*self.job.keep, *_PARTS_OF_A_BINARY):
            return None
        blob = self.blobs.put(product if isinstance(product, (str, bytes)) else self.printed(product))
        self.channel.send(Made(stage, blob))
        return blob

    def printed(self, module: Any) -> str:
        return stepping.generic_form(module.str()) if self.job.generic else module.str()

    def ask_to_share(self, module: Any, metadata: dict[str, Any], options: Any) -> None:
        """The stage count has done its work by now, so cells that differ only in it often meet here."""
        arch = self.job.arch
        later = (getattr(self.backend, f"make_{stage}") for stage in ("llir", arch.assembly_stage, arch.binary_stage))
        spent = () if any("num_stages" in make.__code__.co_names for make in later) else ("num_stages",)
        settings = sorted((name, repr(value)) for name, value in metadata.items() if name not in spent)
        overrides = self.source.overrides if self.source else {}
        self.channel.send(MayLower(digest(module.str(), settings, self.steering.policy, dict(os.environ), overrides)))
        if not expect(YesOrNo, self.channel.receive()).yes:
            raise _Enough
