"""The machine scheduler's tables and picture, on what LLVM really prints. The dumps around each step are the oracle."""

import re
from copy import copy
from functools import cache
from xml.etree import ElementTree

import pytest

import mirlab
from mirlab import MirlabError, plots, tables
from mirlab.explain.scheduling.tying import SCHEDULERS
from mirlab.history.debug import DebugText
from tests.schedule_oracles import check
from tests.workloads import CASES, in_sweep

OPTIONS = {
    "aarch64": {},
    "s390x": {"cpu": "z15", "clang_args": "-g"},
    "x86_64": {},
    "riscv64": {"cpu": "sifive-u74"},
    "amdgcn": {"cpu": "gfx942", "clang_args": "-nogpulib"},
}


@cache
def traced(target, llvm=22):
    return mirlab.trace(CASES / "scheduling" / "order.c", target=target, llvm=llvm, **OPTIONS[target])


def agreeing(*histories):
    """The oracle's counts for each scheduler's step, all of whose rows must be tied and right."""
    results = [check(step) for history in histories for step in history if step.name in SCHEDULERS]
    assert [mistake for _, wrong in results for mistake in wrong] == []
    for counts, _ in results:
        assert counts["tied"] == counts["rows"]
        assert not counts.keys() & {"left-out", "unrecognized", "unaccounted", "no-reason"}
    return sum(counts["rows"] for counts, _ in results)


def saying(text, note=""):
    step = copy(traced("aarch64")["scale"]["machine-scheduler"])
    step.find_debug = lambda _: DebugText(text, note)
    return step


@pytest.mark.parametrize("target", in_sweep(*OPTIONS))
@pytest.mark.parametrize("llvm", [22, 20])
def test_rows_agree_with_the_dumps(target, llvm):
    assert agreeing(*traced(target, llvm).values()) > 30


@pytest.mark.parametrize(
    ("target", "name"), [("aarch64", "scale"), ("aarch64", "equal"), ("s390x", "repeated")]
)
def test_equal_instructions_and_regions_are_told_apart(target, name):
    assert agreeing(traced(target)[name]) > 5


def test_one_row_says_why_a_load_stays_above_a_store():
    edges = tables.dependences(traced("aarch64")["scale"]["machine-scheduler"])
    row, *_ = edges[edges.source.str.contains("LDRW") & edges.target.str.contains("STRW")].itertuples()
    assert (row.kind, row.required) == ("memory", True)
    assert "may access the same memory" in row.detail


def test_the_store_holds_back_the_load_that_may_read_it():
    rows = tables.schedule(traced("aarch64")["scale"]["machine-scheduler"])
    [row] = rows.query("held_kind == 'memory'").itertuples()
    assert ("LDRW" in row.instruction, "STRW" in row.held_by, row.critical) == (True, True, True)
    assert all(f"Pick Bot {row.reason}" in row.said for row in rows.itertuples())


def test_systemz_has_words_of_its_own():
    rows = tables.schedule(traced("s390x")["repeated"]["postmisched"])
    assert set(rows.reason) == {"only one", "Best so far"}


def test_pressure_before_and_after():
    run = mirlab.trace(CASES / "scheduling" / "sad.c", target="riscv64", opt=3, clang_args="-march=rva22u64")
    [row] = tables.schedule_regions(run["diff"]).query("pressure_after > limit").itertuples()
    assert (row.block, row.pressure_before, row.pressure_after) == (1, 9, 39)
    assert f"of {row.instructions} instructions are drawn" in plots.dependences(run["diff"]).dot


def crowded(count, waves):
    """AMDGPU IR whose vectors hardly fit the registers that so many waves leave."""
    vector, pointer = "<4 x float>", "ptr addrspace(1)"
    lines = [f'define void @f({pointer} %p) "amdgpu-waves-per-eu"="{waves},10" {{']
    for n in range(count):
        lines += [f"%a{n} = getelementptr {vector}, {pointer} %p, i32 {n}"]
        lines += [f"%l{n} = load {vector}, {pointer} %a{n}"]
    for n in range(count):
        lines += [f"%m{n} = fmul {vector} %l{n}, %l{(n + 5) % count}"]
        lines += [f"store {vector} %m{n}, {pointer} %a{count - 1 - n}"]
    return "\n".join([*lines, "ret void", "}"])


