import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import mirlab
from mirlab import tables
from mirlab.toolchain.locate import find_llc
from tests.workloads import CASES, llc, rustc

GOOD = "define i32 @{}(i32 %x) {{\n  ret i32 %x\n}}\n"
BAD = "declare void @llvm.x86.sse2.pause()\ndefine void @second() {\n  call void @llvm.x86.sse2.pause()\n  ret void\n}\n"
THREE = GOOD.format("first") + BAD + GOOD.format("third")


@pytest.mark.parametrize(("version", "target"), [(22, "s390x"), (22, "sparc"), (14, "s390x"), (10, "s390x")])
def test_one_unselectable_function_costs_only_itself(version, target):
    run = mirlab.trace(code=THREE, target=target, llvm=version)
    assert run.failure.function == "second"
    assert "Cannot select" in run.failure.message
    assert "isel" in run.failure.pass_name or "instruction-selection" in run.failure.pass_name
    assert run["second"].assembly is None
    for name in ("first", "third"):
        assert run[name].failure is None
        assert f"{name}:" in run[name].assembly


def test_a_verifier_failure_names_the_pass_and_instruction(tmp_path):
    text = "bb.0:\n  liveins: $a0\n  $r2h = COPY $a0\n  Return implicit $r2h"
    run = mirlab.trace(code=text, target="s390x", cpu="z196", verify=True)
    history = run["f"]
    assert (history.failure.kind, history.failure.pass_name) == ("verifier", "postrapseudos")
    assert history.failure.instruction == str(history[-1].after.instructions[0])
    run.save(tmp_path / "failed.log")
    assert mirlab.read_log(tmp_path / "failed.log").failure == history.failure


def test_first_finding():
    history = mirlab.trace(CASES / "systemz/ear-bug.ll", target="s390x", cpu="z196", opt=0, llvm=10)["f"]
    found = history.first_finding()
    assert (found.pass_name, found.finding.rule) == ("regallocfast", "impossible-copy")
    assert mirlab.trace(CASES / "systemz/ear-bug.ll", target="s390x", opt=0)["f"].first_finding() is None


def test_global_isel_fallback_is_shown_as_such():
    history = mirlab.trace(CASES / "systemz/ear-bug.ll", target="aarch64", global_isel=True)["f"]
    assert history.failure is None
    assert "G_GLOBAL_VALUE" in history.fallback
    assert history["aarch64-isel"].changed


def llc_that_stops(folder, ending):
    """The real llc, whose dumps end just before machine-cse's."""
    program = folder / "llc"
    program.write_text(
        f'#!/bin/sh\ncase "$*" in *-print-changed*) ;; *) exec {find_llc().path} "$@";; esac\n'
        f"{find_llc().path} \"$@\" 2>&1 >/dev/null | sed '/(machine-cse)/,$d' >&2\n{ending}\n"
    )
    program.chmod(0o755)
    return program


@pytest.mark.parametrize(("ending", "kind"), [("kill -SEGV $$", "crash"), ("sleep 600", "timeout")])
def test_steps_survive_a_crash_or_a_timeout(tmp_path, ending, kind):
    history = mirlab.trace(
        code=GOOD.format("f"), target="s390x", llvm=llc_that_stops(tmp_path, ending), timeout=5
    )["f"]
    assert (history.failure.kind, history.failure.function, history.failure.pass_name) == (
        kind,
        "f",
        "machine-cse",
    )
    assert history[-1].name == "early-machinelicm"


SURVEY = "mirlab.survey([path] * 4, 'passes', {}, llvm=llc)"


