"""Fragments: bare opcodes, long lines, gaps, FileCheck lines, patches, and their diffs."""

import difflib
import random
import re
import textwrap

import pytest

import mirlab
from mirlab import MirlabError, MirlabWarning, ParseError
from mirlab.mir import fact_files
from tests.test_pastes import PASTES, READERS, WHOLE, only


def read(text, target=None):
    return only(mirlab.parse_mir(text, target=target))


def opcodes(text, target=None):
    return [i.opcode for i in read(text, target).instructions]


def opcodes_without_operands(facts):
    return [name for name, shape in facts["opcodes"].items() if not facts["shapes"][shape]["ties"]]


@pytest.mark.parametrize("target", fact_files.targets())
def test_every_bare_opcode_of_a_target_is_read(target):
    names = fact_files.load(target, opcodes_without_operands)
    for indent in ("", "  "):
        text = "\n".join(["bb.0:", *(indent + line for line in ["%0:_(s32) = G_IMPLICIT_DEF", *names])])
        assert opcodes(text, target)[1:] == names


@pytest.mark.parametrize("target", ["s390x", None])
@pytest.mark.parametrize("indent", ["", "  "])
def test_a_word_is_an_opcode_only_if_a_target_has_it(target, indent):
    start = f"bb.0:\n{indent}%0:gr32bit = LHI 1\n{indent}"
    assert opcodes(f"{start}Trap\n", target) == ["LHI", "Trap"]
    for note in ("TODO", "FIXME %0", "Note"):
        with pytest.warns(MirlabWarning, match=r":3: \w+ is not an opcode"):
            assert opcodes(f"{start}{note}\n{indent}Trap\n", target) == ["LHI", "Trap"]


def test_a_word_that_no_target_has():
    text = "bb.0:\n  %0:gr32bit = LHI 1\n  FROBNICATE\n"
    with pytest.warns(MirlabWarning, match="FROBNICATE is not an opcode of s390x"):
        assert opcodes(text, "s390x") == ["LHI"]
    with pytest.warns(MirlabWarning, match="read as an opcode .pass target="):
        assert opcodes(text) == ["LHI", "FROBNICATE"]
    assert opcodes("bb.0:\n  $eax = COPY $edi\n  RETQ\n", "x86_64") == ["COPY", "RETQ"]
    assert opcodes("%0:gr32bit = LHI 1\nTrap   this is wrong\n", "s390x") == ["LHI", "Trap"]


@pytest.mark.filterwarnings("ignore:.*Thanks:mirlab.MirlabWarning")
@pytest.mark.parametrize("target", ["x86_64", None])
@pytest.mark.parametrize("following", ["RET 0", "NOOP", "TRAP", "JMP_1 %bb.0", "Thanks", "Is this right?"])
def test_text_that_reads_is_not_joined_at_any_width(target, following):
    for width in range(40, 141):
        long = "$rax = MOV64ri @".ljust(width, "g")
        expected = [long, following] if following[:3].isupper() else [long]
        assert list(map(str, read(f"bb.0:\n{long}\n{following}\n", target).instructions)) == expected


@pytest.mark.parametrize("width", [72, 80, 91, 100, 111])
def test_lines_that_a_terminal_broke_are_joined(width):
    lines = [
        f"  %{n}:gr32 = ADD32rm %{10**n}, $rdi, 1, $noreg, {7**n}, $noreg, implicit-def dead $eflags, implicit $ssp"
        " :: (load (s32) from %ir.p)"
        for n in range(8)
    ]
    broken = [line[at : at + width] for line in lines for at in range(0, len(line), width)]
    assert list(map(str, read("\n".join(broken)).instructions)) == [line.strip() for line in lines]


def test_a_break_that_may_be_inside_a_word_is_named():
    with pytest.warns(MirlabWarning, match=":1: .* a word may have been cut"):
        read("$eax = MOV32rm $rdi, 1, $noreg, 0, $noreg :: (load (s32) from %ir.poi\nnter)")


