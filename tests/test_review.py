"""`review`, and `mirlab compare` on a folder."""

import json
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from click.testing import CliRunner

import mirlab
from mirlab import MirlabError, cli, tables
from mirlab.reviewing import causes
from mirlab.toolchain.locate import find_llc
from tests.workloads import clang, llc

NO_CSE = {"a": {}, "b": {"disable": "machine-cse"}}
PLAIN = "define i32 @plain(i32 %x) {\n  ret i32 %x\n}\n"
TWICE = """define i64 @twice(i64 %x, i64 %y, ptr %p, i1 %c) {
  %a = mul i64 %x, %y
  store volatile i64 %a, ptr %p
  br i1 %c, label %again, label %end
again:
  %b = mul i64 %x, %y
  ret i64 %b
end:
  ret i64 0
}
"""
RUN = "; RUN: llc -mtriple=x86_64 < %s | FileCheck %s\n"


def written(folder, **tests):
    for name, text in tests.items():
        (folder / name.replace("_", ".")).write_text(text)
    return folder


def test_only_what_differs_is_traced_and_its_cause_is_named(tmp_path, monkeypatch):
    traced = []
    monkeypatch.setattr(causes, "trace", lambda path, **o: traced.append(path) or mirlab.trace(path, **o))
    second = "; RUN: llc -mtriple=riscv64 < %s\n"
    written(tmp_path, a_ll=RUN + second + PLAIN, b_ll=RUN + PLAIN + TWICE)
    found = mirlab.review(tmp_path, **NO_CSE)
    assert traced == [str(tmp_path / "b.ll")] * 2
    assert [(row.path[-4:], row.run_line, row.function, row.same) for row in found.itertuples()] == [
        ("b.ll", 1, "twice", False),
        ("a.ll", 1, "plain", True),
        ("a.ll", 2, "plain", True),
        ("b.ll", 1, "plain", True),
    ]
    assert (found.pass_name[0], found.error.isna().all()) == ("machine-cse", True)
    changes = tables.changes(*(mirlab.trace(tmp_path / "b.ll", **side) for side in NO_CSE.values()))
    assert found[changes.columns].iloc[0].tolist() == changes.iloc[0].tolist()


def test_mir_that_stops_early_is_compared_as_mir(tmp_path):
    mir = llc("-mtriple=x86_64", "-stop-before=machine-cse", stdin=TWICE + PLAIN).stdout
    written(tmp_path, a_mir=f"# RUN: llc -mtriple=x86_64 -run-pass=machine-cse -o - %s\n{mir}")
    found = mirlab.review(tmp_path, **NO_CSE).set_index("function")
    assert found.same.to_dict() == {"twice": False, "plain": True}
    assert found.instructions_b["twice"] > found.instructions_a["twice"]


def test_whatever_is_broken_is_a_row(tmp_path):
    wrapper = tmp_path / "llc"
    wrapper.write_text(
        '#!/bin/sh\ncase "$*" in *=mips*) kill -SEGV $$;; *=sparc*) exec sleep 60;; esac\n'
        f'exec {find_llc().path} "$@"\n'
    )
    wrapper.chmod(0o755)
    (tests := tmp_path / "tests").mkdir()
    (tests / "gone.ll").symlink_to("nowhere")
    (tests / "loop").symlink_to(tests)
    written(
        tests,
        crash_ll=RUN.replace("x86_64", "mips") + PLAIN,
        slow_ll=RUN.replace("x86_64", "sparc") + PLAIN,
        bad_ll=RUN + "define nonsense",
        piped_ll="; RUN: opt -O2 %s | llc\n; RUN: opt -S %s\n" + RUN + PLAIN,
        mc_s="# RUN: llvm-mc %s",
    )
    found = mirlab.review([tests, tmp_path / "absent.c"], a={}, b={"llvm": wrapper, "timeout": 1.5})
    errors = found.dropna(subset="error")
    said = [f"{row.path.rpartition('/')[2]}: {row.error}" for row in errors.itertuples()]
    expected = [
        "crash.ll: b: ", "slow.ll: b: .*timed out", "bad.ll: a.*expected type", "gone.ll: cannot read",
        "mc.s: not run", "piped.ll: not run: llc reads the output of opt", "piped.ll: not run: .* runs opt",
        "absent.c: cannot read",
    ]  # fmt: skip
    assert [pattern for pattern in expected if not any(re.match(pattern, each, re.S) for each in said)] == []
    assert len(said) == len(expected)
    assert said[0].startswith("crash.ll")
    assert found.dropna(subset="same")[["run_line", "function"]].values.tolist() == [[2, "plain"]]


