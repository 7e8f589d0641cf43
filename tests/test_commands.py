"""`command=` and `build=`."""

import json
import os
import shutil
import subprocess

import pytest
from click.testing import CliRunner

import mirlab
from mirlab import MirlabError, MirlabWarning, cli
from mirlab.toolchain.locate import find_llc
from tests.test_source import assert_ends_in, emitted, spare_vreg
from tests.workloads import (
    CASES,
    INVENTORY,
    WORDS,
    clang,
    cmake,
    code_of,
    inventory_build,
    llc,
    rustc,
    words_command,
)

FLAGS = "-O3 -fPIC -Iinc -DSCALE='(3 + 4)'"
SOURCE = '#include "k.h"\nextern int g;\nint f(int x) { return x * SCALE + K + g; }\n'


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """A project, which must be just as it was afterwards."""
    root, tools = tmp_path / "my tree", tmp_path / "bin"
    for name, text in {"a.c": SOURCE, "b.c": "int b;", "inc/k.h": "#define K 4242", "flags.rsp": "@more.rsp -O3",
                       "more.rsp": "-fPIC -Iinc '-DSCALE=(3 + 4)'", "a.o": "built earlier"}.items():  # fmt: skip
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (tools / "masked").mkdir(parents=True)
    (tools / "ccache").write_text(f"#!/bin/sh\ntouch '{root}/cached'\n")
    (tools / "ccache").chmod(0o755)
    (tools / "masked" / "cc").symlink_to(tools / "ccache")
    for name in ("clang", "cc"):
        (tools / name).symlink_to(clang(19))
    monkeypatch.setenv("PATH", f"{tools / 'masked'}:{tools}:{os.environ['PATH']}")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}

    before = contents()
    yield root
    assert contents() == before


def expected(root, version=19):
    return emitted(root / "a.c", "-O3", "-fPIC", f"-I{root}/inc", "-DSCALE=(3 + 4)", version=version)


@pytest.mark.parametrize(
    "line",
    [
        f"clang {FLAGS} -c a.c",
        f"[12/80] ccache clang {FLAGS} -MD -MT a.o -MF a.o.d -o a.o -c a.c",
        f"CCACHE_DIR=x cc {FLAGS} -Wall -Werror -Wp,-MMD,.a.o.d -c -o a.o a.c ; ./objtool a.o",
        f"cd inc && cd .. && clang {FLAGS} \\\n  -c a.c -o a.o > log 2>&1 && mv a.o b.o",
        f"/bin/sh ../libtool --tag=CC --mode=compile clang {FLAGS} -c -o a.lo `test -f 'a.c' || echo './'`a.c",
        f"clang {FLAGS} a.c -o a.o -lm -save-temps -ftime-trace -fstack-usage -fsave-optimization-record -MJ a.json",
        f"clang {FLAGS} -c a.c -g -gsplit-dwarf --serialize-diagnostics a.dia -mllvm -print-after-all",
        "clang @flags.rsp -c a.c",
        ["clang", "-O3", "-fPIC", "-Iinc", "-DSCALE=(3 + 4)", "-S", "-emit-llvm", "a.c"],
    ],
)
def test_a_line_from_a_build(tree, line):
    history = mirlab.trace(command=line, cwd=tree)["f"]
    assert_ends_in(history, expected(tree))
    assert history.origin.description.startswith("clang 19")


def test_the_command_of_a_history_prints_its_dumps(tree):
    command = mirlab.trace(command=f"clang {FLAGS} -c a.c", cwd=tree)["f"].command
    assert "(machine-cse) on f" in subprocess.run(command, shell=True, capture_output=True, text=True).stderr


def test_explicit_arguments_win(tree):
    line = f"clang {FLAGS} -c a.c b.c"
    assert_ends_in(mirlab.trace("a.c", command=line, cwd=tree, llvm=22)["f"], expected(tree, 22))
    assert "regallocfast" in mirlab.trace("a.c", command=line, cwd=tree, opt=0)["f"]
    assert (
        "%r14"
        in mirlab.trace(code="int f(int x) { return x; }", command="clang -O1", target="s390x")["f"].assembly
    )


@pytest.mark.parametrize("form", ["command", "arguments"])
def test_a_compilation_database(tree, tmp_path, form):
    line = f"clang {FLAGS} -o a.o -c a.c" if form == "command" else ["clang", "@flags.rsp", "-c", "a.c"]
    other = {"directory": str(tree), "file": "b.c", "command": "clang -c b.c"}
    entries = [other, {"directory": str(tree), "file": "a.c", form: line}]
    (database := tmp_path / "compile_commands.json").write_text(json.dumps(entries))
    for path, build in ((tree / "a.c", tmp_path), ("a.c", database)):
        assert_ends_in(mirlab.trace(path, build=build)["f"], expected(tree))
    with pytest.raises(MirlabError, match=r"no file called aa\.c. Nearest: a\.c"):
        mirlab.trace("aa.c", build=tmp_path)
    database.write_text("[{}]")
    with pytest.raises(MirlabError, match="an entry has no 'directory'"):
        mirlab.trace("a.c", build=tmp_path)


