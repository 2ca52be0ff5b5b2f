import re
from xml.etree import ElementTree

from support import IMPORTS, KERNELS, OLD, assert_refused, passlab, repro, write

from passlab.report.explanation import layout_mismatch

ROWS = "#ttg.blocked<{sizePerThread = [1, 2], threadsPerWarp = [8, 4], warpsPerCTA = [2, 1], order = [1, 0]}>"
COLUMNS = ROWS.replace("[2, 1]", "[1, 2]")


def test_show_names_each_holder(tmp_path):
    ran = passlab("layout", "show", f"tensor<16x8xf32, {ROWS}>", "--svg", tmp_path / "a.svg")
    assert ran.out.splitlines()[-1].split()[-2:] == ["T63:0", "T63:1"]
    titles = [each.text for each in ElementTree.parse(tmp_path / "a.svg").iter("{http://www.w3.org/2000/svg}title")]
    assert len(titles) == 128 and titles[-1] == "[15, 7]: warp 1, lane 31, register 1"


def test_convert(tmp_path):
    ran = passlab("layout", "convert", ROWS, COLUMNS, "--shape", "16x16", "--json", "-", "--html", tmp_path / "a.html")
    assert (ran.json["cost"], ran.json["store"]["ways"]) == ("shared memory", 1)
    page = (tmp_path / "a.html").read_text()
    assert page.count('"caption"') == 3 and "src=" not in page and "href=" not in page


def test_a_script_is_listed_by_line_and_cells_are_compared(tmp_path):
    script = tmp_path / "a<b>&.py"
    script.write_text((KERNELS / "right_operand_chain.py").read_text())
    ran = passlab(
        "layout", "show", script, "--warps", "4,8", "--arch", "sm_90", "--triton", OLD, "--html", tmp_path / "a.html"
    )
    listed, difference = ran.out.split("What differs")
    assert ":11: product = " in listed and "fits stmatrix" in listed
    assert "- local_alloc 64x64xbf16: mma v3(4x1" in difference and "+ local_alloc 64x64xbf16: mma v3(8x1" in difference
    assert "<b>" not in (tmp_path / "a.html").read_text()


PRODUCT = """
    @triton.jit
    def product(a, out, K: tl.constexpr):
        i, k = tl.arange(0, 128), tl.arange(0, K)
        left, right = tl.load(a + i[:, None] * K + k[None, :]), tl.load(a + k[:, None] * 128 + i[None, :])
        tl.store(out + i[:, None] * 128 + i[None, :], tl.dot(left, right))

    for depth in (32, 64):
        product[(1,)](torch.zeros(8192).cuda().half(), torch.zeros(128, 128).cuda(), depth)
"""


def test_tensor_memory_is_not_shared_memory_and_launches_are_told_apart(tmp_path):
    out = passlab("layout", "show", write(tmp_path, PRODUCT, IMPORTS), "--arch", "sm_100").out
    assert "tc_gen5_mma" in out and "4 shared-memory accesses" in out and "tensor_memory_encoding" not in out
    assert re.search(r"between \(-\) .*\(K=32\) and \(\+\) .*\(K=64\)", out)
    assert max(map(len, out.splitlines())) <= 140


def test_amds_layouts_are_listed_and_no_bank_conflict_is_claimed(tmp_path):
    out = passlab("layout", "show", write(tmp_path, PRODUCT, IMPORTS), "--arch", "mi300x").out
    assert "mfma" in out and "bank conflicts not counted" in out and "no bank conflicts" not in out


def test_bad_input():
    assert_refused(passlab("layout", "show", ROWS), "--shape")
    assert_refused(passlab("layout", "show", ROWS, "--shape", "16x12"), "power of two")
    assert_refused(passlab("layout", "show", ROWS, "--shape", "16"), "rank")
    assert_refused(passlab("layout", "convert", ROWS, "--shape", "16x16"), "two to convert")


def test_a_mismatch_is_explained_in_words():
    (row,) = repro(KERNELS / "persistent_softmax.py", "--triton", OLD).rows
    assert "mask" in row["explanation"] and "blocked(4 a thread" in row["explanation"]
    assert "element 1 is in thread 1 of one and 0 of the other" in layout_mismatch(row["message"])
