import pandas as pd
import pytest

import mirlab
from benchmarks.copies import check
from mirlab.plots.copies import copy_matrix as draw
from mirlab.tables import copies, copy_matrix, mux_expansions
from tests.workloads import CASES, PNG, stb

MATRIX = pd.read_csv(CASES / "systemz/copy-matrix.tsv", sep="\t", keep_default_na=False)


def systemz(lines, passes, live=""):
    head = (
        f"tracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: {live}\n" if live else "body: |\n  bb.0:\n"
    )
    code = f"---\nname: f\n{head}" + "".join(f"    {line}\n" for line in lines)
    return mirlab.trace(code=code, target="s390x", cpu="z13", passes=passes)["f"]


def test_copy_physregs_routes_through_a_low_word():
    history = mirlab.trace(
        CASES / "systemz/special-copies.mir", target="s390x", passes="systemz-copy-physregs"
    )
    table = copies(history["f"])
    routed = table[table.pass_name == "systemz-copy-physregs"]
    assert list(zip(routed.src, routed.dst, routed.lowered_to, strict=True)) == [
        ("$a2", "%ar", "EAR"),
        ("$cc", "%flags", "IPM"),
        ("%in", "$a3", "SAR"),
    ]
    assert all(via.endswith(":gr32bit") for via in routed.via)
    made = table[table.created_by == "systemz-copy-physregs"]
    assert list(made.src_class) == ["gr32bit", "gr32bit", "grx32bit"]
    assert set(table.drop(routed.index).outcome) == {"pending"}


@pytest.mark.parametrize("facts", [True, False])
def test_neighbouring_copies_each_get_their_own_expansion(facts, monkeypatch):
    """Every legal pair in one block, where nothing but order and registers tells the expansions apart."""
    cells = copy_matrix("s390x", cpu="z13")
    history = systemz(cells["copy"][cells.legal], "postrapseudos")
    if not facts:
        for module in (
            "explain.copies",
            "explain.copies.endings",
            "diffing.expansion",
            "diffing.matching",
        ):
            monkeypatch.setattr(f"mirlab.{module}.facts_for", lambda target: None)
    table, expected = copies(history), list(cells.lowered_to[cells.legal])
    wrong = table[table.lowered_to != expected]
    assert wrong.empty if facts else set(wrong.evidence) <= {"inferred"}


def test_illegal_agrees_with_the_verifier():
    cells = copy_matrix("s390x", cpu="z13")
    lines = [line for n, copy in enumerate(cells["copy"]) for line in (copy, f"$r9d = LGHI {n}")]
    code = "---\nname: f\nbody: |\n  bb.0:\n" + "".join(f"    {line}\n" for line in lines)
    table = copies(mirlab.trace(code=code, target="s390x", cpu="z13", passes="postrapseudos")["f"])
    assert list(table.outcome == "illegal") == list(~cells.legal)


@pytest.mark.parametrize(("llvm", "outcome"), [(10, "illegal"), (11, "lowered")])
def test_the_high_word_ear(llvm, outcome):
    run = mirlab.trace(CASES / "systemz/ear-bug.ll", target="s390x", cpu="z196", opt=0, llvm=llvm)
    table = copies(run["f"])
    (row,) = table[table.src == "$a0"].itertuples()
    assert (row.outcome, row.lowered_to, row.src_class) == (outcome, "EAR", "ar32bit")
    assert (row.became == "$r0h = EAR $a0") == (llvm == 10)
    assert set(table.evidence) == {"inferred"}


def test_outcomes_on_a_small_function():
    table = copies(mirlab.trace(CASES / "named-vregs/pipeline.mir", target="x86_64")["f"])
    assert list(zip(table.dst, table.created_by, table.outcome, table.reason, strict=True)) == [
        ("%lhs", "input", "erased", "kill"),
        ("%rhs", "input", "erased", "kill"),
        ("$eax", "input", "erased", "identity"),
        ("%4.sub_32bit", "twoaddressinstruction", "coalesced", "joined"),
        ("%5.sub_32bit", "twoaddressinstruction", "coalesced", "joined"),
        ("%prod", "twoaddressinstruction", "coalesced", "joined"),
    ]


