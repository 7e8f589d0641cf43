"""The optimizer's steps, `history.ir` as a module, and the pass that a spill names."""

import re
from itertools import pairwise

import pytest

import mirlab
from mirlab import tables
from mirlab.compile.isolation import IrModule
from mirlab.diffing.ir import IrDiff
from mirlab.explain.allocation.ir_pressure import most_live
from tests.workloads import clang, in_sweep, llc, output_of, rustc

LOOPS = """
static int scaled(int x, int k) { return x * x * k; }
int other(int *p) { return p[1] + scaled(*p, 3); }
int f(int *p, int n, int *q) {
  int s = 0;
  for (int i = 0; i < n; i++) s += scaled(p[i], 3) + *q;
  for (int i = 0; i < 3; i++) q[i] = s;
  return s;
}"""
CLASSES = """
struct A { virtual int f(); ~A(); int x[4]; };
void use(A &);
inline __attribute__((noinline)) int triple(int x) { return x * 3; }
static __attribute__((noinline)) int read(const int *q) { return *q * 7; }
int h(int n) { A a; use(a); int k = n + 1; return triple(n) + read(&k) + a.x[n]; }
"""
SINKS = f"""
void f(const long *restrict p, long *restrict out, long *restrict flag, int on) {{
  long s = 0; {" ".join(f"s += p[{16 * k}];" for k in range(24))}
  *flag = 1;
  if (on) *out = s;
}}"""
DIFFERENCES = """
int f(const unsigned char *a, long sa, const unsigned char *b, long sb) {
  int s = 0;
  for (int y = 0; y < 16; y++, a += sa, b += sb)
    for (int x = 0; x < 16; x++) s += __builtin_abs(a[x] - b[x]);
  return s;
}"""


def is_unbroken(steps):
    return all(one.after == next_.before for one, next_ in pairwise(steps))


@pytest.mark.parametrize("version", [22, *in_sweep(14, 19, 23)])
def test_the_steps_lead_from_the_front_end_to_the_backend(version):
    steps = mirlab.trace(code=LOOPS, target="x86_64", llvm=version)["f"].optimizer_steps
    command = [clang(version), "--target=x86_64-linux-gnu", "-O2", "-S", "-emit-llvm", "-o-", "-xc", "-"]
    command.append("-fno-discard-value-names")
    for ours, more in ((steps[0].before, ["-Xclang", "-disable-llvm-passes"]), (steps[-1].after, [])):
        theirs = IrModule(output_of([*command, *more], stdin=LOOPS).stdout).body("f")
        assert not IrDiff(ours, theirs)
    assert is_unbroken(steps)
    assert steps["InstCombinePass", 2] is steps["instcombine", 2]
    assert all(step.explanation for step in steps if step.changed)
    made = {remark.name: step for step in steps for remark in step.remarks}
    for remark, name in {"Inlined": "inline", "Hoisted": "licm", "FullyUnrolled": "loop-unroll-full"}.items():
        assert (made[remark].name, made[remark].changed, made[remark].note) == (name, True, "")
    assert not any("'other'" in remark.message for step in steps for remark in step.remarks)


def test_the_users_flags_reach_the_optimizer():
    history = mirlab.trace(code=LOOPS, target="x86_64", clang_args="-mllvm -force-vector-width=16")["f"]
    assert "width: 16" in history.optimizer_steps["loop-vectorize"].remarks[-1].message


def test_a_function_that_the_optimizer_creates():
    code = """
    __attribute__((cold)) void fail(int); void note(int);
    void f(int x) { if (x < 0) { fail(x); note(x * 3); note(x + 7); note(x); __builtin_trap(); } note(1); }"""
    run = mirlab.trace(code=code, target="x86_64", clang_args="-mllvm -hot-cold-split")
    first = run["f.cold.1"].optimizer_steps[0]
    assert (first.name, first.before, first.changed) == ("hotcoldsplit", "", True)


