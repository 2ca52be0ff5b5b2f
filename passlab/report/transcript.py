"""`--verbose`: each piece of work, how to repeat it by hand, and all that it printed."""

from __future__ import annotations

import os
import shlex
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from passlab.model import transcript
from passlab.model.cell import Cell
from passlab.model.codec import digest
from passlab.model.jobs import BINARY_STAGES, Limits, Replayed
from passlab.model.launch import Launch
from passlab.model.outcome import Result
from passlab.model.seed import Seed
from passlab.model.transcript import Entry, Printed, UsersFile
from passlab.report.campaign import replay_command
from passlab.report.matrix import launch_labeller
from passlab.report.terminal import release_flags
from passlab.report.wording.obstacles import fault_words, obstacle_words
from passlab.report.wording.problems import message_of
from passlab.report.wording.reasons import reason_words
from passlab.report.words import at_line, last_stage_of, printable, short_path, subject_words

_NOTHING = Printed()


class Transcriber:
    """Writes entries to standard error as they come, from any thread."""

    def __init__(self, limits: Limits | None = None, campaign: Path | None = None) -> None:
        self._limits, self._campaign = limits or Limits(), campaign
        self._seen: set[str] = set()
        self._lock = threading.Lock()

    def __call__(self, entry: Entry) -> None:
        heading, commands, printed = self._describe(entry)
        lines = [f"== {heading}", *(f"   {purpose}: {command}" for purpose, command in commands.items())]
        with self._lock:
            lines += self._stream("standard output", printed.stdout) + self._stream("standard error", printed.stderr)
            print(printable("\n".join(lines)), file=sys.stderr, flush=True)

    def _stream(self, name: str, text: str) -> list[str]:
        """A script runs once for each release and architecture, and mostly prints the same."""
        lines, key = text.rstrip().splitlines(), digest(text)
        if len(lines) > 1 and key in self._seen:
            return [f"   {name}: as before ({lines[-1].strip()[:100]})"]
        self._seen.add(key)
        return [f"   {name}:", *(f"   | {line}".rstrip() for line in lines)] if lines else []

    def _describe(self, entry: Entry) -> tuple[str, dict[str, str], Printed]:
        match entry:
            case transcript.ScriptRan():
                where = "on the GPU" if entry.on_gpu else "with a pretended GPU"
                heading = f"ran {entry.script.path} on {entry.release}, {entry.arch}, {where}"
                return heading, {"without passlab, on a GPU": _python_command(entry)}, entry.printed
            case transcript.Compiled():
                shared = "; an equal TTGIR was lowered for another cell" if entry.shares_lowering else ""
                heading = f"compiled {_outcome(entry.result, entry.launches)}{shared}"
                return heading, self._compile_commands(entry), entry.printed
            case transcript.PassesChecked(result):
                heading = (
                    f"checked the passes of {_outcome(result)}; {message_of(result) or reason_words(result.reason)}"
                )
                return heading, self._pass_commands(result), _NOTHING
            case transcript.Emulated(result):
                return f"emulated {_outcome(result)}; {message_of(result) or reason_words(result.reason)}", {}, _NOTHING
            case transcript.FailedEarlier(subject, result):
                command = self._passlab(
                    ["emit", "--stage", last_stage_of(result.cell.arch), *_cell_flags(result.cell)], subject
                )
                heading = f"the bundle holds {_outcome(result)}"
                return heading, {"where its script is": command}, Printed(stderr=result.log or "")
            case transcript.PassesRan(file, release, flags, printed):
                command = shlex.join(["triton-opt", file, *flags.as_for_triton_opt])
                return f"ran passes on {file} with {release}", {"with a build of Triton": command}, printed
            case transcript.BinaryRan(cell, device, call, replayed):
                heading = f"replayed the call{at_line(call.location)} of {cell.kernel} on {cell}, on {device}"
                return f"{heading}: {_how_it_went(replayed)}", {}, _NOTHING
            case transcript.Sanitized(report):
                return "ran that call under compute-sanitizer", {}, Printed(report)
            case transcript.ToolRan(words, printed):
                return "ran another program", {"by hand": shlex.join(words)}, printed

    def _compile_commands(self, entry: transcript.Compiled) -> dict[str, str]:
        result = entry.result
        several = len(entry.launches) > 1 and isinstance(entry.subject, UsersFile)
        again = f"again, among the kernel's {len(entry.launches)} launches" if several else "again"
        commands = {again: self._compile_again(entry), **self._pass_commands(result)}
        if result.saved_ir and entry.ptxas:
            commands["ptxas alone"] = shlex.join([*entry.ptxas, short_path(result.saved_ir), "-o", os.devnull])
        return commands

    def _pass_commands(self, result: Result) -> dict[str, str]:
        if not (result.saved_ir and result.step and result.step.flag):
            return {}
        words, release = [short_path(result.saved_ir), result.step.flag], release_flags(result.cell.release)
        return {
            "the pass alone": shlex.join(["passlab", "opt", *words, *release, *self._limit_flags()]),
            "with a build of Triton": shlex.join(["triton-opt", *words]),
        }

    def _compile_again(self, entry: transcript.Compiled) -> str:
        job, cell, subject = entry.job, entry.result.cell, entry.subject
        if isinstance(subject, Seed):
            return replay_command(subject, cell.release.python or cell.release.version, self._campaign)
        patch = ["--patch"] if job.policy.patch else []
        if job.passes and job.ir_name == os.path.basename(subject.path):
            return self._passlab(["opt", *release_flags(cell.release), *patch, *job.passes], subject)
        if job.passes:  # Of a module within the file.
            return self._passlab(["repro", *release_flags(cell.release), *patch], subject)
        stage = "ttir" if job.last_step is not None else job.last_stage
        stage = stage if stage and stage not in BINARY_STAGES else last_stage_of(cell.arch)
        skipped = [word for name in job.policy.skip for word in ("--skip-pass", name)]
        command = self._passlab(["emit", "--stage", stage, *_cell_flags(cell), *patch, *skipped], subject)
        variables = [f"{name}={shlex.quote(value)}" for name, value in job.environment.items()]
        cluster = [f" # with num_ctas={entry.other_ctas} in the launch"] if entry.other_ctas else []
        return " ".join([*variables, command, *cluster])

    def _passlab(self, words: list[str], subject: UsersFile) -> str:
        verb, *flags = words
        arguments = ["--", *subject.arguments] if subject.arguments else []
        return shlex.join(["passlab", verb, *subject_words(subject.path), *flags, *self._limit_flags(), *arguments])

    def _limit_flags(self) -> list[str]:
        limits, usual, flags = self._limits, Limits(), []
        if limits.compile_seconds != usual.compile_seconds:
            flags += ["--timeout", f"{limits.compile_seconds:g}"]
        if flags or limits.script_seconds != usual.script_seconds:  # Left out, it would follow --timeout.
            flags += ["--script-timeout", f"{limits.script_seconds:g}"]
        if limits.memory_bytes != usual.memory_bytes:
            flags += ["--memory", f"{limits.memory_bytes / 2**30:g}"]
        return flags


