"""`tables.decisions`, on what LLVM 22 and 20 really print. The dumps around each step are the oracle."""

from functools import cache
from string import Formatter

import pandas as pd
import pytest

import mirlab
from mirlab import MirlabError, tables
from mirlab.explain.decisions import VOCABULARIES, decisions
from mirlab.history.debug import DebugText
from tests.decision_oracles import mistakes
from tests.workloads import CASES

INPUTS = {
    "x86": ("branches.c", {"target": "x86_64"}),
    "arm64": ("branches.c", {"target": "aarch64", "cpu": "neoverse-v2", "opt": 3}),
    "arm": ("branches.c", {"target": "armv7"}),
    "z": ("branches.c", {"target": "s390x", "cpu": "z10"}),
    "motion": ("motion.c", {"target": "x86_64"}),
    "tails": ("tails.ll", {}),
    "pairs": ("pairs.c", {"target": "aarch64"}),
    "small": ("pairs.c", {"target": "aarch64", "clang_args": ["-Oz"]}),
    "pair-why": ("pair-why.c", {"target": "aarch64"}),
    "shrink-wrap-why": ("shrink-wrap-why.c", {"target": "riscv64"}),
    "waitcnt-why": ("waitcnt-why.ll", {"cpu": "gfx942"}),
}
# The input and function; then a row's pass, decision and reason, and a part of its instruction and of its sentence.
ROWS = """
x86 cmov_load x86-cmov-conversion done load | CMOV32rm | became a branch
x86 cmov_kept x86-cmov-conversion declined no-reason | CMOV32rr | tables.options
x86 seek x86-cmov-conversion done no-reason | CMOV64rr | tables.options
x86 seek machine-cse declined unprofitable | MOV32r0 | computes the same
arm64 guarded_load early-ifcvt declined load | LDRWui | bb.0 stays
arm64 guarded_store early-ifcvt declined side-effect | STRWui | bb.0 stays
arm64 only_effects early-ifcvt declined no-phi | CBZW | bb.2
arm64 cheap_sides early-ifcvt done converted | Bcc | bb.0 is gone
arm64 cheap_sides machine-cse done propagated | | COPY
arm64 slow_side early-ifcvt declined resources | Bcc | cycles
arm64 cmov_load select-optimize declined unprofitable | select i1 | stays
arm64 coin select-optimize declined unpredictable | !unpredictable | stays
arm64 rarely select-optimize done predictable | !prof | became a branch
arm64 seek select-optimize done critical-path | select i1 | cycles
arm guarded_load if-converter done predicated | Bcc | predicate
arm guarded_call if-converter declined no-reason | Bcc | tables.options
z guarded_load early-ifcvt declined no-select | PHI | no select
motion late_frame shrink-wrap done shrink-wrapped | | prologue goes in bb.
motion on_stack shrink-wrap declined stack-object | %stack.0 | stays in bb.0
motion late_frame machine-sink done sunk | | moved there
motion sunk machine-sink declined phi-edge | MOV32ri64 5 | Only PHIs
motion scale machine-sink declined critical-edge | | do not run it now
motion late_frame tailduplication done duplicated | | copied into its predecessor
motion late_frame tailduplication done absorbed | | became one block
motion sunk tailduplication declined no-reason | | tables.options
motion scale loop-reduce done rewritten | phi | As written it took
motion scale loop-reduce declined outer-loop | phi | innermost
motion scale early-machinelicm done invariant | MOV64ri 20015998343868 | moved to bb.
motion scale early-machinelicm done merged | MOV32r0 | erased
motion scale early-machinelicm declined cheap | | PHI
motion on_stack register-coalescer done joined | COPY | was merged into
motion on_stack register-coalescer declined physical | COPY $rdi | gives $rdi to
motion swapped register-coalescer declined interference | COPY | They clash at
motion scale register-coalescer done rematerialized | COPY | MOV32r0
motion on_stack greedy done assigned | | which was free
motion swapped greedy done missed-hint | COPY | preferred $r
motion crowded greedy done evicts | | took $r
motion crowded greedy done evicted | | back into the queue
motion crowded greedy declined deferred | | It waits
motion crowded greedy done split-region | | was split into %
motion crowded greedy done spilled | | is a piece of %
motion crowded greedy done hint | | moved from $r
motion scale greedy done split-blocks | | was split into %
motion again machine-cp done propagated | | in place of $r
motion again machine-cp done redundant | COPY | already holds
motion again machine-cp declined needed | COPY | stays
motion sunk block-placement done likeliest | JCC_1 | follows bb.0
motion sunk block-placement declined better-predecessor | JCC_1 | does not follow bb.0
motion late_frame block-placement declined less-likely | JCC_1 | does not follow bb.0
motion late_frame block-placement done no-successor-free | | by frequency
motion crowded block-placement done loop-top | | top of their loop
tails long_tail branch-folder done merged | | the same instructions
tails short_tail branch-folder declined short-tail | | length 1, and it takes 3
pairs loads aarch64-ldst-opt done paired | LDRXui | LDPXi
pairs aliased aarch64-ldst-opt declined alias | LDRXui | `STRXui $x8, $x1, 0` lies between
pairs aliased aarch64-ldst-opt declined no-partner | STRXui | end of the block
pairs chase aarch64-ldst-opt declined base-changes | LDRXui | base register
pairs repeats aarch64-ldst-opt declined call | STRXui | BL @note
pairs repeats machine-outliner declined not-enabled | | -Oz
small repeats machine-outliner done outlined | BL @OUTLINED_FUNCTION_0 | bytes
small repeats machine-outliner declined no-benefit | | threshold
pair-why fill shrink-wrap declined no-frame | | nothing to move
pair-why fill aarch64-ldst-opt declined offset-range | $x0, 64 | -1024 to 1008 bytes
shrink-wrap-why logged shrink-wrap declined callee-saved | $x8 = COPY $x11 | callee-saved $x8. So the prologue stays in bb.0
waitcnt-why gather machine-cse done redundant | | erased
waitcnt-why gather si-insert-waitcnts done pending-result | S_WAITCNT 49279 | lgkmcnt(0)
waitcnt-why gather si-insert-waitcnts done memory-order | S_WAITCNT 3952 | `s_waitcnt vmcnt(0)`
"""
SWEPT = {22: {"z", "arm"}, 20: INPUTS.keys() - {"motion", "waitcnt-why"}}


