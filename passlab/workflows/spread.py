"""`passlab repro --ray`: a sweep cut into parts, each of which a node captures and compiles for itself."""

from __future__ import annotations

import dataclasses
import hashlib
import math
import os
from dataclasses import dataclass
from pathlib import Path

from passlab.judge.culprit import save_file
from passlab.judge.options import JudgeOptions
from passlab.judge.sweep import Share, Sweeper, SweepSoFar
from passlab.model.bundle import blob_names
from passlab.model.errors import Error, PasslabError
from passlab.model.outcome import Result
from passlab.model.transcript import Compiled, Entry
from passlab.session.axes import Axes
from passlab.session.session import Subject
from passlab.toolchain.farm import Farm
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import Toolchain, installed_version, resolve

_MOST_SHARES = 16  # Of one release and architecture. Each runs the script again.


@dataclass(frozen=True)
class Part:
    subject: Subject
    axes: Axes  # With one toolchain and one architecture.
    options: JudgeOptions
    share: Share
    folder: str
    checksum: str


@dataclass(frozen=True)
class PartDone:
    so_far: SweepSoFar
    blobs: list[bytes]  # Those of its results.
    saved: dict[str, bytes]  # The IR that it saved, by the name of the file.
    entries: list[Entry]
    error: Error | None


def _checksum(subject: Subject) -> str:
    path = Path(subject.path.partition("::")[0])
    return hashlib.sha256(path.read_bytes()).hexdigest() if subject.has_source and path.is_file() else ""


def climb_on(farm: Farm, sweeper: Sweeper) -> None:
    """Nodes compile and verify. If this machine has a GPU, they send back all that it needs to run the binaries."""
    subject, axes, progress = sweeper.subject, sweeper.axes, sweeper.lab.progress
    pairs = [(toolchain, arch) for toolchain in axes.toolchains for arch in sweeper.archs]
    shares = min(math.ceil(farm.width / len(pairs)), _MOST_SHARES)
    options = dataclasses.replace(sweeper.options, for_bundle=sweeper.options.for_bundle or bool(sweeper.runner))
    parts: list[Part] = []
    for toolchain, arch in pairs:
        named = Toolchain(installed_version()) if toolchain == Toolchain() else toolchain  # A node may have another.
        one = dataclasses.replace(axes, toolchains=(named,), archs=(arch,))
        here = os.getcwd(), _checksum(subject)
        parts += [Part(subject, one, options, Share(number, shares), *here) for number in range(shares)]
    progress.count(planned=len(parts))
    progress.say("compiling on the cluster")
    for done in farm.map(sweep_part, parts):
        _merge(sweeper, done)
        progress.count(done=1)


def sweep_part(lab: Lab, part: Part) -> PartDone:
    """The job."""
    if part.subject.has_source:
        _enter(part)
    toolchains = tuple(resolve([each.version])[0] if each.version else each for each in part.axes.toolchains)
    axes = dataclasses.replace(part.axes, toolchains=toolchains)
    options = dataclasses.replace(part.options, save_to=lab.scratch / "saved")
    entries, failure = list[Entry](), None
    # The script must start in the user's folder, and a lab's workers keep the one that they started in.
    with Lab(lab.limits, transcript=entries.append if lab.transcript else None) as own:
        sweeper = Sweeper(own, part.subject, axes, options, runner=None)
        try:
            sweeper.climb(part.share)
        except Error as error:  # It goes back beside the transcript, which may explain it.
            failure = error
        names = blob_names(list(sweeper.so_far.results.values())) if options.for_bundle else ()
        blobs = [own.blobs.get(name) for name in dict.fromkeys(names)]
    saved = {path.name: path.read_bytes() for path in options.saved_folder.glob("*")}
    return PartDone(sweeper.so_far, blobs, saved, entries, failure)


def _enter(part: Part) -> None:
    try:
        os.chdir(part.folder)
        same = _checksum(part.subject) == part.checksum
    except OSError:
        same = False
    if not same:
        raise PasslabError(f"a node does not have {part.subject.path} in {part.folder}; --ray needs a shared folder")


def _merge(sweeper: Sweeper, done: PartDone) -> None:
    folder, transcript = sweeper.options.saved_folder, sweeper.lab.transcript
    for blob in done.blobs:
        sweeper.lab.blobs.put(blob)
    saved = {name: save_file(folder, name, content) for name, content in done.saved.items()}

    def here(result: Result) -> Result:
        before, after = (path and saved[Path(path).name] for path in (result.saved_ir, result.saved_output))
        return dataclasses.replace(result, saved_ir=before, saved_output=after)

    if transcript:
        for entry in done.entries:
            transcript(dataclasses.replace(entry, result=here(entry.result)) if isinstance(entry, Compiled) else entry)
    if done.error:
        raise done.error
    results = {key: here(result) for key, result in done.so_far.results.items()}
    sweeper.so_far.add(dataclasses.replace(done.so_far, results=results))