@pytest.mark.parametrize(
    "work",
    [
        "run['first']",
        "mirlab.tables.passes(run)",
        SURVEY.format("None"),
        SURVEY.format("ThreadPoolExecutor(1)"),
        SURVEY.format("ProcessPoolExecutor(1)"),
        "mirlab.cli.main(['report', path, '--llvm', llc, '-o', os.environ['TMPDIR'] + '/out.html'])",
    ],
)
def test_an_interrupt_leaves_nothing_behind(tmp_path, work):
    (path := tmp_path / "three.ll").write_text(THREE)
    pids, scratch = tmp_path / "pids", tmp_path / "scratch"
    scratch.mkdir()
    program = llc_that_stops(tmp_path, f"sleep 600 & echo $! >> {pids}; wait")
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "import os, mirlab.cli; from concurrent.futures import *\n"
        f"path, llc = {str(path)!r}, {str(program)!r}; run = mirlab.trace(path, llvm=llc); {work}"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.PIPE
    ) as python:
        while not (pids.exists() and pids.read_text()):
            assert python.poll() is None
            time.sleep(0.05)
        python.send_signal(signal.SIGTERM if "cli" in work else signal.SIGINT)
        said = python.communicate(timeout=120)[1]
        assert python.returncode == 143 if "cli" in work else b"KeyboardInterrupt" in said
    for pid in pids.read_text().split():
        command = Path("/proc", pid, "cmdline")
        assert not command.exists() or command.read_bytes() == b""
    assert list(scratch.iterdir()) == []


def test_mir_that_the_verifier_refuses_can_still_be_seen():
    history = mirlab.trace(CASES / "phi/type-mismatch.mir", target="aarch64")["f"]
    assert (history.failure.kind, history.failure.pass_name) == ("verifier", None)
    assert history.first_finding().finding.rule == "phi-type"


FAILURES = CASES / "failures"
SWEEP = pytest.mark.sweep


def calling(target, kind, intrinsic):
    """A function that passes its sum to an intrinsic."""
    return (
        f'target triple = "{target}"\ndeclare {kind} @{intrinsic}({kind}, {kind})\n'
        f"define {kind} @f({kind} %a, {kind} %b) {{\n  %s = add {kind} %a, %b\n"
        f"  %r = call {kind} @{intrinsic}({kind} %s, {kind} %b)\n  ret {kind} %r\n}}\n"
    )


@pytest.mark.parametrize(
    ("target", "kind", "intrinsic", "version", "flags", "pass_name", "feature"),
    [
        ("x86_64", "i32", "llvm.x86.bmi.bzhi.32", 22, "", "x86-isel", "+bmi2"),
        ("x86_64", "i32", "llvm.x86.bmi.bzhi.32", 22, "-O0 -fast-isel-abort=3", "x86-isel", None),
        ("x86_64", "<8 x i16>", "llvm.x86.ssse3.psign.w.128", 10, "", "x86-isel", "+ssse3"),
        ("aarch64", "i32", "llvm.aarch64.crc32b", 14, "", "aarch64-isel", "+crc"),
        (
            "aarch64",
            "i32",
            "llvm.aarch64.crc32b",
            22,
            "-global-isel -global-isel-abort=1",
            "instruction-select",
            "+crc",
        ),
        ("riscv64", "i64", "llvm.riscv.clmulr.i64", 22, "", "riscv-isel", "+zbc"),
    ],
)
def test_a_selectors_failure_live_in_a_log_and_pasted(
    tmp_path, target, kind, intrinsic, version, flags, pass_name, feature
):
    code, call = calling(target, kind, intrinsic), f"%r = call {kind} @{intrinsic}({kind} %s, {kind} %b)"
    run = mirlab.trace(code=code, llvm=version, llc_args=flags)
    assert (run.failure.pass_name, run.failure.ir_instruction, run.failure.feature) == (
        pass_name,
        call,
        feature,
    )
    assert ("G_INTRINSIC" if "global" in flags else call) in run.failure.instruction
    if feature:
        assert feature in str(run.failure)
        assert mirlab.trace(code=code, llvm=version, llc_args=flags, features=feature).failure is None
    run.save(tmp_path / "log")
    assert mirlab.read_log(tmp_path / "log").failure == run.failure

    log = llc("-print-after-all", *flags.split(), stdin=code, version=version).stderr
    logged = mirlab.parse_log(log)["f"]
    assert (logged.failure.pass_name, logged.failure.ir_instruction) == (pass_name, call)
    assert len(logged.ir_steps) > 5
    said = next(line for line in log.splitlines() if line.startswith("LLVM ERROR"))
    assert mirlab.parse_log(said, target=target).failure.pass_name == pass_name