def _cell_flags(cell: Cell) -> list[str]:
    options = ["--arch", str(cell.arch), "--warps", str(cell.num_warps), "--stages", str(cell.num_stages)]
    return ["--kernel", cell.kernel or "", *release_flags(cell.release), *options]


def _outcome(result: Result, launches: Sequence[Launch] = ()) -> str:
    """`launches` are all those of its kernel, from which it is told apart."""
    cell = result.cell
    label = cell.launch and (launch_labeller(launches)(cell.launch) or cell.launch.config)
    config = f" ({label})" if label else ""
    where = f" in {result.step}" if result.step else ""
    return f"{cell.kernel}{config} on {cell}: {result.status.value}{where}"


def _python_command(ran: transcript.ScriptRan) -> str:
    path = f"PYTHONPATH={shlex.quote(ran.site)}${{PYTHONPATH:+:$PYTHONPATH}} " if ran.site else ""
    script = ran.run_as
    return path + shlex.join([ran.python, *["-m"] * script.is_module, script.path, *script.arguments])


def _how_it_went(replayed: Replayed) -> str:
    if replayed.fault:
        return fault_words(replayed.fault)
    if replayed.not_run:
        return f"not run: {obstacle_words(replayed.not_run)}"
    return "every run left the same bytes" if replayed.steady else "its runs differ from each other"