def test_a_change_by_a_pass_on_the_callee_is_not_blamed_on_another():
    steps = mirlab.trace(code=CLASSES, lang="c++", target="x86_64", opt=3)["h"].optimizer_steps
    assert "_ZL4readPKi(i32" in steps["unlisted"].after
    assert "_ZL4readPKi(ptr" in steps["unlisted"].before


def test_rust():
    code = "#[inline(never)] pub fn total(a: &[u32]) -> u32 { a.iter().fold(0, |x, y| y.wrapping_add(x)) }"
    steps = mirlab.trace(command=f"{rustc()} -O --crate-type=lib -Ccodegen-units=1", code=code)["total"]
    steps = steps.optimizer_steps
    assert is_unbroken(steps)
    assert [remark.name for remark in steps["loop-vectorize"].remarks] == ["Vectorized"]


def test_inputs_without_an_optimizer(tmp_path):
    run = mirlab.trace(code="define i32 @f(i32 %x) {\n  ret i32 %x\n}", target="aarch64")
    assert not run["f"].optimizer_steps
    assert 'target triple = "aarch64' in run["f"].ir
    run.save(tmp_path / "f.log")
    with pytest.raises(mirlab.MirlabError, match="need the source"):
        _ = mirlab.read_log(tmp_path / "f.log")["f"].optimizer_steps


def test_an_edited_source_is_refused(tmp_path):
    (path := tmp_path / "a.c").write_text("int f(int x) { return x + 1; }")
    history = mirlab.trace(path)["f"]
    path.write_text("int f(int x) { return x + 2; }")
    with pytest.raises(mirlab.MirlabError, match="source may have changed"):
        _ = history.optimizer_steps


@pytest.mark.parametrize("target", ["x86_64", *in_sweep("arm64-apple-darwin", "x86_64-pc-windows-msvc")])
def test_ir_compiles_as_it_stands(target):
    history = mirlab.trace(code=CLASSES, lang="c++", target=target, clang_args="-g")["h"]
    assert llc(stdin=history.ir).returncode == 0
    assert len(re.findall("^define", history.ir, re.M)) == 1
    rows, lines = tables.selection(history).dropna(subset="ir"), history.ir.splitlines()
    assert len(rows) > 5
    assert all(
        ir.split()[:2] == lines[at - 1].replace(",", " ").split()[:2]
        for ir, at in zip(rows.ir, rows.ir_line, strict=True)
    )


def test_a_spill_names_the_scheduler():
    history = mirlab.trace(code=DIFFERENCES, target="riscv64", opt=3, clang_args="-march=rva22u64")["f"]
    assert "machine-scheduler raised the peak pressure from 9 to 39." in tables.spills(history).detail[0]
    assert tables.spills(history.rerun(disable="machine-scheduler")).empty


def test_a_spill_names_instcombine():
    detail = tables.spills(mirlab.trace(code=SINKS, target="x86_64")["f"]).detail[0]
    assert re.search(r"instcombine raised .* sank 23 instructions \(23 add\)", detail)
    without = mirlab.trace(code=SINKS, target="x86_64", clang_args="-mllvm -instcombine-code-sinking=false")
    assert tables.spills(without["f"]).empty


def test_no_pass_is_named_for_pressure_that_the_source_has():
    loads = " ".join(f"long v{k} = p[{k}];" for k in range(24))
    stores = " ".join(f"p[{k}] = v{k};" for k in range(24))
    history = mirlab.trace(code=f"void f(volatile long *p) {{ {loads} {stores} }}", target="x86_64")["f"]
    details = tables.spills(history).detail
    assert len(details)
    assert not details.str.contains("raised").any()


def test_ir_values_stay_live_around_a_loop():
    ir = """define i32 @f(i32 %n, i32 %k) {
  br label %loop
loop:
  %i = phi i32 [ 0, %0 ], [ %next, %loop ]
  %next = add i32 %i, %k
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret i32 %next
}
"""
    assert most_live(ir) == len(["n", "k", "next", "more"])
