"""Wraps the assertion functions of torch and NumPy, which compare where no mode sees it."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import sys
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from passlab.model.launch import Location
from passlab.worker.capture import devices, marks
from passlab.worker.capture.checks import Checks
from passlab.worker.capture.comparing import compared
from passlab.worker.capture.frames import caller, users_frame
from passlab.worker.capture.provenance import merged


def watch_torch(checks: Checks) -> None:
    """`assert_close` is a check wherever it stands, also in a module that the script imports."""
    real = torch.testing.assert_close

    def assert_close(actual: Any, expected: Any, **options: Any) -> None:
        if options.get("check_device", True) and any(map(devices.are_mixed, _pairs(actual, expected))):
            raise AssertionError("assert_close is given tensors on two devices, cuda:0 and cpu")
        source = marks.provenance(marks.tensors_in((actual, expected)))
        if source:
            source = merged(compared(*pair, source) for pair in _pairs(actual, expected)) or source
            if options.get("check_dtype", True) and not source.made_up and _differ_in_type(actual, expected):
                source = dataclasses.replace(source, differs=True)
            checks.note_read(source)
            checks.note_check(caller() or Location("", 0), source, failed=False)
        try:
            if not source.made_up:
                with _disable_current_modes():
                    real(actual, expected, **{"check_device": False, **options})
        except AssertionError:
            if source and (frame := users_frame(sys._getframe(1))):  # No guard may be around it.
                checks.note_failure(frame, source)
            raise

    torch.testing.assert_close = assert_close


def watch_numpy(checks: Checks) -> None:
    """An array has no marks, so its provenance is that of the reads which flow into the call."""
    testing: Any = importlib.import_module("numpy.testing")
    real = testing.assert_allclose

    def assert_allclose(actual: Any, desired: Any, *tolerances: Any, **options: Any) -> None:
        place = caller()
        if place and (source := checks.reaching([place])):
            checks.note_read(compared(actual, desired, source))
        real(actual, desired, *tolerances, **options)

    def watched(compare: Any) -> Any:
        @functools.wraps(compare)
        def holds(found: Any, expected: Any, *args: Any, **options: Any) -> Any:
            outcome, place = compare(found, expected, *args, **options), caller()
            if not outcome and place and (source := checks.reaching([place])) and not source.made_up:
                checks.note_read(compared(found, expected, source))
                checks.note_false_comparison()
            return outcome

        return holds

    numpy: Any = sys.modules["numpy"]
    testing.assert_allclose = assert_allclose
    numpy.allclose, numpy.array_equal = watched(numpy.allclose), watched(numpy.array_equal)


def _differ_in_type(actual: Any, expected: Any) -> bool:
    return any(ours.dtype != theirs.dtype for ours, theirs in _pairs(actual, expected))


def _pairs(actual: Any, expected: Any) -> list[tuple[Any, Any]]:
    return list(zip(marks.tensors_in(actual), marks.tensors_in(expected)))
