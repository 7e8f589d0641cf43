"""What `call` links in and how it calls: compiler-rt, parameters' attributes, and a loader's work."""

import array
import ctypes
import random
import re
import shutil
import struct

import numpy as np
import pytest

import mirlab
from mirlab import CallError, ToolError
from mirlab.running.emulator.machines import machine_for
from mirlab.toolchain import compiler_rt
from mirlab.toolchain.locate import companion, find_llc
from tests.workloads import CASES, clang, in_sweep, output_of

RUNNING = CASES / "running"
OPERATIONS = """
typedef long long L; typedef unsigned long long U;
#if defined __x86_64__ && !defined SOFT
typedef __float128 Q;
#else
typedef long double Q;
#endif
#define OUT(x) { __auto_type v = (x); U bits = 0; \\
  if (sizeof v == 4) { unsigned w; __builtin_memcpy(&w, &v, 4); volatile unsigned u = w; bits = u; } \\
  else __builtin_memcpy(&bits, &v, sizeof v); \\
  *out++ = bits; }
#define WHOLE(T) { volatile T a = in[0], b = in[1]; OUT(a / b) OUT(a % b) OUT((L)(a / b)) OUT((L)(a % b)) \\
  OUT((T)((U)a * b)) OUT(a >> (b & 31)) OUT((float)a) OUT((double)a) }
#define REAL(T) { volatile T a = x[0], b = x[1]; OUT((double)(a + b)) OUT((double)(a - b)) OUT((double)(a * b)) \\
  OUT((double)(a / b)) OUT((float)a) OUT((L)(a < b)) OUT((L)(a >= b)) OUT((L)(a == b)) OUT((L)__builtin_isunordered(a, b)) \\
  if (a > -2e9 && a < 2e9) OUT((L)(int)a) if (a >= 0 && a < 4e9) { \\
  OUT((L)(unsigned)a) OUT((L)((unsigned)a > 3000000000u)) } \\
  if (a > -9e18 && a < 9e18) OUT((L)a) if (a >= 0 && a < 18e18) OUT((U)a) }
void narrow(volatile U *in, volatile double *x, U *out) {
  WHOLE(int) WHOLE(unsigned) WHOLE(L) WHOLE(U) REAL(float) REAL(double)
  OUT(__builtin_popcountll(in[0])) OUT(__builtin_clzll(in[1])) OUT(__builtin_ctz(in[1])) OUT(__builtin_clz(in[1]))
  char text[300], copy[300]; volatile int n = 40 + in[0] % 200;
  for (int i = 0; i < 300; i++) text[i] = in[0] >> i % 57 | 1;
  __builtin_memset(copy, 0, n + 50); __builtin_memcpy(copy, text + 1, n); __builtin_memmove(copy + 3, copy, n);
  __builtin_memmove(text, text + 5, n); __builtin_memset(text + 9, in[1], n / 2);
  OUT((L)__builtin_strlen(copy)) OUT((L)(__builtin_memcmp(copy, text, n) < 0)) OUT((L)!__builtin_memcmp(copy, text, n))
  for (int i = 0; i < 90; i++) *out = *out * 31 + (unsigned char)(copy[i] ^ text[i * 3]);
}
#ifdef __SIZEOF_INT128__
#define WIDE(T) { volatile T a = (T)in[0] << 64 | in[1], b = (T)in[1] << in[0] % 60; \\
  OUT((U)(a / b)) OUT((U)(a / b >> 64)) OUT((U)(a % b)) OUT((U)(a % b >> 64)) OUT((double)a) OUT((float)b) \\
  OUT((U)(a >> (b & 127))) OUT((U)((T)((double)b / 3) >> 30)) }
void wide(volatile U *in, volatile double *x, U *out) {
  WIDE(__int128) WIDE(unsigned __int128)
#ifndef SOFT
  REAL(Q) OUT((double)((Q)(unsigned)in[0] / (int)in[1])) OUT((double)((Q)in[0] - (L)in[1]))
#endif
}
#endif
"""
ABIS = {
    "x86_64": ("x86_64", ""),
    "x86_64-soft": ("x86_64", "-DSOFT -Xclang -target-feature -Xclang +soft-float"),
    "aarch64": ("aarch64", ""),
    "aarch64-soft": ("aarch64-none-elf", "-march=armv8-a+nofp -mabi=aapcs-soft"),
    "s390x": ("s390x", ""),
    "s390x-soft": ("s390x", "-DSOFT -msoft-float"),
    "riscv64": ("riscv64", ""),
    "riscv64-single": ("riscv64", "-march=rv64imafc -mabi=lp64f"),
    "riscv64-soft": ("riscv64", "-march=rv64i -mabi=lp64"),
    "riscv64 with an FPU that the ABI does not use": ("riscv64", "-march=rv64gc -mabi=lp64"),
    "riscv64 with 16 registers": ("riscv64", "-DSOFT -march=rv64e -mabi=lp64e"),
    "arm-eabi": ("armv7-linux-gnueabihf", ""),
    "arm-eabi-soft": ("armv5-linux-gnueabi", ""),
    "thumb": ("thumbv6m-none-eabi", ""),
    "thumb with single precision": ("thumbv7em-none-eabihf", "-mfpu=fpv4-sp-d16"),
    "arm-soft": ("arm-none-elf", ""),
}
USUAL = ("s390x", "riscv64-single", "arm-eabi-soft")


