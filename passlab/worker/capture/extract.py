"""Writes a captured kernel out as source that stands alone: its helpers, constants and classes, under clean names."""

from __future__ import annotations

import ast
import dataclasses
import importlib
import inspect
import math
import os
import re
import sys
import textwrap
import types
from typing import Any

from passlab.model.errors import PasslabError
from passlab.model.jobs import ExtractJob
from passlab.model.program import Program
from passlab.model.wire import Channel
from passlab.worker import release
from passlab.worker.capture.arguments import constants_of
from passlab.worker.compile.sources import SOURCES

# Where Triton's own names are looked for, in order of preference.
_PUBLIC = {
    "tl": ("triton.language", "import triton.language as tl"),
    "triton": ("triton", "import triton"),
    "tl.math": ("triton.language.math", "import triton.language as tl"),
    "libdevice": ("triton.language.extra.libdevice", "from triton.language.extra import libdevice"),
    "gluon": ("triton.experimental.gluon", "from triton.experimental import gluon"),
    "gl": ("triton.experimental.gluon.language", "from triton.experimental.gluon import language as gl"),
}
_SET_BY_TRITON = {"arch", "warp_size", "extern_libs", "backend_name", "cluster_dims", "instrumentation_mode"}


def extract(channel: Channel, job: ExtractJob) -> None:
    source = SOURCES[job.launch]
    if not hasattr(source.src, "fn"):
        raise PasslabError("the script compiles a file of IR; give that file to passlab instead")
    source.restore()
    writer = _Writer()
    constants = {path: writer.express(value) for path, value in constants_of(source.src).items()}
    writer.define(source.src.fn)
    names = source.src.fn.arg_names
    arguments = {".".join([names[path[0]], *map(str, path[1:])]): text for path, text in constants.items()}
    backend = release.backend(job.arch)
    chosen, usual = (backend.parse_options(dict(given)).__dict__ for given in (source.options, {}))
    options = {
        name: writer.express(value)
        for name, value in chosen.items()
        if value != usual[name] and name not in _SET_BY_TRITON and (value or usual[name])
    }
    settings = (
        (name, value) for name, value in os.environ.items() if re.match(r"TRITON_|DISABLE_|PTXAS_|AMDGCN_", name)
    )
    environment = {name: value for name, value in settings if re.fullmatch(r"[\w ,=-]{1,60}", value)}  # No paths.
    program = Program(tuple(writer.imports), tuple(writer.definitions), arguments, options, environment=environment)
    channel.send(program)


def _is_tritons(value: Any) -> bool:
    module = value.__name__ if isinstance(value, types.ModuleType) else getattr(value, "__module__", None)
    return (module or "").partition(".")[0] == "triton"