@cache
def traced(name, llvm=22):
    file, options = INPUTS[name]
    return mirlab.trace(CASES / "why" / file, llvm=llvm, **options)


@pytest.mark.parametrize(
    ("name", "llvm"),
    [
        pytest.param(name, llvm, marks=pytest.mark.sweep if name in SWEPT[llvm] else ())
        for name in INPUTS
        for llvm in (22, 20)
    ],
)
def test_rows(name, llvm):
    wanted = {line.split()[1] for line in ROWS.strip().split("\n") if line.split()[0] == name}
    found = {
        each.name: (each, list(decisions(each))) for each in traced(name, llvm).each() if each.name in wanted
    }
    missing = []
    for line in ROWS.strip().split("\n"):
        head, instruction, detail = map(str.strip, line.split("|"))
        of, function, *kind = head.split()
        rows = found[function][1] if of == name else None
        if rows is not None and not any(
            [row.pass_name, row.decision, row.reason] == kind
            and instruction in (row.instruction or "")
            and detail in row.detail
            for row in rows
        ):
            missing.append(line)
    assert missing == []
    for history, rows in found.values():
        assert list(mistakes(history, rows)) == []
        assert [row.said for row in rows if row.reason in ("unrecognized", "left-out")] == []
        for row in (row for row in rows if row.place.position >= 0):
            assert (row.place.instruction(history).text, row.place.block(history)) == (
                row.instruction,
                row.block,
            )


