"""C and C++ end in clang's own instructions."""

import os
import shutil
import subprocess

import pytest

import mirlab
from mirlab import MirlabError, MirlabWarning, edit, tables
from mirlab.compile.inputs import request
from mirlab.edit import passes
from mirlab.toolchain import headers, tools
from mirlab.toolchain.locate import find_llc
from tests.workloads import BUILD, CASES, clang, code_of, in_sweep

OPTIONS, GLOBALS, SAMPLE = CASES / "builds/options.c", CASES / "builds/globals.c", CASES / "sample.c"
MIX = "int mix(int *p, int a, int b) { return a * b * p[0] + p[1]; }"
X86 = "x86_64-linux-gnu"
FLAGS = [
    (X86, ""), (X86, "-femulated-tls"), (X86, "-mllvm -x86-asm-syntax=intel"), (X86, "-O0"), (X86, "-Oz"),
    (X86, "-fPIC -ftls-model=local-dynamic"), (X86, "-fno-pic -mcmodel=large"), (X86, "-g -fno-verbose-asm"),
    ("armv7-linux-gnueabi", "-mfloat-abi=hard"), ("powerpc64-linux-gnu", "-mabi=elfv2"),
    ("riscv64-linux-gnu", "-mabi=lp64 -mcmodel=medany"), ("aarch64-linux-gnu", "-ffp-contract=fast -mtls-size=12"),
    ("arm64-apple-macos12", ""), ("x86_64-pc-windows-msvc", ""), ("mips-linux-gnu", "-msoft-float"),
]  # fmt: skip


def emitted(path, *flags, version=22):
    return subprocess.check_output([clang(version), "-O2", *flags, "-S", "-o", "-", path], text=True)


def assert_ends_in(history, expected):
    """The run that printed the dumps is held to it, as well as `.assembly`."""
    wanted = code_of(expected, history.name)
    assert wanted and history.failure is None
    assert code_of(history.origin.record.assembly, history.name) == wanted
    assert code_of(history.assembly, history.name) == wanted


def spare_vreg(f):
    f.create_vreg(f.kind_of(next(iter(f.vregs))))


@pytest.mark.parametrize(("target", "flags"), FLAGS)
def test_any_flags(target, flags):
    for path, name in ((OPTIONS, "enter"), (GLOBALS, "pick")):
        history = mirlab.trace(path, target=target, clang_args=flags)[name]
        expected = emitted(path, f"--target={target}", *flags.split())
        assert_ends_in(history, expected)
        assert history.assembly in expected
        assert any(i.location for i in history[0].after.instructions)


@pytest.mark.parametrize(("target", "flags"), [each for each in FLAGS[:12] if "powerpc" not in each[0]])
def test_python_passes_and_reproducers_keep_the_flags(target, flags, tmp_path):
    options = {"target": target, "clang_args": flags}
    # llc cannot read back the MIR of ARM's thread-local variables, or of PowerPC's TOC.
    path, name = (GLOBALS, "pick") if "arm" in target else (OPTIONS, "enter")
    spliced = mirlab.trace(path, **options, insert_after={"finalize-isel": spare_vreg})[name]
    assert "-start-after=finalize-isel" in spliced.command
    assert_ends_in(spliced, emitted(path, f"--target={target}", *flags.split()))
    history = mirlab.trace(path, **options)[name]
    (again,) = mirlab.trace(history.reproducer("twoaddressinstruction", tmp_path / "r.mir"))[name][-1:]
    assert [i.opcode for i in again.after.instructions] == [
        i.opcode for i in history[again.name].after.instructions
    ]


def test_python_passes_reproducers_and_cse_reruns_on_code_that_throws(tmp_path):
    code = "void g(long); long f(int a) { try { g(1L << 40); if (a) g(1L << 40); } catch (int x) { return x; } return 0; }"
    options = {"code": code, "lang": "c++", "target": X86}
    history = mirlab.trace(**options)["f"]
    assert mirlab.trace(**options, insert_after={"machine-cse": spare_vreg})["f"].assembly == history.assembly
    assert history.reproducer("register-coalescer", tmp_path / "r.mir").exists()
    assert tables.cse(history).query("reason == 'unprofitable'").evidence.tolist() == ["observed"] * 2


@pytest.mark.sweep
def test_a_function_of_stb_that_depends_on_the_order_of_uses():
    source, flags = CASES / "workloads/stb.c", ["-I", str(BUILD / "include")]
    run, expected = mirlab.trace(source, clang_args=flags), emitted(source, *flags)
    for name in ("stbi__parse_png_file", "stbi__convert_format", "stbi__do_zlib"):
        assert_ends_in(run[name], expected)
        assert run[name].origin.isolated


