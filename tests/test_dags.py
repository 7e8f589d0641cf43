"""`History.dags`, `parse_dags`, their pictures and `tables.combines`. LLVM's own text is the oracle."""

import html
import re
import textwrap
from functools import cache
from xml.etree import ElementTree

import pytest
from IPython.core.interactiveshell import InteractiveShell

import mirlab
from mirlab import MirlabError, MirlabWarning, NotFoundError, ParseError, parse_dags, tables
from mirlab.explain.combines import combines
from tests.dag_oracles import against_line_numbers, check, check_text
from tests.workloads import CASES, in_sweep, llc

MIXED = CASES / "dags" / "mixed.ll"
LARGE = "; This line only makes the input large.\n" * 2000
OPTIONS = {
    "x86": {"target": "x86_64"},
    "amdgpu": {"target": "amdgcn-amd-amdhsa", "cpu": "gfx942"},
    "global-isel": {"target": "aarch64", "global_isel": True},
    "fast-isel": {"target": "x86_64", "opt": 0},
    "riscv-20": {"target": "riscv64", "llvm": 20},
    "aarch64": {"target": "aarch64"},
    "s390x": {"target": "s390x"},
    "global-isel-20": {"target": "aarch64", "global_isel": True, "llvm": 20},
    "global-isel-gpu": {"target": "amdgcn-amd-amdhsa", "cpu": "gfx942", "global_isel": True},
}
DUMP = """\
Optimized legalized selection DAG: %bb.3 'f:loop'
SelectionDAG has 11 nodes:
  t0: ch,glue = EntryToken
      t2: i64,ch = CopyFromReg t0, Register:i64 %0
    t4: i32,ch = load<(load (s16) from %ir.p), zext from i16> t0, t2, undef:i64, a.c:3:9
  t6: i32 = add nuw nsw t4, Constant:i32<-1>, a.c:4:1 @[ b.c:9:2 ]
  t8: ch,glue = CopyToReg t4:1, Register:i32 $eax, t6
  t9: ch = X86ISD::RET_GLUE t8, TargetConstant:i32<0>, t8:1
"""
OLD = """\
Legalized selection DAG: BB#0 'f:entry'
SelectionDAG has 5 nodes:
  0x7f10: ch = EntryToken [ORD=1] [ID=0]

      0x7f10: <multiple use>
      0x7f20: i32 = FrameIndex<0> [ID=2]

    0x7f30: i32,ch = load 0x7f10, 0x7f20<LD4[%a]> [ORD=2] [ID=3]

    0x7f40: ch = setlt [ID=1]

  0x7f50: i32 = setcc 0x7f30, 0x7f30, 0x7f40 [ORD=3] [ID=4] dbg:a.c:1:2
"""


@cache
def traced(name):
    return mirlab.trace(MIXED, **{"llvm": 22} | OPTIONS[name])


def kinds(node):
    return [operand.kind for operand in node.operands]


def words_in(picture):
    return " ".join(" ".join(ElementTree.fromstring(picture.svg).itertext()).split())


@pytest.mark.parametrize(
    "name",
    [*list(OPTIONS)[:4], pytest.param("riscv-20", marks=pytest.mark.slow), *in_sweep(*list(OPTIONS)[5:])],
)
def test_every_node_is_read_and_every_rewrite_has_a_row(name):
    counts, wrong = check(traced(name)["mixed"])
    assert wrong == []
    assert counts["reports"] > 50