def operands(count):
    rng = random.Random(1)
    reals = [3.5e9, -0.0, 1e-310, 1e-40, 1.7e19, -2.5, 1e30]
    for n in range(count):
        whole = [rng.getrandbits(rng.choice([20, 32, 64, 64])), rng.getrandbits(rng.choice([9, 32, 64])) | 2]
        real = [
            reals[n] if n < len(reals) else rng.uniform(-1, 1) * 2 ** rng.randint(-9, 64),
            rng.uniform(-9, 9),
        ]
        yield [0xF123_4567_8765_4321, 0x8000_0001_9000_0003] if n == 0 else whole, real


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    (folder / "a.c").write_text(OPERATIONS)
    output_of([clang(), "-w", "-fPIC", "-ffp-contract=off", "-c", folder / "a.c", "-o", folder / "a.o"])
    output_of(["cc", "-shared", folder / "a.o", "-o", folder / "a.so"])
    return ctypes.CDLL(folder / "a.so")


@pytest.mark.parametrize("abi", [*USUAL, *in_sweep(*(each for each in ABIS if each not in USUAL))])
def test_helpers_agree_with_the_hosts(native, abi):
    target, flags = ABIS[abi]
    run = mirlab.trace(code=OPERATIONS, target=target, opt=1, clang_args=f"-w -ffp-contract=off {flags}")
    for name in run:
        compared = 16 if name == "wide" and "SOFT" in flags else None
        for whole, real in operands(10):
            given = [array.array("Q", whole), array.array("d", real)]
            expected, got = (array.array("Q", bytes(800)) for _ in range(2))
            native[name](*(ctypes.c_void_p(each.buffer_info()[0]) for each in (*given, expected)))
            run[name].call(*given, got)
            assert list(got[:compared]) == list(expected[:compared]), (name, whole, real)


