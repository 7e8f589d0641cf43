"""tables.cse, hoisting, spills and phis, with LLVM's debug text and without it."""

import pytest

import mirlab
from mirlab import tables
from mirlab.explain.allocation.splitting import Splitting
from tests.word_oracles import against_words, without_words
from tests.workloads import CASES

NARROW = (CASES / "phi" / "narrow.ll").read_text()


def through_global_isel(code, **options):
    return mirlab.trace(code=code, target="aarch64", global_isel=True, **options)["f"]


@pytest.mark.parametrize(
    ("kind", "llvm", "action", "new_type"),
    [
        ("i8", 22, "widen", "s16"),
        ("i32", 22, "legal", "s32"),
        ("i100", 22, "widen narrow", "s128"),
        ("<3 x i32>", 22, "more-elements", "<4 x s32>"),
        ("<16 x i32>", 20, "fewer-elements", "<4 x s32>"),
    ],
)
def test_the_legalizers_action_on_a_phi(kind, llvm, action, new_type):
    history = through_global_isel(NARROW.replace("i8", kind).replace("udiv", "xor"), llvm=llvm)
    first, *parts = tables.phis(history).legalizer_action
    assert first == action
    assert set(parts) <= {"legal"}
    row = next(tables.decisions(history["legalizer"]).query("reason != 'reused'").itertuples())
    assert (row.reason, row.block, row.evidence) == (action.split()[0], 3, "observed")
    assert "G_PHI" in row.instruction
    assert new_type in row.detail


def test_a_phi_has_no_action_without_words():
    (row,) = tables.phis(through_global_isel(NARROW, llvm=19)).fillna({"legalizer_action": ""}).itertuples()
    assert (row.legal_type, row.legalizer_action) == ("s16", "")


def test_each_hit_of_the_builder_is_a_row_of_both_tables():
    history = through_global_isel(NARROW.replace("i8", "i100").replace("udiv", "xor"))
    rows = tables.cse(history).query("reason == 'identical' and pass_name != 'machine-cse'")
    steps = history[: history["instruction-select"].index + 1]
    hits = [step.name for step in steps for _ in range(step.debug.count("CSEInfo::Found Instr"))]
    assert len(hits) > 10
    assert list(rows.pass_name) == hits
    assert set(rows.evidence) == {"observed"}
    for row in rows.dropna(subset="position").itertuples():
        assert (
            getattr(history[row.step], row.side).instructions[row.position].defs[0].name == row.duplicate_of
        )
    reused = [tables.decisions(step).query("reason == 'reused'") for step in steps if step.name in hits]
    assert [name for each in reused for name in each.pass_name] == hits


def test_the_builders_hit_is_what_a_run_without_it_builds():
    code = (CASES / "gisel-cse" / "on-off.ll").read_text()
    found = [
        tables.cse(history).query("pass_name == 'irtranslator'")[["duplicate_of", "reason", "position"]]
        for history in (through_global_isel(code), without_words(through_global_isel(code)))
    ]
    assert found[0].equals(found[1])
    assert list(found[0].reason) == ["identical", "constant-folded"]


def crowded_loop(count=16):
    """Keeps `count` sums in registers, and has one invariant XOR that always runs and one that seldom does."""
    sums = range(count)
    return "\n".join(
        [
            "define void @f(ptr %p, i64 %a, i64 %b, i64 %c) {\nentry:",
            *(f"%v{n} = load volatile i64, ptr %p" for n in sums),
            "br label %loop\nloop:",
            *(f"%s{n} = phi i64 [%v{n}, %entry], [%t{n}, %latch]" for n in sums),
            "%x = load volatile i64, ptr %p\n%odd = icmp eq i64 %x, 1\nbr i1 %odd, label %rare, label %latch",
            "rare:\n%seldom = xor i64 %a, %c\nstore volatile i64 %seldom, ptr %p\nbr label %latch\nlatch:",
            "%always = xor i64 %a, %b\nstore volatile i64 %always, ptr %p",
            *(f"%t{n} = add i64 %s{n}, %x" for n in sums),
            "%done = icmp eq i64 %x, 0\nbr i1 %done, label %out, label %loop\nout:",
            *(f"store volatile i64 %t{n}, ptr %p" for n in sums),
            *(f"store volatile i64 %{name}, ptr %p" for name in "abc"),
            "ret void\n}",
        ]
    )


@pytest.mark.parametrize(
    ("llvm", "seldom", "evidence"),
    [
        (22, "not-always-executed", "observed"),
        (20, "not-always-executed", "observed"),
        (19, "pressure", "inferred"),
    ],
)
def test_pressure_is_observed_where_llvm_says_so(llvm, seldom, evidence):
    rows = tables.hoisting(mirlab.trace(code=crowded_loop(), target="x86_64", llvm=llvm)["f"])
    xors = rows[rows.instruction.str.contains("XOR")]
    assert list(xors.reason) == [seldom, "pressure"]
    assert list(xors.evidence) == [evidence, evidence]


def test_a_saved_log_confirms_what_no_rerun_can(tmp_path):
    code = "void g(int); void f(int a, int b) { g(7); if (a) { g(a); if (b) { g(7); g(b); } } }"
    run = mirlab.trace(code=code, lang="c", target="x86_64")
    assert "Not profitable" in run["f"]["machine-cse"].debug
    run.save(tmp_path / "f.log")
    logs = mirlab.read_log(tmp_path / "f.log")["f"], without_words(mirlab.read_log(tmp_path / "f.log")["f"])
    found = [set(tables.cse(each).query("reason == 'unprofitable'").evidence) for each in logs]
    assert found == [{"observed"}, {"inferred"}]


def test_greedy_names_the_owner_of_a_slot_where_the_dumps_do_not(monkeypatch):
    class Undecided(Splitting):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.origins = {}

    run = mirlab.trace(code=crowded_loop(), target="x86_64")
    owners = list(tables.spills(run.load("f")).vreg)
    assert len(set(owners)) > 2
    monkeypatch.setattr("mirlab.explain.allocation.assignments.Splitting", Undecided)
    assert tables.spills(without_words(run.load("f"))).vreg.isna().all()
    assert list(tables.spills(run.load("f")).vreg) == owners


def test_the_rules_agree_with_llvms_words():
    checks = list(against_words(mirlab.trace(code=crowded_loop(), target="x86_64")["f"]))
    assert [mistake for _, mistake in checks if mistake] == []
    assert {"hoisting: Won't speculate, as pressure", "spills: reloads"} <= {what for what, _ in checks}


@pytest.mark.sweep
def test_an_inner_loop_with_no_preheader_is_not_blamed_for_what_could_leave_the_outer_one(stb_run):
    checks = list(against_words(stb_run.load("stbi__pic_load")))
    assert [mistake for _, mistake in checks if mistake] == []
    assert "hoisting: Won't hoist cheap instr with loop PHI use, as cheap" in {what for what, _ in checks}
