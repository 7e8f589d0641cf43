import subprocess

import pytest

import mirlab
from mirlab import tables
from mirlab.capture import assembly
from mirlab.capture.queries.stages import _pipeline_without
from mirlab.explain.compare.cost import costs
from mirlab.runtime.cancel import CancelToken
from tests.workloads import BUILD, CASES, PNG, clang, llc, output_of, rustc

SPILLS, LSR, SINK = (
    CASES / "regressions" / f"{name}.c"
    for name in ("compare-spill-cause", "ir-pass-not-named", "middle-end-sink")
)
NO_SINKING = "-mllvm -instcombine-code-sinking=false"
STB = "#define STB_IMAGE_IMPLEMENTATION\n#include <stb/stb_image.h>\n"
ADD = "define i32 @f(i32 %a, i32 %b) {\n  %s = add i32 %a, %b\n  ret i32 %s\n}\n"


def compared(path, a, b, **shared):
    return mirlab.compare(*(mirlab.trace(path, **{"target": "x86_64", **shared, **side}) for side in (a, b)))


def named(cause):
    return cause.stage, cause.pass_name, cause.evidence


@pytest.mark.parametrize("versions", [(19, 22), pytest.param((22, 19), marks=pytest.mark.sweep)])
def test_new_spills_are_put_down_to_the_pass_that_raised_the_pressure(versions):
    sides = ({"llvm": each} for each in versions)
    comparison = compared(SPILLS, *sides, target="riscv64", opt=3, clang_args="-march=rva22u64")
    cause, new = comparison.cause, comparison.a if versions[0] == 22 else comparison.b
    assert named(cause) == ("backend", "machine-scheduler", "observed")
    assert cause.measure == "spills" and "from 9 to 39" in cause.detail
    assert cause.shares == (("backend", "machine-scheduler", 34 if versions[0] == 19 else -34, 1),)
    assert [step.name for step in cause.steps] == ["machine-scheduler", "machine-scheduler"]
    assert comparison.first_divergence.name == "riscv-isel"
    assert costs(new)[new["machine-scheduler"].index].pressure == 39
    assert costs(new)[-1].spills == 34


def test_an_ir_pass_of_the_backend_is_named():
    comparison = compared(LSR, {}, {"llc_args": "-disable-lsr"})
    assert named(comparison.cause) == ("backend", "loop-reduce", "observed")
    assert comparison.cause.steps == (comparison.a.ir_steps["loop-reduce"], None)


@pytest.mark.parametrize("llvm", [22, pytest.param(19, marks=pytest.mark.sweep)])
def test_a_pass_of_the_optimizer_is_named(llvm):
    cause = compared(SINK, {"clang_args": NO_SINKING}, {}, llvm=llvm).cause
    assert named(cause) == ("optimizer", "instcombine", "observed")
    assert [step.name for step in cause.steps] == ["instcombine", "instcombine"]


@pytest.mark.sweep
def test_a_pass_is_followed_into_an_inlined_callee():
    code = f"static inline {SINK.read_text().partition('void tally')[2].join(['void inner', ''])}"
    code = "\n".join([*(line for line in SINK.read_text().split("\n") if line.startswith("#")), code])
    code += "void f(const long *p, long *out, long *flag, int on) { inner(p, out, flag, on); }"
    cause = compared(None, {"clang_args": NO_SINKING}, {}, code=code).cause
    assert named(cause) == ("optimizer", "instcombine", "observed")
    assert "acts in inner" in cause.detail


def test_mixed_causes_get_their_shares():
    cause = compared(LSR, {}, {"llc_args": "-disable-lsr", "clang_args": "-fno-omit-frame-pointer"}).cause
    assert {share[:2] for share in cause.shares} == {("frontend", None), ("backend", "loop-reduce")}
    assert sum(share.fraction for share in cause.shares) == pytest.approx(1, abs=0.011)


def test_the_same_code_has_no_cause():
    assert compared(None, {"llvm": 19}, {"llvm": 22}, code=ADD).cause is None


def test_other_ir_is_the_inputs_doing():
    cause = compared(None, {"code": ADD}, {"code": ADD.replace("add", "udiv")}).cause
    assert named(cause) == ("input", None, "observed")
    assert "udiv" in cause.steps[1].after


def test_the_allocator_answers_for_what_shows_after_the_rewriter():
    cause = compared(LSR, {}, {"llc_args": "-regalloc=basic"}).cause
    assert named(cause) == ("backend", "greedy", "inferred")


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ({"target": "aarch64"}, "two architectures"),
        ({"llc_args": "-stop-after=finalize-isel"}, "equally far"),
    ],
)
def test_what_cannot_be_told_is_unexplained(other, said):
    cause = compared(None, {}, other, code=ADD).cause
    assert named(cause) == (None, None, "unexplained") and said in cause.detail


def test_copies_that_vanish_are_not_the_allocators_doing():
    code = ADD.replace("add i32 %a, %b", "mul i32 %a, 7")
    assert named(compared(None, {"opt": 2}, {"opt": 0}, code=code).cause) == (
        "backend",
        "x86-isel",
        "observed",
    )


