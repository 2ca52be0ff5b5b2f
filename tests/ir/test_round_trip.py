"""The parser and printer, on what real releases print."""

import contextlib
import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import KERNELS, THOROUGH

from passlab.ir.parser import parse
from passlab.ir.printer import to_text
from passlab.ir.scan import MalformedIr
from passlab.ir.text import without_locations
from passlab.model.jobs import CompileJob
from passlab.model.target import SM_90
from passlab.session.script import ScriptFile
from passlab.session.session import Variant, open_session
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import ALL, resolve

QUICK = ("persistent_softmax", "ticket_counter", "paged_attention_descriptors")
SCRIPTS = [
    path for path in sorted(KERNELS.glob("*.py")) if "wide_row" not in path.stem and (THOROUGH or path.stem in QUICK)
]
SAMPLE = """#b = #ttg.blocked<{order = [0]}>
#l = loc("caf\\C3\\A9 (1).py":3:4)
"builtin.module"() ({
  "tt.func"() <{function_type = (i32) -> (), sym_name = "a \\"b\\" }"}> ({
  ^bb0(%n: i32 loc(#l)):
    "cf.br"()[^bb2] : () -> ()
  ^bb1:  // pred: ^bb2
    "use"(%pair#1) {unit, "a-b" = dense<[1, 2]> : tensor<2xi32, #b>} : (tensor<2xi32, #b>) -> () loc(callsite(#l at #l))
  ^bb2:
    %pair:2 = "make"(%n) ({}, {}) : (i32) -> (i1, tensor<2xi32, #b>)
    "cf.br"()[^bb1] : () -> ()
  }) : () -> ()
}) : () -> ()
"""


def modules(lab, session, cell):
    """The input of the first and last pass of each stage; of every pass, if thorough."""
    job = dataclasses.replace(session.job(cell), last_stage="llir")
    steps = [step for step in attempt(lab, session.server, job).steps if step.name]
    edges = {
        each.index
        for stage in ("ttir", "ttgir", "llir")
        for order in (steps, steps[::-1])
        for each in [s for s in order if s.stage == stage][:1]
    }
    for index in sorted(edges | ({step.index for step in steps[::7]} if THOROUGH else set())):
        found = attempt(lab, session.server, dataclasses.replace(job, input_of=index, last_step=index - 1))
        if found.input:
            yield found.input


@pytest.mark.parametrize(
    "version",
    [
        each if each in ("3.0.0", "3.2.0", "3.6.0", ALL[-1]) else pytest.param(each, marks=pytest.mark.slow)
        for each in ALL
    ],
)
def test_triton_reads_back_the_same_module(version):
    checked = 0
    with Lab() as lab:
        host = lab.host(resolve([version])[0])

        def printed(blob, generic):
            done = attempt(
                lab, host.process, CompileJob(SM_90, ir=blob, keep=("frontend",), generic=generic, last_step=0)
            )
            return lab.blobs.text(done.made["frontend"]) if not done.cause else None

        for script in SCRIPTS:
            with open_session(lab, host, ScriptFile(str(script)), SM_90) as session:
                cells = [cell for cell in session.cells([Variant()]) if not cell.launch.refusal]
                for blob in (blob for cell in cells[:1] for blob in modules(lab, session, cell)):
                    if (generic := printed(blob, True)) is None:
                        continue  # The release cannot read its own output.
                    ours = to_text(parse(generic))
                    assert to_text(parse(ours)) == ours == to_text(parse(generic).clone())
                    assert printed(lab.blobs.put(ours), True) == generic
                    checked += 1
    assert checked >= 8


def test_forward_references_aliases_and_strings():
    module = parse(SAMPLE)
    use, make = (next(op for op in module.walk() if op.name == name) for name in ("use", "make"))
    assert use.operands == [make.results[1]] and use.operands[0].type == "tensor<2xi32, #ttg.blocked<{order = [0]}>>"
    assert use.has("unit") and use.get("a-b").startswith("dense<[1, 2]>")
    assert (use.location.file, use.location.line) == ("café (1).py", 3)
    assert "loc(" not in without_locations(to_text(module))


@settings(max_examples=1500)
@given(
    st.lists(
        st.tuples(st.integers(0, len(SAMPLE)), st.integers(0, 9), st.text('%^#!"<>(){}[],:= \nlocab01\\-', max_size=4)),
        max_size=3,
    )
)
def test_damaged_text_parses_or_is_refused(damage):
    text = SAMPLE
    for at, length, insert in damage:
        text = text[:at] + insert + text[at + length :]
    with contextlib.suppress(MalformedIr):
        to_text(parse(text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("module {}", "line 1: expected an operation in generic form"),
        ('"a.b"() ({' * 500, "nest deeper"),
        ('"a.b"() {x = ' + "[" * 100_000, "nest deeper"),
        ('#a = [#a]\n"builtin.module"() ({}) {x = #a} : () -> ()', "circular"),
        (
            "#a0 = 1\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60)) + '"a.b"() {x = #a60}',
            "expand to more",
        ),
        (SAMPLE.replace("(%n) ({}", "(%m) ({}"), "never defined"),
        (" " * (65 << 20), "larger than"),
    ],
    ids=range(7),
)
def test_refusals(text, cause):
    with pytest.raises(MalformedIr, match=cause):
        parse(text)
