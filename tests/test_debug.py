"""`Step.debug`. The oracle is llvmlite run by hand with `-debug-only=` one pass's channel."""

import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

import mirlab
from mirlab import MirlabError, MirlabWarning
from mirlab.cli import main
from mirlab.history.debug import debug_text
from mirlab.history.trace import on_all_cores
from mirlab.runtime import process
from mirlab.toolchain import assertions, llvmlite_llc
from mirlab.toolchain.locate import find_llc
from tests.workloads import CASES, ROOT, llc, words_command

SOURCE = CASES / "reasons.ll"
CANNOT_SELECT = """
target triple = "x86_64-unknown-linux-gnu"
define i32 @f(i32 %a, i32 %b) {
  %r = call i32 @llvm.x86.bmi.bzhi.32(i32 %a, i32 %b)
  ret i32 %r
}
"""
EVERY_KIND = """
int g(int); int table[64]; extern int other;
int f(int x, int *p, int n) {
  if (x) return 1;
  int sum = other;
  for (int i = 0; i < n; i++) sum += p[i] > 3 ? table[i] : g(i);
  __asm__ volatile("nop");
  return g(sum) + g(2);
}
"""


def printed(*options, ir=None):
    machine = ["x86_64-unknown-linux-gnu", "", "", "2", "", "small", ""]
    command = [sys.executable, llvmlite_llc.__file__, assertions.library(22), *machine, *options]
    return subprocess.run(
        command, input=ir or SOURCE.read_text(), capture_output=True, text=True, check=False
    ).stderr


def left_out(history):
    return [text.note for text in map(debug_text, [*history.ir_steps, *history]) if text.text is None]


@pytest.fixture(scope="module")
def run():
    return mirlab.trace(SOURCE)


@pytest.fixture
def debug_runs(monkeypatch):
    commands, real = [], process.run

    def noting(command, *arguments, **named):
        if "-debug" in command:
            commands.append(command)
        return real(command, *arguments, **named)

    monkeypatch.setattr(process, "run", noting)
    return commands


@pytest.fixture(scope="module")
def own_llc(tmp_path_factory):
    path = tmp_path_factory.mktemp("bin") / "llc"
    words = [sys.executable, "-IS", ROOT / "tests" / "llc_with_assertions.py", find_llc(22).path]
    words += [llvmlite_llc.__file__, assertions.library(22)]
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    path.chmod(0o755)
    return path


@pytest.fixture
def no_llvmlite(monkeypatch):
    monkeypatch.setattr(assertions, "library", lambda _: None)


def return_two(function):
    for instruction in (each for block in function.blocks for each in block):
        if instruction.opcode == "MOV32ri":
            instruction.set_operand(1, "2")


def test_a_pass_has_its_own_words_for_one_function(run):
    texts = [history["shrink-wrap"].debug for history in run.values()]
    assert "".join(texts) == printed("-debug-only=shrink-wrap")
    assert "Save: %bb.1" in texts[0] and "total" not in texts[0]
    assert run["total"]["kcfi"].debug == ""


def test_an_ir_pass_has_its_words(run):
    text = run["total"].ir_steps["loop-reduce"].debug
    assert "The chosen solution requires" in text
    assert set(printed("-debug-only=loop-reduce").splitlines()) <= set(text.splitlines())
    assert "IV USERS" not in text and "USED by" not in text  # Those are an analysis's.


def test_all_passes_of_a_batch_cost_one_run(debug_runs):
    assert on_all_cores(mirlab.trace(SOURCE), left_out) == [[], []]
    assert len(debug_runs) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"target": "s390x", "disable": "machine-cse,loop-reduce", "llc_args": "-enable-shrink-wrap=false"},
        {"target": "aarch64", "global_isel": True},
        {"target": "riscv64", "llvm": 20},
        *(
            pytest.param({"target": target}, marks=pytest.mark.sweep)
            for target in [
                "ppc64le",
                "armv7-linux-gnueabihf",
                "wasm32",
                "mips",
                "loongarch64",
                "hexagon",
                "sparcv9",
            ]
        ),
        pytest.param({"target": "aarch64", "clang_args": ["-Oz", "-g"]}, marks=pytest.mark.sweep),
        pytest.param({"opt": 0}, marks=pytest.mark.sweep),
    ],
    ids=str,
)
def test_every_pass_has_the_traces_code(options):
    assert left_out(mirlab.trace(code=EVERY_KIND, **options)["f"]) == []


