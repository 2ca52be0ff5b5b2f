"""A plugin for pytest, which catches what its tests raise. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import builtins
import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

from passlab.model.capture import Stop
from passlab.worker.capture.checks import GUARD, Checks, guarded
from passlab.worker.capture.stops import stop_of

_listeners: list[Callable[[BaseException], None]] = []
_import_errors: list[BaseException] = []
_ENDINGS = {
    2: "pytest was interrupted, or could not import a test",
    3: "pytest met an error of its own",
    4: "pytest finds no such test, or does not take these arguments (--verbose shows which)",
    5: "pytest finds no test to run",
}


def listen(on_failure: Callable[[BaseException], None]) -> None:
    _listeners.append(on_failure)
    if __name__ not in (plugins := os.environ.get("PYTEST_PLUGINS", "")):
        os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, (plugins, __name__)))


def stop_for(status: int, checks: Checks) -> Stop | None:
    """Tests that fail have notes of their own."""
    if status in _ENDINGS and _import_errors:
        return stop_of(_import_errors.pop(), checks)
    return Stop("", _ENDINGS[status]) if status in _ENDINGS else None


def pytest_configure(config: Any) -> None:
    """Guards the tests' assertions as a script's are. Such code must stay out of pytest's cache of bytecode."""
    rewrite: Any = sys.modules["_pytest.assertion.rewrite"]
    real = rewrite.rewrite_asserts
    if getattr(real, "__module__", None) == __name__:
        return

    def rewrite_asserts(module: Any, *more: Any) -> None:
        real(guarded(module), *more)

    vars(builtins).setdefault(GUARD, contextlib.nullcontext)
    rewrite.rewrite_asserts, rewrite._read_pyc, sys.dont_write_bytecode = rewrite_asserts, lambda *what: None, True


def pytest_exception_interact(call: Any) -> None:
    """It is called for every failure, but for none that is expected, and for no skip."""
    error = call.excinfo.value
    if call.when == "collect":
        _import_errors.append(error := error.__cause__ or error)
    for listener in _listeners:
        listener(error)
