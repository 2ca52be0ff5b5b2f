"""`data_ptr()` gives the emulator's address of a tensor, so that a kernel can follow pointers that lie in memory."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from passlab.model.emulation import OWN_WINDOWS, WINDOW_BITS
from passlab.worker.capture import marks
from passlab.worker.capture.pretend import Pretending

_windows = itertools.chain.from_iterable(itertools.repeat(OWN_WINDOWS))


class WithGpuAddresses(Pretending):
    def address_of(self, tensor: Any) -> int:
        real = super().address_of(tensor)
        if real == 0 or marks.on_host(tensor):
            return real
        storage = tensor.untyped_storage()
        storage.passlab_window = window_of(tensor) or next(_windows)
        return int((storage.passlab_window << WINDOW_BITS) + real - storage.data_ptr())


def window_of(tensor: Any) -> int | None:
    return getattr(tensor.untyped_storage(), "passlab_window", None)


def exposed_tensors() -> list[Any]:
    storages = [each for each in list(marks.exposed.values()) if hasattr(each, "passlab_window")]
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        return [torch.empty(0, dtype=torch.uint8).set_(each) for each in storages]
