from collections import Counter

import pandas as pd
import pytest

import mirlab
from mirlab import MirlabError
from mirlab.plots.registers import live_ranges, pressure
from mirlab.tables import assignments, spills
from tests import allocation_oracles as oracles
from tests.workloads import PNG, llc, stb


def crowd(count, kind="i64", call=False, attributes=""):
    """Loads `count` values and stores them in the same order in another block, so all are live at once."""
    loads = "\n".join(f"%v{n} = load volatile {kind}, {kind}* %p" for n in range(count))
    stores = "\n".join(f"store volatile {kind} %v{n}, {kind}* %p" for n in range(count))
    return f"""
declare void @g()
define void @f({kind}* %p, i1 %c) {attributes} {{
  {loads}
  br i1 %c, label %a, label %b
a:
  {"call void @g()" if call else f"store volatile {kind} %v0, {kind}* %p"}
  br label %b
b:
  {stores}
  ret void
}}"""


def traced(code, target="x86_64", **options):
    return mirlab.trace(code=code, target=target, **options)["f"]


def faults(counts):
    return {what: count for what, count in counts.items() if what.startswith("WRONG")}


@pytest.fixture(scope="module", params=[None, "s390x", "aarch64"])
def real(request, png):
    return stb(request.param), mirlab.trace(stb(request.param))[PNG] if request.param else png


def test_substituting_the_assignments_gives_what_llc_printed(real):
    counts = oracles.substituted(real[1])
    assert not faults(counts)
    assert counts["operands substituted"] > 1000


def test_counts_agree_with_llcs_remarks(real):
    counts = oracles.against_remarks(real[1], oracles.remarked_counts(mirlab.trace(real[0]))[PNG])
    assert not faults(counts)
    assert min(counts["spills"], counts["reloads"]) > 20


def test_pieces_lead_back_to_the_vregs_they_replaced(real):
    counts = oracles.replayed(real[1]) + oracles.against_text_alone(real[1])
    assert not faults(counts)
    assert counts["operands of pieces replayed"] > 100


def test_each_spill_names_a_vreg_that_lives_in_its_slot(real):
    history = real[1]
    rows, homes = spills(history), assignments(history).set_index("vreg").stack_slot
    assert (rows.pressure > rows.limit).all()
    for row in rows.itertuples():
        assert row.stack_slot in homes[row.vreg].split()
        assert row.stack_slot in getattr(history[row.step], row.side).instructions[row.position].text
        assert row.vreg not in row.live


def test_x86s_idle_run_for_tile_registers_is_passed_over(png):
    assert set(assignments(png).step) == set(spills(png).step) == {png["greedy", 2].index}


def test_folded_accesses_are_told_from_bare_ones(png):
    rows = spills(png)
    opcodes = pd.Series([png[r.step].after.instructions[r.position].opcode for r in rows.itertuples()])
    assert rows.folded[opcodes.str.match("CMP|ADD|MOV32mi|MOVSX")].all()
    assert not rows.folded[opcodes.isin(["MOV64rm", "MOV64mr"])].any()
    assert 0 < rows.folded.sum() < len(rows)


@pytest.mark.parametrize("opt", [0, 2])
@pytest.mark.parametrize(
    ("target", "kind", "llvm"),
    [
        ("x86_64", "i64", 22),
        ("x86_64", "i64", 10),
        ("s390x", "i64", 14),
        ("aarch64", "i64", 19),
        ("riscv64", "i64", 22),
        ("i386", "double", 22),
        ("mips", "i32", 22),
    ],
)
def test_the_nth_store_is_fed_by_the_slot_of_the_nth_load(target, kind, llvm, opt):
    history = traced(crowd(34, kind, call=True), target, opt=opt, llvm=llvm)
    rows = spills(history)
    step = history[rows.step[0]]
    owners, held, checked = dict(zip(rows.position, rows.vreg, strict=True)), {}, 0
    stores = (i for i in step.before.instructions if any(m.is_store and m.flags for m in i.memory))
    for position, instruction in enumerate(step.after.instructions):
        if instruction.is_copy:
            held[instruction.registers[0].name] = held.get(instruction.registers[1].name)
        elif any(m.is_store and m.flags for m in instruction.memory):
            for was, now in zip(next(stores).uses, instruction.uses, strict=False):
                if held.get(now.name):
                    assert held[now.name] == was.name
                    checked += 1
        else:
            held |= {r.name: owners.get(position) for r in instruction.defs if not r.is_implicit}
    assert checked >= 20


def test_too_many_values_at_once():
    rows = spills(traced(crowd(20)))
    assert set(zip(rows.reason, rows.pressure, rows.limit, strict=True)) == {("pressure", 21, 15)}
    assert all(len(live) == 20 for live in rows.live)
    assert not any(rows.calls)


