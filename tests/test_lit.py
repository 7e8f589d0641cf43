"""A lit test is compiled as its RUN line says, and a backend developer's flags reach llc."""

import subprocess

import pytest

import mirlab
from mirlab import MirlabError, MirlabWarning
from tests.test_isolation import STORES
from tests.test_source import assert_ends_in
from tests.workloads import CASES, clang, llc

TEST = CASES / "builds" / "run-lines.ll"
BODY = TEST.read_text().partition("define")[1:]
ZBB = ["-mtriple=riscv64", "-mattr=+m,+zbb"]


def traced(*lines, **options):
    return mirlab.trace(code="".join([*(f"; {line}\n" for line in lines), *BODY]), **options)["least"]


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ZBB),
        ({"run_line": 2}, ["-mtriple=aarch64", "-O0", "-global-isel"]),
        ({"run_line": False}, []),
        ({"run_line": 2, "opt": 2, "global_isel": False}, ["-mtriple=aarch64"]),
        ({"features": "m"}, ["-mtriple=riscv64", "-mattr=+m"]),
        ({"target": "riscv64-linux-gnu"}, ZBB),
        ({"target": "riscv32"}, ["-mtriple=riscv32"]),
        ({"llc_args": "-mattr=+zicond"}, ["-mtriple=riscv64", "-mattr=+zicond"]),
    ],
)
def test_which_flags_apply(options, flags):
    assert_ends_in(mirlab.trace(TEST, **options)["least"], llc(*flags, TEST).stdout)


@pytest.mark.parametrize(
    "lines",
    [
        ["RUN: not --crash llc --mtriple riscv64 --mattr +m,+zbb -O 2 -o /dev/null %s 2>&1 | FileCheck %s"],
        [
            "RUN: opt -S %s | FileCheck %s",
            "RUN: llc -march=riscv64 \\",
            "RUN:   -mattr=+m \\",
            "RUN: -mattr +zbb <%s >%t",
        ],
        [
            "DEFINE: %{flags} = -mtriple=riscv64 -mattr=+m,+zbb",
            "RUN: rm -f %t && llc %{flags} %s -o %t.o -filetype=obj",
        ],
        [
            "RUN: %if riscv %{ llvm-as < %s | llc -mtriple=riscv64 -mattr=+m,+zbb -print-after=greedy -debug-only=isel %}"
        ],
    ],
)
def test_ordinary_forms(lines):
    assert_ends_in(traced(*lines), llc(*ZBB, TEST).stdout)


def test_sed_makes_the_variant():
    history = traced("RUN: sed 's/i64/i32/g' %s | sed -e s/slt/ult/ | llc -mtriple=riscv32 -mattr=+zbb")
    assert "minu\ta0, a0, a1" in history.assembly


