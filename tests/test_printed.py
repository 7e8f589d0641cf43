"""The shortcut for the lines of dumps must agree with the grammar on everything."""

import copy
import dataclasses
import random

import pytest

import mirlab
from mirlab.capture.prefetch import Prefetch
from mirlab.mir import printed, syntax
from mirlab.mir.dump import DumpReader
from mirlab.runtime.progress import Meter
from tests.workloads import CASES, llc

AWKWARD = [
    'CALL @"a, b", implicit $sp',
    'CALL @"a = b", @"c :: d", @"e;f"; a.c:1:2',
    'INLINEASM &"mov $0, $1; nop" [sideeffect], $0:[regdef:GR32], def %1:gr32',
    '%0:_(s32) = G_LOAD %1:_(p0) :: (load (s32) from %ir."x;y"), (store (s8) into `i8* null`, align 4)',
    "DBG_VALUE $rdi, $noreg, !7, !DIExpression(DW_OP_plus_uconst, 4), debug-location !9; a.c:0 line no:3",
    "frame-setup CFI_INSTRUCTION offset $rbx, -16",
    "%3:_(<2 x s32>) = G_SHUFFLE_VECTOR %1, %2, shufflemask(0, 3)",
    "RET debug-instr-number 2, debug-location !4",
    "RET debug-location !4",
    "implicit-def $cc = FOO def $r1, killed dead $r2, _, 007, %bb.1.entry,",
    "fancy BAR, 1",
]


def outcome(parse, text):
    try:
        parsed = parse(text)
    except syntax.Mistake as mistake:
        return mistake.message, mistake.offset
    return type(parsed), [getattr(parsed, f.name) for f in dataclasses.fields(parsed) if f.name != "_form"]


@pytest.fixture(scope="module")
def lines(png, sample):
    generic = mirlab.trace(CASES / "sample.c", target="aarch64", global_isel=True, clang_args=["-g"])
    logs = [history.origin.record.log.decode() for history in (png, *sample.values(), *generic.values())]
    dumped = (line.rpartition(" ; 0x")[0] for log in logs for line in log.split("\n"))
    return sorted({line.rpartition("\t")[2].strip() for line in dumped if line})


def test_real_lines_take_the_shortcut_to_the_same_instruction(lines, monkeypatch):
    expected = [outcome(syntax.parse_instruction, line) for line in lines]
    long_way, parse = [], syntax.parse_instruction
    monkeypatch.setattr(syntax, "parse_instruction", lambda line: long_way.append(line) or parse(line))
    assert [outcome(printed.instruction, line) for line in lines] == expected
    assert len(long_way) < len(lines) / 20 < len(lines) - 5000


@pytest.mark.parametrize("seed", range(4))
def test_awkward_and_damaged_lines_give_the_same_instruction_or_error(lines, seed):
    chance = random.Random(seed)
    marks = [
        *'",;=()<>[]{}` \t!%$_',
        ", ",
        " = ",
        " :: ",
        "def ",
        "implicit ",
        "nsw ",
        "debug-location !1",
        "",
    ]
    for line in [*AWKWARD * 200, *chance.sample(lines, 3000)]:
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(line) + 1)
            line = line[:at] + chance.choice(marks) + line[at + chance.choice([0, 0, 1, 4]) :]
        assert outcome(printed.instruction, line) == outcome(syntax.parse_instruction, line), line


def test_a_dumped_instruction_is_an_ordinary_frozen_one():
    instruction = printed.instruction("%1:gr32 = COPY $edi", 0x10)
    with pytest.raises(dataclasses.FrozenInstanceError):
        instruction.opcode = "MOV"
    assert copy.deepcopy(instruction) == instruction
    assert all(hasattr(instruction, each.name) for each in dataclasses.fields(instruction))
    assert dataclasses.replace(instruction, opcode="MOV").text == "%1:gr32 = MOV $edi"


@pytest.mark.parametrize("size", [1, 7, 4096])
def test_reading_ahead_sees_each_dump_once_however_the_output_arrives(size):
    log = llc("-mtriple=s390x", "-O0", "-print-changed", CASES / "phi/narrow.ll").stderr
    seen = []

    class Noting(DumpReader):
        def read(self, text):
            seen.append(text)
            return super().read(text)

    prefetch, so_far = Prefetch(Noting("log", None), Meter(None, "dump")), bytearray()
    for start in range(0, len(log), size):
        so_far += log[start : start + size].encode()
        while prefetch(so_far):
            pass
    title = "# Machine code for function "
    assert seen == [title + dump.partition("\n# End machine")[0] for dump in log.split(title)[1:]]
    assert len(seen) > 3
