import re
from functools import cache

import pytest

import mirlab
from mirlab.tables import cse
from tests.cse_oracle import mistakes
from tests.workloads import CASES, PNG, llc, stb

FILES = sorted((CASES / "cse").glob("*.mir"))


def traced(text, target="aarch64", **options):
    return mirlab.trace(code=text, lang="mir", target=target, passes="machine-cse", **options)["f"]


@cache
def case(name):
    text = (CASES / "cse" / f"{name}.mir").read_text()
    flags = dict(re.findall(r"-m(triple|cpu)=(\S+)", text))
    return traced(text, flags["triple"], cpu=flags.get("cpu"))


def row(history, vreg="%y"):
    table = cse(history)
    [found] = table[table.vreg == vreg].itertuples()
    return found


def function(body):
    lines = "\n".join(f"  {line.strip()}" for line in body.strip().split("\n"))
    return f"---\nname: f\nbody: |\n{lines}\n...\n"


@pytest.mark.parametrize("path", FILES, ids=lambda p: p.stem)
def test_each_case_gives_its_label(path):
    vreg, decision, reason = re.search("EXPECT: (.*)", path.read_text())[1].split()
    history = case(path.stem)
    found = row(history, vreg)
    assert (found.decision, found.reason) == (decision, reason)
    assert found.duplicate_of == "%x" or decision == "hoisted"
    assert getattr(history[found.step], found.side).instructions[found.position].text == found.instruction
    assert list(mistakes(history)) == []


@pytest.mark.parametrize(
    ("name", "culprit"),
    [
        ("phys-clobbered", "$nzcv is redefined by ADDSWrr in between"),
        ("phys-5-between", "5 instructions lie in between"),
        ("phi-user", "%x feeds the phi %m"),
        ("other-subreg", "%q.subreg_h64, where %x reads %q.subreg_l64"),
        ("class-conflict", "%y is gr32_sidi and %x is gr32_ad"),
        ("volatile-invariant", "volatile"),
    ],
)
def test_the_detail_names_the_culprit(name, culprit):
    assert culprit in row(case(name)).detail


ARGUMENTS = "bb.0:\n%a:gpr32 = COPY $w0\n%b:gpr32 = COPY $w1\n%p:gpr64common = COPY $x2\n"
SELECT = "CSINCWr %a, %b, 1, implicit $nzcv"
INVARIANT = ":: (dereferenceable invariant load (s32))"
RULES = [
    (
        "kept physreg",
        "regmask",
        f"$nzcv = IMPLICIT_DEF\n%x:gpr32 = {SELECT}\nBLR %p, csr_aarch64_aapcs\n%y:gpr32 = {SELECT}",
    ),
    (
        "kept physreg",
        "both reads and writes $nzcv",
        "".join(f"%{v}:gpr32 = ADCSWr %a, %b, implicit-def $nzcv, implicit $nzcv\n" for v in "xy"),
    ),
    (
        "kept load",
        "%x cannot be reused",
        f"%x:gpr32 = LDRWui %p, 0 :: (load (s32))\n%y:gpr32 = LDRWui %p, 0 {INVARIANT}",
    ),
    ("kept load", "no memory operand", "%x:gpr32 = LDRWui %p, 0\n%y:gpr32 = LDRWui %p, 0"),
    (
        "kept unprofitable",
        "only copies use %y",
        "%x:gpr32 = MOVi32imm 7\n%y:gpr32 = MOVi32imm 7\n$w3 = COPY %y",
    ),
    (
        "kept class-conflict",
        "type s16",
        "%g:_(s32) = COPY $w3\n%x:_(s8) = G_TRUNC %g\n%y:_(s16) = G_TRUNC %g",
    ),
    (
        "kept not-commutable",
        "G_SUB",
        "%g:_(s32) = COPY $w3\n%h:_(s32) = COPY $w4\n%x:_(s32) = G_SUB %g, %h\n%y:_(s32) = G_SUB %h, %g",
    ),
    (
        "eliminated identical",
        "%x",
        "%t:gpr32 = UDIVWr %a, %b\n%u:gpr32 = UDIVWr %a, %b\n%x:gpr32 = CLZWr %t\n%y:gpr32 = CLZWr %u",
    ),
]


@pytest.mark.parametrize(("verdict", "culprit", "body"), RULES, ids=[rule[1] for rule in RULES])
def test_rules_beyond_the_cases(verdict, culprit, body):
    found = row(traced(function(ARGUMENTS + body)))
    assert (f"{found.decision} {found.reason}", found.duplicate_of) == (verdict, "%x")
    assert culprit in found.detail


def test_commuting_may_invert_a_condition():
    body = """bb.0:
        %a:gr32 = COPY $edi
        %b:gr32 = COPY $esi
        %x:gr32 = CMOV32rr %a, %b, 4, implicit $eflags
        %y:gr32 = CMOV32rr %b, %a, 5, implicit $eflags
        %z:gr32 = SUB32rr %x, %y, implicit-def $eflags"""
    found = row(traced(function(body), "x86_64"))
    assert (found.decision, found.reason, found.duplicate_of) == ("eliminated", "commuted", "%x")