def test_a_division_becomes_a_multiplication():
    history = traced("x86")["by_seven"]
    dags = history.dags
    assert [dag.stage for dag in dags] == [
        "initial", "optimized lowered", "type-legalized", "legalized", "optimized legalized", "selected",
    ]  # fmt: skip
    assert [(old.opcode, new.opcode) for old, new in dags[1].diff.replaced] == [("udiv", "srl")]
    assert "mul" in [node.opcode for node in dags[1].diff.added]
    assert [new.opcode for _, new in dags[1].diff.modified] == ["CopyToReg"]
    assert not dags[0].diff and not dags[2].diff
    assert ("mul", "IMUL64rri32") in [
        (old.opcode, new.opcode) for old, new in dags.at("selected").diff.replaced
    ]
    first = tables.combines(history).iloc[0]
    assert (first.block, first.stage, first.kind, first.evidence) == (
        0,
        "optimized lowered",
        "combine",
        "observed",
    )
    assert "= udiv" in first.before and "= srl" in first.after and "umul_lohi" in first.created
    with pytest.raises(NotFoundError, match="selected"):
        dags.at("select")


def test_a_diff_accounts_for_every_node():
    for dag in (dag for dag in traced("amdgpu")["mixed"].dags if dag.previous):
        diff = dag.diff
        before, after = ({node.name for node in each if not node.is_leaf} for each in (dag.previous, dag))
        assert before - after <= {node.name for node in diff.removed} | {old.name for old, _ in diff.replaced}
        assert after - before <= {node.name for node in diff.added} | {new.name for _, new in diff.replaced}
        assert not {node.name for node in diff.removed} & after


def test_visits_that_changed_nothing_have_no_row():
    rows = tables.combines(traced("x86")["mixed"])
    assert not rows.before.str.contains("= EntryToken|= CopyFromReg").any()
    assert not rows.before.eq(rows.after).any()
    [wide] = rows[rows.before.str.contains("i128 = add")].itertuples()
    assert (wide.stage, wide.action, wide.evidence) == ("type-legalized", "expand integer result", "inferred")
    assert "uaddo_carry" in wide.after


def test_the_trail_of_a_division():
    history = traced("x86")["by_seven"]
    rows = tables.trail(history).query("ir == '%q = udiv i32 %x, 7'")
    assert list(rows.query("stage == 'initial'").node) == ["t4: i32 = udiv t2, Constant:i32<7>"]
    made = rows.dropna(subset="instruction").sort_values("position")
    opcodes = [history[0].after.instructions[position].opcode for position in made.position]
    assert opcodes == [
        "MOV32rr",
        "SUBREG_TO_REG",
        "IMUL64rri32",
        "SHR64ri",
        "COPY",
        "SUB32rr",
        "SHR32ri",
        "ADD32rr",
        "SHR32ri",
    ]
    assert list(made.evidence[made.node.str.contains("SHR32ri")]) == ["inferred", "inferred"]
    with pytest.warns(MirlabWarning, match="FastISel"):
        assert tables.trail(traced("fast-isel")["mixed"]).empty


@pytest.mark.sweep
@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
def test_the_trail_agrees_with_line_numbers(target):
    counts = against_line_numbers(mirlab.trace(CASES / "loops.c", target=target, llvm=22)["busy"])
    assert counts["same_ir"] > 10 * counts["other_ir"]


def test_global_isel():
    history = traced("global-isel")["mixed"]
    rows = tables.combines(history)
    assert history.dags == []
    for stage, action, before, after in [
        ("aarch64-prelegalizer-combiner", "combine", "G_AND", "G_ZEXTLOAD"),
        ("legalizer", "narrow scalar", "(s128) = G_ADD", "G_UADDE"),
        ("instruction-select", "select", "G_FMUL", "FMULSrr"),
    ]:
        own = rows[
            (rows.stage == stage) & (rows.action == action) & rows.before.str.contains(before, regex=False)
        ]
        assert after in own.after.iloc[0]
    assert own.block.iloc[0] == next(b.number for b in history[0].after.blocks if b.ir_block == "count")


def test_fast_isel_says_where_it_gave_up():
    rows = tables.combines(traced("fast-isel")["mixed"]).query("stage == 'fast-isel'")
    assert list(rows.action) == ["didn't lower all arguments", "missed terminator", "missed"]
    assert (rows.block.iloc[2], rows.before.iloc[2]) == (2, "%i = fptoui float %g to i32")


