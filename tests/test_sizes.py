"""Sizes in bytes against the object file, and occupancy against the compiler's comments."""

import gzip
import json
import re
from collections import Counter

import pandas as pd
import pytest

import mirlab
from mirlab import tables
from mirlab.capture import machine_code
from mirlab.explain.costs.sizes import line_sizes
from mirlab.toolchain import objects
from mirlab.toolchain.locate import find_llc
from mirlab.view.answers import Answers
from tests import size_oracles as oracles
from tests.workloads import CASES, clang, in_sweep, llc, output_of, stb, tiny_functions

SOURCE = r"""
int g(int);
int f(double *p, int n) {
  switch (n) { case 0: return g(7); case 1: return g(n) * 77777;
    case 2: return *p; case 3: return g(2) + 1; case 4: n = g(9); }
  double s = 1.234567;
  for (int i = 0; i < n; i++) { s = s * p[i] + 3.14159; if (s > 9) g(i); }
  __asm__ volatile("nop\n\tnop");
  return s;
}
"""


def written(command, folder):
    """What the command writes, and the same with its blocks' labels kept."""
    plain, labelled = folder / "plain.o", folder / "labelled.o"
    output_of([*command, "-o", plain])
    keeping = (
        ["-save-temp-labels"] if "-filetype=obj" in command else ["-Wa,-L", "-Xclang", "-msave-temp-labels"]
    )
    output_of([*command, *keeping, "-o", labelled])
    return plain, labelled


def checked(histories, command, folder, *flags):
    plain, labelled = written(command, folder)
    facts = oracles.symbols(plain), oracles.instruction_addresses(plain, *flags), oracles.symbols(labelled)
    counts = sum((oracles.against_object(each, *facts) for each in histories), Counter())
    print(dict(counts))
    assert {agrees for _, agrees in counts} == {True}
    return counts


@pytest.mark.parametrize(
    "target",
    ["x86_64", "thumbv7m-none-eabi", "riscv64", *in_sweep("aarch64", "s390x", "powerpc64le", "mips")],
)
def test_sizes_are_the_object_files(target, tmp_path):
    (path := tmp_path / "f.c").write_text(SOURCE)
    command = [clang(), f"--target={target}", "-O2", "-c", path]
    assert checked([mirlab.trace(command=command)["f"]], command, tmp_path)["instruction", True] > 40


@pytest.mark.sweep
@pytest.mark.parametrize("target", [None, "aarch64", "s390x", "riscv64", "thumbv7a"])
def test_sizes_of_stb_image(target, tmp_path):
    path = stb(target, "-mthumb") if target == "thumbv7a" else stb(target)
    run = mirlab.trace(path, llvm=22)
    checked((run[name] for name in list(run)[::4]), [find_llc(22).path, "-filetype=obj", path], tmp_path)


def test_the_same_instructions_in_fewer_bytes():
    a, b = (
        mirlab.trace(CASES / "code-bytes.c", target="riscv32", clang_args="-Os -march=rv32imc", llc_args=flag)
        for flag in ("", "-misched=ilpmin")
    )
    columns = ["instructions_a", "instructions_b", "bytes_a", "bytes_b"]
    assert tables.changes(a, b)[columns].values.tolist() == [[33, 33, 90, 70]]


def test_a_function_that_differs_only_in_bytes_is_not_the_same():
    code = "define i32 @f(i32 %a) {\n%b = add i32 %a, 1\nret i32 %b\n}"
    a, b = (mirlab.trace(code=code, target="riscv32", llc_args=x) for x in ("", "-mattr=+c"))
    assert tables.changes(a, b)[["same", "bytes_a", "bytes_b"]].values.tolist() == [[False, 8, 4]]


@pytest.mark.parametrize("target", ["x86_64-apple-macos", "x86_64-pc-windows-msvc"])
def test_formats_that_record_no_sizes(target, tmp_path):
    run = mirlab.trace(code="int g(int); int f(int n) { while (g(n)) n++; return n; }", target=target)
    text = output_of(
        [find_llc(22).path.with_name("llvm-size"), "-A", run.save_object(tmp_path / "f.o")]
    ).stdout
    blocks = tables.blocks(run["f"])
    size = int(re.search(r"text\s+(\d+)", text)[1])
    assert run["f"].origin.ask("size") == blocks.bytes.sum() + blocks.padding.sum() == size


