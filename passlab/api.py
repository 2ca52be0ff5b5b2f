"""`passlab.repro` and `passlab.check`: the commands as functions. See docs/python.md."""

from __future__ import annotations

import argparse
import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from passlab.model.cards import parse_archs
from passlab.model.errors import InternalError, PasslabError
from passlab.model.files import write_file
from passlab.model.findings import CheckReport
from passlab.model.jobs import Policy
from passlab.report import findings, json_report
from passlab.report.records import CellReport, ReproReport, repro_report
from passlab.report.transcript import Transcriber
from passlab.session.axes import Axes
from passlab.session.load import load
from passlab.session.session import Subject
from passlab.toolchain.lab import Lab
from passlab.workflows import check as check_recipe
from passlab.workflows import repro as repro_recipe
from passlab.workflows.bisect import exit_status, read_failures
from passlab.workflows.check import CheckOptions
from passlab.workflows.options import (
    amount,
    count,
    make_axes,
    make_limits,
    optional_pass,
    several,
    stage_count,
    warp_count,
)
from passlab.workflows.repro import ReproOptions

__all__ = ["CellReport", "CheckReport", "InternalError", "PasslabError", "ReproReport", "check", "repro"]

T = TypeVar("T")
FileName = str | os.PathLike[str]
Value = str | int | os.PathLike[str]
Values = Value | Iterable[Value] | None  # One, several, or the command line's text for them, such as "4,8".


def repro(
    script: FileName,
    args: Sequence[object] = (),
    *,
    triton: Values = None,
    arch: Values = None,
    warps: Values = None,
    stages: Values = None,
    verify: bool = False,
    strict: bool = False,
    no_run: bool = False,
    patch: bool = False,
    skip_pass: Values = None,
    json: FileName | None = None,
    bundle: FileName | None = None,
    save_ir: FileName | None = None,
    bisect: FileName | None = None,
    ray: str | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    script_timeout: float | None = None,
    memory: float | None = None,
    verbose: bool = False,
    emulate: bool = False,
) -> ReproReport:
    """Does what `passlab repro` does, and returns what its JSON holds. Each keyword is the flag of that name.

    `args` are what follows `--`. A compiler bug is a result; PasslabError means that the job could not be done.
    """
    _require_booleans(verify=verify, strict=strict, no_run=no_run, patch=patch, verbose=verbose, emulate=emulate)
    if strict and bisect:
        raise PasslabError("strict and bisect each set the exit status; give one of them")
    json_file, bad_json = _path("json", json), _path("bisect", bisect)
    policy = Policy(patch, tuple(_several("skip_pass", skip_pass, optional_pass)))
    subject, axes = _load(script, args), _axes(triton, arch, warps, stages, policy)
    files = _path("save_ir", save_ir), _path("bundle", bundle)
    options = ReproOptions(verify, not no_run, *files, _one("ray", ray, str), _one("jobs", jobs, count), emulate)
    repro_recipe.check_options(subject, options, json_file)
    known = read_failures(bad_json) if bad_json else None
    with _lab(jobs, timeout, script_timeout, memory, verbose) as lab:
        sweep = repro_recipe.repro(lab, subject, axes, options)
    if sweep.interrupted:
        raise KeyboardInterrupt
    if json_file:
        write_file(json_file, json_report.sweep_json(sweep))
    report = repro_report(sweep)
    if strict:
        return dataclasses.replace(report, exit_status=sweep.strict_exit_status)
    return dataclasses.replace(report, exit_status=exit_status(sweep, known)) if known else report


def check(
    script: FileName,
    args: Sequence[object] = (),
    *,
    triton: Values = None,
    arch: Values = None,
    warps: Values = None,
    stages: Values = None,
    json: FileName | None = None,
    sarif: FileName | None = None,
    baseline: FileName | None = None,
    write_baseline: FileName | None = None,
    headroom: int | None = None,
    step: int = 1,
    strict: bool = False,
    jobs: int | None = None,
    timeout: float | None = None,
    script_timeout: float | None = None,
    memory: float | None = None,
    verbose: bool = False,
) -> CheckReport:
    """Does what `passlab check` does, and returns what its JSON holds. Each keyword is the flag of that name.

    `args` are what follows `--`. PasslabError means that nothing could be checked.
    """
    _require_booleans(strict=strict, verbose=verbose)
    subject, axes = _load(script, args), _axes(triton, arch, warps, stages, Policy())
    json_file = _path("json", json)
    files = _path("baseline", baseline), _path("write_baseline", write_baseline), _path("sarif", sarif)
    options = CheckOptions(*files, _one("headroom", headroom, count), _one("step", step, count) or 1, strict=strict)
    if json_file:
        json_report.claim_json(json_file)
    with _lab(jobs, timeout, script_timeout, memory, verbose) as lab:
        report = check_recipe.check(lab, subject, axes, options)
    if json_file:
        write_file(json_file, findings.as_json(report))
    return report


def _load(script: FileName, args: Sequence[object]) -> Subject:
    if isinstance(args, (str, bytes)) or not isinstance(args, Iterable):
        raise PasslabError(f"args takes a list of words, not {args!r}")
    return load(_file_name("script", script), [str(each) for each in args])


def _require_booleans(**switches: object) -> None:
    for keyword, value in switches.items():
        if not isinstance(value, bool):
            raise PasslabError(f"{keyword} takes True or False, not {value!r}")


def _axes(triton: Values, arch: Values, warps: Values, stages: Values, policy: Policy) -> Axes:
    return make_axes(
        _several("triton", triton, str),
        [each for named in _several("arch", arch, parse_archs) for each in named],
        _several("warps", warps, warp_count),
        _several("stages", stages, stage_count),
        policy,
    )


def _lab(
    jobs: int | None, timeout: float | None, script_timeout: float | None, memory: float | None, verbose: bool
) -> Lab:
    limits = make_limits(
        _one("jobs", jobs, count),
        _one("timeout", timeout, amount),
        _one("script_timeout", script_timeout, amount),
        _one("memory", memory, amount),
    )
    return Lab(limits, transcript=Transcriber(limits) if verbose else None)


def _path(keyword: str, name: FileName | None) -> Path | None:
    return None if name is None else Path(_file_name(keyword, name))


def _file_name(keyword: str, name: object) -> str:
    """A dash is no standard output here: the report is returned."""
    if not isinstance(name, (str, os.PathLike)) or name in ("", "-"):
        raise PasslabError(f"{keyword} takes the name of a file, not {name!r}")
    return os.fsdecode(name)


def _one(keyword: str, value: object, parse: Callable[[str], T]) -> T | None:
    """Values go through the command line's own parsers, so both accept the same."""
    try:
        return None if value is None else parse(str(value))
    except argparse.ArgumentTypeError as error:
        raise PasslabError(f"{keyword}: {error}") from None


def _several(keyword: str, values: Values, parse: Callable[[str], T]) -> list[T]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        values = ",".join(map(str, values))
    return _one(keyword, values, several(parse)) or []