def test_any_fragment_equals_itself():
    branch = "bb.1:\n  successors: %bb.2, %bb.3\n  JCC_1 %bb.3, 4, implicit $eflags\n"
    table = "Jump Tables:\n%jump-table.0: %bb.7 %bb.8\nbb.1:\n; predecessors: %bb.0\n  JMP_1 %bb.9\n"
    bundle = (
        "bb.0:\n  BUNDLE implicit $r0 {\n    $r1 = A2_tfr $r0\n    J2_jump %bb.4\n  }\n  $r2 = A2_tfr $r1"
    )
    rng, texts = random.Random(0), [branch, table]
    for whole in (WHOLE, (PASTES / "before-only.txt").read_text(), str(read(WHOLE)), bundle):
        lines = whole.split("\n")
        for _ in range(40):
            start, end = sorted(rng.sample(range(len(lines) + 1), 2))
            texts.append(
                "\n".join("..." if " = " in n and rng.random() < 0.1 else n for n in lines[start:end])
            )
    fragments = [text for text in texts if re.search(r" = |JCC|JMP", text)]
    assert len(fragments) > 100
    assert [text for text in fragments if mirlab.diff(text, text)] == []


def test_a_branch_to_a_block_that_is_not_shown():
    old = "bb.1:\n  successors: %bb.2, %bb.3\n  JCC_1 %bb.3, 4, implicit $eflags\n"
    assert (
        mirlab.diff(old, old.replace("bb.3", "bb.4")).summary == "1 modified, successors changed in 1 block"
    )
    assert mirlab.diff(old, old.replace(", 4,", ", 5,")).summary == "1 modified"


@pytest.mark.parametrize(
    ("text", "successors"),
    [
        ("bb.0:\n  $eax = COPY $edi\nbb.5:\n  RET 0", (5,)),
        ("bb.0:\n  $eax = COPY $edi\n...\nbb.1:\n  RET 0", ()),
        ("$eax = COPY $edi\n[...]\nbb.1:\n  RET 0", ()),
        ("bb.0:\n  JCC_1 %bb.9, 4, implicit $eflags\n  ...\nbb.5:\n  RET 0", (9,)),
        ("bb.0:\n  ...\n  $eax = COPY $edi\nbb.5:\n  RET 0", ()),
        ("bb.0:\n  ...\n  $eax = COPY $edi\nbb.1:\n  RET 0", (1,)),
        ("```\nbb.0:\n  $eax = COPY $edi\n```\nand later\n```\nbb.7:\n  RET 0\n```", ()),
        ("; CHECK: $eax = COPY $edi\n...\n; CHECK: bb.4:\n; CHECK-NEXT: RET 0", ()),
        ("name: f\nbody: |\n  bb.0:\n    $eax = COPY $edi\n    ...\n  bb.1:\n    RET 0", ()),
    ],
)
def test_a_gap_is_no_edge(text, successors):
    assert read(text).blocks[0].successors == successors


@pytest.mark.parametrize(
    "label", ["bb.0:", "bb.3.loop:", "bb.1:\n  successors: %bb.2, %bb.1\n  liveins: $edi"]
)
@pytest.mark.parametrize("rest", ["", "  JCC_1 %bb.1, 4, implicit $eflags\n", "bb.2:\n  RET 0\n"])
def test_a_label_on_one_side(label, rest):
    old, new = (f"  $eax = MOV32ri {n}\n{rest}" for n in (1, 2))
    assert mirlab.diff(f"{label}\n{old}", new).summary == "1 modified"
    assert mirlab.diff(old, f"{label}\n{new}").summary == "1 modified"


def test_a_block_name_on_one_side():
    assert mirlab.diff("bb.0.entry:\n  $eax = MOV32ri 1", "bb.0:\n  $eax = MOV32ri 2").summary == "1 modified"


OLD, NEW = (f"%0:gr32 = MOV32ri {n}\n$eax = COPY %0" for n in (1, 2))