class _Writer:
    def __init__(self) -> None:
        self.imports: dict[str, None] = {}
        self.definitions: list[str] = []
        self._names: dict[object, str] = {}

    def express(self, value: Any) -> str:
        """An expression for `value`. What it needs is imported or defined on the way."""
        kind = type(value)
        if kind.__name__ == "constexpr":
            return self.express(value.value)
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or kind in (bool, int, float, str):
            return repr(value)
        if kind.__name__ == "dtype" and _is_tritons(kind):
            return f"{self._import('tl')}.{value.codegen_name()}"
        if hasattr(value, "_fields") and isinstance(value, tuple):
            return f"{self.express(kind)}({', '.join(map(self.express, value))})"
        if isinstance(value, (list, tuple)) or kind.__name__ == "tuple":
            items = ", ".join(map(self.express, value))
            return f"[{items}]" if kind is list else f"({items},)" if items else "()"
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = (each.name for each in dataclasses.fields(value) if each.init)
            return (
                f"{self.express(kind)}({', '.join(f'{name}={self.express(getattr(value, name))}' for name in fields)})"
            )
        if hasattr(value, "_name_") or (hasattr(kind, "__members__") and hasattr(value, "name")):
            return f"{self.express(kind)}.{value.name}"
        if isinstance(value, (int, float)) or hasattr(value, "item"):
            return self.express(value.item() if hasattr(value, "item") else value + 0)
        return self._reference(value)

    def _reference(self, value: Any) -> str:
        name = getattr(value, "__name__", "")
        while type(value).__name__.endswith(("Autotuner", "Heuristics")):
            value = value.fn
        if isinstance(value, types.ModuleType):
            short = next((short for short, (module, _) in _PUBLIC.items() if module == value.__name__), None)
            if short is None:
                self.imports[f"import {value.__name__}"] = None
            return self._import(short) if short else value.__name__
        if not hasattr(value, "__name__"):
            raise PasslabError(f"the kernel uses a {type(value).__name__}, which passlab cannot write as source")
        for short, (module, _) in _PUBLIC.items():
            if getattr(_module(module), name, None) is value:
                return f"{self._import(short)}.{name}"
        home = getattr(value, "__module__", None) or "builtins"
        if _is_tritons(value) or home.partition(".")[0] in sys.stdlib_module_names - {"__main__"}:
            if home != "builtins":
                self.imports[f"from {home} import {value.__name__}"] = None
            return str(value.__name__)
        return self.define(value)

    def _import(self, short: str) -> str:
        self.imports[_PUBLIC[short][1]] = None
        return short

    def _fresh(self, key: object, name: str) -> str:
        while name in self._names.values() or name in _PUBLIC:
            name += "_"
        self._names[key] = name
        return name

    def constant(self, name: str, value: Any) -> str:
        key = (name, self.express(value))
        if key not in self._names:
            self.definitions.append(f"{self._fresh(key, name)} = {self._import('tl')}.constexpr({key[1]})")
        return self._names[key]

    def define(self, value: Any) -> str:
        if id(value) in self._names:
            return self._names[id(value)]
        name = self._fresh(id(value), value.__name__)
        if isinstance(value, type) and hasattr(value, "_fields"):
            self.imports["import collections"] = None
            self.definitions.append(f"{name} = collections.namedtuple({name!r}, {list(value._fields)})")
            return name
        function = getattr(value, "fn", value)
        try:
            source = getattr(value, "src", None) or textwrap.dedent(inspect.getsource(function))
        except (OSError, TypeError):
            raise PasslabError(f"the source of {name}, which the kernel uses, cannot be found") from None
        tree: Any = ast.parse(source).body[0]
        tree.name = name
        tree = _Resolver(self, _scope(function), tree).visit(tree)
        if hasattr(value, "src"):
            tree.decorator_list = [ast.parse(self._decorator(value), mode="eval").body]
            for parameter, declared in zip(tree.args.args, getattr(value, "params", ())):
                if declared.is_constexpr:
                    parameter.annotation = ast.Name(f"{self._import('gl' if _is_gluon(value) else 'tl')}.constexpr")
        self.definitions.append(ast.unparse(tree))
        return name

    def _decorator(self, function: Any) -> str:
        owner = self._import("gluon" if _is_gluon(function) else "triton")
        if not hasattr(function, "params"):
            return f"{owner}.constexpr_function"
        settings = [f"{name}=True" for name in ("noinline", "debug") if getattr(function, name, None)]
        for name in ("do_not_specialize", "do_not_specialize_on_alignment"):
            if listed := [each.name for each in function.params if getattr(each, name, False)]:
                settings.append(f"{name}={listed}")
        return f"{owner}.jit" + (f"({', '.join(settings)})" if settings else "")


def _module(name: str) -> types.ModuleType | None:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def _is_gluon(function: Any) -> bool:
    return "Gluon" in type(function).__name__


def _scope(function: Any) -> dict[str, Any]:
    if isinstance(function, type):
        members = (getattr(each, "fn", each) for each in vars(function).values())
        inner = next((each for each in members if inspect.isfunction(each) and not _is_tritons(each)), None)
        return inner.__globals__ if inner else vars(importlib.import_module(function.__module__))
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    return {**function.__globals__, **{name: cell.cell_contents for name, cell in cells}}


class _Resolver(ast.NodeTransformer):
    """Replaces each global name by an expression that needs nothing of the user's."""

    def __init__(self, writer: _Writer, scope: dict[str, Any], tree: ast.AST) -> None:
        self.writer = writer
        nodes = list(ast.walk(tree))
        local = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
        local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        self.scope = {name: value for name, value in scope.items() if name not in local}

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return ast.Pass() if isinstance(node.value, ast.Constant) else self.generic_visit(node)  # A docstring.

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._written(node.id, self.scope[node.id]) if node.id in self.scope else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self._module_of(node.value)
        if owner is not None and not _is_tritons(owner) and hasattr(owner, node.attr):
            return self._written(node.attr, getattr(owner, node.attr))
        return self.generic_visit(node)

    def _module_of(self, node: ast.expr) -> types.ModuleType | None:
        if isinstance(node, ast.Attribute):
            value = getattr(self._module_of(node.value), node.attr, None)
        else:
            value = self.scope.get(getattr(node, "id", ""))
        return value if isinstance(value, types.ModuleType) else None

    def _written(self, name: str, value: Any) -> ast.AST:
        is_number = type(value).__name__ == "constexpr" or type(value) in (bool, int, float, str)
        text = self.writer.constant(name, value) if is_number else self.writer.express(value)
        return ast.parse(text, mode="eval").body
