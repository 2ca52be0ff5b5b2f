import ast
import json
import re
import signal
import subprocess
import sys
import time

import pytest
from support import IMPORTS, KERNELS, NEW, OLD, PASSLAB, ROOT, assert_refused, passlab, repro, write

from passlab.reduce.script import count_statements
from passlab.report import bug_list, known
from passlab.report.markdown import block, code

CHAIN = KERNELS / "right_operand_chain.py"


def failure(path, release):
    (row,) = repro(path, "--triton", release).rows
    return row["status"], row["pass"], row["message"][:40]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "release"),
    [("chunked_linear_attention", OLD), ("ticket_counter", OLD), ("paged_attention_descriptors", "3.6.0")],
)
def test_script_and_ir_shrink_and_fail_the_same_way(name, release, tmp_path):
    script = KERNELS / f"{name}.py"
    assert passlab("reduce", script, "--triton", release, "--arch", "sm_90", "-o", tmp_path).status == 0
    (kernel,) = [
        node for node in ast.parse((tmp_path / "repro.py").read_text()).body if isinstance(node, ast.FunctionDef)
    ]
    assert count_statements([ast.unparse(kernel)]) <= 12
    assert len(re.findall(r"^    +(?![ }^])", (tmp_path / "repro.mlir").read_text(), re.M)) <= 25
    assert (
        failure(tmp_path / "repro.py", release) == failure(tmp_path / "repro.mlir", release) == failure(script, release)
    )


@pytest.mark.slow
def test_a_library_kernel_becomes_a_standalone_report(tmp_path):
    library = '''
        from triton.language import dot as product_of
        SIDE = tl.constexpr(64)

        @triton.jit
        def tile(pointer, offsets, SCALE: tl.constexpr = 1):
            """``` <script>alert(1)</script> secret"""
            value = tl.load(pointer + offsets)
            if SCALE != 1:
                value = value * SCALE
            return value

        @triton.autotune([triton.Config({}, num_warps=w) for w in (4, 8)], key=[])
        @triton.jit
        def chain(x, out, NOTE: tl.constexpr):
            i = tl.arange(0, SIDE)
            at = i[:, None] * SIDE + i[None, :]
            inner = product_of(tile(x, at), tile(x, at)).to(tl.bfloat16)
            tl.store(out + at, product_of(tile(x, at), inner))

        def op(x):
            chain[(1,)](x, torch.empty_like(x), "/home/secret")
    '''
    write(tmp_path, library, IMPORTS, "secret_library.py")
    script = write(tmp_path, "import secret_library\nsecret_library.op(torch.ones(64, 64).cuda().bfloat16())", IMPORTS)
    out = tmp_path / "out"
    ran = passlab("report", script, "--triton", f"{OLD},3.3.1", "--arch", "sm_90", "-o", out)
    folders = sorted(path.parent for path in out.rglob("issue.md"))
    assert ran.status == 0 and len(folders) == 2
    issue, source = (folders[0] / "issue.md").read_text(), (folders[0] / "repro.py").read_text()
    assert source in issue and source.count("def ") == 1 and "num_warps=8" in source
    assert "secret" not in issue and "/tmp" not in issue and "autotune" not in source
    assert "Fixed in 3.4.0: upgrade" in issue.splitlines()[0] and "issues/5265" in issue
    for claim in (
        "### Describe the bug",
        "### Environment details",
        "reshapeOuts",
        "`num_warps=4`",
        "| 3.2.0 | **fails**",
    ):
        assert claim in issue


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the report has rows for Triton 3.0 and 3.1")
@pytest.mark.slow
def test_the_whole_report_is_the_one_in_the_manual(tmp_path):
    def portable(report):
        report = re.sub(r"^- (Python|PyTorch|System|Made with): .*", r"- \1", report, flags=re.M)
        return re.sub(r"^python[\d.]*: ", "python: ", report, flags=re.M)

    assert passlab("report", CHAIN, "--triton", OLD, "--arch", "sm_90", "-o", tmp_path).status == 0
    golden = ROOT / "docs" / "example-report.md"
    assert portable((tmp_path / "issue.md").read_text()) == portable(golden.read_text())


