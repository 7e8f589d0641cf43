"""bisect, reduce and regression_test, on real bugs of LLVM's and with qemu and FileCheck as the judges."""

import itertools
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import mirlab
from mirlab import MirlabError
from mirlab.cli import main
from mirlab.toolchain.locate import find_linker, find_llc
from mirlab.view import listings
from tests.workloads import CASES, llc, output_of, stb

MISCOMPILES = CASES / "miscompiles"
NSW, MERGE, ORC = (
    MISCOMPILES / f"{n}.ll" for n in ("s390x-tailmerge-nsw", "x86-isel-store-merge", "rv64-optw-orcb")
)
EAR = CASES / "systemz" / "ear-bug.ll"
STARTS = {
    "riscv64": "call main; li a7, 93; ecall",
    "x86_64": "call main; mov %eax, %edi; mov $60, %eax; syscall",
}
SUM = "int sum(const int *p, long n) { int s = 0; for (long i = 0; i < n; i++) s += p[3 * i] * 7; return s; }"


def under_qemu(target, folder):
    start = folder / "start.o"
    start.with_suffix(".ll").write_text(f'module asm ".globl _start; _start: {STARTS[target]}"')
    assembling = ["-filetype=obj", f"-mtriple={target}-linux-gnu", start.with_suffix(".ll"), "-o", start]
    output_of([find_llc(22).path, *assembling])

    def test(path):
        output_of([find_linker(), start, path, "-o", folder / "program"])
        return subprocess.run([f"qemu-{target}", folder / "program"], cwd=folder).returncode == 0

    return test


@pytest.fixture(scope="module")
def nsw():
    return mirlab.bisect(NSW, target="s390x")


def test_the_pass_that_lied_is_among_the_suspects(nsw):
    assert (nsw.verdict, nsw.pass_name, nsw.function) == ("found", "systemz-elim-compare", "advance")
    assert nsw.step is nsw.history["systemz-elim-compare"]
    assert "branch-folder" in nsw.suspects
    assert nsw.pass_name not in nsw.suspects
    assert "main returns 1, and not 0 as at -O0" in str(nsw)
    html = listings.bisection(nsw)
    assert "CHI" in html
    assert "Undefined behaviour" in html


@pytest.mark.parametrize("llvm", [14, 19])
def test_older_llvms_list_passes_by_title_and_skip_them_by_other_means(llvm):
    found = mirlab.bisect(NSW, target="s390x", llvm=llvm)
    assert (found.pass_name, found.function) == ("systemz-elim-compare", "advance")
    assert "branch-folder" in found.suspects


@pytest.mark.slow
def test_instruction_selection_can_be_guilty():
    found = mirlab.bisect(MERGE, target="x86_64", llvm=14)
    assert (found.pass_name, found.function, found.step.index) == ("x86-isel", "pack", 0)
    right = mirlab.bisect(MERGE, target="x86_64")
    assert (right.verdict, right.pass_name, right.step, right.suspects) == ("right", None, None, [])
    assert "Nothing is wrong" in str(right)


def test_buffers_are_compared_and_left_as_they_were():
    halves = np.zeros(2, "u2")
    found = mirlab.bisect(MERGE, target="x86_64", llvm=14, call="pack", args=[halves, 0xDEADBEEF])
    assert found.pass_name == "x86-isel"
    assert "other bytes in argument 1 than at -O0, from offset 3" in found.evidence
    assert not halves.any()


def test_a_test_under_qemu_serves_what_the_emulator_lacks(tmp_path):
    options = {"target": "riscv64-linux-gnu", "features": "+zbb", "llvm": 19}
    with pytest.raises(mirlab.CallError, match=r"emulator lacks.*test="):
        mirlab.bisect(ORC, **options)
    found = mirlab.bisect(ORC, test=under_qemu("riscv64", tmp_path), **options)
    assert (found.pass_name, found.function) == ("riscv-opt-w-instrs", "occupied")
    assert found.step.changed


@pytest.mark.parametrize("opt", [0, 2])
def test_no_optional_pass_is_at_fault(opt):
    found = mirlab.bisect(EAR, call="f", args=[bytes(4)], target="s390x", cpu="z196", llvm=10, opt=opt)
    assert (found.verdict, found.pass_name) == ("mandatory", None)
    assert "No optional pass is at fault" in str(found)
    assert "not mapped" in found.evidence


