"""Spill counts, shrink-wrapping, hoisting, cycles and frames, held against llc and llvm-mca."""

import re
from functools import cache

import pytest

import mirlab
from mirlab import tables
from mirlab.errors import TransientError
from mirlab.explain.meanings import meaning
from mirlab.view.comparison import comparison_html
from tests.allocation_oracles import remarked_counts
from tests.workloads import CASES, clang, output_of

ROWS = CASES / "rows"


def sweep(*values):
    return pytest.param(*values, marks=pytest.mark.sweep)


def registers(prefix, stop, start=0):
    return [f"{prefix}{n}" for n in range(start, stop)]


def spilling(kind, constraint, clobbered, *, values=1, head="void", attributes="nounwind"):
    """A loop in which some values must outlive an asm that takes their registers."""
    clobbers = ",".join(f"~{{{name}}}" for name in clobbered)
    made = "\n".join(f'%v{n} = call {kind} asm sideeffect "", "={constraint}"()' for n in range(values))
    used = "\n".join(f'call void asm sideeffect "", "{constraint}"({kind} %v{n})' for n in range(values))
    return f"""define {head} @f(i32 %n) {attributes} {{
    entry:
      br label %loop
    loop:
      {made}
      call void asm sideeffect "", "{clobbers}"()
      {used}
      %done = call i32 asm sideeffect "", "={"s" if "amdgpu" in head else "r"}"()
      %c = icmp eq i32 %done, 0
      br i1 %c, label %exit, label %loop
    exit:
      ret void
    }}"""


def counts(run):
    """The spills and the reloads, by each table and by llc's remarks."""
    remarked, kinds = remarked_counts(run)["f"], list(tables.spills(run["f"]).kind)
    (loop,), (change,) = tables.loops(run["f"]).itertuples(), tables.changes(run, run).itertuples()
    return {
        "remarks": tuple(remarked[kind] + remarked[f"Folded{kind}"] for kind in ("Spills", "Reloads")),
        "spills": (kinds.count("spill"), kinds.count("reload")),
        "loops": (loop.spills, loop.reloads),
        "changes": (change.spills_a, change.reloads_a),
    }


X86 = ["ax", "bx", "cx", "dx", "si", "di", "bp", *registers("r", 16, 8)]


@pytest.mark.parametrize(
    ("target", "kind", "constraint", "clobbered"),
    [
        ("aarch64", "i64", "r", [*registers("x", 29), "fp", "lr"]),
        ("x86_64-windows-msvc", "<4 x i32>", "x", registers("xmm", 16)),
        ("powerpc64le", "i1", "^wc", registers("cr", 8)),
        sweep("x86_64", "i64", "r", X86),
        sweep("riscv64", "i64", "r", ["x1", *registers("x", 32, 5)]),
        sweep("s390x", "i64", "r", registers("r", 15)),
        sweep("powerpc64le", "double", "f", [*registers("f", 32), *registers("v", 32)]),
        sweep("armv7a", "i32", "r", [*registers("r", 13), "lr"]),
    ],
)
def test_spill_counts_agree_and_leave_out_callee_saved_registers(target, kind, constraint, clobbered):
    run = mirlab.trace(code=spilling(kind, constraint, clobbered, values=2), target=target)
    assert counts(run) == dict.fromkeys(["remarks", "spills", "loops", "changes"], (2, 2))


GPU = {
    "sgpr": ("gfx900", "s", [*registers("s", 102), "vcc"]),
    "vgpr": ("gfx900", "v", registers("v", 64)),
    "agpr": ("gfx90a", "a", registers("a", 64) + registers("v", 64)),
    "agpr through vgprs": ("gfx908", "a", registers("a", 64) + registers("v", 62)),
    "vgpr partly to agprs": ("gfx908", "v", registers("v", 64) + registers("a", 62)),
}


@pytest.mark.parametrize(
    ("name", "width", "llvm"),
    [
        ("sgpr", 4, 22),
        *(sweep(name, 4, 22) for name in GPU if name != "sgpr"),
        *(sweep(name, 1, 22) for name in ("sgpr", "vgpr", "agpr")),
        *(sweep(name, 4, llvm) for name in GPU for llvm in (14, 19)),
    ],
)
def test_a_gpu_spills_each_register_of_a_value(name, width, llvm):
    cpu, constraint, clobbered = GPU[name]
    code = spilling(
        f"<{width} x i32>" if width > 1 else "i32",
        constraint,
        clobbered,
        head="amdgpu_kernel void",
        attributes='"amdgpu-flat-work-group-size"="1024,1024"',
    )
    found = counts(mirlab.trace(code=code, target="amdgcn-amd-amdhsa", cpu=cpu, llvm=llvm))
    assert found["spills"] == found["remarks"] == (1, 1)
    assert found["loops"] == found["changes"] == (width, width)


