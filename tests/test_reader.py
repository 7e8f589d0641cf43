import dataclasses
import random
import subprocess
import sys

import pytest

import mirlab
from mirlab import BlockRef, Immediate, MirlabError, ParseError, Register, RegMask, Verbatim
from tests.workloads import CASES, llc


def one(line):
    return mirlab.parse_mir(f"bb.0:\n  {line}\nbb.1:\n")["f"].instructions[0]


def test_operands_are_structured():
    i = one(
        "undef %sum.sub_32:gpr64 = nsw ADD killed %0:gpr(<2 x s32>), $wzr(tied-def 0), -4, %bb.1, "
        "%stack.0.x, csr_64, implicit-def dead $nzcv, debug-location !7 :: (volatile load (s32) from %ir.p, align 2)"
    )
    assert i.operands == (
        Register("%sum", "sub_32", True, False, ("undef",), "gpr64"),
        Register("%0", flags=("killed",), constraint="gpr", type="<2 x s32>"),
        Register("$wzr", tied_to=0),
        Immediate(-4),
        BlockRef(1),
        Verbatim("%stack.0.x", "stack"),
        RegMask("csr_64"),
        Register("$nzcv", None, True, True, ("dead",)),
    )
    assert (i.opcode, i.flags, i.attachments) == ("ADD", ("nsw",), ("debug-location !7",))
    (access,) = i.memory
    assert (access.flags, access.is_load, access.is_store) == (("volatile",), True, False)
    assert (access.size, access.place) == ("s32", "%ir.p")


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ('INLINEASM &"a ; b, /* { c", 1', 2),
        ("CFI_INSTRUCTION offset $rbp, -16", 1),
        ("$x0 = tMOVr target-flags(a, b) @x + 4, shufflemask(0, 1), <unknown thing, here>", 4),
        ("DBG_VALUE $rdi, $noreg, !3, !DIExpression(DW_OP_plus_uconst, 8)", 4),
        ("%eax:gr32 = COPY $eax", 2),
    ],
)
def test_instruction_prints_as_written(line, count):
    assert (str(one(line)), len(one(line).operands)) == (line, count)


def test_bundles_comments_and_shared_lines():
    text = "bb.0: BUNDLE implicit $r0 { A /* x */ 1 ; {\n B 2 } C\n"
    function = mirlab.parse_mir(text)["f"]
    assert [(i.opcode, i.in_bundle) for i in function.instructions] == [
        ("BUNDLE", False), ("A", True), ("B", True), ("C", False),
    ]  # fmt: skip
    assert mirlab.parse_mir(function.to_mir())["f"] == function


def test_omitted_successors_are_inferred():
    text = "bb.0:\n CBZW $w0, %bb.2\nbb.1:\n RET_ReallyLR\nbb.2:\n successors:\nbb.3:\nbb.4:\n B %bb.0"
    blocks = mirlab.parse_mir(text, target="aarch64")["f"].blocks
    assert [b.successors for b in blocks] == [(2, 1), (), (), (4,), (0,)]


def test_old_dialect():
    text = "---\nname: on\nbody: |\n  bb.0:\n    liveins: %w0\n    %0(s32) = COPY %w0\n    BL $foo, _, implicit %lr\n"
    function = mirlab.parse_mir(text)["on"]
    assert [str(i) for i in function.instructions] == ["%0(s32) = COPY $w0", "BL &foo, $noreg, implicit $lr"]


@pytest.mark.parametrize(
    ("line", "column", "words"),
    [
        ("%0:gr32 = COPY $edi $esi", 25, "expected ','"),
        ("%0:gr32 = ", 14, "expected an opcode"),
        ("%0:gr32 COPY $edi", 5, "expected '='"),
        ("JMP %bb.9", 9, "no block bb.9"),
        ("MOV (1, 2", 9, "never closed"),
        ('CALL &"oops', 11, "never closed"),
        ("ADD 1, , 2", 12, "expected an operand"),
        ("X " + "(" * 100, 71, "limit"),
    ],
)
def test_errors_point_at_the_mistake(tmp_path, line, column, words):
    path = tmp_path / "bad.mir"
    path.write_text(f"---\nname: f\nbody: |\n  bb.0:\n    {line}\n")
    with pytest.raises(ParseError, match=words) as caught:
        mirlab.read_mir(path)
    assert str(caught.value).startswith(f"{path}:5:{column}: ")
    assert str(caught.value).split("\n")[1] == f"    {line}"


