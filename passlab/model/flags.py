"""The spelling of passes on triton-opt's command line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from passlab.model.errors import PasslabError


def split_flag(flag: str) -> tuple[str, dict[str, str]]:
    """Reads `--name=a=1 b`, as on the command line, and `name{a=1 b}`, as in a pipeline."""
    match = re.fullmatch(r"-*([\w-]+)(?:=\{(.*)\}|=(.*)|\{(.*)\})?", flag.strip(), re.S)
    if not match:
        raise PasslabError(f"cannot read the pass {flag!r}")
    pairs = (item.partition("=") for item in (match[2] or match[3] or match[4] or "").split())
    return match[1], {option: value.strip("\"'") if sign else "true" for option, sign, value in pairs}


def join_flag(name: str, settings: dict[str, str]) -> str:
    options = " ".join(f"{option}={value}" for option, value in settings.items())
    return f"--{name}={options}" if options else f"--{name}"


def split_pipeline(pipeline: str) -> list[str]:
    """The passes of `builtin.module(a, tt.func(b{x=1}))` as flags. Wheels run every pass on the whole module."""
    if pipeline.count("(") != pipeline.count(")") or pipeline.count("{") != pipeline.count("}"):
        raise PasslabError(f"unbalanced brackets in the pipeline {pipeline!r}")
    items = re.finditer(r"([\w.-]+)\s*(\(|\{[^}]*\})?", pipeline)
    return [join_flag(*split_flag(item[1] + (item[2] or ""))) for item in items if item[2] != "("]


def reproducers_passes(text: str) -> list[str]:
    reproducer = re.search(r'mlir_reproducer: \{\s*pipeline: "(.*)"', text)
    return split_pipeline(reproducer[1]) if reproducer else []


_SWITCHES = {
    "run-reproducer": "run_reproducer",
    "split-input-file": "split",
    "verify-diagnostics": "verify_diagnostics",
    "allow-unregistered-dialect": "allow_unregistered",
    "patch": "patch",
    "mlir-print-debuginfo": "locations",
    "mlir-print-op-generic": "generic",
    "mlir-print-local-scope": "local_scope",
    "mlir-print-ir-before-all": "print_before_all",
    "mlir-print-ir-after-all": "print_after_all",
}
_PRINTS = {"mlir-print-ir-before": "print_before", "mlir-print-ir-after": "print_after"}
_HARMLESS = ("mlir-disable-threading", "verify-each", "mlir-print-op-on-diagnostic", "mlir-print-ir-module-scope")


@dataclass(frozen=True)
class OptFlags:
    passes: tuple[str, ...] = ()
    patch: bool = False
    split: bool = False
    verify_diagnostics: bool = False
    only_expected: bool = False
    allow_unregistered: bool = False
    locations: bool = False
    generic: bool = False
    local_scope: bool = False
    run_reproducer: bool = False
    print_before_all: bool = False
    print_after_all: bool = False
    print_before: tuple[str, ...] = ()
    print_after: tuple[str, ...] = ()

    @property
    def prints_passes(self) -> bool:
        return any((self.print_before_all, self.print_after_all, self.print_before, self.print_after))

    @property
    def as_for_triton_opt(self) -> list[str]:
        """It has no `--patch`."""
        switches = [f"--{flag}" for flag, name in _SWITCHES.items() if getattr(self, name) and name != "patch"]
        if self.only_expected:
            switches = [f"{each}=only-expected" if each == "--verify-diagnostics" else each for each in switches]
        switches += [f"--{flag}={each}" for flag, name in _PRINTS.items() for each in getattr(self, name)]
        return [*switches, *self.passes]


def read_opt_flags(flags: Sequence[str]) -> OptFlags:
    passes: list[str] = []
    switches: dict[str, Any] = {}
    for flag in flags:
        name, _, value = flag.lstrip("-").partition("=")
        if name in ("pass-pipeline", "p"):
            passes += split_pipeline(value)
        elif name in _PRINTS:
            switches[_PRINTS[name]] = (*switches.get(_PRINTS[name], ()), *value.split(","))
        elif name in _SWITCHES:
            switches[_SWITCHES[name]] = value not in ("false", "0")
            switches["only_expected"] = switches.get("only_expected", False) or value == "only-expected"
        elif name not in _HARMLESS:
            passes.append(join_flag(*split_flag(flag)))
    return OptFlags(tuple(passes), **switches)
