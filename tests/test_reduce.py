"""Reducing crashes and miscompiles, with the real llc, and the LLVM that lacks the bug, as the judges."""

import itertools
import re
import shlex
import warnings

import pytest
from click.testing import CliRunner

import mirlab
from mirlab import MirlabError
from mirlab.cli import bug_report, main
from mirlab.hunt import llvm_reduce, miscompiles, undefined
from tests.miscompiles import MISCOMPILES, size
from tests.test_hunt import under_qemu
from tests.test_regression_test import SUM, filecheck_passes, leaving_out
from tests.workloads import CASES, llc

NSW = MISCOMPILES["s390x-tailmerge-nsw"]

PADDING = "define i32 @other(i32 %a) {\n  %b = mul i32 %a, %a\n  %c = add i32 %b, 7\n  ret i32 %c\n}\n"
UNSELECTABLE = f"""{PADDING}
declare i32 @llvm.x86.sse42.crc32.32.32(i32, i32)
define i32 @f(i32 %a, i32 %b) {{
  %c = udiv i32 %a, %b
  %d = call i32 @other(i32 %c)
  %e = call i32 @llvm.x86.sse42.crc32.32.32(i32 %d, i32 %b)
  %g = xor i32 %e, %c
  ret i32 %g
}}
"""


def by_its_run_line(text, version=22):
    words = shlex.split(re.search(r"RUN: llc (.*) -o - %s", text)[1])
    language = ["-x=mir"] if text.startswith("#") else []
    return llc(*words, *language, version=version, stdin=text)


@pytest.mark.parametrize("llvm", [pytest.param(10, marks=pytest.mark.sweep), 22])
def test_reduce_keeps_the_error(llvm):
    small = mirlab.reduce(code=UNSELECTABLE, target="x86_64", llvm=llvm)
    assert "mul i32" not in small.source
    assert "crc32" in small.failure.message
    assert "Cannot select: intrinsic %llvm.x86.sse42.crc32" in by_its_run_line(small.source, llvm).stderr


@pytest.mark.sweep
def test_reduce_keeps_a_verifier_error():
    """LLVM 10 copies an access register into a high word."""
    code = (CASES / "systemz" / "ear-bug.ll").read_text() + PADDING
    small = mirlab.reduce(code=code, target="s390x", cpu="z196", opt=0, llvm=10, verify=True)
    assert "mul i32" not in small.source
    assert small.failure.kind == "verifier"
    assert "Illegal physical register" in by_its_run_line(small.source, 10).stderr


@pytest.mark.sweep
def test_reduce_takes_mir():
    padding = [f"%{n}:_(s32) = G_CONSTANT i32 {n}" for n in range(2, 8)]
    lines = [
        "%0:_(s128) = COPY $q0",
        *padding,
        "%1:_(s128) = G_INTRINSIC_FPTRUNC_ROUND %0, 1",
        "$q0 = COPY %1",
    ]
    code = "\n  ".join(["bb.0:", "liveins: $q0", *lines, "RET_ReallyLR implicit $q0"])
    small = mirlab.reduce(code=code, target="aarch64", passes="legalizer")
    assert "G_CONSTANT i32 5" not in small.source
    assert "unable to legalize instruction" in by_its_run_line(small.source).stderr


def test_an_interrupted_reduction_gives_what_it_has():
    tries = itertools.count()

    def test(path):
        if next(tries) > 7:
            raise KeyboardInterrupt
        return b"sum" in path.read_bytes()

    with pytest.warns(mirlab.MirlabWarning, match="interrupted"):
        small = mirlab.reduce(code=SUM, test=test)
    assert "@sum" in small.source
    assert "DILocation" not in small.source


def test_reduce_needs_something_to_keep():
    with pytest.raises(MirlabError, match="no failure to keep"):
        mirlab.reduce(code=SUM)
    with pytest.raises(MirlabError, match=r"no failure to keep\. Nothing is wrong"):
        mirlab.reduce(CASES / "running" / "reduce-call.c")
    with pytest.raises(MirlabError, match="no build of this program is right"):
        mirlab.reduce(CASES / "running" / "reduce-call.c", call="main", expect=4)


