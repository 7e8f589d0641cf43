"""History.call, held against the host's own processor and against arithmetic in Python."""

import array
import ctypes
import math
import re
import struct
import subprocess
import sys

import numpy as np
import pytest

import mirlab
from mirlab import CallError, MirlabError
from tests.random_c import FLAGS, cases, disagreements
from tests.workloads import CASES, code_of, in_sweep, output_of

TARGETS = ["x86_64", "aarch64", "s390x", "riscv64", "arm"]
every_target = pytest.mark.parametrize("target", TARGETS)
KINDS = """
_Thread_local int counter = 5;
static const char digits[] = "0123456789";
int total = 40;
extern int missing(int), elsewhere;
struct pair { long long a, b, c; };
__attribute__((noinline)) static int twice(int x) { return 2 * x; }
int mixed(int x) { counter += x; total += twice(x); return counter * 1000 + total + digits[x & 7]; }
unsigned wide(void) { return -1; }
double average(float a, double b, signed char c) { return (a + b + c) / 3; }
void reverse(short *p, int n) { for (int i = 0; i < n / 2; i++) { short t = p[i]; p[i] = p[n - 1 - i]; p[n - 1 - i] = t; } }
int length(const char *s) { int n = 0; while (s[n]) n++; return n; }
void shift(char *to, const char *from, int n) { for (int i = 0; i < n; i++) to[i] = from[i]; }
struct pair made(int x) { return (struct pair){x, x + 1, x + 2}; }
int load(volatile int *p) { return *p; }
void poke(volatile int *p, int at) { p[at] = 1; }
void spin(volatile int *p) { while (!*p); }
int calls(int x) { return x ? missing(x) + 1 : 7; }
int reads(void) { return elsewhere; }
void traps(void) { __builtin_trap(); }
int deep(int n) { char room[4000]; asm("" : "+m"(room)); return deep(n + 1) ^ room[0]; }
int collatz(unsigned n) { int steps = 0; while (n != 1) { n = n & 1 ? 3 * n + 1 : n / 2; steps++; } return steps; }
"""


@pytest.fixture(scope="module", params=TARGETS)
def kinds(request):
    return mirlab.trace(code=KINDS, target=request.param, opt=1, clang_args="-w -fno-builtin")


@pytest.fixture(scope="module")
def native():
    return cases(range(24), calls=2)


def in_one_call(source, found):
    """Each function is linked anew with its whole module, so one that calls them all costs a 24th as much."""
    branches = []
    for number, (name, (_, *numbers), _, _) in enumerate(found):
        given = ", ".join(each.hex() if isinstance(each, float) else f"{each % 2**64}ull" for each in numbers)
        branches.append(
            f"case {number}: {{ __typeof({name}) *volatile f = {name}; __auto_type r = f(p, {given});"
            " *real = r; return _Generic(r, float: 0, double: 0, default: (unsigned long long)r); }"
        )
    signature = "unsigned long long any(int n, void *p, double *real)"
    return f"{source} {signature} {{ switch (n) {{ {''.join(branches)} }} return 0; }}"


@pytest.mark.parametrize(
    ("target", "opt"),
    [
        pytest.param(target, opt, marks=() if opt else pytest.mark.sweep)
        for target in TARGETS
        for opt in (0, 2)
    ],
)
def test_random_functions_agree_with_native_execution(native, target, opt):
    source, found = native
    history = mirlab.trace(code=in_one_call(source, found), target=target, opt=opt, clang_args=FLAGS)["any"]
    for number, (name, (given, *_), expected, written) in enumerate(found):
        buffer, real = given.copy(), np.zeros(1)
        whole = history.call(number, buffer, real).result
        assert real[0] == expected if isinstance(expected, float) else whole == expected % 2**64, name
        assert buffer.tobytes() == written.tobytes(), name


