"""IR passes as steps of the explorer, and what its list of passes and its search tell."""

import re

import pytest
from playwright.sync_api import expect

import mirlab
from mirlab.mir.ir import statements
from mirlab.view import ir_passes
from mirlab.view.payload import summary
from tests.browser import chromium, open_report, showing
from tests.workloads import CASES

LOAD = "load i32, ptr %"


@pytest.fixture(scope="module")
def history():
    return mirlab.trace(CASES / "sample.c", target="x86_64")["sum"]


@pytest.fixture(scope="module")
def address(history, tmp_path_factory):
    return mirlab.report(history, tmp_path_factory.mktemp("report") / "r.html").as_uri()


@pytest.fixture(scope="module")
def page():
    with chromium(1280, 800) as page:
        yield page


@pytest.fixture
def explorer(page, address):
    page.goto("about:blank")
    page.goto(address)
    explorer = page.locator(".ml-explorer")
    showing(explorer, "diff")
    return explorer


def search(page, text):
    page.get_by_placeholder("Pass, opcode or register").fill(text)
    page.keyboard.press("Enter")


def test_a_line_of_c_is_followed_from_the_first_ir_pass_to_the_assembly(page, explorer):
    source, chosen = explorer.locator(".ml-source .ml-current"), explorer.locator(".ml-stage .ml-selected")
    for key in ["ArrowUp", "u", "Home"]:
        page.keyboard.press(key)
    showing(explorer, "diff", r"-\d\d")
    explorer.locator(".ml-cell", has_text=LOAD).click()
    expect(source).to_contain_text("a[i]")
    page.keyboard.press("]")
    expect(explorer.locator("h3")).to_have_text("loop-reduce")
    page.reload()
    expect(chosen.locator("mark")).to_have_text(["%arrayidx", "%scevgep"])
    expect(source).to_contain_text("a[i]")
    page.keyboard.press("6")
    expect(explorer.locator(".ml-why .ml-selected")).to_contain_text(f"{LOAD}arrayidx")
    page.keyboard.press("5")
    expect(explorer.locator(".ml-assembly .ml-selected")).to_contain_text(
        re.compile(r"movl\s+\(%r\w+,%r\w+,4\)")
    )


def test_an_instruction_stays_selected_in_the_ir_passes(page, explorer):
    explorer.locator(".ml-cell", has_text="MOV32rm").locator(".to").click()
    explorer.locator(".ml-ir-pass", has_text="loop-reduce").click()
    expect(explorer.locator(".ml-stage .ml-selected")).to_contain_text([LOAD, LOAD])
    expect(explorer.locator(".ml-source .ml-current")).to_contain_text("a[i]")
    fold = explorer.locator(".ml-fold").first
    rows = explorer.locator(".ml-row").count() + int(fold.inner_text().split()[1])
    fold.click()
    expect(explorer.locator(".ml-row")).to_have_count(rows)


def test_a_line_of_ir_that_became_no_instruction_is_in_the_link(page, explorer):
    explorer.locator("[data-ir]", has_text="getelementptr").click()
    expect(explorer.locator(".ml-ir-status")).to_contain_text("no instruction of its own")
    page.reload()
    expect(explorer.locator(".ml-text.ml-counterpart")).to_contain_text("getelementptr")
    expect(explorer.locator(".ml-event")).to_contain_text(["loop-reducecreated"])


def test_search(page, explorer):
    search(page, "getelementptr")
    page.keyboard.press("Enter")
    expect(explorer.locator("h3")).to_have_text("loop-reduce")
    expect(explorer.locator(".ml-hit")).to_have_text(["getelementptr", "getelementptr"])
    search(page, "codegenprepare")
    expect(explorer.locator("h3")).to_have_text("codegenprepare")
    search(page, "greedy")
    expect(explorer.locator("h3")).to_have_text("greedy (2)")
    expect(explorer.locator("header")).to_contain_text(
        "2 runs because the first is only for AMX tile registers"
    )
    search(page, "cond.false")
    expect(explorer.locator(".ml-head .ml-hit").first).to_contain_text("cond.false")


def test_passes_with_only_remarks_are_listed(page, explorer):
    explorer.locator(".ml-pass", has_text="stack-frame-layout").click()
    expect(explorer.locator(".ml-remarks")).to_contain_text("Offset: [SP")
    page.keyboard.press("End")
    expect(explorer.locator(".ml-remarks")).to_contain_text(re.compile(r"\d+ instructions in function"))
    page.keyboard.press("r")
    expect(explorer.locator(".ml-pass", has_text="stack-frame-layout")).to_have_count(0)


