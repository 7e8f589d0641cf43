"""Diagrams, static displays, magics and the widget's Python side."""

import base64
import gzip
import json
import re
import subprocess
from html import unescape
from xml.etree import ElementTree

import pytest
from IPython.core.interactiveshell import InteractiveShell

import mirlab
from mirlab import MirlabError
from mirlab.toolchain.locate import find_dot
from mirlab.view import listings
from tests.workloads import CASES

NAME = "<script>alert(1)</script>\"'{}|\\N"
ASM = "# </td><img src=x onerror=alert(2)> {}"
HOSTILE = f'''define void @"{NAME.replace(chr(92), chr(92) + "5C").replace('"', chr(92) + "22")}"() {{
"<b>\\22x\\5CG":
  call void asm sideeffect "{ASM}", ""()
  ret void
}}'''


def text_of(svg):
    return "".join(ElementTree.fromstring(svg).itertext()).replace("\xa0", " ")


@pytest.fixture(scope="module")
def shell():
    shell = InteractiveShell.instance()
    mirlab.load_ipython_extension(shell)
    shell.display_formatter.active_types = shell.display_formatter.format_types
    yield shell
    InteractiveShell.clear_instance()


def test_cfg_shows_instructions_edges_and_changes(sample, tmp_path):
    step = sample["sum"]["phi-node-elimination"]
    diagram = mirlab.cfg(step)
    assert all(block.label in text_of(diagram.svg) for block in step.after.blocks)
    assert text_of(diagram.svg).count("+ %") == len(step.diff.added)
    assert diagram.dot.count(" -> ") == sum(len(block.successors) for block in step.after.blocks)
    assert diagram.dot.count("style=dashed") == diagram.svg.count("stroke-dasharray") == 1
    for name, start in [("g.svg", b"<svg"), ("g.png", b"\x89PNG"), ("g.pdf", b"%PDF"), ("g.dot", b"digraph")]:
        diagram.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("before", "after", "marked"),
    [
        ("$eax = ADD32rr $eax, $ecx", "$eax = ADD32rr $eax, killed $edx", ["$ecx", "killed ", "$edx"]),
        ("$eax = ADD32rr $eax, $ecx", "$eax = ADD32rr $ecx, $eax", ["$eax", "$ecx", "$ecx", "$eax"]),
        ("RET 0, $eax", "RET 0, $edx, $eax", ["$edx"]),
    ],
)
def test_only_the_tokens_that_differ_are_marked(before, after, marked):
    def rewrite(function):
        function.instructions[0].replace(after)

    step = mirlab.edit.run_pass(mirlab.parse_mir(f"bb.0:\n {before}")["f"], rewrite)
    assert re.findall(r"<mark.*?>(.*?)</mark>", listings.step(step)) == marked


def test_a_huge_function_is_drawn_as_a_neighbourhood():
    function = mirlab.parse_mir("".join(f"bb.{n}:\n  NOP\n" for n in range(3000)))["f"]
    text = text_of(mirlab.cfg(function, around=2000).svg)
    assert "120 of 3,000 blocks" in text
    assert "bb.2000" in text


def test_users_text_stays_text(shell):
    history = mirlab.trace(code=HOSTILE, target="s390x")[NAME]
    diagram = mirlab.cfg(history[0])
    drawn = subprocess.run(
        [find_dot(), "-Tsvg"], input=diagram.dot, capture_output=True, text=True, check=True
    ).stdout
    assert NAME in text_of(diagram.svg)
    for svg in (diagram.svg, drawn):
        assert ASM in text_of(svg)
        assert '<b>"x\\G' in text_of(svg)
    html = shell.display_formatter.format(history[0].after)[0]["text/html"]
    assert "<script" not in html
    assert "<img" not in html
    assert NAME in unescape(html)


def test_every_object_has_a_display_and_a_short_repr(shell, png):
    step, module = png["machine-cse"], mirlab.parse_mir("bb.0:\n RET")
    failure = mirlab.Failure("f", "greedy", "long " * 999)
    block = step.after.blocks[0]
    for each in (
        step,
        step.diff,
        step.after,
        block,
        block.instructions[0],
        module,
        failure,
        mirlab.cfg(module),
    ):
        shown = shell.display_formatter.format(each)[0]
        assert len(shown["text/plain"]) < 140
        assert 0 < len(shown["text/html"]) < 1_000_000


def test_magics(shell):
    shell.run_cell_magic("mirlab", "run --target s390x cpu=z13 -O1", "int f(int x) { return x + 1; }")
    assert "-O1" in shell.user_ns["run"]["f"].command
    assert "z13" in shell.user_ns["run"]["f"].command
    shell.run_cell_magic("mir", "module", "bb.0:\n  $eax = MOV32ri 1")
    assert str(shell.user_ns["module"]["f"].instructions[0]) == "$eax = MOV32ri 1"
    with pytest.raises(MirlabError, match="--target"):
        shell.run_cell_magic("mirlab", "--targt s390x", "int x;")


def test_magics_take_commands_files_and_run_lines(shell):
    shell.run_cell_magic("mirlab", "run -- clang-22 -O0 -DN='1 + 6'", "int f(void) { return N; }")
    assert "regallocfast" in shell.user_ns["run"]["f"] and "7" in shell.user_ns["run"]["f"].assembly
    assert "sum" in shell.run_line_magic("mirlab", f"cwd={CASES} -- clang-22 -O3 -c sample.c")
    test = CASES / "builds/run-lines.ll"
    assert shell.run_line_magic("mirlab", f"{test} run_line=2")["least"].target == "aarch64"
    assert "riscv" not in shell.run_cell_magic("mirlab", "run_line=False", test.read_text())["least"].target


def test_the_explorer_says_which_run_line():
    explorer = mirlab.explore(mirlab.trace(CASES / "builds/run-lines.ll", run_line=2))
    said = json.loads(gzip.decompress(base64.b64decode(explorer._held['["history","least"]'])))["compile"]
    assert "RUN line 2 of 2: llc -mtriple=aarch64 -O0 -global-isel" in said


def test_python_sets_the_explorer(sample):
    explorer = mirlab.explore(sample)
    explorer.function = "dispatch"
    explorer.step = ("machine-cp", 2)
    assert explorer.step == sample["dispatch"]["machine-cp", 2].index
    explorer.selection = explorer.history[explorer.step].after.instructions[3]
    assert explorer.selection == 3
    for name, value in [("function", "nope"), ("step", "nope"), ("pane", "nope"), ("selection", 10**6)]:
        with pytest.raises(MirlabError):
            setattr(explorer, name, value)
    assert "virtregrewriter" in explorer._repr_mimebundle_()[0]["text/html"]
