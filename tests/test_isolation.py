"""A function captured on its own must be the function that the whole module compiles to."""

import subprocess

import pytest

import mirlab
from mirlab.capture import assembly, recording
from mirlab.compile import program
from mirlab.compile.isolation import IrModule
from mirlab.toolchain.locate import find_llc
from tests.workloads import BUILD, CASES, clang, in_sweep, llc, stb

STORES = "p[0] = 1; p[1] = 22; p[2] = 3; p[5] = 77; p[9] = 12;"
TAKEN = "static int a(int x) { return x + 1; } void *b(void) { return a; }"
TRAPS = {
    "outliner": (
        "aarch64",
        "".join(f"int {n}(int *p) {{ {STORES} return {ord(n)}; }}" for n in "abc"),
        {"clang_args": "-Oz"},
    ),
    "global merge": (
        "armv7-linux-gnueabi",
        "static int x, y, z; void a(int v) { x += v; y += v; }"
        "int b(int v) { z += v; return x + y; } int c(void) { return z + y; }",
        {"opt": 3},
    ),
    "ipra": (
        "x86_64",
        'static __attribute__((noinline)) int b(int x) { __asm__ volatile("" ::: "rcx", "rdx", "rsi"); return x; }'
        "int a(int x, int y) { return b(x) + y; }",
        {"llc_args": "-enable-ipra"},
    ),
    "a GPU's callees": (
        "amdgcn-amd-amdhsa",
        "__attribute__((noinline)) int b(int x) { return x * x; } int c(int x) { return b(x) + x; }"
        "__attribute__((amdgpu_kernel)) void a(int *p) { p[0] = c(p[1]) + p[2]; }",
        {"cpu": "gfx900"},
    ),
    "a GPU's shared memory": (
        "amdgcn-amd-amdhsa",
        "__attribute__((address_space(3), loader_uninitialized)) int x[9], y[5];"
        "__attribute__((noinline)) int b(int i) { return x[i]; } __attribute__((noinline)) int c(int i) { return y[i]; }"
        "__attribute__((amdgpu_kernel)) void a(int *p) { x[*p] = 1; *p = b(p[1]); }"
        "__attribute__((amdgpu_kernel)) void d(int *p) { y[*p] = x[p[2]] = 2; *p = b(p[1]) + c(p[3]); }",
        {"cpu": "gfx900"},
    ),
    "address taken by a constant": (
        "x86_64",
        "static int a(int x) { return x + 1; } int (*const table[])(int) = {a}; int b(int x) { return x; }",
        {"clang_args": "-fcf-protection=branch"},
    ),
    "address taken": (
        "x86_64",
        TAKEN,
        {"clang_args": "-fcf-protection=branch"},
    ),
    "aliases": (
        "powerpc64le",
        'int b(int x) { return x * x; } int other(int) __attribute__((weak, alias("b")));'
        'int a(int x) { return other(x) + 1; }',
        {"clang_args": "-fPIC"},
    ),
    "comdats and exceptions": (
        "s390x",
        "template <class T> __attribute__((noinline)) T t(T x) { static T n; if (x > 9) throw x; return n += x; }"
        "int a(int x) { try { return t(x); } catch (int) { return t(2L); } }",
        {"lang": "c++"},
    ),
    "promoted constants": (
        "aarch64",
        "typedef int v __attribute__((vector_size(16))); struct P { v a, b; };"
        + "".join(f"struct P {n}(void) {{ return (struct P){{{{{ord(n)}, 2, 3, 4}}, {{5, 6, 7, 8}}}}; }}" for n in "ab"),
        {},
    ),
    "stack tagging": (
        "aarch64-linux-android",
        "void *kept; __attribute__((noinline)) void b(int *p) { kept = p; } int a(void) { int x = 1; b(&x); return x; }",
        {"clang_args": "-march=armv8.5-a+memtag -fsanitize=memtag-stack"},
    ),
    "a call that the backend adds": (
        "x86_64",
        "void g(char *); void __stack_chk_fail(void) { for (;;); } void a(void) { char b[64]; g(b); }",
        {"clang_args": "-fstack-protector-strong"},
    ),
    "a call that the backend adds, and the TOC": (
        "powerpc64le",
        "int n; __attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *f, void *s) { n++; }"
        "int a(int x) { return x + 1; }",
        {"clang_args": "-finstrument-functions-after-inlining"},
    ),
    "landing pads by flag": ("x86_64", TAKEN, {"llc_args": "-x86-indirect-branch-tracking"}),
    "landing pads by feature": ("riscv64", TAKEN, {"features": "+experimental-zicfilp"}),
    "a shared subtarget": (
        "powerpc64le",
        'define double @a(double %x) "unsafe-fp-math"="true" { ret double %x }\n'
        "define i64 @b(double %x) { %r = call i64 @llvm.lround.i64.f64(double %x) ret i64 %r }\n"
        "declare i64 @llvm.lround.i64.f64(double)",
        {"llvm": 19},
    ),
    "label addresses": (
        "riscv64",
        "int a(int x) { static void *t[] = {&&p, &&q}; goto *t[x]; p: return 1; q: return 2; } int b(void) { return 0; }",
        {},
    ),
}  # fmt: skip


