"""Selection unfolded: in a report in Chromium, and through the explorer's attributes."""

import gzip
import json
import re

import pytest
from playwright.sync_api import expect

import mirlab
from mirlab import tables
from mirlab.view import node_links, parts
from mirlab.view.answers import Answers
from tests.browser import chromium, open_report, showing
from tests.workloads import CASES

MIXED = CASES / "dags" / "mixed.ll"
UNSELECTABLE = """define i32 @f(i32 %a) {
  %r = call i32 @llvm.x86.bmi.pdep.32(i32 %a, i32 5)
  ret i32 %r
}"""


@pytest.fixture(scope="module")
def run():
    return mirlab.trace(MIXED, target="x86_64")


@pytest.fixture(scope="module")
def page():
    with chromium() as page:
        yield page


def at(explorer, *position):
    showing(explorer, "diff", re.escape("|".join(map(str, position))))


def places(explorer):
    return dict(
        explorer.locator(".ml-node").evaluate_all("all => all.map(n => [n.dataset.node, n.style.cssText])")
    )


def test_a_division_is_followed_through_its_nodes_and_back(page, run, tmp_path):
    explorer = open_report(page, run, tmp_path / "r.html")
    explorer.locator("[data-ir]", has_text="udiv").click()
    explorer.get_by_text("Show its nodes").click()
    at(explorer, 0, "bb.0", "initial")
    expect(explorer.locator(".ml-related .to")).to_have_text(["udiv"])
    before = places(explorer)
    page.keyboard.press("j")
    at(explorer, 0, "bb.0", "optimized lowered")
    assert before.items() < places(explorer).items()
    assert {"mul", "srl"} < set(explorer.locator(".ml-related.ml-added .to").all_text_contents())
    expect(explorer.locator(".ml-wire.ml-glue")).to_have_count(1)
    explorer.locator(".ml-node", has_text="t16 srl").click()
    expect(explorer.locator(".ml-trail-row")).to_contain_text(
        ["udiv", "t16", re.compile("inferred.*SHR32ri")]
    )

    page.keyboard.press("d")
    page.keyboard.press("j")
    page.reload()
    at(explorer, 0, "bb.0", "optimized lowered", 1)
    expect(explorer.locator(".ml-rewrite-lines")).to_contain_text("Combining: t4: i32 = udiv")
    expect(explorer.locator(".ml-node.ml-chosen")).to_contain_text("t16")
    explorer.get_by_role("button", name=re.compile("^x86-isel")).click()
    expect(explorer.locator(".ml-cell.ml-selected")).to_contain_text("SHR32ri")

    page.goto(page.url.partition("#")[0] + "#function=mixed&pass=x86-isel&part=bb.0&part=legalized")
    expect(explorer.locator(".ml-zoom")).to_contain_text(re.compile(r"\d+ of \d+ nodes"))
    explorer.get_by_label("Block (, and .)").select_option(index=1)
    at(explorer, 0, list(parts.by_block(run["mixed"]))[1], "legalized")


def test_a_failure_opens_on_its_node(page, tmp_path):
    page.goto(mirlab.report(mirlab.trace(code=UNSELECTABLE, target="x86_64"), tmp_path / "r.html").as_uri())
    explorer = page.locator(".ml-explorer")
    explorer.get_by_role("button", name="Open the DAGs").click()
    at(explorer, 0, "bb.0", "optimized legalized")
    expect(explorer.locator(".ml-unselected")).to_contain_text("X86ISD::PDEP")
    page.keyboard.press("k")
    at(explorer, 0, "bb.0", "legalized")


def test_python_names_a_stage_a_rewrite_and_a_node(run):
    explorer = mirlab.explore(run["mixed"])
    explorer.step = "greedy"
    dag = explorer.history.dags.at("legalized", block=2)
    explorer.part = dag
    assert (explorer.step, explorer.part) == (0, ("bb.2", "legalized"))
    explorer.selection = dag.nodes[-1]
    assert explorer.selection == dag.nodes[-1].name
    for wrong, words in [("bb.99", "no part 'bb.99'"), (("bb.0", "selected", 0), "numbered 1 to")]:
        with pytest.raises(mirlab.MirlabError, match=words):
            explorer.part = wrong
    with pytest.raises(mirlab.MirlabError, match="no node 't999'"):
        explorer.selection = "t999"
    explorer.step = 0
    assert explorer.part == ()


def test_the_rewrites_are_the_tables_and_each_has_its_own_words(run):
    found = parts.of_step(run["mixed"], 0)
    shown = [
        (stage["name"], block["nodes"][each["before"][0]][4], each["evidence"], each["said"])
        for block in found["blocks"]
        for stage in block["stages"]
        for each in stage["rewrites"]
    ]
    table = tables.combines(run["mixed"])
    assert [row[:3] for row in shown] == list(zip(table.stage, table.before, table.evidence, strict=True))
    assert all(before in said and said.count("Combining:") <= 1 for _, before, _, said in shown)

    generic = mirlab.trace(MIXED, target="aarch64", global_isel=True)["by_seven"]
    rewrites = [
        each for index in parts.unfolding(generic) for each in parts.of_step(generic, index)["rewrites"]
    ]
    assert ["\n".join(each["before"]) for each in rewrites] == list(tables.combines(generic).before) != []


def test_a_report_works_back_to_the_ir_that_llvm_names(run):
    def lines(may_compile):
        stages = node_links.links(run["by_seven"], may_compile=may_compile)["lines"]["bb.0"]
        return {name: line for stage in stages for name, (line, _) in stage.items()}

    asked, worked_back = lines(True), lines(False)
    assert {"t4", "t24", "t27"} < worked_back.keys()
    assert all(asked.get(name, line) == line for name, line in worked_back.items())


def test_without_assertions_the_answer_says_how_to_get_them():
    answers = Answers(mirlab.trace(CASES / "strided.ll", llvm=19))
    answer = json.loads(gzip.decompress(answers.answer(["parts", answers.names[0], 0])))
    assert "mirlab install assertions" in answer["error"]


def test_a_block_that_has_no_name_is_linked_to_its_ir():
    code = """define i32 @f(i32 %a, i1 %c) {
      br i1 %c, label %1, label %3
      %2 = udiv i32 %a, 7
      ret i32 %2
      ret i32 0
    }"""
    history = mirlab.trace(code=code, target="x86_64")["f"]
    trail = tables.trail(history)
    assert set(trail[trail.node.str.contains("= udiv")].ir) == {"%2 = udiv i32 %a, 7"}
    block = next(each for each in parts.of_step(history, 0)["blocks"] if each["label"] == "1")
    assert history.function_ir.splitlines()[block["irLine"] - 1].startswith("1:")
