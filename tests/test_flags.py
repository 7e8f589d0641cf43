"""The user's flags reach the compiler as they are, and the user's files stay as they are."""

import os
import re
import subprocess
from contextlib import suppress

import pytest
from click.testing import CliRunner

import mirlab
from mirlab import MirlabError, MirlabWarning, cli
from mirlab.toolchain.locate import llc_like
from tests.test_source import assert_ends_in
from tests.workloads import CASES, clang, code_of, in_sweep, llc, rustc

SOURCE = "int f(int x) { return x * 3; }\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.c").write_text(SOURCE)
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def own(*words, version=22):
    printed = subprocess.run([clang(version), *words, "-S", "-o", "-"], capture_output=True, check=True)
    return printed.stdout.decode(errors="replace")


@pytest.mark.filterwarnings("ignore:gcc is not clang")
@pytest.mark.parametrize(
    "line",
    [
        "clang-22 -MJ kept --serialize-diagnostics also -c a.c",
        "clang-22 -MJkept -serialize-diagnostics also -save-temps -c -- a.c",
        "clang-22 @outer.rsp",
        "clang-22 --config=./my.cfg -c a.c",
        "clang-22 --driver-mode=cl /clang:-MJkept /c a.c",
        "clang-22 -Xclang -dependency-file -Xclang kept -Xclang -MT -Xclang x -mllvm -info-output-file -mllvm also "
        "-mllvm -time-passes -c a.c",
        "gcc -MJ kept --serialize-diagnostics also -c a.c",
    ],
)
def test_no_file_is_deleted_or_written(folder, line):
    texts = {"kept": "{}", "also": "x", "outer.rsp": "-c @inner.rsp", "inner.rsp": "-MJ kept -- a.c"}
    for name, text in (texts | {"my.cfg": "-MJ kept"}).items():
        (folder / name).write_text(text)
    before = contents(folder)
    assert mirlab.trace(command=line)["f"].assembly
    assert contents(folder) == before


def test_an_option_without_its_value_deletes_nothing(folder):
    (folder / "kept").write_text("{}")
    with pytest.raises(MirlabError, match="lacks its value, as -o may"):
        mirlab.trace(command="clang-22 -MJ kept -c a.c -o")
    assert (folder / "kept").exists()


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore::mirlab.MirlabWarning")
@pytest.mark.parametrize("version", [22, 23])
def test_no_option_of_the_driver_touches_a_file(folder, version):
    listing = subprocess.check_output([clang(version), "--autocomplete=-"], text=True)
    of_files = re.compile(
        "file|path|dir|output|write|emit|save|dump|generate|report|trace|record|cache|log", re.I
    )
    for name in ("kept", "a.o", "a.d", "a.json", "a.s"):
        (folder / name).write_text("x")
    before = contents(folder)
    for name in (line.split()[0] for line in listing.splitlines() if of_files.search(line)):
        for words in [[f"{name}kept"], [f"{name}new"]] if name.endswith("=") else [[name], [name, "kept"]]:
            with suppress(MirlabError):
                mirlab.trace(command=[clang(version), "-c", "a.c", *words], timeout=20)
            assert contents(folder) == before, words


@pytest.mark.parametrize(
    "words",
    [
        "-Xlinker -E -O2", "-I -E -O2", "-I -w -O2", "-O2 -rpath @loader_path/../lib",
        "-O2 -mllvm -forceattrs-csv-path=x.csv", "-O2 -mllvm -forceattrs-csv-path -mllvm x.csv", "@flags.rsp",
    ],
)  # fmt: skip
def test_a_flag_and_its_neighbours_keep_their_meaning(folder, words):
    (folder / "x.csv").write_text("f,frame-pointer=all\n")
    (folder / "flags.rsp").write_text("-Xlinker -E '-O\\2'")
    assert_ends_in(mirlab.trace(command=f"clang-22 {words} a.c")["f"], own(*words.split(), "a.c"))


def test_a_flag_that_ends_the_compile_early_is_left_out(folder):
    assert_ends_in(mirlab.trace(command="clang-22 -Xlinker -E -E -O2 a.c")["f"], own("-O2", "a.c"))


def test_bytes_pass_through(folder):
    name, define = "caf\udce9.c", '-DMSG="caf\udce9$"'
    (folder / name).write_text("int len(void) { return sizeof(MSG); }")
    (folder / "flags.rsp").write_bytes(os.fsencode(f"'{define}' {name}"))
    entry = f'[{{"directory": "{folder}", "file": "{name}", "command": "clang-22 -O2 @flags.rsp"}}]'
    (folder / "compile_commands.json").write_bytes(os.fsencode(entry))
    runs = [
        mirlab.trace(name, clang_args=[define]),
        mirlab.trace(command=f"clang-22 -O2 '{define}' -c {name}"),
        mirlab.trace(name, build="."),
    ]
    for run in runs:
        assert_ends_in(run["len"], own("-O2", define, name))
    for action in (["report", "-o", "a.html"], ["passes"]):
        result = CliRunner().invoke(cli.main, [*action, "--", "clang-22", define, name])
        assert result.exit_code == 0, result.output


