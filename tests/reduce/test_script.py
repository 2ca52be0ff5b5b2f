"""What is written around a reduced kernel."""

import ast
import math

import pytest

from passlab.model.difference import WrongElements
from passlab.model.launch import Call, Launch, Parameter, Tensor
from passlab.model.program import Program
from passlab.reduce import check, script

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("name", ["num_stages", "num_warps", "num_ctas", "debug", "grid"])
def test_a_parameter_with_the_name_of_an_option_keeps_its_own_value(name):
    kernel = f"def kernel({name}: tl.constexpr):\n    tl.range(4, {name}={name})"
    program = Program((), (kernel,), {name: "2"}, {"num_warps": "8", "num_stages": "3"})
    launch = Launch("", "", "kernel", None, (Parameter(name, "constexpr", constant="2"),))
    text = script.render(script.with_arguments(program, launch))
    keywords = [(each.arg, each.value.value) for each in ast.parse(text).body[-1].value.keywords]
    assert keywords == [(name.upper(), 2), ("num_warps", 8), ("num_stages", 3)]
    assert f"tl.range(4, {name}={name.upper()})" in text


@pytest.mark.parametrize(
    ("dtype", "expected", "found", "exact"),
    [
        ("float32", 4.0, -math.inf, True),
        ("float32", 0.5, math.nan, False),
        ("float32", math.nan, 0.0, True),
        ("float32", -math.inf, 1.0, False),
        ("bfloat16", 0.25, 0.375, False),
        ("int64", float(10**12), float(10**12 + 1), True),
        ("bool", 1.0, 0.0, True),
    ],
)
def test_the_check_tells_the_right_value_from_the_wrong_one(dtype, expected, found, exact):
    import torch

    call = Call((1,), {"pair.1": Tensor(dtype, (2,), (1,), 0, 0)}, ())
    lines = check.check_lines(WrongElements("pair.1", (1,), found, expected), call, exact).format(pair="outputs")

    def run(value):
        tensor = torch.tensor([0, value], dtype=torch.float64).to(getattr(torch, dtype))
        exec(lines, {"torch": torch, "outputs": (None, tensor)})

    assert "outputs[1][1] must be" in lines and check.checks_result(lines)
    run(expected)
    with pytest.raises(AssertionError):
        run(found)
