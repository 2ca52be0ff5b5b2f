"""All that capture puts into one process of a script, and what it has seen there in the end."""

from __future__ import annotations

import builtins
import functools
import os
import sys
import threading
import traceback
from multiprocessing.process import BaseProcess
from types import TracebackType
from typing import Any

from passlab.model.capture import Capture, ChildFailed, FailedTest, InterpreterIgnored, RanEagerly, Stop, ThreadFailed
from passlab.worker.capture import elsewhere, environment, flags, inductor_tuning, intercept, pytest_hook
from passlab.worker.capture.checks import GUARD
from passlab.worker.capture.frames import caller
from passlab.worker.capture.recorder import Recorder
from passlab.worker.capture.stops import stop_of
from passlab.worker.capture.tuning import Watch
from passlab.worker.imports import when_imported
from passlab.worker.inductor.observer import Observer

# Larger tensors are not computed. Values matter to compiling only where they set a size, as index tensors do.
_ELEMENTS_TO_COMPILE = 1 << 22


class Hooks:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.job, self.checks = recorder, recorder.job, recorder.checks
        self.watch, self.elsewhere = Watch(forgive=self.job.checking), elsewhere.Watch(recorder.note)
        recorder.captured = self.captured

    def hook_into_torch(self) -> None:
        from passlab.worker.capture import assertions, large_tensors, pretend

        most = max(_ELEMENTS_TO_COMPILE, self.job.keep_bytes // 4)
        computing = functools.partial(large_tensors.SkipLargeOps, self.checks, most)
        written_to = self.job.inductor_folder or str(self.recorder.channel.scratch / "inductor")
        observer = Observer(written_to, self.recorder.allow_a_compile, self._ran_eagerly)
        pretend.install(self.job.device, self.checks, computing, observer)
        when_imported("torch._inductor.runtime.triton_heuristics", lambda: inductor_tuning.watch(self.recorder))
        assertions.watch_torch(self.checks)
        if self.job.fill and "numpy" in sys.modules:
            assertions.watch_numpy(self.checks)
        sys.modules["torch"].manual_seed(0)  # So that each release and architecture is given the same inputs.

    def _ran_eagerly(self, error: BaseException) -> None:
        traceback.print_exception(error)
        self.recorder.note(RanEagerly(stop_of(error, self.checks), caller()))

    def hook_into_triton(self) -> None:
        intercept.install(self.recorder)
        self.watch.install()

    def hook_into_python(self) -> None:
        note = self.recorder.note
        setattr(builtins, GUARD, self.checks.guard)
        if not self.job.live:
            pytest_hook.listen(lambda error: note(FailedTest(stop_of(error, self.checks))))
        if self.job.meeting:
            flags.share_in(self.job.meeting)
        environment.ignore_interpreter(lambda: note(InterpreterIgnored()))
        self.elsewhere.watch_processes()
        self._hear_of_failures()

    def _hear_of_failures(self) -> None:
        """Of threads and of children. The script's own exception never comes so far."""
        print_for_thread, print_for_process, bootstrap = threading.excepthook, sys.excepthook, BaseProcess._bootstrap  # type: ignore[attr-defined]

        def thread_failed(failure: threading.ExceptHookArgs) -> None:
            print_for_thread(failure)
            if failure.exc_value and not isinstance(failure.exc_value, SystemExit):
                self.recorder.note(ThreadFailed(stop_of(failure.exc_value, self.checks)))

        def process_failed(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
            print_for_process(kind, error, trace)
            self.recorder.note(ChildFailed(stop_of(error, self.checks)))

        def watched_bootstrap(process: Any, *args: Any, **kwargs: Any) -> Any:
            run = process.run

            def watched_run() -> None:
                try:
                    run()
                except Exception as error:
                    self.recorder.note(ChildFailed(stop_of(error, self.checks)))
                    raise

            process.run = watched_run
            return bootstrap(process, *args, **kwargs)

        threading.excepthook, sys.excepthook = thread_failed, process_failed
        BaseProcess._bootstrap = watched_bootstrap  # type: ignore[attr-defined]

    def captured(self, stop: Stop | None = None) -> Capture:
        recorder, checks = self.recorder, self.checks
        self.elsewhere.note_children()
        return Capture(
            recorder.own_launches(),
            stop,
            checks={name: tuple(sorted(origins)) for name, origins in checks.seen.items()},
            notes=(*recorder.notes, *recorder.gaps()),
            failed_checks=tuple(checks.failed),
            key_problems=tuple(self.watch.problems),
            not_reached=self.watch.not_reached(os.path.abspath(self.job.script.path)),
            close_checks=tuple(checks.close),
            false_comparisons=tuple(checks.false),
            lucky_checks=tuple(each for each in checks.on_unwritten if each not in checks.failed | checks.close),
            needs_pretence=recorder.needs_pretence,
        )
