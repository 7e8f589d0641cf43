"""A function captured on its own must be the function that the whole module compiles to."""

import pytest

import mirlab
from mirlab.pipeline import assembly, capture
from mirlab.pipeline.isolation import IrModule
from tests.workloads import llc, stb

STORES = "p[0] = 1; p[1] = 22; p[2] = 3; p[5] = 77; p[9] = 12;"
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
    "address taken": (
        "x86_64",
        "static int a(int x) { return x + 1; } void *b(void) { return a; }",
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
    "label addresses": (
        "riscv64",
        "int a(int x) { static void *t[] = {&&p, &&q}; goto *t[x]; p: return 1; q: return 2; } int b(void) { return 0; }",
        {},
    ),
}  # fmt: skip


@pytest.mark.parametrize("trap", TRAPS)
def test_whole_module_effects(trap):
    target, code, options = TRAPS[trap]
    run = mirlab.trace(code=code, target=target, **options)
    compilation = run._compilation
    whole = assembly.by_function(
        llc(*compilation.options.flags(compilation.llc), stdin=compilation.program.data.decode()).stdout
    )
    assert sorted(run) == sorted(whole)
    for name, history in run.items():
        assert assembly.instructions(history._record.assembly) == assembly.instructions(whole[name])


def test_the_outliner_gets_its_own_change():
    target, code, options = TRAPS["outliner"]
    run = mirlab.trace(code=code, target=target, **options)
    assert any("OUTLINED_FUNCTION_0" in str(i) for i in run["a"]["machine-outliner"].after.instructions)
    assert not any("OUTLINED" in str(i) for i in run["a"]["machine-outliner"].before.instructions)


def test_an_unforeseen_difference_is_caught_and_mended(monkeypatch):
    target, code, options = TRAPS["ipra"]
    monkeypatch.setattr(IrModule, "can_isolate", lambda *_: True)
    history = mirlab.trace(code=code, target=target, **options)["a"]
    alone = history[-1].after
    with pytest.warns(mirlab.MirlabWarning, match="captured again"):
        assert "a:" in history.assembly
    assert history[-1].after != alone


@pytest.mark.parametrize("flags", [(), ("-g",), ("-fPIC",), ("-g", "-fPIC")], ids=str)
def test_every_function_of_stb(flags):
    path = stb(None, *flags)
    llc_args = ["-relocation-model=pic"] if "-fPIC" in flags else []
    compilation = mirlab.trace(path, llc_args=llc_args)._compilation
    whole = assembly.by_function(llc("-O2", *llc_args, path).stdout)
    assert compilation.functions == list(whole)
    for name in whole:
        assert compilation.can_isolate(name)
        alone = compilation.run(
            compilation.flags(name), compilation.input_for(name, isolate=True)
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
        return [(step.title, step.note, step.after) for step in history], history._record.log()

    spared, log = steps()
    monkeypatch.setattr(capture, "_WORTH_FILTERING", 10**9)
    assert spared == steps()[0]
    assert b"filtered out" in log
