"""What users do with a report, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

import mirlab
from tests.browser import (
    check_text,
    chromium,
    in_view,
    open_report,
    showing,
)
from tests.test_display import ASM, HOSTILE, NAME
from tests.workloads import CASES


@pytest.fixture(scope="module")
def png_report(png, tmp_path_factory):
    return mirlab.report(png, tmp_path_factory.mktemp("png") / "png.html")


def test_search_marks_hits_and_goes_to_them(png, png_report):
    with chromium() as page:
        page.goto(png_report.as_uri())
        explorer = page.locator(".ml-explorer")
        showing(explorer, "diff")
        count = sum("IMUL32rr" in i.opcode for i in png[0].after.instructions)
        page.keyboard.press("/")
        page.keyboard.type("imul32rr\n")
        expect(explorer.locator(".ml-search-status")).to_contain_text(f"1 of {count} here")
        for pane, key in [("diff", "1"), ("cfg", "2"), ("registers", "4")]:
            page.keyboard.press(key)
            showing(explorer, pane)
            page.keyboard.press("n")
            page.wait_for_timeout(200)
            hits = explorer.locator(".ml-stage .ml-hit")
            assert all("IMUL32rr" in text for text in hits.all_inner_texts()) and any(
                map(in_view, hits.all())
            ), pane

        # No step opens on a part of the graph where nothing changed.
        page.keyboard.press("Escape")
        page.keyboard.press("2")
        for name in ("early-machinelicm", "machine-cse", "machine-sink", "peephole-opt", "machine-cp"):
            explorer.get_by_role("button", name=re.compile(f"^{name}")).first.click()
            showing(explorer, "cfg", png[name].index)
            assert explorer.locator(".ml-box.ml-changed").evaluate_all("""boxes => boxes.some(box => {
              const [a, b] = [box, box.closest(".ml-viewport")].map(node => node.getBoundingClientRect());
              return a.right > b.left && a.left < b.right && a.bottom > b.top && a.top < b.bottom;
            })"""), name


def test_pngs_report(png, png_report):
    with chromium() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(png_report.as_uri())
        explorer = page.locator(".ml-explorer")
        showing(explorer, "diff")
        assert png_report.stat().st_size < 3_100_000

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
        places = "boxes => boxes.map(b => [b.dataset.box, b.style.cssText]).sort()"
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
        page.get_by_role("button", name=re.compile("^greedy \\(2\\)")).click()
        page.keyboard.press("6")
        declined = mirlab.tables.decisions(png["greedy", 2]).decision.eq("declined").sum()
        expect(explorer.locator(".ml-why-top")).to_contain_text(f"{declined} declined")
        page.keyboard.press("t")
        expect(explorer.locator(".ml-why-top")).to_contain_text('history["greedy", 2].debug')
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
        expect(explorer.locator(".ml-chips button").last).to_have_text("register classes")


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
        check_text(page, explorer, NAME, ASM)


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