@pytest.mark.parametrize(
    ("body", "opcode"),
    [
        ("%r = call i32 @llvm.x86.bmi.pdep.32(i32 %a, i32 %a)", "X86ISD::PDEP"),
        ("%r = call i32 @llvm.x86.sse42.crc32.32.32(i32 %a, i32 %a)", "llvm.x86.sse42.crc32.32.32"),
    ],
)
def test_the_stages_up_to_a_failure(body, opcode):
    code = f"define i32 @f(i32 %a) {{\n{body}\nret i32 %r\n}}"
    history = mirlab.trace(code=code, target="x86_64", llvm=22)["f"]
    *_, last, tree = history.dags
    assert (last.stage, tree.stage) == ("optimized legalized", "cannot select")
    assert last.unselected.opcode == tree.unselected.opcode == opcode
    assert "cannot select" in words_in(mirlab.draw_dag(last))
    assert tables.combines(history).action.iloc[-1] == "cannot select"
    if "ISD" in opcode:
        [pasted] = parse_dags(llc("-mtriple=x86_64", stdin=code).stderr)
        assert (pasted.function, pasted.unselected.opcode) == ("f", opcode)
        assert kinds(pasted.unselected) == ["value", "value"]


def test_a_large_function_that_cannot_be_selected():
    call = "%r = call i32 @llvm.x86.bmi.pdep.32(i32 %a, i32 %a)"
    code = f"define i32 @f(i32 %a) {{\n{LARGE}{call}\nret i32 %r\n}}"
    assert mirlab.trace(code=code, target="x86_64", llvm=22)["f"].dags[-1].stage == "cannot select"


def test_the_gpu_selectors_channels_give_all_that_debug_does():
    declarations, _, mixed = MIXED.read_text().split("\n\n")
    histories = [
        mirlab.trace(code=f"{declarations}\n{padding}{mixed}", llvm=22, **OPTIONS["amdgpu"])["mixed"]
        for padding in ("", LARGE)
    ]
    small, large = (re.sub(r"0x\w+", "", history["amdgpu-isel"].debug) for history in histories)
    assert "Combining" in small and large == small


def test_inline_assembly_of_several_lines():
    assembly = r"nop # it's t3, (\0A\0A\09nop"
    code = f'define void @f() {{\ncall void asm sideeffect "{assembly}", ""()\nret void\n}}'
    history = mirlab.trace(code=code, target="x86_64", llvm=22)["f"]
    assert check(history)[1] == []
    for dags in (history.dags, parse_dags(history[0].debug)):
        [node] = (node for node in dags.at("selected") if node.opcode == "inlineasm")
        assert "'nop # it's t3, (⏎⏎" in node.operands[1].text


def test_names_that_look_like_punctuation():
    history = mirlab.trace(CASES / "dags" / "names.ll", target="x86_64", llvm=22)["it's: f"]
    assert check(history)[1] == []
    for dags in (history.dags, parse_dags(history[0].debug)):
        assert {dag.function for dag in dags} == {"it's: f"}
        assert {dag.ir_block for dag in dags} == {"first>, t2", "it's (0x1f> \"", "a:b = c"}


@pytest.mark.parametrize("file", ["it's.c", "a (b.c", "a, b> c.c", "x = y/a.c", "C:\\Bob's\\a.c"])
@pytest.mark.parametrize("operands", ["", " t0, Constant:i32<1>"])
def test_odd_file_names(file, operands):
    location = f"{file}:1:2 @[ {file}:3:4 ]"
    [dag] = parse_dags(f"t0: ch = EntryToken\nt1: i32 = op{operands}, {location}")
    assert (dag["t1"].location, len(dag["t1"].operands)) == (location, 2 if operands else 0)


def test_a_damaged_operand_is_not_taken_for_a_file_name():
    with pytest.raises(ParseError):
        parse_dags("t1: i32 = add t0, Constant:i32<1, a.c:1:2")