@pytest.mark.parametrize("path", sorted((CASES / "cse").glob("*.mir"))[::4], ids=lambda p: p.stem)
def test_llc_reads_our_printed_form_as_the_original(path):
    flags = [*path.read_text().split("\n")[0].split()[2:], "-x=mir", "-run-pass=none"]
    ours = llc(*flags, stdin=mirlab.read_mir(path).to_mir())
    assert ours.returncode == 0
    assert ours.stdout == llc(*flags, stdin=path.read_text()).stdout


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.replace("\n", "\r\n"),
        lambda t: t.replace("\n", "\r"),
        lambda t: "\ufeff" + t,
        lambda t: t.replace("\n", "  \n"),
        lambda t: t.replace("  ", "\t"),
        lambda t: t.removesuffix("\n...\n"),
    ],
)
def test_untidy_files_read_and_trace_as_clean_ones(tmp_path, change):
    original = CASES / "cse" / "dominator.mir"
    path = tmp_path / "-naïve name.MIR"
    path.write_bytes(change(original.read_text()).encode())
    assert mirlab.read_mir(path) == mirlab.read_mir(original)
    steps = [mirlab.trace(p, passes="machine-cse")["f"][0] for p in (path, original)]
    assert steps[0].after == steps[1].after


def test_functions_are_immutable():
    function = mirlab.parse_mir("bb.0:\n RET")["f"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        function.name = "g"
    with pytest.raises(dataclasses.FrozenInstanceError):
        function.instructions[0].opcode = "NOP"


def mutated(text, rng):
    pieces = [*'%$"`(){}<>,:;=|-\n\t\0', "bb.", "---", "9" * 5000, "*** ", "é", "&x ", "[" * 200]
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", rng.choice(pieces)]) + text[at + rng.choice([0, 1, 20]) :]
    return text


@pytest.mark.filterwarnings("ignore::mirlab.MirlabWarning")
def test_damaged_files_raise_only_our_errors():
    rng = random.Random(1)
    texts = [path.read_text() for path in sorted(CASES.glob("*/*.mir"))]
    refused = 0
    for _ in range(3000):
        try:
            mirlab.parse_mir(mutated(rng.choice(texts), rng)).to_mir()
        except MirlabError:
            refused += 1
    assert 500 < refused < 2900


EXCESSES = """
import resource, pytest, mirlab
from mirlab.compile.program import read_input
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for refused in [
    lambda: mirlab.parse_mir("bb.0:\\n A " + "1, " * 2_000_000),
    lambda: mirlab.parse_mir("name: f\\nregisters: " + "[" * 100_000),
    lambda: mirlab.read_mir("/dev/zero"),
    lambda: mirlab.read_log("/dev/zero"),
    lambda: mirlab.trace("/dev/zero", lang="c"),
]:
    with pytest.raises(mirlab.MirlabError, match="limit|nesting|no newline"):
        refused()
gap = " " * 300_000
for line in [f"A %0(s{gap}x)y", f"successors: %bb.0{gap}%", f"liveins: $a{gap}%", f"A{gap}%", f"bb.1{gap}("]:
    with pytest.raises(mirlab.ParseError):
        mirlab.parse_mir(f"bb.0:\\n {line}")
assert read_input(None, "\\n" * 300_000 + "int x;", None).language == "c"
"""


@pytest.mark.slow
def test_excessive_input_is_refused_within_a_memory_and_cpu_cap():
    result = subprocess.run([sys.executable, "-c", EXCESSES], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