def test_expect_is_read_in_the_results_type():
    code = "float f(float a) { return a / 10; }\nint g(void) { return -1; }"
    assert mirlab.bisect(code=code, call="f", args=[1], expect=0.1).verdict == "right"
    assert mirlab.bisect(code=code, call="g", expect=0xFFFFFFFF).verdict == "right"
    wrong = mirlab.bisect(code=code, call="g", expect=0)
    assert wrong.verdict == "mandatory"
    assert "g returns -1, and not 0 as expected" in wrong.evidence


@pytest.mark.parametrize("llvm", [10, 14, 22])
def test_an_ir_pass_can_be_guilty(llvm):
    """The test objects to what LSR does: the loop no longer multiplies its index."""
    code = (CASES / "strided.ll").read_text()

    def test(path):
        return re.search(b"[\x48-\x4d]\x69", path.read_bytes()) is not None  # imul with a constant

    found = mirlab.bisect(code=code, target="x86_64", llvm=llvm, test=test)
    assert (found.pass_name, found.function) == ("loop-reduce", "strided")
    assert found.step is found.history.ir_steps["loop-reduce"]
    assert "lsr.iv" in listings.bisection(found)


def test_a_flaky_test_blames_no_pass():
    answers = itertools.cycle([False, False, True])
    found = mirlab.bisect(NSW, target="s390x", test=lambda _: next(answers))
    assert (found.verdict, found.pass_name) == ("flaky", None)
    assert "flaky" in str(found)


def test_a_python_pass_can_be_guilty():
    def harmless(function):
        pass

    def subtracts(function):
        for instruction in function.instructions:
            if instruction.opcode == "IMUL32rr":
                instruction.opcode = "SUB32rr"

    passes = {"opt-phis": harmless, "machine-cse": subtracts}
    code = "int f(int a, int b) { return a * b; }"
    found = mirlab.bisect(code=code, target="x86_64", call="f", args=[5, 3], insert_after=passes)
    assert (found.pass_name, found.function, found.step.changed) == ("subtracts", "f", True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"test": lambda path: 0}, "must return True"),
        ({"test": "no-such-program"}, "cannot run no-such-program"),
        ({"test": "true", "expect": 1}, "does not go with"),
        ({"call": "nothing"}, "nothing to compare"),
        ({"call": "nothing", "expect": 1}, "returns nothing"),
        ({"call": "nothng"}, "nothing"),
        ({"args": 3}, "takes a list"),
    ],
)
def test_a_bisection_that_cannot_start_says_why(options, words):
    with pytest.raises(MirlabError, match=words):
        mirlab.bisect(code="void nothing(void) {}\nint main(void) { return 0; }", **options)


def test_the_command_line(tmp_path):
    def run(*words):
        return CliRunner().invoke(main, ["bisect", str(NSW), "--target", "s390x", *words])

    found = run("--call", "advance", "--arg", "0x7ffffff8", "--arg", "100", "--arg", "0", "--expect", "0")
    assert found.exit_code == 1
    assert re.search(r"(?s)systemz-elim-compare runs on advance.*branch-folder.*\n- +CHI", found.output)
    assert run("--llc-args=-enable-tail-merge=false").exit_code == 0
    script = tmp_path / "a test.py"
    script.write_text(
        "import sys; sys.exit(open(sys.argv[1], 'rb').read(4) != b'\\x7fELF' or sys.argv[2] != '$x')"
    )
    assert "Nothing is wrong" in run("--test", shlex.join([sys.executable, str(script), "{}", "$x"])).output


# reduce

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
    return llc(*words, *["-x=mir"] * text.startswith("#"), version=version, stdin=text)


@pytest.mark.parametrize("llvm", [10, 22])
def test_reduce_keeps_the_error(llvm):
    small = mirlab.reduce(code=UNSELECTABLE, target="x86_64", llvm=llvm)
    assert "mul i32" not in small.source
    assert "crc32" in small.failure.message
    assert "Cannot select: intrinsic %llvm.x86.sse42.crc32" in by_its_run_line(small.source, llvm).stderr


def test_reduce_keeps_a_verifier_error():
    """LLVM 10 copies an access register into a high word."""
    code = (CASES / "systemz" / "ear-bug.ll").read_text() + PADDING
    small = mirlab.reduce(code=code, target="s390x", cpu="z196", opt=0, llvm=10, verify=True)
    assert "mul i32" not in small.source
    assert small.failure.kind == "verifier"
    assert "Illegal physical register" in by_its_run_line(small.source, 10).stderr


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


