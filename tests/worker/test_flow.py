"""Whether a value that the script reads can reach a launch. Running the script with other values is the oracle."""

import contextlib
import random
import sys
import textwrap

import pytest

from passlab.worker.capture import flow

pytestmark = pytest.mark.quick
CONTAINED = [
    "assert read() == 1",
    "print(f'{read():.3f}'); launch(1)",
    "error = abs(read() - 1); assert error < 9, error; launch(2)",
    "if read() > 1:\n    print('match')\nelse:\n    print('differ')\nlaunch(1)",
    "if read() > 9:\n    raise ValueError('wrong')\nlaunch(1)",
    "def time():\n    ms = read()\n    rate = lambda ms: 3 / (ms + 1)\n    return rate(ms)\nprint(time()); launch(1)",
    "def show(name, value):\n    print(name, value)\nshow('a', read()); launch(1)",
    "times = []\nfor n in (1, 2):\n    launch(n)\n    times.append(read())\nprint(max(times))",
    "def check():\n    n = read()\n    assert n < 9\nn = 3\ncheck(); launch(n)",
    "def test():\n    launch(1)\n    assert read()\ntry:\n    test()\nexcept AssertionError:\n    print('failed')",
    "n = 3; launch(n); n = read(); print(n)",
]
ESCAPING = [
    "launch(read())",
    "print(launch(read()))",
    "n = read(); m = [n + 1]; launch(m[0])",
    "if read():\n    launch(1)",
    "for _ in range(read()):\n    launch(1)",
    "[launch(1) for _ in range(read())]",
    "read() and launch(1)",
    "n = 1\nif read():\n    n = 2\nlaunch(n)",
    "def size():\n    return read()\nlaunch(size())",
    "def run():\n    if read():\n        return\n    launch(1)\nrun()",
    "def run(n):\n    launch(n)\nrun(n=read())",
    "def run():\n    launch(n)\nn = read(); run()",
    "def keep():\n    global n\n    n = read()\nkeep(); launch(n)",
    "n = 0\nfor _ in (1, 2):\n    launch(n)\n    n = read()",
    "for _ in (1, 2):\n    if read():\n        break\n    launch(1)",
    "def fill(sizes):\n    sizes.append(read())\nown = []; fill(own); launch(own[0])",
    "sizes = []; alias = sizes; sizes.append(read()); launch(alias[0])",
    "class Box: pass\nbox = Box(); box.n = read(); launch(box.n)",
    "def print(n):\n    launch(n)\nprint(read())",
    "try:\n    assert read()\nexcept AssertionError:\n    launch(1)",
    "try:\n    if read():\n        raise KeyError\n    launch(1)\nexcept KeyError:\n    pass",
    "def test():\n    if read():\n        raise KeyError\n    launch(1)\ntry:\n    test()\nexcept KeyError:\n    pass",
    "def test(n):\n    assert n\ntry:\n    test(read())\nexcept AssertionError:\n    launch(1)",
    "def sizes():\n    yield read()\nlaunch(next(sizes()))",
    "def choose(*values):\n    return values[1]\nlaunch(choose(0, read()))",
    "(launch if read() else print)(1)",
    "launch(min((1, 2), key=lambda n: n * read() - n / 2))",
]


def run(path, value):
    """The launches, whether the script ended, and whether the value was said to escape."""
    launches, flows = [], []

    def read():
        flows.append(flow.follow(sys._getframe(1)))
        return value

    ended = False
    with contextlib.suppress(AssertionError, ValueError):  # A `try` here would be taken for the script's.
        exec(compile(path.read_text(), str(path), "exec"), {"read": read, "launch": launches.append})
        ended = True
    return launches, ended, any(each.escapes for each in flows)


@pytest.mark.parametrize("script", CONTAINED + ESCAPING)
def test_chosen_scripts(tmp_path, script):
    path = tmp_path / "script.py"
    path.write_text(script)
    (with_zero, _, escapes), (with_one, _, _) = run(path, 0), run(path, 1)
    assert (with_zero != with_one) == (script in ESCAPING)
    assert escapes == (script in ESCAPING)


def generated(dice):
    def value(depth=0):
        name, inner = dice.choice("abc"), lambda: value(depth + 1)
        simple = [lambda: name, lambda: name, lambda: "2", lambda: "kept[-1]"]
        compound = [
            lambda: f"({inner()} + {inner()}) % 3",
            lambda: f"({inner()} if {inner()} else {inner()})",
            lambda: f"max({inner()}, 1)",
            lambda: f"second({inner()}, {inner()})",
            lambda: f"sum([i for i in range({inner()})])",
        ]
        return dice.choice(simple + compound * (depth < 2))()

    def block(depth, in_function):
        return "\n".join(statement(depth, in_function) for _ in range(dice.randint(1, 2)))

    def statement(depth, in_function):
        def nested(head):
            return f"{head}:\n{textwrap.indent(block(depth + 1, in_function), '    ')}"

        kinds = [
            lambda: f"{dice.choice('abc')} = {value()}",
            lambda: f"{dice.choice('abc')} = read()",
            lambda: f"print({value()})",
            lambda: f"assert {value()} < 9",
            lambda: f"kept.append({value()})",
            lambda: f"launch({dice.choice(['1', value()])})",
            lambda: f"return {value()}" if in_function else f"{dice.choice('abc')} = helper({value()})",
        ]
        deeper = [lambda: nested(f"if {value()}"), lambda: nested(f"for _ in range({value()})")]
        return dice.choice(kinds + deeper * (depth < 2))()

    helper = textwrap.indent(f"b = c = 1\n{block(0, True)}\n{block(0, True)}\nreturn {value()}", "    ")
    start = "a = b = c = 1\nkept = [1]\ndef second(x, y):\n    return y\n"
    return f"{start}def helper(a):\n{helper}\n{block(0, False)}\n{block(0, False)}\nlaunch(0)\n"


def test_a_value_that_changes_a_launch_is_never_said_to_be_contained(tmp_path):
    outcomes = set()
    for seed in range(400):
        path = tmp_path / f"script{seed}.py"
        path.write_text(generated(random.Random(seed)))
        (launches, _, escapes), *others = (run(path, value) for value in (0, 1, 2))
        matters = any(ended and theirs != launches for theirs, ended, _ in others)
        assert escapes or not matters, path.read_text()
        outcomes.add((escapes, matters))
    assert outcomes >= {(False, False), (True, True)}
