"""What a wrong pass might do to AMD's and Blackwell's ops must not be taken for right."""

import dataclasses
import re

import pytest
from support import DATA, NEW

from passlab.model.cards import parse_arch
from passlab.reference.numbers import Undecidable
from passlab.session.references import References
from passlab.session.script import ScriptFile
from passlab.session.session import open_session
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import Toolchain

pytestmark = pytest.mark.xdist_group("wrong passes")


def swapped(op, first, second):
    def change(match):
        operands = match[2].split(", ")
        operands[first], operands[second] = operands[second], operands[first]
        return f"{match[1]}({', '.join(operands)})"

    return lambda ir: re.sub(rf'("{op}")\(([^)]*)\)', change, ir)


def without(op):
    return lambda ir: re.sub(rf'(?m)^ *"{op}"\(.*\n', "", ir)


CASES = {
    ("gfx950", "matmul"): [
        lambda ir: re.sub(r'("amdg.buffer_load_to_local"\(%\w+, )%\w+', r"\1%arg0", ir),
        without("amdg.buffer_store"),
    ],
    ("sm_100", "scaled"): [swapped("ttng.tc_gen5_mma_scaled", 3, 4), without("ttng.tc_gen5_mma_scaled")],
    ("sm_100", "persistent"): [
        without("ttng.wait_barrier"),
        without("ttng.arrive_barrier"),
        without("ttng.tc_gen5_mma"),
    ],
}


@pytest.mark.parametrize(("arch", "product"), CASES)
def test_a_changed_ttgir_is_not_right(arch, product):
    script = ScriptFile(str(DATA / "targets/products.py"), (product,))
    with Lab() as lab, open_session(lab, lab.host(Toolchain(NEW)), script, parse_arch(arch), fill=True) as session:
        launch, references = session.capture.launches[0], References.of(lab)
        job = session.job(session.cell(launch))
        job = dataclasses.replace(job, keep=("frontend", "ttgir"), generic=True, last_stage="ttgir")
        made = session.compile(job).made
        reference, ttgir = (
            references.reference(made["frontend"], launch, launch.calls[0]),
            lab.blobs.text(made["ttgir"]),
        )

        def is_right(ir):
            try:
                return references.compare_ir(reference, lab.blobs.put(ir)).right
            except Undecidable:
                return False

        assert is_right(ttgir)
        changed = [change(ttgir) for change in CASES[arch, product]]
        assert ttgir not in changed and [is_right(each) for each in changed] == [False] * len(changed)