def test_c_tests_follow_their_run_lines_and_take_no_flag_that_reaches_outside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refused = ["-fplugin=a.so", "-Xclang -load -Xclang a.so", "-MJ out", "@more", "-mllvm -load=a.so", "-B."]
    lines = [
        "%clang_cc1 -triple aarch64 -O2 -DF=one -emit-llvm -o - %s | FileCheck %s",
        "%clang --target=riscv64 -O1 -D F=two -c %s -o %t.o",
        *(f"%clang -S {flag} %s" for flag in refused),
    ]
    written(tmp_path, a_c="".join(f"// RUN: {line}\n" for line in lines) + "int F(int x) { return x; }")
    found = mirlab.review("a.c", **NO_CSE).sort_values("run_line")
    assert found.function[:2].tolist() == ["one", "two"]
    assert found.error[2:].str.contains("does not take from a test").tolist() == [True] * len(refused)
    assert [path.name for path in tmp_path.iterdir()] == ["a.c"]


def test_a_build_has_rows_for_each_of_its_compiles(tmp_path):
    written(tmp_path, a_c="int F(int x) { return x; }")
    entries = [
        {"directory": str(tmp_path), "file": "a.c", "command": f"{clang()} -O2 -DF={name} -c a.c"}
        for name in ("one", "two")
    ]
    (database := tmp_path / "compile_commands.json").write_text(json.dumps(entries))
    assert mirlab.review(database, a={}, b={}).function.tolist() == ["one", "two"]
    with pytest.raises(MirlabError, match="overwrite its own input"):
        mirlab.review(tmp_path, a={}, b={}, html=database)


@pytest.mark.filterwarnings("ignore::mirlab.MirlabWarning")
def test_a_named_llc_is_the_backend_of_a_c_test(tmp_path):
    (patched := tmp_path / "llc").write_text(f'#!/bin/sh\nexec {find_llc().path} -disable-tail-calls "$@"\n')
    patched.chmod(0o755)
    written(tmp_path, a_c="// RUN: %clang --target=x86_64 -O2 -S %s\nvoid g(void); void f(void) { g(); }")
    found = mirlab.review(tmp_path, a={"llvm": find_llc().path}, b={"llvm": patched})
    assert (found.same[0], found.stage[0]) == (False, "backend")


def test_a_difference_that_is_in_no_instruction_is_noted(tmp_path):
    found = mirlab.review(written(tmp_path, a_ll=RUN + PLAIN), a={}, b={"llc_args": "-function-sections"})
    assert found.same[0]
    assert ".text.plain" in found.note[0]


def test_the_command_writes_both_and_names_stay_text(tmp_path):
    (tmp_path / "<img src=x>|`@you.ll").write_text(RUN + TWICE.replace("@twice", '@"<script>|f"'))
    page, summary = tmp_path / "a.html", tmp_path / "a.md"
    arguments = [
        "compare",
        str(tmp_path),
        "-b",
        "--disable machine-cse",
        f"--html={page}",
        f"--markdown={summary}",
    ]
    result = CliRunner().invoke(cli.main, arguments)
    assert "The code differs in 1 of 1 function, in 1 of 1 file." in result.output
    assert "machine-cse: 1 (instructions +" in result.output
    assert not re.search("<script|<img src=x", page.read_text())
    assert "&lt;script&gt;|f" in page.read_text()
    assert "mirlab-comparison" in page.read_text()
    assert r"<img src=x>\|`@you.ll (RUN 1) `` | `<script>\|f` |" in summary.read_text()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"a": 19}, "must be a dict"),
        ({"b": {"lvm": 22}}, "Nearest: llvm"),
        ({"b": {"llvm": "nowhere/llc"}}, "not a major version"),
        ({"html": "a.ll"}, "overwrite its own input"),
        ({"markdown": "no/a.md"}, "no such folder"),
        ({"html": "x", "markdown": "x"}, "the same file"),
    ],
)
def test_mistakes_are_refused_before_the_work(options, said, tmp_path, monkeypatch):
    monkeypatch.chdir(written(tmp_path, a_ll=PLAIN))
    with pytest.raises(MirlabError, match=said):
        mirlab.review(".", **{"a": {}, "b": {}} | options)
    assert (tmp_path / "a.ll").read_text() == PLAIN


@pytest.mark.sweep
def test_processes_give_the_same_rows(tmp_path):
    written(tmp_path, **{f"{name}_ll": RUN + TWICE for name in "abc"})
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        theirs = mirlab.review(tmp_path, **NO_CSE, executor=pool)
    assert theirs.pass_name.tolist() == ["machine-cse"] * 3
    assert theirs.equals(mirlab.review(tmp_path, **NO_CSE))
