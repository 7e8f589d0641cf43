"""The frame, pressure, hoisting, loops and changes, held against llc and llvm-mca."""

import re

import nbformat
import pytest

import mirlab
from mirlab import MirlabError, plots, tables
from mirlab.analysis.frequency import frequencies
from mirlab.capture import recording
from mirlab.toolchain.locate import find_llc
from tests.cost_oracles import LAYOUT, frame_mistakes, hoisting_mistakes, layouts
from tests.labs import execute, shown
from tests.workloads import BUILD, CASES, PNG, ROOT, clang, code_of, llc, output_of, stb

LOOPS = CASES / "loops.c"


def compiled(*flags, version=22):
    return output_of([clang(version), "-O2", "-S", "-o-", *flags, LOOPS])


@pytest.mark.parametrize("target", ["x86_64", "aarch64", "s390x", "riscv64", "powerpc64le", "mips"])
def test_the_frame_is_that_of_clangs_remarks(target):
    flags = [f"--target={target}-linux-gnu", "-fstack-protector-strong"]
    history = mirlab.trace(LOOPS, clang_args=flags)["busy"]
    assert not list(
        frame_mistakes(history, layouts(compiled(*flags, f"-Rpass-analysis={LAYOUT}").stderr)["busy"])
    )
    rows = tables.frame(history)
    assert sorted(rows.query("kind == 'local'")[["holds", "merged"]].values.tolist()) == [
        ["line, sums", 1],
        ["tag", 0],
    ]
    assert set(rows.query("kind == 'spill'").holds.dropna()) <= set(tables.spills(history).vreg)


def test_the_frame_of_a_log_of_a_step_and_of_nameless_ir():
    live = mirlab.trace(LOOPS, target="x86_64")["busy"]
    said = compiled(
        "--target=x86_64-linux-gnu", "-fno-discard-value-names", "-mllvm", "-print-after-all"
    ).stderr
    columns = ["kind", "offset", "holds", "padding"]
    rows = tables.frame(live)[columns]
    assert rows.equals(tables.frame(mirlab.parse_log(said)["busy"])[columns])
    pushed = re.findall(r"pushq\t%(\w+)", live.assembly)
    assert list(rows.query("kind == 'saved-register'").holds) == [f"${name}" for name in pushed]
    assert rows.padding.sum() == 1  # After the three bytes of `tag`.
    assert list(tables.frame(live[0]).query("offset.isna()").holds) == ["tag", "line", "sums"]
    assert tables.frame(live[0], step=-1)[columns].equals(rows)
    nameless = mirlab.trace(code=compiled("-g", "-emit-llvm", "--target=x86_64-linux").stdout)["busy"]
    assert {"tag", "line", "sums"} == set(
        ", ".join(tables.frame(nameless).query("kind == 'local'").holds).split(", ")
    )


def test_the_frame_is_drawn_to_scale():
    history = mirlab.trace(LOOPS, target="x86_64")["busy"]
    (axes,) = plots.frame(history).axes
    drawn = {(bar.get_y(), bar.get_height()) for bar in axes.patches}
    assert drawn == {*map(tuple, tables.frame(history)[["offset", "size"]].values), (-124, 1)}
    with pytest.raises(MirlabError, match="not laid out"):
        plots.frame(history[0])


def test_pressure_lists_what_it_counts(sample):
    history = mirlab.trace(LOOPS, target="x86_64")["busy"]
    rows = tables.pressure(history)
    assert (rows.live.map(len) == rows.pressure).all()
    assert list(rows.pressure) == list(plots.pressure(history).axes[0].patches[-1].get_data().values)
    assert {"%5", "%6"} <= set(rows.loc[rows.pressure.idxmax()].live)
    assert len(tables.pressure(sample["sum"]["machine-scheduler"].before, "GR32Bit")) > 0


