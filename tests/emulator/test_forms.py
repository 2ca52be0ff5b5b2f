"""Each form of each instruction must give what Hopper gave. `scripts/record_hopper.py` stores its answers."""

import collections

import pytest
from ptx_forms import all_forms
from ptx_forms.hopper import stored

BY_OPCODE = collections.defaultdict(list)
for each in all_forms():
    BY_OPCODE["faults" if each.faults else each.name.replace(".", " ").split()[0]].append(each)


def test_hopper_has_answered_for_each_form():
    assert sorted(stored()) == sorted(form.name for form in all_forms())


@pytest.mark.parametrize("opcode", BY_OPCODE)
def test_the_emulator_gives_hoppers_answer(opcode):
    assert [form.name for form in BY_OPCODE[opcode] if not form.agrees(form.emulated(), stored()[form.name])] == []
