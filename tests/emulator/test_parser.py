import pytest

from passlab.model.launch import Location
from passlab.ptx.parser import MalformedPtx, parse
from passlab.ptx.syntax import Address, FloatBits, Negated

pytestmark = pytest.mark.quick


def body_of(text):
    return parse(f'.version 8.0\n.entry k() {{\n{text}\n}}\n.file 1 "/work" "a b.py"\n').functions["k"]


def test_operands():
    (each,) = body_of("@!%p1 st.global.v2.f32 [ %rd1 + -8 ], { 0f3F800000, %f2 }; // st.shared;").instructions
    assert (each.name, each.guard, each.line) == ("st.global.v2.f32", Negated("%p1"), 3)
    assert each.operands == (Address("%rd1", -8), (FloatBits(0x3F800000, 4), "%f2"))


def test_an_inner_scope_has_names_of_its_own():
    twice = "{ .reg .pred p; again: @p bra again; }" * 2
    function = body_of(twice)
    first, second = function.instructions
    assert first.guard != second.guard
    assert [function.labels[each.operands[0]] for each in (first, second)] == [0, 1]


def test_inline_assembly_keeps_the_line_of_its_op():
    function = body_of(".loc 1 7 0\n// begin inline asm\nnop;\n.loc 1 8 0\nnop;\n// end inline asm")
    assert {each.location for each in function.instructions} == {Location("/work/a b.py", 7)}


@pytest.mark.parametrize("text", [".entry k() { add.u32 %r1, %r2, 1;", "#include <x>", "add.u32 %r1, %r2, 1;"])
def test_what_is_no_module_is_refused(text):
    with pytest.raises(MalformedPtx, match="cannot read line"):
        parse(text)