@pytest.mark.parametrize("size", [10, *in_sweep(8)])
@pytest.mark.parametrize("llvm", [22, *in_sweep(20)])
def test_amdgpu_tries_again_and_reverts(size, llvm):
    history = mirlab.trace(code=crowded(size, size), target="amdgcn", cpu="gfx900", llvm=llvm)["f"]
    step = history["machine-scheduler"]
    stages = tables.schedule_regions(step).stages[0]
    reverted = [each.endswith("reverted") for each in stages]
    assert len(stages) == step.debug.count("::schedule starting") > 1
    assert sum(reverted) == step.debug.count("Attempting to revert")
    assert check(step)[0]["reverted reorderings"]
    assert set(tables.schedule(step).reason == "reverted") == {all(reverted)}
    assert agreeing(history) > 2 * size


def test_text_that_cannot_be_used_gives_a_row():
    text = traced("aarch64")["scale"]["machine-scheduler"].debug
    unusable = {
        "left-out": saying(None, "It had other code."),
        "unrecognized": saying(text.replace("Latency=2", "Delay=2")),
        "unaccounted": saying(""),
    }
    for reason, step in unusable.items():
        assert tables.schedule(step).reason.tolist() == tables.dependences(step).kind.tolist() == [reason]
        [detail] = tables.schedule_regions(step).detail
        with pytest.raises(MirlabError, match=detail[:18]):
            plots.dependences(step)


def test_an_instruction_that_is_in_no_dump_has_no_position():
    rows = tables.schedule(
        saying(traced("aarch64")["scale"]["machine-scheduler"].debug.replace("SDIVWr", "OTHER"))
    )
    [row] = rows[rows.position_before.isna() & rows.node.notna()].itertuples()
    assert "OTHER" in row.instruction
    assert "did not find it" in row.detail


def test_a_location_that_is_spelled_out_is_no_obstacle():
    text = traced("aarch64")["scale"]["machine-scheduler"].debug
    spelled, count = re.subn(r"(?<=debug-location )!\d+", "!DILocation(line: 8, scope: !6)", text)
    assert count
    assert tables.schedule(saying(spelled)).position_after.tolist() == list(range(12))


def test_the_picture_has_every_node_and_the_critical_path(tmp_path):
    step = traced("aarch64")["scale"]["machine-scheduler"]
    rows, graph = tables.schedule(step), plots.dependences(step)
    graph.save(tmp_path / "graph.svg")
    nodes = ElementTree.parse(tmp_path / "graph.svg").findall(".//*[@class='node']")
    assert len(nodes) == len(rows)
    assert sum(node.find("{*}polygon").get("stroke-width") == "2" for node in nodes) == rows.critical.sum()
    cycles = tables.dependences(step).query("critical").latency.sum()
    assert f"Critical Path(GS-RR ): {cycles}\n" in step.debug
    assert f"takes {cycles} cycles" in graph.dot
    assert "Only 3 of 12" in plots.dependences(step, 0, around=0).dot


def test_bad_arguments():
    history = traced("aarch64")["scale"]
    with pytest.raises(MirlabError, match="not a machine scheduler"):
        tables.schedule(history["machine-cse"])
    with pytest.raises(MirlabError, match="regions 0 to 0"):
        plots.dependences(history, 3)
    with pytest.raises(MirlabError, match="nodes 0 to 11"):
        plots.dependences(history, around=12)
    with pytest.raises(MirlabError, match="needs a history"):
        plots.dependences(traced("aarch64"))


def test_llvm_20_has_the_words_for_ir_with_an_order_of_uses():
    """Its llc cannot print that order, and the order of a block's predecessors is that of a new phi's operands."""
    code = """define void @f(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr [3 x i64], ptr %p, i64 %i
  store i64 %i, ptr %at
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
  uselistorder label %loop, { 1, 0 }
}"""
    history = mirlab.trace(code=code, target="x86_64", llvm=20)["f"]
    assert history.dags
    rows = tables.schedule(history)
    assert len(rows) > 2
    assert "left-out" not in set(rows.reason)