@pytest.mark.sweep
@pytest.mark.parametrize("case", MISCOMPILES.values(), ids=MISCOMPILES)
def test_a_real_miscompile_stays_one(case, tmp_path):
    found = case.bisect(case.code + PADDING)
    small = found.reduce().source
    assert size(small)[0] <= 2
    assert size(small)[1] <= size(case.code)[1]
    assert case.bisect(small, **case.good).verdict == "right"
    again, llvm = case.bisect(small), case.options.get("llvm", 22)
    assert (again.pass_name, again.function) == (found.pass_name, found.function)
    test = again.history.regression_test(again.step)
    assert filecheck_passes(test, tmp_path, version=llvm)
    assert not filecheck_passes(test, tmp_path, leaving_out, llvm)


@pytest.mark.sweep
def test_a_python_passs_miscompile_is_reduced_by_bisects_arguments():
    def subtracts(function):
        for instruction in function.instructions:
            if instruction.opcode == "IMUL32rr":
                instruction.opcode = "SUB32rr"

    code = "define i32 @f(i32 %a, i32 %b) {\n  %c = mul i32 %a, %b\n  ret i32 %c\n}\n" + PADDING
    small = mirlab.reduce(code=code, target="x86_64", call="f", args=[5, 3], replace={"opt-phis": subtracts})
    assert size(small.source) == (1, 2)
    assert small["f"].call(5, 3).result != mirlab.trace(code=small.source)["f"].call(5, 3).result


def test_a_candidate_whose_add_nsw_overflows_is_not_kept():
    """It is wrong with the guilty pass, and right both without it and at -O0. But LLVM is then within its rights."""
    found = NSW.bisect()
    found = type(found)(**vars(found) | {"suspects": []})
    backend, text = llvm_reduce.start(found._case.compile)
    fault = miscompiles._Fault(found, found._case, backend, text)
    overflowing = text.replace("%b = add i32", "%b = add nsw i32")
    assert NSW.bisect(overflowing).pass_name == found.pass_name
    assert not fault.is_in(overflowing)
    assert not fault.is_in(text.replace("i64 5,", "i64 undef,"))
    assert not fault.is_in(text.replace("call i32 @advance", "call fastcc i32 @advance"))
    assert fault.is_in(text.replace("i64 5,", "i64 0,"))


OPERATIONS = [  # Each is defined for the first value of %a, and not for the second.
    ("add nsw i8 %a, 100", 27, 28),
    ("sub nuw i8 %a, 5", 5, 4),
    ("mul nuw nsw i8 %a, 2", 63, 64),
    ("shl nsw i8 %a, 1", -64, -65),
    ("lshr i8 1, %a", 7, 8),
    ("ashr exact i8 %a, 1", -2, -3),
    ("udiv i8 9, %a", 1, 0),
    ("sdiv exact i8 %a, 3", -9, 10),
    ("or disjoint i8 %a, 1", 2, 3),
    ("zext nneg i8 %a to i16", 127, -1),
    ("trunc nuw i8 %a to i4", 15, 16),
    ("icmp samesign ult i8 %a, 3", 1, -1),
    ("add nuw <2 x i8> %v, <i8 0, i8 1>", -2, -1),
]


def test_the_checks_trap_on_poison_and_nothing_else():
    cases = "".join(f"    i32 {n}, label %case{n}\n" for n in range(len(OPERATIONS)))
    blocks = "".join(f"case{n}:\n  %r{n} = {each[0]}\n  ret i8 %a\n" for n, each in enumerate(OPERATIONS))
    code = f"""define i8 @f(i32 %which, i8 %a) {{
  %slot = alloca [3 x i8], align 1
  %v = insertelement <2 x i8> zeroinitializer, i8 %a, i32 1
  switch i32 %which, label %uninitialized [\n{cases}  ]
{blocks}uninitialized:
  %last = getelementptr i8, ptr %slot, i32 2
  %held = load i8, ptr %last, align 1
  ret i8 %held
}}
"""
    checked = undefined.with_checks(mirlab.trace(code=code, target="aarch64").compile, code, traps=True)
    history = mirlab.trace(code=checked, target="aarch64", opt=0)["f"]
    for number, (_, defined, poison) in enumerate(OPERATIONS):
        assert history.call(number, defined).result == defined
        with pytest.raises(mirlab.CallError, match="trap"):
            history.call(number, poison)
    assert history.call(99, 0).result == -91


