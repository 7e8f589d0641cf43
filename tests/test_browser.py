"""What users do, in Chromium."""

import re
from urllib.error import HTTPError
from urllib.request import urlopen

import nbclient
import nbformat
import pytest
from nbformat.sign import NotebookNotary
from playwright.sync_api import expect

import mirlab
from tests.browser import (
    chromium,
    in_python,
    jupyterlab,
    open_notebook,
    open_report,
    run_notebook,
    showing,
    write_notebook,
)
from tests.test_display import ASM, HOSTILE, NAME
from tests.workloads import CASES

HOSTILE_CELL = f"import mirlab\nmirlab.trace(code={HOSTILE!r}, target='s390x')"


def test_the_tour_in_jupyterlab(tmp_path):
    with jupyterlab(tmp_path) as server, chromium() as page:
        run_notebook(page, server, "00-tour.ipynb")
        with pytest.raises(HTTPError, match="403"):
            urlopen(f"{server[0]}/api/contents")
        assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']").all_inner_texts() == []
        expect(page.locator(".ml-explorer")).to_have_count(2)
        expect(page.locator(".ml-static").last).to_have_class(re.compile("mathjax_ignore"))
        assert page.locator(".jp-OutputArea mjx-container").count() == 0
        explorer = page.locator(".ml-explorer").first
        stage = explorer.locator(".ml-stage")
        showing(explorer, "diff", 0)
        expect(stage).to_contain_text("define dso_local")

        cells = page.locator(".jp-Cell").count()
        explorer.locator("h3").click()
        for pane, key in [("diff", "1"), ("cfg", "2")]:
            page.keyboard.press(key)
            page.keyboard.press("Home")
            showing(explorer, pane, 0)
            first = stage.inner_text()
            page.keyboard.press("ArrowDown")
            page.keyboard.press("j")
            showing(explorer, pane, r"[1-9]\d*")
            assert stage.inner_text() != first
        # In a notebook, 1 and m turn a cell into Markdown.
        page.keyboard.press("m")
        page.keyboard.press("1")
        assert page.locator(".jp-Cell").count() == cells
        assert page.locator(".jp-CodeCell .ml-explorer").count() == 2

        vreg = stage.locator(".tv").first
        name = vreg.inner_text()
        vreg.click()
        expect(explorer.locator(".ml-inspector")).to_contain_text(name)
        shown = explorer.locator("h3").inner_text()
        assert in_python(page, "print(explorer.selection, history[explorer.step].name)") == f"{name} {shown}"

        in_python(page, "explorer.step = 'virtregrewriter'; explorer.selection = '$r2d'")
        expect(explorer.locator("h3")).to_have_text("virtregrewriter")
        expect(stage.locator(".ml-selected").first).to_have_text("$r2d")


def test_pngs_report(png, tmp_path):
    with chromium() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        explorer = open_report(page, png, tmp_path / "png.html")
        assert (tmp_path / "png.html").stat().st_size < 3_000_000

        page.keyboard.press("3")
        page.get_by_role("button", name="cse", exact=True).click()
        page.get_by_placeholder("Filter rows").fill("eliminated identical")
        page.get_by_role("button", name="vreg", exact=True).click()
        vreg = explorer.locator("tbody td[data-register]").first.inner_text()
        explorer.locator("tbody tr").first.click()
        showing(explorer, "diff", png["machine-cse"].index)
        expect(explorer.locator(".ml-removed.ml-selected")).to_contain_text(f"{vreg}:")
        page.keyboard.press("[")
        assert int(explorer.get_attribute("data-showing").split()[1]) < png["machine-cse"].index

        page.keyboard.press("Escape")
        page.get_by_role("button", name=re.compile("^early-machinelicm")).click()
        page.keyboard.press("2")
        showing(explorer, "cfg")
        places = "boxes => boxes.map(b => [b.dataset.slot, b.style.cssText]).sort()"
        page.keyboard.press("0")
        before = explorer.locator(".ml-box").evaluate_all(places)
        page.keyboard.press("j")
        showing(explorer, "cfg", png["machine-cse"].index)
        page.keyboard.press("0")
        assert explorer.locator(".ml-box").evaluate_all(places) == before != []

        for key, pane, words in [("4", "registers", "general registers peak at"), ("5", "assembly", "pushq")]:
            page.keyboard.press(key)
            showing(explorer, pane)
            expect(explorer.locator(".ml-stage")).to_contain_text(words)
        assert [url for url in requests if not url.startswith("data:")] == [page.url.partition("#")[0]]


def test_picker_search_toggles_and_source(sample, tmp_path):
    with chromium() as page:
        explorer = open_report(page, sample, tmp_path / "sample.html")
        page.keyboard.press("o")
        page.keyboard.type("disp\n")
        expect(explorer.locator(".ml-ir")).to_contain_text("@dispatch")
        page.keyboard.press("/")
        page.keyboard.type("STMG\n")
        expect(explorer.locator("h3")).to_have_text("prologepilog")
        expect(explorer.locator(".tl")).to_have_count(0)
        page.keyboard.press("f")
        expect(explorer.locator(".tl").first).to_be_visible()
        page.get_by_placeholder("Pass, opcode or register").fill("")
        page.get_by_role("button", name=re.compile("^systemz-isel")).click()
        explorer.locator(".to", has_text="CallBRASL").first.click()
        expect(explorer.locator(".ml-source .ml-current")).to_contain_text("report(")