@pytest.mark.sweep
def test_a_rust_command_line():
    run = mirlab.trace(command=words_command())
    assert left_out(next(iter(run.values()))) == []
    assert left_out(run["main"]) == []  # Only rustc itself gives this function's code.


def test_a_rerun_has_the_reasons_of_its_own_flags(run):
    assert left_out(run["total"].rerun("-frame-pointer=all -mattr=+avx2", stop_after="greedy")) == []
    assert run["early_exit"].rerun("-enable-shrink-wrap=false")["shrink-wrap"].debug == ""


def test_words_about_other_code_are_left_out():
    ir = "@t = thread_local global i32 0\ndefine i32 @f() {\n  %v = load i32, ptr @t\n  ret i32 %v\n}"
    history = mirlab.trace(code=ir, target="x86_64", llc_args="-emulated-tls")["f"]
    with pytest.warns(MirlabWarning, match="had other code before that pass. It has no -emulated-tls"):
        assert history["prologepilog"].debug == ""
    assert debug_text(history["prologepilog"]).text is None


def test_llvmlite_speaks_only_up_to_a_python_pass():
    history = mirlab.trace(SOURCE, insert_after={"machine-cse": return_two})["early_exit"]
    assert "Entering" in history["machine-cse"].debug
    assert history["return_two"].debug == ""
    assert "cannot go on from" in debug_text(history["shrink-wrap"]).note


def test_the_pass_that_fails_has_its_last_words(tmp_path):
    run = mirlab.trace(code=CANNOT_SELECT)
    text = run["f"].unfinished_step.debug
    assert text.index("Initial selection DAG") < text.index("Match failed") < text.index("Cannot select")
    run.save(tmp_path / "failed.log")
    assert mirlab.read_log(tmp_path / "failed.log")["f"].unfinished_step.debug == text
    pasted = mirlab.parse_log(printed("-debug", "-print-after-all", ir=CANNOT_SELECT))
    assert "Match failed" in pasted["f"].unfinished_step.debug


def test_without_a_source_the_error_says_how_to_get_one(monkeypatch):
    step = mirlab.trace(SOURCE)["early_exit"]["shrink-wrap"]
    with monkeypatch.context() as patch:
        patch.setattr(assertions, "library", lambda _: None)
        with pytest.raises(MirlabError, match="mirlab install assertions"):
            _ = step.debug
        assert debug_text(step).text is None
        assert "mirlab install assertions" in CliRunner().invoke(main, ["doctor"]).output
    assert "Save: %bb.1" in step.debug


def test_a_compiler_with_assertions_gives_its_own(run, own_llc, no_llvmlite):
    history = mirlab.trace(SOURCE, llvm=own_llc)["early_exit"]
    assert "Save: %bb.1" in history["shrink-wrap"].debug
    assert left_out(history) == []


def test_only_a_compiler_with_assertions_speaks_of_mir(own_llc):
    mir = llc(SOURCE, "-stop-after=finalize-isel").stdout
    with pytest.raises(MirlabError, match="cannot read MIR"):
        _ = mirlab.trace(code=mir, passes="machine-cse")["total"][0].debug
    step = mirlab.trace(code=mir, passes="machine-cse", llvm=own_llc)["total"]["machine-cse"]
    assert step.debug == f"I am {step.title}\n"


def test_a_compiler_with_assertions_goes_on_after_a_python_pass(own_llc):
    history = mirlab.trace(SOURCE, insert_after={"machine-cse": return_two}, llvm=own_llc)["early_exit"]
    assert [step.label for step in history if step.debug != f"I am {step.title}\n"] == ["return_two"]


