"""Notices autotune keys that do not name an argument of the launch, and kernels that are never launched."""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any

from passlab.model.capture import KeyProblem
from passlab.model.launch import Location
from passlab.worker.compile.sources import SOURCES, definition_of


class Watch:
    """With `forgive`, a release that would raise on a bad key is let go on, so that the rest can be checked."""

    def __init__(self, forgive: bool) -> None:
        self.forgive = forgive
        self.problems: dict[KeyProblem, None] = {}
        self.functions: list[Any] = []

    def install(self) -> None:
        from triton.runtime.autotuner import Autotuner
        from triton.runtime.jit import JITFunction

        forgive = self.forgive
        make_tuner, run, make_function = Autotuner.__init__, Autotuner.run, JITFunction.__init__
        signature = inspect.signature(make_tuner)

        def make_watched_tuner(*args: Any, **kwargs: Any) -> None:
            given = signature.bind(*args, **kwargs)
            tuner, key, names = (given.arguments[name] for name in ("self", "key", "arg_names"))
            tuner.passlab_key = list(key)
            given.arguments["key"] = [name for name in key if name in names] if forgive else key
            try:
                make_tuner(*given.args, **given.kwargs)
            except ValueError:
                self._note(given.arguments["fn"], [(name, "unknown") for name in key if name not in names])
                raise

        def run_watched(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
            cases = _cases(tuner, {*tuner.arg_names[: len(args)], *kwargs})
            self._note(tuner.fn, cases)
            if forgive and cases and hasattr(tuner, "key_idx"):
                tuner.key_idx = []
            return run(tuner, *args, **kwargs)

        def make_watched_function(function: Any, /, *args: Any, **kwargs: Any) -> None:
            make_function(function, *args, **kwargs)
            self.functions.append(function)

        Autotuner.__init__, Autotuner.run, JITFunction.__init__ = make_watched_tuner, run_watched, make_watched_function

    def _note(self, function: Any, cases: list[tuple[str, str]]) -> None:
        while cases and not hasattr(function, "src"):
            function = function.fn
        for name, case in cases:
            self.problems[KeyProblem(function.__name__, _key_line(function.fn), name, case)] = None

    def not_reached(self, script: str) -> tuple[str, ...]:
        """The idle JIT functions of the script and of the files of launched kernels, helpers aside."""
        launched = [source.src.fn for source in SOURCES.values() if hasattr(source.src, "fn")]
        files = {script, *(function.fn.__code__.co_filename for function in launched)}
        nearby = [function for function in self.functions if function.fn.__code__.co_filename in files]
        named = {name for each in self.functions for name in each.fn.__code__.co_names}
        idle = (each for each in nearby if not any(each is other for other in launched) and each.__name__ not in named)
        return tuple(dict.fromkeys(each.__name__ for each in idle if not re.search(r"\breturn \S", each.src)))


def _cases(tuner: Any, passed: set[str]) -> list[tuple[str, str]]:
    supplied: set[str] = set()
    inner = tuner.fn
    while not hasattr(inner, "src") and hasattr(inner, "fn"):
        supplied |= set(getattr(inner, "values", ()))
        inner = inner.fn
    cases = []
    for name in getattr(tuner, "passlab_key", ()):
        if name not in tuner.arg_names:
            cases.append((name, "unknown"))
        elif len(tuner.configs) > 1 and name in supplied and name not in passed:
            cases.append((name, "inner"))
        elif len(tuner.configs) > 1 and not passed.issuperset(tuner.arg_names[: tuner.arg_names.index(name) + 1]):
            cases.append((name, "late"))
    return cases


@functools.cache
def _key_line(plain_function: Any) -> Location:
    lines, first = inspect.getsourcelines(plain_function)
    start = definition_of(plain_function)
    offset = next((at for at, line in enumerate(lines[: start.line - first]) if re.search(r"\bkey *=", line)), 0)
    return Location(start.file, first + offset)
