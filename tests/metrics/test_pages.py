"""The pages in a real browser. They are skipped where there is no Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import KERNELS, OLD, passlab, write

from passlab import layout

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [pytest.mark.skipif(not CHROMIUM, reason="no Chromium"), pytest.mark.xdist_group("pages")]
MARKUP = "</script><img src=x onerror=alert(1)> <!--"
ROWS = "#ttg.blocked<{sizePerThread = [1, 2], threadsPerWarp = [8, 4], warpsPerCTA = [2, 1], order = [1, 0]}>"
SHARED = "#ttg.padded_shared<[32:+4] {order = [1, 0], shape = [32, 16]}>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    page, trouble = browser.new_page(viewport={"width": 1400, "height": 800}), []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda each: trouble.append(each))
    page.on("request", lambda each: each.is_navigation_request() or trouble.append(each))
    yield lambda path: page.goto(path.as_uri()) and page
    assert not trouble and page.locator("img").count() == 0
    page.close()


def chain(folder):
    text = (
        (KERNELS / "right_operand_chain.py")
        .read_text()
        .replace(".to(tl.bfloat16)\n", f".to(tl.bfloat16)  # {MARKUP}\n", 1)
    )
    return write(folder, text, "", name="a<i>&.py")


def test_the_passes_by_pointer_and_by_keyboard(tmp_path, visit):
    assert passlab("passes", chain(tmp_path), "--arch", "sm_90", "--html", tmp_path / "a.html").status == 0
    page = visit(tmp_path / "a.html")
    expect(page.locator("#step")).to_contain_text("front end")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#step")).to_contain_text("1  inline")
    expect(page.locator("#steps .same").first).to_be_hidden()
    page.get_by_label("Unchanged passes").check()
    expect(page.locator("#steps .same").first).to_be_visible()

    page.get_by_role("button", name="tritongpu-accelerate-matmul").click()
    expect(page.locator("#ir .removed", has_text="tt.dot")).to_have_count(2)
    expect(page.locator("#ir .added", has_text="warp_group_dot")).to_have_count(2)
    lines = page.locator("#ir .line").count()
    page.locator("#ir .fold").first.click()
    assert page.locator("#ir .line").count() > lines

    page.locator("#ir .added .type", has_text="xf32, #mma").first.press("Enter")
    page.locator("dialog canvas").press("ArrowRight")
    page.keyboard.press("ArrowDown")
    expect(page.locator("dialog output")).to_contain_text("[1, 0]  warp 0, lane 4, register 0")
    page.keyboard.press("Escape")

    page.locator("#source .line", has_text=MARKUP).click()
    page.get_by_role("button", name="code generator").click()
    expect(page.locator("#ir .linked").first).to_be_in_viewport()
    page.locator("#source").press("End")
    expect(page.locator("#source .linked")).not_to_contain_text(MARKUP)
    page.get_by_role("button", name="tritongpu-accelerate-matmul").click()
    page.locator("#ir .added .number").nth(-1).click()
    expect(page.locator("#source .linked")).to_contain_text("tl.dot")


def test_a_failing_cell_opens_at_its_guilty_pass(tmp_path, visit):
    assert passlab("passes", chain(tmp_path), "--triton", OLD, "--html", tmp_path / "a.html").status == 1
    page = visit(tmp_path / "a.html")
    expect(page.locator("#step")).to_contain_text("convert-triton-gpu-to-llvm")
    expect(page.locator(".failure")).to_contain_text("reshapeOuts")
    expect(page.locator("#source .linked")).to_contain_text(MARKUP)
    given = passlab(
        "emit", chain(tmp_path), "--triton", OLD, "--arch", "sm_90", "--before", "convert-triton-gpu-to-llvm"
    )
    shown = [line.lstrip("0123456789") for line in page.locator("#ir .line").all_text_contents()]
    assert shown == given.out.strip().splitlines()[1:]


def test_the_browser_finds_the_holders_that_the_library_does(tmp_path, visit):
    passlab("layout", "convert", ROWS, SHARED, "--shape", "32x16", "--html", tmp_path / "a.html")
    page, rows, shared = (
        visit(tmp_path / "a.html"),
        layout.parse_encoding(ROWS).to_linear([32, 16]),
        layout.parse_encoding(SHARED),
    )
    expect(page.locator(".legend").first).to_have_text("warp01")
    page.get_by_label("lane").first.check()
    expect(page.locator(".legend").first.locator("span")).to_have_count(32)
    page.locator("canvas").first.press("ArrowRight")
    for step in range(1, 16):
        page.keyboard.press("ArrowRight")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("ArrowDown")
        holder, offset = rows.invert().apply({"dim0": 2 * step, "dim1": step}), shared.padded(33 * step)
        told = ", ".join(f"{name} {holder[name]}" for name in ("warp", "lane", "register"))
        expect(page.locator("output")).to_have_text(
            f"[{2 * step}, {step}] {told} | offset {offset}, bank {offset // 2 % 32}"
        )
    page.locator("canvas").last.hover()
    expect(page.locator("output")).to_contain_text("[15, 7]")


def test_the_layouts_of_a_script_make_a_small_page(tmp_path, visit):
    passlab("layout", "show", KERNELS / "chunked_linear_attention.py", "--warps", "4,8", "--html", tmp_path / "a.html")
    page = visit(tmp_path / "a.html")
    page.locator("section").last.scroll_into_view_if_needed()
    expect(page.locator("section").last.locator("canvas").first).to_be_visible()
    assert (tmp_path / "a.html").stat().st_size < 300_000


def test_a_diff_keeps_the_users_text(tmp_path, visit):
    passlab(
        "diff", chain(tmp_path), "--no-run", "--arch", "sm_90,sm_80", "--warps", "4,8", "--html", tmp_path / "a.html"
    )
    page = visit(tmp_path / "a.html")
    expect(page.locator("h1")).to_contain_text("a<i>&.py")
    expect(page.locator("tr.regression", has_text="</script><img")).to_contain_text("wgmma -> mma.sync")
    page.locator("summary").first.press("Enter")
    expect(page.locator("li").first).to_be_visible()