@pytest.mark.parametrize(
    "text",
    [
        f"Before:\n{OLD}\n\nAfter:\n{NEW}",
        f"BEFORE\n{OLD}\nAFTER\n{NEW}",
        f"; before\nbb.0:\n{OLD}\n; after\nbb.0:\n{NEW}",
        f"**After my patch**\n```\n{NEW}\n```\n**Before it**\n```\n{OLD}\n```",
        f"The pass turns\n```\n{OLD}\n```\ninto\n```\n{NEW}\n```",
        f"bb.0:\n{OLD}\nand with the flag I get this:\nbb.0:\n{NEW}",
        f"bb.0:\n{OLD}\n\nbb.0:\n{NEW}",
        f"Without the patch:\n{OLD}\nWith it:\n{NEW}",
        f"{textwrap.indent(OLD, '; CHECK: ')}\nbecomes\n{textwrap.indent(NEW, '; CHECK: ')}",
        f"{OLD}\n=>\n{NEW}",
        f"{OLD}\nbecomes\n{NEW}",
        "-  %0:gr32 = MOV32ri 1\n+  %0:gr32 = MOV32ri 2\n   $eax = COPY %0",
        str(mirlab.diff(OLD, NEW)),
    ],
)
def test_one_text_with_a_before_and_an_after(text):
    both = mirlab.parse_mir(text)
    assert {name: "\n".join(map(str, f.instructions)) for name, f in both.items()} == {
        "before": OLD,
        "after": NEW,
    }
    change = mirlab.diff(text)
    assert (change.summary, str(change.modified[0].after)) == ("1 modified", "%0:gr32 = MOV32ri 2")
    assert only(mirlab.parse_log(text))[-1].summary == "1 modified"


def test_whole_dumps_and_documents_under_headings():
    before = (PASTES / "before-only.txt").read_text()
    assert mirlab.diff(f"Before:\n{before}\nAfter:\n{WHOLE}").summary == mirlab.diff(before, WHOLE).summary
    assert mirlab.diff(before + WHOLE).summary == mirlab.diff(before, WHOLE).summary
    old, new = (read(f"bb.0:\n{each}").to_mir() for each in (OLD, NEW))
    assert mirlab.diff(f"Before:\n{old}\nAfter:\n{new}").summary == "1 modified"


def test_remarks_do_not_cut_one_fragment_in_two():
    assert len(read(f"; before the call\n{OLD}\n; after the call\n$ecx = COPY %0").instructions) == 3
    assert len(read(f"{OLD}\nand after that it goes wrong:\n$ecx = COPY $edx").instructions) == 3
    with pytest.raises(MirlabError, match="needs a before and an after"):
        mirlab.diff(OLD)


CHECKS = """\
    ; CHECK-LABEL: name: sum
    ; CHECK: fixedStack:
    ; CHECK-NEXT:   - { id: 0, type: default, offset: 0, size: 4, alignment: 16,
    ; CHECK-NEXT:       isImmutable: true }
    ; CHECK: bb.0.entry:
    ; CHECK-NEXT:   successors: %bb.1(0x80000000)
    ; CHECK-NEXT:   liveins: $edi
    ; CHECK-NEXT: {{  $}}
    ; CHECK-NEXT:   [[COPY:%[0-9]+]]:gr32 = COPY $edi
    ; CHECK-NEXT:   [[ADD32ri:%[0-9]+]]:gr32 = ADD32ri [[COPY]], 1, implicit-def dead $eflags
    ; CHECK-NEXT: {{  $}}
    ; CHECK-NEXT: bb.1:
    ; CHECK-NEXT:   $al = COPY [[ADD32ri]].sub_8bit
    ; CHECK-NEXT:   INLINEASM &nop, 1 /* sideeffect attdialect */, {{[0-9]+}}
    ; CHECK-NEXT:   NOOP
"""
EXPECTED = [
    "%COPY:gr32 = COPY $edi",
    "%ADD32ri:gr32 = ADD32ri %COPY, 1, implicit-def dead $eflags",
    "$al = COPY %ADD32ri.sub_8bit",
    "INLINEASM &nop, 1, {{[0-9]+}}",
    "NOOP",
]


@pytest.mark.parametrize(
    "text",
    [
        CHECKS,
        CHECKS.replace("CHECK", "GFX10-WAVE32"),
        CHECKS.replace("-NEXT", ""),
        CHECKS.replace("    ; ", "# "),
        CHECKS.replace("    ; ", ""),
        textwrap.indent(CHECKS, "> "),
        textwrap.indent(CHECKS, "+"),
        f"This test changed:\n```\n{CHECKS}```\nIs that right?",
        f"name: sum\nbody: |\n  bb.0:\n    liveins: $edi\n{CHECKS}",
    ],
)
def test_check_lines(text):
    for reader in READERS:
        function = reader(text)
        assert (function.name, list(map(str, function.instructions))) == ("sum", EXPECTED)
        assert (function.blocks[0].live_ins, [each.size for each in function.frame]) == (("$edi",), [4])
    assert mirlab.diff(text, text.replace("]], 1,", "]], 2,")).summary == "1 modified"


