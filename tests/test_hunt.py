"""bisect, reduce and regression_test, on real bugs of LLVM's and with qemu and FileCheck as the judges."""

import itertools
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import mirlab
from mirlab import MirlabError
from mirlab.cli import main
from mirlab.toolchain.locate import find_linker, find_llc
from mirlab.view import listings
from tests.workloads import CASES, in_sweep, output_of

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


@pytest.mark.parametrize("llvm", [14, *in_sweep(19)])
def test_older_llvms_list_passes_by_title_and_skip_them_by_other_means(llvm):
    found = mirlab.bisect(NSW, target="s390x", llvm=llvm)
    assert (found.pass_name, found.function) == ("systemz-elim-compare", "advance")
    assert "branch-folder" in found.suspects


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


@pytest.mark.parametrize("llvm", [10, 22, *in_sweep(14)])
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
