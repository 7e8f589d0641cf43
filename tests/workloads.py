"""Inputs shared by the tests and the benchmarks."""

import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock

import mirlab
from mirlab.toolchain.install import install_packages
from mirlab.toolchain.locate import find_clang, find_llc, find_llvm

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
BUILD = ROOT / "build"
INVENTORY = CASES / "workloads" / "inventory" / "inventory.cpp"
WORDS = CASES / "workloads" / "words.rs"
PNG = "stbi__parse_png_file"


@cache
def stb(target=None, *flags):
    """stb_image as IR from clang -O2: real code, 121 functions. Other targets use the headers in cases/libc."""
    path = BUILD / f"{'-'.join(['stb', *filter(None, [target]), *(f.lstrip('-') for f in flags)])}.ll"
    BUILD.mkdir(exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            source = "#define STB_IMAGE_IMPLEMENTATION\n#include <stb/stb_image.h>\n"
            cross = [
                f"--target={target}-linux-gnu",
                "-nostdlibinc",
                "-isystem",
                CASES / "libc",
                "-DSTBI_NO_STDIO",
            ]
            command = [
                find_clang(find_llc(22)).path,
                "-O2",
                "-S",
                "-emit-llvm",
                "-I",
                BUILD / "include",
                *flags,
            ]
            command += [*(cross if target else ()), "-x", "c", "-", "-o", "-"]
            path.write_bytes(
                subprocess.run(command, input=source.encode(), check=True, stdout=subprocess.PIPE).stdout
            )
    return path


def llc(*arguments, version=22, stdin=None):
    """Plain llc, the oracle."""
    command = [find_llc(version).path, "-o", "-", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)


def output_of(command, stdin=None):
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)


def clang(version=22):
    return find_clang(find_llvm(version)).path


def rustc():
    """A release on LLVM 22, whichever the machine has."""
    return install_packages("rust-1.95", "rust=1.95") / "bin" / "rustc"


def cmake(source, folder, *settings):
    command = [Path(sys.executable).with_name("cmake"), "-S", source, "-B", folder, *settings]
    # Checking the compiler by linking a program would need a linker and a runtime.
    command += ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return folder


def inventory_build():
    """A C++ program on nlohmann's JSON library, configured by CMake for a release."""
    settings = [
        f"-DCMAKE_CXX_COMPILER={clang()}",
        "-DCMAKE_CXX_FLAGS=--driver-mode=g++",
        "-DCMAKE_BUILD_TYPE=Release",
        f"-DJSON_INCLUDE={BUILD / 'include'}",
    ]
    return cmake(INVENTORY.parent, BUILD / "inventory", *settings)


def words_command():
    return [rustc(), "--edition=2021", "-O", "-Ccodegen-units=1", WORDS]


TRACES = {
    "x86_64": lambda: mirlab.trace(stb(), llvm=22),
    "s390x": lambda: mirlab.trace(stb("s390x"), llvm=22),
    "aarch64": lambda: mirlab.trace(stb("aarch64"), llvm=22),
    "c++": lambda: mirlab.trace(INVENTORY, build=inventory_build()),
    "rust": lambda: mirlab.trace(command=words_command()),
}
"""What the benchmarks sweep: stb_image for three targets, and the two programs above."""


def code_of(assembly, function):
    """A function's instructions in a compiler's output, without label numbers. It shares no code with mirlab."""
    name = re.escape(function.lstrip("\1"))
    label = (
        rf'^(?:"?[_.#]?{name}"?:|\S.* {name}\($|\S.* {name}\(\).*|(?=.*OpFunction .*Begin function {name}$))'
    )
    start = [*re.finditer(label, assembly, re.M)][-1:]
    end = re.compile(r"func_end\d+:|End function|(?<=\tend_function)|^\s*\.(cfi|seh)_endproc|\Z", re.M)
    text = assembly[start[0].end() : end.search(assembly, start[0].end()).start()] if start else assembly
    text = re.sub(r"\.L(anon|alloc|vtable)[\w.]+", ".Lconstant", text)
    lines = (re.sub(r"\s(#|//|;|@|!) .*", "", line).split() for line in text.split("\n") if line[:1] == "\t")
    unnumbered = r"(?<![a-zA-Z])(\.?[Ll$][._]*[A-Za-z_]*|\.?BB)\d+"
    return [
        re.sub(unnumbered, "L", " ".join(words)) for words in lines if words and words[0][0] not in ".#/;@"
    ]


def in_sweep(*values):
    """Values of a parameter that `make test` leaves to `make sweep`."""
    import pytest

    return [pytest.param(value, marks=pytest.mark.sweep) for value in values]


def spill_storm(count, kind="stores"):
    """IR in which `count` values are all live at once, and across as many calls if `kind` says so."""
    use = "call void @g(i64 %l{})" if kind == "calls" else "store volatile i64 %l{}, ptr %p"
    body = [*(f"%l{n} = load volatile i64, ptr %p" for n in range(count)), *map(use.format, range(count))]
    return "\n".join(["declare void @g(i64)", "define void @f(ptr %p) {", *body, "ret void", "}", ""])


def tiny_functions(count):
    """C, in five shapes."""
    bodies = [
        "return a * {n} + b;",
        "return a > {n} ? p[a] : b;",
        "int s = 0; while (a--) s = s * {n} + *p++; return s;",
        "return g(a + {n}) ^ b;",
        "p[{n}] = a / b; return a % b;",
    ]
    lines = (f"int f{n}(int a, int b, int *p) {{ {bodies[n % 5].format(n=n + 3)} }}" for n in range(count))
    return "\n".join(["int g(int);", *lines, ""])


def failing_kernels(count):
    """AMDGPU IR. Each kernel calls one helper, and every other one has an instruction that gfx900 cannot select."""
    lines = [
        'target triple = "amdgcn-amd-amdhsa"',
        "declare i32 @llvm.amdgcn.udot8(i32, i32, i32, i1)",
        'define i32 @helper(i32 %a) noinline "target-cpu"="gfx900" {\n%r = mul i32 %a, %a\nret i32 %r\n}',
    ]
    for n in range(count):
        work = f"call i32 @llvm.amdgcn.udot8(i32 %h, i32 %a, i32 {n}, i1 0)" if n % 2 else f"add i32 %h, {n}"
        lines += [
            f'define amdgpu_kernel void @k{n}(ptr addrspace(1) %p, i32 %a) "target-cpu"="gfx900" {{',
            f"%h = call i32 @helper(i32 %a)\n%r = {work}\nstore i32 %r, ptr addrspace(1) %p\nret void\n}}",
        ]
    return "\n".join([*lines, ""])
