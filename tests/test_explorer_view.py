"""The view as one value, in links and in Python, and the explorer on a laptop's screen."""

import json
import re

import pytest
from playwright.sync_api import expect

import mirlab
from tests.browser import chromium, showing

PROGRAM = (
    "int sum(const int *a, int n) {\n int s = 0;\n for (int i = 0; i < n; i++)\n  s += a[i] * i;\n return s;\n}\n"
    "void tall(volatile long *p) {\n" + "".join(f" p[{n}] += p[{n + 1}] * 77;\n" for n in range(40)) + "}\n"
)
IN_JUPYTERLAB = {"width": 848, "height": 650}
"""The room that a notebook gives the explorer at 1280 by 800, beside the file browser."""
FIRST_ROW = """scroller => {
  const { x, y } = scroller.getBoundingClientRect();
  return document.elementFromPoint(x + 60, y + 34).closest("tbody, .ml-cell").textContent;
}"""


@pytest.fixture(scope="module")
def run():
    return mirlab.trace(code=PROGRAM, target="x86_64", opt=1)


@pytest.fixture(scope="module")
def window():
    with chromium(**IN_JUPYTERLAB) as page:
        yield page


@pytest.fixture(scope="module")
def visit(window, run, tmp_path_factory):
    address = mirlab.report(run, tmp_path_factory.mktemp("report") / "r.html").as_uri()

    def visit(link, pane="diff"):
        window.goto("about:blank")
        window.goto(f"{address}#{link}")
        explorer = window.locator(".ml-explorer")
        showing(explorer, pane)
        return explorer

    return visit


def scroll(page, scroller, top):
    scroller.evaluate("(node, top) => node.scrollTo(0, top)", top)
    expect(page).to_have_url(re.compile("scroll=[1-9]"))


def test_a_reload_keeps_the_table_and_the_switches(window, visit):
    explorer = visit("function=tall&pane=tables", "tables")
    entries = window.evaluate("history.length")
    explorer.get_by_role("button", name="instructions", exact=True).click()
    explorer.get_by_role("button", name="opcode", exact=True).dblclick(delay=100)
    window.keyboard.press("f")
    window.keyboard.press("g")
    window.get_by_placeholder("Filter rows").fill("64")
    scroller = explorer.locator(".ml-stage .ml-scroll")
    scroll(window, scroller, 2400)
    assert window.evaluate("history.length") == entries + 1
    row, about = scroller.evaluate(FIRST_ROW), explorer.locator(".ml-tables .ml-status").text_content()

    window.reload()
    expect(scroller).not_to_have_js_property("scrollTop", 0)
    assert scroller.evaluate(FIRST_ROW) == row
    expect(explorer.locator(".ml-tables .ml-status")).to_have_text(about)
    expect(window.get_by_placeholder("Filter rows")).to_have_value("64")
    expect(explorer.locator("[aria-pressed=true]")).to_have_text(["Tables", "Flags", "Debug", "instructions"])


def test_a_reload_keeps_the_search_and_the_place_in_the_code(window, visit):
    explorer = visit("function=tall&pass=virtregrewriter&search=imul")
    scroller = explorer.locator(".ml-stage .ml-scroll:visible")
    scroll(window, scroller, 900)
    row = scroller.evaluate(FIRST_ROW)
    window.reload()
    expect(scroller).not_to_have_js_property("scrollTop", 0)
    assert scroller.evaluate(FIRST_ROW) == row
    expect(window.get_by_placeholder("Pass, opcode or register")).to_have_value("imul")


def test_a_link_to_the_end_of_a_tall_block_and_fit(window, visit, run):
    step = run["tall"]["virtregrewriter"]
    last = len(step.after.instructions) - 2
    explorer = visit(f"function=tall&pass={step.name}&pane=cfg&selection={last}&from={step.index + 1}", "cfg")
    expect(explorer.locator(".ml-box .ml-cell.ml-selected")).to_be_in_viewport()
    window.keyboard.press("0")
    expect(explorer.locator(".ml-far .ml-box")).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("function=<b>gone", "no function <b>gone"),
        ("function=sum&pass=gone&selection=3", "sum has no pass gone"),
        ("function=sum&pass=greedy&run=9", "no run 9 of the pass greedy"),
        ("function=sum&pane=gone", "no pane gone"),
        ("function=sum&selection=999&from=1", "no 999 to select"),
        ("function=sum&selection=%25999&from=1", "no %999 to select"),
    ],
)
def test_a_link_to_what_is_not_there_says_so(window, visit, link, words):
    explorer = visit(link)
    expect(explorer.get_by_role("alert")).to_contain_text(words)
    assert explorer.locator(".ml-selected").count() == 0
    assert "pane=diff" not in window.url
    window.keyboard.press("j")
    expect(explorer.get_by_role("alert")).to_be_hidden()


def test_a_click_moves_no_code_and_shows_the_source(window, visit):
    explorer = visit("function=sum")
    boxes = [each.bounding_box() for each in explorer.locator(".ml-titles > div, .ml-stage .ml-scroll").all()]
    ir_title, mir_title, ir, mir = (box["y"] for box in boxes)
    assert ir_title < ir < mir_title < mir
    for column, lines in [(boxes[2], "[data-ir]"), (boxes[3], ".ml-cell")]:
        places = "nodes => nodes.slice(0, 8).map(node => node.getBoundingClientRect().y)"
        before = explorer.locator(lines).evaluate_all(places)
        for y in (column["y"] + column["height"] - 4, column["y"] + 30):
            window.mouse.click(column["x"] + column["width"] - 40, y)
            window.wait_for_timeout(100)
            assert explorer.locator(lines).evaluate_all(places) == before
    explorer.locator(".ml-cell .to", has_text="IMUL").click()
    expect(explorer.locator(".ml-source .ml-current")).to_have_text(re.compile(r"s \+= a"))
    expect(explorer.locator(".ml-source .ml-current")).to_be_in_viewport()


def test_enter_on_a_button_keeps_the_focus(window, visit):
    explorer = visit("function=sum")
    explorer.get_by_role("button", name="›").focus()
    for row in (1, 2):
        window.keyboard.press("Enter")
        showing(explorer, "diff", explorer.locator(".ml-pass").nth(row).get_attribute("data-step"))


def test_python_reads_and_sets_the_whole_view(run):
    explorer = mirlab.explore(run)
    explorer.function, explorer.step, explorer.selection = "tall", "virtregrewriter", "%3"
    kept = explorer.view
    explorer.view |= {"pane": "tables", "table": "spills", "debug": True}
    assert kept["pane"] == "diff"
    other = mirlab.explore(run)
    other.view = json.loads(json.dumps(explorer.view))
    assert other.view == explorer.view
    assert (other.function, other.step, other.selection, other.pane) == (
        "tall",
        explorer.step,
        "%3",
        "tables",
    )
    other.view = {"function": "sum"}
    assert (other.step, other.selection, other.view["table"], other.view["debug"]) == (
        0,
        None,
        "vregs",
        False,
    )


@pytest.mark.parametrize(
    "view",
    ["cfg", {"tabel": "cse"}, {"debug": 1}, {"function": "tall", "step": "gone"}, {"selection": "%999"}],
)
def test_a_wrong_view_changes_nothing(run, view):
    explorer = mirlab.explore(run)
    explorer.step = 3
    before = explorer.view
    with pytest.raises(mirlab.MirlabError):
        explorer.view = view
    assert (explorer.view, explorer.function, explorer.step) == (before, "sum", 3)
