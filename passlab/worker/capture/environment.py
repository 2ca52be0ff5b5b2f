"""Makes the script's environment variables hold as under plain Python, though Triton was imported before it began."""

from __future__ import annotations

import builtins
import importlib
import os
import re
import sys
from collections.abc import Callable
from typing import Any

_TRITONS = re.compile(r"TRITON_|PTXAS_|DISABLE_|LLVM_|MLIR_|NVPTX_")


def ignore_interpreter(on_request: Callable[[], None]) -> None:
    environment = type(os.environ)
    real = environment.__setitem__

    def set_variable(variables: Any, name: str, value: str) -> None:
        if name == "TRITON_INTERPRET" and value != "0":
            on_request()
        else:
            real(variables, name, value)

    environment.__setitem__ = set_variable  # type: ignore[method-assign]


def import_again_if_changed(on_import: Callable[[], None]) -> None:
    """Triton reads some variables as it is imported. If the script sets any first, its import is a fresh one."""
    real, before = builtins.__import__, _variables()

    def watching(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if level == 0 and name.partition(".")[0] == "triton" and builtins.__import__ is watching:
            builtins.__import__ = real
            if _variables() != before:
                _import_again()
                on_import()
        return real(name, globals, locals, fromlist, level)

    builtins.__import__ = watching


def _variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _TRITONS.match(name)}


def _import_again() -> None:
    """The native library cannot be loaded twice, and reads its variables as it needs them."""
    for name in [name for name in sys.modules if name.split(".")[0] == "triton" and not name.startswith("triton._C")]:
        del sys.modules[name]
    importlib.import_module("triton")._C = sys.modules["triton._C"]  # type: ignore[attr-defined]
    importlib.import_module("triton.language.extra.cuda")