def test_a_reload_is_marked_only_while_a_register_has_its_value():
    code = """define i32 @f(i32 %x, i1 %c) {
      %a = add i32 %x, 1
      br label %next
    next:
      %b = mul i32 %a, %a
      call void @g()
      %r = add i32 %b, 5
      ret i32 %r
    }
    declare void @g()"""
    history = mirlab.trace(code=code, target="x86_64", opt=0)["f"]
    first, second = tables.spills(history).query("kind == 'reload'").itertuples()
    # The assembly stores a register, and then loads the same slot with only a jump between.
    stored = re.search(
        r"movl\t%(\w+), (\S+) .*Spill\n(?:(?!\t|#.*Spill).*\n|\tjmp.*\n)*\tmovl\t\2,", history.assembly
    )
    assert first.still_in == f"${stored[1]}"
    assert not isinstance(second.still_in, str)


KEPT = {
    "load": ("x86_64", "%v = load i32, ptr %k"),
    "side-effects": ("x86_64", "%v = load volatile i32, ptr %k"),
    "physreg": ("x86_64", "%c = icmp eq i32 %n, 7\n%v = select i1 %c, i32 %i, i32 %x"),
    "convergent": ("amdgcn-amd-amdpal", "%v = call i32 @llvm.amdgcn.readfirstlane(i32 %x)"),
}


@pytest.mark.parametrize("reason", KEPT)
def test_each_reason_for_staying_in_a_loop(reason):
    target, work = KEPT[reason]
    code = f"""define void @f(ptr %p, ptr %k, i32 %n, i32 %x) {{
    entry:
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%next, %loop]
      {work}
      %swapped = call i32 @llvm.bswap.i32(i32 %n)
      store volatile i32 %swapped, ptr %p
      store volatile i32 %v, ptr %p
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, %n
      br i1 %more, label %loop, label %out
    out:
      ret void
    }}"""
    history = mirlab.trace(code=code, target=target, cpu="gfx900" if "amd" in target else None)["f"]
    rows = tables.hoisting(history)
    assert reason in set(rows.query("decision == 'kept'").reason)
    assert rows.query("decision == 'hoisted'").instruction.str.contains("BSWAP").any() or "amd" in target
    assert "unexplained" not in set(rows.reason)
    assert not list(hoisting_mistakes(history))


def test_hoisting_and_frequencies_of_real_code(png, stb_run):
    resample = stb_run["stbi__resample_row_generic"]
    assert "observed" in set(tables.hoisting(resample).query("reason == 'cheap'").evidence)
    assert not list(hoisting_mistakes(resample))
    assert {"not-always-executed", "cheap", "load"} <= set(tables.hoisting(png).reason) - {"unexplained"}
    assert not list(hoisting_mistakes(png))
    asked = "-print-machine-bfi", f"-print-bfi-func-name={PNG}", "-stop-after=early-machinelicm"
    said = llc(stb(), *asked).stderr.split("block-frequency-info")[1]
    expected = {
        int(n): float(value) for n, value in re.findall(r"^ - BB(\d+)\S*: float = ([\d.e+-]+)", said, re.M)
    }
    assert len(expected) > 200
    assert frequencies(png["finalize-isel"].after) == pytest.approx(expected, rel=0.02, abs=1e-4)


@pytest.mark.parametrize(
    ("target", "cpu"),
    [("x86_64-linux", "skylake"), ("arm64-apple-macos", "apple-m1"), ("s390x-linux", "z14")],
)
def test_cycles_are_llvm_mcas_for_clangs_own_loop(target, cpu):
    history = mirlab.trace(LOOPS, target=target, cpu=cpu, opt=1)["dot"]
    label, body = re.search(r"^(\S+):.*Inner Loop Header.*\n((?s:.*?)\1\n)", history.assembly, re.M).groups()
    mca = [find_llc(22).path.with_name("llvm-mca"), f"-mtriple={target}", f"-mcpu={cpu}"]
    report = output_of(mca, stdin=f"{label}:\n" + re.sub(r"(?m)^(\t[.]|[.]?L).*", "", body)).stdout
    (row,) = tables.loops(history).itertuples()
    assert row.cycles == int(re.search(r"Total Cycles: +(\d+)", report)[1]) / 100
    assert row.instructions == int(re.search(r"Instructions: +(\d+)", report)[1]) / 100
    assert "estimate" in row.detail


