"""The CPU computes each of torch's operations in full."""

from __future__ import annotations

import functools
from typing import Any

import torch

from passlab.worker.capture.as_cuda import computed
from passlab.worker.capture.dispatching import AsOnGpu
from passlab.worker.capture.fillings import UNINITIALISED
from passlab.worker.execute import graphs


class OnCpu(AsOnGpu):
    def compute(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if graphs.is_capturing():
            return graphs.record_operation(functools.partial(_compute, func, args, kwargs), func, args, kwargs)
        return _compute(func, args, kwargs)


def _compute(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    try:
        result = computed(func, args, kwargs)
    except NotImplementedError as error:
        if "from the 'CPU' backend" not in str(error):
            raise
        raise NotImplementedError(f"passlab exec cannot run {func.name()}: torch has it for no CPU") from None
    if func.overloadpacket.__name__ in UNINITIALISED and result.layout is torch.strided and not result.is_meta:
        result.untyped_storage().fill_(0)  # So that runs are alike.
    return result