def test_debug_instructions_and_shrink_wrapping_in_the_list(page, tmp_path):
    code = "int g(int); int f(int x) { if (x < 1) return 0; int y = g(x); return g(y) + y; }"
    history = mirlab.trace(code=code, target="aarch64", clang_args="-g")["f"]
    step = history["livedebugvars"]
    assert all(i.is_debug for i in step.diff.removed)
    assert summary(step)["summary"] == f"{len(step.diff.removed)} removed (debug instructions: all)"
    explorer = open_report(page, history, tmp_path / "r.html")
    debug, wrap = (explorer.locator(".ml-pass", has_text=name) for name in ("livedebugvars", "shrink-wrap"))
    expect(debug.locator(".ml-total")).to_have_text("debug")
    expect(debug.locator(".ml-removed")).to_have_count(0)
    expect(wrap.locator(".ml-total")).to_have_text("changed")
    wrap.click()
    expect(explorer.locator(".ml-stage")).to_contain_text("prologue goes in bb.")
    page.keyboard.press("g")
    expect(debug.locator(".ml-total")).to_have_text(str(len(step.diff.removed)))


@pytest.mark.filterwarnings("ignore::mirlab.MirlabWarning")
def test_after_cannot_select_the_list_has_the_ir_passes_and_the_selector(page, tmp_path):
    history = mirlab.trace(CASES / "failures" / "cannot-select-origin.ll")["low_bits"]
    page.goto(mirlab.report(history, tmp_path / "r.html").as_uri())
    expect(page.locator(".ml-passes [aria-current]")).to_contain_text("x86-isel")
    expect(page.locator(".ml-stage")).to_contain_text("x86-isel did not finish")
    for key in "uk":
        page.keyboard.press(key)
    expect(page.locator("h3")).to_contain_text(history.ir_steps[-1].name)
    page.locator(".ml-cell", has_text="bzhi").click()
    page.reload()
    expect(page.locator(".ml-stage .ml-selected")).to_contain_text("bzhi")
    page.keyboard.press("6")
    showing(page.locator(".ml-explorer"), "why", "-1")
    page.keyboard.press("j")
    page.reload()
    expect(page.locator("h3")).to_have_text("x86-isel")


def test_python_reads_and_sets_ir_passes(history):
    explorer = mirlab.explore(history)
    for key in ["loop-reduce", ("loop-reduce", 1), history.ir_steps["loop-reduce"]]:
        explorer.step = key
        assert explorer.step == ("loop-reduce", 1)
    explorer.selection = "%scevgep"
    assert "%scevgep = " in statements(history.ir_steps[explorer.step].after)[explorer.selection].text
    view = explorer.view
    explorer.step = -1
    assert explorer.step == len(history) - 1
    explorer.view = view
    assert (explorer.step, explorer.selection) == (("loop-reduce", 1), view["selection"])
    with pytest.raises(mirlab.MirlabError, match="cannot select 999"):
        explorer.selection = 999
    with pytest.raises(LookupError, match=r"no pass named 'loop-reduc' .*loop-reduce"):
        explorer.step = "loop-reduc"


def lines_after(history, name):
    """The source line of each statement after a pass, from the whole module as LLVM prints it there."""
    compile_ = history.origin.compile
    shown = [f"-print-after={name}", "-print-module-scope", f"-filter-print-funcs={history.name}"]
    printed = compile_.run([*compile_.own_flags, *shown], compile_.program.data).stderr.decode()
    module = printed.rpartition("; ModuleID")[2]
    lines = dict(re.findall(r"(!\d+) = (?:distinct )?!DILocation\(line: (\d+)", module))
    body = re.search(rf"^define [^@]*@{history.name}\(.*?^}}", module, re.M | re.S)[0]
    ends = (body.split("\n")[each.lines[-1]] for each in statements(body))
    return [int(lines[found[1]]) if (found := re.search(r", !dbg (!\d+)", end)) else 0 for end in ends]


@pytest.mark.parametrize("name", ["loop-reduce", "codegenprepare"])
def test_source_lines_are_llvms(history, name):
    answer = ir_passes.of_history(history)
    placed = answer["placed"][answer["steps"][history.ir_steps[name].index]["after"]]
    assert [answer["places"][n][1] if n >= 0 else 0 for n in placed] == lines_after(history, name)