def test_a_store_that_the_target_lowers_is_custom():
    code = "define void @f(ptr %p, <2 x i32> %v) {\nstore <2 x i32> %v, ptr %p, align 4\nret void\n}"
    history = mirlab.trace(
        code=code.replace("ptr", "ptr addrspace(5)"), llvm=22, **OPTIONS["amdgpu"] | {"cpu": "gfx900"}
    )["f"]
    rows = tables.combines(history).query("kind == 'legalize' and before.str.contains('= store')")
    assert set(rows.action) == {"custom"}


def test_the_oracle_notices_a_lost_row_and_an_unknown_line():
    history = traced("x86")["by_seven"]
    text, rows = history[0].debug, list(combines(history))
    for lost in rows:
        if lost.evidence == "observed":
            assert check_text(text, history.dags, [row for row in rows if row is not lost])[1]
    assert check_text(f"{text}\nFolded: t1: i32 = add t2, t3", history.dags, rows)[1]


@pytest.mark.sweep
@pytest.mark.parametrize("target", ["x86_64", "aarch64", "s390x", "riscv64"])
def test_unusual_code(target):
    run = mirlab.trace(CASES / "dags" / "varied.cpp", target=f"{target}-linux-gnu", llvm=22)
    checked = [check(run[name]) for name in run]
    assert [mistake for _, wrong in checked for mistake in wrong] == []
    assert all(counts["reports"] for counts, _ in checked)


def test_a_whole_log_pastes_as_it_traces():
    history = traced("x86")["mixed"]
    pasted = parse_dags(history[0].debug)
    assert [(d.title, d.nodes, d.diff) for d in pasted] == [(d.title, d.nodes, d.diff) for d in history.dags]


def test_a_node_and_its_operands():
    [dag] = parse_dags(DUMP)
    assert (dag.function, dag.block, dag.ir_block, dag.stage) == ("f", 3, "loop", "optimized legalized")
    add = dag["t6"]
    assert (add.opcode, add.types, add.details, add.location) == (
        "add",
        ("i32",),
        " nuw nsw",
        "a.c:4:1 @[ b.c:9:2 ]",
    )
    assert list(map(str, add.operands)) == ["t4", "Constant:i32<-1>"]
    assert kinds(dag["t8"]) == ["chain", "leaf", "value"]
    assert kinds(dag["t9"]) == ["chain", "leaf", "glue"]


@pytest.mark.parametrize(
    "operand",
    [
        "BasicBlock:ch<a, b>c 0x55d0>",
        'TargetGlobalAddress:i64<ptr @"t1, <x"> + 12345678 [TF=2]',
        "TargetExternalSymbol:i64'a, t2'",
        "ConstantPool:i64<<2 x i32> <i32 1, i32 2>> 0",
        "MOV32r0:i32,i32",
        "ValueType:ch:i7",
        "AMDGPUISD::DUMMY:i32 # D:1",
    ],
)
@pytest.mark.parametrize("opcode", ["addrspacecast[0 -> 1] # D:1", "<<Unknown Target Node #9>>"])
def test_odd_operands(opcode, operand):
    [dag] = parse_dags(f"t0: ch = EntryToken\nt1: ch = {opcode} {operand}, t0, {operand}")
    assert list(map(str, dag["t1"].operands)) == [operand, "t0", operand]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: textwrap.indent(text, "> > "),
        lambda text: textwrap.indent(text, "2024-05-01T10:00:00.123Z "),
        lambda text: f"It looks like this:\n```llvm\n{text}```\nAny idea why?\n",
        lambda text: html.escape(text),
        lambda text: text.replace("\n", "\r\n").replace(" ", "\xa0"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: "\n".join(textwrap.fill(line, 52, break_on_hyphens=False) for line in text.split("\n")),
    ],
)
@pytest.mark.parametrize("text", [DUMP, DUMP.split("\n", 2)[2]], ids=["whole", "bare"])
def test_damaged_pastes(text, damage):
    [dag], [original] = parse_dags(damage(text)), parse_dags(text)
    assert (dag.title, dag.nodes) == (original.title, original.nodes)