def test_a_cmake_build():
    build = inventory_build()
    run = mirlab.trace(INVENTORY, build=build)
    (entry,) = json.loads((build / "compile_commands.json").read_text())
    assembly = subprocess.check_output(entry["command"] + " -S -o -", shell=True, text=True, cwd=build)
    for name in ("stock::worth", "scarce", "dump_escaped"):
        assert_ends_in(run[name], assembly)


def test_a_gcc_line_is_compiled_by_clang_and_says_so(tree):
    line = f"gcc -fdiagnostics-color {FLAGS} "
    line += "-fconserve-stack -mindirect-branch=thunk -mtune=intel -Wlogical-op -Werror -c a.c"
    with pytest.warns(
        MirlabWarning,
        match="gcc.*clang 22.*Flags dropped.*-fconserve-stack -mindirect-branch=thunk -mtune=intel$",
    ):
        run = mirlab.trace(command=line, cwd=tree)
    assert_ends_in(run["f"], expected(tree, 22))
    with pytest.warns(MirlabWarning, match="No flag was dropped"):
        assert mirlab.trace(command=f"s390x-linux-gnu-gcc-12 {FLAGS} -c a.c", cwd=tree)[
            "f"
        ].target.startswith("s390x")


def test_gccs_werror_is_not_about_clangs_complaints(tree):
    with pytest.warns(MirlabWarning, match="Flags dropped.*: --param=max-inline-insns-auto=3$"):
        run = mirlab.trace(
            command=f"gcc {FLAGS} --param max-inline-insns-auto=3 -Werror -L. -c a.c", cwd=tree
        )
    assert_ends_in(run["f"], expected(tree, 22))


def test_a_dollar_in_a_cmake_definition(tmp_path):
    (tmp_path / "d.c").write_text("unsigned long f(void) { return sizeof(PLACE); }")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_library(p d.c)\n"
        'target_compile_definitions(p PRIVATE "PLACE=\\"$ORIGIN\\"")'
    )
    cmake(
        tmp_path,
        tmp_path / "build",
        f"-DCMAKE_C_COMPILER={clang()}",
        "-DCMAKE_C_FLAGS=--target=x86_64-linux-gnu",
    )
    assert "$8," in mirlab.trace(tmp_path / "d.c", build=tmp_path / "build")["f"].assembly


def test_lto(tree, tmp_path):
    with pytest.warns(MirlabWarning, match="LTO"):
        assert_ends_in(
            mirlab.trace(command=f"clang {FLAGS} -flto=thin -c a.c", cwd=tree)["f"], expected(tree)
        )
    for flag in ("-flto", "-flto=thin"):
        subprocess.run([clang(), "-O2", flag, "-c", CASES / "sample.c", "-o", tmp_path / "a.o"], check=True)
        assert_ends_in(mirlab.trace(tmp_path / "a.o")["sum"], llc(tmp_path / "a.o").stdout)
    with pytest.raises(MirlabError, match="holds no LLVM bitcode"):
        mirlab.trace(tree / "a.o")


def test_an_llc_line(tmp_path):
    shutil.copy(CASES / "builds/run-lines.ll", tmp_path / "in.ll")
    flags = ["--mtriple", "riscv32", "-mattr", "+zbb", "-O1"]
    for tail in ("in.ll -o out.s", "-filetype=obj < in.ll | objdump -d -"):
        history = mirlab.trace(command=f"{find_llc(19).path} {' '.join(flags)} {tail}", cwd=tmp_path)["least"]
        assert_ends_in(history, llc(*flags, tmp_path / "in.ll", version=19).stdout)
    assert [path.name for path in tmp_path.iterdir()] == ["in.ll"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("clang -c $(touch x; echo a.c)", "no shell, so it cannot fill in"),
        ("clang -c `echo a.c`", "no shell"),
        ("clang -c 'a.c", "never closed"),
        ("rm -rf inc", "no clang, gcc, llc or rustc"),
        ("make -j8", "Give the line that compiles your file"),
        ("ninja: Entering directory `nowhere'\n[1/1] clang -c a.c", "does not exist.*starts from cwd="),
        ("clang -c a.c b.c", "several files"),
        ("clang a.o -o a.out", "does not compile"),
        ("clang -c absent.c", "no such file.*absent.c"),
        ("/opt/none/clang -c a.c", "/opt/none/clang, was not found"),
        ("clang @absent.rsp", "cannot read .*absent.rsp"),
        ("cd nowhere && clang -c a.c", "nowhere, does not exist"),
        ("clang -S -emit-llvm a.c -o - | llc", "pipes"),
        ("clang -c a.c", "'k.h' file not found"),
    ],
)
def test_a_bad_line_names_the_cause(tree, line, said):
    with pytest.raises(MirlabError, match=said):
        mirlab.trace(command=line, cwd=tree)


