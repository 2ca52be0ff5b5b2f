"""The emulator beside a real Hopper."""

import pytest
from ptx_forms import all_forms
from ptx_forms.hopper import answers_on_gpu, stored
from support import DATA, repro

pytestmark = pytest.mark.gpu


def test_this_gpu_gives_the_stored_answers():
    forms = all_forms()
    answers = zip(forms, answers_on_gpu(forms))
    assert [form.name for form, answer in answers if not form.agrees(answer, stored()[form.name])] == []


@pytest.mark.parametrize("name", ["centred_buckets", "running_gate_rows", "descending_rows", "staged_copy"])
def test_both_give_a_script_the_same_statuses(name):
    real, emulated = (repro(DATA / "lowering" / f"{name}.py", flag, run=True) for flag in ("--verify", "--emulate"))
    assert real.statuses == emulated.statuses
    assert real.rows[0]["ran"] and not emulated.rows[0]["ran"]
