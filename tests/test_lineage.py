from collections import Counter

import pytest

import mirlab
from benchmarks.lineage import score
from mirlab.diffing.result import Diff
from mirlab.tables import lineage
from tests.workloads import CASES

TAILS = """
---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $edi, $esi, $rdx
    TEST32rr $edi, $edi, implicit-def $eflags
    JCC_1 %bb.2, 4, implicit $eflags
  bb.1:
    liveins: $esi, $rdx
    $eax = MOV32ri 1
{0}
  bb.2:
    liveins: $esi, $rdx
    $eax = MOV32ri 2
{1}
"""
TAIL = "".join(f"    MOV32mr $rdx, 1, $noreg, {offset}, $noreg, $esi\n" for offset in (0, 4, 8, 12))


def only(path, **options):
    return next(iter(mirlab.trace(CASES / path, **options).values()))


def story(table):
    return list(zip(table.pass_name, table.event, strict=True))


def body(*lines):
    text = "---\nname: f\nbody: |\n  bb.0:\n" + "".join(f"    {line}\n" for line in lines)
    return mirlab.parse_mir(text, target="x86_64")["f"]


@pytest.fixture(scope="module")
def named():
    return only("named-vregs/pipeline.mir", target="x86_64")


def test_an_add_is_followed_into_the_lea_that_has_its_result(named):
    table = lineage(named, "%sum")
    assert story(table) == [
        ("input", "created"),
        ("twoaddressinstruction", "rewritten"),
        ("register-coalescer", "rewritten"),
        ("virtregrewriter", "rewritten"),
    ]
    assert ["LEA64_32r" in text for text in table.text] == [False, True, True, True]
    # llc builds the LEA anew, so no address backs that link.
    assert list(table.evidence) == ["observed", "inferred", "observed", "observed"]


def test_every_way_of_naming_it_gives_the_same_story(named):
    expected = lineage(named, "%sum")
    last = named[-1].after.instructions[2]
    written = "%sum:gr32 = ADD32rr %lhs, %rhs, implicit-def dead $eflags"
    for subject in (last, last.text, written, named[0].before.instructions[2]):
        assert lineage(named, subject).equals(expected)


def test_step_chooses_what_a_name_means(named):
    assert "ADD32rr" not in lineage(named, "%prod").text[0]
    joined = lineage(named, "%prod", step="register-coalescer")
    assert [text.split()[2] for text in joined.text[joined.event == "created"]] == ["ADD32rr", "IMUL32rr"]


def test_a_vreg_outlives_its_coalesced_copy_but_the_instruction_does_not(named):
    assert story(lineage(named, "%5"))[:2] == [
        ("twoaddressinstruction", "created"),
        ("register-coalescer", "merged"),
    ]
    copy = next(i for i in named["twoaddressinstruction"].diff.added if i.defs[0].name == "%5")
    assert story(lineage(named, copy))[-1] == ("register-coalescer", "erased")


def test_cse_merges():
    history = only("cse/in-block.mir", target="aarch64", passes="machine-cse")
    (erased,) = history[0].diff.removed
    table = lineage(history, erased)
    assert story(table) == [("input", "created"), ("machine-cse", "merged")]
    assert erased.opcode in table.text[1]
    assert table.text[1] != erased.text
    assert table.evidence[1] == "inferred"


def test_tail_merging():
    ending = TAIL + "    RET 0, $eax"
    history = mirlab.trace(code=TAILS.format(ending, ending), target="x86_64", passes="branch-folder")["f"]
    step = history["branch-folder"]
    merged = step.relatives.merged
    assert len(merged) == 5
    assert all(step.before.instructions[a].text == step.after.instructions[b].text for a, b in merged.items())


def test_tail_duplication():
    code = TAILS.format("    JMP_1 %bb.3", "  bb.3:\n    liveins: $eax\n    RET 0, $eax")
    history = mirlab.trace(code=code, target="x86_64", passes="tailduplication")["f"]
    returns = [i for i in history[-1].after.instructions if i.opcode == "RET"]
    assert len(returns) == 2
    assert "duplicated" in set(lineage(history, history[0].before.instructions[-1]).event)
    assert all(lineage(history, each).pass_name[0] == "input" for each in returns)


def test_a_phi_is_rewritten_into_its_copy_and_never_moved(png):
    step = png["phi-node-elimination"]
    assert not [change for change in step.diff.moved if change.before.is_phi]
    for phi in [i for i in step.before.instructions if i.is_phi][::9]:
        table = lineage(png, phi, step=step)
        (row,) = table[table.step == step.index].itertuples()
        assert row.event == "rewritten"
        assert row.text.startswith(f"{phi.defs[0]} = ")


def test_rows_point_at_their_text_and_observed_links_keep_their_address(png):
    events = Counter()
    for instruction in png[-1].after.instructions[::7]:
        table = lineage(png, instruction, step=png[-1])
        assert table.event[0] == "created"
        assert table.step.is_monotonic_increasing
        for row in table.itertuples():
            events[row.event] += 1
            step = png[row.step]
            there = getattr(step, row.side).instructions[row.position]
            assert there.text == row.text
            if row.evidence == "observed" and row.event in ("rewritten", "moved"):
                assert there.address in {i.address for i in step.before.instructions}
    assert {"created", "rewritten", "moved", "merged", "duplicated"} <= set(events)


@pytest.mark.slow
def test_nothing_is_observed_without_addresses():
    table = lineage(only("named-vregs/pipeline.mir", target="x86_64", llvm=14), "%sum")
    assert len(table) > 2
    assert set(table.evidence) == {"inferred"}


def test_text_alone_agrees_with_addresses(png):
    agreed, total = Counter(), Counter()
    score(png, agreed, total)
    assert total["changed"] > 3000
    assert all(agreed[measure] >= 0.98 * total[measure] for measure in total)


def test_stack_slots_that_trade_numbers_move_nothing():
    stores = [f"MOV32mi $rsp, 1, $noreg, {offset}, $noreg, 0" for offset in (0, 4, 8)]
    diff = Diff(body(*stores[:2]), body(*stores[1:]), addresses=False)
    assert (len(diff.modified), diff.moved, diff.added) == (2, (), ())


@pytest.mark.slow
def test_a_widened_instruction_is_not_its_truncation():
    history = only("phi/narrow.ll", target="aarch64", global_isel=True, llvm=14)
    changes = [(c.before.opcode, c.after.opcode) for c in history["legalizer"].diff.modified]
    assert {("G_PHI", "G_PHI"), ("G_UDIV", "G_UDIV")} <= set(changes)


@pytest.mark.parametrize(
    ("subject", "step", "message"),
    [
        ("%summ", None, "Nearest: %sum"),
        ("%sum", "virtregrewriter", "at that step"),
        ("$eax", None, "physical register"),
        ("RET 1", None, "no instruction"),
        ("", None, "no instruction"),
        (3, None, "give an Instruction"),
        ("%sum", "no-such-pass", "no pass named"),
        ("%sum", 1.5, "step must be"),
    ],
)
def test_bad_subjects(named, subject, step, message):
    with pytest.raises(mirlab.MirlabError, match=message):
        lineage(named, subject, step=step)


def test_ambiguous_text_is_refused(png):
    text, _ = Counter(i.text for i in png[0].after.instructions).most_common(1)[0]
    with pytest.raises(mirlab.MirlabError, match="Choose one"):
        lineage(png, text)


def test_a_trace_is_refused(sample):
    with pytest.raises(mirlab.MirlabError, match="one History"):
        lineage(sample, "%0")
