"""Captures the kernels that mutants are made from: passlab's own, and the user's."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path

from passlab.model import known_bugs
from passlab.model.campaign import Original, Plan
from passlab.model.cell import Release
from passlab.model.codec import digest
from passlab.model.errors import PasslabError
from passlab.model.launch import Launch
from passlab.model.program import Program
from passlab.model.seed import MUTANT
from passlab.model.target import Target
from passlab.reduce import script
from passlab.session.load import load
from passlab.session.programs import bare_program, open_text
from passlab.session.script import GeneratedScript
from passlab.session.session import Session, Subject, open_session
from passlab.toolchain.farm import Farm
from passlab.toolchain.lab import Lab
from passlab.toolchain.progress import Progress
from passlab.toolchain.releases import toolchain_for

_MOST_KERNELS = 32  # From one script.
_LARGEST_TILE = 1 << 15  # Larger ones take seconds to compile.
_MOST_BYTES, _MOST_PROGRAMS = 1 << 20, 64  # A larger call gets stand-ins for its arguments.


def shipped() -> list[str]:
    """A wheel carries `kernels/` inside the package."""
    package = Path(__file__).parents[2]
    folder = package / "kernels" if (package / "kernels").is_dir() else package.parent / "kernels"
    return sorted(map(str, folder.glob("*.py")))


def gather(plan: Plan, farm: Farm, progress: Progress) -> list[Original]:
    if plan.scripts is None or MUTANT not in plan.families:
        return []
    targets = [(release, arch) for release in plan.releases for arch in plan.archs]
    sources: list[str | int] = [*plan.scripts, *range(len(shipped()))]
    jobs = [(source, *target) for source in sources for target in targets]
    corpus: dict[str, Original] = {}
    for done, found in enumerate(farm.map(_originals_of, jobs), 1):
        corpus |= {each.name: each for each in found if each.name not in corpus}
        progress.say(f"capturing the corpus: {done} of {len(jobs)}")
        source = jobs[done - 1][0]
        if (
            done % len(targets) == 0
            and source in plan.scripts
            and all(each.origin != source for each in corpus.values())
        ):
            raise PasslabError(f"--corpus: {source} launches no kernel that can be mutated; try `passlab repro` on it")
    return list(corpus.values())


def _originals_of(lab: Lab, job: tuple[str | int, Release, Target]) -> list[Original]:
    """A shipped script comes as its position, since the package may lie elsewhere on a node."""
    source, release, arch = job
    if isinstance(source, str):
        return originals(lab, load(source), release, arch)
    name = f"kernels/{Path(shipped()[source]).name}"
    if any(each.script == name and each.bug.lives_in(release.version) for each in known_bugs.shipped()):
        return []  # Nearly all its mutants would show that bug again.
    found = originals(lab, GeneratedScript(shipped()[source]), release, arch)
    return [dataclasses.replace(each, origin=name) for each in found]


def originals(lab: Lab, subject: Subject, release: Release, arch: Target) -> list[Original]:
    with open_session(lab, lab.host(toolchain_for(release)), subject, arch) as session:
        launches = {each.kernel: each for each in reversed(session.capture.launches) if not each.refusal}
        programs = [program for each in list(launches.values())[:_MOST_KERNELS] for program in _usable(session, each)]
    return [
        Original(digest(release, arch, script.render(each))[:8], subject.path, release, arch, each) for each in programs
    ]


def _usable(session: Session, launch: Launch) -> Iterator[Program]:
    try:
        program = _standing_alone(session, launch)
        with open_text(session.lab, session.host, session.arch, script.render(program)) as alone:
            for each in (each for each in alone.capture.launches if not each.refusal):
                facts = alone.compile(alone.job(alone.cell(each), facts=True, last_step=0)).facts
                sizes = [math.prod(fact.shape or ()) for fact in facts.values()]
                if sizes and max(sizes) <= _LARGEST_TILE and "gluon" not in program.definitions[-1]:
                    yield dataclasses.replace(program, facts=facts)
    except PasslabError:  # It cannot be written out as a script of its own.
        return


def _standing_alone(session: Session, launch: Launch) -> Program:
    program = bare_program(session, session.cell(launch))
    for call in launch.calls[:1]:
        if sum(each.size for each in call.buffers) <= _MOST_BYTES and math.prod(call.grid) <= _MOST_PROGRAMS:
            return script.with_data(program, launch, call, None)
    return script.with_arguments(program, launch)
