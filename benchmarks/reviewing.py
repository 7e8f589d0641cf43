"""`review` of 200 tests of which 10 differ, against running both compilers on them plainly."""

import resource
import shutil
import subprocess
import time

from benchmarks.measuring import cpu, fresh, show
from mirlab.runtime import parallel
from mirlab.toolchain.locate import find_llc
from tests.workloads import BUILD, clang

TESTS, DIFFERING = 200, 10
TRIPLES = ("x86_64", "aarch64", "riscv64", "s390x")
PATCH = "-disable-lsr"
"""What the second compiler does differently. It shows only in the tests that have a loop."""


def _source(n):
    text = f"long scale(long x, long y) {{ return x * {n + 3} + (y >> {n % 31 + 1}); }}\n"
    text += f"int choose(int *p, int x) {{ return x > {n} ? p[{n}] : p[x]; }}\n"
    text += f"void g(int); void twice(int x) {{ g(x + {n}); g(x); }}\n"
    if n < DIFFERING:
        text += f"long walk(long *p, long n) {{ long s = 0; for (long i = 0; i < n; i++) s ^= p[i * {n + 3}]; return s; }}\n"
    return text


def _write(folder, n, as_ir):
    """Writes a test, and returns its plain command."""
    triple = TRIPLES[n % len(TRIPLES)]
    flags = [f"--target={triple}-linux-gnu", "-O2", "-fno-unroll-loops", "-fno-vectorize", "-S"]
    if not as_ir:
        (path := folder / f"{n}.c").write_text(f"// RUN: %clang {' '.join(flags)} %s -o -\n{_source(n)}")
        return [clang(), *flags, path, "-o", "-"]
    ir = subprocess.check_output(
        [clang(), *flags, "-emit-llvm", "-xc", "-", "-o", "-"], input=_source(n), text=True
    )
    (path := folder / f"{n}.ll").write_text(
        f"; RUN: llc -mtriple={triple}-linux-gnu < %s | FileCheck %s\n{ir}"
    )
    return [find_llc(22).path, f"-mtriple={triple}-linux-gnu", path, "-o", "-"]


def _plainly(commands):
    start = time.perf_counter(), cpu(resource.RUSAGE_CHILDREN)
    list(parallel.map(lambda command: subprocess.run(command, check=True, capture_output=True), commands))
    return time.perf_counter() - start[0], cpu(resource.RUSAGE_CHILDREN) - start[1]


def _measure(kind, as_ir):
    shutil.rmtree(folder := BUILD / "review", ignore_errors=True)
    folder.mkdir()
    commands = list(parallel.map(lambda n: _write(folder, n, as_ir), range(TESTS)))
    commands += [[*each, PATCH] if as_ir else [*each, "-mllvm", PATCH] for each in commands]
    before = _plainly(commands)
    patched = {"llc_args": PATCH} if as_ir else {"clang_args": ["-mllvm", PATCH]}
    ours = fresh(
        f"found = mirlab.review({str(folder)!r}, a=dict(llvm=22), b=dict(llvm=22, **{patched!r}))\n"
        "assert found.error.isna().all(), found.error.dropna().iloc[0]\n"
        f"assert found[~found.same].path.nunique() == {DIFFERING} and found.path.nunique() == {TESTS}"
    )
    wall, spent = ((x + y) / 2 for x, y in zip(before, _plainly(commands), strict=True))
    what = f"review of {TESTS} {kind} tests of which {DIFFERING} differ"
    show(f"{what}, wall", ours["wall"] / wall, 3, "x", f"{ours['wall']:.1f} s against {wall:.1f} s")
    show(f"{what}, CPU", ours["cpu"] / spent, 3, "x", f"{ours['cpu']:.1f} s against {spent:.1f} s")


def review():
    _measure("IR", as_ir=True)


def review_c():
    _measure("C", as_ir=False)
