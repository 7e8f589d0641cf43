"""regression_test, with the real llc, opt and FileCheck as the judges."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import mirlab
from mirlab import MirlabError
from mirlab.toolchain.locate import companion, find_llc
from tests.workloads import CASES, stb

NSW = CASES / "miscompiles" / "s390x-tailmerge-nsw.ll"
SUM = "int sum(const int *p, long n) { int s = 0; for (long i = 0; i < n; i++) s += p[3 * i] * 7; return s; }"


def filecheck_passes(text, folder, edit=str, version=22):
    """Runs the one RUN line as lit would."""
    filecheck = shutil.which("FileCheck") or max(Path("/usr/lib").glob("llvm-*/bin/FileCheck"))
    path = folder / ("test.mir" if text.startswith("#") else "test.ll")
    path.write_text(text)
    (line,) = re.findall(r"^[#;] RUN: (.*)", text, re.M)
    (tool, *words), (_, *checking) = (
        shlex.split(part.replace("%s", str(path))) for part in edit(line).split(" | ")
    )
    output = subprocess.run([companion(find_llc(version), tool), *words], text=True, capture_output=True)
    assert output.returncode == 0, output.stderr
    checked = subprocess.run([filecheck, *checking], input=output.stdout, text=True, capture_output=True)
    assert checked.returncode in (0, 1), checked.stderr
    return checked.returncode == 0


def leaving_out(line):
    if line.startswith("opt "):
        return re.sub(r"-passes=[^ ']+", "-passes=verify", line)
    if "-run-pass" in line:
        return re.sub(
            r"(.*)-run-pass=\S+", r"\1" if line.count("-run-pass") > 1 else r"\1-run-pass=none", line
        )
    return re.sub(r"-start-\S+ -stop-before=\S+", "-run-pass=none", line).replace(
        "-stop-after", "-stop-before"
    )


@pytest.mark.parametrize(
    ("target", "llvm"),
    [
        ("x86_64", 22),
        *(pytest.param(*each, marks=pytest.mark.sweep) for each in [("s390x", 22), ("aarch64", 14)]),
    ],
)
def test_filecheck_passes_with_each_pass_and_fails_without(target, llvm, tmp_path):
    history = mirlab.trace(code=SUM, target=target, llvm=llvm, opt=1)["sum"]
    written = []
    for step in [step for step in (*history.ir_steps, *history) if step.changed]:
        try:
            text = history.regression_test(step)
        except MirlabError as error:
            assert re.search("cannot reproduce|changes nothing", str(error))
            continue
        assert filecheck_passes(text, tmp_path, version=llvm), step.name
        assert not filecheck_passes(text, tmp_path, leaving_out, llvm), step.name
        assert "DILocation" not in text
        written.append(step.name)
    assert {"loop-reduce", history[0].name, "phi-node-elimination", "virtregrewriter"} <= set(written)


def test_a_test_of_real_code(tmp_path):
    history = mirlab.trace(stb())["stbi__jpeg_decode_block"]
    for name in ("machine-cse", ("machine-cp", 1), "codegenprepare"):
        text = history.regression_test(name)
        assert filecheck_passes(text, tmp_path)
        assert not filecheck_passes(text, tmp_path, leaving_out)


def test_the_inputs_strings_are_no_directives(tmp_path):
    code = 'void f(int a, int b) { if (a) asm volatile("# CHECK: RUN: [[x]] %{%{ " :: "r"(a * b)); }'
    text = mirlab.trace(code=code, target="x86_64")["f"].regression_test("virtregrewriter")
    assert "# END." in text
    assert filecheck_passes(text, tmp_path)


def test_a_python_passs_test_fails_until_llvm_does_the_same(tmp_path):
    def drop_nsw(function):
        for instruction in function.instructions:
            instruction.flags = [flag for flag in instruction.flags if flag != "nsw"]

    code = NSW.read_text().replace("= global", "= dso_local global")
    history = mirlab.trace(code=code, target="s390x", insert_after={"branch-folder": drop_nsw})["advance"]
    assert history.call(2147483640, 100, 0).result == 0
    text = history.regression_test("drop_nsw")
    assert "-run-pass=branch-folder" in text
    assert not filecheck_passes(text, tmp_path)
    assert filecheck_passes(text.replace("= nsw AR", "= AR"), tmp_path)


def test_no_test_is_written_that_could_not_fail(sample):
    history = next(iter(sample.values()))
    with pytest.raises(MirlabError, match="changes nothing"):
        history.regression_test("opt-phis")


def test_a_pass_whose_mir_llc_cannot_read_is_tested_from_the_ir(tmp_path):
    text = mirlab.trace(NSW, target="s390x")["advance"].regression_test("branch-folder")
    assert re.match(r"; RUN: llc .* -stop-after=branch-folder", text)
    assert filecheck_passes(text, tmp_path)
    assert not filecheck_passes(text, tmp_path, leaving_out)


@pytest.mark.parametrize(
    ("llvm", "command"), [(22, "opt .* -passes=complex-deinterleaving"), (19, "llc .* -stop-before=")]
)
def test_a_pass_that_llc_cannot_stop_after_runs_in_opt_or_up_to_the_next(llvm, command, tmp_path):
    history = mirlab.trace(CASES / "running" / "bisect-ir-pass.ll", llvm=llvm)["twice"]
    text = history.regression_test("complex-deinterleaving")
    assert re.match(f"; RUN: {command}", text)
    assert filecheck_passes(text, tmp_path, version=llvm)

    def disabling(line):
        return line.replace(" -o ", " -enable-complex-deinterleaving=false -o ")

    assert not filecheck_passes(text, tmp_path, disabling, llvm)