def test_check_lines_of_several_prefixes_and_functions():
    text = "    ;\n".join([CHECKS, CHECKS.replace("CHECK", "X86"), CHECKS.replace("sum", "other")])
    assert list(mirlab.parse_mir(text)) == ["sum (CHECK)", "sum (X86)", "other (CHECK)"]


def test_check_lines_beside_instructions_are_comments():
    test = f"name: sum\nbody: |\n{CHECKS}    bb.0:\n      RET 0\n"
    assert opcodes(test) == ["RET"]
    with pytest.warns(MirlabWarning, match="the CHECK lines differ"):
        assert not mirlab.diff(test, test.replace("]], 1,", "]], 2,"))


def test_the_quirks_of_generated_check_lines():
    lines = [
        "[[A:%[0-9]+]]:gr32 = COPY $edi",
        ".1:",
        "[[A:%[0-9]+]]:gr8 = COPY [[A]].sub_8bit",
        "RET 0, [[A]]",
    ]
    function = read("\n".join(f"; CHECK-NEXT: {line}" for line in lines))
    assert str(function.blocks[1]) == "bb.1:\n  %A-2:gr8 = COPY %A.sub_8bit\n  RET 0, %A-2"


def test_what_check_lines_cannot_say():
    with pytest.raises(ParseError, match=r":2:\d+: the FileCheck pattern \{\{\.\*\}\}"):
        read("; CHECK: $eax = COPY $edi\n; CHECK: {{.*}} = COPY $eax")
    with pytest.warns(MirlabWarning, match=":2: CHECK-NOT"):
        assert opcodes("; CHECK: $eax = COPY $edi\n; CHECK-NOT: $ecx = COPY $eax") == ["COPY"]


@pytest.mark.parametrize("first", [0, 3])
@pytest.mark.parametrize("margin", ["", "> ", "    "])
def test_a_patch_of_check_lines(first, margin):
    old = f"{CHECKS}    %0:gr32 = COPY $edi\n"
    for new, summary in (
        (old.replace("]], 1,", "]], 2,"), "1 modified"),
        (old.replace("    ; CHECK-NEXT:   NOOP\n", ""), "1 removed"),
        (old.replace("NOOP", "NOOP\n    ; CHECK-NEXT:   RET 0"), "1 added"),
    ):
        patch = list(difflib.unified_diff(old.splitlines(True), new.splitlines(True), "a/t.mir", "b/t.mir"))
        assert mirlab.diff(textwrap.indent("".join(patch[first:]), margin)).summary == summary


def test_each_hunk_is_read_by_itself():
    old = CHECKS + CHECKS.replace("sum", "other")
    patch = "".join(
        difflib.unified_diff(old.splitlines(True), old.replace("]], 1,", "]], 2,").splitlines(True))
    )
    module = mirlab.parse_mir(patch)
    assert list(module) == ["hunk 1, before", "hunk 1, after", "hunk 2, before", "hunk 2, after"]
    assert [history[-1].summary for history in mirlab.parse_log(patch).values()] == ["1 modified"] * 2


def test_a_patch_that_edits_one_function_and_adds_another():
    old, new = (read(f"bb.0:\n{each}").to_mir() for each in (OLD, NEW))
    added = read("bb.0:\nNOOP\nRET 0").to_mir().replace("name: f", "name: g")
    module = mirlab.parse_mir(
        "".join(difflib.unified_diff(old.splitlines(True), (new + added).splitlines(True)))
    )
    assert {name: f.size for name, f in module.items()} == {"before": 2, "after": 2, "g (after)": 2}


def test_the_cfg_of_a_diff():
    change = mirlab.diff(f"{OLD}\nJMP_1 %bb.4", f"{NEW}\nJMP_1 %bb.4")
    assert re.findall(r">([~+]) (\S+)", mirlab.cfg(change).dot) == [("~", "%0:gr32")]
    assert mirlab.cfg(change).svg.count("not shown") == 1