@pytest.mark.parametrize(
    "options",
    [
        "-debug -debug-pass=Executions -print-after-all",
        "-debug -debug-pass=Executions",
        "-debug -print-changed",
        "-debug -print-before-all -print-after-all",
        "-debug-only=shrink-wrap -print-after-all",
        "-debug-only=shrink-wrap -debug-pass=Executions",
        "-debug-only=shrink-wrap -print-before-all",
        "-debug -print-before=shrink-wrap -print-after=shrink-wrap",
    ],
)
def test_a_pasted_log(run, options):
    pasted = mirlab.parse_log(printed(*options.split()))
    for name, history in run.items():
        assert pasted[name]["shrink-wrap"].debug.strip() == history["shrink-wrap"].debug.strip()


def test_a_pasted_log_keeps_the_dumps_that_a_pass_prints_itself(run):
    pasted = mirlab.parse_log(printed("-debug", "-debug-pass=Executions", "-print-after-all"))["total"]
    assert "# Machine code for function" in pasted["register-coalescer"].debug
    assert pasted["register-coalescer"].debug == run["total"]["register-coalescer"].debug
    assert "The chosen solution" in pasted.ir_steps["loop-reduce"].debug


def test_a_log_that_leaves_out_passes_warns():
    for options in (["-debug", "-print-after=shrink-wrap"], ["-debug"]):
        with pytest.warns(MirlabWarning, match="other passes' words"):
            assert "Save: %bb.1" in mirlab.parse_log(printed(*options))["early_exit"][-1].debug


def test_a_log_without_debug_text_is_no_source():
    with pytest.raises(MirlabError, match="no text of -debug"):
        _ = mirlab.parse_log(f"$ llc a.ll\n{llc(SOURCE, '-print-after-all').stderr}Why?")["total"][3].debug


def test_a_saved_log_keeps_the_reasons(run, tmp_path):
    run.save(path := tmp_path / "a.log")
    saved = mirlab.read_log(path)["early_exit"]
    assert "Save: %bb.1" in saved["shrink-wrap"].debug
    assert [len(step.debug) for step in saved] == [len(step.debug) for step in run["early_exit"]]
    assert not any(step.messages for step in saved)

    path.write_text(path.read_text().replace('debug: "total" ', 'debug: "total" AAAA'))
    with pytest.raises(MirlabError, match="damaged"):
        _ = mirlab.read_log(path)["total"][0].debug

    run.save(path, reasons=False)
    with pytest.raises(MirlabError, match="reasons=True"):
        _ = mirlab.read_log(path)["total"][0].debug


def test_a_compile_that_times_out_under_debug_has_a_note(monkeypatch):
    history, real = mirlab.trace(SOURCE, timeout=77)["total"], process.run

    def hurried(command, *arguments, **named):
        if "-debug" in command:
            assert named.pop("timeout") == 77
            return real(["sleep", "60"], timeout=0.01, **named)
        return real(command, *arguments, **named)

    monkeypatch.setattr(process, "run", hurried)
    assert "stopped before that pass: timed out" in debug_text(history["machine-cse"]).note


def test_global_merge_sees_the_other_functions_without_their_code_being_compiled():
    code = "int a, b, c, d; int f(void) { return a + b; } int g(int x) { return c / x + d + b; }"
    history = mirlab.trace(
        code=code, target="armv7-linux-gnueabihf", opt=3, clang_args="-mglobal-merge -fno-pic"
    )["f"]
    assert "_MergedGlobals" in history.assembly
    assert [debug_text(step).note for step in history] == [""] * len(history)
    assert "sdiv" not in history.origin.compile.program.ir.isolated(["f"], history.target, is_thin=True)


def test_a_compile_that_ends_with_the_pass_gives_the_same_words(monkeypatch):
    run = mirlab.trace(CASES / "reasons.ll")
    expected = run.load("early_exit")["shrink-wrap"].debug
    monkeypatch.setattr("mirlab.capture.queries.debug._LARGE_INPUT", 0)
    with monkeypatch.context() as patch:
        patch.setattr("mirlab.capture.queries.debug._llvmlite", lambda *_: pytest.fail("compiled to the end"))
        assert run.load("early_exit")["shrink-wrap"].debug == expected != ""