def save_and_restore_points(target, llvm):
    flags = [f"--target={target}-linux-gnu", "-O2", "-S", "-o-", "-mllvm", "-stop-after=shrink-wrap"]
    documents = output_of([clang(llvm), *flags, ROWS / "prologues.c"]).stdout.split("\n---\n")[1:]
    return {
        re.search(r"name: +(\w+)", each)[1]: re.findall(r"[pP]oint: +'%(bb\.\d+)", each) for each in documents
    }


@pytest.mark.parametrize(
    ("target", "llvm"),
    [
        ("aarch64", 22),
        sweep("powerpc64le", 14),
        *(sweep(t, n) for t in ("x86_64", "riscv64", "armv7a", "s390x") for n in (14, 19, 22)),
        *(sweep("aarch64", n) for n in (10, 14, 19, 23)),
        *(sweep("powerpc64le", n) for n in (19, 22)),
    ],
)
def test_shrink_wrapping_is_a_change_exactly_when_llvm_writes_its_points(target, llvm):
    run = mirlab.trace(ROWS / "prologues.c", target=f"{target}-linux-gnu", llvm=llvm)
    expected = save_and_restore_points(target, llvm)
    rows = tables.passes(run).query("pass_name == 'shrink-wrap' and changed")
    assert set(rows.function) == {name for name, points in expected.items() if points}
    for name, points in expected.items():
        step = run[name]["shrink-wrap"]
        assert (step.changed, re.findall(r"goes in (bb\.\d+)", step.summary), step.note) == (
            bool(points),
            points,
            "",
        )


@cache
def wrapped():
    return mirlab.trace(ROWS / "shrink-wrap-blame.c", target="aarch64")


def test_a_comparison_blames_shrink_wrapping():
    history = wrapped()["f"]
    for other in (history.rerun("-enable-shrink-wrap=false"), history.rerun(disable="shrink-wrap")):
        first = mirlab.compare(history, other).first_divergence
        assert first.pass_name == "shrink-wrap"
        assert "- prologue: %bb.2" in re.sub(" +", " ", str(first))
    for stop in ("shrink-wrap", "branch-folder"):
        assert history.rerun(stop_after=stop)["shrink-wrap"].changed


def test_a_killed_compile_is_not_kept_as_shrink_wrappings_answer(monkeypatch):
    def killed(*_):
        raise TransientError("llc was killed from outside")

    step = mirlab.trace(ROWS / "shrink-wrap-blame.c", target="aarch64")["f"]["shrink-wrap"]
    with monkeypatch.context() as patch, pytest.raises(TransientError):
        patch.setattr("mirlab.capture.runner.Runner.run", killed)
        bool(step.changed)
    assert step.summary == "prologue goes in bb.2, epilogue goes in bb.2"


def test_a_log_shows_shrink_wrapping_by_where_the_prologue_went(tmp_path):
    wrapped().save(tmp_path / "log")
    logged = mirlab.read_log(tmp_path / "log")["f"]
    assert logged["shrink-wrap"].summary == "prologue goes in bb.2"
    assert mirlab.compare(logged, wrapped()["f"]).first_divergence is None
    assert not logged["shrink-wrap"].note


def test_a_log_that_cannot_tell_says_so(tmp_path):
    run = mirlab.trace(ROWS / "shrink-wrap-blame.c", target="aarch64", llc_args="-stop-after=shrink-wrap")
    run.save(tmp_path / "log")
    logged = mirlab.read_log(tmp_path / "log")["f"]
    assert "may have moved it" in logged["shrink-wrap"].note
    assert mirlab.compare(logged, run["f"]).first_divergence is None


@pytest.mark.parametrize(
    "target",
    [
        "x86_64",
        "thumbv6m",
        *map(sweep, ["aarch64", "riscv64", "s390x", "powerpc64le", "armv7a", "i386", "mips", "loongarch64"]),
    ],
)
def test_a_load_stays_for_the_call_and_not_for_its_frame(target):
    code = """declare i32 @g(i32)
    define void @f(ptr %p) {
    entry:
      br label %loop
    loop:
      %v = load i32, ptr %p
      %r = call i32 @g(i32 %v)
      %c = icmp eq i32 %r, 0
      br i1 %c, label %exit, label %loop
    exit:
      ret void
    }"""
    rows = tables.hoisting(mirlab.trace(code=code, target=target)["f"])
    (detail,) = rows[rows.instruction.str.contains("%ir.p")].detail
    assert "the call in bb.1" in detail