def test_the_command_line(tree, tmp_path, monkeypatch):
    monkeypatch.chdir(tree)
    line = ["--", "clang", "@flags.rsp", "-c", "a.c", "-o", "a.o"]
    assert CliRunner().invoke(cli.main, ["report", "-o", str(tmp_path / "a.html"), *line]).exit_code == 0
    assert "class Explorer" in (tmp_path / "a.html").read_text()
    assert "4242" in CliRunner().invoke(cli.main, ["diff", "--pass", "x86-isel", *line]).output
    lit = ["passes", str(CASES / "builds/run-lines.ll"), "--run-line", "2"]
    assert "irtranslator" in CliRunner().invoke(cli.main, lit).output


def rust_output(command):
    return subprocess.check_output([*command, "--emit=asm=-"], text=True, cwd="/tmp")


def test_rust():
    run, assembly = mirlab.trace(command=words_command()), rust_output(words_command())
    for name in ("words::commonest", "distances", "words::main"):
        assert_ends_in(run[name], assembly)
    assert "commonest" in run["commonest"].name and run["commonest"].name.startswith("_ZN")
    assert run["core::ptr::drop_in_place<std::env::Args>"].assembly
    with pytest.raises(MirlabError, match="several functions are named 'times': _ZN"):
        run["times"]
    spliced = mirlab.trace(command=words_command(), insert_after={"machine-cse": spare_vreg})
    assert spliced["core::ptr::drop_in_place<std::env::Args>"]["spare_vreg"].is_python


def test_rustc_alone_on_a_line_from_cargo(tmp_path, monkeypatch):
    (tmp_path / "lib.rs").write_text(
        "#[inline(never)] pub fn total(v: &[u32]) -> u32 { v.iter().map(|x| x * 3).sum() }"
    )
    flags = "--crate-name demo --edition=2021 lib.rs --crate-type lib -C opt-level=3 -C metadata=1f"
    cargos = "--error-format=json --json=artifacts --emit=dep-info,metadata,link --out-dir target -C incremental=inc"
    program, assembly = (
        rustc(),
        rust_output([rustc(), *flags.replace("lib.rs", str(tmp_path / "lib.rs")).split()]),
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("MIRLAB_HOME", str(tmp_path))
    monkeypatch.delenv("MIRLAB_LLVM")
    with pytest.warns(MirlabWarning, match="codegen units"):
        history = mirlab.trace(command=f"     Running `{program} {flags} {cargos}`", cwd=tmp_path)[
            "demo::total"
        ]
    assert_ends_in(history, assembly)
    assert history[0].name == "x86-isel" and any(
        "lib.rs" in str(i.location) for i in history[0].after.instructions
    )
    assert code_of(history.rerun(disable="machine-scheduler").assembly, history.name)
    assert [path.name for path in tmp_path.iterdir()] == ["lib.rs"]


def test_a_function_that_rustc_dropped_is_explained():
    with pytest.raises(MirlabError, match=r"rustc emitted no code for triple.*inline\(never\)"):
        mirlab.trace(
            code="pub fn triple(x: u32) -> u32 { x * 3 }", command=[rustc(), "-O", "--crate-type=lib"]
        )


def test_a_crate_that_the_build_splits_is_pointed_out():
    with pytest.warns(MirlabWarning, match=r"splits the crate into \d+ codegen units"):
        mirlab.trace(command=[rustc(), "--edition=2021", "-O", WORDS])


def test_rustcs_print_changed_log(tmp_path):
    (tmp_path / "lib.rs").write_text("#[no_mangle] pub fn f(x: u32) -> u32 { x * 3 }")
    command = [rustc(), "-O", "--crate-type=lib", "--emit=asm", "-Cllvm-args=-print-changed", "lib.rs"]
    (tmp_path / "a.log").write_bytes(
        subprocess.run(command, capture_output=True, cwd=tmp_path, check=True).stderr
    )
    run = mirlab.read_log(tmp_path / "a.log")
    assert (list(run), run.failure, run["f"][0].name) == (["f"], None, "x86-isel")
