"""Why a binary was not run, and how a run can end badly."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from passlab.model.emulation import CannotEmulate, MachineFault, NotModelled
from passlab.model.launch import Location
from passlab.model.target import Target


class CannotRun(Enum):
    TOO_MUCH_SHARED_MEMORY = auto()
    NEVER_CALLED = auto()
    FOLLOWS_ADDRESSES = auto()
    INPUTS_NOT_KEPT = auto()
    CUDA_GRAPH = auto()
    OTHER_GPU = auto()
    HOST_TENSOR_MAP = auto()


@dataclass(frozen=True)
class WrongDevice:
    device: Target
    code: Target


@dataclass(frozen=True)
class NoBinary:
    kernel: str


@dataclass(frozen=True)
class CannotLoad:
    error: str  # The driver's words.
    through_ptx: bool


@dataclass(frozen=True)
class LaunchRefused:
    error: str


@dataclass(frozen=True)
class InvalidLaunch:
    """CUDA turned down the launch itself, as it would from Triton's own launcher."""

    error: str


@dataclass(frozen=True)
class ParameterCount:
    taken: int
    given: int


@dataclass(frozen=True)
class CannotPass:
    argument: str


@dataclass(frozen=True)
class WorkerEnded:
    ending: str


Obstacle = (
    CannotRun
    | WrongDevice
    | NoBinary
    | CannotLoad
    | LaunchRefused
    | InvalidLaunch
    | ParameterCount
    | CannotPass
    | WorkerEnded
    | NotModelled
    | CannotEmulate
)


@dataclass(frozen=True)
class DeviceError:
    error: str  # The device's words, such as "misaligned address".


@dataclass(frozen=True)
class Hang:
    seconds: float


Fault = DeviceError | Hang | MachineFault


@dataclass(frozen=True)
class BadAccess:
    """The access behind a fault."""

    description: str  # In the words of whatever found it.
    location: Location
