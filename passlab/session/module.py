"""A module as a subject, run as `python -m` would. Tests are run by the module `pytest`."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeGuard

from passlab.model.errors import PasslabError
from passlab.model.jobs import MODULE_FLAG, Script
from passlab.session.script import ScriptFile

TORCHRUN = "torchrun"


@dataclass(frozen=True)
class ModuleRun(ScriptFile):
    module: str = ""
    leading: tuple[str, ...] = ()  # Arguments that go before the user's own.

    @property
    def script(self) -> Script:
        return Script(self.module, (*self.leading, *self.arguments), is_module=True)


def load_module(name: str, arguments: Sequence[str]) -> ModuleRun:
    if not re.fullmatch(r"\w+(\.\w+)*", name):
        raise PasslabError(f"-m takes the name of a module, such as package.tool, not {name!r}")
    return ModuleRun(f"{MODULE_FLAG}{name}", tuple(arguments), name)


def load_torchrun(arguments: Sequence[str]) -> ModuleRun:
    return ModuleRun(TORCHRUN, tuple(arguments), "torch.distributed.run")


def load_tests(name: str, arguments: Sequence[str]) -> ModuleRun:
    """`name` is a file, a folder or a test's id."""
    where = f"./{name}" if name.startswith("-") else name
    return ModuleRun(name, tuple(arguments), "pytest", (where.removesuffix("::"), "-p", "no:cacheprovider"))


def holds_tests(folder: Path) -> bool:
    return any(any(folder.rglob(pattern)) for pattern in ("test_*.py", "*_test.py"))


def needs_pytest(tree: ast.Module) -> bool:
    """It defines tests, and running it as a script would call none."""
    tests = {each.name for each in tree.body if _is_test(each)}
    nodes = list(ast.walk(tree))
    is_started = any(isinstance(node, ast.Name) and (node.id in tests or node.id == "__name__") for node in nodes)
    runs_a_runner = any(isinstance(node, ast.Attribute) and node.attr == "main" for node in nodes)
    return bool(tests) and not is_started and not runs_a_runner


def _is_test(statement: ast.stmt) -> TypeGuard[ast.FunctionDef | ast.ClassDef]:
    if isinstance(statement, ast.ClassDef):
        return any(map(_is_test, statement.body))
    is_function = isinstance(statement, ast.FunctionDef) and statement.name.startswith("test")
    return is_function and not any("jit" in ast.unparse(each) for each in getattr(statement, "decorator_list", ()))