def test_reduce_keeps_a_miscompile_right_at_O0(tmp_path):
    test = under_qemu("x86_64", tmp_path)
    small = mirlab.reduce(code=MERGE.read_text() + PADDING, target="x86_64", llvm=14, test=test)
    assert "mul i32" not in small.source
    assert not test(small.save_object(tmp_path / "a.o"))
    assert test(mirlab.trace(code=small.source, opt=0, llvm=14).save_object(tmp_path / "a.o"))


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


# regression_test


def filecheck_passes(text, folder, edit=str, version=22):
    """Runs the one RUN line as lit would."""
    filecheck = shutil.which("FileCheck") or max(Path("/usr/lib").glob("llvm-*/bin/FileCheck"))
    path = folder / ("test.mir" if text.startswith("#") else "test.ll")
    path.write_text(text)
    (line,) = re.findall(r"^[#;] RUN: (.*)", text, re.M)
    compiling, checking = (shlex.split(part.replace("%s", str(path)))[1:] for part in edit(line).split(" | "))
    output = llc(*[word for word in compiling if word not in ("-o", "-")], version=version)
    assert output.returncode == 0, output.stderr
    checked = subprocess.run([filecheck, *checking], input=output.stdout, text=True, capture_output=True)
    assert checked.returncode in (0, 1), checked.stderr
    return checked.returncode == 0


def leaving_out(line):
    if "-run-pass" in line:
        return re.sub(
            r"(.*)-run-pass=\S+", r"\1" if line.count("-run-pass") > 1 else r"\1-run-pass=none", line
        )
    return re.sub(r"-start-\S+ -stop-before=\S+", "-run-pass=none", line).replace(
        "-stop-after", "-stop-before"
    )


@pytest.mark.parametrize(("target", "llvm"), [("x86_64", 22), ("s390x", 22), ("aarch64", 14)])
def test_filecheck_passes_with_each_pass_and_fails_without(target, llvm, tmp_path):
    history = mirlab.trace(code=SUM, target=target, llvm=llvm, opt=1)["sum"]
    written = []
    for step in [step for step in (*history.ir_steps, *history) if step.changed]:
        try:
            text = history.regression_test(step)
        except MirlabError as error:
            assert re.search("cannot reproduce|changes nothing", str(error))
            continue
        assert filecheck_passes(text, tmp_path, version=llvm), step.name
        assert not filecheck_passes(text, tmp_path, leaving_out, llvm), step.name
        assert "DILocation" not in text
        written.append(step.name)
    assert {"loop-reduce", history[0].name, "phi-node-elimination", "virtregrewriter"} <= set(written)


def test_a_test_of_real_code(tmp_path):
    history = mirlab.trace(stb())["stbi__jpeg_decode_block"]
    for name in ("machine-cse", ("machine-cp", 1), "codegenprepare"):
        text = history.regression_test(name)
        assert filecheck_passes(text, tmp_path)
        assert not filecheck_passes(text, tmp_path, leaving_out)


def test_the_inputs_strings_are_no_directives(tmp_path):
    code = 'void f(int a, int b) { if (a) asm volatile("# CHECK: RUN: [[x]] %{%{ " :: "r"(a * b)); }'
    text = mirlab.trace(code=code, target="x86_64")["f"].regression_test("virtregrewriter")
    assert "# END." in text
    assert filecheck_passes(text, tmp_path)


def test_a_python_passs_test_fails_until_llvm_does_the_same(tmp_path):
    def drop_nsw(function):
        for instruction in function.instructions:
            instruction.flags = [flag for flag in instruction.flags if flag != "nsw"]

    code = NSW.read_text().replace("= global", "= dso_local global")
    history = mirlab.trace(code=code, target="s390x", insert_after={"branch-folder": drop_nsw})["advance"]
    assert history.call(2147483640, 100, 0).result == 0
    text = history.regression_test("drop_nsw")
    assert "-run-pass=branch-folder" in text
    assert not filecheck_passes(text, tmp_path)
    assert filecheck_passes(text.replace("= nsw AR", "= AR"), tmp_path)


def test_no_test_is_written_that_could_not_fail(sample):
    history = next(iter(sample.values()))
    with pytest.raises(MirlabError, match="changes nothing"):
        history.regression_test("opt-phis")
    with pytest.raises(MirlabError, match=r"cannot reproduce.*read"):
        mirlab.trace(NSW, target="s390x")["advance"].regression_test("branch-folder")