@pytest.mark.parametrize("count", [2, *in_sweep(24)])
@every_target
def test_random_signatures_agree_with_native_execution(target, count):
    source, found = cases(range(count), calls=2)
    run = mirlab.trace(code=source, target=target, opt=2, clang_args=FLAGS)
    assert len(list(run.each())) >= count
    assert list(disagreements(run, found)) == []


@pytest.mark.parametrize("cpu", ["z196", *in_sweep("z13")])
def test_high_words_agree_with_native_execution(cpu):
    source, found = cases(range(1000, 1006), calls=2)
    run = mirlab.trace(code=source, target="s390x", cpu=cpu, opt=0, clang_args=FLAGS)
    assert "risbhg" in run.assembly
    assert list(disagreements(run, found)) == []


def test_globals_constants_thread_locals_and_calls_start_afresh(kinds):
    assert [kinds["mixed"].call(3).result for _ in range(2)] == [8 * 1000 + 46 + ord("3")] * 2


def test_numbers_have_the_sources_types(kinds):
    assert kinds["wide"].call().result == 2**32 - 1
    assert kinds["average"].call(0.1, 2, -5).result == (float(np.float32(0.1)) + 2 - 5) / 3
    assert math.isnan(kinds["average"].call(math.nan, 0, 0).result)


def test_buffers_are_written_back_in_the_hosts_order(kinds):
    for buffer in (array.array("h", [1, 2, 770]), np.array([1, 2, 770], "i2")):
        assert kinds["reverse"].call(buffer, 3).result is None
        assert list(buffer) == [770, 2, 1]
    assert kinds["length"].call(b"hello").result == 5
    text = bytearray(b"abcdef")
    kinds["shift"].call(memoryview(text)[1:], text, 4)
    assert text == b"aaaaaf"
    kinds["made"].call(out := np.zeros(3, "i8"), 5)
    assert list(out) == [5, 6, 7]


@pytest.mark.parametrize(
    ("function", "arguments", "kind", "words"),
    [
        ("load", [None], "fault", "null pointer"),
        ("poke", [bytearray(8), 2], "fault", "offset 8 of argument 1, which has 8 bytes"),
        ("poke", [b"12345678", 0], "fault", "read-only"),
        ("spin", [bytearray(4)], "endless", "endless"),
        ("calls", [1], "external", "needs missing"),
        ("reads", [], "external", "needs elsewhere"),
        ("traps", [], "trap", "traps"),
        ("deep", [0], "fault", "overflows the stack"),
    ],
)
def test_a_stop_names_its_cause_block_and_instruction(kinds, function, arguments, kind, words):
    with pytest.raises(CallError, match=words) as raised:
        kinds[function].call(*arguments, limit=1_000_000)
    error, history = raised.value, kinds[function]
    assert (error.kind, error.function) == (kind, function)
    assert error.block in [block.number for block in history[-1].after.blocks]
    assert error.instruction in " ".join(history.assembly.split())
    assert f"bb.{error.block}" in str(error)


def test_an_external_that_is_not_reached_does_no_harm(kinds):
    assert kinds["calls"].call(0).result == 7


def test_counts_follow_the_loop_and_colour_the_cfg(kinds):
    history = kinds["collatz"]
    call = history.call(27)
    assert call.result == 111
    assert 111 in call.blocks.values()
    assert call.blocks[0] == 1
    assert history.call(1).executed < len(code_of(history.assembly, "collatz")) < 3 * 111 < call.executed
    assert "111" in mirlab.cfg(history[-1].after, heat=call.blocks).svg


def test_executed_is_exact_on_straight_code(kinds):
    assert kinds["load"].call(b"1234").executed == len(code_of(kinds["load"].assembly, "load"))


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        ("mixed", [], "takes 1 argument"),
        ("mixed", [1.5], "takes an integer"),
        ("mixed", [2**32], "cannot hold"),
        ("length", ["text"], "encode it"),
        ("length", [[1, 2]], "cannot be a list"),
        ("reverse", [np.zeros(8, "i2")[::2], 4], "contiguous"),
    ],
)
def test_a_bad_argument_is_named(function, arguments, words):
    with pytest.raises(MirlabError, match=words):
        mirlab.trace(code=KINDS, target="aarch64", clang_args="-w")[function].call(*arguments)


