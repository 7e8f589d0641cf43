"""Asking why, in a report in Chromium and on the command line."""

import re

import pytest
from playwright.sync_api import expect

import mirlab
from mirlab.view import listings, reasons
from tests.browser import chromium, open_report, showing
from tests.test_display import ASM, HOSTILE
from tests.test_terminal import printed
from tests.workloads import CASES

PROGRAM = """
void note(void);
long logged(long loud, long value) { if (loud) note(); return value; }
long total(long *p, long n) { long s = 0; for (long i = 0; i < n; i++) s += p[3 * i] ^ i; return s; }
"""


@pytest.fixture(scope="module")
def run():
    return mirlab.trace(code=PROGRAM, target="riscv64")


@pytest.fixture(scope="module")
def address(run, tmp_path_factory):
    return mirlab.report(run, tmp_path_factory.mktemp("report") / "r.html").as_uri()


@pytest.fixture(scope="module")
def page():
    with chromium() as page:
        yield page


def visit(page, address, link, pane="why"):
    page.goto("about:blank")
    page.goto(f"{address}#{link}&pane={pane}")
    explorer = page.locator(".ml-explorer")
    showing(explorer, pane, r"-?\d+")
    return explorer


def test_a_pass_that_declined_is_listed_and_says_why(page, address, run):
    step = run["logged"]["shrink-wrap"]
    explorer = visit(page, address, "function=logged", "diff")
    explorer.get_by_role("button", name=re.compile("^shrink-wrap.*⊘ 1")).click()
    explorer.get_by_role("button", name="Why? 1 declined").click()
    showing(explorer, "why", step.index)
    row = explorer.locator(".ml-why-row")
    expect(row.locator(".ml-cell")).to_contain_text("$x8 = COPY $x11")
    expect(row.locator(".ml-declined")).to_contain_text(re.compile(r"⊘ declined .* callee-saved \$x8"))
    row.get_by_text("LLVM's lines").click()
    expect(row.locator("details")).to_contain_text("No Shrink wrap candidate found")

    page.keyboard.press("t")
    text = explorer.locator(".ml-debug-text")
    expect(text).to_contain_text("Look into")
    assert text.locator("> div > div").all_text_contents() == step.debug.rstrip().split("\n")
    text.locator("[data-register='$x8']").first.click()
    expect(explorer.locator(".ml-inspector")).to_contain_text("Passes that touched $x8")
    text.get_by_text("%bb.0").first.click()
    expect(explorer.locator(".ml-head").first).to_contain_text("bb.0")
    expect(row.locator(".ml-cell .ml-selected")).to_have_text("$x8")


def test_a_search_finds_a_sentence_and_the_verdicts_filter(page, address, run):
    explorer = visit(page, address, "function=logged")
    page.keyboard.press("/")
    page.keyboard.type("needs the prologue\n")
    showing(explorer, "why", run["logged"]["shrink-wrap"].index)
    expect(explorer.locator(".ml-search-status")).to_contain_text("1 of 1 here")

    rows = mirlab.tables.decisions(run["logged"]["block-placement"])
    explorer = visit(page, address, "function=logged&pass=block-placement")
    expect(explorer.locator(".ml-decision")).to_have_count(len(rows))
    explorer.locator(".ml-chips").get_by_role("button", name="declined").click()
    expect(explorer.locator(".ml-decision")).to_contain_text(
        list(rows.query("decision == 'declined'").detail)
    )
    expect(explorer.locator(".ml-done")).to_have_count(0)


def test_an_ir_pass_has_its_decision_at_its_loop(page, address, run):
    header = mirlab.tables.decisions(run["total"].ir_steps["loop-reduce"]).ir_block[0]
    explorer = visit(page, address, "function=total&pass=loop-reduce")
    expect(explorer.locator(".ml-why-row .ml-cell")).to_have_text(f"{header}:")
    expect(explorer.locator(".ml-done")).to_contain_text(f"The loop at %{header}")
    page.keyboard.press("t")
    expect(explorer.locator(".ml-debug-text")).to_contain_text("LSR on loop")
    expect(explorer.locator(".ml-debug-text [data-register]")).to_have_count(0)
    page.keyboard.press("1")
    expect(explorer.locator(".ml-titles")).to_contain_text("LLVM IR before")


def test_a_pass_with_only_text_and_one_with_none(page, address):
    explorer = visit(page, address, "function=total&pass=twoaddressinstruction")
    expect(explorer.locator(".ml-debug-text")).to_contain_text("REWRITING TWO-ADDR")
    explorer = visit(page, address, "function=total&pass=finalize-isel")
    expect(explorer.locator(".ml-stage")).to_contain_text("prints nothing")


def test_without_assertions_the_pane_says_how_to_get_them(page, tmp_path):
    explorer = open_report(page, mirlab.trace(CASES / "strided.ll", llvm=19), tmp_path / "r.html")
    page.keyboard.press("6")
    expect(explorer.locator(".ml-stage")).to_contain_text("mirlab install assertions")


def test_cut_text_says_so_and_users_text_stays_text(page, tmp_path, monkeypatch):
    monkeypatch.setattr(reasons, "REPORT_BUDGET", 12_000)
    run = mirlab.trace(code=HOSTILE, target="s390x")
    history = next(iter(run.values()))
    lines = history["systemz-isel"].debug.rstrip().split("\n")
    kept = [each.get("kept") for each in reasons.of_history(history, with_text=True)["steps"].values()]
    assert 10_000 < sum(len(each["text"]) for each in kept if each) <= 12_000
    explorer = visit(page, mirlab.report(run, tmp_path / "r.html").as_uri(), "pass=systemz-isel")
    expect(explorer.locator(".ml-why-top")).to_contain_text(
        re.compile(rf'cut after line \d+ of {len(lines)}.*history\["systemz-isel"\]\.debug')
    )
    text = explorer.locator(".ml-debug-text")
    expect(text).to_contain_text(ASM)
    assert explorer.locator("script, img").count() == 0
    text.evaluate("node => node.scrollTo(0, node.scrollHeight)")
    cut = int(re.search(r"\d+", text.get_by_text("more lines were cut").inner_text())[0])
    assert text.locator("> div > div").all_text_contents()[-2] == lines[-cut - 1]


def test_the_command_line_and_a_static_step_lead_to_the_reasons(run):
    words = "why", CASES / "why" / "pair-why.c", "--target", "aarch64"
    sentence = re.compile(r"bb\.0: STRQui .*, 64 .*\n +declined: .*offset of an LDP")
    assert sentence.search(printed(*words))
    assert "Offset doesn't fit" in printed(*words, "--pass", "aarch64-ldst-opt", "--text")
    assert "--text needs --pass" in printed(*words, "--text", status=2)
    assert "tables.decisions(step)" in listings.step(run["logged"]["shrink-wrap"])