@pytest.mark.parametrize("version", [22, pytest.param(10, marks=SWEEP), pytest.param(23, marks=SWEEP)])
def test_the_ir_of_a_failure_is_what_selection_saw(version):
    code = (
        'unsigned bzhi(unsigned, unsigned) __asm__("llvm.x86.bmi.bzhi.32");\n'
        "unsigned f(unsigned *a, int n) {\n unsigned s = 0;\n#pragma nounroll\n"
        " for (int i = 0; i < n; i++) s += a[3 * i] + bzhi(s, 5);\n return bzhi(s, n);\n}"
    )
    history = mirlab.trace(code=code, target="x86_64", llvm=version)["f"]
    assert history.ir_steps["loop-reduce"].changed
    assert "lsr.iv" in history.ir
    assert history.failure.instruction in history.ir
    assert ("bzhi" in history.failure.instruction, history.failure.feature) == (True, "+bmi2")


def test_of_two_like_instructions_the_one_that_llvm_gave_up_on_is_named():
    code = (
        "declare i256 @llvm.smul.fix.i256(i256, i256, i32)\ndefine i256 @f(i256 %a) {\n"
        "  %x = call i256 @llvm.smul.fix.i256(i256 %a, i256 %a, i32 2)\n"
        "  %y = call i256 @llvm.smul.fix.i256(i256 %x, i256 %a, i32 3)\n  ret i256 %y\n}"
    )
    flags = ["-mtriple=aarch64", "-global-isel", "-global-isel-abort=1"]
    failure = mirlab.trace(code=code, target="aarch64", llc_args=flags[1:]).failure
    assert (failure.pass_name, failure.instruction[-3:], failure.feature) == ("legalizer", ", 3", None)
    assert failure.ir_instruction.startswith("%y = ")
    logged = mirlab.parse_log(llc(*flags, "-print-after-all", stdin=code).stderr).failure
    assert (logged.pass_name, logged.ir_instruction) == ("legalizer", None)


@pytest.mark.parametrize(
    ("text", "pass_name"),
    [
        ((FAILURES / "paste-cannot-select.txt").read_text(), "x86-isel"),
        ("fatal error: error in backend: Cannot select: intrinsic %llvm.s390.etnd", "systemz-isel"),
        ("LLVM ERROR: Cannot select: t5: i64 = PPCISD::CMPB t2, t4\nIn function: f", "ppc-isel"),
        ("$ llc -mtriple=riscv32 a.ll\nrustc-LLVM ERROR: Cannot select: t5: i32 = ctpop t2", "riscv-isel"),
        ("LLVM ERROR: Cannot select: t5: i32 = ctpop t2", "isel"),
        (
            "LLVM ERROR: unable to legalize instruction: %1:_(s256) = G_CTPOP %0:_ (in function: f)",
            "legalizer",
        ),
    ],
)
def test_a_pasted_error_names_the_selector(text, pass_name):
    failure = mirlab.parse_log(text).failure
    assert failure.pass_name == pass_name
    assert failure.instruction in text


def test_a_pasted_verifier_log_has_its_finding_cause_and_target():
    history = mirlab.read_log(FAILURES / "paste-verifier-log.txt")["f"]
    (finding,) = mirlab.verify(history[-1])
    assert (finding.rule, finding.instruction.text) == ("llvm-verifier", "$eax = COPY $edi")
    assert "`killed $edi` in `$ecx = COPY killed $edi`" in finding.message
    assert (history.first_finding().pass_name, history.target) == ("machine-cp", "x86_64")


def test_a_timeout_names_the_pass_on_the_stack_and_not_the_next_to_print(tmp_path):
    stack = "Stack dump:\\n2.\\tRunning pass 'Machine code sinking' on function '@f'\\n"
    program = llc_that_stops(
        tmp_path, f'say() {{ printf "{stack}" >&2; exit; }}; trap say ABRT; sleep 600 & wait'
    )
    history = mirlab.trace(code=GOOD.format("f"), target="s390x", llvm=program, timeout=3)["f"]
    assert (history.failure.kind, history.failure.pass_name) == ("timeout", "machine-sink")


@SWEEP
@pytest.mark.filterwarnings("ignore:.*timed out")
def test_a_timeout_in_selection():
    failure = mirlab.trace(FAILURES / "timeout-pass.c", target="x86_64", opt=3, timeout=4).failure
    assert (failure.kind, failure.function, failure.pass_name) == ("timeout", "release", "x86-isel")


