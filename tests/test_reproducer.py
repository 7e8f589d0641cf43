import shlex

import pytest

import mirlab
from mirlab import MirlabError
from mirlab.edit import passes
from tests.workloads import CASES, llc

Z196 = {"target": "s390x", "cpu": "z196", "opt": 0}
THREAD_POINTER = CASES / "systemz" / "ear-bug-thread-pointer.ll"


def run_line(path, version=22):
    words = shlex.split(path.read_text().partition("\n")[0].removeprefix("# RUN: llc "))
    assert words[-3:] == ["-o", "-", "%s"]
    return llc(*words[:-3], path, version=version)


def opcodes(function):
    return [i.opcode for i in function.instructions]


@pytest.mark.parametrize(
    "key", ["machine-sink", "liveintervals", "greedy", "virtregrewriter", "prologepilog", ("machine-cp", 2)]
)
def test_the_run_line_repeats_the_step(sample, key, tmp_path):
    path = sample["sum"].reproducer(key, tmp_path / "r.mir")
    again = mirlab.parse_mir(run_line(path).stdout)["sum"]
    assert opcodes(again) == opcodes(sample["sum"][key].after)


def test_the_default_path_names_the_function_and_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    history = mirlab.trace(THREAD_POINTER, **Z196, llvm=10)["f"]
    path = history.reproducer("regallocfast", None)
    assert path.name == "f-regallocfast.mir" and run_line(tmp_path / path, 10).returncode == 0


def test_a_pass_that_failed_fails_again(tmp_path):
    code = """
    define void @f(ptr %p) {
      %x = load x86_fp80, ptr %p
      %y = fadd x86_fp80 %x, %x
      store x86_fp80 %y, ptr %p
      ret void
    }"""
    history = mirlab.trace(code=code, target="aarch64", opt=0, llc_args="-global-isel -global-isel-abort=1")[
        "f"
    ]
    assert history.failure and "legalizer" not in history
    again = run_line(history.reproducer("legalizer", tmp_path / "r.mir"))
    assert again.returncode != 0 and "unable to legalize" in again.stderr


def test_a_verifier_failure_after_a_splice_fails_again(tmp_path):
    history = mirlab.trace(THREAD_POINTER, **Z196, replace={"systemz-copy-physregs": None}, verify=True)["f"]
    again = run_line(history.reproducer(history.failure.pass_name, tmp_path / "r.mir"))
    assert again.returncode != 0 and "LDGR $a0" in again.stderr


def test_what_cannot_be_reproduced_says_why_and_writes_nothing(tmp_path):
    run = mirlab.trace(CASES / "systemz" / "ear-bug.ll", **Z196)
    run.save(tmp_path / "run.log")
    spliced = mirlab.trace(
        THREAD_POINTER, **Z196, replace={"systemz-copy-physregs": passes.rewrite_special_copies}
    )
    for history, key, said in [
        (run["f"], "regallocfast", "cannot read back"),
        (run["f"], "systemz-isel", "its input is IR"),
        (run["f"], "regalloc", "Nearest: regallocfast"),
        (spliced["f"], "rewrite_special_copies", "is a Python pass"),
        (mirlab.read_log(tmp_path / "run.log")["f"], "regallocfast", "-stop-before"),
    ]:
        with pytest.raises(MirlabError, match=said):
            history.reproducer(key, tmp_path / "r.mir")
    assert not (tmp_path / "r.mir").exists()