@pytest.mark.parametrize(
    ("code", "options", "words"),
    [
        (
            "double f(double a) { return a * a; }",
            {"target": "x86_64", "cpu": "haswell"},
            "vmulsd.*not known to run",
        ),
        (
            "double f(double a) { return __builtin_sqrtl(a + 1.0L); }",
            {"target": "s390x"},
            "sqxbr.*not known to run",
        ),
        (
            "int f(long a) { return __builtin_clzl(a); }",
            {"target": "riscv64", "features": "+zbb"},
            "clz.*lacks",
        ),
        (
            "unsigned f(unsigned a) { return a * a & (1u << a) - 1; }",
            {"target": "x86_64", "features": "+bmi2"},
            "bzhi.*not known to run",
        ),
        (
            "typedef int v __attribute__((vector_size(16)));\n"
            'int f(int a) { v x = {a, a}; asm("phaddd %0, %0" : "+x"(x)); return x[2]; }',
            {"target": "x86_64", "features": "+ssse3"},
            "phaddd.*compute wrongly",
        ),
        (
            "int most; int f(int a) { return __atomic_fetch_max(&most, -a, 0); }",
            {"target": "aarch64", "cpu": "neoverse-n1"},
            "ldsmax.*compute wrongly",
        ),
        (
            'long f(long a) { asm("rxsbg %0, %0, 160, 63" : "+r"(a) :: "cc"); return a; }',
            {"target": "s390x"},
            "rxsbg.*compute wrongly",
        ),
        ("int f(int a) { return a & a + 1; }", {"target": "x86_64", "features": "+tbm"}, "blcfill.*lacks"),
        ("int f(int a) { return __builtin_ia32_stmxcsr(); }", {"target": "x86_64"}, "stmxcsr.*lacks"),
        ('void f(int a) { asm("mrs x0, fpsr" ::: "x0"); }', {"target": "aarch64"}, "mrs x0"),
        ('void f(int a) { asm(".inst 0xe1a00000"); }', {"target": "arm"}, r"\.inst.*lacks"),
        ('void f(int a) { asm("mcr p15, 0, r0, c13, c0, 3"); }', {"target": "arm"}, "mcr.*lacks"),
        ("int f(int a) { return a; }", {"target": "powerpc64le"}, "cannot be run"),
        ("int f(int a) { return a; }", {"target": "arm64-apple-macos"}, "only ELF"),
    ],
)
def test_what_the_emulator_cannot_do_is_refused(code, options, words):
    with pytest.raises(CallError, match=words) as raised:
        mirlab.trace(code=code, clang_args="-fno-math-errno", **options)["f"].call(3)
    assert raised.value.kind == "unsupported"


@every_target
def test_bytes_in_the_code_are_refused_only_if_reached(target):
    code = 'int f(int a) { if (a) asm volatile(".byte 0x90, 0x90, 0x90, 0x90"); return 5; }'
    history = mirlab.trace(code=code, target=target)["f"]
    assert history.call(0).result == 5
    with pytest.raises(CallError, match=r"`\.byte.* is data") as raised:
        history.call(1)
    assert raised.value.kind == "unsupported"


def test_intels_syntax_is_run():
    code = "long f(long a, int b) { return a * b / 7; }"
    assert mirlab.trace(code=code, target="x86_64", clang_args="-masm=intel")["f"].call(14, 3).result == 6


def test_bits_inserted_in_a_low_word_leave_the_high_word_alone():
    code = 'long f(long a, long b) { asm("risblg %0, %1, 8, 15, 16" : "+r"(a) : "r"(b)); return a; }'
    history = mirlab.trace(code=code, target="s390x", cpu="z13")["f"]
    assert history.call(0x1111111122222222, 0xAB).result == 0x1111111122AB2222