def test_a_crash_in_a_loop_pass_is_not_its_managers():
    stack = (
        "*** IR Dump After Canonicalize natural loops (loop-simplify) ***\ndefine void @f() {\n  ret void\n}\n"
        "Stack dump:\n1.\tRunning pass 'Function Pass Manager' on module 'a.ll'.\n"
        "2.\tRunning pass 'Loop Pass Manager' on function '@f'\n"
        "3.\tRunning pass 'Loop Strength Reduction' on basic block '%loop'\n"
    )
    failure = mirlab.parse_log(stack).failure
    assert (failure.kind, failure.function, failure.pass_name) == ("crash", "f", "loop-reduce")


@SWEEP
def test_an_asm_error_in_rust_cites_the_source(tmp_path):
    source = tmp_path / "a.rs"
    source.write_text('#[no_mangle]\npub unsafe fn f() {\n    core::arch::asm!("frobnicate");\n}\n')
    failure = mirlab.trace(command=[rustc(), "-O", "--crate-type=lib", source]).failure
    assert (failure.tool, failure.function) == ("rustc", "f")
    assert "a.rs:3:" in failure.message


def test_running_out_of_registers_cites_the_asm_statement():
    failure = mirlab.trace(FAILURES / "asm-error-line.c", target="i386").failure
    lines = (FAILURES / "asm-error-line.c").read_text().splitlines()
    number, line = next((n, line) for n, line in enumerate(lines, 1) if "asm volatile" in line)
    assert f"asm-error-line.c:{number}:16: error: inline assembly requires more" in failure.message
    assert line in failure.message
    assert failure.instruction.startswith("INLINEASM")


@pytest.mark.parametrize(
    ("version", "target"),
    [(22, "x86_64"), pytest.param(10, "aarch64", marks=SWEEP), pytest.param(23, "s390x", marks=SWEEP)],
)
def test_each_functions_asm_error_cites_its_own_line(version, target):
    code = (
        'void a(int v) { asm volatile("" :: "i"(v)); }\n'
        'void b(int v) { asm volatile("" :: "i"(v + 1)); }\n'
        'void c(void) {\n  asm volatile("\\n"\n    "frobnicate");\n}\n'
    )
    run = mirlab.trace(code=code, target=target, llvm=version)
    for name, line, pass_name in [("a", 1, "-isel"), ("b", 2, "-isel"), ("c", 5, "-asm-printer")]:
        failure = run[name].failure
        assert failure.message.startswith(f"<stdin>:{line}:")
        assert failure.message.count("error: ") == 1
        assert failure.pass_name.endswith(pass_name)
    with pytest.raises(mirlab.ToolError, match="invalid operand") as raised:
        mirlab.bisect(code=code, target=target, llvm=version, test="true")
    assert "datalayout" not in str(raised.value)


@pytest.mark.parametrize("ending", ["kill -KILL $$", "kill -TERM $$", "exit 137"])
def test_a_killed_llc_is_reported_and_tried_again(tmp_path, ending):
    once = tmp_path / "killed"
    program = llc_that_stops(tmp_path, ending)
    program.write_text(
        program.read_text().replace("\n", f'\n[ -e {once} ] && exec {find_llc().path} "$@"\n', 1)
    )
    run = mirlab.trace(code=GOOD.format("f"), target="s390x", llvm=program)
    with pytest.raises(mirlab.ToolError, match="llc was killed from outside"):
        run["f"]
    once.touch()
    assert (run["f"].failure, run.failure) == (None, None)


def test_a_full_temporary_folder_is_an_error_and_is_not_kept():
    code = (
        "int f(int *p, int n) { int s = 0; while (n--) s += p[n] * n; return s; }\nint main() { return 0; }"
    )
    run = mirlab.trace(code=code, target="x86_64")
    history, main = run["f"], run["main"]
    asks = [
        lambda: tables.remarks(history),
        main.call,
        lambda: mirlab.bisect(code=code, target="x86_64", test="true"),
        lambda: mirlab.reduce(code=THREE, target="s390x"),
    ]
    limits, said = resource.getrlimit(resource.RLIMIT_FSIZE), []
    tempfile.gettempdir()
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        for ask in asks:
            with pytest.raises(mirlab.MirlabError) as raised:
                ask()
            said.append(str(raised.value))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [each[:31] for each in said] == ["cannot use the temporary folder"] * len(asks)
    assert len(tables.remarks(history)) > 0
    assert main.call().result == 0
