"""How far up the ladder cells go, and how much is found out about a failure."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from passlab.model.jobs import Tracing
from passlab.toolchain.cache import failures_folder


@dataclass(frozen=True)
class JudgeOptions:
    verify: bool = False  # Check the passes, even with no device.
    run: bool = False  # Run the binaries, if there is a device.
    emulate: bool = False  # Run their PTX on the emulator. The caller does so only where it uses no GPU.
    explain: bool = True  # Confirm a guilty pass, save its input, and look for the source line.
    save_to: Path | None = None  # For that input, in place of the cache's folder.
    measure: bool = False  # Give each compiled result its metrics.
    tracing: Tracing = Tracing.NONE
    for_bundle: bool = False  # Give each binary all that a run on another machine needs.
    # For the fuzzer's search. Its programs are judged only where they have one right answer, and may be refused late.
    generated: bool = False

    @property
    def saved_folder(self) -> Path:
        return self.save_to or failures_folder()
