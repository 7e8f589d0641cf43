"""Ordinary tasks in a report, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

import mirlab
from mirlab.view import bundle
from tests.browser import chromium, in_view, open_report, showing
from tests.workloads import CASES

PROGRAM = """
void tick(void);
int sum_all(const int *a) { return a[0] + a[1]; }
int sum(const int *a, int n) {
  int s = 0;
  for (int i = 0; i < n; i++) s += a[i] * i;
  return s;
}
long field(long *p) { return p[24] + 1; }
void crowd(volatile long *p) {
  long a = p[0], b = p[1], c = p[2], d = p[3], e = p[4], f = p[5], g = p[6], h = p[7];
  tick();
  p[0] = a; p[1] = b; p[2] = c; p[3] = d; p[4] = e; p[5] = f; p[6] = g; p[7] = h;
}
"""


@pytest.fixture(scope="module")
def run():
    return mirlab.trace(code=PROGRAM, target="x86_64", opt=1)


@pytest.fixture(scope="module")
def address(run, tmp_path_factory):
    return mirlab.report(run, tmp_path_factory.mktemp("report") / "r.html").as_uri()


@pytest.fixture
def page():
    with chromium(permissions=["clipboard-read"]) as page:
        yield page


def visit(page, address, link, pane="diff"):
    page.goto(f"{address}#{link}")
    explorer = page.locator(".ml-explorer")
    showing(explorer, pane)
    return explorer


def test_a_value_is_followed_to_its_slot_its_register_and_the_assembly(page, address, run):
    explorer = visit(page, address, "function=crowd")
    name = mirlab.tables.spills(run["crowd"]).vreg[0]
    explorer.locator(f".ml-cell [data-register='{name}']").first.click()
    expect(explorer.locator(".ml-value-path")).to_have_text(re.compile(rf"^{name} → .*%stack\.\d.* → \$r"))
    page.keyboard.press("End")
    page.keyboard.press("5")
    showing(explorer, "assembly")
    lines = explorer.locator(".ml-text:has(.ml-selected)").all_inner_texts()
    assert len(lines) == 4 and ", %r" in lines[0] and lines[3].strip().endswith(")")
    assert "Spill" in lines[1] and "Reload" in lines[2]


def test_a_register_marks_its_parts(page, address):
    explorer = visit(page, address, "function=sum&pass=virtregrewriter&selection=$rax")
    assert "$eax" in explorer.locator(".ml-stage .ml-selected").all_inner_texts()
    page.keyboard.press("5")
    showing(explorer, "assembly")
    assert set(explorer.locator(".ml-stage .ml-selected").all_inner_texts()) <= {"%eax", "%rax"}
    expect(explorer.locator(".ml-stage .ml-selected").first).to_be_visible()


def test_an_instruction_explains_itself(page, address):
    explorer = visit(page, address, "function=field")
    load, card = explorer.locator(".ml-cell", has_text="MOV64rm"), explorer.get_by_role("tooltip")
    load.locator(".tn", has_text="192").hover()
    for words in ("movq 192(%rdi), %rax", "may read memory"):
        expect(card).to_contain_text(words)
    expect(card.locator(".ml-current")).to_have_text(["192", "displacement"])
    load.locator(".tc").hover()
    expect(card).to_contain_text("registers of 64 bits: $rax $rcx")

    explorer = visit(page, address, "function=sum")
    jump = explorer.locator(".ml-cell", has_text="JCC_1").first
    condition = jump.locator("[data-note]").get_attribute("data-note")
    jump.locator(".to").click()
    page.mouse.move(0, 0)
    page.keyboard.press("i")
    expect(card).to_contain_text(re.compile(r"In the assembly:j\w+ \.LBB"))
    expect(card).to_contain_text(f"condition {condition}: signed")


def test_a_packed_immediate_is_decoded(page, tmp_path):
    history = mirlab.trace(code="int f(int a) { return a & 0xff0; }", target="aarch64")["f"]
    explorer = open_report(page, history, tmp_path / "f.html")
    explorer.locator(".ml-cell", has_text="ANDWri").locator(".tn").first.hover()
    card = explorer.get_by_role("tooltip")
    expect(card.locator(".ml-current").last).to_have_text("printed as #0xff0")
    expect(card).to_contain_text("and w0, w0, #0xff0")


def test_an_exact_name_opens_that_function(page, address):
    explorer = visit(page, address, "function=field")
    page.keyboard.press("o")
    page.keyboard.type("sum\n")
    expect(explorer.locator(".ml-picker")).to_have_value("sum")
    expect(explorer.locator(".ml-ir")).to_contain_text("@sum(")


def test_blocks_fold_to_their_headers(page, address, run):
    explorer = visit(page, address, "function=sum&pane=cfg", "cfg")
    explorer.get_by_role("button", name="Fold", exact=True).click()
    expect(explorer.locator(".ml-box .ml-cell")).to_have_count(0)
    expect(explorer.locator(".ml-box")).to_have_count(len(run["sum"][0].after.blocks))
    explorer.locator(".ml-in-loop").first.click()
    expect(explorer.locator(".ml-in-loop .ml-cell").first).to_be_in_viewport()


def test_a_narrow_window(page, address):
    page.set_viewport_size({"width": 800, "height": 500})
    explorer = visit(page, address, "function=sum&pass=virtregrewriter")
    cells = explorer.locator(".ml-stage .ml-cell[data-side=after]")
    assert cells.first.bounding_box()["width"] > 550
    lowest = [cell for cell in cells.all() if in_view(cell.locator(".to"))][-1]
    lowest.locator(".to").click(position={"x": 3, "y": 3})
    expect(explorer.locator(".ml-timeline")).to_be_visible()
    assert in_view(explorer.locator(".ml-cell.ml-selected[data-side=after]"))

    page.keyboard.press("3")
    explorer.get_by_role("button", name="class changes").click()
    detail = explorer.locator(".ml-detail div").first.bounding_box()
    assert detail["x"] + detail["width"] <= 800
    page.get_by_placeholder("Filter rows").fill("no such words")
    explorer.get_by_role("button", name="blocks").click()
    expect(page.get_by_placeholder("Filter rows")).to_have_value("")
    expect(explorer.locator("tbody").first).to_be_visible()


@pytest.mark.parametrize("width", [800, 1400])
def test_static_output_in_the_same_page_changes_no_style(page, address, width):
    page.set_viewport_size({"width": width, "height": 600})
    # It is one script, because a pane may still be drawing rows between two.
    around_a_second_sheet = """(nodes, sheet) => {
      const styles = () => nodes.map(node => {
        const style = getComputedStyle(node);
        return node.className + ["display", "padding", "background", "color", "font", "border"].map(name => style[name]);
      });
      const before = styles();
      const added = document.body.appendChild(Object.assign(document.createElement("style"), {textContent: sheet}));
      const after = styles();
      added.remove();
      return [before, after];
    }"""
    for pane in ("diff", "cfg", "registers"):
        nodes = visit(page, address, f"function=sum&pass=virtregrewriter&pane={pane}", pane).locator("*")
        before, after = nodes.evaluate_all(around_a_second_sheet, bundle.style("code.css"))
        assert after == before != []


def test_debug_lines_of_assembly_follow_the_toggle(page, tmp_path):
    history = mirlab.trace(code=PROGRAM, target="aarch64", clang_args="-g")["sum"]
    explorer = visit(page, mirlab.report(history, tmp_path / "g.html").as_uri(), "pane=assembly", "assembly")
    lines = explorer.locator(".ml-text:visible", has_text=re.compile(r"DEBUG_VALUE|\.loc"))
    expect(lines).to_have_count(0)
    page.keyboard.press("g")
    expect(lines.first).to_be_visible()


def test_a_spill_opens_the_registers_at_the_shortage(page, address):
    explorer = visit(page, address, "function=crowd&pane=tables", "tables")
    explorer.get_by_role("button", name="spills").click()
    explorer.locator("tbody", has_text="spill").first.click()
    showing(explorer, "registers")
    expect(explorer.locator(".ml-labels")).to_have_text(re.compile("general.*live vregs.*instruction"))
    selected = explorer.locator(".ml-cell.ml-selected")
    expect(selected).to_contain_text("@tick")
    assert in_view(selected)


def test_assembly_is_searched_and_copied(page, address, run):
    explorer = visit(page, address, "function=sum&pane=assembly", "assembly")
    page.keyboard.press("/")
    page.keyboard.type("imul\n")
    expect(explorer.locator(".ml-stage .ml-hit")).to_have_text(["imull"] * run["sum"].assembly.count("imul"))
    explorer.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == run["sum"].assembly


def test_back_reload_and_a_link(page, address, run):
    explorer = visit(page, address, "function=sum")
    explorer.locator(".ml-cell .tv").first.click()
    expect(explorer.locator(".ml-value-path")).to_contain_text("$")
    explorer.locator(".ml-pass", has_text="virtregrewriter").click()
    page.keyboard.press("2")
    index = run["sum"]["virtregrewriter"].index
    showing(explorer, "cfg", index)
    way, link = explorer.locator(".ml-value-path").inner_text(), page.url

    page.go_back()
    showing(explorer, "diff", index)
    page.go_back()
    showing(explorer, "diff", 0)
    page.goto("about:blank")
    for arrive in (lambda: page.goto(link), page.reload):
        arrive()
        showing(explorer, "cfg", index)
        expect(explorer.locator(".ml-picker")).to_have_value("sum")
        expect(explorer.locator(".ml-value-path")).to_have_text(way)

    visit(page, address, "function=gone&pass=gone&pane=gone&selection=999&from=999")
    expect(explorer.get_by_role("alert")).to_contain_text("no function gone")
    expect(explorer.locator(".ml-timeline")).to_be_hidden()


def test_from_a_line_of_c_to_ir_and_mir_and_what_llvm_said(page, tmp_path):
    history = mirlab.trace(CASES / "loops.c", target="x86_64", opt=1, clang_args="-Wframe-larger-than=64")[
        "busy"
    ]
    explorer = open_report(page, history, tmp_path / "report.html")
    explorer.locator("[data-ir]", has_text="icmp sgt i32 %x, 9").click()
    expect(explorer.locator(".ml-cell.ml-counterpart")).to_have_text([re.compile("SUB32ri")])
    expect(explorer.locator(".ml-source .ml-current")).to_contain_text("if (x > 9)")
    explorer.locator(".ml-cell", has_text="@use").first.locator(".to").click()
    expect(explorer.locator(".ml-text.ml-counterpart")).to_contain_text(
        "call void @use(ptr noundef nonnull %tag)"
    )
    explorer.locator("[data-ir]", has_text="%tag = alloca").click()
    expect(explorer.locator(".ml-ir-status")).to_contain_text("no instruction of its own")

    page.keyboard.press("ArrowUp")
    expect(explorer.locator("h3")).to_have_text("codegenprepare")
    explorer.locator(".ml-ir-pass", has_text="loop-reduce").click()
    page.reload()
    expect(explorer.locator("h3")).to_have_text("loop-reduce")
    (change,) = history.ir_steps["loop-reduce"].diff.modified
    expect(explorer.locator(".ml-cell.ml-modified").last).to_contain_text(change.after.strip())

    explorer.locator(".ml-pass", has_text="prologepilog").click()
    expect(explorer.locator(".ml-remarks")).to_contain_text(
        re.compile("152 stack bytes.*exceeds limit", re.S)
    )
    for key in "2ch":
        page.keyboard.press(key)
    expect(explorer.locator(".ml-heat", has_text="for.body").last).to_contain_text("20×")
