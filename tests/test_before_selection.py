"""IR passes, the way from IR to MIR, and what LLVM said, held against llc's own output."""

import re
from dataclasses import replace

import pytest

import mirlab
from mirlab import MirlabError, MirlabWarning, tables
from mirlab.capture.queries import selection
from mirlab.diffing.ir import IrDiff
from tests.workloads import CASES, clang, llc, output_of

LOOPS = CASES / "loops.c"
PLAIN = """target triple = "x86_64-linux-gnu"
define i32 @f(ptr %p, i32 %x, i32 %y) {
  %q = getelementptr i32, ptr %p, i64 3
  %v = load i32, ptr %q
  %d = sdiv i32 %x, %y
  %r = xor i32 %d, 77
  store i32 %v, ptr %p
  ret i32 %r
}
"""


def ir_of(version):
    return output_of(
        [clang(version), "-O1", "-S", "-emit-llvm", "--target=x86_64-linux", "-o-", LOOPS]
    ).stdout


def body(text, name):
    code = re.search(rf"^ *define [^\n]*@{name}\(.*?^ *}}", text, re.M | re.S)[0]
    return [re.sub(r"[!#]\d+|;.*", "", line).strip() for line in code.split("\n")[1:] if line.strip()]


@pytest.mark.parametrize("version", [10, 22])
def test_each_ir_step_ends_where_llc_stops_after_it(version):
    ir = ir_of(version)
    history = mirlab.trace(code=ir, llvm=version)["fill"]
    for name, side in (("loop-reduce", "after"), ("codegenprepare", "before"), ("codegenprepare", "after")):
        written = llc(f"-stop-{side}={name}", stdin=ir, version=version).stdout
        assert body(getattr(history.ir_steps[name], side), "fill") == body(written, "fill")
    assert "scevgep" in "".join(history.ir_steps["loop-reduce"].diff.added)
    assert not history.ir_steps["expand-reductions"].changed
    assert history.ir_steps[-1].after == history.function_ir
    assert history[0].name == "x86-isel"


def test_a_log_has_the_ir_steps_that_it_printed():
    ir = ir_of(22)
    logged, live = mirlab.parse_log(llc("-print-after-all", stdin=ir).stderr), mirlab.trace(code=ir)
    changes = [[(s.name, s.summary) for s in run["fill"].ir_steps if s.changed] for run in (logged, live)]
    assert changes[0] == changes[1] != []
    assert not mirlab.parse_log(llc("-print-after=machine-cse", stdin=ir).stderr)["fill"].ir_steps


def test_an_ir_diff_ignores_renumbering_and_not_rewiring():
    def function(*lines):
        return "define i32 @f(i32 %0) {\n" + "".join(f"  {line}\n" for line in lines) + "}"

    old = function("%2 = add i32 %0, 1", "%3 = mul i32 %2, %2", "ret i32 %3")
    grown = IrDiff(
        old, function("%2 = shl i32 %0, 4", "%3 = add i32 %0, 1", "%4 = mul i32 %3, %3", "ret i32 %4")
    )
    assert (grown.added, grown.summary) == (["%2 = shl i32 %0, 4"], "1 added")
    assert IrDiff(old, old.replace("ret i32 %3", "ret i32 %2")).summary == "1 modified"


@pytest.mark.parametrize(
    "options", [{}, {"opt": 0}, {"target": "aarch64", "global_isel": True}, {"target": "mips"}]
)
def test_selection_names_the_ir_instruction(options):
    history = mirlab.trace(code=PLAIN, **options)["f"]
    rows = tables.selection(history)
    assert list(rows.instruction) == [each.text for each in history[0].after.instructions]
    assert set(rows.evidence) == {"observed"}
    for word, origin in {"DIV": "%d = sdiv", "XOR": "%r = xor", r":: \(store": "store i32 %v"}.items():
        (ir,) = set(rows[rows.instruction.str.contains(word)].ir)
        assert ir.startswith(origin)


def test_selection_keeps_the_source_line():
    rows = tables.selection(mirlab.trace(LOOPS, target="x86_64", opt=1)["fill"])
    (row,) = rows[rows.instruction.str.contains("MULSS")].itertuples()
    assert "fmul" in row.ir
    assert "loops.c:15:" in row.location


def test_selection_says_when_line_numbers_change_the_code(monkeypatch):
    real = selection.answer

    def shorter(captured):
        (block,) = (function := real(captured)).blocks
        return replace(function, blocks=(replace(block, instructions=block.instructions[1:]),))

    monkeypatch.setattr(selection, "answer", shorter)
    with pytest.warns(MirlabWarning, match="selected differently"):
        rows = tables.selection(mirlab.trace(code=PLAIN)["f"])
    assert set(rows.evidence) == {"inferred"}
    with pytest.raises(MirlabError, match="not a log"):
        tables.selection(mirlab.parse_log(llc("-print-after-all", stdin=PLAIN).stderr)["f"])


@pytest.mark.parametrize("version", [14, 22, 23])
def test_remarks_are_clangs_own_on_the_step_that_made_them(version):
    asked = [
        "-Rpass-missed=regalloc",
        "-Rpass-analysis=prolog",
        "-O2",
        "--target=x86_64-linux",
        "-S",
        "-o-",
        LOOPS,
    ]
    said = re.findall(
        r"loops.c:(?:19|[23]\d):\d+: remark: (.*?) *\[-Rpass", output_of([clang(version), *asked]).stderr
    )
    history = mirlab.trace(LOOPS, target="x86_64", llvm=version)["busy"]
    allocator = [step for step in history if step.name == "greedy"][-1]
    assert [each.message for each in allocator.remarks + history["prologepilog"].remarks] == said
    rows = tables.remarks(history).set_index("name")
    (header,) = [b.number for b in allocator.after.blocks if b.number in b.successors]
    assert rows.loc["LoopSpillReloadCopies", ["pass_name", "kind", "block"]].tolist() == [
        "greedy",
        "missed",
        header,
    ]


def test_warnings_and_debug_text_are_on_their_step():
    history = mirlab.trace(LOOPS, clang_args="-Wframe-larger-than=64")["busy"]
    assert [step.name for step in history if "stack frame size" in "".join(step.messages)] == ["prologepilog"]
    # Where an assertions build prints -debug-only text: before the dump that follows the pass.
    header = "# *** IR Dump After Machine Common Subexpression Elimination"
    log = llc("-print-after-all", stdin=PLAIN).stderr.replace(
        header, f"Entering: entry\nExamining: %1\n{header}"
    )
    said = {step.name: step.messages for step in mirlab.parse_log(log)["f"] if step.messages}
    assert said == {"machine-cse": ["Entering: entry", "Examining: %1"]}