@pytest.fixture
def as_if_large(monkeypatch):
    """A small module is always checked against its whole compile, which would hide a missing rule."""
    monkeypatch.setattr(program, "SMALL", 0)


def as_ir(trap):
    """The trap as IR, with llc's flags. C is always checked against clang's output, which would also hide one."""
    target, code, options = TRAPS[trap]
    compile_ = mirlab.trace(code=code, target=target, **options).compile
    return compile_.program.data.decode(), {
        "llc_args": compile_.all_flags,
        "llvm": compile_.tool.major,
    }


@pytest.mark.parametrize("trap", TRAPS)
def test_whole_module_effects(trap, as_if_large):
    ir, options = as_ir(trap)
    run = mirlab.trace(code=ir, **options)
    whole = assembly.by_function(llc(*options["llc_args"], stdin=ir, version=options["llvm"]).stdout)
    assert sorted(run) == sorted(whole)
    for history in [*map(run.load, run), *run.each()]:
        assert assembly.instructions(history.origin.record.assembly) == assembly.instructions(
            whole[history.name]
        )


def test_the_outliner_gets_its_own_change():
    target, code, options = TRAPS["outliner"]
    run = mirlab.trace(code=code, target=target, **options)
    assert any("OUTLINED_FUNCTION_0" in str(i) for i in run["a"]["machine-outliner"].after.instructions)
    assert not any("OUTLINED" in str(i) for i in run["a"]["machine-outliner"].before.instructions)


def test_a_small_module_is_checked_at_once(monkeypatch):
    ir, options = as_ir("ipra")
    expected = mirlab.trace(code=ir, **options)["a"][-1].after
    monkeypatch.setattr(IrModule, "can_isolate", lambda *_: True)
    assert mirlab.trace(code=ir, **options)["a"][-1].after == expected


def test_flags_in_a_response_file_count(tmp_path, as_if_large):
    target, code, options = TRAPS["ipra"]
    (tmp_path / "flags").write_text(options["llc_args"])
    expected = mirlab.trace(code=code, target=target, **options)["a"][-1].after
    assert (
        mirlab.trace(code=code, target=target, llc_args=[f"@{tmp_path / 'flags'}"])["a"][-1].after == expected
    )


@pytest.mark.parametrize("trap", ["ipra", "outliner"])
def test_the_functions_of_a_mir_file_still_affect_each_other(trap):
    target, code, options = TRAPS[trap]
    ir = mirlab.trace(code=code, target=target, **options).compile.program.data.decode()
    mir, flags = llc("-stop-before=finalize-isel", stdin=ir).stdout, options.get("llc_args", "").split()
    whole = assembly.by_function(llc("-x=mir", "-start-before=finalize-isel", *flags, stdin=mir).stdout)
    traced = mirlab.trace(code=mir, llc_args=flags)["a"].assembly
    assert assembly.instructions(traced) == assembly.instructions(whole["a"])


