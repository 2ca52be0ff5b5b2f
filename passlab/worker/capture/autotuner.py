"""Hooks into Triton's autotuner. Which config wins on a GPU is not known here, so each must be given every call."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from passlab.worker.capture.arguments import constant_text
from passlab.worker.capture.recorder import Recorder

numbers = itertools.count()


@dataclass
class _Choice:
    """A tuner's choice for one key."""

    number: int = field(default_factory=lambda: next(numbers))
    candidates: list[Any] = field(default_factory=list)


class _Winners(dict[Any, Any]):
    """A tuner's cache. Releases make its key in different ways, but all ask first whether it is there."""

    on_lookup: Callable[[Any], None] | None = None

    def __contains__(self, key: object) -> bool:
        if self.on_lookup:
            self.on_lookup(key)
        return super().__contains__(key)


def watch(recorder: Recorder, time_once: Callable[..., Any]) -> None:
    from triton.runtime.autotuner import Autotuner

    real_run, real_bench, tuning = Autotuner.run, Autotuner._bench, recorder.tuning
    choices: dict[tuple[Any, Any], _Choice] = {}
    by_number: dict[int | None, _Choice] = {}

    def run(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        def on_lookup(key: Any) -> None:
            choice = choices.setdefault((tuner, key), _Choice())
            tuning.choice, by_number[choice.number] = choice.number, choice
            winner = tuner.cache.get(key)
            if winner is not None and (recorder.job.checking or recorder.job.keep_bytes):
                _note_losers(recorder, tuner, [each for each in choice.candidates if each is not winner], args, kwargs)

        if type(tuner.cache) is dict:
            tuner.cache = _Winners(tuner.cache)
        if isinstance(tuner.cache, _Winners):
            tuner.cache.on_lookup = on_lookup
        outer = tuning.choice
        try:
            return real_run(tuner, *args, **kwargs)
        finally:
            tuning.choice = outer
            if isinstance(tuner.cache, _Winners):
                tuner.cache.on_lookup = None

    def bench(tuner: Any, /, *args: Any, config: Any, **meta: Any) -> list[float]:
        if tuning.choice in by_number:
            by_number[tuning.choice].candidates.append(config)
        tuning.config, tuner.do_bench = describe(config), time_once
        try:
            return [recorder.time_config(tuner, config, lambda: real_bench(tuner, *args, config=config, **meta))] * 3
        finally:
            tuning.config = None

    Autotuner.run, Autotuner._bench = run, bench
    Autotuner.check_disk_cache = lambda tuner, key, configs, benchmark: benchmark()


def _note_losers(recorder: Recorder, tuner: Any, configs: list[Any], args: Any, kwargs: dict[str, Any]) -> None:
    """Records a call whose key was tuned before, as each of these configs would make it."""
    tuning = recorder.tuning
    try:
        for config in configs:
            tuning.config, tuning.only_noting = describe(config), True
            if config.pre_hook:
                config.pre_hook({**dict(zip(tuner.arg_names, args)), **kwargs, **config.all_kwargs()})
            tuner.fn.run(*args, **kwargs, **config.all_kwargs())
    finally:
        tuning.config, tuning.only_noting = None, False


def describe(config: Any) -> str:
    settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    return ", ".join(f"{name}={constant_text(value)}" for name, value in settings.items())