@pytest.mark.parametrize("llvm", [14, 22])
def test_a_compare_has_a_row_though_it_has_no_vreg(llvm):
    body = """bb.0:
        %a:gr32 = COPY $edi
        %b:gr32 = COPY $esi
        CMP32rr %a, %a, implicit-def $eflags
        CMP32rr %a, %a, implicit-def $eflags
        CMP32rr %a, %b, implicit-def $eflags"""
    table = cse(traced(function(body), "x86_64", llvm=llvm))
    assert table[["decision", "position"]].values.tolist() == [["eliminated", 3]]
    assert table.vreg.isna().all()


def test_an_erased_copy_has_a_row():
    found = row(case("copy-prop"), "%c")
    assert (found.decision, found.reason, found.duplicate_of) == ("eliminated", "copy-propagated", "%a")


@pytest.mark.slow
def test_unprofitable_is_observed_only_where_llc_can_be_asked(tmp_path):
    path = CASES / "cse" / "cheap-far.mir"
    run = mirlab.trace(path, passes="machine-cse")
    run.save(tmp_path / "saved.log")
    old = mirlab.trace(path, passes="machine-cse", llvm=14)
    rows = [row(each["f"]) for each in (run, mirlab.read_log(tmp_path / "saved.log"), old)]
    assert {r.reason for r in rows} == {"unprofitable"}
    assert [r.evidence for r in rows] == ["observed", "inferred", "inferred"]


def test_a_target_without_facts_keeps_observations_and_admits_the_rest(without_facts):
    body = """bb.0:
        %a:gpr32 = COPY $a0
        %x:gpr32 = ADDu %a, %a
        %same:gpr32 = ADDu %a, %a
        %t:gpr32 = ADD %a, %a
        %y:gpr32 = ADD %a, %a"""
    history = traced(function(body), "mips")
    assert (row(history, "%same").decision, row(history, "%same").evidence) == ("eliminated", "observed")
    kept = row(history)
    assert (kept.decision, kept.reason, kept.evidence) == ("kept", "unexplained", "inferred")
    assert "no facts about mips" in kept.detail


REPEATS = """
define i32 @f(i32 %a, i32 %b, ptr %p, i1 %c) {
  %x = udiv i32 %a, %b
  store i32 %x, ptr %p
  %l = load volatile i32, ptr %p
  br i1 %c, label %more, label %out
more:
  %y = udiv i32 %a, %b
  %m = load volatile i32, ptr %p
  %s = add i32 %y, %m
  ret i32 %s
out:
  ret i32 %l
}
"""


@pytest.mark.parametrize(
    ("printing", "expected"),
    [
        ("-print-after-all", {("kept", "inferred"), ("eliminated", "observed")}),
        ("-print-after=finalize-isel,machine-cse", {("kept", "inferred"), ("eliminated", "inferred")}),
        ("-print-after=machine-cse", {("kept", "inferred")}),
        ("-print-before=machine-cse", set()),
    ],
)
def test_a_partial_log_claims_no_more_than_it_shows(tmp_path, printing, expected):
    (tmp_path / "f.log").write_text(llc("-mtriple=aarch64", printing, stdin=REPEATS).stderr)
    table = cse(mirlab.read_log(tmp_path / "f.log")["f"])
    assert set(zip(table.decision, table.evidence, strict=True)) == expected


def test_the_builder_saves_a_repeat_and_folds_a_constant_in_the_translator():
    run = mirlab.trace(CASES / "gisel-cse" / "on-off.ll", target="aarch64", global_isel=True)
    table = cse(run).query("pass_name == 'irtranslator'")
    assert table.reason.tolist() == ["identical", "constant-folded"]
    assert table.instruction.str.extract(r"= (\w+)")[0].tolist() == ["G_MUL", "G_ADD"]


def test_the_legalizers_savings_are_the_difference_between_two_runs_of_llc():
    path = CASES / "gisel-cse" / "legalizer.mir"
    history = mirlab.trace(path, target="aarch64", passes="legalizer")["f"]
    off = llc("-mtriple=aarch64", "-run-pass=legalizer", "-enable-cse-in-legalizer=0", path).stdout
    table = cse(history)
    assert len(table) == len(mirlab.parse_mir(off)["f"].instructions) - len(history[0].after.instructions) > 0
    assert not table.instruction.str.contains("G_MUL").any()


@pytest.mark.parametrize("target", [None, "s390x"])
def test_real_code_is_accounted_for(target, png):
    history = mirlab.trace(stb(target), llc_args="-stop-after=machine-cse")[PNG] if target else png
    table = cse(history)
    assert list(mistakes(history)) == []
    assert {"eliminated", "kept"} <= set(table.decision)
    assert (table[table.decision == "kept"].reason == "unexplained").mean() <= 0.02


def test_an_empty_table_has_the_same_columns():
    empty = cse(traced(function(ARGUMENTS)))
    assert empty.empty
    assert empty.dtypes.equals(cse(case("in-block")).dtypes)
