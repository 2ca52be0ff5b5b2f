import dataclasses

import pytest
from support import IMPORTS, NEW, write

from passlab.model.target import SM_90
from passlab.session.references import References
from passlab.session.script import ScriptFile
from passlab.session.session import open_session
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import Toolchain


@pytest.fixture(scope="module")
def references_of(tmp_path_factory):
    """Runs a script, and gives the reference evaluation of each kernel's calls, by the kernel's name."""
    with Lab() as lab:

        def evaluate(body, release=NEW):
            script, found = write(tmp_path_factory.mktemp("script"), body, IMPORTS), {}
            with open_session(lab, lab.host(Toolchain(release)), ScriptFile(str(script)), SM_90, fill=True) as session:
                for launch in session.capture.launches:
                    assert not launch.refusal, launch.refusal
                    job = session.job(session.cell(launch))
                    job = dataclasses.replace(job, keep=("frontend",), generic=True, last_step=0)
                    ir = session.compile(job).made["frontend"]
                    calls = [References.of(lab).reference(ir, launch, call) for call in launch.calls]
                    found.setdefault(launch.kernel, []).extend(calls)
            return found

        yield evaluate