def test_a_frame_pointer_lowers_the_limit():
    assert set(spills(traced(crowd(20, attributes='"frame-pointer"="all"'))).limit) == {14}


@pytest.mark.parametrize(
    ("target", "kind", "count", "llvm", "needed", "preserved"),
    [
        ("x86_64", "i64", 8, 22, 9, 6),
        ("x86_64", "double", 1, 22, 1, 0),
        ("i386", "i32", 5, 22, 6, 4),
        ("aarch64", "double", 9, 22, 9, 8),
        ("aarch64", "<4 x float>", 1, 22, 1, 0),
        ("aarch64", "i64", 14, 10, 15, 10),
    ],
)
def test_a_call_preserves_too_few(target, kind, count, llvm, needed, preserved):
    rows = spills(traced(crowd(count, kind, call=True), target, llvm=llvm))
    assert set(zip(rows.reason, rows.pressure, rows.limit, strict=True)) == {("call", needed, preserved)}
    assert rows.calls[0] == ["@g"]
    assert "@g" in rows.detail[0]


def test_loop_depth_is_that_of_the_access():
    code = """
    void g(void);
    double f(double x, int n) { for (int i = 0; i < n; i++) { g(); x *= x; } return x; }"""
    rows = spills(traced(code, clang_args="-fno-unroll-loops"))
    assert set(rows.loop_depth) == {1}
    assert set(rows.kind) == {"spill", "reload"}


def test_the_fast_allocator_spills_what_leaves_its_block():
    history = traced(crowd(3), opt=0)
    rows, assigned = spills(history), assignments(history)
    assert set(rows.reason) == {"leaves-block"}
    assert set(rows.vreg) == set(assigned.vreg[assigned.outcome == "spilled"])
    assert assigned.physreg.notna().all()


def test_the_fast_allocator_on_real_code():
    history = mirlab.trace(stb(), opt=0)["stbi__zbuild_huffman"]
    assert not faults(oracles.against_text_alone(history))
    assert Counter(assignments(history).outcome).keys() == {"assigned", "spilled"}
    assert spills(history).vreg.notna().all()


def test_without_facts_the_reason_is_not_guessed(without_facts):
    rows = spills(traced(crowd(34, "i32"), "mips"))
    assert set(rows.reason) == {"unexplained"}
    assert rows.pressure.isna().all()
    assert rows.vreg.notna().all()


def test_a_history_that_ends_before_the_rewriter_leaves_registers_pending():
    rows = assignments(traced(crowd(2), "s390x", llc_args="-stop-before=virtregrewriter"))
    assert set(rows.outcome) == {"pending"}
    assert rows.physreg.isna().all()


def test_a_log_that_hides_the_allocators_input_is_refused(tmp_path):
    said = llc("-mtriple=s390x", "-print-after=greedy", "-print-after=machine-cse", stdin=crowd(20))
    (tmp_path / "gaps.log").write_text(said.stderr)
    with pytest.raises(MirlabError, match="-print-after-all"):
        spills(mirlab.read_log(tmp_path / "gaps.log")["f"])


@pytest.mark.parametrize("table", [assignments, spills])
def test_columns_and_dtypes_hold_when_empty_and_for_a_trace(table, sample, png):
    empty = table(traced(crowd(2), "s390x", llc_args="-stop-after=machine-cse"))
    assert empty.empty
    assert empty.dtypes.to_dict() == table(png).dtypes.to_dict()
    assert list(table(sample).columns) == ["function", *empty.columns]


def labels(figure):
    return [label.get_text().replace("\\", "") for label in figure.axes[0].get_yticklabels()]


def test_a_history_is_drawn_as_the_allocator_received_it(sample):
    rows = assignments(sample["sum"])
    drawn = live_ranges(sample["sum"])
    assert {f"{row.vreg} → {row.physreg}" for row in rows.itertuples()} <= set(labels(drawn))
    assert drawn._repr_png_().startswith(b"\x89PNG")


def test_a_large_function_shows_its_longest_ranges_or_those_named(png):
    assert len(labels(live_ranges(png))) == 48
    assert labels(live_ranges(png["machine-cse"], ["%0"])) == ["%0"]
    with pytest.raises(MirlabError, match="'%nothing' is not live"):
        live_ranges(png, "%nothing")


def test_the_pressure_plot_shows_peak_and_limit():
    drawn = pressure(traced(crowd(20)))
    assert drawn.axes[0].get_ylabel() == "general registers\nGR16: peak 21 of 15"
    assert drawn._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("plot", [live_ranges, pressure])
def test_plots_take_an_empty_function_and_refuse_a_trace(plot, sample):
    assert plot(sample["sum"][0].before)._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(MirlabError, match="not LiveTrace"):
        plot(sample)


def test_pressure_says_when_it_has_no_facts(without_facts):
    with pytest.raises(MirlabError, match="none for mips"):
        pressure(traced(crowd(2, "i32"), "mips"))
