"""A GPU has random numbers of its own. Drawing them leaves the CPU's alone, and one seed gives each different ones."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

_Real = torch.Generator
_OTHER_STREAM = 0x9E3779B9


class _CudaGenerator(_Real):  # type: ignore[misc, valid-type]
    device = torch.device("cuda", 0)

    def manual_seed(self, seed: int) -> Any:
        return super().manual_seed(int(seed) % 2**64 ^ _OTHER_STREAM)

    def initial_seed(self) -> int:
        return int(super().initial_seed() ^ _OTHER_STREAM)


_default = _CudaGenerator()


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
    host.set_state(_default.get_state())
    try:
        yield
    finally:
        _default.set_state(host.get_state())
        host.set_state(kept)
