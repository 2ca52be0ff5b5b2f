"""Hooks into Inductor's autotuner, so that its configs are named, and one that is too large counts as skipped."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from passlab.model.resources import excess
from passlab.worker.capture import autotuner, fallbacks
from passlab.worker.capture.handle import Handle
from passlab.worker.capture.recorder import Recorder


def watch(recorder: Recorder) -> None:
    tuner_type = sys.modules["torch._inductor.runtime.triton_heuristics"].CachingAutotuner
    compile_config, bench, tuning = tuner_type._precompile_config, tuner_type.bench, recorder.tuning
    choices: dict[Any, int] = {}

    @contextlib.contextmanager
    def trying(tuner: Any, config: Any) -> Iterator[None]:
        """Each config of a template has a tuner of its own."""
        owner = tuner.fn.__name__ if tuner.heuristic_type.name == "TEMPLATE" else id(tuner)
        before = tuning.choice, tuning.config
        tuning.choice = choices.setdefault(owner, next(autotuner.numbers))
        tuning.config = autotuner.describe(config)
        try:
            yield
        finally:
            tuning.choice, tuning.config = before

    def precompile_config(tuner: Any, config: Any, *args: Any, **kwargs: Any) -> Any:
        with trying(tuner, config):
            result = compile_config(tuner, config, *args, **kwargs)
            if isinstance(handle := getattr(result, "kernel", None), Handle):
                recorder.note_tuning(handle.hash)
                handle._init_handles = lambda: _load(recorder, handle)  # type: ignore[method-assign]
        return result

    def bench_config(tuner: Any, launcher: Any, *args: Any, **kwargs: Any) -> Any:
        with trying(tuner, launcher.config):
            return bench(tuner, launcher, *args, **kwargs)

    tuner_type._precompile_config, tuner_type.bench = precompile_config, bench_config


def _load(recorder: Recorder, handle: Handle) -> None:
    binary = recorder.build(handle.hash).binary
    if binary and (over := excess(recorder.job.device.arch, binary)):
        raise fallbacks.out_of_resources(over)