def hoisting(name, target, **options):
    return tables.hoisting(mirlab.trace(ROWS / name, target=target, **options)["f"])


def test_inline_assembly_stays_only_in_the_releases_that_keep_it():
    assert list(hoisting("hoisting-asm.ll", "x86_64").query("decision == 'kept'").reason) == ["inline-asm"]
    assert "inline-asm" not in set(hoisting("hoisting-asm.ll", "x86_64", llvm=19).reason)


def test_a_load_in_an_inner_loop_is_judged_by_the_outer_one():
    (row,) = hoisting("hoisting-inner-load.ll", "aarch64").query("reason != 'cheap'").itertuples()
    assert row.reason == "load"
    assert "outer loop at bb.1" in row.detail


def test_a_reused_value_left_every_loop_that_its_twin_is_outside():
    rows = hoisting("hoisting-reused-loop.ll", "riscv64").query("decision == 'hoisted'")
    assert rows[["loop", "reason"]].values.tolist() == [[1, "reused"], [1, "invariant"]]


def test_a_value_carried_through_memory_is_waited_for():
    history = mirlab.trace(ROWS / "loops-through-memory.c", target="x86_64", cpu="skylake", opt=1)["f"]
    (row,) = tables.loops(history).itertuples()
    assert (round(row.cycles), row.bottleneck) == (10, "memory dependencies")
    assert "through memory" in row.caveat
    assert row.caveat in row.detail


@pytest.mark.parametrize(
    ("target", "cpu"),
    [
        ("aarch64", "cortex-a55"),
        sweep("x86_64", "skylake"),
        sweep("s390x", "z14"),
        sweep("riscv64", "sifive-u74"),
        sweep("powerpc64le", "pwr9"),
        sweep("armv7a", "cortex-a57"),
    ],
)
def test_only_loops_that_need_a_caveat_have_one(target, cpu):
    code = """
    void histogram(int *h, unsigned char *p, long n) { for (long i = 0; i < n; i++) h[p[i]]++; }
    int *find(int *p, int x) { while (*p != x) p++; return p; }
    int sum(int *p, long n) { int s = 0; for (long i = 0; i < n; i++) s += p[i]; return s; }
    """
    rows = tables.loops(mirlab.trace(code=code, target=target, cpu=cpu, opt=1)).set_index("function")
    assert "through memory" in rows.caveat["histogram"]
    assert "branch" not in rows.caveat["histogram"]
    assert "data-dependent" in rows.caveat["find"]
    assert rows.caveat["sum"] == ""


def test_a_comparison_shows_the_caveat_beside_the_cycles():
    history = mirlab.trace(ROWS / "cmov-cycles.c", target="x86_64")["seek"]
    comparison = mirlab.compare(history, history.rerun("-x86-cmov-converter=false"))
    for shown in (str(comparison), comparison_html(comparison)):
        assert re.search(r"\d\* → [\d.]+(?![\d.*])", shown)
        assert "without -x86-cmov-converter=false: The branch in bb.1 may be data-dependent" in shown
    assert "branch" in history["x86-cmov-conversion"].explanation


@pytest.mark.parametrize("target", ["x86_64", "powerpc64le", sweep("i386"), sweep("powerpc")])
def test_the_return_address_is_no_argument(target):
    many = ", ".join(f"long a{n}" for n in range(9))
    code = (ROWS / "frame-return-address.c").read_text() + f"long last({many}) {{ return a8; }}"
    run = mirlab.trace(code=code, target=target)
    assert "argument" not in set(tables.frame(run["f"]).kind)
    assert set(tables.frame(run["last"]).kind) == {"argument"}


def test_what_lies_below_scalable_vectors_has_no_offset():
    rows = tables.frame(mirlab.trace(ROWS / "frame-sve.c", target="aarch64", features="sve")["f"])
    assert sorted(rows[rows.offset.isna()].holds) == ["v", "x"]


@pytest.mark.parametrize("opcode", ["MOVSB", "LODSB", "STOSB", "MOV32ao32"])
def test_a_short_address_does_not_get_the_names_of_a_full_one(opcode):
    assert {role for role, _ in meaning(opcode, "x86_64").roles} == {"address"}
