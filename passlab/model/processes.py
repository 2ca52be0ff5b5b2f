"""How workers end."""

import contextlib
import os
import signal
import time

TIME_IS_UP = signal.SIGURG  # A process with no handler for it ignores it.


def kill_session(leader: int) -> None:
    """Kills every process in the session of `leader` but the caller, and waits until they are dead."""
    deadline = time.monotonic() + 5
    while (members := _living_members(leader)) and time.monotonic() < deadline:
        for pid in members:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


def _living_members(leader: int) -> list[int]:
    members = []
    for pid in (int(entry) for entry in os.listdir("/proc") if entry.isdigit()):
        with contextlib.suppress(OSError):
            if pid != os.getpid() and os.getsid(pid) == leader and not has_ended(pid):
                members.append(pid)
    return members


def has_ended(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()[0] in (b"Z", b"X")
    except (OSError, IndexError):
        return True