def test_an_unforeseen_difference_is_caught_and_mended(monkeypatch, as_if_large):
    ir, options = as_ir("ipra")
    expected = mirlab.trace(code=ir, **options)["a"]
    monkeypatch.setattr(IrModule, "can_isolate", lambda *_: True)
    history = mirlab.trace(code=ir, **options)["a"]
    alone = history[-1].after
    with pytest.warns(mirlab.MirlabWarning, match=r"a compiles differently on its own.*rerun\(\)"):
        assert history.assembly == expected.assembly
    assert history[-1].after is alone
    assert alone != history.rerun()[-1].after == expected[-1].after


def test_in_c_it_is_mended_before_anything_is_shown(monkeypatch, as_if_large):
    target, code, _ = TRAPS["ipra"]
    expected = mirlab.trace(code=code, target=target, clang_args="-mllvm -enable-ipra")["a"]
    monkeypatch.setattr(IrModule, "can_isolate", lambda *_: True)
    history = mirlab.trace(code=code, target=target, clang_args="-mllvm -enable-ipra")["a"]
    assert not history.origin.isolated and history[-1].after == expected[-1].after


def test_a_check_that_could_not_be_made_is_reported(tmp_path, as_if_large):
    """This llc takes too long on the whole module, and on nothing else."""
    program = tmp_path / "llc"
    program.write_text(
        f'#!/bin/sh\ncase "$*" in *-print-*|*-stop-*|*--*) exec {find_llc().path} "$@";; esac\nsleep 600\n'
    )
    program.chmod(0o755)
    code = "define void @f() {\n ret void\n}\ndefine void @g() {\n ret void\n}\n"
    history = mirlab.trace(code=code, llvm=program, timeout=3)["g"]
    with pytest.warns(
        mirlab.MirlabWarning, match="g was compiled on its own, and could not be checked.*timed out"
    ):
        assert "\ng:" in history.assembly


def test_the_order_of_uses_survives_isolation():
    command = [clang(), "-O2", "-S", "-emit-llvm", "-Xclang", "-emit-llvm-uselists", "-I", BUILD / "include"]
    ordered = subprocess.check_output([*command, CASES / "workloads/stb.c", "-o", "-"], text=True)
    expected, unordered = (assembly.by_function(llc(stdin=ir).stdout) for ir in (ordered, stb().read_text()))
    name = min(
        (n for n in expected if not assembly.same_code(expected[n], unordered[n])),
        key=lambda n: len(expected[n]),
    )
    captured = mirlab.trace(code=ordered)[name].origin
    assert captured.isolated and assembly.same_code(captured.record.assembly, expected[name])


@pytest.mark.parametrize("flags", [("-fPIC",), *in_sweep((), ("-g",), ("-g", "-fPIC"))], ids=str)
def test_every_function_of_stb(flags):
    path = stb(None, *flags)
    llc_args = ["-relocation-model=pic"] if "-fPIC" in flags else []
    runner = mirlab.trace(path, llc_args=llc_args).runner
    whole = assembly.by_function(llc("-O2", *llc_args, path).stdout)
    assert runner.compile.program.functions == list(whole)
    for name in whole:
        assert runner.can_isolate(name)
        alone = runner.run(
            runner.compile.flags_for(name), runner.input_for(name, isolate=True)
        ).stdout.decode()
        assert assembly.instructions(assembly.by_function(alone)[name]) == assembly.instructions(
            whole[name]
        ), name


@pytest.mark.parametrize(
    ("target", "options"), [(None, {}), ("aarch64", {"global_isel": True}), ("s390x", {})]
)
def test_sparing_the_analyses_changes_no_step(monkeypatch, target, options):
    def steps():
        history = mirlab.trace(stb(target), **options)["stbi__zbuild_huffman"]
        return [(step.title, step.note, step.after) for step in history], history.origin.record.log

    spared, log = steps()
    monkeypatch.setattr(recording, "_WORTH_FILTERING", 10**9)
    assert spared == steps()[0]
    assert b"filtered out" in log