@pytest.mark.parametrize("target", [None, "s390x", "aarch64"])
def test_llc_contradicts_no_row_of_real_code(target, png):
    history = mirlab.trace(stb(target))[PNG] if target else png
    outcomes, contradicted = check([history])
    assert contradicted == []
    assert min(outcomes[each] for each in ("coalesced", "erased", "lowered")) > 20
    assert not outcomes["pending"] + outcomes["illegal"]
    table = copies(history)
    for step in history:
        made, ended = (table.created_by == step.name).sum(), (table.pass_name == step.name).sum()
        runs = [s for s in history if s.name == step.name]
        growth = sum(i.is_copy for s in runs for i in s.after.instructions)
        assert made - ended == growth - sum(i.is_copy for s in runs for i in s.before.instructions)
    assert all("%stack." in text for text in table.became[table.reason.isin(["store", "reload"])])


def test_mux_expansions():
    run = mirlab.trace(CASES / "systemz/mux.mir", target="s390x", cpu="z13", passes="postrapseudos")
    table = mux_expansions(run["f"])
    assert list(table.expanded_to) == [
        *("LHI", "IIHF", "L", "LY", "LFH", "ST", "STFH"),
        *("LLCR", "RISBHL", "RISBLH", "AHIK", "RISBHL AIH"),
    ]
    assert list(table.words[[0, 1, 8]]) == ["low", "high", "mixed"]


def test_a_mixed_select_expands_into_a_branch():
    lines = ["$r2l = LOCRMux $r2l, $r3h, 14, 8, implicit $cc", "Return implicit $r2l"]
    (row,) = mux_expansions(systemz(lines, "systemz-post-rewrite", "$r2l, $r3h, $cc")).itertuples()
    assert (row.pass_name, row.expanded_to) == ("systemz-post-rewrite", "BRC COPY")


def test_a_trace_and_an_empty_table_keep_their_columns(sample):
    table = copies(sample)
    assert set(table.function) == set(sample)
    empty = copies(systemz(["Return"], "postrapseudos"))
    assert empty.empty
    assert empty.dtypes.equals(table.dtypes.drop("function"))


@pytest.mark.parametrize("cpu", sorted(set(MATRIX.cpu)))
def test_copy_matrix(cpu):
    table, expected = copy_matrix("s390x", cpu=cpu), MATRIX[MATRIX.cpu == cpu]
    for column in ("dst", "src", "emitted", "verifier"):
        assert list(table[column]) == list(expected[column])
    assert list(table.legal) == list(expected.verifier == "ok")


@pytest.mark.slow
def test_copy_matrix_asks_the_llc_it_is_given():
    table = copy_matrix("s390x", cpu="z196", llvm=10).set_index(["dst", "src"])
    assert "FP16" not in table.index
    assert (table.lowered_to["GR32", "AR32"], table.legal["GR32", "AR32"]) == ("EAR", True)
    assert (table.lowered_to["GRH32", "AR32"], table.legal["GRH32", "AR32"]) == ("EAR", False)


def test_copy_matrix_where_llc_stops():
    table = copy_matrix("x86_64", classes=["gr32", "gr64"])
    assert list(table.lowered_to) == ["MOV32rr", "", "", "MOV64rr"]
    assert "Cannot emit physreg copy" in table.verifier[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cpu": "z31"}, "not a processor"),
        ({"classes": "gr32bt"}, "Nearest: gr32bit"),
        ({"target": "aarch64"}, "classes="),
        ({"target": "nvptx64"}, "no physical registers"),
        ({"target": None}, "needs a target"),
    ],
)
def test_copy_matrix_refuses(arguments, message):
    with pytest.raises(mirlab.MirlabError, match=message):
        copy_matrix(**arguments)


def test_the_plot_shows_every_cell():
    labels = [text.get_text() for text in draw("s390x", cpu="z13").axes[0].texts]
    assert (len(labels), labels.count("×")) == (225, 194)
    assert labels[:2] == ["LR", "RISBLH"]