def test_the_targets_tables_are_in_the_pane(sample, tmp_path):
    with chromium() as page:
        explorer = open_report(page, sample["sum"], tmp_path / "sum.html")
        page.keyboard.press("3")
        for table, words, cell in [
            ("register classes", "grh32bit", "$r15h"),
            ("copy matrix", "$v16 $v20", "VLR"),
        ]:
            page.get_by_role("button", name=table, exact=True).click()
            page.get_by_placeholder("Filter rows").fill(words)
            expect(explorer.locator("table")).to_contain_text(cell)
            explorer.locator("tbody td").first.click()
            showing(explorer, "tables")
        explorer = open_report(page, mirlab.trace(code=HOSTILE, target="sparc"), tmp_path / "sparc.html")
        page.keyboard.press("3")
        expect(explorer.locator(".ml-chips button").last).to_have_text("loops")


def test_a_failure_opens_on_its_instruction(tmp_path):
    text = "bb.0:\n  liveins: $a0\n  $r2h = COPY $a0\n  Return implicit $r2h"
    with chromium() as page:
        explorer = open_report(
            page, mirlab.trace(code=text, target="s390x", cpu="z196", verify=True), tmp_path / "f.html"
        )
        expect(explorer.locator("h3")).to_have_text("postrapseudos")
        expect(explorer.locator(".ml-banner")).to_contain_text("Illegal physical register")
        expect(explorer.locator(".ml-has-error")).to_contain_text("error is about this instruction")


def test_a_fragment_and_a_compile_with_no_finished_pass(tmp_path):
    fragment = mirlab.read_mir(CASES / "pastes" / "no-block.txt")
    with chromium() as page:
        explorer = open_report(page, fragment, tmp_path / "f.html")
        explorer.get_by_role("button", name="CFG").click()
        expect(explorer.locator(".ml-stub")).to_have_text("bb.2not shown")
        explorer.get_by_role("button", name="Assembly").click()
        expect(explorer.locator(".ml-stage")).to_contain_text("a log or a piece of MIR holds none")
        page.goto(mirlab.report(mirlab.trace(CASES / "answers" / "select.ll"), tmp_path / "g.html").as_uri())
        expect(page.locator(".ml-banner")).to_contain_text("Cannot select")
        expect(page.locator(".ml-stage")).to_contain_text("@llvm.x86.sse3.hadd.ps")


def test_users_text_stays_text(tmp_path):
    path = tmp_path / '<img src=x>"{.ll'
    path.write_text(HOSTILE)
    with chromium() as page:
        explorer = open_report(page, mirlab.trace(path, target="s390x"), tmp_path / "hostile.html")
        check_text(page, explorer)


def check_text(page, explorer):
    expect(explorer.locator(".ml-picker")).to_have_value(NAME)
    for key, pane in [("1", "diff"), ("2", "cfg"), ("4", "registers"), ("5", "assembly")]:
        page.keyboard.press(key)
        showing(explorer, pane)
        expect(explorer.locator(".ml-stage")).to_contain_text(ASM)
        assert explorer.locator("script, img").count() == 0


def test_users_text_stays_text_in_the_widget(tmp_path):
    with jupyterlab(tmp_path) as server, chromium() as page:
        write_notebook(tmp_path, "hostile.ipynb", HOSTILE_CELL)
        run_notebook(page, server, "hostile.ipynb")
        explorer = page.locator(".ml-explorer")
        showing(explorer, "diff")
        explorer.locator("h3").click()
        check_text(page, explorer)

        expect(page.locator(".ml-static")).to_be_hidden()


@pytest.mark.parametrize("trusted", [True, False])
def test_a_notebook_whose_kernel_is_gone_shows_static_output(tmp_path, trusted):
    with jupyterlab(tmp_path) as server, chromium() as page:
        path = write_notebook(tmp_path, "old.ipynb", HOSTILE_CELL)
        notebook = nbclient.execute(nbformat.read(path, 4), store_widget_state=False)
        nbformat.write(notebook, path)
        if trusted:
            NotebookNotary(data_dir=str(tmp_path / "data")).sign(nbformat.read(path, 4))
        open_notebook(page, server, path.name)
        expect(page.get_by_text("run this cell").filter(visible=True)).to_have_count(1)
        expect(page.get_by_text(re.compile("(displaying|Loading) widget"))).to_be_hidden()
        assert ASM in page.locator(".jp-OutputArea").inner_text()
        assert page.locator(".jp-OutputArea").locator("script, img, .ml-explorer").count() == 0


def test_the_panel_tells_what_the_lineage_table_does(tmp_path):
    """A phi is rebuilt as a copy, and a repeated product takes over from its twin."""
    for history, opcode in [
        (mirlab.trace(CASES / "cse/in-block.mir", passes="machine-cse")["f"], "MADDWrrr"),
        (mirlab.trace(CASES / "phi/narrow.ll", target="s390x")["f"], "PHI"),
    ]:
        first = next(i for i in history[0].after.instructions if i.opcode == opcode)
        rows = mirlab.tables.lineage(history, first, step=0).query("pass_name != 'input'")
        expected = [
            f"{history[n].label} {', '.join(each.event.unique())}" for n, each in rows.groupby("step")
        ]
        with chromium() as page:
            explorer = open_report(page, history, tmp_path / "r.html")
            explorer.locator("[data-side=after]", has_text=opcode).first.locator(".to").click()
            told = explorer.locator(".ml-event").evaluate_all(
                "rows => rows.map(row => `${row.children[0].textContent} ${row.children[1].textContent}`)"
            )
        assert told == expected and told
