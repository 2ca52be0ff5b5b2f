"""Tests, modules, notebooks and Markdown."""

import json

import pytest
from support import DATA, DOUBLE, KERNELS, NEW, OLD, assert_refused, passlab, repro, write

from passlab.session.load import load

TESTS = """
    import pytest

    @pytest.mark.parametrize("tag", [1, 2])
    def test_doubles(tag):
        x = torch.randn(300, device="cuda")
        assert (launch(x, tag) - 2 * x).abs().max().item() == 0

    class TestMore:
        def test_triples(self):
            x = torch.randn(300, device="cuda")
            assert torch.equal(launch(x, 3), 3 * x)
"""
CRASHING = (KERNELS / "fp8_recode.py").read_text()


def tags(ran):
    return [row["constants"]["TAG"] for row in ran.rows]


def test_a_file_of_tests_a_folder_and_an_id(tmp_path):
    file = write(tmp_path, TESTS, name="test_doubling.py")
    for subject in (file, tmp_path):
        ran = repro(subject)
        assert (tags(ran), ran.json["partial"]) == (["1", "2", "3"], False)
    assert tags(repro(f"{file}::test_doubles[2]")) == ["2"]
    assert tags(repro(file, "--", "-k", "triples")) == ["3"]
    assert not list(tmp_path.glob(".pytest_cache")) and not list(tmp_path.rglob("*pytest*.pyc"))


def test_the_assertions_of_tests_are_checks(tmp_path):
    ran = repro(write(tmp_path, TESTS, name="test_doubling.py"), "--verify", "--strict")
    (note,) = ran.json["notes"]
    assert ran.status == 1 and "test_doubling.py:29 fails on the reference" in note


def test_each_way_in_which_a_test_fails_is_told_and_an_expected_refusal_hides_no_call(tmp_path):
    body = """
        import pytest

        x = torch.randn(300, device="cuda")

        def test_refuses_the_cpu():
            with pytest.raises(ValueError):
                double[(3,)](x.cpu(), x.cpu(), 300)
            double[(3,)](x, x.clone(), 300)

        def test_differs():
            import unittest
            double[(3,)](x, y := x.clone(), 300)
            unittest.TestCase().assertRaises(AssertionError, torch.testing.assert_close, x, y)

        @triton.jit
        def uneven(x):
            tl.store(x + tl.arange(0, 100), 0.0)

        def test_refuses_a_block():
            with pytest.raises(Exception, match="power of 2"):
                uneven[(1,)](x)

        def test_skips(): pytest.skip()

        def test_gives_up(): pytest.xfail()

        def test_does_not_raise():
            with pytest.raises(KeyError): pass

        @pytest.mark.xfail(False, reason="elsewhere")
        def test_fails(): pytest.fail("too slow")
    """
    ran = repro(write(tmp_path, body, name="test_it.py"), "--verify")
    raising, failing = ran.json["notes"]
    assert "DID NOT RAISE" in raising and "too slow" in failing and ran.json["partial"]
    assert [(row["status"], row["verified"]) for row in ran.rows] == [("ok", True), ("rejected", None)]


def test_tests_that_cannot_run_say_why(tmp_path):
    file = write(tmp_path, TESTS, name="test_doubling.py")
    assert_refused(passlab("repro", f"{file}::test_nothing", "--arch", "sm_90"), "no such test")
    broken = write(tmp_path, "import absent_library\ndef test_it(): pass\n", name="test_broken.py")
    assert "absent_library" in passlab("repro", broken, "--arch", "sm_90").err


def test_a_module_imports_from_its_package_and_is_named_in_the_next_steps(tmp_path):
    write(tmp_path, "", CRASHING, "tool/kernels.py")
    write(tmp_path, "import sys\nassert sys.argv[1:] == ['go']\nfrom . import kernels\n", "", "tool/__main__.py")
    ran = passlab("repro", "-m", "tool", "--arch", "sm_90", "--no-run", "--", "go", cwd=tmp_path)
    assert ran.status == 1 and "passlab report -m tool --triton" in ran.out
    shown = passlab("layout", "show", "-m", "tool", "--arch", "sm_90", "--", "go", cwd=tmp_path)
    assert "sm_90" in shown.out, shown.err
    assert_refused(passlab("repro", "-m", "no.such", "--arch", "sm_90"), "No module named 'no'")