@every_target
def test_position_independent_cxx_with_constructors(target):
    code = """
        thread_local long hits = 3;
        volatile int seed = 6;
        struct Shape { virtual int area() const = 0; };
        struct Square : Shape { int side; Square(int s) : side(s) {} int area() const override { return side * side; } };
        Square square(seed);
        Shape *volatile shape = &square;
        namespace app { long f(int more) { return shape->area() + (hits += more); } }
    """
    assert (
        mirlab.trace(code=code, lang="c++", target=target, clang_args="-fPIC")["app::f"].call(1).result == 40
    )


@pytest.mark.parametrize("llvm", [10, 23, *in_sweep(14, 19)])
def test_other_llvms(llvm):
    code = "define i64 @f(i64* %p, i8 signext %b) {\n %a = load i64, i64* %p\n %c = sext i8 %b to i64\n"
    code += " %r = mul i64 %a, %c\n ret i64 %r\n}\n"
    for target in TARGETS:
        run = mirlab.trace(code=code, target=target, llvm=llvm)
        assert run["f"].call(array.array("q", [1 << 40]), -3).result == -3 << 40


def test_the_code_of_llvm_10_faults_where_that_of_11_runs():
    def run(llvm):
        history = mirlab.trace(
            CASES / "systemz" / "ear-bug.ll", target="s390x", cpu="z196", opt=0, llvm=llvm
        )["f"]
        return history.call(array.array("i", [9])).result

    assert run(11) == 9
    with pytest.raises(CallError, match="not mapped"):
        run(10)


def adds(function):
    for instruction in function.instructions:
        if instruction.opcode == "IMUL32rr":
            instruction.opcode = "ADD32rr"


def test_python_passes_are_in_the_call_the_assembly_and_the_object(tmp_path):
    code = "__attribute__((noinline)) int g(int a, int b) { return a * b; }\nint f(int a) { return g(a, 3) + 100; }"
    run = mirlab.trace(code=code, clang_args="-fPIC", insert_after={"machine-cse": adds}, target="x86_64")
    assert run["f"].call(10).result == 113
    assert "imul" not in run.assembly
    assert re.findall(r"^(\w):", run.assembly, re.M) == ["g", "f"]
    output_of(["cc", "-shared", run.save_object(tmp_path / "a.o"), "-o", tmp_path / "a.so"])
    assert ctypes.CDLL(tmp_path / "a.so").f(10) == 113


def test_an_untouched_module_is_the_compilers_own(tmp_path):
    from tests.workloads import clang

    run = mirlab.trace(
        CASES / "sample.c", command=[clang(), "-O2", "--target=s390x-linux-gnu", "-c", CASES / "sample.c"]
    )
    output_of(
        [clang(), "-O2", "--target=s390x-linux-gnu", "-c", CASES / "sample.c", "-o", tmp_path / "own.o"]
    )
    assert run.save_object(tmp_path / "a.o").read_bytes() == (tmp_path / "own.o").read_bytes()
    assert struct.unpack_from(">H", (tmp_path / "a.o").read_bytes(), 18) == (22,)


def test_a_log_has_no_code_to_run(sample, tmp_path):
    sample.save(tmp_path / "a.log")
    log = mirlab.read_log(tmp_path / "a.log")
    assert log.assembly is None
    for attempt in (lambda: log.save_object(tmp_path / "a.o"), next(iter(log.values())).call):
        with pytest.raises(MirlabError, match="no machine code"):
            attempt()


def test_without_unicorn_the_error_names_the_extra():
    program = "import sys; sys.modules['unicorn'] = None\nimport mirlab\nmirlab.trace(code='void f(){}')['f'].call()"
    assert (
        "mirlab[run]"
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )
