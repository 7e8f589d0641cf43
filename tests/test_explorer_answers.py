"""Expanded pseudos, the instruction card and spills in the Registers pane, in Python and on a laptop's screen."""

import re

import pytest
from playwright.sync_api import expect

import mirlab
from mirlab.explain.allocation.marks import spill_marks
from mirlab.explain.emitted import emitted
from mirlab.explain.values import moves
from tests.browser import chromium, showing
from tests.meaning_oracles import last_holders

CONSTANT, ADDRESS = "int f(int a) { return a * 100003; }", "static int s[9]; int *f(int a) { return s + a; }"
EXTERNAL = "extern int e; int f(void) { return e; }"
PROGRAM = """
void tick(void);
int scale(int a) { return a * 100003; }
long shifted(long a, long b) { return a + (b << 1); }
int pick(int *p, unsigned i) { return p[i]; }
void crowd(volatile long *p) { %s tick(); %s }
""" % tuple(" ".join(map(form.format, range(13))) for form in ("long v{0} = p[{0}];", "p[{0}] = v{0};"))  # noqa: UP031


@pytest.mark.parametrize(
    ("target", "flags", "code", "pseudo", "mnemonics"),
    [
        ("aarch64", "", CONSTANT, "MOVi32imm", "mov movk mul"),
        ("aarch64", "", ADDRESS, "MOVaddr", "adrp add add"),
        ("aarch64-linux-gnu", "-fPIC", EXTERNAL, "LOADgot", "adrp ldr ldr"),
        ("armv7a-none-eabi", "", CONSTANT, "MOVi32imm", "movw movt mul"),
        ("thumbv7m-none-eabi", "", CONSTANT, "t2MOVi32imm", "movw movt muls"),
        ("riscv64-linux-gnu", "-fPIC", EXTERNAL, "PseudoLGA", "auipc ld lw"),
        ("i686", "-Os", "int f(void) { return 1; }", "MOV32r1", "xorl incl"),
    ],
)  # fmt: skip
def test_a_value_is_in_every_instruction_of_its_pseudo(target, flags, code, pseudo, mnemonics):
    history = mirlab.trace(code=code, target=target, clang_args=flags)["f"]
    first = history["finalize-isel"]
    vreg = next(i for i in first.after.instructions if i.opcode == pseudo).defs[0].name
    *_, (_, holders) = last_holders(history, moves(history), vreg, first.index)
    marked, lines = {each.position for each in holders}, history.assembly.split("\n")
    sources = emitted(history[-1].after, history.assembly).items()
    found = [lines[n].split()[0] for n, source in sources if source.position in marked]
    assert [word for word in found if not word.startswith("ret")] == mnemonics.split()


@pytest.fixture(scope="module")
def run():
    return mirlab.trace(code=PROGRAM, target="aarch64")


def test_lineage_tells_the_rest_of_an_expansion(run):
    vreg = next(i for i in run["scale"][0].after.instructions if i.opcode == "MOVi32imm").defs[0].name
    rows = mirlab.tables.lineage(run["scale"], vreg)
    movk = rows[rows.text.str.contains("MOVKWi")].iloc[0]
    assert (movk.pass_name, movk.event) == ("aarch64-expand-pseudo", "created")
    assert re.match("expands .* MOVi32imm 100003", movk.detail)


def test_the_marks_of_a_spill_are_those_of_the_table(run):
    table, [shortage] = mirlab.tables.spills(run["crowd"]), spill_marks(run["crowd"])["shortages"]
    assert shortage["vregs"] == list(table.vreg.unique())
    assert shortage["text"] == (
        f"values live across the call to @tick need 14 general registers, and it preserves {table.limit[0]}"
    )
    assert spill_marks(run["scale"]) == {"shortages": [], "accesses": []}


@pytest.fixture(scope="module")
def visit(run, tmp_path_factory):
    address = mirlab.report(run, tmp_path_factory.mktemp("report") / "r.html").as_uri()
    with chromium(1280, 800) as page:

        def visit(link, pane="diff"):
            page.goto("about:blank")
            page.goto(f"{address}#{link}&pane={pane}")
            showing(page.locator(".ml-explorer"), pane)
            return page

        yield visit


def test_the_card_quotes_the_assembly_and_the_ir(visit):
    page = visit("function=shifted")
    card = page.get_by_role("tooltip")
    page.locator(".ml-cell", has_text="ADDXrs").locator(".tn").first.hover()
    expect(card.locator(".ml-written .ml-code")).to_have_text(["add x0, x0, x1, lsl #1"])
    expect(card.locator(".ml-origin")).to_contain_text("= add nsw i64")
    expect(card).not_to_contain_text("input 3")

    visit("function=scale").locator(".ml-cell .to", has_text="MOVi32imm").hover()
    expect(card.locator(".ml-written .ml-code")).to_have_text([re.compile("^mov w"), re.compile("^movk w")])

    visit("function=pick", "assembly").locator(".ml-assembly .to", has_text="ldr").hover()
    for words in ("LDRWroW", "printed as part of uxtw #2", "= load i32"):
        expect(card).to_contain_text(words)


def test_a_followed_value_marks_movk(visit):
    page = visit("function=scale")
    page.locator(".ml-cell", has_text="MOVi32imm").locator("[data-register]").first.click()
    page.keyboard.press("5")
    expect(page.locator(".ml-assembly .ml-text:has(.ml-selected) .to")).to_have_text(["mov", "movk", "mul"])


def test_registers_shows_what_a_call_preserves_and_what_was_spilled(visit, run):
    [shortage] = spill_marks(run["crowd"])["shortages"]
    page = visit("function=crowd&pass=machine-scheduler", "registers")
    expect(page.locator(".ml-shortage")).to_contain_text(shortage["text"])
    expect(page.locator(".ml-cell:has(.to:text-is('BL')) .ml-problem")).to_contain_text(shortage["vregs"][0])
    dashed = page.locator(".ml-spilled").evaluate_all("bars => bars.map(bar => bar.dataset.register)")
    assert set(dashed) == set(shortage["vregs"])

    visit("function=crowd&pass=virtregrewriter", "registers")
    stored = page.locator(".ml-cell", has_text=re.compile(f"spill of {shortage['vregs'][0]}$"))
    expect(stored).to_contain_text("%stack.")