@pytest.mark.parametrize("target", ["riscv64", *in_sweep("armv5-linux-gnueabi")])
def test_soft_arithmetic_rounds_as_the_hosts_at_every_exponent(target):
    code = "".join(
        f"void of_{T}({T} *a, {T} *b, {T} *r, int n) {{ for (; n--; a++, b++) "
        "{ *r++ = *a + *b; *r++ = *a * *b; *r++ = *a / *b; *r++ = (float)*a; } }"
        for T in ("float", "double")
    )
    flags = "-march=rv64im -mabi=lp64" if target == "riscv64" else ""
    run, rng = mirlab.trace(code=code, target=target, opt=1, clang_args=flags), np.random.default_rng(1)
    for name, kind in (("of_float", np.float32), ("of_double", np.float64)):
        limits = np.finfo(kind)
        edges = np.array([0, -0.0, 1, 2, 3, np.inf, np.nan, limits.max, limits.tiny], kind)
        edges = np.append(edges, limits.smallest_subnormal * np.array([1, 3, 5], kind))
        a, b = (np.frombuffer(rng.bytes(20_000 * limits.bits // 8), kind) for _ in range(2))
        a, b = np.append(a, np.repeat(edges, len(edges))), np.append(b, np.tile(edges, len(edges)))
        run[name].call(a, b, got := np.zeros((len(a), 4), kind), len(a))
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(got, np.stack([a + b, a * b, a / b, a.astype(np.float32)], axis=1))


def test_a_helpers_result_is_extended_as_llvm_assumes_on_soft_float_s390x():
    results = {
        "a + b": -1,
        "a - b": -4,
        "a * b": -3.75,
        "a / b": -2.5 / 1.5,
        "(float)d": -2.5,
        "(float)i": -7,
    }
    results |= {"(float)(long)i * b": -10.5, "(float)(long)i": -7, "(float)(unsigned)i": 2**32 - 7}
    words = {f"bits({code})": int(np.float32(value).view("i4")) for code, value in results.items()}
    words |= {"(int)a": -2, "(int)d": -2, "(unsigned)(b * 2e9f)": 3_000_000_000 - 2**32}
    stores = "".join(f"FRESH *out++ = (unsigned){each}; FRESH *out++ = (int){each};" for each in words)
    code = f"""
        #define FRESH asm volatile("" : "+m"(a), "+m"(b), "+m"(d), "+m"(i));
        static unsigned bits(float x) {{ return __builtin_bit_cast(unsigned, x); }}
        void f(long *out, float a, float b, double d, int i) {{ {stores} }}"""
    history = mirlab.trace(code=code, target="s390x", opt=1, clang_args="-msoft-float")["f"]
    history.call(got := np.zeros((len(words), 2), "i8"), -2.5, 1.5, -2.5, -7)
    assert dict(zip(words, got.tolist(), strict=True)) == {k: [v % 2**32, v] for k, v in words.items()}


@pytest.mark.parametrize(
    "abi", ["x86_64", "arm-eabi-soft", *in_sweep("aarch64", "s390x", "riscv64-soft", "thumb", "arm-soft")]
)
def test_a_helper_does_not_divide_by_zero_in_silence(abi):
    target, flags = ABIS[abi]
    sizes = {"arm": ["int", "long long"], "thu": ["int", "long long"]}.get(abi[:3], ["__int128"])
    sizes += ["int", "long"] if abi == "riscv64-soft" else []
    results = [f"({s} {size})a {o} ({s} {size})b" for size in sizes for s in ("", "unsigned") for o in "/%"]
    cases = "".join(f"case {n}: return {each};" for n, each in enumerate(results))
    code = f"int f(int n, int a, int b) {{ switch (n) {{ {cases} }} return 0; }}"
    history = mirlab.trace(code=code, target=target, opt=0, clang_args=flags)["f"]
    for n, each in enumerate(results):
        assert history.call(n, 7, 2).result == (3 if "/" in each else 1)
        with pytest.raises(CallError, match=r"of f, calls .*, which divides by zero") as raised:
            history.call(n, 7, 0)
        assert raised.value.kind == "fault"


def test_the_helpers_that_do_not_fit_soft_float_s390x_are_not_linked():
    code = "double f(double a) { volatile long double x = a; return x; }"
    with pytest.raises(CallError, match="needs __extenddftf2"):
        mirlab.trace(code=code, target="s390x", clang_args="-msoft-float")["f"].call(1.5)


@pytest.mark.parametrize("abi", compiler_rt.ABIS)
def test_helpers_have_only_instructions_that_the_emulator_is_known_to_run(abi):
    machine = machine_for(ABIS[abi][0])
    options = ["--no-show-raw-insn", "--no-leading-addr", "--no-print-imm-hex"]
    listing = output_of([companion(find_llc(), "llvm-objdump"), "-d", *options, compiler_rt.library(abi)])
    lines = {" ".join(line.split()) for line in re.findall(r"^\s*\t([a-z].*)", listing.stdout, re.M)}
    assert len(lines) > 1000
    assert sorted({line.split()[0] for line in lines if not machine.runs(line)}) == []
    assert not {line.split()[0] for line in lines} & set(machine.mended)


def test_every_library_is_tested():
    assert set(compiler_rt.ABIS) <= set(ABIS)


@pytest.mark.parametrize("target", ["x86_64", "riscv64", "arm"])
def test_a_fault_in_a_helper_is_put_down_to_its_call(target):
    code = "int f(char *p, unsigned long n) { __builtin_memset(p, 1, n); return *(volatile char *)p; }"
    history = mirlab.trace(code=code, target=target)["f"]
    for buffer, words in [(None, "writes at 0x"), (bytearray(8), "writes at offset 8 of argument 1")]:
        with pytest.raises(CallError, match=f"in bb.0 of f, calls .*memset, which {words}") as raised:
            history.call(buffer, 9)
        assert raised.value.kind == "fault"


def test_an_install_without_compiler_rt_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setattr(compiler_rt, "folder", lambda: tmp_path / "absent")
    assert mirlab.trace(code="int f(int a) { return a / 3; }", target="x86_64")["f"].call(7).result == 2
    with pytest.raises(ToolError, match=r"__divti3.*mirlab install compiler-rt"):
        mirlab.trace(RUNNING / "call-div128.c", target="x86_64")["f"].call(3, 1)


def test_functions_with_two_float_abis_get_no_float_helper():
    code = """define double @f(double %a) "use-soft-float"="true" { %r = fadd double %a, %a\n ret double %r }
              define double @g(double %a) { ret double %a }"""
    code = code.replace("{ ", "{\n").replace(" }", "\n}").replace("  ", "")
    with pytest.raises(CallError, match=r"__adddf3.*hard and soft"):
        mirlab.trace(code=code, target="x86_64")["f"].call(1.0)


@pytest.mark.parametrize(
    ("case", "options", "arguments", "expected"),
    [
        ("call-alignstack.c", {"target": "aarch64"}, [*[0.0] * 9, struct.pack("<2d", 1.5, 2.5)], 1.5),
        ("call-bitint.c", {}, [], -2),
        ("call-bitint.c", {"llvm": 14}, [], -2),
        ("call-ctors.c", {"clang_args": "-fno-use-init-array"}, [], 7),
        ("call-div128.c", {}, [3, 1 << 40], 3),
        ("call-lp64f.c", {"target": "riscv64", "clang_args": "-march=rv64imafc -mabi=lp64f"}, [1.5], 1.5),
    ],
)
def test_a_case_gives_its_value(case, options, arguments, expected):
    run = mirlab.trace(RUNNING / case, **{"target": "x86_64", **options})
    assert run["f"].call(*arguments).result == expected


@pytest.mark.parametrize(
    ("case", "function", "arguments", "kind", "words"),
    [
        ("call-target-clones.c", "f", [1], "external", "ifunc"),
        ("unfinished-constructor.cpp", "f", [], "external", r"constructor did not finish.*Init::Init"),
        ("variadic.c", "first", [1, 5], "unsupported", "variadic arguments cannot be passed"),
    ],
)
def test_a_case_is_refused(case, function, arguments, kind, words):
    with pytest.raises(CallError, match=words) as raised:
        mirlab.trace(RUNNING / case, target="x86_64")[function].call(*arguments)
    assert raised.value.kind == kind
    assert str(raised.value).count("process=True") == 1


@pytest.mark.parametrize("flags", ["", "-fno-use-init-array"])
def test_constructors_run_in_the_c_librarys_order(flags):
    code = """
        volatile int g;
        static void first(void) { g = 1; }
        __attribute__((section(".preinit_array"), used)) static void (*early)(void) = first;
        __attribute__((constructor)) static void d(void) { g = g * 10 + 4; }
        __attribute__((constructor)) static void e(void) { g = g * 10 + 5; }
        __attribute__((constructor(300))) static void c(void) { g = g * 10 + 3; }
        __attribute__((constructor(200))) static void b(void) { g = g * 10 + 2; }
        int f(void) { return g; }
    """
    assert mirlab.trace(code=code, target="aarch64", clang_args=flags)["f"].call().result == 12345


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("define void @f(ptr inalloca(i32) %p) {\n ret void\n}", "inalloca"),
        ("define swiftcc void @f(ptr swifterror %p) {\n ret void\n}", "swifterror"),
        ("define ghccc void @f(ptr %p) {\n ret void\n}", "ghccc"),
        (
            'module asm ".section .init,\\22ax\\22; nop"\ndefine void @f(ptr %p) {\n ret void\n}',
            r"section \.init",
        ),
    ],
)
def test_what_is_not_known_to_be_handled_is_refused_by_name(code, words):
    with pytest.raises(CallError, match=words):
        mirlab.trace(code=code, lang="ll", target="x86_64")["f"].call(None)


@pytest.mark.parametrize("edit", ["delete", "source", "header", "nothing"])
def test_a_sign_is_not_read_from_an_edited_source(tmp_path, edit):
    source, header = tmp_path / "a.c", tmp_path / "a.h"
    header.write_text("#define T unsigned\n")
    source.write_text('#include "a.h"\nT f(unsigned x) { return x - 1; }\n')
    history = mirlab.trace(source, target="x86_64")["f"]
    assert history.call(1).result == 0
    if edit == "nothing":
        source.write_text(source.read_text())
        assert history.call(0).result == 2**32 - 1
        return
    if edit == "delete":
        shutil.rmtree(tmp_path)
    elif edit == "source":
        source.write_text(source.read_text().replace("T f", "int f"))
    else:
        header.write_text("#define T int\n")
    with pytest.raises(CallError, match=r"a\.[ch] has changed"):
        history.call(0)


def test_three_s390x_instructions_that_the_helpers_use_are_right():
    code = """
        int cghi(long a) { int r; asm("cghi %1, -5\\n ipm %0" : "=r"(r) : "r"(a) : "cc"); return r >> 28 & 3; }
        long llill(long a) { asm("llill %0, 0x8001" : "+r"(a)); return a; }
        void lxr(long double *a, long double *b) { asm("lxr %0, %1" : "=&f"(*b) : "f"(*a)); }
    """
    run = mirlab.trace(code=code, target="s390x")
    assert [run["cghi"].call(a).result for a in (-5, -6, -4, 2**32 - 5, -(2**63))] == [0, 1, 2, 2, 1]
    assert run["llill"].call(-1).result == 0x8001
    run["lxr"].call(given := bytes(range(200, 216)), copy := bytearray(16))
    assert copy == given