@pytest.mark.parametrize("versions", [(19, 22), pytest.param((22, 19), marks=pytest.mark.sweep)])
def test_handing_mir_over_confirms_a_pass_that_cannot_be_skipped(versions, monkeypatch):
    monkeypatch.setattr("mirlab.runtime.progress.PATIENCE", 0)
    sides = ({"llvm": v, "llc_args": "-join-liveintervals=false" if v == 22 else ""} for v in versions)
    code = "int f(int *p, int n) { int s = 0; while (n--) s = s * 3 + *p++; return s; }"
    comparison, token, shown = compared(None, *sides, code=code, target="aarch64", opt=1), CancelToken(), []
    token.on_progress = shown.append
    cause = token.run(lambda: comparison.cause)
    assert named(cause) == ("backend", "register-coalescer", "observed")
    assert "from the pipeline of LLVM 19" in cause.detail and cause.shares[0].fraction == 1
    assert "experiment 1" in shown


@pytest.mark.sweep
def test_the_allocator_is_not_blamed_for_spills_that_part_after_it():
    ir = output_of(
        [clang(19), "-O2", "-S", "-emit-llvm", f"-I{BUILD / 'include'}", "-o-", "-xc", "-"], STB
    ).stdout
    comparison = mirlab.compare(*(mirlab.trace(code=ir, llvm=each)[PNG] for each in (19, 22)))
    assert comparison.cause.measure == "spills" and comparison.cause.pass_name != "greedy"


def test_the_numbers_of_blocks_are_no_difference():
    def code(first, second, target):
        return f"\tjne\t.LBB0_{target}\n.LBB0_{first}:\n\tnop\n.LBB0_{second}:\n\tretq\n"

    assert assembly.same_code(code(1, 2, 2), code(2, 5, 5))
    assert not assembly.same_code(code(1, 2, 2), code(2, 5, 2))
    assert not assembly.same_code(code(1, 2, 2), code(2, 5, 1))


@pytest.mark.sweep
def test_ir_whose_order_of_uses_clang_cannot_read_back():
    given = [f"-I{BUILD / 'include'}", "-nostdlibinc", f"-isystem{CASES / 'libc'}", "-DSTBI_NO_STDIO"]
    run = mirlab.trace(code=STB, lang="c", target="aarch64", llvm=19, clang_args=given)
    ours, clangs = run.runner.module.assembly, run.runner.check.assembly
    assert len(ours) > 100 and all(assembly.same_code(ours[name], text) for name, text in clangs.items())
    assert tables.changes(run, run).bytes_a.notna().all()


def test_the_command_leaves_out_the_order_of_a_literals_uses_too():
    program = mirlab.trace(LSR, target="x86_64", llvm=19).compile.program
    assert (
        subprocess.run(program.front_end, shell=True, capture_output=True, check=True).stdout == program.data
    )
    assert b"uselistorder" in program.data and b"uselistorder i64 0" not in program.data


def test_logs_give_an_inferred_cause(tmp_path):
    for name, more in (("a", []), ("b", ["-regalloc=basic"])):
        ir = mirlab.trace(LSR, target="x86_64").compile.program.ir.text
        (tmp_path / name).write_text(llc("-print-after-all", *more, stdin=ir).stderr)
    cause = mirlab.compare(mirlab.read_log(tmp_path / "a"), mirlab.read_log(tmp_path / "b")).cause
    assert named(cause) == ("backend", "greedy", "inferred") and "log cannot be run again" in cause.detail


def test_a_failed_compile_says_where_it_stopped():
    def asking(constraint):
        call = f'call void asm sideeffect "", "{",".join(constraint * 8)}"({", ".join(f"i32 {n}" for n in range(8))})'
        return {"code": f"define void @f() {{\n  {call}\n  ret void\n}}\n"}

    cause = compared(None, asking("i"), asking("r"), target="i686").cause
    assert named(cause) == ("backend", "greedy", "inferred") and "In b, llc stopped" in cause.detail


def test_a_python_pass_is_named():
    def subtract(function):
        for instruction in function.instructions:
            if instruction.opcode == "ADDWrr":
                instruction.opcode = "SUBWrr"

    cause = compared(
        None, {}, {"insert_after": {"finalize-isel": subtract}}, code=ADD, target="aarch64"
    ).cause
    assert named(cause) == ("backend", "subtract", "observed")


@pytest.mark.sweep
def test_rust(tmp_path):
    path = tmp_path / "sum.rs"
    path.write_text("#[no_mangle] pub fn f(a: &[u32]) -> u32 { a.iter().fold(0, |s, x| s.wrapping_add(*x)) }")
    usual, scalar = (
        mirlab.trace(command=[rustc(), "-O", "--crate-type=lib", path, *more])
        for more in ([], ["-Cno-vectorize-loops"])
    )
    assert named(mirlab.compare(usual, scalar).cause) == ("optimizer", "loop-vectorize", "inferred")


def test_a_pipeline_loses_a_pass_and_any_adaptor_that_it_leaves_empty():
    whole = "licm<a>,function<x>(loop(licm),gvn,licm,loop(licm,licm<b>)),loop-licm"
    assert _pipeline_without(whole, ["licm"]) == "function<x>(gvn),loop-licm"