def test_ir_with_flags_is_reduced_and_kept_as_a_lit_case(tmp_path):
    (row,) = repro(KERNELS / "last_frame_peak.py", "--triton", "3.6.0").rows
    suite = tmp_path / "suite"
    suite.mkdir()
    (suite / "lit.cfg.py").write_text((ROOT / "ir_cases" / "lit.cfg.py").read_text())
    flags = (f"--{row['pass']}", "--triton", "3.6.0", "--add-case", suite, "-o", tmp_path / "out")
    assert passlab("reduce", row["ir"], *flags).status == 0
    assert not (tmp_path / "out" / "repro.py").exists()
    (case,) = suite.glob("*/*.mlir")
    assert re.search(r"BUG: 3\.\d-3\.8 tritongpu-optimize-thread-locality", case.read_text())
    for release, outcome in (("3.6.0", "XFAIL"), (NEW, "PASS"), (OLD, "UNSUPPORTED")):
        lit = [sys.executable, "-c", "from lit.main import main; main()", "-a", suite, f"-Dtriton={release}"]
        assert f"\n{outcome}: " in subprocess.run(lit, capture_output=True, text=True).stdout


def test_ctrl_c_leaves_the_best_case_so_far(tmp_path):
    cell = ("--triton", OLD, "--arch", "sm_90")
    process = subprocess.Popen([*PASSLAB, "reduce", KERNELS / "chunked_linear_attention.py", *cell, "-o", tmp_path])
    while not (tmp_path / "repro.py").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0 and failure(tmp_path / "repro.py", OLD)[1] == "convert-triton-gpu-to-llvm"


def test_the_users_files_and_passing_scripts_are_refused(tmp_path):
    assert_refused(passlab("reduce", CHAIN, "--arch", "sm_90", "-o", tmp_path), "nothing to reduce")
    (tmp_path / "repro.py").write_text("mine")
    assert_refused(passlab("report", CHAIN, "--triton", OLD, "-o", tmp_path), "not written by passlab")
    assert (tmp_path / "repro.py").read_text() == "mine"


def test_bisect_statuses(tmp_path):
    """On the kernel's TTIR, which spares each run the import of torch."""
    bad, ttir = tmp_path / "bad.json", tmp_path / "chain.ttir"
    ttir.write_text(passlab("emit", CHAIN, "--stage", "ttir", "--triton", OLD, "--arch", "sm_90").out)
    case = (ttir, "--warps", "8", "--triton")
    bad.write_text(json.dumps(repro(*case, OLD).json))
    statuses = [repro(*case, each, "--bisect", bad).status for each in (OLD, "3.3.1", NEW, "/bin/false")]
    assert statuses == [1, 125, 0, 125]
    assert repro(CHAIN, "--bisect", bad, "--no-such-flag").status == 130


def test_the_shipped_index_is_current():
    assert known.shipped() == known.collect(ROOT), "run scripts/index_bugs.py"
    assert (ROOT / "docs" / "bugs.md").read_text() == bug_list.page(ROOT), "run scripts/index_bugs.py"


def test_users_text_stays_text_in_markdown():
    assert block("a\n```\n<b>") == "````\na\n```\n<b>\n````"
    assert code("`x` <i>") == "`` `x` <i> ``"
    assert block("line\n" * 9000, room=100).startswith("<details>") and len(block("line\n" * 9000, room=100)) < 300


SOFTMAX = """
    @triton.jit
    def row_softmax(logits, out, N: tl.constexpr):
        i = tl.arange(0, N)
        tile = i[:, None] * N + i[None, :]
        tl.store(out + tile, tl.softmax(tl.load(logits + tile), dim=1))

    logits, out = torch.randn(4, 4), torch.empty(4, 4, device="cuda")
    row_softmax[(1,)](logits.cuda(), out, N=4)
    torch.testing.assert_close(out.cpu(), logits.softmax(1), rtol=1e-3, atol=1e-3)
"""


@pytest.mark.slow
def test_front_ends_that_disagree_are_reduced_side_by_side(tmp_path):
    case = (write(tmp_path, SOFTMAX, IMPORTS), "--verify", "--triton", f"3.8.0,{NEW}", "--arch", "sm_90")
    assert passlab("reduce", *case, "--minutes", "0.05", "-o", tmp_path / "out").status == 0
    assert f"# With Triton {NEW}, out[" in (tmp_path / "out" / "repro.py").read_text()
    (remedy,) = passlab("fix", *case, "--json", "-").json["fixes"]
    assert [way["line"] for way in remedy["ways"]] == [f"pip install triton=={NEW}"]