def test_asking_for_dumps_leaves_openmps_code_alone():
    path = CASES / "commands/openmp-location.c"
    history = mirlab.trace(command=["clang-22", "-O2", "-fopenmp", "-c", path])["f.omp_outlined"]
    named = re.compile(r"leaq\t(\.L__unnamed_\d+)")
    assert named.findall(history.assembly) == named.findall(own("-O2", "-fopenmp", path))[1:]


def test_rusts_lto_is_pointed_out():
    line = [rustc(), "--crate-type=lib", "-O", "-C", "linker-plugin-lto", "-Ccodegen-units=1"]
    with pytest.warns(MirlabWarning, match="LTO"):
        mirlab.trace(code="#[no_mangle] pub fn f(x: u32) -> u32 { x * 3 }", command=line)


@pytest.mark.parametrize("by_run_line", [True, False])
def test_llcs_flags_reach_a_clang_that_has_no_llc(by_run_line):
    path, flags = (
        CASES / "commands/target-abi-dropped.ll",
        ["-mtriple=riscv64", "-mattr=+d", "-target-abi=lp64"],
    )
    given = {} if by_run_line else {"run_line": False, "target": "riscv64", "llc_args": flags[1:]}
    assert_ends_in(mirlab.trace(path, llvm=23, **given)["f"], llc(*flags, path).stdout)


def test_clang_adds_no_features_to_a_run_line():
    code = (
        "; RUN: llc -mtriple riscv32 -o %t < %s\ndefine i32 @f(i32 %a) {\n%b = mul i32 %a, %a\nret i32 %b\n}"
    )
    assert "__mulsi3" in mirlab.trace(code=code, llvm=23)["f"].assembly


def test_mir_without_a_triple_is_for_llcs_own_target():
    history = mirlab.trace(CASES / "commands/no-triple.mir")["f"]
    assert history[0].after.target == history.target == mirlab.toolchain.locate.find_llc().default_triple


def test_an_opencl_kernel_opens_by_path():
    path, target = CASES / "commands/opencl-kernel.cl", "amdgcn-amd-amdhsa"
    history = mirlab.trace(path, target=target, cpu="gfx900", clang_args="-nogpulib")["k"]
    assert_ends_in(history, own("-O2", f"--target={target}", "-mcpu=gfx900", "-nogpulib", path))


@pytest.mark.filterwarnings("ignore:clang found no CUDA or ROCm")
@pytest.mark.parametrize(
    ("name", "cpu", "instruction"),
    [("k.cu", "sm_80", "st.global"), ("k.hip", "gfx90a", "global_store_dword")],
)
def test_cuda_and_hip_open_as_device_code(folder, name, cpu, instruction):
    (folder / name).write_text("__global__ void k(float *a) { *a = 2; }")
    history = mirlab.trace(
        name,
        cpu=cpu,
    )["k"]
    assert instruction in history.assembly and cpu in history.origin.compile.processor(history.name)


def test_arm64ec_functions_open_under_their_own_names(folder):
    (folder / "a.cpp").write_text('extern "C" int f(int x) { return x + 1; }\nint g(int x) { return x * x; }')
    run = mirlab.trace("a.cpp", target="arm64ec-pc-windows-msvc")
    for name, instruction in (("f", "add\tw0, w0, #1"), ("g", "mul\tw0, w0, w0")):
        assert instruction in run[name].assembly and "aarch64-isel" in run[name] and not run[name].failure
    assert "codegenprepare" in run["f"].ir_steps


def test_apples_version_is_not_llvms(folder):
    apple = folder / "clang"
    says = 'echo "Apple clang version 14.0.3 (clang-1403.0.22)"; echo "Target: x86_64-linux-gnu"'
    apple.write_text(f'#!/bin/sh\nif [ "$1" = --version ]; then {says}; else exec "{clang()}" "$@"; fi\n')
    apple.chmod(0o755)
    history = mirlab.trace(command=[apple, "-O2", "-c", "a.c"])["f"]
    assert_ends_in(history, own("-O2", "a.c"))
    assert history.origin.description.startswith("Apple clang 14.0.3") and not llc_like(
        history.origin.compile.tool
    )


@pytest.mark.parametrize("llvm", [22, 19, *in_sweep(23)])
def test_an_ir_pass_can_be_disabled(llvm):
    path = CASES / "sample.c"
    history = mirlab.trace(path, target="aarch64", llvm=llvm, disable="loop-reduce")["sum"]
    flags = ["-O2", "--target=aarch64-linux-gnu", path]
    assert_ends_in(history, without := own(*flags, "-mllvm", "-disable-lsr", version=llvm))
    assert code_of(without, "sum") != code_of(own(*flags, version=llvm), "sum")
    assert "loop-reduce" not in history.ir_steps
