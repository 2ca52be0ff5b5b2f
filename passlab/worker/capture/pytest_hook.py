"""A plugin for a script that calls `pytest.main`, which catches what its tests raise. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

_listeners: list[Callable[[BaseException], None]] = []


def listen(on_failure: Callable[[BaseException], None]) -> None:
    _listeners.append(on_failure)
    os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, (os.environ.get("PYTEST_PLUGINS"), __name__)))


def pytest_runtest_makereport(item: Any, call: Any) -> None:
    """Skipping raises no `Exception`."""
    if call.excinfo and isinstance(call.excinfo.value, Exception) and not item.get_closest_marker("xfail"):
        for listener in _listeners:
            listener(call.excinfo.value)
