"""`passlab opt`: what triton-opt does, with a wheel's bindings."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from passlab.ir.expectations import unmet_expectations
from passlab.ir.text import without_aliases, without_locations
from passlab.model.cases import LACK, SeenFailure
from passlab.model.errors import PasslabError
from passlab.model.flags import OptFlags, reproducers_passes, split_flag
from passlab.model.jobs import OptJob, Product
from passlab.model.messages import BoundPasses, Errand
from passlab.model.problems import StillCompiling
from passlab.model.signature import symptom_of
from passlab.model.transcript import PassesRan
from passlab.report.wording.problems import problem_words
from passlab.toolchain.attempt import Attempt, follow_compile, printed_by
from passlab.toolchain.compiler_output import is_boilerplate, shorten, with_further_lines
from passlab.toolchain.lab import Host, Lab

SPLIT = "// -----"
_NO_NOTES = "a wheel's parser prints no notes, so those that are expected cannot be checked"
_TRITON_OPTS_DIALECTS = ("func", "tensor", "vector", "memref", "proton", "proton_gpu", "nvws", "tti", "gluon", "index")


@dataclass(frozen=True)
class Optimised:
    output: str
    errors: str
    failed: bool
    failures: tuple[SeenFailure, ...] = ()  # Of passes or the parser, where they were not expected.
    crashed: bool = False


def run_opt(
    lab: Lab,
    host: Host,
    text: str,
    file: str,
    flags: OptFlags,
    product: Product = Product.MLIR,
    environment: Mapping[str, str] | None = None,
) -> Optimised:
    """Each part of a split file runs in its own fork, so a crash in one does not hide the others."""
    if flags.run_reproducer:
        flags = dataclasses.replace(flags, passes=(*flags.passes, *reproducers_passes(text)))
    running = {split_flag(each)[0] for each in flags.passes}
    if absent := [each for each in (*flags.print_before, *flags.print_after) if each not in running]:
        raise PasslabError(f"the IR cannot be printed around {absent[0]!r}, which is not among the passes to run")
    parts, line = [], 0
    for part in re.split(rf"{SPLIT}(?!-)", text) if flags.split else [text]:
        parts.append("\n" * line + part)  # So that diagnostics have the file's own line numbers.
        line += part.count("\n")
    name = "<stdin>" if file == "-" else Path(file).name

    def run_part(part: str) -> Optimised:
        job = OptJob(lab.blobs.put(part), name, flags, lab.limits.memory_bytes, product, dict(environment or {}))
        return _run_part(lab, host, part, file, job)

    done = [run_part(parts[0])]  # Alone, since an error within `map`, as for a wrong flag, would stop the lab.
    done += lab.map(run_part, parts[1:])
    output = f"\n{SPLIT}\n".join(each.output for each in done)
    failures = tuple(failure for each in done for failure in each.failures)
    if any(each.failed and not any(LACK in failure.names for failure in each.failures) for each in done):
        failures = tuple(each for each in failures if LACK not in each.names)  # A real failure is not excused.
    errors, failed = "".join(each.errors for each in done), any(each.failed for each in done)
    return Optimised(output, errors, failed, failures, any(each.crashed for each in done))


def _run_part(lab: Lab, host: Host, text: str, file: str, job: OptJob) -> Optimised:
    with lab.slots, host.process.fork(job) as process:
        ran, log = follow_compile(lab, process, lab.limits.compile_seconds), process.log()
        if lab.transcript:
            lab.transcript(PassesRan(file, host.release, job.flags, printed_by(process, ran)))
    done = _outcome(lab, host, text, job, ran, log)
    return dataclasses.replace(done, errors="".join(_dumps(lab, ran, job.flags)) + done.errors)


def _dumps(lab: Lab, ran: Attempt, flags: OptFlags) -> Iterator[str]:
    """As MLIR prints them, but always of the whole module."""
    for position, step in enumerate(ran.steps if flags.prints_passes else ()):
        sides = (
            ("Before", flags.print_before_all or step.name in flags.print_before, position),
            ("After", flags.print_after_all or step.name in flags.print_after, position + 1),
        )
        for side, is_wanted, at in sides:
            if is_wanted and at < len(ran.trace):
                text = _printed(lab.blobs.text(ran.trace[at].blob), flags)
                yield f"// -----// IR Dump {side} {step.name} ({step.name}) //----- //\n{text.rstrip()}\n\n\n"


def _outcome(lab: Lab, host: Host, text: str, job: OptJob, ran: Attempt, log: str) -> Optimised:
    name, flags = job.ir_name, job.flags
    output = lab.blobs.text(ran.made["passes"]) if "passes" in ran.made else ""
    output = _printed(output, flags) if job.product is Product.MLIR else output
    cause = ran.cause
    if cause and not ran.step.name and (lack := _lack_in_parsing(log, flags)):
        failure = SeenFailure((LACK,), lack, in_compiling=True)
        return Optimised(
            "", f"{shorten(log)}\npasslab opt: parsing failed on Triton {host.release}: {lack}\n", True, (failure,)
        )
    if flags.verify_diagnostics and not (cause and cause.crashed):
        seen = [each for each in with_further_lines(log) if not is_boilerplate(each)]
        problems = unmet_expectations(text, [(each.kind, each.line, each.text) for each in seen], flags.only_expected)
        if problems and not ran.step.name and all(": expected note " in each for each in problems):
            return Optimised(
                output, f"{name}: {_NO_NOTES}\n", True, (SeenFailure((LACK,), _NO_NOTES, in_compiling=True),)
            )
        if problems or seen or not cause:
            return Optimised(output, "".join(f"{name}:{problem}\n" for problem in problems), bool(problems))
    if cause is None:
        return Optimised(output, log, False)
    guilty, message = ran.step.name, problem_words(cause.problem)
    if isinstance(cause.problem, StillCompiling):
        message = f"still running after {cause.problem.seconds:g} s"
    summary = f"passlab opt: {f'--{guilty}' if guilty else 'parsing'} failed on Triton {host.release}: {message}\n"
    names = tuple(filter(None, (guilty, symptom_of(cause.problem).kind)))
    failure = SeenFailure(names, message, in_compiling=True)
    return Optimised("", f"{shorten(log)}\n".lstrip() + summary, True, (failure,), cause.crashed)


def _lack_in_parsing(log: str, flags: OptFlags) -> str | None:
    if flags.allow_unregistered and "unregistered dialect" in log:
        return "-allow-unregistered-dialect is not bound by wheels before 3.7"
    dialect = re.search(r"Dialect `(\w+)' not found", log)
    return f"the wheel loads no dialect {dialect[1]}" if dialect and dialect[1] in _TRITON_OPTS_DIALECTS else None


def _printed(text: str, flags: OptFlags) -> str:
    text = text if flags.locations else without_locations(text)
    return without_aliases(text) if flags.local_scope else text


def list_passes(host: Host) -> dict[str, tuple[str, ...]]:
    return host.process.request(Errand.LIST_PASSES, BoundPasses).options