def test_a_loop_with_no_estimate_says_why():
    run = mirlab.trace(LOOPS, target="x86_64")
    (row,) = tables.loops(run["busy"]).itertuples()
    body = re.search(r"^(\S+):.*Inner Loop Header(?s:.*?)\1\n", run["busy"].assembly, re.M)[0]
    assert (row.spills, row.reloads) == (body.count("Spill"), body.count("Reload"))
    assert row.copies == len(re.findall(r"mov[lq]\t%\w+, %\w+", body))
    assert "calls ext" in row.detail
    unmodelled = tables.loops(mirlab.trace(LOOPS, target="s390x", cpu="z10")["dot"])
    assert unmodelled.cycles.isna().all()
    assert unmodelled.detail.str.contains("no model of the CPU z10").all()


def test_the_cfg_takes_heat():
    step = mirlab.trace(LOOPS, target="x86_64", opt=1)["dot"][-1]
    assert "20×" in mirlab.cfg(step, heat=True).svg
    assert "1,234×" in mirlab.cfg(step, heat={0: 1234}).dot


@pytest.mark.parametrize("version", [10, 22])
def test_changes_captures_no_pass_and_agrees_with_clang(version, monkeypatch):
    monkeypatch.setattr(recording, "record", None)
    flags = [["--target=x86_64-linux"], ["--target=x86_64-linux", "-fno-omit-frame-pointer", "-O1"]]
    rows = tables.changes(*(mirlab.trace(LOOPS, clang_args=each, llvm=version) for each in flags))
    for side, each in zip("ab", flags, strict=True):
        result = compiled(*each, "-Rpass-analysis=prologepilog", version=version)
        sizes = dict(
            zip(["dot", "fill", "busy"], re.findall(r"(\d+) stack bytes", result.stderr), strict=True)
        )
        for row in rows.to_dict("records"):
            assert row[f"instructions_{side}"] == len(code_of(result.stdout, row["function"]))
            assert row[f"frame_size_{side}"] == int(sizes[row["function"]])
        assert rows[f"spills_{side}"].sum() == result.stdout.count("Spill") > 0
    assert (rows.instructions_b - rows.instructions_a).is_monotonic_decreasing


def test_changes_lists_a_function_that_one_side_lacks():
    one, two = "int f(int x) { return x; }", "int g(void) { return 1; }"
    rows = tables.changes(mirlab.trace(code=one), mirlab.trace(code=one + two))
    assert rows[["function", "same"]].values.tolist() == [["g", False], ["f", True]]
    assert rows.instructions_a.isna().tolist() == [True, False]
    with pytest.raises(MirlabError, match="a log"):
        tables.changes(
            mirlab.parse_log(llc("-print-after-all", stdin="define void @f() { ret void }").stderr), None
        )


def test_why_is_my_loop_slower(tmp_path, monkeypatch):
    monkeypatch.setenv("CPATH", str(BUILD / "include"))
    notebook = execute(nbformat.read(ROOT / "notebooks" / "why-is-my-loop-slower.ipynb", 4), tmp_path)
    changes, comparison, cause, origins, cost = (shown(c) for c in notebook.cells if c.cell_type == "code")
    assert len(notebook.cells) < 12
    assert "stbi__YCbCr_to_RGB_simd" in changes
    assert "<NA>" not in changes
    assert "the IR differs; first differs after x86-isel" in comparison
    assert re.search(r"'optimizer',\s+'vector-combine',\s+'observed'", cause)
    assert (origins.count("VPSHUFB"), origins.count("VPUNPCK")) == (4, 6)
    assert re.search(r"9.81 +resources: SKLPort5(?s:.*)11.81 +resources: SKLPort5", cost)