def test_only_the_final_code_has_bytes():
    history = mirlab.trace(code=SOURCE, target="x86_64")["f"]
    blocks = tables.blocks(history).set_index("block")
    assert tables.blocks(history[-1]).bytes.tolist() == blocks.bytes.tolist()
    assert tables.blocks(history["machine-cse"]).bytes.isna().all()
    (loop,) = tables.loops(history).itertuples()
    assert loop.bytes == blocks.bytes[loop.blocks].sum() > 0
    answers = Answers(history)
    shown = json.loads(gzip.decompress(answers.answer(["assembly", "f"])))
    assert sum(shown["sizes"]) == shown["bytes"] == blocks.bytes.sum() + shown["padding"]
    last = len(answers._payload("f").states) - 1
    table = json.loads(gzip.decompress(answers.answer(["table", "f", "blocks", last])))
    assert table["cells"][table["columns"].index("bytes")] == blocks.bytes.tolist()


def test_lines_that_assemble_otherwise_have_no_sizes(monkeypatch):
    own = machine_code.assembler
    monkeypatch.setattr(machine_code, "assembler", lambda *given: [*own(*given), "-mrelax-all"])
    history = mirlab.trace(code=SOURCE, target="x86_64")["f"]
    assert history.origin.ask("size") > 0
    assert not line_sizes(history)
    assert tables.blocks(history).bytes.isna().all()


def test_occupancy_is_the_compilers(tmp_path):
    def kernel(lds):
        return (
            f"@l = addrspace(3) global [{lds} x i32] poison\n"
            "define amdgpu_kernel void @k(i32 %a) {\nstore volatile i32 %a, ptr addrspace(3) @l\nret void\n}"
        )

    flags = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx90a"]
    runs = [mirlab.trace(code=kernel(n), target="amdgcn-amd-amdhsa", cpu="gfx90a") for n in (4, 16000)]
    row = tables.changes(*runs).iloc[0]
    for side, lds in (("a", 4), ("b", 16000)):
        said = llc(*flags, stdin=kernel(lds)).stdout
        words = {"occupancy": "Occupancy", "vgprs": "NumVgprs", "agprs": "NumAgprs", "sgprs": "TotalNumSgprs"}
        for column, word in words.items():
            assert row[f"{column}_{side}"] == int(re.search(rf"; {word}: (\d+)", said)[1])
    assert (row.occupancy_a > row.occupancy_b, row.bytes_a == row.bytes_b, row.same) == (True, True, False)


@pytest.mark.sweep
def test_sizes_of_a_kernel(tmp_path):
    flags = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-O2", "-c"]
    command = [clang(), *flags, CASES / "kernel.cl"]
    checked([mirlab.trace(command=command)["blur"]], command, tmp_path)


def test_sizes_follow_a_python_pass():
    code = "int f(int a, int b) { return a * b; } int g(int a) { return a; }"

    def drop_multiply(function):
        for each in function.instructions:
            if each.opcode.startswith("IMUL"):
                each.erase()

    def only_for_f(function):
        assert function.name == "f"

    sizes = [
        tables.blocks(mirlab.trace(code=code, target="x86_64", insert_after=passes)["f"]).bytes.tolist()
        for passes in ({}, {"postrapseudos": drop_multiply}, {"postrapseudos": only_for_f})
    ]
    assert sizes == [[6], [3], [pd.NA]]


def test_a_module_is_assembled_once(monkeypatch):
    read, calls = objects.read, []
    monkeypatch.setattr(objects, "read", lambda data: calls.append(data) or read(data))
    blocks = tables.blocks(mirlab.trace(code=tiny_functions(10), target="x86_64"))
    assert (blocks.bytes.notna().all(), len(calls)) == (True, 2)