@pytest.mark.parametrize(
    "harm",
    [
        "-load={0}/x.so", "--load {0}/x.so", "-load-pass-plugin {0}/x.so", "@{0}/flags", "-pass-remarks-output={0}/x",
        "--split-dwarf-output x.dwo", "-time-trace", "-info-output-file=x", "-save-stats", "-ir-dump-directory x",
        "-exec-on-ir-change=touch", "-x86-lvi-load-dot", "-view-edge-bundles", "-toy-log-file=x",
    ],
)  # fmt: skip
def test_a_run_line_loads_and_writes_nothing(harm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.warns(MirlabWarning, match="RUN line 1 could load code or write a file"):
        history = traced(
            f"RUN: llc {' '.join(ZBB)} {harm.format(tmp_path)} %s -o x.s; touch y $(touch z) > w"
        )
    assert_ends_in(history, llc(*ZBB, TEST).stdout)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("feeder", ["sed 'w x' %s", "sed -i s/a/b/ %s", "sed '1e touch x' %s", "tee x < %s"])
def test_other_programs_are_not_run(feeder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.warns(MirlabWarning, match="output of another command"):
        assert traced(f"RUN: {feeder} | llc -mtriple=s390x").target == "s390x"
    assert list(tmp_path.iterdir()) == []


def test_what_is_wrong_with_a_run_line_is_said():
    with pytest.warns(MirlabWarning, match="has -long-gone, which llc 22.* cannot take") as said:
        assert traced("RUN: llc -mtriple=s390x -long-gone").assembly
    assert said[0].filename == __file__
    with pytest.raises(MirlabError, match="no run_line=3: the input has 2 llc RUN lines"):
        mirlab.trace(TEST, run_line=3)
    with pytest.raises(MirlabError, match=r"(?s)unable to get target.*came from RUN line 1"):
        traced("RUN: llc -mtriple=toy")


@pytest.mark.parametrize("flag", ["-run-pass machine-cse", "-passes=machine-cse"])
def test_a_mir_test(flag):
    code = f"# RUN: llc -mtriple=aarch64 {flag} %s -o -\n" + (CASES / "cse/in-block.mir").read_text()
    (step,) = mirlab.trace(code=code)["f"]
    assert (step.name, [i.defs[0].name for i in step.diff.removed]) == ("machine-cse", ["%y"])
    assert [step.name for step in mirlab.trace(code=code, passes="machine-sink")["f"]] == ["machine-sink"]


def test_the_outliner_run_alone_shows_its_work():
    code = "".join(f"int {name}(int *p) {{ {STORES} return {ord(name)}; }}" for name in "abc")
    ir = mirlab.trace(code=code, target="aarch64", clang_args="-Oz -g0").compile.program.data.decode()
    mir = llc("-stop-before=machine-outliner", stdin=ir).stdout
    (step,) = mirlab.trace(code=f"# RUN: llc -run-pass=machine-outliner %s\n{mir}")["b"]
    expected = mirlab.parse_mir(llc("-x=mir", "-run-pass=machine-outliner", stdin=mir).stdout)["b"]
    assert step.name == "machine-outliner" and step.diff.removed
    assert [i.opcode for i in step.after.instructions] == [i.opcode for i in expected.instructions]


def test_a_reproducer_reopens_to_the_same_failure(tmp_path):
    wide = "define void @f(ptr %p) {\n %x = load x86_fp80, ptr %p\n %y = fadd x86_fp80 %x, %x\n"
    wide += " store x86_fp80 %y, ptr %p\n ret void\n}"
    runs = [
        mirlab.trace(code=wide, target="aarch64", opt=0, llc_args="-global-isel -global-isel-abort=1"),
        mirlab.trace(
            CASES / "systemz/ear-bug-thread-pointer.ll",
            **{"target": "s390x", "cpu": "z196", "opt": 0, "verify": True},
            replace={"systemz-copy-physregs": None},
        ),
    ]
    for run in runs:
        first = run.failure
        again = mirlab.trace(run["f"].reproducer(first.pass_name, tmp_path / "r.mir")).failure
        assert (again.function, again.pass_name, again.kind) == (first.function, first.pass_name, first.kind)


def test_remarks_and_a_value_after_a_space():
    path = CASES / "builds" / "remarks.ll"
    assert_ends_in(mirlab.trace(path, llc_args=["-pass-remarks-analysis=.*"])["hold"], llc(path).stdout)
    for each, name in ((path, "hold"), (CASES / "sample.c", "sum")):
        assert mirlab.trace(each, llc_args="--stop-after machine-cse")[name][-1].name == "machine-cse"


@pytest.mark.parametrize("name", ["builds/remarks.ll", "cse/in-block.mir", "sample.c"])
def test_a_plugin_is_loaded_and_watched(name, tmp_path):
    def build(greeting):
        code = "int dprintf(int, const char *, ...);\n"
        code += f'__attribute__((constructor)) void hello(void) {{ dprintf(2, "{greeting}\\n"); }}'
        command = [clang(), "-shared", "-fPIC", "-nostdlib", "-x", "c", "-", "-o", tmp_path / "plugin.so"]
        subprocess.run(command, input=code.encode(), check=True)

    build("first build")
    run = mirlab.trace(CASES / name, llc_args=["-load", tmp_path / "plugin.so"])
    history = run[next(iter(run))]
    assert b"first build" in history.origin.record.log
    build("the second build")
    with pytest.raises(MirlabError, match=r"plugin\.so has changed"):
        history.rerun()


def test_a_run_line_may_call_a_pass_by_its_old_name():
    body = "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    RET 0\n...\n"
    line = "# RUN: llc -mtriple=x86_64 -run-pass=simple-register-coalescing %s -o -\n"
    history = mirlab.trace(code=line + body)["f"]
    assert "register-coalescer" in history
    with pytest.raises(mirlab.NotFoundError, match="nosuch"):
        history.rerun(stop_after="nosuch")


@pytest.mark.parametrize(
    ("choice", "features"),
    [
        ("%if system-windows %{ -mattr=+zbb %}", ""),
        ("%if system-windows %{ -mattr=+m %} %else %{ -mattr=+zbb %}", "+zbb"),
        (
            "%if !system-aix && riscv-registered-target %{ %if false %{ -O0 %} %else %{ -mattr=+zbb %} %}",
            "+zbb",
        ),
        (
            "%if unheard-of || true %{ -mattr=+zbb %} | FileCheck %s %if unheard-of %{ --check-prefix=A %}",
            "+zbb",
        ),
    ],
)
def test_a_condition_is_evaluated(choice, features):
    history = traced(f"RUN: llc -mtriple=riscv64 < %s {choice}")
    assert_ends_in(history, llc("-mtriple=riscv64", f"-mattr={features}", TEST).stdout)


def test_a_condition_that_cannot_be_evaluated_is_refused():
    with pytest.raises(MirlabError, match="depends on %if unheard-of"):
        traced("RUN: llc < %s %if unheard-of %{ -O0 %}")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("llc %my_flags < %s", "gives llc %my_flags"),
        ("llc < %t.ll", r"gives llc %t\.ll"),
        ("llc %S/Inputs/other.ll", r"gives llc \./Inputs/other\.ll"),
        ("llc -mcpu=%cpu < %s", "-mcpu=%cpu, a substitution"),
        ("%if system-zos %{ llc < %s %}", "lit would not run it"),
    ],
)
def test_a_substitution_that_is_not_made_is_named(line, said):
    with pytest.warns(MirlabWarning, match=said):
        traced(f"RUN: {line}")


def test_lits_own_substitutions():
    assert_ends_in(traced("RUN: llc -mtriple %itanium_abi_triple -O0 %s"), llc("-O0", TEST).stdout)
    history = traced("RUN: sed 's/%%none/%%s/;s/i64/i32/g' %s | llc -mtriple=riscv32 -mattr=+zbb")
    assert "min\ta0, a0, a1" in history.assembly