def test_what_the_backend_alone_is_not_told_falls_back_on_the_whole_of_clang(tmp_path):
    """Given IR, clang 19 forgets the exception model, which it keeps among the options of the language."""
    (path := tmp_path / "a.cpp").write_text(
        "void g(); int f() { try { g(); } catch (int x) { return x; } return 0; }"
    )
    history = mirlab.trace(path, clang_args="-fsjlj-exceptions", target=X86, llvm=19)["f"]
    assert_ends_in(history, emitted(path, "-fsjlj-exceptions", f"--target={X86}", version=19))
    assert "_Unwind_SjLj_Register" in str(history[-1].after)


def test_an_llc_of_ones_own_is_used_and_a_difference_is_pointed_out(tmp_path):
    program = tmp_path / "llc"
    program.write_text(f'#!/bin/sh\nexec {find_llc().path} -enable-misched=false "$@"\n')
    program.chmod(0o755)
    run = mirlab.trace(code=MIX, target="riscv64", llvm=program)
    with pytest.warns(MirlabWarning, match=f"mix is not the code that clang 22.* emits: .*{program}"):
        history = run["mix"]
    assert not history["machine-scheduler"].changed
    assert "is not the code" in history.origin.caution


def test_flags_that_only_llc_has_still_apply():
    history = mirlab.trace(GLOBALS, target=X86, llc_args="-relocation-model static")["pick"]
    assert "table(%rip)" in emitted(GLOBALS, f"--target={X86}") and "table(,%rdi,4)" in history.assembly
    assert ".loc" not in history.assembly


@pytest.mark.parametrize("llvm", [14, 19, 22, 23])
def test_the_scheduler_can_be_skipped(llvm):
    history = mirlab.trace(code=MIX, target="riscv64", llvm=llvm)["mix"]
    skipped = mirlab.trace(code=MIX, target="riscv64", llvm=llvm, disable=["machine-scheduler"])["mix"]
    by_flag = mirlab.trace(code=MIX, target="riscv64", llvm=llvm, clang_args="-mllvm -enable-misched=false")[
        "mix"
    ]
    assert (
        code_of(history.assembly, "mix")
        != code_of(skipped.assembly, "mix")
        == code_of(by_flag.assembly, "mix")
    )
    assert (
        history.rerun(disable="machine-scheduler")[-1].after.instructions[0].opcode
        == skipped[-1].after.instructions[0].opcode
    )


def test_a_rerun_is_of_the_input_that_was_traced(tmp_path):
    shutil.copy(SAMPLE, path := tmp_path / "a.c")
    history = mirlab.trace(path, target="s390x")["sum"]
    path.write_text("nonsense")
    assert history.rerun().assembly == history.assembly
    assert history.rerun(stop_after="machine-cse")[-1].name == "machine-cse"
    with pytest.raises(MirlabError, match="no-such-flag"):
        history.rerun("-no-such-flag")


def test_a_failure_in_clangs_backend_costs_only_its_function():
    code = 'int a(int x) { return x + 1; } void b(void) { __asm__("nope"); }'
    run = mirlab.trace(code=code, target=X86)
    assert "leal" in run["a"].assembly
    assert (run.failure.function, run.failure.tool) == ("b", "clang")
    assert "invalid instruction mnemonic 'nope'" in run.failure.message


def test_a_dropped_function_is_explained():
    with pytest.raises(MirlabError, match=r"no code for twice: it drops a static.*attribute__\(\(used"):
        mirlab.trace(code="#include <stdlib.h>\nstatic int twice(int x) { return 2 * x; }")
    run = mirlab.trace(
        code="namespace { int twice(int x) { return 2 * x; } } int f(int x) { return twice(x); }"
    )
    with pytest.raises(MirlabError, match=r"no code for .*twice.*inlined"):
        run["twice"]
    assert not mirlab.trace(code="#include <stdlib.h>\nint table[4];")


VECTOR = "#include <vector>\n#include <string>\nint n(std::vector<std::string> &v) { v.emplace_back(); return v.size(); }"


@pytest.mark.parametrize(
    "target",
    ["s390x", "armv7-linux-gnueabihf", "riscv32-none-elf", "wasm32-wasi", "arm64-apple-macos", "x86_64-w64-mingw32", "bpf",
     *in_sweep("aarch64", "riscv64", "i386", "powerpc64le", "mips64el-linux-gnuabi64", "thumbv7em-none-eabi")],
)  # fmt: skip
def test_the_standard_headers(target):
    assert "printf" in mirlab.trace(CASES / "builds/hosted.c", target=target)["greet"].assembly
    if target != "bpf":
        assert mirlab.trace(code=VECTOR, target=target)["n"].assembly