def test_a_notebook_runs_without_its_magics(tmp_path):
    write(tmp_path, "TAG = 7\n", "", "beside.py")
    write(tmp_path, "import sys\nLENGTH = int(sys.argv[1])\n", "", "sizes.py")
    sources = [
        "!touch \\\n  shell_ran\npip install torch\n%pip install triton\n%env SIZE=300\n%run sizes.py 1000",
        "%%bash\ntouch shell_ran",
        DOUBLE,
        "%%time\nimport os, beside\nsize = (int(os.environ['SIZE'])\n % LENGTH)\nx = torch.randn(size, device='cuda')",
        "if True:\n    %timeit -n 3 launch(x, beside.TAG)\ndisplay(x.shape)",
    ]
    cells = [{"cell_type": "code", "source": each.splitlines(keepends=True)} for each in sources]
    notebook = tmp_path / "bug.ipynb"
    notebook.write_text(json.dumps({"cells": [{"cell_type": "markdown", "source": "# It's a bug"}, *cells]}))
    ran = repro(notebook, "--verify", cwd=tmp_path)
    assert (tags(ran), ran.rows[0]["verified"]) == (["7"], True) and not (tmp_path / "shell_ran").exists()
    notebook.write_text(json.dumps({"cells": [cells[0], {"cell_type": "code", "source": "x = 1\nx +"}]}))
    assert_refused(passlab("repro", notebook), "code cell 2, line 2")


@pytest.mark.slow
def test_a_saved_issue_keeps_its_line_numbers_and_becomes_a_report(tmp_path):
    indented = "".join(f"   {line}\n" for line in CRASHING.splitlines())
    text = (
        f"### Describe the bug\n\n1. Run:\n   ```Python\n{indented}   ```\n\n"
        "```python\nTraceback (most recent call last):\n"
        "```\n```\nTriton: nightly\n```\n```shell\ntouch shell_ran\n```\n"
    )
    issue = tmp_path / "issue 12.md"
    issue.write_text(text, newline="\r\n")
    row = repro(issue, "--triton", NEW).rows[0]
    assert row["status"] == "compiler_failure" and ".to(" in text.splitlines()[row["location"]["line"] - 1]
    assert passlab("reduce", issue, "--arch", "sm_90", "-o", tmp_path / "out").status == 0
    assert "@triton.jit" in (tmp_path / "out" / "repro.py").read_text()


def test_an_issue_with_a_quoted_line_a_test_or_a_private_module(tmp_path):
    def fenced(*blocks):
        (tmp_path / "issue.md").write_text("".join(f"```{kind}\n{code}\n```\n" for kind, code in blocks))
        return repro(tmp_path / "issue.md", "--triton", OLD).statuses

    launch = "launch(torch.ones(5, device='cuda'))"
    assert fenced(("python", "tl.store(dst + i, v)"), ("python", DOUBLE + launch)) == ["ok"]
    assert fenced(("python", f"{DOUBLE}def test_it():\n    {launch}")) == ["ok"]
    log = (DATA / "inputs" / "crash.log").read_text()
    (tmp_path / "issue.md").write_text(
        f"```python\nimport torch, our_secret\nour_secret.run()\n```\n```text\n{log}\n```"
    )
    assert repro(tmp_path / "issue.md").statuses == ["compiler_failure"]
    (tmp_path / "issue.md").write_text(f"```python\nimport torch\nout = model(x)\n```\n```text\n{log}\n```")
    assert not load(str(tmp_path / "issue.md")).has_source
    (tmp_path / "issue.md").write_text(
        f"```python\n'Its kernel.'\n{DOUBLE}print(triton.__version__)\n```\n```\n{log}\n```"
    )
    assert not load(str(tmp_path / "issue.md")).has_source
    (tmp_path / "issue.md").write_text(f"```python\n{DOUBLE}{launch}\n```\n```\n{log}\n```")
    assert "also holds a reproducer" in repro(tmp_path / "issue.md").json["notes"][0]
    (tmp_path / "issue.md").write_text("```python\nfrom our_library import run\nrun()\n```")
    assert load(str(tmp_path / "issue.md")).has_source
