import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import mirlab
from mirlab.toolchain.locate import find_llc
from tests.workloads import CASES

GOOD = "define i32 @{}(i32 %x) {{\n  ret i32 %x\n}}\n"
BAD = "declare void @llvm.x86.sse2.pause()\ndefine void @second() {\n  call void @llvm.x86.sse2.pause()\n  ret void\n}\n"
THREE = GOOD.format("first") + BAD + GOOD.format("third")


@pytest.mark.parametrize(("version", "target"), [(22, "s390x"), (22, "sparc"), (14, "s390x"), (10, "s390x")])
def test_one_unselectable_function_costs_only_itself(version, target):
    run = mirlab.trace(code=THREE, target=target, llvm=version)
    assert run.failure.function == "second"
    assert "Cannot select" in run.failure.message
    assert "isel" in run.failure.pass_name or "instruction-selection" in run.failure.pass_name
    assert run["second"].assembly is None
    for name in ("first", "third"):
        assert run[name].failure is None
        assert f"{name}:" in run[name].assembly


def test_a_verifier_failure_names_the_pass_and_instruction(tmp_path):
    text = "bb.0:\n  liveins: $a0\n  $r2h = COPY $a0\n  Return implicit $r2h"
    run = mirlab.trace(code=text, target="s390x", cpu="z196", verify=True)
    history = run["f"]
    assert (history.failure.kind, history.failure.pass_name) == ("verifier", "postrapseudos")
    assert history.failure.instruction == str(history[-1].after.instructions[0])
    run.save(tmp_path / "failed.log")
    assert mirlab.read_log(tmp_path / "failed.log").failure == history.failure


def test_first_finding():
    history = mirlab.trace(CASES / "systemz/ear-bug.ll", target="s390x", cpu="z196", opt=0, llvm=10)["f"]
    found = history.first_finding()
    assert (found.pass_name, found.finding.rule) == ("regallocfast", "impossible-copy")
    assert mirlab.trace(CASES / "systemz/ear-bug.ll", target="s390x", opt=0)["f"].first_finding() is None


def test_global_isel_fallback_is_shown_as_such():
    history = mirlab.trace(CASES / "systemz/ear-bug.ll", target="aarch64", global_isel=True)["f"]
    assert history.failure is None
    assert "G_GLOBAL_VALUE" in history.fallback
    assert history["aarch64-isel"].changed


def llc_that_stops(folder, ending):
    """The real llc, whose dumps end just before machine-cse's."""
    program = folder / "llc"
    program.write_text(
        f'#!/bin/sh\ncase "$*" in *-print-changed*) ;; *) exec {find_llc().path} "$@";; esac\n'
        f"{find_llc().path} \"$@\" 2>&1 >/dev/null | sed '/(machine-cse)/,$d' >&2\n{ending}\n"
    )
    program.chmod(0o755)
    return program


@pytest.mark.parametrize(("ending", "kind"), [("kill -SEGV $$", "crash"), ("sleep 600", "timeout")])
def test_steps_survive_a_crash_or_a_timeout(tmp_path, ending, kind):
    history = mirlab.trace(
        code=GOOD.format("f"), target="s390x", llvm=llc_that_stops(tmp_path, ending), timeout=5
    )["f"]
    assert (history.failure.kind, history.failure.function, history.failure.pass_name) == (
        kind,
        "f",
        "machine-cse",
    )
    assert history[-1].name == "early-machinelicm"


SURVEY = "mirlab.survey([path] * 4, 'passes', {}, llvm=llc)"


@pytest.mark.parametrize(
    "work",
    [
        "run['first']",
        "mirlab.tables.passes(run)",
        SURVEY.format("None"),
        SURVEY.format("ThreadPoolExecutor(1)"),
        SURVEY.format("ProcessPoolExecutor(1)"),
        "mirlab.cli.main(['report', path, '--llvm', llc, '-o', os.environ['TMPDIR'] + '/out.html'])",
    ],
)
def test_an_interrupt_leaves_nothing_behind(tmp_path, work):
    (path := tmp_path / "three.ll").write_text(THREE)
    pids, scratch = tmp_path / "pids", tmp_path / "scratch"
    scratch.mkdir()
    program = llc_that_stops(tmp_path, f"sleep 600 & echo $! >> {pids}; wait")
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "import os, mirlab.cli; from concurrent.futures import *\n"
        f"path, llc = {str(path)!r}, {str(program)!r}; run = mirlab.trace(path, llvm=llc); {work}"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.PIPE
    ) as python:
        while not (pids.exists() and pids.read_text()):
            assert python.poll() is None
            time.sleep(0.05)
        python.send_signal(signal.SIGTERM if "cli" in work else signal.SIGINT)
        said = python.communicate(timeout=120)[1]
        assert python.returncode == 143 if "cli" in work else b"KeyboardInterrupt" in said
    for pid in pids.read_text().split():
        command = Path("/proc", pid, "cmdline")
        assert not command.exists() or command.read_bytes() == b""
    assert list(scratch.iterdir()) == []


def test_mir_that_the_verifier_refuses_can_still_be_seen():
    history = mirlab.trace(CASES / "phi/type-mismatch.mir", target="aarch64")["f"]
    assert (history.failure.kind, history.failure.pass_name) == ("verifier", None)
    assert history.first_finding().finding.rule == "phi-type"