def test_missing_headers_name_the_fix_and_a_sysroot_wins(tmp_path, monkeypatch):
    include = tmp_path / "usr" / "include"
    include.mkdir(parents=True)
    (include / "stdio.h").write_text("#define BUFSIZ 12345")
    options = {"target": "s390x", "clang_args": [f"--sysroot={tmp_path}"]}
    assert (
        "12345"
        in mirlab.trace(code="#include <stdio.h>\nint f(void) { return BUFSIZ; }", **options)["f"].assembly
    )
    with pytest.raises(MirlabError, match=r"'string\.h' file not found"):
        mirlab.trace(CASES / "builds/hosted.c", **options)
    monkeypatch.setattr(headers, "folder", lambda: tmp_path / "absent")
    with pytest.raises(MirlabError, match="run `mirlab install headers`"):
        mirlab.trace(code="#include <stdio.h>", target="riscv32-none-elf")

    (xcrun := tmp_path / "xcrun").write_text(f"#!/bin/sh\necho {tmp_path}\n")
    xcrun.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    apple = mirlab.trace(
        code="#include <stdio.h>\nint f(void) { return BUFSIZ; }", target="arm64-apple-macos"
    )
    assert "12345" in apple["f"].assembly


def test_clang_23_alone(tmp_path):
    history = mirlab.trace(SAMPLE, target="aarch64", llvm=23)["sum"]
    assert history["prolog-epilog"] is history["prologepilog"] and history["prologepilog"].changed
    assert history[0].name == "aarch64-isel"
    assert len(tables.cse(history)) == len(tables.cse(mirlab.trace(SAMPLE, target="aarch64")["sum"]))
    assert history.rerun(stop_after="prologepilog")[-1].name == "prologepilog"
    with pytest.raises(MirlabError, match="a reproducer needs llc, and there is no llc 23"):
        history.reproducer("machine-cse", tmp_path / "r.mir")

    path = CASES / "phi/narrow.ll"
    generic = mirlab.trace(path, target="aarch64", opt=0, global_isel=True, llvm=23)["f"]
    step = edit.run_pass(generic["ir-translator"], passes.widen_phis)
    assert [[i.defs[0].type for i in f.instructions if i.is_phi] for f in (step.before, step.after)] == [
        ["i8"],
        ["i16"],
    ]
    editor = edit.Editor(step)
    assert [editor.kind_of(editor.create_vreg(kind)) for kind in ("f32", "<4 x i32>")] == ["f32", "<4 x i32>"]


@pytest.mark.parametrize("name", ["builds/run-lines.ll", "builds/remarks.ll"])
def test_ir_and_bitcode_with_clang_alone(name, tmp_path):
    subprocess.run(
        [find_llc().path.with_name("opt"), "-mtriple=s390x", CASES / name, "-o", tmp_path / "a.bc"],
        check=True,
    )
    for path in (CASES / name, tmp_path / "a.bc"):
        (ours,), (llcs,) = (mirlab.trace(path, llvm=version).values() for version in (23, 22))
        assert ours.target.partition("-")[0] == llcs.target.partition("-")[0]
        assert code_of(ours.assembly, ours.name)[-1] == code_of(llcs.assembly, llcs.name)[-1]


def test_a_machine_with_only_a_clang(tmp_path, monkeypatch):
    (tmp_path / "clang").symlink_to(clang(23))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("MIRLAB_HOME", str(tmp_path))
    monkeypatch.delenv("MIRLAB_LLVM")
    assert mirlab.trace(SAMPLE)["sum"].origin.description.startswith("clang 23")


def test_a_newer_llvm_is_warned_of_once(monkeypatch):
    monkeypatch.setattr(request, "NEWEST_TESTED", tools.NEWEST_TESTED - 1)
    request._warn_if_untested.cache_clear()
    with pytest.warns(MirlabWarning, match="tested with LLVM up to 22, and this is 23"):
        mirlab.trace(SAMPLE, llvm=23)
    mirlab.trace(SAMPLE, llvm=23)


@pytest.mark.parametrize("version", [19, 22, 23])
def test_clangs_print_changed_log(version, tmp_path):
    command = [clang(version), "-O2", "-S", "-o", "-", "-mllvm", "-print-changed", SAMPLE]
    (tmp_path / "a.log").write_bytes(subprocess.run(command, capture_output=True, check=True).stderr * 2)
    run, live = mirlab.read_log(tmp_path / "a.log"), mirlab.trace(SAMPLE, llvm=version)
    assert list(run) == [*live, *(f"{name}#2" for name in live)]
    assert run.failure is None
    steps = [step.name for step in run["sum"]]
    assert steps == [step.name for step in run["sum#2"]]
    assert steps == [step.name for step in live["sum"] if step.name in steps]
    assert (steps[0], run["sum"]["greedy", 2].run) == ("x86-isel", 2)


def test_a_feature_that_is_off_is_not_taken_for_a_flag():
    history = mirlab.trace(code="int f(int a) { return a + 1; }", target="riscv64")["f"]
    assert "-target-feature -v " in history.command
    assert not [line for step in history for line in step.messages]
