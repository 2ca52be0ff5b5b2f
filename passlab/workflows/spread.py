"""`passlab repro --ray`: a sweep cut into parts, each of which a node captures and compiles for itself."""

from __future__ import annotations

import dataclasses
import hashlib
import math
import os
from dataclasses import dataclass
from pathlib import Path

from passlab.model.bundle import blob_names
from passlab.model.errors import PasslabError
from passlab.model.files import write_file
from passlab.model.jobs import Script
from passlab.model.outcome import Result, Sweep
from passlab.session.axes import Axes
from passlab.session.subject import Subject
from passlab.toolchain.farm import Farm
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import Toolchain, cache_folder, installed_version, resolve
from passlab.workflows.repro import Choices, Findings, Sweeper, finished

_MOST_SHARES = 16  # Of one release and architecture. Each runs the script again.


@dataclass(frozen=True)
class Part:
    subject: Subject
    axes: Axes  # With one toolchain and one architecture.
    choices: Choices
    share: tuple[int, int]  # Which, of how many.
    folder: str
    checksum: str


def _checksum(subject: Subject) -> str:
    return hashlib.sha256(Path(subject.path).read_bytes()).hexdigest() if isinstance(subject, Script) else ""


def repro_on(farm: Farm, lab: Lab, subject: Subject, axes: Axes, choices: Choices) -> Sweep:
    """Nodes compile and verify. If this machine has a GPU, the binaries then run here."""
    sweeper = Sweeper(lab, subject, axes, choices)
    targets = [(toolchain, arch) for toolchain in axes.toolchains for arch in sweeper.archs]
    shares = min(math.ceil(farm.width / len(targets)), _MOST_SHARES)
    asked = dataclasses.replace(choices, keep_inputs=choices.keep_inputs or bool(sweeper.gpu))

    def run() -> None:
        parts: list[Part] = []
        for toolchain, arch in targets:
            named = (
                Toolchain(installed_version()) if toolchain == Toolchain() else toolchain
            )  # A node may have another.
            one = dataclasses.replace(axes, toolchains=(named,), archs=(arch,))
            parts += [Part(subject, one, asked, (at, shares), os.getcwd(), _checksum(subject)) for at in range(shares)]
        lab.progress.count(planned=len(parts))
        lab.progress.say("compiling on the cluster")
        for done in farm.map(sweep_part, parts):
            _merge(sweeper, *done)
            lab.progress.count(done=1)
        sweeper.conclude()

    return finished(sweeper, run)


def sweep_part(lab: Lab, part: Part) -> tuple[Findings, list[bytes], dict[str, bytes]]:
    """The job. It also gives the blobs of its results, and the IR that it saved, by name."""
    if isinstance(part.subject, Script):
        _enter(part)
    toolchains = tuple(resolve([each.version])[0] if each.version else each for each in part.axes.toolchains)
    choices = dataclasses.replace(part.choices, save_to=lab.scratch / "saved")
    # The script must start in the user's folder, and a lab's workers keep the one that they started in.
    with Lab(lab.limits) as own:
        sweeper = Sweeper(own, part.subject, dataclasses.replace(part.axes, toolchains=toolchains), choices, part.share)
        sweeper.compile_all()
        names = blob_names(list(sweeper.found.results.values())) if choices.keep_inputs else ()
        blobs = [own.blobs.get(name) for name in dict.fromkeys(names)]
    return sweeper.found, blobs, {path.name: path.read_bytes() for path in (lab.scratch / "saved").glob("*")}


def _enter(part: Part) -> None:
    try:
        os.chdir(part.folder)
        same = _checksum(part.subject) == part.checksum
    except OSError:
        same = False
    if not same:
        raise PasslabError(f"a node does not have {part.subject.path} in {part.folder}; --ray needs a shared folder")


def _merge(sweeper: Sweeper, part: Findings, blobs: list[bytes], saved: dict[str, bytes]) -> None:
    folder = sweeper.choices.save_to or cache_folder() / "failures"
    for blob in blobs:
        sweeper.lab.blobs.put(blob)
    for name, content in saved.items():
        write_file(folder / name, content)

    def here(result: Result) -> Result:
        before, after = (path and str(folder / Path(path).name) for path in (result.saved_ir, result.saved_output))
        return dataclasses.replace(result, saved_ir=before, saved_output=after)

    sweeper.found.add(dataclasses.replace(part, results={key: here(each) for key, each in part.results.items()}))
