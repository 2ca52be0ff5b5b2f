"""A GPU has random numbers of its own. Drawing them leaves the CPU's alone, and one seed gives each different ones."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from passlab.worker.capture import marks

_Real = torch.Generator
_OTHER_STREAM = 0x9E3779B9
_POSITION = struct.Struct("<2Q")  # The whole state of a real one.


class _CudaGenerator(_Real):  # type: ignore[misc, valid-type]
    """As with Philox, a seed and an offset decide its numbers. Kernels that draw their own move the offset on."""

    device = torch.device("cuda", 0)
    _seed, _offset = torch.default_generator.initial_seed(), 0

    def manual_seed(self, seed: int) -> Any:
        self._seed = int(seed) % 2**64
        return self.set_offset(0)

    def initial_seed(self) -> int:
        return int(self._seed)

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> Any:
        self._offset = int(offset)
        return super().manual_seed((self._seed + self._offset * _OTHER_STREAM) % 2**64 ^ _OTHER_STREAM)

    def get_state(self) -> Any:
        with _as_it_is():
            state = torch.tensor(list(_POSITION.pack(self._seed, self._offset)), dtype=torch.uint8)
            state = torch.cat([state, super().get_state()])  # Draws that name this generator move only that part.
        marks.set_on_host(state)
        return state

    def set_state(self, state: Any) -> Any:
        with _as_it_is():
            self._seed, offset = _POSITION.unpack(bytes(state[: _POSITION.size].tolist()))
            self.set_offset(offset)
            return super().set_state(state[_POSITION.size :].clone()) if len(state) > _POSITION.size else self


@contextlib.contextmanager
def _as_it_is() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        yield


_default = _CudaGenerator().set_offset(0)


def install() -> None:
    class AnyGenerator(type(_Real)):  # type: ignore[misc]
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, _Real)

    class Generator(_Real, metaclass=AnyGenerator):  # type: ignore[misc, valid-type]
        def __new__(cls, device: Any = "cpu") -> Any:
            return _Real() if str(device).startswith("cpu") else _CudaGenerator()

    torch.Generator = Generator
    torch.cuda.default_generators = (_default,)
    torch.cuda.manual_seed = torch.cuda.manual_seed_all = lambda seed: _default.manual_seed(seed)
    torch.cuda.initial_seed = _default.initial_seed
    torch.cuda.get_rng_state = lambda device=None: _default.get_state()
    torch.cuda.set_rng_state = lambda new_state, device=None: _default.set_state(new_state)
    torch.cuda.get_rng_state_all = lambda: [_default.get_state()]
    torch.cuda.set_rng_state_all = lambda new_states: _default.set_state(new_states[0])


@contextlib.contextmanager
def on_the_gpu() -> Iterator[None]:
    """Some operations take no generator, so the CPU's is lent the GPU's state."""
    host = torch.default_generator
    kept = host.get_state()
    host.set_state(_Real.get_state(_default))
    try:
        yield
    finally:
        _default.set_offset(_default.get_offset() + 4)
        host.set_state(kept)