def test_nodes_named_by_address():
    [dag] = parse_dags(OLD)
    assert [node.opcode for node in dag] == ["EntryToken", "FrameIndex", "load", "setlt", "setcc"]
    assert (kinds(dag["0x7f30"]), kinds(dag["0x7f50"])) == (["chain", "leaf"], ["value", "value", "leaf"])
    assert dag["0x7f30"].details.startswith("<LD4[%a]>")
    drawn = mirlab.draw_dag(dag).dot
    assert "FrameIndex:i32&lt;0&gt;" in drawn and "<b>FrameIndex" not in drawn


def test_two_bare_dags():
    bare = DUMP.split("\n", 2)[2]
    for between in ("\n", "\nand afterwards:\n"):
        assert [len(dag.nodes) for dag in parse_dags(bare + between + bare)] == [6, 6]


@pytest.mark.parametrize(
    "line", ["...", "t7: i32 = load<(load", "t7: i32 = add t1, what", "t4: i8 = undef", "+ t7: i8 = undef"]
)
def test_no_line_is_dropped_in_silence(line):
    with pytest.warns(MirlabWarning, match="line 7: "):
        [dag] = parse_dags(DUMP.replace("  t8: ", f"{line}\n  t8: "))
    assert (dag.unread, len(dag.nodes)) == ([line], 6)


def test_text_around_a_dag():
    assert len(parse_dags(f"{DUMP}\n# Machine code for function f: IsSSA\n\n%0:gr32 = COPY $edi")) == 1
    with pytest.warns(MirlabWarning, match="line 1: ; t1"):
        parse_dags(f"; t1: i8 = undef\n{DUMP}")


def test_bad_pastes():
    with pytest.warns(MirlabWarning, match="lacks t1"):
        assert parse_dags("t3: i32 = add t1, Constant:i32<1>")[0].missing == ["t1"]
    with pytest.raises(ParseError, match="expected a node"):
        parse_dags("t3: i32 = add <")
    for text in ("", "%0:gr32 = COPY $edi", b"t0: ch = EntryToken"):
        with pytest.raises(MirlabError, match=r"no SelectionDAG|takes text"):
            parse_dags(text)


def test_the_picture(tmp_path):
    [dag] = parse_dags(DUMP.replace("%ir.p", r'%ir."<b>&lt;\N"').replace("'f:", "'<i>&:"))
    picture = mirlab.draw_dag(dag)
    edges = {line.split(" [")[0].strip(): line for line in picture.dot.split("\n") if "->" in line}
    assert "solid" in edges["t4:o0:s -> t6:i0:n"]
    assert "dashed" in edges["t4:o1:s -> t8:i0:n"]
    assert "penwidth" in edges["t8:o1:s -> t9:i2:n"]
    assert all(text in words_in(picture) for text in ("i32 -1", r'"<b>&lt;\N"', "<i>&, bb.3.loop"))
    picture.save(tmp_path / "dag.png")
    assert (tmp_path / "dag.png").read_bytes().startswith(b"\x89PNG")


def test_a_huge_dag_is_drawn_in_part():
    [dag] = parse_dags(
        "\n".join(["t0: ch = EntryToken", *(f"t{n + 1}: ch = store t{n}" for n in range(999))])
    )
    drawn = mirlab.draw_dag(dag, around="t500").dot
    assert "60 of 1,000 nodes" in drawn and "t510: " in drawn and "t600: " not in drawn


def test_notebook_displays():
    shell = InteractiveShell.instance()
    mirlab.load_ipython_extension(shell)
    dags = traced("x86")["by_seven"].dags
    for item, expected in [
        (dags, "optimized lowered"),
        (dags[1], "replaces t4: udiv"),
        (dags[1].diff, "1 replaced"),
    ]:
        assert expected in shell.display_formatter.format(item)[0]["text/html"]
