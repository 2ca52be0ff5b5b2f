"""Tells, when the script compares a kernel's output with its own answer, whether rounding could explain the gap.

The reference rounds in one of the ways that are allowed, and torch on the CPU in another. So a tight check can fail
here and pass on a GPU.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from passlab.worker.capture.provenance import Provenance

_MARGIN = 4  # Both sides round, and a kernel's inputs may have been rounded by earlier kernels.
_FLIPS = 0.01  # The share of integers made from floats (an argmax, a quantised value) that rounding may change.


def compared(found: Any, expected: Any, source: Provenance) -> Provenance:
    """The provenance of the outcome. The sides are tensors, arrays or numbers, and `source` is that of both."""
    if source.made_up:
        return source
    if source.rounding >= 1:  # It may be anything.
        return dataclasses.replace(source, reworked=True, differs=False)
    if source.reworked and source.rounding:
        return dataclasses.replace(source, reworked=True, differs=source.differs or None)
    with torch._C.DisableTorchFunction(), _disable_current_modes(), torch.no_grad():
        try:
            ours, theirs = torch.broadcast_tensors(torch.as_tensor(found), torch.as_tensor(expected))
        except (RuntimeError, TypeError, ValueError):  # The script's own comparison is about to say so.
            return source
        return dataclasses.replace(source, reworked=True, differs=_differ(ours, theirs, source.rounding))


def _differ(found: Any, expected: Any, rounding: float) -> bool:
    steps = [torch.finfo(side.dtype).eps for side in (found, expected) if side.is_floating_point()]
    if not steps:
        return int((found != expected).sum()) > (max(1, _FLIPS * found.numel()) if rounding else 0)
    found, expected = found.double(), expected.double()
    finite = expected.isfinite() & found.isfinite()
    tolerance = _MARGIN * max(rounding, *steps)
    scale = float(expected[finite].square().mean().sqrt()) if finite.any() else 0.0
    return not torch.allclose(found, expected, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
