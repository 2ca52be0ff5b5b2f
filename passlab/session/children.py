"""The processes that a script starts. Each records its own launches, and as it ends leaves a fork to compile them."""

from __future__ import annotations

import contextlib
import dataclasses
import shutil
import signal
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from passlab.model.capture import Capture, ChildExited, ChildFailed, LaunchesElsewhere, Unseen
from passlab.model.errors import Cancelled, Error
from passlab.model.launch import Launch
from passlab.model.messages import HandedOver, HasLaunched, Message
from passlab.model.wire import Channel
from passlab.toolchain.lab import Lab
from passlab.toolchain.listener import Listener
from passlab.toolchain.process import Ended, Process

_SECONDS_TO_END = 5
_TUNINGS_OF_A_PROCESS = 1 << 32


@dataclass
class _Child:
    process: Process
    has_launched: bool = False
    capture: Capture | None = None


class Children(contextlib.ExitStack):
    """Leaving it ends them all."""

    def __init__(self, lab: Lab, answer: Callable[[Process, Message], Message | None]) -> None:
        super().__init__()
        self.lab, self.listener, self._answer = lab, Listener(lab, self._attend), answer
        self.callback(shutil.rmtree, self.listener.folder, ignore_errors=True)
        self._children: list[_Child] = []
        self._errors: list[Exception] = []

    def _attend(self, channel: Channel, pid: int) -> None:
        self._children.append(child := _Child(self.enter_context(self.lab.adopt(channel, pid))))
        try:
            while not isinstance(event := child.process.receive(), HandedOver):
                if isinstance(event, HasLaunched):
                    child.has_launched = True
                elif (reply := self._answer(child.process, event)) is not None:
                    child.process.send(reply)
            child.process.pid, child.capture = event.pid, event.capture
        except (Ended, Cancelled):
            pass
        except Exception as error:  # It is raised again in the script's own thread.
            self._errors.append(error)
            with contextlib.suppress(Cancelled, Error):
                child.process.end()

    def added_to(self, capture: Capture) -> tuple[Capture, dict[str, Process]]:
        """Once the script has ended. With it come the servers of the launches that only a child has."""
        self._end_stragglers()
        if self._errors:
            raise self._errors[0]
        lost = [LaunchesElsewhere(Unseen.KILLED_CHILD, None)] * any(
            each.has_launched and not each.capture for each in self._children
        )
        handed = sorted(((each.capture, each.process) for each in self._children if each.capture), key=_as_launched)
        if any(part.launches for part, _ in handed):
            capture = dataclasses.replace(capture, needs_pretence=True)
        own = {launch.key for launch in capture.launches}
        servers = {each.key: process for part, process in handed for each in part.launches if each.key not in own}
        return _merged([capture, *(part for part, _ in handed), Capture((), notes=tuple(lost))]), servers

    def _end_stragglers(self) -> None:
        def wait(threads: Sequence[threading.Thread], seconds: float) -> None:
            deadline = time.monotonic() + seconds
            for thread in threads:
                thread.join(max(deadline - time.monotonic(), 0))

        wait(self.listener.attending, 0.2)
        for child in (each for each in self._children if each.capture is None):
            child.process.signal(signal.SIGTERM)
        wait(self.listener.attending, _SECONDS_TO_END)


def _as_launched(handed: tuple[Capture, Process]) -> list[str]:
    """Children end in any order, and results should not."""
    return [repr((each.kernel, each.parameters, each.num_warps)) for each in handed[0].launches]


def _merged(parts: Sequence[Capture]) -> Capture:
    """The first is the script's own."""
    launches: dict[str, Launch] = {}
    checks: dict[str, tuple[str, ...]] = {}
    for number, part in enumerate(parts):
        for launch in part.launches:
            tunings = tuple(number * _TUNINGS_OF_A_PROCESS + each for each in launch.tunings)
            launch = dataclasses.replace(launch, tunings=tunings)
            launches[launch.key] = _with_calls_of(launches[launch.key], launch) if launch.key in launches else launch
        checks |= {name: tuple(sorted({*checks.get(name, ()), *read})) for name, read in part.checks.items()}
    lists = ("notes", "failed_checks", "key_problems", "close_checks", "false_comparisons", "lucky_checks")
    joined: dict[str, Any] = {
        name: tuple(dict.fromkeys(each for part in parts for each in getattr(part, name))) for name in lists
    }
    if any(isinstance(note, ChildFailed) for note in joined["notes"]):  # That says more than an exit status.
        joined["notes"] = tuple(note for note in joined["notes"] if not isinstance(note, ChildExited))
    reached = {launch.kernel for launch in launches.values()}
    not_reached = tuple(name for name in parts[0].not_reached if name not in reached)
    return dataclasses.replace(
        parts[0], launches=tuple(launches.values()), checks=checks, not_reached=not_reached, **joined
    )


def _with_calls_of(launch: Launch, again: Launch) -> Launch:
    calls = {repr(call): call for call in (*launch.calls, *again.calls)}
    tunings = (*launch.tunings, *again.tunings) if launch.tunings and again.tunings else ()
    return dataclasses.replace(launch, calls=tuple(calls.values()), tunings=tunings)