def test_a_pass_that_retries_gives_one_row():
    step = traced("shrink-wrap-why")["logged"]["shrink-wrap"]
    assert step.debug.count("Use or define CSR(1)") > 1
    [row] = tables.decisions(step).itertuples()
    assert (row.block, row.step, row.side, row.evidence) == (0, step.index, "before", "observed")
    assert row.said in step.debug
    assert step.note == ""


@pytest.mark.parametrize("llvm", [22, 20])
def test_a_wait_names_the_load_and_the_path(llvm):
    step = traced("waitcnt-why", llvm)["gather"]["si-insert-waitcnts"]
    [row] = tables.decisions(step).query("ir_block == 'second' and reason == 'pending-result'").itertuples()
    assert row.detail.startswith("`s_waitcnt vmcnt(0)`")
    assert "load from %ir.slot" in row.detail
    assert row.detail.endswith("on the path bb.0.entry, bb.2.mid, bb.3.second, which skips bb.1.first.")


def test_a_trace_a_history_and_a_step_agree():
    run = traced("tails")
    whole, step = tables.decisions(run), run["short_tail"]["branch-folder"]
    own = whole[(whole.function == "short_tail") & (whole.step == step.index)].drop(columns="function")
    assert len(own)
    pd.testing.assert_frame_equal(own.reset_index(drop=True), tables.decisions(step))


def test_an_ir_step_has_rows_with_no_machine_step():
    frame = tables.decisions(traced("motion")["scale"].ir_steps["loop-reduce"])
    assert frame.step.isna().all()
    assert frame.ir_block.notna().all()
    assert list(frame.reason) == ["rewritten", "outer-loop"]


def test_an_evicted_vreg_has_its_weight():
    step = traced("motion")["crowded"]["greedy", 2]
    evicted = tables.decisions(step).query("reason == 'evicted'")
    assert len(evicted)
    for row in evicted.itertuples():
        assert f"unassigning {row.vreg} " in row.said
        assert any(f":{row.vreg} " in line and f"{row.weight:e}" in line for line in step.debug.split("\n"))


def rows_for(monkeypatch, name, text):
    step = traced("motion")["scale"][name]
    monkeypatch.setattr(step, "find_debug", lambda _: text)
    return list(decisions(step))


def test_an_unknown_refusal_is_not_taken_for_success(monkeypatch):
    text = traced("motion")["scale"]["machine-cse"].debug.replace("Not profitable", "The moon is full")
    rows = [row for row in rows_for(monkeypatch, "machine-cse", DebugText(text)) if "moon" in row.said]
    assert {(row.decision, row.reason, row.evidence) for row in rows} == {
        (None, "unrecognized", "unexplained")
    }


def test_words_that_were_left_out_are_reported(monkeypatch):
    [row] = rows_for(monkeypatch, "greedy", DebugText(None, "It had other code."))
    assert (row.reason, row.detail, row.evidence) == ("left-out", "It had other code.", "unexplained")


def test_a_pass_with_no_patterns_keeps_its_text():
    step = traced("motion")["scale"]["twoaddressinstruction"]
    [row] = decisions(step)
    assert (row.reason, row.said) == ("unrecognized", step.debug.strip())


def test_with_no_source_of_reasons_it_says_how_to_get_one():
    history = mirlab.trace(CASES / "why" / "tails.ll", llvm=19)["long_tail"]
    for subject in (history, history["greedy"]):
        with pytest.raises(MirlabError, match="mirlab install assertions"):
            tables.decisions(subject)


def test_a_sentence_uses_only_facts_that_its_lines_give():
    """The patterns of rare lines cannot all be provoked."""
    added = {"shown", "pieces", "victims", "formulas", "register", "count"}
    for name, vocabulary in VOCABULARIES.items():
        for pattern in vocabulary.verdicts + vocabulary.asides:
            lines = " ".join(vocabulary.opens + pattern.templates).replace("*}", "}")
            wanted = {field for _, field, _, _ in Formatter().parse(pattern.sentence) if field} - added
            assert [field for field in wanted if f"{{{field}}}" not in lines] == [], (name, pattern.reason)