def test_poison_that_is_not_used_may_be_let_through():
    code = """define i8 @f(i8 %a, i1 %uses) {
  %sum = add nsw i8 %a, 1
  %r = select i1 %uses, i8 %sum, i8 7
  ret i8 %r
}
"""
    checked = undefined.with_checks(mirlab.trace(code=code).compile, code, traps=False)
    history = mirlab.trace(code=checked, target="aarch64", opt=0)["f"]
    assert [history.call(*each).result for each in ((1, 1), (127, 0), (127, 1))] == [2, 7, 127]


def test_the_command_reports_a_crash_and_writes_over_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = UNSELECTABLE.replace(PADDING, "").replace("call i32 @other(i32 %c)", "add i32 %c, 1")
    (tmp_path / "crash.ll").write_text(code)
    assert CliRunner().invoke(main, ["reduce", "crash.ll", "--target", "x86_64"]).exit_code == 0
    report = (tmp_path / "crash-reduced" / "report.md").read_text()
    assert re.search(r"(?s)LLVM 22\..*Cannot select.*llc -mtriple=x86_64", report)
    assert (tmp_path / "crash-reduced" / "reduced.ll").read_text().strip() in report
    for output in ([], ["-o", "crash.ll"], ["-o", "."], ["-o", "crash.ll/below"]):
        again = CliRunner().invoke(main, ["reduce", "crash.ll", "--target", "x86_64", *output])
        assert again.exit_code == 1
        assert re.search("already there|cannot write", again.output)
    assert (tmp_path / "crash.ll").read_text() == code


@pytest.mark.sweep
def test_the_command_goes_from_c_to_a_report(tmp_path):
    words = ["reduce", str(CASES / "miscompiles" / "tailmerge.c"), "--target", "s390x", "-o", str(tmp_path)]
    words.append("--clang-args=-mllvm -sink-common-insts=false")
    result = CliRunner().invoke(main, words)
    assert result.exit_code == 0, result.output
    (test,) = tmp_path.glob("test.*")
    assert filecheck_passes(test.read_text(), tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert re.search(
        r"(?s)^# Wrong code after `systemz-elim-compare`.*LLVM 22.*--- right\n.*\n- +chi", report
    )
    assert mirlab.bisect(tmp_path / "reduced.ll", llc_args="-enable-tail-merge=false").verdict == "right"


@pytest.mark.sweep
def test_the_command_reports_a_pass_of_the_optimizer(tmp_path):
    """The program is at fault here, which the checks for undefined behaviour notice."""
    source, folder = tmp_path / "overflows.c", tmp_path / "out"
    source.write_text("int g(int a) { return a * 9; }\nint f(int a) { return a + 1 > a; }")
    words = ["reduce", str(source), "--call", "f", "--arg", "0x7fffffff", "-o", str(folder)]
    with warnings.catch_warnings(action="always"):
        result = CliRunner().invoke(main, words)
    assert result.exit_code == 0, result.output
    assert "computes poison" in result.output
    assert "computes poison" in (folder / "report.md").read_text()
    assert size((folder / "reduced.ll").read_text())[0] == 1
    test = (folder / "test.ll").read_text()
    assert test.startswith("; RUN: opt ")
    assert filecheck_passes(test, tmp_path)
    assert not filecheck_passes(test, tmp_path, leaving_out)
    assert re.search(r"opt .* reduced.ll \| llc ", (folder / "report.md").read_text())


def test_the_users_text_cannot_leave_its_fence():
    assert bug_report._fenced("llvm", "a\n````\n<b>\r") == "`````llvm\na\n````\n<b> \n`````"


@pytest.mark.sweep
def test_a_users_test_keeps_its_verdict_and_that_of_O0(tmp_path):
    test, code = under_qemu("x86_64", tmp_path), MISCOMPILES["x86-isel-store-merge"].code + PADDING
    small = mirlab.reduce(code=code, target="x86_64", llvm=14, test=test)
    assert "mul i32" not in small.source
    assert not test(small.save_object(tmp_path / "a.o"))
    assert test(mirlab.trace(code=small.source, opt=0, llvm=14).save_object(tmp_path / "a.o"))
